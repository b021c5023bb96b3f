#include "policy/rules.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/destination.h"
#include "policy/hostname.h"
#include "yaml/spelling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* execve() takes no string longer than 128 KiB. */
enum {
    VARIABLE_MAX = 128 * 1024 - 1
};

static int check_room(size_t count, size_t most, const char *what, struct error *err)
{
    if (count < most)
        return 0;
    return error_set(err, E2BIG, "more than %zu %s, which is the limit", most, what);
}

int rules_add_net(struct policy *policy, const char *text, bool deny, const struct origin *origin,
                  struct error *err)
{
    const enum destination_use use = deny ? DESTINATION_TO_DENY : DESTINATION_TO_ALLOW;
    cleanup(destination_free) struct destination destination = {0};
    cleanup(buffer_free) struct buffer canonical = {0};
    int rc = check_room(policy->net_count, POLICY_NET_RULES_MAX, "network rules", err);

    if (rc < 0 || (rc = destination_parse(text, use, &destination, err)) < 0)
        return rc;
    destination_format(&destination, use, &canonical);

    struct net_rule *rule =
        canonical.failed ? NULL : array_push(&policy->net, &policy->net_count, sizeof(*rule));
    if (!rule)
        return error_memory(err);
    *rule = (struct net_rule){destination, deny, .text = take_pointer(&canonical.data),
                              .origin = *origin};
    destination.name = NULL;
    return 0;
}

int rules_add_listen(struct policy *policy, const char *text, struct error *err)
{
    uint16_t port;

    if (strncasecmp(text, "udp:", 4) == 0 || strcasestr(text, "/udp"))
        return error_set(err, EINVAL, "\"%.80s\": only TCP ports can be listed", text);
    int rc = destination_parse_port(text, &port, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < policy->listen_count; i++)
        if (policy->listen[i] == port)
            return 0;
    rc = check_room(policy->listen_count, POLICY_LIST_MAX, "ports", err);
    if (rc < 0)
        return rc;

    uint16_t *slot = array_push(&policy->listen, &policy->listen_count, sizeof(*slot));
    if (!slot)
        return error_memory(err);
    *slot = port;
    return 0;
}

int rules_add_word(struct strings *list, const char *word, struct error *err)
{
    if (strings_contain(list, word))
        return 0;
    const int rc = check_room(list->count, POLICY_LIST_MAX, "items in this list", err);
    if (rc < 0)
        return rc;
    return strings_add(list, word) < 0 ? error_memory(err) : 0;
}

int rules_add_private_name(struct policy *policy, const char *text, struct error *err)
{
    char name[HOSTNAME_SIZE];

    if (spelling_check(text, err) < 0 ||
        hostname_parse(strncmp(text, "*.", 2) == 0 ? text + 2 : text, name, err) < 0)
        return error_wrap(err, -EINVAL, "\"%.200s\"", text);
    return rules_add_word(&policy->private_names, name, err);
}

/* What follows `first` if that is the path's whole first component, or NULL. */
static const char *after_component(const char *path, const char *first)
{
    const size_t size = strlen(first);

    return strncmp(path, first, size) == 0 && (!path[size] || path[size] == '/') ? path + size
                                                                                 : NULL;
}

/* What a path starts at, as a policy spells it; `*rest` is what follows. NULL if unknown. */
static const char *find_anchor(const char *text, const char *base, const char **rest)
{
    static const char *const anchors[][2] = {
        {"~", "~/"},
        {"$HOME", "~/"},
        {"${HOME}", "~/"},
        {"$WORKSPACE", RULES_WORKSPACE},
        {"${WORKSPACE}", RULES_WORKSPACE},
    };

    for (size_t i = 0; i < ARRAY_SIZE(anchors); i++)
        if ((*rest = after_component(text, anchors[i][0])))
            return anchors[i][1];
    *rest = text;
    if (text[0] == '~' || text[0] == '$')
        return NULL;
    return text[0] == '/' ? "" : base[0] ? base : "./";
}

