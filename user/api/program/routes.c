#include "api/program/routes.h"

#include "api/program/access.h"
#include "api/program/files.h"
#include "api/program/processes.h"
#include "api/program/registry.h"
#include "api/program/sandboxes.h"
#include "api/program/tunnel.h"
#include "api/program/upload.h"
#include "api/program/watchers.h"
#include "api/query.h"
#include "base/cleanup.h"
#include "base/lock.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#define PROCESS    "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"

enum {
    FIRST_REQUEST_MS = 10000,
    NEXT_REQUEST_MS = 300000,
};

enum entry_by {
    BY_KEY,
    BY_KEY_OF_SANDBOX, /* the second part of the path is one of that key's sandboxes */
    BY_KEY_IN_TURN, /* the same for one that rewrites its state, so that no change undoes another */
    BY_TOKEN,
};

static int tell_health(struct exchange *exchange, struct error *err)
{
    if (!store_is_live(&exchange->server->request.places, exchange->id))
        return error_set(err, ESRCH, "the sandbox has ended");
    exchange_begin(exchange, HTTP_STATUS_NO_CONTENT, "", 0);
    return 0;
}

static int refuse_pause(struct exchange *exchange, struct error *err)
{
    (void)exchange;
    return error_set(err, ENOTSUP,
                     "cordon cannot pause a sandbox's memory; take a snapshot of its files");
}

static int refuse_unknown(struct exchange *exchange, struct error *err)
{
    return error_set(err, ENOTSUP, "cordon does not serve %.20s %.200s", exchange->wire.head.method,
                     exchange->path);
}

/* The first row that fits counts. A path may also have /v2 before it. */
/* clang-format off */
static const struct route {
    const char *method;
    const char *path;
    int (*serve)(struct exchange *exchange, struct error *err);
    enum entry_by by;
    enum dialect dialect;
} routes[] = {
    {"POST",   "/sandboxes",                  sandboxes_create,          BY_KEY,            DIALECT_REST},
    {"GET",    "/sandboxes",                  sandboxes_list,            BY_KEY,            DIALECT_REST},
    {"GET",    "/snapshots",                  sandboxes_list_snapshots,  BY_KEY,            DIALECT_REST},
    {"DELETE", "/templates/*",                sandboxes_delete_snapshot, BY_KEY,            DIALECT_REST},
    {"GET",    "/sandboxes/*",                sandboxes_describe,        BY_KEY_OF_SANDBOX, DIALECT_REST},
    {"DELETE", "/sandboxes/*",                sandboxes_kill,            BY_KEY_OF_SANDBOX, DIALECT_REST},
    {"POST",   "/sandboxes/*/connect",        sandboxes_connect,         BY_KEY_IN_TURN,    DIALECT_REST},
    {"POST",   "/sandboxes/*/timeout",        sandboxes_set_timeout,     BY_KEY_IN_TURN,    DIALECT_REST},
    {"PUT",    "/sandboxes/*/network",        sandboxes_narrow,          BY_KEY_IN_TURN,    DIALECT_REST},
    {"POST",   "/sandboxes/*/snapshots",      sandboxes_snapshot,        BY_KEY_OF_SANDBOX, DIALECT_REST},
    {"POST",   "/sandboxes/*/fork",           sandboxes_fork,            BY_KEY_OF_SANDBOX, DIALECT_REST},
    {"POST",   "/sandboxes/*/pause",          refuse_pause,              BY_KEY_OF_SANDBOX, DIALECT_REST},

    {"GET",    "/health",                     tell_health,               BY_TOKEN,          DIALECT_REST},
    {"GET",    "/files",                      files_download,            BY_TOKEN,          DIALECT_REST},
    {"POST",   "/files",                      upload_serve,              BY_TOKEN,          DIALECT_REST},
    {"POST",   PROCESS "Start",               processes_start,           BY_TOKEN,          DIALECT_RPC_STREAM},
    {"POST",   PROCESS "Connect",             processes_connect,         BY_TOKEN,          DIALECT_RPC_STREAM},
    {"POST",   PROCESS "List",                processes_list,            BY_TOKEN,          DIALECT_RPC},
    {"POST",   PROCESS "SendInput",           processes_send_input,      BY_TOKEN,          DIALECT_RPC},
    {"POST",   PROCESS "CloseStdin",          processes_close_stdin,     BY_TOKEN,          DIALECT_RPC},
    {"POST",   PROCESS "SendSignal",          processes_send_signal,     BY_TOKEN,          DIALECT_RPC},
    {"POST",   PROCESS "Update",              processes_resize,          BY_TOKEN,          DIALECT_RPC},
    {"POST",   PROCESS "StreamInput",         refuse_unknown,            BY_TOKEN,          DIALECT_RPC_STREAM},
    {"POST",   FILESYSTEM "Stat",             files_stat,                BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "ListDir",          files_list,                BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "MakeDir",          files_make_directory,      BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "Move",             files_move,                BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "Remove",           files_remove,              BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "WatchDir",         watchers_stream,           BY_TOKEN,          DIALECT_RPC_STREAM},
    {"POST",   FILESYSTEM "CreateWatcher",    watchers_create,           BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "GetWatcherEvents", watchers_poll,             BY_TOKEN,          DIALECT_RPC},
    {"POST",   FILESYSTEM "RemoveWatcher",    watchers_remove,           BY_TOKEN,          DIALECT_RPC},

    {NULL,     NULL,                          refuse_unknown,            BY_KEY,            DIALECT_REST},
};
/* clang-format on */

