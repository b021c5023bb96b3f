/*
 * containerd gets the CRI handler `cordon`, in one marked block at the end of its config.toml. A
 * file of its own would not do: before 2.0, an import replaces the whole CRI section. containerd
 * itself is the only parser of TOML. Its `config dump`, which has one key or table on each line,
 * must show the new handler and no other change.
 */
#include "container/setup.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/find_client.h"

#include <string.h>

#define SETTINGS "/etc/containerd/config.toml"
#define SOCKET   "/run/containerd/containerd.sock"
#define BEGIN    "# BEGIN cordon"
#define END      "# END cordon"
#define RUNTIMES ".containerd.runtimes."
/* The plugin that has the runtimes, up to format 2 and from format 3. */
#define OLD_PLUGIN "io.containerd.grpc.v1.cri"
#define NEW_PLUGIN "io.containerd.cri.v1.runtime"

enum {
    FORMAT_FIRST = 2,
    FORMAT_LAST = 4,
    NAME_SIZE = 256,
};

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *next_line(const char *line)
{
    return line + strcspn(line, "\n") + (strchr(line, '\n') != NULL);
}

static const char *find_line(const char *text, const char *start)
{
    while (*text && !begins(text, start))
        text = next_line(text);
    return *text ? text : NULL;
}

/* A block without its end is left for containerd to judge. */
static int strip(const char *text, struct buffer *out, struct error *err)
{
    const char *first = find_line(text, BEGIN);
    const char *last = first ? find_line(first, END) : NULL;

    (void)err;
    buffer_add(out, text, last ? (size_t)(first - text) : strlen(text));
    buffer_puts(out, last ? next_line(last) : "");
    if (out->size == 0)
        buffer_puts(out, "version = 2\n");
    if (!out->failed && out->data[out->size - 1] != '\n')
        buffer_puts(out, "\n");
    return last != NULL;
}

