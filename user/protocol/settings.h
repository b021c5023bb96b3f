/* The administrator's files, which may be readable by root alone. A supervisor is not root, so it
 * gets copies from the monitor, as far as monitor/settings.h allows. A member's own process gets
 * none. */
#pragma once

#include "base/buffer.h"

#include <fnmatch.h>

#define SETTINGS_PASSWORD "password"

/* Opens `path` for reading with this process's rights or, where those do not suffice,
 * gets a copy from the monitor. Returns the descriptor, or a negative errno. */
int settings_open(const char *path);
/* The same for the proxy's password, which settings_open() never gives: a member can have a
 * supervisor quote any file that it takes for a policy. */
int settings_open_password(const char *path);
/* The monitor reads no YAML, so it knows a password's file by its name. */
static inline bool settings_names_password(const char *path)
{
    return fnmatch("*" SETTINGS_PASSWORD, path, 0) == 0;
}
/* Appends the whole of that file to `out`. */
int settings_read(const char *path, size_t limit, struct buffer *out);
