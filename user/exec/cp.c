#include "exec/cp.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree_stream.h"
#include "base/view.h"
#include "exec/command.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

/* For each of the built-in's three descriptors, its end and ours. */
struct plumbing {
    int theirs[3];
    int ours[3];
};

static void close_three(int fds[3])
{
    for (int i = 0; i < 3; i++)
        closep(&fds[i]);
}

static void plumbing_close(struct plumbing *plumbing)
{
    close_three(plumbing->theirs);
    close_three(plumbing->ours);
}

static int plumbing_open(struct plumbing *plumbing, struct error *err)
{
    for (int i = 0; i < 3; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(err, "cannot make a pipe");
        plumbing->theirs[i] = ends[i != STDIN_FILENO];
        plumbing->ours[i] = ends[i == STDIN_FILENO];
    }
    return 0;
}

/* What the copy is called within a directory: the caller's word, never the session's. */
static const char *name_of(char *source)
{
    const char *name = basename(source);

    return strcmp(name, "/") == 0 || strcmp(name, "..") == 0 ? "." : name;
}

static int do_host_half(const struct request *request, const struct cp_order *copy,
                        const char *name, const int ours[3], struct buffer *note, struct error *err)
{
    const char *given = copy->inward ? copy->source : copy->destination;
    char path[PATH_MAX];
    size_t left_out = 0;
    int rc = view_locate(request, given, path, err) ?: caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;

    const sighandler_t before = signal(SIGPIPE, SIG_IGN);
    rc = copy->inward ? tree_stream_pack(ours[STDIN_FILENO], path, copy->follow, &left_out, err)
                      : tree_stream_unpack(ours[STDOUT_FILENO], path, name,
                                           request->umask & (S_IWGRP | S_IWOTH), err);
    signal(SIGPIPE, before);
    caller_leave(&request->caller);
    if (left_out > 0)
        buffer_printf(note, TREE_STREAM_LEFT_OUT, left_out);
    return rc;
}

/* When one half fails, the other finds its pipe closed. The one that failed first knows why. */
static int conclude(int host, const struct error *own, const struct command_result *result,
                    const char *said, struct error *err)
{
    if (host < 0 &&
        (result->status == 0 || (host != -EPIPE && host != -ENODATA) || result->status == ENODATA))
        return error_set(err, -host, "%s", own->text);
    if (result->status == 0)
        return 0;
    if (outcome_limit(result->outcome.ending) && result->errors.count)
        return error_set(err, EIO, "%s", result->errors.items[0]);
    return error_set(err, EIO, "in the session: %s",
                     said[0]                ? said
                     : result->errors.count ? result->errors.items[0]
                                            : "the copy was killed");
}

int cp_run(const struct request *request, const struct cp_order *copy, struct buffer *note,
           struct error *err)
{
    cleanup(plumbing_close) struct plumbing plumbing = {{-1, -1, -1}, {-1, -1, -1}};
    cleanup(command_close) struct command_handle handle = COMMAND_HANDLE_NONE;
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(buffer_free) struct buffer said = {0};
    cleanup_free char *source = strdup(copy->source);

    if (!source)
        return error_memory(err);

    const char *name = name_of(source);
    const char *const unpack[] = {"unpack", copy->destination, name, NULL};
    const char *const pack[] = {"pack", copy->source, copy->follow ? "follow" : NULL, NULL};
    const struct command_order order = {
        .argv = (char *const *)(copy->inward ? unpack : pack),
        .label = {.tool = "cp",
                  .command = copy->inward ? "in" : "out",
                  .path = copy->inward ? copy->destination : copy->source},
        .builtin = true,
        .leaves_root = copy->leaves_root};
    int rc = plumbing_open(&plumbing, err)
                 ?: command_launch(request, copy->session, &order, plumbing.theirs, &handle, err);
    if (rc < 0)
        return rc;
    close_three(plumbing.theirs);

    struct error own = {""};
    const int host = do_host_half(request, copy, name, plumbing.ours, note, &own);
    closep(&plumbing.ours[STDIN_FILENO]);
    closep(&plumbing.ours[STDOUT_FILENO]);
    file_read_fd(plumbing.ours[STDERR_FILENO], sizeof(err->text), &said);
    rc = command_wait(&handle, &result, err)
             ?: conclude(host, &own, &result, buffer_text(&said), err);
    if (rc == 0)
        buffer_puts(note, buffer_text(&said));
    return rc;
}
