/* BPFFS/cordon/ABI holds network/, guard/, unix/ and traced/. Each is filled under another name and
 * then renamed, so it is whole or absent, whenever its maker is killed. */
#include "kernel/kernel.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "kernel/bpfcall.h"
#include "kernel/guard.h"
#include "kernel/load.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <bpf-abi.h>

#define BPFFS    "/sys/fs/bpf"
#define ALL_PINS BPFFS "/cordon"
#define PINS     ALL_PINS "/" BPF_ABI
#define STAGE    "new"

static const char *const map_names[MAP_COUNT] = {
    [MAP_RINGS] = "rings",     [MAP_LOSSES] = "losses",     [MAP_LOSSES_TOLD] = "losses_told",
    [MAP_REPEATS] = "repeats", [MAP_NETWORKS] = "networks", [MAP_RULES] = "rules",
    [MAP_NAMES] = "names",     [MAP_GUARDS] = "guards",     [MAP_FILES] = "files",
    [MAP_SECRETS] = "secrets", [MAP_ASKERS] = "askers",
};

static const char *const lsm_links[KERNEL_LINK_COUNT] = {
    "exec_check",    "exec_map",      "exec_write", "unix_connect",   "unix_send",
    "family_create", "family_option", "fork_check", "secret_receive", /* last, since the traced kind
                                                                         lacks it */
};

static const char *const unix_links[] = {"traced_connect", "traced_send"};

static const struct guard_pins {
    const char *part;
    const char *path;
    const char *refused; /* a directory that remembers that the kernel does not run it */
    const char *const *links;
    size_t link_count;
    int (*try_canary)(const struct kernel *, const struct cgroup_group *, struct error *);
} guards[] = {
    [GUARD_KIND_LSM] = {"guard", PINS "/guard", PINS "/guard-refused", lsm_links,
                        ARRAY_SIZE(lsm_links), guard_try_canary},
    [GUARD_KIND_UNIX] = {"unix", PINS "/unix", PINS "/unix-refused", unix_links,
                         ARRAY_SIZE(unix_links), guard_try_unix_canary},
    [GUARD_KIND_TRACED] = {"traced", PINS "/traced", PINS "/traced-refused", lsm_links,
                           ARRAY_SIZE(lsm_links) - 1, guard_try_canary},
};

static int open_pin(const char *abi, const char *part, const char *name)
{
    char path[PATH_MAX];

    return path_format(path, ALL_PINS "/%s/%s/%s", abi, part, name) ?: bpfcall_open_pin(path);
}

static int open_pins(const char *abi, const char *part, const char *const *names, int *fds,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        closep(&fds[i]);
        fds[i] = open_pin(abi, part, names[i]);
        if (fds[i] < 0)
            return fds[i];
    }
    return 0;
}

static int open_network_pins(struct kernel *kernel, const char *abi)
{
    static const char *const collect = "collect";

    return open_pins(abi, "network", map_names, kernel->maps, MAP_GUARDS)
               ?: open_pins(abi, "network", &collect, &kernel->collect, 1);
}

static int open_guard_pins(struct kernel *kernel, enum guard_kind kind, const char *abi,
                           const char *part)
{
    static const char *const identify = "identify";
    static const char *const would_start = "would_start";
    const bool lsm = kind == GUARD_KIND_LSM;
    const size_t maps = (lsm ? MAP_COUNT : MAP_SECRETS) - MAP_GUARDS;
    int rc = open_pins(abi, part, &map_names[MAP_GUARDS], &kernel->maps[MAP_GUARDS], maps);

    rc = rc ?: open_pins(abi, part, guards[kind].links, kernel->links, guards[kind].link_count);
    rc = rc ?: open_pins(abi, part, &identify, &kernel->identify, 1);
    return rc == 0 && kind != GUARD_KIND_UNIX
               ? open_pins(abi, part, &would_start, &kernel->would_start, 1)
               : rc;
}

