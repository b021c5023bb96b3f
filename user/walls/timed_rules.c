/* Deadlines are counted from the boot, which the live directory does not outlast. */
#include "walls/timed_rules.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"
#include "base/text_json.h"

#include <jansson.h>
#include <string.h>

#define TERMS_FILE "terms.json"

enum {
    TERMS_VERSION = 1,
    TERMS_BYTES_MAX = 64 << 20
};

int timed_rules_add(struct timed_rules *rules, struct timed_rule rule, struct error *err)
{
    cleanup_free char *path = rule.path ? strdup(rule.path) : NULL;
    cleanup_free char *user = strdup(rule.user);
    struct timed_rule *slot = user && (path || !rule.path)
                                  ? array_push(&rules->items, &rules->count, sizeof(*slot))
                                  : NULL;

    if (!slot)
        return error_memory(err);
    *slot = rule;
    slot->path = take_pointer(&path);
    slot->user = take_pointer(&user);
    return 0;
}

bool timed_rules_have(const struct timed_rules *rules, size_t index)
{
    for (size_t i = 0; i < rules->count; i++)
        if (!rules->items[i].path && rules->items[i].kind != GRANT_ALLOW_LISTEN &&
            rules->items[i].rule == index)
            return true;
    return false;
}

static json_t *pack(const struct timed_rule *rule)
{
    const struct file_identity *file = &rule->file;
    json_t *packed =
        json_pack("{si sb sI sI s[IIII] so}", "kind", rule->kind, "over", rule->over, "deadline",
                  (json_int_t)rule->deadline, "rule", (json_int_t)rule->rule, "file",
                  (json_int_t)file->inode, (json_int_t)file->number, (json_int_t)file->device,
                  (json_int_t)file->generation, "user", text_json(rule->user));

    if (rule->path && json_object_set_new(packed, "path", text_json(rule->path)) < 0)
        json_decref(take_pointer(&packed));
    return packed;
}

int timed_rules_write(const struct timed_rules *rules, int live, struct error *err)
{
    cleanup(json_decrefp) json_t *stored = json_pack("{si s[]}", "version", TERMS_VERSION, "terms");

    for (size_t i = 0; i < rules->count; i++)
        if (json_array_append_new(json_object_get(stored, "terms"), pack(&rules->items[i])) < 0)
            return error_memory(err);

    cleanup_free char *text = json_dumps(stored, JSON_COMPACT);
    if (!text)
        return error_memory(err);

    const int rc = replace_file(live, TERMS_FILE, 0600, text);
    return rc < 0 ? error_code(err, rc, "cannot write " TERMS_FILE) : 0;
}

static int unpack(struct timed_rules *rules, json_t *stored, struct error *err)
{
    struct timed_rule rule = {0};
    json_int_t deadline;
    json_int_t index;
    json_int_t file[4];
    json_error_t why;
    int kind;
    int over;

    if (json_unpack_ex(stored, &why, 0, "{si sb sI sI s[IIII] ss s?s}", "kind", &kind, "over",
                       &over, "deadline", &deadline, "rule", &index, "file", &file[0], &file[1],
                       &file[2], &file[3], "user", &rule.user, "path", &rule.path) < 0)
        return error_set(err, EPROTO, TERMS_FILE " is damaged: %s", why.text);
    rule.kind = (enum grant_kind)kind;
    rule.over = over;
    rule.deadline = (uint64_t)deadline;
    rule.rule = (uint32_t)index;
    rule.file = (struct file_identity){(uint64_t)file[0], (uint64_t)file[1], (uint32_t)file[2],
                                       (uint32_t)file[3]};
    return timed_rules_add(rules, rule, err);
}

int timed_rules_read(struct timed_rules *rules, int live, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int fd = file_open_regular(live, TERMS_FILE);
    int rc = fd < 0 ? fd : file_read_fd(fd, TERMS_BYTES_MAX, &text);

    if (rc < 0)
        return rc == -ENOENT ? 0 : error_code(err, rc, "cannot read " TERMS_FILE);

    cleanup(json_decrefp) json_t *stored = json_loads(buffer_text(&text), 0, NULL);
    const json_t *list = json_object_get(stored, "terms");
    if (json_integer_value(json_object_get(stored, "version")) != TERMS_VERSION ||
        !json_is_array(list))
        return error_set(err, EPROTO, TERMS_FILE " is damaged, or of a later version of cordon");
    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
        rc = unpack(rules, json_array_get(list, i), err);
    return rc;
}

void timed_rules_free(struct timed_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].path);
        free(rules->items[i].user);
    }
    free(take_pointer(&rules->items));
    rules->count = 0;
}
