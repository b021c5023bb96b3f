#include "policy/syntax.h"

#include "base/cleanup.h"
#include "policy/encoding.h"
#include "policy/spelling.h"

#include <regex.h>
#include <string.h>

#define QUOTE_WILDCARD "YAML reads a leading * as an alias; put the value in quotes: \"*.NAME\""

enum {
    EXAMINED_MAX = 4096, /* bytes of a line */
    LINES_BACK = 2,
};

/* The first that matches a line at fault is taken for the cause. */
static const struct {
    const char *pattern;
    const char *cause;
} slips[] = {
    {"^[ -]*\t", "a tab; YAML is indented with spaces only"},
    {"^(<{7}|={7}|>{7})", "a merge conflict's marker; finish the merge"},
    {"^ *```", "a Markdown code fence; remove it"},
    {"^ *(//|/\\*)", "a comment starts with #"},
    {"(^[ -]*|: +|[[,] *)\\*", QUOTE_WILDCARD},
    {"(^[ -]*|: +|[[,] *|://)\\[[0-9a-fA-F]*:[0-9a-fA-F:./]*\\]",
     "YAML reads a bracket as the start of a list; put the value in quotes: \"[ADDRESS]:PORT\""},
    {"^ *-[^ -]", "an item of a list needs a space after its dash"},
    {"^ *[a-z_]+:[^ /]", "a key needs a space after its colon"},
    {"^ *[a-z_]+ *=", "YAML is written KEY: VALUE, not KEY = VALUE"},
    {"^ *[a-z_]+ *$", "a key needs a colon after it"},
    {"^ *[a-z_]+: +[^]\"'[{#]*: ", "a value that holds \": \" must be in quotes"},
};

static bool matches(const char *pattern, const char *line)
{
    regex_t compiled;

    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    const bool found = regexec(&compiled, line, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* `number` counts from 0. */
static const char *find_slip(const char *text, size_t number)
{
    for (; number > 0 && strchr(text, '\n'); number--)
        text = strchr(text, '\n') + 1;

    cleanup_free char *line = strndup(text, strnlen(text, EXAMINED_MAX));
    if (!line)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    for (char *at = line; *at; at++) {
        if (*at == '#' && (at == line || at[-1] == ' ')) {
            *at = '\0';
            break;
        }
        if (spelling_lookalike(at))
            return spelling_lookalike(at);
    }
    for (size_t i = 0; i < ARRAY_SIZE(slips); i++)
        if (matches(slips[i].pattern, line))
            return slips[i].cause;
    return NULL;
}

static struct origin origin_of(const char *file, const yaml_mark_t *mark)
{
    return (struct origin){file, (uint32_t)mark->line + 1, (uint32_t)mark->column + 1, false};
}

static int explain_bytes(const yaml_parser_t *parser, const char *file, const char *text,
                         struct error *err)
{
    const struct origin at = encoding_locate(file, text, parser->problem_offset);

    if (strstr(parser->problem, "control"))
        return policy_fail(&at, err, "a control character (U+%04X); remove it",
                           (unsigned)parser->problem_value);
    return policy_fail(&at, err, "this is not UTF-8; save the file as UTF-8");
}

int syntax_explain(const yaml_parser_t *parser, const char *file, const char *text,
                   struct error *err)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return error_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return explain_bytes(parser, file, text, err);

    struct origin at = origin_of(file, &parser->problem_mark);
    const struct origin start = origin_of(file, &parser->context_mark);
    const char *slip = find_slip(text, parser->problem_mark.line);
    if (slip)
        return policy_fail(&at, err, "%s", slip);
    if (parser->context && strstr(parser->context, "quoted scalar") &&
        !strstr(parser->problem, "escape"))
        return policy_fail(&start, err, "this quote is never closed");
    if (parser->context && (slip = find_slip(text, parser->context_mark.line)))
        return policy_fail(&start, err, "%s", slip);
    /* A plain value runs on into the next lines, so a slip often shows late. */
    for (uint32_t back = 1; back <= LINES_BACK && back < at.line; back++)
        if ((slip = find_slip(text, at.line - 1 - back)))
            return policy_fail(&(struct origin){file, at.line - back, 1, false}, err, "%s", slip);
    if (parser->context)
        return policy_fail(&at, err, "%s %s from line %u; check indentation, quotes and brackets",
                           parser->problem, parser->context, start.line);
    return policy_fail(&at, err, "%s; check the indentation, and that each key has its colon",
                       parser->problem);
}
