/* The JVM and Go look for a cgroup filesystem among the mounts, so plain files would not do. Init
 * is in a cgroup namespace, and so each mount shows only the session's own group. */
#include "sandbox/views.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "sandbox/furnish.h"

#include <fcntl.h>
#include <string.h>

#define PROCESSORS "/sys/devices/system/cpu"
#define GROUPS     "/sys/fs/cgroup"

enum {
    MOUNT_FLAGS = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC,
    MEMBERSHIPS_MAX = 64 << 10,
};

/* With cgroup v1 the JVM heeds no limit unless it finds all four. */
static const struct {
    const char *name;
    unsigned view; /* that says that the session has a group of its own there */
} controllers[] = {
    {"memory", VIEW_MEMORY_LIMIT},
    {"cpu", VIEW_CPU_LIMIT},
    {"cpuacct", 0},
    {"cpuset", 0},
};

int views_take_processors(const struct sandbox_spec *spec)
{
    return spec->views & VIEW_PROCESSORS
               ? open_tree(AT_FDCWD, PROCESSORS, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)
               : -1;
}

static int make_directory(const char *path)
{
    return file_make_directories(AT_FDCWD, path, 0755)
               ?: file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

static int mount_processors(int processors)
{
    const uint64_t attributes =
        MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
    cleanup_close int target = make_directory(PROCESSORS);

    if (target < 0)
        return target;
    return mount_change(processors, attributes, 0, false) ?: mount_attach(processors, target);
}

static int mount_groups(const char *path, const char *type, const char *options)
{
    const int rc = file_make_directories(AT_FDCWD, path, 0755);

    return rc == 0 && mount(type, path, type, MOUNT_FLAGS, options) < 0 ? -errno : rc;
}

static bool lists(const char *names, const char *name)
{
    char list[PATH_MAX];
    char item[PATH_MAX];

    return path_format(list, ",%s,", names) == 0 && path_format(item, ",%s,", name) == 0 &&
           strstr(list, item);
}

/* `names` are the controllers of one v1 hierarchy, such as "cpu,cpuacct". Where the session has no
 * group of its own, the mount would show other sessions, so it is listed but covered. Returns 1 if
 * it mounted the hierarchy. */
static int mount_hierarchy(const struct sandbox_spec *spec, const char *names)
{
    char path[PATH_MAX];
    char link[PATH_MAX];
    bool wanted = false;
    bool own = false;
    int rc =
        path_format(path, GROUPS "/%s", names) ?: file_make_directories(AT_FDCWD, GROUPS, 0755);

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(controllers); i++) {
        if (!lists(names, controllers[i].name))
            continue;
        wanted = true;
        own |= (spec->views & controllers[i].view) != 0;
        path_format(link, GROUPS "/%s", controllers[i].name);
        if (strcmp(link, path) != 0 && symlink(names, link) < 0)
            rc = -errno;
    }
    if (rc < 0 || !wanted)
        return rc;
    rc = mount_groups(path, "cgroup", names);
    if (rc < 0 || own)
        return rc ?: 1;

    cleanup_close int target = file_open(AT_FDCWD, path, O_PATH, 0);
    return target < 0 ? target : furnish_cover(target) ?: 1;
}

static int mount_limits(const struct sandbox_spec *spec)
{
    cleanup(buffer_free) struct buffer text = {0};
    char *rest = NULL;
    bool v1 = false;
    int rc = file_read(AT_FDCWD, "/proc/self/cgroup", MEMBERSHIPS_MAX, &text);

    /* Each line is NUMBER:CONTROLLERS:PATH. */
    for (char *line = rc == 0 ? strtok_r(text.data, "\n", &rest) : NULL; line && rc >= 0;
         line = strtok_r(NULL, "\n", &rest)) {
        char *names = line + strspn(line, "0123456789") + 1;

        names[strcspn(names, ":")] = '\0';
        rc = mount_hierarchy(spec, names);
        v1 |= rc > 0;
    }
    return rc < 0 ? rc : v1 ? 0 : mount_groups(GROUPS, "cgroup2", NULL);
}

int views_mount(const struct sandbox_spec *spec, int processors, struct error *err)
{
    int rc = processors >= 0 ? mount_processors(processors) : 0;

    if (rc == 0 && sandbox_shows_limits(spec))
        rc = mount_limits(spec);
    return rc < 0 ? error_code(err, rc, "cannot mount the session's /sys") : 0;
}
