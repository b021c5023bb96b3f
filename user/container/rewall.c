#include "container/rewall.h"

#include "attach/target.h"
#include "base/cleanup.h"
#include "container/pause.h"
#include "container/restart_watch.h"

#include <string.h>

void rewall_resume(const struct places *places, struct strings *notes)
{
    cleanup(strings_free) struct strings ids = {0};
    struct error err;

    if (attached_list(places, &ids, &err) < 0)
        strings_add(notes, err.text);
    for (size_t i = 0; i < ids.count; i++) {
        cleanup(attached_free) struct attached one = {0};
        const char *id = ids.items[i];
        const int rc =
            attached_read(places, id, &one, &err) ?: restart_watch_start(places, id, &err);

        if (rc < 0 && rc != -ENOENT)
            strings_addf(notes, "a restart would take off the walls of attachment %s: %s", id,
                         err.text);
        else if (rc == 0 && attached_get_problem(places, id, &err))
            strings_addf(notes, "%s has restarted, and %s; `cordon detach %s` gives up: %s",
                         attached_title(&one),
                         one.audit ? "has no walls" : "is stopped until it can be walled", id,
                         err.text);
    }
}

static bool is_called(const struct attached *attachment, const char *text)
{
    const struct record_container *container = &attachment->container;
    const char *const names[] = {attachment->name, container->name, container->id,
                                 container->cgroup};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i] && strcmp(names[i], text) == 0)
            return true;
    return false;
}

int rewall_find(const struct places *places, const char *text, char id[SESSION_ID_SIZE],
                struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const bool is_id = attached_exists(places, text);
    const char *found = is_id ? text : NULL;
    const int rc = is_id ? 0 : attached_list(places, &ids, err);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup(attached_free) struct attached one = {0};

        if (attached_read(places, ids.items[i], &one, err) < 0 || !is_called(&one, text))
            continue;
        if (found)
            return error_set(err, ENOTUNIQ, "\"%.100s\" fits the attachments %s and %s; give one",
                             text, found, ids.items[i]);
        found = ids.items[i];
    }
    if (rc < 0 || !found)
        return rc ?: error_set(err, ENOENT, "nothing called \"%.100s\" is attached", text);
    memcpy(id, found, SESSION_ID_SIZE);
    return 0;
}

int rewall_end(const struct request *request, const char *id, struct error *err)
{
    const struct places *places = &request->places;
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup(attached_free) struct attached attachment = {0};
    cleanup_close int lock = attached_lock(places, id);
    char session[SESSION_ID_SIZE];
    struct error problem;

    if (lock < 0)
        return error_code(err, lock, "cannot end the attachment %s", id);

    const bool held = attached_get_problem(places, id, &problem);
    /* One that is damaged can be removed too. */
    const bool runs = attached_read(places, id, &attachment, &problem) == 0 &&
                      cgroup_group_open(attachment.container.cgroup, &group, &problem) == 0;
    const int rc = attached_remove(places, id, err);
    if (rc < 0 || !runs)
        return rc;
    if (target_find_walls(places, &group, session))
        return target_detach(request, session, err);
    if (held) {
        cgroup_group_thaw(&group);
        pause_release(&group);
    }
    return 0;
}

int rewall_end_all(const struct request *request, struct strings *notes, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    int rc = attached_list(&request->places, &ids, err);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup(attached_free) struct attached one = {0};
        const bool read = attached_read(&request->places, ids.items[i], &one, err) == 0;

        strings_addf(notes, "detaching %s, which will start without walls",
                     read ? attached_title(&one) : ids.items[i]);
        rc = rewall_end(request, ids.items[i], err);
    }
    return rc;
}

int rewall_forget_removed(const struct places *places, const struct attached *attachment,
                          struct error *err)
{
    const struct request request = {.places = *places,
                                    .environment = attachment->client_variables.items};
    const char *id = attachment->container.id ?: "";

    if (!attachment->engine || !find_is_random_id(id) ||
        !find_is_removed(&request, attachment->engine, id))
        return 0;

    cleanup_close int lock = attached_lock(places, attachment->id);
    return lock < 0 ? 0 : attached_remove(places, attachment->id, err);
}
