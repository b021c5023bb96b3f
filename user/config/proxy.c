/* The keys of config.yaml under `proxy`, and what they say of a destination. */
#include "config/proxy.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/hostname.h"
#include "policy/range.h"
#include "policy/schema_values.h"
#include "protocol/settings.h"

#include <cordon/session.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SCHEME "http://"
/* sudo drops the caller's proxy variables, and this is where a host keeps them. */
#define HOST_VARIABLES "/etc/environment"

enum {
    PASSWORD_BYTES_MAX = 4096,
    PACKED_BYTES_MAX = 1 << 20,
};

static bool is_printable(const char *text)
{
    cleanup(proxy_wipe) struct buffer shown = {0};

    text_add_printable(&shown, text);
    return strcmp(buffer_text(&shown), text) == 0;
}

/* "HOST:PORT", with or without a final slash. */
static int read_endpoint(struct proxy *proxy, const char *text, struct error *err)
{
    cleanup(destination_free) struct destination to = {0};
    cleanup_free char *endpoint = strndup(text, strcspn(text, "/"));
    char number[INET6_ADDRSTRLEN];

    if (!endpoint)
        return error_memory(err);

    const char *rest = text + strlen(endpoint);
    const char *colon = strrchr(endpoint, ':');
    if (!colon || strchr(colon, ']') || (rest[0] && rest[1]))
        return error_set(err, EINVAL, "write it as " SCHEME "HOST:PORT, with a port and no path");

    const int rc = destination_parse(endpoint, DESTINATION_TO_ASK, &to, err);
    if (rc < 0)
        return rc;
    proxy->port = to.port_low;
    return value_text(to.kind == DESTINATION_LOCALHOST ? "localhost"
                      : to.kind == DESTINATION_NETWORK ? address_format(&to.network, number)
                                                       : to.name,
                      &proxy->host, err);
}

static int read_url(struct reading *reading, const char *text, struct error *err)
{
    if (strchr(text, '@'))
        return error_set(err, EINVAL,
                         "members can read this file, so give the login as `user` and "
                         "`password_file`");
    if (strncasecmp(text, SCHEME, strlen(SCHEME)) != 0)
        return error_set(err, EINVAL, "cordon uses only an HTTP proxy; write " SCHEME "HOST:PORT");
    return read_endpoint(reading->context, text + strlen(SCHEME), err);
}

static int read_user(struct reading *reading, const char *text, struct error *err)
{
    if (strchr(text, ':') || !is_printable(text))
        return error_set(err, EINVAL, "a user's name has no colon and no control character");
    return value_text(text, &((struct proxy *)reading->context)->user, err);
}

static int read_password_file(struct reading *reading, const char *text, struct error *err)
{
    char path[PATH_MAX];
    const int rc = text[0] == '/' ? path_format(path, "%s", text)
                                  : path_format(path, "%s/%s", reading->base, text);

    if (rc < 0 || strstr(path, "/../") || !path_is_within(path, reading->base) ||
        !settings_names_password(path))
        return error_set(err, EINVAL,
                         "it must lie in %s, and its name must end in \"" SETTINGS_PASSWORD
                         "\", as in proxy." SETTINGS_PASSWORD "; a link to another place will do",
                         reading->base);
    return value_text(path, &((struct proxy *)reading->context)->password_file, err);
}

static int add_exception(struct proxy *proxy, const char *text, struct error *err)
{
    cleanup(buffer_free) struct buffer rule = {0};
    struct destination *to = array_push(&proxy->exceptions, &proxy->exception_count, sizeof(*to));

    /* no_proxy writes a wildcard as ".example.com". */
    buffer_printf(&rule, "%s%s", text[0] == '.' ? "*" : "", text);
    if (!to || rule.failed)
        return error_memory(err);

    const int rc = destination_parse(rule.data, DESTINATION_TO_DENY, to, err);
    if (rc == 0 && (to->protocols != (PROTOCOL_TCP | PROTOCOL_UDP) || to->port_low > 0))
        return error_set(err, EINVAL,
                         "\"%.200s\": give a name, a wildcard or a network, with no scheme or port",
                         text);
    return rc;
}

static int read_exception(struct reading *reading, const char *text, const struct origin *origin,
                          struct error *err)
{
    (void)origin;
    return add_exception(reading->context, text, err);
}

