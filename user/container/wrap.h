/* The wrapper's work. It only edits a spec; the hook that it adds raises the walls, while the
 * runtime's helper waits and before the workload has run an instruction. */
#pragma once

#include "container/arguments.h"
#include "container/binding.h"

struct wrap {
    const struct request *request;
    const struct config *config;
    struct policy_choice given;
    const struct strings *hook; /* its path, then its argv */
    struct strings *notes;      /* what the user should hear */
    struct buffer *refusal;     /* all the reasons for one, which may not fit in an error */
    unsigned long descriptors;  /* how many of ours the workload inherits */
    bool rehearsal; /* the container is a review's, and `request` has the review's places */
};

/* Returns 1 if it edited the spec, and 0 for a pause container. `bundle` is free of links; it and
 * `id` are NULL in Podman's precreate hook. */
int wrap_spec(const struct wrap *wrap, json_t *spec, const char *bundle, const char *id,
              struct error *err);
/* Judges an exec in the container of `bundle`, and edits its process file if it has one. */
int wrap_exec(const struct wrap *wrap, const struct arguments *arguments, const char *bundle,
              struct error *err);
/* The createRuntime hook. `state` is what the runtime gave it. */
int wrap_hook(const struct wrap *wrap, const json_t *state, struct error *err);
/*
 * Reads and checks the bundle's config.json, and leaves its path in `path`. The caller frees `spec`
 * with json_decref(), even after a failure.
 */
int wrap_load(const char *bundle, char path[PATH_MAX], json_t **spec, struct error *err);
