#include "sink/program/post.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "config/config.h"
#include "proxy/url.h"
#include "sink/program/entries.h"
#include "sink/program/link.h"

#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define OTLP_HEAD                                                                                  \
    "{\"resourceLogs\":[{\"resource\":{\"attributes\":["                                           \
    "{\"key\":\"service.name\",\"value\":{\"stringValue\":\"cordon\"}},"                           \
    "{\"key\":\"host.name\",\"value\":{\"stringValue\":%s}}]},"                                    \
    "\"scopeLogs\":[{\"scope\":{\"name\":\"cordon\"},\"logRecords\":["
#define OTLP_TAIL "]}]}]}"

enum {
    FILE_BYTES_MAX = 4 << 20,
    BATCH_BYTES = 512 << 10, /* Splunk Cloud takes a million */
    REPLY_BYTES_MAX = 64 << 10,
    TRIES = 4,
    PAUSE_SECONDS_MAX = 300,
    GATHER_MS = 20, /* a batch goes out once no more has come for this long */
};

static int read_file(const char *path, struct buffer *out, struct error *err)
{
    const int rc = file_read(AT_FDCWD, path, FILE_BYTES_MAX, out);

    return rc < 0 ? error_code(err, rc, "cannot read %s", path) : 0;
}

/* This build of libcurl takes certificates only as files, and will open them without root. */
static int lend(struct post *post, CURLoption option, const struct buffer *pem, struct error *err)
{
    const int fd = file_in_memory(buffer_text(pem), pem->size);
    char path[PATH_MAX];

    if (fd < 0 || path_format(path, "/proc/self/fd/%d", fd) < 0 ||
        curl_easy_setopt(post->curl, option, path) != CURLE_OK)
        return error_set(err, EINVAL, "cannot set up TLS");
    return 0;
}

static int lend_file(struct post *post, CURLoption option, const char *path, struct error *err)
{
    cleanup(buffer_free) struct buffer pem = {0};

    return path[0] ? read_file(path, &pem, err) ?: lend(post, option, &pem, err) : 0;
}

