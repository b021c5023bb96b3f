#include "api/program/upload.h"

#include "api/message.h"
#include "api/multipart.h"
#include "api/program/files.h"
#include "base/cleanup.h"

#include <string.h>
#include <zlib.h>

enum {
    FILES_MAX = 10000,
    GZIP_WINDOW = 16 + MAX_WBITS,
    INFLATED_BYTES = 256 << 10,
};

#define FILE_BYTES_MAX (UINT64_C(16) << 30)

struct upload {
    struct exchange *exchange;
    struct task task; /* writes the present file */
    uint64_t size;    /* of that, so far */
    json_t *written;
    bool is_form;
    struct multipart form;
    bool is_gzip;
    bool gzip_ended;
    z_stream gzip;
};

/* A `put` whose input ends early removes its draft. To kill it would leave that behind. */
static void upload_free(struct upload *upload)
{
    struct error ignored;

    if (upload->task.fds[STDIN_FILENO] >= 0 && upload->task.handle.socket >= 0)
        task_finish_builtin(&upload->task, &ignored);
    task_close(&upload->task);
    multipart_free(&upload->form);
    json_decref(upload->written);
    if (upload->is_gzip)
        inflateEnd(&upload->gzip);
}

/* The path in the URL comes before the form's. */
static int begin_file(void *context, const char *name, struct error *err)
{
    struct upload *upload = context;
    const char *given = *api_text(upload->exchange->query, "path")
                            ? api_text(upload->exchange->query, "path")
                            : name;
    char path[PATH_MAX];

    if (!given || !*given)
        return error_set(err, EINVAL, "give the file's path in the URL, or as the form's filename");
    if (json_array_size(upload->written) == FILES_MAX)
        return error_set(err, E2BIG, "the form has more than %d files", FILES_MAX);
    upload->size = 0;
    return files_expand(upload->exchange, given, path, err)
               ?: task_launch_builtin(upload->exchange, (const char *const[]){"put", path, NULL},
                                      &upload->task, err);
}

static void remove_draft(const struct exchange *exchange, const char *path)
{
    cleanup(task_close) struct task task = TASK_NONE;
    const char *const words[] = {"remove", path, NULL};
    struct error ignored;

    if (task_launch_builtin(exchange, words, &task, &ignored) == 0)
        task_finish_builtin(&task, &ignored);
}

/* Waits for the `put`, and notes its file. One that a limit has killed leaves its draft, which
 * would keep the sandbox over that limit. */
static int finish_put(struct upload *upload, struct error *err)
{
    cleanup(json_decrefp) json_t *entries = NULL;

    closep(&upload->task.fds[STDIN_FILENO]);

    const int rc = files_collect(upload->exchange, &upload->task, &entries, err);
    const json_t *draft = json_array_get(entries, 0);
    const json_t *file = json_array_get(entries, 1);

    task_close(&upload->task);
    if (rc < 0 && draft)
        remove_draft(upload->exchange, api_text(draft, "path"));
    if (rc == 0 &&
        json_array_append_new(upload->written,
                              json_pack("{ss ss ss}", "name", api_text(file, "name"), "type",
                                        "file", "path", api_text(file, "path"))) < 0)
        return error_memory(err);
    return rc;
}

/* No bytes end the file. */
static int send_piece(void *context, const char *bytes, size_t size, struct error *err)
{
    struct upload *upload = context;
    const int fd = upload->task.fds[STDIN_FILENO];

    upload->size += size;
    if (upload->size > FILE_BYTES_MAX)
        return error_set(err, EFBIG, "the file is larger than 16 GiB");

    const int rc = task_write(fd, &(uint32_t){(uint32_t)size}, sizeof(uint32_t), err)
                       ?: task_write(fd, bytes, size, err);
    return rc < 0 ? finish_put(upload, err) ?: rc : 0;
}

static int end_file(void *context, struct error *err)
{
    return send_piece(context, "", 0, err) ?: finish_put(context, err);
}

static int take_plain(void *context, const char *bytes, size_t size, struct error *err)
{
    struct upload *upload = context;

    if (size == 0)
        return 0;
    return upload->is_form ? multipart_feed(&upload->form, bytes, size, err)
                           : send_piece(upload, bytes, size, err);
}

static int take_gzip(void *context, const char *bytes, size_t size, struct error *err)
{
    static char plain[INFLATED_BYTES];
    struct upload *upload = context;
    z_stream *gzip = &upload->gzip;
    int rc = 0;

    gzip->next_in = (Bytef *)bytes;
    gzip->avail_in = (uInt)size;
    do {
        /* Another member may follow the end of one. */
        if (upload->gzip_ended)
            inflateReset(gzip);
        gzip->next_out = (Bytef *)plain;
        gzip->avail_out = sizeof(plain);

        const int status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return error_set(err, EINVAL, "the body is not gzip");
        upload->gzip_ended = status == Z_STREAM_END;
        rc = take_plain(upload, plain, sizeof(plain) - gzip->avail_out, err);
    } while (rc == 0 && (gzip->avail_in > 0 || (gzip->avail_out == 0 && !upload->gzip_ended)));
    return rc;
}

static int prepare(struct upload *upload, struct error *err)
{
    const struct exchange *exchange = upload->exchange;
    const struct head *head = &exchange->wire.head;
    const char *type = exchange_header(exchange, "Content-Type");
    const char *encoding = exchange_header(exchange, "Content-Encoding");

    for (size_t i = 0; i < head->header_count; i++)
        if (strncasecmp(head->headers[i].name, "X-Metadata-", strlen("X-Metadata-")) == 0)
            return error_set(err, ENOTSUP, "cordon keeps no metadata on files");
    if (*encoding && strcasecmp(encoding, "gzip") != 0)
        return error_set(err, ENOTSUP, "the only Content-Encoding is gzip");
    upload->is_gzip = *encoding;
    if (upload->is_gzip && inflateInit2(&upload->gzip, GZIP_WINDOW) != Z_OK)
        return error_memory(err);
    upload->is_form = strncasecmp(type, "multipart/", strlen("multipart/")) == 0;
    return upload->is_form
               ? multipart_open(&upload->form, type,
                                &(struct multipart_hooks){begin_file, send_piece, end_file, upload},
                                err)
               : begin_file(upload, NULL, err);
}

int upload_serve(struct exchange *exchange, struct error *err)
{
    cleanup(upload_free) struct upload upload = {
        .exchange = exchange, .task = TASK_NONE, .written = json_array()};
    int rc = prepare(&upload, err);

    rc = rc ?: exchange_read_body(exchange, upload.is_gzip ? take_gzip : take_plain, &upload, err);
    if (rc == 0 && ((upload.is_gzip && !upload.gzip_ended) ||
                    (upload.is_form && upload.form.stage != MULTIPART_DONE)))
        return error_set(err, EINVAL, "the body is cut short");
    if (rc == 0 && !upload.is_form)
        rc = end_file(&upload, err);
    return rc ?: exchange_reply(exchange, HTTP_STATUS_OK, "", json_incref(upload.written), err);
}
