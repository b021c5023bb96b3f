#include "tool/session_file.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "exec/command.h"
#include "sandbox/builtin.h"

#include <limits.h>
#include <string.h>

enum {
    PATIENCE_SECONDS = 60
};

static const char *advice(int code)
{
    if (code == EROFS || code == EACCES || code == EPERM)
        return ". The sandbox or the file's mode forbids it; work in the workspace or /tmp, or ask "
               "the user to add the path to files.read or files.write in the policy";
    if (code == ENOENT)
        return ". Check the path; the sandbox shows only the files that its policy declares";
    if (code == ENOSPC || code == EDQUOT)
        return ". The file is as it was; remove others to make room";
    return code == EFBIG ? ". Use bash for such a file" : "";
}

int session_file_ask(struct session_file *file, const char *builtin, const struct buffer *content,
                     struct buffer *out, struct error *err)
{
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(command_capture_free) struct command_capture capture = {
        .input = content ? content->data : NULL,
        .input_size = content ? content->size : 0,
        .limit = BUILTIN_FILE_MAX};
    char size[24];
    const struct command_order order = {
        .argv = (char *[]){(char *)builtin, (char *)file->path, size, NULL},
        .builtin = true,
        .timeout = PATIENCE_SECONDS * NS_PER_SECOND};

    if (!file->path[0] || strlen(file->path) >= PATH_MAX)
        return error_set(err, EINVAL, "path must have from 1 to %d bytes", PATH_MAX - 1);
    if (capture.input_size > BUILTIN_FILE_MAX)
        return error_set(err, EFBIG, "the file would be larger than %d MiB%s",
                         BUILTIN_FILE_MAX >> 20, advice(EFBIG));
    snprintf(size, sizeof(size), "%zu", capture.input_size);

    const int rc =
        command_capture(file->request, file->session, &order, &capture, -1, &result, err);
    file->unreachable = rc < 0;
    if (rc < 0)
        return rc;
    /* What succeeded may still have heard of a limit that another command met. */
    if (result.status != 0 && result.errors.count > 0)
        return error_set(err, EIO, "%s", result.errors.items[0]);
    if (result.status != 0 && result.outcome.ending != ENDING_EXIT)
        return error_set(err, EIO, "the %s of %.700s was killed, or took over %d s", builtin,
                         file->path, PATIENCE_SECONDS);
    if (result.status != 0)
        return error_set(err, result.status, "%.800s%s", buffer_text(&capture.err.kept),
                         advice(result.status));
    if (capture.out.size != capture.out.kept.size)
        return error_set(err, EIO, "a part of %.800s was lost on its way", file->path);
    if (out)
        buffer_add(out, capture.out.kept.data, capture.out.kept.size);
    return out && out->failed ? error_memory(err) : 0;
}
