/* From the files that ran to rules that will find them again in a new session. */
#include "learn/observed.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "plan/resolve.h"
#include "plan/scratch.h"
#include "plan/search.h"
#include "plan/session_home.h"
#include "plan/shebang.h"
#include "policy/rules.h"
#include "workspace/changes.h"

#include <fcntl.h>
#include <string.h>

enum {
    SCRIPT_BYTES_MAX = 16 << 20
};

void observed_note_exec(struct observed *observed, const json_t *line)
{
    const char *path = line_text(line, "path"), *reason = line_text(line, "reason");
    const char *called = json_string_value(json_array_get(json_object_get(line, "argv"), 0));

    if (strcmp(reason, "deny-rule") == 0 || strcmp(reason, "loader") == 0) {
        observed_remark(observed, path, line,
                        *reason == 'd' ? "a deny rule covers it" : "the loader can run any file");
        return;
    }

    /* A toolchain starts its own parts, and reads files beside them, so it is declared whole. */
    const bool toolchain = strcmp(line_text(line, "rule"), RULES_TOOLCHAINS) == 0;
    struct need *need =
        observed_note(observed, NEED_PROGRAM, toolchain ? RULES_TOOLCHAINS : path, line);
    if (!need)
        return;
    need->settled |= toolchain;
    need->of_host |= *line_text(line, "rule") != '\0';
    need->mutable |= strcmp(reason, "changed") == 0 || strcmp(reason, "library") == 0;
    if (called && !need->called)
        need->called = strdup(called);
}

/* An interpreter may have no exec line of its own, but it is the `program` of what it does. */
void observed_note_runner(struct observed *observed, const json_t *line)
{
    const char *program = line_text(line, "program");

    if (resolve_is_system(program) && strcmp(basename(program), "cordon") != 0)
        observed_need(observed, NEED_PROGRAM, program);
}

static bool is_in_workspace(const struct observed *observed, const char *path)
{
    return observed->workspace && path_is_within(path, observed->workspace);
}

/* The session's own version of a file of the workspace, in memory. -ENOENT if it kept none. */
static int open_changed(const struct observed *observed, const struct changes *changes,
                        const char *path)
{
    const char *below = path + strlen(observed->workspace);
    cleanup(content_close) struct content content = CONTENT_NONE;
    cleanup(buffer_free) struct buffer bytes = {0};

    below += *below == '/';

    const struct change *change = changes_find(changes, below, strlen(below));
    if (!change)
        return -ENOENT;
    if (change->after.kind != VERSION_FILE ||
        changes_open_content(changes, change, &change->after, &content) < 0)
        return -ENODATA;
    return content_load(&content, SCRIPT_BYTES_MAX, &bytes)
               ?: file_in_memory(buffer_text(&bytes), bytes.size);
}

static char *real_path(const struct observed *observed, const char *path)
{
    struct error ignored;
    char *real = caller_enter(&observed->request->caller, &ignored) ? NULL : realpath(path, NULL);

    caller_leave(&observed->request->caller);
    return real;
}

static void add_interpreter(struct observed *observed, const struct need *script, const char *name)
{
    cleanup_free char *found = NULL;
    struct error absent;

    if (!*name || resolve_command(observed->request, name, &found, &absent) < 0)
        return;

    /* The session wrote that line, so it must not bring in a file that it could not see. */
    cleanup_free char *real = real_path(observed, found);
    struct need *need =
        real && resolve_is_system(real) ? observed_need(observed, NEED_PROGRAM, real) : NULL;
    if (need && !need->count) {
        need->count = script->count;
        need->why = "the interpreter of a script in the workspace";
        need->called = need->called ?: strdup(basename(name));
    }
}

/* Gives only what the caller may read, since root goes on to read it. */
static int open_on_host(const struct observed *observed, const char *path)
{
    struct error ignored;

    return request_open(observed->request, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0, &ignored);
}

/* A directory's rule does not declare the interpreters of its scripts. */
static void add_interpreters_of(struct observed *observed, const struct changes *changes,
                                struct need *script)
{
    cleanup_close int fd = open_changed(observed, changes, script->text);
    char path[PATH_MAX];
    struct shebang line;
    struct stat status;

    script->mutable |= fd != -ENOENT;
    if (fd < 0)
        fd = open_on_host(observed, script->text);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        path_format(path, "/proc/self/fd/%d", fd) < 0 || !shebang_read(path, &line)) {
        script->mutable = true;
        return;
    }
    add_interpreter(observed, script, line.interpreter);
    add_interpreter(observed, script, line.program);
}

void observed_add_interpreters(struct observed *observed)
{
    __attribute__((unused)) cleanup(caller_unpin) const bool pinned = caller_pin();
    cleanup(changes_close) struct change_set set = CHANGE_SET_NONE;
    const struct changes none = CHANGES_NONE(ROOT_WORKSPACE);
    struct error absent;
    const bool changed = changes_open(line_text(observed->start, "session"),
                                      &observed->request->caller, &set, &absent) == 0;

    for (size_t i = 0, count = observed->count; i < count; i++)
        if (need_is(observed->needs[i], NEED_PROGRAM) &&
            is_in_workspace(observed, observed->needs[i]->text))
            add_interpreters_of(observed, changed ? &set.roots[ROOT_WORKSPACE] : &none,
                                observed->needs[i]);
}

/* A final slash means a directory, a final space is trimmed, and "\x" may stand for any byte. */
static bool is_plain(const char *path)
{
    return path[0] == '/' && !strchr("/ .", path[strlen(path) - 1]) && !strchr(path, '\\') &&
           text_is_legible(path) && !strstr(path, " (deleted)") && !strstr(path, "/memfd:");
}

