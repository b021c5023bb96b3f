#include "api/program/sessions.h"

#include "api/message.h"
#include "api/program/registry.h"
#include "audit/reader.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "exec/command.h"
#include "ledger/admit.h"
#include "service/client.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#define SAID_PREFIX "cordon: "

enum {
    SAID_BYTES_MAX = 1 << 20,
    KEY_LABEL_DIGITS = 8,
    YOUNG_SECONDS = 600, /* the session of a workspace this young may still be starting */
};

static int list_policies(const struct server *server, const char *template, struct strings *out,
                         struct error *err)
{
    int rc = 0;

    if (strcmp(template, DEFAULT_TEMPLATE) == 0) {
        for (size_t i = 0; rc == 0 && i < server->policies.count; i++)
            rc = strings_add(out, server->policies.items[i]);
    } else if (strings_contain(&server->templates, template)) {
        rc = strings_add(out, template);
    } else {
        return error_set(err, ENOENT, "this server offers no template or snapshot \"%.100s\"",
                         template);
    }
    return rc < 0 ? error_memory(err) : 0;
}

int sessions_load_template(const struct server *server, const char *template, struct policy **out,
                           struct error *err)
{
    cleanup(strings_free) struct strings names = {0};

    return list_policies(server, template, &names, err)
               ?: admit_load_all(&server->request, &names, out, err);
}

/* Has a worker run the verb. Its last line on stderr is the reason for a failure. */
static int call(const struct server *server, char *const *argv, struct buffer *printed,
                struct error *err)
{
    cleanup(buffer_free) struct buffer said = {0};
    cleanup_close int stderr_file = file_in_memory("", 0);
    struct request request = server->request;

    if (stderr_file < 0)
        return error_code(err, stderr_file, "cannot call the service");
    request.stdio[STDERR_FILENO] = stderr_file;

    const int code = service_capture(&request, argv, STDIN_FILENO, printed, err);
    if (code <= 0)
        return code == -ENOTCONN ? error_set(err, EHOSTDOWN, "cordon's service is not running")
                                 : code;
    lseek(stderr_file, 0, SEEK_SET);
    file_read_fd(stderr_file, SAID_BYTES_MAX, &said);

    const char *line = buffer_text(&said);
    for (const char *next; (next = strstr(line, "\n" SAID_PREFIX));)
        line = next + 1;
    line += strncmp(line, SAID_PREFIX, strlen(SAID_PREFIX)) == 0 ? strlen(SAID_PREFIX) : 0;
    return error_set(err, strstr(line, "users.sessions") ? EAGAIN : EIO, "%.*s",
                     (int)strcspn(line, "\n"), line);
}

static int call_for_id(const struct server *server, char *const *argv, char id[SESSION_ID_SIZE],
                       struct error *err)
{
    cleanup(buffer_free) struct buffer printed = {0};
    const int rc = call(server, argv, &printed, err);

    snprintf(id, SESSION_ID_SIZE, "%s", buffer_text(&printed));
    return rc ?: store_is_id(id) ? 0 : error_set(err, EIO, "the service gave no session's id");
}

static int add_options(struct strings *argv, const char *option, const struct strings *values)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < values->count; i++)
        rc = strings_addf(argv, "--%s=%s", option, values->items[i]);
    return rc;
}

static int add_place(const struct server *server, const char *parent, struct strings *argv)
{
    char name[sizeof("0123456789ab")];
    char path[PATH_MAX];

    if (parent)
        return strings_addf(argv, "--resume=%s", parent);
    path_format(path, REGISTRY_WORKSPACES "/%s", server_random_text(name, sizeof(name)));
    return mkdirat(server->state, path, 0755) < 0
               ? -errno
               : strings_addf(argv, "--workspace=%s/%s", server->state_path, path);
}

int sessions_start(const struct server *server, const json_t *entry, const char *parent,
                   char id[SESSION_ID_SIZE], struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};
    cleanup(strings_free) struct strings policies = {0};
    cleanup(strings_free) struct strings labels = {0};
    cleanup(strings_free) struct strings denials = {0};
    int rc = list_policies(server, api_text(entry, "template"), &policies, err);

    rc = rc ?: api_add_pairs(&labels, json_object_get(entry, "metadata"), "metadata", err);
    rc = rc ?: api_add_words(&denials, json_object_get(entry, "denied"), "denyOut", err);
    if (rc < 0)
        return rc;
    rc = strings_add(&argv, "start");
    rc = rc ?: strings_add(&argv, "--workspace-mode=disposable");
    rc = rc ?: strings_add(&argv, "--link-workspace");
    rc = rc ?: add_options(&argv, "policy", &policies);
    rc = rc ?: add_options(&argv, "deny-net", &server->own_rules);
    rc = rc ?: add_options(&argv, "deny-net", &denials);
    rc = rc ?: add_options(&argv, "label", &labels);
    /* Last, so that no metadata can take its place. */
    rc =
        rc ?: strings_addf(&argv, "--label=api.key=%.*s", KEY_LABEL_DIGITS, api_text(entry, "key"));
    rc = rc ?: add_place(server, parent, &argv);
    return rc < 0 ? error_code(err, rc, "cannot prepare the sandbox")
                  : call_for_id(server, argv.items, id, err);
}

int sessions_snapshot(const struct server *server, const char *parent, char id[SESSION_ID_SIZE],
                      struct error *err)
{
    return call_for_id(server, (char *const[]){(char[]){"snapshot"}, (char *)parent, NULL}, id,
                       err);
}

int sessions_kill(const struct server *server, const char *id, struct error *err)
{
    cleanup(strings_free) struct strings notes = {0};
    const int rc = command_session_stop(&server->request, id, &notes, err);

    if (rc < 0 && rc != -ESRCH)
        return rc;
    registry_remove(server, REGISTRY_SANDBOXES, id);
    return 0;
}

int sessions_remove(const struct server *server, const char *id, struct error *err)
{
    cleanup(buffer_free) struct buffer printed = {0};

    return call(server, (char *const[]){(char[]){"rm"}, (char *)id, NULL}, &printed, err);
}

void sessions_sweep_workspaces(const struct server *server)
{
    const struct places *places = &server->request.places;
    cleanup(strings_free) struct strings ids = {0};
    cleanup(strings_free) struct strings names = {0};
    cleanup(json_decrefp) json_t *used = json_object();
    cleanup_close int directory =
        file_open(server->state, REGISTRY_WORKSPACES, O_RDONLY | O_DIRECTORY, 0);
    struct error ignored;
    struct stat status;

    if (tree_list(directory, ".", &names) < 0 || names.count == 0 ||
        store_list(places, true, &ids, &ignored) < 0)
        return;
    for (size_t i = 0; i < ids.count; i++) {
        cleanup_close int kept = store_open_kept(places, ids.items[i], &ignored);
        cleanup(json_decrefp) json_t *start = kept < 0 ? NULL : reader_start(kept);

        if ((kept < 0 && kept != -ENOENT) ||
            json_object_set_new(used, basename(api_text(start, "workspace")), json_true()) < 0)
            return;
    }
    /* One that holds applied files is not empty, and so stays. */
    for (size_t i = 0; i < names.count; i++)
        if (!json_object_get(used, names.items[i]) &&
            fstatat(directory, names.items[i], &status, 0) == 0 &&
            status.st_mtime + YOUNG_SECONDS < time(NULL))
            unlinkat(directory, names.items[i], AT_REMOVEDIR);
}
