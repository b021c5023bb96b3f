#include "broker/program/authority.h"

#include "base/cleanup.h"

#include <gnutls/crypto.h>
#include <gnutls/x509-ext.h>
#include <jansson.h>
#include <string.h>

enum {
    SLACK_SECONDS = 3600, /* for a clock that is set while the session runs */
    UNLIMITED_SECONDS = 90 * 86400,
    KEY_ID_SIZE = 20,
    KEPT_VERSION = 1,
};

struct party {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
    unsigned char id[KEY_ID_SIZE];
};

static void party_free(struct party *party)
{
    gnutls_x509_crt_deinit(party->certificate);
    gnutls_x509_privkey_deinit(party->key);
}

/* These return GnuTLS's codes. */
static int begin(struct party *party, const struct plan *plan, const char *role)
{
    const time_t now = time(NULL);
    const time_t life = plan->seconds ? (time_t)plan->seconds : UNLIMITED_SECONDS;
    size_t id_size = sizeof(party->id);
    unsigned char serial[16] = {0x40}; /* positive, and with no leading zero */
    char name[64];

    snprintf(name, sizeof(name), "cordon %s %.32s", role, plan->session);
    int rc = gnutls_x509_privkey_init(&party->key) ?: gnutls_x509_crt_init(&party->certificate);
    gnutls_x509_crt_t made = party->certificate;
    rc = rc
             ?: gnutls_x509_privkey_generate(party->key, GNUTLS_PK_ECDSA,
                                             GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    rc = rc ?: gnutls_rnd(GNUTLS_RND_NONCE, serial + 1, sizeof(serial) - 1);
    rc = rc ?: gnutls_x509_crt_set_version(made, 3);
    rc = rc ?: gnutls_x509_crt_set_serial(made, serial, sizeof(serial));
    rc = rc ?: gnutls_x509_crt_set_key(made, party->key);
    rc = rc ?: gnutls_x509_crt_set_activation_time(made, now - SLACK_SECONDS);
    rc = rc ?: gnutls_x509_crt_set_expiration_time(made, now + life + SLACK_SECONDS);
    rc = rc ?: gnutls_x509_crt_get_key_id(made, 0, party->id, &id_size);
    rc = rc ?: gnutls_x509_crt_set_subject_key_id(made, party->id, id_size);
    return rc
               ?: gnutls_x509_crt_set_dn_by_oid(made, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                                (unsigned)strlen(name));
}

static bool is_first_of_its_host(const struct plan *plan, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(plan->routes[i].host, plan->routes[index].host) == 0)
            return false;
    return true;
}

static int add_names(const struct plan *plan, gnutls_x509_crt_t root, gnutls_x509_crt_t server)
{
    unsigned char every_address[32] = {0}; /* a network and its mask */
    gnutls_x509_name_constraints_t limits;
    int rc = gnutls_x509_name_constraints_init(&limits);

    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < plan->route_count; i++) {
        const gnutls_datum_t name = {(unsigned char *)plan->routes[i].host,
                                     (unsigned)strlen(plan->routes[i].host)};
        if (is_first_of_its_host(plan, i))
            rc = gnutls_x509_name_constraints_add_permitted(limits, GNUTLS_SAN_DNSNAME, &name)
                     ?: gnutls_x509_crt_set_subject_alt_name(server, GNUTLS_SAN_DNSNAME, name.data,
                                                             name.size, GNUTLS_FSAN_APPEND);
    }
    for (unsigned size = 8; rc == 0 && size <= sizeof(every_address); size *= 4)
        rc = gnutls_x509_name_constraints_add_excluded(limits, GNUTLS_SAN_IPADDRESS,
                                                       &(gnutls_datum_t){every_address, size});
    rc = rc ?: gnutls_x509_crt_set_name_constraints(root, limits, true);
    gnutls_x509_name_constraints_deinit(limits);
    return rc;
}

