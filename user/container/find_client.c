#include "container/find_client.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "credential/child.h"

#include <string.h>

enum {
    CLIENT_SECONDS = 30,
    COMPLAINT_BYTES = 200,
};

struct question {
    const char *const *argv;
    char *const *environment;
    int complaints;
};

static int execute(const void *context)
{
    const struct question *question = context;

    environ = (char **)question->environment;
    if (dup2(question->complaints, STDERR_FILENO) >= 0)
        execvp(question->argv[0], (char *const *)question->argv);
    return errno == ENOENT ? -ENOPKG : -errno;
}

int client_ask_within(const struct request *request, const char *const *argv, unsigned seconds,
                      struct buffer *output, struct error *err)
{
    cleanup_close int complaints = file_in_memory("", 0);
    const struct question question = {argv, request->environment, complaints};
    const struct child child = {.name = argv[0],
                                .who = &(struct caller){0},
                                .body = execute,
                                .context = &question,
                                .seconds = seconds};
    char complaint[COMPLAINT_BYTES] = "";

    if (complaints < 0)
        return error_code(err, complaints, "cannot run %s", argv[0]);

    const int rc = child_run(&child, output, err);
    if (rc == -ENOPKG)
        return error_set(err, ENOENT, "%s is not on the PATH", argv[0]);
    if (rc != -ENOKEY)
        return rc;
    if (pread(complaints, complaint, sizeof(complaint) - 1, 0) <= 0)
        return error_set(err, EIO, "%s failed, and gave no reason", argv[0]);
    return error_set(err, EIO, "%s failed: %.*s", argv[0], (int)strcspn(complaint, "\n"),
                     complaint);
}

int client_ask(const struct request *request, const char *const *argv, struct buffer *output,
               struct error *err)
{
    return client_ask_within(request, argv, CLIENT_SECONDS, output, err);
}
