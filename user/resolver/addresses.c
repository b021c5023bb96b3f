#include "resolver/addresses.h"

#include "base/cleanup.h"
#include "resolver/hash.h"
#include "resolver/route.h"

#include <string.h>
#include <sys/queue.h>

enum {
    BUCKETS = 1024
};

/* A name that resolved to an address. After a deny rule, these say which ports stay open. */
struct holder {
    struct holder *next;
    bool opened_ports;
    char name[];
};

struct known_address {
    LIST_ENTRY(known_address) bucket;
    TAILQ_ENTRY(known_address) by_use;
    struct address address;
    struct holder *holders; /* latest first */
    struct port_spans spans;
};

struct address_table {
    const struct policy *policy;
    const struct resolver_hooks *hooks;
    int routes;
    int site_routes; /* or -1 */
    size_t address_count;
    size_t span_count;
    size_t name_bytes;
    uint64_t evictions;
    TAILQ_HEAD(, known_address) by_use; /* least recent first */
    LIST_HEAD(known_list, known_address) buckets[BUCKETS];
};

static void spans_free(struct port_spans *spans)
{
    free(spans->items);
    *spans = (struct port_spans){0};
}

static int spans_add(struct port_spans *spans, const struct port_span *span, struct error *err)
{
    struct port_span *added = array_push(&spans->items, &spans->count, sizeof(*added));

    if (!added)
        return error_memory(err);
    *added = *span;
    return 0;
}

/* Whether `spans` admit all that `wanted` does. A port that is open to anything is open to TLS. */
static bool spans_cover(const struct port_spans *spans, const struct port_span *wanted)
{
    uint32_t port = wanted->low;

    for (bool advanced = true; advanced && port <= wanted->high;) {
        advanced = false;
        for (size_t i = 0; i < spans->count; i++) {
            const struct port_span *span = &spans->items[i];

            if (span->protocol == wanted->protocol && (wanted->tls || !span->tls) &&
                span->low <= port && port <= span->high) {
                port = span->high + 1U;
                advanced = true;
            }
        }
    }
    return port > wanted->high;
}

static size_t holder_size(const char *name)
{
    return sizeof(struct holder) + strlen(name) + 1;
}

static void drop_holder(struct address_table *addresses, struct holder **link)
{
    struct holder *holder = *link;

    *link = holder->next;
    addresses->name_bytes -= holder_size(holder->name);
    free(holder);
}

static int add_holder(struct address_table *addresses, struct known_address *known,
                      const char *name, bool opened_ports, struct error *err)
{
    struct holder *added = malloc(holder_size(name));
    size_t spare = 1;

    if (!added)
        return error_memory(err);
    *added = (struct holder){.next = known->holders, .opened_ports = opened_ports};
    memcpy(added->name, name, strlen(name) + 1);
    known->holders = added;
    addresses->name_bytes += holder_size(name);
    for (struct holder **link = &added->next; *link;) {
        const bool same = strcmp((*link)->name, name) == 0;

        added->opened_ports |= same && (*link)->opened_ports;
        if (same || (!(*link)->opened_ports && ++spare > ADDRESS_TABLE_SPARE_NAMES))
            drop_holder(addresses, link);
        else
            link = &(*link)->next;
    }
    return 0;
}

static struct known_list *bucket_of(struct address_table *addresses, const struct address *address)
{
    return &addresses->buckets[hash_bytes(address, sizeof(*address)) % BUCKETS];
}

/* Finds the address, and marks it as the latest in use. */
static struct known_address *touch(struct address_table *addresses, const struct address *address)
{
    struct known_address *known = LIST_FIRST(bucket_of(addresses, address));

    while (known && !address_equal(&known->address, address))
        known = LIST_NEXT(known, bucket);
    if (known) {
        TAILQ_REMOVE(&addresses->by_use, known, by_use);
        TAILQ_INSERT_TAIL(&addresses->by_use, known, by_use);
    }
    return known;
}

static struct known_address *touch_or_add(struct address_table *addresses,
                                          const struct address *address)
{
    struct known_address *known = touch(addresses, address);

    if (known)
        return known;
    known = calloc(1, sizeof(*known));
    if (!known)
        return NULL;
    known->address = *address;
    LIST_INSERT_HEAD(bucket_of(addresses, address), known, bucket);
    TAILQ_INSERT_TAIL(&addresses->by_use, known, by_use);
    addresses->address_count++;
    return known;
}

