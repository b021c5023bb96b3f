#include "monitor/place.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/mount.h"
#include "kernel/quota.h"
#include "monitor/group.h"
#include "monitor/network.h"
#include "monitor/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum {
    BYTES_PER_FILE = 4096,
    SPARE_FILES = 1024,
    ENTRIES_MAX = 1 << 16,
};

static struct {
    struct sandbox_spec spec;
    struct resolution resolution; /* as far as the supervisor has told it */
    struct sandbox sandbox;
    struct buffer held; /* descriptors */
    char scratch_path[PATH_MAX];
    int scratch;
    int gate;
    int network; /* init's namespace */
    bool open;
    bool split;
    bool keeps_home;
} place = {.spec = {.scratch = -1, .credentials = -1},
           .sandbox = {NULL, -1, -1, -1, -1, -1, -1, -1},
           .scratch = -1,
           .gate = -1};

struct layout *place_layout(void)
{
    return place.open ? &place.spec.layout : NULL;
}

int place_scratch(void)
{
    return place.scratch;
}

void place_add_credentials(int mount, int gate)
{
    place.spec.credentials = mount;
    place.gate = gate;
}

bool place_keeps_home(void)
{
    return place.keeps_home;
}

int place_hold(int fd, struct error *err)
{
    buffer_add(&place.held, &fd, sizeof(fd));
    if (!place.held.failed)
        return 0;
    close(fd);
    return error_memory(err);
}

const struct sandbox *place_sandbox(void)
{
    return &place.sandbox;
}

int place_init(void)
{
    return place.sandbox.pidfd;
}

void place_close(void)
{
    place.open = false;
    fds_close((int *)place.held.data, place.held.size / sizeof(int));
    layout_free(&place.spec.layout);
    sandbox_close(&place.sandbox);
}

static int check_path(const char *path, struct error *err)
{
    const char *last = strrchr(path, '/');

    /* Init uses /proc and /dev/ptmx as root, so nothing may be put there. */
    if (path_is_within(path, "/proc") || path_is_within(path, "/dev/ptmx"))
        return error_set(err, EPERM, "%.400s is the session's own", path);
    if (path[0] == '/' && strlen(path) < PATH_MAX && !strstr(path, "//") && !strstr(path, "/./") &&
        !strstr(path, "/../") && strcmp(last, "/.") != 0 && strcmp(last, "/..") != 0)
        return 0;
    return error_set(err, EINVAL, "%.400s is not a plain absolute path", path);
}

static int check_open(struct error *err)
{
    return place.open ? 0 : error_set(err, EPERM, "the session has no place");
}

int place_check_entry(const char *path, struct error *err)
{
    if (place.spec.layout.count >= ENTRIES_MAX)
        return error_set(err, E2BIG, "a session has at most %d mounts and links", ENTRIES_MAX);
    return check_open(err) ?: check_path(path, err);
}

/* The session's home and temporary files lie here. With a workspace it is mounted on the host, so
 * that what the workspace leaves in it outlasts a killed supervisor. */
