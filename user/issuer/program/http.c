#include "issuer/program/http.h"

#include "base/address.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "credential/redact.h"
#include "proxy/url.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    REPLY_BYTES_MAX = 256 << 10,
    CONNECT_SECONDS = 10,
    BRIEF_PAUSE_SECONDS = 5,    /* a pause up to this long is waited out */
    UNNAMED_PAUSE_SECONDS = 60, /* GitHub's advice for a limit that names no time */
    STATUS_FORBIDDEN = 403,
    STATUS_TOO_MANY = 429,
};

struct transfer {
    CURL *curl;
    int roots;
    struct curl_slist *headers;
    struct buffer url;
    char *json;
    struct buffer body;
    struct proxy proxy;
};

static void transfer_free(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->url);
    buffer_free(&transfer->body);
    free(transfer->json);
    proxy_free(&transfer->proxy);
    closep(&transfer->roots);
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct buffer *body = context;

    buffer_add(body, data, size * count);
    return body->failed || body->size > REPLY_BYTES_MAX ? 0 : size * count;
}

/* The policy's reader has checked the URL; this checks where it really leads. */
static curl_socket_t open_loopback(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    const void *raw = &to->addr;
    struct address address;

    (void)context;
    (void)purpose;
    if (to->family == AF_INET)
        address = address_from_v4(&((const struct sockaddr_in *)raw)->sin_addr);
    else
        memcpy(&address, (const char *)raw + offsetof(struct sockaddr_in6, sin6_addr),
               sizeof(address));
    return address_is_loopback(&address) ? socket(to->family, to->socktype, to->protocol)
                                         : CURL_SOCKET_BAD;
}

static bool add_header(struct transfer *transfer, const char *name, const char *prefix,
                       const char *value)
{
    cleanup(buffer_free) struct buffer line = {0};

    if (!value)
        return true;
    buffer_printf(&line, "%s: %s%s", name, prefix, value);

    struct curl_slist *longer = line.failed || strpbrk(value, "\r\n")
                                    ? NULL
                                    : curl_slist_append(transfer->headers, line.data);
    transfer->headers = longer ?: transfer->headers;
    return longer;
}

static bool compose(struct transfer *transfer, const struct http_request *request)
{
    const bool slash = request->path && request->url[strlen(request->url) - 1] != '/';
    bool good = add_header(transfer, "Authorization", "Bearer ", request->bearer);

    buffer_printf(&transfer->url, "%s%s%s", request->url, slash ? "/" : "", request->path ?: "");
    for (size_t i = 0; i < ARRAY_SIZE(request->headers); i++)
        good &= add_header(transfer, request->headers[i][0], "", request->headers[i][1]);
    if (request->json) {
        transfer->json = json_dumps(request->json, JSON_COMPACT);
        good &= transfer->json && add_header(transfer, "Content-Type", "", "application/json");
    }
    return good && !transfer->url.failed;
}

/* Only the roots that were handed over count, whatever libcurl was built to look for. Its GnuTLS
 * build takes them only as a file. */
static bool secure(struct transfer *transfer, const struct call *call, const char *url)
{
    const char *pem = text_at(call->question, "roots") ?: "";
    CURL *curl = transfer->curl;
    char path[PATH_MAX];

    if (strncasecmp(url, "http://", strlen("http://")) == 0)
        return !curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_loopback);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    transfer->roots = file_in_memory(pem, strlen(pem));
    return transfer->roots >= 0 && path_format(path, "/proc/self/fd/%d", transfer->roots) == 0 &&
           !curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https") &&
           !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           !curl_easy_setopt(curl, CURLOPT_CAINFO, path);
}

static bool prepare(struct transfer *transfer, const struct call *call,
                    const struct http_request *request)
{
    CURL *curl = transfer->curl = curl_easy_init();

    if (!curl || !request->url || !compose(transfer, request))
        return false;

    const char *body = transfer->json ?: request->form;
    cleanup(proxy_wipe) struct buffer proxy = {0};
    proxy_url_for(&transfer->proxy, request->url, &proxy);
    return secure(transfer, call, request->url) &&
           !curl_easy_setopt(curl, CURLOPT_URL, transfer->url.data) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers) &&
           !curl_easy_setopt(curl, CURLOPT_USERAGENT, "cordon") &&
           !curl_easy_setopt(curl, CURLOPT_USERNAME, request->user) &&
           !curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password) &&
           !curl_easy_setopt(curl, CURLOPT_PROXY, buffer_text(&proxy)) &&
           !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->body) &&
           (!body || !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body));
}

static int explain_failure(const struct transfer *transfer, CURLcode code, struct error *err)
{
    const char *url = transfer->url.data;
    long status = 0;
    long cause = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_HTTP_CONNECTCODE, &status);
    curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &cause);

    const int rc = proxy_url_blame(&transfer->proxy, url, status, cause, err);
    return rc < 0 ? error_wrap(err, rc, "%s", url)
                  : error_set(err, EAGAIN, "%s: %s", url, curl_easy_strerror(code));
}

