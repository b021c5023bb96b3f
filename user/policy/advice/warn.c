#include "policy/advice/warn.h"

#include <stdarg.h>
#include <stdio.h>

void warn_add(struct warnings *out, const struct origin *origin, const char *rule,
              const char *format, ...)
{
    struct error line;
    va_list args;

    va_start(args, format);
    vsnprintf(line.text, sizeof(line.text), format, args);
    va_end(args);
    policy_blame(origin, error_set(&line, EINVAL, "warning: \"%.300s\" %s", rule, line.text),
                 &line);
    if (!strings_contain(&out->lines, line.text))
        out->failed |= strings_add(&out->lines, line.text) < 0;
}

void warn_free(struct warnings *warnings)
{
    strings_free(&warnings->lines);
}
