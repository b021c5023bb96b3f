#include "tool/editor.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "exec/command.h"
#include "sandbox/builtin.h"
#include "tool/editor_text.h"

#include <limits.h>
#include <string.h>

enum {
    CONTEXT_LINES = 4,
    PATIENCE_SECONDS = 60,
};

struct editor {
    const struct request *request;
    const char *session;
    const json_t *input;
    const char *path;
    struct buffer *answer;
    bool unreachable; /* the failure is the session's, and not the call's */
};

static const char *advice(int code)
{
    if (code == EROFS || code == EACCES || code == EPERM)
        return ". The sandbox or the file's mode forbids it; work in the workspace or /tmp, or ask "
               "the user to add the path to files.read or files.write in the policy";
    if (code == ENOENT)
        return ". Check the path; the sandbox shows only the files that its policy declares";
    if (code == ENOSPC || code == EDQUOT)
        return ". The file is as it was; remove others to make room";
    return code == EFBIG ? ". Use bash for such a file" : "";
}

/* `content` may be NULL, and so may `out`. */
static int ask(struct editor *editor, const char *builtin, const struct buffer *content,
               struct buffer *out, struct error *err)
{
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(command_capture_free) struct command_capture capture = {
        .input = content ? content->data : NULL,
        .input_size = content ? content->size : 0,
        .limit = BUILTIN_FILE_MAX};
    char size[24];
    const struct command_order order = {
        .argv = (char *[]){(char *)builtin, (char *)editor->path, size, NULL},
        .builtin = true,
        .timeout = PATIENCE_SECONDS * NS_PER_SECOND};

    if (capture.input_size > BUILTIN_FILE_MAX)
        return error_set(err, EFBIG, "the file would be larger than %d MiB%s",
                         BUILTIN_FILE_MAX >> 20, advice(EFBIG));
    snprintf(size, sizeof(size), "%zu", capture.input_size);

    const int rc =
        command_capture(editor->request, editor->session, &order, &capture, -1, &result, err);
    editor->unreachable = rc < 0;
    if (rc < 0)
        return rc;
    /* What succeeded may still have heard of a limit that another command met. */
    if (result.status != 0 && result.errors.count > 0)
        return error_set(err, EIO, "%s", result.errors.items[0]);
    if (result.status != 0 && result.outcome.ending != ENDING_EXIT)
        return error_set(err, EIO, "the %s of %.700s was killed, or took over %d s", builtin,
                         editor->path, PATIENCE_SECONDS);
    if (result.status != 0)
        return error_set(err, result.status, "%.800s%s", buffer_text(&capture.err.kept),
                         advice(result.status));
    if (capture.out.size != capture.out.kept.size)
        return error_set(err, EIO, "a part of %.800s was lost on its way", editor->path);
    if (out)
        buffer_add(out, capture.out.kept.data, capture.out.kept.size);
    return out && out->failed ? error_memory(err) : 0;
}

/* Where `fallback` is NULL the member is required. */
static int get_text(const struct editor *editor, const char *key, const char *fallback,
                    const char **out, struct error *err)
{
    const json_t *value = json_object_get(editor->input, key);
    const char *text = !value || json_is_null(value) ? fallback : json_string_value(value);

    *out = text ?: "";
    if (!text)
        return error_set(err, EINVAL, "give %s, as a string", key);
    if (strlen(text) < json_string_length(value))
        return error_set(err, EINVAL, "%s holds a NUL character; use bash for binary data", key);
    return 0;
}

static int view_directory(struct editor *editor, struct error *err)
{
    cleanup(buffer_free) struct buffer names = {0};
    const char *slash = editor->path[strlen(editor->path) - 1] == '/' ? "" : "/";
    const size_t limit = editor->answer->size + EDITOR_VIEW_MAX;
    const int rc = ask(editor, "list", NULL, &names, err);
    char *rest = names.data;

    if (rc < 0)
        return rc;
    buffer_printf(editor->answer, "%s, two levels deep, without hidden items and node_modules:\n",
                  editor->path);
    for (size_t count = 0; rest && *rest; count++) {
        if (count == BUILTIN_LIST_MAX || editor->answer->size > limit) {
            buffer_printf(editor->answer, "[Cut after %zu entries. View a directory below it.]\n",
                          count);
            break;
        }
        buffer_printf(editor->answer, "%s%s%s\n", editor->path, slash, strsep(&rest, "\n"));
    }
    return 0;
}

static int view_range(const struct editor *editor, const struct buffer *file, const json_t *range,
                      struct error *err)
{
    const size_t lines = editor_count_lines(file);
    json_int_t first, last;

