#include "policy/schema.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/quantity.h"
#include "policy/rules.h"
#include "policy/schema_values.h"
#include "yaml/spelling.h"

#include <string.h>

enum {
    DESCRIPTION_BYTES_MAX = 16384,
    SIZE_LEAST = 1 << 20,
    PROCESSES_MAX = 4 << 20, /* the kernel's PID_MAX_LIMIT */
    MILLICPUS_LEAST = 10,    /* the kernel's smallest quota: 1 ms in 100 ms */
    MILLICPUS_MAX = 8192 * 1000,
};

static int read_version(struct reading *reading, const char *text, struct error *err)
{
    (void)reading;
    if (strcmp(text, "1") == 0 || strcmp(text, "1.0") == 0)
        return 0;
    return error_set(err, EINVAL,
                     "version \"%.40s\" is not supported by this version of cordon, which reads "
                     "version %d",
                     text, SCHEMA_VERSION);
}

static int replace(char **field, char *text, struct error *err)
{
    if (!text)
        return error_memory(err);
    free(*field);
    *field = text;
    return 0;
}

/* A name and a description apply only to their own file, so those of an include are ignored. */
static int read_name(struct reading *reading, const char *text, struct error *err)
{
    if (!text[0] || strlen(text) > POLICY_NAME_BYTES_MAX)
        return error_set(err, EINVAL, "a name has from 1 to %d bytes", POLICY_NAME_BYTES_MAX);
    if (reading->included)
        return 0;
    reading->policy->named = true;
    return replace(&reading->policy->name, strdup(text), err);
}

static int read_description(struct reading *reading, const struct node *node, struct error *err)
{
    if (node->kind != NODE_SCALAR || strlen(node->text) > DESCRIPTION_BYTES_MAX)
        return policy_fail(&node->origin, err,
                           "a description is a text of at most %d bytes; put it in quotes",
                           DESCRIPTION_BYTES_MAX);
    return reading->included
               ? 0
               : replace(&reading->policy->description, spelling_trim(node->text), err);
}

static int include_one(struct reading *reading, const char *text, const struct origin *origin,
                       struct error *err)
{
    return reading->include(reading, text, origin, err);
}

static int read_includes(struct reading *reading, const struct node *node, struct error *err)
{
    return table_each(reading, node, include_one, err);
}

/* Audit mode lifts even deny rules, so only the file that was loaded chooses it. */
static int read_mode(struct reading *reading, const char *text, struct error *err)
{
    const int audit = table_choose(text, SCHEMA_WORDS("enforce", "audit"), SCHEMA_WORDS(NULL), err);

    if (audit < 0)
        return audit;
    if (!reading->included) {
        reading->policy->audit = audit;
        reading->policy->has_mode = true;
    } else if (audit && !reading->policy->has_mode) {
        return error_set(err, EINVAL,
                         "an include cannot turn audit mode on; write \"mode: audit\" or \"mode: "
                         "enforce\" in %.300s",
                         reading->policy->shown.items[0]);
    }
    return 0;
}

static int allow_destination(struct reading *reading, const char *text, const struct origin *origin,
                             struct error *err)
{
    return policy_blame(origin, rules_add_net(reading->policy, text, false, origin, err), err);
}

static int read_allowed(struct reading *reading, const struct node *node, struct error *err)
{
    const bool list = node->kind == NODE_LIST;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < (list ? node->count : 1); i++) {
        const struct node *item = list ? node->items[i] : node;
        /* In a list of its own, so that an item which is itself a list is refused. */
        const struct node alone = {.kind = NODE_LIST, .items = &item, .count = 1};

        rc = schema_is_request_rule(item) ? schema_read_request_rule(reading, item, err)
                                          : table_each(reading, &alone, allow_destination, err);
    }
    return rc;
}

static int deny_destination(struct reading *reading, const char *text, const struct origin *origin,
                            struct error *err)
{
    return rules_add_net(reading->policy, text, true, origin, err);
}

static int add_listen(struct reading *reading, const char *text, const struct origin *origin,
                      struct error *err)
{
    (void)origin;
    return rules_add_listen(reading->policy, text, err);
}

