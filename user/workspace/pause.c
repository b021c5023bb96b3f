#include "workspace/pause.h"

#include "base/clock.h"
#include "kernel/cgroup.h"
#include "protocol/ask.h"

/* If a process is stuck in the kernel, the session goes on. */
static int ask(uint32_t frozen)
{
    struct error ignored;
    cleanup_close int events = monitor_ask_fd(OP_PAUSE, &(struct ask){ASK_DATA(frozen)}, &ignored);
    const int rc = events < 0 ? events : frozen ? cgroup_await_frozen(events) : 0;

    if (rc == -EBUSY)
        monitor_ask(OP_PAUSE, &(struct ask){ASK_DATA((uint32_t){false})}, &ignored);
    return rc;
}

int pause_begin(struct pause *pause)
{
    const int rc = pause->began ? 0 : ask(true);

    pause->began = rc == 0;
    return rc;
}

void pause_end(struct pause *pause)
{
    const uint64_t now = clock_wall();

    if (!pause->began)
        return;
    /* So that the session's next write gives a file another ctime than it has now. */
    while (clock_wall_coarse() <= now && clock_wall() >= now)
        usleep(1000);
    ask(false);
    pause->began = false;
}

void pause_take_back(void)
{
    ask(false);
}
