#include "credential/mint.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void render_raw(const struct order *order, const char *secret, struct buffer *out)
{
    (void)order;
    buffer_puts(out, secret);
}

static int (*const issuers[])(const struct order *order, struct buffer *secret,
                              struct error *err) = {
    [ISSUER_JWT] = jwt_issue,
};

static void (*const formats[])(const struct order *order, const char *secret,
                               struct buffer *out) = {
    [CREDENTIAL_FORMAT_RAW] = render_raw,
};

struct outcome {
    int rc;
    struct error err;
};

static int write_secret(int fd, const struct order *order, struct error *err)
{
    cleanup(buffer_free) struct buffer secret = {0};
    cleanup(buffer_free) struct buffer content = {0};

    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "cannot turn off core dumps");
    if (order->spec->issuer != ISSUER_JWT || order->spec->format != CREDENTIAL_FORMAT_RAW ||
        order->spec->broker.host)
        return error_set(err, ENOTSUP, "this version issues only a raw jwt");
    int rc = issuers[order->spec->issuer](order, &secret, err);
    if (rc < 0)
        return rc;
    formats[order->spec->format](order, buffer_text(&secret), &content);
    rc = content.failed ? -ENOMEM : file_write_all(fd, content.data, content.size);
    return rc < 0 ? error_code(err, rc, "cannot write its file") : 0;
}

int mint_into(int fd, const struct order *order, struct error *err)
{
    struct outcome *outcome =
        mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (outcome == MAP_FAILED)
        return error_memory(err);
    outcome->rc = error_set(&outcome->err, ECHILD, "its issuer was killed");

    /* As fork(), but the child's end sends no SIGCHLD for the supervisor to wonder about. */
    const pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
        outcome->rc = write_secret(fd, order, &outcome->err);
        _exit(0);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL)) < 0)
        outcome->rc = error_errno(&outcome->err, "cannot run its issuer");

    const int rc = outcome->rc;
    if (rc < 0)
        *err = outcome->err;
    munmap(outcome, sizeof(*outcome));
    return rc;
}
