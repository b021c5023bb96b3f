/* The part of spec_file.h that only cordon-init needs. */
#include "sandbox/spec_file.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "sandbox/channel.h"

#include <sys/param.h>

int spec_file_receive(int channel, int next, const struct sandbox_spec **out, struct error *err)
{
    struct sandbox_news news;
    int rc = channel_receive(channel, &news);
    cleanup_close int file = news.fds[0];

    if (rc < 0 || news.kind != SANDBOX_SPEC)
        return error_set(err, ECANCELED, "the start was called off");
    /* If the next has ended, it has left its reason on that channel. */
    if (next >= 0)
        channel_give(next, SANDBOX_SPEC, file);

    const size_t count = (size_t)news.value;
    cleanup_free int *fds = count ? calloc(count, sizeof(*fds)) : NULL;
    if (count && !fds)
        return error_memory(err);
    for (size_t at = 0; rc == 0 && at < count; at += FDS_MAX) {
        const size_t number = MIN(count - at, FDS_MAX);

        rc = fds_receive(channel, fds + at, number * sizeof(*fds), fds + at, number);
    }
    return rc < 0 ? error_code(err, rc, "init cannot take the session's mounts")
                  : spec_file_read(file, fds, out, err);
}
