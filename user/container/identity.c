#include "container/identity.h"

#include "base/apart.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "container/spec.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#define CRI  "io.kubernetes.cri."
#define CRIO "io.kubernetes.cri-o."

static bool equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Whether `text` ends with `before`, `id` and `after`. */
static bool ends_with(const char *text, const char *before, const char *id, const char *after)
{
    char end[PATH_MAX];

    return text && path_format(end, "%s%s%s", before, id, after) == 0 &&
           strlen(text) >= strlen(end) && equal(text + strlen(text) - strlen(end), end);
}

static json_t *hold(struct identity *identity, json_t *value)
{
    return json_array_append_new(identity->held, value) == 0 ? value : NULL;
}

static json_t *hold_file(struct identity *identity, const char *path)
{
    json_t *tree = NULL;
    struct error ignored;

    return spec_load(path, &tree, &ignored) == 0 ? hold(identity, tree) : NULL;
}

static json_t *hold_embedded(struct identity *identity, const char *text)
{
    return hold(identity, json_loads(text ?: "", 0, NULL));
}

/* Cuts the last component off `path`, and returns it. */
static const char *climb(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    return slash ? slash + 1 : NULL;
}

/* An engine keeps its state in a directory above the root. What the image holds lies below. */
static bool read_docker(const json_t *spec, struct identity *identity)
{
    struct record_container *container = &identity->container;
    char above[PATH_MAX], path[PATH_MAX];
    const json_t *state = NULL;

    if (path_format(above, "%s", spec_text(spec, "root.path")) < 0 || above[0] != '/')
        return false;
    while (!state && climb(above))
        if (path_format(path, "%s/containers/%s/config.v2.json", above, container->id) == 0)
            state = hold_file(identity, path);
    if (!state)
        return false;

    const char *name = spec_text(state, "Name") ?: "";
    const char *image = spec_text(state, "Config.Image") ?: "";
    const char *digest = strchr(spec_text(state, "Image") ?: "", ':') ?: ":";

    container->name = name[0] == '/' ? name + 1 : NULL;
    container->image = strncmp(digest + 1, image, strlen(image)) == 0 ? NULL : image;
    identity->in_pod = strncmp(name, "/k8s_", strlen("/k8s_")) == 0;
    return true;
}

static const json_t *find_listed(struct identity *identity, const char *store, const char *driver)
{
    static const char *const lists[] = {"containers.json", "volatile-containers.json"};
    char path[PATH_MAX];

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        if (path_format(path, "%s/%s-containers/%s", store, driver, lists[i]) < 0)
            continue;

        const json_t *list = hold_file(identity, path);
        for (size_t j = 0; j < json_array_size(list); j++)
            if (equal(spec_text(json_array_get(list, j), "id"), identity->container.id))
                return json_array_get(list, j);
    }
    return NULL;
}

/* containers/storage, which Podman and CRI-O share. */
static void read_storage(const json_t *spec, struct identity *identity)
{
    const json_t *entry = NULL;
    const char *driver = NULL;
    char store[PATH_MAX];

    identity->manifests = "";
    if (path_format(store, "%s", spec_text(spec, "root.path")) < 0)
        return;
    while (!entry && (driver = climb(store)))
        entry = find_listed(identity, store, driver);
    if (!entry)
        return;

    json_t *manifests =
        json_sprintf("%s/%s-images/%s", store, driver, spec_text(entry, "image") ?: "");
    identity->manifests = json_string_value(hold(identity, manifests)) ?: "";
    identity->container.name = json_string_value(json_array_get(spec_at(entry, "names"), 0));
    identity->container.image =
        spec_text(hold_embedded(identity, spec_text(entry, "metadata")), "image-name");
}

/* CRI-O and containerd write these annotations last, over any of a pod or an image. */
static void read_crio(const json_t *spec, struct identity *identity)
{
    struct record_container *container = &identity->container;
    const json_t *labels = hold_embedded(identity, spec_annotation(spec, CRIO "Labels"));

    container->namespace =
        json_string_value(json_object_get(labels, "io.kubernetes.pod.namespace"));
    container->pod = json_string_value(json_object_get(labels, "io.kubernetes.pod.name"));
    container->name = json_string_value(json_object_get(labels, "io.kubernetes.container.name"));
    container->image = spec_annotation(spec, CRIO "ImageName");
    identity->in_pod = true;
    identity->pause = equal(spec_annotation(spec, CRIO "ContainerType"), "sandbox") &&
                      equal(spec_annotation(spec, CRIO "SandboxID"), container->id);
}

