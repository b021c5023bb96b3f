#include "base/apart.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    ANSWER_BYTES_MAX = 64 << 20
};

/* It follows the bytes, so a child that died half-way leaves none. */
struct ending {
    int rc;
    struct error err;
};

/* The ids for files are set last, since every other change of ids resets them. */
static int enter(void *context)
{
    const struct apart_files *files = context;
    const uid_t id = RESERVED_ID_COMMAND;

    if (!files)
        return process_become(id);
    if (fchdir(files->root) < 0 || chroot(".") < 0 ||
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0)
        return -errno;
    setfsgid(files->gid);
    setfsuid(files->uid);
    return process_limit_capabilities(0);
}

static int serve(int answer, enum confinement confinement, apart_work work, void *context)
{
    struct buffer bytes = {0};
    struct ending ending = {0};

    ending.rc = confine_process(confinement, &ending.err) ?: work(context, &bytes, &ending.err);
    if (bytes.failed)
        ending.rc = error_memory(&ending.err);
    return (ending.rc < 0 ? 0 : file_write_all(answer, bytes.data, bytes.size))
               ?: file_write_all(answer, &ending, sizeof(ending));
}

static int take_ending(struct buffer *out, struct error *err)
{
    struct ending ending;

    out->size -= sizeof(ending);
    memcpy(&ending, out->data + out->size, sizeof(ending));
    out->data[out->size] = '\0';
    if (ending.rc >= 0)
        return ending.rc;
    error_set(err, 0, "%.*s", (int)sizeof(ending.err.text) - 1, ending.err.text);
    return ending.rc;
}

int apart_run(const struct apart_files *files, apart_work work, void *context, struct buffer *out,
              struct error *err)
{
    const size_t before = out->size;
    int ends[2], status = 0;

    if (!files && geteuid() != 0) {
        const int rc = work(context, out, err);

        return out->failed ? error_memory(err) : rc;
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    const pid_t child = spawn(&(struct spawn){.prepare = enter,
                                              .wipe_environment = true,
                                              .name = "cordon-reader",
                                              SPAWN_KEEP(ends[1]),
                                              .undumpable = true,
                                              .death_signal = SIGKILL,
                                              .context = (void *)files});
    if (child == 0)
        _exit(serve(ends[1], files ? CONFINE_READER : CONFINE_PARSER, work, context) < 0);
    close(ends[1]);

    const int rc = child < 0 ? child : file_read_fd(ends[0], ANSWER_BYTES_MAX, out);
    close(ends[0]);
    if (child > 0 && rc < 0)
        kill(child, SIGKILL);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (rc < 0)
        return error_code(err, rc, "cannot hear from the process that reads the container");
    if (status != 0 || out->size - before < sizeof(struct ending))
        return error_set(err, ECHILD, "the process that reads the container failed");
    return take_ending(out, err);
}
