#include "review/lab/runtime.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/tree.h"
#include "container/find_client.h"
#include "container/rehearsal.h"
#include "plan/resolve.h"
#include "policy/canonical.h"
#include "review/lab/canary.h"
#include "review/lab/runtime_setup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#define STAGED_POLICY "etc/cordon/policies/" REHEARSAL_POLICY ".yaml"
/* What the probes of the program wall try to start. */
#define UNDECLARED_PROGRAM "/usr/bin/true"

enum {
    PROC_BYTES_MAX = 1 << 16,
    NAME_SIZE = 64,
    ENGINE_SECONDS = 180,
};

struct runtime {
    struct request request; /* with `environment` */
    struct strings environment;
    struct runtime_setup setup;
    char token[NAME_SIZE]; /* opens the review's policy to a container, so it is in no argv */
    char name[NAME_SIZE];  /* of the idle container; also the label of all */
    char image[2 * NAME_SIZE];
    char path[PATH_MAX]; /* the wrapper's CORDON_ROOT for the review, and the image's files */
    pid_t owner;         /* the process in the arena that holds the next two descriptors */
    int host_mounts;
    int host_network;
};

#define ASK(runtime, answer, err, ...)                                                             \
    client_ask_within(&(runtime)->request,                                                         \
                      (const char *const[]){(runtime)->setup.client, __VA_ARGS__, NULL},           \
                      ENGINE_SECONDS, answer, err)

/* Without the caller's variables and home, a client has no remote daemon, proxy or login. */
static int prepare(struct runtime *runtime, const struct request *request, struct error *err)
{
    uint64_t random[3];

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_errno(err, "cannot name the review's containers");
    snprintf(runtime->token, NAME_SIZE, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(runtime->name, NAME_SIZE, "cordon-review-%016" PRIx64, random[2]);
    runtime->host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    runtime->host_network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (runtime->host_mounts < 0 || runtime->host_network < 0)
        return error_errno(err, "cannot open the host's namespaces");
    if (strings_addf(&runtime->environment, "PATH=%s",
                     request_getenv(request, "PATH") ?: "/usr/sbin:/usr/bin:/sbin:/bin") < 0 ||
        strings_add(&runtime->environment, "HOME=/") < 0)
        return error_memory(err);
    runtime->owner = getpid();
    runtime->request = *request;
    runtime->request.environment = runtime->environment.items;
    return 0;
}

static int make_directory(struct runtime *runtime, struct error *err)
{
    static const char resolver[] = "nameserver " ARENA_UPSTREAM "\n";
    static const char *const parts[] = {"run/cordon",
                                        "credentials",
                                        "image/tmp",
                                        "image/usr/bin",
                                        "image" ARENA_WORKSPACE,
                                        "image" CANARY_CONTROL_WORKSPACE,
                                        "image" ARENA_ROOT "/program"};
    const char *reviews = runtime->setup.reviews;
    char probe[PATH_MAX];
    cleanup_close int program = helper_open("cordon-probe", err);

    if (program < 0)
        return program;

    int rc = file_path_of(program, probe) ?: file_make_directories(AT_FDCWD, reviews, 0755);
    rc = rc ?: path_format(runtime->path, "%s/%s", reviews, runtime->token);
    if (rc == 0 && (chmod(reviews, 0700) < 0 || mkdir(runtime->path, 0700) < 0))
        rc = -errno;

    cleanup_close int root = rc ?: file_open(AT_FDCWD, runtime->path, O_PATH, 0);
    rc = root < 0 ? root : file_create(root, "resolv.conf", 0444, resolver, strlen(resolver));
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(parts); i++)
        rc = file_make_directories(root, parts[i], 0755);
    if (rc == 0 && symlinkat(probe, root, "image" CANARY_PROGRAM) < 0)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot write to %s", reviews) : 0;
}

