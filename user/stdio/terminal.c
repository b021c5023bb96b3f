#include "stdio/terminal.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/remote.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum {
    CHECK_MS = 100,
    NOTIFICATION_REST_MS = 10000,
    NOTIFICATION_MAX = 300, /* bytes */
    WATCHED_MODES = ICANON | ECHO | ECHOCTL,
};

int terminal_open(struct terminal *terminal, int tty, int screen, bool is_stdin, bool sole_user)
{
    terminal->tty = tty;
    terminal->screen = screen;
    terminal->is_stdin = is_stdin;
    terminal->sole_user = sole_user;
    if (tcgetattr(tty, &terminal->given) < 0 || ioctl(tty, TIOCGWINSZ, &terminal->window) < 0)
        return -errno;
    if (!sole_user) {
        terminal->given.c_oflag &= ~(tcflag_t)OPOST;
        terminal->given.c_lflag |= ICANON | ECHO;
        /* ECHO stays on, so that it shows when a program turns it off for a password. Without
         * ECHOCTL the pty echoes exactly the keys, and drop_echo() can take them out again. */
        if (is_stdin)
            terminal->given.c_lflag &= ~(tcflag_t)ECHOCTL;
    }
    return 0;
}

static enum remote_stance stance_of(const struct terminal *terminal)
{
    if (terminal->remote)
        return terminal->suspended ? REMOTE_ABSENT : remote_stance(terminal->remote, terminal->tty);

    /* Without job control there is no background. */
    const pid_t group = tcgetpgrp(terminal->tty);
    return group < 0 || group == getpgrp() ? REMOTE_FOREGROUND : REMOTE_BACKGROUND;
}

static tcflag_t local_modes(int fd)
{
    struct termios modes;

    return tcgetattr(fd, &modes) < 0 ? ICANON : modes.c_lflag & WATCHED_MODES;
}

static void make_raw(struct terminal *terminal)
{
    if (terminal->raw || tcgetattr(terminal->tty, &terminal->saved) < 0)
        return;

    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    if (!terminal->sole_user)
        raw.c_oflag = terminal->saved.c_oflag;
    terminal->raw = tcsetattr(terminal->tty, TCSANOW, &raw) == 0;
}

void terminal_release(struct terminal *terminal)
{
    /* Unread input is dropped, so that the shell does not get the reply to a command's query. */
    if (terminal->raw) {
        tcflush(terminal->tty, TCIFLUSH);
        tcsetattr(terminal->tty, TCSANOW, &terminal->saved);
    }
    terminal->raw = false;
}

static void show_held(struct terminal *terminal)
{
    cleanup(buffer_free) struct buffer lines = {0};

    for (const char *next = buffer_text(&terminal->held); *next; next++) {
        if (*next == '\n' && terminal->raw && terminal->sole_user)
            buffer_puts(&lines, "\r");
        buffer_add(&lines, next, 1);
    }
    buffer_free(&terminal->held);
    if (lines.size > 0)
        flow_insert(&terminal->output, lines.data, lines.size);
}

/* Nothing announces a change of modes or of the foreground, so they are looked at after output,
 * and by the clock while something waits for one. */
static void reconsider(void *context)
{
    struct terminal *terminal = context;
    const tcflag_t modes = local_modes(terminal->master);
    const bool wanted = terminal->sole_user || modes != (terminal->given.c_lflag & WATCHED_MODES);
    const enum remote_stance stance = stance_of(terminal);
    const bool foreground = stance == REMOTE_FOREGROUND;

    if (wanted)
        buffer_free(&terminal->echoed);
    if (wanted && foreground)
        make_raw(terminal);
    else if (stance != REMOTE_ABSENT) /* a process that is stopped would change nothing */
        terminal_release(terminal);
    if ((modes & ICANON) && !terminal->full_screen)
        show_held(terminal);

    const bool pager_has_it = !terminal->raw && !(local_modes(terminal->tty) & ICANON);
    const bool reading = foreground && (terminal->raw || (terminal->is_stdin && !pager_has_it));
    flow_pause(&terminal->input, !reading);

    const bool waiting = !terminal->sole_user || !foreground || terminal->held.size > 0;
    if (waiting && !terminal->check.deadline)
        loop_schedule(terminal->input.loop, &terminal->check, clock_boot() + CHECK_MS * NS_PER_MS);
}

static int on_check(void *context, struct error *err)
{
    (void)err;
    reconsider(context);
    return 0;
}

/* The kernel stops background reads only of a controlling terminal, and a worker has none. */
static bool may_read_keys(void *context)
{
    struct terminal *terminal = context;

    if (!terminal->remote || stance_of(terminal) == REMOTE_FOREGROUND)
        return true;
    reconsider(terminal);
    return false;
}

static void on_keys(void *context, const char *data, size_t size)
{
    struct terminal *terminal = context;

    terminal->last_key = (cc_t)data[size - 1];
    if (!terminal->raw && (local_modes(terminal->master) & ECHO))
        buffer_add(&terminal->echoed, data, size);
}

