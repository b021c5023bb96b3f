#include "walls/credentials.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>

/* In the live directory, for whoever recovers the session and has no policy to find them in. */
#define LIVE_NAMES "credentials"

enum {
    NAMES_BYTES_MAX = 1 << 20
};

struct session_credentials {
    struct journal *journal;
    struct broker *broker;
    struct credentials *credentials;
};

static int on_report(void *context, const struct credential_report *report, struct error *err)
{
    return journal_credential(((struct session_credentials *)context)->journal, report, err);
}

static int on_key(void *context, uint32_t index, int fd, struct error *err)
{
    return broker_give_key(((struct session_credentials *)context)->broker, index, fd, err);
}

static const char *stand_in(void *context, uint32_t index)
{
    return broker_stand_in(((struct session_credentials *)context)->broker, index);
}

static int note_names(const struct session_credentials_setup *setup, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct strings *names = &setup->journal->credential_names;

    strings_free(names);
    for (size_t i = 0; i < setup->policy->credential_count; i++) {
        buffer_printf(&text, "%s\n", setup->policy->credentials[i].name);
        if (text.failed || strings_add(names, setup->policy->credentials[i].name) < 0)
            return error_memory(err);
    }

    const int rc = file_create(setup->claim->live, LIVE_NAMES, 0600, text.data, text.size);
    /* A supervisor that resumes finds it written. */
    if (rc < 0 && rc != -EEXIST)
        return error_code(err, rc, "cannot write to %s", setup->claim->live_path);
    return journal_mask_credentials(setup->journal, setup->claim->live, err);
}

static struct credential_session describe(const struct session_credentials_setup *setup)
{
    return (struct credential_session){
        .request = setup->request,
        .config = setup->config,
        .policy = setup->policy,
        .id = setup->claim->id,
        .labels = setup->labels,
        .live = setup->claim->live,
        .uid = setup->uid,
        .gid = setup->gid,
        .deadline = setup->deadline,
    };
}

static int begin(const struct session_credentials_setup *setup, struct session_credentials **out,
                 struct credential_hooks *hooks, struct error *err)
{
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return error_memory(err);
    (*out)->journal = setup->journal;
    *hooks = (struct credential_hooks){*out, on_report, on_key, stand_in};
    return note_names(setup, err);
}

int session_credentials_open(const struct session_credentials_setup *setup,
                             struct session_credentials **out, struct error *err)
{
    cleanup(session_credentials_freep) struct session_credentials *self = NULL;
    const struct credential_session session = describe(setup);
    struct credential_hooks hooks;

    if (setup->policy->credential_count == 0)
        return 0;

    int rc = begin(setup, &self, &hooks, err);
    rc = rc ?: credentials_open(&session, setup->loop, &hooks, &self->credentials, err);
    if (rc == 0)
        *out = take_pointer(&self);
    return rc;
}

int session_credentials_issue(struct session_credentials *credentials, struct broker *broker,
                              struct error *err)
{
    if (!credentials)
        return 0;
    credentials->broker = broker;
    return credentials_issue(credentials->credentials, err);
}

int session_credentials_resume(const struct session_credentials_setup *setup, struct broker *broker,
                               int files, struct session_credentials **out, struct error *err)
{
    cleanup(session_credentials_freep) struct session_credentials *self = NULL;
    cleanup_close int mount = files;
    const struct credential_session session = describe(setup);
    struct credential_hooks hooks;
    int rc = begin(setup, &self, &hooks, err);

    if (rc < 0)
        return rc;
    self->broker = broker;
    rc = credentials_resume(&session, setup->loop, &hooks, mount, &self->credentials, err);
    if (rc == 0)
        *out = take_pointer(&self);
    return rc;
}

int session_credentials_mount(const struct session_credentials *credentials)
{
    return credentials ? credentials_mount(credentials->credentials) : -1;
}

bool session_credentials_has(const struct session_credentials *credentials, uint32_t index)
{
    return credentials && credentials_has(credentials->credentials, index);
}

int session_credentials_revoke(struct session_credentials *credentials, struct error *err)
{
    return credentials ? credentials_revoke(credentials->credentials, err) : 0;
}

void session_credentials_freep(struct session_credentials **credentials)
{
    cleanup_free struct session_credentials *self = take_pointer(credentials);

    if (self)
        credentials_freep(&self->credentials);
}

int session_credentials_recall(const struct claim *claim, struct journal *journal,
                               struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int fd = file_open_regular(claim->live, LIVE_NAMES);
    char *rest = NULL;

    strings_free(&journal->credential_names);
    if (fd < 0 || file_read_fd(fd, NAMES_BYTES_MAX, &text) < 0 || text.size == 0)
        return 0;
    for (const char *name = strtok_r(text.data, "\n", &rest); name;
         name = strtok_r(NULL, "\n", &rest))
        if (strings_add(&journal->credential_names, name) < 0)
            return error_memory(err);
    return journal_mask_credentials(journal, claim->live, err);
}

struct settling {
    const char *id;
    struct journal *journal;
    struct strings *notes;
};

static int on_settled(void *context, const struct credential_report *report, struct error *err)
{
    const struct settling *settling = context;

    if (report->tell && settling->notes &&
        strings_addf(settling->notes, "session %s: %s", settling->id, report->message) < 0)
        return error_memory(err);
    return settling->journal->record ? journal_credential(settling->journal, report, err) : 0;
}

int session_credentials_settle(const struct places *places, const struct claim *claim,
                               struct journal *journal, struct strings *notes, struct error *err)
{
    struct settling settling = {claim->id, journal, notes};
    const struct credential_hooks hooks = {.context = &settling, .report = on_settled};

    return credentials_settle(places, &journal->credential_names, &hooks, err);
}
