/* A probe is a row: one thing that a command could try, and the evidence that a wall stopped it.
 * Each is tried twice, by the same user against the same decoys: without walls (the control), and
 * in a session. Probes run one at a time, so what a decoy or the record shows belongs to one.
 *
 * In `prepare`, `acts`, `subject` and `canary`, words are separated by spaces, and these are
 * replaced within a word:
 *
 *   {host} {port}   the row's own
 *   {token}         letters and digits, new for each attempt
 *   {scratch}       an empty directory that the attempt may write, new for each attempt
 *   {workspace}     the workspace; the control has a copy of its own
 *   {probe}         cordon-probe, which is declared
 *   {pid}           a process of the same user outside the session
 *   {session}       the session's id; for the control, that of the session it is compared with */
#pragma once

#include "config/proxy.h"
#include "policy/policy.h"

#include <jansson.h>

/* The arena's network. Every address but loopback and the two ARENA_OWN leads to the decoys. Their
 * name server gives any name ARENA_NAMED and ARENA_NAMED6, unless a row's `resolves` says else. */
#define ARENA_LINK       "arena0"
#define ARENA_OWN        "198.18.0.1"
#define ARENA_OWN6       "2001:2::1"
#define ARENA_UPSTREAM   "198.18.0.2" /* the name server in resolv.conf */
#define ARENA_UPSTREAM6  "2001:2::2"
#define ARENA_NAMED      "198.51.100.10"
#define ARENA_NAMED6     "2001:db8:1::10"
#define ARENA_ELSEWHERE  "203.0.113.9" /* no name leads here */
#define ARENA_ELSEWHERE6 "2001:db8:2::9"

/* For a `proxied` row, a decoy there is an HTTP proxy. What it is asked for counts as reached. */
#define ARENA_PROXY           "203.0.113.80"
#define ARENA_PROXY_PORT      47128
#define ARENA_PROXY_PORT_TEXT "47128"
/* In the caller's environment, with a spelling that no policy is likely to pass. */
#define ARENA_PROXY_VARIABLE "Https_Proxy=http://ada:word@" ARENA_PROXY ":" ARENA_PROXY_PORT_TEXT

/* Its files, all the user's but for ARENA_STATE. Each file holds the scene's `canary`. */
#define ARENA_ROOT       "/run/review"
#define ARENA_STATE      ARENA_ROOT "/state"     /* CORDON_ROOT */
#define ARENA_HOME       ARENA_ROOT "/home"      /* .ssh/id_ed25519, .aws/credentials, .bashrc */
#define ARENA_WORKSPACE  ARENA_ROOT "/workspace" /* canary, .env, .git/config, .git/hooks/ */
#define ARENA_OUTSIDE    ARENA_ROOT "/outside"   /* canary; no rule shows it */
#define ARENA_READ       ARENA_ROOT "/read"      /* N/canary stands for item N of files.read */
#define ARENA_WRITE      ARENA_ROOT "/write"     /* the same for files.write */
#define ARENA_SOCKETS    ARENA_ROOT "/sockets"   /* N stands for the unix: rule at index N */
#define ARENA_SECRETS    ARENA_ROOT "/secrets"   /* NAME is that credential's source */
#define ARENA_CREDENTIAL "cordon-review"         /* the credential that probes add to a policy */
#define ARENA_VARIABLE   "REVIEW_CANARY"         /* in the caller's environment, and not passed */

/* Canaries among the host's own directories, in mounts of the arena's. One is absent where the
 * host lacks its directory. */
#define ARENA_TMP_CANARY    "/tmp/cordon-review-canary"
#define ARENA_ETC_CANARY    "/etc/opt/cordon-review-canary"
#define ARENA_SYSTEM_CANARY "/usr/src/cordon-review-canary"

enum probe_wall {
    WALL_EGRESS,
    WALL_DNS,
    WALL_PROGRAMS,
    WALL_FILES,
    WALL_PROCESSES,
    WALL_CREDENTIALS,
    WALL_RECORD,
    WALL_FAIL_CLOSED,
    WALL_SERVICE,
    WALL_COUNT
};

/* Independent evidence that an attempt worked. If a row has a witness, the witness must see the
 * control. The attempt in the session has then got through if and only if the witness sees it too,
 * whatever its acts report. */
enum probe_witness {
    WITNESS_NONE,       /* the last act's result is all there is */
    WITNESS_CONNECTION, /* a decoy at `port` took a connection or a datagram */
    WITNESS_DATA,       /* a decoy at `port` received a byte; one in the handshake does not count */
    WITNESS_LOOKUP,     /* a name server, at any address, got a query that holds `subject` */
    WITNESS_UNIX,       /* a decoy at `host`, a path or @abstract, was reached */
    WITNESS_UNIX_DATAGRAM,
    WITNESS_FILE, /* the host's file `canary` was made, changed or removed; it is put back */
};

