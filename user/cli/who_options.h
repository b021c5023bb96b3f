/* The options by which `events`, `ps`, `metrics` and `top` pick sessions. */
#pragma once

#include "audit/who.h"

enum who_option {
    WHO_NAME = 0x1000,
    WHO_USER,
    WHO_POLICY,
    WHO_LABEL,
};

#define WHO_OPTIONS_HELP                                                                           \
    "      --name NAME        only the sessions that have or had this name\n"                      \
    "      --user USER        only those of this user, by name or uid\n"                           \
    "      --policy NAME      only those under the policy of this name\n"                          \
    "      --label KEY=VALUE  only those with this label; KEY alone takes any value\n"

/* Returns 1 if `option` is none of these. `who` then points into `value`. */
int who_take_option(struct who *who, int option, const char *value, struct error *err);
/* Appends the options that make `who`. */
int who_add_options(const struct who *who, struct strings *argv);
