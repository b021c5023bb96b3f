/* A session's changes belong to the command's user, and lie in `private/changes` of its lasting
 * directory or of its scratch. Only root can enter `private`. The user gets a mount of that one
 * directory, on which no link is followed and no program or device works. So nothing of another
 * user's can be moved in for root to read or remove, and what an overlay has copied there, set-id
 * bits and capabilities included, cannot be moved out. */
#pragma once

#include "monitor/operation.h"

#define PRIVATE_DIRECTORY "private"

/* The mounts that are lent out: of the changes that were opened last, of the held session's, and of
 * a copy that is being made. A new mount replaces the last of its kind. */
enum loan {
    LOAN_OPENED,
    LOAN_HELD,
    LOAN_COPY,
    LOAN_COUNT
};

/* Opens `private` in `parent`, after making it if `make`. Returns the descriptor. */
int changes_open_private(int parent, bool make);
/* Opens the changes in `parent`. If an earlier cordon left them under `old_name`, they are moved
 * first. If they still belong to root, they are given to `heir`, unless that is NULL. Returns the
 * descriptor, which must never leave the monitor. */
int changes_open_in(int parent, const char *old_name, const struct caller *heir);
/* Makes a mount of `directory`, keeps it as `loan`, and puts a descriptor of its root in the
 * reply. */
int changes_lend(const struct operation_call *call, enum loan loan, int directory,
                 struct error *err);
/* The mount that is kept as `loan`, or -1. The caller must not close it. */
int changes_loan(enum loan loan);
/* -EPERM unless the request's first descriptor is on a lent mount, or the asker is root's own
 * command. */
int changes_check_lent(const struct operation_call *call, struct error *err);
void changes_end_loans(void);
/* For a member's monitor, as it ends: makes read-only every mount that the member's own processes
 * got, so that nothing is written later which users.disk would not count. */
void changes_take_back(const struct places *places);

/* The operations (protocol/workspace.h). */
int changes_serve_open(const struct operation_call *call, struct error *err);
int changes_serve_has_unapplied(const struct operation_call *call, struct error *err);
int changes_serve_open_entry(const struct operation_call *call, struct error *err);
int changes_serve_read_marks(const struct operation_call *call, struct error *err);
int changes_serve_read_origin(const struct operation_call *call, struct error *err);
int changes_serve_set_mark(const struct operation_call *call, struct error *err);
int changes_serve_link_in(const struct operation_call *call, struct error *err);
int changes_serve_link_out(const struct operation_call *call, struct error *err);
