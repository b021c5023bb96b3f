#include "sink/renderer.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/spawn.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    ENTRIES_BYTES_MAX = 1 << 30, /* one line may have 64 MiB, and an entry repeats it */
    RUN_BYTES = 16 << 20,        /* a reading stops once its entries have this many */
};

struct order {
    off_t offset;
    size_t share;
    int directory;
};

struct run {
    struct sink_line line;
    size_t left; /* of the share */
    struct buffer entries;
};

static int render_line(void *context, const struct reader_line *line, struct error *err)
{
    cleanup(buffer_free) struct buffer entry = {0};
    struct run *run = context;

    run->line.line = line;
    run->left -= line->size < run->left ? line->size : run->left;
    sink_render(&run->line, &entry);
    if (entry.size > 0) {
        buffer_add(&run->entries, &(uint32_t){(uint32_t)entry.size}, sizeof(uint32_t));
        buffer_add(&run->entries, entry.data, entry.size);
    }
    if (entry.failed || run->entries.failed)
        _exit(error_memory(err) < 0);
    return run->left == 0 || run->entries.size >= RUN_BYTES;
}

static int answer(int fd, const struct sink_spec *spec, const struct order *order)
{
    cleanup(json_decrefp) json_t *start = reader_start(order->directory);
    char hostname[HOST_NAME_MAX + 1] = "";
    struct run run = {{spec, hostname, start, NULL}, order->share, {0}};
    struct rendering reply = {.offset = order->offset};

    gethostname(hostname, sizeof(hostname) - 1);
    reply.result = reader_each(order->directory, &reply.offset, render_line, &run, &reply.error);
    reply.entries = file_in_memory(buffer_text(&run.entries), run.entries.size);
    buffer_free(&run.entries);

    const int rc =
        reply.entries < 0 ? reply.entries : fds_send(fd, &reply, sizeof(reply), &reply.entries, 1);
    closep(&reply.entries);
    return rc;
}

static void serve(int fd, const struct sink_spec *spec)
{
    struct order order;
    struct error ignored;
    int rc = confine_process(CONFINE_RENDERER, &ignored);

    while (rc == 0 && fds_receive(fd, &order, sizeof(order), &order.directory, 1) == 0) {
        rc = answer(fd, spec, &order);
        closep(&order.directory);
    }
    _exit(rc < 0);
}

static int start(struct renderer *renderer, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket pair");

    cleanup_close int theirs = ends[1];
    renderer->fd = ends[0];
    renderer->pid = spawn(&(struct spawn){.wipe_environment = true,
                                          .name = "cordon-render",
                                          SPAWN_KEEP(theirs),
                                          .null_stdio = true,
                                          .helper = RESERVED_ID_READER,
                                          .secluded = true,
                                          .death_signal = SIGKILL});
    if (renderer->pid == 0)
        serve(theirs, renderer->spec);
    return renderer->pid < 0 ? error_code(err, renderer->pid, "cannot start a process") : 0;
}

int renderer_read(struct renderer *renderer, int directory, off_t offset, size_t share,
                  struct rendering *out, struct error *err)
{
    const struct order order = {offset, share, directory};
    int rc = renderer->fd < 0 ? start(renderer, err) : 0;

    if (rc == 0 && (fds_send(renderer->fd, &order, sizeof(order), &order.directory, 1) < 0 ||
                    fds_receive(renderer->fd, out, sizeof(*out), &out->entries, 1) < 0 ||
                    out->offset < offset))
        rc = error_set(err, EPIPE, "the process that reads the records has died");
    if (rc < 0)
        renderer_close(renderer);
    out->error.text[sizeof(out->error.text) - 1] = '\0';
    return rc;
}

int renderer_deliver(const struct rendering *rendering, struct sink *sink, struct error *err)
{
    cleanup(buffer_free) struct buffer entries = {0};
    int rc = file_read_fd(rendering->entries, ENTRIES_BYTES_MAX, &entries);

    if (rc < 0)
        return error_code(err, rc, "cannot take the entries");
    for (size_t at = 0; rc == 0 && entries.size - at >= sizeof(uint32_t);) {
        uint32_t size;

        memcpy(&size, entries.data + at, sizeof(size));
        at += sizeof(size);
        if (size > entries.size - at)
            return error_set(err, EPROTO, "an entry is cut short");
        rc = sink_add(sink, entries.data + at, size, err);
        at += size;
    }
    return rc;
}

void renderer_close(struct renderer *renderer)
{
    if (renderer->pid > 0 && kill(renderer->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(renderer->pid, NULL, 0));
    renderer->pid = 0;
    closep(&renderer->fd);
}
