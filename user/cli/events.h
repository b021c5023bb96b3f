/* What the two files of `cordon events` share. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

struct view {
    const struct request *request;
    const struct view_format *format;
    const char *cursor; /* the follower's name, or NULL */
    bool denied_only;
    bool damaged; /* set once a line had to be passed over */
};

/* Prints the session's lines from `*offset` on, and moves it past them. Returns 1 if session.end
 * was among them, and -ENOENT when there is no record. */
int events_print(struct view *view, const char *id, off_t *offset, struct error *err);
/* Prints lines as they come: of one session until it ends or, when `id` is NULL, of every running
 * and future one. */
int events_follow(struct view *view, const char *id, struct error *err);
