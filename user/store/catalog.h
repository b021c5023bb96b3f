/* Finds, opens and removes sessions with this process's own rights, so it is for root: the monitor
 * serves the functions of the same names in store/store.h with these. Each sees only the sessions
 * that `places` shows. */
#pragma once

#include "base/buffer.h"
#include "store/state.h"

/* Returns the descriptor of the session's live directory. */
int catalog_open_live(const struct places *places, const char *id, struct error *err);

/* `text` is a whole id, or a name: the tenant's or root's if `user` is 0, and else that user's,
 * which only root can find. */
int catalog_find(const struct places *places, uid_t user, const char *text,
                 char id[SESSION_ID_SIZE]);
int catalog_list(const struct places *places, bool ended_too, struct strings *ids,
                 struct error *err);
int catalog_open_kept(const struct places *places, const char *id, struct error *err);
int catalog_open_sessions(const struct places *places, struct error *err);
int catalog_check_ended(const struct places *places, const char *id, struct error *err);
int catalog_remove(const struct places *places, const char *id, const char *name,
                   struct error *err);
/* A lasting directory that its supervisor's group cannot write is from the time when supervisors
 * were root, and its files are closed to anyone else. */
void catalog_make_readable(int kept);
