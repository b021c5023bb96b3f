#include "exec/job_blame.h"

#include "base/cleanup.h"
#include "exec/job_state.h"
#include "kernel/cgroup.h"

#include <string.h>

static struct job *find_only_job(const struct jobs *jobs)
{
    struct job *only = NULL;

    for (struct job *job = jobs->first; job; job = job->next) {
        if (!job->running && !job->lingers)
            continue;
        if (only)
            return NULL;
        only = job;
    }
    return only;
}

/* The BPF programs name the cgroup of a process. Other decisions have a pid at most, whose process
 * may be gone by now. */
static struct job *find_job(const struct jobs *jobs, const struct event *event)
{
    struct job *known = jobs->culprit ?: event->group ? NULL : find_only_job(jobs);
    char path[PATH_MAX];

    if (known || (!event->group && (!event->pid || cgroup_path_of((pid_t)event->pid, path) < 0)))
        return known;
    for (struct job *job = jobs->first; job; job = job->next)
        if (event->group ? event->group == job->group_id
                         : strcmp(path, job->group_path.items[0]) == 0)
            return job;
    return NULL;
}

const char *jobs_find_call(void *context, const struct event *event)
{
    const struct jobs *jobs = context;
    const struct job *job = find_job(jobs, event);

    if (!job || job->role == JOB_CALL)
        return job ? call_log_id(&job->call) : NULL;

    const struct logged_call *call = jobs->open_call(jobs->context, job->role);
    return call ? call_log_id(call) : NULL;
}

static void add_denial(struct job *job, const struct event *event)
{
    const int prefix = (int)strlen("cordon: ");
    cleanup(buffer_free) struct buffer line = {0};

    if (job->notices || (job->notices = notices_new()))
        notices_add(job->notices, event, &line);
    if (line.size > (size_t)prefix)
        strings_addf(&job->denials, "%.*s", (int)line.size - prefix - 1, line.data + prefix);
}

void jobs_hear_denial(void *context, const struct event *event)
{
    const struct jobs *jobs = context;
    const struct job *cause = find_job(jobs, event);

    for (struct job *job = jobs->first; job; job = job->next)
        if (job->running && (!cause || job == cause))
            add_denial(job, event);
}
