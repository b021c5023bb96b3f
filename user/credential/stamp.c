#include "credential/stamp.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>
#include <time.h>

/* The year 2200: nanoseconds overflow not long after, and "never" is often written as 9999. */
#define SECONDS_MAX INT64_C(7258118400)

int stamp_parse(const char *text, uint64_t *time)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);

    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(strcmp(rest, "z") == 0 ? "Z" : rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return -EINVAL;

    const long offset = parts.tm_gmtoff;
    const int64_t seconds = timegm(&parts) - offset;
    *time = (uint64_t)(seconds < 1             ? 1
                       : seconds > SECONDS_MAX ? SECONDS_MAX
                                               : seconds) *
            NS_PER_SECOND;
    return 0;
}

const char *stamp_format(uint64_t time, char out[STAMP_SIZE])
{
    const time_t seconds = (time_t)(time / NS_PER_SECOND);
    struct tm parts;

    strftime(out, STAMP_SIZE, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    return out;
}
