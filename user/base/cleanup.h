/* Release by scope. A module's own type is released with cleanup(prefix_free) or, for a pointer,
 * cleanup(prefix_freep). */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define cleanup(function) __attribute__((cleanup(function)))
#define cleanup_free      cleanup(freep)
#define cleanup_close     cleanup(closep)
#define cleanup_closedir  cleanup(closedirp)
#define cleanup_fclose    cleanup(fclosep)

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes an open descriptor and marks it closed. errno is kept. */
static inline void closep(int *fd)
{
    const int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void closedirp(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

static inline void fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Moves ownership out of a variable that would otherwise be released. */
static inline int take_fd(int *fd)
{
    const int taken = *fd;

    *fd = -1;
    return taken;
}

static inline void *take_pointer(void *variable)
{
    void *taken = *(void **)variable;

    *(void **)variable = NULL;
    return taken;
}
