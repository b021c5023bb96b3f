/* How far a named follower has printed a session's record. It lies beside the record, and so goes
 * when the session is removed. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* The file cursor.NAME is one line: the format's version, and the offset in 20 digits. Its size
 * never changes, so one write replaces it. */
#define CURSOR_VERSION "1 "
#define CURSOR_SIZE    (sizeof(CURSOR_VERSION "01234567890123456789\n") - 1)

/* A member's cursors lie beside root's and the sinks', so their names start with this. */
#define CURSOR_OF_USER "user:"

/* Returns 0 if there is no readable cursor, since repeating lines is better than skipping them. */
off_t cursor_load(int directory, const char *name);
int cursor_save(int directory, const char *name, off_t offset, struct error *err);
/* Counts the cursors but `name` whose names start with `prefix`; SIZE_MAX if they cannot be listed.
 */
size_t cursor_count_others(int directory, const char *prefix, const char *name);
