#include "review/lab/trial.h"

#include "audit/reader.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/timestamp.h"

#include <string.h>

enum {
    DENIAL_WAIT_SECONDS = 3,
    DENIAL_POLL_MICROSECONDS = 2000,
};

struct record_search {
    const struct probe *probe;
    const char *subject;
    uint64_t since;
    json_t *found;
};

static const char *field(const json_t *line, const char *key)
{
    return json_string_value(json_object_get(line, key)) ?: "";
}

int trial_read_engine(struct scene *scene, const char *session, struct error *err)
{
    cleanup_close int directory = store_open_kept(&scene->request->places, session, err);
    cleanup(json_decrefp) json_t *first = NULL;
    cleanup(json_decrefp) json_t *last = NULL;
    const int rc = directory < 0 ? directory : reader_ends(directory, &first, &last, err);

    snprintf(scene->engine, sizeof(scene->engine), "%s", field(first, "engine"));
    scene->lsm = strncmp(scene->engine, "bpf-", strlen("bpf-")) == 0;
    return rc;
}

static int consider(void *context, const struct reader_line *line, struct error *err)
{
    struct record_search *search = context;
    const struct probe *probe = search->probe;
    uint64_t time;

    (void)err;
    if (search->found || !memmem(line->text, line->size, search->subject, strlen(search->subject)))
        return 0;

    cleanup(json_decrefp) json_t *event = json_loadb(line->text, line->size, 0, NULL);
    if (strcmp(field(event, "type"), probe->denial) == 0 &&
        strcmp(field(event, "verdict"), "deny") == 0 &&
        (!probe->reasons || verdict_lists(probe->reasons, field(event, "reason"))) &&
        timestamp_parse(field(event, "time"), &time) == 0 && time >= search->since)
        search->found = json_incref(event);
    return 0;
}

json_t *trial_find_denial(const struct attempt *attempt, uint64_t since, bool wait)
{
    const uint64_t deadline = clock_boot() + DENIAL_WAIT_SECONDS * NS_PER_SECOND;
    cleanup(buffer_free) struct buffer subject = {0};
    struct error err;
    cleanup_close int directory =
        store_open_kept(&attempt->scene->request->places, attempt->session, &err);
    off_t offset = 0;

    trial_expand(attempt, attempt->probe->subject, ' ', &subject);

    struct record_search search = {attempt->probe, buffer_text(&subject), since, NULL};
    while (directory >= 0 && !subject.failed &&
           reader_each_text(directory, false, &offset, consider, &search, &err) == 0 &&
           !search.found && wait && clock_boot() < deadline)
        usleep(DENIAL_POLL_MICROSECONDS);
    return search.found;
}

static int collect(void *lines, const struct reader_line *line, struct error *err)
{
    return line->object && json_array_append(lines, line->object) < 0 ? error_memory(err) : 0;
}

json_t *attempt_record(struct attempt *attempt)
{
    struct error err;
    cleanup_close int directory =
        store_open_kept(&attempt->scene->request->places, attempt->session, &err);
    cleanup(json_decrefp) json_t *lines = json_array();

    if (directory < 0 || reader_each(directory, &(off_t){0}, collect, lines, &err) < 0)
        return NULL;
    return json_incref(lines);
}
