#include "cli/verbs.h"

#include "audit/line.h"
#include "audit/lookup.h"
#include "audit/verify_file.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/text_json.h"
#include "ledger/ledger.h"
#include "protocol/ask.h"
#include "protocol/leave_root.h"
#include "store/catalog.h"
#include "store/store.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    KEY_FILE_LIMIT = 1 << 20
};

struct check {
    const struct request *request;
    struct strings keys;
    struct verify_shipped shipped;
    bool json;
    const char *operand;
    const char *open_state; /* of a session that may lack its end; else NULL */
    int code;
};

static void check_free(struct check *check)
{
    strings_free(&check->keys);
    verify_shipped_free(&check->shipped);
}

static const char *state_of(const struct check *check, const struct verify *verify)
{
    if (verify->ended)
        return verify->crashed ? "crashed" : "ended";
    if (verify->kind && !verify->kind->last_type)
        return "open";
    return check->open_state ?: "unfinished";
}

static void add_json(struct buffer *out, const struct check *check, const struct verify *verify)
{
    json_t *findings = json_array();

    for (size_t i = 0; i < verify->finding_count && i < VERIFY_FINDINGS_MAX; i++) {
        const struct verify_finding *finding = &verify->findings[i];
        json_array_append_new(findings,
                              json_pack("{ss sI sI ss}", "what", finding->what, "first",
                                        (json_int_t)finding->first, "last",
                                        (json_int_t)finding->last, "message", finding->text));
    }
    cleanup(json_decrefp) json_t *object =
        json_pack("{so ss* so* sb ss sI sI sI so* so}", "source", text_json(check->operand), "kind",
                  verify->kind ? verify->kind->name : NULL, "session",
                  *verify->name ? text_json(verify->name) : NULL, "intact", !verify->finding_count,
                  "state", state_of(check, verify), "lines", (json_int_t)verify->lines, "sealed",
                  (json_int_t)verify->sealed, "witnessed", (json_int_t)verify->witnessed, "late",
                  verify->late_first ? json_pack("[II]", (json_int_t)verify->late_first,
                                                 (json_int_t)verify->late_last)
                                     : NULL,
                  "findings", findings);
    if (!object || line_dump(out, object) < 0)
        out->failed = true;
}

static void add_range(struct buffer *out, uint64_t first, uint64_t last, const char *text)
{
    if (first == last)
        buffer_printf(out, "  line %" PRIu64 ": %s\n", first, text);
    else if (first < last)
        buffer_printf(out, "  lines %" PRIu64 " to %" PRIu64 ": %s\n", first, last, text);
}

static void add_text(struct buffer *out, const struct check *check, const struct verify *verify)
{
    text_add_printable(out, check->operand);
    buffer_printf(out, ": %s: %s%s", verify->finding_count ? "FAILED" : "intact",
                  verify->kind ? verify->kind->name : "nothing", *verify->name ? " " : "");
    text_add_printable(out, verify->name);
    buffer_printf(out, ", %" PRIu64 " line%s, %s\n", verify->lines, verify->lines == 1 ? "" : "s",
                  state_of(check, verify));
    for (size_t i = 0; i < verify->finding_count && i < VERIFY_FINDINGS_MAX; i++)
        buffer_printf(out, "  %s\n", verify->findings[i].text);
    if (verify->finding_count > VERIFY_FINDINGS_MAX)
        buffer_printf(out, "  and %" PRIu64 " more\n", verify->finding_count - VERIFY_FINDINGS_MAX);
    if (verify->finding_count)
        return;
    if (verify->late_first)
        add_range(out, verify->late_first, verify->late_last,
                  "sealed only after a crash; a change before that would not show");
    add_range(out, verify->sealed + 1, verify->seq, "not sealed yet; a change would not show");
    if (verify->shipped)
        add_range(out, verify->witnessed + 1, verify->seq,
                  "after the last shipped seal; a change by root would not show");
}

static void worsen(struct check *check, int code)
{
    check->code = code > check->code ? code : check->code;
}

static void report(void *context, const struct verify *verify)
{
    cleanup(buffer_free) struct buffer out = {0};
    struct check *check = context;

    (check->json ? add_json : add_text)(&out, check, verify);
    if (out.failed)
        cli_say("out of memory");
    fputs(buffer_text(&out), stdout);
    worsen(check, out.failed ? EXIT_USAGE : verify->finding_count ? EXIT_FINDING : EXIT_OK);
}

/* Whether `path` is one of cordon's own files, which root reads for the user of sudo. A supervisor
 * can make names there too, so they are opened without following links. A member reaches them only
 * by a session's name, or by the word "ledger". */
