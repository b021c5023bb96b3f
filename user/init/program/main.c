/* cordon-init: a session's init and its socket helper. The monitor starts it once for each, as
 * root and in the session's cgroup, with the spec that sandbox/spec_file.h describes. */
#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/init.h"
#include "sandbox/sockets.h"
#include "sandbox/spec_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int read_descriptor(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    const struct sandbox_spec *spec = NULL;
    struct error err;

    if (argc != INIT_ARGUMENTS || getuid() != 0) {
        fputs(INIT_PROGRAM " is a part of cordon, which starts it for a session\n", stderr);
        return 2;
    }
    prctl(PR_SET_NAME, argv[0], 0, 0, 0);

    const int channel = read_descriptor(argv[INIT_ARGUMENT_CHANNEL]);
    const int other = read_descriptor(argv[INIT_ARGUMENT_OTHER]);
    int rc = spec_file_read(read_descriptor(argv[INIT_ARGUMENT_SPEC]), &spec, &err);

    if (rc == 0 && close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        rc = error_errno(&err, "%s cannot keep its descriptors from the command", argv[0]);
    if (rc != 0) {
        channel_fail(channel, rc, &err);
        return EXIT_FAILURE;
    }
    if (strcmp(argv[0], INIT_PROGRAM) == 0)
        _exit(init_run(spec, channel, other));
    process_wipe_variables(spec->environment);
    _exit(sockets_run(spec, channel, other));
}
