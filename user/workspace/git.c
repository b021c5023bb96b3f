#include "workspace/git.h"

#include "base/cleanup.h"
#include "base/process.h"
#include "base/spawn.h"
#include "workspace/beneath.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* By this name git needs no right to pass the directories above its own. */
#define HERE        "/proc/self/cwd"
#define SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    OUTPUT_SIZE_MAX = 1 << 30,
    COMPLAINT_SIZE_MAX = 400,
    STATUS_NO = 1,
    STATUS_NOT_STARTED = 126,
    STATUS_NOT_FOUND = 127,
};

static const char *const environment[] = {
    ("PATH=" SEARCH_PATH),
    ("GIT_DIR=" HERE),
    /* Without the real checkout, git meets no file that it would hand to a filter. */
    "GIT_WORK_TREE=.",
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_CONFIG_GLOBAL=/dev/null",
    "GIT_NO_REPLACE_OBJECTS=1",
    /* A partial clone would fetch what it lacks. */
    "GIT_NO_LAZY_FETCH=1",
    "GIT_ALLOW_PROTOCOL=",
    /* For the reflog. */
    "GIT_COMMITTER_NAME=cordon",
    "GIT_COMMITTER_EMAIL=cordon@localhost",
    NULL,
};

static const char *const overrides[] = {
    "core.hooksPath=/dev/null",
    "core.fsmonitor=", /* before git 2.36, "false" would name a program */
    "core.filesRefLockTimeout=2000",
    "core.packedRefsTimeout=2000",
};

bool git_read_file(const char *path, size_t limit, struct buffer *out)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    cleanup_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && file_read_fd(fd, limit, out) == 0;
}

/* Resolves the path that follows `prefix` in a file of one line. */
static bool follow(const char *directory, const char *name, const char *prefix, char out[PATH_MAX])
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    if (beneath_join(path, directory, name) < 0 || !git_read_file(path, PATH_MAX, &text) ||
        strncmp(text.data, prefix, strlen(prefix)) != 0)
        return false;
    text.data[strcspn(text.data, "\r\n")] = '\0';

    const char *target = text.data + strlen(prefix);
    return beneath_join(path, target[0] == '/' ? "" : directory, target) == 0 &&
           realpath(path, out);
}

bool git_locate(const char *checkout, struct git_directories *out)
{
    char path[PATH_MAX];
    struct stat status;

    if (beneath_join(path, checkout, ".git") < 0 || stat(path, &status) < 0)
        return false;
    if (S_ISDIR(status.st_mode) ? !realpath(path, out->own)
                                : !follow(checkout, ".git", "gitdir: ", out->own))
        return false;
    return follow(out->own, "commondir", "", out->common) ||
           path_format(out->common, "%s", out->own) == 0;
}

bool git_owns_worktree(const struct git_directories *directories, const char *checkout)
{
    const char *inner = beneath_relative(directories->own, directories->common);
    const size_t size = strlen("worktrees/");
    char back[PATH_MAX];

    if (!inner || strncmp(inner, "worktrees/", size) != 0 || strchr(inner + size, '/') ||
        !follow(directories->own, "gitdir", "", back))
        return false;

    const char *name = beneath_relative(back, checkout);
    return name && strcmp(name, ".git") == 0;
}

struct caller git_user(const struct git *git)
{
    struct stat owner = {.st_uid = RESERVED_ID_HELPER, .st_gid = RESERVED_ID_HELPER};

    if (git->user && git->user->uid != 0)
        return *git->user;
    fstat(git->directory, &owner);
    return (struct caller){
        .uid = owner.st_uid, .gid = owner.st_gid, .name = (char *)"the repository's owner"};
}

static int give_up_rights(const struct git *git)
{
    const struct caller user = git_user(git);
    struct error ignored;

    if (geteuid() == 0 && caller_enter(&user, &ignored) < 0)
        return -EPERM;

    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return -errno;
    return uid == 0 ? 0 : process_limit_capabilities(0);
}

static int set_variables(const char *const *variables)
{
    for (; variables && *variables; variables++)
        if (putenv((char *)*variables) != 0)
            return -ENOMEM;
    return 0;
}

static int take_streams(const int streams[3])
{
    int copies[3];

    for (int i = 0; i < 3; i++)
        copies[i] = fcntl(streams[i], F_DUPFD, 3);
    for (int i = 0; i < 3; i++)
        if (dup2(copies[i], i) < 0)
            return -errno;
    return close_range(3, ~0U, 0) < 0 ? -errno : 0;
}

