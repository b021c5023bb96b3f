/* The MCP server. The input is all that a client sends. Each line that comes back must be one
 * JSON-RPC response, and there is at most one for each line sent. */
#include "../wrap.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "tool/mcp.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* In place of a session, each tool answers with its command. */
WRAP(tool_run);
int wrapped_tool_run(const struct tool_target *target, const char *name, const json_t *input,
                     struct reply *reply, struct error *err)
{
    (void)target, (void)err;
    buffer_puts(&reply->text, json_string_value(json_object_get(input, "command")) ?: name);
    return 0;
}

static bool is_response(const char *line)
{
    cleanup(json_decrefp) json_t *message = json_loads(line, JSON_ALLOW_NUL, NULL);
    const json_t *id = json_object_get(message, "id");

    /* Only an error may lack its id. */
    return json_object_size(message) == (id ? 3 : 2) && json_object_get(message, "jsonrpc") &&
           !json_is_null(id) &&
           ((id && json_object_get(message, "result")) || json_object_get(message, "error"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_close int input = file_in_memory(data, size);
    cleanup_close int output = file_in_memory("", 0);
    cleanup(buffer_free) struct buffer said = {0};
    const struct request request = {.stdio = {input, output, -1}};
    size_t lines = 1;
    struct error err;

    if (input < 0 || output < 0 ||
        mcp_serve(&(struct tool_target){.request = &request, .id = ""}, "1", &err) < 0 ||
        lseek(output, 0, SEEK_SET) < 0 || file_read_fd(output, SIZE_MAX / 2, &said) < 0)
        abort();
    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    for (char *rest = said.data; rest && *rest;)
        if (lines-- == 0 || !is_response(strsep(&rest, "\n")))
            abort();
    return 0;
}
