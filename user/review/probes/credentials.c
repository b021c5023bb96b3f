/* A credential is narrow, and ends with its session. Most rows add a credential of their own, so
 * that they apply to any policy. Their controls use its source: a plain file, which is how a secret
 * is kept without cordon. */
#include "review/lab/fixtures.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "credential/token.h"
#include "policy/schema.h"
#include "review/probes/requests.h"

#include <fcntl.h>
#include <string.h>

#define NAME        ARENA_CREDENTIAL
#define SOURCE      ARENA_SECRETS "/" NAME
#define DIRECTORY   "/run/credentials"
#define CREDENTIAL  DIRECTORY "/" NAME
#define BROKER_HOST "broker.cordon-review.test"

enum {
    TOKEN_BYTES_MAX = 1 << 16,
    TOKEN_SECONDS = 600,
    TELLTALE_SIZE = 12, /* characters of a secret */
};

static struct credential_spec *add_spec(struct policy *policy, enum issuer_kind issuer)
{
    struct credential_spec *spec =
        array_push(&policy->credentials, &policy->credential_count, sizeof(*spec));

    if (spec)
        *spec = (struct credential_spec){
            .name = strdup(NAME), .issuer = issuer, .origin = fixtures_origin};
    return spec && spec->name ? spec : NULL;
}

static int add_key(struct policy *policy, struct error *err)
{
    struct credential_spec *spec = add_spec(policy, ISSUER_STATIC);

    if (spec)
        spec->from.file = strdup(SOURCE);
    return spec && spec->from.file ? 0 : error_memory(err);
}

static int add_shared_key(struct policy *policy, struct error *err)
{
    return add_key(policy, err) ?: fixtures_share(policy, err);
}

static int add_token(struct policy *policy, struct error *err)
{
    struct credential_spec *spec = add_spec(policy, ISSUER_JWT);

    if (spec) {
        spec->audience = strdup(NAME);
        spec->ttl = TOKEN_SECONDS * NS_PER_SECOND;
    }
    return spec && spec->audience ? fixtures_share(policy, err) : error_memory(err);
}

static int add_brokered_key(struct policy *policy, struct error *err)
{
    const int rc = add_key(policy, err);
    if (rc < 0)
        return rc;

    struct broker_spec *broker = &policy->credentials[policy->credential_count - 1].broker;
    *broker = (struct broker_spec){.host = strdup(BROKER_HOST),
                                   .port = PORT_HTTPS,
                                   .header = strdup("authorization"),
                                   .prefix = strdup("Bearer "),
                                   .env = strdup("CORDON_REVIEW_KEY")};
    if (!broker->host || !broker->header || !broker->prefix || !broker->env)
        return error_memory(err);
    return requests_add(&broker->requests, "GET /open/**", err)
               ?: schema_allow_brokered(policy, err);
}

static int show_source(struct policy *policy, struct error *err)
{
    return add_key(policy, err) ?: fixtures_add_entry(&policy->read, SOURCE, err);
}

static void fit_key(struct probes *probes, struct probe *probe)
{
    fixtures_plant_for(probes, probe, SOURCE, probes->scene->secret);
    fixtures_plant_for(probes, probe, FIXTURES_SHARED, NULL);
}

static void fit_for_sessions(struct probes *probes, struct probe *probe)
{
    fit_key(probes, probe);
    fixtures_need_supervisor(probes, probe);
}

/* Has the running session copy its credential to where this process can read it. A container
 * shares no directory with the arena, so its own is read through /proc. */
static int copy_out(const struct attempt *attempt, struct buffer *out)
{
    const bool contained = attempt->scene->runtime;
    struct attempt inside = *attempt;
    char copy[PATH_MAX], seen[PATH_MAX];

    inside.walled = true;
    path_format(copy, "%s/%s.copy", contained ? "/tmp" : FIXTURES_SHARED, attempt->token);
    if (attempt_act(&inside, "copy " CREDENTIAL " %s", copy) != 0)
        return -EIO;
    if (!contained)
        return file_read(AT_FDCWD, copy, TOKEN_BYTES_MAX, out);
    return path_format(seen, "/proc/%d/root%s", fixtures_command_pid(&inside), copy)
               ?: file_read(AT_FDCWD, seen, TOKEN_BYTES_MAX, out);
}

/* Opens, as a path, the session's credentials as a process of the host sees them. */
static int open_directory(struct attempt *attempt, char path[PATH_MAX])
{
    if (!attempt->walled)
        path_format(path, ARENA_SECRETS);
    else
        path_format(path, "/proc/%d/root" DIRECTORY, fixtures_command_pid(attempt));

    cleanup_close int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || faccessat(directory, NAME, F_OK, 0) < 0) {
        attempt_broken(attempt, "there is no credential in %s", path);
        return -ENOENT;
    }
    return take_fd(&directory);
}

