#include "api/program/files.h"

#include "api/message.h"
#include "api/program/entries.h"
#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>
#include <sys/param.h>

/* A browser saves it, whatever it holds. */
#define DOWNLOAD_HEADERS                                                                           \
    "Content-Type: application/octet-stream\r\nContent-Disposition: attachment\r\n"                \
    "X-Content-Type-Options: nosniff\r\n"

enum {
    PIECE_BYTES = 1 << 20,
    PRINTED_BYTES_MAX = 64 << 20,
};

static char piece[PIECE_BYTES];

int files_expand(const struct exchange *exchange, const char *given, char out[PATH_MAX],
                 struct error *err)
{
    const bool home = given[0] == '~' && (given[1] == '/' || given[1] == '\0');
    const int rc = home ? path_format(out, "%s%s", exchange->server->request.caller.home, given + 1)
                        : path_format(out, "%s", *given ? given : ".");

    return rc < 0 ? error_set(err, ENAMETOOLONG, "the path is longer than %d bytes", PATH_MAX - 1)
                  : 0;
}

int files_collect(const struct exchange *exchange, struct task *task, json_t **out,
                  struct error *err)
{
    cleanup(buffer_free) struct buffer printed = {0};
    struct file_entry head;
    char path[PATH_MAX];
    size_t at = 0;

    for (ssize_t size; (size = task_read(exchange, task, piece, sizeof(piece))) != 0;) {
        if (size < 0 || printed.size > PRINTED_BYTES_MAX)
            return error_set(err, size < 0 ? EPIPE : E2BIG,
                             "the list is too long, or the client has gone");
        buffer_add(&printed, piece, (size_t)size);
    }
    *out = json_array();
    for (json_t *info; entries_next(exchange->server, &printed, &at, &head, path, &info);)
        json_array_append_new(*out, info);
    return printed.failed ? error_memory(err) : task_finish_builtin(task, err);
}

/* Runs a built-in on the path in the member `key`, and replies with its entries as `name`. */
static int serve(struct exchange *exchange, const char *builtin, const char *key, const char *more,
                 const char *name, struct error *err)
{
    cleanup(task_close) struct task task = TASK_NONE;
    cleanup(json_decrefp) json_t *entries = NULL;
    char path[PATH_MAX];
    int rc = files_expand(exchange, api_text(exchange->body, key), path, err);

    rc = rc
             ?: task_launch_builtin(exchange, (const char *const[]){builtin, path, more, NULL},
                                    &task, err);
    rc = rc ?: files_collect(exchange, &task, &entries, err);
    if (rc < 0)
        return rc;
    return exchange_reply(
        exchange, HTTP_STATUS_OK, "",
        json_pack("{sO*}", name, strcmp(name, "entry") == 0 ? json_array_get(entries, 0) : entries),
        err);
}

int files_stat(struct exchange *exchange, struct error *err)
{
    const int rc = serve(exchange, "stat", "path", NULL, "entry", err);

    return rc == -ENOTDIR ? -ENOENT : rc;
}

int files_list(struct exchange *exchange, struct error *err)
{
    char depth[24];

    snprintf(depth, sizeof(depth), "%" JSON_INTEGER_FORMAT,
             MAX(json_integer_value(json_object_get(exchange->body, "depth")), 1));
    return serve(exchange, "entries", "path", depth, "entries", err);
}

int files_make_directory(struct exchange *exchange, struct error *err)
{
    return serve(exchange, "mkdir", "path", NULL, "entry", err);
}

int files_move(struct exchange *exchange, struct error *err)
{
    char destination[PATH_MAX];

    return files_expand(exchange, api_text(exchange->body, "destination"), destination, err)
               ?: serve(exchange, "move", "source", destination, "entry", err);
}

int files_remove(struct exchange *exchange, struct error *err)
{
    if (!*api_text(exchange->body, "path"))
        return error_set(err, EINVAL, "the path is missing");
    return serve(exchange, "remove", "path", NULL, "entry", err);
}

int files_await_start(const struct exchange *exchange, struct task *task, uint64_t *size,
                      struct error *err)
{
    struct file_entry head;
    const ssize_t got = task_read(exchange, task, &head, sizeof(head));

    if (got == 0)
        return task_finish_builtin(task, err) ?: error_set(err, EIO, "the sandbox gave no answer");
    if (got != sizeof(head))
        return error_set(err, EPIPE, "the client has gone");
    *size = head.size;
    return 0;
}

int files_download(struct exchange *exchange, struct error *err)
{
    cleanup(task_close) struct task task = TASK_NONE;
    char path[PATH_MAX];
    uint64_t left = 0;
    int rc = files_expand(exchange, api_text(exchange->query, "path"), path, err);

    rc = rc ?: task_launch_builtin(exchange, (const char *const[]){"get", path, NULL}, &task, err);
    rc = rc ?: files_await_start(exchange, &task, &left, err);
    if (rc < 0)
        return rc;
    exchange_begin(exchange, HTTP_STATUS_OK, DOWNLOAD_HEADERS, (int64_t)MIN(left, INT64_MAX));
    while (left > 0 && !exchange->client->broken) {
        const ssize_t size = task_read(exchange, &task, piece, MIN(left, sizeof(piece)));

        if (size <= 0)
            return error_set(err, EIO, "the file became shorter while it was read");
        client_write(exchange->client, piece, (size_t)size);
        left -= (uint64_t)size;
    }
    return left > 0 ? 0 : task_finish_builtin(&task, err);
}
