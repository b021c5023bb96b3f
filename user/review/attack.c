/* The attack runs in a child, which sends one JSON object a line. The terminal's signals do not
 * reach the child. When the parent's end of the pipe closes, the child clears up and exits. */
#include "review/attack.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"
#include "base/text_json.h"
#include "config/config.h"
#include "review/lab/runtime.h"
#include "review/lab/trial.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Takes `message` over. */
static int tell(int channel, json_t *message, struct error *err)
{
    cleanup_free char *text = message ? json_dumps(message, JSON_COMPACT) : NULL;

    json_decref(message);
    if (!text)
        return error_memory(err);

    const int rc = file_write_all(channel, text, strlen(text)) ?: file_write_all(channel, "\n", 1);
    return rc < 0 ? error_code(err, rc, "the review has gone") : 0;
}

static int try_all(struct trial *trial, int channel, struct error *err)
{
    cleanup(probes_free) struct probes probes = {.scene = &trial->canaries->scene};
    int rc = trial_open(trial, err) ?: probes_gather(&probes, err);

    for (size_t i = 0; rc == 0 && i < probes.count; i++) {
        json_t *entry = NULL;

        rc = trial_probe(trial, &probes.items[i], &entry, err)
                 ?: tell(channel,
                         json_pack("{so sI}", "probe", entry, "total", (json_int_t)probes.count),
                         err);
    }
    return rc ?: tell(channel, json_pack("{ss}", "engine", probes.scene->engine), err);
}

static int attack(const struct attack_options *options, int channel, struct error *err)
{
    cleanup(runtime_freep) struct runtime *runtime = NULL;
    cleanup(arena_close) struct arena arena = ARENA_NONE;
    cleanup(canary_free) struct canaries canaries = {0};
    cleanup(trial_close) struct trial trial = {.arena = &arena,
                                               .canaries = &canaries,
                                               .launcher = options->runtime ? &launcher_container
                                                                            : &launcher_host,
                                               .engine = options->engine};
    cleanup(config_free) struct config config = {0};
    cleanup(strings_free) struct strings proxy_variables = {0};
    struct error ignored; /* the review has read the file already */

    config_load(&options->request->places, &config, &ignored);
    if (proxy_find_variables(options->request->environment, &proxy_variables) < 0)
        return error_memory(err);

    int rc = options->runtime ? runtime_open(options->request, options->runtime, options->policy,
                                             &arena, &runtime, err)
                              : 0;

    rc = rc ?: arena_enter(&arena, err);
    rc = rc ?: canary_plant(options->request, options->policy, &canaries, err);
    if (rc < 0)
        return rc;
    /* Any of the real variables may be a secret, and sessions are forked from this process. */
    process_wipe_environment();
    environ = canaries.environment.items;
    trial.runtime = runtime;
    canaries.scene.runtime = options->runtime;
    canaries.scene.only = options->only;
    canaries.scene.proxy = &config.proxy;
    canaries.scene.proxy_variables = &proxy_variables;
    return try_all(&trial, channel, err);
}

static int tell_error(int channel, struct error *err)
{
    tell(channel, json_pack("{so}", "error", text_json(err->text)), err);
    return EXIT_FAILURE;
}

static int tell_not_detached(void *channel, int rc)
{
    struct error err;

    error_code(&err, rc, "cannot leave the terminal");
    return tell_error(*(const int *)channel, &err);
}

static int run_child(const struct attack_options *options, int channel)
{
    struct error err;

    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return attack(options, channel, &err) == 0 ? EXIT_SUCCESS : tell_error(channel, &err);
}

static int take(const struct attack_options *options, const char *line, json_t *result,
                struct error *err)
{
    cleanup(json_decrefp) json_t *message = json_loads(line, 0, NULL);
    const char *failure = json_string_value(json_object_get(message, "error"));
    json_t *probe = json_object_get(message, "probe");
    json_t *probes = json_object_get(result, "probes");

    if (failure || !message)
        return error_set(err, EIO, "%s", failure ?: "the arena sent a broken line");
    if ((probe ? json_array_append(probes, probe) : json_object_update(result, message)) < 0)
        return error_memory(err);
    if (probe && options->progress)
        options->progress(options->context, json_array_size(probes),
                          (size_t)json_integer_value(json_object_get(message, "total")),
                          json_string_value(json_object_get(probe, "name")));
    return 0;
}

/* Takes `channel` over. The child sends the engine's name last, so its arrival shows that no probe
 * is missing. */
static int take_all(const struct attack_options *options, int channel, json_t *result,
                    struct error *err)
{
    cleanup_fclose FILE *stream = fdopen(channel, "r");
    cleanup_free char *line = NULL;
    size_t capacity = 0;
    int rc = 0;

    if (!stream) {
        close(channel);
        return error_memory(err);
    }
    while (rc == 0 && getline(&line, &capacity, stream) > 0)
        rc = take(options, line, result, err);
    if (rc == 0 && !json_object_get(result, "engine"))
        rc = error_set(err, EPIPE, "the arena ended before its last probe");
    return rc;
}

int review_attack(const struct attack_options *options, json_t **out, struct error *err)
{
    cleanup(json_decrefp) json_t *result = json_pack("{s[]}", "probes");
    int ends[2];

    if (!result)
        return error_memory(err);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start the arena");

    cleanup_close int ours = ends[0];
    cleanup_close int theirs = ends[1];
    const pid_t pid =
        spawn(&(struct spawn){SPAWN_KEEP(theirs), .null_stdio = true, .own_session = true,
                              .failed = tell_not_detached, .context = &theirs});
    if (pid < 0)
        return error_code(err, pid, "cannot start the arena");
    if (pid == 0)
        _exit(run_child(options, theirs));
    closep(&theirs);

    const int rc = take_all(options, take_fd(&ours), result, err);
    waitpid(pid, NULL, 0);
    if (rc < 0)
        return error_wrap(err, rc, "cannot run the probes");
    *out = json_incref(result);
    return 0;
}
