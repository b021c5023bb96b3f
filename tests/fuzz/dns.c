/* Each input is read as a session's query, as upstream's reply, and as a claim of the child's.
 * Whatever the resolver would send on must itself be well-formed. */
#include "base/cleanup.h"
#include "resolver/judge.h"
#include "resolver/query.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_reply(const struct query *query, const struct answer *answer, bool datagram)
{
    uint8_t reply[QUERY_MAX_REPLY];
    const size_t size = query_reply(query, answer, datagram, reply);
    ns_msg parsed;

    assert(!datagram || size <= query->datagram_limit);
    assert(ns_initparse(reply, (int)size, &parsed) == 0);
    assert(ns_msg_getflag(parsed, ns_f_tc) == (ns_msg_count(parsed, ns_s_an) < answer->head.count));
    assert(datagram || !ns_msg_getflag(parsed, ns_f_tc));
}

static void as_query(const uint8_t *data, size_t size)
{
    struct claim claim = {0};
    struct answer answer;
    struct query query;
    const int rcode = query_parse(data, size, &query);

    if (rcode < 0)
        return;
    answer_reset(&answer, (uint16_t)rcode, 0);
    check_reply(&query, &answer, true);
    if (rcode != ns_r_noerror)
        return;
    /* Or a session could make root restart the child. */
    memcpy(claim.name, query.name, sizeof(claim.name));
    assert(judge_accepts(&claim, claim_size(&claim)));
}

static void as_reply(const uint8_t *data, size_t size, uint8_t type)
{
    const uint8_t asked[] = {[5] = 1, [NS_HFIXEDSZ] = 1, 'a', 0, 0, type, 0, ns_c_in};
    struct address addresses[ANSWER_MAX_RECORDS];
    struct answer answer;
    struct query query;

    if (answer_parse(data, size, "a", type, &answer) < 0)
        return;
    assert(query_parse(asked, sizeof(asked), &query) == 0);
    check_reply(&query, &answer, true);
    check_reply(&query, &answer, false);
    if (answer_type_is_address(type))
        answer_addresses(&answer, addresses);
}

static void as_claim(const uint8_t *data, size_t size)
{
    struct claim claim = {0};

    memcpy(&claim, data, size < sizeof(claim) ? size : sizeof(claim));
    if (judge_accepts(&claim, size))
        assert(size <= sizeof(claim) && memchr(claim.name, '\0', sizeof(claim.name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t types[] = {ns_t_a,   ns_t_aaaa, ns_t_cname, ns_t_srv,
                                    ns_t_txt, ns_t_soa,  ns_t_cert};

    as_query(data, size);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        as_reply(data, size, types[i]);
    as_claim(data, size);
    return 0;
}
