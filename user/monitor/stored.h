/* The operations of protocol/store.h. */
#pragma once

#include "monitor/operation.h"

int stored_find_session(const struct operation_call *call, struct error *err);
int stored_list_sessions(const struct operation_call *call, struct error *err);
int stored_session_state(const struct operation_call *call, struct error *err);
int stored_is_serving(const struct operation_call *call, struct error *err);
int stored_open_kept(const struct operation_call *call, struct error *err);
int stored_open_sessions(const struct operation_call *call, struct error *err);
int stored_move_cursor(const struct operation_call *call, struct error *err);
int stored_check_ended(const struct operation_call *call, struct error *err);
int stored_remove_session(const struct operation_call *call, struct error *err);
int stored_list_waiting(const struct operation_call *call, struct error *err);
int stored_enter_waiting(const struct operation_call *call, struct error *err);
int stored_leave_waiting(const struct operation_call *call, struct error *err);
int stored_list_homes(const struct operation_call *call, struct error *err);
int stored_read_home(const struct operation_call *call, struct error *err);
int stored_remove_home(const struct operation_call *call, struct error *err);
int stored_reach_session(const struct operation_call *call, struct error *err);
int stored_forget_shell(const struct operation_call *call, struct error *err);
int stored_change_session(const struct operation_call *call, struct error *err);
int stored_read_setting(const struct operation_call *call, struct error *err);
int stored_open_password(const struct operation_call *call, struct error *err);
int stored_read_ledger(const struct operation_call *call, struct error *err);
int stored_read_forwarder(const struct operation_call *call, struct error *err);
