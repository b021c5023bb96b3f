/* The addresses that names have opened, kept in step with the kernel through the hooks. TTLs play
 * no part, because clients keep addresses for longer. An address is closed only to make room,
 * least recently used first, or when the policy no longer admits it. */
#pragma once

#include "base/site.h"
#include "resolver/hooks.h"
#include "resolver/hosts.h"

enum {
    ADDRESS_TABLE_MAX_ADDRESSES = 4096,
    ADDRESS_TABLE_MAX_SPANS = 16384,
    ADDRESS_TABLE_MAX_NAME_BYTES = 1024 * 1024,
    ADDRESS_TABLE_SPARE_NAMES = 16, /* for each address, besides the names that opened a port */
};

struct address_table;

/* `policy` and `hooks` must outlive it. The addresses of `site`, unless it is NULL, are guarded
 * like the host's. */
int address_table_new(const struct policy *policy, const struct site *site,
                      const struct resolver_hooks *hooks, struct address_table **out,
                      struct error *err);
void address_table_freep(struct address_table **addresses);

/* Opens what follows from the declared `name` resolving to `address`. Returns an enum admission. */
int address_table_admit(struct address_table *addresses, const char *name,
                        const struct address *address, struct error *err);
/* The same result, but nothing is opened. */
int address_table_foresee(const struct address_table *addresses, const char *name,
                          const struct address *address, struct error *err);
/* Marks an address of the table as answered, even if it has no open port. Behind a proxy, the
 * kernel takes that to mean that it is reached directly. */
int address_table_mark(struct address_table *addresses, const struct address *address,
                       struct error *err);
/* Keeps the name for address_table_name_of(), and opens nothing. */
int address_table_note(struct address_table *addresses, const char *name,
                       const struct address *address, struct error *err);
/* Closes an address that is not in the table, which an earlier table may have left open. */
int address_table_close_stray(struct address_table *addresses, const struct address *address,
                              struct error *err);
bool address_table_has(struct address_table *addresses, const char *name,
                       const struct address *address);
/* Visits each name of each address, the least recently used address first. */
int address_table_each(const struct address_table *addresses, hosts_visitor *visit, void *context);
/* The name lasts until the next call that changes the table. */
const char *address_table_name_of(struct address_table *addresses, const struct address *address);
uint64_t address_table_evictions(const struct address_table *addresses);
/* Judges every address again, by the policy as it is now. */
int address_table_review(struct address_table *addresses, struct error *err);
