/* The built-ins (sandbox/builtin.h) that serve `cordon api`. Each takes its words.
 *
 *   get PATH                its entry, and then the regular file itself
 *   put PATH                pieces from stdin become the file. Each follows its size as a uint32_t,
 *                           and a size of 0 ends them; without that the file stays as it was
 *   stat PATH               its entry
 *   entries PATH DEPTH      an entry for all that lies up to so many levels below
 *   mkdir PATH, move FROM TO, remove PATH
 *   watch PATH [recursive]  an empty entry once it watches, and then one for each event
 *
 * `put`, `mkdir` and `move` make the directories on the way, and print the new entry. Before that
 * `put` prints its draft's, for the caller to remove if `put` is killed. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    FILE_ENTRIES_MAX = 100000
};

/* Its absolute path follows, and then a link's target; neither ends in a NUL. */
struct file_entry {
    uint64_t size;
    int64_t modified; /* in seconds */
    uint32_t mode;    /* 0 if it is gone; a link that leads somewhere has its target's */
    uint32_t uid;
    uint32_t gid;
    uint32_t event; /* inotify's mask, from `watch` */
    uint16_t path_size;
    uint16_t target_size;
    uint32_t name_start; /* from `watch`: where the path leaves the watched directory */
};

int builtin_get(char *const *words, struct error *err);
int builtin_put(char *const *words, struct error *err);
int builtin_stat(char *const *words, struct error *err);
int builtin_entries(char *const *words, struct error *err);
int builtin_mkdir(char *const *words, struct error *err);
int builtin_move(char *const *words, struct error *err);
int builtin_remove(char *const *words, struct error *err);

/* For `watch`. The path must be absolute. */
int builtin_print_entry(const char *path, uint32_t event, size_t name_start);
int builtin_make_absolute(const char *given, char *out);
