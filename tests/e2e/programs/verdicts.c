/* verdicts policy|destinations|try SEED: a random policy of address rules; random destinations
 * near its edges; and what the kernel says of each, one word a line. */
#include "base/address.h"
#include "base/cleanup.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

enum {
    RULES = 60,
    DESTINATIONS = 400
};

struct target {
    struct address address;
    bool udp;
    unsigned port;
};

static unsigned below(unsigned short seed[3], unsigned limit)
{
    return (unsigned)nrand48(seed) % limit;
}

/* Few places and ports, so that rules nest and overlap. Port 53 is not among them. */
static struct target pick(unsigned short seed[3])
{
    static const char *const places[] = {"198.51.100.0", "203.0.113.0",    "10.66.0.0",
                                         "2001:db8:1::", "2001:db8:bad::", "127.0.0.0",
                                         "239.1.2.0"};
    static const unsigned ports[] = {1, 60, 440, 8000, 32760, 65520};
    struct target target = {.udp = below(seed, 2)};

    address_parse(places[below(seed, ARRAY_SIZE(places))], &target.address);
    target.address.bytes[15] = (uint8_t)below(seed, 16);
    target.port = ports[below(seed, ARRAY_SIZE(ports))] + below(seed, 16);
    return target;
}

static void print_host(const struct address *address, const char *suffix)
{
    char text[INET6_ADDRSTRLEN];

    printf(address_is_v4(address) ? "%s%s" : "[%s%s]", address_format(address, text), suffix);
}

static void print_rule(unsigned short seed[3], bool deny)
{
    struct target target = pick(seed);
    const unsigned width = address_is_v4(&target.address) ? 32 : 128;
    const unsigned open = below(seed, deny ? 20 : 4) ? below(seed, 5) : below(seed, width + 1);
    const unsigned high = target.port + below(seed, 3) * below(seed, deny ? 20 : 9000);
    char suffix[8];

    for (unsigned bit = 0; bit < open; bit++)
        target.address.bytes[15 - bit / 8] &= (uint8_t) ~(1U << bit % 8);
    /* Rules that could allow nothing are refused, or warned of. */
    if (!deny && address_is_v4(&target.address) && target.address.bytes[12] >= 224)
        return;
    snprintf(suffix, sizeof(suffix), "/%u", width - open);
    printf("    - \"%s", target.udp ? "udp://" : below(seed, 2) ? "tcp://" : "");
    print_host(&target.address, suffix);
    if (below(seed, 8) == 0)
        puts(":*\"");
    else
        printf(":%u-%u\"\n", target.port, high < UINT16_MAX ? high : UINT16_MAX);
}

static void print_policy(unsigned short seed[3])
{
    puts("version: 1\nexec: {allow: [verdicts]}\nnetwork:\n  allow:");
    for (unsigned i = 0; i < RULES; i++) {
        if (i == RULES * 2 / 3)
            puts("  deny:");
        print_rule(seed, i >= RULES * 2 / 3);
    }
}

/* An undeclared loopback port that nobody holds is refused by the hook, at once. A declared one
 * is refused by TCP, after EINPROGRESS. UDP shows no such difference, so loopback is TCP here. */
static bool is_allowed(const struct target *target, bool as_v6)
{
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)target->port)};
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = v6.sin6_port};
    cleanup_close int fd = socket(as_v6 ? AF_INET6 : AF_INET,
                                  (target->udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);

    memcpy(&v6.sin6_addr, &target->address, sizeof(v6.sin6_addr));
    memcpy(&v4.sin_addr, &target->address.bytes[12], sizeof(v4.sin_addr));
    if (as_v6 ? connect(fd, (struct sockaddr *)&v6, sizeof(v6)) == 0
              : connect(fd, (struct sockaddr *)&v4, sizeof(v4)) == 0)
        return true;
    return errno != EPERM && errno != ECONNREFUSED;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    const bool policy = strcmp(argv[1], "policy") == 0;
    unsigned short seed[3] = {policy, (unsigned short)strtoul(argv[2], NULL, 10), 1};
    if (policy)
        print_policy(seed);
    for (unsigned i = 0; !policy && i < DESTINATIONS; i++) {
        struct target target = pick(seed);
        target.udp &= !address_is_loopback(&target.address);
        if (strcmp(argv[1], "try") == 0) {
            puts(is_allowed(&target, !address_is_v4(&target.address) || i % 4 == 0) ? "allowed"
                                                                                    : "denied");
            continue;
        }
        printf("%s://", target.udp ? "udp" : "tcp");
        print_host(&target.address, "");
        printf(":%u\n", target.port);
    }
    return 0;
}
