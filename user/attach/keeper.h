/* A container's supervisor. Only keeper*.c see this. */
#pragma once

#include "attach/exec_gate.h"
#include "attach/name_files.h"
#include "attach/options.h"
#include "attach/state.h"
#include "attach/target_secrets.h"
#include "store/background.h"
#include "walls/control.h"

struct keeper {
    struct walls walls;
    struct session_result result; /* its notes are for whoever started the keeper */
    struct control control;
    struct claim stored; /* the real live directory, which holds the attach state */
    struct attach_state state;
    struct attach_order order; /* a resumed keeper's */
    struct cgroup_group group;
    struct site site;
    struct target_secrets *secrets;
    struct name_files *name_files;
    struct exec_gate *gate; /* NULL but on the fanotify engine */
    struct watch signals;
    struct watch population;
    struct timer second_look;
    bool secrets_left; /* an earlier keeper's credentials could not be taken over */
};

/* Walls a new target. */
int keeper_start(struct keeper *keeper, const struct target_options *options, struct error *err);
/* Takes over from a keeper that died. -EALREADY if the session needs no new keeper. */
int keeper_resume(struct keeper *keeper, const struct places *places, const char *id,
                  struct error *err);
/* Claims a session whose keeper died, to end it. `keeper->site` stays closed if the container is
 * gone. -EBUSY if it has a keeper, and -ENOENT if it has ended. */
int keeper_adopt_leftovers(struct keeper *keeper, const struct places *places, const char *id,
                           struct error *err);
