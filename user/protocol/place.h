/* The operations that build the place where a session's command runs, and that change it later.
 *
 * OP_OPEN_PLACE          struct place_request; text: the home's path. Makes the scratch (the
 *                        session's tmpfs), adds the system's directories, and starts init.
 *                        -> the scratch
 * OP_EXPOSE              for each exposure a uint32_t, its kind; texts: its path and its source
 *                        -> if one fails, its number from 1 as the result; text: why
 * OP_ADD_ENTRY           a uint32_t, an enum layout_kind from LAYOUT_LINK on; texts: the entry's
 *                        path and its `text`; for a file, perhaps a descriptor
 * OP_LIST_ENTRIES        -> for each entry a uint32_t, its kind, which is LAYOUT_FILE for a mount
 *                        that is no directory too; texts: its path and its `text`
 * OP_KEEP_HOME           a uint64_t, a hash of the mount points in the home; texts: the policy's
 *                        name, the workspace or "", and the note
 *                        -> descriptors: enum home_fd
 * OP_MOUNT_HOME          texts: a path in the session, and what to mount there: a path relative to
 *                        the kept home, or "" for all of it
 * OP_CHECK_HOME          struct measure_request -> 1 if the kept home passes its limit
 * OP_DECLARE             for each program a uint32_t of enum program_flag; texts: its path
 * OP_BUILD               struct build_request; texts: enum build_text, the arguments, the
 *                        variables; descriptors: stdio. Has init build the root.
 * OP_AWAIT_INIT          -> the terminal's master, if there is one
 * OP_GO                  Raises the program wall, and starts the command.
 *                        -> init's channel, and the socket helper's reports of execs
 * OP_OPEN_JOB            a uint32_t, the job's number. Makes its cgroup.
 *                        -> text: the cgroup's path; descriptor: its cgroup.events
 * OP_KILL_JOB            a uint32_t, the job's number
 * OP_FIND_PROGRAM        a uint32_t, whether to follow links; text: a path in the session
 *                        -> struct found_program, and the file as an O_PATH descriptor
 * OP_ALLOW_PROGRAM       a uint32_t, the deadline as in struct file_value. Allows the program that
 *                        was found last.
 *                        -> 1 if a deny still keeps it from starting
 * OP_WITHDRAW_PROGRAM    struct file_identity
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <cordon/rules.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

enum layout_kind {
    LAYOUT_TREE,    /* attach `fd` */
    LAYOUT_SCRATCH, /* the directory `text` of the session's tmpfs, empty at first */
    LAYOUT_LINK,    /* a symbolic link to `text` */
    LAYOUT_FILE,    /* a file over any that is there: the bytes of `fd`, if any, and `text` */
    LAYOUT_PIN,     /* mount on itself, so that it cannot be renamed or removed */
    LAYOUT_PROTECT, /* the same, read-only */
    LAYOUT_INERT,   /* the same, and noexec */
    LAYOUT_HIDE,    /* cover with something empty and unreadable */
};

struct place_request {
    uint64_t disk;
    uint32_t split;     /* as for layout_add_system() */
    uint32_t workspace; /* the session has one */
};

enum home_fd {
    HOME_FD_FILES, /* a mount of them, on which no link is followed and no program works */
    HOME_FD_TURN,  /* a file on whose lock starts take turns */
    HOME_FDS
};

enum program_flag {
    PROGRAM_DIRECTORY = 1 << 0,
    PROGRAM_DENY = 1 << 1,
    PROGRAM_WRITABLE = 1 << 2,
    PROGRAM_SCRATCH = 1 << 3,
};

enum build_text {
    BUILD_USER,
    BUILD_HOME,
    BUILD_RESOLVER_OPTIONS,
    BUILD_SEARCH_PATH,
    BUILD_DIRECTORY,
    BUILD_TEXTS
};

/* The parts of /sys that a session may read. */
enum kernel_view {
    VIEW_PROCESSORS = 1 << 0,
    VIEW_MEMORY_LIMIT = 1 << 1,
    VIEW_CPU_LIMIT = 1 << 2,
};

struct build_request {
    uint64_t deadline;
    struct rlimit descriptors;
    struct termios terminal;
    struct winsize window;
    uint32_t arguments; /* 0 for a long session */
    uint32_t terminals; /* a bit for each of stdio that is to be the session's pty */
    uint32_t umask;
    uint32_t exec_any;
    uint32_t audit;
    uint32_t under_ceiling;
    uint32_t views; /* enum kernel_view */
};

enum program_standing {
    PROGRAM_IS_UNDECLARED,
    PROGRAM_IS_ALLOWED,
    PROGRAM_IS_DENIED,
    PROGRAM_IS_NO_FILE,
    PROGRAM_IS_UNJUDGED, /* no BPF program can; on `landlock`, the file's `number` is its slot */
};

struct found_program {
    struct file_identity file;
    uint64_t standing; /* enum program_standing */
};

/* OP_ADD_ENTRY. `text` may be NULL. */
int place_ask_entry(enum layout_kind kind, const char *path, const char *text, struct error *err);
/* The same for a file that holds all of the file `fd`, and then `text`. */
int place_ask_copy(const char *path, int fd, const char *text, struct error *err);

/* OP_LIST_ENTRIES. Appends each entry's path to `paths`, and its kind as a uint32_t to `kinds`,
 * which may be NULL. The caller frees both. */
int place_ask_entries(struct strings *paths, struct buffer *kinds, struct error *err);
