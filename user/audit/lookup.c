#include "audit/lookup.h"

#include "audit/line.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "protocol/leave_root.h"

#include <string.h>

enum {
    ID_DIGITS_MIN = 4
};

enum fit {
    FIT_NONE,
    FIT_ID_START,
    FIT_NAME,
};

struct best {
    enum fit fit;
    bool running;
    char time[LINE_TIME_SIZE];
    char id[SESSION_ID_SIZE];
    char rival[SESSION_ID_SIZE]; /* another running session that fits as well, or "" */
};

static enum fit fit_of(const json_t *start, const char *text)
{
    static const char *const parts[] = {"container", "pod", "namespace"};
    const char *id = line_text(start, "container_id");
    size_t left = strlen(text);

    if (*id && strcmp(id, text) == 0)
        return FIT_NAME;
    /* From the end of the text, one part at a time. */
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        const char *part = line_text(start, parts[i]);
        const size_t size = strlen(part);

        if (!size || size > left || strncmp(text + left - size, part, size) != 0)
            break;
        if (size == left)
            return FIT_NAME;
        left -= size + 1;
        if (text[left] != '/')
            break;
    }
    /* containerd's ids may be names, and "cafe" must not find "cafe-old". */
    const bool is_hex = !id[strspn(id, "0123456789abcdef")];
    return is_hex && strlen(text) >= ID_DIGITS_MIN && strncmp(id, text, strlen(text)) == 0
               ? FIT_ID_START
               : FIT_NONE;
}

static void consider(struct best *best, const struct summary *summary, const char *text)
{
    const enum fit fit = fit_of(summary->start, text);
    const bool running =
        (summary->live || summary->unkept) && !line_is(summary->last, "session.end");
    const char *time = line_text(summary->start, "time");
    const int better = (int)fit - (int)best->fit ?: running - best->running;

    if (fit == FIT_NONE || better < 0)
        return;
    if (better == 0 && running) {
        memcpy(best->rival, summary->id, SESSION_ID_SIZE);
    } else if (better > 0 || strcmp(time, best->time) > 0) {
        *best = (struct best){.fit = fit, .running = running};
        snprintf(best->time, sizeof(best->time), "%s", time);
        memcpy(best->id, summary->id, SESSION_ID_SIZE);
    }
}

static void search(const struct places *places, bool ended_too, const char *text, struct best *best)
{
    cleanup(strings_free) struct strings ids = {0};
    struct error ignored;

    *best = (struct best){0};
    store_list(places, ended_too, &ids, &ignored);
    for (size_t i = 0; i < ids.count; i++) {
        cleanup(summary_free) struct summary summary = {0};

        /* Only root walls containers, and what a member's session wrote is not read as root. */
        if (store_owner(places, ids.items[i]) == 0 &&
            summary_read(places, ids.items[i], &summary, &ignored) == 0)
            consider(best, &summary, text);
    }
}

struct query {
    const struct places *places;
    const char *text;
};

static int find_best(const void *context, struct buffer *out, struct error *err)
{
    const struct query *query = context;
    struct best best;

    search(query->places, false, query->text, &best);
    if (best.fit != FIT_NAME)
        search(query->places, true, query->text, &best);
    buffer_add(out, &best, sizeof(best));
    return out->failed ? error_memory(err) : 0;
}

int lookup_session(const struct places *places, const char *text, char id[SESSION_ID_SIZE],
                   struct error *err)
{
    const int rc = store_find(places, text, id, err);
    const bool by_start = rc == -ENOTUNIQ || (rc == 0 && strlen(text) < SESSION_ID_SIZE - 1 &&
                                              strncmp(id, text, strlen(text)) == 0);
    cleanup(buffer_free) struct buffer found = {0};
    struct best best;
    struct error why;

    if (places->tenant || (rc != -ENOENT && !by_start))
        return rc;
    if (leave_root_for(places, find_best, &(struct query){places, text}, &found, &why) < 0 ||
        found.size != sizeof(best))
        return error_set(err, EIO, "cannot look for a container: %s", why.text);
    memcpy(&best, found.data, sizeof(best));
    best.id[SESSION_ID_SIZE - 1] = best.rival[SESSION_ID_SIZE - 1] = '\0';
    if (best.fit == FIT_NONE || (by_start && best.fit != FIT_NAME))
        return rc;
    if (best.rival[0])
        return error_set(err, ENOTUNIQ,
                         "\"%.100s\" fits more than one running container (sessions %s, %s); give "
                         "a session's id, or NAMESPACE/POD/NAME",
                         text, best.id, best.rival);
    memcpy(id, best.id, SESSION_ID_SIZE);
    return 0;
}
