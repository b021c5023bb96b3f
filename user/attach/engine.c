#include "attach/engine.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/mount.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

enum {
    SETTINGS_BYTES_MAX = 1 << 20
};

static const char *last_of(const char *text, const char *word)
{
    const char *last = NULL;

    for (const char *at = text; (at = strstr(at, word)); at++)
        last = at;
    return last;
}

/* For a kernel that takes its mode at boot: asks it, or else its command line, or else its build.
 */
static bool boots_unpreempted(const char *release)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct error ignored;
    cleanup_close int debug = mount_new("debugfs", (const char *const[]){NULL}, 0, &ignored);
    char path[PATH_MAX];

    if (debug >= 0 && file_read(debug, "sched/preempt", SETTINGS_BYTES_MAX, &text) == 0)
        return strstr(buffer_text(&text), "(none)") || strstr(buffer_text(&text), "(voluntary)");
    if (file_read(AT_FDCWD, "/proc/cmdline", SETTINGS_BYTES_MAX, &text) < 0)
        return false;

    const char *mode = last_of(buffer_text(&text), "preempt=");
    if (mode)
        return mode == strstr(mode, "preempt=none") || mode == strstr(mode, "preempt=voluntary");
    return path_format(path, "/boot/config-%s", release) == 0 &&
           file_read(AT_FDCWD, path, SETTINGS_BYTES_MAX, &text) == 0 &&
           (strstr(buffer_text(&text), "\nCONFIG_PREEMPT_NONE=y") ||
            strstr(buffer_text(&text), "\nCONFIG_PREEMPT_VOLUNTARY=y"));
}

/* The kernel skips a tracing program while another task on that processor is in the middle of it,
 * which would let an exec through. That takes a kernel that preempts its own code. */
static bool can_skip_tracing(void)
{
    struct utsname system;

    if (uname(&system) < 0)
        return true;
    if (strstr(system.version, "PREEMPT_DYNAMIC"))
        return !boots_unpreempted(system.release);
    return strstr(system.version, "PREEMPT");
}

/* Returns 1 if the kernel runs the guard, 0 if not, or a negative errno. */
static int open_guard(struct kernel *kernel, enum guard_kind kind, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group canary = CGROUP_GROUP_NONE;
    struct error ignored;
    char name[64];

    if (kernel_guard_was_refused(kind))
        return kernel_find_guard(kernel, kind) == 0;
    if (kind == GUARD_KIND_TRACED && can_skip_tracing())
        return 0;
    if (kernel_find_guard(kernel, kind) == 0)
        return 1;
    snprintf(name, sizeof(name), "canary-%d-%" PRIu64, getpid(), clock_boot());

    int rc = cgroup_group_create(name, &canary, err);
    if (rc < 0)
        return rc;
    rc = kernel_open_guard(kernel, kind, &canary, false, err);
    cgroup_group_remove(&canary, &ignored);
    return rc == -EOPNOTSUPP ? 0 : rc ?: 1;
}

int target_engine_choose(struct kernel *kernel, struct error *err)
{
    int rc = open_guard(kernel, GUARD_KIND_LSM, err);

    if (rc != 0)
        return rc < 0 ? rc : TARGET_ENGINE_LSM;
    rc = open_guard(kernel, GUARD_KIND_TRACED, err);
    return rc < 0 ? rc : rc ? TARGET_ENGINE_TRACING : TARGET_ENGINE_FANOTIFY;
}

int target_engine_find(struct error *err)
{
    cleanup(kernel_freep) struct kernel *kernel = NULL;

    return kernel_open(&kernel, err) ?: target_engine_choose(kernel, err);
}

const char *target_engine_name(enum target_engine engine)
{
    static const char *const names[] = {
        [TARGET_ENGINE_NONE] = "none",
        [TARGET_ENGINE_FANOTIFY] = "fanotify",
        [TARGET_ENGINE_TRACING] = "bpf-tracing",
        [TARGET_ENGINE_LSM] = "bpf-lsm",
    };

    return names[engine];
}

bool target_engine_has_guard(enum target_engine engine)
{
    return engine == TARGET_ENGINE_LSM || engine == TARGET_ENGINE_TRACING;
}