static int add_private_name(struct reading *reading, const char *text, const struct origin *origin,
                            struct error *err)
{
    (void)origin;
    return rules_add_private_name(reading->policy, text, err);
}

static const struct key network_keys[] = {
    {"allow", .node = read_allowed},
    {"deny", .words = deny_destination},
    {"listen", .words = add_listen},
    {"private_names", .words = add_private_name},
    {0},
};

static int allow_program(struct reading *reading, const char *text, const struct origin *origin,
                         struct error *err)
{
    return rules_add_program(reading->policy, text,
                             origin->preset ? PROGRAMS_OPTIONAL : PROGRAMS_ALLOWED,
                             &(struct source){*origin, reading->base}, err);
}

static int allow_if_installed(struct reading *reading, const char *text,
                              const struct origin *origin, struct error *err)
{
    return rules_add_program(reading->policy, text, PROGRAMS_OPTIONAL,
                             &(struct source){*origin, reading->base}, err);
}

static int deny_program(struct reading *reading, const char *text, const struct origin *origin,
                        struct error *err)
{
    return rules_add_program(reading->policy, text, PROGRAMS_DENIED,
                             &(struct source){*origin, reading->base}, err);
}

static const struct key exec_keys[] = {
    {"allow", .words = allow_program},
    {"if_installed", .words = allow_if_installed},
    {"deny", .words = deny_program},
    {0},
};

static int read_exec(struct reading *reading, const struct node *node, struct error *err)
{
    if (node->kind != NODE_SCALAR || strcasecmp(node->text, "any") != 0)
        return table_read(reading, node, exec_keys, err);
    return allow_program(reading, node->text, &node->origin, err);
}

static int read_workspace(struct reading *reading, const char *text, struct error *err)
{
    return policy_set_workspace_mode(reading->policy, text, err);
}

static int add_readable(struct reading *reading, const char *text, const struct origin *origin,
                        struct error *err)
{
    return rules_add_path(&reading->policy->read, text, &(struct source){*origin, reading->base},
                          err);
}

static int add_writable(struct reading *reading, const char *text, const struct origin *origin,
                        struct error *err)
{
    return rules_add_path(&reading->policy->write, text, &(struct source){*origin, reading->base},
                          err);
}

static int add_hidden(struct reading *reading, const char *text, const struct origin *origin,
                      struct error *err)
{
    return rules_add_hidden(reading->policy, text, origin, err);
}

static const struct key files_keys[] = {
    {"workspace", .word = read_workspace},
    {"home", .node = schema_read_home},
    {"read", .words = add_readable},
    {"write", .words = add_writable},
    {"hide", .words = add_hidden},
    {"etc", .node = schema_read_etc},
    {0},
};

static int read_clipboard(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &reading->policy->clipboard, err);
}

static const struct key terminal_keys[] = {
    {"clipboard", .word = read_clipboard},
    {0},
};

static int add_agent(struct reading *reading, const char *text, const struct origin *origin,
                     struct error *err)
{
    (void)origin;
    for (enum agent_kind kind = 0; kind < AGENT_KINDS; kind++) {
        if (strcasecmp(text, agent_name(kind)) == 0) {
            reading->policy->agent_hooks[kind] = true;
            return 0;
        }
    }
    return error_set(err, EINVAL, "cordon has no hook for \"%.80s\"; write claude-code or codex",
                     text);
}

static int set_variable(struct reading *reading, const struct node *name, const struct node *value,
                        struct error *err)
{
    if (!value->text)
        return policy_fail(&value->origin, err, "a variable's value is one text; put it in quotes");
    if (!value->quoted && spelling_lookalike(value->text))
        return policy_fail(&value->origin, err, "the value starts with %s",
                           spelling_lookalike(value->text));
    return policy_blame(&name->origin,
                        rules_set_variable(reading->policy, name->text, value->text, err), err);
}

static int read_variables(struct reading *reading, const struct node *node, struct error *err)
{
    if (node->kind == NODE_LIST && node->count == 0)
        return 0;

    int rc = table_check_names(node, "{LANG: C.UTF-8}", err);
    for (size_t i = 0; rc == 0 && i < node->count; i += 2)
        rc = set_variable(reading, node->items[i], node->items[i + 1], err);
    return rc;
}

