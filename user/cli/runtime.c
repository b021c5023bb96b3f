#include "cli/verbs.h"

#include "attach/engine.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/runtime_install.h"
#include "container/delegate.h"
#include "container/rehearsal.h"
#include "container/spec.h"
#include "container/wrap.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

struct wrapper {
    struct arguments arguments;
    struct request request;
    struct config config;
    struct strings hook;
    struct strings notes;
    struct buffer refusal;
    struct wrap wrap;
    char runtime[PATH_MAX];
};

struct command {
    const char *name;
    int (*prepare)(struct wrapper *wrapper, struct error *err);
    bool own; /* no runtime follows */
    bool hook;
};

static void wrapper_free(struct wrapper *wrapper)
{
    arguments_free(&wrapper->arguments);
    cli_request_free(&wrapper->request);
    config_free(&wrapper->config);
    strings_free(&wrapper->hook);
    strings_free(&wrapper->notes);
    buffer_free(&wrapper->refusal);
}

/* As runc writes it: an engine shows its user the last error in this file. */
static void write_log(const struct arguments *arguments, const char *level, const char *text)
{
    cleanup(buffer_free) struct buffer message = {0};
    char now[TIMESTAMP_SIZE];

    if (!arguments->log || strcmp(arguments->log, "/dev/stderr") == 0)
        return;
    buffer_puts(&message, "cordon: ");
    text_add_printable(&message, text);
    timestamp_format(clock_wall(), now);

    const bool json = strcmp(arguments->log_format ?: "", "json") == 0;
    cleanup(json_decrefp) json_t *entry =
        json_pack("{s:s, s:s, s:s}", "level", level, "msg", buffer_text(&message), "time", now);
    cleanup_free char *encoded =
        json_dumps(json ? entry : json_object_get(entry, "msg"), JSON_COMPACT | JSON_ENCODE_ANY);
    cleanup_close int fd = open(arguments->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (fd < 0 || !encoded)
        return;
    if (json)
        dprintf(fd, "%s\n", encoded);
    else
        dprintf(fd, "time=\"%s\" level=%s msg=%s\n", now, level, encoded);
}

static void report(const struct arguments *arguments, const char *level, const char *text)
{
    cli_say("%s", text);
    write_log(arguments, level, text);
}

/* Podman and crun discard what a hook says, and runc shows it only after a failure. */
static void borrow_stderr(bool failed)
{
    struct stat status;

    if (failed && fstat(STDERR_FILENO, &status) == 0 && status.st_rdev != makedev(1, 3))
        return;

    cleanup_close int parent = (int)syscall(SYS_pidfd_open, getppid(), 0);
    cleanup_close int theirs = (int)syscall(SYS_pidfd_getfd, parent, STDERR_FILENO, 0);
    if (theirs >= 0)
        dup2(theirs, STDERR_FILENO);
}

static int read_request(struct wrapper *wrapper, const char *root, struct error *err)
{
    cleanup_free char *directory = getcwd(NULL, 0);

    /* An engine may delete a container from within a bundle that is gone. */
    if (!directory && chdir("/") < 0)
        return error_errno(err, "/");
    /* The hook will run for root, whoever started the engine. */
    if (unsetenv("SUDO_UID") < 0 || (root && setenv("CORDON_ROOT", root, 1) < 0))
        return error_memory(err);
    cli_request_free(&wrapper->request);

    const int rc = cli_request_read(&wrapper->request, err);
    umask(wrapper->request.umask);
    return rc;
}

/* A fault in config.yaml stops a start. It must not keep a container from being stopped. */
static int read_settings(struct wrapper *wrapper, bool strict, struct error *err)
{
    const struct arguments *arguments = &wrapper->arguments;
    const struct config_runtime *settings = &wrapper->config.runtime;
    int rc = read_request(wrapper, arguments->root, err);

    if (rc < 0)
        return rc;
    rc = config_load(&wrapper->request.places, &wrapper->config, err);
    if (rc == 0 && settings->root && !arguments->root) {
        if ((rc = read_request(wrapper, settings->root, err)) < 0)
            return rc;
        config_free(&wrapper->config);
        rc = config_load(&wrapper->request.places, &wrapper->config, err);
    }
    wrapper->wrap = (struct wrap){
        .request = &wrapper->request,
        .config = &wrapper->config,
        .given = {arguments->policy ?: settings->policy, arguments->audit || settings->audit},
        .hook = &wrapper->hook,
        .notes = &wrapper->notes,
        .refusal = &wrapper->refusal,
    };
    return strict ? rc : 0;
}

static int name_hook(struct wrapper *wrapper, struct error *err)
{
    const char *etc = wrapper->request.places.etc;
    cleanup_free char *root = strndup(etc, strlen(etc) - strlen("/etc/cordon"));
    cleanup_free char *self = realpath("/proc/self/exe", NULL);
    const char *const words[] = {self, "cordon", "runtime", "--cordon-root", root, "hook"};

    if (!self)
        return error_errno(err, "cannot find cordon's own executable");
    if (geteuid() != 0)
        return error_set(err, EPERM, "walling a container needs root; run the engine as root");
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (!words[i] || strings_add(&wrapper->hook, words[i]) < 0)
            return error_memory(err);
    return 0;
}

/* A review's container keeps the machine's settings, and gets the review's places. */
static int rehearse(struct wrapper *wrapper, json_t *spec, struct error *err)
{
    char root[PATH_MAX];
    const int rc = rehearsal_find(&wrapper->request.places, spec, root, err);

    if (rc <= 0)
        return rc;
    wrapper->wrap.rehearsal = true;
    wrapper->wrap.given.name = REHEARSAL_POLICY;
    return read_request(wrapper, root, err);
}

static int read_command(struct wrapper *wrapper, struct error *err)
{
    const int rc = arguments_read_command(&wrapper->arguments, err);
    const char *activated = request_getenv(&wrapper->request, "LISTEN_FDS");

    wrapper->wrap.descriptors = STDERR_FILENO + 1 + strtoul(activated ?: "", NULL, 10) +
                                strtoul(wrapper->arguments.preserved ?: "", NULL, 0);
    return rc;
}

static int prepare_start(struct wrapper *wrapper, struct error *err)
{
    struct arguments *arguments = &wrapper->arguments;
    char bundle[PATH_MAX], path[PATH_MAX];
    cleanup(json_decrefp) json_t *spec = NULL;
    int rc = read_command(wrapper, err);

    if (rc < 0)
        return rc;
    if (!realpath(arguments->bundle && arguments->bundle[0] ? arguments->bundle : ".", bundle))
        return error_errno(err, "cannot find the bundle %s", arguments->bundle ?: ".");
    rc = wrap_load(bundle, path, &spec, err) ?: rehearse(wrapper, spec, err);
    rc = rc ?: name_hook(wrapper, err);
    rc = rc ?: wrap_spec(&wrapper->wrap, spec, bundle, arguments->id, err);
    return rc <= 0 ? rc : spec_save(spec, path, err);
}

static int prepare_exec(struct wrapper *wrapper, struct error *err)
{
    cleanup(json_decrefp) json_t *state = NULL;
    const int rc = read_command(wrapper, err)
                       ?: delegate_state(wrapper->runtime, &wrapper->arguments, &state, err);

    return rc
               ?: wrap_exec(&wrapper->wrap, &wrapper->arguments, spec_text(state, "bundle") ?: "",
                            err);
}

static int refuse_restore(struct wrapper *wrapper, struct error *err)
{
    (void)wrapper;
    return error_set(err, ENOTSUP,
                     "a checkpoint brings back programs and sockets that were never judged; start "
                     "the container anew");
}

static int read_input(json_t **out, struct error *err)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    int rc = file_read_fd(STDIN_FILENO, SPEC_BYTES_MAX, &bytes);

    if (rc < 0)
        return error_code(err, rc, "cannot read stdin");
    rc = spec_parse(&bytes, out, err);
    return rc < 0 ? error_wrap(err, rc, "stdin") : 0;
}

