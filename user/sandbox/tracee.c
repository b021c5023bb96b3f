#include "sandbox/tracee.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/exec_reports.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    ARGUMENTS_MAX = 64,
    STATUS_BYTES_MAX = 1 << 20,
    PIDFD_OF_THREAD = O_EXCL, /* PIDFD_THREAD, which older headers lack */
};

static ssize_t read_memory(const struct tracee *tracee, uint64_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    const struct iovec remote = {(void *)(uintptr_t)address, size};

    if (tracee->loan)
        return pread(tracee->loan->memory, out, size, (off_t)address);
    return process_vm_readv(tracee->pid, &(struct iovec){out, size}, 1, &remote, 1, 0);
}

bool tracee_begin(struct tracee *tracee, pid_t pid, const struct tracee_loan *loan)
{
    char byte;

    tracee->pid = pid;
    tracee->loan = NULL;
    if (read_memory(tracee, 0, &byte, 1) >= 0 || errno != EPERM)
        return true;
    /* A lent /proc/PID/mem reads as empty after an exec, so EIO shows that none has happened. */
    tracee->loan = loan;
    return loan && read_memory(tracee, 0, &byte, 1) < 0 && errno == EIO;
}

void tracee_forget(struct tracee *tracee)
{
    if (tracee->page.address || tracee->page.held)
        explicit_bzero(&tracee->page, sizeof(tracee->page));
}

/* Returns how many bytes `*bytes` has, up to the end of their page; 0 if that is not mapped. */
static size_t peek(struct tracee *tracee, uint64_t address, const char **bytes)
{
    struct tracee_page *page = &tracee->page;
    const size_t size = sizeof(page->bytes);
    const size_t offset = address % size;

    if (!page->held || page->address != address - offset) {
        page->address = address - offset;
        page->held = read_memory(tracee, page->address, page->bytes, size) == (ssize_t)size;
    }
    *bytes = page->bytes + offset;
    return page->held ? size - offset : 0;
}

bool tracee_read(struct tracee *tracee, uint64_t address, void *out, size_t wanted)
{
    for (size_t done = 0, size; done < wanted; done += size) {
        const char *bytes;

        size = peek(tracee, address + done, &bytes);
        size = MIN(size, wanted - done);
        if (size == 0)
            return false;
        memcpy((char *)out + done, bytes, size);
    }
    return true;
}

int tracee_read_string(struct tracee *tracee, uint64_t address, char *out, size_t capacity)
{
    for (size_t done = 0, size; done < capacity; done += size) {
        const char *bytes;

        size = peek(tracee, address + done, &bytes);
        size = MIN(size, capacity - done);
        if (size == 0)
            return -EFAULT;
        if (memccpy(out + done, bytes, '\0', size))
            return 0;
    }
    return -ENAMETOOLONG;
}

/* Before Linux 6.9, only the first thread of a process has a pidfd. */
static int open_thread(pid_t thread)
{
    cleanup(buffer_free) struct buffer status = {0};
    char path[32];
    const int fd = pidfd_open(thread, PIDFD_OF_THREAD);

    if (fd >= 0)
        return fd;
    snprintf(path, sizeof(path), "/proc/%d/status", thread);
    file_read(AT_FDCWD, path, STATUS_BYTES_MAX, &status);

    const char *line = strstr(buffer_text(&status), "\nTgid:");
    return pidfd_open(line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : thread, 0);
}

int tracee_borrow(pid_t pid, int number)
{
    cleanup_close int process = open_thread(pid);
    const int fd = process < 0 ? -1 : pidfd_getfd(process, number, 0);

    return fd < 0 ? -EACCES : fd;
}

/* Only root enters /proc/PID/fd of a process that has made itself undumpable. */
static int borrow_descriptor(pid_t pid, int number)
{
    cleanup_close int fd = tracee_borrow(pid, number);

    return fd < 0 ? fd : file_reopen(fd, O_PATH);
}

