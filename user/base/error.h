/* A failure is a negative errno and a sentence. The sentence gains context on the way up and is
 * printed once, by cli/, which also makes it safe for a terminal. */
#pragma once

#include <errno.h>

struct error {
    char text[1024];
};

/* Sets the sentence; returns -code. */
int error_set(struct error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets "SENTENCE: strerror" for the negative errno `rc`; returns `rc`. */
int error_code(struct error *err, int rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As error_code() for the current errno; returns -errno, never 0. */
int error_errno(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the sentence; returns `rc`. */
int error_wrap(struct error *err, int rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets "out of memory"; returns -ENOMEM. */
int error_memory(struct error *err);