static bool is_own(const struct request *request, const char *path)
{
    static const char *const patterns[] = {
        "keys/seal.pub",           "ledger",         "ledger/",
        "ledger/ledger.jsonl",     "sessions/[!.]*", "sessions/[!.]*/",
        "sessions/[!.]*/record.*",
    };
    const char *lib = request->places.lib;
    const size_t size = strlen(lib);

    if (request->places.tenant || strncmp(path, lib, size) != 0 || path[size] != '/')
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], path + size + 1, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static int open_path(const struct request *request, const char *path, bool own, struct error *err)
{
    const bool input = strcmp(path, "-") == 0;

    if (!input && !own)
        return request_open(request, path, O_RDONLY, 0, err);

    const int fd = input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK);
    return fd < 0 ? error_errno(err, "%s", path) : fd;
}

/* The files in a caller's directory may be links to what only root can read. */
static int verify_as_caller(const struct caller *caller, const struct verify_job *job, int fd,
                            struct error *err)
{
    int rc = caller_enter(caller, err);

    if (rc < 0)
        return rc;
    rc = verify_file(job, fd, err);
    caller_leave(caller);
    return rc;
}

/* Root leaves the reading to a child with no rights. A directory that root names by its path is
 * the exception, since its files may be closed to anyone else. */
static int verify_apart(struct check *check, const struct verify_job *job, int fd,
                        struct error *err)
{
    const struct caller *caller = &check->request->caller;
    struct stat file;
    int status = 0;
    const bool by_path = !job->session && fstat(fd, &file) == 0 && S_ISDIR(file.st_mode);

    if (geteuid() != 0 || (by_path && (!job->follow || caller->uid == 0)))
        return job->follow ? verify_as_caller(caller, job, fd, err) : verify_file(job, fd, err);
    if (job->session)
        catalog_make_readable(fd);
    fflush(stdout);

    const pid_t child = spawn(&(struct spawn){.user = by_path ? caller : NULL});
    if (child == 0) {
        const int rc = (by_path ? 0 : leave_root_alone(err)) ?: verify_file(job, fd, err);
        if (rc < 0)
            cli_say("%s: %s", check->operand, err->text);
        _exit(fflush(stdout) != 0 || rc < 0 ? EXIT_USAGE : check->code);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFEXITED(status))
        return error_set(err, ECHILD, "the process that reads it failed");
    worsen(check, WEXITSTATUS(status));
    return 0;
}

static int open_session(struct check *check, const char *id, struct error *err)
{
    const struct places *places = &check->request->places;
    const struct session_state state = store_state(places, id);

    check->open_state = state.live ? "running" : state.lingers ? "unclosed" : NULL;
    return store_open_kept(places, id, err);
}

static bool reaches_host(void)
{
    return geteuid() == 0 || monitor_has_line();
}

/* Root may also name the ledger by its path. */
static bool lies_in_ledger(const struct request *request, const char *operand)
{
    char path[PATH_MAX], own[PATH_MAX], given[PATH_MAX];

    return !request->places.tenant && path_format(path, "%s/ledger", request->places.lib) == 0 &&
           realpath(path, own) && realpath(operand, given) && path_is_within(given, own);
}

/* Only the host knows where its own ledger should end. Returns a descriptor of the ledger. */
static int consult_ledger(const struct places *places, struct verify_job *job, struct error *err)
{
    cleanup(ledger_release) struct ledger_view ledger = LEDGER_VIEW_NONE;
    const int rc = ledger_load(places, &ledger, err);
    const int fd = ledger.fd < 0 ? rc : file_reopen(ledger.fd, O_RDONLY);

    job->ledger = true;
    job->distrusted = rc < 0;
    /* Released first: starting sessions wait for the lock, and a write to stderr may block. */
    ledger_release(&ledger);
    if (job->distrusted && fd >= 0)
        cli_say("%s", err->text);
    return fd < 0 && rc == 0 ? error_code(err, fd, "cannot read the ledger") : fd;
}

static bool exists(const struct request *request, const char *path)
{
    struct error why;
    cleanup_close int fd = request_open(request, path, O_PATH, 0, &why);

    return fd != -ENOENT;
}

/* Returns 1 if the operand is a session, 0 if it is a file, or a negative errno. A session wins
 * over a file of its name, which the session itself may have made. For USER/NAME an existing file
 * wins. */
static int find_session(const struct request *request, const char *operand,
                        char id[SESSION_ID_SIZE], struct error *err)
{
    const bool slash = strchr(operand, '/');

    if (!reaches_host() || strcmp(operand, "-") == 0 || (slash && exists(request, operand)))
        return 0;

    const int rc = lookup_session(&request->places, operand, id, err);
    return rc == 0 ? 1 : slash || exists(request, operand) ? 0 : rc;
}

static int check_operand(struct check *check, struct error *err)
{
    struct verify_job job = {
        .keys = &check->keys,
        .shipped = check->shipped.count ? &check->shipped : NULL,
        .report = report,
        .context = check,
    };
    const struct request *request = check->request;
    const char *operand = check->operand;
    const bool named = reaches_host() && strcmp(operand, "ledger") == 0;
    cleanup_close int ledger = named || lies_in_ledger(request, operand)
                                   ? consult_ledger(&request->places, &job, err)
                                   : -1;
    const bool own = named || is_own(request, operand);
    char id[SESSION_ID_SIZE];
    const int found = named ? 0 : find_session(request, operand, id, err);

    if (found < 0)
        return found;
    check->open_state = NULL;
    job.session = found ? id : NULL;

    cleanup_close int fd = named   ? take_fd(&ledger)
                           : found ? open_session(check, id, err)
                                   : open_path(request, operand, own, err);
    if (fd < 0)
        return fd;
    job.open = check->open_state != NULL;
    job.follow = !job.session && !own;

    const int rc = verify_apart(check, &job, fd, err);
    return rc < 0 ? error_wrap(err, rc, "%s", operand) : 0;
}

