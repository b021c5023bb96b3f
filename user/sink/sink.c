#include "sink/sink.h"

#include "audit/cursor.h"
#include "audit/line.h"
#include "audit/ocsf.h"
#include "base/cleanup.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>

enum {
    PENDING_MAX = 64 << 10
};

static const struct sink_kind *kind_of(const struct sink_spec *spec)
{
    static const struct sink_kind *const kinds[] = {
        [SINK_JOURNALD] = &sink_journald, [SINK_SYSLOG] = &sink_syslog, [SINK_FILE] = &sink_file,
        [SINK_OTLP] = &sink_otlp,         [SINK_SPLUNK] = &sink_splunk,
    };

    return kinds[spec->type];
}

static bool is_denial(const json_t *line)
{
    return strcmp(line_text(line, "verdict"), "deny") == 0;
}

/* The start of a restarted target that ran for a while without walls. */
static bool tells_of_gap(const json_t *line)
{
    return json_integer_value(json_object_get(line, "gap_ms")) > 0;
}

/*
 * Sealed lines always pass, since this is how seals leave the host. So do losses, gaps and damaged
 * lines, which may hide what the filter asks for.
 */
static bool wants(const struct sink_spec *spec, const json_t *line)
{
    if (!line || line_is(line, "seal") || line_is(line, "session.end") || line_is(line, "lost") ||
        tells_of_gap(line))
        return true;
    return (!spec->denied || is_denial(line)) &&
           (spec->types.count == 0 || strings_contain(&spec->types, line_text(line, "type")));
}

void sink_init(struct sink *sink, const struct sink_spec *spec)
{
    *sink = (struct sink){.spec = spec, .fd = -1};
}

void sink_render(const struct sink_line *line, struct buffer *out)
{
    if (wants(line->spec, line->line->object))
        kind_of(line->spec)->render(line, out);
}

int sink_add(struct sink *sink, const char *entry, size_t size, struct error *err)
{
    const struct sink_kind *kind = kind_of(sink->spec);
    const int rc = (sink->fd < 0 ? kind->open(sink, err) : 0) ?: kind->add(sink, entry, size, err);

    return rc == 0 && sink->pending.size >= PENDING_MAX ? sink_flush(sink, err) : rc;
}

int sink_flush(struct sink *sink, struct error *err)
{
    if (sink->pending.failed)
        return error_memory(err);

    const int rc =
        sink->fd >= 0 && kind_of(sink->spec)->flush ? kind_of(sink->spec)->flush(sink, err) : 0;
    buffer_free(&sink->pending);
    return rc;
}

bool sink_commit_is_slow(const struct sink *sink)
{
    return sink->fd >= 0 && kind_of(sink->spec)->slow_commit;
}

int sink_commit(struct sink *sink, struct error *err)
{
    int rc = sink_flush(sink, err);

    if (rc == 0 && sink->fd >= 0 && kind_of(sink->spec)->commit)
        rc = kind_of(sink->spec)->commit(sink, err);
    sink_close(sink);
    return rc;
}

void sink_close(struct sink *sink)
{
    if (sink->carrier > 0) {
        kill(sink->carrier, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(sink->carrier, NULL, 0));
    }
    sink->carrier = 0;
    closep(&sink->fd);
    buffer_free(&sink->pending);
}

const char *sink_cursor(const struct sink_spec *spec, char out[SINK_CURSOR_SIZE])
{
    snprintf(out, SINK_CURSOR_SIZE, "sink@%s", spec->name);
    return out;
}

struct debt {
    const struct sink_spec *spec;
    uint64_t lines;
    uint64_t limit;
};

static int count_line(void *context, const struct reader_line *line, struct error *err)
{
    struct debt *debt = context;

    (void)err;
    debt->lines += wants(debt->spec, line->object);
    return debt->lines >= debt->limit;
}

int sink_count_owed(const struct sink_spec *spec, int directory, uint64_t limit, uint64_t *lines,
                    struct error *err)
{
    struct debt debt = {spec, *lines, limit};
    char cursor[SINK_CURSOR_SIZE];
    off_t offset = cursor_load(directory, sink_cursor(spec, cursor));
    const int rc = reader_each(directory, &offset, count_line, &debt, err);

    *lines = debt.lines;
    return rc < 0 && rc != -ENOENT ? rc : 0;
}

int sink_severity(const json_t *line)
{
    if (!line || line_is(line, "lost"))
        return LOG_ERR;
    return is_denial(line) || tells_of_gap(line) ? LOG_WARNING : LOG_INFO;
}

void sink_add_text(struct buffer *out, const struct sink_line *given)
{
    const struct reader_line *line = given->line;
    cleanup_free char *damaged = line->object ? NULL : strndup(line->text, line->size - 1);

    if (line->object)
        buffer_add(out, line->text, line->size - 1);
    else
        text_add_printable(out, damaged ?: "");
}

void sink_add_ocsf(struct buffer *out, const struct sink_line *line)
{
    const json_t *object = line->line->object;
    cleanup(buffer_free) struct buffer event = {0};
    cleanup(json_decrefp) json_t *damaged = object ? NULL : json_pack("{ss}", "type", "lost");

    if (ocsf_add(&event, object ?: damaged, line->start, line->hostname) < 0)
        out->failed = true;
    else
        buffer_add(out, event.data, event.size - 1);
}
