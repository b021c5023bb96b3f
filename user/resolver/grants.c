#include "resolver/grants.h"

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

struct grant {
    LIST_ENTRY(grant) bucket;
    TAILQ_ENTRY(grant) by_use;
    struct address address;
    struct holder *holders; /* latest first */
    struct port_spans spans;
};

struct grants {
    const struct policy *policy;
    const struct resolver_hooks *hooks;
    int routes;
    int site_routes; /* or -1 */
    size_t address_count;
    size_t span_count;
    size_t name_bytes;
    uint64_t evictions;
    TAILQ_HEAD(, grant) by_use; /* least recent first */
    LIST_HEAD(grant_list, grant) buckets[BUCKETS];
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

static void drop_holder(struct grants *grants, struct holder **link)
{
    struct holder *holder = *link;

    *link = holder->next;
    grants->name_bytes -= holder_size(holder->name);
    free(holder);
}

static int add_holder(struct grants *grants, struct grant *grant, const char *name,
                      bool opened_ports, struct error *err)
{
    struct holder *added = malloc(holder_size(name));
    size_t spare = 1;

    if (!added)
        return error_memory(err);
    *added = (struct holder){.next = grant->holders, .opened_ports = opened_ports};
    memcpy(added->name, name, strlen(name) + 1);
    grant->holders = added;
    grants->name_bytes += holder_size(name);
    for (struct holder **link = &added->next; *link;) {
        const bool same = strcmp((*link)->name, name) == 0;

        added->opened_ports |= same && (*link)->opened_ports;
        if (same || (!(*link)->opened_ports && ++spare > GRANTS_SPARE_NAMES))
            drop_holder(grants, link);
        else
            link = &(*link)->next;
    }
    return 0;
}

static struct grant_list *bucket_of(struct grants *grants, const struct address *address)
{
    return &grants->buckets[hash_bytes(address, sizeof(*address)) % BUCKETS];
}

/* Finds the address, and marks it as the latest in use. */
static struct grant *touch(struct grants *grants, const struct address *address)
{
    struct grant *grant = LIST_FIRST(bucket_of(grants, address));

    while (grant && !address_equal(&grant->address, address))
        grant = LIST_NEXT(grant, bucket);
    if (grant) {
        TAILQ_REMOVE(&grants->by_use, grant, by_use);
        TAILQ_INSERT_TAIL(&grants->by_use, grant, by_use);
    }
    return grant;
}

static struct grant *touch_or_add(struct grants *grants, const struct address *address)
{
    struct grant *grant = touch(grants, address);

