/* `cordon-probe --batch` lets one session serve many probes. It prints the session's id, and then
 * answers each line of its input with one line of results. A line is a directory to make and the
 * words of the acts, with tabs between them. Each runs in a process of its own, so that none
 * changes what the next one finds. */
#include "probe.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    WORDS_MAX = 256,
    LINE_SECONDS = 30,
    RESULTS_MAX = 2048,
};

static int run_line(char *line, int results, int (*run)(int argc, char **argv))
{
    char *words[WORDS_MAX + 1] = {0};
    int count = 0;

    line[strcspn(line, "\n")] = '\0';
    while (line && count < WORDS_MAX)
        words[count++] = strsep(&line, "\t");
    if (line || dup2(results, STDOUT_FILENO) < 0 || close(STDIN_FILENO) < 0 ||
        open("/dev/null", O_RDONLY) != STDIN_FILENO)
        return EXIT_FAILURE;
    mkdir(words[0], 0700);
    alarm(LINE_SECONDS);
    return run(count, words);
}

static int answer(char *line, int (*run)(int argc, char **argv))
{
    char text[RESULTS_MAX] = "";
    int ends[2];
    int status = 0;

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;

    cleanup_close int results = ends[0];
    const pid_t pid = fork();
    if (pid == 0)
        _exit(run_line(line, ends[1], run));
    close(ends[1]);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return -errno;
    if (read(results, text, sizeof(text) - 1) < 0)
        text[0] = '\0';
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    /* A line that was cut short ends with a word that is no result. */
    if (WIFSIGNALED(status))
        printf("%s signal-%d\n", text, WTERMSIG(status));
    else
        printf("%s%s\n", text, WEXITSTATUS(status) > 1 || !text[0] ? " wrong-use" : "");
    return probe_check(fflush(stdout));
}

int probe_batch(int (*run)(int argc, char **argv))
{
    cleanup_free char *line = NULL;
    size_t capacity = 0;

    printf("%s\n", getenv("CORDON_SESSION") ?: "");
    fflush(stdout);
    while (getline(&line, &capacity, stdin) > 0)
        if (answer(line, run) < 0)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