/* The rule for several directories with which `text` starts, or NULL; `*rest` is what follows. */
static const char *find_group(const char *text, const char **rest)
{
    static const char *const groups[][2] = {
        {"$SESSION", RULES_SESSION},
        {"${SESSION}", RULES_SESSION},
        {"$TOOLCHAINS", RULES_TOOLCHAINS},
        {"${TOOLCHAINS}", RULES_TOOLCHAINS},
    };

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        const char *after = after_component(text, groups[i][0]);

        if (after) {
            *rest = after;
            return groups[i][1];
        }
    }
    return NULL;
}

int rules_spell_path(const char *text, const char *base, char out[PATH_MAX], struct error *err)
{
    const char *rest;
    const char *anchor = find_anchor(text, base, &rest);

    if (!text[0])
        return error_set(err, EINVAL, "the path is empty");
    if (find_group(text, &rest))
        return error_set(err, EINVAL,
                         "\"%.200s\": %s stands for several directories, so it can only be a whole "
                         "program rule",
                         text, find_group(text, &rest));
    if (!anchor)
        return error_set(err, EINVAL,
                         "\"%.200s\": only ~ and $WORKSPACE are expanded; write the path in full",
                         text);
    if (path_format(out, "%s%s", anchor, rest) < 0)
        return error_set(err, ENAMETOOLONG, "\"%.80s...\": a path has at most %d bytes", text,
                         PATH_MAX - 1);
    spelling_tidy_path(out);
    return 0;
}

static int push_entry(struct entries *list, const char *text, const struct origin *origin,
                      bool optional, struct error *err)
{
    cleanup_free char *copy = strdup(text);
    struct entry *entry = copy ? array_push(&list->items, &list->count, sizeof(*entry)) : NULL;

    if (!entry)
        return error_memory(err);
    *entry = (struct entry){take_pointer(&copy), *origin, optional};
    return 0;
}

static bool is_program_name(const char *text)
{
    return text[0] && !strchr(text, '/') && text[0] != '~' && text[0] != '$' &&
           strcmp(text, ".") != 0 && strcmp(text, "..") != 0;
}

int rules_add_program(struct policy *policy, const char *text, enum program_list list,
                      const struct source *source, struct error *err)
{
    char spelled[PATH_MAX] = "";
    const char *rest = "";
    const char *group = find_group(text, &rest);
    int rc = check_room(policy->exec_allow.count + policy->exec_deny.count, POLICY_PROGRAMS_MAX,
                        "program rules", err);

    if (strcasecmp(text, "any") == 0) {
        if (list == PROGRAMS_DENIED)
            return error_set(err, EINVAL,
                             "\"any\" cannot be denied; whatever is not allowed is denied already");
        policy->exec_any = true;
        policy->exec_any_origin = source->origin;
        return 0;
    }
    if (rc < 0)
        return rc;
    /* Denied programs need not exist, so nothing later would notice a slip in one. */
    if (list == PROGRAMS_DENIED && strpbrk(text, strchr(text, '/') ? "*?" : "*? ,"))
        return error_set(err, EINVAL,
                         "\"%.200s\": a rule names one program or one directory, with no "
                         "pattern or argument; write several as a list, [A, B]",
                         text);
    if (group && !rest[strspn(rest, "/")])
        rc = path_format(spelled, "%s", group);
    else if (!is_program_name(text))
        rc = rules_spell_path(text, source->base, spelled, err);
    else if (strlen(text) > NAME_MAX)
        rc = error_set(err, ENAMETOOLONG, "\"%.80s...\": a name has at most %d bytes", text,
                       NAME_MAX);
    else
        rc = path_format(spelled, "%s", text);
    if (rc < 0)
        return rc;
    return push_entry(list == PROGRAMS_DENIED ? &policy->exec_deny : &policy->exec_allow, spelled,
                      &source->origin, list == PROGRAMS_OPTIONAL, err);
}

static void drop_final_slash(char *path)
{
    const size_t size = strlen(path);

    if (size > 1 && path[size - 1] == '/')
        path[size - 1] = '\0';
}

int rules_add_path(struct entries *list, const char *text, const struct source *source,
                   struct error *err)
{
    char spelled[PATH_MAX] = "";
    int rc = check_room(list->count, POLICY_LIST_MAX, "paths in this list", err);

