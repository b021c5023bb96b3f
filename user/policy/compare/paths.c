/* Programs, files and sockets. Two paths that differ may be one file on the host, so a deny that
 * is gone counts whenever it could have covered anything. */
#include "policy/compare/pass.h"

#include "base/cleanup.h"
#include "policy/rules.h"

#include <fnmatch.h>
#include <string.h>

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE,
};

static bool climbs(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/..")); at++)
        if (!at[3] || at[3] == '/')
            return true;
    return false;
}

static bool holds(const char *outer, const char *path)
{
    size_t size = strlen(outer);

    if (size > 0 && outer[size - 1] == '/')
        size--;
    return strncmp(outer, path, size) == 0 && (!path[size] || path[size] == '/') &&
           !climbs(path + size);
}

/* Below /tmp and the home, a rule means the host's files, which $SESSION/ does not show. */
static bool is_of_session(const char *text)
{
    static const char *const own[] = {"/tmp/", "/var/tmp/", "/dev/shm/", "~/"};

    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        if (strcmp(text, own[i]) == 0)
            return true;
    return holds(RULES_WORKSPACE, text);
}

static bool lists_directory_of(const struct entries *programs, const char *text)
{
    for (size_t i = 0; strchr(text, '/') && i < programs->count; i++) {
        const char *rule = programs->items[i].text;

        if (strcmp(rule, RULES_SESSION) == 0 ? is_of_session(text)
                                             : rule[strlen(rule) - 1] == '/' && holds(rule, text))
            return true;
    }
    return false;
}

/* Whether a session sees the program without a rule. A rule for a program anywhere else also
 * exposes its file, which `any` does not. */
static bool is_seen_anyway(const char *program)
{
    static const char *const places[] = {"/usr", "/bin", "/sbin", "/lib", "$WORKSPACE"};

    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        if (holds(places[i], program))
            return true;
    return !strchr(program, '/');
}

static void compare_allowed_programs(const struct pass *pass)
{
    if (pass->to->exec_any && !pass->from->exec_any)
        compare_gain(pass, "exec", "runs any program");
    for (size_t i = 0; i < pass->to->exec_allow.count; i++) {
        const char *text = pass->to->exec_allow.items[i].text;

        if (policy_lists(&pass->from->exec_allow, text) ||
            (strcmp(text, RULES_WORKSPACE) == 0 &&
             policy_lists(&pass->from->exec_allow, RULES_SESSION)) ||
            (strcmp(text, RULES_SESSION) == 0 && pass->from->exec_any))
            continue;
        if (lists_directory_of(&pass->from->exec_allow, text) ||
            (pass->from->exec_any && is_seen_anyway(text)))
            pass->out->assumed += pass->wider;
        else
            compare_gain(pass, "exec", "runs %s%s",
                         text[strlen(text) - 1] == '/' ? "every program below " : "", text);
    }
}

static void compare_denied_programs(const struct pass *pass)
{
    if (!pass->to->exec_any && pass->to->exec_allow.count == 0)
        return;
    for (size_t i = 0; i < pass->from->exec_deny.count; i++) {
        const char *text = pass->from->exec_deny.items[i].text;

        if (policy_lists(&pass->to->exec_deny, text))
            continue;
        if (lists_directory_of(&pass->to->exec_deny, text))
            pass->out->assumed += pass->wider;
        else
            compare_say(pass, "exec.deny", "%s denies %s", pass->wider ? "no longer" : "now", text);
    }
}

/* The length of the longest entry that holds the path, or 0. */
static size_t nearest(const struct entries *list, const char *path)
{
    size_t best = 0;

    for (size_t i = 0; i < list->count; i++)
        if (holds(list->items[i].text, path) && strlen(list->items[i].text) > best)
            best = strlen(list->items[i].text);
    return best;
}

static enum access access_to(const struct policy *policy, const char *path)
{
    const size_t read = nearest(&policy->read, path);
    const size_t write = nearest(&policy->write, path);

    return read > write ? ACCESS_READ : write ? ACCESS_WRITE : ACCESS_NONE;
}

static void compare_exposed(const struct pass *pass, const struct entries *had,
                            const struct entries *has, enum access access)
{
    const bool write = access == ACCESS_WRITE;

    for (size_t i = 0; i < has->count; i++) {
        const char *path = has->items[i].text;

        if (access_to(pass->from, path) < access)
            compare_gain(pass, write ? "files.write" : "files.read", "%s %s",
                         write ? "writes" : "reads", path);
        else if (!policy_lists(had, path))
            pass->out->assumed += pass->wider;
    }
}

