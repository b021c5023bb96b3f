#include "cli/runtime_install.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "container/setup.h"
#include "policy/quantity.h"

#include <getopt.h>
#include <string.h>

/* Engines' settings hold it in JSON or TOML, and Docker puts it in a shell script. */
#define PATH_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

enum {
    DEFAULT_SECONDS = 60
};

enum long_option {
    OPTION_REMOVE = 256,
    OPTION_DRY_RUN,
    OPTION_PATH,
    OPTION_RESTART,
    OPTION_TIMEOUT,
};

/* Returns an exit code, or -1 to go on. */
static int parse(struct setup *setup, bool *dry_run, int argc, char **argv)
{
    static const struct option options[] = {
        {"remove", no_argument, NULL, OPTION_REMOVE},
        {"dry-run", no_argument, NULL, OPTION_DRY_RUN},
        {"path", required_argument, NULL, OPTION_PATH},
        {"restart", required_argument, NULL, OPTION_RESTART},
        {"timeout", required_argument, NULL, OPTION_TIMEOUT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == OPTION_REMOVE)
            setup->remove = true;
        else if (option == OPTION_DRY_RUN)
            *dry_run = true;
        else if (option == OPTION_PATH)
            setup->wrapper = optarg;
        else if (option == OPTION_RESTART)
            setup->restart = optarg;
        else if (option != OPTION_TIMEOUT)
            return cli_other_option(&verb_runtime_install, option, argv);
        else if (quantity_parse_duration(optarg, &setup->timeout, &err) < 0)
            return cli_usage(&verb_runtime_install, "--timeout: %s", err.text);
    }
    return argc - optind == 1
               ? -1
               : cli_usage(&verb_runtime_install, "name one engine: docker, podman or containerd");
}

static int find_wrapper(struct setup *setup, char beside[PATH_MAX], struct error *err)
{
    cleanup_free char *self = realpath("/proc/self/exe", NULL);

    if (!setup->wrapper && self &&
        path_format(beside, "%.*s/cordon-runtime", (int)(strrchr(self, '/') - self), self) == 0)
        setup->wrapper = beside;

    const char *path = setup->wrapper ?: "";
    if (path[0] != '/' || path[strspn(path, PATH_BYTES)] ||
        strcmp(basename(path), "cordon-runtime") != 0)
        return error_set(err, EINVAL,
                         "\"%.200s\" cannot be the runtime; give --path an absolute path of "
                         "letters, digits and _./+- that ends in /cordon-runtime",
                         path);
    return access(path, X_OK) < 0 ? error_errno(err, "%s", path) : 0;
}

static int install(struct setup *setup, const char *engine, bool dry_run, struct error *err)
{
    cleanup(strings_free) struct strings lines = {0};
    const int rc = setup_plan(setup, engine, err);

    if (rc < 0)
        return rc;
    if (setup_describe(setup, &lines) < 0)
        return error_memory(err);
    cli_print(lines.count ? "%s:" : "%s needs no change", setup->path);
    for (size_t i = 0; i < lines.count; i++)
        cli_print("%s", lines.items[i]);
    fflush(stdout);
    return dry_run ? 0 : setup_apply(setup, err);
}

static int run(const struct request *unread, int argc, char **argv)
{
    cleanup(cli_request_free) struct request request = {0};
    cleanup(setup_free) struct setup setup = {.request = &request,
                                              .timeout = DEFAULT_SECONDS * NS_PER_SECOND};
    bool dry_run = false;
    const int code = parse(&setup, &dry_run, argc, argv);
    char wrapper[PATH_MAX];
    struct error err;

    (void)unread;
    if (code >= 0)
        return code;

    int rc =
        cli_request_read(&request, &err) ?: cli_need_root(&request, &verb_runtime_install, &err);
    rc = rc ?: setup.remove ? 0 : find_wrapper(&setup, wrapper, &err);
    rc = rc ?: install(&setup, argv[optind], dry_run, &err);
    cli_say_each(&setup.notes);
    return rc < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_runtime_install = {
    .name = "runtime install",
    .summary = "set a container engine up for cordon",
    .help = "usage: cordon runtime install [OPTION...] docker|podman|containerd\n\n"
            "Prints the change to the engine's settings, makes it, and has a running engine read\n"
            "it. If the engine does not take it, the old settings return. No container is\n"
            "restarted. Docker gets a runtime cordon-NAME for each installed policy, so run this\n"
            "again after adding one.\n\n"
            "      --remove            take cordon out of the settings\n"
            "      --dry-run           only print the change\n"
            "      --path PROGRAM      the cordon-runtime to register; by default this cordon's\n"
            "      --restart COMMAND   what has the engine read its settings; by default SIGHUP\n"
            "                          for Docker, and `systemctl restart containerd`\n"
            "      --timeout DURATION  how long the engine may take; 60s unless given\n\n"
            "example: sudo cordon runtime install docker\n",
    .run = run,
    .reads_request = true,
};
