/* Reads a record back, also while it is written. A last line without its newline is not there yet.
 * Offsets count the uncompressed bytes of all its parts. Each function gives -ENOENT when the
 * session's `directory` has no record, -ENOTSUP for a version that it does not know, and -EBADMSG
 * for a part that is missing or corrupt. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct reader_line {
    const char *text; /* with its newline */
    size_t size;
    off_t offset;
    json_t *object; /* NULL when the line is damaged */
};

/*
 * Calls `each` for the lines from `*offset` to the present end, and moves `*offset` past them. A
 * line is valid only during its call. If `each` returns other than 0, reading stops with that
 * result.
 */
int reader_each(int directory, off_t *offset,
                int (*each)(void *context, const struct reader_line *line, struct error *err),
                void *context, struct error *err);
/*
 * The same, and several times quicker, without each line's `object`. With `follow` the record's
 * files may be links; never set it for a directory that a supervisor could write.
 */
int reader_each_text(int directory, bool follow, off_t *offset,
                     int (*each)(void *context, const struct reader_line *line, struct error *err),
                     void *context, struct error *err);
/* Gives such a line its `object`, which the caller frees with json_decref(). */
int reader_parse(struct reader_line *line, struct error *err);
/* The offset of the present end, an unfinished line included; or a negative errno. */
off_t reader_size(int directory, bool follow, struct error *err);
/* The offset of a line that begins at most about `bytes` before the end; 0 if that is not known. */
off_t reader_recent(int directory, off_t bytes);
/* The first line, for the caller to free; NULL unless it is a readable session.start. */
json_t *reader_start(int directory);
/*
 * The first and the last line, without reading those between; NULL for a damaged one. The caller
 * frees both with json_decref(), even after a failure.
 */
int reader_ends(int directory, json_t **first, json_t **last, struct error *err);
