#include "workspace/choice.h"

#include "workspace/beneath.h"

#include <string.h>

static int add_name(const struct change_set *set, const char *given, struct choice *choice,
                    struct error *err)
{
    const char *workspace = set->roots[ROOT_WORKSPACE].root;
    char path[PATH_MAX];

    if (!*given)
        return error_set(err, EINVAL, "a path is empty; \".\" is the whole workspace");
    if (beneath_tidy(path, workspace, given) < 0)
        return error_code(err, -ENAMETOOLONG, "%.200s", given);
    for (const struct changes *changes = set->roots; changes < set->roots + ROOT_COUNT; changes++) {
        const char *name = changes->root ? beneath_relative(path, changes->root) : NULL;
        if (!name)
            continue;

        const size_t at = changes_seek(changes, name);
        if (*name && (at == changes->count || !path_is_within(changes->items[at].path, name)))
            return error_set(err, ENOENT, "the session changed nothing at %s", path);
        return strings_add(&choice->names[changes->kind], name) < 0 ? error_memory(err) : 0;
    }
    return error_set(err, EINVAL, "%s is not in the session's workspace, %s", path, workspace);
}

int choice_read(const struct change_set *set, char *const *paths, size_t count, struct choice *out,
                struct error *err)
{
    int rc = count == 0 && choice_add_root(out, ROOT_WORKSPACE) < 0 ? error_memory(err) : 0;

    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = add_name(set, paths[i], out, err);
    for (size_t i = 0; i < ROOT_COUNT; i++)
        beneath_sort(&out->names[i]);
    return rc;
}

int choice_add_root(struct choice *choice, enum root_kind kind)
{
    const int rc = strings_add(&choice->names[kind], "");

    beneath_sort(&choice->names[kind]);
    return rc;
}

bool choice_covers(const struct choice *choice, enum root_kind kind, const char *path, size_t size)
{
    const struct strings *names = &choice->names[kind];

    return (size == 0 && beneath_listed(names, "")) || beneath_covered(names, path, size);
}

void choice_free(struct choice *choice)
{
    for (size_t i = 0; i < ROOT_COUNT; i++)
        strings_free(&choice->names[i]);
}
