/* What setup.c needs of each engine. Only setup*.c see this. */
#pragma once

#include "container/setup.h"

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
