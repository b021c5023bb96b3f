#include "attach/lookup.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "plan/inside.h"
#include "plan/trail.h"
#include "walls/injected.h"

#include <string.h>

enum finding_kind {
    FOUND_ALLOWED, /* `number` is the rule's place in its list, in these three */
    FOUND_DENIED,
    FOUND_SOCKET,
    FOUND_NOTE,
    FOUND_CLOSED, /* a directory that the reader may not enter; `number` is its owner */
};

/* What the reader sends, any number of times. */
struct finding {
    uint32_t kind;
    uint32_t number;
    uint32_t directory;
    uint32_t writable;
    char text[PATH_MAX];
};

struct question {
    const struct policy *policy;
    const struct request *request;
    const char *search_path;
};

static void tell(struct buffer *out, struct finding finding, const char *text)
{
    snprintf(finding.text, sizeof(finding.text), "%s", text);
    buffer_add(out, &finding, sizeof(finding));
}

/* Returns whether a directory on the way to `path` is closed, and then tells which. */
static bool tell_closed(struct buffer *out, const char *path, size_t size)
{
    char part[PATH_MAX];
    struct stat status;

    if (path[0] != '/' || path_format(part, "%.*s/.", (int)size, path) < 0 ||
        stat(part, &status) == 0 || errno != EACCES)
        return false;
    while (stat(part, &status) < 0 && strcmp(part, "/") != 0)
        trail_go_up(part);
    tell(out, (struct finding){FOUND_CLOSED, .number = status.st_uid}, part);
    return true;
}

static bool tell_closed_rule(struct buffer *out, const struct entries *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (tell_closed(out, rules->items[i].text, strlen(rules->items[i].text)))
            return true;
    return false;
}

static int find_closed(void *context, struct buffer *out, struct error *err)
{
    const struct question *question = context;

    (void)err;
    if (tell_closed_rule(out, &question->policy->exec_deny) ||
        tell_closed_rule(out, &question->policy->exec_allow))
        return 1;
    for (const char *at = question->search_path ?: ""; *at; at += *at == ':') {
        const size_t size = strcspn(at, ":");

        if (tell_closed(out, at, size))
            return 1;
        at += size;
    }
    return 0;
}

static void tell_all(const struct policy *policy, const struct resolution *found,
                     const struct strings *notes, struct buffer *out)
{
    for (size_t i = 0; i < found->program_count; i++) {
        const struct program *program = &found->programs[i];
        const struct entries *rules = program->deny ? &policy->exec_deny : &policy->exec_allow;

        tell(out,
             (struct finding){program->deny ? FOUND_DENIED : FOUND_ALLOWED,
                              (uint32_t)(program->rule - rules->items), program->directory,
                              .writable = program->writable},
             program->path);
    }
    for (size_t i = 0; i < found->exposure_count; i++) {
        uint32_t rule = 0;

        while (policy->net[rule].destination.kind != DESTINATION_UNIX ||
               strcmp(policy->net[rule].destination.name, found->exposures[i].path) != 0)
            rule++;
        tell(out, (struct finding){FOUND_SOCKET, .number = rule}, found->exposures[i].source);
    }
    for (size_t i = 0; i < notes->count; i++)
        tell(out, (struct finding){.kind = FOUND_NOTE}, notes->items[i]);
}

static int find_all(void *context, struct buffer *out, struct error *err)
{
    const struct question *question = context;
    cleanup(resolution_free) struct resolution found = {0};
    cleanup(strings_free) struct strings notes = {0};
    const int rc = inside_resolve(question->policy, question->request, question->search_path,
                                  &found, &notes, err);

    if (rc == 0)
        tell_all(question->policy, &found, &notes, out);
    return rc;
}

static int find_unless_closed(void *context, struct buffer *out, struct error *err)
{
    return find_closed(context, out, err) ?: find_all(context, out, err);
}

static int take_program(const struct policy *policy, const struct finding *finding,
                        struct resolution *out)
{
    const bool deny = finding->kind == FOUND_DENIED;
    const struct entries *rules = deny ? &policy->exec_deny : &policy->exec_allow;

    if (finding->number >= rules->count)
        return -EPROTO;

