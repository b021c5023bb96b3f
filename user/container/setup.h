/* Registers the wrapper in a container engine's settings, or takes it out again. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

struct setup_engine;

/* The caller fills in the members up to `timeout`, and zeroes the rest. */
struct setup {
    const struct request *request;
    const char *wrapper; /* the absolute path of cordon-runtime */
    const char *restart; /* a shell command that has the engine read its settings; or NULL */
    bool remove;
    uint64_t timeout; /* for the engine to come back */

    const struct setup_engine *engine;
    const char *path; /* of the settings */
    int lock;         /* on their directory, if `locked` */
    bool locked;
    struct buffer before;
    struct buffer after; /* empty if the file is to go */
    bool was_plain;      /* `before` has nothing of cordon's */
    struct strings notes;
};

/* Works out `after`, and has the engine check it. It changes nothing. Call setup_free() after a
 * failure too. */
int setup_plan(struct setup *setup, const char *engine, struct error *err);
/* Appends the lines that go, each after "- ", and those that come, each after "+ ". */
int setup_describe(const struct setup *setup, struct strings *lines);
/* Replaces the file in one step, and has a running engine read it. If the engine does not take it,
 * the old file returns. */
int setup_apply(struct setup *setup, struct error *err);
void setup_free(struct setup *setup);
