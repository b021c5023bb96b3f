#include "tool/openai.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "exec/command.h"
#include "tool/patch.h"
#include "tool/reply.h"
#include "tool/session_file.h"
#include "tool/transcript.h"

#include <string.h>

enum {
    COMMANDS_MAX = 100,
    COMMAND_BYTES_MAX = (128 << 10) - 1, /* the kernel's limit on one argument */
    OUTPUT_BYTES_MAX = 16 << 20,
    EXIT_BAD_CALL = 2,
};

/* NULL for whatever is not a string without NUL. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool has_type(const json_t *object, const char *type)
{
    return strcmp(text_of(json_object_get(object, "type")) ?: "", type) == 0;
}

static void add_stream(struct reply *reply, const struct command_stream *stream)
{
    struct transcript transcript = {0};

    transcript_add(&transcript, stream->kept.data, stream->kept.size);
    transcript_take(&transcript, &reply->text);
    if (stream->size > stream->kept.size)
        reply_note(reply, "all after the first %d MiB is left out", OUTPUT_BYTES_MAX >> 20);
}

/* A negative `status` is a time-out. */
static int add_output(json_t *outputs, const char *printed, const char *errors, int status,
                      struct error *err)
{
    json_t *outcome = status < 0 ? json_pack("{ss}", "type", "timeout")
                                 : json_pack("{ss si}", "type", "exit", "exit_code", status);

    return json_array_append_new(outputs,
                                 json_pack("{so so so}", "stdout", text_json(printed), "stderr",
                                           text_json(errors), "outcome", outcome)) < 0
               ? error_memory(err)
               : 0;
}

static int run_command(const struct tool_target *target, const char *command, json_t *outputs,
                       struct error *err)
{
    cleanup(command_capture_free) struct command_capture capture = {.limit = OUTPUT_BYTES_MAX};
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(reply_free) struct reply printed = {0};
    cleanup(reply_free) struct reply errors = {0};
    const struct command_order order = {
        .label = {"shell", target->call, command, NULL},
        .argv = (char *const[]){(char[]){"bash"}, (char[]){"-c"}, (char *)command, NULL},
        .timeout = target->timeout};

    if (!command || strlen(command) > COMMAND_BYTES_MAX)
        return add_output(
            outputs, "", "[cordon: a command must be a string of less than 128 KiB, without NUL]\n",
            EXIT_BAD_CALL, err);

    const int rc = command_capture(target->request, target->id, &order, &capture, -1, &result, err);
    if (rc < 0)
        return rc;
    add_stream(&printed, &capture.out);
    add_stream(&errors, &capture.err);
    for (size_t i = 0; i < result.errors.count; i++)
        reply_note(&errors, "%s", result.errors.items[i]);
    reply_denials(&errors, &result.denials);
    return add_output(outputs, buffer_text(&printed.text), buffer_text(&errors.text),
                      result.outcome.ending == ENDING_TIME_LIMIT ? -1 : result.status, err);
}

/* The model may shorten the time that the application allows, and never lengthen it. */
static int run_shell(struct tool_target *target, const json_t *action, json_t *output,
                     struct error *err)
{
    const json_t *commands = json_object_get(action, "commands");
    const json_int_t wanted = json_integer_value(json_object_get(action, "timeout_ms"));
    json_t *length = json_object_get(action, "max_output_length");
    json_t *outputs = json_array();
    int rc = 0;

    if (json_object_set_new(output, "output", outputs) < 0 ||
        (json_is_integer(length) && json_object_set(output, "max_output_length", length) < 0))
        return error_memory(err);
    if (json_array_size(commands) == 0 || json_array_size(commands) > COMMANDS_MAX)
        return add_output(outputs, "",
                          "[cordon: give action.commands, as a list of up to 100 strings]\n",
                          EXIT_BAD_CALL, err);
    if (wanted > 0 && (uint64_t)wanted < (target->timeout ?: UINT64_MAX) / NS_PER_MS)
        target->timeout = (uint64_t)wanted * NS_PER_MS;
    for (size_t i = 0; rc == 0 && i < json_array_size(commands); i++)
        rc = run_command(target, text_of(json_array_get(commands, i)), outputs, err);
    return rc;
}

static int operate(struct session_file *file, const json_t *operation, struct error *err)
{
    cleanup(buffer_free) struct buffer before = {0};
    cleanup(buffer_free) struct buffer after = {0};
    const char *diff = text_of(json_object_get(operation, "diff"));

    if (has_type(operation, "delete_file"))
        return session_file_ask(file, "unlink", NULL, NULL, err);
    if (diff && has_type(operation, "create_file"))
        return patch_create(diff, &after, err)
                   ?: session_file_ask(file, "write", &after, NULL, err);
    if (diff && has_type(operation, "update_file"))
        return session_file_ask(file, "read", NULL, &before, err) ?: patch_apply(&before, diff, &after, err)
                   ?: session_file_ask(file, "write", &after, NULL, err);
    return error_set(
        err, EINVAL,
        "the operation must be delete_file, or create_file or update_file with a diff");
}

static int run_patch(const struct tool_target *target, const json_t *operation, json_t *output,
                     struct error *err)
{
    struct session_file file = {target->request, target->id,
                                text_of(json_object_get(operation, "path")) ?: "", false};
    const struct command_label label = {"apply_patch", target->call,
                                        text_of(json_object_get(operation, "type")), file.path};
    cleanup_close int line = -1;
    int rc = command_begin_call(target->request, target->id, &label, false, &line, err);

    if (rc < 0)
        return rc;
    rc = operate(&file, operation, err);
    command_end_call(line, rc < 0);
    if (file.unreachable)
        return rc;
    return json_object_update_new(output,
                                  json_pack("{ss so}", "status", rc < 0 ? "failed" : "completed",
                                            "output", text_json(rc < 0 ? err->text : "done"))) < 0
               ? error_memory(err)
               : 0;
}

bool openai_is_call(const json_t *item)
{
    return text_of(json_object_get(item, "call_id")) &&
           (has_type(item, "shell_call") || has_type(item, "apply_patch_call"));
}

int openai_run(const struct tool_target *target, const json_t *call, json_t **output,
               struct error *err)
{
    const bool shell = has_type(call, "shell_call");
    struct tool_target own = *target;

    own.call = text_of(json_object_get(call, "call_id"));
    *output = json_pack("{ss ss}", "type", shell ? "shell_call_output" : "apply_patch_call_output",
                        "call_id", own.call);
    return shell ? run_shell(&own, json_object_get(call, "action"), *output, err)
                 : run_patch(&own, json_object_get(call, "operation"), *output, err);
}
