#include "cli/worker.h"

#include "attach/target.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/wire_news.h"
#include "cli/attach.h"
#include "cli/verbs.h"
#include "config/config.h"
#include "container/restart_watch.h"
#include "credential/key.h"
#include "host/recover.h"
#include "monitor/client_table.h"
#include "policy/quantity.h"
#include "protocol/ask.h"
#include "protocol/launch.h"
#include "service/wire.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    DEFAULT_SESSIONS = 256,
    DEFAULT_PROCESSES = 8192,
};

static int take_caller(struct caller *caller, struct error *err)
{
    const int count = getgroups(0, NULL);

    *caller = (struct caller){geteuid(),     getegid(), calloc((size_t)count + 1, sizeof(gid_t)),
                              (size_t)count, NULL,      NULL};
    if (count < 0 || !caller->groups || getgroups(count, caller->groups) < 0)
        return error_errno(err, "cannot read the caller's groups");
    return 0;
}

/* Takes a supervisor's ids, if launch_supervise() left that to this program by setting
 * LAUNCH_IDS. */
static int take_ids(struct caller *caller, struct error *err)
{
    char *ids = getuid() == 0 ? getenv(LAUNCH_IDS) : NULL;

    if (!ids)
        return 0;

    const uid_t id = (uid_t)strtoul(ids, &ids, 10);
    caller->uid = (uid_t)strtoul(ids, &ids, 10);
    caller->gid = (gid_t)strtoul(ids, &ids, 10);
    unsetenv(LAUNCH_IDS);
    return caller_supervise(caller, id, err);
}

static int begin(struct request *request, enum launch_fd end, struct error *err)
{
    static char *const nothing[] = {NULL};

    for (int fd = LAUNCH_FD; fd < (int)end; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    monitor_use_line(LAUNCH_FD);
    request->environment = nothing;
    for (int fd = 0; fd < 3; fd++)
        request->stdio[fd] = fd;

    int rc = take_caller(&request->caller, err);
    rc = rc ?: take_ids(&request->caller, err);
    return rc ?: caller_settle_supervisor(err);
}

/* Sends the monitor the limits on users. This comes before the caller's request is read, so that
 * the request cannot influence them. If config.yaml cannot be read it sends none, and the monitor
 * then starts no session. */
static int limit_users(const struct places *places, struct error *err)
{
    cleanup(config_free) struct config config = {0};

    if (config_load(places, &config, err) < 0)
        return 0;

    const struct config_users users = config.users;
    struct user_limits limits = {users.disk, users.memory, users.sessions ?: DEFAULT_SESSIONS,
                                 users.processes ?: DEFAULT_PROCESSES, ""};

    quantity_format_size(users.disk, limits.disk_text);

    const int rc = monitor_tell(OP_LIMIT_USERS, &(struct ask){ASK_DATA(limits)});

    return rc < 0 ? error_code(err, rc, "cannot reach the monitor") : 0;
}

static int read_request(struct buffer *file, struct wire_request *out, struct error *err)
{
    cleanup_close int fd = LAUNCH_REQUEST;
    const int rc = file_read_fd(fd, WIRE_SIZE_MAX, file);

    if (rc == -EFBIG)
        return wire_too_long(err);
    /* The file is emptied, because a variable in the request may hold a credential's secret. */
    if (rc < 0 || ftruncate(fd, 0) < 0)
        return error_set(err, EPROTO, "the service cannot read the request");
    return wire_decode(file->data, file->size, out, err);
}

static int perform(const struct places *places, const char *client)
{
    const struct remote remote = {(pid_t)strtol(client, NULL, 10), LAUNCH_CLIENT_PIDFD,
                                  LAUNCH_CLIENT, LAUNCH_CLIENT_ROOT};
    struct request request = {.places = *places, .remote = &remote};
    cleanup(buffer_free) struct buffer file = {0};
    cleanup(wire_request_free) struct wire_request asked = {0};
    struct error err;
    int rc = begin(&request, LAUNCH_FD_END, &err);

    request.places.tenant = request.caller.uid;
    rc = rc ?: limit_users(places, &err);
    rc = rc ?: read_request(&file, &asked, &err);
    request.environment = asked.environment;
    request.directory = asked.directory;
    request.umask = asked.umask;
    rc = rc ?: caller_look_up(&request.caller, request_getenv(&request, "HOME"), false, &err);
    if (rc < 0)
        wire_refuse(remote.line, &err);

    const int code = rc < 0 ? EXIT_USAGE : verbs_perform(&request, asked.argc, asked.argv);
    caller_free(&request.caller);
    return code;
}

static int report(int rc, const struct strings *notes, const struct error *err)
{
    for (size_t i = 0; i < notes->count; i++)
        launch_report(STDOUT_FILENO, LAUNCH_NOTE, notes->items[i]);
    if (rc < 0)
        launch_report(STDOUT_FILENO, LAUNCH_FAILURE, err->text);
    return rc < 0 ? EXIT_USAGE : EXIT_OK;
}

static int recover(const struct places *places, const char *id)
{
    struct request request = {.places = *places};
    cleanup(strings_free) struct strings notes = {0};
    struct error err;
    int rc = begin(&request, LAUNCH_FD + 1, &err);

    rc = rc ?: caller_look_up(&request.caller, NULL, false, &err);
    rc = rc ?: recover_run(&request, *id != '\0', &notes, &err);
    caller_free(&request.caller);
    return report(rc, &notes, &err);
}

static int resume_target(const struct places *places, const char *id)
{
    const struct request request = {.places = *places};
    cleanup(strings_free) struct strings notes = {0};
    struct error err;

    client_table_serve_here(&request);
    return report(target_recover(places, id, &notes, &err), &notes, &err);
}

static int watch_target(const struct places *places, const char *id)
{
    struct error unheard;

    return restart_watch_run(places, id, &unheard) < 0 ? EXIT_USAGE : EXIT_OK;
}

static int index_keys(const struct places *places, const char *unused)
{
    (void)unused;
    return key_index_main(places);
}

int worker_main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(const struct places *places, const char *operand);
    } modes[] = {{LAUNCH_WORKER, perform},       {LAUNCH_RECOVER, recover},
                 {LAUNCH_RESUME, resume_target}, {LAUNCH_WATCH, watch_target},
                 {LAUNCH_REWALL, attach_again},  {LAUNCH_INDEX_KEYS, index_keys}};
    struct places places;
    const char *operand;

    if ((geteuid() != 0 && !caller_is_supervised()) || !launch_read(argc, argv, &places, &operand))
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
        if (strcmp(argv[1], modes[i].name) == 0) {
            prctl(PR_SET_NAME, "cordon");
            return modes[i].run(&places, operand);
        }
    return -1;
}
