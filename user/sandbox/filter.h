/* The seccomp filter; tools/seccomp-compile.c says what is in it. */
#pragma once

enum filter_option {
    FILTER_NOTIFY_EXEC = 1 << 0,
    FILTER_NOTIFY_MEMFD = 1 << 1,
    FILTER_NO_UNIX = 1 << 2,     /* where the kernel cannot close the host's unix sockets */
    FILTER_NO_SET_ID = 1 << 3,   /* where writes reach the host */
    FILTER_NOTIFY_CODE = 1 << 4, /* these two are for refusals.h */
    FILTER_NOTIFY_WRITES = 1 << 5,
    FILTER_VARIANTS = 1 << 6,
};

/* Installs the filter for good. The calls that it stops arrive on `*listener`, which the caller
 * closes. */
int filter_install(unsigned options, int *listener);
