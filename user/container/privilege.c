#include "container/privilege.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/advice/warn.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum {
    FINDINGS_BYTES_MAX = 800, /* of an error */
    CAPABILITIES_SHOWN = 4,
};

enum harm {
    HARM_ON_HOST, /* harmful only in the host's user namespace */
    HARM_NONE,
    HARM_ALWAYS,
};

/* One that a later kernel adds is not here, and so counts as harmful. */
static const struct {
    const char *name;
    enum harm harm;
} capabilities[] = {
    [CAP_CHOWN] = {"CHOWN", HARM_NONE},
    [CAP_DAC_OVERRIDE] = {"DAC_OVERRIDE", HARM_NONE},
    [CAP_DAC_READ_SEARCH] = {"DAC_READ_SEARCH", HARM_ON_HOST},
    [CAP_FOWNER] = {"FOWNER", HARM_NONE},
    [CAP_FSETID] = {"FSETID", HARM_NONE},
    [CAP_KILL] = {"KILL", HARM_NONE},
    [CAP_SETGID] = {"SETGID", HARM_NONE},
    [CAP_SETUID] = {"SETUID", HARM_NONE},
    [CAP_SETPCAP] = {"SETPCAP", HARM_NONE},
    [CAP_LINUX_IMMUTABLE] = {"LINUX_IMMUTABLE", HARM_ON_HOST},
    [CAP_NET_BIND_SERVICE] = {"NET_BIND_SERVICE", HARM_NONE},
    [CAP_NET_BROADCAST] = {"NET_BROADCAST", HARM_NONE},
    [CAP_NET_ADMIN] = {"NET_ADMIN", HARM_ALWAYS}, /* forwarded packets meet no cgroup hook */
    [CAP_NET_RAW] = {"NET_RAW", HARM_NONE},       /* packet sockets are closed by other means */
    [CAP_IPC_LOCK] = {"IPC_LOCK", HARM_NONE},
    [CAP_IPC_OWNER] = {"IPC_OWNER", HARM_ON_HOST},
    [CAP_SYS_MODULE] = {"SYS_MODULE", HARM_ON_HOST},
    [CAP_SYS_RAWIO] = {"SYS_RAWIO", HARM_ON_HOST},
    [CAP_SYS_CHROOT] = {"SYS_CHROOT", HARM_NONE},
    [CAP_SYS_PTRACE] = {"SYS_PTRACE", HARM_ALWAYS}, /* over the runtime's helper, at an exec */
    [CAP_SYS_PACCT] = {"SYS_PACCT", HARM_ON_HOST},
    [CAP_SYS_ADMIN] = {"SYS_ADMIN", HARM_ALWAYS},
    [CAP_SYS_BOOT] = {"SYS_BOOT", HARM_ON_HOST},
    [CAP_SYS_NICE] = {"SYS_NICE", HARM_NONE},
    [CAP_SYS_RESOURCE] = {"SYS_RESOURCE", HARM_NONE},
    [CAP_SYS_TIME] = {"SYS_TIME", HARM_ON_HOST},
    [CAP_SYS_TTY_CONFIG] = {"SYS_TTY_CONFIG", HARM_ON_HOST},
    [CAP_MKNOD] = {"MKNOD", HARM_NONE}, /* the device rules are judged instead */
    [CAP_LEASE] = {"LEASE", HARM_NONE},
    [CAP_AUDIT_WRITE] = {"AUDIT_WRITE", HARM_NONE},
    [CAP_AUDIT_CONTROL] = {"AUDIT_CONTROL", HARM_ON_HOST},
    [CAP_SETFCAP] = {"SETFCAP", HARM_NONE},
    [CAP_MAC_OVERRIDE] = {"MAC_OVERRIDE", HARM_ON_HOST},
    [CAP_MAC_ADMIN] = {"MAC_ADMIN", HARM_ON_HOST},
    [CAP_SYSLOG] = {"SYSLOG", HARM_ON_HOST},
    [CAP_WAKE_ALARM] = {"WAKE_ALARM", HARM_NONE},
    [CAP_BLOCK_SUSPEND] = {"BLOCK_SUSPEND", HARM_NONE},
    [CAP_AUDIT_READ] = {"AUDIT_READ", HARM_ON_HOST},
    [CAP_PERFMON] = {"PERFMON", HARM_ON_HOST},
    [CAP_BPF] = {"BPF", HARM_ON_HOST},
    [CAP_CHECKPOINT_RESTORE] = {"CHECKPOINT_RESTORE", HARM_ON_HOST},
};

