/* Every engine lists its containers, and the name is matched here, so that a name which two engines
 * know is never settled by the order of asking. An engine's word for a pid is checked against the
 * process's cgroup: its client may be speaking to another machine. */
#include "container/find.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/find_client.h"

#include <jansson.h>
#include <string.h>

enum {
    WORD_SIZE = 256,
    SHORT_ID = 12,
    RANDOM_ID_DIGITS = 64,
    CHOICES_SHOWN = 4,
};

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum fit {
    FIT_NONE,
    FIT_PREFIX,
    FIT_EXACT,
};

struct candidate {
    const struct engine *engine;
    char space[WORD_SIZE]; /* containerd's namespace, or "" */
    char id[WORD_SIZE];
};

struct container_search {
    const struct request *request;
    const struct engine *only; /* or NULL */
    char space[WORD_SIZE];     /* or "" */
    const char *wanted;        /* NULL for every container that runs */
    enum fit fit;              /* of every candidate */
    struct candidate *candidates;
    size_t count;
    struct buffer silent; /* why engines gave no list */
};

/* What an engine says of one container. The texts belong to `document`. */
struct description {
    json_t *document;
    json_t *labels;
    const char *name;
    const char *image;
    const char *cgroup; /* as its spec has it, or NULL */
    json_int_t pid;     /* 0 unless it runs */
};

struct engine {
    const char *name;
    /* It is in use if that variable is set, or if that path exists. */
    const char *variable;
    const char *path;
    int (*list)(struct container_search *search, const struct engine *engine, struct error *err);
    int (*describe)(const struct request *request, const struct candidate *candidate,
                    struct description *out, struct error *err);
};

static void search_free(struct container_search *search)
{
    free(search->candidates);
    buffer_free(&search->silent);
}

static void description_free(struct description *description)
{
    json_decref(description->document);
}

/* Such a word is safe as a client's argument, and inside a filter. */
static bool is_word(const char *text)
{
    const size_t size = strlen(text);

    return size && size < WORD_SIZE && text[0] != '-' && strspn(text, WORD_BYTES) == size;
}

static enum fit fit_of(const char *wanted, const char *id, char *names)
{
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, wanted) == 0)
            return FIT_EXACT;
    if (strncmp(id, wanted, strlen(wanted)) != 0)
        return FIT_NONE;
    if (strcmp(id, wanted) == 0)
        return FIT_EXACT;
    /* containerd's ids may be names, and "web" must not find "web-old". */
    return id[strspn(id, "0123456789abcdef")] ? FIT_NONE : FIT_PREFIX;
}

static int offer(struct container_search *search, const struct engine *engine, const char *space,
                 const char *id, enum fit fit, struct error *err)
{
    if (!is_word(id))
        return error_set(err, EPROTO, "%s listed \"%.80s\", which is no id", engine->name, id);
    if (fit == FIT_NONE || fit < search->fit)
        return 0;
    if (fit > search->fit) {
        free(take_pointer(&search->candidates));
        search->count = 0;
        search->fit = fit;
    }
    /* Docker's containers are containerd's too, and `docker` may be Podman. */
    for (size_t i = 0; i < search->count; i++)
        if (!search->candidates[i].space[0] && strcmp(search->candidates[i].id, id) == 0)
            return 0;

    struct candidate *added = array_push(&search->candidates, &search->count, sizeof(*added));
    if (!added)
        return error_memory(err);
    added->engine = engine;
    snprintf(added->space, sizeof(added->space), "%s", space);
    snprintf(added->id, sizeof(added->id), "%s", id);
    return 0;
}

/* Each line is an id and, after a space, its names. With `named`, all have the wanted name. */
static int offer_listed(struct container_search *search, const struct engine *engine,
                        const char *space, const char *const *argv, bool named, struct error *err)
{
    cleanup(buffer_free) struct buffer output = {0};
    int rc = client_ask(search->request, argv, &output, err);
    char *rest = output.data;

    for (char *line; rc == 0 && (line = strsep(&rest, "\n"));) {
        const char *id = strsep(&line, " ");
        if (id[0])
            rc = offer(search, engine, space, id,
                       named ? FIT_EXACT : fit_of(search->wanted, id, line), err);
    }
    return rc;
}

static int ask_json(const struct request *request, const char *const *argv, json_t **out,
                    struct error *err)
{
    cleanup(buffer_free) struct buffer output = {0};
    const int rc = client_ask(request, argv, &output, err);
    json_error_t fault;

