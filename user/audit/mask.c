#include "audit/mask.h"

#include "audit/shape.h"
#include "base/cleanup.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define CREDENTIAL_MARK "[credential:"
#define SECRET_MARK     "[secret]"

enum {
    DECODINGS_MAX = 2 /* a URL in a URL's query is encoded twice */
};

/* How a secret was recognised. A greater value identifies it more surely. */
enum certainty {
    BY_SHAPE,
    BY_SHARED_BLOCK,
    BY_OWN_BLOCK,
};

struct span {
    size_t start;
    size_t end;
    enum certainty certainty;
    uint16_t credential;
};

struct secret_search {
    struct buffer spans;
    size_t *origins; /* where each byte of a decoded text, and its end, was at first; or NULL */
};

static void add_span(struct secret_search *search, struct span span)
{
    if (search->origins) {
        span.start = search->origins[span.start];
        span.end = search->origins[span.end];
    }
    buffer_add(&search->spans, &span, sizeof(span));
}

static void on_shape(void *search, size_t start, size_t end)
{
    add_span(search, (struct span){start, end, BY_SHAPE, 0});
}

static void on_fingerprint(void *search, const struct fingerprint_match *match)
{
    add_span(search,
             (struct span){match->start, match->end, match->shared ? BY_SHARED_BLOCK : BY_OWN_BLOCK,
                           match->credential});
}

static void search_in(const struct mask *mask, const char *text, size_t size,
                      struct secret_search *search)
{
    shapes_find(text, size, on_shape, search);
    if (mask->fingerprints)
        fingerprints_find(mask->fingerprints, text, size, on_fingerprint, search);
}

/* Reads a byte that may be a URL's %XX or a DNS name's \DDD. Returns how many bytes that took. */
static size_t decode_byte(const char *text, char *out)
{
    const unsigned char *next = (const unsigned char *)text + 1;

    if (text[0] == '%' && isxdigit(next[0]) && isxdigit(next[1])) {
        *out = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
        return 3;
    }
    if (text[0] == '\\' && isdigit(next[0]) && isdigit(next[1]) && isdigit(next[2])) {
        *out = (char)strtoul((char[]){text[1], text[2], text[3], '\0'}, NULL, 10);
        return 4;
    }
    *out = text[0];
    return 1;
}

/* In place, with `origins` kept in step. Returns the new size. */
static size_t decode(char *text, size_t size, size_t *origins)
{
    size_t written = 0;

    for (size_t read = 0; read < size; written++) {
        origins[written] = origins[read];
        read += decode_byte(&text[read], &text[written]);
    }
    origins[written] = origins[size];
    text[written] = '\0';
    return written;
}

static void search_decoded(const struct mask *mask, const char *text, size_t size,
                           struct secret_search *search)
{
    cleanup_free char *copy = malloc(size + 1);
    cleanup_free size_t *origins = calloc(size + 1, sizeof(*origins));
    size_t before = size;

    if (!copy || !origins) {
        search->spans.failed = true;
        return;
    }
    memcpy(copy, text, size + 1);
    for (size_t i = 0; i <= size; i++)
        origins[i] = i;
    search->origins = origins;
    for (int round = 0; round < DECODINGS_MAX; round++) {
        const size_t after = decode(copy, before, origins);

        if (after == before)
            break;
        search_in(mask, copy, after, search);
        before = after;
    }
    search->origins = NULL;
    explicit_bzero(copy, size);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;

    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : a->credential - b->credential;
}

/* Names a run of spans by its surest ones. Two credentials that touch are both named. */
static void add_marks(const struct mask *mask, const struct span *run, size_t count,
                      struct buffer *out)
{
    const struct span *surest = run;
    const struct span *named = NULL;

    for (size_t i = 0; i < count; i++)
        surest = run[i].certainty > surest->certainty ? &run[i] : surest;
    for (const struct span *span = surest; span < run + count; span++) {
        if (named && (span->certainty != BY_OWN_BLOCK || span->credential == named->credential))
            continue;
        named = span;
        if (span->certainty != BY_SHAPE && mask->names && span->credential < mask->names->count)
            buffer_printf(out, CREDENTIAL_MARK "%s]", mask->names->items[span->credential]);
        else
            buffer_puts(out, SECRET_MARK);
    }
}

