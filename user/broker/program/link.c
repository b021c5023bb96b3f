#include "broker/program/link.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "broker/header.h"

#include <string.h>
#include <sys/socket.h>

enum {
    KEY_BYTES_MAX = 65536
};

void link_wipe(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->capacity);
    buffer_free(buffer);
}

/* A value that cannot be a header's leaves the route without a key. */
static void replace(struct held_key *held, int fd)
{
    struct buffer *key = &held->current;
    char value[KEY_BYTES_MAX + 1] = "";

    if (key->size > 0) {
        link_wipe(&held->former);
        held->former = *key;
        *key = (struct buffer){0};
    }
    if (fd < 0)
        return;

    /* The offset is shared with the supervisor. */
    const ssize_t size = pread(fd, value, sizeof(value) - 1, 0);
    if (size > 0 && strlen(value) == (size_t)size && header_value_is_clean(value))
        buffer_puts(key, value);
    explicit_bzero(value, sizeof(value));
}

static int receive_all(struct link *link)
{
    for (;;) {
        struct message_key key;
        union message_rights control;
        struct msghdr message = {.msg_iov = &(struct iovec){&key, sizeof(key)},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof(control)};
        cleanup_close int fd = -1;
        const ssize_t size = recvmsg(link->keys, &message, MSG_DONTWAIT);

        if (size < 0 && errno == EAGAIN)
            return 0;
        if (size != sizeof(key) || key.route >= link->plan->route_count)
            return -EPIPE;
        if (CMSG_FIRSTHDR(&message))
            memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
        replace(&link->held[key.route], fd);
    }
}

int link_receive(struct link *link)
{
    pthread_mutex_lock(&link->holding);
    const int rc = receive_all(link);
    pthread_mutex_unlock(&link->holding);
    return rc;
}

static int add_forms(struct scrub *scrub, const struct route *route, const struct buffer *key)
{
    cleanup(link_wipe) struct buffer basic = {0};

    if (key->size > 0 && route->user)
        header_add_basic(&basic, route->user, key->data);
    if (basic.failed)
        return -ENOMEM;
    if (basic.data)
        basic.data[strcspn(basic.data, "=")] = '\0';
    return scrub_add(scrub, buffer_text(&basic)) ?: scrub_add(scrub, buffer_text(key));
}

static void add_header(struct buffer *header, const struct route *route, const char *key)
{
    buffer_printf(header, "%s: %s", route->header, route->prefix);
    if (route->user)
        header_add_basic(header, route->user, key);
    else
        buffer_puts(header, key);
}

static int lend(const struct link *link, size_t index, struct buffer *header, struct scrub *scrub)
{
    const struct route *routes = link->plan->routes;
    const struct route *route = &routes[index];
    const struct buffer *key = &link->held[index].current;
    int rc = 0;

    if (route_has_key(route) && key->size == 0)
        return -ENOKEY;
    if (route_has_key(route))
        add_header(header, route, key->data);
    for (size_t i = 0; rc == 0 && i < link->plan->route_count; i++)
        if (strcmp(routes[i].host, route->host) == 0)
            rc = add_forms(scrub, &routes[i], &link->held[i].current)
                     ?: add_forms(scrub, &routes[i], &link->held[i].former);
    return header->failed ? -ENOMEM : rc;
}

int link_lend_key(struct link *link, size_t route, struct buffer *header, struct scrub *scrub)
{
    pthread_mutex_lock(&link->holding);
    /* A key that was sent before this request was made must count for it. */
    const int rc = receive_all(link) ?: lend(link, route, header, scrub);
    pthread_mutex_unlock(&link->holding);
    return rc;
}

void link_tell(const struct link *link, const struct message_report *report)
{
    send(link->reports, report, sizeof(*report), MSG_NOSIGNAL);
}

struct message_ruling link_refusal(enum refusal refusal, const char *why)
{
    struct message_ruling ruling = {.refusal = refusal, .denial = MESSAGE_NONE};

    snprintf(ruling.rule, sizeof(ruling.rule), "%.300s", why);
    return ruling;
}

struct message_ruling link_ask(struct link *link, enum message_kind kind,
                               struct message_report *report)
{
    struct message_ruling ruling;

    report->kind = kind;
    pthread_mutex_lock(&link->asking);
    if (send(link->reports, report, sizeof(*report), MSG_NOSIGNAL) < 0 ||
        recv(link->reports, &ruling, sizeof(ruling), 0) != sizeof(ruling))
        ruling = link_refusal(REFUSAL_UPSTREAM, "the session is ending");
    pthread_mutex_unlock(&link->asking);
    return ruling;
}

int link_fetch(struct link *link, const struct message_report *report, void *answer, size_t size,
               int *fd)
{
    pthread_mutex_lock(&link->asking);
    const int rc = send(link->reports, report, sizeof(*report), MSG_NOSIGNAL) < 0
                       ? -errno
                       : fds_receive(link->reports, answer, size, fd, fd != NULL);
    pthread_mutex_unlock(&link->asking);
    return rc;
}