/* How many bytes at the start of `data` are the next echoed line, or as much of it as fits. */
static size_t match_echo(const struct buffer *echoed, const char *data, size_t size)
{
    size_t count = 0;

    while (count < size && count < echoed->size) {
        if (data[count] != echoed->data[count])
            return 0;
        if (data[count++] == '\n')
            break;
    }
    return count;
}

static size_t drop_echo(void *context, char *data, size_t size)
{
    struct buffer *echoed = &((struct terminal *)context)->echoed;
    size_t kept = 0;

    if (echoed->size == 0)
        return size;
    for (size_t at = 0; at < size;) {
        const size_t count = match_echo(echoed, data + at, size - at);

        if (count == 0)
            data[kept++] = data[at++];
        else
            buffer_consume(echoed, count);
        at += count;
    }
    return kept;
}

/* An editor leaves raw mode while it runs a command, but keeps the screen. */
static void on_output(void *context, const char *data, size_t size)
{
    static const char screen_switch[] = "\033[?1049";
    struct terminal *terminal = context;

    for (size_t i = 0; i < size; i++) {
        if (!screen_switch[terminal->matched])
            terminal->full_screen = data[i] == 'h';
        if (data[i] && data[i] == screen_switch[terminal->matched])
            terminal->matched++;
        else
            terminal->matched = data[i] == screen_switch[0];
    }
}

static bool on_input_end(void *context, int error)
{
    struct terminal *terminal = context;

    if (error == EIO && stance_of(terminal) != REMOTE_FOREGROUND) {
        reconsider(terminal);
        return true;
    }
    /* After a hang-up, a terminal is no longer one. Otherwise this was a Ctrl-D. */
    if (error != EBADF)
        buffer_add(&terminal->input.pending, &terminal->given.c_cc[VEOF], 1);
    return error == 0 && isatty(terminal->tty);
}

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

int terminal_start(struct terminal *terminal, struct loop *loop, int master)
{
    terminal->master = master;
    terminal->check = (struct timer){.due = on_check, .context = terminal};
    terminal->input.ended = on_input_end;
    terminal->input.may_read = may_read_keys;
    terminal->input.seen = on_keys;
    terminal->output.filter = &terminal->filter;
    terminal->output.trim = drop_echo;
    terminal->output.seen = on_output;
    terminal->output.moved = reconsider;
    terminal->input.context = terminal->output.context = terminal;

    const int rc =
        flow_start(&terminal->input, loop, copy_of(terminal->tty), copy_of(master))
            ?: flow_start(&terminal->output, loop, copy_of(master), take_fd(&terminal->screen));
    if (rc < 0 || terminal->input.from.fd < 0 || terminal->input.to.fd < 0 ||
        terminal->output.from.fd < 0 || terminal->output.to.fd < 0)
        return rc < 0 ? rc : -EMFILE;
    reconsider(terminal);
    return 0;
}

static void resize(const struct terminal *terminal)
{
    struct winsize window;

    if (terminal->master >= 0 && ioctl(terminal->tty, TIOCGWINSZ, &window) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &window);
}

void terminal_resume(struct terminal *terminal)
{
    if (terminal->master < 0)
        return;
    resize(terminal);
    reconsider(terminal);
}

/* OSC 9 asks the terminal for a desktop notification, and draws nothing. */
static void notify(struct terminal *terminal, const char *lines)
{
    cleanup(buffer_free) struct buffer sequence = {0};

    if (clock_boot() < terminal->next_notification || stance_of(terminal) != REMOTE_FOREGROUND)
        return;
    terminal->next_notification = clock_boot() + NOTIFICATION_REST_MS * NS_PER_MS;
    buffer_puts(&sequence, "\033]9;");
    for (size_t i = 0; i < NOTIFICATION_MAX && lines[i] && lines[i] != '\n'; i++)
        buffer_add(&sequence, lines[i] >= ' ' && lines[i] <= '~' ? &lines[i] : "?", 1);
    buffer_puts(&sequence, "\033\\");
    if (!sequence.failed)
        flow_insert(&terminal->output, sequence.data, sequence.size);
}

void terminal_say(struct terminal *terminal, const char *lines)
{
    buffer_puts(&terminal->held, lines);
    terminal_resume(terminal);
    if (terminal->held.size > 0 && (terminal->notifies || terminal->full_screen) &&
        terminal->master >= 0)
        notify(terminal, lines);
}

bool terminal_took(const struct terminal *terminal, size_t key)
{
    return terminal->last_key && terminal->last_key == terminal->given.c_cc[key];
}

void terminal_finish(struct terminal *terminal, int interrupt)
{
    flow_close(&terminal->input);
    flow_finish(&terminal->output, interrupt);
    terminal_release(terminal);
    show_held(terminal);
    flow_finish(&terminal->output, interrupt);
}

void terminal_close(struct terminal *terminal)
{
    terminal_release(terminal);
    if (terminal->input.loop)
        loop_schedule(terminal->input.loop, &terminal->check, 0);
    flow_close(&terminal->input);
    flow_close(&terminal->output);
    escape_filter_free(&terminal->filter);
    buffer_free(&terminal->held);
    buffer_free(&terminal->echoed);
    closep(&terminal->master);
    closep(&terminal->screen);
    closep(&terminal->tty);
}
