/* A target's program rules as the keeper judges them, where no BPF program can. A file is known by
 * its device and number, and is unchanged while its size and its ctime are: no process can set
 * that time. A directory rule stands for the programs that were below it when the wall went up. */
#pragma once

#include "base/apart.h"
#include "sandbox/exec_reports.h"

#include <sys/stat.h>

enum exec_role {
    EXEC_ROLE_NAMED,  /* a rule names this file */
    EXEC_ROLE_BELOW,  /* a rule names a directory above it, which is not under files.write */
    EXEC_ROLE_DENIED, /* likewise, or the file itself */
    EXEC_ROLE_LOADER,
};

/* Its first three members are its key. */
struct exec_file {
    uint64_t device;
    uint64_t inode;
    uint32_t role;
    uint32_t rule;
    uint64_t changed; /* ctime, in nanoseconds */
    uint64_t size;
};

struct exec_directory {
    uint32_t role; /* EXEC_ROLE_NAMED covers new files too */
    uint32_t rule;
    char path[PATH_MAX];
};

struct exec_rules {
    struct buffer files;       /* struct exec_file; in order after exec_rules_store() */
    struct buffer directories; /* struct exec_directory */
};

enum {
    EXEC_RULE_NONE = INT32_MAX
};

struct exec_ruling {
    enum exec_finding finding;
    uint32_t rule; /* as it was added, or EXEC_RULE_NONE */
};

struct exec_file exec_file_of(const struct stat *status, enum exec_role role, uint32_t rule);
bool exec_file_is_same(const struct exec_file *a, const struct exec_file *b);
/* Takes the place of an entry with the same key. */
void exec_rules_put(struct exec_rules *rules, struct exec_file file);
void exec_rules_remove(struct exec_rules *rules, const struct exec_file *file);
/* `path` is free of links in `view`, where a process without privilege lists what is below it. */
int exec_rules_add_directory(struct exec_rules *rules, const struct apart_files *view,
                             const char *path, enum exec_role role, uint32_t rule,
                             struct error *err);

/* Whether it is one of the dynamic loaders, as it was when the wall went up. */
bool exec_rules_is_loader(const struct exec_rules *rules, const struct exec_file *file);
/* For a file that is started as a program. With `any`, only deny rules count. */
struct exec_ruling exec_rules_judge(const struct exec_rules *rules, bool any,
                                    const struct exec_file *file, const char *path);

/* In the keeper's own directory, for the next keeper. */
int exec_rules_store(struct exec_rules *rules, int own, struct error *err);
int exec_rules_load(struct exec_rules *rules, int own, struct error *err);
void exec_rules_free(struct exec_rules *rules);
