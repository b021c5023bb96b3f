#include "run/snapshot.h"

#include "audit/line.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "ledger/archive.h"
#include "protocol/ask.h"
#include "protocol/session.h"
#include "walls/recording.h"
#include "workspace/export.h"

#include <string.h>

struct snapshot {
    const struct request *request;
    struct config config;
    struct summary parent;
    int kept; /* the parent's */
    struct claim claim;
    uint64_t began; /* on clock_wall() */
};

static void snapshot_free(struct snapshot *snapshot)
{
    config_free(&snapshot->config);
    summary_free(&snapshot->parent);
    closep(&snapshot->kept);
    store_release(&snapshot->claim);
}

/* Under sudo the copy is made without root, as a member's is. */
static int claim(struct snapshot *snapshot, const char *name, struct error *err)
{
    const struct request *request = snapshot->request;
    const char *digest = line_text(snapshot->parent.start, "policy_sha256");
    const bool root = geteuid() == 0;
    struct claim_reply reply;
    int rc = root ? monitor_start(request, err) : 0;

    rc = rc ?: session_claim(name, digest, NULL, &snapshot->claim, &reply, err);
    if (rc == 0 && root && request->caller.uid != 0)
        rc = caller_supervise(&request->caller, reply.supervisor, err);
    return rc;
}

static int record_call(const struct snapshot *snapshot, struct record *record, struct error *err)
{
    struct event event = {.type = EVENT_CALL,
                          .action = "start",
                          .tool = "snapshot",
                          .call = snapshot->claim.id,
                          .path = line_text(snapshot->parent.start, "workspace")};
    const int rc = record_add(record, &event, err);

    event.action = "end";
    event.outcome = "ok";
    event.duration = clock_wall() - snapshot->began;
    return rc ?: record_add(record, &event, err);
}

/* The record names the parent's policy, under which the changes were made, and keeps a copy. */
static int write_record(const struct snapshot *snapshot, const char *name, struct error *err)
{
    const struct request *request = snapshot->request;
    const json_t *parent = snapshot->parent.start;
    cleanup(record_freep) struct record *record = NULL;
    const struct record_start start = {
        .name = name,
        .policy = line_text(parent, "policy"),
        .policy_sha256 = line_text(parent, "policy_sha256"),
        .engine = line_text(parent, "engine"),
        .user = request->caller.name,
        .uid = request->caller.uid,
        .command = (char *const[]){(char *)"cordon", (char *)"snapshot", NULL},
        .workspace = line_text(parent, "workspace"),
        .parent = snapshot->parent.id,
        .snapshot = true,
        .settings = recording_settings(&request->places, &snapshot->config),
    };
    int rc = archive_share(snapshot->kept, snapshot->claim.kept, start.policy_sha256, err);

    rc = rc ?: record_create(snapshot->claim.kept, snapshot->claim.id, -1, &start, &record, err);
    rc = rc ?: record_call(snapshot, record, err);
    rc = rc ?: (snapshot->config.sinks.count > 0 ? monitor_ask(OP_SUMMON_FORWARDER, NULL, err) : 0);
    return rc ?: record_finish(record, &(struct record_end){.reason = "exit"}, err);
}

static int copy_changes(const struct snapshot *snapshot, struct error *err)
{
    __attribute__((unused)) cleanup(caller_unpin) const bool pinned = caller_pin();
    cleanup(changes_close) struct change_set set = CHANGE_SET_NONE;
    const uint32_t keep = false;
    int rc = changes_open(snapshot->parent.id, &snapshot->request->caller, &set, err);

    rc = rc ?: export_set(&set, err);
    if (rc < 0)
        monitor_ask(OP_END_CHANGES, &(struct ask){ASK_DATA(keep)}, &(struct error){0});
    return rc;
}

int snapshot_take(const struct request *request, const char *parent, const char *name,
                  char id[SESSION_ID_SIZE], struct error *err)
{
    const struct places *places = &request->places;
    cleanup(snapshot_free) struct snapshot snapshot = {.request = request,
                                                       .kept = store_open_kept(places, parent, err),
                                                       .claim = CLAIM_NONE,
                                                       .began = clock_wall()};
    struct error later;
    int rc = snapshot.kept < 0 ? snapshot.kept : config_load(places, &snapshot.config, err);

    rc = rc ?: summary_read(places, parent, &snapshot.parent, err);
    rc = rc ?: claim(&snapshot, name, err);
    if (!*snapshot.claim.id)
        return rc;
    rc = rc ?: copy_changes(&snapshot, err);
    rc = rc ?: write_record(&snapshot, name, err);
    memcpy(id, snapshot.claim.id, SESSION_ID_SIZE);

    const int finished = session_release(rc < 0 ? &later : err);
    return rc ?: finished;
}
