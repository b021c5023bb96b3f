/* Adding to a policy: the checks that a word passes whether a file or a flag gave it. A failure's
 * sentence quotes the word; the caller adds the place. */
#pragma once

#include "policy/policy.h"

#include <limits.h>

#define RULES_WORKSPACE "$WORKSPACE/"
/* These two stand for several directories each, so they are whole program rules. */
#define RULES_SESSION    "$SESSION/"
#define RULES_TOOLCHAINS "$TOOLCHAINS/"

enum program_list {
    PROGRAMS_ALLOWED,
    PROGRAMS_OPTIONAL,
    PROGRAMS_DENIED,
};

/* Where a word was written. `base` leads from the policy's directory to that of the word's file:
 * empty, or a path that ends in a slash. */
struct source {
    struct origin origin;
    const char *base;
};

int rules_add_net(struct policy *policy, const char *text, bool deny, const struct origin *origin,
                  struct error *err);
int rules_add_listen(struct policy *policy, const char *text, struct error *err);
int rules_add_private_name(struct policy *policy, const char *text, struct error *err);
int rules_add_program(struct policy *policy, const char *text, enum program_list list,
                      const struct source *source, struct error *err);
int rules_add_path(struct entries *list, const char *text, const struct source *source,
                   struct error *err);
int rules_add_hidden(struct policy *policy, const char *text, const struct origin *origin,
                     struct error *err);
int rules_set_variable(struct policy *policy, const char *name, const char *value,
                       struct error *err);
int rules_set_assignment(struct policy *policy, const char *assignment, struct error *err);
int rules_pass_variable(struct policy *policy, const char *name, struct error *err);
int rules_check_variable(const char *name, struct error *err);
/* Adds to a list in which a repeat means nothing. */
int rules_add_word(struct strings *list, const char *word, struct error *err);

/* Spells a path as a policy stores it: $HOME becomes "~/", and a relative path gets `base` before
 * it. */
int rules_spell_path(const char *text, const char *base, char out[PATH_MAX], struct error *err);
