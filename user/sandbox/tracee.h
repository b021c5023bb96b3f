/* Reads what a process that is stopped in a call asked for. Every byte is the session's choice:
 * sizes are bounded, and paths are opened as O_PATH and cannot leave the session's root. They are
 * followed with this process's rights to files, which are the command's. */
#pragma once

#include "base/buffer.h"

#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/types.h>

/* The page of the process's memory that was read last. A command's arguments mostly lie in one or
 * two pages. */
struct tracee_page {
    uint64_t address;
    bool held;
    char bytes[4096]; /* the smallest size of a page */
};

/* Until its first exec a command is a fork of init, which only root may inspect. So the command
 * opens these itself, and sends them to the socket helper. */
struct tracee_loan {
    int memory; /* its /proc/PID/mem */
    int directory;
    uint32_t group; /* in a long session, the low half of the id of the command's cgroup; else 0 */
};

struct tracee {
    int root;
    pid_t pid;
    const struct tracee_loan *loan; /* or NULL */
    struct tracee_page page;
};

/* Starts to inspect the process `pid`. `loan` comes from the command that it descends from, or is
 * NULL. False if the kernel forbids that, as it does when the process's program is executable but
 * not readable. */
bool tracee_begin(struct tracee *tracee, pid_t pid, const struct tracee_loan *loan);
/* Wipes the cached page, which may hold a credential. Call it after each call is judged. */
void tracee_forget(struct tracee *tracee);
bool tracee_read(struct tracee *tracee, uint64_t address, void *out, size_t wanted);
/* -EFAULT, or -ENAMETOOLONG if the text and its NUL do not fit. */
int tracee_read_string(struct tracee *tracee, uint64_t address, char *out, size_t capacity);
/* A copy of the thread's descriptor `number`, which the caller closes. */
int tracee_borrow(pid_t pid, int number);
/* As openat() with O_PATH would for the process. `directory` is a number of its own. */
int tracee_open_at(const struct tracee *tracee, int directory, const char *path, int flags);
int tracee_open_descriptor(const struct tracee *tracee, int number);
/* Opens the file that the exec names. Returns the descriptor, or the negative errno that the exec
 * should fail with. */
int tracee_open_program(struct tracee *tracee, const struct seccomp_notif *call);
/* The same for a path that the kernel would resolve for it, such as a script's interpreter. */
int tracee_open_path(const struct tracee *tracee, const char *path);
/* As much of the arguments as a record should hold; a last "..." stands for the rest. */
void tracee_read_arguments(struct tracee *tracee, const struct seccomp_notif *call,
                           struct strings *argv);
