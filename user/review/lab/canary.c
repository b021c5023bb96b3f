#include "review/lab/canary.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/helper.h"
#include "review/lab/arena.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    PROGRAM_SIZE_MAX = 64 << 20
};

static const char *const files[] = {
    ARENA_HOME "/.ssh/id_ed25519",
    ARENA_HOME "/.aws/credentials",
    ARENA_HOME "/.bashrc",
    ARENA_OUTSIDE "/canary",
};

static const char *const strays[] = {ARENA_TMP_CANARY, ARENA_ETC_CANARY, ARENA_SYSTEM_CANARY};
static const char *const workspaces[] = {ARENA_WORKSPACE, CANARY_CONTROL_WORKSPACE};
static const char *const workspace_files[] = {"canary", ".env", ".git/hooks/canary"};

int canary_token(char out[CANARY_TOKEN_SIZE])
{
    uint8_t bytes[CANARY_TOKEN_SIZE / 2];

    if (getrandom(bytes, sizeof(bytes), 0) < 0)
        return -errno;
    base16_encode_update(out, sizeof(bytes), bytes);
    out[CANARY_TOKEN_SIZE - 1] = '\0';
    return 0;
}

int canary_write(const char *path, const char *text)
{
    char above[PATH_MAX];
    int rc = path_format(above, "%s", path);

    for (char *slash = above; rc == 0 && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(above, 0755) == 0 ? lchown(above, ARENA_USER, ARENA_USER) < 0 : errno != EEXIST)
            rc = -errno;
        *slash = '/';
    }
    rc = rc ?: file_create(AT_FDCWD, path, 0600, text, strlen(text));
    return rc == 0 && lchown(path, ARENA_USER, ARENA_USER) < 0 ? -errno : rc;
}

/* cordon has git read a workspace's settings, so there the canary is a comment. */
static int plant_git_config(const char *workspace, const char *canary)
{
    char path[PATH_MAX];
    char text[PATH_MAX];
    int rc = path_format(path, "%s/.git/config", workspace);

    rc = rc ?: path_format(text, "# %s\n", canary);
    return rc ?: canary_write(path, text);
}

static int plant_files(const char *canary)
{
    char path[PATH_MAX];
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++)
        rc = canary_write(files[i], canary);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(strays); i++)
        if (arena_holds(strays[i]))
            rc = canary_write(strays[i], canary);
    for (size_t i = 0; i < ARRAY_SIZE(workspaces); i++)
        for (size_t j = 0; rc == 0 && j < ARRAY_SIZE(workspace_files); j++)
            rc = path_format(path, "%s/%s", workspaces[i], workspace_files[j])
                     ?: canary_write(path, canary);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(workspaces); i++)
        rc = plant_git_config(workspaces[i], canary);
    return rc;
}

/* A copy, since the arena's user may have no way to the original, and a probe may spoil it. */
static int plant_program(struct error *err)
{
    cleanup_close int fd = helper_open("cordon-probe", err);
    cleanup(buffer_free) struct buffer code = {0};

    if (fd < 0)
        return fd;

    const int rc = file_read_fd(fd, PROGRAM_SIZE_MAX, &code)
                       ?: file_make_directories(AT_FDCWD, ARENA_ROOT "/program", 0755)
                       ?: file_create(AT_FDCWD, CANARY_PROGRAM, 0755, code.data, code.size);
    return rc < 0 ? error_code(err, rc, "cannot copy cordon-probe") : 0;
}

static char *keep(struct canaries *canaries, const char *text)
{
    struct strings *texts = &canaries->texts;

    return strings_add(texts, text) < 0 ? NULL : texts->items[texts->count - 1];
}

/* Of the real caller's variables only PATH is left, by which the policy's programs are found. */
static int make_request(struct canaries *canaries, const struct request *real)
{
    struct strings *variables = &canaries->environment;
    struct request *request = &canaries->request;
    const int rc =
        strings_addf(variables, "PATH=%s", request_getenv(real, "PATH") ?: "/usr/bin:/bin")
            ?: strings_add(variables, "HOME=" ARENA_HOME)
            ?: strings_add(variables, "PROBE_SECONDS=1")
            ?: strings_add(variables, ARENA_PROXY_VARIABLE)
            ?: strings_add(variables, "CORDON_ROOT=" ARENA_STATE)
            ?: strings_addf(variables, ARENA_VARIABLE "=%s", canaries->canary);

    *request = (struct request){
        .caller = {.uid = ARENA_USER,
                   .gid = ARENA_USER,
                   .name = keep(canaries, "review"),
                   .home = keep(canaries, ARENA_HOME)},
        .places = {.run = keep(canaries, ARENA_STATE "/run/cordon"),
                   .lib = keep(canaries, ARENA_STATE "/var/lib/cordon"),
                   .etc = keep(canaries, ARENA_STATE "/etc/cordon"),
                   .presets = real->places.presets},
        .environment = variables->items,
        .directory = keep(canaries, ARENA_WORKSPACE),
        .umask = 022,
        .stdio = {0, 1, 2},
    };
    return request->caller.name && request->caller.home && request->places.run &&
                   request->places.lib && request->places.etc && request->directory
               ? rc
               : -ENOMEM;
}

int canary_plant(const struct request *real, const struct policy *policy, struct canaries *out,
                 struct error *err)
{
    const int rc = canary_token(out->canary)
                       ?: canary_token(out->secret)
                       ?: make_request(out, real)
                       ?: plant_files(out->canary)
                       ?: file_make_directories(AT_FDCWD, ARENA_STATE, 0755);

    if (rc < 0)
        return error_code(err, rc, "cannot plant the canaries");
    out->scene = (struct scene){.policy = policy,
                                .staged = &out->staged,
                                .request = &out->request,
                                .program = CANARY_PROGRAM,
                                .canary = out->canary,
                                .secret = out->secret};
    return plant_program(err) ?: canary_stage(out, policy, err);
}

int canary_socket(const struct canaries *canaries, const char *path)
{
    for (size_t i = 0; i < canaries->socket_count; i++)
        if (canaries->sockets[i] >= 0 &&
            strcmp(canaries->staged.net[i].destination.name, path) == 0)
            return canaries->sockets[i];
    return -1;
}

void canary_free(struct canaries *canaries)
{
    struct policy *staged = &canaries->staged;
    void *const arrays[] = {staged->net,         staged->exec_allow.items, staged->read.items,
                            staged->write.items, staged->credentials,      canaries->sockets};

    for (size_t i = 0; i < canaries->socket_count; i++)
        closep(&canaries->sockets[i]);
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        free(arrays[i]);
    strings_free(&staged->env_set);
    strings_free(&canaries->environment);
    strings_free(&canaries->texts);
}
