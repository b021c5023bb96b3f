#include "sandbox/sockets.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/process.h"
#include "sandbox/binds.h"
#include "sandbox/channel.h"
#include "sandbox/memory_files.h"
#include "sandbox/netns.h"
#include "sandbox/refusals.h"
#include "sandbox/spec_file.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Since Linux 6.6, this flag has the command and the helper take turns on one CPU, instead of
 * waking another. It works with poll(), and not with epoll. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
enum {
    NOTIF_SYNC_WAKE_UP = 1,
};

/* What comes over init's channel. Without a listener, the directory is the session's root. */
enum gift_fd {
    GIFT_LISTENER,
    GIFT_MEMORY,
    GIFT_DIRECTORY,
    GIFT_FDS
};

struct gift {
    int fds[GIFT_FDS];
    uint32_t group;
};

enum wait {
    WAIT_INIT,
    WAIT_REPORTS,  /* for the supervisor's acknowledgement, while a call is held */
    WAIT_COMMANDS, /* from here on: the listener of each command that has a process left */
};

struct helper {
    struct netns netns;
    struct watcher watcher;
    struct pollfd *waits;
    size_t count;
    struct tracee_loan *loans; /* one for each of `waits` */
    size_t loan_count;
    struct buffer held; /* a struct stopped_call for each that waits its turn, oldest first */
};

/* Returns the socket's number in the caller. The filter has checked the arguments. */
static int give_socket(const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    cleanup_close int fd = socket((int)data->args[0], (int)data->args[1], (int)data->args[2]);

    return fd < 0 ? -errno : stopped_give(call, fd, data->args[1] & SOCK_CLOEXEC);
}

/* On a socket that this helper made, these ioctls would describe the host's interfaces. */
static int emulate_ioctl(const struct helper *helper, const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    char path[32];

    if (netns_ignores_ioctl((uint32_t)data->args[1]))
        return CALL_PROCEED;
    snprintf(path, sizeof(path), "/proc/%u/mem", call->notice.pid);

    cleanup_close int memory = file_open(AT_FDCWD, path, O_RDWR, 0);
    if (memory < 0 || !stopped_is_waiting(call))
        return memory < 0 ? memory : -ESRCH;
    return netns_ioctl(&helper->netns, (uint32_t)data->args[1], memory, data->args[2]);
}

static int result_of(struct helper *helper, const struct stopped_call *call)
{
    struct watcher *watcher = &helper->watcher;

    switch (call->notice.data.nr) {
    case SYS_socket:
        return give_socket(call);
    case SYS_ioctl:
        return emulate_ioctl(helper, call);
    case SYS_bind:
        return binds_bind(&watcher->tracee, call);
    case SYS_listen:
        return binds_listen(call);
    case SYS_memfd_create:
        return memory_files_create(&watcher->tracee, call);
    case SYS_execve:
    case SYS_execveat:
        return watcher_judge_exec(watcher, call);
    default:
        return refusals_judge(watcher, call);
    }
}

/* False if the call has to wait for the supervisor. */
static bool try_call(struct helper *helper, const struct stopped_call *call)
{
    const int result = result_of(helper, call);

    tracee_forget(&helper->watcher.tracee);
    if (result != WATCHER_BUSY)
        stopped_answer(call, result);
    return result != WATCHER_BUSY;
}

/* A call whose command has ended meanwhile needs no answer. */
static void serve_held(struct helper *helper)
{
    struct watcher *watcher = &helper->watcher;

    watcher->in_turn = true;
    while (helper->held.size > 0 && watcher_is_ready(watcher)) {
        struct stopped_call *call = (void *)helper->held.data;

        for (size_t i = WAIT_COMMANDS; i < helper->count; i++)
            if (helper->waits[i].fd == call->listener) {
                call->loan = helper->loans[i];
                try_call(helper, call);
            }
        buffer_consume(&helper->held, sizeof(*call));
    }
    watcher->in_turn = helper->held.size == 0;
    helper->waits[WAIT_REPORTS].fd = helper->held.size > 0 ? watcher->reports : -1;
}

static void serve_call(struct helper *helper, size_t index)
{
    struct stopped_call call = {.listener = helper->waits[index].fd, .loan = helper->loans[index]};

    /* A signal can take the call back until it is received. */
    if (ioctl(call.listener, SECCOMP_IOCTL_NOTIF_RECV, &call.notice) == 0 &&
        !try_call(helper, &call))
        buffer_add(&helper->held, &call, sizeof(call));
}

