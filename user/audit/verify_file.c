#include "audit/verify_file.h"

#include "audit/document_seal.h"
#include "audit/reader.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/json_bound.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    STREAMS_MAX = 4096,  /* begun and not ended, at one point of a file */
    VALUES_MAX = 700000, /* in one line; execve() takes fewer arguments */
};

static void gzclosep(gzFile *file)
{
    if (*file)
        gzclose(*file);
}

static gzFile open_lines(int fd)
{
    cleanup_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    gzFile file = copy < 0 ? NULL : gzdopen(copy, "r");

    if (file)
        take_fd(&copy);
    return file;
}

/* Returns 1 with a line, 0 at the end, and -EBADMSG for damaged gzip or a line past the limit.
 * gzgets() would not tell where a line with a NUL in it ends. */
static int read_line(gzFile file, struct buffer *line)
{
    char chunk[512];
    int byte = 0, code;

    line->size = 0;
    while (byte != '\n' && byte != -1 && line->size <= CHAIN_LINE_MAX && !line->failed) {
        size_t size = 0;
        while (size < sizeof(chunk) && byte != '\n' && (byte = gzgetc(file)) != -1)
            chunk[size++] = (char)byte;
        buffer_add(line, chunk, size);
    }
    gzerror(file, &code);
    if (line->failed || code == Z_MEM_ERROR)
        return -ENOMEM;
    if (code == Z_ERRNO)
        return -EIO;
    return line->size > CHAIN_LINE_MAX || (byte == -1 && code != Z_OK) ? -EBADMSG : line->size > 0;
}

int verify_file_read_seals(int fd, struct verify_shipped *shipped, struct error *err)
{
    cleanup(gzclosep) gzFile file = open_lines(fd);
    cleanup(buffer_free) struct buffer line = {0};
    int rc = -ENOMEM;

    for (uint64_t number = 1; file && (rc = read_line(file, &line)) > 0; number++) {
        rc = verify_shipped_add(shipped, line.data, line.size);
        if (rc == -EBADMSG)
            return error_set(err, EBADMSG, "the seal in line %" PRIu64 " was altered; take it out",
                             number);
        if (rc < 0)
            break;
    }
    if (rc < 0)
        return error_code(err, rc, "cannot read it");
    verify_shipped_sort(shipped);
    return shipped->count
               ? 0
               : error_set(err, EINVAL,
                           "no seal in it; it needs the sealed lines as cordon wrote them");
}

static struct verify begin(const struct verify_job *job)
{
    struct verify verify = {.keys = job->keys, .shipped = job->shipped};

    if (job->ledger) {
        verify.kind = verify_kind_of(NULL, verify.name);
        verify.named = true;
    }
    return verify;
}

static void finish(const struct verify_job *job, struct verify *verify)
{
    if (job->distrusted && !verify->finding_count && !verify->holding)
        verify_note(verify, VERIFY_HEADLESS, verify->seq + 1, verify->seq + 1);
    verify_finish(verify, job->open);
    job->report(job->context, verify);
}

static json_t *parse(const char *line, size_t size)
{
    return json_bound_exceeds(line, size, VALUES_MAX) ? NULL : json_loadb(line, size, 0, NULL);
}

static void feed(const struct verify_job *job, struct verify *verify, const char *line, size_t size,
                 const json_t *object)
{
    verify_parsed(verify, line, size, object);
    if (job->line && !verify->torn)
        job->line(job->context, object);
}

/* `cordon events` prints sessions one after another, and with -f in between each other. */
struct streams {
    const struct verify_job *job;
    struct verify *items[STREAMS_MAX];
    size_t count;
    struct verify *current;
};

static void streams_free(struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        free(streams->items[i]);
}

static int streams_add(struct streams *streams, struct error *err)
{
    size_t left = 0;

    for (size_t i = 0; i < streams->count; i++) {
        if (streams->items[i]->ended) {
            finish(streams->job, streams->items[i]);
            free(streams->items[i]);
        } else {
            streams->items[left++] = streams->items[i];
        }
    }
    streams->count = left;
    streams->current = left < STREAMS_MAX ? malloc(sizeof(*streams->current)) : NULL;
    if (!streams->current) {
        error_set(err, E2BIG, "no room for another unfinished session (the limit is %d); split it",
                  STREAMS_MAX);
        return -E2BIG;
    }
    *streams->current = begin(streams->job);
    streams->items[streams->count++] = streams->current;
    return 0;
}

/*
 * Only a line with seq 1 begins a stream. Any other line of an unknown stream is a finding in the
 * current one.
 */
static int streams_choose(struct streams *streams, const json_t *object, struct error *err)
{
    char name[VERIFY_NAME_SIZE];

    if (!object || !streams->current->kind)
        return 0;
    verify_kind_of(object, name);
    for (size_t i = streams->count; i-- > 0;) {
        if (strcmp(streams->items[i]->name, name) == 0) {
            streams->current = streams->items[i];
            return 0;
        }
    }
    return json_integer_value(json_object_get(object, "seq")) == 1 ? streams_add(streams, err) : 0;
}

/*
 * Removes a byte order mark and a CRLF's CR, so that they cause only one finding. Returns whether
 * there were any.
 */
