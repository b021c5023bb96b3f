#include "sandbox/furnish.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define COVER_FILE      "/.cover"
#define COVER_DIRECTORY "/.covers"

static const char *const directories[] = {"/etc",  "/dev", "/dev/pts",
                                          "/proc", "/run", ROOT_CREDENTIALS};

static const struct {
    const char *path;
    unsigned major;
    unsigned minor;
} devices[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const char *const links[][2] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
    {"/etc/mtab", "/proc/self/mounts"},
    {"/var/run", "/run"},
};

/* What programs read to size themselves. The rest of /proc describes the host, and is covered. */
static const char *const proc_kept[] = {"cpuinfo", "filesystems", "loadavg", "meminfo",
                                        "stat",    "uptime",      "version"};

static int write_text(const char *path, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static int write_text(const char *path, const char *format, ...)
{
    cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    va_list args;

    if (fd < 0)
        return -errno;
    va_start(args, format);
    const int size = vdprintf(fd, format, args);
    va_end(args);
    return size < 0 ? -errno : 0;
}

static int write_etc(const struct sandbox_spec *spec)
{
    const struct sandbox_user *user = &spec->user;
    /* Ids that the user namespace does not map show as 65534. */
    int rc = write_text("/etc/passwd",
                        "root:x:0:0::/root:/bin/sh\n%s:x:%u:%u::%s:/bin/sh\n"
                        "nobody:x:65534:65534::/nonexistent:/bin/false\n",
                        user->name, user->uid, user->gid, user->home);

    rc = rc
             ?: write_text("/etc/group", "root:x:0:\n%s:x:%u:\nnogroup:x:65534:\n", user->name,
                           user->gid);
    rc = rc ?: write_text("/etc/hostname", ROOT_HOSTNAME "\n");
    rc = rc
             ?: write_text("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"
                                         "127.0.0.1 " ROOT_HOSTNAME "\n");
    rc = rc ?: write_text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    rc = rc ?: write_text("/etc/host.conf", "multi on\n");
    /* Port 53 of any address leads to the session's resolver. */
    return rc ?: write_text("/etc/resolv.conf", "nameserver 127.0.0.1\n%s", spec->resolver_options);
}

int furnish_give_to_root(const struct sandbox_spec *spec, int parent, const char *name)
{
    return fchownat(parent, name, spec->supervisor, spec->supervisor, AT_SYMLINK_NOFOLLOW) < 0
               ? -errno
               : 0;
}

static int give_furniture_to_root(const struct sandbox_spec *spec)
{
    static const char *const others[] = {"/",          "/var",       "/etc/passwd",
                                         "/etc/group", "/etc/hosts", "/etc/resolv.conf"};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(directories); i++)
        rc = furnish_give_to_root(spec, AT_FDCWD, directories[i]);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(others); i++)
        rc = furnish_give_to_root(spec, AT_FDCWD, others[i]);
    return rc;
}

int furnish_files(const struct sandbox_spec *spec, struct error *err)
{
    if (mkdir("/var", 0755) < 0 || mkdir(COVER_DIRECTORY, 0) < 0 ||
        mknod(COVER_FILE, S_IFREG, 0) < 0)
        return error_errno(err, "cannot write to the session's root");
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        if (mkdir(directories[i], 0755) < 0)
            return error_errno(err, "cannot make %s", directories[i]);
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        if (mknod(devices[i].path, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)) < 0)
            return error_errno(err, "cannot make %s", devices[i].path);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        if (symlink(links[i][1], links[i][0]) < 0)
            return error_errno(err, "cannot make %s", links[i][0]);

    const int rc = write_etc(spec) ?: give_furniture_to_root(spec);
    return rc < 0 ? error_code(err, rc, "cannot write the session's /etc") : 0;
}

int furnish_cover(int target)
{
    struct stat info;

    if (fstat(target, &info) < 0)
        return -errno;

    const char *source = S_ISDIR(info.st_mode) ? COVER_DIRECTORY : COVER_FILE;
    cleanup_close int cover = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return cover < 0 ? -errno : mount_attach(cover, target);
}

int furnish_remove_covers(void)
{
    return unlink(COVER_FILE) < 0 || rmdir(COVER_DIRECTORY) < 0 ? -errno : 0;
}

static bool needs_cover(DIR *proc, const struct dirent *entry)
{
    const char *name = entry->d_name;
    struct stat info;

    if (entry->d_type == DT_LNK || name[0] == '.' || (name[0] >= '0' && name[0] <= '9'))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(proc_kept); i++)
        if (strcmp(name, proc_kept[i]) == 0)
            return false;
    /* An entry that only root may open needs no cover, and each mount costs time. */
    return fstatat(dirfd(proc), name, &info, 0) < 0 || (info.st_mode & (S_IRWXG | S_IRWXO));
}

static int cover_proc(const struct sandbox_spec *spec)
{
    cleanup_closedir DIR *proc = opendir("/proc");
    char path[PATH_MAX];

    if (!proc)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        const char *cover = entry->d_type == DT_DIR ? COVER_DIRECTORY : COVER_FILE;
        /* The JVM looks there first for its limits. */
        if (sandbox_shows_limits(spec) && strcmp(entry->d_name, "cgroups") == 0)
            continue;
        if (needs_cover(proc, entry) && (path_format(path, "/proc/%s", entry->d_name) < 0 ||
                                         mount(cover, path, NULL, MS_BIND, NULL) < 0))
            return -errno;
    }
    return 0;
}

int furnish_kernel_mounts(const struct sandbox_spec *spec, struct error *err)
{
    /* hidepid hides init, whose command line is cordon's. */
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=ptraceable") <
            0 ||
        cover_proc(spec) < 0)
        return error_errno(err, "cannot mount the session's /proc");
    /* The host has one pool of ptys. */
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "newinstance,ptmxmode=666,mode=600,max=256") < 0)
        return error_errno(err, "cannot mount the session's /dev/pts");
    return 0;
}