static int filter_spec(struct wrapper *wrapper, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(json_decrefp) json_t *spec = NULL;
    int rc = read_input(&spec, err) ?: spec_check(spec, err) ?: rehearse(wrapper, spec, err);

    rc = rc ?: name_hook(wrapper, err);
    rc = rc ?: wrap_spec(&wrapper->wrap, spec, NULL, NULL, err);
    if (rc < 0 || (rc = spec_format(spec, &text, err)) < 0)
        return rc;
    rc = file_write_all(STDOUT_FILENO, text.data, text.size);
    return rc < 0 ? error_code(err, rc, "cannot write the spec") : 0;
}

static int raise_walls(struct wrapper *wrapper, struct error *err)
{
    cleanup(json_decrefp) json_t *state = NULL;
    int rc = read_input(&state, err) ?: cli_need_root(&wrapper->request, &verb_runtime, err);

    rc = rc ?: rehearsal_join(&wrapper->request.places, err);
    if (rc > 0)
        rc = read_request(wrapper, REHEARSAL_STATE, err);
    umask(022);
    return rc ?: wrap_hook(&wrapper->wrap, state, err);
}

static int check_settings(struct wrapper *wrapper, struct error *err)
{
    return binding_check(&wrapper->request, &wrapper->config, err);
}

