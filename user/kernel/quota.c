#include "kernel/quota.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libcgroup.h>
#include <linux/magic.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/vfs.h>

enum {
    CPU_PERIOD_US = 100000,
    CPU_QUOTA_MIN_US = 1000
};

static const struct controller {
    const char *name;
    const char *key;
    const char *limit[2];
    const char *counters[2];
    const char *field[2];
} controllers[QUOTA_KINDS] = {
    [QUOTA_PROCESSES] = {"pids",
                         "processes",
                         {"pids.max", "pids.max"},
                         {"pids.events", "pids.events"},
                         {"\nmax ", "\nmax "}},
    [QUOTA_MEMORY] = {"memory",
                      "memory",
                      {"memory.limit_in_bytes", "memory.max"},
                      {"memory.oom_control", "memory.events"},
                      {"\noom_kill ", "\noom "}},
    [QUOTA_CPU] = {"cpu", "cpu", {"cpu.cfs_quota_us", "cpu.max"}, {NULL}, {NULL}},
};

static bool found;
static bool finding;
static pthread_t finder;

static void *find(void *unused)
{
    found = found || cgroup_init() == 0;
    return unused;
}

void quotas_begin_finding(void)
{
    finding = pthread_create(&finder, NULL, find, NULL) == 0;
}

int quotas_find_controllers(void)
{
    if (finding)
        pthread_join(finder, NULL);
    finding = false;
    find(NULL);
    return found ? 0 : -ENOENT;
}

int quota_locate(enum quota_kind kind, const char *name, char path[PATH_MAX])
{
    cleanup_free char *mount = NULL;
    struct statfs info;

    /* libcgroup also names a mount that another filesystem covers. */
    if (quotas_find_controllers() < 0 ||
        cgroup_get_subsys_mount_point(controllers[kind].name, &mount) != 0 ||
        statfs(mount, &info) < 0 ||
        (info.f_type != CGROUP_SUPER_MAGIC && info.f_type != CGROUP2_SUPER_MAGIC))
        return -ENOENT;

    const int rc = path_format(path, "%s/" CGROUP_PARENT "/%s", mount, name);
    return rc ?: info.f_type == CGROUP_SUPER_MAGIC ? QUOTA_V1 : QUOTA_V2;
}

/* libcgroup does this only while it makes a group, and version 2.0 leaves out the root. */
int quota_hand_down(enum quota_kind kind, const char *name)
{
    char path[PATH_MAX];
    char file[PATH_MAX];
    char change[16];
    int rc = 0;

    if (quota_locate(kind, name, path) != QUOTA_V2)
        return -ENODEV;
    snprintf(change, sizeof(change), "+%s", controllers[kind].name);
    /* Only the last write counts: a group above may refuse it, and have the controller already. */
    for (const char *end = path + strlen(path) - strlen(name) - strlen("/" CGROUP_PARENT "/"); end;
         end = strchr(end + 1, '/'))
        rc = path_format(file, "%.*s/cgroup.subtree_control", (int)(end - path), path)
                 ?: file_set(AT_FDCWD, file, change);
    return rc;
}

int quota_set(enum quota_kind kind, const char *name, const char *setting, const char *value)
{
    char path[PATH_MAX];

    if (quotas_find_controllers() < 0 || path_format(path, CGROUP_PARENT "/%s", name) < 0)
        return -ENODEV;

    cleanup(cgroup_free) struct cgroup *group = cgroup_new_cgroup(path);
    struct cgroup_controller *settings =
        group ? cgroup_add_controller(group, controllers[kind].name) : NULL;
    if (!settings || cgroup_add_value_string(settings, setting, value) != 0)
        return -ENOMEM;

    switch (cgroup_modify_cgroup(group)) {
    case 0:
        return 0;
    case ECGROUPVALUENOTEXIST:
        return -ENOENT;
    case ECGROUPSUBSYSNOTMOUNTED:
        return -ENODEV;
    case ECGOTHER:
        return -(cgroup_get_last_errno() ?: EIO);
    default:
        return -EPERM;
    }
}

static int set_limit(enum quota_kind kind, enum quota_version version, const char *name,
                     uint64_t value)
{
    const char *setting = controllers[kind].limit[version];
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, value);

    const int rc = quota_set(kind, name, setting, text);
    if (rc != -ENOENT || version == QUOTA_V1)
        return rc;
    return quota_hand_down(kind, name) ?: quota_set(kind, name, setting, text);
}

/* Otherwise a process would fill the swap before it met the limit. The settings exist only where
 * swap is accounted for. */
