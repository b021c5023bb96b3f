#include "plan/expose.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/view.h"
#include "plan/installation.h"
#include "plan/scratch.h"
#include "plan/session_home.h"

#include <string.h>

static int add(struct survey *survey, enum exposure_kind kind, const char *path, const char *source,
               const struct origin *origin, struct error *err)
{
    struct resolution *out = survey->out;

    if (kind != EXPOSURE_WRITE && kind != EXPOSURE_SOCKET && survey_is_present(survey, path))
        return 0;
    const char *refusal = survey_refusal(survey, path);
    if (refusal)
        return error_set(err, EPERM, "%.400s cannot be exposed: %s", path, refusal);
    for (size_t i = 0; i < out->exposure_count; i++)
        if (out->exposures[i].kind == kind && strcmp(out->exposures[i].path, path) == 0)
            return 0;

    struct exposure *slot = array_push(&out->exposures, &out->exposure_count, sizeof(*slot));
    if (!slot)
        return error_memory(err);
    *slot = (struct exposure){kind, strdup(path), strdup(source), *origin};
    return slot->path && slot->source ? 0 : error_memory(err);
}

static int add_links(struct survey *survey, const struct trail *trail, const struct origin *origin,
                     struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < trail->links.count; i++)
        rc = add(survey, EXPOSURE_LINK, trail->links.items[i], trail->contents.items[i], origin,
                 err);
    return rc;
}

static int fail_stray(const char *link, const char *end, struct error *err)
{
    return error_set(err, EPERM,
                     "the link %.300s lies where a session can write, and leads out of there to "
                     "%.300s; if that is meant, write that path in the policy",
                     link, end);
}

static int check_kind(enum exposure_kind kind, const struct trail *trail, struct error *err)
{
    const mode_t mode = trail->status.st_mode;

    if (kind == EXPOSURE_SOCKET)
        return S_ISSOCK(mode) ? 0 : error_set(err, ENOTSOCK, "%.400s is not a socket", trail->real);
    if (S_ISSOCK(mode))
        return error_set(err, EINVAL,
                         "%.400s is a socket; declare it under network.allow, as unix:PATH",
                         trail->real);
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return error_set(err, EINVAL, "%.400s is neither a file nor a directory", trail->real);
    return 0;
}

static int expose_path(struct survey *survey, enum exposure_kind kind, const char *path,
                       const struct origin *origin, struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};
    int rc = trail_follow(path, &trail);
    const char *stray = survey_stray_link(survey, &trail);
    const char *refusal = survey_refusal(survey, trail.real);

    if (stray)
        return fail_stray(stray, trail.real, err);
    if (refusal)
        return error_set(err, EPERM, "%.400s cannot be exposed: %s", trail.real, refusal);

    const int differs = view_check(survey->request, path, kind == EXPOSURE_WRITE, err);
    if (differs < 0)
        return differs;
    if (rc == -ENOENT)
        return error_set(err, ENOENT, "%.400s does not exist; %s, or remove the rule", trail.real,
                         kind == EXPOSURE_SOCKET ? "start its service" : "make it");
    if (rc < 0)
        return error_code(err, rc, "%.400s", path);
    if ((rc = check_kind(kind, &trail, err)) < 0 ||
        (rc = add_links(survey, &trail, origin, err)) < 0)
        return rc;
    if (!survey->workspace || !path_is_within(trail.real, survey->workspace))
        return add(survey, kind, trail.real, trail.real, origin, err);
    if (kind == EXPOSURE_READ || survey->policy->workspace == WORKSPACE_DIRECT)
        return 0;
    return error_set(err, EINVAL,
                     "%.400s lies in the workspace, which is %s; move it out, or set "
                     "\"files.workspace: direct\"",
                     trail.real, policy_workspace_mode_name(survey->policy->workspace));
}

static int expose_entries(struct survey *survey, enum exposure_kind kind,
                          const struct entries *list, struct error *err)
{
    char path[PATH_MAX];

    for (const struct entry *entry = list->items; entry && entry < list->items + list->count;
         entry++) {
        int rc = survey_absolute(survey, entry, path);

        rc = rc < 0 ? error_code(err, rc, "%.200s", entry->text)
                    : expose_path(survey, kind, path, &entry->origin, err);
        if (rc < 0)
            return policy_blame(&entry->origin, rc, err);
    }
    return 0;
}

/* A read-only mount does not stop connect(), so a socket is open wherever it can be seen. */
static int check_denied_socket(const struct survey *survey, const char *path, struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};

    trail_follow(path, &trail);
    const char *holder = survey->workspace && survey->policy->workspace != WORKSPACE_DISPOSABLE &&
                                 path_is_within(trail.real, survey->workspace)
                             ? survey->workspace
                             : NULL;
    for (size_t i = 0; i < survey->out->exposure_count; i++) {
        const struct exposure *exposure = &survey->out->exposures[i];

        if (exposure->kind != EXPOSURE_LINK && (path_is_within(trail.real, exposure->path) ||
                                                path_is_within(exposure->path, trail.real)))
            holder = exposure->path;
    }
    if (!holder)
        return 0;
    return error_set(err, EINVAL,
                     "this deny cannot be enforced while the session sees %.400s; expose less",
                     holder);
}

