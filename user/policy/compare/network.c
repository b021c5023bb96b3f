/* Names and networks nest, so the rules of both policies form one tree, and all the hosts that lie
 * in a node but in none of its children get the same verdicts. Each rule gets a path, which starts
 * with that of whatever holds it: a name backwards, or a network's bits. Sorted by path, the rules
 * are that tree in order, and one walk carries each policy's ports down it. It must agree with
 * match.c. */
#include "policy/compare/pass.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "policy/brokered.h"
#include "policy/destination.h"
#include "policy/hostname.h"
#include "policy/match.h"

#include <string.h>

enum {
    PORT_COUNT = 65536,
    WORD_BITS = 64,
    TCP_WORDS = PORT_COUNT / WORD_BITS,
    WORDS = 2 * TCP_WORDS,
    RANGES_SHOWN = 8,
};

/* TCP's, then UDP's. */
struct ports {
    uint64_t words[WORDS];
};

enum side {
    SIDE_FROM,
    SIDE_TO,
    SIDE_COUNT,
};

/* At one path, they take effect in this order. */
enum effect {
    EFFECT_LOOPBACK,    /* allows from further out do not count */
    EFFECT_UNREACHABLE, /* nothing counts */
    EFFECT_NAMELESS,    /* no name may lead here */
    EFFECT_PRIVATE,     /* one of private_names */
    EFFECT_RULE,
};

struct mark {
    char *path;
    struct destination to; /* borrows its name */
    enum effect effect;
    enum side side;
    bool deny;
};

struct grants {
    struct ports open;
    struct ports plain; /* not only for TLS */
};

/* What a port of a host can be open for. Each but the first implies an earlier one. */
enum facet {
    FACET_OPEN,
    FACET_PLAIN,
    FACET_PRIVATE,
    FACET_PRIVATE_PLAIN,
    FACET_COUNT,
};

/* What a node's children inherit. */
struct scope {
    struct grants allowed[SIDE_COUNT];
    struct ports denied[SIDE_COUNT];
    bool private[SIDE_COUNT];
    bool nameless;
    struct ports said[FACET_COUNT];
    struct ports said_undenied;
};

struct walk {
    const struct pass *pass;
    struct mark *marks;
    size_t count;
    struct grants exact[SIDE_COUNT]; /* by the rules for the one name in hand */
    struct ports named;              /* open in `to` for some name */
};

static void write_path(const struct destination *to, char path[HOSTNAME_SIZE + 2])
{
    if (to->name) {
        /* "!" sorts names before addresses, which are judged by what the names open. */
        *path++ = '!';
        for (size_t i = strlen(to->name); i > 0; i--)
            *path++ = to->name[i - 1];
        *path++ = to->kind == DESTINATION_WILDCARD ? '.' : '$';
    } else {
        const bool v4 = address_is_v4(&to->network);

        *path++ = v4 ? '4' : '6';
        for (unsigned bit = v4 ? ADDRESS_V4_PREFIX : 0; bit < to->prefix; bit++)
            *path++ = to->network.bytes[bit / 8] & (0x80 >> bit % 8) ? '1' : '0';
    }
    *path = '\0';
}

static void add_mark(struct walk *walk, struct mark mark)
{
    char path[HOSTNAME_SIZE + 2];

    write_path(&mark.to, path);
    cleanup_free char *copy = strdup(path);
    struct mark *slot = copy ? array_push(&walk->marks, &walk->count, sizeof(*slot)) : NULL;
    if (!slot) {
        walk->pass->out->failed = true;
        return;
    }
    *slot = mark;
    slot->path = take_pointer(&copy);
}

static void add_network(struct walk *walk, struct mark mark, const char *address, uint8_t prefix)
{
    walk->pass->out->failed |= address_parse(address, &mark.to.network) < 0;
    mark.to.kind = DESTINATION_NETWORK;
    mark.to.name = NULL;
    mark.to.prefix = prefix;
    add_mark(walk, mark);
}

