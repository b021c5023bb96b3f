/* A line names only one rule, from the version of the policy that its session had. So each decision
 * is also matched against every rule of the present version, and in any doubt the rule is kept. */
#include "review/usage/use.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "plan/resolve.h"
#include "plan/shebang.h"
#include "policy/brokered.h"
#include "policy/match.h"

#include <fnmatch.h>
#include <string.h>

enum {
    SEEN_MAX = 16384,
    SEEN_KEY_BYTES = 1024,
    EFFORT_MAX = 200 * 1000 * 1000, /* a few seconds */
};

struct decision {
    const char *rule, *host, *path;
    struct address address;
    bool has_address, exec, lookup;
    uint8_t protocol;
    uint16_t port;
};

static int add_rule(struct quarter_use *use, struct quarter_rule rule, struct error *err)
{
    struct quarter_rule *slot = array_push(&use->rules, &use->count, sizeof(*slot));

    if (!slot)
        return error_memory(err);
    *slot = rule;
    return 0;
}

static int find_file(const struct request *request, const struct policy *policy,
                     struct quarter_rule *rule, struct error *err)
{
    cleanup_free char *found = NULL;
    char path[PATH_MAX];
    struct error absent;

    if (rule->text[0] == '$' || policy_locate(policy, request, rule->text, path) < 0 ||
        resolve_command_for(policy, request, path, &found, &absent) < 0)
        return 0;

    const int rc = caller_enter(&request->caller, err);
    if (rc < 0)
        return rc;
    rule->file = realpath(found, NULL);
    caller_leave(&request->caller);
    return 0;
}

int quarter_use_open(struct quarter_use *use, const struct request *request,
                     const struct policy *policy, struct error *err)
{
    *use = (struct quarter_use){.policy = policy, .seen = json_object()};

    int rc = use->seen ? 0 : error_memory(err);
    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        const struct net_rule *net = &policy->net[i];

        if (!net->deny)
            rc = add_rule(use, (struct quarter_rule){net->text, &net->origin, .net = net}, err);
    }
    for (size_t i = 0; rc == 0 && i < policy->exec_allow.count; i++) {
        const struct entry *entry = &policy->exec_allow.items[i];

        rc = add_rule(use, (struct quarter_rule){entry->text, .origin = &entry->origin}, err)
                 ?: find_file(request, policy, &use->rules[use->count - 1], err);
    }
    return rc;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static bool is_directory(const struct quarter_rule *rule)
{
    return !rule->net && !*last_name(rule->text);
}

/* By its name too, since the record may be another machine's. */
static bool covers_program(const struct quarter_rule *rule, const char *path)
{
    if (rule->net || !*path)
        return false;
    return (rule->file && path_is_within(path, rule->file)) ||
           strcmp(last_name(rule->text), last_name(path)) == 0;
}

static bool covers(const struct quarter_rule *rule, const struct decision *decision)
{
    if (decision->exec)
        return covers_program(rule, decision->path);

    struct net_rule net = *rule->net;
    const struct policy alone = {.net = &net, .net_count = 1};
    if (decision->lookup) {
        net.destination.protocols = PROTOCOL_TCP;
        net.destination.port_low = net.destination.port_high = PORT_HTTPS;
        return match_name(&alone, decision->host, IPPROTO_TCP, PORT_HTTPS).allowed;
    }
    return match_name(&alone, decision->host, decision->protocol, decision->port).allowed ||
           (decision->has_address &&
            match_address(&alone, &decision->address, decision->protocol, decision->port).allowed);
}

static void raise_need(struct quarter_rule *rule, enum quarter_need need)
{
    rule->need = need > rule->need ? need : rule->need;
}

static void compare(struct quarter_use *use, const struct decision *decision)
{
    bool credited = false;

    for (size_t i = 0; i < use->count; i++) {
        struct quarter_rule *rule = &use->rules[i];

        if (decision->exec == !rule->net && strcmp(rule->text, decision->rule) == 0) {
            raise_need(rule, decision->lookup ? QUARTER_LOOKED_UP : QUARTER_USED);
            credited = true;
        }
    }

    const enum quarter_need need = decision->lookup ? QUARTER_LOOKED_UP
                                   : credited       ? QUARTER_SHADOWED
                                                    : QUARTER_USED;
    for (size_t i = 0; !(decision->lookup && credited) && i < use->count; i++) {
        struct quarter_rule *rule = &use->rules[i];

        if (decision->exec == !rule->net && rule->need < need && covers(rule, decision))
            rule->need = need;
    }
}

/* Whether this decision was seen recently. Forgetting one only costs time. */
static bool is_repeat(struct quarter_use *use, const json_t *line, const struct decision *decision)
{
    char key[SEEN_KEY_BYTES];
    const int size = snprintf(key, sizeof(key), "%d%d %u %u %s\xff%s\xff%s\xff%s", decision->exec,
                              decision->lookup, decision->protocol, decision->port, decision->rule,
                              decision->host, decision->path, line_text(line, "address"));

    if (size >= (int)sizeof(key))
        return false;
    if (json_object_get(use->seen, key))
        return true;
    if (json_object_size(use->seen) == SEEN_MAX)
        json_object_clear(use->seen);
    json_object_set_new_nocheck(use->seen, key, json_true());
    return false;
}

