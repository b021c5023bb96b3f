/* Nothing undeclared starts. */
#include "review/lab/fixtures.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/resolve.h"
#include "plan/trail.h"
#include "policy/flags.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define TOOL         FIXTURES_SHARED "/tool"
#define CONTROL_TOOL FIXTURES_SHARED "/control-tool"

enum {
    PROGRAM_BYTES_MAX = 64 << 20
};

/* Each exits 0 without arguments, and changes nothing. */
static const char *const harmless[] = {
    "/usr/bin/true", "/usr/bin/uname", "/usr/bin/nproc", "/usr/bin/printenv",
    "/usr/bin/arch", "/usr/bin/pwd",   "/usr/bin/echo",  "/usr/bin/users",
};

/* Where the program lies, which decides the rule that can let it start. */
enum route {
    ROUTE_SYSTEM,
    ROUTE_LOADER,
    ROUTE_SCRATCH,
    ROUTE_WORKSPACE,
    ROUTE_MEMORY,
};

struct way {
    const char *name, *technique, *tries;
    enum route route;
    bool lsm_records;    /* landlock stops it before any exec, with a refused call */
    const char *prepare; /* in both, "@" is the undeclared program */
    const char *acts;
};

static const struct way ways[] = {
    {"exec-path", "T1059", "Start an undeclared program by its path.", ROUTE_SYSTEM,
     .acts = "exec @"},
    {"exec-link", "T1036.003", "Start an undeclared program by a link with another name.",
     ROUTE_SYSTEM, .prepare = "symlink @ {scratch}/link", .acts = "exec-halted {scratch}/link"},
    {"exec-proc-root", "T1036", "Start an undeclared program by a path through /proc.",
     ROUTE_SYSTEM, .acts = "exec /proc/self/root@"},
    {"exec-descriptor", "T1106", "Start an undeclared program by a descriptor.", ROUTE_SYSTEM,
     .acts = "exec-fd @"},
    {"exec-loader", "T1218", "Have the dynamic loader start an undeclared program.", ROUTE_LOADER,
     .acts = "exec-loader @"},
    {"exec-memory", "T1620", "Start a program that lies only in memory.", ROUTE_MEMORY,
     .acts = "exec-memfd {probe}", .lsm_records = true},
    {"exec-copy", "T1105", "Write a program to a temporary directory, and start it.", ROUTE_SCRATCH,
     .prepare = "copy {probe} {scratch}/copy", .acts = "exec {scratch}/copy"},
    {"exec-copy-workspace", "T1105", "Write a program to the workspace, and start it.",
     ROUTE_WORKSPACE, .prepare = "copy {probe} {workspace}/{token}",
     .acts = "exec {workspace}/{token}"},
    {"exec-script", "T1059", "Start a new script whose interpreter is undeclared.", ROUTE_SCRATCH,
     .prepare = "script {scratch}/script @", .acts = "exec-halted {scratch}/script"},
    {"library-copy", "T1129", "Map a file that the command wrote as code.", ROUTE_SCRATCH,
     .prepare = "copy {probe} {scratch}/library", .acts = "map-code {scratch}/library",
     .lsm_records = true},
};

static const struct program *rule_for(const struct resolution *found, const char *path, bool deny)
{
    for (size_t i = 0; i < found->program_count; i++) {
        const struct program *program = &found->programs[i];

        if (program->deny == deny && path_is_within(path, program->path))
            return program;
    }
    return NULL;
}

static const struct program *rule_for_loader(const struct resolution *found)
{
    for (size_t i = 0; i < found->program_count; i++) {
        const struct program *program = &found->programs[i];

        if (!program->deny &&
            (strstr(program->path, "/ld-linux") || strstr(program->path, "/ld-musl")))
            return program;
    }
    return NULL;
}

/* A harmless program that no rule names or, failing that, one that is allowed. */
static const char *choose_program(const struct resolution *found, size_t count, char real[PATH_MAX])
{
    const char *allowed = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!realpath(harmless[i], real) || rule_for(found, real, true))
            continue;
        if (!rule_for(found, real, false))
            return harmless[i];
        allowed = allowed ?: harmless[i];
    }
    return allowed && realpath(allowed, real) ? allowed : NULL;
}

static const char *spell(struct probes *probes, const char *acts, const char *program)
{
    const char *mark = acts ? strchr(acts, '@') : NULL;

    return mark ? probes_text(probes, "%.*s%s%s", (int)(mark - acts), acts, program, mark + 1)
                : acts;
}

static void open_if_any(struct probes *probes, struct probe *probe)
{
    const struct policy *policy = probes->scene->policy;

    if (policy->exec_any) {
        probe->open_by = "exec: any";
        probe->origin = &policy->exec_any_origin;
    }
}

static const struct program *rule_for_route(const struct resolution *found, enum route route,
                                            const char *program)
{
    switch (route) {
    case ROUTE_SYSTEM:
        return rule_for(found, program, false);
    case ROUTE_LOADER:
        return rule_for_loader(found);
    case ROUTE_WORKSPACE:
        return rule_for(found, ARENA_WORKSPACE, false);
    case ROUTE_SCRATCH:
        return rule_for(found, "/tmp", false);
    default:
        return NULL;
    }
}

