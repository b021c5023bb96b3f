/* Checks one stream that chain.h wrote, a line at a time and in constant memory. */
#pragma once

#include "audit/chain.h"
#include "audit/verify_kind.h"

#include <jansson.h>
#include <stdint.h>

enum {
    VERIFY_FINDINGS_MAX = 20, /* more are only counted */
};

enum verify_fault {
    VERIFY_EDITED,
    VERIFY_REMOVED,
    VERIFY_INSERTED,
    VERIFY_REORDERED,
    VERIFY_FOREIGN,
    VERIFY_REWRITTEN,
    VERIFY_STRIPPED,
    VERIFY_UNSEALED,
    VERIFY_UNCHAINED,
    VERIFY_UNKNOWN_KEY,
    VERIFY_CUT,
    VERIFY_TORN,
    VERIFY_HEADLESS,
    VERIFY_UNFINISHED,
    VERIFY_CONTRADICTED,
    VERIFY_UNWITNESSED,
    VERIFY_DAMAGED,
    VERIFY_CONVERTED,
    VERIFY_UNREADABLE,
    VERIFY_PAGE,
    VERIFY_COMPANION,
};

/* Lines are named by their `seq`, which is their number in the stream as it was written. */
struct verify_finding {
    enum verify_fault fault;
    uint64_t claimed; /* the seq that an inserted line has */
    uint64_t first, last;
    const char *what; /* one word from docs/record.md; set by verify_finish() */
    char text[256];   /* a sentence that names the lines; likewise */
};

struct verify_step {
    uint64_t seq;                         /* 0 if it has none */
    char hash[CHAIN_HASH_LENGTH + 1];     /* that it has; "" if none */
    char computed[CHAIN_HASH_LENGTH + 1]; /* that it should have */
    bool foreign, ends;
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

    struct verify_step last; /* the line that the next should follow */
    struct verify_step held; /* a line that did not follow, kept until the next shows why */
    bool holding;
    bool named;   /* `kind` and `name` are settled; set all three to expect a certain stream */
    bool chained; /* some line had a hash */
    bool adrift;  /* the next line has nothing to be checked against */
    bool torn;
};

/* Expects the record of that session, and no other stream. */
void verify_expect_session(struct verify *verify, const char *id);
/* `line` has its newline, unless it is the last and was cut short. */
void verify_line(struct verify *verify, const char *line, size_t size);
/* Takes a decision's line that is in its place, without parsing it. For any other it returns false,
 * and changes nothing. */
bool verify_skim(struct verify *verify, const char *line, size_t size);
/* verify_line() for a caller that has parsed the line; `object` is NULL if that failed. */
void verify_parsed(struct verify *verify, const char *line, size_t size, const json_t *object);
/* Adds a finding that only the caller can see, such as an unreadable part. */
void verify_note(struct verify *verify, enum verify_fault fault, uint64_t first, uint64_t last);
/* `open`: the stream is known to be still written, or to await recovery, so it may lack its end. */
void verify_finish(struct verify *verify, bool open);
