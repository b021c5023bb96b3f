/* What the first and the last line of a record say. */
#pragma once

#include "audit/event.h"

/* What cordon walled and did not start. Any field may be NULL. */
struct record_container {
    const char *cgroup;
    const char *id;
    const char *name;
    const char *image;
    const char *pod;
    const char *namespace;
    const char *restart_of; /* the first session of a target that was attached, and has restarted */
    uint64_t gap_ms;        /* with that: for at most this long it ran without walls */
};

struct record_settings {
    const char *lib;    /* where the host's key is; outlives the record; NULL for no seals */
    uint64_t max_size;  /* of all lines, uncompressed; 0 for the default */
    uint64_t part_size; /* at which the live file is rotated; likewise */
    bool omit_arguments;
};

struct record_start {
    const char *name; /* or NULL */
    const char *policy;
    const char *policy_sha256;
    const char *signer; /* or NULL */
    const char *engine;
    const char *user;
    uint32_t uid;
    char *const *command;
    const struct strings *labels; /* KEY=VALUE */
    const char *workspace;        /* or NULL */
    const char *parent;           /* the session whose changes it starts from, or NULL */
    bool snapshot;
    bool audit;
    const struct record_container *container; /* or NULL */
    const struct strings *unhonoured;         /* keys of the policy that do not apply; or NULL */
    struct record_settings settings;
};

struct record_end {
    int status; /* cordon's exit code; negative when unknown */
    /*
     * exit, signal, time-limit, memory-limit, process-limit, disk-limit, idle-limit, stopped,
     * detach, error or crash
     */
    const char *reason;
    const char *message; /* or NULL */
};