static bool is_older_than_session(const struct observed *observed, const struct stat *status)
{
    uint64_t start;

    return timestamp_parse(line_text(observed->start, "time"), &start) == 0 &&
           (uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_ctim.tv_nsec <
               start;
}

/* A file's rule needs the file at the start, and lapses when it is written. So only a script that
 * the session left alone gets one. */
static void settle_in_workspace(struct observed *observed, struct need *need,
                                const struct stat *status)
{
    char rule[PATH_MAX];

    if (status && !need->mutable && is_older_than_session(observed, status) &&
        path_format(rule, "$WORKSPACE%s", need->text + strlen(observed->workspace)) == 0)
        observed_move(observed, need, NEED_PROGRAM, rule, NULL);
    else
        observed_move(observed, need, NEED_PROGRAM, "$WORKSPACE/",
                      "for programs built there; lets ANY file of the workspace run");
}

static bool is_plain_name(const char *name)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._";

    return !name[strspn(name, letters)] && strcasecmp(name, "any") != 0;
}

/* A name outlasts an upgrade, and a link outside the system's directories must be declared to be
 * seen. `word` is the session's choice, so it counts only if it leads to the same file. */
static bool rename_as(struct observed *observed, struct need *need, const char *word)
{
    cleanup_free char *found = NULL;
    struct error absent;

    if (!word || !*word || resolve_command(observed->request, word, &found, &absent) < 0)
        return false;

    cleanup_free char *real = real_path(observed, found);
    if (!real || strcmp(real, need->text) != 0 || !is_plain(found) ||
        is_in_workspace(observed, found) || path_is_within(found, "/proc") ||
        path_is_within(found, "/dev") || strstr(found, "/../"))
        return false;
    /* A link's rule shows the installation around it, which only a trusted task may ask for. */
    if (observed->denials_only && !resolve_is_system(found))
        return false;
    observed_move(observed, need, NEED_PROGRAM,
                  is_plain_name(word) && resolve_is_system(found) ? word : found, NULL);
    return true;
}

static bool is_in_scratch(const struct observed *observed, const char *path)
{
    for (const struct scratch_directory *at = scratch_directories; at->path; at++)
        if (path_is_within(path, at->path))
            return true;
    return path_is_within(path, scratch_home(&observed->request->caller));
}

/* The host may have a file at the same path as the session made one, as in Go's cache. It is the
 * host's only if the session could see that. */
static bool was_made_by_session(const struct observed *observed, const struct resolution *seen,
                                const struct need *need, bool present)
{
    return is_in_scratch(observed, need->text) &&
           (!present || (!observed->denials_only && !need->of_host &&
                         !resolve_is_visible(seen, NULL, need->text)));
}

static void settle_outside(struct observed *observed, const struct resolution *seen,
                           struct need *need, bool present)
{
    const json_t *command = json_array_get(json_object_get(observed->start, "command"), 0);

    if (present && rename_as(observed, need, json_string_value(command)))
        return;
    if (was_made_by_session(observed, seen, need, present))
        observed_move(observed, need, NEED_PROGRAM, RULES_SESSION,
                      "for programs built in /tmp or the home; lets ANY file that it writes run");
    else if (!present)
        observed_move(observed, need, NEED_REMARK, need->text,
                      is_plain(need->text) ? "it is no program of the host"
                                           : "no rule names just that");
    else if (!rename_as(observed, need, need->called))
        rename_as(observed, need, basename(need->text));
}

static int settle(struct observed *observed, const struct resolution *seen, struct need *need,
                  struct error *err)
{
    const bool plain = is_plain(need->text);
    struct stat status;
    const int rc = caller_enter(&observed->request->caller, err);

    if (rc < 0)
        return rc;
    const bool present = plain && lstat(need->text, &status) == 0 && search_is_program(&status);
    caller_leave(&observed->request->caller);

    if (is_in_workspace(observed, need->text))
        settle_in_workspace(observed, need, present ? &status : NULL);
    else if (!observed->container)
        settle_outside(observed, seen, need, present);
    else if (!plain)
        observed_move(observed, need, NEED_REMARK, need->text, "no rule names just that");
    return 0;
}

/* What a task sees of the host while cordon learns. If that cannot be told, it is taken as nothing.
 */
static void find_seen(const struct observed *observed, struct resolution *seen)
{
    struct policy audited = observed->base ? *observed->base : (struct policy){0};
    struct error ignored;

    audited.audit = true;
    if (!observed->denials_only)
        resolve_policy(&audited, observed->request, observed->workspace, seen, &ignored);
}

static struct need *find_rule(const struct observed *observed, const char *text)
{
    for (size_t i = 0; i < observed->count; i++)
        if (need_is(observed->needs[i], NEED_PROGRAM) &&
            strcmp(observed->needs[i]->text, text) == 0)
            return observed->needs[i];
    return NULL;
}

int observed_settle_programs(struct observed *observed, struct error *err)
{
    cleanup(resolution_free) struct resolution seen = {0};
    int rc = 0;

    find_seen(observed, &seen);
    for (size_t i = 0, count = observed->count; rc == 0 && i < count; i++)
        if (need_is(observed->needs[i], NEED_PROGRAM) && !observed->needs[i]->settled)
            rc = settle(observed, &seen, observed->needs[i], err);

    /* The one covers the other. */
    const struct need *session = find_rule(observed, RULES_SESSION);
    struct need *workspace = find_rule(observed, RULES_WORKSPACE);
    if (session && workspace)
        observed_move(observed, workspace, NEED_PROGRAM, RULES_SESSION, session->why);
    return rc;
}
