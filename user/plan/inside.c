/* While the root is the container's, nothing here may load a library or ask NSS: the image would
 * choose the code. What comes out is paths, which the caller opens again through the site. */
#include "plan/inside.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/programs.h"

#include <string.h>

/* Each is one file that acts as many programs, by the name under which it is started. */
static const char *const multicall_programs[] = {"busybox", "toybox", "coreutils"};

static int check_entries(const struct entries *list, struct strings *notes, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct entry *entry = &list->items[i];
        const char *text = entry->text;

        if (!survey_is_of_host(text))
            continue;
        if (text[0] != '$' && !entry->optional)
            return policy_fail(&entry->origin, err,
                               "\"%.200s\" has no meaning in a container; write the path from the "
                               "container's root",
                               text);
        if (text[0] == '$' &&
            strings_addf(notes,
                         "the program rule %s does nothing, as there is no %s; write the "
                         "directory's path, and list it under files.write if programs are built "
                         "there",
                         text, text[1] == 'W' ? "workspace" : "such place in a container") < 0)
            return error_memory(err);
    }
    return 0;
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

/* Compares files and not names, because some images make the applets hard links. A deny rule is
 * reported before an allow, since it surprises more. */
static int note_multicall(struct survey *survey, const char *name, struct strings *notes)
{
    const struct program *found = NULL;
    char path[PATH_MAX];
    struct stat status;
    size_t cursor = 0;

    if (search_next(&survey->search, name, &cursor, path) < 0 || stat(path, &status) < 0)
        return 0;
    for (size_t i = 0; i < survey->find_count; i++) {
        const struct program *program = &survey->finds[i].program;

        if ((program->deny || (!found && !survey->policy->exec_any)) &&
            is_same_file(program->path, &status))
            found = program;
    }
    if (!found)
        return 0;
    return strings_addf(notes, "%s is %s, one file for many commands: the rule \"%s\" %s them all",
                        found->alias, name, found->rule->text, found->deny ? "denies" : "allows");
}

static int add_socket(struct survey *survey, const struct net_rule *rule, struct strings *notes)
{
    cleanup(trail_free) struct trail trail = {0};
    struct resolution *out = survey->out;
    const char *path = rule->destination.name;

    if (trail_follow(path, &trail) < 0 || !S_ISSOCK(trail.status.st_mode))
        return strings_addf(notes, "the rule %s opens nothing: no socket is there now", rule->text);
    if (survey_stray_link(survey, &trail))
        return strings_addf(notes, "the rule %s opens nothing: a link leads it out of files.write",
                            rule->text);

    struct exposure *slot = array_push(&out->exposures, &out->exposure_count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = (struct exposure){EXPOSURE_SOCKET, strdup(path), strdup(trail.real), rule->origin};
    return slot->path && slot->source ? 0 : -ENOMEM;
}

static int conduct(struct survey *survey, struct strings *notes, struct error *err)
{
    const struct policy *policy = survey->policy;
    int rc = check_entries(&policy->exec_allow, notes, err);

    rc = rc ?: check_entries(&policy->exec_deny, notes, err);
    rc = rc ?: survey_open(survey, err);
    rc = rc ?: programs_find(survey, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(multicall_programs); i++)
        rc = note_multicall(survey, multicall_programs[i], notes);
    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (!rule->deny && rule->destination.kind == DESTINATION_UNIX &&
            !resolve_find_socket_rule(policy, rule->destination.name, true))
            rc = add_socket(survey, rule, notes);
    }
    return rc < 0 ? error_memory(err) : programs_move(survey, err);
}

int inside_resolve(const struct policy *policy, const struct request *request,
                   const char *search_path, struct resolution *out, struct strings *notes,
                   struct error *err)
{
    cleanup(buffer_free) struct buffer path = {0};

    *out = (struct resolution){0};
    buffer_printf(&path, "%s:" SEARCH_SYSTEM_PATH, search_path ?: "");
    if (path.failed)
        return error_memory(err);

    cleanup(survey_close) struct survey survey = {
        .policy = policy, .request = request, .inside = path.data, .out = out};
    const int rc = conduct(&survey, notes, err);
    if (rc < 0)
        resolution_free(out);
    return rc;
}
