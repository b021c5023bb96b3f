/* The built-ins (sandbox/builtin.h) that last until they are killed. Each takes its words.
 *
 *   watch PATH [recursive]  as sandbox/builtin_files.h says
 *   connect PORT            prints a NUL once it has reached that port of the session's localhost,
 *                           and then joins its stdin and stdout to the connection */
#pragma once

#include "base/error.h"

int builtin_watch(char *const *words, struct error *err);
int builtin_connect(char *const *words, struct error *err);
