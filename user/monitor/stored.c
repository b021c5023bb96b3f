#include "monitor/stored.h"

#include "audit/cursor.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/tree.h"
#include "ledger/ledger_files.h"
#include "monitor/settings.h"
#include "sink/forward_status.h"
#include "store/catalog.h"
#include "store/home_entry.h"
#include "store/live.h"
#include "store/name.h"
#include "store/owner.h"
#include "store/waiting_list.h"
#include "walls/control_request.h"

#include <fcntl.h>

enum {
    CURSORS_MAX = 16 /* of a member's, on one session */
};

int stored_find_session(const struct operation_call *call, struct error *err)
{
    char id[SESSION_ID_SIZE];
    const int rc =
        catalog_find(&call->asker->places, *(const uint32_t *)call->data, call->texts[0], id);

    if (rc < 0)
        return error_code(err, rc, "cannot find the session");
    buffer_add(&call->reply->data, id, sizeof(id));
    return 0;
}

int stored_list_sessions(const struct operation_call *call, struct error *err)
{
    const uint32_t *ended_too = call->data;

    return catalog_list(&call->asker->places, *ended_too != 0, &call->reply->texts, err);
}

int stored_session_state(const struct operation_call *call, struct error *err)
{
    const struct session_state state = catalog_state(&call->asker->places, call->texts[0]);

    (void)err;
    buffer_add(&call->reply->data, &state, sizeof(state));
    return 0;
}

int stored_is_serving(const struct operation_call *call, struct error *err)
{
    const struct places host = store_view(&call->asker->places, 0);

    (void)err;
    return (int)catalog_state(&host, call->texts[0]).serving;
}

int stored_open_kept(const struct operation_call *call, struct error *err)
{
    const int kept = catalog_open_kept(&call->asker->places, call->texts[0], err);

    if (kept >= 0)
        catalog_make_readable(kept);
    return message_give(call->reply, kept);
}

int stored_open_sessions(const struct operation_call *call, struct error *err)
{
    const struct places *places = &call->asker->places;
    cleanup_close int list = places->tenant
                                 ? catalog_open_sessions(places, err)
                                 : error_set(err, EPERM, "only a member has such a list");

    /* A watch needs the right to read it. Its files are empty, and its parent stays closed. */
    if (list >= 0 && fchmod(list, 0755) < 0)
        return error_errno(err, "cannot open the list of your sessions");
    return message_give(call->reply, take_fd(&list));
}

int stored_move_cursor(const struct operation_call *call, struct error *err)
{
    const uint64_t offset = *(const uint64_t *)call->data;
    cleanup_close int kept = catalog_open_kept(&call->asker->places, call->texts[0], err);
    char name[NAME_MAX];

    if (kept < 0)
        return kept;
    if (!store_name_is_valid(call->texts[1]) || offset == 0 || offset > INT64_MAX)
        return error_set(err, EINVAL, "that is no cursor");
    snprintf(name, sizeof(name), "%s%s", call->asker->member ? CURSOR_OF_USER : "", call->texts[1]);
    if (call->asker->member && cursor_count_others(kept, CURSOR_OF_USER, name) >= CURSORS_MAX)
        return error_set(err, EDQUOT,
                         "a session keeps at most %d cursors of yours; use one of those",
                         CURSORS_MAX);
    return cursor_save(kept, name, (off_t)offset, err);
}

int stored_check_ended(const struct operation_call *call, struct error *err)
{
    return catalog_check_ended(&call->asker->places, call->texts[0], err);
}

int stored_remove_session(const struct operation_call *call, struct error *err)
{
    return catalog_remove(&call->asker->places, call->texts[0], call->texts[1], err);
}

int stored_list_waiting(const struct operation_call *call, struct error *err)
{
    (void)err;
    waiting_list_read(&call->asker->places, call->texts[0], &call->reply->texts);
    return 0;
}

