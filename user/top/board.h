/* What `cordon top` knows: the live sessions, their latest decisions, and the denials that wait for
 * an answer. All of it comes from the records. */
#pragma once

#include "kernel/gauge.h"
#include "store/store.h"
#include "walls/grant.h"

#include <jansson.h>

enum {
    BOARD_FEED = 1000,       /* lines kept, and as many denials besides */
    BOARD_WAITING = 256,     /* questions kept */
    BOARD_WAITING_EACH = 16, /* of one session, so that it cannot hide the others' */
    BOARD_SECONDS = 5,       /* over which a rate is taken */
};

struct board_session {
    char id[SESSION_ID_SIZE];
    json_t *start;
    uint64_t began;   /* on clock_wall() */
    char *time_limit; /* as the policy has it, or NULL */
    char *group;      /* its cgroup's path */
    int asks;         /* whether it has --ask; -1 until that is needed */
    struct {
        uint64_t second; /* of the wall clock */
        uint64_t decisions;
        uint64_t denials;
    } recent[BOARD_SECONDS + 1];
    struct gauge gauge;
    uint64_t gauged; /* when, on clock_boot(); or 0 */
    uint64_t millicpus;
};

struct board_line {
    json_t *line;
    json_t *start; /* its session's, which may have ended */
};

/* The latest lines, as a ring. */
struct board_feed {
    struct board_line lines[BOARD_FEED];
    size_t added;
};

struct board_question {
    struct board_line denial;
    struct grant_order order; /* that would allow it */
    bool declined;            /* it is kept so that it is not asked again */
};

/* Starts zeroed, but for `request`. */
struct board {
    const struct request *request;
    struct board_session *sessions; /* oldest first */
    size_t session_count;
    json_t *index; /* from an id to its place among them */
    struct board_feed all;
    struct board_feed denials;
    struct board_question questions[BOARD_WAITING];
    size_t question_count;
};

/* Adds a session that has begun. */
int board_begin(struct board *board, const char *id, json_t *start, struct error *err);
void board_take(struct board *board, const char *id, json_t *line);
void board_end(struct board *board, const char *id);
/* NULL if it has ended. The next board_begin() or board_end() may move it. */
struct board_session *board_find(const struct board *board, const char *id);
/* Reads its cgroup, unless that was done within the last second. */
void board_gauge(struct board_session *session);
/* Decisions, or denials, a second. */
double board_rate(const struct board_session *session, bool denials);
void board_free(struct board *board);