/* Filesystems through which root steers the kernel. */
static const struct control {
    const char *type;
    unsigned long magic;
    const char *power;
    bool read_only_too;
} controls[] = {
    {"bpf", BPF_FS_MAGIC, "change the walls' rules", true},
    /* CLONE_INTO_CGROUP checks the files' permissions, but not whether the mount is read-only. */
    {"cgroup2", CGROUP2_SUPER_MAGIC, "leave its cgroup", true},
    {"cgroup", CGROUP_SUPER_MAGIC, "leave its cgroup", false},
    {"proc", PROC_SUPER_MAGIC, "change the kernel's settings", false},
    {"sysfs", SYSFS_MAGIC, "change the kernel's settings", false},
    {"debugfs", DEBUGFS_MAGIC, "steer the kernel", false},
    {"tracefs", TRACEFS_MAGIC, "trace the host", false},
    {"securityfs", SECURITYFS_MAGIC, "change the host's security modules", false},
    {"binfmt_misc", BINFMTFS_MAGIC, "have the host run its programs", false},
};

/* Whoever can write to these can get code run outside the walls. */
static const char *const system_directories[] = {
    "/etc",
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/boot",
    "/root/.ssh",
    "/var/spool/cron",
    "/run/systemd/system",
};

/* The same, but a container's own files and volumes lie below these. */
static const char *const engine_directories[] = {
    "/var/lib/docker", "/var/lib/containerd", "/var/lib/containers", "/var/lib/kubelet",
    "/run/containerd", "/run/docker",         "/run/runc",           "/run/crun",
};

/* A read-only mount does not stop a connection. */
static const char *const engine_sockets[] = {
    "/run/docker.sock",
    "/run/docker/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/buildkit/buildkitd.sock",
    "/run/systemd/private",
};

/* Character devices that reach memory, disks, a console or a network. A minor of -1 is any. */
static const struct {
    int64_t major;
    int64_t minor;
} harmful_devices[] = {
    {1, 1},    {1, 2},    {1, 4},    /* mem, kmem, port */
    {4, -1},   {10, 223},            /* consoles, uinput */
    {10, 236}, {21, -1},             /* device mapper, SCSI */
    {10, 238}, {10, 241}, {202, -1}, /* vhost-net, vhost-vsock, msr */
};

int privilege_capability(const char *name)
{
    name += strncasecmp(name, "CAP_", 4) == 0 ? 4 : 0;
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
        if (strcasecmp(capabilities[i].name, name) == 0)
            return (int)i;
    return -ENOENT;
}

bool privilege_has(const struct privilege_holder *holder, int capability)
{
    return holder->capabilities >> capability & 1;
}

bool privilege_is_root(const struct privilege_holder *holder)
{
    static const int over_files[] = {CAP_CHOWN,  CAP_DAC_OVERRIDE, CAP_FOWNER,
                                     CAP_SETUID, CAP_SETGID,       CAP_SETFCAP};
    bool root = holder->host_root;

    for (size_t i = 0; !holder->own_users && i < ARRAY_SIZE(over_files); i++)
        root |= privilege_has(holder, over_files[i]);
    return root;
}

bool privilege_may_use(const struct privilege_holder *holder, const struct stat *file, int access)
{
    const struct caller *ids = holder->ids;

    if (!ids || privilege_is_root(holder) || file->st_uid == ids->uid)
        return true;

    bool member = file->st_gid == ids->gid;
    for (size_t i = 0; i < ids->group_count; i++)
        member |= file->st_gid == ids->groups[i];
    return (member ? file->st_mode >> 3 : file->st_mode) & (mode_t)access;
}

int privilege_add(struct strings *findings, const char *format, ...)
{
    struct error finding;
    va_list args;

    va_start(args, format);
    vsnprintf(finding.text, sizeof(finding.text), format, args);
    va_end(args);
    return strings_contain(findings, finding.text) ? 0 : strings_add(findings, finding.text);
}

