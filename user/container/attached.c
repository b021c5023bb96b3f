#include "container/attached.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/replace.h"
#include "base/tree.h"
#include "container/process.h"

#include <fcntl.h>
#include <string.h>

/* Written last and removed first, so a directory without it is no attachment. */
#define ATTACHMENT_FILE "attachment.json"
#define PROBLEM_FILE    "problem"

enum {
    ATTACHMENT_VERSION = 1,
    ATTACHMENT_BYTES_MAX = 16 << 20,
};

static const char *const client_variables[] = {
    "PATH", "HOME", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINERD_ADDRESS",
};

/* A path that is too long becomes an empty one, which nothing opens. */
static const char *locate(const char *base, const char *id, const char *file, char out[PATH_MAX])
{
    if (path_format(out, "%s/" ATTACHMENT_AREA "/%s%s%s", base, id, *file ? "/" : "", file) < 0)
        out[0] = '\0';
    return out;
}

static int open_directory(const char *base, const char *id, bool make, struct claim *out,
                          struct error *err)
{
    char path[PATH_MAX];
    const int rc = make ? file_make_directories(AT_FDCWD, locate(base, id, "", path), 0700) : 0;

    snprintf(out->id, sizeof(out->id), "%s", id);
    out->live = rc ?: file_open(AT_FDCWD, locate(base, id, "", path), O_RDONLY | O_DIRECTORY, 0);
    if (out->live < 0)
        return error_code(err, out->live, "%s", path);
    out->live_path = strdup(path);
    return out->live_path ? 0 : error_memory(err);
}

static json_t *pack_texts(const struct strings *texts)
{
    cleanup(json_decrefp) json_t *array = json_array();

    for (size_t i = 0; i < texts->count; i++)
        if (json_array_append_new(array, json_string(texts->items[i])) < 0)
            return NULL;
    return json_incref(array);
}

static char *format(const struct attached_source *source, json_error_t *why)
{
    cleanup(strings_free) struct strings variables = {0};
    const struct found *found = source->found;
    const struct policy *policy = source->policy;

    for (size_t i = 0; found->engine && i < ARRAY_SIZE(client_variables); i++) {
        const char *value = request_getenv(source->request, client_variables[i]);
        if (value && strings_addf(&variables, "%s=%s", client_variables[i], value) < 0)
            return NULL;
    }

    cleanup(json_decrefp) json_t *stored = json_pack_ex(
        why, 0, "{si ss ss* ss* ss* ss* ss* ss* ss* ss ss* si sb sb sI so so}", "version",
        ATTACHMENT_VERSION, "cgroup", found->group.path, "engine", found->engine, "container_id",
        found->id, "container", found->name, "image", found->image, "pod", found->pod, "namespace",
        found->namespace, "name", source->name, "policy", policy->name, "policy_path", policy->path,
        "edition", (int)policy->edition, "audit", policy->audit, "own_pids",
        process_has_own_pids(found->pid), "uid", (json_int_t)source->uid, "labels",
        pack_texts(source->labels), "client_variables", pack_texts(&variables));
    return json_dumps(stored, JSON_COMPACT);
}

/* The copy below RUN also gets the caller's variables, if the policy has credentials. */
static int write_order(const struct attached_source *source, const char *base, struct claim *to,
                       struct error *err)
{
    char digest[POLICY_DIGEST_SIZE];
    const struct attach_state state = {
        .cgroup = source->found->group.path, .kernel = "", .digest = digest};
    int rc = policy_digest(source->policy, digest, err);

    rc = rc ?: open_directory(base, source->session, true, to, err);
    return rc ?: attach_state_write(to, &state, source->request, source->policy, err);
}

/* A power cut must not leave a target that restarts without its walls. */
static int sync_directory(int directory)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(directory, ".", &names);

    rc = rc ?: strings_add(&names, ".") ?: strings_add(&names, "..") ?: strings_add(&names, "../..");
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup_close int fd = openat(directory, names.items[i], O_RDONLY | O_CLOEXEC);
        rc = fd < 0 || fsync(fd) < 0 ? -errno : 0;
    }
    return rc;
}

