/* Directory trees whose shape a session chose. Each function returns a negative errno on failure.
 */
#pragma once

#include "base/buffer.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/stat.h>

/* As `rm -rf`, at any depth. From the last part of `path` down it follows no link, and fails at a
 * mount. A missing `path` is no error. */
int tree_remove(int dirfd, const char *path);
/* Appends the names in a directory, but "." and "..", in no order. */
int tree_list(int dirfd, const char *path, struct strings *out);
int tree_list_some(int dirfd, const char *path,
                   bool (*wanted)(void *context, const struct dirent *entry), void *context,
                   struct strings *out);

struct tree_measure {
    uint64_t sum;   /* in bytes on the disk, and at least 4 KiB for each file */
    uint64_t limit; /* measuring stops once the sum is past it */
    uint64_t since; /* only what has changed since this time on the wall clock counts */
};

/* Adds a tree to the sum. A tree that cannot be measured pushes the sum past the limit. */
void tree_measure(int dirfd, const char *path, struct tree_measure *measure);
void tree_measure_file(const struct stat *status, struct tree_measure *measure);
