/*
 * The monitor forks processes that parse a session's bytes, and they inherit its memory. So the key
 * is read anew for each signature, and every copy is wiped, nettle's too. That is also why its file
 * is not JSON: a parser would leave pieces on the heap.
 */
#include "audit/seal_key.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/wipe.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/eddsa.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#define NEW_KEY_FILE SEAL_KEY_FILE ".new"
#define PUBLIC_FILE  "keys/seal.pub"
#define KEY_FORMAT   "cordon-seal-key-v"
#define KEY_HEADER   KEY_FORMAT "1 "

enum {
    KEY_HEADER_LENGTH = sizeof(KEY_HEADER) - 1,
    KEY_TEXT_LENGTH = KEY_HEADER_LENGTH + 2 * ED25519_KEY_SIZE,
    PUBLIC_FILE_LIMIT = 1 << 20,
};

struct secret {
    char text[KEY_TEXT_LENGTH + 8];
    uint8_t seed[ED25519_KEY_SIZE];
};

static void secret_wipe(struct secret *secret)
{
    explicit_bzero(secret, sizeof(*secret));
    wipe_stack();
}

/* Gives the public key, and a signature if there is a statement. */
static void use_secret(const struct secret *secret, const char *statement, struct seal *out)
{
    uint8_t wire[SEAL_WIRE_SIZE] = SEAL_WIRE_HEADER;
    uint8_t signature[ED25519_SIGNATURE_SIZE] = {0};

    wipe_numbers(true);
    ed25519_sha512_public_key(wire + SEAL_WIRE_HEADER_SIZE, secret->seed);
    if (statement)
        ed25519_sha512_sign(wire + SEAL_WIRE_HEADER_SIZE, secret->seed, strlen(statement),
                            (const uint8_t *)statement, signature);
    wipe_numbers(false);

    *out = (struct seal){.key = SEAL_KEY_TYPE};
    base64_encode_raw(out->key + strlen(SEAL_KEY_TYPE), sizeof(wire), wire);
    base64_encode_raw(out->signature, sizeof(signature), signature);
}

