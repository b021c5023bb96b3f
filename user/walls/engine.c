#include "walls/engine.h"

#include "sandbox/landlock.h"

int engine_choose(enum engine_choice choice, struct kernel *kernel,
                  const struct cgroup_group *group, enum engine *out, struct error *err)
{
    const bool named = choice == ENGINE_CHOICE_BPF_LSM;

    if (choice != ENGINE_CHOICE_LANDLOCK) {
        const int rc = kernel_open_guard(kernel, GUARD_KIND_LSM, group, named, err);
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

int engine_choose_unix_wall(enum engine engine, struct kernel *kernel,
                            const struct cgroup_group *group, bool retry, enum unix_wall *out,
                            struct error *err)
{
    if (engine == ENGINE_BPF_LSM || landlock_walls_unix_sockets()) {
        *out = engine == ENGINE_BPF_LSM ? UNIX_WALL_BPF : UNIX_WALL_LANDLOCK;
        return 0;
    }

    const int rc = kernel_open_guard(kernel, GUARD_KIND_UNIX, group, retry, err);
    *out = rc == 0 ? UNIX_WALL_BPF : UNIX_WALL_NONE;
    return rc == -EOPNOTSUPP ? 0 : rc;
}