static void add_landmarks(struct walk *walk)
{
    static const struct {
        const char *address;
        uint8_t prefix;
        enum effect effect;
    } rows[] = {
        {"127.0.0.0", ADDRESS_V4_PREFIX + 8, EFFECT_LOOPBACK},
        {"::1", 128, EFFECT_LOOPBACK},
        {"0.0.0.0", 128, EFFECT_UNREACHABLE},
        {"::", 128, EFFECT_UNREACHABLE},
        {"224.0.0.0", ADDRESS_V4_PREFIX + 4, EFFECT_UNREACHABLE},
        {"255.255.255.255", 128, EFFECT_UNREACHABLE},
        {"ff00::", 8, EFFECT_UNREACHABLE},
        {"169.254.0.0", ADDRESS_V4_PREFIX + 16, EFFECT_NAMELESS},
        {"fe80::", 10, EFFECT_NAMELESS},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        add_network(walk, (struct mark){.effect = rows[i].effect}, rows[i].address, rows[i].prefix);
}

static void add_policy(struct walk *walk, const struct policy *policy, enum side side)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        const struct mark mark = {NULL, rule->destination, EFFECT_RULE, side, rule->deny};

        if (mark.to.kind == DESTINATION_LOCALHOST) {
            add_network(walk, mark, "127.0.0.1", 128);
            add_network(walk, mark, "::1", 128);
        } else if (mark.to.kind != DESTINATION_UNIX) {
            add_mark(walk, mark);
        }
    }
    for (size_t i = 0; i < policy->private_names.count; i++) {
        struct mark mark = {
            .to = {.kind = DESTINATION_NAME, .name = policy->private_names.items[i]},
            .effect = EFFECT_PRIVATE,
            .side = side};

        add_mark(walk, mark);
        mark.to.kind = DESTINATION_WILDCARD;
        add_mark(walk, mark);
    }
}

static int order_marks(const void *a, const void *b)
{
    const struct mark *first = a;
    const struct mark *second = b;

    return strcmp(first->path, second->path) ?: (int)first->effect - (int)second->effect;
}

static void add_ports(struct ports *ports, const struct destination *to)
{
    for (unsigned port = to->port_low; port <= to->port_high;) {
        const bool whole = port % WORD_BITS == 0 && to->port_high - port >= WORD_BITS - 1;
        const uint64_t bits = whole ? UINT64_MAX : UINT64_C(1) << port % WORD_BITS;

        if (to->protocols & PROTOCOL_TCP)
            ports->words[port / WORD_BITS] |= bits;
        if (to->protocols & PROTOCOL_UDP)
            ports->words[TCP_WORDS + port / WORD_BITS] |= bits;
        port += whole ? WORD_BITS : 1;
    }
}

static void grant(struct grants *grants, const struct destination *to)
{
    add_ports(&grants->open, to);
    if (to->name && !to->tls)
        add_ports(&grants->plain, to);
    grants->plain.words[PORT_HTTPS / WORD_BITS] &= ~(UINT64_C(1) << PORT_HTTPS % WORD_BITS);
}

static void apply(struct walk *walk, struct scope *scope, const struct mark *mark)
{
    scope->nameless |= mark->effect <= EFFECT_NAMELESS;
    if (mark->effect == EFFECT_LOOPBACK) {
        memset(scope->allowed, 0, sizeof(scope->allowed));
        memset(scope->said, 0, sizeof(scope->said));
    } else if (mark->effect == EFFECT_UNREACHABLE) {
        memset(scope->denied, 0xff, sizeof(scope->denied));
    } else if (mark->effect == EFFECT_PRIVATE) {
        scope->private[mark->side] = true;
    } else if (mark->effect == EFFECT_RULE && mark->deny) {
        add_ports(&scope->denied[mark->side], &mark->to);
    } else if (mark->effect == EFFECT_RULE) {
        grant(&scope->allowed[mark->side], &mark->to);
        if (mark->to.kind == DESTINATION_NAME)
            grant(&walk->exact[mark->side], &mark->to);
    }
}

/* The first port from `port` on whose bit is `wanted`, or PORT_COUNT. */
static unsigned next_port(const uint64_t *words, unsigned port, bool wanted)
{
    for (; port < PORT_COUNT; port += WORD_BITS - port % WORD_BITS) {
        const uint64_t word = words[port / WORD_BITS];
        const uint64_t ahead = (wanted ? word : ~word) >> port % WORD_BITS;

        if (ahead)
            return port + (unsigned)__builtin_ctzll(ahead);
    }
    return PORT_COUNT;
}

