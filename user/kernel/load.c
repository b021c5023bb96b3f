#include "kernel/load.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <bpf/libbpf.h>

#include <guard.skel.h>
#include <network.skel.h>

enum {
    KERNEL_ENOTSUPP = 524
}; /* the kernel's own, which reaches callers of bpf() */

static void object_closep(struct bpf_object **object)
{
    bpf_object__close(*object);
}

static int open_object(const void *bytes, size_t size, struct bpf_object **out, struct error *err)
{
    /* It would write pages to stderr. To see why a program is refused, load it with bpftool. */
    libbpf_set_print(NULL);
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_set(err, ENOENT,
                         "this kernel has no BTF (/sys/kernel/btf/vmlinux is missing), which the "
                         "BPF programs need; boot one built with CONFIG_DEBUG_INFO_BTF=y");
    *out = bpf_object__open_mem(bytes, size, NULL);
    return *out ? 0 : error_errno(err, "cannot read the embedded BPF programs");
}

static int pin_program(struct bpf_program *program, const char *path)
{
    if (bpf_program__type(program) != BPF_PROG_TYPE_LSM)
        return bpf_program__pin(program, path);

    struct bpf_link *link = bpf_program__attach(program);
    if (!link)
        return -errno;
    const int rc = bpf_link__pin(link, path);
    bpf_link__destroy(link);
    return rc;
}

static int load_and_pin(struct bpf_object *object, const char *directory)
{
    struct bpf_program *program;
    struct bpf_map *map;
    char path[PATH_MAX];
    int rc = bpf_object__load(object);

    bpf_object__for_each_map(map, object) {
        if (rc == 0 && !bpf_map__is_internal(map))
            rc = path_format(path, "%s/%s", directory, bpf_map__name(map))
                     ?: bpf_map__pin(map, path);
    }
    bpf_object__for_each_program(program, object) {
        if (rc == 0)
            rc = path_format(path, "%s/%s", directory, bpf_program__name(program))
                     ?: pin_program(program, path);
    }
    return rc;
}

int load_network(const char *directory, struct error *err)
{
    cleanup(object_closep) struct bpf_object *object = NULL;
    size_t size;
    const void *bytes = network_bpf__elf_bytes(&size);
    int rc = open_object(bytes, size, &object, err);

    if (rc < 0)
        return rc;
    rc = load_and_pin(object, directory);
    if (rc < 0)
        return error_code(err, rc,
                          "the kernel refuses the network programs, which need Linux 6.1 or "
                          "later with CONFIG_CGROUP_BPF, and root outside any container");
    return 0;
}

static int share_map(struct bpf_object *object, const char *name, int fd)
{
    struct bpf_map *map = bpf_object__find_map_by_name(object, name);

    return map ? bpf_map__reuse_fd(map, fd) : -ENOENT;
}

int load_guard(const char *directory, const struct kernel *kernel, struct error *err)
{
    cleanup(object_closep) struct bpf_object *object = NULL;
    size_t size;
    const void *bytes = guard_bpf__elf_bytes(&size);
    int rc = open_object(bytes, size, &object, err);

    if (rc < 0)
        return rc;
    rc = share_map(object, "rings", kernel->maps[MAP_RINGS]);
    rc = rc ?: share_map(object, "losses", kernel->maps[MAP_LOSSES]);
    rc = rc ?: share_map(object, "losses_told", kernel->maps[MAP_LOSSES_TOLD]);
    rc = rc ?: share_map(object, "repeats", kernel->maps[MAP_REPEATS]);
    rc = rc ?: load_and_pin(object, directory);
    if (rc == 0)
        return 0;
    if (rc == -KERNEL_ENOTSUPP)
        rc = -EOPNOTSUPP;
    error_code(err, rc, "the kernel refuses BPF LSM programs");
    /* A shortage passes, and must not choose the engine for every later session. */
    const bool shortage = rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE || rc == -EAGAIN;
    return shortage ? rc : -EOPNOTSUPP;
}
