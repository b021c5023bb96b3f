#include "policy/schema_values.h"

#include "base/cleanup.h"
#include "policy/destination.h"
#include "policy/hostname.h"
#include "policy/rules.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum {
    ARGUMENTS_MAX = 256,
    ARGUMENT_BYTES_MAX = 65536,
};

int value_text(const char *text, char **out, struct error *err)
{
    if (!text[0] || strlen(text) > VALUE_BYTES_MAX)
        return error_set(err, EINVAL, "this value has from 1 to %d bytes", VALUE_BYTES_MAX);
    *out = strdup(text);
    return *out ? 0 : error_memory(err);
}

int value_truth(const char *text, bool *out, struct error *err)
{
    static const char *const answers[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        if (strcasecmp(text, answers[i]) == 0) {
            *out = i % 2 == 1;
            return 0;
        }
    }
    return error_set(err, EINVAL, "unknown value \"%.80s\"; use true or false", text);
}

int value_check_plain(const char *text, const char *extra, const char *what, struct error *err)
{
    bool plain = text[0] && strlen(text) <= VALUE_BYTES_MAX;

    for (const char *at = text; plain && *at; at++) {
        const size_t dots = at == text || at[-1] == '/' ? strspn(at, ".") : 0;
        plain = (isalnum((unsigned char)*at) || strchr(extra, *at)) &&
                !(dots > 0 && (at[dots] == '/' || !at[dots]));
    }
    if (plain)
        return 0;
    return error_set(err, EINVAL,
                     "\"%.200s\" is not %s; use up to %d letters, digits and any of \"%s\"", text,
                     what, VALUE_BYTES_MAX, extra);
}

int value_variable(const char *text, char **out, struct error *err)
{
    static const char *const taken[] = {"PATH", "HOME", "USER", "TERM"};

    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        if (strcmp(text, taken[i]) == 0)
            return error_set(err, EINVAL, "every session has %s already; choose another name",
                             text);
    return rules_check_variable(text, err) ?: value_text(text, out, err);
}

/* What precedes an "@" may be a password, so such a text is not quoted. */
static int refuse_login(const char *text, struct error *err)
{
    if (!strchr(text, '@'))
        return 0;
    return error_set(err, EINVAL, "a user or a password cannot be part of an address; remove it");
}

int value_host(const char *text, char **host, uint16_t *port, struct error *err)
{
    cleanup_free char *copy = strdup(text);
    char *colon = copy ? strrchr(copy, ':') : NULL;
    char name[HOSTNAME_SIZE] = "";
    struct in_addr address;

    if (!copy)
        return error_memory(err);
    int rc = refuse_login(text, err);
    if (rc < 0)
        return rc;
    if (strpbrk(text, "/*["))
        return error_set(err, EINVAL, "\"%.200s\": write one host, as NAME or NAME:PORT", text);
    if (colon) {
        *colon = '\0';
        rc = destination_parse_port(colon + 1, port, err);
    }
    if (rc == 0 && inet_pton(AF_INET, copy, &address) == 1)
        return value_text(copy, host, err);
    rc = rc ?: hostname_parse(copy, name, err);
    return rc < 0 ? error_wrap(err, rc, "\"%.200s\"", text) : value_text(name, host, err);
}

static bool is_loopback(const struct destination *to)
{
    return to->kind == DESTINATION_LOCALHOST ||
           (to->kind == DESTINATION_NETWORK && address_is_loopback(&to->network));
}

int value_url(const char *text, char **out, struct error *err)
{
    cleanup(destination_free) struct destination to = {0};
    const bool plain = strncasecmp(text, "http://", strlen("http://")) == 0;
    int rc = refuse_login(text, err);

    if (rc < 0)
        return rc;
    if (!plain && strncasecmp(text, "https://", strlen("https://")) != 0)
        return error_set(err, EINVAL, "\"%.200s\" is not a URL; start it with https://", text);
    if (strpbrk(text, " #\\"))
        return error_set(err, EINVAL, "\"%.200s\": a URL here has no space, \"#\" or \"\\\"", text);
    rc = destination_parse(text, DESTINATION_TO_ASK, &to, err);
    if (rc == 0 && plain && !is_loopback(&to))
        return error_set(err, EINVAL,
                         "\"%.200s\" would carry secrets in the clear; use https://, which only "
                         "loopback can do without",
                         text);
    return rc ?: value_text(text, out, err);
}

int value_path(const struct reading *reading, const char *text, char **out, struct error *err)
{
    char path[PATH_MAX];
    const int rc = rules_spell_path(text, reading->base, path, err);

    if (rc < 0)
        return rc;
    if (path[0] == '$')
        return error_set(err, EINVAL,
                         "\"%.200s\": the session sees the workspace; keep what issues its "
                         "credentials elsewhere",
                         text);
    *out = strdup(path);
    return *out ? 0 : error_memory(err);
}

static int add_argument(const struct reading *reading, const char *text, struct strings *out,
                        struct error *err)
{
    cleanup_free char *path = NULL;
    const bool program = out->count == 0;

    if (out->count == ARGUMENTS_MAX || strlen(text) > ARGUMENT_BYTES_MAX)
        return error_set(err, E2BIG, "a command has at most %d words of %d bytes", ARGUMENTS_MAX,
                         ARGUMENT_BYTES_MAX);
    if (program && !text[0])
        return error_set(err, EINVAL, "the program's name is empty");

    const int rc = program && strchr(text, '/') ? value_path(reading, text, &path, err) : 0;
    return rc ?: strings_add(out, path ?: text) < 0 ? error_memory(err) : 0;
}

/* Arguments are taken as written, spaces and line ends too. */
int value_command(const struct reading *reading, const struct node *node, struct strings *out,
                  struct error *err)
{
    const bool list = node->kind == NODE_LIST;
    int rc = 0;

    if (list ? node->count == 0 : !node->text || strpbrk(node->text, " \t\n"))
        return policy_fail(&node->origin, err,
                           "no shell reads this; write the program and its arguments as a list, "
                           "like [gh, auth, token]");
    for (size_t i = 0; rc == 0 && i < (list ? node->count : 1); i++) {
        const struct node *item = list ? node->items[i] : node;

        if (item->kind != NODE_SCALAR)
            return policy_fail(&item->origin, err, "an argument is one text; put it in quotes");
        rc = policy_blame(&item->origin, add_argument(reading, item->text, out, err), err);
    }
    return rc;
}
