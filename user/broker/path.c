#include "broker/path.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* What Unicode's compatibility forms turn into dots, slashes, backslashes, ";", "%" or "?". */
static const char *const lookalikes[] = {
    "\u2024", "\u2025", "\u2026", "\ufe19", "\ufe30", "\ufe52", "\uff0e",
    "\uff0f", "\ufe68", "\uff3c", "\u037e", "\ufe14", "\ufe54", "\uff1b",
    "\ufe6a", "\uff05", "\ufe16", "\ufe56", "\uff1f",
};

/* The byte of the escape at `text`, or -1. */
static int unescape(const char *text)
{
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
}

static const char *check_byte(int byte, bool escaped)
{
    if (byte < 0)
        return "the path has a \"%\" that starts no escape";
    if (byte < ' ' || byte == 0x7f)
        return "the path has a control byte";
    if (byte == '\\' || byte == ';')
        return "the path has a backslash or a semicolon";
    if (escaped && strchr("%?#", byte))
        return "the path has an encoded \"%\", \"?\" or \"#\"";
    return NULL;
}

/* An encoded slash counts as a slash here, since some servers take it for one. */
static const char *check_decoded(const char *path)
{
    cleanup(buffer_free) struct buffer valid = {0};

    if (strstr(path, "//"))
        return "the path has a doubled slash";
    /* Some servers drop the spaces, or the further dots, of a segment. */
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const size_t size = strcspn(slash + 1, "/");
        if (size > 0 && strspn(slash + 1, ". ") == size)
            return "the path has a dot segment";
    }
    text_add_utf8(&valid, path);
    if (strcmp(buffer_text(&valid), path) != 0)
        return "the path is not UTF-8";
    for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++)
        if (strstr(path, lookalikes[i]))
            return "the path has a character that stands for a dot or a separator";
    return NULL;
}

const char *path_check_form(const char *target)
{
    if (strlen(target) >= PATH_TARGET_SIZE)
        return "the target is longer than 16,383 bytes";
    if (target[0] != '/')
        return "the target is not a path";
    for (const char *at = target; *at; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at >= 0x7f || *at == '#')
            return "the target has a space, a \"#\", a control byte or a byte beyond ASCII";
    return NULL;
}

const char *path_normalise(const char *target, char out[PATH_TARGET_SIZE])
{
    const char *malformed = path_check_form(target);
    char decoded[PATH_TARGET_SIZE];
    size_t size = 0;

    if (malformed)
        return malformed;
    while (*target && *target != '?') {
        const bool escaped = *target == '%';
        const int byte = escaped ? unescape(target) : *target;
        const char *fault = check_byte(byte, escaped);

        if (fault)
            return fault;
        decoded[size++] = (char)byte;
        if (escaped && !isalnum(byte) && !strchr("-._~", byte))
            out += snprintf(out, sizeof("%00"), "%%%02X", (unsigned char)byte);
        else
            *out++ = (char)byte;
        target += escaped ? 3 : 1;
    }
    decoded[size] = '\0';
    memcpy(out, target, strlen(target) + 1);
    return check_decoded(decoded);
}

bool path_matches(const char *pattern, const char *target)
{
    const char *const pattern_end = pattern + strcspn(pattern, "?");
    const char *const target_start = target;
    const char *const target_end = target + strcspn(target, "?");
    const char *after_star = NULL;
    const char *taken = NULL; /* the end of what the last star has taken */

    if (*pattern_end && strcmp(pattern_end, target_end) != 0)
        return false;
    while (pattern < pattern_end || target < target_end) {
        if (*pattern == '*') {
            const bool any_depth = *++pattern == '*';
            /* To many servers, /items/ is the whole collection. */
            if (target == target_end && target[-1] == '/')
                return any_depth && target == target_start + 1;
            if (any_depth)
                return true;
            after_star = pattern;
            taken = target;
        } else if (pattern < pattern_end && target < target_end && *pattern == *target) {
            pattern++;
            target++;
        } else if (after_star && taken < target_end && *taken != '/') {
            pattern = after_star;
            target = ++taken;
        } else {
            return false;
        }
    }
    return true;
}

/* The next byte of a query, decoded; the end is not passed. */
static int take_query_byte(const char **at)
{
    const int escaped = unescape(*at);
    const int byte = escaped >= 0 ? escaped : **at == '+' ? ' ' : (unsigned char)**at;

    *at += escaped >= 0 ? 3 : byte != 0;
    return byte;
}

/* As leniently as any server: PHP drops leading spaces, reads a dot or a space as an underscore,
 * and ends a name at a NUL or a bracket. */
static bool is_named(const char *parameter, const char *name)
{
    int byte;

    while ((byte = take_query_byte(&parameter)) == ' ')
        continue;
    for (; *name; name++, byte = take_query_byte(&parameter))
        if ((byte && strchr(".- [", byte) ? '_' : tolower(byte)) != *name)
            return false;
    return strchr("=&;[", byte);
}

bool path_has_parameter(const char *target, const char *name)
{
    for (const char *at = strchr(target, '?'); at; at = strpbrk(at + 1, "&;"))
        if (is_named(at + 1, name))
            return true;
    return false;
}