int stored_enter_waiting(const struct operation_call *call, struct error *err)
{
    const struct places *places = &call->asker->places;

    if (!catalog_state(places, call->texts[1]).live)
        return error_set(err, ENOENT, "no such session runs");
    waiting_list_add(places, call->texts[0], call->texts[1]);
    return 0;
}

int stored_leave_waiting(const struct operation_call *call, struct error *err)
{
    if (!store_is_id(call->texts[1]))
        return error_set(err, EINVAL, "that is no session's id");
    waiting_list_remove(&call->asker->places, call->texts[0], call->texts[1]);
    return 0;
}

int stored_list_homes(const struct operation_call *call, struct error *err)
{
    return home_entry_list(&call->asker->places, &call->reply->texts, err);
}

int stored_read_home(const struct operation_call *call, struct error *err)
{
    cleanup(buffer_free) struct buffer note = {0};
    struct home_use use;
    const int rc = home_entry_read(&call->asker->places, call->texts[0], &note, &use, err);

    if (rc < 0)
        return rc;
    buffer_add(&call->reply->data, &use, sizeof(use));
    return strings_add(&call->reply->texts, buffer_text(&note)) < 0 ? error_memory(err) : 0;
}

int stored_remove_home(const struct operation_call *call, struct error *err)
{
    return home_entry_remove(&call->asker->places, call->texts[0], err);
}

int stored_reach_session(const struct operation_call *call, struct error *err)
{
    const uint32_t *way = call->data;

    return message_give(call->reply,
                        live_open_way(&call->asker->places, call->texts[0], *way, err));
}

int stored_forget_shell(const struct operation_call *call, struct error *err)
{
    (void)err;
    live_unlink_shell(&call->asker->places, call->texts[0]);
    return 0;
}

int stored_change_session(const struct operation_call *call, struct error *err)
{
    const struct asker *asker = call->asker;
    struct grant_order order = *(const struct grant_order *)call->data;

    if (order.kind >= GRANT_KINDS || order.duration > GRANT_DAYS_MAX * 86400 * NS_PER_SECOND)
        return error_set(err, EINVAL, "that is no change to a session's rules");
    order.bound = asker->member;
    return message_give(call->reply,
                        control_request_send(&asker->places, call->texts[0], asker->caller.name,
                                             CONTROL_GRANT, &order, err));
}

int stored_read_setting(const struct operation_call *call, struct error *err)
{
    const int copy = settings_copy(&call->asker->places, call->texts[0]);

    return copy < 0 ? error_code(err, copy, "cannot read %.400s", call->texts[0])
                    : message_give(call->reply, copy);
}

int stored_open_password(const struct operation_call *call, struct error *err)
{
    const int fd = settings_find_password(&call->asker->places, call->texts[0]);

    return fd < 0 ? error_code(err, fd, "cannot open the password") : message_give(call->reply, fd);
}

int stored_read_ledger(const struct operation_call *call, struct error *err)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup_close int lib = -1;
    struct ledger_head head = {0};
    cleanup_close int ledger = ledger_files_open(call->asker->places.lib, &lib, &head, err);

    if (ledger < 0)
        return ledger;

    /* With the file itself, the asker could keep its lock, for which other users' starts wait. */
    const int copy = file_read_fd(ledger, LEDGER_BYTES_MAX, &bytes)
                         ?: file_in_memory(buffer_text(&bytes), bytes.size);
    buffer_add(&call->reply->data, &head, sizeof(head));
    return copy < 0 ? error_code(err, copy, "cannot read the ledger")
                    : message_give(call->reply, copy);
}

int stored_read_forwarder(const struct operation_call *call, struct error *err)
{
    struct error failure = {""};

    forward_read_failure(&call->asker->places, call->texts[0], &failure);
    if (strings_add(&call->reply->texts, failure.text) < 0)
        return error_memory(err);
    return forward_pid(&call->asker->places) != 0;
}
