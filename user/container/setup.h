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

/* The rest is what setup.c and each engine's file need of one another. */

struct setup_engine {
    const char *name;
    const char *path;
    const char *usage; /* how to start a walled container afterwards */
    /* Appends `text` without cordon's part, in a form that is the same for the same settings.
     * Returns 1 if it had such a part, or 0. */
    int (*strip)(const char *text, struct buffer *out, struct error *err);
    /* Fails if the rest of `setup->before` needs that part. May be NULL. */
    int (*check_removal)(const struct setup *setup, struct error *err);
    /* Sets `setup->after` to `setup->before` with cordon's part. */
    int (*add)(struct setup *setup, struct error *err);
    /* Has the engine read its settings, which are now `text`, and checks that it took them. */
    int (*activate)(struct setup *setup, const char *text, struct error *err);
};

extern const struct setup_engine setup_docker;
extern const struct setup_engine setup_podman;
extern const struct setup_engine setup_containerd;

/* Replaces the settings in one step. An empty `text` removes the file. */
int setup_put(const struct setup *setup, const char *text, struct error *err);
/* Runs `argv` with `text` in a file beside the settings, whose path takes the place of argv[2]. */
int setup_try_draft(const struct setup *setup, const char *text, const char **argv,
                    struct buffer *output, struct error *err);
/* Runs `setup->restart`, or else `usual`, with this process's stderr for its output. */
int setup_restart(const struct setup *setup, const char *usual, struct error *err);
/* Calls `check` until it succeeds or `setup->timeout` is over, and returns its last result. */
int setup_await(const struct setup *setup, const char *text,
                int (*check)(const struct setup *setup, const char *text, struct error *err),
                struct error *err);
