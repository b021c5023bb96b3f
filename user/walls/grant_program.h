/* Programs that are allowed while a session runs. The file is the one that the session sees now. */
#pragma once

#include "walls/grant.h"
#include "walls/walls.h"

#include <cordon/rules.h>

struct found_program;

/* Program rules that the supervisor judges itself. The functions stand in for the monitor's. */
struct own_programs {
    void *context;
    void (*find)(void *context, int fd, struct found_program *out);
    int (*allow)(void *context, struct error *err);
    int (*withdraw)(void *context, struct file_identity file, struct error *err);
};

struct grant_program {
    struct file_identity file;
    char path[PATH_MAX];
};

/*
 * Changes no rule, and returns as control_grant(). The monitor keeps the file open for
 * grant_enforce_program().
 */
int grant_check_program(const struct walls *walls, const struct grant_order *order,
                        struct grant_program *out, struct error *err);
/* Allows the program that was checked last. Returns 1 if a deny rule for a directory keeps it from
 * starting all the same. */
int grant_enforce_program(const struct walls *walls, uint32_t deadline, struct error *err);
int grant_end_program(const struct walls *walls, struct file_identity file, struct error *err);
