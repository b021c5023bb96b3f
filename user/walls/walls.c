#include "walls/walls.h"

#include "base/cleanup.h"
#include "ledger/archive.h"
#include "protocol/ask.h"
#include "walls/recording.h"

#include <string.h>

void walls_init(struct walls *walls)
{
    *walls = (struct walls){.claim = CLAIM_NONE, .loop = {.epoll = -1, .alarm = -1}};
}

void walls_free(struct walls *walls)
{
    exec_reports_freep(&walls->execs);
    broker_freep(&walls->broker);
    session_credentials_freep(&walls->credentials);
    tunnels_freep(&walls->journal.tunnels);
    resolver_freep(&walls->journal.resolver);
    journal_close(&walls->journal);
    store_release(&walls->claim);
    loop_close(&walls->loop);
    resolution_free(&walls->resolution);
    config_free(&walls->config);
}

int walls_summon_forwarder(const struct config *config, struct error *err)
{
    return config->sinks.count ? monitor_ask(OP_SUMMON_FORWARDER, NULL, err) : 0;
}

int walls_open_record(struct walls *walls, struct record_start start, int copy, struct error *err)
{
    struct journal *journal = &walls->journal;

    start.policy = walls->policy->name;
    start.policy_sha256 = walls->digest;
    start.signer = walls->policy->signer;
    start.user = walls->request->caller.name;
    start.uid = walls->request->caller.uid;
    start.workspace = walls->workspace;
    start.audit = walls->policy->audit;
    start.settings = recording_settings(&walls->request->places, &walls->config);
    journal->policy = walls->policy;
    journal->resolution = &walls->resolution;

    int rc = journal_begin(journal, walls->claim.kept, walls->claim.id, copy, start, err);
    if (rc < 0)
        return rc;
    record_use_loop(journal->record, &walls->loop);
    rc = archive_keep(walls->claim.kept, walls->policy, walls->digest, err);
    return rc ?: walls_summon_forwarder(&walls->config, err);
}

void walls_end(struct walls *walls, struct outcome outcome)
{
    walls->result->outcome = outcome;
    walls->over = true;
}

int walls_drain(struct walls *walls, struct error *err)
{
    struct journal *journal = &walls->journal;
    int rc = exec_reports_drain(walls->execs, err);

    if (rc == 0 && journal->resolver)
        rc = resolver_flush(journal->resolver, err);
    while (rc >= 0 && journal->ring && (rc = journal_drain(journal, err)) > 0)
        continue;
    return rc;
}

/* A program that the host has and the policy does not declare is not in the session at all. */
int walls_explain_start(struct walls *walls, const char *name, struct outcome *outcome,
                        struct strings *errors, struct error *err)
{
    const bool walled = !walls->policy->exec_any && !walls->policy->audit;
    cleanup_free char *found = NULL;
    struct error ignored;

    if (outcome->ending != ENDING_MISSING)
        return 0;
    if (walled && (name[0] == '/' || !strchr(name, '/')) &&
        resolve_command(walls->request, name, &found, &ignored) == 0) {
        const struct exec_attempt attempt = {.finding = EXEC_UNDECLARED, .path = found};

        *outcome = (struct outcome){ENDING_UNDECLARED, EACCES};
        return journal_exec(&walls->journal, &attempt, err);
    }
    strings_addf(errors, "%s: command not found in the session%s", name,
                 found || strchr(name, '/') ? ", which sees only declared files"
                 : walls->request->remote   ? "; install it, or add its directory to PATH"
                                            : "; install it, or if sudo hides its directory, "
                                              "use: sudo env PATH=\"$PATH\" cordon ...");
    return 0;
}
