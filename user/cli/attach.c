#include "cli/attach.h"

#include "attach/engine.h"
#include "attach/target.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "container/inspect.h"
#include "container/mend.h"
#include "container/pause.h"
#include "container/privilege.h"
#include "container/restart_watch.h"
#include "container/rewall.h"
#include "ledger/admit.h"
#include "monitor/client_table.h"

#include <getopt.h>
#include <poll.h>
#include <string.h>
#include <syslog.h>

enum long_option {
    OPTION_PID = 256,
    OPTION_CGROUP,
    OPTION_AUDIT,
    OPTION_NAME,
    OPTION_LABEL,
    OPTION_ONCE,
    OPTION_LIST,
};

static const struct option long_options[] = {
    {"policy", required_argument, NULL, 'p'},
    {"pid", required_argument, NULL, OPTION_PID},
    {"cgroup", required_argument, NULL, OPTION_CGROUP},
    {"audit", no_argument, NULL, OPTION_AUDIT},
    {"name", required_argument, NULL, OPTION_NAME},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"once", no_argument, NULL, OPTION_ONCE},
    {"list", no_argument, NULL, OPTION_LIST},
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
    bool once;
    bool list;
    const char *restart_of; /* and `gap_ms`: as in struct record_container */
    uint64_t gap_ms;

    struct policy *policy;
    struct found found;
    struct inspection inspection;
    struct strings notes;
    struct strings reasons; /* for which it is refused */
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
    strings_free(&attachment->reasons);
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
        else if (option == OPTION_ONCE)
            attachment->once = true;
        else if (option == OPTION_LIST)
            attachment->list = true;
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
    if (attachment->list)
        return argc == 2 ? -1 : cli_usage(&verb_attach, "--list takes nothing else");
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
    const struct target target = {
        .cgroup = found->group.path,
        .pid = found->pid,
        .root = "/",
        .search_path = inspection->search_path,
        .uid = inspection->uid,
        .gid = inspection->gid,
        .confined = inspection->unconfined.count == 0,
        .packet_sockets = inspection->packet_sockets,
        .container = {.id = found->id,
                      .name = found->name,
                      .image = found->image,
                      .pod = found->pod,
                      .namespace = found->namespace,
                      .restart_of = attachment->restart_of,
                      .gap_ms = attachment->gap_ms},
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

/* Fails with every reason for which the target is refused. Audit mode refuses none. */
static int refuse(struct attachment *attachment, struct error *err)
{
    const struct inspection *inspection = &attachment->inspection;
    const bool audit = attachment->policy->audit;
    int rc = 0;

    for (size_t i = 0; rc == 0 && !audit && i < inspection->findings.count; i++)
        rc = strings_add(&attachment->reasons, inspection->findings.items[i]);
    for (size_t i = 0; rc == 0 && i < inspection->unconfined.count; i++)
        rc = strings_addf(audit ? &attachment->notes : &attachment->reasons, "%s%s",
                          audit ? "the record may miss something: " : "",
                          inspection->unconfined.items[i]);
    return rc < 0 ? error_memory(err) : privilege_refuse(&attachment->reasons, err);
}

static int explain_refusal(const struct attachment *attachment)
{
    cleanup(buffer_free) struct buffer command = {0};

    cli_say("cannot attach to %s%s: " PRIVILEGE_REFUSAL, attachment->pid ? "process " : "",
            attachment->container ?: attachment->pid ?: attachment->cgroup);
    for (size_t i = 0; i < attachment->reasons.count; i++)
        cli_say("  %zu. %s", i + 1, attachment->reasons.items[i]);
    cli_say("%s", mend_advise(attachment->request, &attachment->policies, &attachment->found,
                              &attachment->inspection, &command));
    if (command.size > 0 && !command.failed)
        fprintf(stderr, "%s\n", command.data);
    return EXIT_USAGE;
}

static int wall(struct attachment *attachment, struct error *err)
{
    const int engine = target_engine_find(err);
    int rc = engine < 0
                 ? engine
                 : inspect_target(attachment->request, attachment->policy, &attachment->found,
                                  target_engine_has_guard((enum target_engine)engine),
                                  &attachment->inspection, err);

    rc = rc ?: refuse(attachment, err);
    rc = rc ?: raise_walls(attachment, err) ?: confirm(attachment, err);
    if (rc < 0)
        return error_wrap(err, rc, "cannot attach to %s%s", attachment->pid ? "process " : "",
                          attachment->container ?: attachment->pid ?: attachment->cgroup);
    return 0;
}

/* Has the target walled again after each restart. */
static int outlast(struct attachment *attachment, struct error *err)
{
    const struct request *request = attachment->request;
    const struct policy *policy = attachment->policy;
    const struct attached_source source = {attachment->id,
                                           request,
                                           policy,
                                           &attachment->found,
                                           attachment->name,
                                           &attachment->labels,
                                           attachment->inspection.uid};
    struct error trouble;
    const int rc =
        attached_store(&source, err) ?: restart_watch_start(&request->places, attachment->id, err);

    if (rc < 0 && (attached_remove(&request->places, attachment->id, &trouble)
                       ?: target_detach(request, attachment->id, &trouble)) < 0)
        cli_say("session %s: %s", attachment->id, trouble.text);
    for (size_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].from.env)
            strings_addf(&attachment->notes,
                         "the credential %s comes from a variable, which a reboot loses; the "
                         "target then stays stopped until it is attached anew",
                         policy->credentials[i].name);
    return rc;
}

