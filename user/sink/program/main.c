/* cordon-sink WAY SERVER PORT CA CERTIFICATE KEY TOKEN HEADERS carries the entries on its stdin to
 * a server. It reads the five files as root, and gives root up before it looks up a name.
 *
 * Syslog has no acknowledgement, so success means this: the connection outlasted the last message
 * by SETTLE_MS, in which the server could store it, and the server then answered our close with
 * its own. One that dies with bytes unread resets the connection instead. */
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "base/process.h"
#include "base/request.h"
#include "sink/program/entries.h"
#include "sink/program/link.h"
#include "sink/program/post.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    SETTLE_MS = 1000,
    DATAGRAM_MAX = 65507,
    DATAGRAM_PAUSE_US = 100, /* UDP has no flow control, and a backlog comes all at once */
};

enum argument {
    ARGUMENT_WAY = 1,
    ARGUMENT_SERVER,
    ARGUMENT_PORT,
    ARGUMENT_CA,
    ARGUMENT_CERTIFICATE,
    ARGUMENT_KEY,
    ARGUMENT_TOKEN,
    ARGUMENT_HEADERS,
    ARGUMENT_PROXY, /* the number of a descriptor from proxy_pack_file() */
    ARGUMENT_COUNT,
};

/* Sends each whole message without its count, and keeps the rest. */
static int send_datagrams(struct link *link, struct buffer *input, struct error *err)
{
    struct entry entry;
    size_t done = 0;
    int rc = input->failed ? error_memory(err) : 0;

    while (rc == 0 && entries_next(input, &done, &entry)) {
        rc =
            link_send(link, entry.data, entry.size < DATAGRAM_MAX ? entry.size : DATAGRAM_MAX, err);
        usleep(DATAGRAM_PAUSE_US);
    }
    buffer_consume(input, done);
    return rc;
}

static int settle(struct link *link, uint64_t until, struct error *err)
{
    int rc = 0;

    for (uint64_t now = clock_boot(); rc == 0 && now < until; now = clock_boot())
        if (poll(&(struct pollfd){.fd = link->fd, .events = POLLIN}, 1,
                 (int)((until - now) / NS_PER_MS) + 1) > 0)
            rc = link_check(link, err);
    return rc;
}

static int carry(struct link *link, bool datagrams, struct error *err)
{
    cleanup(buffer_free) struct buffer input = {0};
    struct pollfd fds[] = {{.fd = link->fd, .events = POLLIN},
                           {.fd = STDIN_FILENO, .events = POLLIN}};
    uint64_t last_sent = 0;
    char chunk[65536];
    int rc = 0;

    while (rc == 0) {
        if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
            return error_errno(err, "cannot wait");
        rc = fds[0].revents ? link_check(link, err) : 0;
        if (rc < 0 || !fds[1].revents)
            continue;
        const ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));
        if (size < 0)
            return error_errno(err, "cannot read");
        if (size == 0)
            return settle(link, last_sent + SETTLE_MS * NS_PER_MS, err);
        if (datagrams)
            buffer_add(&input, chunk, (size_t)size);
        rc = datagrams ? send_datagrams(link, &input, err)
                       : link_send(link, chunk, (size_t)size, err);
        last_sent = clock_boot();
    }
    return rc;
}

static int give_up_root(enum confinement confinement, struct error *err)
{
    const int rc = process_become(RESERVED_ID_SINK);

    return rc < 0 ? error_code(err, rc, "cannot give up root") : confine_process(confinement, err);
}

static int run_syslog(char **argv, const struct proxy *proxy, struct error *err)
{
    const bool datagrams = strcmp(argv[ARGUMENT_WAY], "udp") == 0;
    cleanup(link_close) struct link link = {.fd = -1, .proxy = proxy};
    int rc = 0;

    if (!datagrams && strcmp(argv[ARGUMENT_WAY], "tcp") != 0)
        rc = link_load_keys(&link, argv[ARGUMENT_CA], argv[ARGUMENT_CERTIFICATE],
                            argv[ARGUMENT_KEY], err);
    rc = rc ?: give_up_root(CONFINE_SINK, err);
    rc = rc
             ?: link_open(&link, argv[ARGUMENT_SERVER], argv[ARGUMENT_PORT],
                          datagrams ? SOCK_DGRAM : SOCK_STREAM, err);
    rc = rc ?: carry(&link, datagrams, err);
    return rc < 0 || datagrams ? rc : link_finish(&link, err);
}

static int run_http(char **argv, const struct proxy *proxy, bool otlp, struct error *err)
{
    const struct post_files files = {argv[ARGUMENT_CA], argv[ARGUMENT_CERTIFICATE],
                                     argv[ARGUMENT_KEY], argv[ARGUMENT_TOKEN],
                                     argv[ARGUMENT_HEADERS]};
    cleanup(post_close) struct post post = {.otlp = otlp, .proxy = proxy};
    int rc = post_open(&post, argv[ARGUMENT_SERVER], &files, err);

    /* libcurl looks names up in a thread. */
    rc = rc ?: give_up_root(CONFINE_BROKER, err);
    rc = rc ?: post_carry(&post, err);
    if (rc == 0 && post.rejected > 0)
        printf("the collector threw %" PRId64 " lines away; its log says why", post.rejected);
    return rc;
}

static int run(char **argv, struct error *err)
{
    const bool otlp = strcmp(argv[ARGUMENT_WAY], "otlp") == 0;
    cleanup(proxy_free) struct proxy proxy = {0};
    int rc = proxy_unpack_file((int)strtol(argv[ARGUMENT_PROXY], NULL, 10), &proxy, err);

    if (rc < 0)
        return rc;
    rc = process_close_others((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3);
    if (rc < 0)
        return error_code(err, rc, "cannot close what it inherited");
    return otlp || strcmp(argv[ARGUMENT_WAY], "splunk") == 0 ? run_http(argv, &proxy, otlp, err)
                                                             : run_syslog(argv, &proxy, err);
}

int main(int argc, char **argv)
{
    struct error err;

    if (argc != ARGUMENT_COUNT) {
        fputs("cordon-sink: only cordon starts this; see `cordon forward --help`\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    if (run(argv, &err) == 0)
        return EXIT_SUCCESS;
    fputs(err.text, stdout);
    return EXIT_FAILURE;
}
