#include "api/program/entries.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "base/timestamp.h"

#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>

/* A session's namespace maps one id, and shows every other as this. */
enum {
    OVERFLOW_ID = 65534
};

static json_t *describe(const struct server *server, const struct file_entry *head,
                        const char *path, const char *target)
{
    const char *user = server->request.caller.name;
    const uint64_t seconds = (uint64_t)MIN(MAX(head->modified, 0), (int64_t)UINT32_MAX);
    char permissions[] = "-rwxrwxrwx";
    char time[TIMESTAMP_SIZE];

    permissions[0] = *target ? 'L' : S_ISDIR(head->mode) ? 'd' : '-';
    for (unsigned i = 1; permissions[i]; i++)
        permissions[i] = head->mode & (S_ISVTX >> i) ? permissions[i] : '-';
    return json_pack("{so ss so so si ss so so ss so*}", "name", text_json(basename(path)), "type",
                     S_ISDIR(head->mode)   ? "FILE_TYPE_DIRECTORY"
                     : S_ISLNK(head->mode) ? "FILE_TYPE_SYMLINK"
                                           : "FILE_TYPE_FILE",
                     "path", text_json(path), "size",
                     json_sprintf("%llu", (unsigned long long)head->size), "mode",
                     (int)(head->mode & ACCESSPERMS), "permissions", permissions, "owner",
                     text_json(head->uid == 0             ? "root"
                               : head->uid == OVERFLOW_ID ? "nobody"
                                                          : user),
                     "group",
                     text_json(head->gid == 0             ? "root"
                               : head->gid == OVERFLOW_ID ? "nogroup"
                                                          : user),
                     "modifiedTime", timestamp_format(seconds * NS_PER_SECOND, time),
                     "symlinkTarget", *target ? text_json(target) : NULL);
}

bool entries_next(const struct server *server, const struct buffer *printed, size_t *at,
                  struct file_entry *head, char path[PATH_MAX], json_t **info)
{
    char target[PATH_MAX];

    if (printed->size - *at < sizeof(*head))
        return false;
    memcpy(head, printed->data + *at, sizeof(*head));

    const char *texts = printed->data + *at + sizeof(*head);
    const size_t size = sizeof(*head) + head->path_size + head->target_size;
    if (printed->size - *at < size)
        return false;
    snprintf(path, PATH_MAX, "%.*s", head->path_size, texts);
    snprintf(target, sizeof(target), "%.*s", head->target_size, texts + head->path_size);
    *info = head->mode ? describe(server, head, path, target) : NULL;
    *at += size;
    return true;
}

/* The new name of a file that was moved is a creation, as E2B has it. */
static const char *type_of(uint32_t mask)
{
    if (mask & (IN_CREATE | IN_MOVED_TO))
        return "EVENT_TYPE_CREATE";
    if (mask & (IN_DELETE | IN_MOVED_FROM))
        return mask & IN_DELETE ? "EVENT_TYPE_REMOVE" : "EVENT_TYPE_RENAME";
    return mask & IN_ATTRIB ? "EVENT_TYPE_CHMOD" : "EVENT_TYPE_WRITE";
}

void entries_take_events(const struct server *server, struct buffer *printed, bool with_entries,
                         json_t *events)
{
    struct file_entry head;
    char path[PATH_MAX];
    size_t at = 0;

    for (json_t *info; entries_next(server, printed, &at, &head, path, &info); json_decref(info))
        json_array_append_new(
            events,
            json_pack("{so ss sO*}", "name", text_json(path + MIN(head.name_start, strlen(path))),
                      "type", type_of(head.event), "entry", with_entries ? info : NULL));
    buffer_consume(printed, at);
}
