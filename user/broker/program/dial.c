#include "broker/program/dial.h"

#include "base/cleanup.h"
#include "broker/program/inside.h"
#include "proxy/connect.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <string.h>

enum {
    CONNECT_SECONDS = 30
};

struct dialling {
    struct link *link;
    struct message_report *report;
    struct message_ruling *ruling; /* the last refusal of an address */
    char error[CURL_ERROR_SIZE];
    struct curl_slist *inside; /* the host's addresses as a container sees them, or NULL */
};

static curl_socket_t on_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    struct dialling *dialling = context;
    struct address *address = &dialling->report->address;
    const char *name = (const char *)to + offsetof(struct curl_sockaddr, addr);

    (void)purpose;
    if (to->family == AF_INET)
        *address = address_from_v4(name + offsetof(struct sockaddr_in, sin_addr));
    else if (to->family == AF_INET6)
        memcpy(address, name + offsetof(struct sockaddr_in6, sin6_addr), sizeof(*address));
    else
        return CURL_SOCKET_BAD;

    const struct message_ruling ruling = link_ask(dialling->link, MESSAGE_ASK, dialling->report);
    if (!ruling.refusal && dialling->inside)
        return inside_socket(dialling->link, dialling->report, to->family, to->socktype);
    if (!ruling.refusal)
        return socket(to->family, to->socktype, to->protocol);
    *dialling->ruling = ruling;
    return CURL_SOCKET_BAD;
}

static bool look_up_inside(struct dialling *dialling)
{
    const struct route *route = &dialling->link->plan->routes[dialling->report->route];
    cleanup(buffer_free) struct buffer addresses = {0};
    cleanup(buffer_free) struct buffer entry = {0};
    const char *why;
    const int found = inside_look_up(dialling->link, dialling->report, &addresses, &why);

    if (found < 0)
        snprintf(dialling->error, sizeof(dialling->error), "%s", why);
    if (found <= 0)
        return found == 0;
    buffer_printf(&entry, "%s:%u:%s", route->host, route->port, addresses.data);
    dialling->inside = entry.failed ? NULL : curl_slist_append(NULL, entry.data);
    return dialling->inside != NULL;
}

/* The scheme is http, so that libcurl starts no TLS. It sends no request either. */
static CURLcode configure(CURL *easy, struct dialling *dialling)
{
    const struct route *route = &dialling->link->plan->routes[dialling->report->route];
    char url[sizeof("http://:65535/") + 256];

    snprintf(url, sizeof(url), "http://%s:%u/", route->host, route->port);

    CURLcode rc = curl_easy_setopt(easy, CURLOPT_URL, url);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_PROXY, "");
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_RESOLVE, dialling->inside);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_socket);
    rc = rc ?: curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, dialling);
    return rc ?: curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, dialling->error);
}

/* Returns a copy of libcurl's socket, or -1. */
static int take_socket(CURL *easy, struct address *peer)
{
    curl_socket_t fd = CURL_SOCKET_BAD;
    const char *address = NULL;

    if (curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &fd) ||
        curl_easy_getinfo(easy, CURLINFO_PRIMARY_IP, &address) ||
        address_parse(address ?: "", peer) < 0)
        return -1;
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Only the proxy learns the address of a name, so the supervisor is asked about a stand-in. */
static int dial_by_proxy(struct link *link, const struct route *route,
                         struct message_report *report, struct message_ruling *ruling)
{
    struct proxy_failure failure;
    struct error cause;

    if (address_parse(route->host, &report->address) < 0)
        report->address = proxy_stand_in_at(0);
    *ruling = link_ask(link, MESSAGE_ASK, report);

    const int fd =
        ruling->refusal ? -1 : proxy_connect(&link->proxy, route->host, route->port, &failure);
    if (fd < 0 && !ruling->refusal) {
        proxy_explain(&link->proxy, failure, &cause);
        *ruling = link_refusal(REFUSAL_UPSTREAM, cause.text);
    }
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_NONBLOCK); /* as libcurl's are */
    return fd;
}

static int dial_directly(struct link *link, struct message_report *report,
                         struct message_ruling *ruling)
{
    struct dialling dialling = {link, report, ruling, "cannot connect", NULL};
    CURL *easy = curl_easy_init();

    *ruling = (struct message_ruling){.denial = MESSAGE_NONE};

    const bool connected = easy && look_up_inside(&dialling) && !configure(easy, &dialling) &&
                           !curl_easy_perform(easy);
    const int fd = connected ? take_socket(easy, &report->address) : -1;
    curl_easy_cleanup(easy);
    curl_slist_free_all(dialling.inside);
    if (fd < 0 && !ruling->refusal)
        *ruling = link_refusal(REFUSAL_UPSTREAM, dialling.error);
    return fd;
}

int dial(struct link *link, struct message_report *report, struct message_ruling *ruling)
{
    const struct route *route = &link->plan->routes[report->route];

    return proxy_serves(&link->proxy, route->host) ? dial_by_proxy(link, route, report, ruling)
                                                   : dial_directly(link, report, ruling);
}