static int set_up_tls(struct post *post, const struct post_files *files, struct error *err)
{
    cleanup(buffer_free) struct buffer roots = {0};
    int rc =
        files->ca[0] ? read_file(files->ca, &roots, err) : config_read_system_roots(&roots, err);

    curl_easy_setopt(post->curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(post->curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    rc = rc ?: lend(post, CURLOPT_CAINFO, &roots, err);
    rc = rc ?: lend_file(post, CURLOPT_SSLCERT, files->certificate, err);
    return rc ?: lend_file(post, CURLOPT_SSLKEY, files->key, err);
}

static int add_header(struct post *post, const char *line, struct error *err)
{
    struct curl_slist *longer = curl_slist_append(post->headers, line);

    post->headers = longer ?: post->headers;
    return longer ? 0 : error_memory(err);
}

/* The lines of a file that are not blank, without the space round them. */
static int read_lines(const char *path, struct strings *lines, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    char *rest = NULL;
    int rc = path[0] ? read_file(path, &text, err) : 0;

    if (strncmp(buffer_text(&text), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buffer_consume(&text, strlen(BYTE_ORDER_MARK));
    if (strlen(buffer_text(&text)) != text.size)
        return error_set(err, EILSEQ, "%s is not UTF-8; save it as that", path);
    for (char *line = text.size ? strtok_r(text.data, "\r\n", &rest) : NULL; rc == 0 && line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        line += strspn(line, BLANKS);
        for (size_t size = strlen(line); size > 0 && strchr(BLANKS, line[size - 1]); size--)
            line[size - 1] = '\0';
        if (*line && strings_add(lines, line) < 0)
            rc = error_memory(err);
    }
    return rc;
}

static int add_token(struct post *post, const char *path, struct error *err)
{
    cleanup(strings_wipe) struct strings lines = {0};
    cleanup(buffer_free) struct buffer header = {0};
    const int rc = read_lines(path, &lines, err);

    if (rc < 0 || !path[0])
        return rc;
    if (lines.count != 1 || strpbrk(lines.items[0], BLANKS))
        return error_set(err, EINVAL, "%s must hold the token alone, on one line", path);
    buffer_printf(&header, "Authorization: %s %s", post->otlp ? "Bearer" : "Splunk",
                  lines.items[0]);
    return add_header(post, buffer_text(&header), err);
}

static int add_headers(struct post *post, const char *path, struct error *err)
{
    cleanup(strings_wipe) struct strings lines = {0};
    int rc = read_lines(path, &lines, err);

    for (size_t i = 0; rc == 0 && i < lines.count; i++) {
        const char *line = lines.items[i];
        const size_t name_size = strcspn(line, ":= \t");

        if (line[0] == '#')
            continue;
        if (name_size == 0 || line[name_size] != ':')
            return error_set(err, EINVAL, "%s: write each header as `Name: value`", path);
        rc = add_header(post, line, err);
    }
    return rc;
}

static size_t on_reply(char *data, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;

    if (reply->size < REPLY_BYTES_MAX)
        buffer_add(reply, data, size * count);
    return size * count;
}

int post_open(struct post *post, const char *url, const struct post_files *files, struct error *err)
{
    CURL *curl = post->curl = curl_easy_init();
    cleanup(proxy_wipe) struct buffer proxy = {0};

    post->url = url;
    proxy_url_for(post->proxy, url, &proxy);
    if (!curl || proxy.failed)
        return error_memory(err);

    int rc = strncasecmp(url, "https:", strlen("https:")) == 0 ? set_up_tls(post, files, err) : 0;
    rc = rc ?: add_header(post, "Content-Type: application/json", err);
    rc = rc ?: add_token(post, files->token, err);
    rc = rc ?: add_headers(post, files->headers, err);
    if (rc == 0 && (curl_easy_setopt(curl, CURLOPT_URL, url) ||
                    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, post->headers) ||
                    curl_easy_setopt(curl, CURLOPT_USERAGENT, "cordon") ||
                    curl_easy_setopt(curl, CURLOPT_PROXY, buffer_text(&proxy)) ||
                    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
                    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)LINK_PATIENCE_MS) ||
                    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply) ||
                    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &post->reply)))
        return error_set(err, EINVAL, "cannot put the request together");
    return rc;
}

/* Splunk gives its reason as "text", and OTLP as "message". */
static int refuse(const json_t *reply, long status, struct error *err)
{
    cleanup(buffer_free) struct buffer reason = {0};

    text_add_printable(&reason, json_string_value(json_object_get(reply, "text"))
                                    ?: json_string_value(json_object_get(reply, "message")) ?: "");
    return error_set(err, EIO, "the server answered %ld%s%.200s", status, reason.size ? ": " : "",
                     buffer_text(&reason));
}

static int judge_reply(struct post *post, long status, struct error *err)
{
    cleanup(json_decrefp) json_t *reply =
        json_loadb(buffer_text(&post->reply), post->reply.size, 0, NULL);
    const json_t *code = json_object_get(reply, "code");
    const json_t *rejected =
        json_object_get(json_object_get(reply, "partialSuccess"), "rejectedLogRecords");

    if (status / 100 != 2)
        return refuse(reply, status, err);
    /* Any page on a server can answer 200, and the lines would then be lost. */
    if (!post->otlp && (!json_is_integer(code) || json_integer_value(code) != 0))
        return error_set(err, EPROTO, "that is no event collector: its answer lacks \"code\": 0");
    if (post->otlp && post->reply.size > 0 && !json_is_object(reply))
        return error_set(err, EPROTO, "that is no OTLP collector: its answer is not JSON");
    post->rejected += json_is_string(rejected)
                          ? strtol(json_string_value(rejected), NULL, 10) & INT_MAX
                          : json_integer_value(rejected) & INT_MAX;
    return 0;
}

/* The seconds to wait before another try, or 0 for a status after which OTLP allows none. */
static unsigned pause_after(CURL *curl, long status, int tries)
{
    curl_off_t asked = 0;

    if (tries >= TRIES || (status != 429 && status != 502 && status != 503 && status != 504))
        return 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
    return asked <= 0                  ? 1U << (tries - 1)
           : asked > PAUSE_SECONDS_MAX ? PAUSE_SECONDS_MAX
                                       : (unsigned)asked;
}

