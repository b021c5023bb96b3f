/*
 * Behind a proxy, a name is answered with a stand-in: an address of a reserved range that is this
 * name's alone. A connection to it is led to the proxy, which is asked for the name. So it does not
 * matter whether this host can resolve the name.
 */
#include "resolver/judge.h"

#include "policy/brokered.h"
#include "policy/range.h"
#include "resolver/hash.h"

#include <arpa/nameser.h>
#include <string.h>

static bool allows_tcp(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct policy alone = {.net = &policy->net[i], .net_count = 1};

        if (match_name(&alone, name, IPPROTO_TCP, policy->net[i].destination.port_high).allowed)
            return true;
    }
    return false;
}

/* A stand-in for a stub's guess from the search list would end its search too early. A container's
 * search domains are its cluster's, of which the proxy knows nothing. */
static bool may_be_guess(const struct view *view, const char *name, bool declared)
{
    const size_t stem = search_stem(&view->search, name);

    return stem > 0 && (view->site || !declared || memchr(name, '.', stem));
}

/* Whether the name goes through the proxy, unless its addresses say otherwise. */
static bool is_proxied_name(const struct judge *judge, const struct claim *claim, const char *name)
{
    if (!judge->hooks->proxy || !answer_type_is_address(claim->type) ||
        !name_is_plain(claim->name) || strcmp(name, claim->name) != 0 ||
        proxy_excepts_name(judge->hooks->proxy, name) || brokered_has(judge->policy, name, 0))
        return false;

    const struct verdict verdict = match_lookup(judge->policy, name);
    const bool exact = verdict.allowed && verdict.rule->destination.kind == DESTINATION_NAME;
    if (!exact && claim->address_count == 0 && may_be_guess(&judge->view, name, verdict.allowed))
        return false;
    return verdict.allowed ? allows_tcp(judge->policy, name) : judge->policy->audit;
}

static bool is_denied(const struct policy *policy, const char *name, const struct address *address)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (policy->net[i].deny && to->kind == DESTINATION_NETWORK &&
            (to->protocols & PROTOCOL_TCP) &&
            address_in_network(address, &to->network, to->prefix) &&
            (to->port_low < to->port_high ||
             match_name(policy, name, IPPROTO_TCP, to->port_low).allowed))
            return true;
    }
    return false;
}

/*
 * The proxy could pick any of the name's addresses. So if the wall would refuse one of them, the
 * name gets its real addresses, and the wall judges those. A container's private addresses are its
 * neighbours', which the proxy cannot reach.
 */
static int are_proxied_addresses(const struct judge *judge, const struct claim *claim,
                                 struct error *err)
{
    const struct site *site = judge->view.site;

    for (size_t i = 0; i < claim->address_count; i++) {
        const struct address *address = &claim->addresses[i];
        const int admission = address_table_foresee(judge->addresses, claim->name, address, err);

        if (admission < 0)
            return admission;
        if (proxy_excepts_address(judge->hooks->proxy, address) ||
            judge->hooks->is_proxy(judge->hooks->context, address) ||
            (site && site->own_network && range_of(address) == RANGE_PRIVATE))
            return 0;
        if (!judge->policy->audit &&
            (admission != ADMISSION_GRANTED || is_denied(judge->policy, claim->name, address)))
            return 0;
    }
    return 1;
}

/* By hash, so that a name as a rule has the same stand-in after it was evicted. */
static struct address choose_stand_in(struct address_table *addresses, const char *name)
{
    for (uint32_t index = hash_bytes(name, strlen(name));; index++) {
        const struct address address = proxy_stand_in_at(index);
        const char *holder = address_table_name_of(addresses, &address);
        /* Some programs take .0 and .255 for a network's own addresses. */
        const bool usual = (uint8_t)(index + 1) > 1;

        if (usual && (!holder || strcmp(holder, name) == 0))
            return address;
    }
}

int judge_consider_proxy(struct judge *judge, struct claim *claim, const char *name,
                         struct ruling *out, struct error *err)
{
    const int rc =
        is_proxied_name(judge, claim, name) ? are_proxied_addresses(judge, claim, err) : 0;

    out->proxied = rc > 0;
    out->premature = !out->proxied && (claim->flags & CLAIM_EARLY);
    if (!out->proxied)
        return rc;
    out->stand_in = claim->addresses[0] = choose_stand_in(judge->addresses, name);
    claim->address_count = claim->type == ns_t_a;
    claim->flags &= (uint16_t)~CLAIM_FAILED;
    return 0;
}
