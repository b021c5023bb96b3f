#include "policy/requests.h"

#include "base/buffer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    RULES_MAX = 1024,
    RULE_BYTES_MAX = 1024,
};

static const char *find_path_fault(const char *path, size_t size)
{
    for (const char *at = path; *at; at++)
        if (*at <= ' ' || *at > '~' || strchr("#\\", *at) || (*at == '%' && at < path + size))
            return "write the path in plain ASCII, with no space, \"%\", \"#\" or \"\\\"";
    for (const char *at = path + 1; at < path + size; at++) {
        const size_t length = strcspn(at, "/?");
        const bool last = at + length == path + size;

        if (length <= 2 && strspn(at, ".") == length)
            return "a path has no doubled slash, \".\" or \"..\"";
        if (memmem(at, length, "**", 2) && (length != 2 || !last))
            return "\"**\" stands only after the last slash, for any depth";
        at += length;
    }
    return strchr(path + size, '*') ? "a query is matched exactly; leave it out to admit any"
                                    : NULL;
}

int requests_add(struct requests *list, const char *text, struct error *err)
{
    const size_t letters =
        text[0] == '*' ? 1 : strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    const char *path = text + letters + strspn(text + letters, " ");
    const size_t size = strcspn(path, "?");
    const char *fault = letters == 0 || path == text + letters || path[0] != '/'
                            ? "write a method and a path, like POST /v1/messages"
                            : find_path_fault(path, size);

    if (fault)
        return error_set(err, EINVAL, "\"%.200s\": %s", text, fault);
    if (list->count == RULES_MAX || strlen(text) > RULE_BYTES_MAX)
        return error_set(err, E2BIG, "the limit is %d requests of %d bytes each", RULES_MAX,
                         RULE_BYTES_MAX);

    struct request_rule *rule = array_push(&list->items, &list->count, sizeof(*rule));
    if (!rule || !(rule->method = strndup(text, letters)) || !(rule->path = strndup(path, size)) ||
        (path[size] && !(rule->query = strdup(path + size + 1))))
        return error_memory(err);
    for (char *at = rule->method; *at; at++)
        *at = (char)toupper((unsigned char)*at);

    struct buffer name = {0};
    buffer_printf(&name, "%s %s", rule->method, path);
    rule->text = name.data;
    return name.failed ? error_memory(err) : 0;
}

bool requests_have(const struct requests *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].text, text) == 0)
            return true;
    return false;
}

static bool ends_segment(char c)
{
    return !c || c == '/';
}

/* A "*" of `inner` is matched only by one of `outer`. */
static bool segment_covers(const char *outer, const char *inner)
{
    const char *star = NULL;
    const char *resume = NULL;

    while (!ends_segment(*inner)) {
        if (*outer == '*') {
            star = ++outer;
            resume = inner;
        } else if (*outer == *inner) {
            outer++;
            inner++;
        } else if (star) {
            outer = star;
            inner = ++resume;
        } else {
            return false;
        }
    }
    return ends_segment(outer[strspn(outer, "*")]);
}

/* "**" covers an empty rest only at the top, as in path_matches(). */
static bool path_covers(const char *outer, const char *inner)
{
    const char *const whole = outer;

    while (*outer && *inner && strcmp(outer, inner) != 0) {
        outer++;
        inner++;
        if (strcmp(outer, "**") == 0)
            return *inner != '\0' || outer == whole + 1;
        if (!*inner || strcmp(inner, "**") == 0 || !segment_covers(outer, inner))
            return false;
        outer = strchrnul(outer, '/');
        inner = strchrnul(inner, '/');
    }
    return strcmp(outer, inner) == 0;
}

static bool method_covers(const char *outer, const char *inner, bool keyed)
{
    return strcmp(outer, "*") == 0 || strcmp(outer, inner) == 0 ||
           (!keyed && strcmp(outer, "GET") == 0 && strcmp(inner, REQUESTS_WEBSOCKET) == 0);
}

bool requests_cover(const struct requests *list, const struct request_rule *inner, bool keyed)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct request_rule *rule = &list->items[i];

        if (method_covers(rule->method, inner->method, keyed) &&
            (!rule->query || (inner->query && strcmp(rule->query, inner->query) == 0)) &&
            path_covers(rule->path, inner->path))
            return true;
    }
    return false;
}

void requests_free(struct requests *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].text);
        free(list->items[i].method);
        free(list->items[i].path);
        free(list->items[i].query);
    }
    free(list->items);
    *list = (struct requests){0};
}
