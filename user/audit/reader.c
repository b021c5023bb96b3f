#include "audit/reader.h"

#include "audit/line.h"
#include "base/cleanup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct reader {
    FILE *file;
    off_t size;
    char *text;
    size_t capacity;
};

static void reader_close(struct reader *reader)
{
    fclosep(&reader->file);
    free(reader->text);
}

static int reader_open(struct reader *reader, int directory, off_t offset, struct error *err)
{
    cleanup_close int fd = openat(directory, RECORD_FILE, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || lseek(fd, offset, SEEK_SET) < 0)
        return error_errno(err, "cannot open the record");
    reader->size = status.st_size;
    reader->file = fdopen(fd, "r");
    if (!reader->file)
        return error_memory(err);
    take_fd(&fd);
    return 0;
}

/* Returns 1 with the next line, whose object the caller releases, or 0 at the end. */
static int read_line(struct reader *reader, struct reader_line *line, struct error *err)
{
    const ssize_t size = getline(&reader->text, &reader->capacity, reader->file);

    if (size < 0 && !feof(reader->file))
        return error_errno(err, "cannot read the record");
    if (size <= 0 || reader->text[size - 1] != '\n')
        return 0;
    line->text = reader->text;
    line->size = (size_t)size;

    cleanup(json_decrefp) json_t *object = json_loadb(line->text, line->size, 0, NULL);
    const json_int_t version = json_integer_value(json_object_get(object, "v"));
    if (version > RECORD_VERSION)
        return error_set(err, ENOTSUP, "the record has version %lld; read it with a newer cordon",
                         version);
    line->object = version == RECORD_VERSION ? json_incref(object) : NULL;
    return 1;
}

int reader_each(int directory, off_t *offset,
                int (*each)(void *context, const struct reader_line *line, struct error *err),
                void *context, struct error *err)
{
    cleanup(reader_close) struct reader reader = {0};
    int rc = reader_open(&reader, directory, *offset, err);

    while (rc == 0 && *offset < reader.size) {
        struct reader_line line = {.offset = *offset};
        rc = read_line(&reader, &line, err);
        if (rc <= 0)
            break;
        rc = each(context, &line, err);
        json_decref(line.object);
        *offset += (off_t)line.size;
    }
    return rc;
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

int reader_ends(int directory, json_t **first, json_t **last, struct error *err)
{
    cleanup(reader_close) struct reader reader = {0};
    struct reader_line line = {0};
    int rc = reader_open(&reader, directory, 0, err);

    if (rc == 0)
        rc = read_line(&reader, &line, err);
    if (rc <= 0)
        return rc < 0 ? rc : error_set(err, ENOENT, "the record is empty");
    *first = take_pointer(&line.object);

    off_t offset = line_start_before(fileno(reader.file), reader.size);
    if (offset > 0)
        offset = line_start_before(fileno(reader.file), offset - 1);
    if (offset < 0 || fseeko(reader.file, offset, SEEK_SET) < 0)
        return error_errno(err, "cannot read the record");
    rc = read_line(&reader, &line, err);
    *last = line.object;
    return rc < 0 ? rc : 0;
}