static int keep(gnutls_datum_t *pem, struct buffer *out)
{
    buffer_add(out, pem->data, pem->size);
    gnutls_free(pem->data);
    return out->failed ? GNUTLS_E_MEMORY_ERROR : 0;
}

static int sign(gnutls_x509_crt_t subject, const struct party *root, struct buffer *out)
{
    gnutls_datum_t pem;
    int rc = gnutls_x509_crt_set_authority_key_id(subject, root->id, sizeof(root->id));

    rc = rc ?: gnutls_x509_crt_sign2(subject, root->certificate, root->key, GNUTLS_DIG_SHA256, 0);
    rc = rc ?: gnutls_x509_crt_export2(subject, GNUTLS_X509_FMT_PEM, &pem);
    return rc ?: keep(&pem, out);
}

static int make(const struct plan *plan, struct authority *out, struct error *err)
{
    cleanup(party_free) struct party root = {0};
    cleanup(party_free) struct party server = {0};
    gnutls_datum_t pem;
    int rc = begin(&root, plan, "CA") ?: begin(&server, plan, "broker");

    rc = rc ?: gnutls_x509_crt_set_basic_constraints(root.certificate, true, 0);
    rc = rc ?: gnutls_x509_crt_set_key_usage(root.certificate, GNUTLS_KEY_KEY_CERT_SIGN);
    rc = rc ?: gnutls_x509_crt_set_basic_constraints(server.certificate, false, -1);
    rc = rc ?: gnutls_x509_crt_set_key_usage(server.certificate, GNUTLS_KEY_DIGITAL_SIGNATURE);
    rc = rc ?: gnutls_x509_crt_set_key_purpose_oid(server.certificate, GNUTLS_KP_TLS_WWW_SERVER, 0);
    rc = rc ?: add_names(plan, root.certificate, server.certificate);
    rc = rc ?: sign(root.certificate, &root, &out->root);
    rc = rc ?: sign(server.certificate, &root, &out->certificate);
    rc = rc ?: gnutls_x509_privkey_export2(server.key, GNUTLS_X509_FMT_PEM, &pem);
    rc = rc ?: keep(&pem, &out->key);
    return rc ? error_set(err, EINVAL, "cannot make the session's CA: %s", gnutls_strerror(rc)) : 0;
}

static int save(const struct authority *authority, int fd, struct error *err)
{
    cleanup(json_decrefp) json_t *whole =
        json_pack("{si ss ss ss}", "v", KEPT_VERSION, "root", authority->root.data, "certificate",
                  authority->certificate.data, "key", authority->key.data);

    if (!whole || json_dumpfd(whole, fd, JSON_COMPACT) < 0)
        return error_set(err, EIO, "cannot keep its certificates");
    return 0;
}

static int load(int fd, struct authority *out, struct error *err)
{
    cleanup(json_decrefp) json_t *whole =
        lseek(fd, 0, SEEK_SET) < 0 ? NULL : json_loadfd(fd, 0, NULL);
    const char *root = NULL;
    const char *certificate = NULL;
    const char *key = NULL;
    int version = 0;

    if (json_unpack(whole, "{si ss ss ss}", "v", &version, "root", &root, "certificate",
                    &certificate, "key", &key) < 0 ||
        version != KEPT_VERSION)
        return error_set(err, EPROTO, "cannot read the certificates that it kept");
    buffer_puts(&out->root, root);
    buffer_puts(&out->certificate, certificate);
    buffer_puts(&out->key, key);
    return out->root.failed || out->certificate.failed || out->key.failed ? error_memory(err) : 0;
}

int authority_open(const struct plan *plan, int kept, struct authority *out, struct error *err)
{
    cleanup_close int fd = kept;

    if (fd < 0)
        return make(plan, out, err);
    if (lseek(fd, 0, SEEK_END) != 0)
        return load(fd, out, err);
    return make(plan, out, err) ?: save(out, fd, err);
}
