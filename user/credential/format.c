#include "credential/format.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/timestamp.h"
#include "credential/fetch.h"

#include <ctype.h>
#include <string.h>

/* What GitHub asks for beside a token; most other hosts take any name. */
#define TOKEN_USER "x-access-token"

struct login {
    const struct credential_spec *spec;
    const json_t *fields;
    const char *token;
    const char *user;    /* or NULL */
    const char *expires; /* or NULL */
};

static int write_raw(const struct login *login, struct buffer *out, struct error *err)
{
    (void)err;
    buffer_puts(out, login->token);
    return 0;
}

static int write_json(const struct login *login, struct buffer *out, struct error *err)
{
    json_t *keys = json_object_get(login->fields, "aws");
    json_t *whole = json_object_get(login->fields, "data") ?: keys;
    cleanup(json_decrefp) json_t *object =
        whole ? json_copy(whole) : json_pack("{ss}", "token", login->token);

    if ((login->user && json_object_set_new(object, "username", json_string(login->user)) < 0) ||
        (login->expires &&
         json_object_set_new(object, whole && whole == keys ? "Expiration" : "expires_at",
                             json_string(login->expires)) < 0))
        return error_memory(err);

    cleanup_free char *text = json_dumps(object, JSON_COMPACT);
    if (!text)
        return error_memory(err);
    buffer_printf(out, "%s\n", text);
    return 0;
}

static void add_escaped(struct buffer *out, const char *text, const char *special)
{
    for (const char *at = text; *at; at++) {
        if (strchr(special, *at))
            buffer_puts(out, "\\");
        buffer_add(out, at, 1);
    }
}

static int write_pgpass(const struct login *login, struct buffer *out, struct error *err)
{
    char port[8];

    (void)err;
    snprintf(port, sizeof(port), "%u", login->spec->port);
    const char *const columns[] = {login->spec->host, login->spec->port ? port : NULL,
                                   login->spec->database, login->user};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        add_escaped(out, columns[i] ?: "*", ":\\");
        buffer_puts(out, ":");
    }
    add_escaped(out, login->token, ":\\");
    buffer_puts(out, "\n");
    return 0;
}

/* Older readers know no quotes, so only a value that needs them gets them. */
static void add_netrc_word(struct buffer *out, const char *key, const char *text)
{
    const char *quote = strpbrk(text, " \"\\#") ? "\"" : "";

    buffer_printf(out, " %s %s", key, quote);
    add_escaped(out, text, "\"\\");
    buffer_puts(out, quote);
}

static int write_netrc(const struct login *login, struct buffer *out, struct error *err)
{
    (void)err;
    buffer_printf(out, "machine %s", login->spec->host);
    add_netrc_word(out, "login", login->user ?: TOKEN_USER);
    add_netrc_word(out, "password", login->token);
    buffer_puts(out, "\n");
    return 0;
}

static void add_percent_encoded(struct buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("-._~", *at))
            buffer_add(out, at, 1);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*at);
    }
}

static int write_git(const struct login *login, struct buffer *out, struct error *err)
{
    (void)err;
    buffer_puts(out, "https://");
    add_percent_encoded(out, login->user ?: TOKEN_USER);
    buffer_puts(out, ":");
    add_percent_encoded(out, login->token);
    buffer_printf(out, "@%s", login->spec->host);
    if (login->spec->port && login->spec->port != PORT_HTTPS)
        buffer_printf(out, ":%u", login->spec->port);
    buffer_puts(out, "\n");
    return 0;
}

static int write_aws(const struct login *login, struct buffer *out, struct error *err)
{
    static const char *const names[][2] = {
        {"AccessKeyId", "aws_access_key_id"},
        {"SecretAccessKey", "aws_secret_access_key"},
        {"SessionToken", "aws_session_token"},
    };
    const json_t *keys = json_object_get(login->fields, "aws");

    if (!keys)
        return error_set(err, EINVAL, "the format aws needs access keys, and its issuer gave none");
    buffer_puts(out, "[default]\n");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *value = json_string_value(json_object_get(keys, names[i][0])) ?: "";

        for (const char *at = value; *at; at++)
            if (!isgraph((unsigned char)*at) || strchr("#;", *at))
                return error_set(err, EINVAL, "its %s holds a character that the format aws cannot",
                                 names[i][0]);
        if (value[0])
            buffer_printf(out, "%s = %s\n", names[i][1], value);
    }
    return 0;
}

/* AWS's SDKs read a profile once, but run a credential_process again before its Expiration. */
static int write_aws_process(const struct login *login, struct buffer *out, struct error *err)
{
    cleanup(json_decrefp) json_t *fields =
        json_pack("{sO}", "aws", json_object_get(login->fields, "aws"));

    if (!fields)
        return error_set(err, EINVAL,
                         "the format aws-process needs access keys, and its issuer gave none");
    return write_json(&(struct login){.fields = fields, .expires = login->expires}, out, err);
}

static int (*const formats[])(const struct login *login, struct buffer *out, struct error *err) = {
    [CREDENTIAL_FORMAT_RAW] = write_raw,
    [CREDENTIAL_FORMAT_JSON] = write_json,
    [CREDENTIAL_FORMAT_PGPASS] = write_pgpass,
    [CREDENTIAL_FORMAT_NETRC] = write_netrc,
    [CREDENTIAL_FORMAT_GIT] = write_git,
    [CREDENTIAL_FORMAT_AWS] = write_aws,
    [CREDENTIAL_FORMAT_AWS_PROCESS] = write_aws_process,
};

static int check_login(const struct login *login, enum credential_format format, struct error *err)
{
    if (format == CREDENTIAL_FORMAT_AWS || format == CREDENTIAL_FORMAT_AWS_PROCESS ||
        (format == CREDENTIAL_FORMAT_JSON && json_object_get(login->fields, "data")))
        return 0;
    if (!login->token)
        return error_set(err, EINVAL,
                         "the secret has no text under \"%s\"; name another with \"field\", or use "
                         "the format json",
                         login->spec->field ?: "password");
    return fetch_check_line(login->token, err) ?: fetch_check_line(login->user ?: TOKEN_USER, err);
}

int format_write(int fd, const struct credential_spec *spec, enum credential_format format,
                 const json_t *fields, uint64_t expires, struct error *err)
{
    cleanup(buffer_free) struct buffer content = {0};
    char stamp[TIMESTAMP_SIZE];
    const struct login login = {
        .spec = spec,
        .fields = fields,
        .token = json_string_value(json_object_get(fields, "token")),
        .user = spec->user ?: json_string_value(json_object_get(fields, "username")),
        .expires = expires ? timestamp_format(expires, stamp) : NULL,
    };
    int rc = check_login(&login, format, err) ?: formats[format](&login, &content, err);

    if (rc < 0)
        return rc;
    rc = content.failed ? -ENOMEM : file_write_all(fd, content.data, content.size);
    return rc < 0 ? error_code(err, rc, "cannot write its file") : 0;
}