static void list_ports(const uint64_t *words, const char *protocol, struct buffer *out)
{
    unsigned low = next_port(words, 0, true);

    if (low < PORT_COUNT)
        buffer_printf(out, "%s%s ", out->size ? " and " : "", protocol);
    for (unsigned shown = 0; low < PORT_COUNT; shown++) {
        unsigned end = next_port(words, low, false);

        if (shown == RANGES_SHOWN) {
            buffer_puts(out, ", ...");
            return;
        }
        /* No rule decides port 53, so it does not break a range. */
        if (end == PORT_DNS && next_port(words, end, true) == end + 1)
            end = next_port(words, end + 1, false);
        buffer_printf(out, "%s%u", shown ? ", " : "", low);
        if (end > low + 1)
            buffer_printf(out, "-%u", end - 1);
        low = next_port(words, end, true);
    }
}

static void say_ports(const struct walk *walk, const struct destination *to,
                      const struct ports *ports, const char *how)
{
    cleanup(buffer_free) struct buffer list = {0};
    cleanup(buffer_free) struct buffer host = {0};
    struct destination whole = *to;

    list_ports(ports->words, "TCP", &list);
    list_ports(ports->words + TCP_WORDS, "UDP", &list);
    /* A deny of everything is spelled as the bare host. */
    whole.protocols = PROTOCOL_TCP | PROTOCOL_UDP;
    whole.tls = false;
    whole.port_low = 0;
    destination_format(&whole, DESTINATION_TO_DENY, &host);
    walk->pass->out->failed |= list.failed || host.failed;
    compare_gain(walk->pass, "network", "reaches %s on %s%s", buffer_text(&host),
                 buffer_text(&list), how);
}

static const struct ports *facet_of(const struct walk *walk, const struct scope *scope,
                                    enum side side, enum facet facet)
{
    const bool exact_only = facet >= FACET_PRIVATE && !scope->private[side];
    const struct grants *grants = exact_only ? &walk->exact[side] : &scope->allowed[side];

    return facet == FACET_OPEN || facet == FACET_PRIVATE ? &grants->open : &grants->plain;
}

/* Each newly opened port is reported once: not again below this node, nor for a later facet. */
static void judge_facets(const struct walk *walk, struct scope *scope, const struct destination *to)
{
    static const char *const hows[] = {
        [FACET_OPEN] = "",
        [FACET_PLAIN] = " with any protocol, not only TLS",
        [FACET_PRIVATE] = " at private addresses too",
        [FACET_PRIVATE_PLAIN] = " at private addresses with any protocol, not only TLS",
    };
    struct ports gained = {0};
    struct ports fresh;

    for (enum facet facet = FACET_OPEN; facet < (to->name ? FACET_COUNT : FACET_PLAIN); facet++) {
        const struct ports *had = facet_of(walk, scope, SIDE_FROM, facet);
        const struct ports *has = facet_of(walk, scope, SIDE_TO, facet);
        uint64_t any = 0;

        for (size_t i = 0; i < WORDS; i++) {
            const uint64_t gain = has->words[i] & ~scope->denied[SIDE_TO].words[i] &
                                  ~(had->words[i] & ~scope->denied[SIDE_FROM].words[i]);

            fresh.words[i] = gain & ~gained.words[i] & ~scope->said[facet].words[i];
            any |= fresh.words[i];
            scope->said[facet].words[i] |= fresh.words[i];
            gained.words[i] |= gain;
        }
        if (any)
            say_ports(walk, to, &fresh, hows[facet]);
    }
}

/* A deny of an address holds whichever name leads there, so removing it may open the address to an
 * allowed name. */
static void judge_denials(const struct walk *walk, struct scope *scope,
                          const struct destination *to)
{
    struct ports fresh;
    uint64_t any = 0;

    for (size_t i = 0; i < WORDS; i++) {
        fresh.words[i] = scope->denied[SIDE_FROM].words[i] & ~scope->denied[SIDE_TO].words[i] &
                         walk->named.words[i] & ~scope->allowed[SIDE_TO].open.words[i] &
                         ~scope->said_undenied.words[i];
        any |= fresh.words[i];
        scope->said_undenied.words[i] |= fresh.words[i];
    }
    if (any)
        say_ports(walk, to, &fresh, " if an allowed name leads there");
}

static void judge(struct walk *walk, struct scope *scope, const struct destination *to)
{
    judge_facets(walk, scope, to);
    if (!to->name && !scope->nameless)
        judge_denials(walk, scope, to);
    for (size_t i = 0; to->name && i < WORDS; i++)
        walk->named.words[i] |=
            scope->allowed[SIDE_TO].open.words[i] & ~scope->denied[SIDE_TO].words[i];
}

