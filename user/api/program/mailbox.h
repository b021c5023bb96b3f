/* A command or a watcher outlasts the request that began it, in that request's process. Other
 * processes of the server reach it through a socket in the state directory. */
#pragma once

#include "api/program/exchange.h"

#include <limits.h>

enum mail {
    MAIL_LEND,  /* is answered with the command's stdin, or the watcher's events */
    MAIL_CLOSE, /* closes that */
    MAIL_FOLLOW /* is answered with each event of the command, as a message in JSON */
};

struct mailbox {
    int directory;
    int listener;
    char name[NAME_MAX];
};

#define MAILBOX_NONE ((struct mailbox){.directory = -1, .listener = -1})

/* `about` is kept beside it, for mailbox_list(); it may be NULL. */
int mailbox_open(struct mailbox *mailbox, const struct exchange *exchange, const char *name,
                 const json_t *about, struct error *err);
/* Returns the next caller's connection, and what it wants. */
int mailbox_accept(const struct mailbox *mailbox, enum mail *mail);
/* Answers MAIL_LEND or MAIL_CLOSE. `fd` may be -1. */
void mailbox_answer(int caller, int fd);
void mailbox_close(struct mailbox *mailbox);

/* Returns the connection; -ENOENT if there is no such mailbox. */
int mailbox_send(const struct exchange *exchange, const char *name, enum mail mail,
                 struct error *err);
/* The same, and returns the descriptor in the answer; -EPIPE if it has none. */
int mailbox_ask(const struct exchange *exchange, const char *name, enum mail mail,
                struct error *err);
/* The `about` of each that is open, as an array for the caller to free. */
json_t *mailbox_list(const struct exchange *exchange);