static int write_new(const struct attached_source *source, struct error *err)
{
    const struct places *places = &source->request->places;
    cleanup(store_release) struct claim passing = CLAIM_NONE;
    cleanup(store_release) struct claim lasting = CLAIM_NONE;
    json_error_t why = {.text = "out of memory"};
    cleanup_free char *text = format(source, &why);

    if (!text)
        return error_set(err, EINVAL, "%s", why.text);

    int rc = write_order(source, places->run, &passing, err);
    rc = rc ?: write_order(source, places->lib, &lasting, err);
    if (rc < 0)
        return rc;
    rc = replace_file(lasting.live, ATTACHMENT_FILE, 0600, text) ?: sync_directory(lasting.live);
    return rc < 0 ? error_code(err, rc, "cannot write to %s", lasting.live_path) : 0;
}

static int remove_others(const struct attached_source *source, struct error *err)
{
    const struct places *places = &source->request->places;
    cleanup(strings_free) struct strings ids = {0};
    int rc = attached_list(places, &ids, err);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        cleanup(attached_free) struct attached other = {0};

        if (attached_read(places, ids.items[i], &other, err) < 0 ||
            strcmp(other.id, source->session) == 0 ||
            strcmp(other.container.cgroup, source->found->group.path) != 0)
            continue;

        cleanup_close int lock = attached_lock(places, other.id);
        rc = lock < 0 ? 0 : attached_remove(places, other.id, err);
    }
    return rc;
}

int attached_store(const struct attached_source *source, struct error *err)
{
    const int rc = write_new(source, err) ?: remove_others(source, err);
    struct error ignored;

    if (rc == 0)
        return 0;
    attached_remove(&source->request->places, source->session, &ignored);
    return error_wrap(err, rc, "cannot keep the policy for a restart (--once does without)");
}

int attached_list(const struct places *places, struct strings *ids, struct error *err)
{
    cleanup(strings_free) struct strings names = {0};
    char path[PATH_MAX];
    int rc = tree_list(AT_FDCWD, locate(places->lib, "", "", path), &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++)
        if (attached_exists(places, names.items[i]))
            rc = strings_add(ids, names.items[i]);
    return rc < 0 && rc != -ENOENT ? error_code(err, rc, "cannot list %s", path) : 0;
}

static int unpack_texts(const json_t *array, struct strings *out)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (!text || !strchr(text, '=') || strings_add(out, text) < 0)
            return -EPROTO;
    }
    return 0;
}

static int unpack(struct attached *out, json_error_t *why)
{
    struct record_container *container = &out->container;
    json_t *labels;
    json_t *variables;
    json_int_t uid;
    int own_pids;
    int audit;

    if (json_unpack_ex(out->stored, why, 0, "{ss s?s s?s s?s s?s s?s s?s s?s ss sb sb sI so so}",
                       "cgroup", &container->cgroup, "engine", &out->engine, "container_id",
                       &container->id, "container", &container->name, "image", &container->image,
                       "pod", &container->pod, "namespace", &container->namespace, "name",
                       &out->name, "policy", &out->policy_name, "audit", &audit, "own_pids",
                       &own_pids, "uid", &uid, "labels", &labels, "client_variables",
                       &variables) < 0)
        return -EPROTO;
    out->audit = audit;
    out->own_pids = own_pids;
    out->uid = (uid_t)uid;
    snprintf(why->text, sizeof(why->text), "a cgroup, a label or a variable is malformed");
    if (container->cgroup[0] != '/' || !container->cgroup[1])
        return -EPROTO;
    return unpack_texts(labels, &out->labels) ?: unpack_texts(variables, &out->client_variables);
}

