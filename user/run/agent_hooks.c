/* The settings lie in /etc, where each agent looks for an administrator's, so the user's own and
 * the project's stay as they are. The hook is a few lines of bash. It connects to a socket that
 * only the session can reach, and the supervisor answers without reading a byte. */
#include "run/agent_hooks.h"

#include "base/cleanup.h"
#include "base/socket_name.h"
#include "base/text_json.h"
#include "protocol/ask.h"
#include "run/etc.h"

#include <string.h>

#define HOOK_PATH "/etc/cordon/hook"
#define ON(event)                                                                                  \
    "\"" event "\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"bash " HOOK_PATH          \
    " " event "\"}]}]"

/* Two lines come back, each a JSON string; or nothing. */
#define HOOK                                                                                       \
    "# Tells the agent what cordon has denied since the last call.\n"                              \
    "while read -r -N 65536; do :; done\n"                                                         \
    "{ read -r -t 20 user && read -r model; } </dev/tcp/127.0.0.1/%d || exit 0\n"                  \
    "printf '{\"systemMessage\": %%s, \"hookSpecificOutput\": {\"hookEventName\": \"%%s\", "       \
    "\"additionalContext\": %%s}}\\n' \"$user\" \"$1\" \"$model\"\n"

enum {
    TEXT_MAX = 6000, /* bytes; the agents cut what a hook adds at 10,000 characters */
};

static const struct {
    const char *path;
    const char *text;
} settings[AGENT_KINDS] = {
    [AGENT_CLAUDE_CODE] = {"/etc/claude-code/managed-settings.d/cordon.json",
                           "{\"hooks\": {" ON("PostToolUse") ", " ON("PostToolUseFailure") "}}\n"},
    [AGENT_CODEX] = {"/etc/codex/hooks.json", "{\"hooks\": {" ON("PostToolUse") "}}\n"},
};

static void hear(void *context, const struct event *event)
{
    struct agent_hooks *hooks = context;

    if (hooks->notices || (hooks->notices = notices_new()))
        notices_add(hooks->notices, event, &hooks->lines);
}

static void add_json_line(struct buffer *out, const struct buffer *text)
{
    cleanup(json_decrefp) json_t *value = text_json(buffer_text(text));
    cleanup_free char *line = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

    buffer_printf(out, "%s\n", line ?: "\"\"");
}

static void compose(const struct agent_hooks *hooks, struct buffer *out)
{
    const struct buffer *lines = &hooks->lines;
    const char *end = memrchr(lines->data, '\n', lines->size < TEXT_MAX ? lines->size : TEXT_MAX);
    const size_t size = end ? (size_t)(end - lines->data) : 0;
    cleanup(buffer_free) struct buffer text = {0};

    buffer_add(&text, lines->data, size);
    if (size + 1 < lines->size)
        buffer_printf(&text, "\ncordon: `cordon events %s --denied` has the rest",
                      hooks->walls->claim.id);
    add_json_line(out, &text);
    buffer_printf(&text,
                  "\n" NOTICE_ADVICE_FOR_MODEL " Outside the sandbox, `cordon allow %s` with "
                  "--net, --exec or --listen grants it without a restart.",
                  hooks->walls->claim.id);
    add_json_line(out, &text);
}

/* What is denied again is told again, since the model may have tried once more. */
static int on_hook(void *context, int connection, struct error *err)
{
    struct agent_hooks *hooks = context;
    cleanup_close int hook = connection;
    cleanup(buffer_free) struct buffer answer = {0};
    const int rc = walls_drain(hooks->walls, err);

    if (rc < 0 || hooks->lines.size == 0)
        return rc;
    compose(hooks, &answer);
    send(hook, answer.data, answer.size, MSG_NOSIGNAL);
    notices_freep(&hooks->notices);
    buffer_free(&hooks->lines);
    return 0;
}

void agent_hooks_init(struct agent_hooks *hooks, struct walls *walls)
{
    *hooks = (struct agent_hooks){.walls = walls, .acceptor = ACCEPTOR_NONE};
}

static int add_file(const char *path, const char *text, struct strings *notes, struct error *err)
{
    const int rc = etc_offer_file(path, text, err);

    if (rc != -EEXIST)
        return rc;
    return strings_addf(
               notes,
               "the model will not hear of denials: cordon's hook needs %s, and the policy "
               "puts something else there",
               path) < 0
               ? error_memory(err)
               : 0;
}

int agent_hooks_open(struct agent_hooks *hooks, struct strings *notes, struct error *err)
{
    const struct address localhost = address_from_v4((const uint8_t[]){127, 0, 0, 1});
    const bool *wanted = hooks->walls->policy->agent_hooks;
    cleanup(buffer_free) struct buffer hook = {0};
    const int listener = monitor_ask_fd(OP_OPEN_OWN_SOCKET, NULL, err);

    if (listener < 0)
        return listener;
    acceptor_open(&hooks->acceptor, &hooks->walls->loop, listener, on_hook, hooks);

    const int port = socket_name_listen(listener, &localhost, 0);
    if (port < 0)
        return error_code(err, port, "cannot listen for the agent's hook");
    buffer_printf(&hook, HOOK, port);

    int rc = hook.failed ? error_memory(err) : add_file(HOOK_PATH, hook.data, notes, err);
    for (size_t i = 0; rc == 0 && i < AGENT_KINDS; i++)
        if (wanted[i])
            rc = add_file(settings[i].path, settings[i].text, notes, err);
    hooks->walls->journal.on_event = hear;
    hooks->walls->journal.event_context = hooks;
    return rc ?: acceptor_start(&hooks->acceptor, err);
}

void agent_hooks_free(struct agent_hooks *hooks)
{
    acceptor_close(&hooks->acceptor);
    notices_freep(&hooks->notices);
    buffer_free(&hooks->lines);
}
