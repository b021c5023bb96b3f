/* A model sees no line endings, so "\n" in its text stands for the file's own. Bytes outside the
 * change are never rewritten. */
#include "tool/editor_text.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>

enum {
    MATCHES_NAMED = 20,
    MATCHES_COUNTED = 100, /* overlapping ones may each cost a pass over the text */
};

void edit_free(struct edit *edit)
{
    buffer_free(&edit->content);
}

static size_t count_newlines(const char *text, size_t size)
{
    size_t count = 0;

    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

static bool ends_midline(const struct buffer *text)
{
    return text->size > 0 && text->data[text->size - 1] != '\n';
}

size_t editor_count_lines(const struct buffer *file)
{
    return count_newlines(file->data, file->size) + ends_midline(file);
}

/* The offset that follows `lines` more lines. */
static size_t skip_lines(const struct buffer *file, size_t offset, size_t lines)
{
    for (; lines > 0 && offset < file->size; offset++)
        lines -= file->data[offset] == '\n';
    return offset;
}

static bool is_crlf(const struct buffer *file, size_t newline)
{
    return newline > 0 && file->data[newline] == '\n' && file->data[newline - 1] == '\r';
}

static bool is_mostly_crlf(const struct buffer *file)
{
    size_t count = 0;

    for (size_t i = 0; i < file->size; i++)
        count += is_crlf(file, i);
    return count * 2 > count_newlines(file->data, file->size);
}

static void add_text(struct buffer *out, const char *text, bool crlf)
{
    for (const char *next = text; *next; next++) {
        if (crlf && *next == '\n' && (next == text || next[-1] != '\r'))
            buffer_puts(out, "\r");
        buffer_add(out, next, 1);
    }
}

static void show_line(const char *start, size_t size, struct buffer *out)
{
    cleanup(buffer_free) struct buffer line = {0};

    for (size_t i = 0; i < size; i++)
        buffer_add(&line, start[i] ? start + i : "\\x00", start[i] ? 1 : 4);
    text_add_utf8(out, buffer_text(&line));
    out->failed |= line.failed;
}

void editor_show(const struct buffer *file, size_t first, size_t last, struct buffer *out)
{
    const size_t limit = out->size + EDITOR_VIEW_MAX;
    size_t start = skip_lines(file, 0, first - 1);

    for (size_t line = first; line <= last && start < file->size; line++) {
        const size_t end = skip_lines(file, start, 1);
        const size_t size = end - start - (file->data[end - 1] == '\n') - is_crlf(file, end - 1);

        if (line > first && out->size + size > limit) {
            buffer_printf(out, "[Cut after line %zu of %zu. Use view_range [%zu, -1] to go on.]\n",
                          line - 1, editor_count_lines(file), line);
            return;
        }
        buffer_printf(out, "%6zu\t", line);
        show_line(file->data + start, size < EDITOR_VIEW_MAX ? size : EDITOR_VIEW_MAX, out);
        if (size > EDITOR_VIEW_MAX)
            buffer_printf(out, " [This line is cut: it has %zu bytes.]", size);
        buffer_puts(out, "\n");
        start = end;
    }
}

/* The text with "\n" for each "\r\n". */
static void flatten(const struct buffer *text, struct buffer *out)
{
    buffer_puts(out, "");
    for (size_t i = 0; i < text->size; i++)
        if (i + 1 == text->size || !is_crlf(text, i + 1))
            buffer_add(out, text->data + i, 1);
}

/* From an offset in the flattened file to one in the file. */
static size_t unflatten(const struct buffer *file, size_t flat)
{
    size_t offset = 0;

    for (; flat > 0; flat--)
        offset += offset + 1 < file->size && is_crlf(file, offset + 1) ? 2 : 1;
    return offset;
}

static int find_once(const struct buffer *file, const struct buffer *old, size_t *offset,
                     struct error *err)
{
    cleanup(buffer_free) struct buffer lines = {0};
    const char *end = file->data + file->size;
    size_t count = 0;

    for (const char *at = file->data;
         count < MATCHES_COUNTED && (at = memmem(at, (size_t)(end - at), old->data, old->size));
         at++) {
        *offset = (size_t)(at - file->data);
        if (count++ < MATCHES_NAMED)
            buffer_printf(&lines, "%s%zu", count > 1 ? ", " : "",
                          count_newlines(file->data, *offset) + 1);
    }
    if (count == 0)
        return error_set(err, ENOENT,
                         "old_str was not found. It must match exactly, whitespace included, and "
                         "without line numbers; view the file and copy from it");
    if (count > 1)
        return error_set(err, ENOTUNIQ,
                         "old_str occurs %zu%s times, at lines %s%s. Add the text around it until "
                         "it matches once",
                         count, count == MATCHES_COUNTED ? " or more" : "", buffer_text(&lines),
                         count > MATCHES_NAMED ? " and later" : "");
    return 0;
}

static int splice_text(const struct buffer *file, size_t start, size_t end,
                       const struct buffer *text, struct edit *out, struct error *err)
{
    buffer_add(&out->content, file->data, start);
    buffer_add(&out->content, text->data, text->size);
    buffer_add(&out->content, buffer_text(file) + end, file->size - end);
    out->first = count_newlines(file->data, start) + 1;
    out->last = out->first + count_newlines(text->data, text->size);
    return text->failed || out->content.failed ? error_memory(err) : 0;
}

int editor_replace(const struct buffer *file, const char *old, const char *new, struct edit *out,
                   struct error *err)
{
    cleanup(buffer_free) struct buffer given = {0};
    cleanup(buffer_free) struct buffer sought = {0};
    cleanup(buffer_free) struct buffer flat = {0};
    cleanup(buffer_free) struct buffer text = {0};
    size_t offset = 0;

    if (!old[0])
        return error_set(err, EINVAL, "old_str is empty. To add text, use insert or create");
    buffer_puts(&given, old);
    flatten(&given, &sought);
    flatten(file, &flat);
    if (given.failed || sought.failed || flat.failed)
        return error_memory(err);

    const int rc = find_once(&flat, &sought, &offset, err);
    if (rc < 0)
        return rc;
    add_text(&text, new, is_mostly_crlf(file));
    return splice_text(file, unflatten(file, offset), unflatten(file, offset + sought.size), &text,
                       out, err);
}

int editor_insert(const struct buffer *file, long long after, const char *text, struct edit *out,
                  struct error *err)
{
    cleanup(buffer_free) struct buffer added = {0};
    const size_t lines = editor_count_lines(file);
    const bool crlf = is_mostly_crlf(file);

    if (after < 0 || (size_t)after > lines)
        return error_set(err, ERANGE, "insert_line is %lld, and must be from 0 to %zu", after,
                         lines);

    const size_t offset = skip_lines(file, 0, (size_t)after);
    const bool open_end = offset == file->size && ends_midline(file);
    if (open_end)
        add_text(&added, "\n", crlf);
    add_text(&added, text, crlf);
    if (!text[0] || ends_midline(&added))
        add_text(&added, "\n", crlf);
    if (open_end && !added.failed)
        added.size -= is_crlf(&added, added.size - 1) ? 2 : 1;
    return splice_text(file, offset, offset, &added, out, err);
}
