#include "audit/who.h"

#include "audit/line.h"

#include <stdio.h>
#include <string.h>

void who_free(struct who *who)
{
    strings_free(&who->labels);
}

bool who_is_anyone(const struct who *who)
{
    return !who->name && !who->user && !who->policy && who->labels.count == 0;
}

const char *who_name(const json_t *start)
{
    return json_string_value(json_object_get(start, "name"))
               ?: json_string_value(json_object_get(start, "container"));
}

static bool is_user(const json_t *start, const char *user)
{
    const json_t *uid = json_object_get(start, "uid");
    char number[32];

    snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(uid));
    return strcmp(line_text(start, "user"), user) == 0 || (uid && strcmp(number, user) == 0);
}

static bool has_label(const json_t *start, const char *label)
{
    const size_t key_size = strcspn(label, "=");
    const char *value =
        json_string_value(json_object_getn(json_object_get(start, "labels"), label, key_size));

    return value && (!label[key_size] || strcmp(value, label + key_size + 1) == 0);
}

bool who_matches(const struct who *who, const json_t *start)
{
    for (size_t i = 0; i < who->labels.count; i++)
        if (!has_label(start, who->labels.items[i]))
            return false;
    return (!who->name || (who_name(start) && strcmp(who_name(start), who->name) == 0)) &&
           (!who->user || (start && is_user(start, who->user))) &&
           (!who->policy || (start && strcmp(line_text(start, "policy"), who->policy) == 0));
}

void who_each_label(const json_t *start,
                    void (*each)(void *context, const char *key, const char *value), void *context)
{
    const char *key;
    json_t *value;

    json_object_foreach(json_object_get(start, "labels"), key, value)
        each(context, key, json_string_value(value) ?: "");
}
