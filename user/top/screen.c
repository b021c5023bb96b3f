#include "top/screen.h"

#include "base/cleanup.h"
#include "base/library.h"
#include "base/text.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <wchar.h>

/* clang-format off */
#define CURSES_FUNCTIONS(X)                                                                        \
    X(newterm) X(endwin) X(cbreak) X(noecho) X(curs_set) X(set_escdelay) X(newwin) X(keypad)       \
    X(nodelay) X(wgetch) X(getmaxy) X(getmaxx) X(werase) X(wattrset) X(wmove) X(waddnstr)          \
    X(whline) X(wrefresh) X(start_color) X(use_default_colors) X(init_pair) X(tigetstr)
/* clang-format on */

enum {
    ESCAPE_MS = 50, /* an Escape that nothing follows for this long is the key itself */
    PAIR_SHIFT = 8, /* as COLOR_PAIR() */
};

static struct curses {
    CURSES_FUNCTIONS(LIBRARY_MEMBER)
} curses;
static WINDOW *window;
static bool has_colours;

int screen_open(bool coloured, struct error *err)
{
    struct curses *const out = &curses;
    const struct library_symbol symbols[] = {CURSES_FUNCTIONS(LIBRARY_SYMBOL)};
    const int rc = library_load("libncursesw.so.6", symbols, ARRAY_SIZE(symbols), err);

    if (rc < 0)
        return rc;
    setlocale(LC_CTYPE, "");
    if (!curses.newterm(NULL, stdout, stdin))
        return error_set(err, ENOTTY, "this terminal is unknown; set TERM, for example to xterm");
    if (!curses.tigetstr("cup") || !(window = curses.newwin(0, 0, 0, 0))) {
        curses.endwin();
        return error_set(err, ENOTTY,
                         "this terminal cannot move its cursor; use `cordon events -f`");
    }
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.set_escdelay(ESCAPE_MS);
    curses.keypad(window, true);
    curses.nodelay(window, true);
    has_colours = coloured && curses.start_color() == OK && curses.use_default_colors() == OK &&
                  curses.init_pair(STYLE_DENIED, COLOR_RED, -1) == OK &&
                  curses.init_pair(STYLE_WAITING, COLOR_YELLOW, -1) == OK;
    return 0;
}

void screen_leave(void)
{
    curses.endwin();
}

int screen_rows(void)
{
    return curses.getmaxy(window);
}

int screen_columns(void)
{
    return curses.getmaxx(window);
}

int screen_key(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    const int key = curses.wgetch(window);

    switch (key) {
    case ERR:
        return poll(&input, 1, 0) > 0 && input.revents != POLLIN ? SCREEN_HANG_UP : SCREEN_NO_KEY;
    case KEY_UP:
        return SCREEN_UP;
    case KEY_DOWN:
        return SCREEN_DOWN;
    case KEY_PPAGE:
        return SCREEN_PAGE_UP;
    case KEY_NPAGE:
        return SCREEN_PAGE_DOWN;
    case KEY_BACKSPACE:
    case '\b':
    case '\x7f':
        return SCREEN_BACKSPACE;
    case KEY_ENTER:
    case '\r':
        return '\n';
    default:
        return key < KEY_MIN ? key : SCREEN_OTHER;
    }
}

void screen_clear(void)
{
    curses.werase(window);
}

static attr_t attributes_of(enum style style)
{
    if (style == STYLE_PLAIN)
        return A_NORMAL;
    if (style == STYLE_SELECTED)
        return A_REVERSE;
    return style != STYLE_HEADING && has_colours ? (attr_t)style << PAIR_SHIFT : A_BOLD;
}

/* Appends what fits in `width` columns, with ? for what the locale cannot show. Returns the columns
 * that it takes. */
static int fit(struct buffer *out, const char *text, int width)
{
    int used = 0;

    while (*text) {
        uint32_t point = 0;
        const size_t size = text_decode(text, &point) ?: 1;
        const int columns = point < 0x80 ? 1 : MB_CUR_MAX > 1 ? wcwidth((wchar_t)point) : -1;

        if (used + (columns > 0 ? columns : 1) > width)
            break;
        buffer_add(out, columns > 0 ? text : "?", columns > 0 ? size : 1);
        used += columns > 0 ? columns : 1;
        text += size;
    }
    return used;
}

void screen_put(int row, int column, int width, enum style style, const char *text)
{
    cleanup(buffer_free) struct buffer printable = {0};
    cleanup(buffer_free) struct buffer shown = {0};
    const int room = screen_columns() - column;
    const int columns = abs(width) < room ? abs(width) : room;

    if (columns <= 0 || curses.wmove(window, row, column) != OK)
        return;
    text_add_printable(&printable, text);

    const int used = fit(&shown, buffer_text(&printable), columns);
    curses.wattrset(window, (int)attributes_of(style));
    curses.whline(window, ' ' | attributes_of(style), columns);
    curses.wmove(window, row, width < 0 ? column + columns - used : column);
    curses.waddnstr(window, buffer_text(&shown), (int)shown.size);
}

void screen_show(void)
{
    curses.wrefresh(window);
}
