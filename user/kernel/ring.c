/* The ring is mapped here and not by libbpf, which does not say where its mappings are: they must
 * be kept from children, or the resolver could skip decisions before they are read. */
#include "kernel/ring.h"

#include "base/cleanup.h"

#include <bpf/bpf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    RING_BYTES = 512 * 1024
};

struct ring {
    const struct kernel *kernel;
    uint32_t session;
    int fd;
    size_t page;
    _Atomic unsigned long *consumed;
    /* A page, then the data twice over, so that no sample wraps. */
    const _Atomic unsigned long *produced;
};

static void *map_for_this_process(int fd, size_t size, int protection, size_t offset)
{
    void *mapped = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

    if (mapped != MAP_FAILED && madvise(mapped, size, MADV_DONTFORK) == 0)
        return mapped;
    if (mapped != MAP_FAILED)
        munmap(mapped, size);
    return NULL;
}

static int adopt(const struct kernel *kernel, uint32_t session, int fd, struct ring **out,
                 struct error *err)
{
    const size_t page = (size_t)getpagesize();

    if (fd < 0)
        return error_code(err, fd, "cannot open the session's ring buffer");

    cleanup(ring_freep) struct ring *ring = calloc(1, sizeof(*ring));
    if (!ring) {
        close(fd);
        return error_memory(err);
    }
    *ring = (struct ring){.kernel = kernel, .session = session, .fd = fd, .page = page};
    ring->consumed = map_for_this_process(fd, page, PROT_READ | PROT_WRITE, 0);
    ring->produced = map_for_this_process(fd, page + 2UL * RING_BYTES, PROT_READ, page);
    if (!ring->consumed || !ring->produced)
        return error_errno(err, "cannot map the session's ring buffer");
    *out = take_pointer(&ring);
    return 0;
}

/* Not bpf_map_create(), which first loads two programs to see what the kernel can do. */
static int make_map(void)
{
    union bpf_attr map;

    memset(&map, 0, sizeof(map));
    map.map_type = BPF_MAP_TYPE_RINGBUF;
    map.max_entries = RING_BYTES;
    strcpy(map.map_name, "cordon_ring");

    const long fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
    return fd < 0 ? -errno : (int)fd;
}

int ring_create(const struct kernel *kernel, uint32_t session, struct ring **out, struct error *err)
{
    const int fd = make_map();
    const uint64_t none = 0;
    int rc = adopt(kernel, session, fd, out, err);

    if (rc < 0)
        return rc;
    rc = bpf_map_update_elem(kernel->maps[MAP_LOSSES], &session, &none, BPF_ANY)
             ?: bpf_map_update_elem(kernel->maps[MAP_RINGS], &session, &fd, BPF_ANY);
    if (rc == -E2BIG)
        return error_set(err, E2BIG, "%d sessions are live, which is the most", SESSIONS_MAX);
    return rc < 0 ? error_code(err, rc, "cannot register the session's ring buffer") : 0;
}

int ring_find(const struct kernel *kernel, uint32_t session, struct ring **out, struct error *err)
{
    uint32_t id;
    const int fd =
        bpf_map_lookup_elem(kernel->maps[MAP_RINGS], &session, &id) ?: bpf_map_get_fd_by_id(id);

    return adopt(kernel, session, fd, out, err);
}

int ring_fd(const struct ring *ring)
{
    return ring->fd;
}

/* The sample at `position`, or NULL if it is not there yet. None is ever discarded. */
static const struct decision *sample_at(const struct ring *ring, unsigned long position,
                                        uint32_t *size)
{
    const char *header = (const char *)ring->produced + ring->page + position % RING_BYTES;

    if (position == atomic_load(ring->produced))
        return NULL;
    *size = atomic_load((const _Atomic uint32_t *)(const void *)header);
    return *size & BPF_RINGBUF_BUSY_BIT ? NULL : (const void *)(header + BPF_RINGBUF_HDR_SZ);
}

static bool repeats(const struct decision *first, const struct decision *next)
{
    const size_t start = offsetof(struct decision, cookie);
    const size_t end = offsetof(struct decision, program.components) + first->program.size;

    return end <= sizeof(*first) &&
           memcmp((const char *)first + start, (const char *)next + start, end - start) == 0;
}

static const char *text_of(const struct decision *decision, uint32_t size)
{
    const struct decision_with_text *sample = (const void *)decision;

    return size == sizeof(*sample) && memchr(sample->text, '\0', sizeof(sample->text))
               ? sample->text
               : NULL;
}

int ring_drain(struct ring *ring, ring_reader reader, void *context)
{
    unsigned long position = atomic_load(ring->consumed);
    uint32_t size = 0;

    for (unsigned taken = 0; taken < RING_BATCH;) {
        const struct decision *first = sample_at(ring, position, &size);
        const uint32_t first_size = size;
        const struct decision *next;
        uint32_t count = 0;
        if (!first)
            return (int)taken;
        do {
            position += BPF_RINGBUF_HDR_SZ + first_size;
            count++;
        } while (++taken < RING_BATCH && first_size == sizeof(*first) &&
                 (next = sample_at(ring, position, &size)) && repeats(first, next));

        const int rc = reader(context, first, text_of(first, first_size), count);
        if (rc < 0)
            return rc;
        atomic_store(ring->consumed, position);
    }
    return RING_BATCH;
}

uint64_t ring_take_lost(struct ring *ring)
{
    const int *maps = ring->kernel->maps;
    uint64_t lost = 0;
    uint64_t told = 0;

    if (bpf_map_lookup_elem(maps[MAP_LOSSES], &ring->session, &lost) < 0 || lost == 0)
        return 0;
    bpf_map_lookup_elem(maps[MAP_LOSSES_TOLD], &ring->session, &told);
    if (lost > told)
        bpf_map_update_elem(maps[MAP_LOSSES_TOLD], &ring->session, &lost, BPF_ANY);
    return lost - told;
}

void ring_freep(struct ring **ring)
{
    if (!*ring)
        return;
    if ((*ring)->consumed)
        munmap((void *)(*ring)->consumed, (*ring)->page);
    if ((*ring)->produced)
        munmap((void *)(*ring)->produced, (*ring)->page + 2UL * RING_BYTES);
    closep(&(*ring)->fd);
    free(take_pointer(ring));
}

int ring_forget(const struct kernel *kernel, uint32_t session)
{
    static const enum kernel_map maps[] = {MAP_RINGS, MAP_LOSSES_TOLD, MAP_LOSSES};

    for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
        const int rc = bpf_map_delete_elem(kernel->maps[maps[i]], &session);
        if (rc < 0 && rc != -ENOENT)
            return rc;
    }
    return 0;
}
