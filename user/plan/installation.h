/* The directory that a tool outside the system's directories needs around it in order to run. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum installation_kind {
    INSTALLATION_NONE,    /* the file stands alone */
    INSTALLATION_PRIVATE, /* a virtual environment or /opt/NAME, which may hold settings and keys */
    INSTALLATION_RUNTIME, /* one version of Python or Node */
};

enum {
    INSTALLATION_MARK_DEPTH = 3 /* how far below its root the identifying files lie */
};

/* The nearest installation at or above `path`, which is free of links. It is never a directory
 * that holds `home`, another user's home, or ~/.local. */
enum installation_kind installation_find(const char *path, const char *home, char root[PATH_MAX]);
/* Whether `directory` may serve as an installation's prefix, but holds far more than the tool. */
bool installation_is_shared(const char *directory, const char *home);
/* Whether `directory` is known by its files as one version of a language's tools, or as an
 * environment of conda's or Python's. The same directories are ruled out. */
bool installation_is_toolchain(const char *directory, const char *home);
/* If `directory` is a virtual environment, gives the directory of the Python that it was made from;
 * else -ENOENT. Do not trust `base`: it comes from a file that a session may have written. */
int installation_find_base(const char *directory, char base[PATH_MAX]);
