#include "resolver/hosts.h"

#include "base/cleanup.h"
#include "resolver/name.h"

#include <arpa/nameser.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

struct wanted {
    const char *name;
    size_t size; /* of an address */
    struct answer *answer;
    bool found;
};

static int read_line(char *line, hosts_visitor *visit, void *context)
{
    struct address address;
    char *rest = NULL;
    int rc = 0;

    line[strcspn(line, "#")] = '\0';
    const char *first = strtok_r(line, blanks, &rest);
    if (!first || address_parse(first, &address) < 0)
        return 0;
    for (char *word; rc >= 0 && (word = strtok_r(NULL, blanks, &rest));)
        if (name_make_plain(word))
            rc = visit(context, word, &address);
    return rc;
}

int hosts_each(FILE *file, hosts_visitor *visit, void *context)
{
    cleanup_free char *line = NULL;
    size_t capacity = 0;
    int rc = 0;

    while (rc >= 0 && file && getline(&line, &capacity, file) > 0)
        rc = read_line(line, visit, context);
    return rc < 0 ? rc : 0;
}

static int collect(void *context, const char *name, const struct address *address)
{
    struct wanted *wanted = context;

    if (strcmp(name, wanted->name) != 0)
        return 0;
    wanted->found = true;
    if (address_is_v4(address) == (wanted->size == NS_INADDRSZ))
        answer_add(wanted->answer, &address->bytes[sizeof(address->bytes) - wanted->size],
                   wanted->size);
    return 0;
}

bool hosts_find(FILE *file, const char *name, uint16_t type, struct answer *out)
{
    struct wanted wanted = {name, type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ, out, false};

    answer_reset(out, ns_r_noerror, HOSTS_TTL);
    hosts_each(file, collect, &wanted);
    return wanted.found;
}
