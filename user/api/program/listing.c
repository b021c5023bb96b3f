#include "api/program/listing.h"

#include "api/message.h"
#include "api/program/registry.h"
#include "api/query.h"
#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/timestamp.h"
#include "kernel/gauge.h"
#include "kernel/share.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

/* The SDKs choose by this what they may ask of a sandbox. */
#define ENVD_VERSION "0.6.4"

enum {
    PAGE_DEFAULT = 100,
    PAGE_MAX = 1000,
};

struct entries_found {
    json_t **items;
    size_t count;
};

static void found_free(struct entries_found *found)
{
    for (size_t i = 0; i < found->count; i++)
        json_decref(found->items[i]);
    free(found->items);
}

static uint64_t started_at(const json_t *entry)
{
    return (uint64_t)json_integer_value(json_object_get(entry, "started"));
}

static json_t *time_json(uint64_t time)
{
    char text[LINE_TIME_SIZE];

    return json_string(line_format_time(time, text));
}

/* The session's limits, or else what the host has. */
static json_t *sizes_of(const struct server *server, const json_t *entry)
{
    char name[SHARE_NAME_SIZE];
    char group[sizeof("/" CGROUP_PARENT "/") + SHARE_NAME_SIZE];
    struct sysinfo host = {0};

    sysinfo(&host);
    snprintf(group, sizeof(group), "/" CGROUP_PARENT "/%s",
             share_name(&server->request.places, getuid(), api_text(entry, "session"), name));

    const struct gauge gauge = gauge_read(group);
    const uint64_t cpus = MIN(gauge.millicpus_max / 1000 ?: 1, (uint64_t)get_nprocs());
    const uint64_t memory = MIN(gauge.memory_max, (uint64_t)host.totalram * host.mem_unit);
    return json_pack("{sI sI si}", "cpuCount", (json_int_t)cpus, "memoryMB",
                     (json_int_t)(memory >> 20), "diskSizeMB", 0);
}

json_t *listing_describe(const struct server *server, const json_t *entry, bool with_tokens)
{
    const uint64_t end = (uint64_t)json_integer_value(json_object_get(entry, "end"));
    const bool private = with_tokens && json_object_get(entry, "private");
    cleanup(json_decrefp) json_t *described =
        json_pack("{ss ss ss ss ss sO so so ss* ss* ss* s{sO}}", "sandboxID", api_text(entry, "id"),
                  "templateID", api_text(entry, "template"), "clientID", "cordon", "envdVersion",
                  ENVD_VERSION, "state", "running", "metadata", json_object_get(entry, "metadata"),
                  "startedAt", time_json(started_at(entry)), "endAt",
                  time_json(end * NS_PER_SECOND), "domain", *server->domain ? server->domain : NULL,
                  "envdAccessToken", with_tokens ? api_text(entry, "token") : NULL,
                  "trafficAccessToken", private ? api_text(entry, "traffic_token") : NULL,
                  "network", "denyOut", json_object_get(entry, "denied"));

    return json_object_update_new(described, sizes_of(server, entry)) < 0 ? NULL
                                                                          : json_incref(described);
}

json_t *listing_describe_snapshot(const json_t *entry)
{
    const char *name = api_text(entry, "name");

    return json_pack("{ss s[s*]}", "snapshotID", api_text(entry, "id"), "names",
                     *name ? name : NULL);
}

static int newest_first(const void *left, const void *right)
{
    const uint64_t a = started_at(*(json_t *const *)left);
    const uint64_t b = started_at(*(json_t *const *)right);

    return (a < b) - (a > b);
}

static int gather(const struct exchange *exchange, const char *kind, struct entries_found *found)
{
    const struct server *server = exchange->server;
    cleanup(strings_free) struct strings ids = {0};
    const int rc = registry_list(server, kind, &ids);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup(json_decrefp) json_t *entry = registry_load(server, kind, ids.items[i]);

        if (strcmp(api_text(entry, "key"), server->keys.items[exchange->key]) != 0)
            continue;

        json_t **place = array_push(&found->items, &found->count, sizeof(json_t *));
        if (!place)
            return -ENOMEM;
        *place = take_pointer(&entry);
    }
    if (found->count > 0)
        qsort(found->items, found->count, sizeof(json_t *), newest_first);
    return rc;
}

