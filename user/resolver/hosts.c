#include "resolver/hosts.h"

#include "base/cleanup.h"

#include <arpa/nameser.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

/* Returns the line's address, as text, if `name` is one of its names. */
static const char *address_for(char *line, const char *name)
{
    const size_t length = strlen(name);
    char *rest = NULL;

    line[strcspn(line, "#")] = '\0';
    const char *address = strtok_r(line, blanks, &rest);
    for (const char *word; address && (word = strtok_r(NULL, blanks, &rest));)
        if (strncasecmp(word, name, length) == 0 &&
            (word[length] == '\0' || strcmp(&word[length], ".") == 0))
            return address;
    return NULL;
}

bool hosts_find(const char *path, const char *name, uint16_t type, struct answer *out)
{
    cleanup_fclose FILE *file = fopen(path, "re");
    cleanup_free char *line = NULL;
    const size_t size = type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ;
    size_t capacity = 0;
    bool found = false;

    answer_reset(out, ns_r_noerror, HOSTS_TTL);
    while (file && getline(&line, &capacity, file) > 0) {
        const char *text = address_for(line, name);
        struct address address;

        if (!text || address_parse(text, &address) < 0)
            continue;
        found = true;
        if (address_is_v4(&address) == (type == ns_t_a))
            answer_add(out, &address.bytes[sizeof(address.bytes) - size], size);
    }
    return found;
}
