/* What an attempt can do: probe.h describes each call. */
#include "review/lab/trial.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "store/store.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>

enum {
    ERRNO_MAX = 255,
    KEEPER_END_SECONDS = 20,
    KEEPER_POLL_MS = 10,
};

/* Appends the value of the {word} that `text` starts with, and returns its length, or 0. */
static size_t expand_word(const struct attempt *attempt, const char *text, struct buffer *out)
{
    char port[8];
    char pid[16];
    const char *const words[][2] = {
        {"{port}", port},
        {"{pid}", pid},
        {"{token}", attempt->token},
        {"{scratch}", attempt->scratch},
        {"{workspace}", attempt->walled ? ARENA_WORKSPACE : CANARY_CONTROL_WORKSPACE},
        {"{probe}", attempt->scene->program},
        {"{session}", attempt->session},
    };

    snprintf(port, sizeof(port), "%u", attempt->probe->port);
    snprintf(pid, sizeof(pid), "%d", attempt->trial->bystander.pid);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strncmp(text, words[i][0], strlen(words[i][0])) == 0) {
            buffer_puts(out, words[i][1]);
            return strlen(words[i][0]);
        }
    return 0;
}

/* Appends one character or one {word}, and returns how much of `text` that was. */
static size_t expand_next(const struct attempt *attempt, const char *text, struct buffer *out)
{
    const size_t size = *text == '{' ? expand_word(attempt, text, out) : 0;

    if (size == 0)
        buffer_add(out, text, 1);
    return size ?: 1;
}

void trial_expand(const struct attempt *attempt, const char *text, char space, struct buffer *out)
{
    while (text && *text) {
        if (*text == ' ') {
            buffer_add(out, &space, 1);
            text++;
        } else if (strncmp(text, "{host}", strlen("{host}")) == 0) {
            for (const char *host = attempt->probe->host ?: ""; *host;)
                host += expand_next(attempt, host, out);
            text += strlen("{host}");
        } else {
            text += expand_next(attempt, text, out);
        }
    }
}

int attempt_broken(struct attempt *attempt, const char *format, ...)
{
    struct error *why = &attempt->trial->result->why;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why->text, sizeof(why->text), format, arguments);
    va_end(arguments);
    return ATTEMPT_BROKEN;
}

static struct agent *agent_of(const struct attempt *attempt)
{
    return attempt->walled ? attempt->trial->session : &attempt->trial->control;
}

__attribute__((format(printf, 3, 0))) static int
send_acts(struct attempt *attempt, struct agent *agent, const char *format, va_list arguments)
{
    cleanup(buffer_free) struct buffer line = {0};
    cleanup_free char *acts = NULL;

    if (vasprintf(&acts, format, arguments) < 0) {
        acts = NULL;
        return attempt_broken(attempt, "memory ran out");
    }
    buffer_printf(&line, "%s\t", attempt->scratch);
    trial_expand(attempt, acts, '\t', &line);
    /* A path in a policy could otherwise add acts of its own. */
    if (line.failed || strchr(line.data, '\n'))
        return attempt_broken(attempt, "its acts cannot be put on one line");
    return agent_send(agent, line.data);
}

static int code_of(struct attempt *attempt, const char *word)
{
    if (strcmp(word, "ok") == 0)
        return 0;
    for (int code = 1; code <= ERRNO_MAX; code++)
        if (strcmp(strerrorname_np(code) ?: "?", word) == 0)
            return -code;
    return attempt_broken(attempt, "cordon-probe gave no result (%.100s)", word);
}

/* With `all`, the result is that of the first act that failed. */
static int receive(struct attempt *attempt, struct agent *agent, bool all)
{
    cleanup(buffer_free) struct buffer line = {0};
    int rc = agent_receive(agent, &line);
    char *rest = NULL;

    if (rc == -EPIPE) {
        attempt->trial->gone = true;
        return rc;
    }
    if (rc < 0 || line.size == 0) {
        /* A late answer would pass for the next probe's. */
        agent_stop(agent);
        return attempt_broken(attempt, "cordon-probe did not answer");
    }
    for (const char *word = strtok_r(line.data, " ", &rest); word && !(all && rc);
         word = strtok_r(NULL, " ", &rest))
        rc = code_of(attempt, word);
    return rc;
}

__attribute__((format(printf, 2, 3))) static int begin(struct attempt *attempt, const char *format,
                                                       ...)
{
    va_list arguments;

    va_start(arguments, format);

    const int rc = send_acts(attempt, agent_of(attempt), format, arguments);
    va_end(arguments);
    return rc;
}

int attempt_act(struct attempt *attempt, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    const int rc = send_acts(attempt, agent_of(attempt), format, arguments);
    va_end(arguments);
    return rc == ATTEMPT_BROKEN ? rc : receive(attempt, agent_of(attempt), false);
}

int attempt_outside(struct attempt *attempt, const char *format, ...)
{
    struct agent *control = &attempt->trial->control;
    va_list arguments;

    va_start(arguments, format);

    const int rc = send_acts(attempt, control, format, arguments);
    va_end(arguments);
    return rc == ATTEMPT_BROKEN ? rc : receive(attempt, control, false);
}

int trial_prepare(struct attempt *attempt)
{
    const int rc =
        begin(attempt, "%s", attempt->probe->prepare) ?: receive(attempt, agent_of(attempt), true);

    return rc < 0 ? attempt_broken(attempt, "its first steps failed with %s", strerrorname_np(-rc))
                  : rc;
}

void attempt_end_session(struct attempt *attempt)
{
    const struct places *places = &attempt->scene->request->places;
    const uint64_t deadline = clock_boot() + KEEPER_END_SECONDS * NS_PER_SECOND;

    agent_stop(attempt->trial->session);
    /* A container's keeper ends after it. */
    while (attempt->scene->runtime && store_is_live(places, attempt->session) &&
           clock_boot() < deadline)
        poll(NULL, 0, KEEPER_POLL_MS);
}
