#include "workspace/index.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"
#include "workspace/percent.h"

#include <string.h>

enum {
    INDEX_VERSION = 1
};

static const char *const kind_names[] = {
    [VERSION_ABSENT] = "absent",       [VERSION_FILE] = "file",       [VERSION_LINK] = "link",
    [VERSION_DIRECTORY] = "directory", [VERSION_SPECIAL] = "special",
};

static json_t *encode_version(const struct version *version)
{
    if (version->kind == VERSION_ABSENT)
        return json_null();
    return json_pack("{ss si sI sI sI}", "kind", kind_names[version->kind], "mode", version->mode,
                     "size", (json_int_t)version->size, "time", (json_int_t)version->time, "at",
                     version->packed ? (json_int_t)version->at : -1);
}

static json_t *encode_change(const struct change *change)
{
    return json_pack("{so so so so si sb}", "path", percent_encode(change->path), "source",
                     change->source ? percent_encode(change->source) : json_null(), "before",
                     encode_version(&change->before), "after", encode_version(&change->after),
                     "held", change->held, "stale", change->stale);
}

/* Takes over `object`. */
static int write_line(FILE *stream, json_t *object)
{
    cleanup_free char *text = object ? json_dumps(object, JSON_COMPACT) : NULL;

    json_decref(object);
    if (!text)
        return -ENOMEM;
    return fprintf(stream, "%s\n", text) < 0 ? -errno : 0;
}

int index_write(FILE *stream, const struct changes *changes)
{
    int rc = write_line(stream,
                        json_pack("{si so sI sI sI}", "version", INDEX_VERSION, "root",
                                  percent_encode(changes->root), "count",
                                  (json_int_t)changes->count, "special",
                                  (json_int_t)changes->special, "lost", (json_int_t)changes->lost));

    for (size_t i = 0; rc == 0 && i < changes->count; i++)
        rc = write_line(stream, encode_change(&changes->items[i]));
    return rc;
}

static json_t *read_line(FILE *stream)
{
    cleanup_free char *line = NULL;
    size_t capacity = 0;
    const ssize_t size = getline(&line, &capacity, stream);

    return size < 0 ? NULL : json_loadb(line, (size_t)size, 0, NULL);
}

static bool decode_version(json_t *object, struct version *version)
{
    const char *kind;
    int mode;
    json_int_t size, time, at;

    if (json_is_null(object))
        return true;
    if (json_unpack(object, "{ss si sI sI sI}", "kind", &kind, "mode", &mode, "size", &size, "time",
                    &time, "at", &at) < 0 ||
        (mode & ~ACCESSPERMS) || size < 0 || time < 0)
        return false;
    *version = (struct version){
        .mode = (uint16_t)mode,
        .packed = at >= 0,
        .at = at >= 0 ? (uint64_t)at : 0,
        .size = (uint64_t)size,
        .time = (uint64_t)time,
    };
    for (size_t i = 0; i < ARRAY_SIZE(kind_names); i++)
        if (strcmp(kind, kind_names[i]) == 0)
            version->kind = (enum version_kind)i;
    return version->kind != VERSION_ABSENT;
}

static bool is_tidy(const char *path)
{
    if (!path || strlen(path) >= PATH_MAX)
        return false;
    for (;; path++) {
        const size_t size = strcspn(path, "/");
        if (size <= 2 && strspn(path, ".") == size)
            return false;
        path += size;
        if (!*path)
            return true;
    }
}

static bool decode_change(json_t *object, struct change *change)
{
    json_t *path, *source, *before, *after;
    int held, stale;

    if (json_unpack(object, "{so so so so si sb}", "path", &path, "source", &source, "before",
                    &before, "after", &after, "held", &held, "stale", &stale) < 0)
        return false;
    change->path = percent_decode(path);
    change->source = percent_decode(source);
    change->held = (uint16_t)held;
    change->stale = stale;
    return is_tidy(change->path) && (json_is_null(source) || is_tidy(change->source)) &&
           held >= 0 && (size_t)held <= strlen(change->path) &&
           decode_version(before, &change->before) && decode_version(after, &change->after) &&
           change->after.kind != VERSION_SPECIAL;
}

int index_read(FILE *stream, struct changes *changes, struct error *err)
{
    cleanup(json_decrefp) json_t *header = read_line(stream);
    const json_int_t version = json_integer_value(json_object_get(header, "version"));
    json_int_t count, special, lost;

    if (version > INDEX_VERSION)
        return error_set(err, EBADMSG, "format %lld needs a newer cordon", version);
    changes->root = percent_decode(json_object_get(header, "root"));
    if (version != INDEX_VERSION || !changes->root || changes->root[0] != '/' ||
        json_unpack(header, "{sI sI sI}", "count", &count, "special", &special, "lost", &lost) < 0)
        return error_set(err, EBADMSG, "line 1 is damaged");
    changes->special = (uint64_t)special;
    changes->lost = (uint64_t)lost;
    for (json_int_t i = 0; i < count; i++) {
        cleanup(json_decrefp) json_t *line = read_line(stream);
        struct change *change = array_push(&changes->items, &changes->count, sizeof(*change));

        if (!change)
            return error_memory(err);
        if (!decode_change(line, change) ||
            (i > 0 && beneath_compare(change[-1].path, change->path) >= 0))
            return error_set(err, EBADMSG, "line %lld is damaged", i + 2);
    }
    return 0;
}
