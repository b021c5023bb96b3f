#include "base/moment.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define YEAR_2200 INT64_C(7258118400)

/* Returns what follows the time of day, or NULL. */
static const char *read_clock(const char *text, struct tm *parts, uint64_t *fraction)
{
    const char *rest = strptime(text, "%H:%M", parts);

    if (!rest || *rest != ':')
        return rest;
    rest = strptime(rest, ":%S", parts);
    if (!rest || *rest != '.')
        return rest;
    for (uint64_t worth = NS_PER_SECOND / 10; isdigit((unsigned char)*++rest); worth /= 10)
        *fraction += worth * (uint64_t)(*rest - '0');
    return rest;
}

int moment_parse(const char *text, uint64_t *time)
{
    struct tm parts = {0};
    uint64_t fraction = 0;
    const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, "%F", &parts) : NULL;
    struct tm day = parts;

    timegm(&day); /* turns 30 February into a day of March */
    if (!rest || day.tm_mday != parts.tm_mday)
        return -EINVAL;
    if (*rest) {
        rest = strchr("Tt ", *rest) ? read_clock(rest + 1, &parts, &fraction) : NULL;
        if (rest && *rest && strcasecmp(rest, "z") != 0 && strcasecmp(rest, " UTC") != 0)
            rest = strptime(rest, "%z", &parts);
        else if (rest)
            rest = "";
    }
    if (!rest || *rest)
        return -EINVAL;

    const long east = parts.tm_gmtoff;
    const int64_t seconds = timegm(&parts) - east;
    if (seconds < 0)
        *time = 0;
    else
        *time = (uint64_t)(seconds < YEAR_2200 ? seconds : YEAR_2200) * NS_PER_SECOND + fraction;
    return 0;
}