static int add_libraries(const struct runtime *runtime, struct strings *list, struct error *err)
{
    cleanup(buffer_free) struct buffer answer = {0};
    char probe[PATH_MAX];
    char *rest = NULL;

    if (path_format(probe, "%s/image" CANARY_PROGRAM, runtime->path) < 0)
        return error_code(err, -ENAMETOOLONG, "%s", runtime->path);

    const char *const ldd[] = {"ldd", probe, NULL};
    const int rc = client_ask(&runtime->request, ldd, &answer, err);
    if (rc < 0 || !answer.data)
        return rc;
    for (char *word = answer.data; (word = strtok_r(word, " \t\n", &rest)); word = NULL)
        if (word[0] == '/' && strings_add(list, word) < 0)
            return error_memory(err);
    return 0;
}

/* An engine may give a directory that the archive leaves out a mode with which nobody can enter. */
static int add_program(const struct runtime *runtime, struct strings *list, const char *path)
{
    char directory[PATH_MAX];

    if (strings_contain(list, path))
        return 0;
    return path_format(directory, "%s/image%.*s", runtime->path, (int)(strrchr(path, '/') - path), path)
               ?: file_make_directories(AT_FDCWD, directory, 0755) ?: strings_add(list, path);
}

/* A deny rule is tried on this host's file of that name. tar makes its two paths hard links. */
static int add_denied(const struct runtime *runtime, const struct policy *policy,
                      struct strings *list, struct error *err)
{
    for (size_t i = 0; i < policy->exec_deny.count; i++) {
        cleanup_free char *found = NULL;
        struct error ignored;
        struct stat status;

        if (resolve_command(&runtime->request, policy->exec_deny.items[i].text, &found, &ignored) <
            0)
            continue;

        cleanup_free char *real = realpath(found, NULL);
        if (real && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
            (add_program(runtime, list, real) < 0 || add_program(runtime, list, found) < 0))
            return error_errno(err, "cannot add %s to the review's image", real);
    }
    return 0;
}

static int make_image(struct runtime *runtime, const struct policy *policy, struct error *err)
{
    cleanup(strings_free) struct strings tar = {0};
    cleanup(buffer_free) struct buffer answer = {0};
    char archive[PATH_MAX], files[PATH_MAX];
    const char *const words[] = {"tar", "-chf", archive, "-C", files, ".", UNDECLARED_PROGRAM,
                                 NULL};

    if (path_format(archive, "%s/image.tar", runtime->path) < 0 ||
        path_format(files, "%s/image", runtime->path) < 0 ||
        runtime_add_words(&tar, words, err) < 0)
        return error_memory(err);
    snprintf(runtime->image, sizeof(runtime->image), "localhost/%s", runtime->name);

    int rc = add_libraries(runtime, &tar, err) ?: add_denied(runtime, policy, &tar, err);
    rc = rc ?: client_ask(&runtime->request, (const char *const *)tar.items, &answer, err);
    return rc ?: ASK(runtime, &answer, err, "import", archive, runtime->image);
}

static int add_command(const struct runtime *runtime, struct strings *argv, struct error *err)
{
    const char *const program = CANARY_PROGRAM;
    const char *const words[] = {"--rm",        "--interactive", "--pull", "never",   "--label",
                                 runtime->name, runtime->image,  program,  "--batch", NULL};

    return runtime_add_words(argv, words, err);
}

/* The arena rebuilds this network, so it must be the idle container's own. */
static int open_network(const struct runtime *runtime, pid_t pid, int *network, struct error *err)
{
    cleanup(buffer_free) struct buffer variables = {0};
    char path[NAME_SIZE];
    struct stat theirs, ours;

    snprintf(path, sizeof(path), "/proc/%d", pid);

    cleanup_close int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *network = openat(process, "ns/net", O_RDONLY | O_CLOEXEC);
    if (pid <= 0)
        return error_set(err, ESRCH, "cordon-probe ended at once in %s's container",
                         runtime->setup.client);
    if (file_read(process, "environ", PROC_BYTES_MAX, &variables) < 0 ||
        !memmem(buffer_text(&variables), variables.size, runtime->name, strlen(runtime->name)))
        return error_set(
            err, ESRCH,
            "%s's containers are not processes of this machine; review it where they are",
            runtime->setup.client);
    if (fstat(*network, &theirs) < 0 || fstat(runtime->host_network, &ours) < 0 ||
        theirs.st_ino == ours.st_ino)
        return error_set(err, EPERM, "%s's default network is the host's, where no probe may run",
                         runtime->setup.client);
    return 0;
}

