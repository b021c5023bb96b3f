/* Joins a session's credentials to its record and its broker, the same way for a run and for a
 * container. Each function asks the monitor, which must hold the session. */
#pragma once

#include "store/store.h"
#include "walls/journal.h"

struct config;

/*
 * The struct is copied. What it points to must outlive the credentials, except where a field says
 * otherwise.
 */
struct session_credentials_setup {
    const struct request *request;
    const struct config *config; /* or NULL; only used until the first issue is over */
    const struct policy *policy;
    const struct claim *claim;
    const struct strings *labels; /* KEY=VALUE; or NULL */
    uint64_t deadline;            /* limits.time on clock_boot(), or 0 */
    struct loop *loop;
    struct journal *journal;
    /* Only for a container: the owner of its files. A run's belong to its command's user. */
    uid_t uid;
    gid_t gid;
};

struct session_credentials;

/* Has the monitor make their empty ramfs, and the journal mask their values. For a run, call it
 * before OP_BUILD. `out` stays NULL if the policy has no credentials, and the functions below then
 * do nothing. */
int session_credentials_open(const struct session_credentials_setup *setup,
                             struct session_credentials **out, struct error *err);
/*
 * Issues every credential. `broker` is NULL unless one is brokered, and must last until they are
 * revoked. Call session_credentials_revoke() even if this fails.
 */
int session_credentials_issue(struct session_credentials *credentials, struct broker *broker,
                              struct error *err);
/*
 * Replaces the open and the issue, for a container whose keeper died. It takes ownership of
 * `files`: a writable mount of the credentials' ramfs, or a negative number if the container has
 * unmounted that.
 */
int session_credentials_resume(const struct session_credentials_setup *setup, struct broker *broker,
                               int files, struct session_credentials **out, struct error *err);
/*
 * Returns a read-only, detached mount of a container's credential files, or -1 if there are none.
 * The caller must not close it.
 */
int session_credentials_mount(const struct session_credentials *credentials);
/* Once they are issued: false for an optional credential whose source is missing. */
bool session_credentials_has(const struct session_credentials *credentials, uint32_t index);
/* Empties and removes the files, revokes what can be revoked, and records each. An issuer that
 * fails is recorded and told, and is no failure of this call. */
int session_credentials_revoke(struct session_credentials *credentials, struct error *err);
/* Frees them. Unless they were revoked, the files in service stay for the next supervisor. */
void session_credentials_freep(struct session_credentials **credentials);

/* After a crash, before anything is recorded: gives `journal` the credentials' names and
 * fingerprints. */
int session_credentials_recall(const struct claim *claim, struct journal *journal,
                               struct error *err);
/*
 * After session_credentials_recall(), even a failed one: revokes what the dead supervisor issued,
 * and records it if `journal` has a record. Messages for the user are appended to `notes`, unless
 * that is NULL.
 */
int session_credentials_settle(const struct places *places, const struct claim *claim,
                               struct journal *journal, struct strings *notes, struct error *err);
