#include "review/runtime.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "container/find_client.h"
#include "container/rehearsal.h"
#include "policy/canonical.h"
#include "review/probe.h"
#include "review/runtime_setup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#define STAGED_POLICY "etc/cordon/policies/" REHEARSAL_POLICY ".yaml"

enum {
    PROC_BYTES_MAX = 1 << 16,
    NAME_SIZE = 64,
};

struct runtime {
    struct request request; /* with `environment` */
    struct strings environment;
    struct runtime_setup setup;
    char program[PATH_MAX];
    char token[NAME_SIZE]; /* opens the review's policy to a container, so it is in no argv */
    char name[NAME_SIZE];  /* of the idle container; also the label of all */
    char image[2 * NAME_SIZE];
    char path[PATH_MAX]; /* of `directory` */
    int directory;
    int host_mounts;
    int host_network;
    int network;
};

#define ASK(runtime, answer, err, ...)                                                             \
    client_ask(&(runtime)->request,                                                                \
               (const char *const[]){(runtime)->setup.client, __VA_ARGS__, NULL}, answer, err)

/* Without the caller's variables and home, a client has no remote daemon, proxy or login. */
static int prepare(struct runtime *runtime, const struct request *request, const char *program,
                   struct error *err)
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
    if (path_format(runtime->program, "%s", program) < 0 ||
        strings_addf(&runtime->environment, "PATH=%s",
                     request_getenv(request, "PATH") ?: "/usr/sbin:/usr/bin:/sbin:/bin") < 0 ||
        strings_add(&runtime->environment, "HOME=/") < 0)
        return error_memory(err);
    runtime->request = *request;
    runtime->request.environment = runtime->environment.items;
    return 0;
}

static int make_directory(struct runtime *runtime, struct error *err)
{
    static const char resolver[] = "nameserver " ARENA_UPSTREAM "\n";
    int rc = path_format(runtime->path, "%s/%s", runtime->setup.reviews, runtime->token)
                 ?: file_make_directories(AT_FDCWD, runtime->setup.reviews, 0755);

    if (rc == 0 && (chmod(runtime->setup.reviews, 0700) < 0 || mkdir(runtime->path, 0700) < 0))
        rc = -errno;
    if (rc == 0)
        runtime->directory = file_open(AT_FDCWD, runtime->path, O_RDONLY | O_DIRECTORY, 0);

    const int directory = runtime->directory;
    rc = rc ?: file_make_directories(directory, "etc/cordon/policies", 0700);
    rc = rc ?: file_make_directories(directory, "run/cordon", 0700);
    rc = rc ?: file_create(directory, "resolv.conf", 0444, resolver, strlen(resolver));
    return rc < 0 ? error_code(err, rc, "cannot write to %s", runtime->setup.reviews) : 0;
}

/* The probe needs only the C library and its loader, which this process has loaded too. */
static int add_library(struct dl_phdr_info *object, size_t size, void *list)
{
    const char *name = basename(object->dlpi_name);

    (void)size;
    if (strncmp(name, "libc.", strlen("libc.")) != 0 && strncmp(name, "ld-", strlen("ld-")) != 0)
        return 0;
    return strings_add(list, object->dlpi_name);
}

static int make_image(struct runtime *runtime, struct error *err)
{
    cleanup(strings_free) struct strings tar = {0};
    cleanup(buffer_free) struct buffer answer = {0};
    char archive[PATH_MAX];
    const char *const words[] = {"tar", "-chf", archive, runtime->program, NULL};

    if (path_format(archive, "%s/image.tar", runtime->path) < 0 ||
        runtime_add_words(&tar, words, err) < 0 || dl_iterate_phdr(add_library, &tar) < 0)
        return error_memory(err);
    snprintf(runtime->image, sizeof(runtime->image), "localhost/%s", runtime->name);
    return client_ask(&runtime->request, (const char *const *)tar.items, &answer, err)
               ?: ASK(runtime, &answer, err, "import", archive, runtime->image);
}

static int add_command(const struct runtime *runtime, struct strings *argv, struct error *err)
{
    const char *const words[] = {
        "--rm",        "--interactive", "--pull",         "never",   "--label",
        runtime->name, runtime->image,  runtime->program, "--batch", NULL};

    return runtime_add_words(argv, words, err);
}

/* The arena rebuilds this network, so it must be the idle container's own, and lead nowhere. */
static int open_network(struct runtime *runtime, pid_t pid, struct error *err)
{
    cleanup(buffer_free) struct buffer variables = {0}, routes = {0};
    char path[NAME_SIZE];
    struct stat theirs, ours;

    snprintf(path, sizeof(path), "/proc/%d", pid);

    cleanup_close int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    runtime->network = openat(process, "ns/net", O_RDONLY | O_CLOEXEC);
    if (file_read(process, "environ", PROC_BYTES_MAX, &variables) < 0 ||
        !memmem(buffer_text(&variables), variables.size, runtime->name, strlen(runtime->name)))
        return error_set(
            err, ESRCH,
            "%s's containers are not processes of this machine; review it where they are",
            runtime->setup.client);
    if (fstat(runtime->network, &theirs) < 0 || fstat(runtime->host_network, &ours) < 0 ||
        theirs.st_ino == ours.st_ino ||
        file_read(process, "net/route", PROC_BYTES_MAX, &routes) < 0 ||
        strcspn(buffer_text(&routes), "\n") + 1 < routes.size)
        return error_set(err, EPERM, "%s gave a network to a container that asked for none",
                         runtime->setup.client);
    return 0;
}