/* Copies `text` with marks in place of the spans. The NULs between words all stay. */
static void replace_spans(const struct mask *mask, const char *text, size_t size,
                          struct buffer *found, struct buffer *out)
{
    struct span *spans = (struct span *)found->data;
    const size_t count = found->size / sizeof(*spans);
    size_t done = 0;

    qsort(spans, count, sizeof(*spans), compare_spans);
    for (size_t first = 0, next = 0; first < count; first = next) {
        size_t end = spans[first].end;

        for (; next < count && spans[next].start <= end; next++)
            end = MAX(end, spans[next].end);
        buffer_add(out, text + done, spans[first].start - done);
        for (done = spans[first].start; done < end;) {
            if (text[done])
                add_marks(mask, &spans[first], next - first, out);
            else
                buffer_add(out, "", 1);
            done += MAX(strnlen(text + done, end - done), 1U);
        }
    }
    buffer_add(out, text + done, size - done);
}

/* Returns 1 and fills `out` if `text`, which may hold NULs and ends with one, has a secret. */
static int mask_bytes(const struct mask *mask, const char *text, size_t size, struct buffer *out)
{
    struct secret_search search = {0};

    search_in(mask, text, size, &search);
    if (memchr(text, '%', size) || memchr(text, '\\', size))
        search_decoded(mask, text, size, &search);
    if (search.spans.size > 0)
        replace_spans(mask, text, size, &search.spans, out);

    const int rc = search.spans.failed || out->failed ? -ENOMEM : search.spans.size > 0;
    buffer_free(&search.spans);
    return rc;
}

int mask_text(const struct mask *mask, const char **text, struct masked *storage)
{
    cleanup(buffer_free) struct buffer masked = {0};
    const int rc = *text ? mask_bytes(mask, *text, strlen(*text), &masked) : 0;

    if (rc <= 0)
        return rc;
    if (strings_add(&storage->texts, masked.data) < 0)
        return -ENOMEM;
    *text = storage->texts.items[storage->texts.count - 1];
    return 0;
}

/* Returns 1 and fills `out` if the words have a secret. */
static int mask_command(const struct mask *mask, char *const *words, struct strings *out)
{
    cleanup(buffer_free) struct buffer masked = {0};
    size_t size = 0;

    for (char *const *word = words; word && *word; word++)
        size += strlen(*word) + 1;
    if (size == 0)
        return 0;

    cleanup_free char *joined = malloc(size);
    if (!joined)
        return -ENOMEM;
    for (char *end = joined; *words; words++)
        end = stpcpy(end, *words) + 1;

    const int rc = mask_bytes(mask, joined, size - 1, &masked);
    explicit_bzero(joined, size);
    for (size_t at = 0; rc > 0 && at <= masked.size; at += strlen(masked.data + at) + 1)
        if (strings_add(out, masked.data + at) < 0)
            return -ENOMEM;
    return rc;
}

int mask_words(const struct mask *mask, char *const *words, struct strings *out)
{
    int rc = mask_command(mask, words, out);

    for (; rc == 0 && words && *words; words++)
        rc = strings_add(out, *words);
    return MIN(rc, 0);
}

/*
 * Text that the event's rule spells out is no secret. It stays on the record even if a credential
 * holds the same text, by chance or by design.
 */
static bool is_declared(const struct event *event, const char *text)
{
    return event->type != EVENT_GRANT && event->rule && text && strstr(event->rule, text);
}

int mask_event(const struct mask *mask, struct event *event, struct masked *storage)
{
    /* The other texts are cordon's own words, or names that the policy or the host gave. */
    const char **const texts[] = {&event->program, &event->host,  &event->method, &event->path,
                                  &event->message, &event->rule,  &event->call,   &event->tool,
                                  &event->command, &event->remedy};
    int rc = event->argv ? mask_command(mask, event->argv->items, &storage->argv) : 0;

    if (rc > 0)
        event->argv = &storage->argv;
    for (size_t i = 0; rc >= 0 && i < ARRAY_SIZE(texts); i++)
        if (!is_declared(event, *texts[i]))
            rc = mask_text(mask, texts[i], storage);
    return MIN(rc, 0);
}

bool mask_shows_in(const char *text)
{
    return strstr(text, CREDENTIAL_MARK) || strstr(text, SECRET_MARK);
}

void masked_free(struct masked *storage)
{
    strings_free(&storage->texts);
    strings_free(&storage->argv);
}
