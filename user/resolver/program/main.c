/* cordon-resolver: the name server that a session talks to. The monitor starts it, without root, at
 * the session's first query. Its exit status is 0 or an errno. */
#include "base/confinement.h"
#include "protocol/helpers.h"
#include "resolver/brief.h"
#include "resolver/server.h"

#include <unistd.h>

int main(void)
{
    struct echoes echoes = {0};
    struct brief brief;
    struct error err;
    int rc = helper_settle("cordon-resolver");

    if (rc == -EPERM) {
        fputs("cordon-resolver is a part of cordon, which starts it for a session\n", stderr);
        return 2;
    }
    rc = rc ?: confine_process(CONFINE_RESOLVER, &err);
    rc = rc ?: brief_receive(HELPER_FD, &brief, &err);
    rc = rc ?: echoes_join(&echoes, brief.echoes);
    if (rc == 0 && (close(brief.echoes) < 0 || close_range(0, STDERR_FILENO, 0) < 0))
        rc = -errno;
    if (rc == 0)
        rc = server_run(&brief, HELPER_FD, &echoes);
    _exit(-rc);
}
