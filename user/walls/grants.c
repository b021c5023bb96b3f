/*
 * The order of steps matters. A change's expiry is stored before the change, so that no crash makes
 * it permanent, and an allow is recorded before it takes effect.
 */

#include "walls/grants.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "ledger/admit.h"
#include "policy/flags.h"
#include "walls/ceiling.h"
#include "walls/grant_network.h"
#include "walls/grant_program.h"

#include <string.h>

static int record(struct grants *grants, struct event event, struct error *err)
{
    event.type = EVENT_GRANT;
    return journal_add(&grants->walls->journal, &event, err)
               ?: journal_flush(&grants->walls->journal, err);
}

static const char *action_of(enum grant_kind kind)
{
    return kind == GRANT_DENY_NET ? "deny" : "allow";
}

static int remember(const struct grants *grants, struct error *err)
{
    return grants->remember_rules
               ? timed_rules_write(&grants->timed, grants->walls->claim.live, err)
               : 0;
}

static int end_change(struct grants *grants, struct timed_rule *change, struct error *err)
{
    change->over = true;
    if (change->kind == GRANT_ALLOW_LISTEN)
        return ports_expire(&grants->ports, (uint16_t)change->rule, change->user, err);

    const struct event event = {
        .action = "expire",
        .rule = change->path ?: grants->walls->policy->net[change->rule].text,
        .path = change->path,
        .user = change->user,
        .message = change->kind == GRANT_DENY_NET ? "the deny has ended" : "the allow has ended",
    };
    const int rc = change->path ? grant_end_program(grants->walls, change->file, err)
                                : grant_end_rule(grants->walls, change->rule, err);

    return rc ?: record(grants, event, err) ?: remember(grants, err);
}

static int set_alarm(struct grants *grants, uint64_t deadline, struct error *err)
{
    const struct walls *walls = grants->walls;

    return grant_alarm_set(&grants->alarm, walls->site != NULL, deadline, err);
}

static int end_due(void *context, struct error *err);

static int await_next(struct grants *grants, struct error *err)
{
    struct timed_rules *timed = &grants->timed;
    uint64_t next = 0;
    uint64_t next_allow = 0;

    for (size_t i = 0; i < timed->count; i++) {
        const struct timed_rule *change = &timed->items[i];

        if (!change->over)
            next = clock_earlier(next, change->deadline);
        if (!change->over && change->kind != GRANT_DENY_NET)
            next_allow = clock_earlier(next_allow, change->deadline);
    }
    grants->next.due = end_due;
    grants->next.context = grants;
    loop_schedule(&grants->walls->loop, &grants->next, next);
    return set_alarm(grants, next_allow, err);
}

static int end_due(void *context, struct error *err)
{
    struct grants *grants = context;
    struct timed_rules *timed = &grants->timed;
    const uint64_t now = clock_boot();
    int rc = 0;

    /* Allows first, so that none holds for a moment because a deny ended before it. */
    for (int denies = 0; denies <= 1; denies++)
        for (size_t i = 0; rc == 0 && i < timed->count; i++) {
            struct timed_rule *change = &timed->items[i];

            if (!change->over && change->deadline <= now &&
                (change->kind == GRANT_DENY_NET) == denies)
                rc = end_change(grants, change, err);
        }
    return rc ?: await_next(grants, err);
}

/* The kernel ends an allow by itself, in case this process is frozen or held up. It does so one to
 * two seconds late, so that this process normally comes first, and restores the rules that overlap
 * it. */
static uint32_t kernel_deadline(const struct grant_order *order)
{
    const uint64_t seconds = (clock_boot() + order->duration) / NS_PER_SECOND + 2;

    if (!order->duration || order->kind == GRANT_DENY_NET)
        return 0;
    return seconds < UINT32_MAX ? (uint32_t)seconds : UINT32_MAX;
}

/* Stores the change's end, if it has one, and then records the change. */
static int begin(struct grants *grants, const struct grant_order *order, struct timed_rule change,
                 struct error *err)
{
    const struct event event = {
        .action = action_of(order->kind),
        .rule = change.path ?: grants->walls->policy->net[change.rule].text,
        .path = change.path,
        .user = change.user,
        .expires = order->duration ? clock_wall() + order->duration : 0,
    };

    change.kind = order->kind;
    change.deadline = clock_boot() + order->duration;

    int rc = order->duration ? timed_rules_add(&grants->timed, change, err) : 0;
    if (rc == 0 && grants->timed.count > 0)
        rc = remember(grants, err) ?: await_next(grants, err);
    if (rc == 0 && grants->remember_rules)
        rc = grants->remember_rules(grants->context, err);
    return rc ?: record(grants, event, err);
}

/*
 * Tests for require_signed by offering admit_policy() a policy without a file, which it refuses
 * only then.
 */
