/* Everything is issued and guarded before the target can see any of it. */
#include "attach/target_secrets.h"

#include "attach/inject_trust.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "policy/brokered.h"
#include "protocol/ask.h"
#include "sandbox/root.h"
#include "walls/brokering.h"
#include "walls/credentials.h"
#include "walls/sources.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

/* In the live directory. */
#define LIVE_SECRETS  "secrets.json"
#define LIVE_IDENTITY "broker.json"

enum {
    SECRETS_VERSION = 1,
    SECRETS_BYTES_MAX = 1 << 20,
};

struct target_secrets {
    struct secrets_keeper keeper;
    struct session_credentials_setup setup;
    struct session_credentials *credentials;
    struct broker *broker;
};

static struct target_secrets *secrets_new(const struct secrets_keeper *keeper)
{
    struct target_secrets *self = calloc(1, sizeof(*self));

    if (!self)
        return NULL;
    self->keeper = *keeper;
    self->setup = (struct session_credentials_setup){
        .request = keeper->request,
        .config = keeper->config,
        .policy = keeper->policy,
        .claim = keeper->claim,
        .loop = keeper->loop,
        .journal = keeper->journal,
    };
    return self;
}

/* Root opens it where an earlier keeper could write, so it must be a plain file with one name. */
static int open_identity(int live)
{
    cleanup_close int fd =
        openat(live, LIVE_IDENTITY, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return S_ISREG(status.st_mode) && status.st_nlink == 1 ? take_fd(&fd) : -EINVAL;
}

static int open_broker(struct target_secrets *self, const struct strings *stand_ins,
                       struct error *err)
{
    const struct secrets_keeper *keeper = &self->keeper;

    if (!brokered_has(keeper->policy, NULL, 0))
        return 0;

    cleanup_close int identity = open_identity(keeper->claim->live);
    if (identity < 0)
        return error_code(err, identity, "cannot write to %s", keeper->claim->live_path);

    const struct broker_session session = {.policy = keeper->policy,
                                           .id = keeper->claim->id,
                                           .stand_ins = stand_ins,
                                           .identity = &identity};
    const int rc = brokering_open(session, &keeper->request->places, keeper->config,
                                  keeper->journal, keeper->loop, &self->broker, err);
    return rc ?: brokering_connect(self->broker, keeper->policy, err);
}

static int save(const struct target_secrets *self, struct error *err)
{
    const struct policy *policy = self->keeper.policy;
    cleanup(json_decrefp) json_t *stand_ins = json_object();
    int rc = 0;

    for (uint32_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].broker.host)
            rc |= json_object_set_new(stand_ins, policy->credentials[i].name,
                                      json_string(broker_stand_in(self->broker, i)));

    cleanup(json_decrefp) json_t *whole =
        json_pack("{si sI sI sO}", "v", SECRETS_VERSION, "uid", (json_int_t)self->setup.uid, "gid",
                  (json_int_t)self->setup.gid, "stand_ins", stand_ins);
    cleanup_free char *text = json_dumps(whole, JSON_COMPACT);
    rc = rc || !text
             ? -ENOMEM
             : file_create(self->keeper.claim->live, LIVE_SECRETS, 0600, text, strlen(text));
    return rc < 0 ? error_code(err, rc, "cannot write to %s", self->keeper.claim->live_path) : 0;
}

static int load(struct target_secrets *self, struct strings *stand_ins, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int fd = file_open_regular(self->keeper.claim->live, LIVE_SECRETS);
    const int rc = fd < 0 ? fd : file_read_fd(fd, SECRETS_BYTES_MAX, &text);
    cleanup(json_decrefp) json_t *whole = json_loads(buffer_text(&text), 0, NULL);
    json_t *chosen = NULL;
    json_int_t uid = 0;
    json_int_t gid = 0;
    int version = 0;

    if (rc < 0 ||
        json_unpack(whole, "{si sI sI so}", "v", &version, "uid", &uid, "gid", &gid, "stand_ins",
                    &chosen) < 0 ||
        version != SECRETS_VERSION)
        return error_code(err, rc ?: -EPROTO, "cannot read %s/" LIVE_SECRETS,
                          self->keeper.claim->live_path);
    self->setup.uid = (uid_t)uid;
    self->setup.gid = (gid_t)gid;
    for (void *at = json_object_iter(chosen); at; at = json_object_iter_next(chosen, at))
        if (strings_addf(stand_ins, "%s=%s", json_object_iter_key(at),
                         json_string_value(json_object_iter_value(at)) ?: "") < 0)
            return error_memory(err);
    return 0;
}

static int furnish(struct target_secrets *self, const struct target *target,
                   struct injection *injection, struct error *err)
{
    self->setup.uid = target->uid;
    self->setup.gid = target->gid;