    struct program *slot = array_push(&out->programs, &out->program_count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = (struct program){.path = strdup(finding->text),
                             .directory = finding->directory,
                             .deny = deny,
                             .rule = &rules->items[finding->number],
                             .writable = finding->writable};
    return slot->path ? 0 : -ENOMEM;
}

static int take_socket(const struct policy *policy, const struct finding *finding,
                       struct resolution *out)
{
    if (finding->number >= policy->net_count ||
        policy->net[finding->number].destination.kind != DESTINATION_UNIX)
        return -EPROTO;

    const struct net_rule *rule = &policy->net[finding->number];
    struct exposure *slot = array_push(&out->exposures, &out->exposure_count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = (struct exposure){EXPOSURE_SOCKET, strdup(rule->destination.name),
                              strdup(finding->text), rule->origin};
    return slot->path && slot->source ? 0 : -ENOMEM;
}

static int take_all(const struct policy *policy, const struct buffer *answer,
                    struct resolution *out, struct strings *notes)
{
    const struct finding *findings = (const void *)answer->data;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < answer->size / sizeof(*findings); i++) {
        const struct finding *finding = &findings[i];

        if (!memchr(finding->text, '\0', sizeof(finding->text)))
            return -EPROTO;
        rc = finding->kind == FOUND_NOTE     ? strings_add(notes, finding->text)
             : finding->kind == FOUND_SOCKET ? take_socket(policy, finding, out)
                                             : take_program(policy, finding, out);
    }
    return rc;
}

/*
 * The reader has no capability, so unlike a container's root it cannot enter another user's home.
 * It starts with the workload's user, and tries the owner of the first directory that stops it. A
 * deny rule must not miss its file, so with one, no directory may stay closed.
 */
static int ask(const struct question *question, struct apart_files *files, struct buffer *answer,
               struct error *err)
{
    const uid_t workload = files->uid;
    struct finding closed = {0};

    for (int tries = 0; tries < 2; tries++) {
        const int rc = apart_run(files, find_unless_closed, (void *)question, answer, err);

        if (rc <= 0)
            return rc;
        if (answer->size != sizeof(closed))
            return error_set(err, EPROTO, "the process that reads the container failed");
        memcpy(&closed, answer->data, sizeof(closed));
        buffer_consume(answer, answer->size);
        files->uid = closed.number;
    }
    if (question->policy->exec_deny.count > 0)
        return error_set(err, EACCES,
                         "cannot look for denied programs in the target's %.400s, as no one user "
                         "may enter all that the rules and its PATH name; run chmod o+x on it",
                         closed.text);
    files->uid = workload;

    const int rc = apart_run(files, find_all, (void *)question, answer, err);
    return rc < 0 ? error_wrap(err, rc, "the target's %.200s needs chmod o+x, or else", closed.text)
                  : rc;
}

static int open_view(const struct site *site, int *out)
{
    cleanup(visit_end) struct visit visit;

    *out = visit_begin(site, &visit) ?: mount_clone(site->root, true);
    return *out < 0 ? *out
                    : mount_change(*out, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
                                   0, true);
}

static bool names_files(const struct policy *policy)
{
    for (size_t i = 0; i < policy->net_count; i++)
        if (policy->net[i].destination.kind == DESTINATION_UNIX)
            return true;
    return policy->exec_allow.count > 0 || policy->exec_deny.count > 0;
}

int lookup_policy(const struct policy *policy, const struct request *request,
                  const struct target *target, const struct site *site, struct apart_files *view,
                  struct resolution *out, struct strings *notes, struct error *err)
{
    const struct question question = {policy, request, target->search_path};
    cleanup(buffer_free) struct buffer answer = {0};

    *view = (struct apart_files){-1, target->uid, target->gid};
    if (!names_files(policy))
        return 0;

    int rc = open_view(site, &view->root);
    if (rc < 0)
        return error_code(err, rc, "cannot make a read-only view of the target's files");
    rc = ask(&question, view, &answer, err);
    if (rc < 0)
        return rc;
    rc = take_all(policy, &answer, out, notes);
    return rc < 0 ? error_code(err, rc, "cannot take in the target's programs") : 0;
}

void lookup_view_close(struct apart_files *view)
{
    closep(&view->root);
}