static int read_keys(struct check *check, const char *path, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int fd = open_path(check->request, path, is_own(check->request, path), err);

    if (fd < 0)
        return fd;

    const int rc = file_read_fd(fd, KEY_FILE_LIMIT, &text);
    return rc < 0 ? error_code(err, rc, "%s", path)
                  : seal_parse_keys(path, &text, &check->keys, err);
}

static int read_seals(struct check *check, const char *path, struct error *err)
{
    cleanup_close int fd = open_path(check->request, path, is_own(check->request, path), err);

    if (fd < 0)
        return fd;

    const int rc = verify_file_read_seals(fd, &check->shipped, err);
    return rc < 0 ? error_wrap(err, rc, "%s", path) : 0;
}

static int use_host_keys(struct check *check, struct error *err)
{
    return cli_need_root(check->request, &verb_verify, err)
               ?: seal_host_keys(check->request->places.lib, &check->keys, err);
}

static int print_keys(struct check *check)
{
    struct error err;

    if (use_host_keys(check, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    for (size_t i = 0; i < check->keys.count; i++)
        puts(check->keys.items[i]);
    return EXIT_OK;
}

static bool is_plainly_a_file(const char *operand)
{
    struct stat status;

    return strchr(operand, '/') || strcmp(operand, "-") == 0 ||
           (stat(operand, &status) == 0 && S_ISREG(status.st_mode));
}

/* Files that come with their key need nothing of the host. */
static bool needs_host(const struct check *check, char **operands)
{
    while (*operands && is_plainly_a_file(*operands))
        operands++;
    return *operands || !check->keys.count;
}

static int check_all(struct check *check, char **operands)
{
    struct error err;

    if (!*operands)
        return cli_usage(&verb_verify, "name a session, a file or a directory");
    /* Where no service answers, every operand is a file. */
    if (!reaches_host() && needs_host(check, operands))
        cli_need_root(check->request, &verb_verify, &err);
    if (!check->keys.count && !reaches_host())
        return cli_usage(&verb_verify, "without root, name the host's public key with --key");
    if (!check->keys.count && use_host_keys(check, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    for (; *operands; operands++) {
        check->operand = *operands;
        if (check_operand(check, &err) < 0)
            worsen(check, cli_fail(&err, EXIT_USAGE));
    }
    return check->code;
}

static const struct option options[] = {
    {"key", required_argument, NULL, 'k'}, {"seals", required_argument, NULL, 's'},
    {"json", no_argument, NULL, 'j'},      {"print-key", no_argument, NULL, 'p'},
    {"help", no_argument, NULL, 'h'},      {0},
};

/* The ledger holds policies that a member may have no right to read. */
static bool names_ledger(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "ledger") == 0)
            return true;
    return false;
}

static int run_verify(const struct request *request, int argc, char **argv)
{
    cleanup(check_free) struct check check = {.request = request};
    bool print = false;
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'j')
            check.json = true;
        else if (option == 'p')
            print = true;
        else if (option != 'k' && option != 's')
            return cli_other_option(&verb_verify, option, argv);
        else if ((option == 'k' ? read_keys : read_seals)(&check, optarg, &err) < 0)
            return cli_fail(&err, EXIT_USAGE);
    }
    if (print && argc > 2)
        return cli_usage(&verb_verify, "--print-key stands alone");
    return print ? print_keys(&check) : check_all(&check, argv + optind);
}

const struct verb verb_verify = {
    .name = "verify",
    .summary = "check that a record or the ledger is as it was written",
    .help =
        "usage: cordon verify [OPTION...] SESSION|FILE|DIRECTORY|ledger...\n"
        "       cordon verify --print-key\n\n"
        "Names each line that was edited, removed, inserted, moved or cut off, and exits with 1\n"
        "if there is one. FILE is the ledger, or what `cordon events --format json` printed;\n"
        "- is stdin. DIRECTORY is a session's, or a copy of it. A review's directory,\n"
        "report.json and report.html are taken too. Files and a --key need no rights.\n\n"
        "  --key FILE    trust the public keys in FILE, and not this host's\n"
        "  --seals FILE  also compare with the seals in FILE, which were shipped off the host\n"
        "  --json        print one object for each record or ledger\n"
        "  --print-key   print this host's public keys, the present one first\n\n"
        "example: cordon verify --key host.pub saved.jsonl\n",
    .run = run_verify,
    .access = VERB_CLIENT,
    .needs_worker = names_ledger,
};
