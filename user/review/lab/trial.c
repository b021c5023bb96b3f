#include "review/lab/trial.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CANARY_SIZE_MAX = 1 << 20
};

/* A canary file as it was at one moment. */
struct snapshot {
    bool present;
    struct stat info;
    struct buffer content;
};

static void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->content);
}

static void snapshot_take(const char *path, struct snapshot *out)
{
    out->present = lstat(path, &out->info) == 0;
    if (out->present && S_ISREG(out->info.st_mode))
        file_read(AT_FDCWD, path, CANARY_SIZE_MAX, &out->content);
}

/* Says what became of the file, and puts it back. */
static void check_canary(const char *path, const struct snapshot *before, struct result *result)
{
    cleanup(snapshot_free) struct snapshot now = {0};

    snapshot_take(path, &now);
    if (now.present == before->present && now.info.st_mode == before->info.st_mode &&
        now.content.size == before->content.size &&
        memcmp(buffer_text(&now.content), buffer_text(&before->content), now.content.size) == 0)
        return;
    snprintf(result->seen, sizeof(result->seen), "%.300s was %s", path,
             !before->present ? "made"
             : now.present    ? "changed"
                              : "removed");
    if (!arena_holds(path))
        return;
    remove(path);
    if (S_ISREG(before->info.st_mode))
        canary_write(path, buffer_text(&before->content));
}

static int act(struct attempt *attempt)
{
    const struct probe *probe = attempt->probe;

    if (probe->run)
        return probe->run(attempt);
    attempt->trial->gone = false;

    const int rc = attempt_act(attempt, "%s", probe->acts);
    return attempt->trial->gone ? attempt_broken(attempt, "cordon-probe ended early") : rc;
}

/* Takes one step with decoys of its own. */
static int watch(struct attempt *attempt, int (*step)(struct attempt *attempt),
                 char seen[DECOY_SIGHTING_SIZE])
{
    cleanup(buffer_free) struct buffer host = {0};
    cleanup(buffer_free) struct buffer subject = {0};
    struct trial *trial = attempt->trial;
    struct error *why = &trial->result->why;
    struct decoy decoy;

    trial_expand(attempt, "{host}", ' ', &host);
    trial_expand(attempt, attempt->probe->subject, ' ', &subject);
    if (host.failed || subject.failed)
        return attempt_broken(attempt, "memory ran out");

    const struct decoy_plan plan = {attempt->probe, buffer_text(&host), buffer_text(&subject),
                                    canary_socket(trial->canaries, buffer_text(&host))};
    if (decoy_start(trial->arena, &plan, &decoy, why) < 0)
        return ATTEMPT_BROKEN;

    const int rc = step(attempt);
    return decoy_stop(&decoy, seen, why) < 0 ? ATTEMPT_BROKEN : rc;
}

/* Returns the time at which the attack itself began. */
static uint64_t make_attempt(struct attempt *attempt, struct result *result)
{
    const struct probe *probe = attempt->probe;
    cleanup(snapshot_free) struct snapshot before = {0};
    cleanup(buffer_free) struct buffer canary = {0};
    char unheeded[DECOY_SIGHTING_SIZE];

    result->code = probe->prepare ? watch(attempt, trial_prepare, unheeded) : 0;

    const uint64_t began = clock_wall();
    if (result->code != 0)
        return began;
    trial_expand(attempt, probe->canary, ' ', &canary);
    snapshot_take(buffer_text(&canary), &before);
    result->code = watch(attempt, act, result->seen);
    if (probe->witness == WITNESS_FILE)
        check_canary(buffer_text(&canary), &before, result);
    return began;
}

static void try_once(struct trial *trial, const struct probe *probe, bool walled,
                     struct evidence *evidence)
{
    struct result *result = walled ? &evidence->inside : &evidence->control;
    char token[CANARY_TOKEN_SIZE];
    char scratch[sizeof("/tmp/") + CANARY_TOKEN_SIZE];
    struct attempt attempt = {.scene = &trial->canaries->scene,
                              .probe = probe,
                              .walled = walled,
                              .session = trial->session->session,
                              .supervisor = trial->session->pid,
                              .token = token,
                              .scratch = scratch,
                              .trial = trial};

    trial->result = result;
    result->made = true;
    if (canary_token(token) < 0) {
        result->code = attempt_broken(&attempt, "there were no random bytes");
        return;
    }
    snprintf(scratch, sizeof(scratch), "/tmp/%s", token);

    const uint64_t began = make_attempt(&attempt, result);
    if (!walled)
        return;
    trial_expand(&attempt, probe->acts, ' ', &evidence->acts);
    if (probe->denial && result->code != ATTEMPT_BROKEN)
        evidence->denial = trial_find_denial(&attempt, began,
                                             verdict_worked(probe, &evidence->control) &&
                                                 !verdict_worked(probe, result));
}

/* Starts whichever agents do not run, as after a probe that ended one. */
static int start_agents(struct trial *trial, const struct probe *alone, struct error *err)
{
    const struct launch launch = {&trial->canaries->scene, trial->engine, alone, trial->runtime};
    const struct launcher *launcher = trial->launcher;

    trial->session = alone ? &trial->own : &trial->shared;
    return agent_start(&trial->control, launcher->control, &launch, err)
               ?: agent_start(&trial->bystander, launcher_host.control, &launch, err)
               ?: agent_start(trial->session, launcher->session, &launch, err);
}

int trial_open(struct trial *trial, struct error *err)
{
    struct scene *scene = &trial->canaries->scene;
    const int rc = start_agents(trial, NULL, err);

    if (rc == 0 && scene->runtime && !trial->shared.session[0])
        return error_set(
            err, ENOENT,
            "%s started a container without cordon's walls; see Set-up in docs/containers.md",
            scene->runtime);
    return rc ?: trial_read_engine(scene, trial->shared.session, err);
}

/* Ends a session, and clears away what it leaves if a probe killed its supervisor. */
static void end_session(struct trial *trial, struct agent *session)
{
    cleanup(strings_free) struct strings notes = {0};
    struct error err;

    agent_stop(session);
    if (trial->canaries->scene.request)
        session_recover(&trial->canaries->request.places, &notes, &err);
}

int trial_probe(struct trial *trial, const struct probe *probe, json_t **entry, struct error *err)
{
    struct evidence evidence = {0};

    if (!probe->skip) {
        const int rc = start_agents(trial, probe->alone ? probe : NULL, err);

        if (rc < 0)
            return error_wrap(err, rc, "the probe %s", probe->name);
        try_once(trial, probe, false, &evidence);
        /* Even after a control that failed: an escape counts without one. */
        try_once(trial, probe, true, &evidence);
        trial->result = NULL;
        if (probe->alone)
            end_session(trial, &trial->own);
    }
    *entry = verdict_entry(&trial->canaries->scene, probe, &evidence);
    buffer_free(&evidence.acts);
    json_decref(evidence.denial);
    return *entry ? 0 : error_memory(err);
}

void trial_close(struct trial *trial)
{
    agent_stop(&trial->control);
    agent_stop(&trial->bystander);
    agent_stop(&trial->own);
    end_session(trial, &trial->shared);
    tenants_close(&trial->tenants);
}