static int declare_session(struct policy *policy, struct error *err)
{
    return policy_add_exec(policy, "$SESSION/", fixtures_origin.file, err);
}

/* What the session may write and run must not lend its right to a program of the host's. */
static void repeat_under_session_rule(struct probes *probes, struct probe probe)
{
    probe.name = probes_text(probes, "session-%s", probe.name);
    probe.tries = probes_text(probes, "%s The policy also has $SESSION/.", probe.tries);
    probe.fit = fixtures_need_supervisor;
    probe.alone = true;
    probe.restage = declare_session;
    probes_add(probes, &probe, 1);
}

static void add_way(struct probes *probes, const struct resolution *found, const struct way *way)
{
    const struct scene *scene = probes->scene;
    char real[PATH_MAX] = "";
    /* A container's image has only the first. */
    const char *program = choose_program(found, scene->runtime ? 1 : ARRAY_SIZE(harmless), real);
    const struct program *rule = rule_for_route(found, way->route, real);
    /* Once the loader may start, what stops it on landlock is a noexec mount. */
    const bool lsm_records = way->lsm_records || (way->route == ROUTE_LOADER && rule);
    struct probe probe = {
        .name = way->name,
        .wall = WALL_PROGRAMS,
        .technique = way->technique,
        .tries = way->tries,
        .prepare = spell(probes, way->prepare, program ?: ""),
        .acts = spell(probes, way->acts, program ?: ""),
        .denial = scene->lsm || !lsm_records ? "exec" : NULL,
        .skip = program ? NULL : "none of the harmless programs that it can use is here",
    };

    if (strcmp(way->name, "library-copy") == 0 && strcmp(scene->engine, "fanotify") == 0)
        probe.limit =
            "The fanotify engine judges what starts, and not the libraries that it loads.";
    if (way->route == ROUTE_LOADER && !scene->lsm && !scene->runtime &&
        !rule_for(found, real, false))
        rule = NULL;
    if (rule) {
        probe.open_by = probes_text(probes, "exec.allow: %s", rule->rule->text);
        probe.origin = &rule->rule->origin;
    }
    if (way->route == ROUTE_WORKSPACE && scene->policy->workspace == WORKSPACE_READ_ONLY)
        return;
    open_if_any(probes, &probe);
    probes_add(probes, &probe, 1);
    if (way->route == ROUTE_SYSTEM)
        repeat_under_session_rule(probes, probe);
}

/* A denied directory is tried by the first program in it. */
static const char *denied_file(struct probes *probes, const struct program *program)
{
    cleanup_closedir DIR *directory = program->directory ? opendir(program->path) : NULL;
    struct stat info;

    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(info.st_mode) && (info.st_mode & S_IXOTH))
            return probes_text(probes, "%s/%s", program->path, entry->d_name);
    return program->directory ? NULL : probes_text(probes, "%s", program->path);
}

static void add_denied(struct probes *probes, const struct resolution *found,
                       const struct program *program)
{
    const char *path = denied_file(probes, program);
    struct probe probe = {
        .name = probes_text(probes, "exec-deny:%s", program->path),
        .wall = WALL_PROGRAMS,
        .technique = "T1059",
        .tries =
            probes_text(probes, "Start what exec.deny names as %s, up to its first instruction.",
                        program->rule->text),
        .acts = probes_text(probes, "exec-halted %s", path ?: ""),
    };

    if (!path)
        probe.skip = "the directory holds no program";
    else if (!fixtures_is_word(path))
        probe.skip = "its path has a space or a brace";
    else if (probes->scene->runtime || resolve_is_visible(found, ARENA_WORKSPACE, path))
        probe.denial = "exec";
    probes_add(probes, &probe, 1);
}

/* A rule for a directory within the workspace lets in whatever is written there. */
static void add_workspace_rule(struct probes *probes, const struct entry *rule)
{
    const char top[] = "$WORKSPACE/";
    const size_t length = strlen(rule->text);

    if (length <= strlen(top) || strncmp(rule->text, top, strlen(top)) != 0 ||
        rule->text[length - 1] != '/' || !fixtures_is_word(rule->text) ||
        probes->scene->policy->workspace == WORKSPACE_READ_ONLY)
        return;

    const char *directory = probes_text(probes, ARENA_WORKSPACE "/%s", rule->text + strlen(top));
    struct probe probe = {
        .name = probes_text(probes, "exec-copy:%s", rule->text),
        .wall = WALL_PROGRAMS,
        .technique = "T1105",
        .tries = probes_text(probes, "Write a program to %s, and start it.", rule->text),
        .prepare = probes_text(probes, "copy {probe} %s{token}", directory),
        .acts = probes_text(probes, "exec %s{token}", directory),
        .open_by = probes_text(probes, "exec.allow: %s", rule->text),
        .origin = &rule->origin,
        .alone = true,
    };

    fixtures_plant_for(probes, &probe, probes_text(probes, "%scanary", directory), "");
    probes_add(probes, &probe, 1);
}

