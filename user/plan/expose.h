/* What of the host a session sees. Everything is exposed at its real path, and the links that led
 * there are made again, so that no file shows under a second path that other rules would miss. */
#pragma once

#include "plan/survey.h"

/* Exposes the paths of files.read, files.write and the unix: rules. A failure names its rule's
 * place. */
int expose_declared(struct survey *survey, struct error *err);
/* Exposes what the program at the end of `trail` needs. `chosen` says that a script which a session
 * may have written named it. May set find->unproven. */
int expose_program(struct survey *survey, struct find *find, const struct trail *trail, bool chosen,
                   struct error *err);
/* For a program that no rule names: exposes its file and links. Its installation is exposed only if
 * that is a runtime, since the other kinds may hold settings and keys. */
int expose_program_alone(struct survey *survey, const struct trail *trail,
                         const struct origin *origin, struct error *err);
/* Whether a toolchain that ends `trail` may be shown: no session wrote it or led the way there, and
 * it holds neither a home nor what is never exposed. */
bool expose_is_fit_tool(const struct survey *survey, const struct trail *trail);
/* Exposes the end of `trail` and the links on the way, and nothing round it. */
int expose_tool(struct survey *survey, const struct trail *trail, const struct origin *origin,
                struct error *err);
/* Fails if a denied socket lies in a directory that is exposed. */
int expose_check_denied_sockets(const struct survey *survey, struct error *err);
/* Sorts parents first, and drops what another exposure makes needless. */
void expose_finish(struct resolution *resolution);
/* Exposes the links on the way to the caller's home, such as /home to /var/home, since scripts in
 * the workspace may name it either way. Fails only with -ENOMEM. */
int expose_way_home(struct survey *survey);
/* Exposes the links on the way to `path`, but not what they lead to. */
int expose_way(struct survey *survey, const char *path, const struct origin *origin,
               struct error *err);
