/* Lines are written, not synced: they outlast a crash of cordon, but not always a power cut. */
#include "audit/record.h"

#include "audit/copy.h"
#include "audit/line.h"
#include "audit/reader.h"
#include "base/cleanup.h"

#include <fcntl.h>

enum {
    PENDING_LIMIT = 64 << 10
};

struct record {
    int fd;
    struct tally tally;
    struct buffer pending;
    struct copy copy;
};

static struct record *record_new(const char *session, int copy)
{
    struct record *record = calloc(1, sizeof(*record));

    if (!record) {
        closep(&copy);
        return NULL;
    }
    record->fd = -1;
    snprintf(record->tally.session, sizeof(record->tally.session), "%s", session);
    copy_open(&record->copy, copy);
    return record;
}

/* Hands the line that starts at `start` of the pending ones to the copy. */
static void share(struct record *record, size_t start)
{
    copy_add(&record->copy, record->pending.data + start, record->pending.size - start);
}

int record_create(int directory, const char *session, int copy, const struct record_start *start,
                  struct record **out, struct error *err)
{
    cleanup(record_freep) struct record *record = record_new(session, copy);

    if (!record || line_add_start(&record->pending, &record->tally, start) < 0)
        return error_memory(err);
    record->fd =
        openat(directory, RECORD_FILE, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (record->fd < 0)
        return error_errno(err, "cannot make the record");
    share(record, 0);

    const int rc = record_flush(record, err);
    if (rc < 0) {
        unlinkat(directory, RECORD_FILE, 0);
        return rc;
    }
    *out = take_pointer(&record);
    return 0;
}

static int recount(void *context, const struct reader_line *line, struct error *err)
{
    if (line_is(line->object, "session.end"))
        return error_set(err, EALREADY, "the record has its end");
    return line_recount(context, line->object) < 0 ? error_memory(err) : 0;
}

/* A line that the crash cut short is one event lost. */
static int cut_torn_line(struct record *record, off_t whole, struct error *err)
{
    const off_t size = lseek(record->fd, 0, SEEK_END);

    if (size == whole)
        return 0;
    if (size < 0 || ftruncate(record->fd, whole) < 0)
        return error_errno(err, "cannot mend the record");
    const int rc = record_add(record, &(struct event){.type = EVENT_LOST, .count = 1}, err);
    return rc < 0 ? rc : record_flush(record, err);
}

int record_resume(int directory, const char *session, struct record **out, struct error *err)
{
    cleanup(record_freep) struct record *record = record_new(session, -1);
    off_t whole = 0;

    if (!record)
        return error_memory(err);
    int rc = reader_each(directory, &whole, recount, &record->tally, err);
    if (rc < 0)
        return rc;
    if (whole == 0) {
        unlinkat(directory, RECORD_FILE, 0);
        return error_set(err, ENOENT, "the session ended before its record began");
    }
    record->fd = openat(directory, RECORD_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (record->fd < 0)
        return error_errno(err, "cannot continue the record");
    rc = cut_torn_line(record, whole, err);
    if (rc == 0)
        *out = take_pointer(&record);
    return rc;
}

int record_note_resumed(struct record *record, const char *message, struct error *err)
{
    const size_t start = record->pending.size;

    if (line_add_resume(&record->pending, &record->tally, message) < 0)
        return error_memory(err);
    share(record, start);
    return record_flush(record, err);
}

void record_use_loop(struct record *record, struct loop *loop)
{
    record->copy.loop = loop;
}

int record_add(struct record *record, const struct event *event, struct error *err)
{
    const size_t start = record->pending.size;

    if (line_add_event(&record->pending, &record->tally, event) < 0)
        return error_memory(err);
    share(record, start);
    return record->pending.size >= PENDING_LIMIT ? record_flush(record, err) : 0;
}

int record_flush(struct record *record, struct error *err)
{
    struct buffer *pending = &record->pending;
    int rc = 0;

    /* What was not written stays, so a later try goes on in the middle of the same line. */
    while (rc == 0 && pending->size > 0) {
        const ssize_t put = TEMP_FAILURE_RETRY(write(record->fd, pending->data, pending->size));
        if (put < 0)
            rc = error_errno(err, "cannot write the record");
        else
            buffer_consume(pending, (size_t)put);
    }
    copy_flush(&record->copy);
    return rc;
}

int record_finish(struct record *record, const struct record_end *end, struct error *err)
{
    const size_t start = record->pending.size;

    if (line_add_end(&record->pending, &record->tally, end) < 0)
        return error_memory(err);
    copy_add_last(&record->copy, record->pending.data + start, record->pending.size - start);

    const int rc = record_flush(record, err);
    copy_finish(&record->copy);
    return rc;
}

uint64_t record_copy_lost(const struct record *record)
{
    return record->copy.lost;
}

void record_freep(struct record **record)
{
    if (!*record)
        return;
    copy_close(&(*record)->copy);
    closep(&(*record)->fd);
    buffer_free(&(*record)->pending);
    buffer_free(&(*record)->tally.identity);
    free(take_pointer(record));
}
