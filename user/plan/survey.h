/* The working state of resolve_policy(), and what its parts share. */
#pragma once

#include "plan/resolution.h"
#include "plan/search.h"
#include "plan/toolchains.h"
#include "plan/trail.h"

enum route {
    ROUTE_PATH,   /* the rule gave its path */
    ROUTE_NAME,   /* found by a search */
    ROUTE_HELPER, /* started by another program, by its path */
};

/* A program under one of its names; several may be one file. */
struct find {
    struct program program;
    enum route route;
    bool unproven; /* a session may have chosen it, so only another rule can expose it */
};

struct survey {
    const struct policy *policy;
    const struct request *request;
    const char *workspace;
    const char *inside;           /* in a container, the PATH to search; NULL on the host */
    char home[PATH_MAX];          /* free of links, like the paths of the two lists */
    char session_home[PATH_MAX];  /* the session's $HOME, with no final slash */
    struct strings writable;      /* where an earlier session may have left anything */
    struct strings state;         /* cordon's own directories */
    struct toolchains toolchains; /* empty unless a rule is $TOOLCHAINS/ */
    bool has_toolchains;          /* an allow rule is */
    bool has_system;              /* so is /usr/ */
    bool has_rustup;              /* one of its proxies is declared alone */
    struct path_search search;
    struct find *finds;
    size_t find_count;
    struct resolution *out;
};

int survey_open(struct survey *survey, struct error *err);
void survey_close(struct survey *survey);

/* Whether an entry's path starts at a place of the host's, which a container does not have. */
bool survey_is_of_host(const char *text);
/* An entry's absolute path, with its links not followed. */
int survey_absolute(const struct survey *survey, const struct entry *entry, char path[PATH_MAX]);
/* The innermost writable directory that holds `path`, or NULL. */
const char *survey_writable_root(const struct survey *survey, const char *path);
/* The first link of the trail that lies in a writable directory, if the trail ends outside that
 * directory; else NULL. */
const char *survey_stray_link(const struct survey *survey, const struct trail *trail);
/* Whether the session sees `path` anyway: it lies in the system's directories or the workspace. */
bool survey_is_present(const struct survey *survey, const char *path);
/* Whether an allow rule for a directory of the host's holds what `path` leads to. */
bool survey_declares(const struct survey *survey, const char *path);
/* Why `path` can never be exposed, or NULL. */
const char *survey_refusal(const struct survey *survey, const char *path);