static int recall_target(struct attachment *attachment, const struct attached *stored, pid_t pid,
                         struct error *err)
{
    const struct record_container *container = &stored->container;
    struct found *found = &attachment->found;
    const struct {
        char **to;
        const char *from;
    } texts[] = {{&found->id, container->id},
                 {&found->name, container->name},
                 {&found->image, container->image},
                 {&found->pod, container->pod},
                 {&found->namespace, container->namespace}};
    char path[PATH_MAX];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if (texts[i].from && !(*texts[i].to = strdup(texts[i].from)))
            return error_memory(err);
    for (size_t i = 0; i < stored->labels.count; i++)
        if (strings_add(&attachment->labels, stored->labels.items[i]) < 0)
            return error_memory(err);
    attachment->container = attached_title(stored);
    attachment->name = stored->name;
    attachment->restart_of = stored->id;
    return cgroup_group_open(container->cgroup, &found->group, err)
               ?: found_hold(found, pid, path, err);
}

/* The last session may still be ending, and until then it has the name, and perhaps the cgroup. */
static int wall_when_free(struct attachment *attachment, struct error *err)
{
    const uint64_t deadline = clock_boot() + 2 * NS_PER_SECOND;

    for (;; poll(NULL, 0, 10)) {
        session_recover(&attachment->request->places, &attachment->notes, err);

        const int rc = wall(attachment, err);
        if (rc != -EEXIST || clock_boot() > deadline)
            return rc;
        inspection_free(&attachment->inspection);
        attachment->inspection = (struct inspection){0};
    }
}

static int wall_again(const struct places *places, const struct attached *stored, pid_t pid,
                      uint64_t gap_ms, struct error *err)
{
    cleanup(attach_state_free) struct attach_state state = {0};
    cleanup(attach_order_free) struct attach_order order = {0};
    cleanup(attachment_free) struct attachment attachment = {
        .request = &order.request, .found = FOUND_NONE, .gap_ms = gap_ms};
    int rc = attached_read_order(places, stored, &state, &order, err);

    attachment.policy = take_pointer(&order.policy);
    client_table_serve_here(&order.request);
    rc = rc ?: recall_target(&attachment, stored, pid, err);
    rc = rc ?: wall_when_free(&attachment, err);
    /* Its watcher does so too, unless that has died. */
    if (rc == 0)
        pause_release(&attachment.found.group);
    return rc;
}

