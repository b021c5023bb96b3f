/* How stubs expand a name, by the host's resolv.conf(5). Its other options describe the way to the
 * host's servers, which is not a session's way. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct search {
    struct strings domains; /* plain names */
    unsigned ndots;
};

/* A missing file gives the defaults. Call search_free() whatever it returns. */
int search_read(const char *path, struct search *out, struct error *err);
/* Appends the lines of a resolv.conf that say the same. */
void search_format(const struct search *search, struct buffer *out);
void search_free(struct search *search);
