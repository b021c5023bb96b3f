/* The toolchains that the caller has outside the system's directories, which the rule $TOOLCHAINS/
 * stands for. They are found by a few look-ups, with the current rights, and no program is run. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* Paths are absolute, with their links not followed. */
struct toolchains {
    struct strings paths;    /* the directories and single programs to declare */
    struct strings prefixes; /* each installed version, where its settings would lie */
    struct strings search;   /* the PATH of the caller's shell, with shims replaced */
};

/* `home` is the caller's, free of links. Fails only with -ENOMEM; free `out` either way. */
int toolchains_find(const struct request *request, const char *home, struct toolchains *out);
void toolchains_free(struct toolchains *toolchains);