static int watch(struct helper *helper, int fd, struct tracee_loan loan)
{
    struct pollfd *wait = array_push(&helper->waits, &helper->count, sizeof(*wait));

    if (!wait || !array_push(&helper->loans, &helper->loan_count, sizeof(loan)))
        return -ENOMEM;
    *wait = (struct pollfd){.fd = fd, .events = POLLIN};
    helper->loans[helper->loan_count - 1] = loan;
    return 0;
}

static void drop(struct helper *helper, size_t index)
{
    close(helper->waits[index].fd);
    closep(&helper->loans[index].memory);
    closep(&helper->loans[index].directory);
    helper->waits[index] = helper->waits[--helper->count];
    helper->loans[index] = helper->loans[--helper->loan_count];
}

int sockets_give_listener(int channel, int listener, int memory, int directory, uint32_t group)
{
    const struct gift gift = {{listener, memory, directory}, group};

    return fds_send(channel, &gift, sizeof(gift), gift.fds, GIFT_FDS);
}

int sockets_give_root(int channel, int root)
{
    return sockets_give_listener(channel, -1, -1, root, 0);
}

/* -EPIPE once init is gone. */
static int take_gift(struct helper *helper)
{
    struct gift gift;
    int *fds = gift.fds;
    const int rc = fds_receive(helper->waits[WAIT_INIT].fd, &gift, sizeof(gift), fds, GIFT_FDS);

    if (rc < 0 || fds[GIFT_LISTENER] < 0)
        return rc ?: watcher_begin(&helper->watcher, fds[GIFT_DIRECTORY]);
    ioctl(fds[GIFT_LISTENER], NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    return watch(helper, fds[GIFT_LISTENER],
                 (struct tracee_loan){fds[GIFT_MEMORY], fds[GIFT_DIRECTORY], gift.group});
}

static int serve(struct helper *helper)
{
    int rc = 0;

    while (rc == 0) {
        if (TEMP_FAILURE_RETRY(poll(helper->waits, helper->count, -1)) < 0)
            return -errno;
        /* Backwards, since drop() moves the last one. */
        for (size_t i = helper->count - 1; i >= WAIT_COMMANDS; i--) {
            if (helper->waits[i].revents & POLLIN)
                serve_call(helper, i);
            else if (helper->waits[i].revents & POLLHUP)
                drop(helper, i);
        }
        if (helper->held.failed)
            return -ENOMEM;
        serve_held(helper);
        if (helper->waits[WAIT_INIT].revents)
            rc = take_gift(helper);
    }
    return rc;
}

/* A socket belongs to the filesystem ids of its maker, and those are what the host's firewall and
 * routing rules match. The other ids are the supervisor's, so that the user cannot signal or trace
 * the helper, and the helper, as the owner of the command's user namespace, can reach its memory.
 */
static int give_up_privilege(const struct sandbox_spec *spec, struct error *err)
{
    const struct sandbox_user *user = &spec->user;
    const uid_t id = spec->supervisor;

    process_wipe_variables(spec->environment);
    /* The bit keeps its capabilities through the change, for the next step. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0 ||
        setgroups(user->group_count, user->groups) < 0 || setresgid(id, id, id) < 0 ||
        setresuid(id, id, id) < 0)
        return error_errno(err, "the socket helper cannot give up root");
    setfsgid(user->gid);
    setfsuid(user->uid);
    /* They report no failure, but return the id that was in force. */
    if ((gid_t)setfsgid(user->gid) != user->gid || (uid_t)setfsuid(user->uid) != user->uid)
        return error_set(err, EPERM, "the socket helper cannot act for %s", user->name);

    const int rc = prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -errno : process_limit_capabilities(0);
    if (rc < 0)
        return error_code(err, rc, "the socket helper cannot give up its capabilities");
    return confine_process(CONFINE_SOCKETS, err);
}

static int open_channels(struct helper *helper, int channel, struct error *err)
{
    const struct tracee_loan none = {-1, -1, 0};

    if (watch(helper, channel, none) < 0 || watch(helper, -1, none) < 0)
        return error_memory(err);
    return 0;
}

int sockets_run(int channel, int execs)
{
    struct helper helper = {.netns = {-1, -1}, .watcher = {.reports = execs, .in_turn = true}};
    struct error err;
    int rc = open_channels(&helper, channel, &err);

    rc = rc ?: netns_create(&helper.netns, &err);
    rc = rc ?: spec_file_receive(channel, -1, &helper.watcher.spec, &err);
    rc = rc ?: give_up_privilege(helper.watcher.spec, &err);
    if (rc < 0)
        channel_fail(channel, rc, &err);
    rc = rc ?: channel_give(channel, SANDBOX_NETWORK, helper.netns.fd);
    rc = rc ?: serve(&helper);
    free(helper.waits);
    free(helper.loans);
    buffer_free(&helper.held);
    return rc != -EPIPE;
}