static bool unconvert(struct buffer *line)
{
    const size_t before = line->size;

    if (strncmp(buffer_text(line), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buffer_consume(line, strlen(BYTE_ORDER_MARK));
    if (line->size >= 2 && memcmp(line->data + line->size - 2, "\r\n", 2) == 0)
        line->data[--line->size - 1] = '\n';
    return line->size != before;
}

static int streams_take(struct streams *streams, struct buffer *line, struct error *err)
{
    const bool converted = unconvert(line);

    if (!converted && !streams->job->line && verify_skim(streams->current, line->data, line->size))
        return 0;

    cleanup(json_decrefp) json_t *object = parse(line->data, line->size);
    const int rc = streams_choose(streams, object, err);
    if (rc < 0)
        return rc;
    feed(streams->job, streams->current, line->data, line->size, object);
    if (converted)
        verify_note(streams->current, VERIFY_CONVERTED, streams->current->lines,
                    streams->current->lines);
    return 0;
}

static int check_streams(const struct verify_job *job, gzFile file, struct error *err)
{
    cleanup(streams_free) struct streams streams = {.job = job};
    cleanup(buffer_free) struct buffer line = {0};
    int rc = streams_add(&streams, err);

    if (rc < 0 || !file)
        return error_memory(err);
    while ((rc = read_line(file, &line)) > 0)
        if ((rc = streams_take(&streams, &line, err)) < 0)
            return rc;
    if (rc == -EBADMSG)
        verify_note(streams.current, VERIFY_UNREADABLE, streams.current->seq + 1,
                    streams.current->seq + 1);
    else if (rc < 0)
        return error_code(err, rc, "cannot read it");
    if (!streams.current->kind && streams.current->lines && !streams.current->chained)
        return error_set(
            err, EINVAL,
            "not JSON lines in UTF-8; save a record with `cordon events --format json`");
    for (size_t i = 0; i < streams.count; i++)
        finish(job, streams.items[i]);
    return 0;
}

static int check_page(const struct verify_job *job, gzFile file, int directory, struct error *err)
{
    cleanup(buffer_free) struct buffer page = {0};
    struct verify verify = begin(job);
    char chunk[BUFSIZ];
    int size = 0;

    while (file && page.size <= CHAIN_LINE_MAX && (size = gzread(file, chunk, sizeof(chunk))) > 0)
        buffer_add(&page, chunk, (size_t)size);
    if (!file || page.failed)
        return error_memory(err);
    if (size != 0)
        return error_set(err, EIO, "cannot read it, or it is larger than 64 MiB");
    document_check_page(&verify, &page, directory);
    finish(job, &verify);
    return 0;
}

static int check_lines(const struct verify_job *job, gzFile file, int directory, struct error *err)
{
    (void)directory;
    return check_streams(job, file, err);
}

static int check_file(const struct verify_job *job, int fd, struct error *err)
{
    cleanup(gzclosep) gzFile file = open_lines(fd);
    const bool markup = file && gzungetc(gzgetc(file), file) == '<';

    return markup && !job->ledger ? check_page(job, file, -1, err) : check_streams(job, file, err);
}

struct feeding {
    const struct verify_job *job;
    struct verify *verify;
};

static int take_line(void *context, const struct reader_line *line, struct error *err)
{
    const struct feeding *feeding = context;

    (void)err;
    if (!feeding->job->line && verify_skim(feeding->verify, line->text, line->size))
        return 0;

    cleanup(json_decrefp) json_t *object = parse(line->text, line->size);
    feed(feeding->job, feeding->verify, line->text, line->size, object);
    return 0;
}

/* Through the reader, so that what is checked is what every other command shows. */
static int check_record(const struct verify_job *job, int directory, struct error *err)
{
    struct verify verify = begin(job);
    off_t offset = 0;

    if (job->session)
        verify_expect_session(&verify, job->session);

    const int rc = reader_each_text(directory, job->follow, &offset, take_line,
                                    &(struct feeding){job, &verify}, err);
    if (rc == -EBADMSG)
        verify_note(&verify, VERIFY_UNREADABLE, verify.seq + 1, verify.seq + 1);
    else if (rc < 0 && (rc != -ENOENT || !job->session))
        return rc;
    else if (!job->open && reader_size(directory, job->follow, err) > offset)
        verify_line(&verify, "", 0);
    finish(job, &verify);
    return 0;
}

/* What a directory may hold beside a record. */
static const struct {
    const char *name;
    int (*check)(const struct verify_job *job, gzFile file, int directory, struct error *err);
} sealed_files[] = {
    {"ledger.jsonl", check_lines},
    {DOCUMENT_REPORT, check_lines},
    {DOCUMENT_PAGE, check_page},
};

static int check_directory(const struct verify_job *job, int directory, struct error *err)
{
    int rc = check_record(job, directory, err);
    bool found = rc == 0;

    if (rc < 0 && rc != -ENOENT)
        return rc;
    for (size_t i = 0; i < ARRAY_SIZE(sealed_files); i++) {
        const char *name = sealed_files[i].name;
        cleanup_close int fd = job->follow ? file_open(directory, name, O_RDONLY | O_NONBLOCK, 0)
                                           : file_open_regular(directory, name);

        if (fd == -ENOENT)
            continue;

        cleanup(gzclosep) gzFile file = open_lines(fd);
        rc = fd < 0 ? error_code(err, fd, "cannot open it")
                    : sealed_files[i].check(job, file, directory, err);
        if (rc < 0)
            return error_wrap(err, rc, "%s", name);
        found = true;
    }
    return found ? 0 : error_set(err, ENOENT, "no record or ledger in this directory");
}

int verify_file(const struct verify_job *job, int fd, struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_errno(err, "cannot read it");
    return S_ISDIR(status.st_mode) ? check_directory(job, fd, err) : check_file(job, fd, err);
}
