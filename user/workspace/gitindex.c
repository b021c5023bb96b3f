#include "workspace/gitindex.h"

#include "base/cleanup.h"
#include "workspace/changes.h"

#include <endian.h>
#include <string.h>

/* From gitformat-index(5). */
enum {
    HEADER_SIZE = 12,
    ENTRY_MODE = 24,
    ENTRY_OBJECT = 40,
    ENTRY_FLAGS = 60,
    ENTRY_NAME = 62,
    FLAG_EXTENDED = 0x40, /* in the first byte */
    EXTENSION_HEADER_SIZE = 8,
    CHECKSUM_SIZE = 20,
    INDEX_SIZE_MAX = 128 << 20,
};

bool gitindex_is_at(const char *path, bool in_repository)
{
    const char *slash = strrchr(path, '/');
    const char *inner = in_repository ? path : path + changes_git_prefix(path);

    return strcmp(slash ? slash + 1 : path, "index") == 0 && (in_repository || inner > path) &&
           !strstr(path, "refs/");
}

static uint32_t number_at(const struct buffer *index, size_t at)
{
    uint32_t number;

    memcpy(&number, index->data + at, sizeof(number));
    return be32toh(number);
}

/* The end of the entry that starts at `at`, or 0. */
static size_t entry_end(const struct buffer *index, size_t at, bool compressed)
{
    if (at + ENTRY_NAME + CHECKSUM_SIZE > index->size)
        return 0;

    size_t end = at + ENTRY_NAME + (index->data[at + ENTRY_FLAGS] & FLAG_EXTENDED ? 2 : 0);
    while (compressed && end + 1 < index->size && (index->data[end++] & 0x80))
        continue;
    end += strlen(index->data + end) + 1;
    if (!compressed)
        end = at + (end - at + 7) / 8 * 8;
    return end + CHECKSUM_SIZE <= index->size ? end : 0;
}

/* An extension whose name starts with a capital is a cache that git may drop. */
static bool has_only_caches(const struct buffer *index, size_t at)
{
    while (at + EXTENSION_HEADER_SIZE + CHECKSUM_SIZE <= index->size && index->data[at] >= 'A' &&
           index->data[at] <= 'Z')
        at += EXTENSION_HEADER_SIZE + (size_t)number_at(index, at + 4);
    return at + CHECKSUM_SIZE == index->size;
}

static bool same_range(const struct buffer *a, const struct buffer *b, size_t from, size_t to)
{
    return to <= a->size && to <= b->size && memcmp(a->data + from, b->data + from, to - from) == 0;
}

bool gitindex_equal(struct content *trusted, struct content *other)
{
    cleanup(buffer_free) struct buffer a = {0};
    cleanup(buffer_free) struct buffer b = {0};
    size_t at = HEADER_SIZE;

    if (content_load(trusted, INDEX_SIZE_MAX, &a) < 0 ||
        content_load(other, INDEX_SIZE_MAX, &b) < 0)
        return false;
    if (a.size == b.size && memcmp(buffer_text(&a), buffer_text(&b), a.size) == 0)
        return true;
    if (!same_range(&a, &b, 0, HEADER_SIZE) || memcmp(a.data, "DIRC", 4) != 0)
        return false;
    for (uint32_t left = number_at(&a, 8); left > 0; left--) {
        const size_t end = entry_end(&a, at, number_at(&a, 4) == 4);
        if (end == 0 || !same_range(&a, &b, at + ENTRY_MODE, at + ENTRY_MODE + 4) ||
            !same_range(&a, &b, at + ENTRY_OBJECT, end))
            return false;
        at = end;
    }
    return has_only_caches(&a, at);
}