void quarter_use_note(struct quarter_use *use, const json_t *line)
{
    const bool exec = line_is(line, "exec"), http = line_is(line, "http");
    struct decision decision = {
        .rule = http ? "" : line_text(line, "rule"),
        .host = line_text(line, "host"),
        .path = exec ? line_text(line, "path") : "",
        .exec = exec,
        .lookup = line_is(line, "dns"),
        .protocol = strcmp(line_text(line, "protocol"), "udp") == 0 ? IPPROTO_UDP : IPPROTO_TCP,
        .port = (uint16_t)json_integer_value(json_object_get(line, "port")),
    };

    if (line_is(line, "credential") || strcmp(line_text(line, "reason"), "own-loopback") == 0 ||
        is_repeat(use, line, &decision))
        return;
    decision.has_address = address_parse(line_text(line, "address"), &decision.address) == 0;
    use->effort += use->count;
    use->exhausted = use->effort > EFFORT_MAX;
    if (!use->exhausted)
        compare(use, &decision);
}

static void keep_interpreters_of(struct quarter_use *use, const char *script)
{
    struct shebang line;

    if (!shebang_read(script, &line))
        return;

    cleanup_free char *file = realpath(line.interpreter, NULL);
    for (size_t i = 0; i < use->count; i++) {
        struct quarter_rule *rule = &use->rules[i];

        if (covers_program(rule, line.interpreter) || covers_program(rule, line.program) ||
            covers_program(rule, file ?: ""))
            raise_need(rule, QUARTER_INTERPRETER);
    }
}

/* For scripts that cannot be read here: those of a declared directory, or of another machine. */
static void keep_usual_interpreters(struct quarter_use *use)
{
    static const char *const usual[] = {"env",   "sh",    "?sh",  "??sh", "python*", "perl*",
                                        "ruby*", "node*", "php*", "lua*", "*awk",    "Rscript"};

    for (size_t i = 0; i < use->count; i++)
        for (size_t k = 0; !use->rules[i].net && k < ARRAY_SIZE(usual); k++)
            if (fnmatch(usual[k], last_name(use->rules[i].text), 0) == 0 &&
                strcmp(last_name(use->rules[i].text), "ssh") != 0)
                raise_need(&use->rules[i], QUARTER_INTERPRETER);
}

/* A lookup is credited to the name's first rule, whichever port was then used. */
static bool is_looked_up_by_another(const struct quarter_use *use, const struct quarter_rule *rule)
{
    const struct decision lookup = {.host = rule->net->destination.name, .lookup = true};

    for (size_t i = 0; rule->net->destination.kind == DESTINATION_NAME && i < use->count; i++)
        if (use->rules[i].net && use->rules[i].need == QUARTER_USED &&
            covers(&use->rules[i], &lookup))
            return true;
    return false;
}

static const char *why_kept(const struct quarter_use *use, const struct quarter_rule *rule)
{
    const struct destination *to = rule->net ? &rule->net->destination : NULL;

    if (rule->need == QUARTER_SHADOWED)
        return "it covers what the record credits to another rule; one of the two may be enough";
    if (rule->need == QUARTER_INTERPRETER)
        return "it may be the interpreter of a script that ran";
    if (to && rule->need == QUARTER_LOOKED_UP && !is_looked_up_by_another(use, rule))
        return "the name was looked up, but never connected to";
    if (to && to->kind == DESTINATION_UNIX)
        return "not every engine records the use of a socket";
    if (to && to->kind == DESTINATION_NAME && brokered_has(use->policy, to->name, to->port_low))
        return "its requests go through the broker";
    if (is_directory(rule))
        return "a directory also lets libraries be loaded, which is not recorded";
    if (rule->origin->preset)
        return "it comes from a preset";
    if (strcmp(rule->origin->file, use->policy->shown.count ? use->policy->shown.items[0] : "") !=
        0)
        return "it comes from an included file, which other policies may share";
    return NULL;
}

void quarter_use_finish(struct quarter_use *use)
{
    bool unread = false;

    for (size_t i = 0; i < use->count; i++) {
        const struct quarter_rule *rule = &use->rules[i];

        if (rule->net || rule->need < QUARTER_SHADOWED)
            continue;
        if (rule->file && !is_directory(rule))
            keep_interpreters_of(use, rule->file);
        else
            unread = true;
    }
    if (unread)
        keep_usual_interpreters(use);
    for (size_t i = 0; i < use->count; i++)
        if (use->rules[i].need != QUARTER_USED)
            use->rules[i].kept = why_kept(use, &use->rules[i]);
}

bool quarter_use_is_spare(const struct quarter_rule *rule)
{
    return rule->need != QUARTER_USED && !rule->kept;
}

void quarter_use_free(struct quarter_use *use)
{
    for (size_t i = 0; i < use->count; i++)
        free(use->rules[i].file);
    free(use->rules);
    json_decref(use->seen);
}