    int rc = session_credentials_open(&self->setup, &self->credentials, err);
    rc = rc ?: open_broker(self, target->stand_ins, err);
    rc = rc ?: save(self, err);
    rc = rc ?: session_credentials_issue(self->credentials, self->broker, err);
    if (rc == 0 && self->credentials)
        rc = inject_directory(injection, session_credentials_mount(self->credentials),
                              ROOT_CREDENTIALS, err);
    if (rc == 0 && self->broker)
        rc = inject_trust(injection, self->broker, err);
    return rc ?: inject_seal(injection, err);
}

static bool is_wanted(const struct policy *policy)
{
    return policy->credential_count > 0 || brokered_has(policy, NULL, 0);
}

static bool has_own_root(const struct site *site)
{
    struct stat theirs;
    struct stat ours;

    return fstat(site->root, &theirs) < 0 || stat("/", &ours) < 0 || theirs.st_dev != ours.st_dev ||
           theirs.st_ino != ours.st_ino;
}

int target_secrets_start(const struct secrets_keeper *keeper, const struct target *target,
                         struct target_secrets **out, struct error *err)
{
    const struct site *site = keeper->site;
    const bool wanted = is_wanted(keeper->policy);
    cleanup(mount_table_free) struct mount_table ours = {0};
    cleanup(mount_table_free) struct mount_table theirs = {0};
    struct error ignored;

    if (wanted && !site->own_mounts)
        return error_set(err, EPERM,
                         "the target shares the host's mounts, so it has no private place for "
                         "credentials or the broker's CA; give a systemd service "
                         "PrivateMounts=yes, or use a policy "
                         "without credentials and rules on requests");
    if (!wanted && !has_own_root(site))
        return 0;

    int rc = mount_table_read(getpid(), &ours, err) ?: mount_table_read(target->pid, &theirs, err);
    rc = rc ?: sources_check_target(keeper->request, keeper->policy, target, &ours, &theirs, err);
    if (rc < 0 || !wanted)
        return rc;

    cleanup(target_secrets_freep) struct target_secrets *self = secrets_new(keeper);
    struct injection injection = {site, keeper->stored->live, &ours, &theirs, 0};
    credentials_keep_out_of_cores(keeper->policy, keeper->request);
    rc = self ? furnish(self, target, &injection, err) : error_memory(err);
    if (rc < 0)
        target_secrets_end(self, &ignored);
    else
        *out = take_pointer(&self);
    return rc;
}

/* If the target has unmounted its files, the broker still needs its keys. */
static int find_files(const struct secrets_keeper *keeper, int *files, struct error *err)
{
    struct error cause;
    const struct credential_report loss = {.action = "fail", .message = cause.text, .tell = true};

    *files = inject_recover(keeper->site, keeper->stored->live, ROOT_CREDENTIALS, &cause);
    return *files < 0 ? journal_credential(keeper->journal, &loss, err) : 0;
}

int target_secrets_resume(const struct secrets_keeper *keeper, struct target_secrets **out,
                          struct error *err)
{
    cleanup(strings_free) struct strings stand_ins = {0};
    int files = -1;

    if (!is_wanted(keeper->policy))
        return 0;

    cleanup(target_secrets_freep) struct target_secrets *self = secrets_new(keeper);
    if (!self)
        return error_memory(err);

    int rc = session_credentials_recall(keeper->claim, keeper->journal, err);
    rc = rc ?: load(self, &stand_ins, err);
    rc = rc ?: open_broker(self, &stand_ins, err);
    if (rc == 0 && keeper->policy->credential_count > 0)
        rc = find_files(keeper, &files, err)
                 ?: session_credentials_resume(&self->setup, self->broker, files,
                                               &self->credentials, err);
    if (rc == 0)
        *out = take_pointer(&self);
    return rc;
}

/* Every step runs even if an earlier one fails. The first failure is returned. */
int target_secrets_end(struct target_secrets *secrets, struct error *err)
{
    struct error later;

    if (!secrets)
        return 0;

    const int stopped = secrets->broker ? broker_finish(secrets->broker, err) : 0;
    const int revoked = session_credentials_revoke(secrets->credentials, stopped ? &later : err);

    broker_freep(&secrets->broker);
    session_credentials_freep(&secrets->credentials);

    const int cleared =
        target_secrets_clear(secrets->keeper.claim->live, stopped || revoked ? &later : err);
    return stopped ?: revoked ?: cleared;
}

void target_secrets_freep(struct target_secrets **secrets)
{
    cleanup_free struct target_secrets *self = take_pointer(secrets);

    if (!self)
        return;
    session_credentials_freep(&self->credentials);
    broker_freep(&self->broker);
}

int target_secrets_clear(int live, struct error *err)
{
    const int rc = monitor_ask(OP_END_GATE, NULL, err);
    unlinkat(live, LIVE_IDENTITY, 0);
    return rc;
}
