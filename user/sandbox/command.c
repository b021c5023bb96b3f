#include "sandbox/command.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/process.h"
#include "sandbox/builtin.h"
#include "sandbox/channel.h"
#include "sandbox/filter.h"
#include "sandbox/landlock.h"
#include "sandbox/refusals.h"
#include "sandbox/sockets.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

static int become_user(const struct sandbox_user *user, struct error *err)
{
    /* A new user namespace gives every capability in it. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    /* Until its exec it has a copy of init's memory, which no other command may read. */
    if (errno != EINVAL || setresgid(user->gid, user->gid, user->gid) < 0 ||
        setresuid(user->uid, user->uid, user->uid) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "cannot become %s", user->name);

    const int rc = process_limit_capabilities(0);
    return rc < 0 ? error_code(err, rc, "cannot give up capabilities") : 0;
}

/* In a long session each command has a terminal, or none, of its own. */
static bool take_lead(const struct command *command)
{
    if (command->users >= 0)
        return setsid() >= 0 &&
               (command->terminal < 0 || ioctl(command->terminal, TIOCSCTTY, 0) == 0);
    return setpgid(0, 0) == 0 &&
           (command->terminal < 0 || tcsetpgrp(command->terminal, getpid()) == 0);
}

/* Where a command has the descriptors that it needs until its exec. */
enum own_fd {
    OWN_CHANNEL = 3,
    OWN_HELPER,
    OWN_RULESET,
    OWN_ARGUMENTS,
    OWN_MEMORY,
    OWN_FDS
};

static void adjust_oom_score(const struct command *command)
{
    cleanup_close int fd =
        file_open(command->proc, "self/oom_score_adj", O_WRONLY, RESOLVE_NO_XDEV);

    if (fd >= 0)
        file_write_all(fd, "1000", strlen("1000"));
}

