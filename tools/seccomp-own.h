/* The system calls that cordon's own long-lived processes may make (base/confinement.h). Any other
 * fails with ENOSYS. A list has both the old and the new call where versions of libc differ. */
#pragma once

#include "base/confinement.h"

#include <stdbool.h>

/* Memory, time, and the descriptors that it has. */
#define OWN_CORE                                                                                   \
    "brk clock_getres clock_gettime clock_nanosleep close exit exit_group futex getpid "           \
    "getrandom gettid gettimeofday lseek madvise mmap mprotect mremap munmap nanosleep poll "      \
    "ppoll pread64 read readv recvfrom recvmsg restart_syscall rt_sigaction rt_sigprocmask "       \
    "rt_sigreturn sched_yield sendmsg sendto shutdown sigaltstack sysinfo time write writev "

/* What libc and its name services need besides. */
#define OWN_BASE OWN_CORE OWN_LIBC
#define OWN_LIBC                                                                                   \
    "access close_range dup dup2 dup3 faccessat faccessat2 fcntl fstat fstatfs getdents64 "        \
    "getegid geteuid getgid getrlimit getuid ioctl lstat newfstatat open openat openat2 "          \
    "readlink readlinkat sched_getaffinity socket stat statfs statx uname "

#define OWN_NETWORK                                                                                \
    "accept accept4 bind connect epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 "   \
    "epoll_wait eventfd2 getpeername getsockname getsockopt pipe pipe2 pselect6 recvmmsg select "  \
    "sendmmsg setsockopt socketpair timerfd_create timerfd_settime "

#define OWN_THREADS "clone getrusage prctl prlimit64 rseq set_robust_list "

#define OWN_FILES                                                                                  \
    "chdir chmod chown copy_file_range fadvise64 fallocate fchdir fchmod fchmodat fchown "         \
    "fchownat fdatasync fgetxattr flistxattr flock fremovexattr fsetxattr fsync ftruncate getcwd " \
    "getxattr inotify_add_watch inotify_init inotify_init1 inotify_rm_watch lchown lgetxattr "     \
    "link linkat listen listxattr llistxattr lremovexattr lsetxattr memfd_create mkdir mkdirat "   \
    "mknod mknodat msync name_to_handle_at preadv preadv2 pwrite64 pwritev pwritev2 removexattr "  \
    "rename renameat renameat2 rmdir sendfile setxattr splice symlink symlinkat sync_file_range "  \
    "syncfs tee truncate umask unlink unlinkat utime utimensat utimes "

/* To signal others, and to change between the ids that it has. */
#define OWN_SIGNALS                                                                                \
    "alarm getgroups getpgid getpgrp getppid getresgid getresuid getsid kill pause pidfd_open "    \
    "pidfd_send_signal rt_sigpending rt_sigqueueinfo rt_sigsuspend rt_sigtimedwait setfsgid "      \
    "setfsuid setgroups setitimer setresgid setresuid signalfd4 tgkill timer_create timer_delete " \
    "timer_settime timerfd_gettime "

/* To start children and programs, which may confine themselves further. */
#define OWN_CHILDREN                                                                               \
    "arch_prctl capget capset execve execveat fork getpriority ioprio_set landlock_add_rule "      \
    "landlock_create_ruleset landlock_restrict_self mlock mlockall munlock seccomp "               \
    "set_tid_address setpgid setpriority setrlimit setsid times vfork wait4 waitid "

struct own_filter {
    const char *calls;
    bool internet; /* it may make IP sockets */
    bool alone;    /* it shares its uid with strangers, so it starts and signals no process */
};

static const struct own_filter own_filters[CONFINE_COUNT] = {
    [CONFINE_SUPERVISOR] = {OWN_BASE OWN_NETWORK OWN_THREADS OWN_FILES OWN_SIGNALS OWN_CHILDREN,
                            true, false},
    [CONFINE_TRACKER] = {OWN_BASE OWN_NETWORK OWN_THREADS OWN_FILES OWN_SIGNALS OWN_CHILDREN, false,
                         false},
    [CONFINE_SOCKETS] = {OWN_BASE
                         "bind clone fchmod getsockname getsockopt memfd_create pidfd_getfd "
                         "pidfd_open process_vm_readv pwrite64 rseq set_robust_list "
                         "setfsuid setsockopt",
                         true, true},
    [CONFINE_RESOLVER] = {OWN_BASE OWN_NETWORK, true, true},
    [CONFINE_BROKER] = {OWN_BASE OWN_NETWORK OWN_THREADS "fsync ftruncate memfd_create pwrite64",
                        true, true},
    [CONFINE_PROXY] = {OWN_BASE OWN_NETWORK OWN_THREADS "splice", true, true},
    [CONFINE_SINK] = {OWN_BASE OWN_NETWORK, true, true},
    [CONFINE_HOLDER] = {OWN_BASE OWN_NETWORK OWN_FILES OWN_SIGNALS, false, false},
    [CONFINE_CLIENT] = {OWN_BASE OWN_NETWORK OWN_THREADS OWN_FILES OWN_SIGNALS
                        "fork seccomp setpgid setsid wait4 waitid",
                        false, false},
    [CONFINE_RENDERER] = {OWN_BASE "memfd_create", false, true},
    [CONFINE_PARSER] = {OWN_CORE, false, true},
    [CONFINE_READER] = {OWN_CORE "access faccessat faccessat2 fcntl fstat fstatfs getdents64 lstat "
                                 "newfstatat open openat openat2 readlink readlinkat stat statx",
                        false, true},
    [CONFINE_TWIN] = {OWN_CORE "clone fcntl set_robust_list socketpair", false, false},
};
