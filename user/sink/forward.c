#include "sink/forward.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/spawn.h"
#include "config/config.h"
#include "protocol/ask.h"
#include "store/owner.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    TICK_MS = 200
};

struct worker {
    pid_t pid;
    bool due; /* to be started, now or once it has left */
};

struct forwarder {
    const struct forwarding *forwarding;
    int area;
    int lock;
    struct config config;
    struct stat config_status;
    struct worker workers[SINKS_MAX];
    bool failed;
};

static void stop_workers(struct forwarder *forwarder)
{
    for (struct worker *worker = forwarder->workers; worker < forwarder->workers + SINKS_MAX;
         worker++) {
        if (worker->pid > 0 && kill(worker->pid, SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
        *worker = (struct worker){.due = true};
    }
}

static void forwarder_free(struct forwarder *forwarder)
{
    stop_workers(forwarder);
    config_free(&forwarder->config);
    closep(&forwarder->lock);
    closep(&forwarder->area);
}

static bool config_has_changed(struct forwarder *forwarder)
{
    const struct stat before = forwarder->config_status;
    struct stat *now = &forwarder->config_status;
    char path[PATH_MAX];

    if (path_format(path, "%s/config.yaml", forwarder->forwarding->places->etc) < 0 ||
        stat(path, now) < 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           memcmp(&now->st_ctim, &before.st_ctim, sizeof(now->st_ctim)) != 0;
}

/* The sinks stay as they were if the file is bad. */
static int load_config(struct forwarder *forwarder, struct error *err)
{
    cleanup(config_free) struct config config = {0};
    const int rc = config_load(forwarder->forwarding->places, &config, err);

    if (rc < 0)
        return rc;
    stop_workers(forwarder);

    const struct config old = forwarder->config;
    forwarder->config = config;
    config = old;
    return 0;
}

static pid_t start_worker(const struct forwarder *forwarder, size_t index)
{
    const struct config *config = &forwarder->config;
    const pid_t pid = spawn(&(struct spawn){.death_signal = SIGKILL});

    if (pid == 0)
        _exit(forward_feed(forwarder->forwarding, &config->sinks.items[index], &config->proxy) < 0);
    return pid;
}

/* Returns whether the sink has work left. */
static bool tend(struct forwarder *forwarder, size_t index)
{
    struct worker *worker = &forwarder->workers[index];
    const bool once = forwarder->forwarding->mode == FORWARD_ONCE;
    int status = 0;

    if (worker->pid > 0 && waitpid(worker->pid, &status, WNOHANG) != 0) {
        worker->pid = 0;
        worker->due |= status != 0 && !once;
        forwarder->failed |= status != 0 && once;
    }
    if (worker->pid <= 0 && worker->due) {
        worker->pid = start_worker(forwarder, index);
        worker->due = worker->pid < 0;
    }
    return worker->pid != 0;
}

static void serve(struct forwarder *forwarder)
{
    const struct forwarding *forwarding = forwarder->forwarding;
    struct error err;

    for (;; poll(NULL, 0, TICK_MS)) {
        const bool wanted =
            forwarding->mode != FORWARD_ONCE && unlinkat(forwarder->area, FORWARD_WANTED, 0) == 0;
        bool busy = forwarding->mode == FORWARD_ALWAYS;

        if (config_has_changed(forwarder) && load_config(forwarder, &err) < 0)
            forwarding->tell(NULL, err.text);
        for (size_t i = 0; i < forwarder->config.sinks.count; i++) {
            forwarder->workers[i].due |= wanted;
            busy |= tend(forwarder, i);
        }
        if (!busy)
            return;
    }
}

static bool is_wanted(const struct forwarder *forwarder)
{
    return faccessat(forwarder->area, FORWARD_WANTED, F_OK, 0) == 0;
}

/*
 * A session that began meanwhile saw this process's lock and started no forwarder, so summon one
 * afterwards.
 */
static int serve_once(struct forwarder *forwarder, struct error *err)
{
    const struct places *places = forwarder->forwarding->places;

    if (lock_as_process(forwarder->lock, false) < 0)
        return error_set(err, EBUSY,
                         "a forwarder is running already; see `cordon forward --status`");
    serve(forwarder);
    lock_release_as_process(forwarder->lock);
    return (is_wanted(forwarder)
                ? monitor_ask(OP_SUMMON_FORWARDER, &(struct ask){.places = places}, err)
                : 0)
               ?: forwarder->failed;
}

int forward_run(const struct forwarding *forwarding, struct error *err)
{
    cleanup(forwarder_free) struct forwarder forwarder = {
        .forwarding = forwarding,
        .area = store_open_area(forwarding->places->run, FORWARD_AREA, true, err),
        .lock = -1,
    };

    if (forwarder.area < 0)
        return forwarder.area;
    forwarder.lock = openat(forwarder.area, FORWARD_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (forwarder.lock < 0)
        return error_errno(err, "cannot open %s/" FORWARD_AREA "/" FORWARD_LOCK,
                           forwarding->places->run);
    signal(SIGCHLD, SIG_DFL);
    config_has_changed(&forwarder);

    int rc = load_config(&forwarder, err);
    if (rc < 0)
        return rc;
    if (forwarding->mode == FORWARD_ONCE)
        return serve_once(&forwarder, err);
    while ((rc = lock_as_process(forwarder.lock, forwarding->mode == FORWARD_ALWAYS)) == 0) {
        serve(&forwarder);
        lock_release_as_process(forwarder.lock);
        if (!is_wanted(&forwarder))
            return 0;
    }
    return rc == -EWOULDBLOCK ? 0 : error_code(err, rc, "cannot take the lock");
}