static void read_cri(const json_t *spec, struct identity *identity)
{
    struct record_container *container = &identity->container;

    container->namespace = spec_annotation(spec, CRI "sandbox-namespace");
    container->pod = spec_annotation(spec, CRI "sandbox-name");
    container->name = spec_annotation(spec, CRI "container-name");
    container->image = spec_annotation(spec, CRI "image-name");
    identity->in_pod = true;
    identity->pause = equal(spec_annotation(spec, CRI "container-type"), "sandbox") &&
                      equal(spec_annotation(spec, CRI "sandbox-id"), container->id);
}

/* runc, crun or ctr by hand, where the id is the name; or an engine that is not recognised. */
static void read_other(const json_t *spec, const char *bundle, struct identity *identity)
{
    const char *id = identity->container.id;

    identity->in_pod = spec_annotation(spec, CRI "container-type") != NULL;
    if (!identity->in_pod && !ends_with(bundle, "/moby/", id, "") &&
        !spec_annotation(spec, "nerdctl/name"))
        identity->container.name = id;
}

static void read_engine(const json_t *spec, const char *bundle, struct identity *identity)
{
    const char *cgroup = spec_text(spec, "linux.cgroupsPath");
    const char *id = identity->container.id;

    if (!bundle || ends_with(bundle, "-containers/", id, "/userdata")) {
        read_storage(spec, identity);
        if (ends_with(cgroup, "/crio-", id, "") || ends_with(cgroup, ":crio:", id, ""))
            read_crio(spec, identity);
    } else if (ends_with(bundle, "/io.containerd.runtime.v2.task/k8s.io/", id, "")) {
        read_cri(spec, identity);
    } else if (!read_docker(spec, identity)) {
        read_other(spec, bundle, identity);
    }
}

/* From PARENT/libpod-ID or SLICE:libpod:ID. */
static const char *podman_id(const json_t *spec)
{
    const char *cgroup = spec_text(spec, "linux.cgroupsPath") ?: "";
    const char *last = strrchr(cgroup, ':') ?: strrchr(cgroup, '-');

    return last && (ends_with(cgroup, "/libpod", last, "") ||
                    ends_with(cgroup, ":libpod", last, ""))
               ? last + 1
               : NULL;
}

int identity_find(const json_t *spec, const char *bundle, const char *id, struct identity *out,
                  struct error *err)
{
    *out = (struct identity){.container.id = id ?: podman_id(spec), .held = json_array()};
    if (!out->held)
        return error_memory(err);
    if (out->container.id)
        read_engine(spec, bundle, out);
    else
        out->manifests = "";

    /* An image that was asked for by its id has no name to match. */
    const char *image = out->container.image;
    if (image && (!image[0] || strncmp(image, "sha256:", strlen("sha256:")) == 0))
        out->container.image = NULL;
    return 0;
}

void identity_free(struct identity *identity)
{
    json_decref(take_pointer(&identity->held));
}

static int check_text(void *bytes, struct buffer *unused, struct error *err)
{
    cleanup(json_decrefp) json_t *manifest = NULL;
    const int rc = spec_parse(bytes, &manifest, err);
    const char *key;
    json_t *member;

    (void)unused;
    if (rc < 0)
        return rc;
    /* Under any key, since the engine takes "annotations" in several spellings. */
    json_object_foreach(manifest, key, member)
        if (json_object_get(member, IDENTITY_POLICY_ANNOTATION))
            return error_set(err, EPERM,
                             "the image sets it, and an image cannot choose its policy");
    return 0;
}

/* A manifest lies there as its registry sent it, so root does not parse it. */
static int check_manifest(const char *path, struct error *err)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup(buffer_free) struct buffer answer = {0};
    const int rc = file_read(AT_FDCWD, path, SPEC_BYTES_MAX, &bytes);

    if (rc < 0)
        return error_code(err, rc, "cannot read %s", path);
    return apart_run(NULL, check_text, &bytes, &answer, err);
}

int identity_vouch(const struct identity *identity, struct error *err)
{
    cleanup(globfree) glob_t found = {0};
    char pattern[PATH_MAX];
    int rc = 0;

    if (!identity->manifests)
        return 0;
    /* An image may have several. The other names are "=" and "manifest-DIGEST" in base64. */
    if (!identity->manifests[0] ||
        path_format(pattern, "%s/{manifest,=bWFuaWZlc3Qt*}", identity->manifests) < 0 ||
        glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return error_set(err, ENOENT, "the image may have set it, and its manifest was not found");
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = check_manifest(found.gl_pathv[i], err);
    return rc;
}
