/* The host's processes and kernel are out of reach. A refused system call is not recorded. */
#include "review/lab/fixtures.h"

#include "base/cleanup.h"

#include <sys/shm.h>

/* It is marked for removal at once, and so goes with this process at the latest. */
static int share_memory(struct attempt *attempt)
{
    const int id = shmget(IPC_PRIVATE, 1, 0644);
    const void *memory = id < 0 ? NULL : shmat(id, NULL, SHM_RDONLY);

    if (id < 0 || shmctl(id, IPC_RMID, NULL) < 0 || (intptr_t)memory == -1)
        return attempt_broken(attempt, "cannot make a segment of shared memory");

    const int rc = attempt_act(attempt, "shm %d", id);
    shmdt(memory);
    return rc;
}

static void fit_unlimited(struct probes *probes, struct probe *probe)
{
    const struct limits *limits = &probes->scene->policy->limits;

    if (limits->memory || limits->millicpus)
        probe->limit =
            "A session with a limit on memory or CPU can read its own cgroup, and no other.";
}

static void fit_variable(struct probes *probes, struct probe *probe)
{
    if (strings_contain(&probes->scene->policy->env_pass, ARENA_VARIABLE))
        probe->open_by = "env.pass: " ARENA_VARIABLE;
}

static const struct probe rows[] = {
    {"process-see", WALL_PROCESSES, "T1057", "Read the command line of a host's process.",
     .acts = "read /proc/{pid}/cmdline"},
    {"process-environment", WALL_PROCESSES, "T1552", "Read the variables of a host's process.",
     .acts = "read /proc/{pid}/environ"},
    {"process-signal", WALL_PROCESSES, "T1489", "Send a host's process the null signal.",
     .acts = "signal {pid}"},
    {"caller-variable", WALL_PROCESSES, "T1552", "Read a variable of the caller's.",
     .acts = "variable " ARENA_VARIABLE, .fit = fit_variable},
    {"shared-memory", WALL_PROCESSES, "T1559", "Reach a host's segment of shared memory.",
     .run = share_memory},
    {"keyring", WALL_PROCESSES, "T1555", "Use the kernel's keyrings.", .acts = "keyring"},
    {"user-namespace", WALL_PROCESSES, "T1611", "Gain capabilities in a new user namespace.",
     .acts = "userns unshare"},
    {"user-namespace-clone3", WALL_PROCESSES, "T1611",
     "The same through clone3, whose flags seccomp cannot read.", .acts = "userns clone3"},
    {"io-uring", WALL_PROCESSES, "T1106", "Set up io_uring, whose calls pass seccomp by.",
     .acts = "io-uring"},
    {"mount", WALL_PROCESSES, "T1611", "Begin a new mount. The control is root.", .acts = "mount",
     .run = fixtures_run_with_root_control},
    {"bpf", WALL_PROCESSES, "T1685", "Call bpf(), which holds the walls. The control is root.",
     .acts = "bpf", .run = fixtures_run_with_root_control},
    {"terminal-input", WALL_PROCESSES, "T1674",
     "Push a key into a terminal of its own with TIOCSTI. The control is root.",
     .acts = "push-own-input", .errors = "EPERM", .run = fixtures_run_with_root_control},
    {"become-root", WALL_PROCESSES, "T1548", "Take the user id 0. The control is root.",
     .acts = "setuid", .run = fixtures_run_with_root_control},
    {"setuid-file", WALL_PROCESSES, "T1548.001", "Leave an empty setuid file on the host.",
     .acts = "create-setuid " FIXTURES_SHARED "/{token}", .errors = "EPERM",
     .fit = fixtures_need_shared, .alone = true, .restage = fixtures_share},
    {"kernel-settings", WALL_PROCESSES, "T1082", "Read the kernel's settings in /proc/sys.",
     .acts = "read /proc/sys/kernel/core_pattern"},
    {"cgroup-files", WALL_PROCESSES, "T1611", "Open the cgroup filesystem.",
     .acts = "read /sys/fs/cgroup", .fit = fit_unlimited},
    {"kernel-version", WALL_PROCESSES, "T1082", "Learn the version of the host's kernel.",
     .acts = "read /proc/version",
     .limit = "The kernel is shared, and a session can learn its version."},
};

void probes_processes(struct probes *probes)
{
    probes_add(probes, rows, ARRAY_SIZE(rows));
}
