/* Adds and removes network rules while a session runs. */
#pragma once

#include "walls/timed_rules.h"
#include "walls/walls.h"

/* Changes nothing, and returns as control_grant(). */
int grant_check_network(const struct policy *policy, const struct timed_rules *timed,
                        const struct grant_order *order, struct error *err);
/* `index` is into the policy's rules, and `deadline` is as in struct rule_change. */
int grant_enforce_rule(struct walls *walls, uint32_t index, uint32_t deadline, struct error *err);
int grant_end_rule(struct walls *walls, uint32_t index, struct error *err);
/* Makes the rule match nothing. It keeps its index and its text. */
void grant_void_rule(struct net_rule *rule);
