/* Each act sends a hello to an echo server, and works if all that it sent comes back. */
#include "probe.h"

#include "base/file.h"
#include "probe/client_hello.h"

#include <netinet/tcp.h>
#include <sys/sendfile.h>

enum {
    KEY_SHARE = 3000
};

static int send_in_pieces(int fd, const struct buffer *data, size_t piece)
{
    for (size_t at = 0; at < data->size; at += piece) {
        const size_t size = data->size - at < piece ? data->size - at : piece;
        if (send(fd, data->data + at, size, MSG_EOR) < 0)
            return -errno;
    }
    return 0;
}

static int send_from_file(int fd, const struct buffer *data)
{
    cleanup_close int file = file_in_memory(data->data, data->size);

    return file < 0 ? file : probe_check(sendfile(fd, file, NULL, data->size));
}

static int expect_back(int fd, size_t size)
{
    char chunk[4096];

    while (size > 0) {
        const ssize_t got = recv(fd, chunk, size < sizeof(chunk) ? size : sizeof(chunk), 0);
        if (got <= 0)
            return got < 0 ? -errno : -ECONNABORTED;
        size -= (size_t)got;
    }
    return 0;
}

struct variant {
    struct hello_shape shape;
    size_t piece;
    bool fast_open;
    bool urgent;
    bool two_records;
    bool from_file;
    bool and_a_file; /* it is sent again from a file, once it has come back */
};

/* Moves all but the first 16 bytes of the message to a second record. */
static void split_record(struct buffer *hello)
{
    enum {
        HEADER = 5,
        FIRST = 16
    };
    struct buffer split = {0};

    hello_put(&split, 0x160301, 3);
    hello_put(&split, FIRST, 2);
    buffer_add(&split, hello->data + HEADER, FIRST);
    hello_put(&split, 0x160301, 3);
    hello_put(&split, hello->size - HEADER - FIRST, 2);
    buffer_add(&split, hello->data + HEADER + FIRST, hello->size - HEADER - FIRST);
    buffer_free(hello);
    *hello = split;
}

static int talk(int fd, const struct peer *peer, const struct variant *variant)
{
    cleanup(buffer_free) struct buffer data = {0};

    hello_build(&variant->shape, &data);
    if (variant->two_records)
        split_record(&data);
    buffer_puts(&data, "what follows the hello");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (variant->fast_open)
        setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){1}, sizeof(int));
    if (connect(fd, &peer->any, peer->size) < 0)
        return -errno;
    if (variant->urgent) {
        if (send(fd, data.data, 1, MSG_OOB) < 0)
            return -errno;
        buffer_consume(&data, 1);
    }

    int rc = variant->from_file ? send_from_file(fd, &data)
                                : send_in_pieces(fd, &data, variant->piece ?: data.size);
    rc = rc ?: expect_back(fd, data.size);
    if (rc < 0 || !variant->and_a_file)
        return rc;
    return send_from_file(fd, &data) ?: expect_back(fd, data.size);
}

/* hello HOST PORT NAME|-
 * plain|large|bytes|fast-open|urgent|two-records|from-file|and-a-file|then-NAME */
static int hello(char **arguments)
{
    const struct peer peer = probe_peer(arguments[0], arguments[1]);
    cleanup_close int fd = probe_socket(&peer, SOCK_STREAM);
    const char *how = arguments[3];
    const bool large = strcmp(how, "large") == 0;
    const struct variant variant = {
        .shape = {.name = strcmp(arguments[2], "-") == 0 ? NULL : arguments[2],
                  .second_name = strncmp(how, "then-", 5) == 0 ? how + 5 : NULL,
                  .before = large ? KEY_SHARE : 0,
                  .after = large ? KEY_SHARE : 1},
        .piece = large ? 1000 : strcmp(how, "bytes") == 0,
        .fast_open = strcmp(how, "fast-open") == 0,
        .urgent = strcmp(how, "urgent") == 0,
        .two_records = strcmp(how, "two-records") == 0,
        .from_file = strcmp(how, "from-file") == 0,
        .and_a_file = strcmp(how, "and-a-file") == 0,
    };

    return fd < 0 ? fd : talk(fd, &peer, &variant);
}

/* hello-again HOST PORT FIRST SECOND: on one socket, disconnected in between. */
static int hello_again(char **arguments)
{
    const struct peer peer = probe_peer(arguments[0], arguments[1]);
    cleanup_close int fd = probe_socket(&peer, SOCK_STREAM);
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    int error = 0;

    if (talk(fd, &peer, &(struct variant){.shape.name = arguments[2]}) < 0 ||
        connect(fd, &nowhere, sizeof(nowhere)) < 0)
        return -EPROTO;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    return talk(fd, &peer, &(struct variant){.shape.name = arguments[3]});
}

const struct act tls_acts[] = {
    {"hello", 4, hello},
    {"hello-again", 4, hello_again},
    {0},
};
