#include "sandbox/layout.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "plan/scratch.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static const struct {
    const char *path;
    unsigned flags;
} system_roots[] = {
    {"/usr", 0},
    {"/bin", 0},
    {"/sbin", 0},
    {"/lib", LAYOUT_LIBRARIES},
    {"/lib64", LAYOUT_LIBRARIES},
};

static const char *const library_directories[] = {
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/local/lib64",
};

/* Nothing here says anything of the host but its distribution and its time zone. A name that ends
 * in "*" is a prefix, for directories named after a version. */
static const char *const shared_settings[] = {
    "alternatives", "ca-certificates", "crypto-policies", "ld.so.cache", "ld-musl-*", "localtime",
    "mime.types",   "os-release",      "protocols",       "services",    "terminfo",  "vim",
    "python3*",     "java-*",
};

static const char *const shared_trust[] = {
    "/etc/ssl/certs",     "/etc/ssl/cert.pem",     "/etc/ssl/openssl.cnf",     "/etc/pki/ca-trust",
    "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
};

int layout_add(struct layout *layout, enum layout_kind kind, const char *path, const char *text,
               int fd, unsigned flags, struct error *err)
{
    struct layout_entry *entry = array_push(&layout->entries, &layout->count, sizeof(*entry));
    struct statvfs info;

    if (!entry) {
        closep(&fd);
        return error_memory(err);
    }
    if (fd >= 0 && fstatvfs(fd, &info) == 0 && (info.f_flag & ST_NOEXEC))
        flags |= LAYOUT_NOEXEC;
    *entry = (struct layout_entry){kind, flags, strdup(path), strdup(text ?: ""), fd};
    return entry->path && entry->text ? 0 : error_memory(err);
}

/* What the host lacks, the session lacks. */
static int add_if_present(struct layout *layout, const char *path, int open_flags, unsigned flags,
                          struct error *err)
{
    cleanup_close int fd = open(path, O_PATH | O_CLOEXEC | open_flags);

    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_errno(err, "%s", path);

    const int mount = mount_clone(fd, true);
    if (mount < 0)
        return error_code(err, mount, "cannot mount %s", path);
    return layout_add(layout, LAYOUT_TREE, path, NULL, mount, flags, err);
}

static int add_system_root(struct layout *layout, const char *path, unsigned flags,
                           struct error *err)
{
    char target[PATH_MAX] = "";

    if (readlink(path, target, sizeof(target) - 1) > 0)
        return layout_add(layout, LAYOUT_LINK, path, target, -1, 0, err);
    return add_if_present(layout, path, O_DIRECTORY, flags, err);
}

static bool is_shared_setting(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(shared_settings); i++) {
        const size_t size = strcspn(shared_settings[i], "*");
        if (strncmp(name, shared_settings[i], size) == 0 &&
            (shared_settings[i][size] || !name[size]))
            return true;
    }
    return false;
}

static int add_settings(struct layout *layout, struct error *err)
{
    cleanup_closedir DIR *etc = opendir("/etc");
    char path[PATH_MAX];
    int rc = 0;

    for (const struct dirent *entry; rc == 0 && etc && (entry = readdir(etc));)
        if (is_shared_setting(entry->d_name) && path_format(path, "/etc/%s", entry->d_name) == 0)
            rc = add_if_present(layout, path, 0, 0, err);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(shared_trust); i++)
        rc = add_if_present(layout, shared_trust[i], 0, 0, err);
    return rc;
}

int layout_add_system(struct layout *layout, const char *home, bool split, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(system_roots); i++)
        rc = add_system_root(layout, system_roots[i].path, system_roots[i].flags, err);
    for (size_t i = 0; rc == 0 && split && i < ARRAY_SIZE(library_directories); i++)
        rc = add_if_present(layout, library_directories[i], O_DIRECTORY | O_NOFOLLOW,
                            LAYOUT_LIBRARIES, err);
    for (const struct scratch_directory *at = scratch_directories; rc == 0 && at->path; at++)
        rc = layout_add(layout, LAYOUT_SCRATCH, at->path, at->name, -1, LAYOUT_WRITABLE, err);
    rc = rc ?: layout_add(layout, LAYOUT_SCRATCH, home, "home", -1, LAYOUT_WRITABLE, err);
    return rc < 0 ? rc : add_settings(layout, err);
}

static int open_as_caller(const struct exposure *exposure, const struct caller *caller,
                          struct error *err)
{
    static const int needs[] = {[EXPOSURE_READ] = R_OK,
                                [EXPOSURE_WRITE] = W_OK,
                                [EXPOSURE_TOOL] = F_OK,
                                [EXPOSURE_SOCKET] = W_OK};
    int rc = caller_enter(caller, err);

    if (rc < 0)
        return rc;

    /* It was free of links when it was resolved; one that is there now was swapped in. */
    cleanup_close int fd = file_open(AT_FDCWD, exposure->source, O_PATH, RESOLVE_NO_SYMLINKS);
    rc = fd;
    if (fd >= 0 && faccessat(fd, "", needs[exposure->kind], AT_EMPTY_PATH | AT_EACCESS) < 0)
        rc = -errno;
    caller_leave(caller);
    if (rc < 0)
        return error_code(err, rc, "%s cannot open %s", caller->name, exposure->source);
    return take_fd(&fd);
}

static bool is_kernel_interface(const char *type)
{
    static const char *const types[] = {"proc",       "sysfs",   "cgroup",   "cgroup2",
                                        "bpf",        "devpts",  "devtmpfs", "debugfs",
                                        "securityfs", "tracefs", "mqueue",   "configfs"};

    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    return false;
}

