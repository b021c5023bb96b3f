#include "monitor/client_table.h"

#include "monitor/changes.h"
#include "monitor/keys.h"
#include "monitor/stored.h"
#include "monitor/sweep.h"
#include "walls/grant.h"

#define CALLERS (ROLE_CLIENT | ROLE_SUPERVISOR)

/* clang-format off */
static const struct operation_row rows[OP_COUNT] = {
    [OP_RECOVER] = {sweep_recover, CALLERS, PHASE_NONE, .texts = 1},
    [OP_SUMMON_FORWARDER] = {sweep_summon_forwarder, CALLERS, .phases = PHASE_ANY},

    /* Stored things */
    [OP_FIND_SESSION] = {stored_find_session, CALLERS, PHASE_ANY, .size = sizeof(uint32_t), .texts = 1},
    [OP_LIST_SESSIONS] = {stored_list_sessions, CALLERS, PHASE_ANY, .size = sizeof(uint32_t)},
    [OP_SESSION_STATE] = {stored_session_state, CALLERS, PHASE_ANY, .texts = 1},
    [OP_IS_SERVING] = {stored_is_serving, ROLE_CLIENT, PHASE_NONE, .texts = 1},
    [OP_OPEN_KEPT] = {stored_open_kept, CALLERS, PHASE_ANY, .texts = 1},
    [OP_OPEN_SESSIONS] = {stored_open_sessions, ROLE_CLIENT, .phases = PHASE_NONE},
    [OP_MOVE_CURSOR] = {stored_move_cursor, ROLE_CLIENT, PHASE_NONE,
                        .size = sizeof(uint64_t), .texts = 2},
    [OP_CHECK_ENDED] = {stored_check_ended, ROLE_SUPERVISOR, PHASE_NONE, .texts = 1},
    [OP_REMOVE_SESSION] = {stored_remove_session, ROLE_SUPERVISOR, PHASE_NONE, .texts = 2},
    [OP_LIST_WAITING] = {stored_list_waiting, ROLE_SUPERVISOR, PHASE_PLANNING, .texts = 1},
    [OP_ENTER_WAITING] = {stored_enter_waiting, ROLE_SUPERVISOR, PHASE_PLANNING,
                          .once = true, .texts = 2},
    [OP_LEAVE_WAITING] = {stored_leave_waiting, ROLE_SUPERVISOR, PHASE_NONE | PHASE_PLANNING,
                          .texts = 2},
    [OP_LIST_HOMES] = {stored_list_homes, ROLE_CLIENT, .phases = PHASE_NONE},
    [OP_READ_HOME] = {stored_read_home, ROLE_CLIENT, PHASE_NONE, .texts = 1},
    [OP_REMOVE_HOME] = {stored_remove_home, ROLE_CLIENT, PHASE_NONE, .texts = 1},
    [OP_REACH_SESSION] = {stored_reach_session, ROLE_CLIENT, PHASE_NONE,
                          .size = sizeof(uint32_t), .texts = 1},
    [OP_FORGET_SHELL] = {stored_forget_shell, ROLE_CLIENT, PHASE_NONE, .texts = 1},
    [OP_CHANGE_SESSION] = {stored_change_session, ROLE_CLIENT, PHASE_NONE,
                           .size = sizeof(struct grant_order), .texts = 1},
    [OP_READ_SETTING] = {stored_read_setting, ROLE_SUPERVISOR, PHASE_ANY, .texts = 1},
    [OP_OPEN_PASSWORD] = {stored_open_password, ROLE_SUPERVISOR | ROLE_ISSUER, PHASE_ANY, .texts = 1},
    [OP_READ_LEDGER] = {stored_read_ledger, ROLE_SUPERVISOR, .phases = PHASE_ANY},
    [OP_READ_FORWARDER] = {stored_read_forwarder, ROLE_SUPERVISOR, PHASE_NONE, .texts = 1},

    /* A workspace's changes */
    [OP_OPEN_CHANGES] = {changes_serve_open, CALLERS | ROLE_TRACKER, PHASE_ANY, .texts = 1},
    [OP_HAS_UNAPPLIED] = {changes_serve_has_unapplied, CALLERS, PHASE_ANY, .texts = 1},
    [OP_OPEN_ENTRY] = {changes_serve_open_entry, CALLERS | ROLE_TRACKER, PHASE_ANY, .size = sizeof(uint32_t), .texts = 1, .fds = 1},
    [OP_READ_MARKS] = {changes_serve_read_marks, CALLERS | ROLE_TRACKER, PHASE_ANY, .texts = 1, .fds = 1},
    [OP_READ_ORIGIN] = {changes_serve_read_origin, CALLERS | ROLE_TRACKER, PHASE_ANY, .texts = 1, .fds = 2},
    [OP_SET_MARK] = {changes_serve_set_mark, CALLERS | ROLE_TRACKER, PHASE_ANY, .size = sizeof(uint32_t), .fds = 1},
    [OP_LINK_IN] = {changes_serve_link_in, ROLE_CLIENT | ROLE_TRACKER, PHASE_NONE | PHASE_RELEASED, .texts = 1, .fds = 1},
    [OP_LINK_OUT] = {changes_serve_link_out, ROLE_CLIENT | ROLE_TRACKER, PHASE_NONE | PHASE_RELEASED, .texts = 1},

    /* Public keys */
    [OP_LIST_TOKEN_KEYS] = {keys_list_for_tokens, CALLERS, .phases = PHASE_ANY},
    [OP_LIST_SEAL_KEYS] = {keys_list_for_seals, CALLERS, .phases = PHASE_ANY},
};
/* clang-format on */

const struct operation_row *client_table_find(int32_t operation)
{
    return operation >= 0 && operation < OP_COUNT && rows[operation].serve ? &rows[operation]
                                                                           : NULL;
}
