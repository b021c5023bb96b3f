/*
 * Passes the lines of records to callbacks, as they are written. A callback that returns a negative
 * errno ends the call with it. A cursor never moves past a line until `deliver` has succeeded for
 * it.
 */
#pragma once

#include "audit/filter.h"
#include "audit/reader.h"
#include "audit/who.h"
#include "base/request.h"

#include <stdbool.h>

struct follow {
    /* Root is given up before a record is read; `powers` is as for leave_root(). */
    const struct request *request;
    unsigned powers;
    const struct who *who;       /* the sessions that are wanted, or NULL for all */
    const struct filter *filter; /* the lines; likewise */
    bool as_text; /* `line` needs no object, so an intact line may come without one */
    /*
     * The name of a cursor that keeps the position, or NULL. With one, ended sessions are read too,
     * and SIGTERM and SIGINT are blocked from a line's delivery until the cursor has moved.
     */
    const char *cursor;
    bool ended_too;      /* follow_live() reads ended sessions first, as with a cursor */
    int output;          /* following stops when this descriptor hangs up; -1 for none */
    bool wakes_on_input; /* `idle` is also called when stdin is readable */
    off_t recent;        /* if not 0, each record is taken up this many bytes before its end */
    void *context;
    /* Optional. They come before a session's lines, and once it has no more. */
    int (*begin)(void *context, const char *id, json_t *start, struct error *err);
    void (*end)(void *context, const char *id);
    /* Optional. It comes in place of `line` for one that is damaged. */
    void (*damaged)(void *context, const char *id, off_t offset);
    int (*line)(void *context, const char *id, const struct reader_line *line, struct error *err);
    /* Optional. Called after a run of lines; once it has returned 0, the cursor passes them. */
    int (*deliver)(void *context, struct error *err);
    /* Optional. Called before each wait, and at least once a second; 1 stops the following. */
    int (*idle)(void *context, struct error *err);
    /* What a person should hear. `missed` if a record had to be passed over. */
    void (*say)(void *context, const char *text, bool missed);
};

/* Reads to the present end: one session or, when `id` is NULL, each in the order they began. */
int follow_once(const struct follow *follow, const char *id, struct error *err);
/*
 * Keeps following: one session until it ends or, when `id` is NULL, every running and future one.
 */
int follow_live(const struct follow *follow, const char *id, struct error *err);
