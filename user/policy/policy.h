/* A policy as its author wrote it: includes expanded, and nothing of the host looked at yet. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"
#include "policy/destination.h"
#include "policy/requests.h"
#include "yaml/origin.h"

#include <limits.h>

struct net_rule {
    struct destination destination;
    bool deny;
    bool granted; /* it was added while the session ran */
    char *text;   /* in canonical form: the `rule` of the record */
    struct origin origin;
    struct requests requests; /* if it has any, it allows one name and port for those alone */
};

/* A program, path or pattern. A relative path starts at the policy's `directory`, whichever file it
 * was written in. One from a flag starts at the request's directory. */
struct entry {
    char *text;
    struct origin origin;
    bool optional; /* a program that is skipped when it is not installed */
};

struct entries {
    struct entry *items;
    size_t count;
};

enum workspace_mode {
    WORKSPACE_DISPOSABLE,
    WORKSPACE_DIRECT,
    WORKSPACE_READ_ONLY,
};

enum issuer_kind {
    ISSUER_JWT,
    ISSUER_COMMAND,
    ISSUER_VAULT,
    ISSUER_GITHUB_APP,
    ISSUER_TOKEN_EXCHANGE,
    ISSUER_STATIC,
};

enum credential_format {
    CREDENTIAL_FORMAT_RAW,
    CREDENTIAL_FORMAT_JSON,
    CREDENTIAL_FORMAT_PGPASS,
    CREDENTIAL_FORMAT_NETRC,
    CREDENTIAL_FORMAT_GIT,
    CREDENTIAL_FORMAT_AWS,
    CREDENTIAL_FORMAT_AWS_PROCESS,
};

/* `from`: at most one is set. Paths are spelled as in struct entry. */
struct secret_source {
    char *file;
    char *env;
    struct strings command;
};

/* Loading adds an allow rule for `host` and `port`, under TLS, which a deny rule still beats. */
struct broker_spec {
    char *host; /* as in struct destination; NULL when the credential is not brokered */
    uint16_t port;
    char *header; /* in lower case */
    char *prefix; /* never NULL: what precedes the key in the header's value */
    /* If set, the value is `prefix` and then "USER:KEY" in base64, as in RFC 7617. */
    char *basic_user;
    struct requests requests; /* at least one */
    char *env;                /* a variable that holds the stand-in, or NULL */
    char *git; /* HOST/OWNER/REPO, if all but `env` were expanded from that; else NULL */
    bool push;
};

/* A text that was not given is NULL. */
struct credential_spec {
    char *name;
    enum issuer_kind issuer;
    uint64_t ttl; /* 0: as long as the issuer says */
    bool renew;
    bool optional;
    char *alternative; /* `or`: the credential that must be there if this one is missing */
    struct secret_source from;
    struct broker_spec broker;
    struct origin origin;

    enum credential_format format;
    char *path_env;
    char *host; /* the login that a format writes beside the secret */
    uint16_t port;
    char *user;
    char *database;

    char *audience; /* jwt, token-exchange */
    struct strings scope;
    struct strings labels; /* of the session, that its token carries: KEY, or KEY=VALUE */
    struct strings revoke; /* command */
    char *url;             /* vault, github-app, token-exchange */
    char *path;            /* vault */
    char *field;
    char *namespace;
    struct strings policies;
    char *app; /* github-app */
    char *installation;
    struct strings repositories;
    struct strings permissions; /* NAME=LEVEL */
    char *resource;             /* token-exchange */
    char *subject_audience;
    char *client_id;
    char *revoke_url;
};

enum {
    LIMITS_DEFAULT_PROCESSES = 4096
};

/* 0 is "not given". */
struct limits {
    uint64_t time;
    uint64_t idle;
    uint64_t memory;
    uint64_t disk;
    uint32_t processes;
    uint32_t millicpus;
};

/* The agents whose hook mechanism cordon knows. */
enum agent_kind {
    AGENT_CLAUDE_CODE,
    AGENT_CODEX,
    AGENT_KINDS
};

static inline const char *agent_name(enum agent_kind kind)
{
    return kind == AGENT_CODEX ? "codex" : "claude-code";
}

