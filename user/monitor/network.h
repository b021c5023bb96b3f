/* The operations on the held session's network wall: see protocol/network.h. */
#pragma once

#include "monitor/operation.h"

/* Whether the programs hang on the session's cgroup, and its settings are published. */
bool network_is_raised(void);

int network_open_ring(const struct operation_call *call, struct error *err);
int network_collect(const struct operation_call *call, struct error *err);
int network_find_asker(const struct operation_call *call, struct error *err);
int network_add_losses(const struct operation_call *call, struct error *err);
int network_guard_listener(const struct operation_call *call, struct error *err);
int network_change_rules(const struct operation_call *call, struct error *err);
int network_raise_wall(const struct operation_call *call, struct error *err);
int network_listen_for_broker(const struct operation_call *call, struct error *err);
int network_listen_for_relay(const struct operation_call *call, struct error *err);
int network_give_own_socket(const struct operation_call *call, struct error *err);
int network_judge_again(const struct operation_call *call, struct error *err);
int network_list(const struct operation_call *call, struct error *err);
int network_reset(const struct operation_call *call, struct error *err);
int network_give_target_socket(const struct operation_call *call, struct error *err);
int network_check_unwritten(const struct operation_call *call, struct error *err);
