/* Gives a session that may run git the caller's identity, ignore rules and other harmless settings,
 * as the system's settings, so that `git config --global` still works inside. The caller's git
 * lists them, since which ones hold depends on includes and on the repository. */
#pragma once

#include "walls/walls.h"
#include "workspace/git.h"

struct git_settings {
    bool wanted;
    struct git_job job;
};

/* The next two need the caller's rights. `settings` starts zeroed. */
int git_settings_begin(struct git_settings *settings, const struct walls *walls, struct error *err);
/* Adds to the resolution's substitutes and variables. What the user must know goes to `messages`.
 */
int git_settings_finish(struct git_settings *settings, struct walls *walls,
                        struct strings *messages, struct error *err);
/* Waits for a git that git_settings_finish() did not. */
void git_settings_close(struct git_settings *settings);