static bool is_harmful(const struct privilege_holder *holder, int capability)
{
    const bool known = (size_t)capability < ARRAY_SIZE(capabilities);
    const enum harm harm = known ? capabilities[capability].harm : HARM_ALWAYS;

    if (!privilege_has(holder, capability) || harm == HARM_NONE)
        return false;
    if (capability == CAP_NET_ADMIN && holder->own_users)
        return holder->own_network;
    return harm == HARM_ALWAYS || !holder->own_users;
}

static void name_capability(struct buffer *names, int capability)
{
    buffer_puts(names, names->size ? ", " : "");
    if ((size_t)capability < ARRAY_SIZE(capabilities))
        buffer_printf(names, "CAP_%s", capabilities[capability].name);
    else
        buffer_printf(names, "capability %d", capability);
}

int privilege_judge_holder(const struct privilege_holder *holder, struct strings *findings)
{
    cleanup(buffer_free) struct buffer names = {0};
    unsigned count = 0;

    /* From CAP_SYS_ADMIN on, since a long list is cut and that one says the most. */
    for (int i = 0; i < 64; i++) {
        const int capability = (CAP_SYS_ADMIN + i) % 64;
        if (is_harmful(holder, capability) && ++count <= CAPABILITIES_SHOWN)
            name_capability(&names, capability);
    }
    if (count > CAPABILITIES_SHOWN)
        buffer_printf(&names, " and %u more", count - CAPABILITIES_SHOWN);
    if (count == 0 || names.failed)
        return names.failed ? -ENOMEM : 0;
    return privilege_add(findings,
                         "it has or can gain %s (drop --privileged or --cap-add; give a service "
                         "User= and NoNewPrivileges=yes)",
                         names.data);
}

int privilege_judge_device(char type, int64_t major, int64_t minor, const char *name,
                           struct strings *findings)
{
    bool harmful = type != 'c' || major < 0;

    for (size_t i = 0; i < ARRAY_SIZE(harmful_devices); i++)
        harmful |= harmful_devices[i].major == major &&
                   (harmful_devices[i].minor == minor || harmful_devices[i].minor < 0 || minor < 0);
    if (!harmful)
        return 0;
    return privilege_add(findings,
                         "it can open the %sdevice %s, which reaches the host (drop --privileged, "
                         "--device or --device-cgroup-rule)",
                         type == 'b' ? "block " : "", name);
}

int privilege_judge_shared_pids(bool with_host, struct strings *findings)
{
    return privilege_add(findings, "%s",
                         with_host
                             ? "it shares the host's pid namespace, and can control processes "
                               "outside the walls (drop --pid host or hostPID; give a "
                               "service a user of its own)"
                             : "it shares a pid namespace with processes outside the walls, "
                               "and can control them (drop --pid container: or "
                               "shareProcessNamespace)");
}

bool privilege_mount_shows(const struct privilege_mount *mount, const char *path)
{
    struct stat source;
    struct stat file;

    if (!mount->source || !path_is_within(path, mount->source) || stat(path, &file) < 0)
        return false;
    if (mount->recursive || stat(mount->source, &source) < 0 || source.st_dev == file.st_dev)
        return true;

    /* On overlayfs only a directory has the filesystem's device number. */
    char parent[PATH_MAX];
    return !S_ISDIR(file.st_mode) &&
           path_format(parent, "%.*s/", (int)(strrchr(path, '/') - path), path) == 0 &&
           stat(parent, &file) == 0 && source.st_dev == file.st_dev;
}

static bool overlaps(const struct privilege_mount *mount, const char *path)
{
    cleanup_free char *real = path ? realpath(path, NULL) : NULL;

    /* What is not there yet will be made on whatever filesystem lies above it. */
    if (!real)
        return path && (path_is_within(mount->source, path) || path_is_within(path, mount->source));
    return path_is_within(mount->source, real) || privilege_mount_shows(mount, real);
}

static int judge_control(const struct privilege_mount *mount, struct strings *findings)
{
    struct statfs filesystem = {0};

    if (!mount->type && mount->source && statfs(mount->source, &filesystem) < 0)
        return 0;
    for (const struct control *row = controls; row < controls + ARRAY_SIZE(controls); row++) {
        const bool is = mount->type ? strcmp(mount->type, row->type) == 0
                                    : (unsigned long)filesystem.f_type == row->magic;
        if (is && !mount->narrowed && (mount->writable || row->read_only_too))
            return privilege_add(findings,
                                 "it can %s through the %s mount at %s (drop --privileged, "
                                 "--cgroupns host, systempaths=unconfined or the mount)",
                                 row->power, row->type, mount->destination);
    }
    return 0;
}

