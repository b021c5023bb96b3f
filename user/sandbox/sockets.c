#include "sandbox/sockets.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/netns.h"
#include "sandbox/watcher.h"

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

enum wait {
    WAIT_INIT,
    WAIT_REPORTS,  /* for the supervisor's acknowledgement, while an exec is held */
    WAIT_COMMANDS, /* from here on: the listener of each command that has a process left */
};

struct held_exec {
    int listener;
    struct seccomp_notif call;
};

struct helper {
    struct netns netns;
    struct watcher watcher;
    struct pollfd *waits;
    size_t count;
    struct tracee_loan *loans; /* one for each of `waits` */
    size_t loan_count;
    struct buffer held; /* a struct held_exec for each that waits its turn, oldest first */
};

/* `result` is the call's return value, or a negative errno. If the caller was killed meanwhile,
 * nobody is left to hear of a failure. */
static void answer(int listener, const struct seccomp_notif *call, int result)
{
    struct seccomp_notif_resp response = {.id = call->id};

    if (result < 0)
        response.error = result;
    else
        response.val = result;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Returns the socket's number in the caller. The filter has checked the arguments.
 *
 * SECCOMP_ADDFD_FLAG_SEND would save a step, but the caller could then close the socket while this
 * copy still kept it listening, or in an epoll set. */
static int give_socket(int listener, const struct seccomp_notif *call)
{
    const int type = (int)call->data.args[1];
    cleanup_close int fd = socket((int)call->data.args[0], type, (int)call->data.args[2]);

    if (fd < 0)
        return -errno;

    const struct seccomp_notif_addfd addition = {
        .id = call->id, .srcfd = (uint32_t)fd, .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    const int number = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
    return number < 0 ? -errno : number;
}

/* On a socket that this helper made, these ioctls would describe the host's interfaces. */
static int emulate_ioctl(const struct helper *helper, int listener,
                         const struct seccomp_notif *call)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%u/mem", call->pid);

    cleanup_close int memory = file_open(AT_FDCWD, path, O_RDWR, 0);
    if (memory < 0)
        return memory;
    /* While the call still waits, its pid has not gone to another process. */
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return -errno;
    return netns_ioctl(&helper->netns, (uint32_t)call->data.args[1], memory, call->data.args[2]);
}

static void serve_ioctl(const struct helper *helper, int listener, const struct seccomp_notif *call)
{
    struct seccomp_notif_resp proceed = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    if (netns_ignores_ioctl((uint32_t)call->data.args[1]))
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &proceed);
    else
        answer(listener, call, emulate_ioctl(helper, listener, call));
}

static void hold_exec(struct helper *helper, int listener, const struct seccomp_notif *call)
{
    buffer_add(&helper->held, &(struct held_exec){listener, *call}, sizeof(struct held_exec));
}

/* An exec whose command has ended meanwhile needs no answer. */
static void serve_execs(struct helper *helper)
{
    while (helper->held.size > 0 && watcher_is_ready(&helper->watcher)) {
        const struct held_exec *exec = (const void *)helper->held.data;

        for (size_t i = WAIT_COMMANDS; i < helper->count; i++)
            if (helper->waits[i].fd == exec->listener)
                watcher_answer(&helper->watcher, exec->listener, &helper->loans[i], &exec->call);
        buffer_consume(&helper->held, sizeof(*exec));
    }
    helper->waits[WAIT_REPORTS].fd = helper->held.size > 0 ? helper->watcher.reports : -1;
}

static void serve_call(struct helper *helper, size_t index)
{
    const int listener = helper->waits[index].fd;
    struct seccomp_notif call = {0};

    /* A signal can take the call back until it is received. */
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    if (call.data.nr == SYS_socket)
        answer(listener, &call, give_socket(listener, &call));
    else if (call.data.nr == SYS_ioctl)
        serve_ioctl(helper, listener, &call);
    else
        hold_exec(helper, listener, &call);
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

int sockets_give_listener(int channel, int listener, int memory, int directory)
{
    const int fds[GIFT_FDS] = {listener, memory, directory};

    return fds_send(channel, fds, sizeof(fds), fds, GIFT_FDS);
}

int sockets_give_root(int channel, int root)
{
    return sockets_give_listener(channel, -1, -1, root);
}

/* -EPIPE once init is gone. */
static int take_gift(struct helper *helper)
{
    int fds[GIFT_FDS];
    const int rc = fds_receive(helper->waits[WAIT_INIT].fd, fds, sizeof(fds), fds, GIFT_FDS);

    if (rc < 0 || fds[GIFT_LISTENER] < 0)
        return rc ?: watcher_begin(&helper->watcher, fds[GIFT_DIRECTORY]);
    ioctl(fds[GIFT_LISTENER], NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    return watch(helper, fds[GIFT_LISTENER],
                 (struct tracee_loan){fds[GIFT_MEMORY], fds[GIFT_DIRECTORY]});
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
        serve_execs(helper);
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
    const struct tracee_loan none = {-1, -1};

    if (watch(helper, channel, none) < 0 || watch(helper, -1, none) < 0)
        return error_memory(err);
    return 0;
}

int sockets_run(const struct sandbox_spec *spec, int channel, int execs)
{
    struct helper helper = {.netns = {-1, -1}, .watcher = {.spec = spec, .reports = execs}};
    struct error err;
    int rc = open_channels(&helper, channel, &err);

    rc = rc ?: netns_create(&helper.netns, &err);
    rc = rc ?: give_up_privilege(spec, &err);
    if (rc < 0)
        channel_fail(channel, rc, &err);
    rc = rc ?: channel_give(channel, SANDBOX_NETWORK, helper.netns.fd);
    rc = rc ?: serve(&helper);
    free(helper.waits);
    free(helper.loans);
    buffer_free(&helper.held);
    return rc != -EPIPE;
}
