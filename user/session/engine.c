#include "session/engine.h"

#include "sandbox/landlock.h"

const char *engine_name(enum engine engine)
{
    return engine == ENGINE_BPF_LSM ? "bpf-lsm" : "landlock";
}

int engine_choose(enum engine_choice choice, struct kernel *kernel,
                  const struct cgroup_group *group, enum engine *out, struct error *err)
{
    const bool named = choice == ENGINE_CHOICE_BPF_LSM;

    if (choice != ENGINE_CHOICE_LANDLOCK) {
        const int rc = kernel_open_guard(kernel, group, named, err);
        *out = ENGINE_BPF_LSM;
        if (rc != -EOPNOTSUPP)
            return rc;
        if (named)
            return error_set(err, EOPNOTSUPP,
                             "%s; bpf-lsm needs CONFIG_BPF_LSM=y and `bpf` in lsm= on the kernel's "
                             "command line, and --engine landlock needs neither",
                             err->text);
    }
    *out = ENGINE_LANDLOCK;

    const int rc = landlock_check(err);
    if (rc < 0 && choice == ENGINE_CHOICE_BEST)
        return error_wrap(err, rc, "no engine can wall programs here, as BPF LSM is refused too");
    return rc < 0 ? rc : 0;
}