    if (rc < 0)
        return rc;
    /* A spec holds limits that no signed integer can. */
    *out = json_loads(buffer_text(&output), JSON_DECODE_INT_AS_REAL, &fault);
    return *out ? 0 : error_set(err, EPROTO, "%s did not answer in JSON: %s", argv[0], fault.text);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int list_docker(struct container_search *search, const struct engine *engine,
                       struct error *err)
{
    const char *const argv[] = {engine->name, "ps",       search->wanted ? "--all" : "--all=false",
                                "--no-trunc", "--format", "{{.ID}} {{.Names}}",
                                NULL};

    return offer_listed(search, engine, "", argv, !search->wanted, err);
}

static int describe_docker(const struct request *request, const struct candidate *candidate,
                           struct description *out, struct error *err)
{
    const char *const argv[] = {candidate->engine->name, "container", "inspect", candidate->id,
                                NULL};
    const int rc = ask_json(request, argv, &out->document, err);
    json_t *config = NULL;
    double pid = -1;

    if (rc < 0)
        return rc;
    if (json_unpack(out->document, "[{s:s, s:{s:F}, s:o}]", "Name", &out->name, "State", "Pid",
                    &pid, "Config", &config) < 0 ||
        pid < 0 || pid > INT_MAX)
        return error_set(err, EPROTO, "%s gave no name or no pid for it", argv[0]);
    out->pid = (json_int_t)pid;
    out->name += out->name[0] == '/';
    out->image = text_at(config, "Image");
    out->labels = json_object_get(config, "Labels");
    return 0;
}

static int list_space(struct container_search *search, const struct engine *engine,
                      const char *space, struct error *err)
{
    char nerdctl[2 * WORD_SIZE];
    char kubernetes[2 * WORD_SIZE];
    const char *const all[] = {"ctr", "--namespace", space, "containers", "list", "--quiet", NULL};
    /* A container is listed if it passes either filter. */
    const char *const named[] = {"ctr",     "--namespace", space,      "containers", "list",
                                 "--quiet", nerdctl,       kubernetes, NULL};
    const char *const running[] = {"ctr", "--namespace", space, "tasks", "list", "--quiet", NULL};

    if (!is_word(space))
        return error_set(err, EPROTO, "ctr listed \"%.80s\", which is no namespace", space);
    if (!search->wanted)
        return offer_listed(search, engine, space, running, true, err);
    snprintf(nerdctl, sizeof(nerdctl), "labels.\"nerdctl/name\"==\"%s\"", search->wanted);
    snprintf(kubernetes, sizeof(kubernetes), "labels.\"io.kubernetes.container.name\"==\"%s\"",
             search->wanted);

    const size_t before = search->fit == FIT_EXACT ? search->count : 0;
    const int rc = offer_listed(search, engine, space, all, false, err);
    if (rc < 0 || (search->fit == FIT_EXACT && search->count > before))
        return rc;
    return offer_listed(search, engine, space, named, true, err);
}

static int list_containerd(struct container_search *search, const struct engine *engine,
                           struct error *err)
{
    /* Without a limit it waits 10 s for a containerd that does not run. */
    const char *const argv[] = {"ctr",  "--connect-timeout", "2s", "namespaces",
                                "list", "--quiet",           NULL};
    cleanup(buffer_free) struct buffer spaces = {0};

    if (search->space[0])
        return list_space(search, engine, search->space, err);

    int rc = client_ask(search->request, argv, &spaces, err);
    char *rest = spaces.data;
    for (const char *space; rc == 0 && (space = strsep(&rest, "\n"));)
        rc = space[0] ? list_space(search, engine, space, err) : 0;
    return rc;
}

static int find_task(const struct request *request, const struct candidate *candidate,
                     json_int_t *pid, struct error *err)
{
    const char *const argv[] = {"ctr", "--namespace", candidate->space, "tasks", "list", NULL};
    cleanup(buffer_free) struct buffer output = {0};
    const int rc = client_ask(request, argv, &output, err);
    char *rest = output.data;

    /* The columns are TASK, PID and STATUS. */
    for (char *line; rc == 0 && (line = strsep(&rest, "\n"));)
        if (strcmp(strsep(&line, " "), candidate->id) == 0 && line && !strstr(line, "STOPPED"))
            *pid = strtoll(line, NULL, 10);
    return rc;
}

static int describe_containerd(const struct request *request, const struct candidate *candidate,
                               struct description *out, struct error *err)
{
    const char *const argv[] = {
        "ctr", "--namespace", candidate->space, "containers", "info", candidate->id, NULL};
    const int rc = ask_json(request, argv, &out->document, err);

