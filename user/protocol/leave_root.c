#include "protocol/leave_root.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/process.h"
#include "protocol/ask.h"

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