static int forbid_swap(enum quota_version version, const char *name, uint64_t limit)
{
    const char *setting = version == QUOTA_V1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max";
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, version == QUOTA_V1 ? limit : 0);

    const int rc = quota_set(QUOTA_MEMORY, name, setting, text);
    return rc == -ENOENT ? 0 : rc;
}

static int open_v1_alarm(int directory, struct quota *quota)
{
    char text[32];

    quota->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (quota->alarm < 0)
        return -errno;
    snprintf(text, sizeof(text), "%d %d", quota->alarm, quota->counters);
    return file_set(directory, "cgroup.event_control", text);
}

static int open_files(enum quota_kind kind, enum quota_version version, int directory,
                      struct quota *quota)
{
    const struct controller *controller = &controllers[kind];

    /* Unlike a write to cgroup.procs, one to `tasks` does not wait for RCU. */
    if (version == QUOTA_V1 &&
        (quota->tasks = openat(directory, "tasks", O_WRONLY | O_CLOEXEC)) < 0)
        return -errno;
    if (!controller->counters[version])
        return 0;
    quota->field = controller->field[version];
    quota->counters = openat(directory, controller->counters[version], O_RDONLY | O_CLOEXEC);
    if (quota->counters < 0)
        return -errno;
    return kind == QUOTA_MEMORY && version == QUOTA_V1 ? open_v1_alarm(directory, quota) : 0;
}

static int apply(enum quota_kind kind, const char *name, uint64_t value, struct quota *quota,
                 struct error *err)
{
    const struct controller *controller = &controllers[kind];
    char path[PATH_MAX];
    const int version = quota_locate(kind, name, path);

    if (quotas_find_controllers() < 0)
        return error_set(
            err, ENODEV,
            "limits.%s needs cgroups, and no controller is mounted, or a cgroup2 mount "
            "lies hidden below another mount; see: findmnt -t cgroup,cgroup2",
            controller->key);
    if (version < 0)
        return error_set(err, ENODEV,
                         "limits.%s needs the %s cgroup controller, which is not mounted; take it "
                         "out of cgroup_disable= on the kernel's command line, or mount it",
                         controller->key, controller->name);

    int rc = version == QUOTA_V1 ? file_make_directories(AT_FDCWD, path, 0755) : 0;
    cleanup_close int directory = rc ?: file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (directory < 0)
        return error_code(err, directory, "cannot set limits.%s in %s", controller->key, path);
    rc = set_limit(kind, (enum quota_version)version, name, value);
    if (rc == 0 && kind == QUOTA_MEMORY)
        rc = forbid_swap((enum quota_version)version, name, value);
    if (rc < 0)
        return error_code(err, rc, "cannot set limits.%s (%s=%" PRIu64 ")", controller->key,
                          controller->limit[version], value);
    rc = open_files(kind, (enum quota_version)version, directory, quota);
    return rc < 0 ? error_code(err, rc, "cannot set limits.%s in %s", controller->key, path) : 0;
}

int quotas_apply(const char *name, const struct limits *limits, struct quotas *quotas,
                 struct error *err)
{
    const uint64_t cpu = (uint64_t)limits->millicpus * CPU_PERIOD_US / 1000;
    const uint64_t values[QUOTA_KINDS] = {
        /* The session's init and socket helper are two more. */
        [QUOTA_PROCESSES] = limits->processes ? (uint64_t)limits->processes + 2 : 0,
        [QUOTA_MEMORY] = limits->memory,
        [QUOTA_CPU] = cpu && cpu < CPU_QUOTA_MIN_US ? CPU_QUOTA_MIN_US : cpu,
    };
    int rc = 0;

    for (enum quota_kind kind = 0; rc == 0 && kind < QUOTA_KINDS; kind++)
        if (values[kind])
            rc = apply(kind, name, values[kind], &quotas->of[kind], err);
    /* v1 raises the alarm of every group below the one that is full, and v2 counts "oom" only in
     * that one. Both count a kill in the victim's group. */
    if (quotas->shared_memory) {
        closep(&quotas->of[QUOTA_MEMORY].alarm);
        quotas->of[QUOTA_MEMORY].field = "\noom_kill ";
    }
    return rc;
}

int quotas_remove(const char *name, struct error *err)
{
    char path[PATH_MAX];

    for (enum quota_kind kind = 0; kind < QUOTA_KINDS; kind++)
        if (quota_locate(kind, name, path) == QUOTA_V1 && rmdir(path) < 0 && errno != ENOENT)
            return error_errno(err, "cannot remove the cgroup %s", path);
    return 0;
}