int proxy_read(struct proxy *proxy, const char *etc, const struct node *node, struct error *err)
{
    static const struct key keys[] = {
        {"url", .word = read_url, .required = SCHEME "proxy.example.com:3128"},
        {"user", .word = read_user},
        {"password_file", .word = read_password_file},
        {"except", .words = read_exception},
        {0},
    };
    const int rc = table_read(&(struct reading){.base = etc, .context = proxy}, node, keys, err);

    if (rc == 0 && !proxy->user != !proxy->password_file)
        return error_set(err, EINVAL,
                         "%s/config.yaml: proxy: `user` and `password_file` go together", etc);
    return rc;
}

void proxy_free(struct proxy *proxy)
{
    if (proxy->password)
        explicit_bzero(proxy->password, strlen(proxy->password));
    free(proxy->password);
    free(proxy->host);
    free(proxy->user);
    free(proxy->password_file);
    for (size_t i = 0; i < proxy->exception_count; i++)
        destination_free(&proxy->exceptions[i]);
    free(proxy->exceptions);
    *proxy = (struct proxy){0};
}

/* A proxy would take a name without a dot for one of its own network. */
bool proxy_excepts_name(const struct proxy *proxy, const char *name)
{
    for (size_t i = 0; i < proxy->exception_count; i++) {
        const struct destination *to = &proxy->exceptions[i];

        if (to->kind == DESTINATION_NAME ? strcmp(to->name, name) == 0
                                         : to->kind == DESTINATION_WILDCARD &&
                                               hostname_is_below(name, strlen(name), to->name))
            return true;
    }
    return !strchr(name, '.') || strcmp(name, proxy->host) == 0;
}

/* Through a proxy, a local address would lead to the proxy's own machine. */
bool proxy_excepts_address(const struct proxy *proxy, const struct address *address)
{
    for (size_t i = 0; i < proxy->exception_count; i++) {
        const struct destination *to = &proxy->exceptions[i];

        if (to->kind == DESTINATION_NETWORK &&
            address_in_network(address, &to->network, to->prefix))
            return true;
    }
    return range_of(address) == RANGE_LOCAL;
}

bool proxy_serves(const struct proxy *proxy, const char *host)
{
    char name[HOSTNAME_SIZE];
    struct address address;
    struct error ignored;

    if (!proxy->host)
        return false;
    if (address_parse(host, &address) == 0)
        return !proxy_excepts_address(proxy, &address);
    return hostname_parse(host, name, &ignored) == 0 && !proxy_excepts_name(proxy, name);
}

struct address proxy_stand_in_at(uint32_t index)
{
    return address_from_v4(&(in_addr_t){htonl(STAND_IN_FIRST + index % STAND_IN_COUNT)});
}

bool proxy_is_stand_in(const struct address *address)
{
    const struct address first = proxy_stand_in_at(0);

    return address_in_network(address, &first, 128 - (unsigned)__builtin_ctz(STAND_IN_COUNT));
}

bool proxy_is_variable(const char *name)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "all_proxy"};
    const size_t size = strcspn(name, "=");

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (size == strlen(names[i]) && strncasecmp(name, names[i], size) == 0)
            return true;
    return false;
}

static int add_variable(const char *assignment, struct strings *out)
{
    const int name_size = (int)strcspn(assignment, "=");
    const char *value = assignment + name_size + strspn(assignment + name_size, "=\"'");
    const char *scheme_end = strstr(value, "://");
    const int scheme_size = scheme_end ? (int)(scheme_end - value) + (int)strlen("://") : 0;
    const char *login_end = strrchr(value, '@');
    const char *host = login_end ? login_end + 1 : value + scheme_size;
    const int host_size = (int)strcspn(host, "/\"' \t\r");

    if (!proxy_is_variable(assignment) || host_size == 0)
        return 0;
    return strings_addf(out, "%.*s=%.*s%.*s", name_size, assignment, scheme_size, value, host_size,
                        host);
}