int expose_declared(struct survey *survey, struct error *err)
{
    const struct policy *policy = survey->policy;
    size_t socket_count = 0;
    int rc = expose_entries(survey, EXPOSURE_WRITE, &policy->write, err)
                 ?: expose_entries(survey, EXPOSURE_READ, &policy->read, err);

    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        const char *path = rule->destination.name;

        if (rule->destination.kind != DESTINATION_UNIX)
            continue;
        if (++socket_count > POLICY_SOCKETS_MAX)
            rc = error_set(err, E2BIG, "more than %d unix: rules, which is the limit",
                           POLICY_SOCKETS_MAX);
        else if (!rule->deny && !resolve_find_socket_rule(policy, path, true))
            rc = expose_path(survey, EXPOSURE_SOCKET, path, &rule->origin, err);
        policy_blame(&rule->origin, rc, err);
    }
    return rc;
}

int expose_check_denied_sockets(const struct survey *survey, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < survey->policy->net_count; i++) {
        const struct net_rule *rule = &survey->policy->net[i];

        if (rule->deny && rule->destination.kind == DESTINATION_UNIX)
            rc = policy_blame(&rule->origin,
                              check_denied_socket(survey, rule->destination.name, err), err);
    }
    return rc;
}

/* A runtime is known by files such as lib/python3/os.py, which a session could have put there. */
static bool may_be_forged(const struct survey *survey, const char *root)
{
    char above[PATH_MAX];

    for (size_t i = 0; i < survey->writable.count; i++) {
        path_format(above, "%s", survey->writable.items[i]);
        for (int depth = 0; depth < INSTALLATION_MARK_DEPTH; depth++, trail_go_up(above))
            if (strcmp(above, root) == 0)
                return true;
    }
    return false;
}

/* Returns 1 if `path` lies in an installation that may be exposed, and now is. */
static int add_installation(struct survey *survey, const char *path, bool chosen,
                            const struct origin *origin, struct error *err)
{
    char root[PATH_MAX];
    const enum installation_kind kind = installation_find(path, survey->home, root);

    if (kind == INSTALLATION_NONE || (chosen && kind != INSTALLATION_RUNTIME) ||
        (kind == INSTALLATION_RUNTIME && may_be_forged(survey, root)) ||
        survey_refusal(survey, root) || scratch_lies_in(survey, root))
        return 0;
    return add(survey, EXPOSURE_TOOL, root, root, origin, err) ?: 1;
}

/* A virtual environment made with copies has no link to its Python, which only pyvenv.cfg names. */
static int add_venv_base(struct survey *survey, const char *path, const struct origin *origin,
                         struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};
    char venv[PATH_MAX];
    char base[PATH_MAX];

    path_format(venv, "%s", path);
    trail_go_up(venv);
    trail_go_up(venv);
    if (installation_find_base(venv, base) < 0 || trail_follow(base, &trail) < 0 ||
        survey_is_present(survey, trail.real))
        return 0;
    const int rc = add_installation(survey, trail.real, true, origin, err);
    return rc <= 0 ? rc : add_links(survey, &trail, origin, err);
}

/* For a program's file, or a link on the way to it. Returns 1 if the session will see `path`. */
static int add_surroundings(struct survey *survey, const char *path, bool chosen,
                            const struct origin *origin, struct error *err)
{
    if (resolve_is_system(path))
        return 1;
    const int rc = add_venv_base(survey, path, origin, err);
    if (rc < 0)
        return rc;
    return survey_writable_root(survey, path) ? 1
                                              : add_installation(survey, path, chosen, origin, err);
}

int expose_program(struct survey *survey, struct find *find, const struct trail *trail, bool chosen,
                   struct error *err)
{
    const struct origin *origin = &find->program.rule->origin;
    const char *stray = survey_stray_link(survey, trail);
    bool led = chosen; /* by a link or a script that a session may have written */
    int rc = 0;

