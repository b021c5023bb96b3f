/* Seccomp filters for cordon's own long-lived processes. tools/seccomp-own.h lists the system calls
 * that each may make; any other fails with ENOSYS. */
#pragma once

#include "base/error.h"

enum confinement {
    CONFINE_SUPERVISOR, /* wide, since its children inherit it: git, and the tracker */
    CONFINE_TRACKER,
    CONFINE_SOCKETS,
    CONFINE_RESOLVER,
    CONFINE_BROKER, /* and the issuer: HTTP, with threads */
    CONFINE_PROXY,
    CONFINE_SINK,
    CONFINE_HOLDER,
    CONFINE_CLIENT, /* root's verbs, once they have given up root */
    CONFINE_RENDERER,
    CONFINE_PARSER, /* only memory, and the descriptors that it has */
    CONFINE_READER, /* the same, and it may look at files */
    CONFINE_TWIN,   /* the same as a parser, and it may fork */
    CONFINE_COUNT,
};

/* Installs the filter for good, on this thread and on all that it starts. Sets no_new_privs. */
int confine_process(enum confinement confinement, struct error *err);
