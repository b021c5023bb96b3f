#include "tool/tool.h"

#include "base/cleanup.h"
#include "base/json_bound.h"
#include "base/text.h"
#include "base/text_json.h"
#include "exec/command.h"
#include "tool/editor.h"
#include "tool/holder.h"
#include "tool/openai.h"
#include "walls/control_client.h"

#include <string.h>

static int run_bash(const struct tool_target *target, const json_t *input, struct reply *reply,
                    struct error *err)
{
    const json_t *restart = json_object_get(input, "restart");
    const json_t *command = json_object_get(input, "command");
    const char *text = json_string_value(command);

    if (restart && !json_is_boolean(restart) && !json_is_null(restart))
        return reply_fail(reply, "\"restart\" must be true or false");
    if (!text && (!json_is_true(restart) || (command && !json_is_null(command))))
        return reply_fail(reply, "give \"command\" as a string, or \"restart\": true");
    if (text && strlen(text) != json_string_length(command))
        return reply_fail(reply, "\"command\" has a NUL character, which bash cannot take");
    if (json_string_length(command) > HOLDER_COMMAND_MAX)
        return reply_fail(reply, "\"command\" is longer than %d bytes; put it in a file",
                          HOLDER_COMMAND_MAX);

    const struct command_label label = {"bash", target->call, text ?: "(restart)", NULL};
    cleanup_close int turn = holder_take_turn(target, err);
    cleanup_close int line = -1;
    int rc =
        turn < 0 ? turn : command_begin_call(target->request, target->id, &label, true, &line, err);

    if (rc == 0 && json_is_true(restart) && (rc = holder_run(target, NULL, reply, err)) == 0)
        reply_note(reply, "the shell was restarted");
    if (rc == 0 && text)
        rc = holder_run(target, text, reply, err);
    command_end_call(line, rc < 0 || reply->is_error);
    return rc;
}

static int run_editor(const struct tool_target *target, const json_t *input, struct reply *reply,
                      struct error *err)
{
    const struct command_label label = {"str_replace_based_edit_tool", target->call,
                                        json_string_value(json_object_get(input, "command")),
                                        json_string_value(json_object_get(input, "path"))};
    cleanup_close int line = -1;
    int rc = command_begin_call(target->request, target->id, &label, false, &line, err);

    rc = rc ?: editor_call(target->request, target->id, input, &reply->text, &reply->is_error, err);
    command_end_call(line, rc < 0 || reply->is_error);
    return rc;
}

static json_t *field(const char *type, const char *description)
{
    return json_pack("{ss ss}", "type", type, "description", description);
}

static json_t *bash_schema(void)
{
    return json_pack("{ss s{so so}}", "type", "object", "properties", "command",
                     field("string", "The command to run."), "restart",
                     field("boolean", "Kill the shell and its jobs, and start afresh."));
}

static json_t *editor_schema(void)
{
    json_t *command = json_pack("{ss s[ssss]}", "type", "string", "enum", "view", "create",
                                "str_replace", "insert");
    json_t *range =
        json_pack("{ss s{ss} ss}", "type", "array", "items", "type", "integer", "description",
                  "view: the first and last line, from 1; -1 is the end.");

    return json_pack("{ss s[ss] s{so so so so so so so so}}", "type", "object", "required",
                     "command", "path", "properties", "command", command, "view_range", range,
                     "path", field("string", "The file, or for view a directory."), "file_text",
                     field("string", "create: the whole text."), "old_str",
                     field("string", "str_replace: text that occurs exactly once."), "new_str",
                     field("string", "str_replace: what takes its place."), "insert_line",
                     field("integer", "insert: the line to insert after; 0 is the top."),
                     "insert_text", field("string", "insert: the text."));
}

