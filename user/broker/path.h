/* A request's target. Servers disagree on what an odd path means, so it is refused, not repaired.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    PATH_TARGET_SIZE = 16384
};

/* Returns NULL if `target` is a path that can stand in a request's first line, or else what is
 * wrong with it. */
const char *path_check_form(const char *target);
/* Writes `target` with the escapes of its path in one form (RFC 3986, section 6.2.2), and its
 * query as it was. Returns NULL, or what is wrong with it. */
const char *path_normalise(const char *target, char out[PATH_TARGET_SIZE]);

/* Whether a normalised target matches. In a pattern, "*" is any text within one segment, but
 * not an empty segment, and "**" is all the rest. The query counts only if the pattern has one, and
 * must equal it. A pattern has no escape, so only a star matches an encoded slash. */
bool path_matches(const char *pattern, const char *target);

/* Whether the query has a parameter that a server could take for `name`, which is lower-case. */
bool path_has_parameter(const char *target, const char *name);
