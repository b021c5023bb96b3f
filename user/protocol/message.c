#include "protocol/message.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/wire_news.h"

#include <fcntl.h>
#include <string.h>

enum {
    BODY_FD = MESSAGE_FDS
};

struct packet {
    struct message_head head;
    char body[MESSAGE_INLINE_MAX];
};

int message_send(int socket, const struct message *message)
{
    cleanup(wipe_buffer) struct buffer whole = {0};
    cleanup_close int file = -1;
    struct message_head head = {.version = MESSAGE_VERSION,
                                .code = message->code,
                                .data_size = (uint32_t)message->data.size};

    buffer_add(&whole, &head, sizeof(head));
    buffer_add(&whole, buffer_text(&message->data), message->data.size);
    for (size_t i = 0; i < message->texts.count; i++)
        buffer_add(&whole, message->texts.items[i], strlen(message->texts.items[i]) + 1);
    if (whole.failed || message->data.failed)
        return -ENOMEM;

    const size_t size = whole.size - sizeof(head);
    if (size > MESSAGE_BYTES_MAX)
        return -E2BIG;
    if (size > MESSAGE_INLINE_MAX && (file = file_in_memory(whole.data + sizeof(head), size)) < 0)
        return file;
    head.texts_size = (uint32_t)size - head.data_size;
    memcpy(head.fds, message->fds, sizeof(message->fds));
    head.fds[BODY_FD] = file;
    memcpy(whole.data, &head, sizeof(head));
    return fds_send(socket, whole.data, file < 0 ? whole.size : sizeof(head), head.fds,
                    ARRAY_SIZE(head.fds));
}

int message_decode(const struct message_head *head, const char *body, size_t size,
                   struct message *out)
{
    int rc = 0;

    if (head->version != MESSAGE_VERSION || size > MESSAGE_BYTES_MAX ||
        (uint64_t)head->data_size + head->texts_size != size ||
        (head->texts_size > 0 && body[size - 1] != '\0'))
        return -EPROTO;
    out->code = head->code;
    buffer_add(&out->data, body, head->data_size);
    for (size_t at = head->data_size; rc == 0 && at < size; at += strlen(body + at) + 1)
        rc = strings_add(&out->texts, body + at);
    return out->data.failed ? -ENOMEM : rc;
}

/* F_GET_SEALS works only on a file in memory. A read of any other file could block for ever. */
static int decode_file(const struct message_head *head, struct message *out)
{
    cleanup_close int file = head->fds[BODY_FD];
    cleanup(wipe_buffer) struct buffer body = {0};

    if (fcntl(file, F_GET_SEALS) < 0 || lseek(file, 0, SEEK_SET) < 0)
        return -EPROTO;
    return file_read_fd(file, MESSAGE_BYTES_MAX, &body)
               ?: message_decode(head, buffer_text(&body), body.size, out);
}

static int read_refusal(const struct packet *packet, struct error *err)
{
    struct wire_news news;

    memcpy(&news, packet, sizeof(news));
    return error_set(err, EPERM, "%.*s", (int)sizeof(news.error.text) - 1, news.error.text);
}

int message_receive(int socket, struct message *out, struct error *err)
{
    struct packet packet;
    struct fds_arrival arrival;
    struct message_head *head = &packet.head;
    int rc = fds_receive_any(socket, &packet, sizeof(packet), &arrival);

    if (rc == 0 && arrival.size == sizeof(struct wire_news) && head->version == WIRE_REFUSED) {
        fds_close(arrival.fds, arrival.count);
        return read_refusal(&packet, err);
    }
    if (rc == 0 && arrival.size < sizeof(*head)) {
        fds_close(arrival.fds, arrival.count);
        rc = -EPROTO;
    }
    rc = rc ?: fds_place(&arrival, head->fds, ARRAY_SIZE(head->fds));
    if (rc == 0) {
        memcpy(out->fds, head->fds, sizeof(out->fds));
        rc = head->fds[BODY_FD] >= 0
                 ? decode_file(head, out)
                 : message_decode(head, packet.body, arrival.size - sizeof(*head), out);
        explicit_bzero(&packet, arrival.size);
    }
    if (rc == -EPROTO)
        return error_set(err, EPROTO,
                         "the service cannot read the request; if cordon was upgraded, restart it");
    return rc < 0 ? error_code(err, rc, "the line to the monitor is broken") : 0;
}

int message_lend(struct message *message, size_t index, int fd, struct error *err)
{
    if (fd >= 0 && (message->fds[index] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        return error_errno(err, "cannot copy a descriptor");
    return 0;
}

int message_give(struct message *message, int fd)
{
    if (fd < 0)
        return fd;
    message->fds[0] = fd;
    return 0;
}

void message_free(struct message *message)
{
    strings_wipe(&message->texts);
    wipe_buffer(&message->data);
    fds_close(message->fds, MESSAGE_FDS);
}
