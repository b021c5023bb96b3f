#include "resolver/judge.h"

#include "base/cleanup.h"

#include <arpa/nameser.h>
#include <string.h>

enum {
    TYPE_TEXT_SIZE = sizeof("TYPE65535")
};

static const struct {
    uint16_t type;
    const char *text;
} type_names[] = {
    {ns_t_a, "A"},   {ns_t_ns, "NS"},   {ns_t_cname, "CNAME"}, {ns_t_soa, "SOA"}, {ns_t_ptr, "PTR"},
    {ns_t_mx, "MX"}, {ns_t_txt, "TXT"}, {ns_t_aaaa, "AAAA"},   {ns_t_srv, "SRV"}, {ns_t_any, "ANY"},
};

static const char *type_text(uint16_t type, char spare[TYPE_TEXT_SIZE])
{
    for (size_t i = 0; i < ARRAY_SIZE(type_names); i++)
        if (type_names[i].type == type)
            return type_names[i].text;
    snprintf(spare, TYPE_TEXT_SIZE, "TYPE%u", type);
    return spare;
}

bool judge_accepts(const struct claim *claim, size_t size)
{
    if (size < offsetof(struct claim, addresses) || claim->address_count > ANSWER_MAX_RECORDS ||
        size != claim_size(claim) || (claim->flags & ~(CLAIM_FAILED | CLAIM_NO_RULING)))
        return false;
    if (claim->address_count > 0 &&
        (!answer_type_is_address(claim->type) || (claim->flags & CLAIM_FAILED)))
        return false;

    const size_t length = strnlen(claim->name, sizeof(claim->name));
    for (size_t i = 0; i < length; i++)
        if (!name_byte_is_plain((uint8_t)claim->name[i]) && !strchr(".\\", claim->name[i]))
            return false;
    return length > 0 && length < sizeof(claim->name);
}

static enum lookup_outcome outcome_of(int admission)
{
    if (admission == ADMISSION_GRANTED || admission == ADMISSION_DECLARED)
        return LOOKUP_ANSWERED;
    return admission == ADMISSION_PRIVATE ? LOOKUP_REFUSED_PRIVATE : LOOKUP_REFUSED_LOCAL;
}

/* One report for each outcome that some address had. */
static int report_addresses(const struct judge *judge, const struct claim *claim,
                            const enum lookup_outcome *outcomes, struct lookup lookup,
                            struct error *err)
{
    static const enum lookup_outcome kinds[] = {LOOKUP_REFUSED_LOCAL, LOOKUP_REFUSED_PRIVATE,
                                                LOOKUP_ANSWERED};
    struct address addresses[ANSWER_MAX_RECORDS];
    int rc = 0;

    lookup.addresses = addresses;
    for (size_t kind = 0; rc >= 0 && kind < ARRAY_SIZE(kinds); kind++) {
        lookup.outcome = kinds[kind];
        lookup.address_count = 0;
        for (size_t i = 0; i < claim->address_count; i++)
            if (outcomes[i] == lookup.outcome)
                addresses[lookup.address_count++] = claim->addresses[i];
        if (lookup.address_count > 0)
            rc = guesses_report(judge->guesses, &lookup, err);
    }
    return rc;
}

/* A brokered name has one address, which needs no opening. */
static int admit(const struct judge *judge, const char *name, const struct address *address,
                 struct error *err)
{
    if (!match_brokered(judge->policy, name, 0))
        return grants_admit(judge->grants, name, address, err);
    return address_equal(address, &judge->broker) ? ADMISSION_DECLARED : ADMISSION_LOCAL;
}

int judge_rule(const struct judge *judge, const struct claim *claim, struct ruling *out,
               struct error *err)
{
    const struct verdict verdict = name_verdict(judge->policy, claim->name);
    const size_t count = verdict.allowed ? claim->address_count : 0;
    enum lookup_outcome outcomes[ANSWER_MAX_RECORDS] = {0};
    char spare[TYPE_TEXT_SIZE];
    struct lookup lookup = {
        .name = claim->name,
        .query = type_text(claim->type, spare),
        .rule = verdict.rule,
        .quiet = claim->type == ns_t_ptr,
    };

    *out = (struct ruling){0};
    for (size_t i = 0; i < count; i++) {
        const int admission = admit(judge, claim->name, &claim->addresses[i], err);

        if (admission < 0)
            return admission;
        outcomes[i] = outcome_of(admission);
        out->keep[i] = outcomes[i] == LOOKUP_ANSWERED;
    }
    out->evictions = grants_evictions(judge->grants);
    if (count > 0)
        return report_addresses(judge, claim, outcomes, lookup, err);
    if (verdict.allowed)
        lookup.outcome = claim->flags & CLAIM_FAILED ? LOOKUP_FAILED : LOOKUP_ANSWERED;
    else
        lookup.outcome = verdict.rule ? LOOKUP_DENIED : LOOKUP_UNDECLARED;
    return guesses_report(judge->guesses, &lookup, err);
}
