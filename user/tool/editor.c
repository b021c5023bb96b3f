#include "tool/editor.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "sandbox/builtin.h"
#include "tool/editor_text.h"
#include "tool/session_file.h"

#include <string.h>

enum {
    CONTEXT_LINES = 4
};

struct editor {
    struct session_file file;
    const json_t *input;
    struct buffer *answer;
};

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
    const char *slash = editor->file.path[strlen(editor->file.path) - 1] == '/' ? "" : "/";
    const size_t limit = editor->answer->size + EDITOR_VIEW_MAX;
    const int rc = session_file_ask(&editor->file, "list", NULL, &names, err);
    char *rest = names.data;

    if (rc < 0)
        return rc;
    buffer_printf(editor->answer, "%s, two levels deep, without hidden items and node_modules:\n",
                  editor->file.path);
    for (size_t count = 0; rest && *rest; count++) {
        if (count == BUILTIN_LIST_MAX || editor->answer->size > limit) {
            buffer_printf(editor->answer, "[Cut after %zu entries. View a directory below it.]\n",
                          count);
            break;
        }
        buffer_printf(editor->answer, "%s%s%s\n", editor->file.path, slash, strsep(&rest, "\n"));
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
    const int rc = session_file_ask(&editor->file, "read", NULL, &file, err);

    if (rc == -EISDIR)
        return whole ? view_directory(editor, err)
                     : error_set(err, EISDIR, "view_range is for files, and this is a directory");
    if (rc < 0)
        return rc;
    if (!whole)
        return view_range(editor, &file, range, err);
    if (file.size == 0)
        buffer_printf(editor->answer, "%s is empty.\n", editor->file.path);
    editor_show(&file, 1, SIZE_MAX, editor->answer);
    return 0;
}

static int create(struct editor *editor, struct error *err)
{
    const char *text;
    int rc = get_text(editor, "file_text", NULL, &text, err);

    rc = rc
             ?: session_file_ask(&editor->file, "write",
                                 &(struct buffer){.data = (char *)text, .size = strlen(text)}, NULL,
                                 err);
    if (rc == 0)
        buffer_printf(editor->answer, "Wrote %s.\n", editor->file.path);
    return rc;
}

static int save(struct editor *editor, const struct edit *edit, struct error *err)
{
    const int rc = session_file_ask(&editor->file, "write", &edit->content, NULL, err);

    if (rc < 0)
        return rc;
    buffer_printf(editor->answer, "Edited %s. Around the change it now reads:\n",
                  editor->file.path);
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
               ?: session_file_ask(&editor->file, "read", NULL, &file, err)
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
               ?: session_file_ask(&editor->file, "read", NULL, &file, err)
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

    return get_text(editor, "path", NULL, &editor->file.path, err) ?: commands[i].run(editor, err);
}

int editor_call(const struct request *request, const char *session, const json_t *input,
                struct buffer *text, bool *is_error, struct error *err)
{
    struct editor editor = {
        .file = {.request = request, .session = session}, .input = input, .answer = text};
    const int rc = dispatch(&editor, err);

    *is_error = rc < 0;
    if (editor.file.unreachable)
        return rc;
    if (rc < 0) {
        buffer_puts(text, "Error: ");
        text_add_utf8(text, err->text);
        buffer_puts(text, ".\n");
    }
    return text->failed ? error_memory(err) : 0;
}
