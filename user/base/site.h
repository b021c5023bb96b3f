/* Another process's view of the machine, held open: what a container sees. Its files are hostile.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct site {
    int root;         /* O_PATH */
    int mounts;       /* its mount namespace */
    int network;      /* its network namespace */
    bool own_mounts;  /* `mounts` differs from this process's namespace */
    bool own_network; /* likewise for `network` */
};

#define SITE_NONE ((struct site){.root = -1, .mounts = -1, .network = -1})

/* Opens the view of the process `pid`. `root` is the path of the site's root, as that process sees
 * it. Release `out` with site_close(). */
int site_open(pid_t pid, const char *root, struct site *out, struct error *err);
void site_close(struct site *site);

/* open() as if the site's root were the root: no link, and no "..", leads out of it. */
int site_open_file(const struct site *site, const char *path, int flags);
/* Moves this thread into the site's network. Returns a descriptor for site_leave_network(), which
 * takes a negative one too. */
int site_enter_network(const struct site *site);
void site_leave_network(int *home);
/* socket() in the site's network namespace; in this process's if `site` is NULL. */
int site_socket(const struct site *site, int family, int type, int protocol);
