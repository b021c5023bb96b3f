/* What a sandbox is built from. A new pointer or descriptor needs a line in spec_file.c too. */
#pragma once

#include "plan/resolution.h"
#include "sandbox/layout.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#define ROOT_HOSTNAME    "cordon"
#define ROOT_CREDENTIALS "/run/credentials"

enum engine {
    ENGINE_BPF_LSM,
    ENGINE_LANDLOCK
};

static inline const char *engine_name(enum engine engine)
{
    return engine == ENGINE_BPF_LSM ? "bpf-lsm" : "landlock";
}

/* What keeps the host's socket files out of reach. Its abstract ones lie in another namespace. */
enum unix_wall {
    UNIX_WALL_NONE, /* so the session gets no unix sockets but stream pairs */
    UNIX_WALL_BPF,
    UNIX_WALL_LANDLOCK,
};

enum {
    SANDBOX_TERMINAL = -2
}; /* in `stdio`: the session's own pty */

struct sandbox_user {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
    const char *name;
    const char *home;
};

struct sandbox_spec {
    enum engine engine;
    enum unix_wall unix_wall;
    bool exec_any;
    bool audit; /* every program starts, and the rules only judge it */
    const struct resolution *resolution;
    struct layout layout;
    struct sandbox_user user;
    uid_t supervisor; /* owns the user namespace, and is the socket helper's uid and gid */
    /* The caller, or NULL if that is root. Paths that it chose are looked up with its rights: as
     * root, the errno would tell it what lies in directories that it cannot search. */
    const struct caller *served;
    bool under_ceiling;
    unsigned views;               /* enum kernel_view */
    const char *resolver_options; /* lines for resolv.conf */

    const char *stage;        /* an empty directory of the host, to build the root on */
    const char *scratch_path; /* where the session's tmpfs is mounted, or else is to be: */
    int scratch;              /* that tmpfs, if it is attached nowhere yet; or -1 */
    int credentials;          /* the mount of their files, or -1 */

    char *const *argv; /* NULL in a long session, whose commands come as orders */
    char *const *environment;
    const char *search_path;
    const char *directory;
    mode_t umask;
    struct rlimit descriptors;
    const struct rlimit *limits; /* a member's, indexed by resource; or NULL */
    int stdio[3];
    struct termios terminal;
    struct winsize window;

    uint64_t deadline; /* on clock_boot(), or 0; init keeps it, since a supervisor can be stopped */
    int group;         /* the session's cgroup, a directory; its jobs' cgroups lie below it */
};

/* The dynamic loaders that programs may name; NULL ends the list. */
extern const char *const sandbox_loaders[];

/*
 * What `landlock` opens in the kernel for an allow rule. A directory that the session can write may
 * come and go, so that is the whole mount on which it lies, and the watcher alone tells the two
 * apart. Getting past the watcher gains nothing: any file can be copied into that directory.
 */
static inline const char *sandbox_program_place(const struct sandbox_spec *spec,
                                                const struct program *program)
{
    return (program->directory ? layout_find_writable(&spec->layout, program->path) : NULL)
               ?: program->path;
}

static inline bool sandbox_shows_limits(const struct sandbox_spec *spec)
{
    return spec->views & (VIEW_MEMORY_LIMIT | VIEW_CPU_LIMIT);
}

/* Whether only declared programs start. */
static inline bool sandbox_walls_programs(const struct sandbox_spec *spec)
{
    return !spec->exec_any && !spec->audit;
}
