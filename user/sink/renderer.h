/* The forwarder is root, so it reads no record itself. A renderer does: a child with no rights,
 * under seccomp, which turns lines into the entries that one sink takes. */
#pragma once

#include "sink/sink.h"

struct renderer {
    const struct sink_spec *spec;
    int fd;    /* -1 until it is first needed */
    pid_t pid; /* or 0 */
};

/* What came of one reading. */
struct rendering {
    off_t offset;       /* up to which the record was read */
    int32_t result;     /* 0 at the record's end, 1 if there is more, or a negative errno */
    struct error error; /* why the record could be read no further */
    int entries; /* a file of them, each after its size as a uint32_t; the caller closes it */
};

/* Reads about `share` bytes of the record in `directory`, from `offset`. Fails only if the renderer
 * does; a fault of the record's is in `out`. */
int renderer_read(struct renderer *renderer, int directory, off_t offset, size_t share,
                  struct rendering *out, struct error *err);
/* Passes each entry to the sink. */
int renderer_deliver(const struct rendering *rendering, struct sink *sink, struct error *err);
void renderer_close(struct renderer *renderer);