static void forget(struct address_table *addresses, struct known_address *known)
{
    LIST_REMOVE(known, bucket);
    TAILQ_REMOVE(&addresses->by_use, known, by_use);
    addresses->address_count--;
    while (known->holders)
        drop_holder(addresses, &known->holders);
    spans_free(&known->spans);
    free(known);
}

static int close_ports(struct address_table *addresses, struct known_address *known,
                       struct error *err)
{
    if (known->spans.count == 0)
        return 0;
    addresses->span_count -= known->spans.count;
    spans_free(&known->spans);
    return addresses->hooks->close(addresses->hooks->context, &known->address, err);
}

/* Evicts until the bounds hold with `more_spans` added. The latest address always stays. */
static int make_room(struct address_table *addresses, size_t more_spans, struct error *err)
{
    struct known_address *oldest = TAILQ_FIRST(&addresses->by_use);

    for (struct known_address *next; (next = TAILQ_NEXT(oldest, by_use)); oldest = next) {
        if (addresses->address_count <= ADDRESS_TABLE_MAX_ADDRESSES &&
            addresses->span_count + more_spans <= ADDRESS_TABLE_MAX_SPANS &&
            addresses->name_bytes <= ADDRESS_TABLE_MAX_NAME_BYTES)
            break;

        const int rc = close_ports(addresses, oldest, err);
        if (rc < 0)
            return rc;
        forget(addresses, oldest);
        addresses->evictions++;
    }
    return 0;
}

static size_t count_uncovered(const struct port_spans *spans, const struct port_spans *wanted)
{
    size_t count = 0;

    for (size_t i = 0; i < wanted->count; i++)
        count += !spans_cover(spans, &wanted->items[i]);
    return count;
}

