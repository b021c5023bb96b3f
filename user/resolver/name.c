#include "resolver/name.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <string.h>

bool name_byte_is_plain(uint8_t byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' ||
           byte == '_';
}

bool name_is_plain(const char *name)
{
    size_t label = 0;

    for (size_t i = 0; i < NAME_PLAIN_SIZE; i++) {
        if (name[i] == '\0')
            return label > 0;
        if (name[i] == '.' && label > 0)
            label = 0;
        else if (!name_byte_is_plain((uint8_t)name[i]) || ++label > NS_MAXLABEL)
            return false;
    }
    return false;
}

bool name_make_plain(char *word)
{
    const size_t length = strlen(word);

    for (size_t i = 0; i < length; i++)
        word[i] = (char)tolower((unsigned char)word[i]);
    if (length > 0 && word[length - 1] == '.')
        word[length - 1] = '\0';
    return name_is_plain(word);
}

size_t name_stem(const char *name, const char *domain)
{
    const size_t length = strlen(name);
    const size_t tail = strlen(domain) + 1;

    if (length <= tail || name[length - tail] != '.' ||
        strcmp(&name[length - tail + 1], domain) != 0)
        return 0;
    return length - tail;
}

struct verdict name_verdict(const struct policy *policy, const char *name)
{
    return name_is_plain(name) ? match_lookup(policy, name) : (struct verdict){0};
}
