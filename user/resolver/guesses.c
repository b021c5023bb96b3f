#include "resolver/guesses.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "resolver/hash.h"
#include "resolver/name.h"

#include <cordon/decision.h>
#include <string.h>

enum {
    RECENT_NAMES = 64,
    RECENT_MS = 5000, /* a stub may wait that long for one of its guesses */
};

struct held {
    struct held *next;
    uint64_t deadline;
    uint64_t time;
    unsigned count;
    bool unenforced;
    bool waits;
    struct decision asker;
    char query[sizeof("TYPE65535")];
    char name[];
};

/* A collision costs a line on the terminal, never one in the record. */
struct recent {
    uint32_t hash;
    uint64_t until;
};

struct guesses {
    const struct strings *domains;
    struct loop *loop;
    const struct resolver_hooks *hooks;
    struct timer timer;
    struct held *held; /* oldest first */
    size_t held_count;
    struct recent recent[RECENT_NAMES];
    size_t recent_count;
};

static bool has_stem(const struct guesses *guesses, const char *name)
{
    for (size_t i = 0; i < guesses->domains->count; i++)
        if (name_stem(name, guesses->domains->items[i]))
            return true;
    return false;
}

static bool stem_is_recent(const struct guesses *guesses, const char *name, uint64_t now)
{
    for (size_t i = 0; i < guesses->domains->count; i++) {
        const size_t stem = name_stem(name, guesses->domains->items[i]);
        const uint32_t hash = hash_bytes(name, stem);

        for (size_t j = 0; stem && j < RECENT_NAMES; j++)
            if (guesses->recent[j].hash == hash && guesses->recent[j].until > now)
                return true;
    }
    return false;
}

/* Whether a stub that had guessed `earlier` would try `later`: the same stem, bare or under a
 * domain further down the list. */
static bool is_next_try(const struct strings *domains, const char *earlier, const char *later)
{
    for (size_t i = 0; i < domains->count; i++) {
        const size_t stem = name_stem(earlier, domains->items[i]);

        if (!stem || strncmp(earlier, later, stem) != 0 || strcmp(earlier, later) == 0)
            continue;
        if (later[stem] == '\0')
            return true;
        for (size_t j = i + 1; j < domains->count; j++)
            if (name_stem(later, domains->items[j]) == stem)
                return true;
    }
    return false;
}

static void set_timer(struct guesses *guesses)
{
    loop_schedule(guesses->loop, &guesses->timer, guesses->held ? guesses->held->deadline : 0);
}

static int release(struct guesses *guesses, struct held **link, bool quiet, struct error *err)
{
    cleanup_free struct held *held = *link;
    const struct lookup lookup = {
        .outcome = LOOKUP_UNDECLARED,
        .name = held->name,
        .query = held->query,
        .count = held->count,
        .quiet = quiet,
        .time = held->time,
        .unenforced = held->unenforced,
        .held = held->waits,
        .asker = held->asker.pid ? &held->asker : NULL,
    };

    *link = held->next;
    guesses->held_count--;
    set_timer(guesses);
    return guesses->hooks->report(guesses->hooks->context, &lookup, err);
}

static int on_timer(void *context, struct error *err)
{
    struct guesses *guesses = context;

    return release(guesses, &guesses->held, false, err);
}

static int hold(struct guesses *guesses, const struct lookup *lookup, uint64_t now,
                struct error *err)
{
    const size_t name_size = strlen(lookup->name) + 1;
    struct held *held = malloc(sizeof(*held) + name_size);
    struct held **link = &guesses->held;

    if (!held)
        return error_memory(err);
    *held = (struct held){.deadline = now + GUESSES_HOLD_MS * NS_PER_MS,
                          .time = clock_wall(),
                          .count = lookup->count,
                          .unenforced = lookup->unenforced,
                          .waits = lookup->held};
    if (lookup->asker)
        held->asker = *lookup->asker;
    snprintf(held->query, sizeof(held->query), "%s", lookup->query);
    memcpy(held->name, lookup->name, name_size);
    while (*link)
        link = &(*link)->next;
    *link = held;
    set_timer(guesses);
    return ++guesses->held_count > GUESSES_MAX_HELD ? release(guesses, &guesses->held, false, err)
                                                    : 0;
}

int guesses_report(struct guesses *guesses, const struct lookup *lookup, struct error *err)
{
    const uint64_t now = clock_boot();
    struct lookup marked = *lookup;

    for (struct held **link = &guesses->held; *link;) {
        if (!is_next_try(guesses->domains, (*link)->name, lookup->name)) {
            link = &(*link)->next;
            continue;
        }

        const int rc = release(guesses, link, true, err);
        if (rc < 0)
            return rc;
    }
    /* Only audit mode answers an undeclared name, and then the guess was the name that was meant.
     */
    const bool hit = lookup->outcome == LOOKUP_UNDECLARED && lookup->address_count > 0;
    marked.quiet |= !hit && stem_is_recent(guesses, lookup->name, now);
    guesses->recent[guesses->recent_count++ % RECENT_NAMES] = (struct recent){
        .hash = hash_bytes(lookup->name, strlen(lookup->name)),
        .until = now + RECENT_MS * NS_PER_MS,
    };
    if (marked.outcome == LOOKUP_UNDECLARED && !marked.quiet && !hit &&
        has_stem(guesses, marked.name))
        return hold(guesses, &marked, now, err);
    return guesses->hooks->report(guesses->hooks->context, &marked, err);
}

int guesses_flush(struct guesses *guesses, struct error *err)
{
    int rc = 0;

    while (rc >= 0 && guesses->held)
        rc = release(guesses, &guesses->held, false, err);
    return rc;
}

struct guesses *guesses_new(const struct strings *domains, struct loop *loop,
                            const struct resolver_hooks *hooks)
{
    struct guesses *guesses = calloc(1, sizeof(*guesses));

    if (!guesses)
        return NULL;
    guesses->domains = domains;
    guesses->loop = loop;
    guesses->hooks = hooks;
    guesses->timer = (struct timer){.due = on_timer, .context = guesses};
    return guesses;
}

void guesses_freep(struct guesses **guesses)
{
    if (!*guesses)
        return;
    loop_schedule((*guesses)->loop, &(*guesses)->timer, 0);
    for (struct held *held = (*guesses)->held, *next; held; held = next) {
        next = held->next;
        free(held);
    }
    free(take_pointer(guesses));
}
