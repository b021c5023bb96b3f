/*
 * The search list and name servers of a resolv.conf(5). Its other options say how to talk to those
 * servers, which a session never does, so they are ignored.
 */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"

enum {
    SEARCH_MAX_SERVERS = 3 /* as in libc */
};

struct search_list {
    struct strings domains; /* plain names */
    unsigned ndots;
    struct address servers[SEARCH_MAX_SERVERS];
    size_t server_count;
};

/* A missing file gives the defaults. Call search_free() whatever it returns. */
int search_read(const char *path, struct search_list *out, struct error *err);
/* The same from a text, which it cuts up, or NULL. It fails only without memory. */
int search_parse(char *text, struct search_list *out);
/* Appends the lines of a resolv.conf that expand names in the same way. */
void search_format(const struct search_list *search, struct buffer *out);
/* The length of what comes before the first search domain that ends `name`; 0 if none does. */
size_t search_stem(const struct search_list *search, const char *name);
void search_free(struct search_list *search);
