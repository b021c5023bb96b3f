#include "broker/program/trust.h"

#include "base/cleanup.h"

#include <string.h>

enum {
    CHAIN_MAX = 16
};

struct chain {
    gnutls_x509_crt_t links[CHAIN_MAX];
    unsigned count;
};

static void chain_free(struct chain *chain)
{
    for (unsigned i = 0; i < chain->count; i++)
        gnutls_x509_crt_deinit(chain->links[i]);
}

void trust_init(struct trust *trust, int roots)
{
    const char *library = curl_version_info(CURLVERSION_NOW)->ssl_version ?: "";

    *trust = (struct trust){.shared = strncmp(library, "GnuTLS/", strlen("GnuTLS/")) == 0,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(trust->path, sizeof(trust->path), "/proc/self/fd/%d", roots);
}

bool trust_configure(const struct trust *trust, CURL *easy)
{
    return !(curl_easy_setopt(easy, CURLOPT_CAINFO, trust->shared ? NULL : trust->path) ||
             curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) ||
             curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)!trust->shared));
}

/* Returns a code of GnuTLS. Roots that cannot be read leave a list that trusts nobody. */
static int verify(struct trust *trust, const gnutls_datum_t *peers, unsigned count,
                  const char *host, unsigned *faults)
{
    cleanup(chain_free) struct chain chain = {0};
    gnutls_typed_vdata_st wanted[] = {
        {GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host, 0},
        {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER, 0},
    };
    int rc = 0;

    if (!trust->roots && (rc = gnutls_x509_trust_list_init(&trust->roots, 0)) == 0)
        gnutls_x509_trust_list_add_trust_file(trust->roots, trust->path, NULL, GNUTLS_X509_FMT_PEM,
                                              GNUTLS_TL_NO_DUPLICATES, 0);
    for (unsigned i = 0; rc == 0 && i < count && i < CHAIN_MAX; i++) {
        rc = gnutls_x509_crt_init(&chain.links[i]);
        chain.count += rc == 0;
        rc = rc ?: gnutls_x509_crt_import(chain.links[i], &peers[i], GNUTLS_X509_FMT_DER);
    }
    return rc
               ?: gnutls_x509_trust_list_verify_crt2(trust->roots, chain.links, chain.count, wanted,
                                                     ARRAY_SIZE(wanted), 0, faults, NULL);
}

static int judge(struct trust *trust, const gnutls_datum_t *peers, unsigned count, const char *host,
                 struct error *err)
{
    const time_t now = time(NULL);
    unsigned faults = GNUTLS_CERT_INVALID;
    gnutls_datum_t text = {0};

    /* The handshake has shown that the peer holds this certificate's key. */
    if (trust->accepted_host == host && trust->accepted_at == now &&
        trust->accepted.size == peers->size &&
        memcmp(trust->accepted.data, peers->data, peers->size) == 0)
        return 0;

    const int rc = verify(trust, peers, count, host, &faults);
    if (rc != 0)
        return error_set(err, EPROTO, "cannot check the host's certificate: %s",
                         gnutls_strerror(rc));
    if (faults) {
        gnutls_certificate_verification_status_print(faults, GNUTLS_CRT_X509, &text, 0);
        error_set(err, EPERM, "%sA private CA goes under ca_files in config.yaml.",
                  text.data ? (const char *)text.data : "");
        gnutls_free(text.data);
        return -EPERM;
    }
    buffer_free(&trust->accepted);
    buffer_add(&trust->accepted, peers->data, peers->size);
    trust->accepted_host = host;
    trust->accepted_at = now;
    return 0;
}

int trust_check(struct trust *trust, CURL *easy, const char *host, struct error *err)
{
    const struct curl_tlssessioninfo *tls = NULL;
    const gnutls_datum_t *peers = NULL;
    unsigned count = 0;

    if (!trust->shared)
        return 0;
    if (curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &tls) == CURLE_OK &&
        tls->backend == CURLSSLBACKEND_GNUTLS && tls->internals)
        peers = gnutls_certificate_get_peers(tls->internals, &count);
    if (!peers || count == 0 || peers->size == 0)
        return error_set(err, EPERM, "the host showed no certificate");
    pthread_mutex_lock(&trust->lock);
    const int rc = judge(trust, peers, count, host, err);
    pthread_mutex_unlock(&trust->lock);
    return rc;
}
