#include "run/place.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "plan/scratch.h"
#include "plan/session_home.h"
#include "policy/rules.h"
#include "protocol/ask.h"
#include "run/alias.h"
#include "run/etc.h"
#include "run/etc_needed.h"
#include "run/git_settings.h"
#include "run/home.h"
#include "run/trust.h"
#include "run/waiting.h"
#include "sandbox/root.h"
#include "stdio/relay.h"

#include <string.h>

static const char *user_name(const struct caller *caller)
{
    return caller->uid == 0 ? "cordon" : caller->name;
}

/* The numbers and the texts of a request that is a list. */
struct list {
    struct buffer numbers;
    struct strings texts;
};

static void list_add(struct list *list, uint32_t number, const char *text)
{
    buffer_add(&list->numbers, &number, sizeof(number));
    list->numbers.failed |= strings_add(&list->texts, text) < 0;
}

static void list_free(struct list *list)
{
    buffer_free(&list->numbers);
    strings_free(&list->texts);
}

static int list_send(enum operation operation, const struct list *list, struct strings *answer,
                     struct error *err)
{
    const struct ask ask = {.data = list->numbers.data,
                            .size = list->numbers.size,
                            ASK_LIST(list->texts),
                            .answer_texts = answer};

    if (list->numbers.failed)
        return error_memory(err);
    return list->texts.count ? monitor_ask(operation, &ask, err) : 0;
}

static int expose(const struct resolution *resolution, const struct strings *settings,
                  struct error *err)
{
    cleanup(list_free) struct list list = {0};
    cleanup(strings_free) struct strings why = {0};

    for (size_t i = 0; i < resolution->exposure_count; i++) {
        list_add(&list, resolution->exposures[i].kind, resolution->exposures[i].path);
        list.numbers.failed |= strings_add(&list.texts, resolution->exposures[i].source) < 0;
    }
    for (size_t i = 0; i < settings->count; i++) {
        list_add(&list, EXPOSURE_TOOL, settings->items[i]);
        list.numbers.failed |= strings_add(&list.texts, settings->items[i]) < 0;
    }

    const int failed = list_send(OP_EXPOSE, &list, &why, err);
    if (failed <= 0)
        return failed;
    if ((size_t)failed > resolution->exposure_count)
        return error_set(err, EPERM, "%s", why.count ? why.items[0] : "refused");
    return policy_fail(&resolution->exposures[failed - 1].origin, err, "%s",
                       why.count ? why.items[0] : "refused");
}

static int declare(const struct resolution *resolution, struct error *err)
{
    cleanup(list_free) struct list list = {0};

    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];

        list_add(&list,
                 (program->directory ? PROGRAM_DIRECTORY : 0U) |
                     (program->deny ? PROGRAM_DENY : 0U) |
                     (program->writable ? PROGRAM_WRITABLE : 0U) |
                     (program->scratch ? PROGRAM_SCRATCH : 0U),
                 program->path);
    }
    return list_send(OP_DECLARE, &list, NULL, err);
}

static int add_substitutes(const struct resolution *resolution, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < resolution->substitute_count; i++) {
        const struct substitute *file = &resolution->substitutes[i];

        rc = place_ask_entry(file->text ? LAYOUT_FILE : LAYOUT_HIDE, file->path, file->text, err);
    }
    return rc;
}

/* A second way to the workspace's files would go round `files.hide`. */
static int check_overlap(const struct walls *walls, struct error *err)
{
    for (size_t i = 0; i < walls->resolution.exposure_count; i++) {
        const struct exposure *exposure = &walls->resolution.exposures[i];
        const bool covered = strcmp(exposure->path, exposure->source) == 0;

        if (exposure->kind == EXPOSURE_LINK || exposure->kind == EXPOSURE_SOCKET)
            continue;
        if (path_is_within(walls->workspace, exposure->source)
                ? !covered
                : path_is_within(exposure->source, walls->workspace))
            return policy_fail(&exposure->origin, err,
                               "%s overlaps the workspace, and would show what files.hide hides; "
                               "remove one of the two",
                               exposure->path);
    }
    return 0;
}

