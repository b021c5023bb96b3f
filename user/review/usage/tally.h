/* What the lines of a period add up to. Any line may be forged, and may come twice. */
#pragma once

#include "base/ranking.h"
#include "policy/policy.h"
#include "review/usage/options.h"
#include "review/usage/use.h"

struct quarter_denials {
    struct ranking destinations, programs, labels, requests;
    uint64_t *days; /* by the day since 1970 */
};

enum {
    QUARTER_DAYS = 84008, /* as far as timestamp_parse() goes */
    QUARTER_DAY_SECONDS = 86400,
};

struct quarter_tally {
    const struct quarter_options *options;
    struct quarter_use use;
    char digest[POLICY_DIGEST_SIZE];

    struct sighting *sessions;
    json_t *index; /* from an id to its place among them */
    size_t session_count;
    uint64_t reviewed, audit, others;
    uint64_t audit_containers;
    uint64_t current;    /* reviewed sessions that had the present version */
    uint64_t unhonoured; /* reviewed sessions to which some of the policy did not apply */
    uint64_t events, lost, duplicates;
    uint64_t unreadable; /* lines that are not of this format */
    uint64_t unplaced;   /* lines whose session's start was not seen before them, or had no room */
    struct ranking versions, machines, grants, credentials, limits;
    struct quarter_denials denied, audited;
};

int quarter_tally_open(struct quarter_tally *tally, const struct request *request,
                       const struct policy *policy, const struct quarter_options *options,
                       struct error *err);
/* `line` is NULL where it was not JSON. */
void quarter_tally_add(struct quarter_tally *tally, const json_t *line);
/* True only at the first call for a session, so that a second copy of its record can be told.
 * Always true for a session that the tally does not know. */
bool quarter_tally_is_first_copy(struct quarter_tally *tally, const char *id);
void quarter_tally_free(struct quarter_tally *tally);