    if (rc < 0 || (rc = rules_spell_path(text, source->base, spelled, err)) < 0)
        return rc;
    if (spelled[0] == '$')
        return error_set(err, EINVAL,
                         "\"%.200s\": the workspace needs no rule; files.workspace says whether "
                         "it can be written",
                         text);
    drop_final_slash(spelled);
    return push_entry(list, spelled, &source->origin, false, err);
}

int rules_add_hidden(struct policy *policy, const char *text, const struct origin *origin,
                     struct error *err)
{
    char path[PATH_MAX] = "./";
    int rc = check_room(policy->hide.count, POLICY_LIST_MAX, "patterns", err);

    if (rc < 0 || (rc = rules_spell_path(text, "", path, err)) < 0)
        return rc;
    if (path[0] == '/' || path[0] == '~' || strstr(path, "/../") ||
        strcmp(strrchr(path, '/'), "/..") == 0)
        return error_set(err, EINVAL,
                         "\"%.200s\": a pattern starts at the workspace and stays inside it, as "
                         ".env and \"**/*.pem\" do; the rest of the host is hidden already",
                         text);

    const char *pattern = strchr(path, '/') + 1;
    if (!pattern[0] || strchr("!~$", pattern[0]))
        return error_set(
            err, EINVAL,
            "\"%.200s\": a pattern names something in the workspace to hide, and "
            "makes no exception; put \\ before a first !, ~ or $ that is part of a name",
            text);
    return push_entry(&policy->hide, pattern, origin, false, err);
}

int rules_check_variable(const char *name, struct error *err)
{
    size_t size = 0;

    while (isalnum((unsigned char)name[size]) || name[size] == '_')
        size++;
    if (size == 0 || size > NAME_MAX || name[size] || isdigit((unsigned char)name[0]))
        return error_set(err, EINVAL,
                         "\"%.*s%s\" is not the name of a variable; use up to %d letters, digits "
                         "and \"_\", with no digit first",
                         (int)strnlen(name, MIN(strcspn(name, "="), 80)), name,
                         strchr(name, '=') ? "=..." : "", NAME_MAX);
    if (strcmp(name, "CORDON_SESSION") == 0)
        return error_set(err, EINVAL, "cordon sets CORDON_SESSION itself; remove it");
    return 0;
}

int rules_set_variable(struct policy *policy, const char *name, const char *value,
                       struct error *err)
{
    struct strings *list = &policy->env_set;
    const size_t size = strlen(name);
    int rc = rules_check_variable(name, err);

    if (rc < 0)
        return rc;
    if (size + 1 + strlen(value) > VARIABLE_MAX)
        return error_set(err, E2BIG, "%s is longer than %d bytes, which is the limit", name,
                         VARIABLE_MAX);
    for (size_t i = 0; i < list->count; i++) {
        if (strncmp(list->items[i], name, size) == 0 && list->items[i][size] == '=') {
            free(list->items[i]);
            memmove(&list->items[i], &list->items[i + 1], (list->count-- - i) * sizeof(char *));
            break;
        }
    }
    rc = check_room(list->count, POLICY_LIST_MAX, "variables", err);
    if (rc < 0)
        return rc;
    return strings_addf(list, "%s=%s", name, value) < 0 ? error_memory(err) : 0;
}

int rules_set_assignment(struct policy *policy, const char *assignment, struct error *err)
{
    const char *equals = strchr(assignment, '=');

    if (!equals)
        return error_set(err, EINVAL, "\"%.80s\" has no value; write NAME=VALUE", assignment);
    cleanup_free char *name = strndup(assignment, (size_t)(equals - assignment));
    return name ? rules_set_variable(policy, name, equals + 1, err) : error_memory(err);
}

int rules_pass_variable(struct policy *policy, const char *name, struct error *err)
{
    const int rc = rules_check_variable(name, err);

    /* Every session has a PATH already, made from the caller's. */
    if (rc < 0 || strcmp(name, "PATH") == 0)
        return rc;
    return rules_add_word(&policy->env_pass, name, err);
}
