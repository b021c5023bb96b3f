/* The changes to a session's rules that expire. A keeper also stores them for its successor. */
#pragma once

#include "base/loop.h"
#include "walls/grant.h"

#include <cordon/rules.h>
#include <time.h>

/* A network rule stays in the list after it expires, since its index is not reused. */
struct timed_rule {
    enum grant_kind kind;
    bool over;
    uint64_t deadline; /* on clock_boot() */
    uint32_t rule; /* for the network: an index into policy->net; for --listen: the host's port */
    struct file_identity file;
    char *path;
    char *user;
};

struct timed_rules {
    struct timed_rule *items;
    size_t count;
};

/* Copies the rule's texts. */
int timed_rules_add(struct timed_rules *rules, struct timed_rule rule, struct error *err);
/* Whether the network rule at `index` is a timed one, expired or not. */
bool timed_rules_have(const struct timed_rules *rules, size_t index);
int timed_rules_write(const struct timed_rules *rules, int live, struct error *err);
int timed_rules_read(struct timed_rules *rules, int live, struct error *err);
void timed_rules_free(struct timed_rules *rules);
