/* What the keys of `cordon top` do. Each change is first spelled out in the last row, where it
 * stays as it is while the rest of the screen moves, and is made only on Enter. */
#pragma once

#include "top/display.h"

struct prompt;

/* Set the first three members, and zero the rest. */
struct keys {
    struct board *board;
    struct display *display;
    int launcher;

    const struct prompt *prompt; /* that is open, or NULL */
    struct display_row subject;  /* that was selected when it opened */
    struct buffer typed;
};

/* Returns false for the key that leaves. */
bool keys_press(struct keys *keys, int key);
void keys_free(struct keys *keys);