int proxy_find_variables(char *const *environment, struct strings *out)
{
    cleanup(proxy_wipe) struct buffer file = {0};
    int rc = 0;

    for (; rc == 0 && environment && *environment; environment++)
        rc = add_variable(*environment, out);
    file_read(AT_FDCWD, HOST_VARIABLES, PACKED_BYTES_MAX, &file);
    for (char *rest = file.data, *line; rc == 0 && (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        line += strncmp(line, "export ", strlen("export ")) == 0 ? strlen("export ") : 0;
        rc = add_variable(line, out);
    }
    return rc;
}

bool proxy_withholds(const struct proxy *proxy, const char *assignment)
{
    const char *value = strchr(assignment, '=');
    cleanup(proxy_free) struct proxy named = {0};
    struct address address;
    struct error ignored;

    if (!proxy->host || !value || !proxy_is_variable(assignment))
        return false;

    const char *scheme = strstr(value, "://");
    if (read_endpoint(&named, scheme ? scheme + strlen("://") : value + 1, &ignored) < 0 ||
        !named.host || named.port == proxy->port)
        return true;
    return address_parse(named.host, &address) == 0 ? !address_is_loopback(&address)
                                                    : strcmp(named.host, "localhost") != 0;
}

void proxy_withhold_variables(const struct proxy *proxy, struct strings *environment)
{
    size_t kept = 0;

    for (size_t i = 0; i < environment->count; i++) {
        char *assignment = take_pointer(&environment->items[i]);

        if (proxy_withholds(proxy, assignment))
            free(assignment);
        else
            environment->items[kept++] = assignment;
    }
    environment->count = kept;
}

void proxy_wipe(struct buffer *packed)
{
    if (packed->data)
        explicit_bzero(packed->data, packed->capacity);
    buffer_free(packed);
}

static int read_password(const char *path, struct buffer *out, struct error *err)
{
    cleanup_close int fd = settings_open_password(path);
    struct stat status;
    const int rc = fd < 0 ? fd : file_read_fd(fd, PASSWORD_BYTES_MAX, out);

    if (rc == -EACCES)
        return error_set(err, EACCES,
                         "cannot read the proxy's password; %s and the directories above it must "
                         "belong to root, and only root may write them",
                         path);
    if (rc < 0 || fstat(fd, &status) < 0)
        return error_code(err, rc ?: -errno, "cannot read the proxy's password from %s", path);
    if (status.st_uid != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return error_set(
            err, EPERM,
            "only root may read the proxy's password; run `chown root %s; chmod 600 %s`", path,
            path);
    if (strncmp(buffer_text(out), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buffer_consume(out, strlen(BYTE_ORDER_MARK));
    while (out->size > 0 && strchr("\r\n", out->data[out->size - 1]))
        out->data[--out->size] = '\0';
    if (out->size == 0 || strlen(out->data) != out->size || !is_printable(out->data))
        return error_set(err, EINVAL, "%s must hold the proxy's password, as one line of UTF-8",
                         path);
    return 0;
}

void proxy_add_endpoint(struct buffer *out, const char *host, uint16_t port)
{
    const bool brackets = strchr(host, ':');

    buffer_printf(out, "%s%s%s:%u", brackets ? "[" : "", host, brackets ? "]" : "", port);
}

/* One line each: the endpoint, the user, the password, and every exception. */
int proxy_pack(const struct proxy *proxy, struct buffer *out, struct error *err)
{
    cleanup(proxy_wipe) struct buffer password = {0};
    const int rc = proxy->user ? read_password(proxy->password_file, &password, err) : 0;

    if (rc < 0 || !proxy->host)
        return rc;

    proxy_add_endpoint(out, proxy->host, proxy->port);
    buffer_printf(out, "\n%s\n%s", proxy->user ?: "", buffer_text(&password));
    for (size_t i = 0; i < proxy->exception_count; i++) {
        buffer_puts(out, "\n");
        destination_format(&proxy->exceptions[i], DESTINATION_TO_DENY, out);
    }
    return out->failed ? error_memory(err) : 0;
}

int proxy_pack_file(const struct proxy *proxy, struct error *err)
{
    cleanup(proxy_wipe) struct buffer packed = {0};
    const int rc = proxy_pack(proxy, &packed, err);
    const int fd = rc ?: file_in_memory(buffer_text(&packed), packed.size);

    return rc == 0 && fd < 0 ? error_code(err, fd, "cannot pass on the proxy's settings") : fd;
}

int proxy_unpack(const char *text, struct proxy *out, struct error *err)
{
    cleanup(proxy_wipe) struct buffer copy = {0};

    if (!text[0])
        return 0;
    buffer_puts(&copy, text);

    char *rest = copy.data;
    const char *endpoint = strsep(&rest, "\n");
    const char *user = strsep(&rest, "\n");
    const char *password = strsep(&rest, "\n");
    if (!password)
        return error_set(err, EPROTO, "cannot read the proxy's settings");
    if (user[0] && (!(out->user = strdup(user)) || !(out->password = strdup(password))))
        return error_memory(err);

    int rc = read_endpoint(out, endpoint, err);
    while (rc == 0 && rest)
        rc = add_exception(out, strsep(&rest, "\n"), err);
    return rc;
}

int proxy_unpack_file(int fd, struct proxy *out, struct error *err)
{
    cleanup(proxy_wipe) struct buffer packed = {0};
    const int rc = file_read_fd(fd, PACKED_BYTES_MAX, &packed);

    return rc < 0 ? error_code(err, rc, "cannot read the proxy's settings")
                  : proxy_unpack(buffer_text(&packed), out, err);
}
