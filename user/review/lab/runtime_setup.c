#include "review/lab/runtime_setup.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/find_client.h"
#include "container/spec.h"

#include <string.h>

#define REMEDY "; see Set-up in docs/containers.md"

int runtime_add_words(struct strings *list, const char *const *words, struct error *err)
{
    for (; words && *words; words++)
        if (strings_add(list, *words) < 0)
            return error_memory(err);
    return 0;
}

static const char *word_at(const json_t *words, size_t index)
{
    return json_string_value(json_array_get(words, index)) ?: "";
}

/* Asks the wrapper that the engine will run where it looks for reviews. A wrapper too old to answer
 * would give the review's container a real policy, with real credentials. */
static int ask_wrapper(const struct request *request, const char *path, const json_t *words,
                       struct runtime_setup *setup, struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};
    cleanup(buffer_free) struct buffer answer = {0};
    int rc = strings_add(&argv, path);

    for (size_t i = 0; rc == 0 && i < json_array_size(words); i++)
        rc = strings_add(&argv, word_at(words, i));
    if (rc < 0 || strings_add(&argv, "reviews") < 0)
        return error_memory(err);
    if (client_ask(request, (const char *const *)argv.items, &answer, err) < 0 ||
        buffer_text(&answer)[0] != '/')
        return error_set(err, ENOTSUP,
                         "%s runs %.200s, which is not a cordon that can be reviewed; install this "
                         "version there, and try `cordon runtime check`",
                         setup->client, path);
    return path_format(setup->reviews, "%.*s", (int)strcspn(answer.data, "\n"), answer.data) < 0
               ? error_code(err, -ENAMETOOLONG, "%s", path)
               : 0;
}

/* 2 for cordon with this policy, 1 for cordon with none, and else 0. */
static int rank_runtime(const json_t *runtime, const char *policy)
{
    static const char joined[] = "--policy=";
    const json_t *words = spec_at(runtime, "runtimeArgs");
    const char *program = basename(spec_text(runtime, "path") ?: "");
    const char *named = NULL;

    if (strcmp(program, "cordon-runtime") != 0 && strcmp(program, "cordon") != 0)
        return 0;
    for (size_t i = 0; i < json_array_size(words); i++) {
        if (strcmp(word_at(words, i), "--policy") == 0)
            named = word_at(words, i + 1);
        else if (strncmp(word_at(words, i), joined, strlen(joined)) == 0)
            named = word_at(words, i) + strlen(joined);
    }
    return !named ? 1 : strcmp(named, policy) == 0 ? 2 : 0;
}

static int choose_runtime(json_t *runtimes, const char *policy, const char **out, struct error *err)
{
    const char *name, *rival = NULL;
    json_t *runtime;
    int best = 0;

    json_object_foreach(runtimes, name, runtime) {
        const int rank = rank_runtime(runtime, policy);

        if (rank > best) {
            best = rank;
            *out = name;
            rival = NULL;
        } else if (rank == best) {
            rival = name;
        }
    }
    if (best == 0)
        return error_set(err, ENOENT,
                         "docker is not set up for cordon: none of its runtimes is cordon-runtime "
                         "with the policy %.80s, or with none" REMEDY,
                         policy);
    if (rival)
        return error_set(err, EINVAL,
                         "docker's runtimes %.80s and %.80s both fit; name one, as in --runtime "
                         "docker:%.80s",
                         *out, rival, *out);
    return 0;
}

static int find_docker(const struct request *request, const char *name, const char *policy,
                       struct runtime_setup *out, struct error *err)
{
    static const char *const info[] = {"docker", "info", "--format", "{{json .Runtimes}}", NULL};
    cleanup(buffer_free) struct buffer answer = {0};
    cleanup(json_decrefp) json_t *runtimes = NULL;
    int rc = client_ask(request, info, &answer, err);

    if (rc < 0)
        return rc;
    runtimes = json_loads(buffer_text(&answer), 0, NULL);
    if (!json_is_object(runtimes))
        return error_set(err, EIO, "docker lists no runtimes; is its daemon running?");
    if (!name && (rc = choose_runtime(runtimes, policy, &name, err)) < 0)
        return rc;

