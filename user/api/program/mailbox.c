#include "api/program/mailbox.h"

#include "api/program/registry.h"
#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/tree.h"
#include "store/live.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define ABOUT ".json"

enum {
    BACKLOG = 128,
    MAIL_MS = 1000,
};

static int open_directory(const struct exchange *exchange, bool make)
{
    char path[PATH_MAX];

    path_format(path, REGISTRY_COMMANDS "/%s", exchange->id);
    if (make)
        mkdirat(exchange->server->state, path, 0700);
    return file_open(exchange->server->state, path, O_RDONLY | O_DIRECTORY, 0);
}

static void clear(const struct mailbox *mailbox)
{
    char about[PATH_MAX];

    path_format(about, "%s" ABOUT, mailbox->name);
    unlinkat(mailbox->directory, about, 0);
    unlinkat(mailbox->directory, mailbox->name, 0);
}

int mailbox_open(struct mailbox *mailbox, const struct exchange *exchange, const char *name,
                 const json_t *about, struct error *err)
{
    cleanup_free char *text = about ? json_dumps(about, JSON_COMPACT) : NULL;
    char path[PATH_MAX];

    mailbox->directory = open_directory(exchange, true);
    mailbox->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    snprintf(mailbox->name, sizeof(mailbox->name), "%s", name);
    path_format(path, "%s" ABOUT, name);
    clear(mailbox);

    const struct sockaddr_un address = socket_address_in(mailbox->directory, name);
    if (bind(mailbox->listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(mailbox->listener, BACKLOG) < 0 ||
        (text && file_create(mailbox->directory, path, 0600, text, strlen(text)) < 0))
        return error_set(err, EIO, "cannot write in %s: %s", exchange->server->state_path,
                         strerror(errno));
    return 0;
}

int mailbox_accept(const struct mailbox *mailbox, enum mail *mail)
{
    cleanup_close int caller = accept4(mailbox->listener, NULL, NULL, SOCK_CLOEXEC);
    uint8_t byte;

    if (caller < 0 || poll(&(struct pollfd){caller, POLLIN, 0}, 1, MAIL_MS) <= 0 ||
        recv(caller, &byte, 1, 0) != 1)
        return -EPIPE;
    *mail = byte;
    return take_fd(&caller);
}

void mailbox_answer(int caller, int fd)
{
    fds_send(caller, &fd, sizeof(fd), &fd, 1);
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox->directory >= 0)
        clear(mailbox);
    closep(&mailbox->listener);
    closep(&mailbox->directory);
}

int mailbox_send(const struct exchange *exchange, const char *name, enum mail mail,
                 struct error *err)
{
    cleanup_close int directory = open_directory(exchange, false);
    cleanup_close int fd =
        directory < 0 ? directory : live_connect(directory, name, SOCK_SEQPACKET);

    if (fd == -EAGAIN)
        return error_set(err, EAGAIN, "too many requests wait for it");
    if (fd < 0 || send(fd, &(uint8_t){(uint8_t)mail}, 1, MSG_NOSIGNAL) < 0)
        return error_set(err, ENOENT, "it has ended, or never was");
    return take_fd(&fd);
}

int mailbox_ask(const struct exchange *exchange, const char *name, enum mail mail,
                struct error *err)
{
    cleanup_close int connection = mailbox_send(exchange, name, mail, err);
    int fd = -1;

    if (connection < 0)
        return connection;
    if (fds_receive(connection, &fd, sizeof(fd), &fd, 1) < 0)
        return error_set(err, ENOENT, "it has ended");
    return fd < 0 ? error_set(err, EPIPE, "its stdin is closed; start it with stdin on") : fd;
}

json_t *mailbox_list(const struct exchange *exchange)
{
    cleanup_close int directory = open_directory(exchange, false);
    cleanup(strings_free) struct strings names = {0};
    json_t *list = json_array();

    tree_list(directory, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        cleanup(buffer_free) struct buffer text = {0};
        char *suffix = strstr(names.items[i], ABOUT);

        if (!suffix || file_read(directory, names.items[i], INT_MAX, &text) < 0)
            continue;
        *suffix = '\0';

        /* A process that was killed has left its files. */
        cleanup_close int open = live_connect(directory, names.items[i], SOCK_SEQPACKET);
        if (open >= 0 || open == -EAGAIN)
            json_array_append_new(list, json_loadb(buffer_text(&text), text.size, 0, NULL));
    }
    return list;
}
