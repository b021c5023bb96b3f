/* The text of a list of changes. */
#pragma once

#include "workspace/changes.h"

int index_write(FILE *stream, const struct changes *changes);
/* Refuses an index that is cut short, out of order, or has a path that leaves the root. */
int index_read(FILE *stream, struct changes *changes, struct error *err);
