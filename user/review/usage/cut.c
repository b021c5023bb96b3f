/* libyaml's scanner says where each item, dash and comma lies; its emitter would lose the comments.
 */
#include "review/usage/cut.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>
#include <yaml.h>

enum fate {
    FATE_KEPT,
    FATE_CUT,
    FATE_EMPTY_LIST, /* becomes [] */
};

struct span {
    size_t start, end;
};

struct cutter {
    const char *text;
    size_t size;
    uint8_t *fates; /* of each byte */
    size_t offset, line, column;

    yaml_token_type_t previous;
    size_t previous_start;
    struct span comma; /* after the last item that stays, unless another follows it */
    bool orphan;       /* an item of a flow list went, and no comma with it yet */
};

static int by_place(const void *first, const void *second)
{
    const struct origin *a = first, *b = second;

    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->column > b->column) - (a->column < b->column);
}

/* The byte offset of a mark, which libyaml counts in characters. Marks must be asked for in
 * order. */
static size_t offset_of(struct cutter *cutter, yaml_mark_t mark)
{
    while (
        cutter->offset < cutter->size &&
        (cutter->line < mark.line || (cutter->line == mark.line && cutter->column < mark.column))) {
        const bool newline = cutter->text[cutter->offset++] == '\n';

        cutter->line += newline;
        cutter->column = newline ? 0 : cutter->column + 1;
        while ((cutter->text[cutter->offset] & 0xc0) == 0x80)
            cutter->offset++;
    }
    return cutter->offset;
}

static void cut(struct cutter *cutter, size_t start, size_t end)
{
    memset(cutter->fates + start, FATE_CUT, end - start);
}

/* A comment needs the space before it. */
static void cut_comma(struct cutter *cutter, struct span comma)
{
    const size_t end = comma.end + strspn(cutter->text + comma.end, " \t");

    cut(cutter, comma.start, cutter->text[end] == '#' ? comma.end : end);
}

static void cut_item(struct cutter *cutter, struct span item)
{
    cut(cutter, item.start, item.end);
    if (cutter->previous == YAML_BLOCK_ENTRY_TOKEN) {
        const size_t dash = cutter->previous_start;

        cut(cutter, dash, dash + 1 + strspn(cutter->text + dash + 1, " \t"));
        cut(cutter, item.end, item.end + strspn(cutter->text + item.end, " \t"));
    } else if (cutter->previous == YAML_VALUE_TOKEN) {
        cutter->fates[item.start] = FATE_EMPTY_LIST;
    } else {
        cutter->orphan = true;
    }
}

static void take_token(struct cutter *cutter, const yaml_token_t *token, bool doomed)
{
    const size_t start = offset_of(cutter, token->start_mark);
    const struct span span = {start, offset_of(cutter, token->end_mark)};
    const bool orphan = cutter->orphan;

    cutter->orphan = false;
    if (doomed) {
        cut_item(cutter, span);
    } else if (token->type == YAML_FLOW_ENTRY_TOKEN && orphan) {
        cut_comma(cutter, span);
    } else if (token->type == YAML_FLOW_ENTRY_TOKEN) {
        cutter->comma = span;
    } else {
        if (orphan && cutter->comma.end)
            cut_comma(cutter, cutter->comma);
        cutter->comma = (struct span){0};
    }
    cutter->previous = token->type;
    cutter->previous_start = start;
}

static int scan(struct cutter *cutter, const struct origin *places, size_t count, struct error *err)
{
    yaml_parser_t parser;
    yaml_token_t token;

    if (!yaml_parser_initialize(&parser))
        return error_memory(err);
    yaml_parser_set_encoding(&parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser, (const unsigned char *)cutter->text, cutter->size);
    while (cutter->previous != YAML_STREAM_END_TOKEN && yaml_parser_scan(&parser, &token)) {
        const struct origin at = {.line = (uint32_t)token.start_mark.line + 1,
                                  .column = (uint32_t)token.start_mark.column + 1};

        take_token(cutter, &token,
                   token.type == YAML_SCALAR_TOKEN &&
                       bsearch(&at, places, count, sizeof(*places), by_place));
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&parser);
    return cutter->previous == YAML_STREAM_END_TOKEN
               ? 0
               : error_set(err, EINVAL, "the file is not YAML in UTF-8; save it as that");
}

/* A line that was cut into loses its trailing space, and goes if nothing else is left. */
static void add_line(const struct cutter *cutter, struct span line, struct buffer *out)
{
    const size_t before = out->size;
    size_t end = line.end;
    bool touched = false;

    while (end > line.start && strchr("\r\n", cutter->text[end - 1]))
        end--;
    for (size_t i = line.start; i < end; i++) {
        touched |= cutter->fates[i] != FATE_KEPT;
        if (cutter->fates[i] == FATE_KEPT)
            buffer_add(out, cutter->text + i, 1);
        else if (cutter->fates[i] == FATE_EMPTY_LIST)
            buffer_puts(out, "[]");
    }
    while (touched && out->size > before && strchr(" \t", out->data[out->size - 1]))
        out->data[--out->size] = '\0';
    if (!touched || out->size > before)
        buffer_add(out, cutter->text + end, line.end - end);
}

int quarter_cut(const struct buffer *text, struct origin *places, size_t count, struct buffer *out,
                struct error *err)
{
    const size_t mark = strncmp(buffer_text(text), BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    cleanup_free uint8_t *fates = calloc(text->size + 1, 1);
    struct cutter cutter = {buffer_text(text) + mark, text->size - mark, .fates = fates};

    if (!fates)
        return error_memory(err);
    qsort(places, count, sizeof(*places), by_place);

    const int rc = scan(&cutter, places, count, err);
    if (rc < 0)
        return rc;
    buffer_add(out, buffer_text(text), mark);
    for (struct span line = {0}; line.end < cutter.size; line.start = line.end) {
        const char *newline = memchr(cutter.text + line.start, '\n', cutter.size - line.start);

        line.end = newline ? (size_t)(newline + 1 - cutter.text) : cutter.size;
        add_line(&cutter, line, out);
    }
    return out->failed ? error_memory(err) : 0;
}