static const char *without_version(const char *path)
{
    return strncmp(path, "/v2/", strlen("/v2/")) == 0 ? path + strlen("/v2") : path;
}

static const struct route *find_route(const struct exchange *exchange)
{
    const struct route *route = routes;

    while (route->method &&
           (strcmp(route->method, exchange->wire.head.method) != 0 ||
            fnmatch(route->path, without_version(exchange->path), FNM_PATHNAME) != 0))
        route++;
    return route;
}

/* For a request that has shown its secret. */
static int admit(const struct exchange *exchange, size_t slot, struct error *err)
{
    const struct server *server = exchange->server;

    server->rates->trusted[slot] = true;
    if (!rates_take(server->rates, exchange->key, RATE_REQUESTS))
        return error_set(err, EAGAIN, "this key makes requests too fast");
    return server_reach_service(server, err);
}

static int find_operand(struct exchange *exchange, struct error *err)
{
    const char *start = without_version(exchange->path) + strlen("/sandboxes/");
    cleanup_free char *id = strndup(start, strcspn(start, "/"));

    return id ? access_find_own(exchange, id, err) : error_memory(err);
}

static int serve_api(struct exchange *exchange, size_t slot, struct error *err)
{
    const struct route *route = find_route(exchange);
    const char *mark = strchr(exchange->wire.head.target, '?');
    cleanup_close int turn = -1;

    exchange->dialect = route->dialect;
    exchange->query = api_query_parse(mark ? mark + 1 : "");
    if (!exchange->query)
        return error_set(err, EINVAL, "the URL's query is not UTF-8 with %%XX escapes");

    int rc = access_refuse_pages(exchange, err);
    rc = rc ?: (route->by == BY_TOKEN ? access_check_token : access_check_key)(exchange, err);
    rc = rc ?: admit(exchange, slot, err);
    if (rc == 0 && route->serve != upload_serve && route->serve != refuse_unknown)
        rc = exchange_read_json(exchange, err);
    if (rc == 0 && route->by == BY_KEY_IN_TURN &&
        (turn = lock_open(exchange->server->state, REGISTRY_SANDBOXES, O_RDONLY | O_DIRECTORY)) < 0)
        return error_code(err, turn, "cannot lock the server's state");
    if (rc == 0 && route->by != BY_KEY)
        rc = route->by == BY_TOKEN ? access_check_user(exchange, err) : find_operand(exchange, err);
    return rc ?: route->serve(exchange, err);
}

static int serve_request(struct exchange *exchange, size_t slot, struct error *err)
{
    const uint16_t port = access_port_of(exchange);

    if (!port)
        return serve_api(exchange, slot, err);
    return access_check_traffic(exchange, err) ?: admit(exchange, slot, err) ?: tunnel_serve(exchange, port, err);
}

static bool awaits_request(struct client *client, int lifeline, int milliseconds)
{
    struct pollfd fds[] = {{client->fd, POLLIN, 0}, {lifeline, POLLIN, 0}};
    const char *bytes;

    return poll(fds, ARRAY_SIZE(fds), client_peek(client, &bytes, 0) < 0 ? milliseconds : 0) >= 0 &&
           !fds[1].revents &&
           client_peek(client, &bytes, fds[0].revents ? FIRST_REQUEST_MS : 0) > 0;
}

/* Returns whether another request may follow. */
static bool serve_next(const struct server *server, struct client *client, size_t slot)
{
    cleanup(exchange_close) struct exchange exchange;
    struct error err = {""};
    const int rc =
        exchange_open(&exchange, server, client, &err) ?: serve_request(&exchange, slot, &err);

    exchange.closing |= !server->rates->trusted[slot];
    if (rc < 0)
        exchange_fail(&exchange, rc, &err);
    /* The keepers of watchers that have been removed. */
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    return !exchange.closing && !client->broken;
}

void routes_serve(const struct server *server, int fd, size_t slot, int lifeline)
{
    cleanup(client_close) struct client client;
    struct error err;

    if (client_open(&client, fd, server->tls, &err) < 0)
        return;
    for (int patience = FIRST_REQUEST_MS;
         awaits_request(&client, lifeline, patience) && serve_next(server, &client, slot);)
        patience = NEXT_REQUEST_MS;
}
