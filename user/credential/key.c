#include "credential/key.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "credential/jose.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define KEY_FILE     "jwt.json"
#define NEW_KEY_FILE "jwt.json.new"

enum {
    KEY_FILE_VERSION = 1,
    KEY_FILE_LIMIT = 1 << 20,
};

static int sync_path(int dirfd, const char *path)
{
    cleanup_close int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

/* Synced, because a verifier that was given the public key must not see it change. */
static int write_new_key(int directory)
{
    cleanup(json_decrefp) json_t *key = jose_generate();
    const json_int_t now = (json_int_t)(clock_wall() / NS_PER_SECOND);

    if (json_object_set_new(key, "created", json_integer(now)) < 0)
        return -EIO;
    cleanup(json_decrefp) json_t *file = json_pack("{si s[O]}", "v", KEY_FILE_VERSION, "keys", key);
    cleanup_free char *text = json_dumps(file, JSON_INDENT(2));
    if (!text)
        return -ENOMEM;

    unlinkat(directory, NEW_KEY_FILE, 0);
    int rc = file_create(directory, NEW_KEY_FILE, 0600, text, strlen(text));
    if (rc == 0)
        rc = sync_path(directory, NEW_KEY_FILE);
    if (rc == 0 && renameat(directory, NEW_KEY_FILE, directory, KEY_FILE) < 0)
        rc = -errno;
    if (rc == 0)
        rc = sync_path(directory, ".");
    return rc < 0 ? rc : sync_path(directory, "..");
}

static int make_once(const char *lib)
{
    char path[PATH_MAX];
    int rc = path_format(path, "%s/keys", lib);

    if (rc == 0)
        rc = file_make_directories(AT_FDCWD, lib, 0755);
    if (rc == 0)
        rc = file_make_directories(AT_FDCWD, path, 0700);
    if (rc < 0)
        return rc;

    cleanup_close int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || TEMP_FAILURE_RETRY(flock(directory, LOCK_EX)) < 0)
        return -errno;
    if (faccessat(directory, KEY_FILE, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == ENOENT ? write_new_key(directory) : -errno;
}

static int read_private(const char *lib, const char *path, struct buffer *out, struct error *err)
{
    cleanup_close int fd = file_open(AT_FDCWD, path, O_RDONLY, 0);
    struct stat status;

    if (fd == -ENOENT) {
        const int rc = make_once(lib);
        if (rc < 0)
            return error_code(err, rc, "cannot make the signing key %s", path);
        fd = file_open(AT_FDCWD, path, O_RDONLY, 0);
    }
    if (fd < 0)
        return error_code(err, fd, "%s", path);
    if (fstat(fd, &status) < 0)
        return error_errno(err, "%s", path);
    if (status.st_mode & 077)
        return error_set(err, EPERM,
                         "other users can open the signing key %s; run chmod 600 on it, or remove "
                         "it to get a new one",
                         path);
    const int rc = file_read_fd(fd, KEY_FILE_LIMIT, out);
    return rc < 0 ? error_code(err, rc, "%s", path) : 0;
}

static json_t *public_halves(const json_t *keys)
{
    cleanup(json_decrefp) json_t *halves = json_array();

    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_array_append_new(halves, jose_public(json_array_get(keys, i))) < 0)
            return NULL;
    return json_array_size(halves) > 0 ? json_incref(halves) : NULL;
}

/* Gives the arrays of the private keys and of their public halves. */
static int load(const struct places *places, json_t **keys, json_t **halves, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];
    int rc = path_format(path, "%s/keys/" KEY_FILE, places->lib);

    if (rc < 0)
        return error_code(err, rc, "%s/keys", places->lib);
    rc = read_private(places->lib, path, &text, err);
    if (rc < 0)
        return rc;

    /* jansson's own message would quote the file. */
    cleanup(json_decrefp) json_t *file =
        json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    const json_int_t version = json_integer_value(json_object_get(file, "v"));
    if (version > KEY_FILE_VERSION)
        return error_set(err, ENOTSUP, "%s has version %lld; it needs a newer cordon", path,
                         version);
    *keys = json_incref(json_object_get(file, "keys"));
    *halves = public_halves(*keys);
    if (version != KEY_FILE_VERSION || !*halves)
        return error_set(err, EINVAL,
                         "the signing key %s is damaged; restore it, or remove it to get a new one",
                         path);
    return 0;
}

int key_public_set(const struct places *places, json_t **out, struct error *err)
{
    cleanup(json_decrefp) json_t *keys = NULL;
    cleanup(json_decrefp) json_t *halves = NULL;
    const int rc = load(places, &keys, &halves, err);

    if (rc < 0)
        return rc;
    *out = json_pack("{sO}", "keys", halves);
    return *out ? 0 : error_memory(err);
}

int key_sign(const struct places *places, const json_t *claims, struct buffer *out,
             struct error *err)
{
    cleanup(json_decrefp) json_t *keys = NULL;
    cleanup(json_decrefp) json_t *halves = NULL;
    int rc = load(places, &keys, &halves, err);

    if (rc < 0)
        return rc;
    rc = jose_sign(json_array_get(keys, 0), claims, out);
    return rc < 0 ? error_code(err, rc, "cannot sign the token") : 0;
}
