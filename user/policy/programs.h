/* From a policy's exec rules to the files that they mean on this host. */
#pragma once

#include "policy/survey.h"

/* Fills survey->finds, and exposes what the allowed ones need. A failure names its rule's place. */
int programs_find(struct survey *survey, struct error *err);