/* "~/a", "./a" and "/home/me/a" may be one place. */
static bool may_be_written(const struct policy *policy, const char *path)
{
    for (size_t i = 0; i < policy->write.count; i++) {
        const char *outer = policy->write.items[i].text;

        if (outer[0] != path[0] || climbs(outer) || climbs(path))
            return true;
    }
    return policy->workspace == WORKSPACE_DIRECT;
}

/* A `read` rule below a writable path makes that part read-only. */
static void compare_kept_read_only(const struct pass *pass)
{
    for (size_t i = 0; i < pass->from->read.count; i++) {
        const char *path = pass->from->read.items[i].text;

        if (access_to(pass->from, path) != ACCESS_READ || policy_lists(&pass->to->write, path))
            continue;
        const enum access access = access_to(pass->to, path);
        if (access == ACCESS_WRITE)
            compare_gain(pass, "files.write", "writes %s", path);
        else if (pass->wider && access == ACCESS_NONE && may_be_written(pass->to, path))
            compare_say(pass, "files.read",
                        "no longer keeps %s read-only, should it lie in a writable place", path);
        else if (!policy_lists(&pass->to->read, path) && pass->to->write.count > 0)
            pass->out->assumed += pass->wider;
    }
}

static bool hides(const char *outer, const char *pattern)
{
    if (strcmp(outer, pattern) == 0)
        return true;
    /* Below the top, a pattern may pass through a link that a wildcard would not follow. */
    if (strchr(pattern, '/'))
        return false;
    if (strncmp(outer, "**/", 3) == 0)
        outer += 3;
    return strcmp(outer, pattern) == 0 ||
           (!strpbrk(pattern, "*?[\\") && fnmatch(outer, pattern, FNM_PATHNAME) == 0);
}

static void compare_hidden(const struct pass *pass)
{
    for (size_t i = 0; i < pass->from->hide.count; i++) {
        const char *pattern = pass->from->hide.items[i].text;
        bool hidden = false;

        for (size_t k = 0; !hidden && k < pass->to->hide.count; k++)
            hidden = hides(pass->to->hide.items[k].text, pattern);
        if (!hidden && nearest(&pass->to->hide, pattern))
            pass->out->assumed += pass->wider;
        else if (!hidden)
            compare_say(pass, "files.hide", "%s hides %s", pass->wider ? "no longer" : "now",
                        pattern);
    }
}

/* A NULL path is any. */
static bool has_socket_rule(const struct policy *policy, bool deny, const char *path)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (to->kind == DESTINATION_UNIX && policy->net[i].deny == deny &&
            (!path || (deny ? holds(to->name, path) : strcmp(to->name, path) == 0)))
            return true;
    }
    return false;
}

static void compare_sockets(const struct pass *pass)
{
    const struct policy *to = pass->to;
    const bool sees_some = has_socket_rule(to, false, NULL) || to->read.count > 0 ||
                           to->write.count > 0 || to->workspace == WORKSPACE_DIRECT;

    for (size_t i = 0; i < to->net_count; i++) {
        const struct net_rule *rule = &to->net[i];

        if (rule->destination.kind == DESTINATION_UNIX && !rule->deny &&
            !has_socket_rule(pass->from, false, rule->destination.name))
            compare_gain(pass, "network", "reaches %s", rule->text);
    }
    for (size_t i = 0; sees_some && i < pass->from->net_count; i++) {
        const struct net_rule *rule = &pass->from->net[i];

        if (rule->destination.kind == DESTINATION_UNIX && rule->deny &&
            !has_socket_rule(to, true, rule->destination.name))
            compare_say(pass, "network", "%s denies %s", pass->wider ? "no longer" : "now",
                        rule->text);
    }
}

void compare_paths(const struct pass *pass)
{
    compare_sockets(pass);
    compare_allowed_programs(pass);
    compare_denied_programs(pass);
    compare_exposed(pass, &pass->from->read, &pass->to->read, ACCESS_READ);
    compare_exposed(pass, &pass->from->write, &pass->to->write, ACCESS_WRITE);
    compare_kept_read_only(pass);
    compare_hidden(pass);
}
