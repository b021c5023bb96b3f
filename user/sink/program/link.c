#include "sink/program/link.h"

#include "base/address.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "config/config.h"
#include "proxy/connect.h"

#include <netdb.h>
#include <string.h>

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static int tls_fail(struct error *err, int code, const char *what)
{
    return error_set(err, EPROTO, "%s: %s", what, gnutls_strerror(code));
}

static int load_roots(struct link *link, const char *ca, struct error *err)
{
    cleanup(buffer_free) struct buffer pem = {0};
    int rc = ca[0] ? 0 : config_read_system_roots(&pem, err);

    if (rc < 0)
        return rc;
    const gnutls_datum_t roots = {(unsigned char *)pem.data, (unsigned)pem.size};
    rc = ca[0] ? gnutls_certificate_set_x509_trust_file(link->credentials, ca, GNUTLS_X509_FMT_PEM)
               : gnutls_certificate_set_x509_trust_mem(link->credentials, &roots,
                                                       GNUTLS_X509_FMT_PEM);
    if (rc <= 0)
        return error_set(err, EINVAL, "cannot read a PEM certificate from %s; see to ca_file",
                         ca[0] ? ca : "the system's roots");
    return 0;
}

int link_load_keys(struct link *link, const char *ca, const char *certificate, const char *key,
                   struct error *err)
{
    if (gnutls_certificate_allocate_credentials(&link->credentials) < 0)
        return error_memory(err);

    const int rc = certificate[0] ? gnutls_certificate_set_x509_key_file(
                                        link->credentials, certificate, key, GNUTLS_X509_FMT_PEM)
                                  : 0;
    return rc < 0 ? tls_fail(err, rc, "cert_file and key_file") : load_roots(link, ca, err);
}

static int set_patience(int fd)
{
    const struct timeval patience = {.tv_sec = LINK_PATIENCE_MS / 1000};

    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience))
               ?: setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

static int connect_to(const struct addrinfo *address)
{
    cleanup_close int fd = socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC, 0);

    if (fd < 0 || set_patience(fd) < 0 || connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : -errno;
    return take_fd(&fd);
}

static int refuse_certificate(const struct link *link, struct error *err)
{
    gnutls_datum_t why = {0};

    gnutls_certificate_verification_status_print(gnutls_session_get_verify_cert_status(link->tls),
                                                 GNUTLS_CRT_X509, &why, 0);
    error_set(err, EPROTO, "refused the server's certificate: %s",
              why.data ? (const char *)why.data : "");
    gnutls_free(why.data);
    return -EPROTO;
}

static int shake_hands(struct link *link, const char *host, struct error *err)
{
    struct address address;
    int rc = gnutls_init(&link->tls, GNUTLS_CLIENT);

    rc = rc ?: gnutls_priority_set_direct(link->tls, PRIORITIES, NULL);
    rc = rc ?: gnutls_credentials_set(link->tls, GNUTLS_CRD_CERTIFICATE, link->credentials);
    if (rc == 0 && address_parse(host, &address) < 0)
        rc = gnutls_server_name_set(link->tls, GNUTLS_NAME_DNS, host, strlen(host));
    if (rc < 0)
        return tls_fail(err, rc, "cannot set up TLS");
    gnutls_session_set_verify_cert(link->tls, host, 0);
    gnutls_transport_set_int(link->tls, link->fd);
    gnutls_handshake_set_timeout(link->tls, LINK_PATIENCE_MS);
    rc = gnutls_handshake(link->tls);
    if (rc == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return refuse_certificate(link, err);
    return rc < 0 ? tls_fail(err, rc, "the TLS handshake failed") : 0;
}

static int connect_by_proxy(struct link *link, const char *host, const char *port,
                            struct error *err)
{
    struct proxy_failure failure;

    link->fd = proxy_connect(link->proxy, host, (uint16_t)strtoul(port, NULL, 10), &failure);
    if (link->fd < 0)
        return proxy_explain(link->proxy, failure, err);
    return set_patience(link->fd) < 0 ? error_errno(err, "cannot connect") : 0;
}

static int connect_directly(struct link *link, const char *host, const char *port, int type,
                            struct error *err)
{
    struct addrinfo *found = NULL;
    const int rc = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = type}, &found);

    if (rc != 0)
        return error_set(err, EHOSTUNREACH, "cannot look up the name: %s", gai_strerror(rc));
    for (const struct addrinfo *next = found; next && link->fd < 0; next = next->ai_next)
        link->fd = connect_to(next);
    freeaddrinfo(found);
    return link->fd < 0 ? error_code(err, link->fd, "cannot connect") : 0;
}

int link_open(struct link *link, const char *host, const char *port, int type, struct error *err)
{
    const int rc = type == SOCK_STREAM && proxy_serves(link->proxy, host)
                       ? connect_by_proxy(link, host, port, err)
                       : connect_directly(link, host, port, type, err);

    return rc == 0 && link->credentials ? shake_hands(link, host, err) : rc;
}

int link_send(struct link *link, const char *data, size_t size, struct error *err)
{
    while (size > 0) {
        const ssize_t sent =
            link->tls ? gnutls_record_send(link->tls, data, size) : send(link->fd, data, size, 0);

        if (sent < 0 && errno == EAGAIN)
            return error_set(err, ETIMEDOUT, "the server does not read");
        if (sent < 0)
            return link->tls ? tls_fail(err, (int)sent, "cannot send")
                             : error_errno(err, "cannot send");
        data += sent;
        size -= (size_t)sent;
    }
    return 0;
}

/* Returns 1 at the stream's end. Syslog has no answers, but TLS has tickets and alerts. */
static int receive(struct link *link, struct error *err)
{
    char ignored[4096];
    const ssize_t got = link->tls ? gnutls_record_recv(link->tls, ignored, sizeof(ignored))
                                  : recv(link->fd, ignored, sizeof(ignored), 0);

    if (got >= 0)
        return got == 0;
    if (!link->tls)
        return errno == EAGAIN ? 0 : error_errno(err, "cannot send");
    if (got == GNUTLS_E_PREMATURE_TERMINATION)
        return 1;
    return gnutls_error_is_fatal((int)got) ? tls_fail(err, (int)got, "the connection broke") : 0;
}

int link_check(struct link *link, struct error *err)
{
    const int rc = receive(link, err);

    return rc == 1 ? error_set(err, ECONNRESET, "the server closed the connection") : rc;
}

int link_finish(struct link *link, struct error *err)
{
    const uint64_t deadline = clock_boot() + LINK_PATIENCE_MS * NS_PER_MS;
    int rc = link->tls ? gnutls_bye(link->tls, GNUTLS_SHUT_WR) : 0;

    if (rc < 0)
        return tls_fail(err, rc, "cannot end the connection");
    /* The server may have answered the end of TLS already. */
    if (shutdown(link->fd, SHUT_WR) < 0 && !link->tls)
        return error_errno(err, "cannot end the connection");
    while (rc == 0 && clock_boot() < deadline)
        rc = receive(link, err);
    if (rc == 0)
        return error_set(err, ETIMEDOUT, "the server does not read");
    return rc < 0 ? rc : 0;
}

void link_close(struct link *link)
{
    if (link->tls)
        gnutls_deinit(link->tls);
    if (link->credentials)
        gnutls_certificate_free_credentials(link->credentials);
    closep(&link->fd);
}
