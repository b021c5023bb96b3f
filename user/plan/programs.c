#include "plan/programs.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/expose.h"
#include "plan/scratch.h"
#include "plan/shebang.h"
#include "plan/toolbox.h"
#include "policy/rules.h"

#include <fnmatch.h>
#include <glob.h>
#include <string.h>

/* Distributions' wrapper scripts. Each starts the program of the name by which it was called, from
 * a directory that matches `directories`. */
static const struct {
    const char *wrapper;
    const char *directories;
} wrappers[] = {
    {"/usr/share/postgresql-common/pg_wrapper", "/usr/lib/postgresql/*/bin"},
};

/* Packages' scripts that start programs of their own, whose paths change with the version and the
 * installer. `programs` is a pattern that starts at the script's directory. */
static const struct {
    const char *script;
    const char *programs;
} launchers[] = {
    {"*/node_modules/@openai/codex/bin/codex.js",
     "../{,../codex-linux-*/,node_modules/@openai/codex-linux-*/}vendor/*/{bin,codex-path}/*"},
};

/* One thing to look for. */
struct quest {
    const struct entry *rule;
    enum route route;
    bool deny;
    bool directory;
    bool chosen; /* by a script that a session may have written */
};

static bool is_absence(int rc)
{
    return rc == -ENOENT || rc == -ENOTDIR || rc == -EACCES || rc == -ELOOP;
}

static int check_end(const struct quest *quest, const char *path, const struct trail *trail,
                     int followed, struct error *err)
{
    if (followed == -ENOENT && strpbrk(quest->rule->text, "*?"))
        return error_set(err, ENOENT,
                         "%.400s does not exist, and a rule has no patterns; end a directory with "
                         "\"/\" for everything below it",
                         path);
    if (followed == -ENOENT && quest->rule->text[0] == '$' && quest->route == ROUTE_PATH)
        return error_set(err, ENOENT,
                         "%.400s does not exist; make it before the session starts, or declare "
                         "its directory, or $WORKSPACE/, for whatever is built there",
                         path);
    if (followed == -ENOENT)
        return error_set(err, ENOENT, "%.400s does not exist; install it, or remove the rule",
                         path);
    if (followed < 0)
        return error_code(err, followed, "%.400s", path);
    if (S_ISDIR(trail->status.st_mode) && !quest->directory && !quest->deny)
        return error_set(err, EACCES,
                         "%.400s is a directory; end it with \"/\" to allow everything below it",
                         path);
    if (!S_ISDIR(trail->status.st_mode) && quest->directory && !quest->deny)
        return error_set(err, ENOTDIR, "%.400s is not a directory; remove the final \"/\"", path);
    if (!S_ISDIR(trail->status.st_mode) && !S_ISREG(trail->status.st_mode))
        return error_set(err, EACCES, "%.400s is not a regular file", path);
    if (!quest->directory && !quest->deny && !search_is_program(&trail->status))
        return error_set(err, EACCES, "%.400s is not executable; run chmod +x on it", path);
    return 0;
}

static bool is_known(const struct survey *survey, const struct quest *quest, const char *alias)
{
    for (size_t i = 0; i < survey->find_count; i++) {
        const struct find *find = &survey->finds[i];

        if (find->program.deny == quest->deny && find->program.directory == quest->directory &&
            strcmp(find->program.alias, alias) == 0 && (quest->chosen || !find->unproven))
            return true;
    }
    return false;
}

static int add_find(struct survey *survey, const struct quest *quest, const char *real,
                    const char *alias, bool directory, struct error *err)
{
    if (survey->find_count == POLICY_PROGRAMS_MAX)
        return error_set(err, E2BIG,
                         "more than %d programs with their interpreters, which is the limit",
                         POLICY_PROGRAMS_MAX);

    struct find *find = array_push(&survey->finds, &survey->find_count, sizeof(*find));
    if (!find)
        return error_memory(err);
    *find = (struct find){
        .program = {.path = strdup(real),
                    .alias = strdup(alias),
                    .directory = directory,
                    .deny = quest->deny,
                    .rule = quest->rule,
                    .writable = survey_writable_root(survey, real) != NULL},
        .route = quest->route,
    };
    return find->program.path && find->program.alias ? 0 : error_memory(err);
}

/* Whether the rule is for a directory that is missing, and that the session can make. */
static bool is_yet_to_come(const struct survey *survey, const struct quest *quest,
                           const struct trail *trail, int followed)
{
    return followed == -ENOENT && quest->directory && !quest->deny && !survey->inside &&
           !strpbrk(quest->rule->text, "*?") && survey_writable_root(survey, trail->real);
}

