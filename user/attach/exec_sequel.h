#pragma once

/* What the kernel opens next, in the same exec, after a program file. */
enum exec_sequel {
    SEQUEL_NONE,
    SEQUEL_LOADER,      /* it is an ELF file that names one */
    SEQUEL_INTERPRETER, /* it is a script */
};

/* Reads the start of the file, which may hold anything. */
enum exec_sequel exec_sequel_of(int fd);
