/* Joins the caller's terminal to the session's own pty. Whatever the command does to its
 * terminal, it does to that pty, and what it prints passes through an escape filter. */
#pragma once

#include "base/request.h"
#include "stdio/flow.h"

#include <sys/ioctl.h>
#include <termios.h>

struct terminal {
    int tty;    /* the caller's, or -1 */
    int screen; /* the same, for writing */
    int master;
    const struct remote *remote; /* whose terminal it is; NULL if it is this process's */
    bool suspended;              /* the remote was told to stop, and has not been continued */
    bool is_stdin;
    /* The command has the keyboard to itself, and its pty does the editing and the signals. In a
     * pipeline the caller's terminal goes on doing those, since a pager may share it. */
    bool sole_user;
    bool raw;         /* the caller's terminal is raw, and must be restored */
    bool full_screen; /* the program has switched to the alternate screen */
    size_t matched;   /* bytes of that switch, at the end of the output so far */
    bool notifies;    /* lines that must wait are announced by a notification, on either screen */
    uint64_t next_notification; /* the earliest time for another, on clock_boot() */
    cc_t last_key;
    struct termios saved;
    struct termios given; /* the modes that the pty starts with */
    struct winsize window;
    struct flow input;
    struct flow output;
    struct escape_filter filter;
    struct buffer held;   /* cordon's own lines, while a program draws on the screen */
    struct buffer echoed; /* keys that the caller's terminal has shown, and the pty will echo too */
    struct timer check;
};

#define TERMINAL_NONE                                                                              \
    ((struct terminal){                                                                            \
        .tty = -1, .screen = -1, .master = -1, .input = FLOW_NONE, .output = FLOW_NONE})

/* Takes `tty` and `screen`, which are non-blocking, and fills in `given` and `window`. */
int terminal_open(struct terminal *terminal, int tty, int screen, bool is_stdin, bool sole_user);
int terminal_start(struct terminal *terminal, struct loop *loop, int master);
/* Gives the terminal back before cordon stops; terminal_resume() takes it again. */
void terminal_release(struct terminal *terminal);
void terminal_resume(struct terminal *terminal);
/* Shows cordon's own lines, which start with "cordon: ", now or when the screen is free. */
void terminal_say(struct terminal *terminal, const char *lines);
/* Whether the last key typed was the control character `key`, such as VINTR or VSUSP. It then went
 * to the pty, and not to the caller's job. */
bool terminal_took(const struct terminal *terminal, size_t key);
void terminal_finish(struct terminal *terminal, int interrupt);
void terminal_close(struct terminal *terminal);
