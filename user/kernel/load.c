#include "kernel/load.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/library.h"

#include <bpf/libbpf.h>

#include <guard.skel.h>
#include <network.skel.h>
#include <traced.skel.h>

enum {
    KERNEL_ENOTSUPP = 524
}; /* the kernel's own, which reaches callers of bpf() */

/* clang-format off */
#define LIBBPF_FUNCTIONS(X) \
    X(bpf_link__destroy) X(bpf_link__pin) \
    X(bpf_map__is_internal) X(bpf_map__name) X(bpf_map__pin) X(bpf_map__reuse_fd) \
    X(bpf_map__autocreate) X(bpf_map__set_autocreate) X(bpf_map__type) \
    X(bpf_object__close) X(bpf_object__find_map_by_name) X(bpf_object__load) \
    X(bpf_object__next_map) X(bpf_object__next_program) X(bpf_object__open_mem) \
    X(bpf_program__attach) X(bpf_program__name) X(bpf_program__pin) X(bpf_program__type) \
    X(bpf_program__autoload) X(bpf_program__set_autoload) X(libbpf_set_print)
/* clang-format on */

_Static_assert(LIBBPF_MAJOR_VERSION == 1, "the header is that of the library that is loaded");

/* The embedded programs, and the functions of libbpf that load them. */
struct loader {
    struct bpf_object *object;
    LIBBPF_FUNCTIONS(LIBRARY_MEMBER)
};

static void loader_close(struct loader *loader)
{
    if (loader->object)
        loader->bpf_object__close(loader->object);
}

static int loader_open(const void *bytes, size_t size, struct loader *out, struct error *err)
{
    const struct library_symbol symbols[] = {LIBBPF_FUNCTIONS(LIBRARY_SYMBOL)};
    const int rc = library_load("libbpf.so.1", symbols, ARRAY_SIZE(symbols), err);

    if (rc < 0)
        return rc;
    /* libbpf would write pages to stderr. To see why a program is refused, load it with bpftool. */
    out->libbpf_set_print(NULL);
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_set(err, ENOENT,
                         "this kernel has no BTF (/sys/kernel/btf/vmlinux is missing), which the "
                         "BPF programs need; boot one built with CONFIG_DEBUG_INFO_BTF=y");
    out->object = out->bpf_object__open_mem(bytes, size, NULL);
    return out->object ? 0 : error_errno(err, "cannot read the embedded BPF programs");
}

static int pin_program(const struct loader *loader, struct bpf_program *program, const char *path)
{
    const enum bpf_prog_type type = loader->bpf_program__type(program);

    if (!loader->bpf_program__autoload(program))
        return 0;
    if (type != BPF_PROG_TYPE_LSM && type != BPF_PROG_TYPE_TRACING)
        return loader->bpf_program__pin(program, path);

    struct bpf_link *link = loader->bpf_program__attach(program);
    if (!link)
        return -errno;
    const int rc = loader->bpf_link__pin(link, path);
    loader->bpf_link__destroy(link);
    return rc;
}

static int load_and_pin(const struct loader *loader, const char *directory)
{
    struct bpf_program *program = NULL;
    struct bpf_map *map = NULL;
    char path[PATH_MAX];
    int rc = loader->bpf_object__load(loader->object);

    while (rc == 0 && (map = loader->bpf_object__next_map(loader->object, map)))
        if (!loader->bpf_map__is_internal(map) && loader->bpf_map__autocreate(map))
            rc = path_format(path, "%s/%s", directory, loader->bpf_map__name(map))
                     ?: loader->bpf_map__pin(map, path);
    while (rc == 0 && (program = loader->bpf_object__next_program(loader->object, program)))
        rc = path_format(path, "%s/%s", directory, loader->bpf_program__name(program))
                 ?: pin_program(loader, program, path);
    return rc;
}

int load_network(const char *directory, struct error *err)
{
    cleanup(loader_close) struct loader loader = {0};
    size_t size;
    const void *bytes = network_bpf__elf_bytes(&size);
    int rc = loader_open(bytes, size, &loader, err);

    if (rc < 0)
        return rc;
    rc = load_and_pin(&loader, directory);
    if (rc < 0)
        return error_code(err, rc,
                          "the kernel refuses the network programs, which need Linux 6.1 or "
                          "later with CONFIG_CGROUP_BPF, and root outside any container");
    return 0;
}

static int share_map(const struct loader *loader, const char *name, int fd)
{
    struct bpf_map *map = loader->bpf_object__find_map_by_name(loader->object, name);

    return map ? loader->bpf_map__reuse_fd(map, fd) : -ENOENT;
}

/* One object holds the LSM and the unix kind. Inode storage exists only where BPF LSM is active. */
static int choose_kind(const struct loader *loader, enum guard_kind kind)
{
    struct bpf_program *program = NULL;
    struct bpf_map *map = NULL;
    int rc = 0;

    while (rc == 0 && (program = loader->bpf_object__next_program(loader->object, program))) {
        const enum bpf_prog_type type = loader->bpf_program__type(program);
        const enum guard_kind owner =
            type == BPF_PROG_TYPE_TRACING ? GUARD_KIND_UNIX : GUARD_KIND_LSM;

        /* Both need `identify`. */
        rc = loader->bpf_program__set_autoload(program,
                                               owner == kind || type == BPF_PROG_TYPE_SYSCALL);
    }
    while (rc == 0 && (map = loader->bpf_object__next_map(loader->object, map)))
        if (loader->bpf_map__type(map) == BPF_MAP_TYPE_INODE_STORAGE)
            rc = loader->bpf_map__set_autocreate(map, kind == GUARD_KIND_LSM);
    return rc;
}

int load_guard(const char *directory, const struct kernel *kernel, enum guard_kind kind,
               struct error *err)
{
    cleanup(loader_close) struct loader loader = {0};
    size_t size;
    const void *bytes =
        (kind == GUARD_KIND_TRACED ? traced_bpf__elf_bytes : guard_bpf__elf_bytes)(&size);
    int rc = loader_open(bytes, size, &loader, err);

    if (rc < 0)
        return rc;
    rc = kind == GUARD_KIND_TRACED ? 0 : choose_kind(&loader, kind);
    rc = rc ?: share_map(&loader, "rings", kernel->maps[MAP_RINGS]);
    rc = rc ?: share_map(&loader, "losses", kernel->maps[MAP_LOSSES]);
    rc = rc ?: share_map(&loader, "losses_told", kernel->maps[MAP_LOSSES_TOLD]);
    rc = rc ?: share_map(&loader, "repeats", kernel->maps[MAP_REPEATS]);
    rc = rc ?: load_and_pin(&loader, directory);
    if (rc == 0)
        return 0;
    if (rc == -KERNEL_ENOTSUPP)
        rc = -EOPNOTSUPP;
    error_code(err, rc, "the kernel refuses BPF %s programs",
               kind == GUARD_KIND_LSM ? "LSM" : "tracing");
    /* A shortage is temporary, and must not decide the engine for every later session. */
    const bool shortage = rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE || rc == -EAGAIN;
    return shortage ? rc : -EOPNOTSUPP;
}