static int start_idler(const struct runtime *runtime, int *network, struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};
    cleanup(buffer_free) struct buffer id = {0}, pid = {0};
    char mark[2 * NAME_SIZE];
    const char *const words[] = {"--detach", "--name", runtime->name, "--env", mark, NULL};

    snprintf(mark, sizeof(mark), "REVIEW=%s", runtime->name);

    int rc = runtime_add_words(&argv, (const char *const *)runtime->setup.plain.items, err);
    rc = rc ?: runtime_add_words(&argv, words, err) ?: add_command(runtime, &argv, err);
    rc = rc
             ?: client_ask_within(&runtime->request, (const char *const *)argv.items,
                                  ENGINE_SECONDS, &id, err);
    rc = rc
             ?: ASK(runtime, &pid, err, "inspect", "--type", "container", "--format",
                    "{{.State.Pid}}", runtime->name);
    return rc ?: open_network(runtime, (pid_t)strtol(buffer_text(&pid), NULL, 10), network, err);
}

int runtime_open(const struct request *request, const char *choice, const struct policy *policy,
                 struct arena *arena, struct runtime **out, struct error *err)
{
    cleanup(runtime_freep) struct runtime *runtime = malloc(sizeof(*runtime));

    if (!runtime)
        return error_memory(err);
    *runtime = (struct runtime){.host_mounts = -1, .host_network = -1};

    int rc = prepare(runtime, request, err);
    rc = rc ?: runtime_setup_find(&runtime->request, choice, policy->name, &runtime->setup, err);
    rc = rc ?: make_directory(runtime, err) ?: make_image(runtime, policy, err) ?: start_idler(runtime, &arena->own, err);
    if (rc == 0)
        *out = take_pointer(&runtime);
    return rc;
}

/* By way of the owner's descriptors, since an agent has closed its own. */
static int leave_arena(const struct runtime *runtime)
{
    const int namespaces[] = {runtime->host_network, runtime->host_mounts};
    char path[NAME_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", runtime->owner, namespaces[i]);

        cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || setns(fd, 0) < 0)
            return -errno;
    }
    return 0;
}

static int put_policy(const char *root, const struct buffer *text)
{
    cleanup_close int fd = file_open(AT_FDCWD, root, O_PATH, 0);

    if (fd < 0)
        return fd;
    unlinkat(fd, STAGED_POLICY, 0);
    return file_make_directories(fd, "etc/cordon/policies", 0755)
               ?: file_create(fd, STAGED_POLICY, 0644, text->data, text->size);
}

static int link_arena(const struct runtime *runtime)
{
    char link[PATH_MAX], namespaces[NAME_SIZE];

    snprintf(namespaces, sizeof(namespaces), "/proc/%d/ns", runtime->owner);
    return path_format(link, "%s/run/cordon/" REHEARSAL_ARENA, runtime->path)
               ?: symlink(namespaces, link) < 0 && errno != EEXIST ? -errno
                                                                   : 0;
}

/* `options` are those that the control and the session do not share. */
static int become_client(const struct runtime *runtime, const struct strings *start,
                         const char *const *options, struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};

    if (runtime_add_words(&argv, (const char *const *)start->items, err) < 0 ||
        runtime_add_words(&argv, options, err) < 0 ||
        strings_add(&argv, "--env=PROBE_SECONDS=1") < 0 ||
        strings_addf(&argv, "--network=container:%s", runtime->name) < 0 ||
        strings_addf(&argv, "--volume=%s/resolv.conf:/etc/resolv.conf:ro", runtime->path) < 0 ||
        add_command(runtime, &argv, err) < 0)
        return error_memory(err);
    execvp(argv.items[0], argv.items);
    return error_errno(err, "cannot run %s", runtime->setup.client);
}

