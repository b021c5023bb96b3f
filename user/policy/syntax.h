/* libyaml says what its parser expected. This says what the author typed, and how to mend it. */
#pragma once

#include "policy/policy.h"

#include <yaml.h>

/* For a parser that failed on `text`. Returns a negative errno. */
int syntax_explain(const yaml_parser_t *parser, const char *file, const char *text,
                   struct error *err);