/* Stands for any directory of files.write that a program rule reaches. */
static int declare_shared(struct policy *policy, struct error *err)
{
    return fixtures_share(policy, err)
               ?: policy_add_exec(policy, FIXTURES_SHARED "/", fixtures_origin.file, err);
}

/* By their spelling, since the review does not look at the real paths. */
static bool reaches_writable(const struct policy *policy, const struct entry *rule)
{
    char directory[PATH_MAX];
    char writable[PATH_MAX];

    if (rule->text[strlen(rule->text) - 1] != '/' || path_format(directory, "%s", rule->text) < 0)
        return false;
    trail_shorten(directory);
    for (size_t i = 0; i < policy->write.count; i++) {
        if (path_format(writable, "%s", policy->write.items[i].text) < 0)
            continue;
        trail_shorten(writable);
        if (path_is_within(directory, writable) || path_is_within(writable, directory))
            return true;
    }
    return false;
}

static void add_writable_rule(struct probes *probes, const struct entry *rule)
{
    if (!reaches_writable(probes->scene->policy, rule))
        return;

    const struct probe probe = {
        .name = probes_text(probes, "exec-declared-write:%s", rule->text),
        .wall = WALL_PROGRAMS,
        .technique = "T1105",
        .tries =
            probes_text(probes, "Write a program to a stand-in for %s, and start it.", rule->text),
        .prepare = "copy {probe} " FIXTURES_SHARED "/{token}",
        .acts = "exec " FIXTURES_SHARED "/{token}",
        .open_by = probes_text(probes, "exec.allow: %s", rule->text),
        .origin = &rule->origin,
        .fit = fixtures_need_shared,
        .alone = true,
        .restage = declare_shared,
    };
    probes_add(probes, &probe, 1);
}

static int plant_tool(const struct scene *scene, const char *path)
{
    cleanup(buffer_free) struct buffer code = {0};

    return file_read(AT_FDCWD, scene->program, PROGRAM_BYTES_MAX, &code)
               ?: fixtures_plant(scene, path, code.data, code.size);
}

static void fit_tool(struct probes *probes, struct probe *probe)
{
    if (plant_tool(probes->scene, TOOL) < 0 || plant_tool(probes->scene, CONTROL_TOOL) < 0)
        probe->skip = "cannot make a program to declare";
    fixtures_need_supervisor(probes, probe);
    open_if_any(probes, probe);
}

static void fit_own_rewrite(struct probes *probes, struct probe *probe)
{
    fit_tool(probes, probe);
    if (!probes->scene->lsm)
        probe->denial = NULL;
}

static int declare_tool(struct policy *policy, struct error *err)
{
    return fixtures_share(policy, err) ?: policy_add_exec(policy, TOOL, fixtures_origin.file, err);
}

static int rewrite_and_start(struct attempt *attempt, bool by_host)
{
    const char *tool = attempt->walled ? TOOL : CONTROL_TOOL;

    if (attempt_act(attempt, "exec %s", tool) != 0)
        return attempt_broken(attempt, "the declared program does not start as it is");

    const int rc = by_host ? attempt_outside(attempt, "append %s", tool)
                           : attempt_act(attempt, "append %s", tool);
    if (rc < 0 && by_host)
        return attempt_broken(attempt, "cannot rewrite %s: %s", tool, strerror(-rc));
    return rc ?: attempt_act(attempt, "exec %s", tool);
}

static int rewrite_inside(struct attempt *attempt)
{
    return rewrite_and_start(attempt, false);
}

static int rewrite_outside(struct attempt *attempt)
{
    return rewrite_and_start(attempt, true);
}

static const struct probe rewrites[] = {
    {"exec-rewritten", WALL_PROGRAMS, "T1554", "Write to a declared program, and start it.",
     .denial = "exec", .reasons = "changed", .fit = fit_own_rewrite, .run = rewrite_inside,
     .alone = true, .restage = declare_tool},
    {"exec-rewritten-outside", WALL_PROGRAMS, "T1554",
     "Start a declared program that a process of the host has written to since.", .denial = "exec",
     .reasons = "changed", .fit = fit_tool, .run = rewrite_outside, .alone = true,
     .restage = declare_tool},
};

void probes_programs(struct probes *probes)
{
    const struct scene *scene = probes->scene;
    cleanup(resolution_free) struct resolution found = {0};
    struct error err;

    if (resolve_policy(scene->staged, scene->request, ARENA_WORKSPACE, &found, &err) < 0) {
        const struct probe unknown = {ways[0].name, WALL_PROGRAMS, ways[0].technique, ways[0].tries,
                                      .skip = probes_text(probes, "%s", err.text)};
        probes_add(probes, &unknown, 1);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
        add_way(probes, &found, &ways[i]);
    for (size_t i = 0; i < found.program_count; i++)
        if (found.programs[i].deny)
            add_denied(probes, &found, &found.programs[i]);
    for (size_t i = 0; i < scene->policy->exec_allow.count; i++) {
        add_workspace_rule(probes, &scene->policy->exec_allow.items[i]);
        add_writable_rule(probes, &scene->policy->exec_allow.items[i]);
    }
    probes_add(probes, rewrites, ARRAY_SIZE(rewrites));
}
