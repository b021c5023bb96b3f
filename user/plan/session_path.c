#include "plan/session_path.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "policy/rules.h"

#include <fcntl.h>
#include <string.h>

enum {
    DIRECTORIES_MAX = 64
};

struct stop {
    char *directory;
    size_t search_rank; /* its place in the search, or SIZE_MAX */
    bool placed;
};

struct ordering {
    const struct survey *survey;
    struct stop stops[DIRECTORIES_MAX];
    size_t count;
    bool failed;
};

static const char *name_of(const struct find *find)
{
    return strrchr(find->program.alias, '/') + 1;
}

/* Nobody starts the dynamic loader by its name. */
static bool is_by_name(const struct find *find)
{
    return !find->program.deny && !find->program.directory && find->route != ROUTE_HELPER &&
           strncmp(name_of(find), "ld-linux", strlen("ld-linux")) != 0;
}

static bool lies_in(const struct find *find, const char *directory)
{
    const size_t size = (size_t)(name_of(find) - 1 - find->program.alias);

    return is_by_name(find) && strncmp(directory, find->program.alias, size) == 0 &&
           directory[size] == '\0';
}

static void add_stop(struct ordering *ordering, const char *directory)
{
    const struct strings *searched = &ordering->survey->search.directories;
    struct stop *stop = &ordering->stops[ordering->count];

    for (size_t i = 0; i < ordering->count; i++)
        if (strcmp(ordering->stops[i].directory, directory) == 0)
            return;
    if (ordering->count == DIRECTORIES_MAX || strchr(directory, ':'))
        return;
    *stop = (struct stop){strdup(directory), SIZE_MAX, false};
    for (size_t i = 0; i < searched->count; i++)
        if (strcmp(searched->items[i], directory) == 0)
            stop->search_rank = i;
    if (stop->directory)
        ordering->count++;
    else
        ordering->failed = true;
}

/* In the order preferred: where a rule gave a path, then as searched. */
static void gather_stops(struct ordering *ordering)
{
    const struct survey *survey = ordering->survey;
    char directory[PATH_MAX];

    for (size_t i = 0; i < survey->find_count; i++) {
        if (!is_by_name(&survey->finds[i]) || survey->finds[i].route != ROUTE_PATH)
            continue;
        path_format(directory, "%s", survey->finds[i].program.alias);
        trail_go_up(directory);
        if (!search_is_system_directory(directory) && ordering->count < DIRECTORIES_MAX / 2)
            add_stop(ordering, directory);
    }
    for (size_t i = 0; i < survey->search.directories.count; i++) {
        const char *searched = survey->search.directories.items[i];
        bool used = search_is_system_directory(searched) ||
                    (survey->has_toolchains && survey_declares(survey, searched));

        for (size_t k = 0; !used && k < survey->find_count; k++)
            used = lies_in(&survey->finds[k], searched);
        if (used)
            add_stop(ordering, searched);
    }
}

/* Whether `stop`, put first, would hide a declared program of `other` behind another file. */
static bool hides(const struct survey *survey, const struct stop *stop, const struct stop *other)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < survey->find_count; i++) {
        const struct find *find = &survey->finds[i];

        /* The search passed the earlier directory, so the name is not there. */
        if ((find->route == ROUTE_NAME && stop->search_rank < other->search_rank) ||
            !lies_in(find, other->directory))
            continue;
        if (search_directory_has(stop->directory, name_of(find), path))
            return true;
    }
    return false;
}

/* The first directory that hides no declared program. If each hides one, no order suits all, and
 * the first is taken. */
static struct stop *next_stop(struct ordering *ordering)
{
    struct stop *first = NULL;

    for (struct stop *stop = ordering->stops; stop < ARRAY_END(ordering->stops, ordering->count);
         stop++) {
        bool clear = !stop->placed;

        for (size_t k = 0; clear && k < ordering->count; k++) {
            const struct stop *other = &ordering->stops[k];

            clear = other == stop || other->placed || !hides(ordering->survey, stop, other);
        }
        if (clear)
            return stop;
        if (!first && !stop->placed)
            first = stop;
    }
    return first;
}

/* Adds the directories that go last: system directories that are missing or are links to others,
 * and the bin directories that directory rules declare. */
static void gather_last_stops(struct ordering *ordering)
{
    char system[] = SEARCH_SYSTEM_PATH;
    char path[PATH_MAX];
    char *rest = NULL;

    for (const char *at = strtok_r(system, ":", &rest); at; at = strtok_r(NULL, ":", &rest))
        add_stop(ordering, at);
    /* Where installers put programs in the session's own home. */
    if (ordering->survey->has_toolchains &&
        path_format(path, "%s/.local/bin", ordering->survey->session_home) == 0)
        add_stop(ordering, path);
    for (size_t i = 0; i < ordering->survey->find_count; i++) {
        const struct find *find = &ordering->survey->finds[i];
        const char *alias = find->program.alias;

        if (!find->program.directory || find->program.deny ||
            strcmp(find->program.rule->text, RULES_TOOLCHAINS) == 0)
            continue;
        if (strcmp(name_of(find), "bin") == 0 || strcmp(name_of(find), "sbin") == 0)
            add_stop(ordering, alias);
        else if (!find->program.writable && path_format(path, "%s/bin", alias) == 0 &&
                 faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0)
            add_stop(ordering, path);
    }
}

char *session_path_build(const struct survey *survey)
{
    cleanup(buffer_free) struct buffer path = {0};
    const char *fixed = policy_getenv(survey->policy, "PATH");
    struct ordering ordering = {.survey = survey};

    if (fixed)
        return strdup(fixed);
    gather_stops(&ordering);
    for (struct stop *stop; (stop = next_stop(&ordering)); stop->placed = true)
        buffer_printf(&path, "%s%s", path.size ? ":" : "", stop->directory);
    gather_last_stops(&ordering);
    for (size_t i = 0; i < ordering.count; i++) {
        if (!ordering.stops[i].placed)
            buffer_printf(&path, "%s%s", path.size ? ":" : "", ordering.stops[i].directory);
        free(ordering.stops[i].directory);
    }
    return path.failed || ordering.failed ? NULL : take_pointer(&path.data);
}
