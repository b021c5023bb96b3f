#include "policy/flags.h"

#include "policy/rules.h"

#include <string.h>

int policy_add_net(struct policy *policy, const char *text, bool deny, const char *flag,
                   struct error *err)
{
    const struct origin origin = {.file = flag};

    return policy_blame(&origin, rules_add_net(policy, text, deny, &origin, err), err);
}

int policy_add_exec(struct policy *policy, const char *text, const char *flag, struct error *err)
{
    const struct source source = {.origin.file = flag, .base = ""};

    return policy_blame(&source.origin,
                        rules_add_program(policy, text, PROGRAMS_ALLOWED, &source, err), err);
}

int policy_add_env(struct policy *policy, const char *assignment, struct error *err)
{
    const struct origin origin = {.file = "--env"};
    const int rc = policy_blame(&origin, rules_set_assignment(policy, assignment, err), err);

    return rc < 0 ? rc : policy_check_variables(policy, err);
}

int policy_add_listen(struct policy *policy, const char *text, struct port_map *map,
                      struct error *err)
{
    const char *colon = strchr(text, ':');

    return port_map_parse(text, map, err)
               ?: rules_add_listen(policy, colon ? colon + 1 : text, err);
}
