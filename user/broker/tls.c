#include "broker/tls.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <gnutls/x509.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    BATCH_SIZE = 128 * 1024,
    HANDSHAKE_SECONDS = 30,
    /* A client may open a connection long before it needs it. */
    CLIENT_HANDSHAKE_SECONDS = 900,
    FINISH_SECONDS = 2,
};

/* The quickest cipher first. Some hosts still know only CBC. */
#define PRIORITIES                                                                                 \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-"  \
    "POLY1305"
#define AS_SERVER PRIORITIES ":%SERVER_PRECEDENCE"
#define AS_CLIENT PRIORITIES ":+AES-128-CBC:+AES-256-CBC"

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

int tls_set_up(struct tls_setup *setup, const char *certificate, const char *key, struct error *err)
{
    const gnutls_datum_t pem[] = {datum_of(certificate), datum_of(key)};
    int rc = gnutls_certificate_allocate_credentials(&setup->identity);

    rc = rc ?: gnutls_certificate_allocate_credentials(&setup->roots);
    rc = rc ?: gnutls_priority_init(&setup->as_server, AS_SERVER, NULL);
    rc = rc ?: gnutls_priority_init(&setup->as_client, AS_CLIENT, NULL);
    rc = rc
             ?: gnutls_certificate_set_x509_key_mem(setup->identity, &pem[0], &pem[1],
                                                    GNUTLS_X509_FMT_PEM);
    return rc < 0 ? error_set(err, EINVAL, "cannot set up TLS: %s", gnutls_strerror(rc)) : 0;
}

/* One at a time, since GnuTLS drops a whole list for one certificate that it cannot read. */
void tls_trust(struct tls_setup *setup, const struct buffer *roots)
{
    static const char last_line[] = "-----END CERTIFICATE-----";
    const char *at = buffer_text(roots);

    for (const char *end; (end = strstr(at, last_line)); at = end) {
        end += strlen(last_line);

        const gnutls_datum_t one = {(unsigned char *)at, (unsigned)(end - at)};
        gnutls_certificate_set_x509_trust_mem(setup->roots, &one, GNUTLS_X509_FMT_PEM);
    }
}

static ssize_t pull(void *context, void *out, size_t room)
{
    struct tls *tls = context;

    if (tls->raw_at == tls->raw_end) {
        const ssize_t size = recv(tls->fd, tls->raw, BATCH_SIZE, MSG_DONTWAIT);

        tls->starved = size < 0 && errno == EAGAIN;
        if (size <= 0)
            return size;
        tls->raw_at = 0;
        tls->raw_end = (size_t)size;
    }

    const size_t size = MIN(room, tls->raw_end - tls->raw_at);
    memcpy(out, tls->raw + tls->raw_at, size);
    tls->raw_at += size;
    return (ssize_t)size;
}

static ssize_t push(void *context, const void *data, size_t size)
{
    struct tls *tls = context;

    if (!tls->broken)
        buffer_add(&tls->unsent, data, size);
    tls->broken |= tls->unsent.failed;
    return (ssize_t)size;
}

bool tls_has_unsent(const struct tls *tls)
{
    return !tls->broken && tls->unsent.size > 0;
}

bool tls_has_room(const struct tls *tls)
{
    return tls->broken || tls->unsent.size < BATCH_SIZE;
}

bool tls_flush(struct tls *tls)
{
    if (!tls_has_unsent(tls))
        return false;

    const ssize_t size = send(tls->fd, tls->unsent.data + tls->sent, tls->unsent.size - tls->sent,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0) {
        tls->broken = errno != EAGAIN && errno != EINTR;
        return tls->broken;
    }
    tls->sent += (size_t)size;
    if (tls->sent == tls->unsent.size)
        tls->sent = tls->unsent.size = 0;
    return true;
}

/* Sends what it can, and waits until there may be more to do. False once `deadline` has passed. */
static bool wait_for_socket(struct tls *tls, uint64_t deadline)
{
    const uint64_t now = clock_boot();

    tls_flush(tls);

    struct pollfd ready = {tls->fd, (short)(POLLIN | (tls_has_unsent(tls) ? POLLOUT : 0)), 0};
    return now < deadline &&
           (!tls->starved || poll(&ready, 1, (int)((deadline - now) / NS_PER_MS)) != 0);
}