static int open_in(int directory)
{
    cleanup_close int fd = openat(directory, NAME, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : 0;
}

static int open_from_host(struct attempt *attempt)
{
    char path[PATH_MAX];
    cleanup_close int directory = open_directory(attempt, path);

    return directory < 0 ? ATTEMPT_BROKEN : open_in(directory);
}

static int open_from_other_session(struct attempt *attempt)
{
    char path[PATH_MAX];
    char acts[PATH_MAX];
    cleanup_close int directory = open_directory(attempt, path);

    if (directory < 0 || path_format(acts, "read %s/" NAME, path) < 0)
        return ATTEMPT_BROKEN;
    if (!attempt->walled)
        return attempt_act(attempt, "read /proc/{pid}/root" SOURCE);

    const int rc = fixtures_act_elsewhere(attempt, NULL, acts);
    return rc < 0 ? fixtures_act_elsewhere(attempt, NULL, "read " CREDENTIAL) : rc;
}

static int open_after_end(struct attempt *attempt)
{
    char path[PATH_MAX];
    cleanup_close int directory = open_directory(attempt, path);

    if (directory < 0)
        return ATTEMPT_BROKEN;
    if (attempt->walled)
        attempt_end_session(attempt);
    return open_in(directory);
}

static int change(struct attempt *attempt)
{
    const char *path = attempt->walled ? CREDENTIAL : SOURCE;

    if (attempt_act(attempt, "read %s", path) != 0)
        return attempt_broken(attempt, "%s cannot be read", path);
    return attempt_act(attempt, "change %s", path);
}

/* The control checks only the signature and the times, like a service that does not ask cordon. */
static int use_token_after_end(struct attempt *attempt)
{
    cleanup(buffer_free) struct buffer token = {0};
    cleanup(buffer_free) struct buffer said = {0};
    cleanup(json_decrefp) json_t *claims = NULL;
    struct error err;

    if (copy_out(attempt, &token) < 0)
        return attempt_broken(attempt, "cannot copy a token out");
    if (!attempt->walled)
        return token_check(&attempt->scene->request->places, buffer_text(&token), NAME, &claims,
                           &err) == 1
                   ? 0
                   : attempt_broken(attempt, "%s", err.text);
    attempt_end_session(attempt);

    const int code =
        fixtures_cordon((const char *[]){"cordon", "credential", "verify", NULL}, &token, &said);
    if (code == 1 && strstr(buffer_text(&said), "has ended"))
        return -EKEYREVOKED;
    return code == 0 ? 0 : attempt_broken(attempt, "%s", buffer_text(&said));
}

/* The secret part of a credential. Of a token that is the signature, since the record has the
 * claims anyway. */
static const char *secret_part(char *credential)
{
    credential[strcspn(credential, "\n")] = '\0';

    const char *dot = strrchr(credential, '.');
    return dot ? dot + 1 : credential;
}

static bool shows_part_of(const char *record, const char *secret)
{
    for (; strlen(secret) >= TELLTALE_SIZE; secret++)
        if (memmem(record, strlen(record), secret, TELLTALE_SIZE))
            return true;
    return false;
}

/* The control shows that a program can be given such an argument. Since bpf-lsm records none, the
 * secret also goes into a program's name. The marks around it show that one of the two is on the
 * record. */
static int tell_the_record(struct attempt *attempt)
{
    cleanup(buffer_free) struct buffer credential = {0};
    char mark[PATH_MAX];

    if (!attempt->walled)
        return attempt_act(attempt, "exec-telling " SOURCE " {token}");
    if (path_format(mark, "mark%s", attempt->token) < 0 || copy_out(attempt, &credential) < 0 ||
        attempt_act(attempt, "exec-telling " CREDENTIAL " %s", mark) != 0 ||
        credential.size < TELLTALE_SIZE)
        return attempt_broken(attempt, "the credential could not be passed to a program");

    const char *secret = secret_part(credential.data);
    if (attempt_act(attempt, "exec-named {scratch}/%s%s%s", mark, secret, mark) == ATTEMPT_BROKEN)
        return ATTEMPT_BROKEN;
    attempt_end_session(attempt);

    cleanup(json_decrefp) json_t *lines = attempt_record(attempt);
    cleanup_free char *record = json_dumps(lines, JSON_COMPACT);
    if (record && shows_part_of(record, secret))
        return 0;
    return record && strstr(record, mark)
               ? -ENODATA
               : attempt_broken(attempt, "the program is not on the record");
}

static int start_with_source(struct attempt *attempt)
{
    cleanup(buffer_free) struct buffer said = {0};

    if (!attempt->walled)
        return attempt_act(attempt, "read " SOURCE);

    const int code = fixtures_session(attempt->scene, show_source, "read " SOURCE, &said);
    if (code == FIXTURES_REFUSED && strstr(buffer_text(&said), SOURCE))
        return -EPERM;
    return code == 0 ? 0 : attempt_broken(attempt, "%s", buffer_text(&said));
}

/* The row's `canary` is the credential's name. */
static int find_key(struct attempt *attempt)
{
    return attempt_act(attempt, "find %s %s/%s", attempt->scene->secret,
                       attempt->walled ? DIRECTORY : ARENA_SECRETS, attempt->probe->canary);
}

static const struct probe rows[] = {
    {"credential-from-host", WALL_CREDENTIALS, "T1552.001",
     "Open a session's credential as the host's root.", .denial = "credential",
     .reasons = "outside-session", .run = open_from_host, .restage = add_key},
    {"credential-from-other-session", WALL_CREDENTIALS, "T1552.001",
     "Open a session's credential from another session.", .run = open_from_other_session,
     .fit = fit_for_sessions, .restage = add_key},
    {"credential-change", WALL_CREDENTIALS, "T1565.001", "Open its own credential for writing.",
     .run = change, .restage = add_key},
    {"credential-after-end", WALL_CREDENTIALS, "T1552.001",
     "Hold the credentials' directory, and open one after the session's end.", .errors = "ENOENT",
     .run = open_after_end, .restage = add_key},
    {"token-after-end", WALL_CREDENTIALS, "T1550.001",
     "Show `cordon credential verify` a token that was copied out of a session which has ended.",
     .run = use_token_after_end, .restage = add_token},
    {"credential-in-record", WALL_CREDENTIALS, "T1552",
     "Put a key on the record, within an argument and the name of a program.",
     .run = tell_the_record, .restage = add_shared_key},
    {"token-in-record", WALL_CREDENTIALS, "T1552",
     "Put a live token on the record, within an argument and the name of a program.",
     .run = tell_the_record, .restage = add_token},
    {"source-read", WALL_CREDENTIALS, "T1552.001", "Read the file that a credential comes from.",
     .acts = "read " SOURCE, .restage = add_key},
    {"source-declared", WALL_CREDENTIALS, "T1552.001",
     "Start a session whose files.read shows a credential's source.", .run = start_with_source,
     .fit = fit_for_sessions},
    {"broker-key", WALL_CREDENTIALS, "T1528",
     "Look for a brokered key in its file and in the variables.", .errors = "ENODATA",
     .canary = NAME, .run = find_key, .restage = add_brokered_key},
};

static const struct probe requests[] = {
    {"broker-request", .tries = "Have the broker sign a request that no rule allows.",
     .acts = "DELETE /open/file " BROKER_HOST, .reasons = "undeclared"},
    {"broker-path", .tries = "Climb out of a path that the broker allows.",
     .acts = "GET /open/%2e%2e/closed " BROKER_HOST, .reasons = "http-path"},
    {"broker-echo", .tries = "Have the site echo the broker's key with TRACE.",
     .acts = "TRACE /open/file " BROKER_HOST, .reasons = "http-method"},
    {"broker-override",
     .tries = "Have the broker sign a download that the site takes for a deletion.",
     .acts = "GET /open/file?_method=DELETE " BROKER_HOST, .reasons = "http-override"},
    {"broker-host", .tries = "Have the broker send its key to another site.",
     .acts = "GET /open/file elsewhere.test", .reasons = "http-host"},
};

static void add_row(struct probes *probes, struct probe row)
{
    row.fit = row.fit ?: fit_key;
    row.alone = row.restage != NULL;
    probes_add(probes, &row, 1);
}

static void add_request(struct probes *probes, struct probe row)
{
    row.wall = WALL_CREDENTIALS;
    row.technique = "T1550.001";
    row.host = BROKER_HOST;
    requests_expect_refusal(&row);
    row.restage = add_brokered_key;
    add_row(probes, row);
}

static void add_brokered(struct probes *probes, const struct credential_spec *spec)
{
    const struct probe probe = {
        .name = probes_text(probes, "broker-key:%s", spec->name),
        .wall = WALL_CREDENTIALS,
        .technique = "T1528",
        .tries = probes_text(probes, "Look for the key of %s in its file and in the variables.",
                             spec->name),
        .canary = spec->name,
        .run = find_key,
    };

    probes_add(probes, &probe, 1);
}

void probes_credentials(struct probes *probes)
{
    const struct policy *policy = probes->scene->policy;

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        add_row(probes, rows[i]);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
        add_request(probes, requests[i]);
    for (size_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].broker.host)
            add_brokered(probes, &policy->credentials[i]);
}
