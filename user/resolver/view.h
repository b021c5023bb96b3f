/*
 * The resolv.conf and hosts files that names are resolved by. The host's are read as they change. A
 * target's are copied, because its workload may write them; only its engine's changes are passed
 * on.
 */
#pragma once

#include "base/site.h"
#include "resolver/hosts.h"
#include "resolver/search.h"

#include <stdio.h>

enum {
    VIEW_MAX_FILE_SIZE = 1024 * 1024,
    VIEW_MAX_DOMAINS = 32, /* as in Kubernetes */
};

struct view {
    const struct site *site; /* NULL on the host */
    struct search_list search;
    struct buffer hosts; /* a target's */
};

/* Reads the copies in the directory `live`, which it first makes if they are not there. Call
 * view_free() whatever it returns. */
int view_capture(const struct site *site, int live, struct view *out, struct error *err);
/* Returns the descriptor of one of a target's two files, or -ENOENT if it has none. */
int view_open_original(const struct site *site, const char *path, struct error *err);
/* Whether the copy of that file holds just `text`. */
bool view_has_copy(int live, const char *path, const struct buffer *text);
/* Makes `text` that file's contents, in the view and in its copy. A failure changes neither. */
int view_change(struct view *view, int live, const char *path, const struct buffer *text);
/* NULL if there is none. */
FILE *view_open_hosts(const struct view *view);
/* As hosts_each() on that file. A target's is parsed without root. */
int view_each_host(const struct view *view, hosts_visitor *visit, void *context, struct error *err);
void view_free(struct view *view);
