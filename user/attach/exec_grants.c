#include "attach/exec_grants.h"

#include "base/file.h"
#include "protocol/place.h"

static void find(void *context, int fd, struct found_program *out)
{
    struct exec_grants *grants = context;
    struct stat status;
    char path[PATH_MAX];

    out->standing = PROGRAM_IS_NO_FILE;
    if (fstat(fd, &status) < 0 || file_path_of(fd, path) < 0)
        return;
    grants->found = exec_file_of(&status, EXEC_ROLE_NAMED, EXEC_RULE_NONE);

    const enum exec_finding finding =
        exec_rules_judge(grants->rules, grants->walls->policy->exec_any, &grants->found, path)
            .finding;
    /* The first member of an identity is free for any use, and is the only one wide enough. */
    out->file = (struct file_identity){.inode = status.st_dev, .number = status.st_ino};
    out->standing = finding == EXEC_DECLARED ? PROGRAM_IS_ALLOWED
                    : finding == EXEC_DENIED ? PROGRAM_IS_DENIED
                                             : PROGRAM_IS_UNDECLARED;
}

static int allow(void *context, struct error *err)
{
    struct exec_grants *grants = context;

    exec_rules_put(grants->rules, grants->found);
    return exec_rules_store(grants->rules, grants->walls->claim.live, err);
}

static int withdraw(void *context, struct file_identity file, struct error *err)
{
    struct exec_grants *grants = context;

    exec_rules_remove(grants->rules,
                      &(struct exec_file){file.inode, file.number, .role = EXEC_ROLE_NAMED});
    return exec_rules_store(grants->rules, grants->walls->claim.live, err);
}

void exec_grants_offer(struct exec_grants *grants, struct walls *walls, struct exec_rules *rules)
{
    *grants = (struct exec_grants){{grants, find, allow, withdraw}, walls, .rules = rules};
    walls->own_programs = &grants->hooks;
}
