#include "api/program/client.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    READ_BYTES = 256 << 10,
    LINGER_MS = 2000,
};

int client_open(struct client *client, int fd, const struct tls_setup *tls, struct error *err)
{
    *client = (struct client){.fd = fd};
    if (tls) {
        const int rc = tls_open(tls, fd, NULL, &client->tls, err);

        client->fd = rc < 0 ? -1 : fd;
        return rc;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    client->bytes = malloc(READ_BYTES);
    return client->bytes ? 0 : error_memory(err);
}

static bool await(const struct client *client, short events, int milliseconds)
{
    return milliseconds > 0 && poll(&(struct pollfd){client->fd, events, 0}, 1, milliseconds) > 0;
}

/* As client_peek(), without waiting. */
static ssize_t fill(struct client *client, const char **bytes)
{
    struct tls *tls = client->tls;

    if (tls) {
        const bool filled = tls_fill(tls);

        *bytes = tls->plain + tls->at;
        return filled ? (ssize_t)(tls->end - tls->at) : tls->ended ? 0 : -ETIMEDOUT;
    }
    if (client->at == client->end) {
        const ssize_t size = recv(client->fd, client->bytes, READ_BYTES, MSG_DONTWAIT);

        if (size <= 0)
            return size < 0 && errno == EAGAIN ? -ETIMEDOUT : 0;
        client->at = 0;
        client->end = (size_t)size;
    }
    *bytes = client->bytes + client->at;
    return (ssize_t)(client->end - client->at);
}

ssize_t client_peek(struct client *client, const char **bytes, int milliseconds)
{
    ssize_t size = fill(client, bytes);

    while (size < 0 && await(client, POLLIN, milliseconds))
        size = fill(client, bytes);
    return size;
}

void client_take(struct client *client, size_t size)
{
    *(client->tls ? &client->tls->at : &client->at) += size;
}

static void write_tls(struct client *client, const void *data, size_t size)
{
    tls_write(client->tls, data, size);
    while (!client->broken && tls_has_unsent(client->tls))
        client->broken = !tls_flush(client->tls) && !await(client, POLLOUT, CLIENT_PATIENCE_MS);
    client->broken |= client->tls->broken;
}

void client_write(struct client *client, const void *data, size_t size)
{
    if (client->tls && !client->broken)
        write_tls(client, data, size);
    for (size_t at = 0; !client->tls && !client->broken && at < size;) {
        const ssize_t sent =
            send(client->fd, (const char *)data + at, size - at, MSG_DONTWAIT | MSG_NOSIGNAL);

        client->broken =
            sent < 0 && (errno != EAGAIN || !await(client, POLLOUT, CLIENT_PATIENCE_MS));
        at += (size_t)MAX(sent, 0);
    }
}

void client_close(struct client *client)
{
    const uint64_t deadline = clock_boot() + LINGER_MS * NS_PER_MS;
    const char *bytes;

    if (client->tls) {
        if (!client->broken)
            tls_finish(client->tls);
        tls_freep(&client->tls);
        client->fd = -1;
    }
    if (client->fd >= 0 && client->bytes && !client->broken && shutdown(client->fd, SHUT_WR) == 0)
        for (ssize_t size;
             clock_boot() < deadline && (size = client_peek(client, &bytes, LINGER_MS)) > 0;)
            client_take(client, (size_t)size);
    closep(&client->fd);
    free(take_pointer(&client->bytes));
    client->broken = true;
}
