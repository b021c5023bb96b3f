/* bash reads a script that never ends, and each command is one quoted word in it, for `eval`. So
 * no syntax error, open quote or here-document can swallow the line that reports the status. That
 * line has no reserved word, which bash 5.2 would not recognise after an open quote. */
#include "tool/shell.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/quantity.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

/* Far from the descriptors that scripts pick. */
#define STATUS_FD "213"
#define PROLOGUE  "exec " STATUS_FD ">&1 >&2\n"
#define EPILOGUE                                                                                   \
    "' </dev/null " STATUS_FD ">&-\n"                                                              \
    "\\builtin printf %03d \"$?\" >&" STATUS_FD "\n"
#define LOSS                                                                                       \
    "Its directory, variables, functions and background jobs are gone; files are kept. The next "  \
    "command gets a new shell."

enum {
    STATUS_DIGITS = 3,
    READ_SIZE = 64 << 10,
    /* Asking for denials also tells the session that it is not idle. */
    HEARTBEAT_MS = 200,
};

/* One command on its way. */
struct turn {
    struct buffer script; /* what is still to be written */
    struct strings denials;
    struct strings errors; /* the limits that were met, and why the shell ended */
    char status[STATUS_DIGITS + 1];
    size_t status_size;
};

enum turn_end {
    TURN_FINISHED,
    TURN_SHELL_ENDED,
    TURN_TIMED_OUT,
    TURN_CANCELLED,
};

static void turn_free(struct turn *turn)
{
    buffer_free(&turn->script);
    strings_free(&turn->denials);
    strings_free(&turn->errors);
}

static int open_pipe(int *reader, int *writer)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *reader = ends[0];
    *writer = ends[1];
    return 0;
}

int shell_open(struct shell *shell, const struct request *request, const char *id,
               struct error *err)
{
    char *const argv[] = {(char[]){"bash"}, (char[]){"--noprofile"}, (char[]){"--norc"}, NULL};
    const struct command_order order = {.argv = argv, .lasting = true};
    cleanup_close int script = -1;
    cleanup_close int status = -1;
    cleanup_close int output = -1;

