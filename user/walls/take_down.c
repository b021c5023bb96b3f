/* The one order in which a session ends: after its command, with its container, or after a crash.
 * Credentials go before the walls that guard them, and the walls before the ring is read for the
 * last time. */
#include "walls/walls.h"

#include "protocol/ask.h"

/* Returns whether all of it succeeded. */
static bool revoke_all(struct walls *walls, const struct teardown *steps, struct failures *failures)
{
    struct error *err = &failures->latest;

    if (walls->broker)
        failures_note(failures, broker_finish(walls->broker, err));

    bool done = failures_note(failures, session_credentials_revoke(walls->credentials, err));
    broker_freep(&walls->broker);
    if (steps->revoke)
        done &= failures_note(failures, steps->revoke(steps->context, err));
    return done;
}

static void drain(struct walls *walls, struct failures *failures)
{
    if (walls->journal.ring)
        ring_recount(walls->journal.ring);
    if (walls->journal.record)
        failures_note(failures, walls_drain(walls, &failures->latest));
}

void walls_take_down(struct walls *walls, const struct teardown *steps, struct failures *failures)
{
    struct journal *journal = &walls->journal;
    struct error *err = &failures->latest;
    uint64_t refused_forks = 0;

    if (!failures_note(failures,
                       monitor_ask(OP_EMPTY, &(struct ask){ASK_ANSWER(refused_forks)}, err))) {
        revoke_all(walls, steps, failures);
        failures_note(failures, journal_flush(journal, err));
        return;
    }
    failures_note(failures, tunnels_finish(journal->tunnels, err));
    drain(walls, failures);
    if (steps->emptied)
        failures_note(failures, steps->emptied(steps->context, refused_forks, err));

    uint32_t done = revoke_all(walls, steps, failures);
    if (walls->site) {
        done &= failures_note(failures, monitor_ask(OP_LOWER, NULL, err));
        drain(walls, failures);
    }
    tunnels_freep(&journal->tunnels);
    resolver_freep(&journal->resolver);
    if (steps->keep)
        done &= failures_note(failures, steps->keep(steps->context, err));
    if (journal->record) {
        const char *failure = failures->rc < 0 ? failures->first->text : NULL;

        done &= failures_note(
            failures, journal_finish(journal, steps->describe(steps->context, failure), err));
    }
    failures_note(failures, monitor_ask(OP_RELEASE, &(struct ask){ASK_DATA(done)}, err));
}
