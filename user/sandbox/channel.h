/* Messages between init and the monitor, the supervisor or the socket helper. The monitor hands its
 * end to the supervisor when the command starts. No command keeps an end past its exec. */
#pragma once

#include "sandbox/spec.h"

enum sandbox_news_kind {
    SANDBOX_READY,       /* fds: the root, and the pty's master */
    SANDBOX_FAILED,      /* value: an errno */
    SANDBOX_NOT_STARTED, /* value: the errno of exec */
    SANDBOX_STARTED,     /* value: the pid of init or a command; fds: its pidfd, or its master */
    SANDBOX_STOPPED,
    SANDBOX_ENDED, /* value: a wait status */
    SANDBOX_TIMED_OUT,
    /* to init */
    SANDBOX_GO,
    SANDBOX_SIGNAL,       /* value: the signal, for the command */
    SANDBOX_SIGNAL_GROUP, /* for its process group */
    SANDBOX_NETWORK,      /* from the socket helper; fds: the network namespace */
    SANDBOX_SPEC,         /* fds: the file of spec_file.h; value: how many descriptors follow it */
};

struct sandbox_news {
    enum sandbox_news_kind kind;
    int value;
    int fds[2]; /* the receiver's to close; -1 where there is none */
    struct error error;
};

enum {
    SANDBOX_ARGUMENTS_MAX = 2 << 20 /* bytes */
};

enum order_fd {
    ORDER_ARGUMENTS = 3, /* after stdio */
    ORDER_CHANNEL,       /* for news of this command */
    ORDER_LABEL,         /* only for the supervisor: what the record is to call the command */
    ORDER_FDS
};

/* To a long session's init: start a command or, with `pid`, signal one's process group. */
struct sandbox_order {
    int fds[ORDER_FDS];
    bool builtin;
    bool expendable; /* at the memory limit, the kernel is to kill it before init or the helper */
    /* So many words come before the command: its directory, and then its own variables. */
    uint16_t settings;
    struct termios terminal;
    struct winsize window;
    pid_t pid;
    union {
        int signal;   /* with `pid` */
        uint32_t job; /* without: the name of the command's cgroup, below the session's */
    };
};

#define SANDBOX_ORDER_NONE ((struct sandbox_order){.fds = {-1, -1, -1, -1, -1, -1}})

int channel_send(int channel, const struct sandbox_news *news);
int channel_tell(int channel, enum sandbox_news_kind kind, int value);
/* Sends a copy of `fd`. */
int channel_give(int channel, enum sandbox_news_kind kind, int fd);
int channel_fail(int channel, int rc, const struct error *err);
/* -EPIPE once the other end is closed. */
int channel_receive(int channel, struct sandbox_news *news);
