#include "resolver/ledger.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>

#define LEDGER_DRAFT LEDGER_FILE ".new"

int ledger_open(int directory, struct ledger *out)
{
    cleanup_close int fd =
        openat(directory, LEDGER_FILE, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    const off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

    if (size < 0)
        return -errno;
    *out = (struct ledger){directory, take_fd(&fd), (size_t)size};
    return 0;
}

int ledger_each(const struct ledger *ledger, hosts_visitor *visit, void *context)
{
    cleanup_close int fd = openat(ledger->directory, LEDGER_FILE, O_RDONLY | O_CLOEXEC);
    cleanup_fclose FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (!file)
        return -errno;
    take_fd(&fd);
    return hosts_each(file, visit, context) ?: ferror(file) ? -EIO : 0;
}

static int format_line(void *context, const char *name, const struct address *address)
{
    struct buffer *lines = context;
    char text[INET6_ADDRSTRLEN];

    buffer_printf(lines, "%s %s\n", address_format(address, text), name);
    return lines->failed ? -ENOMEM : 0;
}

static int write_anew(struct ledger *ledger, const struct grants *grants)
{
    cleanup(buffer_free) struct buffer lines = {0};
    const int directory = ledger->directory;

    unlinkat(directory, LEDGER_DRAFT, 0);
    const int rc = grants_each(grants, format_line, &lines)
                       ?: file_create(directory, LEDGER_DRAFT, 0600, lines.data, lines.size);
    if (rc < 0)
        return rc;
    if (renameat(directory, LEDGER_DRAFT, directory, LEDGER_FILE) < 0)
        return -errno;

    cleanup_close int old = ledger->fd;
    const int opened = ledger_open(directory, ledger);
    if (opened < 0)
        take_fd(&old);
    return opened;
}

int ledger_add(struct ledger *ledger, struct grants *grants, const char *name,
               const struct address *address)
{
    cleanup(buffer_free) struct buffer line = {0};

    if (ledger->fd < 0 || grants_has(grants, name, address))
        return 0;

    const int rc = (ledger->size > LEDGER_MAX_SIZE ? write_anew(ledger, grants) : 0)
                       ?: format_line(&line, name, address);
    ledger->size += line.size;
    return rc ?: file_write_all(ledger->fd, line.data, line.size);
}

void ledger_close(struct ledger *ledger)
{
    closep(&ledger->fd);
}
