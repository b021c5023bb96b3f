/* What `cordon top` shows of the board, and what is selected there. */
#pragma once

#include "top/board.h"

enum pane {
    PANE_SESSIONS,
    PANE_WAITING,
    PANE_FEED,
    PANE_COUNT,
};

/* A row of a pane. It holds its own references, so it stays what the user saw. */
struct display_row {
    char id[SESSION_ID_SIZE]; /* of its session; "" for no row */
    json_t *start;
    json_t *line; /* NULL in the pane of sessions */
};

/* Starts zeroed. */
struct display {
    struct buffer filter; /* text that a row's session, or its line, must hold */
    bool denials_only;
    enum pane focus;
    struct display_row selected;
    int move;                 /* rows by which the next picture moves the selection */
    size_t first[PANE_COUNT]; /* the row at the top of each pane */
    struct buffer footer;     /* a question or a result; if empty, the keys are shown */
};

void display_draw(struct display *display, struct board *board);
/* Moves the focus to the next pane. */
void display_next_pane(struct display *display, const struct board *board);
/* What to call a session: its name, or else its id. */
const char *display_title(const json_t *start, const char *id);
void display_row_set(struct display_row *row, const char *id, json_t *start, json_t *line);
void display_free(struct display *display);