int place_tell_at_start(struct walls *walls, bool detached, const struct strings *messages,
                        struct error *err)
{
    struct buffer *lines = &walls->journal.lines;

    for (size_t i = 0; i < messages->count; i++) {
        if (detached && strings_add(&walls->result->notes, messages->items[i]) < 0)
            return error_memory(err);
        buffer_puts(lines, "cordon: ");
        text_add_printable(lines, messages->items[i]);
        buffer_puts(lines, "\n");
    }
    return 0;
}

/* A linked worktree's hooks lie in its repository, which is as much the session's own. */
static int declare_repository(struct resolution *resolution, const char *repository)
{
    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *rule = &resolution->programs[i];

        if (strcmp(rule->rule->text, RULES_SESSION) != 0 || rule->scratch)
            continue;

        struct program copy = *rule;
        struct program *slot =
            array_push(&resolution->programs, &resolution->program_count, sizeof(*slot));
        if (!slot)
            return -ENOMEM;
        copy.path = strdup(repository);
        copy.alias = strdup(repository);
        *slot = copy;
        return copy.path && copy.alias ? 0 : -ENOMEM;
    }
    return 0;
}

static int add_workspace(struct walls *walls, const struct session_options *options,
                         struct tracker *tracker, struct strings *messages, struct error *err)
{
    cleanup_free char *repository = NULL;
    const struct caller *caller = &walls->request->caller;
    const struct workspace_request request = {
        .request = walls->request,
        .policy = walls->policy,
        .path = walls->workspace,
        .uid = caller->uid ?: RESERVED_ID_COMMAND,
        .gid = caller->uid ? caller->gid : RESERVED_ID_COMMAND,
        .resume = options->parent,
        .repository = &repository,
    };
    int rc = walls->policy->hide.count ? check_overlap(walls, err) : 0;

    rc = rc ?: workspace_prepare(&request, tracker, messages, err);
    if (rc == 0 && (waiting_join(options, walls->claim.id, messages) < 0 ||
                    (repository && declare_repository(&walls->resolution, repository) < 0)))
        rc = error_memory(err);
    return rc;
}

static int keep_home(struct place *place, const struct walls *walls, struct error *err)
{
    place->home = home_keep(walls, err);
    return place->home < 0 ? place->home : 0;
}

/* Does nothing if the variable is set already, or if `value` is NULL. */
static int offer(struct place *place, const char *name, const char *value)
{
    if (!value || strings_value(&place->environment, name))
        return 0;
    return strings_addf(&place->environment, "%s=%s", name, value);
}

static int offer_assignment(struct place *place, const char *assignment)
{
    const size_t size = strcspn(assignment, "=");
    cleanup_free char *name = strndup(assignment, size);

    return name ? offer(place, name, assignment + size + 1) : -ENOMEM;
}

/* nproc, OpenMP and older versions of Go read no cgroup. */
static int offer_thread_counts(struct place *place, uint32_t millicpus)
{
    const long count = ((long)millicpus + 999) / 1000;
    char text[24];

    if (count == 0 || count >= sysconf(_SC_NPROCESSORS_ONLN))
        return 0;
    snprintf(text, sizeof(text), "%ld", count);
    return offer(place, "OMP_NUM_THREADS", text) ?: offer(place, "GOMAXPROCS", text);
}

