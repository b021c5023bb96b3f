/* Reads multipart/form-data (RFC 7578) from bytes that come in any pieces, and holds only a little
 * of it. Debian's libraries for that need either a server of their own or the whole body. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A hook that fails ends the reading with its result. */
struct multipart_hooks {
    /* `name` is the file's, or NULL for a part that is no file. */
    int (*begin)(void *context, const char *name, struct error *err);
    int (*data)(void *context, const char *bytes, size_t size, struct error *err);
    int (*end)(void *context, struct error *err);
    void *context;
};

struct multipart {
    enum {
        MULTIPART_PREAMBLE,
        MULTIPART_HEAD,
        MULTIPART_DATA,
        MULTIPART_DONE,
    } stage;
    struct multipart_hooks hooks;
    struct buffer delimiter;
    struct buffer unread;
};

/* `type` is the Content-Type. Call multipart_free() after a failure too. */
int multipart_open(struct multipart *multipart, const char *type,
                   const struct multipart_hooks *hooks, struct error *err);
int multipart_feed(struct multipart *multipart, const char *bytes, size_t size, struct error *err);
void multipart_free(struct multipart *multipart);