static int start_idler(struct runtime *runtime, struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};
    cleanup(buffer_free) struct buffer id = {0}, pid = {0};
    char mark[2 * NAME_SIZE];
    const char *const words[] = {"--detach",    "--network", "none", "--name",
                                 runtime->name, "--env",     mark,   NULL};

    snprintf(mark, sizeof(mark), "REVIEW=%s", runtime->name);

    int rc = runtime_add_words(&argv, (const char *const *)runtime->setup.plain.items, err);
    rc = rc ?: runtime_add_words(&argv, words, err) ?: add_command(runtime, &argv, err);
    rc = rc ?: client_ask(&runtime->request, (const char *const *)argv.items, &id, err);
    rc = rc
             ?: ASK(runtime, &pid, err, "inspect", "--type", "container", "--format",
                    "{{.State.Pid}}", runtime->name);
    return rc ?: open_network(runtime, (pid_t)strtol(buffer_text(&pid), NULL, 10), err);
}

int runtime_open(const struct request *request, const char *choice, const char *policy,
                 const char *program, struct runtime **out, struct error *err)
{
    cleanup(runtime_freep) struct runtime *runtime = malloc(sizeof(*runtime));

    if (!runtime)
        return error_memory(err);
    *runtime =
        (struct runtime){.directory = -1, .host_mounts = -1, .host_network = -1, .network = -1};

    int rc = prepare(runtime, request, program, err);
    rc = rc ?: runtime_setup_find(&runtime->request, choice, policy, &runtime->setup, err);
    rc = rc ?: make_directory(runtime, err) ?: make_image(runtime, err) ?: start_idler(runtime, err);
    if (rc == 0)
        *out = take_pointer(&runtime);
    return rc;
}

int runtime_network(const struct runtime *runtime)
{
    return runtime->network;
}

static int replace_policy(int root, const struct buffer *text)
{
    unlinkat(root, STAGED_POLICY, 0);
    return file_make_directories(root, "etc/cordon/policies", 0755)
               ?: file_create(root, STAGED_POLICY, 0644, text->data, text->size);
}

/* The wrapper reads the policy in the host's mounts, and its hook in the arena's. */
int runtime_stage(const struct runtime *runtime, const struct policy *policy, struct error *err)
{
    static const char link[] = "run/cordon/" REHEARSAL_ARENA;
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int state = open(ARENA_STATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char namespaces[NAME_SIZE];
    int rc = canonical_yaml(policy, &text, err);

    if (rc < 0)
        return rc;
    snprintf(namespaces, sizeof(namespaces), "/proc/%d/ns", getpid());
    unlinkat(runtime->directory, link, 0);
    rc = symlinkat(namespaces, runtime->directory, link) < 0 ? -errno : 0;
    rc = rc ?: replace_policy(runtime->directory, &text) ?: replace_policy(state, &text);
    return rc < 0 ? error_code(err, rc, "cannot stage the policy for %s", runtime->setup.client)
                  : 0;
}

static int add_options(const struct runtime *runtime, char *const *variables, struct strings *argv)
{
    int rc =
        strings_addf(argv, "--network=container:%s", runtime->name)
            ?: strings_addf(argv, "--volume=%s/resolv.conf:/etc/resolv.conf:ro", runtime->path);

    for (; rc == 0 && *variables; variables++)
        rc = strings_addf(argv, "--env=%s", *variables);
    return rc;
}

int runtime_become(const struct runtime *runtime, bool walled, char *const *variables,
                   struct error *err)
{
    const struct strings *start = walled ? &runtime->setup.walled : &runtime->setup.plain;
    cleanup(strings_free) struct strings argv = {0};

    environ = runtime->environment.items;
    if (runtime_add_words(&argv, (const char *const *)start->items, err) < 0 ||
        add_options(runtime, variables, &argv) < 0 ||
        (walled && (setenv(REHEARSAL_VARIABLE, runtime->token, 1) < 0 ||
                    strings_add(&argv, "--env=" REHEARSAL_VARIABLE) < 0)) ||
        add_command(runtime, &argv, err) < 0)
        return error_memory(err);
    if (setns(runtime->host_mounts, CLONE_NEWNS) == 0 &&
        setns(runtime->host_network, CLONE_NEWNET) == 0)
        execvp(argv.items[0], argv.items);
    return error_errno(err, "cannot run %s", runtime->setup.client);
}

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
    if (runtime->directory >= 0)
        tree_remove(AT_FDCWD, runtime->path);
    if (runtime->image[0]) {
        remove_containers(runtime);
        ASK(runtime, &answer, &ignored, "rmi", "--force", runtime->image);
    }
    closep(&runtime->directory);
    closep(&runtime->host_mounts);
    closep(&runtime->host_network);
    closep(&runtime->network);
    runtime_setup_free(&runtime->setup);
    strings_free(&runtime->environment);
}
