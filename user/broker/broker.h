/*
 * A session's broker, as its supervisor sees it. HTTP and TLS are parsed in cordon-broker, without
 * root. Before each request it asks the supervisor whether the host's address may be reached, so
 * nothing is sent while the supervisor is stopped. The process starts at the session's first
 * connection to it, so a session that makes none does not pay for it.
 */
#pragma once

#include "base/loop.h"
#include "broker/message.h"
#include "policy/policy.h"

/* One request, for the record. Any pointer may be NULL. */
struct broker_event {
    enum refusal refusal;
    bool unenforced; /* audit mode let it pass all the same */
    const char *credential;
    const char *rule;
    const char *host;
    uint16_t port;
    const char *method;
    const char *path;
    unsigned status; /* 0 if the session got none */
};

/* A hook that fails ends the session. */
struct broker_hooks {
    void *context;
    /* Returns 1 if the address is this host's own, or 0. */
    int (*is_own)(void *context, const struct address *address, struct error *err);
    int (*report)(void *context, const struct broker_event *event, struct error *err);
    /* For a container. Neither can end the session; `socket` returns a negative errno. */
    void (*names)(void *context, const char *host, struct message_names *out);
    int (*socket)(void *context, int family, int type);
};

struct broker_session {
    const struct policy *policy; /* must outlive the broker */
    const char *id;
    uint64_t time_limit;             /* in ns, or 0 */
    const char *private_roots;       /* PEM: the CAs that it trusts besides the system's */
    int proxy;                       /* from proxy_pack_file() */
    const struct strings *stand_ins; /* NAME=VALUE for those that are chosen already; or NULL */
    /*
     * An open file for the certificates and the server's key, or NULL. The broker fills an empty
     * file, and reuses what a full one holds.
     */
    const int *identity;
};

struct broker;

enum {
    BROKER_STAND_IN_SIZE = sizeof("cordon-stand-in-") + 32
};

int broker_make_stand_in(char out[BROKER_STAND_IN_SIZE], struct error *err);

/* Makes the CA and the stand-ins. The caller still owns what `session` points to. */
int broker_open(const struct broker_session *session, struct loop *loop,
                const struct broker_hooks *hooks, struct broker **out, struct error *err);
/* Takes over the socket that the session's connections come to. If the process cannot start, or
 * ever dies, a turn of the loop fails. */
int broker_listen(struct broker *broker, int listener, struct error *err);
/* Appends the PEM of `private_roots`, and of the session's CA. */
void broker_add_trusted(const struct broker *broker, struct buffer *out);

/* `credential` is an index into the policy's credentials, of one that is brokered. The broker owns
 * the text. */
const char *broker_stand_in(const struct broker *broker, uint32_t credential);
/* Passes on the descriptor of a key, unread; the caller still owns it. -1 withdraws the key. */
int broker_give_key(struct broker *broker, uint32_t credential, int fd, struct error *err);
bool broker_has_key(const struct broker *broker, uint32_t credential);

/* Ends the process, and reports its unfinished requests. Call broker_freep() afterwards. */
int broker_finish(struct broker *broker, struct error *err);
/* Ends the process. No hook is called. */
void broker_freep(struct broker **broker);