    const json_t *runtime = json_object_get(runtimes, name);
    const char *const walled[] = {"docker", "run", "--runtime", name, NULL};
    const char *const plain[] = {"docker", "run", "--runtime", "runc", NULL};
    if (!spec_text(runtime, "path"))
        return error_set(err, ENOENT, "docker has no runtime named \"%.80s\"" REMEDY, name);
    rc =
        ask_wrapper(request, spec_text(runtime, "path"), spec_at(runtime, "runtimeArgs"), out, err);
    return rc ?: runtime_add_words(&out->walled, walled, err) ?: runtime_add_words(&out->plain, plain, err);
}

/* Podman passes over a directory of hooks that does not exist. */
static const char *const plain_podman[] = {"podman", "--hooks-dir", "/proc/self/no-hooks", "run",
                                           NULL};

/* The runtime that `cordon runtime install podman` registers. */
static int find_podman_runtime(const struct request *request, struct runtime_setup *out,
                               struct error *err)
{
    static const char *const info[] = {
        "podman", "--runtime", "cordon", "info", "--format", "{{.Host.OCIRuntime.Path}}", NULL};
    static const char *const walled[] = {"podman", "--runtime", "cordon", "run", NULL};
    cleanup(buffer_free) struct buffer path = {0};
    int rc = client_ask(request, info, &path, err);

    if (rc < 0 || path.size == 0)
        return error_wrap(err, rc ?: error_set(err, ENOENT, "it names no runtime"),
                          "podman is not set up for cordon; run `cordon runtime install podman`");
    path.data[strcspn(path.data, "\n")] = '\0';
    rc = ask_wrapper(request, path.data, NULL, out, err);
    rc = rc ?: runtime_add_words(&out->walled, walled, err);
    return rc ?: runtime_add_words(&out->plain, plain_podman, err);
}

static int find_podman(const struct request *request, struct runtime_setup *out, struct error *err)
{
    cleanup(json_decrefp) json_t *hook = NULL;
    char hooks[PATH_MAX], file[PATH_MAX];
    int rc = path_format(hooks, "%s/hooks", request->places.etc)
                 ?: path_format(file, "%s/cordon.json", hooks);

    if (rc < 0 || access(file, F_OK) < 0)
        return find_podman_runtime(request, out, err);
    if ((rc = spec_load(file, &hook, err)) < 0)
        return rc;

    const char *const walled[] = {"podman", "--hooks-dir", hooks, "run", NULL};
    json_t *words = spec_at(hook, "hook.args");
    json_array_remove(words, 0);
    spec_list_remove(words, "precreate");

    /* Podman passes over a hook whose program is missing too, so ours goes through env. */
    const char *path = spec_text(hook, "hook.path") ?: "";
    cleanup(json_decrefp) json_t *first = json_incref(json_array_get(words, 0));
    if (strcmp(path, "/usr/bin/env") == 0) {
        path = json_string_value(first) ?: "";
        json_array_remove(words, 0);
    }
    rc = ask_wrapper(request, path, words, out, err);
    rc = rc ?: runtime_add_words(&out->walled, walled, err);
    return rc ?: runtime_add_words(&out->plain, plain_podman, err);
}

int runtime_setup_find(const struct request *request, const char *choice, const char *policy,
                       struct runtime_setup *out, struct error *err)
{
    static const char named[] = "docker:";

    out->client = strcmp(choice, "podman") == 0 ? "podman" : "docker";
    if (strcmp(choice, "podman") == 0)
        return find_podman(request, out, err);
    if (strcmp(choice, "docker") == 0)
        return find_docker(request, NULL, policy, out, err);
    if (strncmp(choice, named, strlen(named)) == 0)
        return find_docker(request, choice + strlen(named), policy, out, err);
    return error_set(err, EINVAL, "--runtime %.80s: use docker, docker:RUNTIME or podman", choice);
}

void runtime_setup_free(struct runtime_setup *setup)
{
    strings_free(&setup->walled);
    strings_free(&setup->plain);
}