int attach_again(const struct places *places, const char *operand)
{
    cleanup(attached_free) struct attached stored = {0};
    char id[SESSION_ID_SIZE];
    char *rest = NULL;
    struct error err;

    snprintf(id, sizeof(id), "%s", operand);
    const pid_t pid = (pid_t)strtol(operand + strlen(id), &rest, 10);
    if (attached_read(places, id, &stored, &err) < 0)
        return EXIT_USAGE;
    if (!pid)
        return rewall_forget_removed(places, &stored, &err) < 0 ? EXIT_USAGE : EXIT_OK;

    cleanup_close int lock = attached_lock(places, id);
    if (lock < 0 || wall_again(places, &stored, pid, strtoull(rest, NULL, 10), &err) == 0)
        return EXIT_OK;
    attached_set_problem(places, id, err.text);

    cleanup(buffer_free) struct buffer line = {0};
    text_add_printable(&line, err.text);
    syslog(LOG_DAEMON | LOG_ERR, "after a restart: %s", buffer_text(&line));
    return EXIT_USAGE;
}

static int list(const struct request *request)
{
    const struct places *places = &request->places;
    cleanup(strings_free) struct strings ids = {0};
    struct error err;

    if (cli_need_root(request, &verb_attach, &err) < 0 || attached_list(places, &ids, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    cli_print("%-12s  %-12s  %-16s  %s", "ATTACHMENT", "SESSION", "POLICY", "TARGET");
    for (size_t i = 0; i < ids.count; i++) {
        cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
        cleanup(attached_free) struct attached one = {0};
        char session[SESSION_ID_SIZE] = "-";

        if (attached_read(places, ids.items[i], &one, &err) < 0)
            continue;
        if (cgroup_group_open(one.container.cgroup, &group, &err) == 0)
            target_find_walls(places, &group, session);
        cli_print("%-12s  %-12s  %-16s  %s", one.id, session, one.policy_name,
                  attached_title(&one));
    }
    return EXIT_OK;
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(attachment_free) struct attachment attachment = {.request = request,
                                                             .found = FOUND_NONE};
    const int code = parse(&attachment, argc, argv);
    struct error err;

    if (code >= 0)
        return code;
    if (attachment.list)
        return list(request);

    const struct strings names = attachment.policies;
    if (admit_load_all(request, &names, &attachment.policy, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    attachment.policy->audit |= attachment.audit;
    if ((cli_need_root(request, &verb_attach, &err) ?: find(&attachment, &err)
                                                    ?: wall(&attachment, &err)) < 0)
        return attachment.reasons.count ? explain_refusal(&attachment) : cli_fail(&err, EXIT_USAGE);
    if (!attachment.once && outlast(&attachment, &err) < 0)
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
    .help =
        "usage: cordon attach -p POLICY [OPTION...] CONTAINER | --pid PID | --cgroup PATH\n"
        "       cordon attach --list\n\n"
        "CONTAINER is a name, an id or the start of an id, in Docker, Podman or containerd.\n"
        "docker:NAME, podman:NAME and containerd:NAMESPACE/NAME ask only that engine.\n\n"
        "  -p, --policy POLICY    a file, an installed policy or a preset; several add up\n"
        "      --pid PID          the cgroup of that process, with all that is in it\n"
        "      --cgroup PATH      a cgroup, such as /system.slice/agent.service\n"
        "      --audit            record what would be denied, and deny nothing\n"
        "      --name NAME        name the session\n"
        "      --label KEY=VALUE  add a label to its record\n"
        "      --once             do not wall it again after a restart\n"
        "      --list             list what is attached, whether it runs or not\n"
        "  -q, --quiet            no messages but errors\n\n"
        "Prints the session's id. A target that restarts is walled again, until `cordon detach`.\n"
        "It refuses the host, a login, and a target that could undo the walls.\n\n"
        "example: sudo cordon attach -p agent.yaml my-agent\n",
    .run = run,
};
