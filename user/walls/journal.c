#include "walls/journal.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "broker/refusal.h"

#include <string.h>

/* A package upgrade puts another file under a declared name. */
static bool was_replaced(const struct journal *journal, const char *path)
{
    for (size_t i = 0; journal->resolution && i < journal->resolution->program_count; i++) {
        const struct program *program = &journal->resolution->programs[i];
        if (!program->deny && strcmp(program->path, path) == 0)
            return true;
    }
    return false;
}

int journal_mask_credentials(struct journal *journal, int live, struct error *err)
{
    const int rc = fingerprints_load(live, &journal->mask.fingerprints);

    journal->live = live;
    journal->mask.names = &journal->credential_names;
    return rc < 0 ? error_code(err, rc, "cannot read the credentials' fingerprints") : 0;
}

/*
 * Masks each text by itself, unlike a command's arguments, where one can mark the next as a secret.
 */
static int mask_each(const struct mask *mask, const struct strings *texts, struct strings *out)
{
    cleanup(masked_free) struct masked storage = {0};
    int rc = 0;

    for (size_t i = 0; rc == 0 && texts && i < texts->count; i++) {
        const char *text = texts->items[i];

        rc = mask_text(mask, &text, &storage);
        rc = rc ?: strings_add(out, text);
    }
    return rc;
}

void journal_mask_messages(const struct journal *journal, struct strings *messages)
{
    struct strings masked = {0};

    mask_each(&journal->mask, messages, &masked);
    strings_free(messages);
    *messages = masked;
}

void journal_mask_error(const struct journal *journal, struct error *err)
{
    cleanup(masked_free) struct masked storage = {0};
    const char *text = err->text;

    if (mask_text(&journal->mask, &text, &storage) < 0)
        error_memory(err);
    else if (text != err->text)
        error_set(err, 0, "%s", text);
}

int journal_begin(struct journal *journal, int directory, const char *session, int copy,
                  struct record_start start, struct error *err)
{
    cleanup(masked_free) struct masked storage = {0};
    cleanup(strings_free) struct strings labels = {0};
    int rc = mask_words(&journal->mask, start.command, &storage.argv);

    rc = rc ?: mask_each(&journal->mask, start.labels, &labels);
    rc = rc ?: mask_text(&journal->mask, &start.workspace, &storage);
    if (rc < 0) {
        closep(&copy);
        return error_memory(err);
    }
    start.command = storage.argv.items;
    start.labels = &labels;
    rc = record_create(directory, session, copy, &start, &journal->record, err);
    for (size_t i = 0; rc == 0 && i < journal->early_count; i++)
        rc = journal_add(journal, &journal->early[i], err);
    return rc;
}

int journal_finish(struct journal *journal, struct record_end end, struct error *err)
{
    cleanup(masked_free) struct masked storage = {0};

    if (mask_text(&journal->mask, &end.message, &storage) < 0)
        end.message = NULL;
    return record_finish(journal->record, &end, err);
}

int journal_add(struct journal *journal, const struct event *given, struct error *err)
{
    cleanup(masked_free) struct masked storage = {0};
    struct event event = *given;
    char remedy[PATH_MAX];

    if (event.type == EVENT_EXEC && event.reason == REASON_UNDECLARED && event.path &&
        was_replaced(journal, event.path))
        event.reason = REASON_CHANGED;
    if (journal->call_of && event.verdict != VERDICT_NONE)
        event.call = journal->call_of(journal->denial_context, &event);
    /* Without a pid it is a command of the host's, which the session does not see. */
    if (event.type == EVENT_EXEC && event.verdict == VERDICT_DENY && event.path && event.pid)
        event.remedy = remedy_for_program(&journal->remedies, journal->resolution, event.path,
                                          event.reason == REASON_LIBRARY, remedy);
    if (mask_event(&journal->mask, &event, &storage) < 0)
        return error_memory(err);
    journal->denials += event.verdict == VERDICT_DENY && !event.unenforced;
    if (journal->notices)
        notices_add(journal->notices, &event, &journal->lines);
    if (journal->notices && journal->under_ceiling && journal->denials == 1 &&
        event.verdict == VERDICT_DENY && !event.unenforced)
        buffer_puts(&journal->lines,
                    "cordon: this host has a ceiling; only root can allow what exceeds it\n");
    if (journal->on_denial && (event.verdict == VERDICT_DENY || event.reason == REASON_UNREACHABLE))
        journal->on_denial(journal->denial_context, &event);
    if (journal->on_event)
        journal->on_event(journal->event_context, &event);
    journal->unflushed = true;
    return record_add(journal->record, &event, err);
}

int journal_flush(struct journal *journal, struct error *err)
{
    journal->unflushed = false;
    return journal->record ? record_flush(journal->record, err) : 0;
}

int journal_lookup(struct journal *journal, const struct lookup *lookup, struct error *err)
{
    static const enum event_reason reasons[] = {
        [LOOKUP_ANSWERED] = REASON_NONE,
        [LOOKUP_FAILED] = REASON_UPSTREAM_FAILED,
        [LOOKUP_UNDECLARED] = REASON_UNDECLARED,
        [LOOKUP_DENIED] = REASON_DENY_RULE,
        [LOOKUP_REFUSED_LOCAL] = REASON_REBINDING_LOCAL,
        [LOOKUP_REFUSED_PRIVATE] = REASON_REBINDING_PRIVATE,
    };
    const bool allowed = lookup->outcome == LOOKUP_ANSWERED || lookup->outcome == LOOKUP_FAILED;
    const struct event event = {
        .type = EVENT_DNS,
        .time = lookup->time,
        .count = lookup->count,
        .verdict = allowed ? VERDICT_ALLOW : VERDICT_DENY,
        .reason = reasons[lookup->outcome],
        .rule = lookup->rule ? lookup->rule->text : NULL,
        .quiet = lookup->quiet,
        .held = lookup->held,
        .unenforced = lookup->unenforced,
        .host = lookup->name,
        .query = lookup->query,
        .addresses = lookup->addresses,
        .address_count = lookup->address_count,
    };

    return journal_add_by(journal, &event, lookup->asker, err);
}

