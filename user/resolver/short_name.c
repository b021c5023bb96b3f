#include "resolver/short_name.h"
#include "policy/brokered.h"

#include <string.h>

/* The policy's copy of the first `length` bytes of `name`, if a rule spells just them. */
static const char *find_exact(const struct policy *policy, const char *name, size_t length)
{
    for (size_t i = 0; length > 0 && i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (policy->net[i].deny || to->kind != DESTINATION_NAME ||
            strncmp(to->name, name, length) != 0 || to->name[length] != '\0')
            continue;
        return match_lookup(policy, to->name).allowed && !brokered_has(policy, to->name, 0)
                   ? to->name
                   : NULL;
    }
    return NULL;
}

const char *short_name_of(const struct policy *policy, const struct view *view, const char *name)
{
    const struct strings *domains = &view->search.domains;
    const char *found = NULL;

    if (!view->site || domains->count == 0 || !name_is_plain(name))
        return NULL;
    /* A rule for the name as it stands, a deny too, comes first. */
    if (match_lookup(policy, name).rule)
        return find_exact(policy, name, strlen(name));
    for (size_t i = 0; !found && i < domains->count; i++)
        found = find_exact(policy, name, name_stem(name, domains->items[i]));
    return found;
}

bool short_name_next(const struct policy *policy, const struct view *view, const char *name,
                     size_t *cursor, char out[NAME_PLAIN_SIZE])
{
    const struct strings *domains = &view->search.domains;
    /*
     * Whatever ndots says, a name with a dot is first tried as written. Otherwise whoever can
     * create a Kubernetes namespace "com" could choose what example.com opens.
     */
    const size_t bare = strchr(name, '.') || view->search.ndots == 0 ? 0 : domains->count;

    while (*cursor <= domains->count) {
        const size_t at = (*cursor)++;
        const int size = at == bare ? snprintf(out, NAME_PLAIN_SIZE, "%s", name)
                                    : snprintf(out, NAME_PLAIN_SIZE, "%s.%s", name,
                                               domains->items[at - (at > bare)]);
        if (size >= NAME_PLAIN_SIZE)
            continue;

        const struct verdict verdict = match_lookup(policy, out);
        if (verdict.allowed || !verdict.rule)
            return true;
    }
    return false;
}
