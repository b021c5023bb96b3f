#pragma once

#include "policy/policy.h"

/* Adds the files of `files.etc`, to a layout that has all its mounts. */
int etc_add_files(const struct policy *policy, struct error *err);
/* Adds one file of cordon's own. -EEXIST, without a sentence, if another entry is in its way. */
int etc_offer_file(const char *path, const char *text, struct error *err);
