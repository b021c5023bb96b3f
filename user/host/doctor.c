#include "host/doctor.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "config/pem.h"
#include "config/roots.h"
#include "plan/resolve.h"
#include "protocol/ask.h"
#include "sandbox/landlock.h"

#include <fcntl.h>

/* What the monitor found, by enum host_trial. */
struct findings {
    int32_t results[TRIAL_COUNT];
    struct strings reasons;
    struct error said; /* the sentence for the subject that was judged last */
};

static void findings_free(struct findings *found)
{
    strings_free(&found->reasons);
}

static enum trial_result say(struct findings *found, enum trial_result result, const char *text)
{
    error_set(&found->said, 0, "%s", text);
    return result;
}

/* Says `works`, or else why the trial failed, which then counts as `otherwise`. */
static enum trial_result tell(struct findings *found, enum host_trial trial, const char *works,
                              enum trial_result otherwise)
{
    if (found->results[trial] == TRIAL_SKIPPED)
        return say(found, TRIAL_LIMITED, "not tried, for the failure above");
    return found->results[trial] < 0 ? say(found, otherwise, found->reasons.items[trial])
                                     : say(found, TRIAL_WORKS, works);
}

static bool has_bpf_lsm(const struct findings *found)
{
    return found->results[TRIAL_BPF_LSM] == 0;
}

static enum trial_result judge_cgroup(struct findings *found)
{
    return tell(found, TRIAL_CGROUP, "a group can be made for each session", TRIAL_FAILS);
}

static enum trial_result judge_network(struct findings *found)
{
    return tell(found, TRIAL_NETWORK, "the BPF programs are loaded", TRIAL_FAILS);
}

static enum trial_result judge_resets(struct findings *found)
{
    if (found->results[TRIAL_RESET] == 0)
        return say(found, TRIAL_WORKS, "a refused TLS name fails its client at once");
    return say(found, TRIAL_LIMITED,
               "a refused TLS name is blocked, but its client waits for its own time-out; the "
               "kernel needs CONFIG_INET_DIAG_DESTROY and the tcp_diag module");
}

static enum trial_result judge_bpf_lsm(struct findings *found)
{
    return tell(found, TRIAL_BPF_LSM, "it denied a canary", TRIAL_LIMITED);
}

static enum trial_result judge_landlock(struct findings *found)
{
    const int abi = landlock_check(&found->said);

    if (abi < 0)
        return TRIAL_LIMITED;
    error_set(&found->said, 0, "version %d. Its gap: exec events are inferred", abi);
    return TRIAL_WORKS;
}

static enum trial_result judge_engine(struct findings *found)
{
    if (!has_bpf_lsm(found) && landlock_check(&found->said) < 0)
        return say(found, TRIAL_FAILS, "none; enable one of the two above");
    return say(found, TRIAL_WORKS,
               engine_name(has_bpf_lsm(found) ? ENGINE_BPF_LSM : ENGINE_LANDLOCK));
}

static enum trial_result judge_unix_sockets(struct findings *found)
{
    if (found->results[TRIAL_UNIX_WALL] == UNIX_WALL_LANDLOCK)
        return say(found, TRIAL_WORKS,
                   "Landlock closes the host's; the host can connect to a session's socket files");
    if (found->results[TRIAL_UNIX_WALL] != UNIX_WALL_NONE)
        return tell(found, TRIAL_UNIX_WALL, "closed both ways at a session's edge, by BPF",
                    TRIAL_FAILS);
    error_set(
        &found->said, 0,
        "sessions get none but stream pairs without bpf-lsm, BPF tracing programs or Linux 7.1: %s",
        found->reasons.items[TRIAL_UNIX_WALL]);
    return TRIAL_LIMITED;
}

static enum trial_result judge_limits(struct findings *found)
{
    if (found->results[TRIAL_PROCESS_LIMIT] < 0)
        return tell(found, TRIAL_PROCESS_LIMIT, "", TRIAL_FAILS);
    return tell(found, TRIAL_OTHER_LIMITS, "processes, memory and cpu", TRIAL_LIMITED);
}

static enum trial_result judge_namespaces(struct findings *found)
{
    return tell(found, TRIAL_USER_NAMESPACE, "user namespaces can be made", TRIAL_FAILS);
}