/* Lists the mount points of proc, sysfs and the like, including those inside a chroot. */
static int list_kernel_interfaces(struct strings *paths, struct error *err)
{
    cleanup_fclose FILE *mounts = fopen("/proc/self/mounts", "re");

    if (!mounts)
        return error_errno(err, "cannot read the host's mounts");
    for (const struct mntent *entry; (entry = getmntent(mounts));)
        if (is_kernel_interface(entry->mnt_type) && strings_add(paths, entry->mnt_dir) < 0)
            return error_memory(err);
    return 0;
}

/* A tree comes with the mounts below it, as the caller sees it. /dev/shm is only files. */
static int check_interfaces(const struct strings *interfaces, const char *source, struct error *err)
{
    for (size_t i = 0; i < interfaces->count; i++) {
        const char *interface = interfaces->items[i];
        if (path_is_within(interface, source) ||
            (path_is_within(source, interface) && !path_is_within(source, "/dev/shm")))
            return error_set(err, EPERM,
                             "%s would show the host's kernel, which is mounted at %s; name "
                             "narrower paths",
                             source, interface);
    }
    return 0;
}

static unsigned flags_of(enum exposure_kind kind, const struct stat *info)
{
    if (kind == EXPOSURE_TOOL)
        return S_ISDIR(info->st_mode) ? LAYOUT_LIBRARIES : 0;
    return kind == EXPOSURE_WRITE ? LAYOUT_WRITABLE | LAYOUT_THROUGH : 0;
}

/* An installation's libraries must be mappable; the programs in its bin/ need not be. */
static int add_tool_programs(struct layout *layout, int tool, const char *path, struct error *err)
{
    cleanup_close int bin = file_open(tool, "bin", O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    char joined[PATH_MAX];

    if (bin < 0 || path_format(joined, "%s/bin", path) < 0)
        return 0;
    return layout_add(layout, LAYOUT_INERT, joined, NULL, -1, 0, err);
}

struct exposing {
    const struct caller *caller;
    uid_t uid;
    gid_t gid;
    bool split;
};

static int add_exposure(struct layout *layout, const struct exposure *exposure,
                        const struct exposing *how, struct error *err)
{
    if (exposure->kind == EXPOSURE_LINK)
        return layout_add(layout, LAYOUT_LINK, exposure->path, exposure->source, -1, 0, err);

    cleanup_close int fd = open_as_caller(exposure, how->caller, err);
    struct stat info;
    if (fd < 0)
        return fd;
    if (fstat(fd, &info) < 0)
        return error_errno(err, "%s", exposure->source);
    if (exposure->kind == EXPOSURE_SOCKET && !S_ISSOCK(info.st_mode))
        return error_set(err, ENOTSOCK, "%s is not a socket", exposure->source);

    const int mount = mount_clone(fd, true);
    if (mount < 0)
        return error_code(err, mount, "cannot mount %s", exposure->source);
    /* Root's command runs as RESERVED_ID_COMMAND, so the files' owner is mapped to that. Where the
     * filesystem cannot map ids, the command has only the rights of "others". */
    const bool open_to_all = exposure->kind == EXPOSURE_TOOL && (info.st_mode & S_IXOTH);
    if (how->uid != how->caller->uid && !open_to_all)
        mount_swap_owner(mount, info.st_uid, info.st_gid, how->uid, how->gid);

    const unsigned flags = flags_of(exposure->kind, &info);
    const int rc = layout_add(layout, LAYOUT_TREE, exposure->path, NULL, mount, flags, err);
    if (rc < 0 || !how->split || !(flags & LAYOUT_LIBRARIES))
        return rc;
    return add_tool_programs(layout, fd, exposure->path, err);
}

int layout_add_exposures(struct layout *layout, const struct resolution *resolution,
                         const struct caller *caller, uid_t uid, gid_t gid, bool split,
                         size_t *failed, struct error *err)
{
    const struct exposing how = {caller, uid, gid, split};
    cleanup(strings_free) struct strings interfaces = {0};
    int rc = resolution->exposure_count ? list_kernel_interfaces(&interfaces, err) : 0;

    for (size_t i = 0; rc == 0 && i < resolution->exposure_count; i++) {
        const struct exposure *exposure = &resolution->exposures[i];
        if (exposure->kind != EXPOSURE_LINK)
            rc = check_interfaces(&interfaces, exposure->source, err);
        rc = rc ?: add_exposure(layout, exposure, &how, err);
        *failed = i;
    }
    return rc;
}

void layout_sort(struct layout *layout)
{
    /* qsort() need not keep equals in order. */
    for (size_t i = 1; i < layout->count; i++) {
        const struct layout_entry entry = layout->entries[i];
        const size_t size = strlen(entry.path);
        size_t at = i;
        for (; at > 0 && strlen(layout->entries[at - 1].path) > size; at--)
            layout->entries[at] = layout->entries[at - 1];
        layout->entries[at] = entry;
    }
}

const char *layout_find_writable(const struct layout *layout, const char *path)
{
    const char *top = NULL;

    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];

        if (entry->kind != LAYOUT_PIN && path_is_within(path, entry->path))
            top = entry->flags & LAYOUT_WRITABLE ? entry->path : NULL;
    }
    return top;
}

bool layout_has(const struct layout *layout, unsigned flags)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->entries[i].flags & flags)
            return true;
    return false;
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        free(layout->entries[i].path);
        free(layout->entries[i].text);
        closep(&layout->entries[i].fd);
    }
    free(layout->entries);
    *layout = (struct layout){0};
}
