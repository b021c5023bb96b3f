#include "protocol/leave_root.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

enum {
    OUTPUT_BYTES_MAX = 16 << 20
};

/* The child sends this before its output. */
struct outcome {
    int32_t rc;
    struct error error;
};

/* Each operation that is kept, with the power that needs it; 0 if every reader does. */
static const struct {
    enum operation operation;
    unsigned power;
} needs[] = {
    {OP_RECOVER, 0},
    {OP_FIND_SESSION, 0},
    {OP_LIST_SESSIONS, 0},
    {OP_SESSION_STATE, 0},
    {OP_OPEN_KEPT, 0},
    {OP_HAS_UNAPPLIED, 0},
    {OP_READ_FORWARDER, 0},
    {OP_MOVE_CURSOR, POWER_CURSORS},
    {OP_CHECK_ENDED, POWER_REMOVE},
    {OP_LEAVE_WAITING, POWER_REMOVE},
    {OP_REMOVE_SESSION, POWER_REMOVE},
    {OP_CHANGE_SESSION, POWER_GRANT},
    {OP_OPEN_LINE, POWER_COMMANDS},
    {OP_REACH_SESSION, POWER_COMMANDS},
    {OP_FORGET_SHELL, POWER_COMMANDS},
};

int leave_root_alone(struct error *err)
{
    const int rc = process_become(RESERVED_ID_READER) ?: process_seclude();

    return rc < 0 ? error_code(err, rc, "cannot give up root") : 0;
}

int leave_root(const struct request *request, unsigned powers, const char *session,
               struct error *err)
{
    struct narrowing narrowing = {0};

    if (geteuid() != 0)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
        narrowing.kept[needs[i].operation] = (needs[i].power & ~powers) == 0;

    /* The monitor reads this before any later request, so there is no need to wait for it. */
    int rc = monitor_start(request, err);
    if (rc < 0)
        return rc;
    rc = monitor_tell(OP_NARROW, &(struct ask){ASK_DATA(narrowing), ASK_TEXTS(session)});
    if (rc < 0)
        return error_code(err, rc, "cannot write to the monitor");
    return leave_root_alone(err) ?: confine_process(CONFINE_CLIENT, err);
}

static _Noreturn void work_apart(const struct places *places, leave_root_work *work,
                                 const void *context, int fd)
{
    struct buffer out = {0};
    struct outcome outcome = {0};

    outcome.rc = leave_root(&(struct request){.places = *places}, 0, NULL, &outcome.error)
                     ?: work(context, &out, &outcome.error);
    _exit(out.failed || file_write_all(fd, &outcome, sizeof(outcome)) < 0 ||
          file_write_all(fd, out.data, out.size) < 0);
}

int leave_root_for(const struct places *places, leave_root_work *work, const void *context,
                   struct buffer *out, struct error *err)
{
    cleanup(buffer_free) struct buffer heard = {0};
    struct outcome outcome;
    int status = -1;
    int ends[2];

    if (geteuid() != 0)
        return work(context, out, err);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    const pid_t child = spawn(&(struct spawn){SPAWN_KEEP(0, 1, 2, ends[1])});
    if (child == 0)
        work_apart(places, work, context, ends[1]);
    close(ends[1]);

    const int rc = file_read_fd(ends[0], OUTPUT_BYTES_MAX, &heard);
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (rc < 0 || status != 0 || heard.size < sizeof(outcome))
        return error_set(err, ECHILD, "the process that reads the records has failed");
    memcpy(&outcome, heard.data, sizeof(outcome));
    buffer_add(out, heard.data + sizeof(outcome), heard.size - sizeof(outcome));
    error_set(err, 0, "%.*s", (int)sizeof(outcome.error.text) - 1, outcome.error.text);
    return out->failed ? error_memory(err) : outcome.rc;
}
