/* A record's files as the writer has them: appending, rotating, compressing, and the room that is
 * kept for the last lines. It knows nothing of what the lines say. */
#pragma once

#include "audit/packer.h"
#include "base/buffer.h"
#include "base/error.h"

enum {
    SPOOL_RESERVE = 128 << 10
};

struct spool {
    int directory;
    int fd;           /* record.jsonl; -1 when a rotation could not make the next */
    struct part live; /* its place in the stream */
    struct packer packer;
};

#define SPOOL_NONE ((struct spool){.directory = -1, .fd = -1})

int spool_create(struct spool *spool, int directory, struct error *err);
/* Goes on at the offset `whole` of the stream. Returns 1 if it cut off bytes after that. */
int spool_resume(struct spool *spool, int directory, off_t whole, struct error *err);
/* Sets SPOOL_RESERVE bytes of the disk aside, if it has them, until spool_release(). */
void spool_reserve(const struct spool *spool);
void spool_release(const struct spool *spool);
/* Takes what it writes out of `lines`, so a later try goes on in the middle of the same line. */
int spool_write(struct spool *spool, struct buffer *lines, struct error *err);
/* Makes the live file a part. Only at the end of a line. */
int spool_rotate(struct spool *spool, struct error *err);
/* Compresses for up to a second; what is left stays plain. */
void spool_finish(struct spool *spool);
void spool_close(struct spool *spool);
