#include "audit/reader.h"

#include "audit/chain.h"
#include "audit/line.h"
#include "audit/parts.h"
#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

struct reader {
    int directory;
    int fd;           /* record.jsonl as it was when reading began; -1 in the midst of a rotation */
    struct part live; /* its place in the stream */
    struct part before; /* the last of the older parts */
    bool parse;
    bool follow; /* links */
    int (*each)(void *context, const struct reader_line *line, struct error *err);
    void *context;
};

static void reader_close(struct reader *reader)
{
    closep(&reader->fd);
}

static int open_file(const struct reader *reader, const char *name)
{
    return reader->follow ? file_open(reader->directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0)
                          : file_open_regular(reader->directory, name);
}

/*
 * Retries if the live file was rotated while the parts were listed, since they then do not say
 * where it starts.
 */
static int reader_open(struct reader *reader, struct error *err)
{
    struct stat opened = {0};
    struct stat named;
    struct parts parts;

    do {
        closep(&reader->fd);
        reader->fd = open_file(reader, RECORD_FILE);
        if (reader->fd < 0 ? errno != ENOENT : fstat(reader->fd, &opened) < 0)
            return error_errno(err, "cannot open the record");

        const int rc = parts_survey(reader->directory, 0, &parts);
        if (rc < 0 || (reader->fd < 0 && !parts.last.end))
            return error_code(err, rc ?: -ENOENT, "cannot open the record");
    } while (reader->fd >= 0 && (fstatat(reader->directory, RECORD_FILE, &named, 0) < 0 ||
                                 named.st_ino != opened.st_ino));
    reader->before = parts.last;
    reader->live.start = parts.last.end;
    reader->live.end = parts.last.end + (reader->fd < 0 ? 0 : opened.st_size);
    return 0;
}

int reader_parse(struct reader_line *line, struct error *err)
{
    cleanup(json_decrefp) json_t *object = json_loadb(line->text, line->size, 0, NULL);
    const json_int_t version = json_integer_value(json_object_get(object, "v"));

    if (version > RECORD_VERSION)
        return error_set(err, ENOTSUP, "the record has version %lld; read it with a newer cordon",
                         version);
    line->object = version == RECORD_VERSION ? json_incref(object) : NULL;
    return 0;
}

/* getline(), but it gives up past the limit. The last NUL in the chunk is the one that fgets() put.
 */
static void read_line(FILE *file, struct buffer *line)
{
    char chunk[512];

    line->size = 0;
    do {
        memset(chunk, ' ', sizeof(chunk));
        if (!fgets(chunk, sizeof(chunk), file))
            return;
        buffer_add(line, chunk, (size_t)((char *)memrchr(chunk, '\0', sizeof(chunk)) - chunk));
    } while (!line->failed && line->size <= CHAIN_LINE_MAX && line->data[line->size - 1] != '\n');
}

/* Passes on the whole lines of `file` that start before `end`. */
static int read_lines(const struct reader *reader, FILE *file, off_t *offset, off_t end,
                      struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    int rc = 0;

    while (rc == 0 && *offset < end) {
        read_line(file, &text);
        if (ferror(file) || text.failed)
            return error_errno(err, "cannot read the record");
        if (text.size > CHAIN_LINE_MAX)
            return error_set(err, EBADMSG, "a line of the record is longer than 64 MiB");
        if (!text.size || text.data[text.size - 1] != '\n')
            break;

        struct reader_line line = {.text = text.data, .size = text.size, .offset = *offset};
        if (reader->parse && (rc = reader_parse(&line, err)) < 0)
            break;
        rc = reader->each(reader->context, &line, err);
        json_decref(line.object);
        *offset += (off_t)text.size;
    }
    return rc;
}

static ssize_t read_gzip(void *stream, char *out, size_t size)
{
    const int got = gzread(stream, out, size < BUFSIZ ? (unsigned)size : BUFSIZ);
    int status = Z_OK;

    gzerror(stream, &status);
    if (got > 0 || status == Z_OK)
        return got;
    if (status != Z_ERRNO)
        errno = EBADMSG;
    return -1;
}

static int close_gzip(void *stream)
{
    return gzclose(stream) == Z_OK ? 0 : EOF;
}

/*
 * zlib also reads plain files. The plain name is tried first, since it is removed only after the
 * compressed one exists.
 */
static FILE *open_part(const struct reader *reader, struct part part, off_t offset)
{
    static const cookie_io_functions_t gzip = {.read = read_gzip, .close = close_gzip};
    char name[PART_NAME_SIZE];
    cleanup_close int fd = open_file(reader, part_name(part, false, name));

    if (fd < 0 && errno == ENOENT)
        fd = open_file(reader, part_name(part, true, name));

    gzFile stream = fd < 0 ? NULL : gzdopen(fd, "rb");
    if (!stream)
        return NULL;
    take_fd(&fd);
    gzdirect(stream); /* looks at the header, so that a plain file is sought and not read */

    FILE *file =
        gzseek(stream, offset - part.start, SEEK_SET) < 0 ? NULL : fopencookie(stream, "r", gzip);
    if (!file)
        gzclose(stream);
    return file;
}

