/* The machine's own settings: config.yaml in /etc/cordon. The file is optional. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

struct config {
    struct strings ca_files; /* absolute; private CAs, trusted for issuers and brokered hosts */
    char *issuer_url;        /* the `iss` of this host's tokens, or NULL */
};

/* Reads with the process's own rights. `out` needs config_free() after a failure too. */
int config_load(const struct places *places, struct config *out, struct error *err);
void config_free(struct config *config);

/* Where distributions keep the system's roots as one PEM file. Ends with NULL. */
extern const char *const config_system_bundles[];

/* Appends the system's roots, as PEM. A machine may have none. */
int config_read_system_roots(struct buffer *out, struct error *err);
/* Appends the system's roots, and then each of `ca_files`. */
int config_read_roots(const struct config *config, struct buffer *out, struct error *err);
