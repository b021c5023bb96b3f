/* cordon-api serves E2B's API, as a member of the service's group. `cordon api` has checked the
 * options, and passes them on as one JSON object. */
#include "api/message.h"
#include "api/program/listener.h"
#include "api/program/registry.h"
#include "api/program/trial.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#define MAKE_A_KEY "make one with `(umask 077; openssl rand -hex 32 >%s)`"

enum {
    FILE_BYTES_MAX = 1 << 20,
    KEY_BYTES_MIN = 16,
    EXIT_USAGE = 2,
};

static void say(const char *text)
{
    cleanup(buffer_free) struct buffer line = {0};

    text_add_printable(&line, text);
    fprintf(stderr, "cordon: %s\n", buffer_text(&line));
}

/* Notes the real path of a file, unless it is a pipe, as from <(...). */
static int read_secret(const char *path, struct buffer *text, struct strings *secrets,
                       struct error *err)
{
    cleanup_close int fd = file_open(AT_FDCWD, path, O_RDONLY, 0);
    const int rc = fd < 0 ? fd : file_read_fd(fd, FILE_BYTES_MAX, text);
    char real[PATH_MAX];
    struct stat status;

    if (rc < 0 || fstat(fd, &status) < 0)
        return error_code(err, rc ?: -EIO, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return 0;
    if (status.st_mode & S_IRWXO)
        return error_set(err, EPERM, "anyone can read or change %s; run `chmod 600 %s`", path,
                         path);
    return file_path_of(fd, real) < 0 || strings_add(secrets, real) < 0 ? error_memory(err) : 0;
}

static int add_key(struct server *server, const char *path, char *line, struct error *err)
{
    char digest[DIGEST_TEXT_SIZE];
    char *rest = NULL;
    const char *key = strtok_r(line, " \t", &rest);
    const char *after = key ? strtok_r(NULL, " \t", &rest) : NULL;

    if (!key || key[0] == '#')
        return 0;

    /* Only base64's padding may follow an equals sign. */
    const char *padding = strchrnul(key, '=');
    if (strpbrk(key, "\"',") || padding[strspn(padding, "=")])
        return error_set(err, EINVAL,
                         "%s: write each key alone on its line, with no NAME=, quotes or commas",
                         path);
    if (strlen(key) < KEY_BYTES_MIN || (after && after[0] != '#') || !text_is_legible(key))
        return error_set(err, EINVAL,
                         "%s: each line must be one key of at least %d characters; " MAKE_A_KEY,
                         path, KEY_BYTES_MIN, path);
    if (server->keys.count == KEYS_MAX)
        return error_set(err, E2BIG, "%s has more than %d keys", path, KEYS_MAX);
    return strings_add(&server->keys, digest_text(key, strlen(key), digest)) < 0 ? error_memory(err)
                                                                                 : 0;
}

static int read_keys(struct server *server, const char *path, struct strings *secrets,
                     struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    char *rest = NULL;
    int rc = read_secret(path, &text, secrets, err);

    if (rc == -ENOENT)
        return error_set(err, ENOENT, "there is no key in %s; " MAKE_A_KEY, path, path);
    if (strncmp(buffer_text(&text), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buffer_consume(&text, strlen(BYTE_ORDER_MARK));
    if (rc == 0 && strlen(buffer_text(&text)) != text.size)
        return error_set(err, EILSEQ, "%s is not UTF-8; save it as that", path);
    for (char *line = text.size ? strtok_r(text.data, "\r\n", &rest) : NULL; rc == 0 && line;
         line = strtok_r(NULL, "\r\n", &rest))
        rc = add_key(server, path, line, err);
    if (text.data)
        explicit_bzero(text.data, text.size);
    return rc == 0 && server->keys.count == 0
               ? error_set(err, ENOKEY, "there is no key in %s; " MAKE_A_KEY, path, path)
               : rc;
}

static int read_tls(struct server *server, const json_t *options, struct strings *secrets,
                    struct error *err)
{
    static struct tls_setup setup;
    cleanup(buffer_free) struct buffer certificate = {0};
    cleanup(buffer_free) struct buffer key = {0};
    const char *path = api_text(options, "tls-cert");
    const int rc = *path ? file_read(AT_FDCWD, path, FILE_BYTES_MAX, &certificate) : 0;

    if (!*path || rc < 0)
        return rc < 0 ? error_code(err, rc, "cannot read %s", path) : 0;
    server->tls = &setup;
    return read_secret(api_text(options, "tls-key"), &key, secrets, err)
               ?: tls_set_up(&setup, buffer_text(&certificate), buffer_text(&key), err);
}

static int read_request(struct request *request, const json_t *options, struct error *err)
{
    *request = (struct request){
        .caller = {.uid = getuid(), .gid = getgid()},
        .places = {(char *)api_text(options, "run"), (char *)api_text(options, "lib"),
                   (char *)api_text(options, "etc"), (char *)api_text(options, "presets"), getuid(),
                   NULL, getuid()},
        .environment = environ,
        .directory = (char *)api_text(options, "directory"),
        .umask = umask(022),
        .stdio = {0, 1, 2},
    };
    return caller_look_up(&request->caller, getenv("HOME"), false, err);
}

static int try_templates(const struct server *server, struct strings *secrets, struct error *err)
{
    int rc = strings_addf(secrets, "%s/" REGISTRY_SANDBOXES, server->state_path) < 0
                 ? error_memory(err)
                 : 0;

    rc = rc ?: server_reach_service(server, err);
    rc = rc ?: trial_run(server, DEFAULT_TEMPLATE, secrets, err);
    for (size_t i = 0; rc == 0 && i < server->templates.count; i++)
        rc = trial_run(server, server->templates.items[i], secrets, err);
    monitor_hang_up();
    return rc;
}

static int run(struct server *server, const json_t *options, struct error *err)
{
    cleanup(strings_free) struct strings secrets = {0};
    cleanup(buffer_free) struct buffer shown = {0};

    server->rates = rates_new();
    server->state_path = (char *)api_text(options, "state");
    snprintf(server->domain, sizeof(server->domain), "%s", api_text(options, "domain"));

    int rc = server->rates ? read_request(&server->request, options, err) : error_memory(err);
    rc = rc ?: api_add_words(&server->policies, json_object_get(options, "policy"), "-p", err);
    rc = rc
             ?: api_add_words(&server->templates, json_object_get(options, "template"),
                              "--template", err);
    rc = rc ?: read_keys(server, api_text(options, "key-file"), &secrets, err);
    rc = rc ?: read_tls(server, options, &secrets, err);
    rc = rc ?: registry_open(server, err);
    buffer_puts(&shown, "serving E2B's API on ");

    cleanup_close int socket =
        rc ?: listener_open(server, api_text(options, "listen"), &shown, err);
    rc = socket < 0 ? socket : try_templates(server, &secrets, err);
    if (rc < 0)
        return rc;
    say(buffer_text(&shown));
    return listener_run(server, socket, err);
}

int main(int argc, char **argv)
{
    static struct server server;
    static json_t *options;
    struct error err = {"only `cordon api` starts this; see `cordon api --help`"};

    options = argc == 2 && getuid() != 0 ? json_loads(argv[1], 0, NULL) : NULL;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (options && run(&server, options, &err) == 0)
        return EXIT_SUCCESS;
    say(err.text);
    return EXIT_USAGE;
}
