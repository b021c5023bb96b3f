#include "sink/forward.h"

#include "base/cleanup.h"
#include "protocol/ask.h"
#include "sink/forward_status.h"
#include "sink/sink.h"
#include "store/store.h"

/* Returns whether the forwarder runs. Leaves `failure` as it is unless the sink fails. */
static bool read_status(const struct places *places, const char *sink, struct error *failure)
{
    cleanup(strings_free) struct strings texts = {0};
    struct error ignored;

    if (!monitor_has_line()) {
        forward_read_failure(places, sink, failure);
        return forward_pid(places) != 0;
    }

    const int runs = monitor_ask(OP_READ_FORWARDER,
                                 &(struct ask){ASK_TEXTS(sink), .answer_texts = &texts}, &ignored);
    if (texts.count > 0 && texts.items[0][0])
        error_set(failure, 0, "%s", texts.items[0]);
    return runs > 0;
}

int forward_read_state(const struct places *places, const struct sink_spec *spec,
                       struct forward_state *out, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = store_list(places, true, &ids, err);

    *out = (struct forward_state){0};
    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup_close int kept = store_open_kept(places, ids.items[i], err);

        if (kept >= 0 && sink_count_owed(spec, kept, UINT64_MAX, &out->owed, err) < 0)
            error_set(&out->failure, 0, "session %s: %s", ids.items[i], err->text);
    }
    out->stalled = !read_status(places, spec->name, &out->failure) && out->owed > 0;
    return rc;
}

int forward_check_delivered(const struct places *places, const struct config_sinks *sinks,
                            const char *id, int directory, struct error *err)
{
    for (size_t i = 0; i < sinks->count; i++) {
        const struct sink_spec *spec = &sinks->items[i];
        uint64_t owed = 0;

        /* What cannot be read can never be delivered, and must not keep a record for ever.
         * Whether to give up on it is for root to say. */
        const int counted = sink_count_owed(spec, directory, 1, &owed, err);
        if (owed > 0 || (places->tenant && counted < 0 && counted != -ENOENT))
            return error_set(err, EBUSY,
                             "the sink %s has not had all of session %s; see `cordon forward "
                             "--status`, or take the sink out of config.yaml",
                             spec->name, id);
    }
    return 0;
}