static const struct tool {
    const char *name;
    const char *description;
    json_t *(*schema)(void);
    int (*run)(const struct tool_target *target, const json_t *input, struct reply *reply,
               struct error *err);
} tools[] = {
    {"bash",
     "Runs a command in a sandbox, in one lasting bash: the directory, variables and functions "
     "persist. There is no terminal and stdin is empty. Long output is cut in the middle. Only "
     "the programs and network destinations that the user declared are available.",
     bash_schema, run_bash},
    {"str_replace_based_edit_tool", "Views, creates and edits text files in the sandbox.",
     editor_schema, run_editor},
};

static const struct tool *find_tool(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_SIZE(tools); i++)
        if (strcmp(tools[i].name, name) == 0)
            return &tools[i];
    return NULL;
}

bool tool_exists(const char *name)
{
    return find_tool(name) != NULL;
}

json_t *tool_list(void)
{
    cleanup(json_decrefp) json_t *list = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        if (json_array_append_new(list, json_pack("{ss ss so}", "name", tools[i].name,
                                                  "description", tools[i].description,
                                                  "inputSchema", tools[i].schema())) < 0)
            return NULL;
    return json_incref(list);
}

json_t *tool_parse(const char *text, size_t size, struct error *err)
{
    const size_t mark = sizeof(BYTE_ORDER_MARK) - 1;
    const size_t skip = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_error_t why;

    if (size > TOOL_CALL_MAX) {
        error_set(err, EFBIG, "the input is longer than %d bytes", TOOL_CALL_MAX);
        return NULL;
    }
    if (json_bound_exceeds(text, size, TOOL_VALUES_MAX)) {
        error_set(err, EFBIG, "the input has more than %d values", TOOL_VALUES_MAX);
        return NULL;
    }

    /* With a repeated key, the application could have shown one command and cordon run another. */
    json_t *value = json_loadb(text + skip, size - skip,
                               JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &why);
    if (!value)
        error_set(err, EINVAL, "the input is not JSON: line %d, column %d: %s", why.line,
                  why.column, why.text);
    return value;
}

static int need_session(const struct tool_target *target, struct error *err)
{
    return control_is_serving(&target->request->places, target->id)
               ? 0
               : error_set(err, ESRCH, "session %s has ended", target->id);
}

int tool_run(const struct tool_target *target, const char *name, const json_t *input,
             struct reply *reply, struct error *err)
{
    const struct tool *tool = find_tool(name);

    if (!tool)
        return reply_fail(reply, "\"name\" must be bash or str_replace_based_edit_tool");
    if (!json_is_object(input))
        return reply_fail(reply, "the tool's input must be an object");

    const int rc = need_session(target, err) ?: tool->run(target, input, reply, err);
    if (rc == 0 && reply->text.failed)
        return error_memory(err);
    return need_session(target, err) ?: rc;
}

int tool_run_block(const struct tool_target *target, const struct buffer *block, json_t **result,
                   struct error *err)
{
    cleanup(reply_free) struct reply reply = {0};
    int rc = need_session(target, err);

    if (rc < 0)
        return rc;

    cleanup(json_decrefp) json_t *use = tool_parse(buffer_text(block), block->size, err);
    const char *type = json_string_value(json_object_get(use, "type"));
    const char *id = json_string_value(json_object_get(use, "id"));
    if (openai_is_call(use))
        return openai_run(target, use, result, err);
    if (!use)
        reply_fail(&reply, "%s", err->text);
    else if (!type || strcmp(type, "tool_use") != 0 || !id)
        reply_fail(&reply, "give one object with \"type\": \"tool_use\", \"id\", \"name\" and "
                           "\"input\", or a shell_call or an apply_patch_call with \"call_id\"");
    else
        rc = tool_run(&(struct tool_target){target->request, target->id, target->timeout, id},
                      json_string_value(json_object_get(use, "name")),
                      json_object_get(use, "input"), &reply, err);
    if (rc < 0)
        return rc;
    *result = json_pack("{ss ss so sb}", "type", "tool_result", "tool_use_id", id ?: "", "content",
                        text_json(buffer_text(&reply.text)), "is_error", reply.is_error);
    return *result ? 0 : error_memory(err);
}
