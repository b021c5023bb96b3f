/* `proxy` in config.yaml: the HTTP proxy through which this host reaches other networks. */
#pragma once

#include "policy/destination.h"

struct proxy {
    char *host; /* a name or an address, without brackets; NULL if there is no proxy */
    uint16_t port;
    char *user;          /* NULL if it wants no login */
    char *password_file; /* absolute; set with `user` */
    struct destination *exceptions;
    size_t exception_count;
    char *password; /* only after proxy_unpack() */
};

struct node;

/* Reads the value of `proxy`. `etc` is the directory of config.yaml. */
int proxy_read(struct proxy *proxy, const char *etc, const struct node *node, struct error *err);
/* Wipes the password. */
void proxy_free(struct proxy *proxy);

/* Whether `except` has the name, or a network that holds the address. */
bool proxy_excepts_name(const struct proxy *proxy, const char *name);
bool proxy_excepts_address(const struct proxy *proxy, const struct address *address);
/* Whether a connection of cordon's own to `host`, a name or an address, goes through the proxy.
 * False if there is none. */
bool proxy_serves(const struct proxy *proxy, const char *host);

/* The addresses that stand in for names behind a proxy: see resolver/judge_proxy.c. `index` wraps.
 */
struct address proxy_stand_in_at(uint32_t index);
bool proxy_is_stand_in(const struct address *address);

/* Whether `name` is http_proxy, https_proxy or all_proxy, in any case. It may end at a "=". */
bool proxy_is_variable(const char *name);
/* Appends each such variable that is set in `environment` or in /etc/environment, as
 * NAME=[SCHEME://]HOST[:PORT], without a login. Fails only with -ENOMEM. */
int proxy_find_variables(char *const *environment, struct strings *out);
/* Whether a session must do without this NAME=VALUE, because it would lead clients to a proxy that
 * only cordon may use. A proxy on the session's own localhost is no such one. */
bool proxy_withholds(const struct proxy *proxy, const char *assignment);
/* Removes each of those from a session's variables. */
void proxy_withhold_variables(const struct proxy *proxy, struct strings *environment);

/* Appends HOST:PORT as a URL has it. */
void proxy_add_endpoint(struct buffer *out, const char *host, uint16_t port);
/* Appends the settings, with the password from its file, as text for a helper; nothing if there is
 * no proxy. Release `out` with proxy_wipe(). */
int proxy_pack(const struct proxy *proxy, struct buffer *out, struct error *err);
/* The same as a file in memory. Returns its descriptor. */
int proxy_pack_file(const struct proxy *proxy, struct error *err);
void proxy_wipe(struct buffer *packed);
/* Both fill a zeroed `out`, which needs proxy_free() after a failure too. */
int proxy_unpack(const char *text, struct proxy *out, struct error *err);
int proxy_unpack_file(int fd, struct proxy *out, struct error *err);
