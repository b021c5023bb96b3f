#include "exec/job_limits.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "exec/job_state.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

enum {
    THREADS_BYTES_MAX = 64 << 20
};

static void add_once(struct strings *sentences, const char *sentence)
{
    if (!strings_contain(sentences, sentence))
        strings_add(sentences, sentence);
}

static void tell(struct job *job, enum ending limit, const char *sentence)
{
    job->limit = limit;
    add_once(&job->errors, sentence);
}

void jobs_tell_limit(struct jobs *jobs, enum ending limit, const char *sentence)
{
    bool told = false;

    for (struct job *job = jobs->first; job; job = job->next) {
        if (job->running)
            tell(job, limit, sentence);
        told |= job->running;
    }
    if (!told)
        add_once(&jobs->untold, sentence);
}

void jobs_tell_finishing(struct jobs *jobs, enum ending limit, const char *sentence)
{
    if (jobs->finishing)
        tell(jobs->finishing, limit, sentence);
}

static int open_group(const struct job *job)
{
    char name[sizeof("4294967295")];

    snprintf(name, sizeof(name), "%" PRIu32, job->group);
    return file_open(job->jobs->setup.group, name, O_PATH | O_DIRECTORY, 0);
}

static uint64_t count_threads(const struct job *job)
{
    cleanup(buffer_free) struct buffer ids = {0};
    cleanup_close int group = open_group(job);
    uint64_t count = 0;

    if (group >= 0)
        file_read(group, "cgroup.threads", THREADS_BYTES_MAX, &ids);
    for (size_t i = 0; i < ids.size; i++)
        count += ids.data[i] == '\n';
    return count;
}

void jobs_kill_largest(struct jobs *jobs, uint64_t crowd)
{
    struct job *largest = NULL;
    uint64_t most = 0;
    uint64_t all = 0;

    for (struct job *job = jobs->first; job; job = job->next) {
        const uint64_t count = count_threads(job);

        all += job->killed ? 0 : count;
        if (count > most && !job->killed) {
            largest = job;
            most = count;
        }
    }
    if (largest && all >= crowd)
        job_signal(largest, SIGKILL);
}

void jobs_note_active(struct jobs *jobs)
{
    for (struct job *job = jobs->first; job; job = job->next) {
        cleanup_close int group = open_group(job);

        if (cgroup_group_has_run(&(struct cgroup_group){.fd = group}, &job->run_time))
            job->ran_at = clock_boot();
    }
}

void jobs_kill_active(struct jobs *jobs)
{
    jobs_note_active(jobs);
    for (struct job *job = jobs->first; job; job = job->next)
        if (clock_boot() - job->ran_at < NS_PER_SECOND && cgroup_is_populated(job->events))
            job_signal(job, SIGKILL);
}
