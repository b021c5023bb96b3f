/* The machine's own settings: config.yaml in /etc/cordon. The file is optional. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"
#include "config/proxy.h"
#include "config/roots.h"
#include "config/sinks.h"

#include <stdint.h>

/* What `cordon runtime` takes in place of its flags. A text that was not given is NULL. */
struct config_runtime {
    char *path;
    char *policy;
    char *root;
    bool audit;
};

/* Gives a policy to the containers that match all of its patterns. At least one of the three
 * patterns is set. */
struct binding {
    char *namespace;
    char *image;
    char *container;
    char *policy;
    bool audit;
    uint32_t line;
};

/* A 0 is a key that was not given. */
struct config_record {
    uint64_t max_size;
    uint64_t part_size;
    uint64_t retention;
    bool omit_arguments;
};

/* The limits on callers of the service. A 0 or NULL is a key that was not given. */
struct config_users {
    uint32_t sessions;  /* for each user */
    uint32_t processes; /* for each user */
    uint64_t disk;      /* for each user */
    uint64_t memory;    /* for all together */
    char *ceiling;      /* an absolute path, or an installed policy's name */
};

struct config {
    struct strings ca_files; /* absolute; private CAs, trusted by cordon and in sessions */
    char *issuer_url;        /* the `iss` of this host's tokens, or NULL */
    struct proxy proxy;
    struct config_record record;
    char *metrics_file; /* where `cordon metrics` writes, or NULL */
    bool require_signed;
    struct config_runtime runtime;
    struct binding *bindings;
    size_t binding_count;
    struct config_sinks sinks;
    struct config_users users;
};

/* Reads the file with settings_read(); a missing file gives the defaults. `out` needs config_free()
 * after a failure too. */
int config_load(const struct places *places, struct config *out, struct error *err);
/* Does nothing if `*config` is set, as it is during a start. Otherwise reads the file into `fresh`,
 * which the caller frees with config_free(), and points `*config` at it. */
int config_load_if_null(const struct config **config, const struct places *places,
                        struct config *fresh, struct error *err);
void config_free(struct config *config);

/* runtime.c: the values of `runtime` and `bindings`. */
struct node;
struct reading;
int config_read_runtime(struct reading *reading, const struct node *node, struct error *err);
int config_read_bindings(struct reading *reading, const struct node *node, struct error *err);
/* Fails unless `name` could be that of an installed policy. */
int config_check_policy_name(const char *name, struct error *err);

/* record.c: the value of `record`. */
int config_read_record(struct reading *reading, const struct node *node, struct error *err);
/* Reads a size such as "512M", and fails unless it lies from `least` to `most`. */
int config_read_size(const char *text, uint64_t least, uint64_t most, uint64_t *out,
                     struct error *err);

/* users.c: the value of `users`. */
int config_read_users(struct reading *reading, const struct node *node, struct error *err);

/* metrics.c: the value of `metrics`. */
int config_read_metrics(struct reading *reading, const struct node *node, struct error *err);

/* Appends the certificates of each of `ca_files`. */
int config_read_private_roots(const struct config *config, struct buffer *out, struct error *err);
/* Appends the system's roots, and then each of `ca_files`. */
int config_read_roots(const struct config *config, struct buffer *out, struct error *err);