static int print_reviews(struct wrapper *wrapper, struct error *err)
{
    if (dprintf(STDOUT_FILENO, "%s/" REHEARSAL_ROOTS "\n", wrapper->request.places.run) < 0)
        return error_errno(err, "cannot write to stdout");
    return 0;
}

static int print_engine(struct wrapper *wrapper, struct error *err)
{
    const int engine =
        cli_need_root(&wrapper->request, &verb_runtime, err) ?: target_engine_find(err);

    if (engine >= 0)
        cli_print("%s", target_engine_name((enum target_engine)engine));
    return engine < 0 ? engine : 0;
}

static const struct command commands[] = {
    {"create", .prepare = prepare_start},
    {"run", .prepare = prepare_start},
    {"exec", .prepare = prepare_exec},
    {"restore", .prepare = refuse_restore},
    {"check", check_settings, .own = true},
    {"engine", print_engine, .own = true},
    {"reviews", print_reviews, .own = true},
    {"precreate", filter_spec, .own = true, .hook = true},
    {"hook", raise_walls, .own = true, .hook = true},
    {0},
};

static bool asks_for_help(char *const *words)
{
    return words[0] && words[1] && !words[2] &&
           (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0);
}

/* `runc run --help` starts nothing, so it is left to the runtime. */
static const struct command *find_command(char *const *words)
{
    const struct command *command = commands;

    while (command->name &&
           (strcmp(command->name, words[0] ?: "") != 0 || (asks_for_help(words) && !command->own)))
        command++;
    return command;
}

static int serve(struct wrapper *wrapper, struct error *err)
{
    const struct arguments *arguments = &wrapper->arguments;
    const struct command *command = find_command(arguments->command);
    int rc = read_settings(wrapper, command->prepare && command->prepare != prepare_exec, err);

    if (rc == 0 && !command->own)
        rc = delegate_find(&wrapper->request, arguments->runtime ?: wrapper->config.runtime.path,
                           wrapper->runtime, err);
    if (rc == 0 && command->prepare)
        rc = command->prepare(wrapper, err);
    if (command->hook && (rc < 0 || wrapper->notes.count > 0))
        borrow_stderr(rc < 0);
    for (size_t i = 0; i < wrapper->notes.count; i++)
        report(arguments, "warning", wrapper->notes.items[i]);
    return rc < 0 || command->own ? rc : delegate_become(wrapper->runtime, arguments, err);
}

static int stand_in(int argc, char **argv)
{
    cleanup(wrapper_free) struct wrapper wrapper = {0};
    struct error err;
    const int rc = arguments_read(argv + 1, &wrapper.arguments, &err);
    char *const *words = wrapper.arguments.command;

    if (argc == 1)
        return cli_usage(&verb_runtime, "name a command of runc, such as `run`");
    if (rc == 0 &&
        (words[0] ? asks_for_help(words) && find_command(words)->own : !!wrapper.arguments.help))
        return cli_other_option(&verb_runtime, 'h', argv);
    if (rc == 0 && serve(&wrapper, &err) == 0)
        return EXIT_OK;
    report(&wrapper.arguments, "error", wrapper.refusal.data ?: err.text);
    return EXIT_FAILURE;
}

static int run(const struct request *request, int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "install") == 0)
        return verb_runtime_install.run(request, argc - 1, argv + 1);
    return stand_in(argc, argv);
}

const struct verb verb_runtime = {
    .name = "runtime",
    .summary = "stand in for runc or crun, and wall each container that starts",
    .help = "usage: cordon runtime [OPTIONS] [RUNC'S OPTIONS] COMMAND...\n"
            "       cordon runtime install [OPTION...] docker|podman|containerd\n"
            "       cordon runtime check | engine\n\n"
            "Passes every command to the real runtime. A container that `create` or `run` starts\n"
            "is walled before its first instruction, or does not start. `cordon-runtime` is the\n"
            "same. The policy is an installed one: that of the first binding in config.yaml that\n"
            "matches, else --policy, else the annotation cordon.policy.\n\n"
            "  --policy NAME      the policy of a container that no binding matches\n"
            "  --runtime PROGRAM  the real runtime; by default runc, else crun\n"
            "  --audit            record denials without enforcing them\n"
            "  --cordon-root DIR  as CORDON_ROOT\n\n"
            "In config.yaml these are policy, path, audit and root, below `runtime:`.\n"
            "`restore` is refused. `check` reads config.yaml and every installed policy, and\n"
            "starts nothing. `engine` names what walls a container's programs on this kernel.\n"
            "`precreate` is Podman's hook, and `reviews` serves `cordon review`.\n\n"
            "example: sudo cordon runtime --policy web run --bundle ./web web-1\n"
            "         sudo cordon runtime check\n",
    .run = run,
    .reads_request = true,
};