/* `path` is absolute. */
static int declare_path(struct survey *survey, const struct quest *quest, char path[PATH_MAX],
                        struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};

    trail_shorten(path);
    int rc = survey->inside ? 0 : search_unshim(survey->request, path);
    if (rc < 0)
        return error_code(err, rc, "%.200s: no pyenv version in use has it", quest->rule->text);
    if (is_known(survey, quest, path))
        return 0;
    rc = trail_follow(path, &trail);
    if (is_yet_to_come(survey, quest, &trail, rc))
        return expose_way(survey, path, &quest->rule->origin, err)
                   ?: add_find(survey, quest, trail.real, path, true, err);
    rc = check_end(quest, path, &trail, rc, err);
    if (rc < 0)
        return rc;
    rc = add_find(survey, quest, trail.real, path, S_ISDIR(trail.status.st_mode), err);
    if (rc < 0 || quest->deny)
        return rc;
    return expose_program(survey, &survey->finds[survey->find_count - 1], &trail, quest->chosen,
                          err);
}

/* The session's own directory that a rule names, or NULL. The workspace is never one, wherever it
 * lies. */
static const char *find_scratch(const struct survey *survey, const struct quest *quest,
                                char path[PATH_MAX])
{
    const char *text = quest->rule->text;

    if (survey->inside || text[0] == '$' || !(quest->directory || quest->deny))
        return NULL;
    trail_shorten(path);
    return strcmp(text, "~/") == 0 ? survey->session_home : scratch_named_by(survey, path);
}

static int add_scratch(struct survey *survey, const struct quest *quest, const char *scratch,
                       struct error *err)
{
    const int rc = add_find(survey, quest, scratch, scratch, true, err);

    if (rc < 0)
        return rc;

    struct program *program = &survey->finds[survey->find_count - 1].program;
    program->scratch = program->writable = true;
    return 0;
}

/* The host's directory at `path` need not exist, and an allow shows nothing of it. */
static int declare_scratch(struct survey *survey, const struct quest *quest, char path[PATH_MAX],
                           const char *scratch, struct error *err)
{
    int rc = 0;

    if (quest->deny)
        rc = declare_path(survey, quest, path, err);
    else if (strcmp(quest->rule->text, "~/") != 0 && strcmp(path, scratch) != 0)
        rc = expose_way(survey, path, &quest->rule->origin, err);
    return rc == 0 || is_absence(rc) ? add_scratch(survey, quest, scratch, err) : rc;
}

static int declare_session(struct survey *survey, const struct quest *quest, struct error *err)
{
    const char *workspace = survey->workspace;
    int rc = workspace ? add_find(survey, quest, workspace, workspace, true, err) : 0;

    for (const struct scratch_directory *at = scratch_directories; rc == 0 && at->path; at++)
        rc = add_scratch(survey, quest, at->path, err);
    return rc ?: add_scratch(survey, quest, survey->session_home, err);
}

/* Each is exposed as it is. The installation round it would bring the tokens that lie there. */
static int declare_toolchain(struct survey *survey, const struct quest *quest, const char *path,
                             struct error *err)
{
    cleanup(trail_free) struct trail trail = {0};

    if (trail_follow(path, &trail) < 0 || !expose_is_fit_tool(survey, &trail))
        return 0;

    const int rc = add_find(survey, quest, trail.real, path, S_ISDIR(trail.status.st_mode), err);
    return rc < 0 || quest->deny ? rc : expose_tool(survey, &trail, &quest->rule->origin, err);
}

static int declare_toolchains(struct survey *survey, const struct quest *quest, struct error *err)
{
    const struct strings *paths = &survey->toolchains.paths;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < paths->count; i++)
        rc = declare_toolchain(survey, quest, paths->items[i], err);
    return rc;
}

static int declare_spelled(struct survey *survey, const struct quest *quest, char path[PATH_MAX],
                           struct error *err)
{
    const char *scratch = find_scratch(survey, quest, path);

    return scratch ? declare_scratch(survey, quest, path, scratch, err)
                   : declare_path(survey, quest, path, err);
}

static int fail_missing_name(const struct survey *survey, const char *name, struct error *err)
{
    if (strchr(name, '\r'))
        return error_set(err, ENOENT, "its first line ends in CRLF; save it with Unix line ends");
    if (strpbrk(name, " ,*"))
        return error_set(err, ENOENT,
                         "no program is named \"%.200s\"; a rule names one program, with no "
                         "argument or pattern, and several go in a list, [A, B]",
                         name);
    if (survey->inside)
        return error_set(err, ENOENT,
                         "no program \"%.200s\" is on the target's PATH; give its path there, or "
                         "list it under exec.if_installed",
                         name);
    if (policy_getenv(survey->policy, "PATH"))
        return error_set(err, ENOENT,
                         "no program \"%.200s\" is on the PATH of env.set; add its directory there",
                         name);
    return error_set(err, ENOENT,
                     "no program \"%.200s\" is installed on the PATH; install it, give its path, "
                     "or list it under exec.if_installed",
                     name);
}