/* Whether these networks together cover every address under the first `depth` bytes of their paths,
 * which they share. */
static bool fill(const struct mark *first, const struct mark *end, size_t depth)
{
    const struct mark *half = first;

    if (first == end || !first->path[depth])
        return first != end;
    while (half < end && half->path[depth] == '0')
        half++;
    return fill(first, half, depth + 1) && fill(half, end, depth + 1);
}

/* Walks the node that starts at `first`, and returns where it ends. */
static const struct mark *visit(struct walk *walk, const struct scope *outer,
                                const struct mark *first)
{
    const struct mark *const last = walk->marks + walk->count;
    const size_t depth = strlen(first->path);
    cleanup_free struct scope *scope = malloc(sizeof(*scope));
    const struct mark *child = first;
    const struct mark *end = first;

    if (!scope) {
        walk->pass->out->failed = true;
        return last;
    }
    *scope = *outer;
    while (end < last && strncmp(end->path, first->path, depth) == 0)
        end++;
    for (; child < end && !child->path[depth]; child++)
        apply(walk, scope, child);
    if (first->to.name || !fill(child, end, depth))
        judge(walk, scope, &first->to);
    if (first->to.kind == DESTINATION_NAME)
        memset(walk->exact, 0, sizeof(walk->exact));
    while (child < end)
        child = visit(walk, scope, child);
    return end;
}

static void compare_hosts(const struct pass *pass)
{
    static const struct destination never[] = {
        {.protocols = PROTOCOL_TCP | PROTOCOL_UDP, .port_low = 0, .port_high = 0},
        {.protocols = PROTOCOL_TCP | PROTOCOL_UDP, .port_low = PORT_DNS, .port_high = PORT_DNS},
    };
    cleanup_free struct scope *root = calloc(1, sizeof(*root));
    struct walk walk = {.pass = pass};

    add_landmarks(&walk);
    add_policy(&walk, pass->from, SIDE_FROM);
    add_policy(&walk, pass->to, SIDE_TO);
    pass->out->failed |= !root;
    if (root && walk.marks) {
        for (size_t i = 0; i < ARRAY_SIZE(never); i++) {
            add_ports(&root->denied[SIDE_FROM], &never[i]);
            add_ports(&root->denied[SIDE_TO], &never[i]);
        }
        qsort(walk.marks, walk.count, sizeof(*walk.marks), order_marks);
        for (const struct mark *next = walk.marks; next < ARRAY_END(walk.marks, walk.count);)
            next = visit(&walk, root, next);
    }
    for (size_t i = 0; walk.marks && i < walk.count; i++)
        free(walk.marks[i].path);
    free(walk.marks);
}

/* Compares the requests without a credential, for a host that both policies broker. */
static void compare_requests(const struct pass *pass, const char *host, uint16_t port)
{
    const struct requests *had = brokered_requests(pass->from, host, port);
    const struct requests *has = brokered_requests(pass->to, host, port);

    if (brokered_lifted_by(pass->from, host, port) ||
        !match_name(pass->to, host, IPPROTO_TCP, port).allowed)
        return;
    if (brokered_lifted_by(pass->to, host, port)) {
        compare_gain(pass, "network", "makes any request to %s", host);
        return;
    }
    for (size_t i = 0; i < has->count; i++)
        if (!requests_cover(had, &has->items[i], false))
            compare_gain(pass, "network", "makes the request %s to %s", has->items[i].text, host);
}

static void compare_brokered(const struct pass *pass)
{
    struct brokered_hosts hosts;

    brokered_list(pass->from, &hosts);
    for (size_t i = 0; i < hosts.count; i++) {
        const char *host = hosts.items[i].name;
        const uint16_t port = hosts.items[i].port;

        if (brokered_has(pass->to, host, port))
            compare_requests(pass, host, port);
        else if (brokered_has(pass->to, host, 0)
                     ? match_name(pass->to, host, IPPROTO_TCP, port).allowed
                     : match_lookup(pass->to, host).allowed)
            compare_gain(pass, "network", "reaches %s without the broker and its list of requests",
                         host);
    }
}

void compare_network(const struct pass *pass)
{
    compare_hosts(pass);
    compare_brokered(pass);
}
