/* Which of their installed versions asdf and mise would choose. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* Appends TOOL=VERSION for each tool that the text of a .tool-versions names, or with `toml` the
 * [tools] of a mise.toml. Lines that it cannot read are passed over. Fails only with -ENOMEM. */
int tool_versions_parse(const char *text, bool toml, struct strings *choices);
/* Adds the program directory of each tool below `installs`: that of the version which the nearest
 * file names, or else of the newest. Fails only with -ENOMEM. */
int tool_versions_add(const struct request *request, const char *installs, struct strings *out);