static void close_guard_pins(struct kernel *kernel)
{
    for (size_t i = MAP_GUARDS; i < MAP_COUNT; i++)
        closep(&kernel->maps[i]);
    for (size_t i = 0; i < KERNEL_LINK_COUNT; i++)
        closep(&kernel->links[i]);
    closep(&kernel->identify);
    closep(&kernel->would_start);
}

/* Returns a descriptor that holds the lock. */
static int lock_directory(const char *path, struct error *err)
{
    const int fd = lock_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

    return fd < 0 ? error_code(err, fd, "cannot lock %s", path) : fd;
}

static int mount_bpffs(struct error *err)
{
    cleanup_close int lock = lock_directory("/sys/fs", err);
    struct statfs info;

    if (lock < 0)
        return lock;
    if (statfs(BPFFS, &info) == 0 && info.f_type == BPF_FS_MAGIC)
        return 0;
    if (mount("bpf", BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
        return error_errno(err, "cannot mount bpffs, which needs CONFIG_BPF_SYSCALL, at " BPFFS);
    return 0;
}

/* Locks the pins, and makes an empty STAGE directory. Returns the lock. */
static int begin_loading(struct error *err)
{
    const int rc = mount_bpffs(err);

    if (rc < 0)
        return rc;
    if (mkdir(ALL_PINS, 0700) < 0 && errno != EEXIST)
        return error_errno(err, "cannot make " ALL_PINS);

    cleanup_close int lock = lock_directory(ALL_PINS, err);
    if (lock < 0)
        return lock;
    tree_remove(AT_FDCWD, PINS "/" STAGE);
    if (file_make_directories(AT_FDCWD, PINS "/" STAGE, 0700) < 0)
        return error_errno(err, "cannot make " PINS "/" STAGE);
    return take_fd(&lock);
}

static int end_loading(int rc, const char *destination, struct error *err)
{
    if (rc == 0 && destination && rename(PINS "/" STAGE, destination) < 0)
        rc = error_errno(err, "cannot pin the BPF programs at %s", destination);
    tree_remove(AT_FDCWD, PINS "/" STAGE);
    malloc_trim(0); /* the kernel's BTF took megabytes, and a monitor lives long */
    return rc;
}

/* Another version's LSM programs would go on running for every process on the host. */
static void remove_idle_versions(const char *kept, uint32_t ended)
{
    cleanup_closedir DIR *versions = opendir(ALL_PINS);

    for (const struct dirent *entry; versions && (entry = readdir(versions));) {
        if (entry->d_name[0] == '.' || strcmp(entry->d_name, kept) == 0)
            continue;

        cleanup_close int losses = open_pin(entry->d_name, "network", map_names[MAP_LOSSES]);
        uint32_t session;
        bpfcall_delete(losses, &ended);
        if (losses == -ENOENT || bpfcall_next_key(losses, NULL, &session) == -ENOENT)
            tree_remove(dirfd(versions), entry->d_name);
    }
}

static int pin_network(struct kernel *kernel, struct error *err)
{
    cleanup_close int lock = begin_loading(err);

    if (lock < 0)
        return lock;
    if (open_network_pins(kernel, BPF_ABI) == 0)
        return end_loading(0, NULL, err);
    remove_idle_versions(BPF_ABI, 0);

    int rc = end_loading(load_network(PINS "/" STAGE, err), PINS "/network", err);
    if (rc < 0)
        return rc;
    rc = open_network_pins(kernel, BPF_ABI);
    return rc < 0 ? error_code(err, rc, "cannot open the maps in " PINS) : 0;
}

static struct kernel *kernel_new(void)
{
    struct kernel *kernel = malloc(sizeof(*kernel));

    return kernel ? memset(kernel, -1, sizeof(*kernel)) : NULL;
}

int kernel_open(struct kernel **out, struct error *err)
{
    cleanup(kernel_freep) struct kernel *kernel = kernel_new();

    if (!kernel)
        return error_memory(err);

    const int rc = open_network_pins(kernel, BPF_ABI) < 0 ? pin_network(kernel, err) : 0;
    if (rc == 0)
        *out = take_pointer(&kernel);
    return rc;
}

const char *kernel_version(void)
{
    return BPF_ABI;
}

int kernel_open_version(const char *version, struct kernel **out, struct error *err)
{
    cleanup(kernel_freep) struct kernel *kernel = kernel_new();

    if (!kernel)
        return error_memory(err);
    if (strncmp(version, BPF_LAYOUT, strlen(BPF_LAYOUT)) != 0)
        return error_set(err, EPROTO, "its walls were raised by a cordon with other BPF maps");

    const int rc = open_network_pins(kernel, version);
    if (rc < 0)
        return error_code(err, rc, "cannot open the maps in " ALL_PINS "/%s", version);
    if (open_guard_pins(kernel, GUARD_KIND_LSM, version, "guard") < 0 &&
        open_guard_pins(kernel, GUARD_KIND_TRACED, version, "traced") < 0)
        close_guard_pins(kernel);
    *out = take_pointer(&kernel);
    return 0;
}

void kernel_freep(struct kernel **kernel)
{
    if (!*kernel)
        return;
    close_guard_pins(*kernel);
    for (size_t i = 0; i < MAP_GUARDS; i++)
        closep(&(*kernel)->maps[i]);
    closep(&(*kernel)->collect);
    free(take_pointer(kernel));
}

int kernel_find_guard(struct kernel *kernel, enum guard_kind kind)
{
    close_guard_pins(kernel);

    const int rc = open_guard_pins(kernel, kind, BPF_ABI, guards[kind].part);
    if (rc < 0)
        close_guard_pins(kernel);
    return rc;
}

static int stage_guard(struct kernel *kernel, enum guard_kind kind,
                       const struct cgroup_group *group, struct error *err)
{
    int rc = load_guard(PINS "/" STAGE, kernel, kind, err);

    if (rc < 0)
        return rc;
    rc = open_guard_pins(kernel, kind, BPF_ABI, STAGE);
    if (rc < 0)
        return error_code(err, rc, "cannot open the programs in " PINS);
    return guards[kind].try_canary(kernel, group, err);
}

bool kernel_guard_was_refused(enum guard_kind kind)
{
    return access(guards[kind].refused, F_OK) == 0;
}

int kernel_open_guard(struct kernel *kernel, enum guard_kind kind, const struct cgroup_group *group,
                      bool retry, struct error *err)
{
    if (kernel_find_guard(kernel, kind) == 0)
        return 0;
    if (!retry && kernel_guard_was_refused(kind))
        return error_set(err, EOPNOTSUPP, "the kernel refused these BPF programs before");

    cleanup_close int lock = begin_loading(err);
    if (lock < 0)
        return lock;
    if (kernel_find_guard(kernel, kind) == 0)
        return end_loading(0, NULL, err);

    const int rc = end_loading(stage_guard(kernel, kind, group, err), guards[kind].path, err);
    if (rc < 0)
        close_guard_pins(kernel);
    if (rc == -EOPNOTSUPP)
        mkdir(guards[kind].refused, 0700);
    return rc;
}

void kernel_forget_in_other_versions(uint32_t session)
{
    struct error ignored;
    cleanup_close int lock = lock_directory(ALL_PINS, &ignored);

    if (lock >= 0)
        remove_idle_versions(BPF_ABI, session);
}

int kernel_unpin(struct error *err)
{
    cleanup_close int lock = lock_directory(ALL_PINS, err);

    if (lock < 0)
        return lock == -ENOENT ? 0 : lock;
    remove_idle_versions("", 0);
    if (rmdir(ALL_PINS) < 0)
        return error_errno(err, "cannot remove " ALL_PINS
                                ", which a session under another CORDON_ROOT may be using");
    return 0;
}

int kernel_open_program(const char *name)
{
    return open_pin(BPF_ABI, "network", name);
}
