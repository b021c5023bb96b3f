#include "cli/verbs.h"

#include "api/message.h"
#include "base/cleanup.h"
#include "base/helper.h"
#include "store/name.h"

#include <getopt.h>
#include <string.h>

enum {
    OPTION_TEXT = 256, /* may be given once */
    OPTION_LIST,
    DOMAIN_BYTES_MAX = 63,
};

static const struct option options[] = {
    {"policy", required_argument, NULL, 'p'},
    {"template", required_argument, NULL, OPTION_LIST},
    {"listen", required_argument, NULL, OPTION_TEXT},
    {"key-file", required_argument, NULL, OPTION_TEXT},
    {"state", required_argument, NULL, OPTION_TEXT},
    {"tls-cert", required_argument, NULL, OPTION_TEXT},
    {"tls-key", required_argument, NULL, OPTION_TEXT},
    {"domain", required_argument, NULL, OPTION_TEXT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool is_installed_name(const char *name)
{
    const char *ending = strrchr(name, '.') ?: "";

    return store_name_is_valid(name) && strcmp(ending, ".yaml") != 0 &&
           strcmp(ending, ".yml") != 0 && strcmp(ending, ".json") != 0;
}

/* Returns an exit code, or -1 to go on. */
static int parse(json_t *given, int argc, char **argv)
{
    for (int option, row = 0; (option = getopt_long(argc, argv, ":p:h", options, &row)) != -1;) {
        const char *name = option == 'p' ? "policy" : options[row].name;

        if (option != 'p' && option != OPTION_LIST && option != OPTION_TEXT)
            return cli_other_option(&verb_api, option, argv);
        if (option == OPTION_LIST && !is_installed_name(optarg))
            return cli_usage(&verb_api,
                             "--template takes the name of an installed policy, and no path");
        if (option == OPTION_TEXT && json_object_get(given, name))
            return cli_usage(&verb_api, "give --%s once", name);
        if (!*optarg ||
            (option == OPTION_TEXT
                 ? json_object_set_new(given, name, json_string(optarg))
                 : json_array_append_new(json_object_get(given, name), json_string(optarg))) < 0)
            return cli_usage(&verb_api, "--%s needs a value in UTF-8", name);
    }
    if (optind < argc)
        return cli_usage(&verb_api, "unexpected argument \"%s\"", argv[optind]);
    if (!json_object_get(given, "key-file"))
        return cli_usage(&verb_api, "--key-file is required");
    if (!json_object_get(given, "tls-cert") != !json_object_get(given, "tls-key"))
        return cli_usage(&verb_api, "--tls-cert and --tls-key go together");
    if (strlen(api_text(given, "domain")) > DOMAIN_BYTES_MAX)
        return cli_usage(&verb_api, "--domain has at most %d bytes", DOMAIN_BYTES_MAX);
    return -1;
}

static json_t *defaults(const struct request *request)
{
    const struct places *places = &request->places;
    const char *base = request_getenv(request, "XDG_STATE_HOME") ?: "";

    return json_pack("{ss so ss ss ss ss ss}", "listen", "127.0.0.1:8900", "state",
                     base[0] == '/'
                         ? json_sprintf("%s/cordon/api", base)
                         : json_sprintf("%s/.local/state/cordon/api", request->caller.home),
                     "run", places->run, "lib", places->lib, "etc", places->etc, "presets",
                     places->presets, "directory", request->directory);
}

static int become_server(const struct request *request, json_t *given, struct error *err)
{
    cleanup(json_decrefp) json_t *rest = defaults(request);
    json_t *policies = json_object_get(given, "policy");
    char path[PATH_MAX];

    if (json_array_size(policies) == 0)
        json_array_append_new(policies, json_string("shell"));

    cleanup_free char *text =
        json_object_update_missing(given, rest) < 0 ? NULL : json_dumps(given, JSON_COMPACT);
    if (!text)
        return error_set(err, EILSEQ, "the paths of your home and of this directory must be UTF-8");
    if (helper_find("cordon-api", path, err) < 0)
        return -ENOENT;
    execv(path, (char *const[]){(char[]){"cordon-api"}, text, NULL});
    return error_errno(err, "cannot start %s", path);
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(json_decrefp) json_t *given = json_pack("{s[] s[]}", "policy", "template");
    const int code = parse(given, argc, argv);
    struct error err;

    if (code >= 0)
        return code;
    if (geteuid() == 0)
        error_set(&err, EPERM,
                  "`cordon api` never runs as root; run it as a member of the group cordon");
    else if (cli_need_root(request, &verb_api, &err) == 0)
        become_server(request, given, &err);
    return cli_fail(&err, EXIT_USAGE);
}

const struct verb verb_api = {
    .name = "api",
    .summary = "serve sandboxes to E2B's SDKs",
    .help =
        "usage: cordon api --key-file FILE [OPTION...]\n\n"
        "Serves E2B's API until it is stopped. Each sandbox is a long session with an empty\n"
        "workspace, and outlasts the server. It runs as a member of the group, never as root.\n\n"
        "      --key-file FILE    the clients' keys, one a line; each sees only its own sandboxes\n"
        "      --listen ADDRESS   HOST:PORT or unix:PATH; the default is 127.0.0.1:8900\n"
        "  -p, --policy POLICY    of the default template; several add up; without one, `shell`\n"
        "      --template NAME    also offer this installed policy; may be repeated\n"
        "      --state DIRECTORY  the default is ~/.local/state/cordon/api\n"
        "      --tls-cert FILE    a certificate in PEM; needed on any address but loopback\n"
        "      --tls-key FILE     its key\n"
        "      --domain NAME      a sandbox's port is at PORT-SANDBOX.NAME; the default is\n"
        "                         localhost and the server's port\n\n"
        "example: cordon api --key-file key -p dev\n",
    .run = run,
    .access = VERB_CLIENT,
};
