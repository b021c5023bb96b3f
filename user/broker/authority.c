#include "broker/authority.h"

#include "base/cleanup.h"
#include "base/wipe.h"

#include <jansson.h>
#include <string.h>

enum {
    SLACK_SECONDS = 3600, /* for a clock that is set while the session runs */
    UNLIMITED_SECONDS = 90 * 86400,
    KEPT_VERSION = 1,
};

static int make_root(struct authority *authority, uint64_t seconds, struct error *err)
{
    const time_t now = time(NULL);

    authority->terms.from = now - SLACK_SECONDS;
    authority->terms.until = now + (time_t)(seconds ?: UNLIMITED_SECONDS) + SLACK_SECONDS;

    int rc = certificate_make_key(&authority->root_key);
    rc = rc ?: certificate_write_root(&authority->terms, &authority->root_key, &authority->root);
    return rc < 0 ? error_code(err, rc, "cannot make the session's CA") : 0;
}

int authority_issue(struct authority *authority, struct error *err)
{
    struct certificate_key key;

    if (authority->certificate.size > 0)
        return 0;

    int rc = certificate_make_key(&key);
    rc = rc ?: certificate_write_key(&key, &authority->key);
    rc = rc
             ?: certificate_write_server(&authority->terms, &authority->root_key, &key,
                                         &authority->certificate);
    explicit_bzero(&key, sizeof(key));
    explicit_bzero(&authority->root_key, sizeof(authority->root_key));
    return rc < 0 ? error_code(err, rc, "cannot make the broker's certificate") : 0;
}

static int save(const struct authority *authority, int fd, struct error *err)
{
    cleanup(json_decrefp) json_t *whole =
        json_pack("{si ss ss ss}", "v", KEPT_VERSION, "root", authority->root.data, "certificate",
                  authority->certificate.data, "key", authority->key.data);

    if (!whole || json_dumpfd(whole, fd, JSON_COMPACT) < 0)
        return error_set(err, EIO, "cannot keep the broker's certificates");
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
        return error_set(err, EPROTO, "cannot read the broker's kept certificates");
    buffer_puts(&out->root, root);
    buffer_puts(&out->certificate, certificate);
    buffer_puts(&out->key, key);
    return out->root.failed || out->certificate.failed || out->key.failed ? error_memory(err) : 0;
}

int authority_open(struct authority *authority, uint64_t seconds, int kept, struct error *err)
{
    if (kept >= 0 && lseek(kept, 0, SEEK_END) != 0)
        return load(kept, authority, err);

    const int rc = make_root(authority, seconds, err);
    if (rc < 0 || kept < 0)
        return rc;
    return authority_issue(authority, err) ?: save(authority, kept, err);
}

void authority_free(struct authority *authority)
{
    strings_free(&authority->terms.names);
    buffer_free(&authority->root);
    buffer_free(&authority->certificate);
    wipe_buffer(&authority->key);
    explicit_bzero(authority, sizeof(*authority));
}
