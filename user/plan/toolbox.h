/* Where version managers and installers put programs. Each function adds directories to a list,
 * best first, and fails only without memory. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <limits.h>

/* The directory that a variable names, or else `usual` in the caller's home. Either may be NULL.
 * -ENOENT if that gives none. */
int toolbox_find_root(const struct request *request, const char *variable, const char *usual,
                      char root[PATH_MAX]);
/* Gives VERSIONS/NAME for `wanted` itself, or else for the newest version that starts with it.
 * -ENOENT if there is none. */
int toolbox_find_version(const char *versions, const char *wanted, char found[PATH_MAX]);
/* The versions of pyenv and of nvm that a login shell would have on its PATH. */
int toolbox_add_usual_pyenv(const struct request *request, struct strings *out);
int toolbox_add_usual_nvm(const struct request *request, struct strings *out);
/* Whether `directory` holds pyenv's shims, which are scripts that start a dozen other programs. */
bool toolbox_is_shims(const char *directory);
/* The directories of the versions that the shims would choose. */
int toolbox_add_pyenv(const struct request *request, const char *shims, struct strings *out);
/* What a login shell would have had on its PATH, had sudo not reset it. */
int toolbox_add_usual(const struct request *request, struct strings *out);
/* Reads a small regular file that a session may have made; false if there is none. */
bool toolbox_read_setting(const char *directory, const char *name, struct buffer *out);