static int read_part(const struct reader *reader, off_t *offset, struct error *err)
{
    char name[PART_NAME_SIZE];
    struct parts parts;
    int rc = parts_survey(reader->directory, *offset, &parts);

    if (rc < 0 || !parts.next.end)
        return error_code(err, rc ?: -ENOENT, "cannot read the record");
    if (parts.next.start > *offset)
        return error_set(err, EBADMSG, "the record lacks its part from byte %lld to %lld",
                         (long long)*offset, (long long)parts.next.start);
    part_name(parts.next, true, name);

    cleanup_fclose FILE *file = open_part(reader, parts.next, *offset);
    if (!file)
        return error_errno(err, "cannot open %s", name);
    rc = read_lines(reader, file, offset, parts.next.end, err);
    if (rc != 0 && !(rc == -EBADMSG && ferror(file)))
        return rc;
    if (rc != 0 || *offset != parts.next.end || fgetc(file) != EOF || ferror(file))
        return error_set(err, EBADMSG, "%s is corrupt, or not as long as its name says", name);
    return 0;
}

static int read_live(const struct reader *reader, off_t *offset, struct error *err)
{
    cleanup_close int fd = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0 || lseek(fd, *offset - reader->live.start, SEEK_SET) < 0)
        return error_errno(err, "cannot read the record");

    cleanup_fclose FILE *file = fdopen(fd, "r");
    if (!file)
        return error_memory(err);
    take_fd(&fd);
    return read_lines(reader, file, offset, reader->live.end, err);
}

static int read_from(const struct reader *reader, off_t *offset, struct error *err)
{
    int rc = 0;

    while (rc == 0 && *offset < reader->live.start)
        rc = read_part(reader, offset, err);
    return rc == 0 && *offset < reader->live.end ? read_live(reader, offset, err) : rc;
}

int reader_each(int directory, off_t *offset,
                int (*each)(void *context, const struct reader_line *line, struct error *err),
                void *context, struct error *err)
{
    cleanup(reader_close) struct reader reader = {
        .directory = directory, .fd = -1, .parse = true, .each = each, .context = context};

    return reader_open(&reader, err) ?: read_from(&reader, offset, err);
}

int reader_each_text(int directory, bool follow, off_t *offset,
                     int (*each)(void *context, const struct reader_line *line, struct error *err),
                     void *context, struct error *err)
{
    cleanup(reader_close) struct reader reader = {
        .directory = directory, .fd = -1, .follow = follow, .each = each, .context = context};

    return reader_open(&reader, err) ?: read_from(&reader, offset, err);
}

off_t reader_size(int directory, bool follow, struct error *err)
{
    cleanup(reader_close) struct reader reader = {
        .directory = directory, .fd = -1, .follow = follow};
    const int rc = reader_open(&reader, err);

    return rc < 0 ? rc : reader.live.end;
}

/* The offset after the last newline before `end`; 0 when there is none. */
static off_t line_start_before(int fd, off_t end)
{
    char chunk[4096];

    while (end > 0) {
        const off_t start = end > (off_t)sizeof(chunk) ? end - (off_t)sizeof(chunk) : 0;
        const ssize_t got = pread(fd, chunk, (size_t)(end - start), start);
        if (got < 0)
            return -1;
        const char *newline = memrchr(chunk, '\n', (size_t)got);
        if (newline)
            return start + (newline + 1 - chunk);
        end = start;
    }
    return 0;
}

/* Where the last line starts or, if the live file has none, the last part. */
static off_t near_end(const struct reader *reader)
{
    const off_t whole = line_start_before(reader->fd, reader->live.end - reader->live.start);
    const off_t start = whole > 0 ? line_start_before(reader->fd, whole - 1) : whole;

    if (start < 0)
        return -1;
    return whole > 0 ? reader->live.start + start : reader->before.start;
}

off_t reader_recent(int directory, off_t bytes)
{
    cleanup(reader_close) struct reader reader = {.directory = directory, .fd = -1};
    struct error ignored;

    if (reader_open(&reader, &ignored) < 0)
        return 0;

    const off_t start = line_start_before(reader.fd, reader.live.end - reader.live.start - bytes);
    return reader.live.start + (start < 0 ? 0 : start);
}

static int keep_line(void *context, const struct reader_line *line, struct error *err)
{
    struct buffer *kept = context;

    buffer_consume(kept, kept->size);
    buffer_add(kept, line->text, line->size);
    return kept->failed ? error_memory(err) : 0;
}

static int keep_first_line(void *context, const struct reader_line *line, struct error *err)
{
    return keep_line(context, line, err) ?: 1;
}

static int read_kept(struct reader *reader, off_t offset, json_t **out, struct error *err)
{
    cleanup(buffer_free) struct buffer kept = {0};

    if (offset < 0)
        return error_errno(err, "cannot read the record");
    reader->context = &kept;

    int rc = read_from(reader, &offset, err);
    reader->context = NULL;
    if (rc < 0 || kept.size == 0)
        return rc < 0 ? rc : error_set(err, ENOENT, "the record is empty");

    struct reader_line line = {.text = kept.data, .size = kept.size};
    rc = reader_parse(&line, err);
    *out = line.object;
    return rc;
}

json_t *reader_start(int directory)
{
    cleanup(reader_close) struct reader reader = {
        .directory = directory, .fd = -1, .each = keep_first_line};
    cleanup(json_decrefp) json_t *first = NULL;
    struct error ignored;

    if (reader_open(&reader, &ignored) == 0)
        read_kept(&reader, 0, &first, &ignored);
    return line_is(first, "session.start") ? json_incref(first) : NULL;
}

int reader_ends(int directory, json_t **first, json_t **last, struct error *err)
{
    cleanup(reader_close) struct reader reader = {
        .directory = directory, .fd = -1, .each = keep_first_line};
    const int rc = reader_open(&reader, err) ?: read_kept(&reader, 0, first, err);

    reader.each = keep_line;
    return rc ?: read_kept(&reader, near_end(&reader), last, err);
}