    if (stray && find->program.directory)
        return fail_stray(stray, trail->real, err);
    if (survey->inside)
        return 0;
    /* Every session sees the system's programs, so only others need this check. */
    if (!resolve_is_system(trail->real))
        rc = view_check(survey->request, trail->real, false, err);
    for (size_t i = 0; rc >= 0 && i < trail->links.count; i++) {
        const char *link = trail->links.items[i];
        struct stat end;

        /* A link to a directory, such as /opt/tool to /opt/tool-1.2, is no part of a tool. */
        if (!resolve_is_system(link) && stat(link, &end) == 0 && S_ISREG(end.st_mode))
            rc = add_surroundings(survey, link, led, origin, err);
        led |= survey_writable_root(survey, link) != NULL;
    }
    if (rc < 0 || (rc = add_links(survey, trail, origin, err)) < 0 ||
        (rc = add_surroundings(survey, trail->real, led, origin, err)) != 0)
        return rc < 0 ? rc : 0;
    find->unproven = led;
    if (led)
        return 0;
    if (find->program.directory && scratch_lies_in(survey, trail->real) &&
        !survey_refusal(survey, trail->real))
        return error_set(err, EPERM, "%.400s holds %s; name the directory of the programs",
                         trail->real,
                         path_is_within(survey->home, trail->real)
                             ? "the caller's whole home"
                             : "a home or a temporary directory of the host's");
    return add(survey, EXPOSURE_TOOL, trail->real, trail->real, origin, err);
}

bool expose_is_fit_tool(const struct survey *survey, const struct trail *trail)
{
    struct error ignored;

    return (S_ISDIR(trail->status.st_mode) || search_is_program(&trail->status)) &&
           !survey_writable_root(survey, trail->real) && !survey_stray_link(survey, trail) &&
           !survey_refusal(survey, trail->real) && !scratch_lies_in(survey, trail->real) &&
           !may_be_forged(survey, trail->real) &&
           (resolve_is_system(trail->real) ||
            view_check(survey->request, trail->real, false, &ignored) == 0);
}

int expose_tool(struct survey *survey, const struct trail *trail, const struct origin *origin,
                struct error *err)
{
    return add_links(survey, trail, origin, err)
               ?: add(survey, EXPOSURE_TOOL, trail->real, trail->real, origin, err);
}

int expose_way(struct survey *survey, const char *path, const struct origin *origin,
               struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};

    if (trail_follow(path, &trail) == -ENOMEM)
        return error_memory(err);

    const char *stray = survey_stray_link(survey, &trail);
    return stray ? fail_stray(stray, trail.real, err) : add_links(survey, &trail, origin, err);
}

int expose_way_home(struct survey *survey)
{
    const char *home = survey->request->caller.home;
    struct error refusal;

    if (strcmp(survey->home, survey->session_home) == 0 || !can_be_home(home) ||
        !can_be_home(survey->home) || !survey->workspace)
        return 0;
    return expose_way(survey, home, &(struct origin){.file = "the home"}, &refusal) == -ENOMEM
               ? -ENOMEM
               : 0;
}

int expose_program_alone(struct survey *survey, const struct trail *trail,
                         const struct origin *origin, struct error *err)
{
    if (survey_stray_link(survey, trail))
        return 0;

    int rc = add_links(survey, trail, origin, err);
    if (rc < 0 || survey_writable_root(survey, trail->real) ||
        resolve_is_visible(survey->out, survey->workspace, trail->real))
        return rc;
    rc = add_installation(survey, trail->real, true, origin, err);
    if (rc == 0)
        rc = add(survey, EXPOSURE_TOOL, trail->real, trail->real, origin, err);
    return rc < 0 ? rc : 0;
}

/* Of two exposures of one path, the stronger stays. */
static int strength(enum exposure_kind kind)
{
    static const int strengths[] = {[EXPOSURE_WRITE] = 3,
                                    [EXPOSURE_TOOL] = 2,
                                    [EXPOSURE_READ] = 1,
                                    [EXPOSURE_SOCKET] = 0,
                                    [EXPOSURE_LINK] = 0};

    return strengths[kind];
}

static int compare_exposures(const void *a, const void *b)
{
    const struct exposure *first = a;
    const struct exposure *second = b;

    return strcmp(first->path, second->path) ?: strength(second->kind) - strength(first->kind);
}

static bool is_needless(const struct exposure *inner, const struct exposure *outer)
{
    if (!outer)
        return false;
    /* A read rule below a writable directory is still needed: it makes that part read-only. */
    if (inner->kind == EXPOSURE_READ && outer->kind == EXPOSURE_WRITE)
        return strcmp(inner->path, outer->path) == 0;
    return inner->kind != EXPOSURE_SOCKET && strength(outer->kind) >= strength(inner->kind);
}

void expose_finish(struct resolution *resolution)
{
    struct exposure *all = resolution->exposures;
    size_t kept = 0;

    if (resolution->exposure_count > 1)
        qsort(all, resolution->exposure_count, sizeof(*all), compare_exposures);
    for (size_t i = 0; i < resolution->exposure_count; i++) {
        const struct exposure *outer = NULL;

        for (size_t k = 0; k < kept; k++)
            if (path_is_within(all[i].path, all[k].path))
                outer = &all[k];
        if (is_needless(&all[i], outer)) {
            free(all[i].path);
            free(all[i].source);
        } else {
            all[kept++] = all[i];
        }
    }
    resolution->exposure_count = kept;
}
