/*
 * Every line that does not follow from the one before is a finding. The rest of this file only
 * chooses the finding's name: such a line is held until the next shows whether it was changed, was
 * inserted, or comes after a gap. Hashes need no key, so a forger can influence the name. A forger
 * cannot avoid a finding, because a seal signs the hash before it.
 */
#include "audit/verify.h"

#include "audit/line_head.h"
#include "audit/verify_shipped.h"
#include "base/cleanup.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *word;
    const char *sentence;
} faults[] = {
    [VERIFY_EDITED] = {"edited", "edited"},
    [VERIFY_REMOVED] = {"removed", "removed"},
    [VERIFY_INSERTED] = {"inserted", "something was inserted before it"},
    [VERIFY_REORDERED] = {"reordered", "moved out of order"},
    [VERIFY_FOREIGN] = {"foreign", "a line of another session stands in its place or before it"},
    [VERIFY_REWRITTEN] = {"rewritten", "changed somewhere, and hashed again without the key"},
    [VERIFY_STRIPPED] = {"stripped", "the hash was removed or damaged"},
    [VERIFY_UNSEALED] = {"unsealed", "the seal was removed, or there never was one"},
    [VERIFY_UNCHAINED] = {"unchained", "unchained, so nothing can be shown: no line has a hash"},
    [VERIFY_UNKNOWN_KEY] = {"unknown-key", "sealed with another key: a forger's, or that of a host "
                                           "whose public key --key should name"},
    [VERIFY_CUT] = {"cut-off", "cut off, as a shipped seal shows"},
    [VERIFY_TORN] = {"cut-off", "cut off before its newline"},
    [VERIFY_HEADLESS] = {"cut-off", "the ledger does not end as the host noted"},
    [VERIFY_UNFINISHED] = {"cut-off", "missing, with the end: cut off, unless this was copied "
                                      "before the end or the host went down"},
    [VERIFY_CONTRADICTED] = {"contradicted", "changed somewhere since the seals were shipped"},
    [VERIFY_UNWITNESSED] = {"unwitnessed", "none of the shipped seals belongs here"},
    [VERIFY_DAMAGED] = {"damaged", "its seal says that recovery found the record altered"},
    [VERIFY_CONVERTED] = {"converted",
                          "saved with CRLF or a byte order mark; dos2unix undoes that"},
    [VERIFY_UNREADABLE] = {"unreadable", "cannot be read: a part is missing or damaged, or the "
                                         "line is longer than 64 MiB"},
    [VERIFY_PAGE] = {"edited", "the page is not the one that this seal was made for"},
    [VERIFY_COMPANION] = {"edited", "report.json or tighter.patch is missing, or is not the one "
                                    "that was sealed with the page"},
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

void verify_expect_session(struct verify *verify, const char *id)
{
    verify->kind = verify_record_kind;
    verify->named = true;
    snprintf(verify->name, sizeof(verify->name), "%s", id);
}

static size_t kept(const struct verify *verify)
{
    return verify->finding_count < VERIFY_FINDINGS_MAX ? verify->finding_count
                                                       : VERIFY_FINDINGS_MAX;
}

/* A line that is missing in one place and turns up in another was moved. */
static bool is_moved(const struct verify_finding *gap, const struct verify_finding *stray)
{
    return gap->fault == VERIFY_REMOVED && stray->fault == VERIFY_INSERTED &&
           gap->first == stray->claimed && gap->last == stray->claimed;
}

static void add_finding(struct verify *verify, struct verify_finding new)
{
    for (size_t i = 0; i < kept(verify); i++) {
        struct verify_finding *old = &verify->findings[i];

        if (is_moved(old, &new) || is_moved(&new, old)) {
            const uint64_t seq = old->claimed ?: new.claimed;
            *old = (struct verify_finding){.fault = VERIFY_REORDERED, .first = seq, .last = seq};
            return;
        }
        if (old->fault == new.fault &&new.first >= old->first &&new.first <= old->last + 1 &&
            old->claimed == new.claimed) {
            old->last = new.last > old->last ? new.last : old->last;
            return;
        }
    }
    if (verify->finding_count++ < VERIFY_FINDINGS_MAX)
        verify->findings[verify->finding_count - 1] = new;
}

void verify_note(struct verify *verify, enum verify_fault fault, uint64_t first, uint64_t last)
{
    add_finding(verify, (struct verify_finding){.fault = fault, .first = first, .last = last});
}

static void advance(struct verify *verify, const struct verify_step *step, uint64_t seq)
{
    verify->last = *step;
    verify->seq = seq;
    verify->ended |= step->ends;
    verify->adrift = !*step->hash || step->foreign;
}

static void note_stray(struct verify *verify, const struct verify_step *step)
{
    add_finding(verify, (struct verify_finding){
                            .fault = step->foreign ? VERIFY_FOREIGN : VERIFY_INSERTED,
                            .claimed = step->foreign ? 0 : step->seq,
                            .first = verify->seq + 1,
                            .last = verify->seq + 1,
                        });
}

/* `next` is the seq of the line after the held one; 0 at the end. */
static void judge_held(struct verify *verify, uint64_t next)
{
    const struct verify_step *held = &verify->held;
    const uint64_t place = verify->seq + 1;
    const bool own = !held->foreign;
    const bool placed = !verify->ended && next != place;

    verify->holding = false;
    if (placed && (next == place + 1 || (own && held->seq == place) || !held->seq)) {
        const bool bare = !*held->hash && held->seq == place;
        verify_note(verify,
                    !own   ? VERIFY_FOREIGN
                    : bare ? VERIFY_STRIPPED
                           : VERIFY_EDITED,
                    place, place);
        advance(verify, held, place);
    } else if (placed && own && held->seq > place) {
        verify_note(verify, VERIFY_REMOVED, place, held->seq - 1);
        advance(verify, held, held->seq);
    } else {
        note_stray(verify, held);
    }
}

static bool is_trusted(const struct verify *verify, const char *key)
{
    for (size_t i = 0; i < verify->keys->count; i++)
        if (strncmp(verify->keys->items[i], key, SEAL_KEY_LENGTH) == 0)
            return true;
    return false;
}

/* Whether the seal is over the lines that really came before it. */
static bool seal_holds(const char *line, const struct chain_link *link)
{
    char hash[CHAIN_HASH_LENGTH + 1];

    chain_hash(link->previous, line, link->hashed, hash);
    return memcmp(hash, link->hash, CHAIN_HASH_LENGTH) == 0 && chain_is_signed(line, link);
}

static void check_seal(struct verify *verify, const char *line, const struct chain_link *link)
{
    const uint64_t first = verify->sealed + 1;

    if (!seal_holds(line, link)) {
        verify_note(verify, VERIFY_REWRITTEN, first, verify->seq);
        return;
    }
    if (!is_trusted(verify, link->key)) {
        verify_note(verify, VERIFY_UNKNOWN_KEY, first, verify->seq);
        return;
    }
    if (link->late) {
        verify->late_first = verify->late_first ?: first;
        verify->late_last = verify->seq;
    }
    verify->sealed = verify->seq;
}

static void check_shipped(struct verify *verify)
{
    const int match =
        verify_shipped_match(verify->shipped, verify->name, verify->seq, verify->last.hash);

    if (match > 0)
        verify->witnessed = verify->seq;
    else if (match < 0)
        verify_note(verify, VERIFY_CONTRADICTED, verify->witnessed + 1, verify->seq);
}

static void accept_line(struct verify *verify, const char *line, const struct chain_link *link,
                        const json_t *object, const struct verify_step *step)
{
    const bool is_seal = strcmp(text_of(object, "type"), "seal") == 0;
    const uint64_t place = verify->seq + 1;

    if (step->foreign)
        verify_note(verify, VERIFY_FOREIGN, place, place);
    else if (step->seq > place)
        verify_note(verify, VERIFY_REMOVED, place, step->seq - 1);
    else if (step->seq < place)
        verify_note(verify, VERIFY_EDITED, place, place);
    advance(verify, step, step->seq > place ? step->seq : place);
    verify->named = true;
    verify->crashed = step->ends && strcmp(text_of(object, "reason"), "crash") == 0;
    if (link->signature)
        check_seal(verify, line, link);
    else if (step->ends || !verify->kind->last_type || is_seal)
        verify_note(verify, VERIFY_UNSEALED, verify->seq, verify->seq);
    if (is_seal && json_object_get(object, "message"))
        verify_note(verify, VERIFY_DAMAGED, verify->seq, verify->seq);
    if (verify->shipped)
        check_shipped(verify);
}

static struct verify_step read_step(struct verify *verify, const struct chain_link *link,
                                    const json_t *object)
{
    const json_int_t seq = json_integer_value(json_object_get(object, "seq"));
    struct verify_step step = {.seq = seq > 0 ? (uint64_t)seq : 0};
    char name[VERIFY_NAME_SIZE];
    const struct verify_kind *kind = verify_kind_of(object, name);

    if (link->hash)
        memcpy(step.hash, link->hash, CHAIN_HASH_LENGTH);
    if (!object)
        return step;
    if (!verify->named) {
        verify->kind = kind;
        memcpy(verify->name, name, sizeof(name));
    }
    step.foreign = kind != verify->kind || strcmp(name, verify->name) != 0;
    step.ends =
        !step.foreign && kind->last_type && strcmp(text_of(object, "type"), kind->last_type) == 0;
    return step;
}

/* Where only a line's hash was edited, the next still follows the hash that it should have. */
static bool follows(const struct verify *verify, const char *line, const struct chain_link *link,
                    struct verify_step *step)
{
    char other[CHAIN_HASH_LENGTH + 1];

    if (!link->hash)
        return false;
    chain_hash(verify->last.hash, line, link->hashed, step->computed);
    if (strcmp(step->computed, step->hash) == 0)
        return true;
    if (verify->adrift)
        return step->seq == verify->seq + 1 && !step->foreign;
    chain_hash(verify->last.computed, line, link->hashed, other);
    return strcmp(other, step->hash) == 0;
}

void verify_parsed(struct verify *verify, const char *line, size_t size, const json_t *object)
{
    verify->torn = size == 0 || line[size - 1] != '\n';
    if (verify->torn)
        return;

    const struct chain_link link = chain_parse(line, size);
    struct verify_step step = read_step(verify, &link, object);

    verify->lines++;
    verify->chained |= link.hash != NULL;
    if (verify->holding)
        judge_held(verify, step.seq);
    if (follows(verify, line, &link, &step) && object && !verify->ended) {
        accept_line(verify, line, &link, object, &step);
    } else {
        verify->held = step;
        verify->holding = true;
    }
}

bool verify_skim(struct verify *verify, const char *line, size_t size)
{
    struct line_head head;

    if (verify->holding || verify->ended || !verify->named || verify->kind != verify_record_kind ||
        !line_head_read(line, size, &head) || !head.verdict[0] || head.seq != verify->seq + 1 ||
        strcmp(head.session, verify->name) != 0 || strcmp(head.type, "seal") == 0 ||
        strcmp(head.type, verify->kind->last_type) == 0)
        return false;

    const struct chain_link link = chain_parse(line, size);
    struct verify_step step = {.seq = head.seq};
    if (!link.hash || link.signature)
        return false;
    chain_hash(verify->last.hash, line, link.hashed, step.computed);
    memcpy(step.hash, link.hash, CHAIN_HASH_LENGTH);
    if (strcmp(step.computed, step.hash) != 0)
        return false;
    verify->torn = false;
    verify->lines++;
    verify->chained = true;
    advance(verify, &step, head.seq);
    if (verify->shipped)
        check_shipped(verify);
    return true;
}

void verify_line(struct verify *verify, const char *line, size_t size)
{
    cleanup(json_decrefp) json_t *object = json_loadb(line, size, 0, NULL);

    verify_parsed(verify, line, size, object);
}

static void describe(const struct verify *verify, struct verify_finding *finding)
{
    if (finding->fault == VERIFY_STRIPPED && !verify->chained)
        finding->fault = VERIFY_UNCHAINED;

    const char *sentence = faults[finding->fault].sentence;
    finding->what = faults[finding->fault].word;
    if (finding->first == finding->last)
        snprintf(finding->text, sizeof(finding->text), "line %" PRIu64 ": %s", finding->first,
                 sentence);
    else
        snprintf(finding->text, sizeof(finding->text), "lines %" PRIu64 " to %" PRIu64 ": %s",
                 finding->first, finding->last, sentence);
}

void verify_finish(struct verify *verify, bool open)
{
    if (verify->holding)
        judge_held(verify, 0);

    const uint64_t next = verify->seq + 1;
    const uint64_t shipped =
        verify->shipped ? verify_shipped_last(verify->shipped, verify->name) : 0;
    const bool lacks_end = !verify->ended && (!verify->kind || verify->kind->last_type);

    if (shipped >= next)
        verify_note(verify, VERIFY_CUT, next, shipped);
    else if (verify->torn && verify->ended)
        verify_note(verify, VERIFY_INSERTED, next, next);
    else if (verify->torn && !open)
        verify_note(verify, VERIFY_TORN, next, next);
    else if (lacks_end && !open)
        verify_note(verify, VERIFY_UNFINISHED, next, next);
    if (verify->shipped && !shipped && verify->sealed)
        verify_note(verify, VERIFY_UNWITNESSED, 1, verify->seq);
    for (size_t i = 0; i < kept(verify); i++)
        describe(verify, &verify->findings[i]);
}
