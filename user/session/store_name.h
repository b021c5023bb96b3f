/* The index of names. LIB/names/NAME lists the ids that had the name, a line each, oldest first.
 * Only store*.c use this. */
#pragma once

#include "session/store.h"

enum {
    SESSION_NAME_MAX = 64
};

bool store_name_is_valid(const char *name);
/* -EEXIST if a live session has the name. */
int store_name_take(const struct places *places, const char *name, const char *id,
                    struct error *err);
/* The newest session of that name that still exists; -ENOENT when there is none. */
int store_name_find(const struct places *places, const char *name, char id[SESSION_ID_SIZE]);
/* Drops the newest entries whose sessions are gone, and the file once it has no others. */
void store_name_tidy(const struct places *places, const char *name);

/* Opens BASE/NAME, and makes it, for root alone, if `make`. Returns the descriptor. */
int store_open_area(const char *base, const char *name, bool make, struct error *err);
/* Whether the session has a lasting directory. */
bool store_has(const struct places *places, const char *id);
/* As store_is_live(), but a session that is being recovered does not count. */
bool store_is_supervised(const struct places *places, const char *id);
