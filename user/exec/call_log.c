#include "exec/call_log.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAME_BYTES_KEPT = 256,  /* of the tool, and of the id */
    TEXT_BYTES_KEPT = 4096, /* of a command, of a path, and of all arguments together */
};

/* A text is masked before it is cut, since the start of a secret would no longer be recognised. */
static int add_cut(const struct journal *journal, const char *text, size_t room,
                   struct strings *out)
{
    cleanup(strings_free) struct strings masked = {0};

    if (strnlen(text, room + 1) <= room)
        return strings_add(out, text);
    if (strings_addf(&masked, "%.*s", LABEL_BYTES_MAX, text) < 0)
        return -ENOMEM;
    journal_mask_messages(journal, &masked);
    return strings_addf(out, "%.*s...", (int)room, masked.count ? masked.items[0] : "");
}

static int keep_arguments(struct logged_call *call, const struct journal *journal,
                          char *const *argv)
{
    size_t used = 0;
    int rc = 0;

    for (; rc == 0 && *argv && used < TEXT_BYTES_KEPT; used += strlen(*argv++) + 1)
        rc = add_cut(journal, *argv, TEXT_BYTES_KEPT - used, &call->argv);
    return rc == 0 && *argv ? strings_add(&call->argv, "...") : rc;
}

static int keep_label(struct logged_call *call, const struct journal *journal, int label,
                      uint64_t number)
{
    cleanup(strings_free) struct strings given = {0};
    char own_id[sizeof("cordon-18446744073709551615")];
    const char *const defaults[LABEL_WORDS] = {"exec", own_id, "", ""};
    int rc =
        label < 0 ? 0 : strings_unpack(label, (size_t)LABEL_WORDS * (LABEL_BYTES_MAX + 1), &given);

    snprintf(own_id, sizeof(own_id), "cordon-%" PRIu64, number);
    for (size_t i = 0; rc == 0 && i < LABEL_WORDS; i++)
        rc = add_cut(journal, i < given.count && *given.items[i] ? given.items[i] : defaults[i],
                     i <= LABEL_ID ? NAME_BYTES_KEPT : TEXT_BYTES_KEPT, &call->label);
    return rc;
}

static const char *word_of(const struct logged_call *call, enum label_word word)
{
    return call->label.count == LABEL_WORDS && *call->label.items[word] ? call->label.items[word]
                                                                        : NULL;
}

const char *call_log_id(const struct logged_call *call)
{
    return word_of(call, LABEL_ID);
}

static struct event describe(const struct logged_call *call, const char *action)
{
    return (struct event){.type = EVENT_CALL,
                          .action = action,
                          .tool = word_of(call, LABEL_TOOL),
                          .call = word_of(call, LABEL_ID),
                          .command = word_of(call, LABEL_COMMAND),
                          .path = word_of(call, LABEL_PATH),
                          .argv = call->argv.count ? &call->argv : NULL};
}

int call_log_start(struct logged_call *call, struct journal *journal, int label, char *const *argv,
                   uint64_t number, struct error *err)
{
    call_log_free(call);

    int rc = keep_label(call, journal, label, number);
    if (rc == 0 && argv && !word_of(call, LABEL_COMMAND) && !word_of(call, LABEL_PATH))
        rc = keep_arguments(call, journal, argv);
    if (rc < 0)
        return error_code(err, rc, "cannot read what the call is");

    const struct event event = describe(call, "start");
    call->began = clock_boot();
    call->open = true;
    return journal_add(journal, &event, err);
}

int call_log_end(struct logged_call *call, struct journal *journal, bool failed, struct error *err)
{
    struct event event = describe(call, "end");

    if (!call->open)
        return 0;
    call->open = false;
    event.outcome = call->cause ?: failed ? "error" : "ok";
    event.exit_status = call->has_status ? &call->status : NULL;
    event.duration = clock_boot() - call->began;
    return journal_add(journal, &event, err);
}

void call_log_free(struct logged_call *call)
{
    strings_free(&call->label);
    strings_wipe(&call->argv);
    *call = (struct logged_call){0};
}
