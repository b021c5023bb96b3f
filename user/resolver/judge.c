#include "resolver/judge.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/brokered.h"
#include "resolver/short_name.h"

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
        size != claim_size(claim) || claim->slot > ECHO_SLOTS ||
        (claim->flags &
         ~(CLAIM_FAILED | CLAIM_NO_RULING | CLAIM_EARLY | CLAIM_AGAIN | CLAIM_BY_TCP)))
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

static enum lookup_outcome refusal_of(const struct verdict *verdict)
{
    return verdict->rule ? LOOKUP_DENIED : LOOKUP_UNDECLARED;
}

/* One report for each outcome that some address had. */
static int report_addresses(const struct judge *judge, const struct claim *claim,
                            const enum lookup_outcome *outcomes, struct lookup lookup,
                            struct error *err)
{
    static const enum lookup_outcome kinds[] = {LOOKUP_UNDECLARED, LOOKUP_DENIED,
                                                LOOKUP_REFUSED_LOCAL, LOOKUP_REFUSED_PRIVATE,
                                                LOOKUP_ANSWERED};
    struct address addresses[ANSWER_MAX_RECORDS];
    int rc = 0;

    lookup.addresses = addresses;
    for (size_t kind = 0; rc >= 0 && kind < ARRAY_SIZE(kinds); kind++) {
        lookup.outcome = kinds[kind];
        lookup.unenforced = judge->policy->audit && lookup.outcome != LOOKUP_ANSWERED;
        lookup.address_count = 0;
        for (size_t i = 0; i < claim->address_count; i++)
            if (outcomes[i] == lookup.outcome)
                addresses[lookup.address_count++] = claim->addresses[i];
        if (lookup.address_count > 0)
            rc = guesses_report(judge->guesses, &lookup, err);
    }
    return rc;
}

/* Returns an enum lookup_outcome. Audit mode keeps the name of a refused address too, for the
 * record of the connection that follows. */
static int admit(const struct judge *judge, const char *name, const struct verdict *verdict,
                 const struct address *address, struct error *err)
{
    enum lookup_outcome outcome = refusal_of(verdict);

    /* A brokered name has one address, which needs no opening. */
    if (verdict->allowed && brokered_has(judge->policy, name, 0))
        return address_equal(address, &judge->broker) ? LOOKUP_ANSWERED : LOOKUP_REFUSED_LOCAL;
    if (verdict->allowed) {
        const int admission = address_table_admit(judge->addresses, name, address, err);

        if (admission < 0)
            return admission;
        outcome = outcome_of(admission);
    }
    if (outcome != LOOKUP_ANSWERED && !judge->policy->audit)
        return (int)outcome;

    int rc =
        outcome == LOOKUP_ANSWERED ? 0 : address_table_note(judge->addresses, name, address, err);
    if (rc == 0 && judge->hooks->proxy)
        rc = address_table_mark(judge->addresses, address, err);
    return rc ?: (int)outcome;
}

static int enter(struct judge *judge, const char *name, const struct verdict *verdict,
                 const struct address *address, struct error *err)
{
    const int rc = logbook_add(&judge->logbook, judge->addresses, name, address);

    return rc < 0 ? error_code(err, rc, "cannot write down an address of %s", name)
                  : admit(judge, name, verdict, address, err);
}

int judge_report(const struct judge *judge, const struct finding *finding, unsigned count,
                 struct error *err)
{
    const struct claim *claim = &finding->claim;
    char spare[TYPE_TEXT_SIZE];
    struct lookup lookup = {
        .name = claim->name,
        .query = type_text(claim->type, spare),
        .rule = finding->rule.text ? &finding->rule : NULL,
        .count = count,
        .asker = finding->asker.pid ? &finding->asker : NULL,
        .held = finding->held,
        .quiet = claim->type == ns_t_ptr,
    };

    if (judge->silent)
        return 0;
    if (finding->judged > 0)
        return report_addresses(judge, claim, finding->outcomes, lookup, err);
    if (finding->allowed)
        lookup.outcome = claim->flags & CLAIM_FAILED ? LOOKUP_FAILED : LOOKUP_ANSWERED;
    else
        lookup.outcome = refusal_of(&(struct verdict){.rule = lookup.rule});
    lookup.unenforced = finding->audit && !finding->allowed;
    return guesses_report(judge->guesses, &lookup, err);
}

/* Whether a stub that asks for `name` may have meant another spelling, which is declared or has had
 * its question. Such a lookup does not wait, or one name would wait once for each search domain. */
