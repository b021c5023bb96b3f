#include "proxy/connect.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "proxy/reply.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <nettle/base64.h>
#include <poll.h>
#include <string.h>

enum {
    STATUS_LOGIN = 407,
    STATUS_ITS_FAULT = 500,
};

static struct addrinfo *look_up(const struct proxy *proxy)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    char port[sizeof("65535")];

    snprintf(port, sizeof(port), "%u", proxy->port);
    return getaddrinfo(proxy->host, port, &hints, &found) == 0 ? found : NULL;
}

void proxy_each_address(const struct proxy *proxy, void (*each)(const struct address *address))
{
    struct addrinfo *found = look_up(proxy);

    for (const struct addrinfo *next = found; next; next = next->ai_next) {
        const void *name = next->ai_addr;
        struct address address;

        if (next->ai_family == AF_INET)
            address = address_from_v4(&((const struct sockaddr_in *)name)->sin_addr);
        else
            memcpy(&address, &((const struct sockaddr_in6 *)name)->sin6_addr, sizeof(address));
        each(&address);
    }
    if (found)
        freeaddrinfo(found);
}

static int set_patience(int fd, time_t seconds)
{
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = seconds},
                      sizeof(struct timeval));
}

/* Whoever writes into a tunnel has chosen when to send already. */
static void prepare_socket(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static int reach(const struct addrinfo *address)
{
    cleanup_close int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || set_patience(fd, PROXY_CONNECT_SECONDS) < 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) < 0 || set_patience(fd, 0) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : -errno;
    prepare_socket(fd);
    return take_fd(&fd);
}

static void add_login(const struct proxy *proxy, struct buffer *request)
{
    cleanup(proxy_wipe) struct buffer login = {0};

    buffer_printf(&login, "%s:%s", proxy->user, proxy->password);
    buffer_printf(request, "Proxy-Authorization: Basic %*s\r\n",
                  (int)BASE64_ENCODE_RAW_LENGTH(login.size), "");
    request->failed |= login.failed;
    if (!request->failed)
        base64_encode_raw(request->data + request->size - strlen("\r\n") -
                              BASE64_ENCODE_RAW_LENGTH(login.size),
                          login.size, (const uint8_t *)login.data);
}

static int send_request(const struct proxy *proxy, int fd, const char *host, uint16_t port)
{
    cleanup(proxy_wipe) struct buffer request = {0};
    cleanup(buffer_free) struct buffer target = {0};

    proxy_add_endpoint(&target, host, port);
    buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: cordon\r\n",
                  buffer_text(&target), buffer_text(&target));
    if (proxy->user)
        add_login(proxy, &request);
    buffer_puts(&request, "\r\n");
    if (request.failed || target.failed)
        return -ENOMEM;
    return send(fd, request.data, request.size, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Returns the status. It looks before it reads, since a server that speaks first can follow the
 * reply in the same packet. */
static int read_reply(int fd)
{
    const uint64_t deadline = clock_boot() + PROXY_REPLY_SECONDS * NS_PER_SECOND;
    char reply[REPLY_BYTES_MAX];
    unsigned status = 0;
    size_t size = 0;

    for (int whole = 0; !whole;) {
        const uint64_t now = clock_boot();

        if (now >= deadline || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
                                    (int)((deadline - now) / NS_PER_MS)) == 0)
            return -ETIMEDOUT;

        const ssize_t seen = recv(fd, reply + size, sizeof(reply) - size, MSG_PEEK);
        if (seen <= 0)
            return seen < 0 ? -errno : -ECONNRESET;
        whole = reply_parse(reply, size + (size_t)seen, &status);
        if (whole < 0)
            return whole;

        const size_t wanted = whole ? (size_t)whole - size : (size_t)seen;
        if (recv(fd, reply + size, wanted, 0) != (ssize_t)wanted)
            return -ECONNRESET;
        size += wanted;
    }
    return (int)status;
}

static int fail(struct proxy_failure *failure, enum proxy_stage stage, int code)
{
    *failure = (struct proxy_failure){stage, (uint32_t)code};
    return -1;
}

int proxy_connect(const struct proxy *proxy, const char *host, uint16_t port,
                  struct proxy_failure *failure)
{
    struct addrinfo *found = look_up(proxy);
    cleanup_close int fd = -1;

    if (!found)
        return fail(failure, PROXY_UNKNOWN_NAME, 0);
    for (const struct addrinfo *next = found; next && fd < 0; next = next->ai_next)
        fd = reach(next);
    freeaddrinfo(found);
    if (fd < 0)
        return fail(failure, PROXY_UNREACHABLE, -fd);

    const int status = send_request(proxy, fd, host, port) ?: read_reply(fd);
    if (status < 0)
        return fail(failure, PROXY_NO_REPLY, -status);
    return status / 100 == 2 ? take_fd(&fd) : fail(failure, PROXY_REFUSED, status);
}

static int explain_status(const struct proxy *proxy, uint32_t status, struct error *err)
{
    /* Some proxies answer a wrong password with 401. */
    const bool login = status == STATUS_LOGIN || status == 401;

    if (login && proxy->user)
        return error_set(err, EACCES,
                         "the proxy did not accept the login (%u); see proxy.user and "
                         "proxy.password_file in config.yaml",
                         status);
    if (login)
        return error_set(err, EACCES,
                         "the proxy asks for a password (%u); set proxy.user and "
                         "proxy.password_file in config.yaml",
                         status);
    if (status >= STATUS_ITS_FAULT)
        return error_set(err, EAGAIN, "the proxy could not reach it (%u)", status);
    return error_set(err, EPERM,
                     "the proxy refused it (%u); have that host and port allowed there, or list "
                     "the host under proxy.except in config.yaml",
                     status);
}

int proxy_explain(const struct proxy *proxy, struct proxy_failure failure, struct error *err)
{
    const char *cause = strerror((int)failure.code);

    switch (failure.stage) {
    case PROXY_UNKNOWN_NAME:
        return error_set(err, EAGAIN,
                         "the proxy's own name does not resolve; see proxy.url in config.yaml");
    case PROXY_UNREACHABLE:
        return error_set(err, EAGAIN, "the proxy is down (%s); see proxy.url in config.yaml",
                         cause);
    case PROXY_NO_REPLY:
        return failure.code == EBADMSG
                   ? error_set(err, EPROTO,
                               "the proxy does not answer in HTTP; see proxy.url in config.yaml")
                   : error_set(err, EAGAIN, "the proxy gave no answer (%s)", cause);
    case PROXY_REFUSED:
        return explain_status(proxy, failure.code, err);
    default:
        return error_set(err, EAGAIN, "cordon has no room for another connection (%s)", cause);
    }
}
