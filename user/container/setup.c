#include "container/setup.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/replace.h"
#include "base/spawn.h"
#include "container/find_client.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Each goes after the name of the settings' file, so no engine's pattern for drop-ins takes it. */
#define BACKUP ".before-cordon" /* the last version without cordon; empty if there was no file */
#define DRAFT  ".cordon-draft"
#define MARKER ".cordon-restarting" /* a run died between the new file and the engine's restart */

enum {
    SETTINGS_BYTES_MAX = 4 << 20,
    LOOK_AGAIN_MS = 100,
};

static const struct setup_engine *const engines[] = {&setup_docker, &setup_podman,
                                                     &setup_containerd};

void setup_free(struct setup *setup)
{
    if (setup->locked)
        closep(&setup->lock);
    buffer_free(&setup->before);
    buffer_free(&setup->after);
    strings_free(&setup->notes);
}

static const char *beside(const struct setup *setup, const char *suffix, char out[PATH_MAX])
{
    path_format(out, "%s%s", setup->path, suffix);
    return out;
}

/* In one step, and with the owner and the mode that the settings have. */
static int write_like_settings(const struct setup *setup, const char *path, const char *text)
{
    cleanup(replace_close) struct replacement file = REPLACEMENT_NONE;
    struct stat status;
    int rc = replace_open(&file, path) ?: file_write_all(file.fd, text, strlen(text));

    if (stat(setup->path, &status) < 0)
        status = (struct stat){.st_mode = 0644};
    if (rc == 0 && (fchown(file.fd, status.st_uid, status.st_gid) < 0 || fsync(file.fd) < 0))
        rc = -errno;
    return rc ?: replace_commit(&file, status.st_mode & ACCESSPERMS);
}

int setup_try_draft(const struct setup *setup, const char *text, const char **argv,
                    struct buffer *output, struct error *err)
{
    char path[PATH_MAX];
    int rc = write_like_settings(setup, beside(setup, DRAFT, path), text);

    if (rc < 0)
        return error_code(err, rc, "cannot write %s", path);
    argv[2] = path;
    rc = client_ask(setup->request, argv, output, err);
    argv[2] = NULL;
    unlink(path);
    return rc;
}

int setup_restart(const struct setup *setup, const char *usual, struct error *err)
{
    const char *command = setup->restart ?: usual;
    const pid_t pid = spawn(&(struct spawn){0});
    int status = 0;

    if (pid == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execle("/bin/sh", "sh", "-c", command, (char *)NULL, setup->request->environment);
        _exit(SPAWN_FAILED);
    }
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status != 0)
        return error_set(err, EIO, "\"%.300s\" failed; --restart takes another command", command);
    return 0;
}

int setup_await(const struct setup *setup, const char *text,
                int (*check)(const struct setup *setup, const char *text, struct error *err),
                struct error *err)
{
    const uint64_t deadline = clock_boot() + setup->timeout;
    int rc;

    while ((rc = check(setup, text, err)) < 0 && clock_boot() < deadline)
        poll(NULL, 0, LOOK_AGAIN_MS);
    return rc;
}

static int lock_directory(struct setup *setup, struct error *err)
{
    char directory[PATH_MAX];

    path_format(directory, "%.*s", (int)(strrchr(setup->path, '/') - setup->path), setup->path);
    setup->lock = file_make_directories(AT_FDCWD, directory, 0755)
                      ?: lock_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);
    setup->locked = setup->lock >= 0;
    return setup->locked ? 0 : error_code(err, setup->lock, "cannot open %s", directory);
}

static int read_settings(const char *path, struct buffer *out, struct error *err)
{
    cleanup_close int fd = file_open_regular(AT_FDCWD, path);
    const int rc = fd < 0 ? fd : file_read_fd(fd, SETTINGS_BYTES_MAX, out);

    if (rc == -ELOOP)
        return error_set(err, ELOOP,
                         "%s is a link, so something else manages it: add the runtime there", path);
    if (rc < 0 && rc != -ENOENT)
        return error_code(err, rc, "cannot read %s", path);
    return strlen(buffer_text(out)) == out->size ? 0
                                                 : error_set(err, EINVAL, "%s is no text", path);
}

/* Where nothing else has changed since, the file returns byte for byte. `after` is stripped. */
static void prefer_backup(struct setup *setup)
{
    cleanup(buffer_free) struct buffer backup = {0};
    cleanup(buffer_free) struct buffer stripped = {0};
    char path[PATH_MAX];
    struct error ignored;

    if (access(beside(setup, BACKUP, path), F_OK) < 0 ||
        read_settings(path, &backup, &ignored) < 0 ||
        setup->engine->strip(buffer_text(&backup), &stripped, &ignored) != 0 ||
        strcmp(buffer_text(&stripped), buffer_text(&setup->after)) != 0)
        return;
    buffer_free(&setup->after);
    buffer_puts(&setup->after, buffer_text(&backup));
}

