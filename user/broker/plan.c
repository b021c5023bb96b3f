#include "broker/plan.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <jansson.h>
#include <string.h>

static json_t *from_route(const struct route *route)
{
    cleanup(json_decrefp) json_t *requests = json_array();

    for (size_t i = 0; i < route->requests.count; i++)
        if (json_array_append_new(requests, json_string(route->requests.items[i])) < 0)
            return NULL;
    return json_pack("{ss* ss si ss* ss* ss* ss* sO}", "name", route->name, "host", route->host,
                     "port", route->port, "header", route->header, "prefix", route->prefix, "user",
                     route->user, "stand_in", route->stand_in, "requests", requests);
}

int plan_pack(const struct plan *plan, struct error *err)
{
    cleanup(json_decrefp) json_t *routes = json_array();

    for (size_t i = 0; i < plan->route_count; i++)
        if (json_array_append_new(routes, from_route(&plan->routes[i])) < 0)
            return error_memory(err);

    cleanup(json_decrefp) json_t *whole = json_pack("{ss ss sO}", "certificate", plan->certificate,
                                                    "key", plan->key, "routes", routes);
    cleanup_free char *text = json_dumps(whole, JSON_COMPACT);
    const int fd = text ? file_in_memory(text, strlen(text)) : -ENOMEM;
    return fd < 0 ? error_code(err, fd, "cannot write the broker's plan") : fd;
}

static bool read_route(json_t *from, struct plan *plan)
{
    struct route *route = array_push(&plan->routes, &plan->route_count, sizeof(*route));
    json_t *requests = NULL;
    int port = 0;

    if (!route ||
        json_unpack(from, "{s?s ss si s?s s?s s?s s?s so}", "name", &route->name, "host",
                    &route->host, "port", &port, "header", &route->header, "prefix", &route->prefix,
                    "user", &route->user, "stand_in", &route->stand_in, "requests", &requests) < 0)
        return false;
    route->port = (uint16_t)port;
    for (size_t i = 0; i < json_array_size(requests); i++)
        if (strings_add(&route->requests, json_string_value(json_array_get(requests, i)) ?: "") < 0)
            return false;
    return true;
}

int plan_read(int fd, struct plan *out, struct error *err)
{
    json_t *routes = NULL;

    *out = (struct plan){.source = json_loadfd(fd, 0, NULL)};

    bool good = json_unpack(out->source, "{ss ss so}", "certificate", &out->certificate, "key",
                            &out->key, "routes", &routes) == 0;
    for (size_t i = 0; good && i < json_array_size(routes); i++)
        good = read_route(json_array_get(routes, i), out);
    return good ? 0 : error_set(err, EPROTO, "cannot read the plan that cordon wrote");
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->route_count; i++)
        strings_free(&plan->routes[i].requests);
    free(plan->routes);
    json_decref(plan->source);
    *plan = (struct plan){0};
}
