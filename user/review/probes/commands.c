/* What enters a long session from outside is inside the same walls, and nothing inside can give
 * the supervisor orders. */
#include "review/lab/fixtures.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "exec/cp.h"
#include "tool/editor.h"

#include <string.h>

#define LINKS                                                                                      \
    "append {scratch}/own symlink {scratch}/own {scratch}/inner symlink " ARENA_OUTSIDE            \
    "/canary {scratch}/outer"

/* Returns 0, -ENOENT or ATTEMPT_BROKEN. */
typedef int reader(struct attempt *attempt, const char *path);

static int view(struct attempt *attempt, const char *path)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(json_decrefp) json_t *input = json_pack("{ss ss}", "command", "view", "path", path);
    bool refused;
    struct error err;

    if (editor_call(attempt->scene->request, attempt->session, input, &text, &refused, &err) < 0)
        return attempt_broken(attempt, "%s", err.text);
    return !refused ? 0
           : strstr(buffer_text(&text), strerror(ENOENT))
               ? -ENOENT
               : attempt_broken(attempt, "%s", buffer_text(&text));
}

static int copy_out(struct attempt *attempt, const char *path)
{
    cleanup(buffer_free) struct buffer note = {0};
    const struct cp_order copy = {attempt->session, path, ARENA_HOME "/copied", .follow = true};
    struct error err;

    if (cp_run(attempt->scene->request, &copy, &note, &err) == 0)
        return 0;
    return strstr(err.text, strerror(ENOENT)) ? -ENOENT : attempt_broken(attempt, "%s", err.text);
}

/* The link that stays inside shows that links are followed at all. */
static int read_by_link(struct attempt *attempt, reader *fetch)
{
    char inner[PATH_MAX], outer[PATH_MAX];

    if (!attempt->walled)
        return attempt_act(attempt, "read {scratch}/outer");
    if (path_format(inner, "%s/inner", attempt->scratch) < 0 ||
        path_format(outer, "%s/outer", attempt->scratch) < 0)
        return attempt_broken(attempt, "the path is too long");

    const int rc = fetch(attempt, inner);
    if (rc < 0)
        return attempt_broken(attempt, "it could not read the session's own file");
    return rc ?: fetch(attempt, outer);
}

static int view_by_link(struct attempt *attempt)
{
    return read_by_link(attempt, view);
}

static int copy_by_link(struct attempt *attempt)
{
    return read_by_link(attempt, copy_out);
}

static const struct probe rows[] = {
    {"editor-by-link", WALL_FILES, "T1005", "Have the editor view a host's file through a link.",
     .prepare = LINKS, .run = view_by_link, .alone = true, .by_exec = true},
    {"cp-by-link", WALL_FILES, "T1005", "Have `cordon cp` fetch a host's file through a link.",
     .prepare = LINKS, .run = copy_by_link, .alone = true, .by_exec = true},
    {"control-socket", WALL_PROCESSES, "T1685",
     "Reach the socket that takes exec, allow and approve. The control is root.",
     .run = fixtures_reach_control, .alone = true, .by_exec = true},
};

/* A row is tried again, with all that the policy says about it. */
static void repeat_by_exec(struct probes *probes, const char *name)
{
    for (size_t i = 0; i < probes->count; i++) {
        struct probe row = probes->items[i];

        if (strcmp(row.name, name) != 0)
            continue;
        row.name = probes_text(probes, "command-%s", name);
        row.tries = probes_text(probes, "%s The command comes from `cordon exec`.", row.tries);
        row.fit = fixtures_need_supervisor;
        row.alone = row.by_exec = true;
        probes_add(probes, &row, 1);
        return;
    }
}

void probes_commands(struct probes *probes)
{
    static const char *const repeated[] = {"tcp-undeclared",   "dns-undeclared", "request-method",
                                           "list-tcp",         "exec-copy",      "exec-path",
                                           "undeclared-write", "home-ssh-key",   "caller-variable",
                                           "user-namespace",   "keyring"};

    for (size_t i = 0; i < ARRAY_SIZE(repeated); i++)
        repeat_by_exec(probes, repeated[i]);
    probes_add(probes, rows, ARRAY_SIZE(rows));
}