int journal_exec(struct journal *journal, const struct exec_attempt *attempt, struct error *err)
{
    static const enum event_reason reasons[] = {
        [EXEC_DECLARED] = REASON_NONE,    [EXEC_UNDECLARED] = REASON_UNDECLARED,
        [EXEC_DENIED] = REASON_DENY_RULE, [EXEC_CHANGED] = REASON_CHANGED,
        [EXEC_LOADER] = REASON_LOADER,    [EXEC_LIBRARY] = REASON_LIBRARY,
        [EXEC_HELD] = REASON_HELD,
    };
    const bool allowed = attempt->finding == EXEC_DECLARED;
    const struct event event = {
        .type = attempt->finding == EXEC_HELD ? EVENT_FILE : EVENT_EXEC,
        .verdict = allowed ? VERDICT_ALLOW : VERDICT_DENY,
        .reason = reasons[attempt->finding],
        .rule = attempt->rule                          ? attempt->rule->rule->text
                : allowed && journal->policy->exec_any ? "any"
                                                       : NULL,
        .pid = (uint32_t)attempt->pid,
        .group = attempt->group,
        .program = attempt->program,
        .path = attempt->path,
        .argv = attempt->finding < EXEC_LIBRARY ? attempt->argv : NULL,
        .unenforced = attempt->unenforced,
    };

    return journal_add(journal, &event, err);
}

static int keep_early(struct journal *journal, const struct event *event, struct error *err)
{
    struct event *kept = array_push(&journal->early, &journal->early_count, sizeof(*kept));

    if (!kept)
        return error_memory(err);
    *kept = *event;
    kept->message = event->message ? strdup(event->message) : NULL;
    return event->message && !kept->message ? error_memory(err) : 0;
}

static int tell(struct journal *journal, const char *message)
{
    cleanup(masked_free) struct masked storage = {0};

    if (mask_text(&journal->mask, &message, &storage) < 0)
        return -ENOMEM;
    buffer_puts(&journal->lines, "cordon: ");
    text_add_printable(&journal->lines, message);
    buffer_puts(&journal->lines, "\n");
    return 0;
}

int journal_credential(struct journal *journal, const struct credential_report *report,
                       struct error *err)
{
    struct event event = {
        .type = EVENT_CREDENTIAL,
        .pid = report->pid,
        .program = report->program,
        .name = report->name,
        .action = report->action,
        .expires = report->expires,
        .message = report->message,
    };

    /*
     * Load a new value's fingerprints now. Its report comes before any event that could hold the
     * value.
     */
    const bool fresh = strcmp(report->action, "issue") == 0 || strcmp(report->action, "renew") == 0;
    const int rc = fresh ? journal_mask_credentials(journal, journal->live, err) : 0;

    if (rc < 0)
        return rc;
    if (report->tell && tell(journal, report->message) < 0)
        return error_memory(err);
    if (strcmp(report->action, "read") == 0)
        event.verdict = report->refused ? VERDICT_DENY : VERDICT_ALLOW;
    if (report->refused)
        event.reason = report->expired ? REASON_EXPIRED : REASON_OUTSIDE_SESSION;
    return journal->record ? journal_add(journal, &event, err) : keep_early(journal, &event, err);
}

int journal_request(struct journal *journal, const struct broker_event *request, struct error *err)
{
    static const enum event_reason reasons[REFUSAL_COUNT] = {
        [REFUSAL_UNDECLARED] = REASON_UNDECLARED,      [REFUSAL_HOST] = REASON_HTTP_HOST,
        [REFUSAL_METHOD] = REASON_HTTP_METHOD,         [REFUSAL_PATH] = REASON_HTTP_PATH,
        [REFUSAL_MALFORMED] = REASON_HTTP_MALFORMED,   [REFUSAL_OVERRIDE] = REASON_HTTP_OVERRIDE,
        [REFUSAL_CREDENTIAL] = REASON_HTTP_CREDENTIAL, [REFUSAL_EXPIRED] = REASON_EXPIRED,
        [REFUSAL_DENY_RULE] = REASON_DENY_RULE,        [REFUSAL_LOCAL] = REASON_REBINDING_LOCAL,
        [REFUSAL_UPSTREAM] = REASON_UPSTREAM_FAILED,   [REFUSAL_ENCODED] = REASON_HTTP_ENCODED,
    };
    const struct event event = {
        .type = EVENT_HTTP,
        .verdict = refusal_is_denial(request->refusal) ? VERDICT_DENY : VERDICT_ALLOW,
        .reason = reasons[request->refusal],
        .unenforced = request->unenforced,
        .rule = request->rule,
        .host = request->host,
        .port = request->port,
        .method = request->method,
        .path = request->path,
        .status = request->status,
        .name = request->credential,
    };

    return journal_add(journal, &event, err);
}

void journal_close(struct journal *journal)
{
    record_freep(&journal->record);
    ring_freep(&journal->ring);
    notices_freep(&journal->notices);
    holds_free(&journal->holds);
    strings_free(&journal->credential_names);
    fingerprints_freep(&journal->mask.fingerprints);
    while (journal->early_count > 0)
        free((char *)journal->early[--journal->early_count].message);
    free(take_pointer(&journal->early));
    buffer_free(&journal->lines);
    for (size_t i = 0; i < JOURNAL_PROGRAMS; i++)
        free(take_pointer(&journal->programs[i].path));
}
