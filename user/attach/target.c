#include "attach/target.h"

#include "attach/keeper_life.h"
#include "attach/side_doors.h"
#include "attach/state.h"
#include "base/cleanup.h"
#include "config/config.h"
#include "ledger/admit.h"
#include "store/catalog.h"
#include "walls/control_client.h"

#include <string.h>

int target_attach(const struct target_options *options, char id[SESSION_ID_SIZE],
                  struct strings *notes, struct error *err)
{
    cleanup(config_free) struct config config = {0};
    struct target_options own = *options;

    own.config = &config;

    int rc = admit_load_config(&options->request->places, &config, err);
    rc = rc ?: admit_under(&config, options->request, options->policy, err);
    return rc ?: keeper_launch(&own, id, notes, err);
}

static int end_session(const struct request *request, const char *id, struct error *err)
{
    cleanup(strings_free) struct strings unheard = {0};
    /* If no keeper could be started, clear the session in this process. */
    const int rc = store_is_live(&request->places, id)
                       ? -EBUSY
                       : keeper_clear(&request->places, id, "detach", &unheard, err);

    if (rc == -ENOENT)
        return error_set(err, ESRCH, "session %s has ended", id);
    return rc == -EBUSY ? control_detach(request, id, err) : rc;
}

int target_list_walled(const struct places *places, struct walled_list *out, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = catalog_list(places, false, &ids, err);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup(store_release) struct claim stored = CLAIM_NONE;
        cleanup(attach_state_free) struct attach_state state = {0};

        if (attach_state_open(places, ids.items[i], &stored, err) < 0 ||
            attach_state_read(&stored, &state, err) < 0 || !attach_state_is_standing(stored.live))
            continue;

        struct walled *added = array_push(&out->items, &out->count, sizeof(*added));
        if (!added || !(added->cgroup = strdup(state.cgroup)))
            return error_memory(err);
        added->cgroup_id = state.cgroup_id;
        memcpy(added->session, stored.id, SESSION_ID_SIZE);
    }
    return rc;
}

void walled_list_free(struct walled_list *list)
{
    while (list->count > 0)
        free(list->items[--list->count].cgroup);
    free(take_pointer(&list->items));
}

bool target_find_walls(const struct places *places, const struct cgroup_group *group,
                       char id[SESSION_ID_SIZE])
{
    cleanup(walled_list_free) struct walled_list list = {0};
    struct error ignored;

    target_list_walled(places, &list, &ignored);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].cgroup_id == group->id) {
            memcpy(id, list.items[i].session, SESSION_ID_SIZE);
            return true;
        }
    return false;
}

/* What a keeper has set on the fanotify engine takes root to undo, which it has given up. */
int target_detach(const struct request *request, const char *id, struct error *err)
{
    cleanup(store_release) struct claim stored = CLAIM_NONE;
    cleanup(attach_state_free) struct attach_state state = {0};
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup(site_close) struct site site = SITE_NONE;
    struct error ignored;
    const bool shut = attach_state_open(&request->places, id, &stored, &ignored) == 0 &&
                      attach_state_read(&stored, &state, &ignored) == 0 &&
                      state.engine == TARGET_ENGINE_FANOTIFY;
    const int rc = end_session(request, id, err);

    if (rc == 0 && shut && attach_state_open_group(&state, &group, &ignored) == 0 &&
        attach_state_open_site(&state, &group, &site, &ignored) == 0)
        side_doors_reopen(&site, &group, state.pid);
    return rc;
}

/* In doubt the target counts as alive, so that its walls stay. */
static bool target_lives(const struct attach_state *state)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    struct error ignored;
    cleanup_close int events =
        attach_state_open_group(state, &group, &ignored) ?: cgroup_group_watch(&group);

    return events < 0 ? events != -ENOENT : cgroup_is_populated(events);
}

int target_recover(const struct places *places, const char *id, struct strings *notes,
                   struct error *err)
{
    cleanup(store_release) struct claim stored = CLAIM_NONE;
    cleanup(attach_state_free) struct attach_state state = {0};
    int rc = attach_state_open(places, id, &stored, err) ?: attach_state_read(&stored, &state, err);

    if (rc == 0 && attach_state_is_standing(stored.live) && target_lives(&state)) {
        rc = keeper_relaunch(places, id, notes, err);
        if (rc < 0 && rc != -EALREADY &&
            strings_addf(notes,
                         "session %s stays walled, but without names, credentials or record: %s",
                         id, err->text) < 0)
            return error_memory(err);
        return 0;
    }
    rc = rc ?: keeper_clear(places, id, "crash", notes, err);
    return rc == -ENOENT || rc == -EBUSY ? 0 : rc;
}
