#include "sandbox/exec_reports.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/socket.h>

struct exec_reports {
    const struct resolution *resolution;
    struct loop *loop;
    struct watch execs;
    watcher_report report;
    void *context;
};

static bool is_sound(const struct exec_reports *reports, const struct exec_report *report,
                     size_t size)
{
    const size_t head = offsetof(struct exec_report, texts);

    return size > head && report->texts[size - head - 1] == '\0' &&
           strlen(report->texts) + 1 < size - head && report->finding <= EXEC_HELD &&
           (report->rule == EXEC_NO_RULE ||
            (size_t)report->rule < reports->resolution->program_count);
}

static int deliver(const struct exec_reports *reports, const struct exec_report *report,
                   size_t size, struct error *err)
{
    /* An argument may be a credential, and children that are forked later inherit this memory. */
    cleanup(strings_wipe) struct strings argv = {0};
    const char *end = (const char *)report + size;

    if (!is_sound(reports, report, size))
        return error_set(err, EPROTO, "cannot read the socket helper's report of an exec");

    struct exec_attempt attempt = {
        .finding = (enum exec_finding)report->finding,
        .unenforced = report->unenforced != 0,
        .rule = report->rule == EXEC_NO_RULE ? NULL : &reports->resolution->programs[report->rule],
        .pid = report->pid,
        .group = report->group,
        .program = report->texts[0] ? report->texts : NULL,
        .path = strchr(report->texts, '\0') + 1,
        .argv = &argv,
    };
    for (const char *word = attempt.path; (word = strchr(word, '\0') + 1) < end;)
        if (report->has_interpreter && word + strlen(word) + 1 == end)
            attempt.interpreter = word;
        else if (strings_add(&argv, word) < 0)
            return error_memory(err);

    const int rc = reports->report(reports->context, &attempt, err);
    if (rc < 0 || !attempt.interpreter)
        return rc;
    attempt.finding = EXEC_UNDECLARED;
    attempt.rule = NULL;
    attempt.path = attempt.interpreter;
    attempt.argv = NULL;
    return reports->report(reports->context, &attempt, err);
}

int exec_reports_drain(struct exec_reports *reports, struct error *err)
{
    if (!reports)
        return 0;

    struct exec_report report;
    const ssize_t size = recv(reports->execs.fd, &report, sizeof(report), MSG_DONTWAIT);

    /* A helper that ended with an acknowledgement unread leaves no report behind. */
    if (size < 0 && errno != ECONNRESET)
        return errno == EAGAIN ? 0 : error_errno(err, "cannot hear of an exec");
    /* The socket helper is gone, so init is ending the session. */
    if (size <= 0)
        return loop_watch(reports->loop, &reports->execs, 0);

    const int rc = deliver(reports, &report, (size_t)size, err);
    explicit_bzero(&report, (size_t)size);
    if (rc >= 0)
        send(reports->execs.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return rc < 0 ? rc : 0;
}

static int on_report(void *context, uint32_t events, struct error *err)
{
    (void)events;
    return exec_reports_drain(context, err);
}

int exec_reports_open(int execs, const struct resolution *resolution, struct loop *loop,
                      watcher_report report, void *context, struct exec_reports **out,
                      struct error *err)
{
    cleanup(exec_reports_freep) struct exec_reports *reports = malloc(sizeof(*reports));

    if (!reports) {
        close(execs);
        return error_memory(err);
    }
    *reports =
        (struct exec_reports){resolution, loop, {on_report, reports, execs, 0}, report, context};

    const int rc = loop_watch(loop, &reports->execs, EPOLLIN);
    if (rc < 0)
        return error_code(err, rc, "cannot watch the session's execs");
    *out = take_pointer(&reports);
    return 0;
}

void exec_reports_freep(struct exec_reports **reports)
{
    if (!*reports)
        return;
    loop_watch((*reports)->loop, &(*reports)->execs, 0);
    closep(&(*reports)->execs.fd);
    free(take_pointer(reports));
}
