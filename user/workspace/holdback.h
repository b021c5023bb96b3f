/* Changes that are held back for another reason than their own name. */
#pragma once

#include "workspace/changes.h"
#include "workspace/held.h"

/* `changes` must be sorted. */
void holdback_complete(const struct held *held, struct changes *changes);