/* These two return GnuTLS's codes. */
static int configure(const struct tls_setup *setup, struct tls *tls, const char *host)
{
    const gnutls_datum_t protocol = datum_of("http/1.1");
    int rc = gnutls_init(&tls->session, (host ? GNUTLS_CLIENT : GNUTLS_SERVER) | GNUTLS_NONBLOCK |
                                            GNUTLS_NO_TICKETS);

    if (rc < 0)
        return rc;
    gnutls_transport_set_ptr(tls->session, tls);
    gnutls_transport_set_pull_function(tls->session, pull);
    gnutls_transport_set_push_function(tls->session, push);
    gnutls_handshake_set_timeout(tls->session, 0); /* shake_hands() keeps the time */
    rc = gnutls_priority_set(tls->session, host ? setup->as_client : setup->as_server);
    rc = rc ?: gnutls_alpn_set_protocols(tls->session, &protocol, 1, 0);
    rc = rc
             ?: gnutls_credentials_set(tls->session, GNUTLS_CRD_CERTIFICATE,
                                       host ? setup->roots : setup->identity);
    if (rc < 0 || !host)
        return rc;
    tls->wanted[0] = (gnutls_typed_vdata_st){GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host, 0};
    tls->wanted[1] = (gnutls_typed_vdata_st){GNUTLS_DT_KEY_PURPOSE_OID,
                                             (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER, 0};
    gnutls_session_set_verify_cert2(tls->session, tls->wanted, ARRAY_SIZE(tls->wanted), 0);
    return gnutls_server_name_set(tls->session, GNUTLS_NAME_DNS, host, strlen(host));
}

static int shake_hands(struct tls *tls, uint64_t seconds)
{
    const uint64_t deadline = clock_boot() + seconds * NS_PER_SECOND;
    int rc;

    while ((rc = gnutls_handshake(tls->session)) < 0 && !gnutls_error_is_fatal(rc))
        if (!wait_for_socket(tls, deadline))
            return GNUTLS_E_TIMEDOUT;
    if (rc < 0)
        gnutls_alert_send_appropriate(tls->session, rc);
    tls_flush(tls);
    return rc;
}

static int fail_handshake(const struct tls *tls, int code, struct error *err)
{
    gnutls_datum_t text = {0};

    if (code != GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return error_set(err, EPROTO, "the TLS handshake failed: %s", gnutls_strerror(code));
    gnutls_certificate_verification_status_print(
        gnutls_session_get_verify_cert_status(tls->session), GNUTLS_CRT_X509, &text, 0);
    error_set(err, EPERM, "%sA private CA goes under ca_files in config.yaml.",
              text.data ? (const char *)text.data : "");
    gnutls_free(text.data);
    return -EPERM;
}

int tls_open(const struct tls_setup *setup, int fd, const char *host, struct tls **out,
             struct error *err)
{
    cleanup(tls_freep) struct tls *tls = malloc(sizeof(*tls) + BATCH_SIZE);

    if (!tls) {
        close(fd);
        return error_memory(err);
    }
    *tls = (struct tls){.fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    int rc = configure(setup, tls, host);
    rc = rc ?: shake_hands(tls, host ? HANDSHAKE_SECONDS : CLIENT_HANDSHAKE_SECONDS);
    if (rc < 0)
        return fail_handshake(tls, rc, err);
    *out = take_pointer(&tls);
    return 0;
}

void tls_server_name(const struct tls *tls, char *out, size_t size)
{
    unsigned type = 0;

    if (gnutls_server_name_get(tls->session, out, &size, &type, 0) < 0)
        out[0] = '\0';
}

bool tls_fill(struct tls *tls)
{
    /* GnuTLS also says "again" after a record that held no data, such as a ticket. */
    for (tls->starved = false; tls->at == tls->end && !tls->ended && !tls->starved;) {
        const ssize_t size = gnutls_record_recv(tls->session, tls->plain, sizeof(tls->plain));

        tls->at = 0;
        tls->end = size > 0 ? (size_t)size : 0;
        tls->ended = size == 0 || (size < 0 && size != GNUTLS_E_AGAIN &&
                                   size != GNUTLS_E_WARNING_ALERT_RECEIVED);
    }
    return tls->at < tls->end;
}

void tls_write(struct tls *tls, const void *data, size_t size)
{
    for (size_t at = 0; at < size && !tls->broken;) {
        const ssize_t taken = gnutls_record_send(tls->session, (const char *)data + at, size - at);

        /* It says "again" after it has sent a key update. */
        tls->broken |= taken < 0 && taken != GNUTLS_E_AGAIN;
        at += taken > 0 ? (size_t)taken : 0;
    }
}

void tls_finish(struct tls *tls)
{
    const uint64_t deadline = clock_boot() + FINISH_SECONDS * NS_PER_SECOND;

    gnutls_bye(tls->session, GNUTLS_SHUT_WR);
    tls_flush(tls);
    shutdown(tls->fd, SHUT_WR);
    do
        tls->at = tls->end;
    while ((tls_fill(tls) || !tls->ended) && wait_for_socket(tls, deadline));
}

void tls_freep(struct tls **tls)
{
    cleanup_free struct tls *self = take_pointer(tls);

    if (!self)
        return;
    if (self->session)
        gnutls_deinit(self->session);
    buffer_free(&self->unsent);
    close(self->fd);
}
