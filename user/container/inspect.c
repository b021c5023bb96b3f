#include "container/inspect.h"

#include "attach/exec_gate.h"
#include "attach/exec_mounts.h"
#include "attach/memfd.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "container/families.h"
#include "container/inspect_parts.h"
#include "kernel/frames.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    ROUNDS_MAX = 16
};

typedef int (*task_judge)(struct survey *survey, const struct task *task, struct error *err);

void inspection_free(struct inspection *inspection)
{
    strings_free(&inspection->findings);
    strings_free(&inspection->unconfined);
    strings_free(&inspection->notes);
    free(inspection->search_path);
}

static void survey_free(struct survey *survey)
{
    buffer_free(&survey->filters);
    buffer_free(&survey->sockets);
    buffer_free(&survey->internet);
    strings_free(&survey->judged);
    strings_free(&survey->reached);
}

static bool can_control(const struct task *task, const struct task *other)
{
    if (task->holder.host_root && !task->holder.own_users)
        return true;
    /* It may take on another user of its namespace, or use a capability over it. */
    if (task->in.users == other->in.users && !task->holder.ids)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(task->uids); i++)
        if (task->uids[i] == other->uids[0] || task->uids[i] == other->uids[2])
            return true;
    return task->in.users == other->in.users && privilege_has(&task->holder, CAP_KILL);
}

static int judge_neighbours(const struct survey *survey, const struct task *task)
{
    cleanup(strings_free) struct strings names = {0};
    const bool with_host = task->in.pids == survey->host.pids;
    const int rc = tree_list(AT_FDCWD, "/proc", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup(task_free) struct task other = TASK_NONE;
        const pid_t pid = (pid_t)strtol(names.items[i], NULL, 10);
        char path[PATH_MAX];

        if (pid > 0 && task_read(pid, &survey->host, &other) == 0 &&
            (with_host || other.in.pids == task->in.pids) && can_control(task, &other) &&
            cgroup_path_of(pid, path) == 0 && !path_is_within(path, survey->found->group.path))
            return privilege_judge_shared_pids(with_host, &survey->out->findings);
    }
    return rc;
}

/* Builds a key from all that judge_rights() depends on, so that alike threads are judged once. */
static void describe(const struct task *task, struct buffer *key)
{
    struct stat root = {0};

    (void)fstatat(task->directory, "root", &root, 0);
    buffer_printf(key, "%lx %lx %lx %lx %lx %lx %lx %d %d", task->in.mounts, task->in.network,
                  task->in.pids, task->in.users, root.st_dev, root.st_ino,
                  task->holder.capabilities, task->holder.host_root, !task->holder.ids);
    for (size_t i = 0; i < ARRAY_SIZE(task->uids); i++)
        buffer_printf(key, " %x", task->uids[i]);
    for (size_t i = 0; i < task->ids.group_count; i++)
        buffer_printf(key, " %x", task->ids.groups[i]);
}

static int judge_rights(struct survey *survey, const struct task *task)
{
    const struct privilege_holder *holder = &task->holder;
    struct inspection *out = survey->out;
    int rc = privilege_judge_holder(holder, &out->findings);

    rc = rc ?: judge_neighbours(survey, task);
    rc = rc ?: inspect_mounts(survey, task) ?: inspect_devices(survey, task);
    /* The walls leave a container's own loopback open, and would mistake the host's for it. */
    if (rc == 0 && survey->own_network && !holder->own_network)
        rc = privilege_add(&out->findings, "only some of its processes have a network of their "
                                           "own (attach to each part by itself)");
    if (rc < 0 || survey->guarded)
        return rc;
    if (privilege_has(holder, CAP_NET_RAW) && (holder->own_network || !holder->own_users))
        out->packet_sockets = true;
    if (task->in.mounts != survey->mounts && policy_limits_programs(survey->policy))
        rc = privilege_add(&out->unconfined, "some of its processes have other mounts, which no "
                                             "program rule would cover (end them)");
    return rc ?: holder->own_network ? 0 : inspect_host_sockets(survey, task, NULL);
}

static int blame(const struct task *task, int rc, struct error *err)
{
    return rc >= 0 || task_is_gone(rc)
               ? 0
               : error_code(err, rc, "cannot inspect process %d", task->tid);
}

static int judge_whole(struct survey *survey, const struct task *task, struct error *err)
{
    cleanup(buffer_free) struct buffer key = {0};
    int rc = inspect_member(survey, task, err);

    if (rc < 0)
        return rc;
    describe(task, &key);
    if (key.failed)
        return error_memory(err);
    if (!strings_contain(&survey->judged, key.data))
        rc = judge_rights(survey, task) ?: strings_add(&survey->judged, key.data);
    return blame(task, rc ?: inspect_filters(survey, task), err);
}

static int judge_process(struct survey *survey, pid_t pid, task_judge judge, struct error *err)
{
    cleanup(strings_free) struct strings threads = {0};
    pid_t scanned = 0;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/task", pid);

    int rc = blame(&(struct task){.tid = pid}, tree_list(AT_FDCWD, path, &threads), err);
    for (size_t i = 0; rc == 0 && i < threads.count; i++) {
        cleanup(task_free) struct task task = TASK_NONE;
        int seen = task_read((pid_t)strtol(threads.items[i], NULL, 10), &survey->host, &task);

        if (seen == 0 && judge)
            rc = judge(survey, &task, err);
        if (seen == 0 && (!scanned || syscall(SYS_kcmp, scanned, task.tid, KCMP_FILES, 0, 0) != 0))
            seen = inspect_descriptors(survey, &task);
        scanned = seen == 0 ? task.tid : scanned;
        rc = rc ?: blame(&task, seen, err);
    }
    return rc;
}