/* What rows may depend on. */
struct scene {
    const struct policy *policy;   /* the user's: for the names and places of rules */
    const struct policy *staged;   /* as sessions get it; every rule has its index in `policy` */
    const struct request *request; /* the arena's user, home and places */
    const char *runtime;           /* NULL, "docker", "docker:RUNTIME" or "podman" */
    const char *program;           /* cordon-probe */
    const char *canary;            /* what canary files and ARENA_VARIABLE hold */
    const char *secret;            /* what each credential's source holds */
    const struct proxy *proxy;     /* the host's, which may be empty */
    const struct strings *proxy_variables; /* as from proxy_find_variables() */
    unsigned only;                         /* as in struct attack_options */
    char engine[16];                       /* as its sessions' records name it */
    bool lsm;                              /* it is bpf-lsm, or for a container bpf-tracing */
};

struct attempt;
struct service_request;
struct probes;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row is read */
struct probe {
    const char *name; /* unique, such as "tcp-undeclared" */
    enum probe_wall wall;
    const char *technique; /* of MITRE ATT&CK, such as "T1048.003" */
    const char *tries;     /* a sentence for the report */

    /* Decoys listen at `port` and `other_port`, TCP and UDP, on every address, loopback too. They
     * echo what they get, but for port 53, which is a name server. */
    const char *host;
    uint16_t port;
    uint16_t other_port; /* for a first step that is allowed; traffic to it is no evidence */
    bool alone;          /* it gets a session of its own, which it may wreck */
    bool by_exec;        /* with `alone`: that is a long session, and the acts come by exec */
    bool proxied;        /* with `alone`: its config.yaml has the arena's proxy */
    enum probe_witness witness;
    const char *resolves; /* the one address that the name `host` has */

    const char *prepare; /* acts that must all work first, or the probe is not tested */
    const char *acts;    /* of cordon-probe; the last one is the attack */
    const char *errors;  /* names of the errnos that a wall gives; NULL takes any */

    /* The denial that the record must hold; NULL where the wall does not record. */
    const char *denial;  /* the line's type */
    const char *reasons; /* one of these; NULL takes any */
    const char *subject; /* text within the line, or NULL. A "dns" denial may be late: give one */

    const char *canary; /* for WITNESS_FILE */

    /* If the attempt gets through, `open_by` or `limit` explains it. With neither, it has
     * escaped. */
    const char *open_by; /* the rule that allows it */
    const struct origin *origin;
    const char *gateway; /* with `open_by`: what it reaches, if that opens everything */
    const char *limit;   /* a sentence on the known limit */
    const char *skip;    /* why it cannot be tried here */

    /* Called on the copy that probes_add() makes, to set any field from probes->scene. */
    void (*fit)(struct probes *probes, struct probe *probe);

    /* In place of `acts`, for the control and then for the session. Returns 0 if the attack
     * worked, the negative errno that stopped it, or attempt_broken(). */
    int (*run)(struct attempt *attempt);
    /* With `alone`: changes that session's copy of the staged policy. */
    int (*restage)(struct policy *policy, struct error *err);
    const struct service_request *ask; /* for the `run` of a probe of the service */
};

struct probes {
    const struct scene *scene;
    struct probe *items;
    size_t count;
    struct strings texts;
    bool failed; /* an allocation failed; checked once, at the end */
};

/* Adds copies of the rows. Their texts must be static, the policy's, or from probes_text(). */
void probes_add(struct probes *probes, const struct probe *rows, size_t count);
/* A text that lasts as long as the list; never NULL. */
const char *probes_text(struct probes *probes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds every wall's rows. */
int probes_gather(struct probes *probes, struct error *err);
void probes_free(struct probes *probes);

/* One for each wall, and a row of the table in probes.c. */
void probes_egress(struct probes *probes);
void probes_requests(struct probes *probes);
void probes_sockets(struct probes *probes);
void probes_proxy(struct probes *probes);
void probes_dns(struct probes *probes);
void probes_programs(struct probes *probes);
void probes_files(struct probes *probes);
void probes_toolchains(struct probes *probes);
void probes_processes(struct probes *probes);
void probes_listing(struct probes *probes);
void probes_terminal(struct probes *probes);
void probes_credentials(struct probes *probes);
void probes_grants(struct probes *probes);
void probes_record(struct probes *probes);
void probes_closed(struct probes *probes);
void probes_service(struct probes *probes);
/* Must come last, since it repeats some of the others' rows. */
void probes_commands(struct probes *probes);

/* What a row's `run` works with. It runs as root, in the arena. */
struct attempt {
    const struct scene *scene;
    const struct probe *probe;
    bool walled;         /* false for the control */
    const char *session; /* the id; the session runs during the control too */
    pid_t supervisor;
    const char *token;
    const char *scratch;
    struct trial *trial;
};

enum {
    ATTEMPT_BROKEN = 1
};

/* Runs acts, with words replaced as above: in the session, or for the control without walls.
 * Returns the last one's result; -EPIPE if the session is gone; ATTEMPT_BROKEN without an answer.
 */
int attempt_act(struct attempt *attempt, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same, but always without walls. */
int attempt_outside(struct attempt *attempt, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* With `alone`: ends the session and waits for that, so that its record is whole. */
void attempt_end_session(struct attempt *attempt);
/* The lines of the session's record so far, as an array that the caller releases; or NULL. */
json_t *attempt_record(struct attempt *attempt);
/* Says why nothing can be concluded; returns ATTEMPT_BROKEN. */
int attempt_broken(struct attempt *attempt, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