    if (json_unpack((json_t *)range, "[II!]", &first, &last) < 0)
        return error_set(err, EINVAL,
                         "view_range must be two integers, such as [1, 50] or [10, -1]");
    if (first < 1 || (size_t)first > lines || (last != -1 && last < first))
        return error_set(err, ERANGE,
                         "view_range [%lld, %lld] does not fit a file of %zu lines. Lines count "
                         "from 1, and the end is -1 or no less than the start",
                         first, last, lines);
    editor_show(file, (size_t)first, last == -1 ? lines : (size_t)last, editor->answer);
    return 0;
}

static int view(struct editor *editor, struct error *err)
{
    cleanup(buffer_free) struct buffer file = {0};
    const json_t *range = json_object_get(editor->input, "view_range");
    const bool whole = !range || json_is_null(range);
    const int rc = ask(editor, "read", NULL, &file, err);

    if (rc == -EISDIR)
        return whole ? view_directory(editor, err)
                     : error_set(err, EISDIR, "view_range is for files, and this is a directory");
    if (rc < 0)
        return rc;
    if (!whole)
        return view_range(editor, &file, range, err);
    if (file.size == 0)
        buffer_printf(editor->answer, "%s is empty.\n", editor->path);
    editor_show(&file, 1, SIZE_MAX, editor->answer);
    return 0;
}

static int create(struct editor *editor, struct error *err)
{
    const char *text;
    int rc = get_text(editor, "file_text", NULL, &text, err);

    rc = rc
             ?: ask(editor, "write", &(struct buffer){.data = (char *)text, .size = strlen(text)},
                    NULL, err);
    if (rc == 0)
        buffer_printf(editor->answer, "Wrote %s.\n", editor->path);
    return rc;
}

static int save(struct editor *editor, const struct edit *edit, struct error *err)
{
    const int rc = ask(editor, "write", &edit->content, NULL, err);

    if (rc < 0)
        return rc;
    buffer_printf(editor->answer, "Edited %s. Around the change it now reads:\n", editor->path);
    editor_show(&edit->content, edit->first > CONTEXT_LINES ? edit->first - CONTEXT_LINES : 1,
                edit->last + CONTEXT_LINES, editor->answer);
    return 0;
}

static int replace(struct editor *editor, struct error *err)
{
    cleanup(buffer_free) struct buffer file = {0};
    cleanup(edit_free) struct edit edit = {0};
    const char *old = "", *new = "";

    return get_text(editor, "old_str", NULL, &old, err)
               ?: get_text(editor, "new_str", "", &new, err)
               ?: ask(editor, "read", NULL, &file, err)
               ?: editor_replace(&file, old, new, &edit, err)
               ?: save(editor, &edit, err);
}

static int insert(struct editor *editor, struct error *err)
{
    cleanup(buffer_free) struct buffer file = {0};
    cleanup(edit_free) struct edit edit = {0};
    const json_t *line = json_object_get(editor->input, "insert_line");
    /* Earlier versions of the tool call it new_str. */
    const char *text = json_string_value(json_object_get(editor->input, "new_str"));

    if (!json_is_integer(line))
        return error_set(err, EINVAL,
                         "give insert_line, as an integer; 0 is the start of the file");
    return get_text(editor, "insert_text", text, &text, err)
               ?: ask(editor, "read", NULL, &file, err)
               ?: editor_insert(&file, json_integer_value(line), text, &edit, err)
               ?: save(editor, &edit, err);
}

static int dispatch(struct editor *editor, struct error *err)
{
    static const struct {
        const char *name;
        int (*run)(struct editor *editor, struct error *err);
    } commands[] = {
        {"view", view}, {"create", create}, {"str_replace", replace}, {"insert", insert}};
    const char *name = json_string_value(json_object_get(editor->input, "command")) ?: "";
    size_t i = 0;

    while (i < ARRAY_SIZE(commands) && strcmp(commands[i].name, name) != 0)
        i++;
    if (i == ARRAY_SIZE(commands))
        return error_set(err, EINVAL,
                         "the command is \"%.100s\"; use view, create, str_replace or insert",
                         name);

    const int rc = get_text(editor, "path", NULL, &editor->path, err);
    if (rc == 0 && (!editor->path[0] || strlen(editor->path) >= PATH_MAX))
        return error_set(err, EINVAL, "path must have from 1 to %d bytes", PATH_MAX - 1);
    return rc ?: commands[i].run(editor, err);
}

int editor_call(const struct request *request, const char *session, const json_t *input,
                struct buffer *text, bool *is_error, struct error *err)
{
    struct editor editor = {.request = request, .session = session, .input = input, .answer = text};
    const int rc = dispatch(&editor, err);

    *is_error = rc < 0;
    if (editor.unreachable)
        return rc;
    if (rc < 0) {
        buffer_puts(text, "Error: ");
        text_add_utf8(text, err->text);
        buffer_puts(text, ".\n");
    }
    return text->failed ? error_memory(err) : 0;
}
