/* Checks one stream that chain.h wrote, a line at a time and in constant memory. */
#pragma once

#include "audit/chain.h"

#include <jansson.h>
#include <stdint.h>

enum {
    VERIFY_FINDINGS_MAX = 20, /* more are only counted */
    VERIFY_NAME_SIZE = 64,
};

/* Lines are named by their `seq`, which is their number in the stream as it was written. */
struct verify_finding {
    const char *what; /* one word; docs/record.md lists them */
    uint64_t first, last;
    char text[256]; /* a sentence that names those lines */
};

struct verify_kind {
    const char *name;
    const char *named_by;  /* the member that says whose line this is; NULL if there is just one */
    const char *last_type; /* of the line that ends it; NULL if it never ends, and each is sealed */
};

struct verify_shipped;

/* Set the first two members, and zero the rest. There is nothing to free. */
struct verify {
    const struct strings *keys;           /* those that may seal; see seal_host_keys() */
    const struct verify_shipped *shipped; /* or NULL */

    const struct verify_kind *kind; /* NULL until a line has shown it */
    char name[VERIFY_NAME_SIZE];
    uint64_t lines;
    uint64_t seq;                   /* the highest that was in its place */
    uint64_t sealed;                /* the last line with a good seal */
    uint64_t witnessed;             /* the last line that a shipped seal confirms */
    uint64_t late_first, late_last; /* these were sealed only after their writer had died */
    bool ended, crashed;
    uint64_t finding_count; /* 0 after verify_finish(): the stream is intact */
    struct verify_finding findings[VERIFY_FINDINGS_MAX];

    char hash[CHAIN_HASH_LENGTH + 1];     /* that the last line has */
    char computed[CHAIN_HASH_LENGTH + 1]; /* that it should have */
    uint64_t last_seq;                    /* that it has */
    uint64_t last_seal;                   /* the last line with a seal, good or not */
    bool adrift;                          /* the next line has nothing to be checked against */
    bool broken;                          /* something was found since the last seal */
    bool torn;
};

/* `line` has its newline, unless it is the last and was cut short. */
void verify_line(struct verify *verify, const char *line, size_t size);
/* `open`: the stream is known to be still written, or to await recovery, so it may lack its end. */
void verify_finish(struct verify *verify, bool open);