static int perform(struct transfer *transfer, const struct call *call, struct http_reply *reply,
                   struct error *err)
{
    const uint64_t now = clock_boot();
    const uint64_t left = call->deadline > now ? call->deadline - now : 0;
    const char *url = transfer->url.data;

    http_reply_free(reply);
    buffer_free(&transfer->body);
    curl_easy_setopt(transfer->curl, CURLOPT_TIMEOUT_MS, (long)(left / NS_PER_MS) + 1);

    const CURLcode code = curl_easy_perform(transfer->curl);
    if (code == CURLE_WRITE_ERROR)
        return error_set(err, EFBIG, "%s answered with more than %d KiB, which is the limit", url,
                         REPLY_BYTES_MAX >> 10);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, EPERM,
                         "%s: its certificate is not trusted, or is for another name; a private CA "
                         "goes under ca_files in config.yaml",
                         url);
    if (code != CURLE_OK)
        return explain_failure(transfer, code, err);
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->json = json_loadb(buffer_text(&transfer->body), transfer->body.size, 0, NULL);
    return 0;
}

static const char *find_header(CURL *curl, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                   : NULL;
}

/* The seconds that the server asks us to wait before a retry, or 0. */
static int64_t find_pause(CURL *curl, long status)
{
    const char *reset = NULL;
    curl_off_t after = 0;

    if (status < STATUS_FORBIDDEN)
        return 0;
    if (curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &after) == CURLE_OK && after > 0)
        return after;
    if (status != STATUS_FORBIDDEN && status != STATUS_TOO_MANY)
        return 0;
    if (strcmp(find_header(curl, "x-ratelimit-remaining") ?: "", "0") == 0)
        reset = find_header(curl, "x-ratelimit-reset");
    if (reset)
        return MAX(MAX(strtoll(reset, NULL, 10), 0) - time(NULL), 1);
    return status == STATUS_TOO_MANY ? UNNAMED_PAUSE_SECONDS : 0;
}

static int explain(const struct transfer *transfer, const struct http_request *request,
                   const struct http_reply *reply, int64_t pause, struct error *err)
{
    const char *const secrets[] = {request->bearer ?: "", request->password ?: "",
                                   request->secret ?: "", NULL};
    /* As OAuth, GitHub and Vault give their reasons. */
    const char *const reasons[] = {
        text_at(reply->json, "error"),
        text_at(reply->json, "error_description"),
        text_at(reply->json, "message"),
        json_string_value(json_array_get(json_object_get(reply->json, "errors"), 0)),
    };
    cleanup(buffer_free) struct buffer text = {0};

    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        if (reasons[i]) {
            buffer_puts(&text, ":");
            redact_add(&text, reasons[i], secrets);
        }
    }
    if (reply->status / 100 == 3)
        buffer_puts(&text, "; cordon follows no redirect, so name the final address in \"url\"");
    if (pause > 0)
        buffer_printf(&text, "; it asks for a pause of %lld s", (long long)pause);
    return error_set(err, pause > 0 || reply->status / 100 == 5 ? EAGAIN : EPERM,
                     "%s answered %ld%s", transfer->url.data, reply->status, buffer_text(&text));
}

int http_send(struct call *call, const struct http_request *request, struct http_reply *reply,
              struct error *err)
{
    cleanup(transfer_free) struct transfer transfer = {.roots = -1};

    if (proxy_unpack(text_at(call->question, "proxy") ?: "", &transfer.proxy, err) < 0)
        return -EPROTO;
    if (!prepare(&transfer, call, request))
        return error_set(err, EINVAL, "cannot put the request to its issuer together");

    int rc = perform(&transfer, call, reply, err);
    int64_t pause = rc < 0 ? 0 : find_pause(transfer.curl, reply->status);
    if (pause > 0 && pause <= BRIEF_PAUSE_SECONDS) {
        sleep((unsigned)pause);
        rc = perform(&transfer, call, reply, err);
        pause = rc < 0 ? 0 : find_pause(transfer.curl, reply->status);
    }
    if (rc < 0 || reply->status / 100 == 2)
        return rc;
    return call_answer(call, "pause", json_integer(pause), err)
               ?: explain(&transfer, request, reply, pause, err);
}

void http_reply_free(struct http_reply *reply)
{
    json_decref(reply->json);
    *reply = (struct http_reply){0};
}

void http_add_encoded(struct buffer *out, const char *text)
{
    char *encoded = curl_easy_escape(NULL, text, 0);

    out->failed |= !encoded;
    buffer_puts(out, encoded ?: "");
    curl_free(encoded);
}

void http_add_field(struct buffer *form, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(form, "%s%s=", form->size > 0 ? "&" : "", name);
    http_add_encoded(form, value);
}