static enum trial_result judge_overlay(struct findings *found)
{
    if (found->results[TRIAL_OVERLAY] < 0)
        return say(found, TRIAL_LIMITED, "only `direct` works; load the overlay module");
    return say(found, TRIAL_WORKS, "overlayfs is there");
}

static enum trial_result judge_credentials(struct findings *found)
{
    if (has_bpf_lsm(found))
        return say(found, TRIAL_WORKS, "bound to the cgroup by BPF LSM");
    if (found->results[TRIAL_FANOTIFY] < 0) {
        error_code(&found->said, found->results[TRIAL_FANOTIFY],
                   "no fanotify (see CONFIG_FANOTIFY_ACCESS_PERMISSIONS and "
                   "fs.fanotify.max_user_groups)");
        return TRIAL_LIMITED;
    }
    return say(found, TRIAL_WORKS, "bound to the cgroup by fanotify");
}

static enum trial_result judge_containers(struct findings *found)
{
    if (found->results[TRIAL_BPF_LSM] == TRIAL_SKIPPED)
        return tell(found, TRIAL_BPF_LSM, "", TRIAL_LIMITED);
    return say(found, TRIAL_WORKS,
               "all three walls can be raised; `sudo cordon runtime engine` says by what");
}

static const struct {
    const char *name;
    enum trial_result (*judge)(struct findings *found);
} subjects[] = {
    {"cgroup v2", judge_cgroup},        {"network", judge_network},
    {"resets", judge_resets},           {"bpf-lsm", judge_bpf_lsm},
    {"landlock", judge_landlock},       {"engine", judge_engine},
    {"unix", judge_unix_sockets},       {"limits", judge_limits},
    {"sandbox", judge_namespaces},      {"workspace", judge_overlay},
    {"credentials", judge_credentials}, {"containers", judge_containers},
};

static void report_runtimes(const struct request *request, trial_report report, void *context)
{
    static const char *const names[] = {"runc", "crun"};
    cleanup(buffer_free) struct buffer paths = {0};
    struct error ignored;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        cleanup_free char *path = NULL;

        if (resolve_command(request, names[i], &path, &ignored) == 0)
            buffer_printf(&paths, "%s%s", paths.size ? ", " : "found ", path);
    }
    report(context, "runtimes", paths.size ? TRIAL_WORKS : TRIAL_LIMITED,
           paths.size ? paths.data
                      : "neither runc nor crun is on the PATH; `cordon runtime` wraps one of them");
}

static void report_roots(trial_report report, void *context)
{
    const char *place = NULL;
    struct error why = {
        "none found, so the broker, the issuers and sessions can trust only ca_files; "
        "install the package ca-certificates"};
    cleanup(buffer_free) struct buffer pem = {0};
    cleanup_close int fd = config_open_system_roots(&place, &why);
    size_t count = 0;
    struct pem_block block;

    if (fd >= 0)
        file_read_fd(fd, ROOTS_BYTES_MAX, &pem);
    for (const char *at = buffer_text(&pem); pem_next(&at, &block);)
        count++;
    if (count > 0)
        error_set(&why, 0, "%zu in %s", count, place);
    report(context, "TLS roots", count > 0 ? TRIAL_WORKS : TRIAL_LIMITED, why.text);
}

int trial_run(const struct request *request, trial_report report, void *context, struct error *err)
{
    cleanup(findings_free) struct findings found = {0};
    const struct ask ask = {ASK_ANSWER(found.results), .answer_texts = &found.reasons};
    int failed = 0;
    int rc = request->remote ? 0 : monitor_start(request, err);

    rc = rc ?: monitor_ask(OP_DOCTOR, &ask, err);
    for (size_t i = 0; rc >= 0 && i < ARRAY_SIZE(subjects); i++) {
        const enum trial_result result = subjects[i].judge(&found);

        report(context, subjects[i].name, result, found.said.text);
        failed += result == TRIAL_FAILS;
    }
    if (rc >= 0)
        failed += doctor_try_proxy(request, report, context);
    if (!request->remote)
        monitor_hang_up();
    if (rc < 0)
        return rc;
    report_runtimes(request, report, context);
    report_roots(report, context);
    return failed;
}