static int write_synced(int directory, const char *path, int flags, const char *text)
{
    cleanup_close int fd =
        openat(directory, path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

    if (fd < 0)
        return -errno;
    return file_write_all(fd, text, strlen(text)) ?: fsync(fd) < 0 ? -errno : 0;
}

/* The public half is listed first, so that no seal is ever made by a key that the host forgets. */
static int write_key(int home, int keys)
{
    cleanup(secret_wipe) struct secret secret = {.text = KEY_HEADER};
    char listed[SEAL_KEY_LENGTH + 2];
    struct seal public;

    if (TEMP_FAILURE_RETRY(getrandom(secret.seed, sizeof(secret.seed), 0)) != sizeof(secret.seed))
        return -EIO;
    base16_encode_update(secret.text + KEY_HEADER_LENGTH, sizeof(secret.seed), secret.seed);
    secret.text[KEY_TEXT_LENGTH] = '\n';
    use_secret(&secret, NULL, &public);
    snprintf(listed, sizeof(listed), "%s\n", public.key);

    unlinkat(home, NEW_KEY_FILE, 0);
    const int rc = write_synced(home, NEW_KEY_FILE, O_EXCL, secret.text)
                       ?: write_synced(home, PUBLIC_FILE, O_APPEND, listed);
    if (rc < 0)
        return rc;
    if (renameat(home, NEW_KEY_FILE, home, SEAL_KEY_FILE) < 0 || fsync(keys) < 0 || fsync(home) < 0)
        return -errno;
    return 0;
}

static int make_once(const char *lib)
{
    cleanup_close int home = file_make_directories(AT_FDCWD, lib, 0755)
                                 ?: file_open(AT_FDCWD, lib, O_RDONLY | O_DIRECTORY, 0);
    if (home < 0)
        return home;

    cleanup_close int keys = file_make_directories(home, "keys", 0700)
                                 ?: file_open(home, "keys", O_RDONLY | O_DIRECTORY, 0);
    if (keys < 0)
        return keys;
    if (lock_take(keys) < 0)
        return -errno;
    if (faccessat(home, SEAL_KEY_FILE, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == ENOENT ? write_key(home, keys) : -errno;
}

static int decode_secret(const char *path, struct secret *secret, struct error *err)
{
    const bool known = strncmp(secret->text, KEY_HEADER, KEY_HEADER_LENGTH) == 0;
    const char *rest = secret->text + KEY_TEXT_LENGTH;
    struct base16_decode_ctx context;
    size_t size = sizeof(secret->seed);

    if (!known && strncmp(secret->text, KEY_FORMAT, strlen(KEY_FORMAT)) == 0)
        return error_set(err, ENOTSUP, "the sealing key %s needs a newer cordon", path);
    base16_decode_init(&context);
    if (!known || rest[strspn(rest, "\r\n")] ||
        !base16_decode_update(&context, &size, secret->seed, 2 * sizeof(secret->seed),
                              secret->text + KEY_HEADER_LENGTH) ||
        size != sizeof(secret->seed))
        return error_set(err, EINVAL,
                         "the sealing key %s is damaged; restore it, or remove it to get a new one",
                         path);
    return 0;
}

static int read_secret(const char *lib, struct secret *secret, struct error *err)
{
    char path[PATH_MAX];
    struct stat status;
    cleanup_close int fd =
        path_format(path, "%s/" SEAL_KEY_FILE, lib) ?: file_open(AT_FDCWD, path, O_RDONLY, 0);

    if (fd == -ENOENT)
        fd = make_once(lib) ?: file_open(AT_FDCWD, path, O_RDONLY, 0);
    if (fd < 0)
        return error_code(err, fd, "cannot open or make the sealing key %s/" SEAL_KEY_FILE, lib);
    if (fstat(fd, &status) < 0 || read(fd, secret->text, sizeof(secret->text) - 1) < 0)
        return error_errno(err, "%s", path);
    if (status.st_mode & 077)
        return error_set(err, EPERM,
                         "other users can open the sealing key %s; run chmod 600 on it, or remove "
                         "it to get a new one",
                         path);
    return decode_secret(path, secret, err);
}

/* Short, and with a prefix that nothing else that the key may ever sign will have. */
void seal_key_statement(const char *line, size_t size, char out[SEAL_STATEMENT_SIZE])
{
    static const char prefix[] = "cordon-seal-v1:";
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;

    _Static_assert(sizeof(prefix) + 2 * sizeof(digest) == SEAL_STATEMENT_SIZE, "it fits exactly");
    sha256_init(&context);
    sha256_update(&context, strlen(SEAL_NO_HASH), (const uint8_t *)SEAL_NO_HASH);
    sha256_update(&context, size, (const uint8_t *)line);
    DIGEST_END(sha256, &context, digest);
    memcpy(out, prefix, sizeof(prefix));
    base16_encode_update(out + strlen(prefix), sizeof(digest), digest);
    out[SEAL_STATEMENT_SIZE - 1] = '\0';
}

int seal_key_sign(const char *lib, const char *line, size_t size, struct seal *out,
                  struct error *err)
{
    cleanup(secret_wipe) struct secret secret = {0};
    char statement[SEAL_STATEMENT_SIZE];
    const int rc = read_secret(lib, &secret, err);

    if (rc < 0 || size == 0)
        return rc;
    seal_key_statement(line, size, statement);
    use_secret(&secret, statement, out);
    return 0;
}

int seal_key_list(const char *lib, struct buffer *out, struct error *err)
{
    cleanup(secret_wipe) struct secret secret = {0};
    char path[PATH_MAX];
    struct seal present;
    int rc = read_secret(lib, &secret, err);

    if (rc < 0)
        return rc;
    use_secret(&secret, NULL, &present);
    buffer_printf(out, "%s\n", present.key);
    rc = path_format(path, "%s/" PUBLIC_FILE, lib)
             ?: file_read(AT_FDCWD, path, PUBLIC_FILE_LIMIT, out);
    return rc < 0 && rc != -ENOENT ? error_code(err, rc, "%s/" PUBLIC_FILE, lib) : 0;
}
