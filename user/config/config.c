#include "config/config.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "config/pem.h"
#include "policy/policy.h"
#include "policy/schema_values.h"
#include "protocol/settings.h"

#include <fcntl.h>
#include <string.h>

enum {
    CONFIG_VERSION = 1,
};

static int read_version(struct reading *reading, const char *text, struct error *err)
{
    (void)reading;
    if (strcmp(text, "1") == 0 || strcmp(text, "1.0") == 0)
        return 0;
    return error_set(err, EINVAL, "this version of cordon reads version %d, not \"%.40s\"",
                     CONFIG_VERSION, text);
}

static int add_ca_file(struct reading *reading, const char *text, const struct origin *origin,
                       struct error *err)
{
    struct strings *files = &((struct config *)reading->context)->ca_files;

    (void)origin;
    if (files->count == POLICY_LIST_MAX)
        return error_set(err, E2BIG, "more than %d files, which is the limit", POLICY_LIST_MAX);

    const int rc = text[0] == '/' ? strings_add(files, text)
                                  : strings_addf(files, "%s/%s", reading->base, text);
    return rc < 0 ? error_memory(err) : 0;
}

static int read_issuer_url(struct reading *reading, const char *text, struct error *err)
{
    if (strncmp(text, "https://", strlen("https://")) != 0 || strchr(text, '?'))
        return error_set(err, EINVAL, "an issuer's URL starts with https:// and has no query");
    return value_url(text, &((struct config *)reading->context)->issuer_url, err);
}

static int read_require_signed(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &((struct config *)reading->context)->require_signed, err);
}

static int read_sinks(struct reading *reading, const struct node *node, struct error *err)
{
    struct config *config = reading->context;

    return config_read_sinks(&config->sinks, node, err);
}

static int read_proxy(struct reading *reading, const struct node *node, struct error *err)
{
    return proxy_read(&((struct config *)reading->context)->proxy, reading->base, node, err);
}

static const struct key config_keys[] = {
    {"version", .word = read_version, .required = "1"},
    {"ca_files", .words = add_ca_file},
    {"issuer_url", .word = read_issuer_url},
    {"metrics", .node = config_read_metrics},
    {"proxy", .node = read_proxy},
    {"require_signed", .word = read_require_signed},
    {"runtime", .node = config_read_runtime},
    {"record", .node = config_read_record},
    {"bindings", .node = config_read_bindings},
    {"sinks", .node = read_sinks},
    {"users", .node = config_read_users},
    {0},
};

int config_load(const struct places *places, struct config *out, struct error *err)
{
    cleanup(document_free) struct document document = {0};
    cleanup(buffer_free) struct buffer bytes = {0};
    struct reading reading = {.base = places->etc, .context = out};
    char path[PATH_MAX];

    *out = (struct config){0};
    int rc = path_format(path, "%s/config.yaml", places->etc)
                 ?: settings_read(path, DOCUMENT_BYTES_MAX, &bytes);
    if (rc < 0)
        return rc == -ENOENT ? 0 : error_code(err, rc, "cannot read %s/config.yaml", places->etc);
    if (bytes.size == 0)
        return 0;
    rc = document_parse(&(struct origin){.file = path}, &bytes, &document, err);
    return rc < 0 || !document.root ? rc : table_read(&reading, document.root, config_keys, err);
}

int config_load_if_null(const struct config **config, const struct places *places,
                        struct config *fresh, struct error *err)
{
    if (*config)
        return 0;
    *config = fresh;
    return config_load(places, fresh, err);
}

void config_free(struct config *config)
{
    strings_free(&config->ca_files);
    free(config->issuer_url);
    free(config->metrics_file);
    proxy_free(&config->proxy);
    free(config->users.ceiling);
    free(config->runtime.path);
    free(config->runtime.policy);
    free(config->runtime.root);
    for (size_t i = 0; i < config->binding_count; i++) {
        free(config->bindings[i].namespace);
        free(config->bindings[i].image);
        free(config->bindings[i].container);
        free(config->bindings[i].policy);
    }
    free(config->bindings);
    config_sinks_free(&config->sinks);
    *config = (struct config){0};
}

static int add_private_roots(const char *path, struct buffer *out, struct error *err)
{
    cleanup(buffer_free) struct buffer pem = {0};
    const int rc = settings_read(path, ROOTS_BYTES_MAX, &pem);

    if (rc < 0)
        return error_code(err, rc, "config.yaml: ca_files: cannot read %s", path);

    /* Sessions get a copy, and the file may hold a key too. */
    const size_t before = out->size;
    pem_copy_certificates(buffer_text(&pem), out);
    if (!out->failed && out->size == before)
        return error_set(err, EINVAL,
                         "config.yaml: ca_files: %s holds no PEM certificate; if it is DER, "
                         "convert it with `openssl x509 -inform der`",
                         path);
    return out->failed ? error_memory(err) : 0;
}

int config_read_private_roots(const struct config *config, struct buffer *out, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < config->ca_files.count; i++)
        rc = add_private_roots(config->ca_files.items[i], out, err);
    return rc;
}

int config_read_roots(const struct config *config, struct buffer *out, struct error *err)
{
    return config_read_system_roots(out, err) ?: config_read_private_roots(config, out, err);
}