/* Beside the dev preset, the others' hundred names for files in /usr/bin would only slow a start.
 */
static bool is_covered_anyway(const struct survey *survey, const struct quest *quest,
                              const char *path)
{
    struct stat status;

    return survey->has_system && !quest->deny && quest->rule->optional &&
           path_is_within(path, "/usr/bin") && lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* An allow means the first program of that name, and a deny means all. */
static int declare_name(struct survey *survey, const struct quest *quest, const char *name,
                        struct error *err)
{
    char path[PATH_MAX];
    size_t cursor = 0;
    int rc;

    while ((rc = search_next(&survey->search, name, &cursor, path)) == 0) {
        rc = is_covered_anyway(survey, quest, path) ? 0 : declare_path(survey, quest, path, err);
        if (!quest->deny || (rc < 0 && !is_absence(rc)))
            return rc;
    }
    return rc == -ENOENT ? fail_missing_name(survey, name, err) : error_memory(err);
}

static int declare_entry(struct survey *survey, const struct entry *entry, bool deny,
                         struct error *err)
{
    const char *text = entry->text;
    const struct quest quest = {entry, strchr(text, '/') ? ROUTE_PATH : ROUTE_NAME, deny,
                                text[strlen(text) - 1] == '/', false};
    char path[PATH_MAX];
    int rc;

    if (survey->inside && survey_is_of_host(text))
        return 0;
    if (strcmp(text, RULES_SESSION) == 0)
        rc = declare_session(survey, &quest, err);
    else if (strcmp(text, RULES_TOOLCHAINS) == 0)
        rc = declare_toolchains(survey, &quest, err);
    else if (text[0] == '$' && !survey->workspace)
        rc = 0;
    else if (quest.route == ROUTE_NAME)
        rc = declare_name(survey, &quest, text, err);
    else if ((rc = survey_absolute(survey, entry, path)) < 0)
        error_code(err, rc, "%.200s", text);
    else
        rc = declare_spelled(survey, &quest, path, err);
    return is_absence(rc) && (deny || entry->optional) ? 0 : policy_blame(&entry->origin, rc, err);
}

/* What env finds in the session: a program of that name that is declared already, else the first
 * on the PATH, else the one beside the script. */
static int declare_env_program(struct survey *survey, struct quest quest, const char *script,
                               const char *name, struct error *err)
{
    char directory[PATH_MAX];
    char path[PATH_MAX];

    if (name[0] == '/') {
        path_format(path, "%s", name);
        return declare_path(survey, &quest, path, err);
    }
    if (strchr(name, '/'))
        return error_set(err, ENOENT, "\"%s\" is a relative path; make it absolute", name);
    for (size_t i = 0; i < survey->find_count; i++) {
        const struct find *find = &survey->finds[i];

        if (!find->program.directory && find->route != ROUTE_HELPER && !find->unproven &&
            strcmp(strrchr(find->program.alias, '/') + 1, name) == 0)
            return 0;
    }
    quest.route = ROUTE_NAME;
    const int rc = declare_name(survey, &quest, name, err);
    path_format(directory, "%s", script);
    trail_go_up(directory);
    if (rc != -ENOENT || !search_directory_has(directory, name, path))
        return rc;
    quest.route = ROUTE_PATH;
    return declare_path(survey, &quest, path, err);
}

static int declare_wrapped(struct survey *survey, const struct quest *quest,
                           const struct program *script, struct error *err)
{
    cleanup(globfree) glob_t found = {0};
    char path[PATH_MAX];
    int rc = 0;

    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
        if (strcmp(script->path, wrappers[i].wrapper) == 0 &&
            glob(wrappers[i].directories, 0, NULL, &found) == GLOB_NOSPACE)
            return error_memory(err);
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        if (search_directory_has(found.gl_pathv[i], strrchr(script->alias, '/') + 1, path))
            rc = declare_path(survey, quest, path, err);
    return rc;
}

static int declare_launched(struct survey *survey, const struct quest *quest,
                            const struct program *script, struct error *err)
{
    cleanup(globfree) glob_t found = {0};
    char directory[PATH_MAX];
    char path[PATH_MAX];
    int rc = 0;

    path_format(directory, "%s", script->path);
    trail_go_up(directory);
    /* The directory's own name must not act as a pattern. */
    if (strpbrk(directory, "*?[{\\"))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
        if (fnmatch(launchers[i].script, script->path, 0) == 0 &&
            path_format(path, "%s/%s", directory, launchers[i].programs) == 0 &&
            glob(path, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
            return error_memory(err);
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        if (path_format(path, "%s", found.gl_pathv[i]) == 0)
            rc = declare_path(survey, quest, path, err);
    return rc;
}

/* rustup's cargo, rustc and the rest are one file, which starts the real one from a toolchain. */
static int declare_proxied(struct survey *survey, const struct quest *quest,
                           const struct program *proxy, struct error *err)
{
    char path[PATH_MAX];
    char root[PATH_MAX];
    struct stat rustup;
    struct stat file;

    if (survey->inside || survey->has_rustup || proxy->writable ||
        fnmatch("@(cargo|rust)*", basename(proxy->alias), FNM_EXTMATCH) != 0)
        return 0;
    path_format(root, "%s", proxy->alias);
    trail_go_up(root);
    if (path_format(path, "%s/rustup", root) < 0 || stat(path, &rustup) < 0 ||
        stat(proxy->path, &file) < 0 || file.st_dev != rustup.st_dev ||
        file.st_ino != rustup.st_ino ||
        toolbox_find_root(survey->request, "RUSTUP_HOME", ".rustup", root) < 0 ||
        path_format(path, "%s/toolchains", root) < 0)
        return 0;
    survey->has_rustup = true;
    trail_shorten(path);
    return declare_toolchain(survey, quest, path, err);
}

/* `script` is a copy, since adding a find moves the others. */
static int declare_interpreter(struct survey *survey, struct find script, struct error *err)
{
    const struct quest quest = {script.program.rule, ROUTE_HELPER,
                                .chosen = script.program.writable};
    struct shebang line;
    char path[PATH_MAX];
    int rc;

    if (script.program.directory)
        return 0;
    if (!shebang_read(script.program.path, &line))
        return declare_proxied(survey, &quest, &script.program, err);
    path_format(path, "%s", line.interpreter);
    if (strchr(path, '\r'))
        rc = fail_missing_name(survey, path, err);
    else if (path[0] != '/')
        rc = error_set(err, ENOENT, "\"%s\" is a relative path; make it absolute", path);
    else
        rc = declare_path(survey, &quest, path, err);
    if (rc == 0 && line.program[0])
        rc = declare_env_program(survey, quest, script.program.alias, line.program, err);
    if (rc == 0)
        rc = declare_wrapped(survey, &quest, &script.program, err)
                 ?: declare_launched(survey, &quest, &script.program, err);
    if (rc == 0 || (is_absence(rc) && quest.rule->optional))
        return 0;
    error_wrap(err, rc, "the interpreter of %.300s", script.program.alias);
    return policy_blame(&quest.rule->origin, rc, err);
}

static int check_proven(const struct survey *survey, const struct find *find, struct error *err)
{
    if (!find->unproven || resolve_is_visible(survey->out, survey->workspace, find->program.path))
        return 0;
    error_set(err, EPERM,
              "\"%.200s\" leads to %.300s through a link or a script that lies where a session "
              "can write; if that is meant, declare that path too",
              find->program.rule->text, find->program.path);
    return policy_blame(&find->program.rule->origin, -EPERM, err);
}

int programs_find(struct survey *survey, struct error *err)
{
    const struct entries *allowed = &survey->policy->exec_allow;
    const struct entries *denied = &survey->policy->exec_deny;
    int rc = 0;

    /* What the author asked for comes before what a preset offers under the same name. */
    for (int optional = 0; optional <= 1; optional++)
        for (size_t i = 0; rc == 0 && i < allowed->count; i++)
            if (allowed->items[i].optional == optional)
                rc = declare_entry(survey, &allowed->items[i], false, err);
    /* The list grows as it is read, so an interpreter that is a script brings its own. */
    for (size_t i = 0; rc == 0 && i < survey->find_count; i++)
        rc = declare_interpreter(survey, survey->finds[i], err);
    for (size_t i = 0; rc == 0 && i < survey->find_count; i++)
        rc = check_proven(survey, &survey->finds[i], err);
    for (size_t i = 0; rc == 0 && i < denied->count; i++)
        rc = declare_entry(survey, &denied->items[i], true, err);
    return rc;
}

int programs_move(struct survey *survey, struct error *err)
{
    struct resolution *out = survey->out;

    for (size_t i = 0; i < survey->find_count; i++) {
        struct program *program = &survey->finds[i].program;
        bool known = false;

        for (size_t k = 0; !known && k < out->program_count; k++)
            known = out->programs[k].deny == program->deny &&
                    strcmp(out->programs[k].path, program->path) == 0;
        if (known)
            continue;
        struct program *slot = array_push(&out->programs, &out->program_count, sizeof(*slot));
        if (!slot)
            return error_memory(err);
        *slot = *program;
        *program = (struct program){0};
    }
    return 0;
}
