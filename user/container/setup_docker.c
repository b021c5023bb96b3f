/* Docker gets the runtime `cordon`, and `cordon-NAME` for each installed policy. It reads its
 * runtimes again at SIGHUP, so no container is restarted. */
#include "container/setup.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/find_client.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>

#define SETTINGS "/etc/docker/daemon.json"
#define HOST     "unix:///run/docker.sock"
#define BOM      "\xef\xbb\xbf"
#define PID_FILE "/run/docker.pid"

enum {
    INDENT_USUAL = 2,
    INDENT_MAX = 8,
    REAL_DIGITS = 15, /* so that 0.1 stays 0.1 */
    PID_BYTES_MAX = 32,
};

static int parse(const char *text, json_t **out, struct error *err)
{
    json_error_t why = {.text = "out of memory"};

    /* Docker passes over a byte order mark. */
    text += strncmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    *out = text[strspn(text, " \t\r\n")] ? json_loads(text, JSON_REJECT_DUPLICATES, &why)
                                         : json_object();
    if (!*out)
        return error_set(err, EINVAL, SETTINGS ":%d: %s", why.line, why.text);

    const json_t *runtimes = json_object_get(*out, "runtimes");
    if (!json_is_object(*out) || (runtimes && !json_is_object(runtimes)))
        return error_set(err, EINVAL, SETTINGS " and its \"runtimes\" must be JSON objects");
    return 0;
}

static int dump(const json_t *settings, size_t indent, struct buffer *out, struct error *err)
{
    cleanup_free char *text =
        json_dumps(settings, JSON_INDENT(indent) | JSON_REAL_PRECISION(REAL_DIGITS));

    buffer_printf(out, "%s\n", text ?: "");
    return text ? 0 : error_memory(err);
}

static size_t indent_of(const char *text)
{
    const size_t spaces = strncmp(text, "{\n", 2) == 0 ? strspn(text + 2, " ") : 0;

    return spaces > 0 && spaces <= INDENT_MAX ? spaces : INDENT_USUAL;
}

static bool is_cordons(const json_t *runtime)
{
    const char *path = json_string_value(json_object_get(runtime, "path"));

    return path && strcmp(basename(path), "cordon-runtime") == 0;
}

static int strip(const char *text, struct buffer *out, struct error *err)
{
    cleanup(json_decrefp) json_t *settings = NULL;
    const int rc = parse(text, &settings, err);
    json_t *runtimes = json_object_get(settings, "runtimes");
    bool had = false;
    const char *name;
    json_t *runtime;
    void *next;

    if (rc < 0)
        return rc;
    json_object_foreach_safe(runtimes, next, name, runtime)
    {
        if (is_cordons(runtime))
            had |= json_object_del(runtimes, name) == 0;
    }
    if (json_object_size(runtimes) == 0)
        json_object_del(settings, "runtimes");
    return dump(settings, INDENT_USUAL, out, err) ?: had;
}

/* Docker would not start again with a default runtime that it does not have. */
static int check_removal(const struct setup *setup, struct error *err)
{
    cleanup(json_decrefp) json_t *settings = NULL;
    const int rc = parse(buffer_text(&setup->before), &settings, err);
    const char *usual = json_string_value(json_object_get(settings, "default-runtime"));

    if (!usual || !is_cordons(json_object_get(json_object_get(settings, "runtimes"), usual)))
        return rc;
    return error_set(err, EBUSY, "\"default-runtime\" in " SETTINGS " is %.100s; change that first",
                     usual);
}

/* An entry of cordon's that is there already stays, with the arguments that it was given. */
static int add_runtime(const struct setup *setup, json_t *runtimes, const char *policy,
                       struct error *err)
{
    char name[PATH_MAX];

    path_format(name, "cordon%s%s", policy ? "-" : "", policy ?: "");

    const json_t *present = json_object_get(runtimes, name);
    if (present && !is_cordons(present))
        return error_set(err, EEXIST, SETTINGS " has a runtime named %.200s of its own: remove it",
                         name);
    if (present)
        return 0;

    json_t *arguments = policy ? json_pack("[ss]", "--policy", policy) : NULL;
    json_t *runtime = json_pack("{ss so*}", "path", setup->wrapper, "runtimeArgs", arguments);
    return json_object_set_new(runtimes, name, runtime) < 0
               ? error_set(err, EINVAL, "cannot name a runtime %.200s", name)
               : 1;
}

/* Returns how many were missing. */
static int add_runtimes(const struct setup *setup, json_t *runtimes, struct error *err)
{
    cleanup(globfree) glob_t found = {0};
    char pattern[PATH_MAX];
    int added = add_runtime(setup, runtimes, NULL, err);

    if (path_format(pattern, "%s/policies/*.yaml", setup->request->places.etc) == 0)
        glob(pattern, 0, NULL, &found);
    for (size_t i = 0; added >= 0 && i < found.gl_pathc; i++) {
        *strrchr(found.gl_pathv[i], '.') = '\0';

        const int rc = add_runtime(setup, runtimes, basename(found.gl_pathv[i]), err);
        added = rc < 0 ? rc : added + rc;
    }
    return added;
}

