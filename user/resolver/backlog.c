#include "resolver/backlog.h"

#include "base/cleanup.h"

#include <sys/mman.h>

int backlog_create(void)
{
    cleanup_close int fd = memfd_create("backlog", MFD_CLOEXEC);

    return fd < 0 || ftruncate(fd, sizeof(struct backlog)) < 0 ? -errno : take_fd(&fd);
}

struct backlog *backlog_join(int fd, const int listeners[LISTENER_COUNT])
{
    struct backlog *backlog =
        mmap(NULL, sizeof(*backlog), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (backlog == MAP_FAILED)
        return NULL;
    for (size_t i = 0; i < BACKLOG_SLOTS; i++) {
        struct backlog_entry *entry = &backlog->entries[i];

        if (entry->used && entry->sender.stream)
            entry->used = false;
        else if (entry->used)
            entry->sender.fd = listeners[entry->listener % LISTENER_COUNT];
    }
    return backlog;
}

uint16_t backlog_add(struct backlog *backlog, const int listeners[LISTENER_COUNT],
                     const struct query *query, const struct sender *sender)
{
    for (size_t i = 0; i < BACKLOG_SLOTS; i++) {
        struct backlog_entry *entry = &backlog->entries[i];

        if (entry->used)
            continue;
        entry->held_until = 0;
        entry->listener = sender->fd == listeners[LISTENER_UDP6] ? LISTENER_UDP6 : LISTENER_UDP;
        entry->query = *query;
        entry->sender = *sender;
        entry->sender.entry = (uint16_t)(i + 1);
        entry->used = true; /* last, since the child may be killed at any moment */
        return entry->sender.entry;
    }
    return 0;
}

struct backlog_entry *backlog_find(struct backlog *backlog, const struct sender *sender)
{
    return backlog && sender->entry ? &backlog->entries[sender->entry - 1] : NULL;
}