/* Names what the mount exposes to root even when it is read-only; or NULL. */
static const char *exposed(const struct privilege_mount *mount, const struct places *places)
{
    if (overlaps(mount, places->run) || overlaps(mount, places->lib))
        return "cordon's keys, credentials or records";
    if (privilege_mount_shows(mount, "/proc/1"))
        return "the host's processes";
    if (mount->recursive && privilege_mount_shows(mount, "/sys/fs/bpf"))
        return "the walls' rules";
    return privilege_mount_shows(mount, "/dev") ? "the host's devices" : NULL;
}

/* The place that makes writing to the mount a way out; or NULL. */
static const char *entrusted(const struct privilege_mount *mount, const struct places *places)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
        if (overlaps(mount, system_directories[i]))
            return system_directories[i];
    for (size_t i = 0; i < ARRAY_SIZE(engine_directories); i++)
        if (privilege_mount_shows(mount, engine_directories[i]))
            return engine_directories[i];
    return overlaps(mount, places->etc) ? places->etc : NULL;
}

static int judge_files(const struct privilege_mount *mount, const struct places *places,
                       struct strings *findings)
{
    const char *place = mount->writable ? entrusted(mount, places) : NULL;
    const char *secret = exposed(mount, places);

    if (place)
        return privilege_add(findings,
                             "as root it can write to the host's %s, through %s mounted at %s "
                             "(drop the mount, or make it read-only)",
                             place, mount->source, mount->destination);
    if (secret)
        return privilege_add(findings,
                             "as root it can reach %s, through %s mounted at %s (drop the mount)",
                             secret, mount->source, mount->destination);
    return 0;
}

static int judge_socket(const struct privilege_holder *holder, const struct privilege_mount *mount,
                        const char *path, struct strings *findings)
{
    const char *owner = warn_describe_socket(path);
    struct stat file;

    if (!owner || stat(path, &file) < 0 || !S_ISSOCK(file.st_mode) ||
        !privilege_may_use(holder, &file, W_OK))
        return 0;
    return privilege_add(findings, "the mount at %s gives it %s, the socket of %s (drop the mount)",
                         mount->destination, path, owner);
}

static int judge_source(const struct privilege_holder *holder, const struct privilege_mount *mount,
                        struct strings *findings)
{
    int rc = judge_socket(holder, mount, mount->source, findings);
    struct stat file;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(engine_sockets); i++)
        if (privilege_mount_shows(mount, engine_sockets[i]))
            rc = judge_socket(holder, mount, engine_sockets[i], findings);
    if (rc < 0 || stat(mount->source, &file) < 0 ||
        !(S_ISBLK(file.st_mode) || S_ISCHR(file.st_mode)) ||
        !privilege_may_use(holder, &file, R_OK | W_OK))
        return rc;
    return privilege_judge_device(S_ISBLK(file.st_mode) ? 'b' : 'c', major(file.st_rdev),
                                  minor(file.st_rdev), mount->destination, findings);
}

int privilege_judge_mount(const struct privilege_holder *holder,
                          const struct privilege_mount *mount, const struct places *places,
                          struct strings *findings)
{
    const bool root = privilege_is_root(holder);
    int rc = root ? judge_control(mount, findings) : 0;

    if (rc == 0 && root && mount->type && !mount->source && !mount->narrowed &&
        strcmp(mount->type, "devtmpfs") == 0)
        rc = privilege_judge_device('a', -1, -1, mount->destination, findings);
    if (rc < 0 || !mount->source)
        return rc;
    return judge_source(holder, mount, findings) ?: root ? judge_files(mount, places, findings) : 0;
}

int privilege_refuse(const struct strings *findings, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    size_t shown = 0;

    if (findings->count == 0)
        return 0;
    for (; shown < findings->count &&
           (!shown || text.size + strlen(findings->items[shown]) < FINDINGS_BYTES_MAX);
         shown++)
        buffer_printf(&text, "%s%s", shown ? "; " : "", findings->items[shown]);
    if (shown < findings->count)
        buffer_printf(&text, "; and %zu more", findings->count - shown);
    return error_set(err, EPERM, PRIVILEGE_REFUSAL " %s", buffer_text(&text));
}
