/* One place to which lines of records go. Every call may block, so each sink has a process to
 * itself. A line counts as delivered only once sink_commit() has succeeded. */
#pragma once

#include "audit/reader.h"
#include "config/proxy.h"
#include "config/sinks.h"

#include <limits.h>

enum {
    SINK_CURSOR_SIZE = sizeof("sink@") + SINK_NAME_MAX
};

struct sink {
    const struct sink_spec *spec;
    const struct proxy *proxy; /* the host's, which may be empty */
    int fd;                    /* open from the first line until the commit */
    pid_t carrier;             /* cordon-sink, at the other end of `fd`; or 0 */
    bool paced;                /* journald limits this process's rate, and drops what exceeds it */
    struct buffer pending;
    struct error remark; /* on lines that count as delivered all the same; or empty */
};

/* A line, and all else that goes into its entry. */
struct sink_line {
    const struct sink_spec *spec;
    const char *hostname;
    const json_t *start; /* its session's session.start; NULL if that cannot be read */
    const struct reader_line *line;
};

/* A row of the table in sink.c. */
struct sink_kind {
    /* Appends the line's entry. It runs in the renderer, and the others as root. */
    void (*render)(const struct sink_line *line, struct buffer *out);
    int (*open)(struct sink *sink, struct error *err);
    /* Adds to `pending`, or sends at once. */
    int (*add)(struct sink *sink, const char *entry, size_t size, struct error *err);
    int (*flush)(struct sink *sink, struct error *err);  /* of `pending` */
    int (*commit)(struct sink *sink, struct error *err); /* or NULL */
    bool slow_commit;
};

extern const struct sink_kind sink_file;
extern const struct sink_kind sink_journald;
extern const struct sink_kind sink_otlp;
extern const struct sink_kind sink_splunk;
extern const struct sink_kind sink_syslog;

void sink_init(struct sink *sink, const struct sink_spec *spec);
/* Appends the line's entry, or nothing if the sink does not want it. */
void sink_render(const struct sink_line *line, struct buffer *out);
int sink_add(struct sink *sink, const char *entry, size_t size, struct error *err);
/* Sends what was added. It also tells of a connection that broke meanwhile. */
int sink_flush(struct sink *sink, struct error *err);
/* Whether a commit now would be worth putting off for more lines. */
bool sink_commit_is_slow(const struct sink *sink);
int sink_commit(struct sink *sink, struct error *err);
/* Gives up what was not committed. The sink can be used again. */
void sink_close(struct sink *sink);

const char *sink_cursor(const struct sink_spec *spec, char out[SINK_CURSOR_SIZE]);
/* Adds to `*lines` those of the record in `directory` that the sink wants and has not had, until
 * it reaches `limit`. */
int sink_count_owed(const struct sink_spec *spec, int directory, uint64_t limit, uint64_t *lines,
                    struct error *err);
/* The syslog severity of a line, which is NULL if it is damaged. */
int sink_severity(const json_t *line);
/* Appends the line as the record has it, without its newline; a damaged one is made printable. */
void sink_add_text(struct buffer *out, const struct sink_line *given);
/* Appends the line as one OCSF event, without a newline. A damaged line becomes a "lost" event. */
void sink_add_ocsf(struct buffer *out, const struct sink_line *line);
