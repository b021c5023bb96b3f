/* The bytes of a file or of a link, on a filesystem or in a pack. They are read as the blocks that
 * are not all zero, so a sparse file costs what it holds, whatever size it claims.
 *
 * A pack is a run of contents. Each is its blocks, each after its offset, and then an offset of
 * all ones. Offsets are 64 bits, little-endian. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    CONTENT_BLOCK_SIZE = 4096
};

struct content {
    uint64_t size;
    uint64_t next; /* in the file, or in the pack */
    int fd;        /* owned */
    int pack;      /* borrowed */
    struct stat status;
    char link[CONTENT_BLOCK_SIZE];
};

#define CONTENT_NONE                                                                               \
    {                                                                                              \
        .fd = -1, .pack = -1                                                                       \
    }

/* Opens a file or a link beneath `root`. Anything else is -ESTALE. */
int content_open(struct content *content, int root, const char *path);
void content_open_packed(struct content *content, int pack, uint64_t at, uint64_t size);
void content_close(struct content *content);

/* Each reads to the end, once. A file that shrinks meanwhile is -ESTALE. */
bool content_equal(struct content *a, struct content *b);
int content_write(struct content *content, int fd);
int content_load(struct content *content, size_t limit, struct buffer *out);
/* A failure to write shows in ferror(). */
int content_pack(struct content *content, FILE *pack);
