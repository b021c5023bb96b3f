#include "run/trust.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "config/keystore.h"
#include "config/pem.h"
#include "plan/search.h"
#include "protocol/place.h"
#include "walls/brokering.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Clients read the system's bundle unless these name another, so they need no default. */
static const char *const other_variables[] = {"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT",
                                              "npm_config_cafile", "NPM_CONFIG_CAFILE"};

struct trust {
    const struct walls *walls;
    struct buffer added;    /* PEM, after an empty line: `ca_files`, and the broker's CA */
    struct strings covered; /* the host's files that have a replacement by now */
    time_t roots_changed;
};

static void trust_free(struct trust *trust)
{
    buffer_free(&trust->added);
    strings_free(&trust->covered);
}

/* Returns the real path of a file that has no replacement yet, and notes that it will; or NULL. */
static const char *claim(struct trust *trust, const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real) || strings_contain(&trust->covered, real) ||
        strings_add(&trust->covered, real) < 0)
        return NULL;
    return trust->covered.items[trust->covered.count - 1];
}

static int add_bundles(struct trust *trust, struct error *err)
{
    const char *found = NULL;
    cleanup_close int roots = config_open_system_roots(&found, err);
    struct stat status;
    int rc = roots < 0 ? roots : 0;

    trust->roots_changed = fstat(roots, &status) == 0 ? status.st_mtime : time(NULL);
    for (const char *const *path = config_system_bundles; rc == 0 && *path; path++) {
        const char *real = claim(trust, *path);

        rc = real ? place_ask_copy(real, roots, trust->added.data, err) : 0;
    }
    if (rc < 0)
        return rc;
    return trust->covered.count > 0
               ? place_ask_entry(LAYOUT_LINK, BROKERING_BUNDLE_PATH, trust->covered.items[0], err)
               : place_ask_copy(BROKERING_BUNDLE_PATH, roots, trust->added.data, err);
}

/* Reads a file that the session sees too, with the caller's rights. Any other adds nothing. */
static int read_shown(const struct walls *walls, const char *path, struct buffer *out,
                      struct error *err)
{
    const struct caller *caller = &walls->request->caller;
    char real[PATH_MAX];
    struct stat status;
    const int rc = caller_enter(caller, err);

    if (rc < 0)
        return rc;

    cleanup_close int fd = file_open(AT_FDCWD, path, O_PATH, 0);
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        file_path_of(fd, real) == 0 &&
        (path_is_within(real, "/etc/ssl/certs") || path_is_within(real, "/etc/pki/ca-trust") ||
         resolve_is_visible(&walls->resolution, walls->workspace, real))) {
        cleanup_close int file = file_reopen(fd, O_RDONLY | O_NONBLOCK);

        if (file >= 0)
            file_read_fd(file, ROOTS_BYTES_MAX, out);
    }
    caller_leave(caller);
    return out->failed ? error_memory(err) : 0;
}

/* The certificates in the file that the session would find at `path`. */
static int read_named(const struct walls *walls, const char *path, struct buffer *out,
                      struct error *err)
{
    const bool in_etc = strncmp(path, "/etc/", strlen("/etc/")) == 0;
    const char *given = in_etc ? strings_value(&walls->policy->etc, path + strlen("/etc/")) : NULL;
    cleanup(buffer_free) struct buffer file = {0};
    char whole[PATH_MAX];
    int rc = 0;

    if (!given &&
        path_format(whole, "%s/%s", path[0] == '/' ? "" : walls->request->directory, path) == 0)
        rc = read_shown(walls, whole, &file, err);
    pem_copy_certificates(given ?: buffer_text(&file), out);
    return rc;
}

static int set_variable(struct strings *environment, const char *name, const char *value,
                        struct error *err)
{
    const char *old = strings_value(environment, name);

    if (strings_addf(environment, "%s=%s", name, value) < 0)
        return error_memory(err);
    for (size_t i = 0; old && i < environment->count; i++) {
        if (environment->items[i] + strlen(name) + 1 != old)
            continue;
        free(environment->items[i]);
        environment->items[i] = take_pointer(&environment->items[--environment->count]);
        break;
    }
    return 0;
}

/* A variable that the policy has set names a copy of its file, with the added CAs. One that names
 * no certificates that the session could read is as good as not set. */
static int extend_variable(const struct trust *trust, struct strings *environment, const char *name,
                           struct error *err)
{
    const char *value = strings_value(environment, name);
    cleanup(buffer_free) struct buffer pem = {0};
    char path[PATH_MAX];
    int rc = value ? read_named(trust->walls, value, &pem, err) : 0;

    if (rc < 0 || pem.size == 0)
        return rc ?: set_variable(environment, name, BROKERING_BUNDLE_PATH, err);
    buffer_puts(&pem, trust->added.data);
    if (pem.failed || path_format(path, BROKERING_DIRECTORY "/%s.pem", name) < 0)
        return error_memory(err);
    rc = place_ask_entry(LAYOUT_FILE, path, pem.data, err);
    return rc ?: set_variable(environment, name, path, err);
}

