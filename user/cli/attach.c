#include "cli/verbs.h"

#include "attach/target.h"
#include "base/cleanup.h"
#include "container/inspect.h"
#include "container/privilege.h"
#include "ledger/admit.h"

#include <getopt.h>
#include <string.h>

enum long_option {
    OPTION_PID = 256,
    OPTION_CGROUP,
    OPTION_AUDIT,
    OPTION_NAME,
    OPTION_LABEL,
};

static const struct option long_options[] = {
    {"policy", required_argument, NULL, 'p'},
    {"pid", required_argument, NULL, OPTION_PID},
    {"cgroup", required_argument, NULL, OPTION_CGROUP},
    {"audit", no_argument, NULL, OPTION_AUDIT},
    {"name", required_argument, NULL, OPTION_NAME},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct attachment {
    const struct request *request;
    struct strings policies;
    const char *container;
    const char *pid;
    const char *cgroup;
    const char *name;
    struct strings labels;
    bool audit;
    bool quiet;

    struct policy *policy;
    struct found found;
    struct inspection inspection;
    struct strings notes;
    char id[SESSION_ID_SIZE];
};

static void attachment_free(struct attachment *attachment)
{
    strings_free(&attachment->policies);
    strings_free(&attachment->labels);
    policy_freep(&attachment->policy);
    found_free(&attachment->found);
    inspection_free(&attachment->inspection);
    strings_free(&attachment->notes);
}

static const char **value_of(struct attachment *attachment, int option)
{
    return option == OPTION_PID      ? &attachment->pid
           : option == OPTION_CGROUP ? &attachment->cgroup
           : option == OPTION_NAME   ? &attachment->name
                                     : NULL;
}

/* Returns an exit code, or -1 to go on. */
static int parse(struct attachment *attachment, int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, ":p:qh", long_options, NULL)) != -1;) {
        const char **value = value_of(attachment, option);
        if (value && *value)
            return cli_usage(&verb_attach, "one option has two values, \"%s\" and \"%s\"", *value,
                             optarg);
        if (value)
            *value = optarg;
        else if (option == OPTION_AUDIT)
            attachment->audit = true;
        else if (option == 'q')
            attachment->quiet = true;
        else if (option != OPTION_LABEL && option != 'p')
            return cli_other_option(&verb_attach, option, argv);
        else if (option == OPTION_LABEL && (!optarg || optarg[0] == '=' || !strchr(optarg, '=')))
            return cli_usage(&verb_attach, "--label: \"%s\" is not KEY=VALUE", optarg ?: "");
        else if (strings_add(option == 'p' ? &attachment->policies : &attachment->labels, optarg) <
                 0)
            return cli_usage(&verb_attach, "out of memory");
    }
    attachment->container = argv[optind];
    if (argc - optind + !!attachment->pid + !!attachment->cgroup != 1)
        return cli_usage(&verb_attach, "give one target: a container, --pid or --cgroup");
    return attachment->policies.count ? -1 : cli_usage(&verb_attach, "give a policy with -p");
}

static int find(struct attachment *attachment, struct error *err)
{
    const char *text = attachment->pid;
    char *end = NULL;

    if (attachment->cgroup)
        return find_cgroup(attachment->cgroup, &attachment->found, err);
    if (!text)
        return find_container(attachment->request, attachment->container, &attachment->found, err);

    const long pid = strtol(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end || pid < 1 || pid > INT_MAX)
        return error_set(err, EINVAL, "--pid: \"%.200s\" is not a process id", text);
    return find_process((pid_t)pid, &attachment->found, err);
}

