#include "workspace/content.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>

#define END_OF_BLOCKS UINT64_MAX

struct block {
    uint64_t offset; /* this and `data` are laid out as in a pack */
    char data[CONTENT_BLOCK_SIZE];
    size_t size;
};

static const char zeros[CONTENT_BLOCK_SIZE];

int content_open(struct content *content, int root, const char *path)
{
    cleanup_close int found = beneath_open(root, path, O_PATH);

    if (found < 0)
        return found;
    if (fstat(found, &content->status) < 0)
        return -errno;
    if (S_ISLNK(content->status.st_mode)) {
        const ssize_t size = readlinkat(found, "", content->link, sizeof(content->link));
        content->size = size < 0 ? 0 : (uint64_t)size;
        return size < 0 ? -errno : 0;
    }
    if (!S_ISREG(content->status.st_mode))
        return -ESTALE;
    content->size = (uint64_t)content->status.st_size;
    content->fd = file_reopen(found, O_RDONLY | O_NONBLOCK);
    return content->fd < 0 ? content->fd : 0;
}

void content_open_packed(struct content *content, int pack, uint64_t at, uint64_t size)
{
    content->pack = pack;
    content->next = at;
    content->size = size;
}

void content_close(struct content *content)
{
    closep(&content->fd);
}

static size_t size_at(const struct content *content, uint64_t offset)
{
    const uint64_t left = content->size - offset;

    return left < CONTENT_BLOCK_SIZE ? (size_t)left : CONTENT_BLOCK_SIZE;
}

static int next_packed(struct content *content, struct block *block)
{
    const size_t head = sizeof(block->offset);
    const ssize_t got =
        pread(content->pack, block, head + size_at(content, 0), (off_t)content->next);

    if (got < (ssize_t)head)
        return got < 0 ? -errno : -EBADMSG;
    block->offset = le64toh(block->offset);
    if (block->offset == END_OF_BLOCKS)
        return 0;
    block->size = size_at(content, block->offset);
    if (block->offset >= content->size || (size_t)got < head + block->size)
        return -EBADMSG;
    content->next += head + block->size;
    return 1;
}

static int next_in_file(struct content *content, struct block *block)
{
    while (content->next < content->size) {
        block->offset = content->next;
        block->size = size_at(content, block->offset);

        const ssize_t got = pread(content->fd, block->data, block->size, (off_t)block->offset);
        if (got != (ssize_t)block->size)
            return got < 0 ? -errno : -ESTALE;
        content->next += block->size;
        if (memcmp(block->data, zeros, block->size) != 0)
            return 1;

        const off_t data = lseek(content->fd, (off_t)content->next, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        if (data > (off_t)content->next)
            content->next = (uint64_t)data - (uint64_t)data % CONTENT_BLOCK_SIZE;
    }
    return 0;
}

/* Returns 1 with a block, and 0 at the end. */
static int next_block(struct content *content, struct block *block)
{
    if (content->pack >= 0)
        return next_packed(content, block);
    if (content->fd >= 0)
        return next_in_file(content, block);
    if (content->next == content->size)
        return 0;
    block->offset = 0;
    block->size = content->next = content->size;
    memcpy(block->data, content->link, block->size);
    return 1;
}

bool content_equal(struct content *a, struct content *b)
{
    struct block first, second;

    if (a->size != b->size)
        return false;
    for (;;) {
        const int more = next_block(a, &first);
        if (more < 0 || next_block(b, &second) != more)
            return false;
        if (more == 0)
            return true;
        if (first.offset != second.offset || memcmp(first.data, second.data, first.size) != 0)
            return false;
    }
}

int content_write(struct content *content, int fd)
{
    struct block block;
    uint64_t end = 0;
    int rc;

    while ((rc = next_block(content, &block)) > 0) {
        if (block.offset != end && lseek(fd, (off_t)block.offset, SEEK_SET) < 0)
            return -errno;
        rc = file_write_all(fd, block.data, block.size);
        if (rc < 0)
            return rc;
        end = block.offset + block.size;
    }
    return rc == 0 && end < content->size && ftruncate(fd, (off_t)content->size) < 0 ? -errno : rc;
}

static void fill_with_zeros(struct buffer *out, size_t size)
{
    while (out->size < size && !out->failed)
        buffer_add(out, zeros, size - out->size < sizeof(zeros) ? size - out->size : sizeof(zeros));
}

int content_load(struct content *content, size_t limit, struct buffer *out)
{
    struct block block;
    int rc;

    if (content->size > limit)
        return -EFBIG;
    while ((rc = next_block(content, &block)) > 0) {
        fill_with_zeros(out, block.offset);
        buffer_add(out, block.data, block.size);
    }
    fill_with_zeros(out, content->size);
    return rc == 0 && out->failed ? -ENOMEM : rc;
}

int content_pack(struct content *content, FILE *pack)
{
    struct block block;
    int rc;

    while ((rc = next_block(content, &block)) > 0) {
        block.offset = htole64(block.offset);
        if (fwrite(&block, sizeof(block.offset) + block.size, 1, pack) != 1)
            return -errno;
    }
    block.offset = END_OF_BLOCKS;
    return fwrite(&block.offset, sizeof(block.offset), 1, pack) != 1 ? -errno : rc;
}