static _Noreturn void execute(const struct git *git, char *const *argv, const int streams[3])
{
    clearenv();

    int rc = fchdir(git->directory) < 0 ? -errno : 0;
    rc = rc ?: give_up_rights(git);
    rc = rc ?: take_streams(streams);
    rc = rc ?: set_variables(environment);
    rc = rc ?: set_variables(git->variables);
    if (rc == 0)
        execvp(argv[0], argv);
    _exit(rc == 0 && errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_STARTED);
}

static int explain(const struct git *git, const char *command, int status, int complaints,
                   struct error *err)
{
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    char text[COMPLAINT_SIZE_MAX] = "";

    if (code == STATUS_NOT_FOUND)
        return error_set(err, ENOPKG, "%s needs git, which is not in " SEARCH_PATH "; install it",
                         git->name);
    if (pread(complaints, text, sizeof(text) - 1, 0) <= 0)
        snprintf(text, sizeof(text), "it ended with status %d", code);
    text[strcspn(text, "\n")] = '\0';

    const char *here = strstr(text, HERE);
    return error_set(err, code == STATUS_NO ? ENODATA : EIO, "%s: git %s failed: %.*s%s%s",
                     git->name, command, here ? (int)(here - text) : (int)sizeof(text), text,
                     here ? git->name : "", here ? here + strlen(HERE) : "");
}

static int build_argv(const char *const *arguments, struct strings *argv)
{
    int rc = strings_add(argv, "git");

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(overrides); i++)
        rc = strings_add(argv, "-c") ?: strings_add(argv, overrides[i]);
    for (; rc == 0 && *arguments; arguments++)
        rc = strings_add(argv, *arguments);
    return rc;
}

static pid_t launch(const struct git *git, const char *const *arguments, const int streams[3],
                    struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};

    if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0 || build_argv(arguments, &argv) < 0)
        return error_memory(err);
    signal(SIGCHLD, SIG_DFL);

    /* In a process group of its own: if cordon is killed, git ends its step and leaves no lock. */
    const pid_t pid =
        spawn(&(struct spawn){.signals = SPAWN_SIGNALS_UNBLOCKED, .own_session = true});
    if (pid == 0)
        execute(git, argv.items, streams);
    return pid < 0 ? error_code(err, pid, "cannot run git") : pid;
}

static int await(const struct git *git, const char *command, pid_t pid, int complaints,
                 struct error *err)
{
    int status;

    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(err, "cannot run git");
    return status == 0 ? 0 : explain(git, command, status, complaints, err);
}

static int read_output(const struct git *git, const char *command, int fd, struct buffer *output,
                       struct error *err)
{
    const int rc = lseek(fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(fd, OUTPUT_SIZE_MAX, output);

    return rc < 0 ? error_code(err, rc, "%s: cannot read from git %s", git->name, command) : 0;
}

int git_run_files(const struct git *git, const char *const *arguments, int input, int output,
                  struct error *err)
{
    cleanup_close int complaints = file_in_memory("", 0);
    const pid_t pid =
        launch(git, arguments, (int[]){input, output < 0 ? complaints : output, complaints}, err);

    return pid < 0 ? pid : await(git, arguments[0], pid, complaints, err);
}

int git_run(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *err)
{
    cleanup_close int in = file_in_memory(input ? buffer_text(input) : "", input ? input->size : 0);
    cleanup_close int out = file_in_memory("", 0);

    if (in < 0 || out < 0 || (input && input->failed))
        return error_memory(err);

    const int rc = git_run_files(git, arguments, in, out, err);
    return rc < 0 || !output ? rc : read_output(git, arguments[0], out, output, err);
}

int git_start(const struct git *git, const char *const *arguments, struct git_job *job,
              struct error *err)
{
    cleanup_close int in = file_in_memory("", 0);
    cleanup_close int out = file_in_memory("", 0);
    cleanup_close int complaints = file_in_memory("", 0);
    const pid_t pid = launch(git, arguments, (int[]){in, out, complaints}, err);

    if (pid < 0)
        return pid;
    *job = (struct git_job){pid, take_fd(&out), take_fd(&complaints)};
    return 0;
}

int git_finish(const struct git *git, const char *command, struct git_job *job,
               struct buffer *output, struct error *err)
{
    int rc = await(git, command, job->pid, job->complaints, err);

    if (rc == 0 && output)
        rc = read_output(git, command, job->output, output, err);
    closep(&job->output);
    closep(&job->complaints);
    job->pid = 0;
    return rc;
}
