#include "resolver/search.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "resolver/name.h"

#include <fcntl.h>
#include <resolv.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_FILE_SIZE = 1024 * 1024,
    DEFAULT_NDOTS = 1,
};

static const char blanks[] = " \t\r";

/* It skips what is no name, such as the lone dot that systemd-resolved writes for "none". */
static int add_domain(struct search_list *search, char *word)
{
    return name_make_plain(word) ? strings_add(&search->domains, word) : 0;
}

static void add_server(struct search_list *search, const char *word)
{
    if (search->server_count < SEARCH_MAX_SERVERS &&
        address_parse(word, &search->servers[search->server_count]) == 0)
        search->server_count++;
}

static void read_option(struct search_list *search, const char *word)
{
    static const char key[] = "ndots:";

    if (strncmp(word, key, strlen(key)) != 0)
        return;

    const unsigned long ndots = strtoul(word + strlen(key), NULL, 10);
    search->ndots = (unsigned)MIN(ndots, RES_MAXNDOTS);
}

static int read_line(struct search_list *search, char *line)
{
    char *rest = NULL;
    int rc = 0;

    line[strcspn(line, "#;")] = '\0';
    const char *keyword = strtok_r(line, blanks, &rest);
    if (!keyword)
        return 0;

    /* The last of these two wins. */
    const bool domains = strcmp(keyword, "search") == 0 || strcmp(keyword, "domain") == 0;
    if (domains)
        strings_free(&search->domains);
    for (char *word; rc == 0 && (word = strtok_r(NULL, blanks, &rest));) {
        if (domains)
            rc = add_domain(search, word);
        else if (strcmp(keyword, "options") == 0)
            read_option(search, word);
        else if (strcmp(keyword, "nameserver") == 0)
            add_server(search, word);
    }
    return rc;
}

int search_parse(char *text, struct search_list *out)
{
    int rc = 0;

    *out = (struct search_list){.ndots = DEFAULT_NDOTS};
    while (rc == 0 && text)
        rc = read_line(out, strsep(&text, "\n"));
    return rc;
}

int search_read(const char *path, struct search_list *out, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    const int rc = file_read(AT_FDCWD, path, MAX_FILE_SIZE, &text);

    if (search_parse(text.data, out) < 0)
        return error_memory(err);
    return rc < 0 && rc != -ENOENT ? error_code(err, rc, "cannot read %s", path) : 0;
}

void search_format(const struct search_list *search, struct buffer *out)
{
    for (size_t i = 0; i < search->domains.count; i++)
        buffer_printf(out, "%s %s%s", i == 0 ? "search" : "", search->domains.items[i],
                      i + 1 == search->domains.count ? "\n" : "");
    if (search->ndots != DEFAULT_NDOTS)
        buffer_printf(out, "options ndots:%u\n", search->ndots);
}

size_t search_stem(const struct search_list *search, const char *name)
{
    size_t stem = 0;

    for (size_t i = 0; !stem && i < search->domains.count; i++)
        stem = name_stem(name, search->domains.items[i]);
    return stem;
}

void search_free(struct search_list *search)
{
    strings_free(&search->domains);
}
