/* The commands of a long session. A job is a command, and the cgroup that holds whatever it starts.
 */
#pragma once

#include "exec/call_log.h"
#include "exec/job_role.h"
#include "exec/protocol.h"
#include "exec/setup.h"

struct job;

struct jobs {
    struct exec_setup setup;
    void (*ended)(void *context); /* is called when a command's client has had its answer */
    /* The one tool call that a job of that role is serving, or NULL. */
    struct logged_call *(*open_call)(void *context, enum job_role role);
    void *context;

    /* The rest is this module's own. */
    struct job *first;
    struct job *culprit;   /* the job that caused the denial being recorded, if that is known */
    struct job *finishing; /* the job for which the limits are being checked, or NULL */
    struct strings untold; /* of limits that were met while no command ran */
    uint64_t launches;
};

/* A connection that may wait for a command. */
struct job_client {
    int fd;
    struct job *job; /* that it waits for, or NULL */
};

/* Starts the command. A failure is for the client to hear, and does not end the session. */
int job_launch(struct jobs *jobs, struct job_client *client, const struct call *call,
               struct error *err);
/* The job with that number; NULL if it has no process left. */
struct job *job_find(const struct jobs *jobs, uint64_t number);
void job_signal(struct job *job, int signal);
/* Gives the call that the shell has just run its result. `status` may be NULL. */
void job_note_result(struct job *job, const int *status, bool timed_out);
/* Call it when a command has finished, so that it hears of the limits that it has met. */
void job_check_limits(struct job *job);
/* Sends its denials and errors since the last call to `client`, and forgets them. */
void job_tell_denials(struct job *job, int client);
/* Call it when the job's client is gone. It kills the command, unless that is lasting. */
void job_abandon(struct job *job);
/* Tells its client that the session ended first. */
void job_cut_short(struct job *job);

/* Whether a command runs that is not lasting. */
bool jobs_are_busy(const struct jobs *jobs);
/* Records the end of each command's call, for `cause`. Call it when the session ends. */
int jobs_end_calls(struct jobs *jobs, const char *cause, struct error *err);
void jobs_free(struct jobs *jobs);
