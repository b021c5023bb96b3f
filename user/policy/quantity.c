#include "policy/quantity.h"

#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Leaves room to add any amount to a clock. */
#define LARGEST  (UINT64_C(1) << 62)
#define BILLION  UINT64_C(1000000000)
#define NUMERALS "0123456789"

struct unit {
    uint64_t factor;
    const char *spellings[6]; /* the first is the one that is printed */
};

struct scale {
    const char *what;
    const struct unit *units; /* largest first, down to a factor of 1 */
    bool sums;                /* takes several terms */
    bool fractions;
};

static const struct scale durations = {
    .what = "a duration; write a number and a unit (ms, s, m, h, d or w), such as 90s or 1h30m",
    .units = (const struct unit[]){{604800 * NS_PER_SECOND, {"w", "week", "weeks"}},
                                   {86400 * NS_PER_SECOND, {"d", "day", "days"}},
                                   {3600 * NS_PER_SECOND, {"h", "hr", "hrs", "hour", "hours"}},
                                   {60 * NS_PER_SECOND, {"m", "min", "mins", "minute", "minutes"}},
                                   {NS_PER_SECOND, {"s", "sec", "secs", "second", "seconds"}},
                                   {NS_PER_MS, {"ms"}},
                                   {1, {"ns"}},
                                   {0}},
    .sums = true,
    .fractions = true,
};

static const struct scale sizes = {
    .what = "a size; write a number and a unit (K, M, G or T), such as 512M or 1.5G",
    .units = (const struct unit[]){{UINT64_C(1) << 40, {"T", "TB", "Ti", "TiB"}},
                                   {UINT64_C(1) << 30, {"G", "GB", "Gi", "GiB"}},
                                   {UINT64_C(1) << 20, {"M", "MB", "Mi", "MiB"}},
                                   {UINT64_C(1) << 10, {"K", "KB", "Ki", "KiB"}},
                                   {1, {"", "B"}},
                                   {0}},
    .fractions = true,
};

static const struct scale cpus = {
    .what = "a number of processors; write it like 2, 0.5 or 500m",
    .units = (const struct unit[]){{1000, {""}}, {1, {"m"}}, {0}},
    .fractions = true,
};

static const struct scale counts = {
    .what = "a whole number; write digits only, with no leading zero",
    .units = (const struct unit[]){{1, {""}}, {0}},
};

static const struct unit *find_unit(const struct scale *scale, const char *text, size_t size)
{
    for (const struct unit *unit = scale->units; unit->factor; unit++)
        for (const char *const *name = unit->spellings; *name; name++)
            if (strlen(*name) == size && strncasecmp(*name, text, size) == 0)
                return unit;
    return NULL;
}

/* Reads one number and its unit, adds them to `total` and moves `*cursor` past them. */
static int add_term(const struct scale *scale, const char **cursor, uint64_t *total)
{
    const char *next = *cursor;
    uint64_t whole = 0;
    uint64_t billionths = 0;
    size_t letters = 0;

    for (; isdigit((unsigned char)*next); next++) {
        if (whole > LARGEST / 10)
            return -ERANGE;
        whole = whole * 10 + (uint64_t)(*next - '0');
    }
    if (scale->fractions && next[0] == '.' && isdigit((unsigned char)next[1]))
        for (uint64_t place = BILLION / 10; isdigit((unsigned char)*++next); place /= 10)
            billionths += place * (uint64_t)(*next - '0');
    if (next == *cursor)
        return -EINVAL;
    next += strspn(next, " ");
    while (isalpha((unsigned char)next[letters]))
        letters++;

    const struct unit *unit = find_unit(scale, next, letters);
    if (!unit)
        return -EINVAL;
    if (whole > LARGEST / unit->factor)
        return -ERANGE;
    *total += whole * unit->factor + unit->factor / BILLION * billionths +
              unit->factor % BILLION * billionths / BILLION;
    *cursor = next + letters + strspn(next + letters, " ");
    return *total > LARGEST ? -ERANGE : 0;
}

static int parse(const struct scale *scale, const char *text, uint64_t *out, struct error *err)
{
    const char *cursor = text + strspn(text, " ");
    uint64_t total = 0;
    int rc = 0;

    /* YAML 1.1 reads a bare 010 as eight, so its meaning is in doubt. */
    if (cursor[0] == '0' && cursor[1] && !cursor[strspn(cursor, NUMERALS)]) {
        rc = -EINVAL;
    } else if (strcmp(cursor, "0") != 0) {
        do
            rc = add_term(scale, &cursor, &total);
        while (rc == 0 && *cursor && scale->sums);
        if (rc == 0 && *cursor)
            rc = -EINVAL;
    }
    if (rc == -ERANGE)
        return error_set(err, ERANGE, "\"%.80s\" is too large", text);
    if (rc < 0)
        return error_set(err, EINVAL, "\"%.80s\" is not %s", text, scale->what);
    *out = total;
    return 0;
}

static const char *format(const struct scale *scale, uint64_t value, char out[QUANTITY_TEXT_SIZE])
{
    const struct unit *unit = scale->units;

    while (value % unit->factor != 0)
        unit++;
    snprintf(out, QUANTITY_TEXT_SIZE, "%" PRIu64 "%s", value / unit->factor,
             value ? unit->spellings[0] : "");
    return out;
}

int quantity_parse_duration(const char *text, uint64_t *ns, struct error *err)
{
    return parse(&durations, text, ns, err);
}

int quantity_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    return parse(&sizes, text, bytes, err);
}

int quantity_parse_cpus(const char *text, uint64_t *millicpus, struct error *err)
{
    return parse(&cpus, text, millicpus, err);
}

int quantity_parse_count(const char *text, uint64_t *count, struct error *err)
{
    return parse(&counts, text, count, err);
}

const char *quantity_format_duration(uint64_t ns, char out[QUANTITY_TEXT_SIZE])
{
    return format(&durations, ns, out);
}

const char *quantity_format_size(uint64_t bytes, char out[QUANTITY_TEXT_SIZE])
{
    return format(&sizes, bytes, out);
}

const char *quantity_format_cpus(uint64_t millicpus, char out[QUANTITY_TEXT_SIZE])
{
    return format(&cpus, millicpus, out);
}