static int add(struct setup *setup, struct error *err)
{
    const char *text = buffer_text(&setup->before);
    cleanup(json_decrefp) json_t *settings = NULL;
    cleanup(buffer_free) struct buffer version = {0};
    int rc = parse(text, &settings, err);

    rc = rc ?: client_ask(setup->request, (const char *[]){"docker", "-v", NULL}, &version, err);
    if (rc == 0 && !json_object_get(settings, "runtimes") &&
        json_object_set_new(settings, "runtimes", json_object()) < 0)
        rc = error_memory(err);
    rc = rc ?: add_runtimes(setup, json_object_get(settings, "runtimes"), err);
    if (rc == 0)
        buffer_puts(&setup->after, text);
    return rc > 0 ? dump(settings, indent_of(text), &setup->after, err) : rc;
}

/* Whether the running Docker has just those of cordon's runtimes that `text` has. */
static int check_runtimes(const struct setup *setup, const char *text, struct error *err)
{
    const char *const argv[] = {"docker", "--host", HOST, "info", "--format", "{{json .Runtimes}}",
                                NULL};
    cleanup(buffer_free) struct buffer output = {0};
    cleanup(json_decrefp) json_t *settings = NULL;
    const int rc = parse(text, &settings, err) ?: client_ask(setup->request, argv, &output, err);
    cleanup(json_decrefp) json_t *running = json_loads(buffer_text(&output), 0, NULL);
    json_t *const sides[] = {json_object_get(settings, "runtimes"), running};
    const char *name;
    json_t *runtime;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(sides); i++)
        json_object_foreach(sides[i], name, runtime) {
            if (is_cordons(runtime) && !is_cordons(json_object_get(sides[!i], name)))
                return error_set(err, EIO,
                                 "`docker info` %s %.100s; dockerd's log says why, unless its "
                                 "--config-file names another file",
                                 i ? "still lists" : "does not list", name);
        }
    return rc;
}

/* 0 if it does not run. */
static pid_t find_daemon(void)
{
    cleanup(buffer_free) struct buffer number = {0};
    cleanup(buffer_free) struct buffer name = {0};
    char path[PATH_MAX];

    file_read(AT_FDCWD, PID_FILE, PID_BYTES_MAX, &number);

    const pid_t pid = (pid_t)strtol(buffer_text(&number), NULL, 10);
    path_format(path, "/proc/%d/comm", pid);
    file_read(AT_FDCWD, path, PID_BYTES_MAX, &name);
    return strcmp(buffer_text(&name), "dockerd\n") == 0 ? pid : 0;
}

static int reload(const struct setup *setup, pid_t pid, const char *text, struct error *err)
{
    if (kill(pid, SIGHUP) < 0)
        return error_errno(err, "cannot signal dockerd");
    return setup_await(setup, text, check_runtimes, err);
}

/* Docker keeps its runtimes if the file does not mention any, so it is shown an empty list first.
 */
static int reload_without(const struct setup *setup, pid_t pid, json_t *settings, const char *text,
                          struct error *err)
{
    cleanup(buffer_free) struct buffer interim = {0};
    struct error later;
    int rc = json_object_set_new(settings, "runtimes", json_object()) < 0 ? error_memory(err) : 0;

    rc = rc ?: dump(settings, INDENT_USUAL, &interim, err);
    rc = rc ?: setup_put(setup, buffer_text(&interim), err);
    rc = rc ?: reload(setup, pid, text, err);

    const int restored = setup_put(setup, text, rc < 0 ? &later : err);
    return rc ?: restored;
}

static int activate(struct setup *setup, const char *text, struct error *err)
{
    const pid_t pid = find_daemon();

    if (setup->restart)
        return setup_restart(setup, NULL, err) ?: setup_await(setup, text, check_runtimes, err);
    if (!pid) {
        strings_add(&setup->notes,
                    "found no running dockerd; it reads the file when it next starts");
        return 0;
    }

    cleanup(json_decrefp) json_t *settings = NULL;
    const int rc = parse(text, &settings, err);
    if (rc < 0 || json_object_get(settings, "runtimes"))
        return rc ?: reload(setup, pid, text, err);
    return check_runtimes(setup, text, err) < 0 ? reload_without(setup, pid, settings, text, err)
                                                : 0;
}

const struct setup_engine setup_docker = {
    .name = "docker",
    .path = SETTINGS,
    .usage = "start a container with: docker run --runtime cordon-POLICY IMAGE",
    .strip = strip,
    .check_removal = check_removal,
    .add = add,
    .activate = activate,
};
