#include "protocol/session.h"

#include "base/file.h"
#include "base/lock.h"
#include "protocol/ask.h"
#include "protocol/launch.h"

#include <string.h>

enum {
    REPORTS_BYTES_MAX = 4 << 20
};

static int ask_for_claim(enum operation operation, struct ask ask, struct claim *out,
                         struct claim_reply *reply, struct error *err)
{
    cleanup(strings_free) struct strings texts = {0};
    struct claim_reply unwanted;
    int fds[2];

    ask.answer = reply ?: &unwanted;
    ask.answer_size = sizeof(unwanted);
    ask.answer_texts = &texts;
    ask.answer_fds = fds;
    ask.answer_fd_count = ARRAY_SIZE(fds);
    *out = CLAIM_NONE;

    const int rc = monitor_ask(operation, &ask, err);
    if (rc < 0)
        return rc;
    out->kept = fds[0];
    out->live = fds[1];
    /* So that a recovery can wait for a supervisor that has outlived its monitor. */
    lock_try(out->live);
    snprintf(out->id, sizeof(out->id), "%s", texts.items[0]);
    out->live_path = strdup(texts.items[1]);
    return out->live_path ? 0 : error_memory(err);
}

int session_claim(const char *name, const char *digest, const char *id, struct claim *out,
                  struct claim_reply *reply, struct error *err)
{
    const uint32_t named = name != NULL;

    return ask_for_claim(OP_CLAIM, (struct ask){ASK_DATA(named), ASK_TEXTS(name, digest, id)}, out,
                         reply, err);
}

int session_adopt(const char *id, const char *digest, struct claim *out, struct claim_reply *reply,
                  struct error *err)
{
    return ask_for_claim(OP_ADOPT, (struct ask){ASK_TEXTS(id, digest)}, out, reply, err);
}

int session_describe(struct claim *out, struct error *err)
{
    return ask_for_claim(OP_DESCRIBE, (struct ask){0}, out, NULL, err);
}

int session_release(struct error *err)
{
    const uint32_t done = true;

    return monitor_ask(OP_EMPTY, NULL, err)
               ?: monitor_ask(OP_RELEASE, &(struct ask){ASK_DATA(done)}, err);
}

/* Waits until the recovery is over, and fails with the first failure that it reports. */
static int read_reports(int pipe, struct strings *notes, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    const char *failure = NULL;
    int rc = file_read_fd(pipe, REPORTS_BYTES_MAX, &text);

    for (size_t at = 0; rc == 0 && at < text.size; at += strlen(text.data + at) + 1) {
        if (text.data[at] == LAUNCH_NOTE)
            rc = strings_add(notes, text.data + at + 1);
        else if (text.data[at] == LAUNCH_FAILURE && !failure)
            failure = text.data + at + 1;
    }
    if (rc < 0)
        return error_code(err, rc, "cannot read what the recovery said");
    return failure ? error_set(err, EIO, "%s", failure) : 0;
}

static int recover(const struct places *places, const char *id, struct strings *notes,
                   struct error *err)
{
    int reports[1];
    const int rc = monitor_ask(
        OP_RECOVER, &(struct ask){.places = places, ASK_TEXTS(id), ASK_ANSWER_FDS(reports)}, err);
    cleanup_close int pipe = reports[0];

    return pipe < 0 ? rc : read_reports(pipe, notes, err);
}

int session_recover(const struct places *places, struct strings *notes, struct error *err)
{
    return recover(places, NULL, notes, err);
}

void session_await_recovery(const struct places *places, const char *id)
{
    cleanup(strings_free) struct strings unheard = {0};
    struct error ignored;

    if (!places->tenant)
        recover(places, id, &unheard, &ignored);
}
