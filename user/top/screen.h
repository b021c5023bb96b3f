/* The terminal, through ncurses, which is loaded when first needed. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_DENIED,
    STYLE_WAITING,
    STYLE_SELECTED,
};

/* Any other key is its byte. */
enum screen_key {
    SCREEN_NO_KEY = -1,
    SCREEN_HANG_UP = -2,
    SCREEN_UP = -3,
    SCREEN_DOWN = -4,
    SCREEN_PAGE_UP = -5,
    SCREEN_PAGE_DOWN = -6,
    SCREEN_BACKSPACE = -7,
    SCREEN_OTHER = -8, /* a change of size too */
};

int screen_open(bool coloured, struct error *err);
/* Gives the terminal back, until the next screen_show(). */
void screen_leave(void);
int screen_rows(void);
int screen_columns(void);
/* Does not wait. */
int screen_key(void);

/* A picture is a screen_clear(), a screen_put() for each cell, and a screen_show(). */
void screen_clear(void);
/* Fills `width` columns with as much of `text` as fits, which may hold any bytes. A negative width
 * puts it on the right. */
void screen_put(int row, int column, int width, enum style style, const char *text);
void screen_show(void);