static int check_may_widen(const struct grants *grants, struct error *err)
{
    cleanup(policy_freep) struct policy *nameless = NULL;
    const int rc =
        policy_new(&nameless, err) ?: admit_policy(grants->walls->request, nameless, err);

    if (rc == -EPERM || grants->walls->policy->signer)
        return error_set(err, EPERM,
                         "under require_signed nothing may widen a session; sign a policy that has "
                         "the rule, and start a new session");
    return rc;
}

static void check_ceiling(const struct grants *grants, const struct grant_order *order,
                          const char *program, struct grant_answer *answer)
{
    struct error refusal;
    const int rc = ceiling_check_grant(grants->walls, &grants->timed, order, program, &refusal);

    if (rc < 0)
        *answer = (struct grant_answer){rc, refusal};
}

static int serve_network(struct grants *grants, const struct grant_order *order, const char *user,
                         struct grant_answer *answer, struct error *err)
{
    struct policy *policy = grants->walls->policy;
    const uint32_t index = (uint32_t)policy->net_count;

    answer->rc = grant_check_network(grants->walls->policy, &grants->timed, order, &answer->text);
    if (answer->rc >= 0 && answer->rc != GRANT_NEEDLESS)
        check_ceiling(grants, order, NULL, answer);
    if (answer->rc < 0 || answer->rc == GRANT_NEEDLESS || order->trial)
        return 0;

    int rc = resolver_flush(grants->walls->journal.resolver, err);
    if (rc < 0)
        return rc;
    rc = policy_add_net(policy, order->text, order->kind == GRANT_DENY_NET, "--net", &answer->text);
    if (rc < 0) {
        answer->rc = rc;
        return 0;
    }
    policy->net[index].granted = true;
    return begin(grants, order, (struct timed_rule){.rule = index, .user = (char *)user}, err)
               ?: grant_enforce_rule(grants->walls, index, kernel_deadline(order), err);
}

/* The kernel has one entry for a file, so a later grant takes the place of an earlier one. */
static struct timed_rule *change_of_file(const struct timed_rules *timed,
                                         const struct file_identity *file)
{
    for (size_t i = 0; i < timed->count; i++) {
        struct timed_rule *change = &timed->items[i];

        if (change->path && !change->over && memcmp(&change->file, file, sizeof(*file)) == 0)
            return change;
    }
    return NULL;
}

/* The session goes on if the program cannot be added, as when `landlock` cannot copy it. */
static int enforce_program(struct grants *grants, const struct grant_order *order,
                           const struct timed_rule *change, struct grant_answer *answer,
                           struct error *err)
{
    const int rc = grant_enforce_program(grants->walls, kernel_deadline(order), &answer->text);
    struct timed_rule *stored = change_of_file(&grants->timed, &change->file);
    struct timed_rule untimed = *change;

    if (rc >= 0)
        return rc;
    answer->rc = rc;
    return end_change(grants, stored ?: &untimed, err);
}

static int serve_program(struct grants *grants, const struct grant_order *order, const char *user,
                         struct grant_answer *answer, struct error *err)
{
    struct grant_program program = {0};
    int rc = 0;

    answer->rc = grant_check_program(grants->walls, order, &program, &answer->text);
    /*
     * Check even if it is allowed already, since this grant would replace an earlier one's expiry.
     */
    if (answer->rc >= 0)
        check_ceiling(grants, order, program.path, answer);

    struct timed_rule *earlier =
        answer->rc < 0 || order->trial ? NULL : change_of_file(&grants->timed, &program.file);
    if (earlier) {
        earlier->over = true;
        answer->rc = 0;
    }
    if (answer->rc == 0 && !order->trial) {
        const struct timed_rule change = {
            .file = program.file, .path = program.path, .user = (char *)user};
        rc = begin(grants, order, change, err);
        rc = rc ?: enforce_program(grants, order, &change, answer, err);
    }
    if (rc > 0)
        answer->rc =
            error_set(&answer->text, EPERM,
                      "an exec.deny rule for a directory beats the allow of %s", program.path);
    return rc < 0 ? rc : 0;
}

static struct timed_rule *change_of_port(const struct timed_rules *timed, uint16_t host)
{
    for (size_t i = 0; i < timed->count; i++) {
        struct timed_rule *change = &timed->items[i];

        if (change->kind == GRANT_ALLOW_LISTEN && !change->over && change->rule == host)
            return change;
    }
    return NULL;
}

/* Returns 1 if the mapping is open for good already. That needs no permission, so a script can
 * always ask which port of the host it has. */
static int admit_listen(struct grants *grants, const struct grant_order *order,
                        struct port_map *map, struct error *err)
{
    if (grants->walls->site)
        return error_set(err, EINVAL,
                         "a container's ports are published by its engine, and opened by "
                         "network.listen in its policy");