    if (grant)
        return grant;
    grant = calloc(1, sizeof(*grant));
    if (!grant)
        return NULL;
    grant->address = *address;
    LIST_INSERT_HEAD(bucket_of(grants, address), grant, bucket);
    TAILQ_INSERT_TAIL(&grants->by_use, grant, by_use);
    grants->address_count++;
    return grant;
}

static void forget(struct grants *grants, struct grant *grant)
{
    LIST_REMOVE(grant, bucket);
    TAILQ_REMOVE(&grants->by_use, grant, by_use);
    grants->address_count--;
    while (grant->holders)
        drop_holder(grants, &grant->holders);
    spans_free(&grant->spans);
    free(grant);
}

static int close_ports(struct grants *grants, struct grant *grant, struct error *err)
{
    if (grant->spans.count == 0)
        return 0;
    grants->span_count -= grant->spans.count;
    spans_free(&grant->spans);
    return grants->hooks->close(grants->hooks->context, &grant->address, err);
}

/* Evicts until the bounds hold with `more_spans` added. The latest address always stays. */
static int make_room(struct grants *grants, size_t more_spans, struct error *err)
{
    struct grant *oldest = TAILQ_FIRST(&grants->by_use);

    for (struct grant *next; (next = TAILQ_NEXT(oldest, by_use)); oldest = next) {
        if (grants->address_count <= GRANTS_MAX_ADDRESSES &&
            grants->span_count + more_spans <= GRANTS_MAX_SPANS &&
            grants->name_bytes <= GRANTS_MAX_NAME_BYTES)
            break;

        const int rc = close_ports(grants, oldest, err);
        if (rc < 0)
            return rc;
        forget(grants, oldest);
        grants->evictions++;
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

static int open_ports(struct grants *grants, struct grant *grant, const struct port_spans *wanted,
                      struct error *err)
{
    for (size_t i = 0; i < wanted->count; i++) {
        const struct port_span *span = &wanted->items[i];

        if (spans_cover(&grant->spans, span))
            continue;

        int rc = spans_add(&grant->spans, span, err);
        if (rc < 0)
            return rc;
        grants->span_count++;
        rc = grants->hooks->open(grants->hooks->context, &grant->address, span, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int judge(const struct grants *grants, const char *name, const struct address *address,
                 struct port_spans *spans, struct error *err)
{
    int own = route_is_own(grants->routes, address);

    if (own == 0 && grants->site_routes >= 0)
        own = route_is_own(grants->site_routes, address);
    if (own < 0)
        return error_code(err, own, "cannot tell whether an address of %s is this host's", name);

    const int admission = match_admit(grants->policy, name, address, own, spans);
    return admission < 0 ? error_memory(err) : admission;
}

int grants_admit(struct grants *grants, const char *name, const struct address *address,
                 struct error *err)
{
    cleanup(spans_free) struct port_spans wanted = {0};
    const int admission = judge(grants, name, address, &wanted, err);

    if (admission != ADMISSION_GRANTED && admission != ADMISSION_DECLARED)
        return admission;

    struct grant *grant = touch_or_add(grants, address);
    if (!grant)
        return error_memory(err);

    const size_t missing = count_uncovered(&grant->spans, &wanted);
    int rc = add_holder(grants, grant, name, missing > 0, err);
    if (rc >= 0)
        rc = make_room(grants, missing, err);
    if (rc >= 0 && missing > 0)
        rc = open_ports(grants, grant, &wanted, err);
    return rc < 0 ? rc : admission;
}

int grants_note(struct grants *grants, const char *name, const struct address *address,
                struct error *err)
{
    struct grant *grant = touch_or_add(grants, address);

    if (!grant)
        return error_memory(err);
    return add_holder(grants, grant, name, false, err) ?: make_room(grants, 0, err);
}

int grants_close_stray(struct grants *grants, const struct address *address, struct error *err)
{
    const struct resolver_hooks *hooks = grants->hooks;

    return touch(grants, address) ? 0 : hooks->close(hooks->context, address, err);
}

bool grants_has(struct grants *grants, const char *name, const struct address *address)
{
    const struct grant *grant = touch(grants, address);

    for (const struct holder *holder = grant ? grant->holders : NULL; holder; holder = holder->next)
        if (strcmp(holder->name, name) == 0)
            return true;
    return false;
}

int grants_each(const struct grants *grants, hosts_visitor *visit, void *context)
{
    int rc = 0;

    for (const struct grant *grant = TAILQ_FIRST(&grants->by_use); grant;
         grant = TAILQ_NEXT(grant, by_use))
        for (const struct holder *holder = grant->holders; holder && rc >= 0; holder = holder->next)
            rc = visit(context, holder->name, &grant->address);
    return rc;
}

/* Adds the ports that the holder's name still admits to `wanted`. */
static int review_holder(const struct grants *grants, const struct grant *grant,
                         struct holder *holder, struct port_spans *wanted, struct error *err)
{
    cleanup(spans_free) struct port_spans spans = {0};
    int rc = judge(grants, holder->name, &grant->address, &spans, err);

    holder->opened_ports = false;
    for (size_t i = 0; rc == ADMISSION_GRANTED && i < spans.count; i++) {
        if (spans_cover(wanted, &spans.items[i]))
            continue;
        holder->opened_ports = true;
        rc = spans_add(wanted, &spans.items[i], err) < 0 ? -ENOMEM : rc;
    }
    return rc < 0 ? rc : 0;
}

static int review(struct grants *grants, struct grant *grant, struct error *err)
{
    cleanup(spans_free) struct port_spans wanted = {0};
    int rc = 0;

    for (struct holder *holder = grant->holders; holder && rc == 0; holder = holder->next)
        rc = review_holder(grants, grant, holder, &wanted, err);
    if (rc == 0 && count_uncovered(&wanted, &grant->spans) > 0)
        rc = close_ports(grants, grant, err);
    return rc < 0 ? rc : open_ports(grants, grant, &wanted, err);
}

int grants_review(struct grants *grants, struct error *err)
{
    int rc = 0;

    for (struct grant *grant = TAILQ_FIRST(&grants->by_use); grant && rc >= 0;
         grant = TAILQ_NEXT(grant, by_use))
        rc = review(grants, grant, err);
    /* A deny in the middle of a range leaves two spans for one. */
    return rc < 0 || grants->address_count == 0 ? rc : make_room(grants, 0, err);
}

const char *grants_name_of(struct grants *grants, const struct address *address)
{
    const struct grant *grant = touch(grants, address);

    return grant && grant->holders ? grant->holders->name : NULL;
}

uint64_t grants_evictions(const struct grants *grants)
{
    return grants->evictions;
}

int grants_new(const struct policy *policy, const struct site *site,
               const struct resolver_hooks *hooks, struct grants **out, struct error *err)
{
    cleanup_close int routes = route_open();
    const bool apart = site && site->own_network;
    cleanup_close int site_routes = apart ? route_open_in(site) : -1;

    if (apart && site_routes < 0)
        return error_code(err, site_routes, "cannot read the target's routes");
    if (routes < 0)
        return error_code(err, routes, "cannot read the host's routes");

    struct grants *grants = calloc(1, sizeof(*grants));
    if (!grants)
        return error_memory(err);
    grants->policy = policy;
    grants->hooks = hooks;
    grants->routes = take_fd(&routes);
    grants->site_routes = take_fd(&site_routes);
    TAILQ_INIT(&grants->by_use);
    *out = grants;
    return 0;
}

void grants_freep(struct grants **grants)
{
    if (!*grants)
        return;
    for (struct grant *grant = TAILQ_FIRST(&(*grants)->by_use), *next; grant; grant = next) {
        next = TAILQ_NEXT(grant, by_use);
        forget(*grants, grant);
    }
    closep(&(*grants)->routes);
    closep(&(*grants)->site_routes);
    free(take_pointer(grants));
}
