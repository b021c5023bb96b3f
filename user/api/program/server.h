/* What every process of `cordon api` knows. It does not change once the server listens. */
#pragma once

#include "api/program/rates.h"
#include "base/digest.h"
#include "base/request.h"
#include "broker/tls.h"

#define DEFAULT_TEMPLATE "base" /* what the SDKs ask for when they are given none */

struct server {
    struct request request;
    struct strings policies;  /* of the default template */
    struct strings templates; /* the other policies that a request may name */
    struct strings keys;      /* the SHA-256 of each, in hex */
    struct strings own_rules; /* that deny a session this server's address */
    char *state_path;
    int state;
    char domain[64]; /* a sandbox's port is at PORT-SANDBOX.DOMAIN; or "" */
    bool on_loopback;
    struct tls_setup *tls; /* or NULL */
    struct rates *rates;
};

/* Whether two secrets are equal, in a time that tells nothing of either. */
bool server_secrets_match(const char *first, const char *second);
/* Fills `out`, whose size is odd, with random digits in hex and a NUL. Returns `out`. */
const char *server_random_text(char *out, size_t size);
/* Connects this process to the service, unless it is connected. */
int server_reach_service(const struct server *server, struct error *err);