static int open_process_link(const struct tracee *tracee, const char *link)
{
    char path[PATH_MAX];

    if (tracee->loan)
        return strcmp(link, "cwd") == 0 ? file_reopen(tracee->loan->directory, O_PATH) : -EACCES;

    const int fd =
        path_format(path, "/proc/%d/%s", tracee->pid, link) ?: file_open(AT_FDCWD, path, O_PATH, 0);
    if (fd == -EACCES && strncmp(link, "fd/", 3) == 0)
        return borrow_descriptor(tracee->pid, (int)strtol(link + 3, NULL, 10));
    return fd;
}

/* "exe" or "fd/N", if the path is one of the process's own links to a file. */
static const char *own_link(const char *path)
{
    static const char *const prefixes[] = {"/proc/self/", "/proc/thread-self/", "/dev/"};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) != 0)
            continue;

        const char *link = path + strlen(prefixes[i]);
        if (strcmp(link, "exe") == 0 ||
            (strncmp(link, "fd/", 3) == 0 && link[3] && !link[3 + strspn(link + 3, "0123456789")]))
            return link;
    }
    return NULL;
}

static int open_below(int base, const char *path, int flags, uint64_t resolve)
{
    return file_open(base, path, O_PATH | flags, resolve | RESOLVE_NO_MAGICLINKS);
}

int tracee_open_at(const struct tracee *tracee, int directory, const char *path, int flags)
{
    static const char own_root[] = "/proc/self/root/";
    char start[PATH_MAX];
    char joined[PATH_MAX];

    if (strncmp(path, own_root, strlen(own_root)) == 0)
        path += strlen(own_root) - 1;
    if (own_link(path))
        return open_process_link(tracee, own_link(path));
    if (path[0] == '/')
        return open_below(tracee->root, path, flags, RESOLVE_IN_ROOT);

    snprintf(start, sizeof(start), directory == AT_FDCWD ? "cwd" : "fd/%d", directory);
    cleanup_close int base = open_process_link(tracee, start);
    if (base < 0 || !path[0])
        return base < 0 ? -EBADF : take_fd(&base);

    /* From the root only if it has to be, since the directory's own path may be too long. */
    const int fd = open_below(base, path, flags, RESOLVE_BENEATH);
    if (fd != -EXDEV)
        return fd;
    return file_path_of(base, start)
               ?: path_format(joined, "%s/%s", start, path)
                      ?: open_below(tracee->root, joined, flags, RESOLVE_IN_ROOT);
}

int tracee_open_path(const struct tracee *tracee, const char *path)
{
    return path[0] ? tracee_open_at(tracee, AT_FDCWD, path, 0) : -ENOENT;
}

int tracee_open_descriptor(const struct tracee *tracee, int number)
{
    return tracee_open_at(tracee, number, "", 0);
}

int tracee_open_program(struct tracee *tracee, const struct seccomp_notif *call)
{
    const bool at = call->data.nr == SYS_execveat;
    char path[PATH_MAX];
    const int rc = tracee_read_string(tracee, call->data.args[at], path, sizeof(path));

    if (rc < 0)
        return rc;
    if (!path[0] && !(at && (call->data.args[4] & AT_EMPTY_PATH)))
        return -ENOENT;
    return tracee_open_at(tracee, at ? (int)call->data.args[0] : AT_FDCWD, path, 0);
}

void tracee_read_arguments(struct tracee *tracee, const struct seccomp_notif *call,
                           struct strings *argv)
{
    const uint64_t list = call->data.args[call->data.nr == SYS_execveat ? 2 : 1];
    uint64_t pointers[ARGUMENTS_MAX + 1];
    char text[EXEC_ARGUMENT_BYTES_MAX];
    size_t room = sizeof(text);
    size_t count = 0;

    /* The whole list first: it may lie in another page than the words. */
    while (count < ARRAY_SIZE(pointers) &&
           tracee_read(tracee, list + count * sizeof(*pointers), &pointers[count],
                       sizeof(*pointers)) &&
           pointers[count])
        count++;
    for (size_t i = 0; i < count; i++) {
        if (i == ARGUMENTS_MAX || tracee_read_string(tracee, pointers[i], text, room) < 0) {
            strings_add(argv, "...");
            break;
        }
        room -= strlen(text) + 1;
        strings_add(argv, text);
    }
    explicit_bzero(text, sizeof(text));
}
