#include "walls/outcome.h"

#include "sandbox/sandbox.h"

#include <errno.h>
#include <sys/wait.h>

struct outcome outcome_of_news(const struct sandbox_news *news)
{
    if (news->kind == SANDBOX_NOT_STARTED)
        return (struct outcome){news->value == ENOENT ? ENDING_MISSING : ENDING_UNDECLARED,
                                news->value};
    if (news->kind != SANDBOX_ENDED)
        return (struct outcome){ENDING_ERROR, news->value};
    return WIFEXITED(news->value) ? (struct outcome){ENDING_EXIT, WEXITSTATUS(news->value)}
                                  : (struct outcome){ENDING_SIGNAL, WTERMSIG(news->value)};
}

const char *outcome_reason(const struct outcome *outcome)
{
    static const char *const reasons[] = {
        [ENDING_ERROR] = "error",
        [ENDING_EXIT] = "exit",
        [ENDING_SIGNAL] = "signal",
        [ENDING_UNDECLARED] = "exit",
        [ENDING_MISSING] = "exit",
        [ENDING_TIME_LIMIT] = "time-limit",
        [ENDING_MEMORY_LIMIT] = "memory-limit",
        [ENDING_PROCESS_LIMIT] = "process-limit",
        [ENDING_DISK_LIMIT] = "disk-limit",
        [ENDING_IDLE_LIMIT] = "idle-limit",
        [ENDING_STOPPED] = "stopped",
    };

    return reasons[outcome->ending];
}

const char *outcome_limit(enum ending ending)
{
    static const char *const keys[ENDING_STOPPED + 1] = {
        [ENDING_TIME_LIMIT] = "time",         [ENDING_MEMORY_LIMIT] = "memory",
        [ENDING_PROCESS_LIMIT] = "processes", [ENDING_DISK_LIMIT] = "disk",
        [ENDING_IDLE_LIMIT] = "idle",
    };

    return ending <= ENDING_STOPPED ? keys[ending] : NULL;
}

void session_result_free(struct session_result *result)
{
    strings_free(&result->errors);
    strings_free(&result->notes);
}