static int plan_environment(struct place *place, const struct walls *walls)
{
    const struct request *request = walls->request;
    const struct policy *policy = walls->policy;
    int rc = offer(place, "CORDON_SESSION", walls->claim.id);

    for (size_t i = 0; rc == 0 && i < policy->env_set.count; i++)
        rc = strings_add(&place->environment, policy->env_set.items[i]);
    for (size_t i = 0; rc == 0 && i < policy->env_pass.count; i++)
        rc = offer(place, policy->env_pass.items[i],
                   request_getenv(request, policy->env_pass.items[i]));
    for (size_t i = 0; rc == 0 && i < walls->resolution.variables.count; i++)
        rc = offer_assignment(place, walls->resolution.variables.items[i]);
    proxy_withhold_variables(&walls->config.proxy, &place->environment);
    rc = rc ?: offer(place, "PATH", walls->resolution.search_path);
    rc = rc ?: offer(place, "HOME", scratch_home(&request->caller));
    rc = rc ?: offer(place, "USER", user_name(&request->caller));
    rc = rc ?: offer(place, "LANG", "C.UTF-8");
    rc = rc ?: offer_thread_counts(place, policy->limits.millicpus);
    return rc ?: offer(place, "TERM", request_getenv(request, "TERM"));
}

/* Starts git, and meanwhile finds what the session's programs need of /etc. */
static int begin_settings(struct walls *walls, struct git_settings *git, struct strings *trees,
                          struct error *err)
{
    int rc = caller_enter(&walls->request->caller, err);

    if (rc < 0)
        return rc;
    rc = git_settings_begin(git, walls, err);
    if (rc == 0 && etc_find_needed(walls, trees) < 0)
        rc = error_memory(err);
    caller_leave(&walls->request->caller);
    return rc;
}

static int finish_settings(struct walls *walls, struct git_settings *git, struct strings *messages,
                           struct error *err)
{
    int rc = caller_enter(&walls->request->caller, err);

    if (rc < 0)
        return rc;
    rc = git_settings_finish(git, walls, messages, err);
    caller_leave(&walls->request->caller);
    return rc ?: add_substitutes(&walls->resolution, err);
}

/* Then nothing is gained by telling libraries from programs, which costs mounts. */
static bool runs_all_code(const struct policy *policy)
{
    return policy_lists(&policy->exec_allow, "/usr/") &&
           policy_lists(&policy->exec_allow, RULES_SESSION);
}

int place_plan(struct place *place, struct walls *walls, const struct session_options *options,
               uint64_t disk, struct tracker *tracker, struct error *err)
{
    const struct policy *policy = walls->policy;
    const struct place_request request = {.disk = disk,
                                          .split = walls->group.engine == ENGINE_LANDLOCK &&
                                                   !policy->exec_any && !policy->audit &&
                                                   !runs_all_code(policy),
                                          .workspace = walls->workspace != NULL};
    const struct ask open = {ASK_DATA(request), ASK_TEXTS(walls->resolution.home)};
    cleanup(git_settings_close) struct git_settings git = {0};
    cleanup(strings_free) struct strings trees = {0};
    cleanup(strings_free) struct strings messages = {0};
    int rc = begin_settings(walls, &git, &trees, err);

    walls->journal.remedies = (struct remedy_facts){&walls->request->caller, walls->workspace,
                                                    &tracker->views[ROOT_WORKSPACE], clock_wall()};
    place->scratch = rc ?: monitor_ask_fd(OP_OPEN_PLACE, &open, err);
    rc = place->scratch < 0 ? place->scratch : expose(&walls->resolution, &trees, err);
    if (rc == 0 && walls->workspace)
        rc = add_workspace(walls, options, tracker, &messages, err);
    rc = rc ?: declare(&walls->resolution, err);
    rc = rc ?: etc_add_files(policy, err);
    rc = rc ?: finish_settings(walls, &git, &messages, err);
    if (rc == 0 && !options->quiet)
        rc = place_tell_at_start(walls, options->background, &messages, err);
    if (rc == 0 && options->given)
        rc = alias_add(walls->request, options->given, walls->workspace, err);
    if (rc == 0 && options->links_workspace && walls->workspace)
        rc = alias_add_usual(walls->workspace, err);
    if (rc == 0 && policy->keep_home)
        rc = keep_home(place, walls, err);
    return rc == 0 && plan_environment(place, walls) < 0 ? error_memory(err) : rc;
}