    if (rc < 0)
        return rc;
    out->labels = json_object_get(out->document, "Labels");
    out->name = text_at(out->labels, "nerdctl/name") ?: candidate->id;
    out->image = text_at(out->document, "Image");
    out->cgroup =
        text_at(json_object_get(json_object_get(out->document, "Spec"), "linux"), "cgroupsPath");
    return find_task(request, candidate, &out->pid, err);
}

static const struct engine engines[] = {
    {"docker", "DOCKER_HOST", "/run/docker.sock", list_docker, describe_docker},
    {"podman", "CONTAINER_HOST", "/run/libpod", list_docker, describe_docker},
    {"containerd", "CONTAINERD_ADDRESS", "/run/containerd/containerd.sock", list_containerd,
     describe_containerd},
};

static int parse_name(struct container_search *search, const char *text, struct error *err)
{
    const char *colon = strchr(text, ':');

    search->wanted = text + (text[0] == '/'); /* as `docker inspect` shows a name */
    for (size_t i = 0; colon && i < ARRAY_SIZE(engines); i++)
        if (strlen(engines[i].name) == (size_t)(colon - text) &&
            strncmp(text, engines[i].name, (size_t)(colon - text)) == 0) {
            search->only = &engines[i];
            search->wanted = colon + 1;
        }

    const char *slash = strchr(search->wanted, '/');
    if (slash && search->only && search->only->list == list_containerd) {
        snprintf(search->space, sizeof(search->space), "%.*s", (int)(slash - search->wanted),
                 search->wanted);
        search->wanted = slash + 1;
    }
    if (is_word(search->wanted) && (!search->space[0] || is_word(search->space)))
        return 0;
    return error_set(err, EINVAL,
                     "\"%.200s\" is not a container's name or id; write NAME, docker:NAME, "
                     "podman:NAME or containerd:NAMESPACE/NAME, or use --pid or --cgroup",
                     text);
}

static int gather(struct container_search *search, struct error *err)
{
    size_t installed = 0;

    for (const struct engine *engine = engines; engine < engines + ARRAY_SIZE(engines); engine++) {
        if (search->only && search->only != engine)
            continue;

        const int rc = engine->list(search, engine, err);
        if (rc == -ENOMEM || (rc < 0 && search->only))
            return rc;
        if (rc < 0 && rc != -ENOENT)
            buffer_printf(&search->silent, "; %s", err->text);
        installed += rc != -ENOENT;
    }
    if (installed)
        return 0;
    return error_set(err, ENOENT, "none of docker, podman and ctr is on the PATH; use --pid");
}

static int refuse_choice(const struct container_search *search, struct error *err)
{
    cleanup(buffer_free) struct buffer choices = {0};

    if (search->count == 0)
        return error_set(err, ENOENT, "no container has the name or id \"%s\"%s", search->wanted,
                         buffer_text(&search->silent));
    for (size_t i = 0; i < search->count && i < CHOICES_SHOWN; i++) {
        const struct candidate *one = &search->candidates[i];
        buffer_printf(&choices, "%s%s:%s%s%.*s", i ? ", " : "", one->engine->name, one->space,
                      one->space[0] ? "/" : "", one->space[0] ? WORD_SIZE : SHORT_ID, one->id);
    }
    return error_set(err, ENOTUNIQ, "\"%s\" fits %zu containers; give one of %s%s", search->wanted,
                     search->count, buffer_text(&choices),
                     search->count > CHOICES_SHOWN ? ", ..." : "");
}

/* Cuts `path` after the first component that is named for the container: ID, or ID after a dash or
 * a colon, with or without ".scope". What lies below, the workload made. */
static bool cut_at_container(char *path, const char *id)
{
    for (char *at = path; (at = strstr(at + 1, id));) {
        char *end = at + strlen(id);
        end += strncmp(end, ".scope", strlen(".scope")) == 0 ? strlen(".scope") : 0;
        if (strchr("/-:", at[-1]) && (*end == '/' || !*end)) {
            *end = '\0';
            return true;
        }
    }
    return false;
}

static int keep(char **out, const char *text)
{
    *out = text && text[0] ? strdup(text) : NULL;
    return text && text[0] && !*out ? -ENOMEM : 0;
}

static int settle(const struct candidate *candidate, const struct description *about,
                  struct found *out, struct error *err)
{
    char path[PATH_MAX];

