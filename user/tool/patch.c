#include "tool/patch.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define END_OF_FILE  "*** End of File"
#define END_OF_PATCH "*** End Patch"

enum {
    COMPARISONS_MAX = 200000000, /* of lines, in one patch */
    QUOTED_MAX = 200,
};

/* Models miscopy white space, so a hunk that fits nowhere is tried again with less of it. */
enum slack {
    SLACK_NONE,
    SLACK_AT_END,
    SLACK_AT_BOTH_ENDS,
};

struct span {
    const char *start, *end;
};

struct patch {
    struct span file; /* what is not yet copied */
    struct span diff; /* what is not yet read */
    const char *newline;
    size_t comparisons;
    struct buffer *out;
};

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

/* Takes the first line off `rest`, and returns it without its ending. */
static struct span take_line(struct span *rest)
{
    const char *newline = memchr(rest->start, '\n', size_of(*rest));
    struct span line = {rest->start, newline ?: rest->end};

    rest->start = line.end + (newline != NULL);
    line.end -= size_of(line) > 0 && line.end[-1] == '\r';
    return line;
}

static bool begins(struct span span, const char *text)
{
    return size_of(span) >= strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

static struct span after(struct span span, size_t count)
{
    return (struct span){span.start + MIN(count, size_of(span)), span.end};
}

static struct span trim(struct span span, enum slack slack)
{
    while (slack >= SLACK_AT_END && size_of(span) > 0 && isspace((unsigned char)span.end[-1]))
        span.end--;
    while (slack == SLACK_AT_BOTH_ENDS && size_of(span) > 0 && isspace((unsigned char)*span.start))
        span.start++;
    return span;
}

static bool same(struct patch *patch, struct span first, struct span second, enum slack slack)
{
    patch->comparisons += 1 + (size_of(first) + size_of(second)) / 32;
    first = trim(first, slack);
    second = trim(second, slack);
    return size_of(first) == size_of(second) &&
           memcmp(first.start, second.start, size_of(first)) == 0;
}

static int refuse(struct error *err, const char *why, struct span line)
{
    return error_set(err, EINVAL, "%s: %.*s", why, (int)MIN(size_of(line), QUOTED_MAX), line.start);
}

/* A last line that has no ending gets one, if more follows it. */
static void end_last_line(struct patch *patch)
{
    if (patch->out->size > 0 && patch->out->data[patch->out->size - 1] != '\n')
        buffer_puts(patch->out, patch->newline);
}

static void copy_up_to(struct patch *patch, const char *place)
{
    buffer_add(patch->out, patch->file.start, (size_t)(place - patch->file.start));
    patch->file.start = place;
}

static bool fits(struct patch *patch, struct span hunk, struct span file, enum slack slack,
                 bool at_end)
{
    while (size_of(hunk) > 0) {
        const struct span line = take_line(&hunk);

        patch->comparisons++;
        if (!begins(line, "+") &&
            (size_of(file) == 0 || !same(patch, after(line, 1), take_line(&file), slack)))
            return false;
    }
    return !at_end || size_of(file) == 0;
}

/* Returns the first place from `from` on where the hunk's old lines are, or NULL. */
static const char *find(struct patch *patch, struct span hunk, const char *from, bool at_end)
{
    for (enum slack slack = SLACK_NONE; slack <= SLACK_AT_BOTH_ENDS; slack++) {
        for (struct span file = {from, patch->file.end}; patch->comparisons < COMPARISONS_MAX;
             take_line(&file)) {
            if (fits(patch, hunk, file, slack, at_end))
                return file.start;
            if (size_of(file) == 0)
                break;
        }
    }
    return NULL;
}

/* Reads the "@@" lines, and moves `*from` past the lines that they name. `*last` is the last of
 * those. Returns whether all were found; models repeat one that an earlier hunk has passed. */
static bool follow_anchors(struct patch *patch, const char **from, const char **last)
{
    bool found = true;

    while (begins(patch->diff, "@@")) {
        const struct span anchor = after(take_line(&patch->diff), strlen("@@"));

        if (!begins(anchor, " ") || size_of(trim(anchor, SLACK_AT_END)) == 0)
            continue;

        /* With its space it reads as a hunk of one line that stays. */
        struct span rest = {find(patch, anchor, *from, false), patch->file.end};
        found &= rest.start != NULL;
        if (rest.start) {
            *last = take_line(&rest).start;
            *from = rest.start;
        }
    }
    return found;
}

static int read_hunk(struct patch *patch, struct span *hunk, bool *has_old, struct error *err)
{
    *hunk = (struct span){patch->diff.start, patch->diff.start};
    while (size_of(patch->diff) > 0 && !begins(patch->diff, "@@") &&
           !begins(patch->diff, END_OF_FILE) && !begins(patch->diff, END_OF_PATCH)) {
        const struct span line = take_line(&patch->diff);

        if (size_of(line) > 0 && !strchr(" +-", *line.start))
            return refuse(err, "a line of a hunk must begin with a space, - or +", line);
        *has_old |= !begins(line, "+");
        hunk->end = patch->diff.start;
    }
    return size_of(*hunk) > 0 ? 0 : error_set(err, EINVAL, "a hunk has no lines");
}

static void write_hunk(struct patch *patch, struct span hunk)
{
    while (size_of(hunk) > 0) {
        const struct span line = take_line(&hunk);
        const char *old = patch->file.start;

        if (begins(line, "+")) {
            end_last_line(patch);
            buffer_add(patch->out, line.start + 1, size_of(line) - 1);
            buffer_puts(patch->out, patch->newline);
            continue;
        }
        take_line(&patch->file);
        if (!begins(line, "-"))
            buffer_add(patch->out, old, (size_t)(patch->file.start - old));
    }
}

static int apply_hunk(struct patch *patch, struct error *err)
{
    const char *from = patch->file.start;
    const char *anchor = NULL;
    const bool anchored = follow_anchors(patch, &from, &anchor);
    struct span hunk;
    bool has_old = false;

    if (read_hunk(patch, &hunk, &has_old, err) < 0)
        return -EINVAL;

    const bool at_end = begins(patch->diff, END_OF_FILE);
    if (at_end)
        take_line(&patch->diff);
    if (!has_old && !anchored)
        return error_set(err, EINVAL, "the file does not have the line that @@ names");

    /* Lines that nothing places go to the end. A hunk may begin with the line that its @@ names. */
    const char *place = find(patch, hunk, from, at_end || (!has_old && !anchor))
                            ?: (anchor ? find(patch, hunk, anchor, at_end) : NULL);
    if (patch->comparisons >= COMPARISONS_MAX)
        return error_set(err, E2BIG, "the hunks take too long to place; send fewer at a time");
    if (!place)
        return refuse(err, "the file does not have the lines of the hunk that begins with",
                      take_line(&hunk));
    copy_up_to(patch, place);
    write_hunk(patch, hunk);
    return 0;
}

int patch_apply(const struct buffer *file, const char *diff, struct buffer *out, struct error *err)
{
    const char *text = buffer_text(file);
    const char *newline = memchr(text, '\n', file->size);
    struct patch patch = {.file = {text, text + file->size},
                          .diff = {diff, diff + strlen(diff)},
                          .newline =
                              newline && newline > text && newline[-1] == '\r' ? "\r\n" : "\n",
                          .out = out};
    int rc = 0;

    do
        rc = apply_hunk(&patch, err);
    while (rc == 0 && size_of(trim(patch.diff, SLACK_AT_END)) > 0 &&
           !begins(patch.diff, END_OF_PATCH));
    copy_up_to(&patch, patch.file.end);
    return rc == 0 && out->failed ? error_memory(err) : rc;
}

int patch_create(const char *diff, struct buffer *out, struct error *err)
{
    for (struct span rest = {diff, diff + strlen(diff)};
         size_of(rest) > 0 && !begins(rest, END_OF_PATCH);) {
        const struct span line = take_line(&rest);

        if (!begins(line, "+"))
            return refuse(err, "each line of a new file must begin with +", line);
        buffer_add(out, line.start + 1, size_of(line) - 1);
        buffer_puts(out, "\n");
    }
    return out->failed ? error_memory(err) : 0;
}
