/* Commands that need no program: what the editor and `cordon cp` do to a session's files. They run
 * inside every wall, in a process that never execs and so still holds init's memory.
 *
 *   read PATH               a regular file, to stdout
 *   write PATH SIZE         SIZE bytes of stdin become the file, or it stays as it was
 *   unlink PATH             removes anything but a directory
 *   list PATH               what lies up to two levels below, one to a line
 *   pack PATH [follow]      a tree stream (base/tree_stream.h), to stdout
 *   unpack PATH NAME        a tree stream, from stdin
 *
 * builtin_files.h and builtin_streams.h have those of `cordon api`. */
#pragma once

enum {
    BUILTIN_FILE_MAX = 16 << 20, /* for read and write */
    BUILTIN_LIST_MAX = 1000,     /* lines; one more says that there are others */
};

/* Returns the exit status: 0, or an errno, with a sentence on stderr. The process must not be
 * dumpable at any time after it has taken the session's user. It closes all but its stdio. */
int builtin_run(char *const *argv);