static int blame_proxy(const struct post *post, struct error *err)
{
    long status = 0;
    long cause = 0;

    curl_easy_getinfo(post->curl, CURLINFO_HTTP_CONNECTCODE, &status);
    curl_easy_getinfo(post->curl, CURLINFO_OS_ERRNO, &cause);
    return proxy_url_blame(post->proxy, post->url, status, cause, err);
}

static int send_body(struct post *post, const struct buffer *body, struct error *err)
{
    char reason[CURL_ERROR_SIZE] = "";
    long status = 0;

    curl_easy_setopt(post->curl, CURLOPT_POSTFIELDSIZE, (long)body->size);
    curl_easy_setopt(post->curl, CURLOPT_POSTFIELDS, body->data);
    for (int tries = 1;; tries++) {
        buffer_free(&post->reply);
        curl_easy_setopt(post->curl, CURLOPT_ERRORBUFFER, reason);

        const CURLcode code = curl_easy_perform(post->curl);
        curl_easy_setopt(post->curl, CURLOPT_ERRORBUFFER, NULL);
        if (code != CURLE_OK)
            return blame_proxy(post, err)
                       ?: error_set(err, EIO, "%s", reason[0] ? reason : curl_easy_strerror(code));
        curl_easy_getinfo(post->curl, CURLINFO_RESPONSE_CODE, &status);

        const unsigned pause = pause_after(post->curl, status, tries);
        if (pause == 0)
            return status == 413 ? error_set(err, EMSGSIZE, "the server answered 413: too large")
                                 : judge_reply(post, status, err);
        sleep(pause);
    }
}

static void add_otlp_head(struct buffer *body)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, sizeof(name) - 1);

    cleanup(json_decrefp) json_t *value = json_string(name) ?: json_string("");
    cleanup_free char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    body->failed |= !quoted;
    buffer_printf(body, OTLP_HEAD, quoted ?: "");
}

/* Puts whole entries from `input` in a body, until that has `limit` bytes. Returns their number. */
static size_t fill(const struct post *post, const struct buffer *input, size_t limit, size_t *taken,
                   struct buffer *body)
{
    struct entry entry;
    size_t count = 0;

    if (post->otlp)
        add_otlp_head(body);
    for (size_t at = 0; entries_next(input, &at, &entry); *taken = at) {
        if (count > 0 && body->size + entry.size > limit)
            break;
        buffer_puts(body, post->otlp && count > 0 ? "," : "");
        buffer_add(body, entry.data, entry.size);
        count++;
    }
    buffer_puts(body, post->otlp ? OTLP_TAIL : "");
    return count;
}

/* Sends every whole entry. A server that finds a batch too large gets smaller ones. */
static int send_entries(struct post *post, struct buffer *input, size_t *limit, struct error *err)
{
    for (;;) {
        cleanup(buffer_free) struct buffer body = {0};
        size_t taken = 0;
        const size_t count = fill(post, input, *limit, &taken, &body);

        if (input->failed || body.failed)
            return error_memory(err);
        if (count == 0)
            return 0;

        const int rc = send_body(post, &body, err);
        if (rc == -EMSGSIZE && count > 1)
            *limit = body.size / 2;
        else if (rc < 0)
            return rc;
        else
            buffer_consume(input, taken);
    }
}

int post_carry(struct post *post, struct error *err)
{
    cleanup(buffer_free) struct buffer input = {0};
    size_t limit = BATCH_BYTES;
    char chunk[65536];
    int rc = 0;

    for (ssize_t size = 1; rc == 0 && size > 0;) {
        size = read(STDIN_FILENO, chunk, sizeof(chunk));
        if (size < 0)
            return error_errno(err, "cannot read");
        buffer_add(&input, chunk, (size_t)size);
        if (size == 0 || input.size >= BATCH_BYTES ||
            poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, GATHER_MS) == 0)
            rc = send_entries(post, &input, &limit, err);
    }
    return rc;
}

void post_close(struct post *post)
{
    curl_easy_cleanup(post->curl);
    curl_slist_free_all(post->headers);
    buffer_free(&post->reply);
}