static int make_scratch(const struct place_request *request, struct error *err)
{
    const struct claim *claim = held_claim();
    char size[40];
    char files[40];

    snprintf(size, sizeof(size), "size=%" PRIu64, request->disk);
    snprintf(files, sizeof(files), "nr_inodes=%" PRIu64,
             request->disk / BYTES_PER_FILE + SPARE_FILES);
    path_format(place.scratch_path, "%s/" LIVE_SCRATCH, claim->live_path);
    if (mkdirat(claim->live, LIVE_SCRATCH, 0700) < 0)
        return error_errno(err, "cannot make %s", place.scratch_path);
    place.scratch = mount_new("tmpfs", (const char *const[]){size, files, "mode=700", NULL},
                              MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
    if (place.scratch < 0)
        return place.scratch;
    place.spec.scratch_path = place.scratch_path;
    place.spec.scratch = request->workspace ? -1 : place.scratch;
    if (request->workspace &&
        (move_mount(place.scratch, "", claim->live, LIVE_SCRATCH, MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
         mount(NULL, place.scratch_path, NULL, MS_PRIVATE, NULL) < 0))
        return error_errno(err, "cannot mount %s", place.scratch_path);
    return 0;
}

int place_open(const struct operation_call *call, struct error *err)
{
    const struct place_request *request = call->data;
    const uint64_t most = held_users()->disk;
    int join[QUOTA_KINDS];

    if (held_site() || request->disk == 0 || (most && request->disk > most))
        return error_set(err, EPERM, "the session cannot have such a place");
    place.split = request->split;
    group_list_tasks(join);

    int rc = check_path(call->texts[0], err);
    rc = rc ?: sandbox_launch(held_group(), join, ARRAY_SIZE(join), &place.sandbox, err);
    rc = rc ?: make_scratch(request, err);
    rc = rc ?: layout_add_system(&place.spec.layout, call->texts[0], place.split, err);
    place.open = rc == 0;
    return rc ?: message_lend(call->reply, 0, place.scratch, err);
}

static int note_exposure(uint32_t kind, char *const *texts, struct error *err)
{
    struct resolution *resolution = &place.resolution;

    if (kind > EXPOSURE_LINK)
        return error_set(err, EPROTO, "there is no such kind of exposure");

    const int rc = check_path(texts[0], err);
    if (rc < 0)
        return rc;

    struct exposure *exposure =
        array_push(&resolution->exposures, &resolution->exposure_count, sizeof(*exposure));
    if (exposure)
        *exposure =
            (struct exposure){.kind = kind, .path = strdup(texts[0]), .source = strdup(texts[1])};
    return exposure && exposure->path && exposure->source ? 0 : error_memory(err);
}

int place_expose(const struct operation_call *call, struct error *err)
{
    const uint32_t *kinds = call->data;
    const size_t count = call->request->data.size / sizeof(*kinds);
    const struct caller *user = held_user();
    size_t failed = 0;
    int rc = check_open(err);

    if (call->request->texts.count != 2 * count || count > ENTRIES_MAX)
        return error_set(err, EPROTO, "each exposure needs a path and a source");
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = note_exposure(kinds[i], call->texts + 2 * i, err);
    if (rc < 0) {
        place.open = false;
        return rc;
    }
    if (layout_add_exposures(&place.spec.layout, &place.resolution, &call->asker->caller, user->uid,
                             user->gid, place.split, &failed, err) == 0)
        return 0;
    return strings_add(&call->reply->texts, err->text) < 0 ? error_memory(err) : (int)failed + 1;
}

int place_add_entry(const struct operation_call *call, struct error *err)
{
    const uint32_t kind = *(const uint32_t *)call->data;
    const int rc = place_check_entry(call->texts[0], err);

    if (rc < 0)
        return rc;
    if (kind < LAYOUT_LINK || kind > LAYOUT_HIDE)
        return error_set(err, EPERM, "the session cannot have that entry");

    const int source = kind == LAYOUT_FILE ? take_fd(&call->request->fds[0]) : -1;
    return layout_add(&place.spec.layout, kind, call->texts[0], call->texts[1], source, 0, err);
}

int place_list_entries(const struct operation_call *call, struct error *err)
{
    const struct layout *layout = &place.spec.layout;

    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        struct stat info;
        const bool file = fstat(entry->fd, &info) == 0 && !S_ISDIR(info.st_mode);

        buffer_add(&call->reply->data, &(uint32_t){file ? LAYOUT_FILE : entry->kind},
                   sizeof(uint32_t));
        if (strings_add(&call->reply->texts, entry->path) < 0 ||
            strings_add(&call->reply->texts, entry->text) < 0)
            return error_memory(err);
    }
    return 0;
}

int place_declare(const struct operation_call *call, struct error *err)
{
    struct resolution *resolution = &place.resolution;
    const uint32_t *flags = call->data;
    const size_t count = call->request->data.size / sizeof(*flags);

    if (call->request->texts.count != count)
        return error_set(err, EPROTO, "each program needs a path");
    for (size_t i = 0; i < count; i++) {
        cleanup_free char *path = strdup(call->texts[i]);
        struct program *program =
            path ? array_push(&resolution->programs, &resolution->program_count, sizeof(*program))
                 : NULL;

        if (!program)
            return error_memory(err);
        *program = (struct program){.path = take_pointer(&path),
                                    .directory = (flags[i] & PROGRAM_DIRECTORY) != 0,
                                    .deny = (flags[i] & PROGRAM_DENY) != 0,
                                    .writable = (flags[i] & PROGRAM_WRITABLE) != 0,
                                    .scratch = (flags[i] & PROGRAM_SCRATCH) != 0};
    }
    return 0;
}

/* What the supervisor may choose. It points into the request, which lasts until it is sent to init.
 */
static void read_choices(const struct operation_call *call, struct sandbox_spec *spec)
{
    const struct build_request *request = call->data;
    char *const *texts = call->texts;

    spec->user.name = texts[BUILD_USER];
    spec->user.home = texts[BUILD_HOME];
    spec->resolver_options = texts[BUILD_RESOLVER_OPTIONS];
    spec->search_path = texts[BUILD_SEARCH_PATH];
    spec->directory = texts[BUILD_DIRECTORY];
    spec->environment = texts + BUILD_TEXTS + request->arguments;
    spec->under_ceiling = request->under_ceiling;
    spec->views = request->views;
    spec->umask = request->umask & 0777;
    spec->descriptors = request->descriptors;
    spec->terminal = request->terminal;
    spec->window = request->window;
    spec->deadline = request->deadline;
    for (size_t i = 0; i < ARRAY_SIZE(spec->stdio); i++)
        spec->stdio[i] = request->terminals >> i & 1 ? SANDBOX_TERMINAL : call->request->fds[i];
}

/* What the supervisor may not choose. */
static void add_facts(const struct asker *asker, struct sandbox_spec *spec)
{
    static struct caller served;
    const struct caller *user = held_user();

    served = asker->caller;
    spec->user =
        (struct sandbox_user){user->uid, user->gid, user->groups, user->group_count, NULL, NULL};
    spec->served = served.uid != 0 ? &served : NULL;
    spec->supervisor = held_supervisor();
    spec->engine = held_engine();
    spec->unix_wall = held_unix_wall();
    spec->group = held_group()->fd;
    spec->resolution = &place.resolution;
    spec->stage = held_claim()->live_path;
    spec->limits = worker_limits();
}

int place_build(const struct operation_call *call, struct error *err)
{
    const struct build_request *request = call->data;
    int hold[KERNEL_LINK_COUNT + 1] = {[KERNEL_LINK_COUNT] = place.gate};

    if (check_open(err) < 0 ||
        call->request->texts.count < (size_t)BUILD_TEXTS + request->arguments)
        return error_set(err, EPROTO, "the monitor cannot build that place");

    cleanup_free char **argv = calloc((size_t)request->arguments + 1, sizeof(*argv));
    if (!argv)
        return error_memory(err);
    memcpy(argv, call->texts + BUILD_TEXTS, request->arguments * sizeof(*argv));
    memcpy(hold, held_kernel()->links, sizeof(held_kernel()->links));
    place.keeps_home = layout_has(&place.spec.layout, LAYOUT_KEPT);
    layout_sort(&place.spec.layout);
    for (size_t i = 0; i < place.resolution.program_count; i++) {
        struct program *program = &place.resolution.programs[i];
        const char *top = sandbox_program_place(&place.spec, program);

        program->top = program->deny || strcmp(top, program->path) == 0 ? 0 : strlen(top);
    }
    place.spec.exec_any = request->exec_any;
    place.spec.audit = request->audit;
    add_facts(call->asker, &place.spec);

    struct sandbox_spec whole = place.spec;
    read_choices(call, &whole);
    whole.argv = request->arguments ? argv : NULL;

    const int rc = sandbox_begin(&whole, hold, ARRAY_SIZE(hold), &place.sandbox, err);
    place.open = false;
    layout_free(&place.spec.layout);
    if (rc == 0)
        held_advance(PHASE_BUILDING);
    return rc;
}

int place_await_init(const struct operation_call *call, struct error *err)
{
    const int rc = sandbox_await(&place.sandbox, err);
    char path[PATH_MAX];

    /* The kernel takes a millisecond to clear a network namespace away. This puts that off until
     * the monitor ends, when nobody waits for it. */
    path_format(path, "/proc/%d/ns/net", place.sandbox.pid);
    if (rc == 0)
        place.network = open(path, O_RDONLY | O_CLOEXEC);
    call->reply->fds[0] = take_fd(&place.sandbox.master);
    return rc;
}

/* At users.memory, the kernel is to kill a session's process before a supervisor. A long
 * session's commands go higher still, so that they go before init. */
static int yield_to_supervisors(struct error *err)
{
    char path[PATH_MAX];
    const int rc = path_format(path, "/proc/%d/oom_score_adj", place.sandbox.pid)
                       ?: file_set(AT_FDCWD, path, "900");

    return rc < 0 ? error_code(err, rc, "cannot set %s", path) : 0;
}

/* The supervisor gets init's channel only now, so it cannot start the command before a wall stands.
 * The monitor keeps no copy: init ends the session when that closes. */
int place_go(const struct operation_call *call,
             int (*guard)(const struct sandbox_spec *spec, struct error *err), struct error *err)
{
    if (place.sandbox.root < 0 || !network_is_raised())
        return error_set(err, EPERM, "the session's walls are not whole");

    int rc = held_users()->memory ? yield_to_supervisors(err) : 0;
    if (rc == 0 && held_unix_wall() == UNIX_WALL_BPF)
        rc = guard(&place.spec, err);
    if (rc < 0)
        return rc;
    rc = sandbox_tell(&place.sandbox, SANDBOX_GO, 0);
    if (rc < 0)
        return error_code(err, rc, "the session's init is gone");
    held_advance(PHASE_RUNNING);
    call->reply->fds[0] = take_fd(&place.sandbox.channel);
    call->reply->fds[1] = take_fd(&place.sandbox.execs);
    return 0;
}

int place_count_disk(const struct operation_call *call, struct error *err)
{
    return held_count_disk(place.scratch, *(const uint32_t *)call->data && place.keeps_home, err);
}