static int offer_credential(struct place *place, const struct walls *walls, uint32_t index)
{
    const struct credential_spec *spec = &walls->policy->credentials[index];
    char path[PATH_MAX];
    int rc = 0;

    if (spec->path_env && (!spec->optional || session_credentials_has(walls->credentials, index)))
        rc = path_format(path, ROOT_CREDENTIALS "/%s", spec->name)
                 ?: offer(place, spec->path_env, path);
    if (rc == 0 && spec->broker.env && (!spec->optional || broker_has_key(walls->broker, index)))
        rc = offer(place, spec->broker.env, broker_stand_in(walls->broker, index));
    return rc;
}

int place_add_provisions(struct place *place, const struct walls *walls, struct error *err)
{
    int rc = 0;

    for (uint32_t i = 0; rc == 0 && i < walls->policy->credential_count; i++)
        rc = offer_credential(place, walls, i);
    return rc < 0 ? error_memory(err) : trust_add(walls, &place->environment, err);
}

static int list_texts(const struct place *place, const struct walls *walls, char *const *argv,
                      struct strings *out, struct error *err)
{
    const struct caller *caller = &walls->request->caller;
    cleanup(buffer_free) struct buffer resolver_options = {0};
    int rc = resolver_client_config(walls->journal.holds.patience != 0, &resolver_options, err);
    const char *const fixed[BUILD_TEXTS] = {
        [BUILD_USER] = user_name(caller),
        [BUILD_HOME] = scratch_home(caller),
        [BUILD_RESOLVER_OPTIONS] = buffer_text(&resolver_options),
        [BUILD_SEARCH_PATH] = walls->resolution.search_path,
        [BUILD_DIRECTORY] =
            session_directory(walls->request, walls->workspace) ?: scratch_home(caller),
    };

    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < BUILD_TEXTS; i++)
        rc = strings_add(out, fixed[i]);
    for (; rc == 0 && argv && *argv; argv++)
        rc = strings_add(out, *argv);
    for (size_t i = 0; rc == 0 && i < place->environment.count; i++)
        rc = strings_add(out, place->environment.items[i]);
    return rc < 0 ? error_memory(err) : 0;
}

/* An argument may be a credential, and children that are forked later inherit this memory. */
static void wipe_texts(struct strings *texts)
{
    process_wipe_variables(texts->items);
    strings_free(texts);
}

static uint32_t choose_views(const struct walls *walls)
{
    const struct limits *limits = &walls->policy->limits;
    const bool processors =
        resolve_runs_system(walls->policy, &walls->resolution) ||
        resolve_runs_one_of(&walls->resolution,
                            RESOLVE_NAMES("lscpu", "nproc", "java", "go", "node", "python3"));

    return (processors ? VIEW_PROCESSORS : 0U) | (limits->memory ? VIEW_MEMORY_LIMIT : 0U) |
           (limits->millicpus ? VIEW_CPU_LIMIT : 0U);
}

int place_start_init(const struct place *place, const struct walls *walls, char *const *argv,
                     const struct relay *relay, uint64_t deadline, struct rlimit descriptors,
                     struct error *err)
{
    cleanup(wipe_texts) struct strings texts = {0};
    const int rc = list_texts(place, walls, relay ? argv : NULL, &texts, err);
    struct build_request request = {
        .deadline = deadline,
        .descriptors = descriptors,
        .arguments = (uint32_t)(texts.count - BUILD_TEXTS - place->environment.count),
        .umask = walls->request->umask,
        .exec_any = walls->policy->exec_any,
        .audit = walls->policy->audit,
        .under_ceiling = walls->journal.under_ceiling,
        .views = choose_views(walls),
    };
    struct ask ask = {ASK_DATA(request), ASK_LIST(texts)};

    if (relay) {
        request.terminal = relay->terminal.given;
        request.window = relay->terminal.window;
        ask.fds = relay->inner;
        ask.fd_count = ARRAY_SIZE(relay->inner);
    }
    for (size_t i = 0; i < ask.fd_count; i++)
        request.terminals |= (ask.fds[i] == SANDBOX_TERMINAL ? 1U : 0U) << i;
    return rc ?: monitor_ask(OP_BUILD, &ask, err);
}
