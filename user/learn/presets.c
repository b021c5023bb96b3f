/* A preset stands in for the rules that it covers, but never opens a destination that was not used.
 */
#include "learn/observed.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/resolve.h"

#include <string.h>

/* Those that include another come before it. */
static const struct candidate {
    const char *name;
    const char *lead; /* its rule for the program that must have run, or NULL */
    size_t least;     /* of the needs that it must cover */
} candidates[] = {
    {"c-build", "as", 3}, {"git", "git", 2},   {"python", "python3", 2}, {"node", "node", 2},
    {"shell", NULL, 8},   {"github", NULL, 1}, {"pypi", NULL, 1},        {"npm", NULL, 1},
};

struct offer {
    struct policy *policy;
    struct resolution resolution;
};

static void offer_free(struct offer *offer)
{
    resolution_free(&offer->resolution);
    policy_freep(&offer->policy);
}

static bool lists_all(const struct net_rule *rule, const struct strings *requests)
{
    for (size_t i = 0; i < requests->count; i++)
        if (!requests_have(&rule->requests, requests->items[i]))
            return false;
    return true;
}

static bool is_destination(const struct need *need)
{
    return need_is(need, NEED_DESTINATION) || need_is(need, NEED_REQUESTS);
}

/* The text of the rule that covers `need`, or NULL. */
static const char *find_cover(const struct offer *offer, const struct need *need)
{
    for (size_t i = 0; is_destination(need) && i < offer->policy->net_count; i++)
        if (strcmp(offer->policy->net[i].text, need->text) == 0 &&
            lists_all(&offer->policy->net[i], &need->requests))
            return need->text;
    for (size_t i = 0; need_is(need, NEED_PROGRAM) && i < offer->resolution.program_count; i++) {
        const struct program *program = &offer->resolution.programs[i];

        if (!program->deny && path_is_within(need->text, program->path))
            return program->rule->text;
    }
    return NULL;
}

static bool fits(const struct observed *observed, const struct candidate *candidate,
                 const struct offer *offer)
{
    size_t covered = 0, destinations = 0;
    bool led = !candidate->lead;

    for (size_t i = 0; i < observed->count; i++) {
        const char *rule = find_cover(offer, observed->needs[i]);

        if (!rule)
            continue;
        covered++;
        destinations += is_destination(observed->needs[i]);
        led = led || strcmp(rule, candidate->lead) == 0;
    }
    return led && covered >= candidate->least && destinations == offer->policy->net_count;
}

/* An installed policy may have taken the name of the preset, or of one that it includes. */
static bool is_preset(const struct request *request, const struct policy *policy)
{
    for (size_t i = 0; i < policy->files.count; i++)
        if (!path_is_within(policy->files.items[i], request->places.presets))
            return false;
    return true;
}

static const char *explain_choice(const struct policy *preset)
{
    if (preset->net_count == 0)
        return "it declares more programs than were used";
    return preset->net[0].requests.count > 0
               ? "each of its destinations was used; it only downloads"
               : "each of its destinations was used";
}

static void consider(struct observed *observed, const struct candidate *candidate)
{
    cleanup(offer_free) struct offer offer = {0};
    const struct request *request = observed->request;
    struct error unfit;

    if (policy_load(request, candidate->name, &offer.policy, &unfit) < 0 ||
        !is_preset(request, offer.policy) ||
        resolve_policy(offer.policy, request, observed->workspace, &offer.resolution, &unfit) < 0 ||
        !fits(observed, candidate, &offer))
        return;
    for (size_t i = 0; i < observed->count; i++)
        if (find_cover(&offer, observed->needs[i]))
            observed_move(observed, observed->needs[i], NEED_PRESET, candidate->name,
                          explain_choice(offer.policy));
}

void observed_choose_presets(struct observed *observed)
{
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
        consider(observed, &candidates[i]);
}