/* The value of a key, if `line` sets it. */
static const char *value_of(const char *line, const char *key)
{
    line += strspn(line, " \t");
    if (!begins(line, key))
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == '=' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

static const char *find_value(const char *text, const char *key)
{
    while (*text && !value_of(text, key))
        text = next_line(text);
    return value_of(text, key) ?: "";
}

/* containerd's reading of some settings, with no indentation and no empty line. */
struct dump {
    struct buffer tables; /* of one handler */
    struct buffer rest;
};

static void dump_free(struct dump *dump)
{
    buffer_free(&dump->tables);
    buffer_free(&dump->rest);
}

/* Where `name` stands in the header of one of that handler's tables, or NULL. */
static const char *handler_in(const char *header, const char *name)
{
    const char *at = memmem(header, strcspn(header, "\n"), RUNTIMES, strlen(RUNTIMES));

    at = at ? at + strlen(RUNTIMES) : NULL;
    return at && begins(at, name) && (at[strlen(name)] == ']' || at[strlen(name)] == '.') ? at
                                                                                          : NULL;
}

static void divide(const char *text, const char *handler, struct dump *out)
{
    bool inside = false;

    for (const char *line = text; *line; line = next_line(line)) {
        line += strspn(line, " ");
        if (*line == '[')
            inside = handler_in(line, handler) != NULL;
        if (*line != '\n')
            buffer_add(inside ? &out->tables : &out->rest, line, (size_t)(next_line(line) - line));
    }
}

static int read_dump(const struct setup *setup, const char *text, struct dump *out,
                     struct error *err)
{
    const char *argv[] = {"containerd", "--config", NULL, "config", "dump", NULL};
    cleanup(buffer_free) struct buffer output = {0};
    const int rc = setup_try_draft(setup, text, argv, &output, err);

    divide(buffer_text(&output), "cordon", out);
    return rc;
}

/* containerd 2 dumps in the newest format's names, whatever the file's format. */
static void add_header(struct buffer *out, const char *header, const char *model, const char *name,
                       long format)
{
    const char *handler = handler_in(header, model);
    const char *plugin = memmem(header, (size_t)(handler - header), NEW_PLUGIN, strlen(NEW_PLUGIN));

    if (plugin && format == FORMAT_FIRST) {
        buffer_printf(out, "%.*s" OLD_PLUGIN, (int)(plugin - header), header);
        header = plugin + strlen(NEW_PLUGIN);
    }
    const char *rest = handler + strlen(model);
    buffer_printf(out, "%.*s%s%.*s\n", (int)(handler - header), header, name,
                  (int)strcspn(rest, "\n"), rest);
}

/* The handler `model`, as the file has to spell it. */
struct model {
    char name[NAME_SIZE];
    const char *tables;
    long format;
};

static void add_model(struct buffer *out, const struct model *model)
{
    for (const char *line = model->tables; *line; line = next_line(line))
        if (*line == '[')
            add_header(out, line, model->name, model->name, model->format);
        else
            buffer_add(out, line, (size_t)(next_line(line) - line));
}

/* A copy of the model, so that its cgroup driver carries over. */
static void add_handler(struct buffer *out, const struct model *model, const char *wrapper)
{
    bool has_options = false;

    for (const char *line = model->tables; *line; line = next_line(line)) {
        const char *annotations = value_of(line, "pod_annotations");

        if (*line == '[')
            add_header(out, line, model->name, "cordon", model->format);
        else if (annotations && *annotations == '[')
            buffer_printf(out, "pod_annotations = [\"cordon.policy\"%s%.*s\n",
                          annotations[1] == ']' ? "" : ", ", (int)strcspn(annotations + 1, "\n"),
                          annotations + 1);
        else if (!value_of(line, "BinaryName"))
            buffer_add(out, line, (size_t)(next_line(line) - line));
        if (*line == '[' &&
            begins(handler_in(line, model->name) + strlen(model->name), ".options]")) {
            buffer_printf(out, "BinaryName = \"%s\"\n", wrapper);
            has_options = true;
        }
    }
    if (!has_options) {
        add_header(out, model->tables, model->name, "cordon.options", model->format);
        buffer_printf(out, "BinaryName = \"%s\"\n", wrapper);
    }
}

/* Sets `setup->after`, and returns whether that adds cordon and nothing else. */
static bool try_block(struct setup *setup, const char *own, const struct dump *before,
                      const struct model *model, bool with_model)
{
    cleanup(dump_free) struct dump after = {0};
    struct buffer *out = &setup->after;
    struct error ignored;

    buffer_free(out);
    buffer_printf(out, "%s" BEGIN ": `cordon runtime install containerd` rewrites this block\n",
                  own);
    if (with_model)
        add_model(out, model);
    add_handler(out, model, setup->wrapper);
    buffer_puts(out, END "\n");
    return read_dump(setup, buffer_text(out), &after, &ignored) == 0 && after.tables.size > 0 &&
           strcmp(buffer_text(&after.rest), buffer_text(&before->rest)) == 0;
}

static int read_format(const char *own, long *format, struct error *err)
{
    *format = strtol(find_value(own, "version"), NULL, 10);
    if (*format > FORMAT_LAST)
        return error_set(err, ENOTSUP, SETTINGS " is in format %ld, and cordon knows %d to %d",
                         *format, FORMAT_FIRST, FORMAT_LAST);
    if (*format < FORMAT_FIRST)
        return error_set(err, ENOTSUP,
                         SETTINGS " has no \"version\" from %d to %d, and the older format is not "
                                  "supported; ctr and nerdctl need no change to it",
                         FORMAT_FIRST, FORMAT_LAST);
    return 0;
}

static int find_model(const struct dump *dump, struct model *model, struct dump *parts,
                      struct error *err)
{
    const char *name = find_value(buffer_text(&dump->rest), "default_runtime_name");

    name += *name != '\0'; /* a quotation mark of either kind */
    snprintf(model->name, sizeof(model->name), "%.*s", (int)strcspn(name, "\"'\n"), name);
    if (strcmp(model->name, "cordon") == 0)
        strcpy(model->name, "runc");
    divide(buffer_text(&dump->rest), model->name, parts);
    model->tables = buffer_text(&parts->tables);

    const char *type = find_value(model->tables, "runtime_type");
    if (*type && begins(type + 1, "io.containerd.runc.v2"))
        return 0;
    return error_set(err, ENOTSUP,
                     "the runtime \"%s\" in " SETTINGS " is not of the type io.containerd.runc.v2, "
                     "which cordon wraps",
                     model->name);
}

static int add(struct setup *setup, struct error *err)
{
    cleanup(buffer_free) struct buffer stripped = {0};
    cleanup(dump_free) struct dump before = {0};
    cleanup(dump_free) struct dump parts = {0};
    struct model model;

    strip(buffer_text(&setup->before), &stripped, err);

    const char *own = buffer_text(&stripped);
    int rc = stripped.failed ? error_memory(err) : read_format(own, &model.format, err);
    if (rc < 0)
        return rc;
    if ((rc = read_dump(setup, own, &before, err)) < 0)
        return error_wrap(err, rc, "containerd cannot read " SETTINGS);
    if (before.tables.size > 0)
        return error_set(err, EEXIST, SETTINGS " has a runtime named cordon of its own: remove it");
    if ((rc = find_model(&before, &model, &parts, err)) < 0)
        return rc;
    /* Naming any runtime may take away the built-in one, which then has to be spelled out. */
    if (try_block(setup, own, &before, &model, false) ||
        try_block(setup, own, &before, &model, true))
        return 0;
    return error_set(err, EINVAL,
                     "cannot add a runtime to " SETTINGS " and change nothing else; does an import "
                     "hold the CRI section?");
}

static int check_removal(const struct setup *setup, struct error *err)
{
    const char *name = find_value(buffer_text(&setup->before), "default_runtime_name");

    if (!begins(name, "\"cordon\"") && !begins(name, "'cordon'"))
        return 0;
    return error_set(err, EBUSY,
                     "default_runtime_name in " SETTINGS " is cordon; change that first");
}

static int check_cri(const struct setup *setup, const char *text, struct error *err)
{
    const char *const argv[] = {"ctr",  "--connect-timeout", "2s", "plugins",
                                "list", "id==cri",           NULL};
    cleanup(buffer_free) struct buffer output = {0};
    const int rc = client_ask(setup->request, argv, &output, err);
    const char *row = find_line(buffer_text(&output), "io.containerd.grpc.v1 ");

    (void)text;
    /* The columns are the type, the id, the platforms and the status. */
    if (rc < 0 || (row && memmem(row, strcspn(row, "\n"), " ok", strlen(" ok"))))
        return rc;
    return error_set(err, EIO, "its CRI plugin, which the runtime is for, does not run");
}

static int activate(struct setup *setup, const char *text, struct error *err)
{
    if (!setup->restart && access(SOCKET, F_OK) < 0) {
        strings_add(&setup->notes,
                    "containerd does not run; it reads the file when it next starts");
        return 0;
    }
    return setup_restart(setup, "systemctl restart containerd", err)
               ?: setup_await(setup, text, check_cri, err);
}

const struct setup_engine setup_containerd = {
    .name = "containerd",
    .path = SETTINGS,
    .usage = "a pod is walled if its RuntimeClass has the handler cordon",
    .strip = strip,
    .check_removal = check_removal,
    .add = add,
    .activate = activate,
};
