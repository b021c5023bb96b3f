#include "top/keys.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/word.h"
#include "top/launcher.h"
#include "top/screen.h"
#include "walls/control_client.h"
#include "walls/grant_offer.h"

#include <signal.h>
#include <stdarg.h>
#include <string.h>

enum {
    ESCAPE = 033,
    KILL_LINE = 'U' - '@',
    PAGE_ROWS = 10,
};

struct prompt {
    const char *before; /* the session's name */
    const char *after;
    bool takes_text;
    void (*accept)(struct keys *keys);
};

__attribute__((format(printf, 2, 3))) static void say(struct keys *keys, const char *format, ...)
{
    struct error text;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text.text, sizeof(text.text), format, arguments);
    va_end(arguments);
    buffer_free(&keys->display->footer);
    buffer_puts(&keys->display->footer, text.text);
}

static void change_rules(struct keys *keys, enum grant_kind kind, const char *done)
{
    struct grant_order order = {.kind = kind};
    struct error err;

    snprintf(order.text, sizeof(order.text), "%s", buffer_text(&keys->typed));
    if (control_grant(keys->board->request, keys->subject.id, &order, &err) != 0)
        say(keys, "%s", err.text);
    else
        say(keys, "%s %s until the session ends.", done, order.text);
}

static void allow(struct keys *keys)
{
    change_rules(keys, buffer_text(&keys->typed)[0] == '/' ? GRANT_ALLOW_EXEC : GRANT_ALLOW_NET,
                 "Allowed");
}

static void deny(struct keys *keys)
{
    change_rules(keys, GRANT_DENY_NET, "Denied");
}

/* The verb has the terminal meanwhile, and Ctrl-C is for it alone. */
static void run_verb(struct keys *keys, enum launcher_verb verb)
{
    struct sigaction before;
    struct error err;
    char line[256];

    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    screen_leave();
    if (launcher_run(keys->launcher, verb, keys->subject.id, &err) < 0)
        say(keys, "%s", err.text);
    fputs("Press Enter to go back. ", stdout);
    fflush(stdout);
    TEMP_FAILURE_RETRY(read(STDIN_FILENO, line, sizeof(line)));
    sigaction(SIGINT, &before, NULL);
    screen_show();
}

static void stop(struct keys *keys)
{
    run_verb(keys, LAUNCHER_STOP);
}

static const struct prompt filter_prompt = {"Filter", ": ", true, NULL};
static const struct prompt allow_prompt = {"Allow ", " this destination or path: ", true, allow};
static const struct prompt deny_prompt = {"Deny ", " this destination, for good: ", true, deny};
static const struct prompt stop_prompt = {"Stop ", "? Enter does, and Esc does not.", false, stop};

static void show_prompt(struct keys *keys)
{
    const struct prompt *prompt = keys->prompt;

    say(keys, "%s%.20s%s%s%s", prompt->before,
        prompt == &filter_prompt ? "" : display_title(keys->subject.start, keys->subject.id),
        prompt->after, buffer_text(&keys->typed), prompt->takes_text ? "_" : "");
}

static void open_prompt(struct keys *keys, const struct prompt *prompt, const char *text)
{
    buffer_free(&keys->typed);
    buffer_puts(&keys->typed, text);
    keys->prompt = prompt;
    show_prompt(keys);
    /* The session chose that text, and could push its end out of sight. */
    if (prompt != &filter_prompt && *text &&
        keys->display->footer.size > (size_t)screen_columns()) {
        keys->prompt = NULL;
        say(keys, "That rule is too long to show here; use `cordon allow` or `cordon deny`.");
    }
}

static void type(struct keys *keys, int key)
{
    struct buffer *typed = &keys->typed;

    if (key == KILL_LINE)
        buffer_free(typed);
    if (key >= ' ' && typed->size < GRANT_TEXT_SIZE - 1)
        buffer_add(typed, &(char){(char)key}, 1);
    for (bool whole = key != SCREEN_BACKSPACE; !whole && typed->size > 0;) {
        whole = (typed->data[--typed->size] & 0xc0) != 0x80;
        typed->data[typed->size] = '\0';
    }
}

static void answer(struct keys *keys, int key)
{
    const struct prompt *prompt = keys->prompt;

    if (prompt->takes_text)
        type(keys, key == ESCAPE ? KILL_LINE : key);
    if (prompt == &filter_prompt) {
        buffer_free(&keys->display->filter);
        buffer_puts(&keys->display->filter, buffer_text(&keys->typed));
    }
    if (key != '\n' && key != ESCAPE) {
        show_prompt(keys);
        return;
    }
    keys->prompt = NULL;
    if (key == '\n' && prompt->accept && (keys->typed.size > 0 || !prompt->takes_text))
        prompt->accept(keys);
}

static void offer_allow(struct keys *keys)
{
    struct grant_order order;

    open_prompt(keys, &allow_prompt,
                keys->subject.line && grant_offer(keys->subject.line, &order) ? order.text : "");
}

static void decline(struct keys *keys)
{
    for (size_t i = 0; i < keys->board->question_count; i++) {
        struct board_question *question = &keys->board->questions[i];

        if (question->denial.line != keys->subject.line)
            continue;
        question->declined = true;
        control_decline(keys->board->request, keys->subject.id, &question->order);
    }
    say(keys, "It stays denied.");
}

static void offer_deny(struct keys *keys)
{
    const json_t *line = keys->subject.line;
    const char *host =
        *line_text(line, "host") ? line_text(line, "host") : line_text(line, "address");

    if (keys->display->focus == PANE_WAITING)
        decline(keys);
    else
        open_prompt(keys, &deny_prompt, host);
}

static void act_on_row(struct keys *keys, int key)
{
    const struct display_row *row = &keys->display->selected;

    display_row_set(&keys->subject, row->id, row->start, row->line);
    if (!row->id[0])
        say(keys, "No session is selected.");
    else if (key == 'a')
        offer_allow(keys);
    else if (key == 'd')
        offer_deny(keys);
    else if (key == 's')
        open_prompt(keys, &stop_prompt, "");
    else
        run_verb(keys, LAUNCHER_DIFF);
}

bool keys_press(struct keys *keys, int key)
{
    struct display *display = keys->display;

    if (key == SCREEN_HANG_UP || (key == 'q' && !keys->prompt))
        return false;
    if (key == SCREEN_OTHER)
        return true;
    buffer_free(&display->footer);
    if (keys->prompt)
        answer(keys, key);
    else if (key == SCREEN_UP || key == 'k' || key == SCREEN_PAGE_UP)
        display->move = key == SCREEN_PAGE_UP ? -PAGE_ROWS : -1;
    else if (key == SCREEN_DOWN || key == 'j' || key == SCREEN_PAGE_DOWN)
        display->move = key == SCREEN_PAGE_DOWN ? PAGE_ROWS : 1;
    else if (key == '\t')
        display_next_pane(display, keys->board);
    else if (key == 'v')
        display->denials_only = !display->denials_only;
    else if (key == '/')
        open_prompt(keys, &filter_prompt, buffer_text(&display->filter));
    else if (key == ESCAPE)
        buffer_free(&display->filter);
    else if (key > 0 && strchr("adsc", key))
        act_on_row(keys, key);
    return true;
}

void keys_free(struct keys *keys)
{
    display_row_set(&keys->subject, "", NULL, NULL);
    buffer_free(&keys->typed);
    closep(&keys->launcher);
}