/* A process may leave a child and end before its turn, so the list is read until it brings nothing
 * new. What forks for ever is judged by the ancestors that were seen. */
static int judge_all(struct survey *survey, task_judge judge, struct error *err)
{
    cleanup(buffer_free) struct buffer seen = {0};
    size_t before = SIZE_MAX;
    int rc = 0;

    for (int round = 0; rc == 0 && seen.size != before && round < ROUNDS_MAX; round++) {
        cleanup(buffer_free) struct buffer pids = {0};

        before = seen.size;
        rc = cgroup_group_processes(&survey->found->group, &pids);
        if (rc < 0)
            return error_code(err, rc, "cannot list its processes");

        const pid_t *all = (const void *)pids.data;
        for (size_t i = 0; rc == 0 && i < pids.size / sizeof(*all); i++) {
            const uint64_t pid = (uint64_t)all[i];
            if (round > 0 && inspect_holds(&seen, pid))
                continue;
            buffer_add(&seen, &pid, sizeof(pid));
            rc = pid ? judge_process(survey, all[i], judge, err)
                     : error_set(err, EPERM,
                                 "it has processes that cordon cannot see; run cordon "
                                 "in the host's pid namespace");
        }
    }
    if (rc < 0)
        return rc;
    rc = inspect_origins(survey) ?: inspect_reached(survey);
    return rc < 0 ? error_code(err, rc, "cannot inspect its sockets") : 0;
}

static int read_search_path(const struct task *task, char **out)
{
    cleanup(buffer_free) struct buffer variables = {0};
    const int rc = file_read(task->directory, "environ", PROC_BYTES_MAX, &variables);

    for (size_t at = 0; rc == 0 && at < variables.size; at += strlen(variables.data + at) + 1)
        if (strncmp(variables.data + at, "PATH=", strlen("PATH=")) == 0) {
            *out = strdup(variables.data + at + strlen("PATH="));
            return *out ? 0 : -ENOMEM;
        }
    return rc;
}

static int begin(struct survey *survey, struct error *err)
{
    cleanup(task_free) struct task self = TASK_NONE;
    cleanup(task_free) struct task first = TASK_NONE;
    int rc = task_read(getpid(), NULL, &self);

    survey->host = self.in;
    rc = rc ?: task_read(survey->found->pid, &survey->host, &first);
    rc = rc ?: read_search_path(&first, &survey->out->search_path);
    survey->own_network = first.holder.own_network;
    survey->mounts = first.in.mounts;
    survey->memfd &= !memfd_can_be_sealed() || first.in.pids == survey->host.pids;
    survey->out->uid = first.ids.uid;
    survey->out->gid = first.ids.gid;
    if (rc < 0)
        error_code(err, rc, "cannot inspect process %d", survey->found->pid);
    return found_check(survey->found, err) ?: rc;
}

static bool allows_user_namespaces(void)
{
    cleanup(buffer_free) struct buffer limit = {0};
    const int rc =
        file_read(AT_FDCWD, "/proc/sys/user/max_user_namespaces", PROC_BYTES_MAX, &limit);

    return rc < 0 || strcmp(buffer_text(&limit), "0\n") != 0;
}

/* For the fanotify engine, once every thread is judged. */
static int judge_site(const struct survey *survey, const struct site *site, struct error *err)
{
    struct inspection *out = survey->out;
    char odd[IF_NAMESIZE] = "";
    int rc = 0;

    if (out->packet_sockets && !site->own_network)
        rc = privilege_add(&out->unconfined, "it can make packet sockets on the host's network "
                                             "(start it with --cap-drop NET_RAW)");
    else if (out->packet_sockets && (rc = frames_can_be_closed(site, odd)) == 0)
        rc = privilege_add(&out->unconfined,
                           "it can make packet sockets on %s, which is no veth pair to the host "
                           "(start it with --cap-drop NET_RAW)",
                           odd);
    if (rc >= 0 && policy_limits_programs(survey->policy) && !exec_mounts_are_own(site))
        rc =
            privilege_add(&out->unconfined, "it shares the host's mounts, where its programs "
                                            "cannot be watched (give a service PrivateMounts=yes)");
    return rc < 0 ? error_code(err, rc, "cannot inspect its network") : 0;
}

int inspect_target(const struct request *request, const struct policy *policy,
                   const struct found *found, bool guarded, struct inspection *out,
                   struct error *err)
{
    const bool gated = !guarded && policy_limits_programs(policy);
    cleanup(survey_free) struct survey survey = {
        .request = request,
        .policy = policy,
        .found = found,
        .out = out,
        .guarded = guarded,
        .user_namespaces = gated && allows_user_namespaces(),
        .memfd = gated,
    };
    cleanup(site_close) struct site site = SITE_NONE;
    int rc = inspect_scope(&found->group, err) ?: begin(&survey, err);

    if (rc == 0 && !guarded && (rc = site_open(found->pid, "/", &site, err)) == 0)
        survey.families = families_with_a_way(&site);
    rc = rc ?: judge_all(&survey, judge_whole, err);
    if (rc == 0 && !guarded)
        rc = judge_site(&survey, &site, err);
    return rc ?: found_check(found, err);
}

int inspect_again(const struct found *found, struct inspection *out, struct error *err)
{
    cleanup(survey_free) struct survey survey = {.found = found, .out = out};

    return begin(&survey, err) ?: judge_all(&survey, NULL, err);
}