int attached_read(const struct places *places, const char *id, struct attached *out,
                  struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];
    json_error_t why;
    const int rc = file_read(AT_FDCWD, locate(places->lib, id, ATTACHMENT_FILE, path),
                             ATTACHMENT_BYTES_MAX, &text);

    if (rc < 0)
        return error_code(err, rc, "%s", path);
    snprintf(out->id, sizeof(out->id), "%s", id);
    out->stored = json_loads(buffer_text(&text), 0, &why);
    if (json_integer_value(json_object_get(out->stored, "version")) > ATTACHMENT_VERSION)
        return error_set(err, EPROTO, "%s is from a later version of cordon", path);
    if (!out->stored || unpack(out, &why) < 0)
        return error_set(err, EPROTO, "%s is damaged: %s", path, why.text);
    return 0;
}

void attached_free(struct attached *attachment)
{
    strings_free(&attachment->labels);
    strings_free(&attachment->client_variables);
    json_decref(take_pointer(&attachment->stored));
}

const char *attached_title(const struct attached *attachment)
{
    return attachment->container.name ?: attachment->container.cgroup;
}

int attached_read_order(const struct places *places, const struct attached *attachment,
                        struct attach_state *state, struct attach_order *order, struct error *err)
{
    const char *file = json_string_value(json_object_get(attachment->stored, "policy_path"));
    cleanup(store_release) struct claim from = CLAIM_NONE;
    int rc = open_directory(places->run, attachment->id, false, &from, err);

    if (rc < 0 || !attach_state_exists(from.live)) {
        store_release(&from);
        rc = open_directory(places->lib, attachment->id, false, &from, err);
    }
    rc = rc ?: attach_state_read(&from, state, err);
    rc = rc ?: attach_state_read_request(&from, state, places, order, err);
    rc = rc ?: attach_state_read_policy(&from, state, order, err);
    if (rc < 0)
        return rc;

    /* Under require_signed the policy is checked against its signed file again. */
    struct policy *policy = order->policy;
    free(policy->path);
    policy->path = file ? strdup(file) : NULL;
    policy->edition = (unsigned)json_integer_value(json_object_get(attachment->stored, "edition"));
    return file && !policy->path ? error_memory(err) : 0;
}

int attached_open(const struct places *places, const char *id)
{
    char path[PATH_MAX];

    return file_open(AT_FDCWD, locate(places->lib, id, "", path), O_RDONLY | O_DIRECTORY, 0);
}

bool attached_exists(const struct places *places, const char *id)
{
    char path[PATH_MAX];

    return store_is_id(id) && access(locate(places->lib, id, ATTACHMENT_FILE, path), F_OK) == 0;
}

int attached_lock(const struct places *places, const char *id)
{
    char path[PATH_MAX];
    cleanup_close int fd =
        lock_open(AT_FDCWD, locate(places->lib, id, ATTACHMENT_FILE, path), O_RDONLY);

    return fd < 0 || attached_exists(places, id) ? take_fd(&fd) : -ENOENT;
}

int attached_remove(const struct places *places, const char *id, struct error *err)
{
    char path[PATH_MAX];
    int rc = tree_remove(AT_FDCWD, locate(places->lib, id, ATTACHMENT_FILE, path));

    rc = rc ?: tree_remove(AT_FDCWD, locate(places->lib, id, "", path));
    rc = rc ?: tree_remove(AT_FDCWD, locate(places->run, id, "", path));
    return rc < 0 ? error_code(err, rc, "cannot remove %s", path) : 0;
}

void attached_set_problem(const struct places *places, const char *id, const char *problem)
{
    cleanup(store_release) struct claim passing = CLAIM_NONE;
    struct error ignored;

    if (open_directory(places->run, id, problem != NULL, &passing, &ignored) < 0)
        return;
    if (problem)
        replace_file(passing.live, PROBLEM_FILE, 0600, problem);
    else
        unlinkat(passing.live, PROBLEM_FILE, 0);
}

bool attached_get_problem(const struct places *places, const char *id, struct error *out)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    if (file_read(AT_FDCWD, locate(places->run, id, PROBLEM_FILE, path), sizeof(*out), &text) < 0)
        return false;
    snprintf(out->text, sizeof(out->text), "%s", buffer_text(&text));
    return true;
}
