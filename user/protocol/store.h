/* The operations on what cordon has stored. Each sees only the sessions and homes that the asker's
 * places show. "id" is a session's id, sent as the first text.
 *
 * OP_FIND_SESSION        a uint32_t, the user of catalog_find(); text: an id or a name
 *                        -> the id's bytes
 * OP_LIST_SESSIONS       a uint32_t, whether ended ones count -> texts: ids
 * OP_SESSION_STATE       id -> struct session_state
 * OP_IS_SERVING          id, of any user's session -> 1 if it is serving
 * OP_OPEN_KEPT           id -> its lasting directory
 * OP_OPEN_SESSIONS       -> the directory in which a member's new sessions appear
 * OP_MOVE_CURSOR         a uint64_t, the offset; id, and the cursor's name
 * OP_CHECK_ENDED         id. -EBUSY while the session has live state.
 * OP_REMOVE_SESSION      id, and the session's name or ""
 * OP_LIST_WAITING        text: a workspace -> texts: ids
 * OP_ENTER_WAITING       texts: a workspace, and an id
 * OP_LEAVE_WAITING       likewise
 * OP_LIST_HOMES          -> texts: the homes' ids
 * OP_READ_HOME           text: a home's id -> struct home_use; text: its note
 * OP_REMOVE_HOME         text: a home's id
 * OP_REACH_SESSION       a uint32_t, enum live_way; id -> the descriptor
 * OP_FORGET_SHELL        id. Removes the socket of the session's lasting shell.
 * OP_CHANGE_SESSION      struct grant_order; id -> the connection on which the session answers
 * OP_OPEN_PASSWORD       text: a path below ETC that settings_names_password() -> that file
 * OP_READ_SETTING        text: a path below ETC that monitor/settings.h allows -> a copy of the
 *                        file
 * OP_READ_LEDGER         -> struct ledger_head; a copy of the ledger
 * OP_READ_FORWARDER      text: a sink's name
 *                        -> 1 if the forwarder runs; text: why that sink fails, or ""
 */
#pragma once

enum live_way {
    WAY_COMMANDS,       /* a connection to a long session's supervisor */
    WAY_SHELL,          /* a connection to the holder of its lasting shell */
    WAY_SHELL_LISTENER, /* a new socket for such a holder, in place of the last */
    WAY_SHELL_LOCK,     /* the file on whose lock the shell's callers take turns */
};
