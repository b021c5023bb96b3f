/* journald's native protocol: a datagram of NAME=VALUE lines for each entry. No value holds a
 * newline, so none can add a field. */
#include "sink/sink.h"

#include "audit/describe.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

enum {
    /* By default journald takes 10,000 entries of a unit in 30 s. This leaves the unit a tenth. */
    PACED_GAP_US = 30 * 1000 * 1000 / 9000
};

static int open_socket(struct sink *sink, struct error *err)
{
    const struct sockaddr_un address = {AF_UNIX, JOURNAL_SOCKET};
    const struct timeval patience = {.tv_sec = 30};

    sink->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sink->fd < 0 ||
        setsockopt(sink->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(sink->fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(err, "cannot reach journald at " JOURNAL_SOCKET);
    return 0;
}

static void add_field(struct buffer *entry, const char *key, const json_t *value)
{
    if (!json_is_string(value) && !json_is_integer(value))
        return;
    buffer_puts(entry, "CORDON_");
    for (; *key; key++)
        buffer_printf(entry, "%c", toupper((unsigned char)*key));
    buffer_puts(entry, "=");
    if (json_is_string(value))
        text_add_printable(entry, json_string_value(value));
    else
        buffer_printf(entry, "%lld", json_integer_value(value));
    buffer_puts(entry, "\n");
}

static void add_label(void *entry, const char *key, const char *value)
{
    buffer_puts(entry, "CORDON_LABEL=");
    text_add_printable(entry, key);
    buffer_puts(entry, "=");
    text_add_printable(entry, value);
    buffer_puts(entry, "\n");
}

static void add_who(struct buffer *entry, const json_t *start)
{
    cleanup(json_decrefp) json_t *name = json_string(who_name(start));

    add_field(entry, "session_name", name);
    add_field(entry, "session_user", json_object_get(start, "user"));
    add_field(entry, "policy", json_object_get(start, "policy"));
    who_each_label(start, add_label, entry);
}

static void render(const struct sink_line *given, struct buffer *entry)
{
    const struct reader_line *line = given->line;
    static const char *const keys[] = {
        "session",   "seq", "time",      "type", "verdict", "reason", "rule",
        "program",   "pid", "address",   "port", "host",    "path",   "name",
        "container", "pod", "namespace", "call", "tool",
    };

    buffer_printf(entry, "SYSLOG_IDENTIFIER=cordon\nPRIORITY=%d\n", sink_severity(line->object));
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        add_field(entry, keys[i], json_object_get(line->object, keys[i]));
    add_who(entry, given->start);
    buffer_puts(entry, "CORDON_RECORD=");
    sink_add_text(entry, given);
    buffer_puts(entry, "\nMESSAGE=");
    if (line->object)
        describe_line(entry, line->object);
    else
        buffer_puts(entry, "a damaged line in a record");
    buffer_puts(entry, "\n");
}

/* An entry too large for a datagram goes as a sealed file. */
static int send_file(int journal, const char *entry, size_t size)
{
    cleanup_close int file = memfd_create("entry", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(file))] = {0};
    const struct msghdr message = {.msg_control = control, .msg_controllen = sizeof(control)};
    struct cmsghdr *header = (struct cmsghdr *)control;
    const int rc = file < 0 ? -errno : file_write_all(file, entry, size);

    if (rc < 0)
        return rc;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(file)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &file, sizeof(file));
    if (fcntl(file, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0 ||
        sendmsg(journal, &message, MSG_NOSIGNAL) < 0)
        return -errno;
    return 0;
}

static int add(struct sink *sink, const char *entry, size_t size, struct error *err)
{
    if (sink->paced)
        usleep(PACED_GAP_US);

    int rc = send(sink->fd, entry, size, MSG_NOSIGNAL) < 0 ? -errno : 0;
    if (rc == -EMSGSIZE || rc == -ENOBUFS)
        rc = send_file(sink->fd, entry, size);
    return rc < 0 ? error_code(err, rc, "cannot write to journald") : 0;
}

const struct sink_kind sink_journald = {.render = render, .open = open_socket, .add = add};
