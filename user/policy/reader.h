/* Walks a document by tables of keys. schema.c holds the tables. */
#pragma once

#include "policy/document.h"

struct reader {
    struct policy *policy;
    const char *base; /* as in struct source */
    bool included;
    struct credential_spec *credential; /* the one being read */
    /* Reads another file into the policy. */
    int (*include)(const struct reader *reader, const char *name, const struct origin *origin,
                   struct error *err);
    void *context;
};

/* A row has one of `word`, `words`, `node` and `keys`; with none, its feature is not built. Rows
 * are read in the table's order, whatever the file's. An empty value is as good as no key. */
struct key {
    const char *name;
    /* One scalar, trimmed. The place is added to a failure's sentence. */
    int (*word)(struct reader *reader, const char *text, struct error *err);
    /* The same for each item of a list. A scalar is a list of one. */
    int (*words)(struct reader *reader, const char *text, const struct origin *origin,
                 struct error *err);
    /* Any value. It names the place of a failure itself. */
    int (*node)(struct reader *reader, const struct node *node, struct error *err);
    const struct key *keys; /* up to a row with no name */
    const char *required;   /* an example of the value, if the key must be given */
};

int reader_map(struct reader *reader, const struct node *node, const struct key *keys,
               struct error *err);
/* Checks a map whose keys the author chooses. `example` shows one pair. */
int reader_check_names(const struct node *node, const char *example, struct error *err);
/* Fails unless the node is a scalar. */
int reader_need_scalar(const struct node *node, struct error *err);
/* Calls `each` on every item of a list, or on a scalar. It names the place of a failure itself. */
int reader_each(struct reader *reader, const struct node *node,
                int (*each)(struct reader *reader, const char *text, const struct origin *origin,
                            struct error *err),
                struct error *err);
/* The index of `text` in `built`. Both lists end with NULL; `later` has the values that the format
 * reserves and this version lacks. */
int reader_choose(const char *text, const char *const *built, const char *const *later,
                  struct error *err);