/* Also opens its own memory for the socket helper, which works only while its fsuid is root. */
static int take_descriptors(struct command *command, struct error *err)
{
    const bool watched = command->spec->engine == ENGINE_LANDLOCK;
    const int memory =
        watched ? file_open(command->proc, "self/mem", O_RDONLY, RESOLVE_NO_XDEV) : -1;
    int fds[OWN_FDS] = {[OWN_CHANNEL] = command->channel,
                        [OWN_HELPER] = command->helper,
                        [OWN_RULESET] = command->ruleset,
                        [OWN_ARGUMENTS] = command->arguments,
                        [OWN_MEMORY] = memory};

    if (watched && memory < 0)
        return error_code(err, memory, "cannot prepare the record of the command's start");
    /* If this fails, the kernel still prefers the largest process. */
    if (command->expendable)
        adjust_oom_score(command);
    if (!take_lead(command))
        return error_errno(err, "cannot give the command a process group");
    for (int i = 0; i < 3; i++) {
        const int fd = command->spec->stdio[i];
        fds[i] = fd == SANDBOX_TERMINAL ? command->terminal : fd;
        if (fds[i] < 0)
            return error_code(err, -EBADF, "cannot set up stdio");
    }

    int rc = process_place_descriptors(fds, OWN_FDS);
    command->channel = fds[OWN_CHANNEL];
    if (rc == 0 && close_range(OWN_CHANNEL, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot set up stdio") : 0;
}

static int read_arguments(size_t settings, struct strings *argv, struct error *err)
{
    const int rc = strings_unpack(OWN_ARGUMENTS, SANDBOX_ARGUMENTS_MAX, argv);

    if (rc < 0 || argv->count <= settings)
        return error_code(err, rc ?: -EINVAL, "cannot read the command's arguments");
    return 0;
}

static int set_surroundings(const struct sandbox_spec *spec, struct error *err)
{
    /* The one value at which the kernel writes no core file and starts no core handler. */
    const struct rlimit no_core = {1, 1};
    sigset_t none;

    umask(spec->umask);
    sigemptyset(&none);
    /* Under a hard limit of 0, which it cannot raise, that limit stays. */
    if ((setrlimit(RLIMIT_CORE, &no_core) < 0 && errno != EPERM) ||
        setrlimit(RLIMIT_NOFILE, &spec->descriptors) < 0 ||
        (spec->limits && process_adopt_limits(spec->limits) < 0) ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return error_errno(err, "cannot set the command's limits");
    return chdir(spec->directory) < 0 ? error_errno(err, "cannot enter %s", spec->directory) : 0;
}

/* Enters the order's directory, and makes its variables and the session's this process's own. */
static int adopt_settings(struct sandbox_spec *spec, char *const *settings, size_t count,
                          struct error *err)
{
    if (chdir(settings[0]) < 0)
        return error_errno(err, "cannot enter %.900s", settings[0]);
    environ = (char **)spec->environment;
    for (size_t i = 1; i < count; i++) {
        if (putenv(settings[i]) != 0)
            return error_errno(err, "cannot set a variable");
        if (strncmp(settings[i], "PATH=", strlen("PATH=")) == 0)
            spec->search_path = settings[i] + strlen("PATH=");
    }
    spec->environment = environ;
    return 0;
}

static bool may_run_its_own_code(const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];
        if (program->directory && program->writable && !program->deny)
            return true;
    }
    return false;
}

static unsigned filter_options(const struct sandbox_spec *spec)
{
    unsigned options = layout_has(&spec->layout, LAYOUT_THROUGH) ? FILTER_NO_SET_ID : 0;

    options |= refusals_filter_options(spec);
    if (spec->unix_wall == UNIX_WALL_NONE)
        options |= FILTER_NO_UNIX;
    if (spec->engine != ENGINE_LANDLOCK)
        return options;
    /* Landlock does not see a memfd, which lies on no mount of ours. */
    if (sandbox_walls_programs(spec) && !may_run_its_own_code(spec->resolution))
        options |= FILTER_NOTIFY_MEMFD;
    return options | FILTER_NOTIFY_EXEC;
}

static int confine(const struct sandbox_spec *spec, uint32_t group, struct error *err)
{
    const bool landlock = spec->engine == ENGINE_LANDLOCK;
    cleanup_close int directory = landlock ? open(".", O_PATH | O_CLOEXEC) : -1;
    cleanup_close int listener = -1;
    int rc = landlock ? landlock_enforce(OWN_RULESET) : 0;

    if (rc < 0)
        return error_code(err, rc, "cannot enforce the Landlock rules");
    rc = filter_install(filter_options(spec), &listener);
    rc = rc
             ?: sockets_give_listener(OWN_HELPER, listener, landlock ? OWN_MEMORY : -1, directory,
                                      group);
    return rc < 0 ? error_code(err, rc, "cannot install the seccomp filter") : 0;
}

/* The first file of that name on the PATH, so that an undeclared one is one denial and not one
 * for each directory. */
static const char *find_program(const struct sandbox_spec *spec, const char *name,
                                char found[PATH_MAX])
{
    struct stat info;

    if (strchr(name, '/'))
        return name;
    for (const char *next = spec->search_path; *next; next += *next == ':') {
        const int size = (int)strcspn(next, ":");
        if (size > 0 && path_format(found, "%.*s/%s", size, next, name) == 0 &&
            stat(found, &info) == 0 && S_ISREG(info.st_mode))
            return found;
        next += size;
    }
    return NULL;
}

static void run(struct command *command)
{
    struct sandbox_spec own = *command->spec;
    const struct sandbox_spec *spec = &own;
    cleanup(strings_free) struct strings ordered = {0};
    char found[PATH_MAX];
    struct error err;
    int rc = take_descriptors(command, &err);

    rc = rc ?: become_user(&spec->user, &err);
    if (rc == 0 && !spec->argv)
        rc = read_arguments(command->settings, &ordered, &err);
    rc = rc ?: set_surroundings(spec, &err);
    if (rc == 0 && ordered.items && command->settings > 0)
        rc = adopt_settings(&own, ordered.items, command->settings, &err);
    rc = rc ?: confine(spec, command->group, &err);

    char *const *argv = ordered.items && rc == 0 ? ordered.items + command->settings : spec->argv;
    if (rc < 0 || !argv) {
        channel_fail(command->channel, rc, &err);
        return;
    }
    if (command->builtin)
        _exit(builtin_run(argv));

    const char *program = find_program(spec, argv[0], found);
    if (program)
        execvpe(program, argv, spec->environment);
    channel_tell(command->channel, SANDBOX_NOT_STARTED, program ? errno : ENOENT);
}

/* The layout is the supervisor's choice, and could put anything at /proc. */
int command_open_proc(struct command *command, struct error *err)
{
    struct statfs system;
    char self[2];

    command->proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fstatfs(command->proc, &system) < 0 || system.f_type != PROC_SUPER_MAGIC ||
        readlinkat(command->proc, "self", self, sizeof(self)) != 1 || self[0] != '1')
        return error_set(err, EPERM, "something covers the session's /proc");
    return 0;
}

static int open_of_process(const struct command *command, pid_t pid, const char *name, int flags)
{
    char path[48];

    snprintf(path, sizeof(path), "%d/%s", pid, name);
    return file_open(command->proc, path, flags, RESOLVE_NO_XDEV);
}

/* The supervisor's id shows as 0: see furnish_give_to_root(). A user whose own group is 0 keeps
 * that. */
static int map_id(const struct command *command, pid_t pid, const char *name, uint32_t id)
{
    cleanup_close int fd = open_of_process(command, pid, name, O_WRONLY);
    char map[64];

    snprintf(map, sizeof(map), "%u %u 1\n0 %u 1\n", id, id, command->spec->supervisor);
    if (id == 0 && strcmp(name, "gid_map") == 0)
        map[strcspn(map, "\n")] = '\0';
    return fd < 0 ? fd : file_write_all(fd, map, strlen(map));
}