int setup_plan(struct setup *setup, const char *engine, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        if (strcmp(engines[i]->name, engine) == 0)
            setup->engine = engines[i];
    if (!setup->engine)
        return error_set(err, EINVAL, "\"%.60s\" is none of docker, podman and containerd", engine);
    setup->path = setup->engine->path;

    int rc = lock_directory(setup, err) ?: read_settings(setup->path, &setup->before, err);
    rc = rc ?: setup->engine->strip(buffer_text(&setup->before), &setup->after, err);
    if (rc < 0)
        return rc;
    setup->was_plain = rc == 0;
    if (!setup->remove || setup->was_plain)
        buffer_free(&setup->after);
    if (!setup->remove)
        rc = setup->engine->add(setup, err);
    else if (setup->was_plain)
        buffer_puts(&setup->after, buffer_text(&setup->before));
    else if (!setup->engine->check_removal || (rc = setup->engine->check_removal(setup, err)) == 0)
        prefer_backup(setup);
    return rc < 0 ? rc : setup->after.failed ? error_memory(err) : 0;
}

static int split(const struct buffer *text, struct strings *lines)
{
    int rc = 0;

    for (const char *at = buffer_text(text); rc == 0 && *at; at += *at == '\n') {
        const size_t size = strcspn(at, "\n");

        rc = strings_addf(lines, "%.*s", (int)size, at);
        at += size;
    }
    return rc;
}

int setup_describe(const struct setup *setup, struct strings *lines)
{
    cleanup(strings_free) struct strings old = {0};
    cleanup(strings_free) struct strings new = {0};
    int rc = split(&setup->before, &old) ?: split(&setup->after, &new);
    size_t head = 0;
    size_t tail = 0;

    /* cordon's part is in one place, so what differs lies between a common head and tail. */
    while (head < old.count && head < new.count &&strcmp(old.items[head], new.items[head]) == 0)
        head++;
    while (head + tail < old.count &&
           head + tail < new.count &&strcmp(old.items[old.count - 1 - tail],
                                            new.items[new.count - 1 - tail]) ==
               0)
        tail++;
    for (size_t i = head; rc == 0 && i < old.count - tail; i++)
        rc = strings_addf(lines, "- %s", old.items[i]);
    for (size_t i = head; rc == 0 && i < new.count - tail; i++)
        rc = strings_addf(lines, "+ %s", new.items[i]);
    return rc;
}

int setup_put(const struct setup *setup, const char *text, struct error *err)
{
    int rc = *text ? write_like_settings(setup, setup->path, text) : 0;

    if (!*text && unlink(setup->path) < 0 && errno != ENOENT)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot write %s", setup->path) : 0;
}

static int keep_way_back(const struct setup *setup, struct error *err)
{
    char path[PATH_MAX];
    int rc =
        setup->was_plain && !setup->remove
            ? write_like_settings(setup, beside(setup, BACKUP, path), buffer_text(&setup->before))
            : 0;

    rc = rc ?: write_like_settings(setup, beside(setup, MARKER, path), "");
    return rc < 0 ? error_code(err, rc, "cannot write %s", path) : 0;
}

/* After a run that died, the file is the new one already, and the way back is to take cordon out.
 * The backup alone would not do, since it lacks every later edit. Sets `after` if it can. */
static bool plan_way_back(struct setup *setup)
{
    const struct setup_engine *engine = setup->engine;
    char path[PATH_MAX];
    struct error ignored;

    if (setup->was_plain || access(beside(setup, BACKUP, path), F_OK) < 0 ||
        (engine->check_removal && engine->check_removal(setup, &ignored) < 0))
        return false;
    buffer_free(&setup->after);
    if (engine->strip(buffer_text(&setup->before), &setup->after, &ignored) < 0)
        return false;
    prefer_backup(setup);
    return !setup->after.failed;
}

static int roll_back(struct setup *setup, bool changed, int failure, struct error *err)
{
    const bool stripped = !changed && plan_way_back(setup);
    const char *old = buffer_text(stripped ? &setup->after : &setup->before);
    struct error later;

    if (setup_put(setup, old, &later) < 0)
        return error_wrap(err, failure, "%.300s, so mend it by hand", later.text);
    if (setup->engine->activate(setup, old, &later) < 0)
        strings_addf(&setup->notes, "%s does not take its old settings either: %s",
                     setup->engine->name, later.text);
    return error_wrap(err, failure, "%s did not take the change, so %s is as it was%s",
                      setup->engine->name, setup->path, stripped ? " without cordon" : "");
}

int setup_apply(struct setup *setup, struct error *err)
{
    const char *text = buffer_text(&setup->after);
    const bool changed = strcmp(text, buffer_text(&setup->before)) != 0;
    char marker[PATH_MAX];
    char backup[PATH_MAX];
    int rc = changed ? keep_way_back(setup, err) ?: setup_put(setup, text, err) : 0;

    if (access(beside(setup, MARKER, marker), F_OK) == 0 && rc == 0 &&
        (rc = setup->engine->activate(setup, text, err)) < 0)
        rc = roll_back(setup, changed, rc, err);
    unlink(marker);
    if (rc == 0 && setup->remove && changed)
        unlink(beside(setup, BACKUP, backup));
    if (rc == 0 && !setup->remove && changed)
        strings_add(&setup->notes, setup->engine->usage);
    return rc;
}
