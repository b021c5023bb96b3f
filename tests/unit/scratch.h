/* A throw-away directory for each test, laid out as cordon's places, and seeded random numbers. */
#pragma once

#include "base/cleanup.h"
#include "base/file.h"
#include "base/request.h"
#include "base/tree.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

struct scratch {
    char path[32];
    int fd;
    char run[PATH_MAX];
    char lib[PATH_MAX];
    struct places places;
    struct error err;
};

static inline int scratch_setup(void **state)
{
    struct scratch *scratch = calloc(1, sizeof(*scratch));

    *state = scratch;
    if (!scratch)
        return -1;
    *scratch = (struct scratch){.path = "/tmp/cordon-unit-XXXXXX"};
    if (!mkdtemp(scratch->path))
        return -1;
    scratch->fd = open(scratch->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    path_format(scratch->run, "%s/run", scratch->path);
    path_format(scratch->lib, "%s/lib", scratch->path);
    scratch->places = (struct places){.run = scratch->run, .lib = scratch->lib};
    return scratch->fd < 0 ? -1 : 0;
}

static inline int scratch_teardown(void **state)
{
    cleanup_free struct scratch *scratch = *state;

    closep(&scratch->fd);
    return tree_remove(AT_FDCWD, scratch->path);
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

static inline size_t scratch_count(const struct scratch *scratch, const char *directory)
{
    cleanup(strings_free) struct strings names = {0};

    assert_int_equal(tree_list(scratch->fd, directory, &names), 0);
    return names.count;
}

static inline unsigned below(unsigned *seed, unsigned bound)
{
    return (unsigned)rand_r(seed) % bound;
}

/* Random bytes, rich in those that mean something to JSON, UTF-8, a shell or a terminal. */
static inline const char *awkward_text(unsigned *seed, char *out, size_t capacity)
{
    static const char special[] = "\"'\\\n\r\x1b$`;&|*! \x7f\xc2\x9b\xe2\x80\xae\xed\xa0\xf4\x90";
    const size_t size = below(seed, (unsigned)capacity);

    for (size_t i = 0; i < size; i++)
        out[i] = below(seed, 2) ? special[below(seed, sizeof(special) - 1)]
                                : (char)(1 + below(seed, 255));
    out[size] = '\0';
    return out;
}

static inline void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in \"%s\"", part, text);
}
