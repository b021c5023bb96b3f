#include "credential/fetch.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "credential/child.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

static int locate(const struct order *order, const char *spelled, char out[PATH_MAX])
{
    return policy_locate(order->session->policy, order->session->request, spelled, out);
}

static bool sets(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

int fetch_prepare(const struct order *order, const struct strings *command, struct strings *argv,
                  struct strings *environment)
{
    const struct request *request = order->session->request;
    const struct policy *policy = order->session->policy;
    /* sudo has put root's in the first three. */
    const char *const own[][2] = {
        {"HOME", request->caller.home},           {"USER", request->caller.name},
        {"LOGNAME", request->caller.name},        {"CORDON_SESSION", order->session->id},
        {"CORDON_CREDENTIAL", order->spec->name},
    };
    char program[PATH_MAX];
    int rc = locate(order, command->items[0], program);

    for (size_t i = 0; rc == 0 && i < command->count; i++)
        rc = strings_add(argv, i == 0 ? program : command->items[i]);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(own); i++)
        rc = strings_addf(environment, "%s=%s", own[i][0], own[i][1]);
    for (char *const *entry = request->environment; rc == 0 && entry && *entry; entry++) {
        bool withheld = false;

        for (size_t i = 0; i < ARRAY_SIZE(own); i++)
            withheld |= sets(*entry, own[i][0]);
        /* Another credential's key is none of this command's business. */
        for (size_t i = 0; i < policy->credential_count; i++)
            withheld |=
                policy->credentials[i].from.env && sets(*entry, policy->credentials[i].from.env);
        rc = withheld ? 0 : strings_add(environment, *entry);
    }
    return rc;
}

static int copy_file(const void *path)
{
    cleanup(buffer_free) struct buffer bytes = {0};

    return file_read(AT_FDCWD, path, CHILD_OUTPUT_MAX, &bytes)
               ?: file_write_all(STDOUT_FILENO, bytes.data, bytes.size);
}

/* The reader is a fork of the supervisor, whose /proc/self a member must not see. */
static int copy_served_file(const void *path)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup_close int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct statfs filesystem;

    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return -errno;
    if (filesystem.f_type == PROC_SUPER_MAGIC)
        return -EACCES;
    return file_read_fd(fd, CHILD_OUTPUT_MAX, &bytes)
               ?: file_write_all(STDOUT_FILENO, bytes.data, bytes.size);
}

static int read_source(const struct order *order, struct buffer *out, struct error *err)
{
    const struct secret_source *from = &order->spec->from;
    cleanup(strings_free) struct strings argv = {0};
    cleanup(strings_free) struct strings environment = {0};
    const bool served = order->session->request->remote != NULL;
    char path[PATH_MAX];
    const struct child child = {
        .name = path,
        .who = &order->session->request->caller,
        .body = served ? copy_served_file : copy_file,
        .context = path,
        .seconds = CHILD_ISSUE_SECONDS,
        .cancellable = order->spec->revoke.count == 0,
        .served = served,
    };

    if (from->env) {
        buffer_puts(out, request_getenv(order->session->request, from->env) ?: "");
        if (out->size > 0)
            return 0;
        if (served)
            return error_set(err, ENOKEY, "%s is not set; export it", from->env);
        return error_set(err, ENOKEY, "%s is not set; sudo keeps it only with --preserve-env=%s",
                         from->env, from->env);
    }

    const int rc = from->file ? locate(order, from->file, path)
                              : fetch_prepare(order, &from->command, &argv, &environment);
    if (rc < 0)
        return error_code(err, rc, "cannot find its source");
    return from->file ? child_run(&child, out, err)
                      : child_run_program(child, argv.items, environment.items, out, err);
}

static const char *name_source(const struct secret_source *from)
{
    return from->file ?: from->env ?: from->command.items[0];
}

int fetch_text(const struct order *order, struct buffer *out, struct error *err)
{
    const char *name = name_source(&order->spec->from);
    const int rc = read_source(order, out, err);

    if (rc < 0)
        return rc;
    if (strncmp(buffer_text(out), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buffer_consume(out, strlen(BYTE_ORDER_MARK));
    buffer_consume(out, strspn(buffer_text(out), " \t\r\n"));
    while (out->size > 0 && isspace((unsigned char)out->data[out->size - 1]))
        out->data[--out->size] = '\0';
    if (out->size == 0)
        return error_set(err, ENOKEY, "%s gave nothing", name);

    cleanup(json_decrefp) json_t *text = json_string(out->data);
    if (!text || strlen(out->data) != out->size)
        return error_set(err, EINVAL, "what %s gave is not UTF-8 text; if it is UTF-16, convert it",
                         name);
    return 0;
}

int fetch_check_line(const char *text, struct error *err)
{
    if (!text[0] || strlen(text) > CREDENTIAL_VALUE_MAX)
        return error_set(err, EINVAL, "a secret has from 1 to %d bytes", CREDENTIAL_VALUE_MAX);
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, EINVAL, "expected the secret alone, but found %s",
                             strchr("\r\n", *at) ? "more than one line" : "a control character");
    return 0;
}

int fetch_line(const struct order *order, struct buffer *out, struct error *err)
{
    int rc = fetch_text(order, out, err);

    if (rc == 0 && (rc = fetch_check_line(out->data, err)) < 0)
        error_wrap(err, rc, "%s", name_source(&order->spec->from));
    return rc;
}