    if (about->pid <= 0 || about->pid > INT_MAX)
        return error_set(err, ESRCH, "it is not running; start it first");

    int rc = found_hold(out, (pid_t)about->pid, path, err);
    if (rc < 0)
        return rc;
    if (about->cgroup && about->cgroup[0] == '/' && path_is_within(path, about->cgroup))
        path_format(path, "%s", about->cgroup);
    else if (!cut_at_container(path, candidate->id))
        return error_set(err, ESRCH,
                         "%s says that it is process %d, whose cgroup %s is not named for it; if "
                         "the engine runs on this machine, use --cgroup",
                         candidate->engine->name, out->pid, path);
    out->engine = candidate->engine->name;
    rc = keep(&out->id, candidate->id) ?: keep(&out->image, about->image);
    rc = rc
             ?: keep(&out->name,
                     text_at(about->labels, "io.kubernetes.container.name") ?: about->name);
    rc = rc ?: keep(&out->pod, text_at(about->labels, "io.kubernetes.pod.name"));
    rc = rc ?: keep(&out->namespace, text_at(about->labels, "io.kubernetes.pod.namespace"));
    return rc < 0 ? error_memory(err) : cgroup_group_open(path, &out->group, err);
}

int find_container(const struct request *request, const char *text, struct found *out,
                   struct error *err)
{
    cleanup(search_free) struct container_search search = {.request = request};
    cleanup(description_free) struct description about = {0};
    int rc = parse_name(&search, text, err) ?: gather(&search, err);

    if (rc < 0 || search.count != 1)
        return rc ?: refuse_choice(&search, err);
    rc = search.candidates->engine->describe(request, search.candidates, &about, err);
    rc = rc ?: settle(search.candidates, &about, out, err);
    return rc < 0 ? error_wrap(err, rc, "container %s", text) : 0;
}

bool find_is_removed(const struct request *request, const char *engine, const char *id)
{
    cleanup(search_free) struct container_search search = {.request = request};
    char text[2 * WORD_SIZE];
    struct error err;

    snprintf(text, sizeof(text), "%s:%s", engine, id);
    return parse_name(&search, text, &err) == 0 && gather(&search, &err) == 0 && search.count == 0;
}

bool find_is_random_id(const char *id)
{
    return strspn(id, "0123456789abcdef") == RANDOM_ID_DIGITS && !id[RANDOM_ID_DIGITS];
}

static int visit(const struct request *request, const struct candidate *candidate,
                 const struct container_visitor *visitor, struct error *err)
{
    cleanup(description_free) struct description about = {0};
    cleanup(found_free) struct found found = FOUND_NONE;
    int rc = candidate->engine->describe(request, candidate, &about, err);

    if (rc == 0 && strcmp(text_at(about.labels, "io.cri-containerd.kind") ?: "", "sandbox") == 0)
        return 0;
    rc = rc ?: settle(candidate, &about, &found, err);
    if (rc == 0)
        return visitor->visit(visitor->context, &found) < 0 ? error_memory(err) : 0;
    /* It may have ended since it was listed. */
    if (rc == -ESRCH ? found.pidfd < 0 || found_check(&found, &(struct error){0}) < 0
                     : find_is_removed(request, candidate->engine->name, candidate->id))
        return 0;
    return error_wrap(err, rc, "container %s", candidate->id);
}

int find_each_running(const struct request *request, const struct container_visitor *visitor,
                      struct strings *failures, struct error *err)
{
    cleanup(search_free) struct container_search search = {.request = request};
    int rc = 0;

    for (const struct engine *engine = engines; engine < engines + ARRAY_SIZE(engines); engine++)
        if ((request_getenv(request, engine->variable) || access(engine->path, F_OK) == 0) &&
            engine->list(&search, engine, err) < 0)
            rc = rc ?: strings_add(failures, err->text);
    for (size_t i = 0; rc == 0 && i < search.count; i++)
        if (visitor->wants(visitor->context, search.candidates[i].id) &&
            visit(request, &search.candidates[i], visitor, err) < 0)
            rc = strings_add(failures, err->text);
    return rc < 0 ? error_memory(err) : 0;
}
