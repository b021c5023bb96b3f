/* The monitor's forks have its memory, some of them after they have given up root. So a key is
 * read anew for each signature, and every copy is wiped. */
#include "monitor/keys.h"

#include "audit/seal_key.h"
#include "base/cleanup.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/spawn.h"
#include "base/wipe.h"
#include "credential/es256.h"
#include "credential/key_index.h"
#include "protocol/launch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct token_keys {
    char *file; /* the bytes of KEY_FILE */
    size_t size;
    struct buffer index;
    size_t offset; /* of the private key in `file` */
    char id[ES256_NUMBER_LENGTH + 1];
    const char *public; /* in `index` */
};

static void token_keys_wipe(struct token_keys *keys)
{
    if (keys->file)
        explicit_bzero(keys->file, keys->size);
    free(keys->file);
    buffer_free(&keys->index);
    *keys = (struct token_keys){0};
    wipe_stack();
}

/* In one piece, since a buffer that grows would leave copies. */
static bool read_key_file(int lib, struct token_keys *keys)
{
    cleanup_close int fd = file_open(lib, KEY_FILE, O_RDONLY, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || (status.st_mode & 077) ||
        status.st_size > KEY_FILE_LIMIT)
        return false;
    keys->size = (size_t)status.st_size;
    keys->file = malloc(keys->size + 1);
    return keys->file && read(fd, keys->file, keys->size) == status.st_size;
}

/* False unless the key file is fit, and the index describes it as it is now. */
static bool read_indexed(const struct places *places, struct token_keys *keys)
{
    cleanup_close int lib = file_open(AT_FDCWD, places->lib, O_PATH | O_DIRECTORY, 0);
    char described[DIGEST_TEXT_SIZE];
    char actual[DIGEST_TEXT_SIZE];
    char offset[8];
    int end = 0;

    token_keys_wipe(keys);
    if (!read_key_file(lib, keys) ||
        file_read(lib, KEY_INDEX_FILE, KEY_FILE_LIMIT, &keys->index) < 0 ||
        sscanf(buffer_text(&keys->index), KEY_INDEX_FORMAT "%64s %7[0-9] %43s %n", described,
               offset, keys->id, &end) != 3)
        return false;
    keys->offset = strtoul(offset, NULL, 10);
    keys->public = keys->index.data + end;
    return keys->offset + ES256_NUMBER_LENGTH <= keys->size &&
           strcmp(described, digest_text(keys->file, keys->size, actual)) == 0;
}

/* Runs `cordon` to write the index. That also makes the first key, and reports an unfit one. */
static int make_index(const struct places *places, struct error *err)
{
    cleanup(buffer_free) struct buffer reason = {0};
    cleanup_close int program = helper_open("cordon", err);
    int pair[2];
    int status = 0;

    if (program < 0)
        return program;
    if (pipe2(pair, O_CLOEXEC) < 0)
        return error_errno(err, "cannot read the signing key");

    cleanup_close int told = pair[0];
    const pid_t pid = spawn(&(struct spawn){SPAWN_KEEP(program, pair[1]), .null_stdio = true});
    if (pid == 0)
        _exit(-launch_exec(program, "cordon", places, LAUNCH_INDEX_KEYS, NULL, &pair[1], 1));
    close(pair[1]);
    if (pid < 0)
        return error_code(err, pid, "cannot start a process to read the signing key");
    file_read_fd(told, sizeof(err->text), &reason);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (reason.size > 0)
        return error_set(err, WEXITSTATUS(status) ?: EIO, "%s", reason.data);
    return status ? error_set(err, ECHILD, "the process that reads the signing key failed") : 0;
}

static int load(const struct places *places, struct token_keys *keys, struct error *err)
{
    enum {
        TRIES = 3 /* the key may be rotated meanwhile */
    };

    for (int tries = 0; !read_indexed(places, keys); tries++) {
        if (tries == TRIES)
            return error_set(err, EAGAIN, "%s/" KEY_FILE " keeps changing", places->lib);
        token_keys_wipe(keys);

        const int rc = make_index(places, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int keys_sign_claims(const struct places *places, const struct buffer *claims, struct buffer *token,
                     struct error *err)
{
    cleanup(token_keys_wipe) struct token_keys keys = {0};
    char header[128];
    int rc = load(places, &keys, err);

    if (rc < 0)
        return rc;
    snprintf(header, sizeof(header), "{\"alg\":\"ES256\",\"typ\":\"JWT\",\"kid\":\"%s\"}", keys.id);
    es256_add_base64url(token, header, strlen(header));
    buffer_puts(token, ".");
    es256_add_base64url(token, claims->data, claims->size);
    rc = es256_sign(keys.file + keys.offset, token);
    return rc < 0 ? error_code(err, rc, "cannot sign the token") : 0;
}

int keys_list_for_tokens(const struct operation_call *call, struct error *err)
{
    cleanup(token_keys_wipe) struct token_keys keys = {0};
    const int rc = load(&call->asker->places, &keys, err);

    if (rc == 0)
        buffer_puts(&call->reply->data, keys.public);
    return rc;
}

int keys_list_for_seals(const struct operation_call *call, struct error *err)
{
    return seal_key_list(call->asker->places.lib, &call->reply->data, err);
}
