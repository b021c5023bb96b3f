/* Makes a stream of JSON lines tamper-evident; docs/record.md specifies how. The writer gives each
 * line a `v`, a `type`, and a `seq` that counts from 1. The members `late`, `previous`, `key`,
 * `signature` and `hash` are the chain's. */
#pragma once

#include "audit/seal.h"

enum {
    CHAIN_HASH_LENGTH = 64,
    CHAIN_LINE_MAX = 64 << 20, /* a verifier refuses a longer line */
};

/* Zeroed, it is the start of a stream. */
struct chain {
    char hash[CHAIN_HASH_LENGTH + 1]; /* of the last line, in hex */
    bool unsealed;                    /* no seal covers the last line */
    bool late;                        /* some unsealed lines are an earlier writer's */
};

/* The last line of `out` begins at `start`, and ends with "}\n". Gives it its hash. On failure
 * (-ENOMEM) the line is taken out, and the chain is as it was. */
int chain_add(struct chain *chain, struct buffer *out, size_t start);
/* As chain_add(), and seals the line, and with it all before, with the host's key. `lib` is as for
 * seal_sign(). It takes about 0.2 ms. */
int chain_seal(struct chain *chain, const char *lib, struct buffer *out, size_t start,
               struct error *err);
/* Goes on after `line`, the last whole one of a stream, newline included. After a line that has no
 * hash the chain starts anew. */
void chain_resume(struct chain *chain, const char *line, size_t size);

/*
 * Where the chain's members lie in a line. The pointers are into the line, and what they point to
 * has a fixed length and no NUL.
 */
struct chain_link {
    const char *hash;     /* NULL if there is none */
    size_t hashed;        /* how many of the line's bytes it covers */
    const char *previous; /* NULL, as are the next two, unless the line is sealed */
    const char *key;
    const char *signature;
    size_t signed_size;
    bool late;
};

struct chain_link chain_parse(const char *line, size_t size);
/* `previous` is "" for the first line. */
void chain_hash(const char *previous, const char *bytes, size_t size,
                char out[CHAIN_HASH_LENGTH + 1]);
/* Whether the line's hash follows from the chain's. Either way the chain goes on from it. */
bool chain_follows(struct chain *chain, const char *line, size_t size);
/*
 * Whether the key that a sealed line names did sign it. The caller must check that it trusts that
 * key.
 */
bool chain_is_signed(const char *line, const struct chain_link *link);