    int rc = port_map_parse(order->text, map, err);
    const uint16_t open = rc < 0 ? 0 : ports_find(&grants->ports, *map);
    map->host = open ?: map->host;
    if (open && !change_of_port(&grants->timed, open))
        return 1;
    rc = rc ?: check_may_widen(grants, err);
    rc = rc ?: ceiling_check_grant(grants->walls, &grants->timed, order, NULL, err);
    return rc < 0 || open ? rc : ports_reserve(&grants->ports, map, false, err);
}

static int serve_listen(struct grants *grants, const struct grant_order *order, const char *user,
                        struct grant_answer *answer, struct error *err)
{
    struct port_map map = {0};
    const int admitted = answer->rc = admit_listen(grants, order, &map, &answer->text);

    if (admitted < 0)
        return 0;
    answer->rc = GRANT_LISTENING;
    error_set(&answer->text, 0, "localhost:%u", map.host);
    if (admitted > 0)
        return 0;

    struct timed_rule *earlier = change_of_port(&grants->timed, map.host);
    if (earlier)
        earlier->over = true;

    const struct timed_rule change = {.kind = GRANT_ALLOW_LISTEN,
                                      .deadline = clock_boot() + order->duration,
                                      .rule = map.host,
                                      .user = (char *)user};
    int rc = order->duration ? timed_rules_add(&grants->timed, change, err) : 0;
    rc = rc ?: await_next(grants, err);
    return rc
               ?: ports_open(&grants->ports, map.host, user,
                             order->duration ? clock_wall() + order->duration : 0, err);
}

static int serve_decline(struct grants *grants, const struct grant_order *order,
                         struct grant_answer *answer, struct error *err)
{
    struct journal *journal = &grants->walls->journal;

    answer->rc = holds_decline(&journal->holds, order->text, &answer->text);
    return resolver_policy_changed(journal->resolver, err);
}

static int check_order(const struct grants *grants, const struct grant_order *order,
                       struct error *err)
{
    if (order->kind >= GRANT_KINDS || !memchr(order->text, '\0', sizeof(order->text)) ||
        order->duration > UINT64_MAX / 4)
        return error_set(err, EPROTO, "the session was started by another version of cordon");
    if (order->kind == GRANT_ASKS && !grants->ask)
        return error_set(err, EINVAL,
                         "session %s was started without --ask; `cordon allow` works without it",
                         grants->walls->claim.id);
    if (order->kind == GRANT_ASKS || order->kind == GRANT_DENY_NET ||
        order->kind == GRANT_DECLINE_NET || order->kind == GRANT_ALLOW_LISTEN)
        return 0;
    return check_may_widen(grants, err);
}

int grants_serve(struct grants *grants, const struct grant_order *order, const char *user,
                 struct grant_answer *answer, struct error *err)
{
    answer->rc = check_order(grants, order, &answer->text);
    if (answer->rc < 0 || order->kind == GRANT_ASKS)
        return 0;
    if (order->kind == GRANT_DECLINE_NET)
        return serve_decline(grants, order, answer, err);
    if (order->kind == GRANT_ALLOW_LISTEN)
        return serve_listen(grants, order, user, answer, err);
    return (order->kind == GRANT_ALLOW_EXEC ? serve_program : serve_network)(grants, order, user,
                                                                             answer, err);
}

int grants_recall(struct grants *grants, struct error *err)
{
    struct timed_rules *timed = &grants->timed;
    struct policy *policy = grants->walls->policy;
    const int rc = timed_rules_read(timed, grants->walls->claim.live, err);

    if (rc < 0 || timed->count == 0)
        return rc;

    /*
     * If the keeper died between storing an expiry and storing its rule, drop the expiry: the next
     * rule will get that index.
     */
    struct timed_rule *last = &timed->items[timed->count - 1];
    if (!last->path && last->rule == policy->net_count) {
        free(last->user);
        timed->count--;
    }
    for (size_t i = 0; i < timed->count; i++) {
        const struct timed_rule *change = &timed->items[i];

        if (!change->path && change->rule >= policy->net_count)
            return error_set(err, EPROTO, "a stored grant has no rule");
        if (!change->path && change->over)
            grant_void_rule(&policy->net[change->rule]);
    }
    return remember(grants, err);
}

int grants_resume(struct grants *grants, struct error *err)
{
    return end_due(grants, err);
}

void grants_free(struct grants *grants)
{
    struct error ignored;

    /* Cancel the sentry only if the session is over. It must outlive a keeper that merely exits. */
    if (grants->walls->over)
        set_alarm(grants, 0, &ignored);
    ports_free(&grants->ports);
    grant_alarm_free(&grants->alarm);
    timed_rules_free(&grants->timed);
}