static int pass_variable(struct reading *reading, const char *text, const struct origin *origin,
                         struct error *err)
{
    (void)origin;
    return rules_pass_variable(reading->policy, text, err);
}

static const struct key env_keys[] = {
    {"set", .node = read_variables},
    {"pass", .words = pass_variable},
    {0},
};

static int fail_range(const char *text, const char *range, struct error *err)
{
    return error_set(err, ERANGE, "\"%.80s\" is out of range; this limit is %s", text, range);
}

static int read_duration(const char *text, uint64_t *time, struct error *err)
{
    const int rc = quantity_parse_duration(text, time, err);

    return rc == 0 && *time < NS_PER_MS ? fail_range(text, "at least 1ms, or left out", err) : rc;
}

static int read_time(struct reading *reading, const char *text, struct error *err)
{
    return read_duration(text, &reading->policy->limits.time, err);
}

static int read_idle(struct reading *reading, const char *text, struct error *err)
{
    return read_duration(text, &reading->policy->limits.idle, err);
}

static int read_size(const char *text, uint64_t *size, struct error *err)
{
    const int rc = quantity_parse_size(text, size, err);

    if (rc == 0 && *size < SIZE_LEAST)
        return fail_range(text, "at least 1M, and a number with no unit counts bytes", err);
    return rc;
}

static int read_memory(struct reading *reading, const char *text, struct error *err)
{
    return read_size(text, &reading->policy->limits.memory, err);
}

static int read_disk(struct reading *reading, const char *text, struct error *err)
{
    return read_size(text, &reading->policy->limits.disk, err);
}

static int read_processes(struct reading *reading, const char *text, struct error *err)
{
    uint64_t count = 0;
    const int rc = quantity_parse_count(text, &count, err);

    if (rc == 0 && (count == 0 || count > PROCESSES_MAX))
        return fail_range(text, "from 1 to 4194304", err);
    reading->policy->limits.processes = (uint32_t)count;
    return rc;
}

static int read_cpu(struct reading *reading, const char *text, struct error *err)
{
    uint64_t millicpus = 0;
    const int rc = quantity_parse_cpus(text, &millicpus, err);

    if (rc == 0 && (millicpus < MILLICPUS_LEAST || millicpus > MILLICPUS_MAX))
        return fail_range(text, "from 0.01 to 8192", err);
    reading->policy->limits.millicpus = (uint32_t)millicpus;
    return rc;
}

static const struct key limits_keys[] = {
    {"time", .word = read_time},
    {"memory", .word = read_memory},
    {"processes", .word = read_processes},
    {"cpu", .word = read_cpu},
    {"disk", .word = read_disk},
    {"idle", .word = read_idle},
    {0},
};

static const struct key policy_keys[] = {
    {"version", .word = read_version, .required = "1"},
    {"mode", .word = read_mode}, /* before the includes, which look at it */
    {"include", .node = read_includes},
    {"name", .word = read_name},
    {"description", .node = read_description},
    {"network", .keys = network_keys},
    {"exec", .node = read_exec},
    {"files", .keys = files_keys},
    {"terminal", .keys = terminal_keys},
    {"agent_hooks", .words = add_agent},
    {"env", .keys = env_keys},
    {"credentials", .node = schema_read_credentials},
    {"limits", .keys = limits_keys},
    {0},
};

int schema_read(struct reading *reading, const struct node *root, struct error *err)
{
    /* The keys of another version would only draw misleading complaints. */
    for (size_t i = 0; root->kind == NODE_MAP && i < root->count; i += 2) {
        const struct node *value = root->items[i + 1];

        if (strcmp(root->items[i]->text ?: "", "version") == 0 && value->kind == NODE_SCALAR &&
            !value->text[strspn(value->text, "0123456789")] &&
            read_version(reading, value->text, err) < 0)
            return policy_blame(&value->origin, -EINVAL, err);
    }
    return table_read(reading, root, policy_keys, err);
}
