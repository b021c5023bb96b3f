/*
 * Turns each wall's decisions into events for the record, and denials into lines for stderr. All of
 * a session's record and messages pass through here, so this is where secrets are masked.
 */
#pragma once

#include "audit/mask.h"
#include "audit/notice.h"
#include "audit/record.h"
#include "base/site.h"
#include "broker/broker.h"
#include "credential/credential.h"
#include "proxy/tunnels.h"
#include "resolver/resolver.h"
#include "sandbox/exec_reports.h"
#include "walls/holds.h"
#include "walls/remedy.h"
#include "walls/ring_reader.h"

enum {
    JOURNAL_PROGRAMS = 64
};

/* After a crash only the record, the ring and the credentials' names are known. */
struct journal {
    struct record *record;
    struct ring *ring;
    struct strings credential_names;
    struct mask mask;
    int live;            /* the directory that holds the credentials' fingerprints */
    struct event *early; /* credential events from before the record began; owns their messages */
    size_t early_count;
    const struct policy *policy;
    const struct resolution *resolution;
    struct resolver *resolver;
    const struct proxy *proxy; /* NULL without one */
    struct tunnels *tunnels;   /* likewise */
    struct holds holds;
    struct notices *notices; /* NULL when quiet */
    struct remedy_facts remedies;
    bool under_ceiling;
    struct buffer lines; /* for stderr, until the supervisor takes them */
    void (*on_denial)(void *context, const struct event *event);      /* or NULL */
    const char *(*call_of)(void *context, const struct event *event); /* its call's id; or NULL */
    void *denial_context;                                             /* of both */
    void (*on_event)(void *context, const struct event *event);       /* for every event; or NULL */
    void *event_context;
    bool unflushed;
    bool started; /* the first exec is on the record */
    uint64_t denials;
    /* A packet has no process, so its line names the program that last connected with its pid. */
    struct {
        uint32_t pid;
        char *path;
    } programs[JOURNAL_PROGRAMS];
};

/* Masks the values of the credentials in `credential_names` from now on, those that an earlier
 * supervisor issued included. `live` must stay open as long as the journal. */
int journal_mask_credentials(struct journal *journal, int live, struct error *err);
/*
 * As record_create() and record_finish(). Of the calls that add events, only journal_credential()
 * may come before journal_begin().
 */
int journal_begin(struct journal *journal, int directory, const char *session, int copy,
                  struct record_start start, struct error *err);
int journal_finish(struct journal *journal, struct record_end end, struct error *err);
/* Masks secrets in messages for the user, in place. If memory runs out, messages are dropped. */
void journal_mask_messages(const struct journal *journal, struct strings *messages);
void journal_mask_error(const struct journal *journal, struct error *err);

int journal_add(struct journal *journal, const struct event *given, struct error *err);
/* The same for an event of the process that `by` describes, which may be NULL. */
int journal_add_by(struct journal *journal, const struct event *event, const struct decision *by,
                   struct error *err);
/* Records a batch from the ring, and what it lost. Returns the size of the batch. */
int journal_drain(struct journal *journal, struct error *err);
int journal_flush(struct journal *journal, struct error *err);

int journal_lookup(struct journal *journal, const struct lookup *lookup, struct error *err);
int journal_exec(struct journal *journal, const struct exec_attempt *attempt, struct error *err);
int journal_credential(struct journal *journal, const struct credential_report *report,
                       struct error *err);
int journal_request(struct journal *journal, const struct broker_event *request, struct error *err);

void journal_close(struct journal *journal);
