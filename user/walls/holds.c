#include "walls/holds.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/match.h"

#include <string.h>

static void forget(struct holds *holds, size_t index)
{
    holds->count--;
    memmove(&holds->questions[index], &holds->questions[index + 1],
            (holds->count - index) * sizeof(*holds->questions));
}

/* A name has many addresses, and one answer covers them all. */
static bool is_same(const struct hold_question *a, const struct hold_question *b)
{
    return a->port == b->port && strcmp(a->name, b->name) == 0 &&
           (a->name[0] || address_equal(&a->address, &b->address));
}

static uint64_t deadline_of(struct holds *holds, struct hold_question wanted, bool begin)
{
    const uint64_t now = clock_boot();

    for (size_t i = 0; i < holds->count; i++)
        if (is_same(&holds->questions[i], &wanted))
            return holds->questions[i].deadline;
    if (!begin || !holds->patience)
        return 0;
    if (holds->count == HOLD_QUESTIONS_MAX && holds->questions[0].deadline <= now)
        forget(holds, 0);
    holds->questions = holds->questions ?: calloc(HOLD_QUESTIONS_MAX, sizeof(wanted));
    if (!holds->questions || holds->count == HOLD_QUESTIONS_MAX)
        return 0;
    wanted.deadline = now + holds->patience;
    holds->questions[holds->count++] = wanted;
    return wanted.deadline;
}

uint64_t holds_lookup(struct holds *holds, const char *name, bool begin)
{
    struct hold_question question = {0};

    snprintf(question.name, sizeof(question.name), "%s", name);
    return deadline_of(holds, question, begin);
}

bool holds_connection(struct holds *holds, const char *name, const struct address *address,
                      uint16_t port)
{
    struct hold_question question = {.address = *address, .port = port};

    if (name && !address_is_loopback(address))
        snprintf(question.name, sizeof(question.name), "%s", name);
    return deadline_of(holds, question, true) > clock_boot();
}

static bool is_allowed(const struct policy *policy, const struct hold_question *question)
{
    if (!question->port)
        return match_lookup(policy, question->name).allowed;
    return match_address(policy, &question->address, IPPROTO_TCP, question->port).allowed ||
           match_name(policy, question->name, IPPROTO_TCP, question->port).allowed;
}

int holds_decline(struct holds *holds, const char *rule, struct error *err)
{
    struct net_rule declined = {0};
    const struct policy alone = {.net = &declined, .net_count = 1};
    const int rc = destination_parse(rule, DESTINATION_TO_ALLOW, &declined.destination, err);

    for (size_t i = 0; rc == 0 && i < holds->count; i++)
        if (is_allowed(&alone, &holds->questions[i]))
            holds->questions[i].deadline = 1;
    destination_free(&declined.destination);
    return rc;
}

void holds_review(struct holds *holds, const struct policy *policy)
{
    for (size_t i = holds->count; i-- > 0;)
        if (is_allowed(policy, &holds->questions[i]))
            forget(holds, i);
}

void holds_free(struct holds *holds)
{
    free(take_pointer(&holds->questions));
    holds->count = 0;
}
