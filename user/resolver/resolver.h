/* A session's resolver, as its supervisor sees it. DNS is parsed in cordon-resolver, "the child",
 * which the monitor starts at the first query. This side checks each of the child's answers against
 * the policy again, opens the addresses through `hooks`, and only then lets the child reply. */
#pragma once

#include "base/loop.h"
#include "base/site.h"
#include "policy/match.h"
#include "resolver/hooks.h"

/* The ports that the kernel chose; 0 for udp6 on a host without IPv6. */
struct resolver_ports {
    uint16_t udp;
    uint16_t tcp;
    uint16_t udp6; /* on ::1, because sendmsg() on IPv6 cannot be redirected to IPv4 */
};

enum {
    RESOLVER_PRIME_MS = 5000
};

struct resolver;
struct view;

/* Listens on `address`, an IPv4 loopback address. `policy` and `loop` must outlive it. */
int resolver_open(const struct policy *policy, const struct address *address, struct loop *loop,
                  const struct resolver_hooks *hooks, struct resolver **out, struct error *err);
/* The same for a target: it listens in the site's network, and goes by the site's resolv.conf and
 * hosts. It copies both to the directory `live`, where a later resolver finds them, and the
 * addresses that this one opened. `site` and `live` must outlive it. */
int resolver_open_inside(const struct policy *policy, const struct site *site, int live,
                         const struct address *address, struct loop *loop,
                         const struct resolver_hooks *hooks, struct resolver **out,
                         struct error *err);
/* Once for a target, before its wall is published. Opens what it may use without a lookup: the
 * declared names of its hosts file, and what an earlier resolver opened. With `ask`, the addresses
 * of every exact name too, which takes up to RESOLVER_PRIME_MS. Nothing is reported. */
int resolver_prime(struct resolver *resolver, bool ask, struct error *err);
/* For a target: its engine has changed `path`, which is its resolv.conf or its hosts file. A text
 * that is past the limits is passed over. `live` is as for resolver_open_inside(). */
int resolver_take_file(struct resolver *resolver, int live, const char *path,
                       const struct buffer *text, struct error *err);
/* The files by which it resolves names. The resolver owns them. */
const struct view *resolver_view(const struct resolver *resolver);
/* For session_network.name_server; 0 if there is none. */
in_addr_t resolver_name_server(const struct resolver *resolver);
/* Before the first query: what the policy's brokered names resolve to. */
void resolver_set_broker(struct resolver *resolver, const struct address *address);
struct resolver_ports resolver_ports(const struct resolver *resolver);
/*
 * The name that last resolved to `address`, or NULL. It is valid until the resolver next changes
 * its table. The call also marks the address as in use.
 */
const char *resolver_name_of(struct resolver *resolver, const struct address *address);
/*
 * Call it after the policy's rules change. It opens the ports that resolved names now admit, and
 * closes those that they no longer do. An address that loses no port is never closed, even for a
 * moment.
 */
int resolver_policy_changed(struct resolver *resolver, struct error *err);
/* Reports the lookups that still wait to be reported. Call it before the policy's rules change, or
 * they get the new verdict, and before the record is closed, or they are lost. */
int resolver_flush(struct resolver *resolver, struct error *err);
/* Ends the child. No hook is called. */
void resolver_freep(struct resolver **resolver);

/* The search domains and options for the session's resolv.conf, as lines, from the host's.
 * With `patient`, stubs wait long enough for an approval. */
int resolver_client_config(bool patient, struct buffer *out, struct error *err);