static bool is_guess(const struct judge *judge, const char *name)
{
    const struct strings *domains = &judge->view.search.domains;
    const int stem = (int)(search_stem(&judge->view.search, name) ?: strlen(name));
    const size_t spellings = memchr(name, '.', (size_t)stem) ? 1 : 1 + domains->count;
    char other[NAME_TEXT_SIZE];

    for (size_t i = 0; i < spellings; i++) {
        snprintf(other, sizeof(other), "%.*s%s%s", stem, name, i ? "." : "",
                 i ? domains->items[i - 1] : "");
        if (strcmp(other, name) != 0 && (name_verdict(judge->policy, other).rule ||
                                         judge->hooks->hold(judge->hooks->context, other, false)))
            return true;
    }
    return false;
}

/* For a name that no rule covers. Returns ruling.hold_until. */
static uint64_t hold(const struct judge *judge, const struct claim *claim)
{
    const struct resolver_hooks *hooks = judge->hooks;

    if (!hooks->hold || !answer_type_is_address(claim->type) || !name_is_plain(claim->name))
        return 0;

    const uint64_t deadline =
        hooks->hold(hooks->context, claim->name, !is_guess(judge, claim->name));
    return deadline > clock_boot() ? deadline : 0;
}

int judge_rule(struct judge *judge, struct finding *finding, struct ruling *out, struct error *err)
{
    struct claim *claim = &finding->claim;
    const char *name = short_name_of(judge->policy, &judge->view, claim->name) ?: claim->name;
    const struct verdict verdict = name_verdict(judge->policy, name);

    *out = (struct ruling){0};
    const int rc = judge_consider_proxy(judge, claim, name, out, err);
    out->hold_until = verdict.rule || judge->policy->audit ? 0 : hold(judge, claim);
    finding->held = out->hold_until != 0;
    finding->rule = verdict.rule ? *verdict.rule : (struct net_rule){0};
    finding->allowed = verdict.allowed;
    finding->audit = judge->policy->audit && name_is_plain(name);
    finding->judged = finding->allowed || finding->audit ? claim->address_count : 0;
    for (size_t i = 0; rc == 0 && i < finding->judged; i++) {
        /* Upstream must not give one name another's stand-in. */
        const bool forged =
            judge->hooks->proxy && !out->proxied && proxy_is_stand_in(&claim->addresses[i]);
        const int outcome =
            forged ? LOOKUP_REFUSED_LOCAL : enter(judge, name, &verdict, &claim->addresses[i], err);

        if (outcome < 0)
            return outcome;
        finding->outcomes[i] = (enum lookup_outcome)outcome;
        out->keep[i] = finding->audit || outcome == LOOKUP_ANSWERED;
    }
    out->evictions = address_table_evictions(judge->addresses);
    if (rc < 0 || out->premature || ((claim->flags & CLAIM_AGAIN) && !verdict.rule))
        return rc;
    finding->asker = (struct decision){0};
    if (judge->hooks->find_asker && !judge->silent)
        judge->hooks->find_asker(claim->client_port, claim->flags & CLAIM_BY_TCP, &finding->asker);
    if (!finding->allowed && finding->judged == 0 &&
        twins_is_second(&judge->twins, claim, finding->asker.pid))
        return 0;
    return judge_report(judge, finding, 1, err);
}

struct recall {
    struct judge *judge;
    struct error *err;
};

/* The policy may have lost the name since, so the address starts closed. */
static int recall_opened(void *context, const char *name, const struct address *address)
{
    const struct recall *recall = context;
    const struct verdict verdict = name_verdict(recall->judge->policy, name);

    return address_table_close_stray(recall->judge->addresses, address, recall->err)
               ?: admit(recall->judge, name, &verdict, address, recall->err);
}

/* A stub finds these by itself, and never asks. */
static int recall_listed(void *context, const char *name, const struct address *address)
{
    const struct recall *recall = context;
    const struct policy *policy = recall->judge->policy;
    const struct verdict verdict = name_verdict(policy, name);

    if ((!verdict.allowed && !policy->audit) || address_is_loopback(address))
        return 0;
    return enter(recall->judge, name, &verdict, address, recall->err);
}

int judge_recall(struct judge *judge, struct error *err)
{
    struct recall recall = {judge, err};

    /* The default message, which a visitor that fails replaces. */
    error_set(err, EIO, "cannot read which addresses were open");
    return logbook_each(&judge->logbook, recall_opened, &recall)
               ?: view_each_host(&judge->view, recall_listed, &recall, err);
}
