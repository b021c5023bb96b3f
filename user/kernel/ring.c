#include "kernel/ring.h"

#include "base/cleanup.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

enum {
    RING_BYTES = 512 * 1024,
    BATCH = 256,
    BATCH_DONE = -EINPROGRESS
};

struct ring {
    const struct kernel *kernel;
    uint32_t session;
    int fd;
    struct ring_buffer *buffer;
    /* of the drain under way */
    ring_reader reader;
    void *context;
    unsigned left;
};

static int take_sample(void *context, void *data, size_t size)
{
    struct ring *ring = context;
    const struct decision_with_text *sample = data;
    const bool has_text =
        size == sizeof(*sample) && strnlen(sample->text, DECISION_TEXT_SIZE) < DECISION_TEXT_SIZE;
    const int rc = ring->reader(ring->context, data, has_text ? sample->text : NULL);

    if (rc < 0)
        return rc;
    return --ring->left ? 0 : BATCH_DONE;
}

static int adopt(const struct kernel *kernel, uint32_t session, int fd, struct ring **out,
                 struct error *err)
{
    if (fd < 0)
        return error_code(err, fd, "cannot open the session's ring buffer");

    cleanup(ring_freep) struct ring *ring = calloc(1, sizeof(*ring));
    if (!ring) {
        close(fd);
        return error_memory(err);
    }
    *ring = (struct ring){.kernel = kernel, .session = session, .fd = fd};
    ring->buffer = ring_buffer__new(fd, take_sample, ring, NULL);
    if (!ring->buffer)
        return error_errno(err, "cannot map the session's ring buffer");
    *out = take_pointer(&ring);
    return 0;
}

int ring_create(const struct kernel *kernel, uint32_t session, struct ring **out, struct error *err)
{
    const int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "cordon_ring", 0, 0, RING_BYTES, NULL);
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

int ring_drain(struct ring *ring, ring_reader reader, void *context)
{
    ring->reader = reader;
    ring->context = context;
    ring->left = BATCH;

    const int rc = ring_buffer__consume(ring->buffer);
    if (ring->left == 0)
        return 1;
    return rc < 0 ? rc : 0;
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
    ring_buffer__free((*ring)->buffer);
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
