#include "base/json_bound.h"

bool json_bound_exceeds(const char *text, size_t size, size_t limit)
{
    size_t values = 0;
    bool quoted = false;

    for (size_t i = 0; size > limit && i < size && values <= limit; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else
            values += !quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{');
    }
    return values > limit;
}