/* A user namespace belongs to its maker's effective uid. If that is the supervisor's, the socket
 * helper can inspect the command, and the caller's other processes have no power there. */
static int act_as_owner(uid_t owner)
{
    if (setresuid((uid_t)-1, owner, owner) < 0)
        return -errno;
    setfsuid(0);
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -errno : 0;
}

/* Init keeps its capabilities meanwhile, since some hosts let only root make a user namespace. */
static pid_t fork_into_new_users(uid_t owner)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0 || act_as_owner(owner) < 0)
        return -errno;

    const pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    const int rc = pid < 0 ? -errno : pid;
    if (pid != 0 && (setresuid(0, 0, 0) < 0 || prctl(PR_SET_SECUREBITS, 0, 0, 0, 0) < 0))
        return -errno;
    return rc;
}

/* The child runs the command, if there is one yet, or else waits to be killed. */
pid_t command_start(const struct command *command, struct error *err)
{
    const struct sandbox_user *user = &command->spec->user;
    int mapped[2];

    if (setgroups(user->group_count, user->groups) < 0 || pipe2(mapped, O_CLOEXEC) < 0)
        return error_errno(err, "cannot prepare the command");

    const pid_t pid = fork_into_new_users(command->spec->supervisor);
    if (pid == 0) {
        struct command own = *command;
        char byte;
        if (!own.spec->argv)
            pause();
        else if (read(mapped[0], &byte, 1) == 1)
            run(&own);
        _exit(EXIT_FAILURE);
    }

    int rc = pid < 0 ? pid : map_id(command, pid, "uid_map", user->uid);
    if (rc == 0)
        rc = map_id(command, pid, "gid_map", user->gid) ?: file_write_all(mapped[1], "", 1);
    close(mapped[0]);
    close(mapped[1]);
    if (rc < 0)
        return error_code(err, rc, "cannot make a user namespace (see user.max_user_namespaces)");
    return pid;
}

int command_make_users(struct command *command, struct error *err)
{
    const pid_t pid = command_start(command, err);

    if (pid < 0)
        return pid;

    cleanup_close int namespaces = open_of_process(command, pid, "ns", O_PATH);
    command->users = openat(namespaces, "user", O_RDONLY | O_CLOEXEC);

    /* With the namespace's owner as their saved uid, init's children can enter it unprivileged. */
    const int rc = command->users < 0 || setresuid(0, 0, command->spec->supervisor) < 0
                       ? error_errno(err, "cannot keep the user namespace")
                       : 0;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return rc;
}

pid_t command_join(const struct command *command, uint32_t job, struct error *err)
{
    char name[16];

    snprintf(name, sizeof(name), "%u", job);

    cleanup_close int group = file_open(command->spec->group, name, O_RDONLY | O_DIRECTORY, 0);
    if (group < 0)
        return error_code(err, group, "cannot open the command's cgroup");

    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)group};
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    /* The LSM programs let nobody in a session clone into a cgroup. Moving waits for RCU. */
    const bool moves = pid < 0 && errno == ENOSYS;

    if (moves)
        pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start a process in the session") : pid;

    struct command own = *command;
    struct stat status;
    own.group = fstat(group, &status) < 0 ? 0 : (uint32_t)status.st_ino;

    int rc = moves ? file_set(group, "cgroup.procs", "0") : 0;
    rc = rc ?: act_as_owner(own.spec->supervisor);
    if (rc == 0 && setns(own.users, CLONE_NEWUSER) < 0)
        rc = -errno;
    if (rc == 0)
        run(&own);
    else
        channel_fail(own.channel, error_code(err, rc, "cannot enter the session"), err);
    _exit(EXIT_FAILURE);
}

int command_open_terminal(struct command *command, int *master, struct error *err)
{
    const struct sandbox_spec *spec = command->spec;
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    bool wanted = false;

    for (size_t i = 0; i < ARRAY_SIZE(spec->stdio); i++)
        wanted |= spec->stdio[i] == SANDBOX_TERMINAL;
    if (!wanted)
        return 0;
    /* The layout is the supervisor's choice, and a link in it could lead root to any device. */
    *master = file_open(AT_FDCWD, "/dev/pts/ptmx", flags | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
    if (*master >= 0 && unlockpt(*master) == 0)
        command->terminal = ioctl(*master, TIOCGPTPEER, flags);

    const int slave = command->terminal;
    if (slave < 0 || tcsetattr(slave, TCSANOW, &spec->terminal) < 0 ||
        ioctl(slave, TIOCSWINSZ, &spec->window) < 0 ||
        fchown(slave, spec->user.uid, spec->user.gid) < 0)
        return error_errno(err, "cannot make the session's terminal");
    return 0;
}
