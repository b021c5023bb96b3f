/* What one record says that a policy needs. Every name in a record was chosen by the session, so
 * it becomes a rule only if that rule means the one thing, and otherwise a remark. */
#pragma once

#include "policy/policy.h"

#include <jansson.h>

enum need_kind {
    NEED_PRESET,
    NEED_DESTINATION,
    NEED_REQUESTS, /* a destination, for some requests only */
    NEED_LISTEN,
    NEED_PROGRAM,
    NEED_LOOKUP, /* until observed_settle_lookups() */
    NEED_REMARK, /* something that gets no rule; `why` says why */
};

enum {
    OBSERVED_NEEDS_MAX = 4096,
    NEED_USERS_MAX = 4,
};

struct need {
    enum need_kind kind;
    char *text;
    uint64_t count;
    struct strings users; /* the first few programs that used it */
    bool more_users;
    const char *why; /* static, or NULL */
    bool dropped;    /* another need stands for it */

    char *called;             /* a program: the word that started it, or NULL */
    bool mutable;             /* a program: rewritten, or loaded as a library */
    bool of_host;             /* a program: a rule showed it to the session */
    bool settled;             /* a program: `text` is its rule already */
    struct strings addresses; /* a lookup's answers, or where a destination led */
    struct strings requests;  /* of NEED_REQUESTS: the rules */
    uint16_t port;            /* a destination */
    bool udp;
    bool refused; /* a lookup that was denied in earnest, so that no connection could follow */
    bool wanted;  /* a lookup of a type that is an end in itself */
    bool local;   /* a lookup that led to the host's own addresses */
};

struct observed {
    const struct request *request;
    const struct policy *base; /* its rules are not repeated; may be NULL */
    bool denials_only;
    int kept; /* the session's lasting directory; not owned */

    json_t *start; /* the record's first line */
    const char *workspace;
    bool container;
    bool ended;
    uint64_t lost; /* by the record, damaged, or past OBSERVED_NEEDS_MAX */
    struct need **needs;
    size_t count;
    json_t *index;
    bool failed; /* for want of memory */
};

/* Reads the record and settles the needs. Set the first four fields, and zero the rest. */
int observed_learn(struct observed *observed, struct error *err);
void observed_free(struct observed *observed);

/* Finds or adds a need. NULL past the limit or without memory, which `observed` notes. */
struct need *observed_need(struct observed *observed, enum need_kind kind, const char *text);
/* The same, and counts the record's `line` towards it. */
struct need *observed_note(struct observed *observed, enum need_kind kind, const char *text,
                           const json_t *line);
/* Drops `from`, and counts its uses towards another need, for the reason `why`, which may be NULL.
 */
void observed_move(struct observed *observed, struct need *from, enum need_kind kind,
                   const char *text, const char *why);
void observed_remark(struct observed *observed, const char *text, const json_t *line,
                     const char *why);
bool need_is(const struct need *need, enum need_kind kind);

/* network.c */
void observed_note_connect(struct observed *observed, const json_t *line);
void observed_note_lookup(struct observed *observed, const json_t *line);
void observed_settle_lookups(struct observed *observed);

/* requests.c */
void observed_note_request(struct observed *observed, const json_t *line);

/* programs.c. Until they are settled, programs are real paths. */
void observed_note_exec(struct observed *observed, const json_t *line);
void observed_note_runner(struct observed *observed, const json_t *line);
void observed_add_interpreters(struct observed *observed);
int observed_settle_programs(struct observed *observed, struct error *err);

/* presets.c */
void observed_choose_presets(struct observed *observed);
