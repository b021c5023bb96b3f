/* The command line of runc and crun, with the wrapper's own flags among the global ones. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A flag that was not given is NULL. One that takes no value is "" when it was. */
struct arguments {
    const char *policy;
    const char *runtime;
    const char *root;
    const char *audit;

    const char *log;
    const char *log_format;
    const char *help;
    struct strings globals; /* the real runtime's */
    char **command;         /* from the command's name on; it may be empty */

    /* of create, run and exec */
    const char *id;
    const char *bundle;
    const char *process;
    const char *preserved;
    const char *cgroup;
    const char *user;
    const char *no_new_privileges;
    struct strings capabilities;
};

int arguments_read(char **argv, struct arguments *out, struct error *err);
/* Reads the rest of a create, run or exec. It refuses a flag that it does not know, which could
 * change what starts. */
int arguments_read_command(struct arguments *arguments, struct error *err);
void arguments_free(struct arguments *arguments);