static int add_variables(const struct trust *trust, struct strings *environment, struct error *err)
{
    int rc = 0;

    for (const char *const *name = brokering_variables; rc == 0 && *name; name++)
        rc = extend_variable(trust, environment, *name, err);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(other_variables); i++)
        if (strings_value(environment, other_variables[i]))
            rc = extend_variable(trust, environment, other_variables[i], err);
    return rc;
}

/* A distribution writes its store from its roots, after it has written its bundle. */
static bool has_system_roots(const struct trust *trust, const char *path,
                             const struct buffer *store)
{
    struct stat status;

    return path_is_within(path, "/etc") && keystore_is_known(store) && stat(path, &status) == 0 &&
           status.st_mtime >= trust->roots_changed;
}

static int add_java_store(struct trust *trust, const char *path, struct error *err)
{
    cleanup(buffer_free) struct buffer store = {0};
    cleanup(buffer_free) struct buffer pem = {0};
    const char *real = claim(trust, path);
    int rc = real ? read_shown(trust->walls, real, &store, err) : 0;

    if (rc < 0 || store.size == 0)
        return rc;
    if (!has_system_roots(trust, real, &store) && (rc = config_read_system_roots(&pem, err)) < 0)
        return rc;
    buffer_puts(&pem, trust->added.data);
    rc = pem.failed ? -ENOMEM : keystore_extend(&store, pem.data);

    cleanup_close int fd = rc ?: file_in_memory(store.data, store.size);
    if (fd < 0)
        return error_code(err, fd, "cannot add to Java's roots in %s", real);
    return place_ask_copy(real, fd, "", err);
}

/* `java` is the program's path, free of links. The session's own files are left as they are. */
static int add_java_of(struct trust *trust, const char *java, struct error *err)
{
    const char *workspace = trust->walls->workspace;
    char path[PATH_MAX];

    if ((workspace && path_is_within(java, workspace)) ||
        path_format(path, "%.*s/../lib/security/cacerts", (int)(strrchr(java, '/') - java), java) <
            0)
        return 0;
    return add_java_store(trust, path, err);
}

/* For a session that may run more than the programs that it names. */
static int add_usual_java(struct trust *trust, struct error *err)
{
    const struct walls *walls = trust->walls;
    cleanup(search_close) struct path_search search = {0};
    char path[PATH_MAX];
    char real[PATH_MAX];
    size_t cursor = 0;
    int rc = caller_enter(&walls->request->caller, err);

    if (rc < 0)
        return rc;

    const bool found = search_open(&search, walls->request, walls->resolution.search_path) == 0 &&
                       search_next(&search, "java", &cursor, path) == 0 && realpath(path, real);
    caller_leave(&walls->request->caller);
    rc = found ? add_java_of(trust, real, err) : 0;
    for (size_t i = 0; rc == 0 && keystore_places[i]; i++)
        rc = add_java_store(trust, keystore_places[i], err);
    return rc;
}

/* Presets name directories such as git's or a compiler's, and their starts need not pay for Java.
 */
static bool may_hold_java(const char *directory)
{
    return !resolve_is_system(directory) || path_is_within("/usr/lib/jvm", directory) ||
           path_is_within(directory, "/usr/lib/jvm") || path_is_within("/usr/local", directory);
}

/* Java reads no PEM, and to name a store in a variable makes it print a line at each start. */
static int add_java(struct trust *trust, struct error *err)
{
    const struct walls *walls = trust->walls;
    bool more = walls->policy->exec_any || walls->policy->audit;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < walls->resolution.program_count; i++) {
        const struct program *program = &walls->resolution.programs[i];

        if (program->deny || program->scratch)
            continue;
        more |= program->directory && may_hold_java(program->path);
        if (!program->directory && strcmp(strrchr(program->path, '/'), "/java") == 0)
            rc = add_java_of(trust, program->path, err);
    }
    return rc == 0 && more ? add_usual_java(trust, err) : rc;
}

int trust_add(const struct walls *walls, struct strings *environment, struct error *err)
{
    cleanup(trust_free) struct trust trust = {.walls = walls};

    if (!walls->broker && walls->config.ca_files.count == 0)
        return 0;
    buffer_puts(&trust.added, "\n");

    int rc = brokering_read_added(walls->broker, &walls->config, &trust.added, err);
    rc = rc ?: place_ask_entry(LAYOUT_FILE, BROKERING_ADDED_PATH, trust.added.data + 1, err);
    rc = rc ?: add_bundles(&trust, err);
    rc = rc ?: add_variables(&trust, environment, err);
    return rc ?: add_java(&trust, err);
}