    *shell = (struct shell){request, id, COMMAND_HANDLE_NONE, -1, -1, -1, {0}};
    if (open_pipe(&script, &shell->script) < 0 || open_pipe(&shell->status, &status) < 0 ||
        open_pipe(&shell->output, &output) < 0 ||
        write(shell->script, PROLOGUE, sizeof(PROLOGUE) - 1) < 0 ||
        fcntl(shell->script, F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(shell->status, F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(shell->output, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot make the shell's pipes");
    return command_launch(request, id, &order, (int[]){script, status, output}, &shell->handle,
                          err);
}

void shell_close(struct shell *shell)
{
    struct error ignored;

    if (shell->handle.socket >= 0)
        command_signal_number(shell->request, shell->id, shell->handle.number, SIGKILL, &ignored);
    command_close(&shell->handle);
    closep(&shell->script);
    closep(&shell->status);
    closep(&shell->output);
}

/* Returns how much it read, and closes the pipe at its end. */
static size_t read_some(int *fd, char *bytes, size_t room)
{
    const ssize_t size = *fd < 0 ? 0 : read(*fd, bytes, room);

    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        closep(fd);
    return size > 0 ? (size_t)size : 0;
}

static size_t read_output(struct shell *shell)
{
    char bytes[READ_SIZE];
    const size_t size = read_some(&shell->output, bytes, sizeof(bytes));

    transcript_add(&shell->transcript, bytes, size);
    return size;
}

/* Only what is there now: a background job may never stop. */
static void drain_output(struct shell *shell)
{
    int waiting = 0;

    if (shell->output < 0 || ioctl(shell->output, FIONREAD, &waiting) < 0)
        return;
    for (size_t size = 1; waiting > 0 && size > 0; waiting -= (int)size)
        size = read_output(shell);
}

bool shell_rest(struct shell *shell, int fd)
{
    for (;;) {
        struct pollfd fds[] = {
            {shell->handle.socket, POLLIN, 0}, {fd, POLLIN, 0}, {shell->output, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
            return false;
        if (fds[0].revents || fds[1].revents)
            return !fds[0].revents;
        read_output(shell);
    }
}

static void write_script(struct shell *shell, struct buffer *script)
{
    const ssize_t size = write(shell->script, script->data, script->size);

    if (size >= 0 || errno != EAGAIN)
        buffer_consume(script, size < 0 ? script->size : (size_t)size);
}

static void add_new(struct strings *kept, const struct strings *sentences)
{
    enum {
        KEPT = 100
    };

    for (size_t i = 0; i < sentences->count && kept->count < KEPT; i++)
        if (!strings_contain(kept, sentences->items[i]))
            strings_add(kept, sentences->items[i]);
}

static void add_news(struct turn *turn, const struct command_result *news)
{
    add_new(&turn->denials, &news->denials);
    add_new(&turn->errors, &news->errors);
}

static void take_denials(const struct shell *shell, struct turn *turn,
                         const struct call_result *finished)
{
    cleanup(command_result_free) struct command_result news = {0};
    struct error ignored;

    command_take_denials(shell->request, shell->id, shell->handle.number, finished, &news,
                         &ignored);
    add_news(turn, &news);
}

static enum turn_end take_turn(struct shell *shell, struct turn *turn, uint64_t timeout, int cancel)
{
    const uint64_t start = clock_boot();

    for (uint64_t heartbeat = 0; turn->status_size < STATUS_DIGITS;) {
        struct pollfd fds[] = {
            {cancel, POLLIN, 0},
            {shell->output, POLLIN, 0},
            {shell->status, POLLIN, 0},
            {turn->script.size ? shell->script : -1, POLLOUT, 0},
            {shell->handle.socket, POLLIN, 0},
        };
        const uint64_t now = clock_boot();
        if (timeout && now - start >= timeout)
            return TURN_TIMED_OUT;
        if (now >= heartbeat) {
            take_denials(shell, turn, NULL);
            heartbeat = now + HEARTBEAT_MS * NS_PER_MS;
        }
        if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), HEARTBEAT_MS)) < 0 || fds[0].revents)
            return TURN_CANCELLED;
        if (fds[1].revents)
            read_output(shell);
        if (fds[3].revents)
            write_script(shell, &turn->script);
        if (fds[2].revents)
            turn->status_size += read_some(&shell->status, turn->status + turn->status_size,
                                           STATUS_DIGITS - turn->status_size);
        else if (fds[4].revents)
            return TURN_SHELL_ENDED;
    }
    return TURN_FINISHED;
}

static void compose(struct buffer *script, const char *command)
{
    buffer_puts(script, "\\builtin eval -- '");
    for (const char *next = command; *next; next++)
        if (*next == '\'')
            buffer_puts(script, "'\\''");
        else
            buffer_add(script, next, 1);
    buffer_puts(script, EPILOGUE);
}

static void tell_end(const struct shell *shell, struct turn *turn, struct reply *reply)
{
    cleanup(command_result_free) struct command_result result = {0};
    struct error err;

    if (command_wait(&shell->handle, &result, &err) < 0) {
        reply_fail(reply, "%s", err.text);
        return;
    }
    add_news(turn, &result);
    if (result.outcome.ending == ENDING_UNDECLARED || result.outcome.ending == ENDING_MISSING)
        reply_fail(reply, "this tool needs bash; the user can add `include: [shell]` to the "
                          "policy");
    else
        reply_note(reply, "the shell exited with status %d. " LOSS, result.status);
    reply->is_error |= result.status != 0;
}

static void tell_time_out(uint64_t timeout, struct reply *reply)
{
    char text[QUANTITY_TEXT_SIZE];

    reply_fail(reply,
               "the command timed out after %s, and was killed with the shell. " LOSS
               " Start long work in the background, with its output in a file.",
               quantity_format_duration(timeout, text));
}

enum shell_state shell_run(struct shell *shell, const char *command, uint64_t timeout, int cancel,
                           struct reply *reply)
{
    cleanup(turn_free) struct turn turn = {0};

    compose(&turn.script, command);
    if (turn.script.failed) {
        reply_fail(reply, "out of memory");
        return SHELL_READY;
    }

    const enum turn_end end = take_turn(shell, &turn, timeout, cancel);
    if (end == TURN_CANCELLED)
        return SHELL_ABANDONED;
    drain_output(shell);
    transcript_take(&shell->transcript, &reply->text);

    const long status = strtol(turn.status, NULL, 10);
    take_denials(shell, &turn,
                 &(struct call_result){.status = (int32_t)status,
                                       .has_status = end == TURN_FINISHED,
                                       .timed_out = end == TURN_TIMED_OUT});
    if (end == TURN_SHELL_ENDED)
        tell_end(shell, &turn, reply);
    else if (end == TURN_TIMED_OUT)
        tell_time_out(timeout, reply);
    else if (status != 0)
        reply_fail(reply, "exit status %ld", status);
    for (size_t i = 0; i < turn.errors.count; i++)
        reply_note(reply, "%s", turn.errors.items[i]);
    reply_denials(reply, &turn.denials);
    return end == TURN_FINISHED ? SHELL_READY : SHELL_ENDED;
}