static bool is_called(const json_t *snapshot, const char *name)
{
    return *name && (strcmp(api_text(snapshot, "id"), name) == 0 ||
                     strcmp(api_text(snapshot, "name"), name) == 0);
}

json_t *listing_find_snapshot(const struct exchange *exchange, const char *name)
{
    cleanup(found_free) struct entries_found found = {0};

    gather(exchange, REGISTRY_SNAPSHOTS, &found);
    for (size_t i = 0; i < found.count; i++)
        if (is_called(found.items[i], name))
            return json_incref(found.items[i]);
    return NULL;
}

/* The SDKs encode each name and value once more. */
static bool has_metadata(const json_t *entry, const char *asked)
{
    cleanup(json_decrefp) json_t *wanted = api_query_parse(asked);
    const char *key;
    json_t *value;

    json_object_foreach(wanted, key, value) {
        cleanup(json_decrefp) json_t *name = api_query_decode(key);
        cleanup(json_decrefp) json_t *plain = api_query_decode(json_string_value(value));

        if (!json_equal(
                json_object_get(json_object_get(entry, "metadata"), json_string_value(name)),
                plain))
            return false;
    }
    return wanted != NULL;
}

static bool is_or_any(const json_t *query, const char *parameter, const char *value)
{
    return !*api_text(query, parameter) || strcmp(api_text(query, parameter), value) == 0;
}

static bool picks_sandbox(const struct exchange *exchange, const json_t *entry)
{
    const json_t *query = exchange->query;
    uint64_t after = 0;

    timestamp_parse(api_text(query, "startedAfter"), &after);
    return (!*api_text(query, "state") || strstr(api_text(query, "state"), "running")) &&
           is_or_any(query, "template", api_text(entry, "template")) &&
           started_at(entry) >= after && has_metadata(entry, api_text(query, "metadata")) &&
           store_is_live(&exchange->server->request.places, api_text(entry, "session"));
}

static bool picks_snapshot(const json_t *query, const json_t *entry)
{
    return is_or_any(query, "sandboxID", api_text(entry, "sandbox")) &&
           (!*api_text(query, "name") || is_called(entry, api_text(query, "name")));
}

/* A page's token is the start of its last entry, so it holds while others come and go. */
int listing_reply(struct exchange *exchange, const char *kind, struct error *err)
{
    cleanup(found_free) struct entries_found found = {0};
    const json_t *query = exchange->query;
    const bool snapshots = strcmp(kind, REGISTRY_SNAPSHOTS) == 0;
    const bool ascending = strcmp(api_text(query, "order"), "asc") == 0;
    const size_t limit = MIN(strtoul(api_text(query, "limit"), NULL, 10) ?: PAGE_DEFAULT, PAGE_MAX);
    uint64_t last = strtoull(api_text(query, "nextToken"), NULL, 10);
    char header[64] = "";
    const int rc = gather(exchange, kind, &found);

    if (rc < 0)
        return error_set(err, EIO, "cannot list the %s: %s", kind, strerror(-rc));

    json_t *page = json_array();
    for (size_t i = 0; i < found.count && !*header; i++) {
        const json_t *entry = found.items[ascending ? found.count - 1 - i : i];

        if ((last && (ascending ? started_at(entry) <= last : started_at(entry) >= last)) ||
            !(snapshots ? picks_snapshot(query, entry) : picks_sandbox(exchange, entry)))
            continue;
        if (json_array_size(page) == limit)
            snprintf(header, sizeof(header), "X-Next-Token: %" PRIu64 "\r\n", last);
        else
            json_array_append_new(page, snapshots
                                            ? listing_describe_snapshot(entry)
                                            : listing_describe(exchange->server, entry, false));
        last = started_at(entry);
    }
    return exchange_reply(exchange, HTTP_STATUS_OK, header, page, err);
}
