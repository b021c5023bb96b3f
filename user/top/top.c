#include "top/top.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "protocol/leave_root.h"
#include "sink/follow.h"
#include "top/keys.h"
#include "top/launcher.h"
#include "top/screen.h"

#include <poll.h>

enum {
    FRAME_MS = 200,          /* between two pictures, unless a key is pressed */
    RECENT_BYTES = 64 << 10, /* of each record that is there at the start */
};

struct top {
    struct board board;
    struct display display;
    struct keys keys;
    uint64_t drawn; /* on clock_boot() */
};

static void top_freep(struct top **top)
{
    if (!*top)
        return;
    keys_free(&(*top)->keys);
    display_free(&(*top)->display);
    board_free(&(*top)->board);
    free(*top);
}

static int on_begin(void *context, const char *id, json_t *start, struct error *err)
{
    return board_begin(&((struct top *)context)->board, id, start, err);
}

static int on_line(void *context, const char *id, const struct reader_line *line, struct error *err)
{
    (void)err;
    board_take(&((struct top *)context)->board, id, line->object);
    return 0;
}

static void on_end(void *context, const char *id)
{
    board_end(&((struct top *)context)->board, id);
}

static void on_news(void *context, const char *text, bool missed)
{
    struct top *top = context;

    (void)missed;
    if (top->display.footer.size == 0)
        buffer_puts(&top->display.footer, text);
}

/* A key acts on the picture that was last drawn, so each is followed by a new one. */
static int on_idle(void *context, struct error *err)
{
    struct top *top = context;
    const uint64_t waited = (clock_boot() - top->drawn) / NS_PER_MS;

    (void)err;
    if (waited < FRAME_MS)
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, FRAME_MS - (int)waited);
    for (int key = screen_key();; key = screen_key()) {
        if (key != SCREEN_NO_KEY && !keys_press(&top->keys, key))
            return 1;
        display_draw(&top->display, &top->board);
        top->drawn = clock_boot();
        if (key == SCREEN_NO_KEY)
            return 0;
    }
}

int top_run(const struct request *request, const struct who *who, struct error *err)
{
    const char *no_colour = request_getenv(request, "NO_COLOR") ?: "";
    cleanup(top_freep) struct top *top = calloc(1, sizeof(*top));
    const struct follow follow = {
        .request = request,
        .powers = POWER_GRANT,
        .who = who,
        .recent = RECENT_BYTES,
        .output = STDOUT_FILENO,
        .wakes_on_input = true,
        .context = top,
        .begin = on_begin,
        .line = on_line,
        .end = on_end,
        .idle = on_idle,
        .say = on_news,
    };

    if (!top)
        return error_memory(err);
    top->board.request = request;
    top->keys = (struct keys){
        .board = &top->board, .display = &top->display, .launcher = launcher_open(err)};

    int rc = top->keys.launcher < 0 ? top->keys.launcher : screen_open(!*no_colour, err);
    if (rc < 0)
        return rc;
    rc = follow_live(&follow, NULL, err);
    screen_leave();
    return rc;
}