struct policy {
    char *name; /* never NULL: the file's name, or "default", when the key is missing */
    bool named; /* the name comes from the `name` key */
    char *description;
    bool audit;    /* network and program denials are recorded, and not enforced */
    bool has_mode; /* the file that was loaded has the `mode` key */
    bool agent_hooks[AGENT_KINDS];
    bool clipboard;       /* the session may write the clipboard of the caller's terminal */
    unsigned edition;     /* of the presets that it was read with; 0 is today's */
    char *directory;      /* of the file that was loaded; absolute, or NULL without one */
    char *path;           /* of that file, links not followed; NULL for a pipe */
    bool streamed;        /* it, or one of several, came from a pipe */
    char *signer;         /* whose signature admit_policy() verified, or NULL */
    struct strings shown; /* what each origin's `file` points to */
    struct strings files; /* the real path of every file read, includes too */
    struct strings earlier_presets; /* presets that were read in an earlier edition */

    struct net_rule *net; /* a rule's index never changes */
    size_t net_count;
    uint16_t *listen;
    size_t listen_count;
    struct strings private_names;

    bool exec_any;
    struct origin exec_any_origin;
    struct entries exec_allow;
    struct entries exec_deny;
    char *command; /* absolute, or NULL: what audit mode starts first, declared or not */

    enum workspace_mode workspace;
    bool keep_home;            /* all of it, unless `home_paths` lists some */
    struct strings home_paths; /* "~/FILE" or "~/DIRECTORY/", with no ".." */
    char *home_name;           /* of several policies, the first that keeps a home; else NULL */
    struct entries read;
    struct entries write;
    struct entries hide;
    struct strings etc; /* DIRECTORY/FILE=TEXT, each name once */

    struct strings env_set; /* NAME=VALUE, each name once */
    struct strings env_pass;

    struct credential_spec *credentials;
    size_t credential_count;
    struct limits limits;
};

enum {
    POLICY_DIGEST_SIZE = 65
}; /* SHA-256 in hex, and a NUL */

/* Each counts the rules of all files and flags together. */
enum policy_limit {
    POLICY_NET_RULES_MAX = 20000,
    POLICY_PROGRAMS_MAX = 4096, /* as written, and again as found on the host */
    POLICY_LIST_MAX = 1024,     /* any other list */
    POLICY_SOCKETS_MAX = 256,
    POLICY_NAME_BYTES_MAX = 128,
    POLICY_CREDENTIALS_MAX = 64,
    POLICY_REQUEST_HOSTS_MAX = 128, /* names and ports that have rules on requests */
    POLICY_TTL_SECONDS_MAX = 30 * 86400,
};

/* Reads a file, an installed policy or a preset, with the caller's rights. Free `*out` with
 * policy_freep(). */
int policy_load(const struct request *request, const char *name, struct policy **out,
                struct error *err);
/* The same for one or more, as `include` adds them up. Several have no `path`, and their names
 * joined by "+" as the name. */
int policy_load_all(const struct request *request, const struct strings *names, struct policy **out,
                    struct error *err);
/* policy_load() with an earlier edition of the presets, from 1 to policy_count_editions(). The
 * directory edition-N among the presets holds those that changed after edition N, as they were. */
int policy_load_edition(const struct request *request, const char *name, unsigned edition,
                        struct policy **out, struct error *err);
unsigned policy_count_editions(const struct places *places);
/* A policy that declares nothing. Free `*out` with policy_freep(). */
int policy_new(struct policy **out, struct error *err);
void policy_freep(struct policy **policy);

int policy_set_workspace_mode(struct policy *policy, const char *text, struct error *err);

/* Covers the meaning, not the spelling: comments, layout and letter case in names do not count. */
int policy_digest(const struct policy *policy, char out[POLICY_DIGEST_SIZE], struct error *err);

static inline bool policy_keeps_whole_home(const struct policy *policy)
{
    return policy->keep_home && policy->home_paths.count == 0;
}

/* The name under which its home is kept, so that one more -p does not lose what is there. */
static inline const char *policy_home_name(const struct policy *policy)
{
    return policy->home_name ?: policy->name;
}

/* Whether an entry is spelled just so. */
bool policy_lists(const struct entries *list, const char *text);
/* The value that env.set gives the variable, or NULL. */
const char *policy_getenv(const struct policy *policy, const char *name);
const char *policy_workspace_mode_name(enum workspace_mode mode);
/* Fails if a credential's variable is set by anything else too. */
int policy_check_variables(const struct policy *policy, struct error *err);
void policy_free_credential(struct credential_spec *spec);
/* Makes the path of a credential's file or program absolute. A program's bare name stays as it
 * is. */
int policy_locate(const struct policy *policy, const struct request *request, const char *spelled,
                  char out[PATH_MAX]);
/* Whether its issuer can take back what it has issued. */
bool policy_can_revoke(const struct credential_spec *spec);
