/* The store as the verbs use it: through the monitor, or directly in root's own commands. */
#include "store/store.h"

#include "protocol/ask.h"
#include "store/catalog.h"
#include "store/name.h"
#include "store/owner.h"

#include <pwd.h>
#include <string.h>

struct session_state store_state(const struct places *places, const char *id)
{
    struct session_state state = {0};
    struct error ignored;

    if (!monitor_has_line())
        return catalog_state(places, id);
    monitor_ask(OP_SESSION_STATE, &(struct ask){ASK_TEXTS(id), ASK_ANSWER(state)}, &ignored);
    return state;
}

uid_t store_owner(const struct places *places, const char *id)
{
    return store_state(places, id).owner;
}

bool store_is_live(const struct places *places, const char *id)
{
    return store_state(places, id).live;
}

bool store_is_serving_anyone(const struct places *places, const char *id)
{
    struct error ignored;

    if (!monitor_has_line())
        return catalog_state(places, id).serving;
    return monitor_ask(OP_IS_SERVING, &(struct ask){ASK_TEXTS(id)}, &ignored) > 0;
}

static int find_by_prefix(const struct places *places, const char *prefix, char id[SESSION_ID_SIZE],
                          struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const size_t size = strlen(prefix);
    const char *found = NULL;
    const int rc = size > 0 ? store_list(places, true, &ids, err) : 0;

    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ids.count; i++) {
        if (strncmp(ids.items[i], prefix, size) != 0)
            continue;
        if (found)
            return error_set(err, ENOTUNIQ,
                             "\"%s\" starts more than one id (%s, %s); give more of it", prefix,
                             found, ids.items[i]);
        found = ids.items[i];
    }
    if (!found)
        return error_set(err, ENOENT, "no session \"%.100s\"; `cordon ps -a` lists them", prefix);
    memcpy(id, found, SESSION_ID_SIZE);
    return 0;
}

static int find_for(const struct places *places, uint32_t user, const char *text,
                    char id[SESSION_ID_SIZE])
{
    const struct ask ask = {ASK_DATA(user), ASK_TEXTS(text), .answer = id,
                            .answer_size = SESSION_ID_SIZE};
    struct error ignored;

    return monitor_has_line() ? monitor_ask(OP_FIND_SESSION, &ask, &ignored)
                              : catalog_find(places, user, text, id);
}

/* NAME or, for root, USER/NAME too. Under sudo, root's names come before those of sudo's user. */
static int find_exactly(const struct places *places, const char *text, char id[SESSION_ID_SIZE])
{
    const char *slash = strchr(text, '/');
    const int rc = find_for(places, 0, text, id);

    if (rc != -ENOENT || places->tenant)
        return rc;
    if (!slash)
        return places->sudoer ? find_for(places, places->sudoer, text, id) : rc;

    cleanup_free char *name = strndup(text, (size_t)(slash - text));
    if (!name)
        return -ENOMEM;

    const struct passwd *entry = getpwnam(name);
    const uid_t user = entry ? entry->pw_uid : store_parse_uid(name);
    return (entry || user) && store_name_is_valid(slash + 1) ? find_for(places, user, slash + 1, id)
                                                             : -ENOENT;
}

int store_find(const struct places *places, const char *session, char id[SESSION_ID_SIZE],
               struct error *err)
{
    const int rc = find_exactly(places, session, id);

    if (rc == -ENOENT)
        return find_by_prefix(places, session, id, err);
    return rc < 0 ? error_code(err, rc, "cannot look up the name \"%.100s\" in %s", session,
                               places->lib)
                  : 0;
}

int store_list(const struct places *places, bool ended_too, struct strings *ids, struct error *err)
{
    const uint32_t all = ended_too;

    if (!monitor_has_line())
        return catalog_list(places, ended_too, ids, err);
    return monitor_ask(OP_LIST_SESSIONS, &(struct ask){ASK_DATA(all), .answer_texts = ids}, err);
}

int store_open_kept(const struct places *places, const char *id, struct error *err)
{
    if (!monitor_has_line())
        return catalog_open_kept(places, id, err);
    return monitor_ask_fd(OP_OPEN_KEPT, &(struct ask){ASK_TEXTS(id)}, err);
}

int store_open_sessions(const struct places *places, struct error *err)
{
    if (!monitor_has_line())
        return catalog_open_sessions(places, err);
    return monitor_ask_fd(OP_OPEN_SESSIONS, NULL, err);
}

int store_check_ended(const struct places *places, const char *id, struct error *err)
{
    if (!monitor_has_line())
        return catalog_check_ended(places, id, err);
    return monitor_ask(OP_CHECK_ENDED, &(struct ask){ASK_TEXTS(id)}, err);
}

int store_remove(const struct places *places, const char *id, const char *name, struct error *err)
{
    if (!monitor_has_line())
        return catalog_remove(places, id, name, err);
    return monitor_ask(OP_REMOVE_SESSION, &(struct ask){ASK_TEXTS(id, name)}, err);
}

int store_move_cursor(const char *id, const char *name, off_t offset, struct error *err)
{
    const uint64_t position = (uint64_t)offset;

    return monitor_ask(OP_MOVE_CURSOR, &(struct ask){ASK_DATA(position), ASK_TEXTS(id, name)}, err);
}