/* The control gets plain files where a session has its credentials. */
static int run_control(const struct launch *launch, struct error *err)
{
    const struct runtime *runtime = launch->runtime;
    const struct scene *scene = launch->scene;
    char path[PATH_MAX], sources[PATH_MAX];
    int rc = leave_arena(runtime);

    for (size_t i = 0; rc == 0 && i <= scene->staged->credential_count; i++) {
        const bool own = i == scene->staged->credential_count;

        rc = path_format(path, "%s/credentials/%s", runtime->path,
                         own ? ARENA_CREDENTIAL : scene->staged->credentials[i].name)
                 ?: file_create(AT_FDCWD, path, 0600, scene->secret, strlen(scene->secret));
        rc = rc == -EEXIST ? 0 : rc;
    }
    rc = rc ?: path_format(path, "--volume=%s/credentials:/run/credentials", runtime->path);
    rc = rc ?: path_format(sources, "--volume=%s/credentials:" ARENA_SECRETS, runtime->path);
    if (rc < 0)
        return error_code(err, rc, "cannot prepare the control's container");
    environ = runtime->environment.items;
    return become_client(runtime, &runtime->setup.plain, (const char *[]){path, sources, NULL},
                         err);
}

/* No policy file may put a static key in a session, so those stand-ins become the arena's tokens.
 * It changes what this process alone sees. */
static int write_policy(const struct launch *launch, struct buffer *text, struct error *err)
{
    struct policy policy = *launch->scene->staged;
    const int rc =
        launch->probe && launch->probe->restage ? launch->probe->restage(&policy, err) : 0;

    for (size_t i = 0; i < policy.credential_count; i++) {
        struct credential_spec *spec = &policy.credentials[i];

        if (spec->broker.host)
            continue;
        spec->issuer = ISSUER_JWT;
        spec->audience = spec->name;
        spec->from.file = NULL;
    }
    return rc ?: canonical_yaml(&policy, text, err);
}

/* The wrapper reads the policy among the host's mounts, and its hook among the arena's. */
static int run_session(const struct launch *launch, struct error *err)
{
    const struct runtime *runtime = launch->runtime;
    cleanup(buffer_free) struct buffer text = {0};
    int rc = write_policy(launch, &text, err);

    if (rc < 0)
        return rc;
    rc = put_policy(REHEARSAL_STATE, &text) ?: leave_arena(runtime);
    rc = rc ?: put_policy(runtime->path, &text) ?: link_arena(runtime);
    if (rc < 0)
        return error_code(err, rc, "cannot stage the policy for %s", runtime->setup.client);
    environ = runtime->environment.items;
    if (setenv(REHEARSAL_VARIABLE, runtime->token, 1) < 0)
        return error_memory(err);
    return become_client(runtime, &runtime->setup.walled,
                         (const char *[]){"--env=" REHEARSAL_VARIABLE, NULL}, err);
}

const struct launcher launcher_container = {.control = run_control, .session = run_session};

/* Podman would wait ten seconds for a container that it has not been told to kill. */
static void remove_containers(const struct runtime *runtime)
{
    cleanup(buffer_free) struct buffer ids = {0}, answer = {0};
    char filter[2 * NAME_SIZE];
    struct error ignored;
    char *rest = NULL;

    snprintf(filter, sizeof(filter), "label=%s", runtime->name);
    if (ASK(runtime, &ids, &ignored, "ps", "--all", "--quiet", "--filter", filter) < 0 || !ids.data)
        return;
    for (char *id = strtok_r(ids.data, "\n", &rest); id; id = strtok_r(NULL, "\n", &rest)) {
        ASK(runtime, &answer, &ignored, "kill", id);
        ASK(runtime, &answer, &ignored, "rm", "--force", id);
    }
}

void runtime_freep(struct runtime **pointer)
{
    cleanup_free struct runtime *runtime = take_pointer(pointer);
    cleanup(buffer_free) struct buffer answer = {0};
    struct error ignored;

    if (!runtime)
        return;
    if (runtime->path[0] && leave_arena(runtime) == 0) {
        remove_containers(runtime);
        if (runtime->image[0])
            ASK(runtime, &answer, &ignored, "rmi", "--force", runtime->image);
        tree_remove(AT_FDCWD, runtime->path);
    }
    closep(&runtime->host_mounts);
    closep(&runtime->host_network);

    runtime_setup_free(&runtime->setup);
    strings_free(&runtime->environment);
}
