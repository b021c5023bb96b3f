#include "workspace/keep.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"

#include <fcntl.h>
#include <search.h>

struct keeper {
    const struct keep_request *request;
    struct changes *changes;
    FILE *pack;
    uint64_t room;
    void *known; /* a tree of struct known */
};

struct known {
    struct beneath_inode inode; /* first, as the key */
    uint64_t at;
};

static int keeper_open(struct keeper *keeper)
{
    const int rc = changes_open_pack(keeper->request->directory, keeper->changes);

    if (rc < 0)
        return rc;

    cleanup_close int fd = fcntl(keeper->changes->pack, F_DUPFD_CLOEXEC, 0);
    keeper->pack = fd < 0 ? NULL : fdopen(fd, "a");
    if (!keeper->pack)
        return -errno;
    take_fd(&fd);
    return fseeko(keeper->pack, 0, SEEK_END) < 0 ? -errno : 0;
}

static int keeper_sync(struct keeper *keeper)
{
    return fflush(keeper->pack) != 0 || fsync(fileno(keeper->pack)) < 0 ? -errno : 0;
}

static void keeper_free(struct keeper *keeper)
{
    fclosep(&keeper->pack);
    tdestroy(keeper->known, free);
}

static int pack(struct keeper *keeper, struct content *content, struct version *version,
                uint64_t room)
{
    const struct known key = {{content->status.st_dev, content->status.st_ino},
                              (uint64_t)ftello(keeper->pack)};
    struct known **found = tfind(&key, &keeper->known, beneath_compare_inodes);

    if (!found) {
        if (room != UINT64_MAX && key.at + content->size > room)
            return 0;

        const int rc = content_pack(content, keeper->pack);
        if (rc < 0)
            return rc;

        struct known *copy = malloc(sizeof(*copy));
        if (copy) {
            *copy = key;
            found = tsearch(copy, &keeper->known, beneath_compare_inodes);
        }
        if (!found) {
            free(copy);
            return -ENOMEM;
        }
    }
    version->packed = true;
    version->at = (*found)->at;
    return 0;
}

static int pack_written(struct keeper *keeper, struct change *change)
{
    cleanup(content_close) struct content content = CONTENT_NONE;

    if (!version_has_content(&change->after) || change->source)
        return 0;

    const int rc = content_open(&content, keeper->request->upper, change->path);
    return rc < 0 ? rc : pack(keeper, &content, &change->after, UINT64_MAX);
}

/* A file of the host that cannot be read, or has just changed, is left where it is. */
static int pack_from_host(struct keeper *keeper, struct change *change, struct version *version)
{
    cleanup(content_close) struct content content = CONTENT_NONE;
    struct error ignored;

    if (!version_has_content(version) || version->packed)
        return 0;

    int rc = caller_enter(keeper->request->caller, &ignored);
    if (rc < 0)
        return rc;
    rc = changes_open_content(keeper->changes, change, version, keeper->request->host, &content);
    caller_leave(keeper->request->caller);
    if (rc == 0)
        rc = pack(keeper, &content, version, keeper->room);
    return rc == -ENOMEM || ferror(keeper->pack) ? rc : 0;
}

static int pack_replaced(struct keeper *keeper, struct change *change)
{
    return change->after.kind == VERSION_ABSENT ? 0
                                                : pack_from_host(keeper, change, &change->before);
}

static int pack_moved(struct keeper *keeper, struct change *change)
{
    return pack_from_host(keeper, change, &change->after);
}

static int pack_deleted(struct keeper *keeper, struct change *change)
{
    return pack_from_host(keeper, change, &change->before);
}

static int pack_each(struct keeper *keeper, int (*step)(struct keeper *, struct change *))
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < keeper->changes->count; i++)
        rc = step(keeper, &keeper->changes->items[i]);
    return rc;
}

int keep_contents(const struct keep_request *request, struct changes *changes, uint64_t room)
{
    static int (*const by_need[])(struct keeper *, struct change *) = {pack_written, pack_replaced,
                                                                       pack_moved, pack_deleted};
    cleanup(keeper_free) struct keeper keeper = {
        .request = request, .changes = changes, .room = room};
    int rc = keeper_open(&keeper);

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(by_need); i++)
        rc = pack_each(&keeper, by_need[i]);
    return rc < 0 ? rc : keeper_sync(&keeper);
}

int keep_moved(const struct keep_request *request, struct changes *changes)
{
    cleanup(keeper_free) struct keeper keeper = {
        .request = request, .changes = changes, .room = UINT64_MAX};
    bool needed = false;

    for (size_t i = 0; i < changes->count; i++)
        needed |= changes->items[i].source && !changes->items[i].after.packed;
    if (!needed)
        return 0;

    int rc = keeper_open(&keeper);
    if (rc == 0)
        rc = pack_each(&keeper, pack_moved);
    if (rc == 0)
        rc = keeper_sync(&keeper);
    return rc < 0 ? rc : changes_write_index(request->directory, changes);
}
