/* runc matches keys in any letter case and crun does not, so "Hooks" would mean one thing to cordon
 * and another to the runtime. */
#include "container/spec.h"

#include <string.h>

struct part {
    const char *name;
    json_type type; /* JSON_TRUE stands for either truth value */
    bool required;
    const struct part *within; /* of the object, or of each item; up to a row with no name */
};

#define PARTS(...)                                                                                 \
    .within = (const struct part[])                                                                \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static const struct part process_parts[] = {
    {"env", .type = JSON_ARRAY},
    {"noNewPrivileges", .type = JSON_TRUE},
    {"user", JSON_OBJECT, PARTS({"uid", .type = JSON_INTEGER}, {"gid", .type = JSON_INTEGER})},
    {"capabilities", JSON_OBJECT,
     PARTS({"bounding", .type = JSON_ARRAY}, {"effective", .type = JSON_ARRAY},
           {"permitted", .type = JSON_ARRAY}, {"inheritable", .type = JSON_ARRAY},
           {"ambient", .type = JSON_ARRAY})},
    {0},
};

static const struct part device_parts[] = {
    {"allow", .type = JSON_TRUE},    {"type", .type = JSON_STRING},
    {"access", .type = JSON_STRING}, {"major", .type = JSON_INTEGER},
    {"minor", .type = JSON_INTEGER}, {0},
};

static const struct part seccomp_parts[] = {
    {"defaultAction", JSON_STRING, .required = true},
    {"defaultErrnoRet", .type = JSON_INTEGER},
    {"syscalls", JSON_ARRAY, PARTS({"names", .type = JSON_ARRAY}, {"args", .type = JSON_ARRAY})},
    {0},
};

static const struct part linux_parts[] = {
    {"namespaces", JSON_ARRAY,
     PARTS({"type", JSON_STRING, .required = true}, {"path", .type = JSON_STRING})},
    {"uidMappings", .type = JSON_ARRAY},
    {"gidMappings", .type = JSON_ARRAY},
    {"devices", JSON_ARRAY, .within = device_parts},
    {"resources", JSON_OBJECT, PARTS({"devices", JSON_ARRAY, .within = device_parts})},
    {"seccomp", JSON_OBJECT, .within = seccomp_parts},
    {"maskedPaths", .type = JSON_ARRAY},
    {"readonlyPaths", .type = JSON_ARRAY},
    {0},
};

static const struct part spec_parts[] = {
    {"process", JSON_OBJECT, .within = process_parts, .required = true},
    {"root", JSON_OBJECT,
     PARTS({"path", JSON_STRING, .required = true}, {"readonly", .type = JSON_TRUE}),
     .required = true},
    {"linux", JSON_OBJECT, .within = linux_parts, .required = true},
    {"mounts", JSON_ARRAY,
     PARTS({"destination", JSON_STRING, .required = true}, {"type", .type = JSON_STRING},
           {"source", .type = JSON_STRING}, {"options", .type = JSON_ARRAY})},
    {"hooks", JSON_OBJECT,
     PARTS({"createRuntime", .type = JSON_ARRAY}, {"createContainer", .type = JSON_ARRAY},
           {"startContainer", .type = JSON_ARRAY})},
    {"annotations", .type = JSON_OBJECT},
    {0},
};

static int check_spelling(json_t *object, const char *name, struct error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value)
        if (strcasecmp(key, name) == 0 && strcmp(key, name) != 0)
            return error_set(err, EINVAL, "write \"%s\" as \"%s\"", key, name);
    return 0;
}

static int check_object(json_t *object, const struct part *parts, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables are */
static int check_value(json_t *value, const struct part *part, struct error *err)
{
    int rc = 0;

    if (!value)
        return part->required ? error_set(err, EINVAL, "it is missing") : 0;
    if ((json_is_false(value) ? JSON_TRUE : json_typeof(value)) != part->type)
        return error_set(err, EINVAL, "its value has the wrong type");
    if (part->within && json_is_object(value))
        return check_object(value, part->within, err);
    for (size_t i = 0; rc == 0 && part->within && i < json_array_size(value); i++)
        rc = check_object(json_array_get(value, i), part->within, err);
    return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
static int check_object(json_t *object, const struct part *parts, struct error *err)
{
    if (!json_is_object(object))
        return error_set(err, EINVAL, "expected an object");
    for (const struct part *part = parts; part->name; part++) {
        const int rc = check_spelling(object, part->name, err)
                           ?: check_value(spec_at(object, part->name), part, err);
        if (rc < 0)
            return error_wrap(err, rc, "%s", part->name);
    }
    return 0;
}

int spec_check(json_t *spec, struct error *err)
{
    return check_object(spec, spec_parts, err);
}

int spec_check_process(json_t *process, struct error *err)
{
    return check_object(process, process_parts, err);
}