static int open_ports(struct address_table *addresses, struct known_address *known,
                      const struct port_spans *wanted, struct error *err)
{
    for (size_t i = 0; i < wanted->count; i++) {
        const struct port_span *span = &wanted->items[i];

        if (spans_cover(&known->spans, span))
            continue;

        int rc = spans_add(&known->spans, span, err);
        if (rc < 0)
            return rc;
        addresses->span_count++;
        rc = addresses->hooks->open(addresses->hooks->context, &known->address, span, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int judge(const struct address_table *addresses, const char *name,
                 const struct address *address, struct port_spans *spans, struct error *err)
{
    int own = route_is_own(addresses->routes, address);

    if (own == 0 && addresses->site_routes >= 0)
        own = route_is_own(addresses->site_routes, address);
    if (own < 0)
        return error_code(err, own, "cannot tell whether an address of %s is this host's", name);

    const int admission = match_admit(addresses->policy, name, address, own, spans);
    return admission < 0 ? error_memory(err) : admission;
}

int address_table_admit(struct address_table *addresses, const char *name,
                        const struct address *address, struct error *err)
{
    cleanup(spans_free) struct port_spans wanted = {0};
    const int admission = judge(addresses, name, address, &wanted, err);

    if (admission != ADMISSION_GRANTED && admission != ADMISSION_DECLARED)
        return admission;

    struct known_address *known = touch_or_add(addresses, address);
    if (!known)
        return error_memory(err);

    const size_t missing = count_uncovered(&known->spans, &wanted);
    int rc = add_holder(addresses, known, name, missing > 0, err);
    if (rc >= 0)
        rc = make_room(addresses, missing, err);
    if (rc >= 0 && missing > 0)
        rc = open_ports(addresses, known, &wanted, err);
    return rc < 0 ? rc : admission;
}

int address_table_foresee(const struct address_table *addresses, const char *name,
                          const struct address *address, struct error *err)
{
    cleanup(spans_free) struct port_spans unwanted = {0};

    return judge(addresses, name, address, &unwanted, err);
}

int address_table_mark(struct address_table *addresses, const struct address *address,
                       struct error *err)
{
    struct known_address *known = touch(addresses, address);
    struct port_span no_protocol = {0};

    if (!known || known->spans.count > 0)
        return 0;
    return open_ports(addresses, known, &(struct port_spans){&no_protocol, 1}, err);
}

int address_table_note(struct address_table *addresses, const char *name,
                       const struct address *address, struct error *err)
{
    struct known_address *known = touch_or_add(addresses, address);

    if (!known)
        return error_memory(err);
    return add_holder(addresses, known, name, false, err) ?: make_room(addresses, 0, err);
}

int address_table_close_stray(struct address_table *addresses, const struct address *address,
                              struct error *err)
{
    const struct resolver_hooks *hooks = addresses->hooks;

    return touch(addresses, address) ? 0 : hooks->close(hooks->context, address, err);
}

bool address_table_has(struct address_table *addresses, const char *name,
                       const struct address *address)
{
    const struct known_address *known = touch(addresses, address);

    for (const struct holder *holder = known ? known->holders : NULL; holder; holder = holder->next)
        if (strcmp(holder->name, name) == 0)
            return true;
    return false;
}

int address_table_each(const struct address_table *addresses, hosts_visitor *visit, void *context)
{
    int rc = 0;

    for (const struct known_address *known = TAILQ_FIRST(&addresses->by_use); known;
         known = TAILQ_NEXT(known, by_use))
        for (const struct holder *holder = known->holders; holder && rc >= 0; holder = holder->next)
            rc = visit(context, holder->name, &known->address);
    return rc;
}

/* Adds the ports that the holder's name still admits to `wanted`. */
static int review_holder(const struct address_table *addresses, const struct known_address *known,
                         struct holder *holder, struct port_spans *wanted, struct error *err)
{
    cleanup(spans_free) struct port_spans spans = {0};
    int rc = judge(addresses, holder->name, &known->address, &spans, err);

    holder->opened_ports = false;
    for (size_t i = 0; rc == ADMISSION_GRANTED && i < spans.count; i++) {
        if (spans_cover(wanted, &spans.items[i]))
            continue;
        holder->opened_ports = true;
        rc = spans_add(wanted, &spans.items[i], err) < 0 ? -ENOMEM : rc;
    }
    return rc < 0 ? rc : 0;
}

/* The kernel honours an entry only as long as the rule that it names, also if another covers it. */
static bool names_ended_rule(const struct policy *policy, const struct port_spans *spans)
{
    for (size_t i = 0; i < spans->count; i++)
        if (spans->items[i].protocol && !policy->net[spans->items[i].rule].destination.protocols)
            return true;
    return false;
}

static int review(struct address_table *addresses, struct known_address *known, struct error *err)
{
    cleanup(spans_free) struct port_spans wanted = {0};
    int rc = 0;

    for (struct holder *holder = known->holders; holder && rc == 0; holder = holder->next)
        rc = review_holder(addresses, known, holder, &wanted, err);
    if (rc == 0 && (count_uncovered(&wanted, &known->spans) > 0 ||
                    names_ended_rule(addresses->policy, &known->spans)))
        rc = close_ports(addresses, known, err);
    return rc < 0 ? rc : open_ports(addresses, known, &wanted, err);
}

int address_table_review(struct address_table *addresses, struct error *err)
{
    int rc = 0;

    for (struct known_address *known = TAILQ_FIRST(&addresses->by_use); known && rc >= 0;
         known = TAILQ_NEXT(known, by_use))
        rc = review(addresses, known, err);
    /* A deny in the middle of a range leaves two spans for one. */
    return rc < 0 || addresses->address_count == 0 ? rc : make_room(addresses, 0, err);
}

const char *address_table_name_of(struct address_table *addresses, const struct address *address)
{
    const struct known_address *known = touch(addresses, address);

    return known && known->holders ? known->holders->name : NULL;
}

uint64_t address_table_evictions(const struct address_table *addresses)
{
    return addresses->evictions;
}

int address_table_new(const struct policy *policy, const struct site *site,
                      const struct resolver_hooks *hooks, struct address_table **out,
                      struct error *err)
{
    cleanup_close int routes = route_open();
    const bool apart = site && site->own_network;
    cleanup_close int site_routes = apart ? route_open_in(site) : -1;

    if (apart && site_routes < 0)
        return error_code(err, site_routes, "cannot read the target's routes");
    if (routes < 0)
        return error_code(err, routes, "cannot read the host's routes");

    struct address_table *addresses = calloc(1, sizeof(*addresses));
    if (!addresses)
        return error_memory(err);
    addresses->policy = policy;
    addresses->hooks = hooks;
    addresses->routes = take_fd(&routes);
    addresses->site_routes = take_fd(&site_routes);
    TAILQ_INIT(&addresses->by_use);
    *out = addresses;
    return 0;
}

void address_table_freep(struct address_table **addresses)
{
    if (!*addresses)
        return;
    for (struct known_address *known = TAILQ_FIRST(&(*addresses)->by_use), *next; known;
         known = next) {
        next = TAILQ_NEXT(known, by_use);
        forget(*addresses, known);
    }
    closep(&(*addresses)->routes);
    closep(&(*addresses)->site_routes);
    free(take_pointer(addresses));
}