static int raise_walls(struct attachment *attachment, struct error *err)
{
    const struct inspection *inspection = &attachment->inspection;
    const struct found *found = &attachment->found;
    const bool confined = inspection->unconfined.count == 0;
    const struct target target = {
        .cgroup = found->group.path,
        .pid = found->pid,
        .root = "/",
        .search_path = inspection->search_path,
        .uid = inspection->uid,
        .gid = inspection->gid,
        .confined = confined,
        .unconfined = confined ? NULL : inspection->unconfined.items[0],
        .container = {.id = found->id,
                      .name = found->name,
                      .image = found->image,
                      .pod = found->pod,
                      .namespace = found->namespace},
    };
    const struct target_options options = {.request = attachment->request,
                                           .policy = attachment->policy,
                                           .target = &target,
                                           .name = attachment->name,
                                           .labels = &attachment->labels};

    return target_attach(&options, attachment->id, &attachment->notes, err);
}

/* Inspects the target again. It kept running until the walls were up, so it may have made a socket,
 * or ended and left its pid to another process. */
static int confirm(struct attachment *attachment, struct error *err)
{
    cleanup(inspection_free) struct inspection again = {0};
    struct error trouble;
    int rc = inspect_again(&attachment->found, &again, err);

    rc = rc ?: attachment->policy->audit ? 0 : privilege_refuse(&again.findings, err);
    if (rc < 0 && target_detach(attachment->request, attachment->id, &trouble) < 0)
        cli_say("session %s: %s", attachment->id, trouble.text);
    return rc;
}

static int wall(struct attachment *attachment, struct error *err)
{
    const int lsm = target_has_lsm(err);
    int rc = lsm < 0 ? lsm
                     : inspect_target(attachment->request, attachment->policy, &attachment->found,
                                      lsm, &attachment->inspection, err);

    if (rc == 0 && !attachment->policy->audit)
        rc = privilege_refuse(&attachment->inspection.findings, err);
    rc = rc ?: raise_walls(attachment, err) ?: confirm(attachment, err);
    if (rc < 0)
        return error_wrap(err, rc, "cannot attach to %s%s", attachment->pid ? "process " : "",
                          attachment->container ?: attachment->pid ?: attachment->cgroup);
    return 0;
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(attachment_free) struct attachment attachment = {.request = request,
                                                             .found = FOUND_NONE};
    const int code = parse(&attachment, argc, argv);
    struct error err;

    if (code >= 0)
        return code;
    if (admit_load_all(request, &attachment.policies, &attachment.policy, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    attachment.policy->audit |= attachment.audit;
    if ((cli_need_root(request, &verb_attach, &err) ?: find(&attachment, &err)
                                                    ?: wall(&attachment, &err)) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (!attachment.quiet) {
        for (size_t i = 0; i < attachment.inspection.findings.count; i++)
            cli_say("warning: outside audit mode it would be refused: %s",
                    attachment.inspection.findings.items[i]);
        cli_say_each(&attachment.inspection.notes);
        cli_say_each(&attachment.notes);
    }
    puts(attachment.id);
    return EXIT_OK;
}

const struct verb verb_attach = {
    .name = "attach",
    .summary = "wall a running container or service",
    .help = "usage: cordon attach -p POLICY [OPTION...] CONTAINER | --pid PID | --cgroup PATH\n\n"
            "CONTAINER is a name, an id or the start of an id, in Docker, Podman or containerd.\n"
            "docker:NAME, podman:NAME and containerd:NAMESPACE/NAME ask only that engine.\n\n"
            "  -p, --policy POLICY    a file, an installed policy or a preset; several add up\n"
            "      --pid PID          the cgroup of that process, with all that is in it\n"
            "      --cgroup PATH      a cgroup, such as /system.slice/agent.service\n"
            "      --audit            record what would be denied, and deny nothing\n"
            "      --name NAME        name the session\n"
            "      --label KEY=VALUE  add a label to its record\n"
            "  -q, --quiet            no messages but errors\n\n"
            "Prints the session's id. The session ends with the target, or at `cordon detach`.\n"
            "It refuses the host, a login, and a target that could undo the walls.\n\n"
            "example: sudo cordon attach -p agent.yaml my-agent\n",
    .run = run,
};
