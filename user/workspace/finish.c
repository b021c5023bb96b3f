#include "workspace/workspace.h"

#include "base/cleanup.h"
#include "workspace/notes.h"

int workspace_finish(int scratch, int kept, const char *session, struct strings *messages,
                     struct error *err)
{
    cleanup(notes_free) struct notes notes = {0};
    const int rc = notes_read(scratch, &notes, err);

    (void)kept;
    (void)session;
    if (rc < 0 || notes.mode != WORKSPACE_DISPOSABLE)
        return rc == -ENOENT ? 0 : rc;
    return strings_add(messages, "changes to the workspace are not kept yet");
}

int workspace_path_of(int kept, char **path, struct error *err)
{
    (void)kept;
    *path = NULL;
    return error_set(err, ENOENT, "that session left no changes");
}
