#include "sink/carrier.h"

#include "base/cleanup.h"
#include "base/helper.h"
#include "base/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

int carrier_open(struct sink *sink, const char *way, const char *server, const char *port,
                 struct error *err)
{
    const struct sink_spec *spec = sink->spec;
    char settings_number[sizeof("2147483647")];
    const char *const argv[] = {
        "cordon-sink",
        way,
        server,
        port,
        spec->ca_file ?: "",
        spec->cert_file ?: "",
        spec->key_file ?: "",
        spec->token_file ?: "",
        spec->headers_file ?: "",
        settings_number,
        NULL,
    };
    cleanup_close int program = helper_open("cordon-sink", err);
    cleanup_close int settings = program < 0 ? program : proxy_pack_file(sink->proxy, err);
    int ends[2];

    if (settings < 0)
        return settings;
    snprintf(settings_number, sizeof(settings_number), "%d", settings);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket pair");

    cleanup_close int theirs = ends[1];
    sink->fd = ends[0];
    sink->carrier = spawn(&(struct spawn){.stdio = (int[]){theirs, theirs, 2}});
    if (sink->carrier == 0) {
        fcntl(settings, F_SETFD, 0);
        fexecve(program, (char *const *)argv, (char *const[]){NULL});
        _exit(EXIT_FAILURE);
    }
    return sink->carrier < 0 ? error_code(err, sink->carrier, "cannot start cordon-sink") : 0;
}

int carrier_add(struct sink *sink, const char *entry, size_t size, struct error *err)
{
    (void)err;
    buffer_printf(&sink->pending, "%zu ", size);
    buffer_add(&sink->pending, entry, size);
    return 0;
}

/* The carrier speaks only to say why it failed, or what a server took and then threw away. */
int carrier_commit(struct sink *sink, struct error *err)
{
    const struct sink_spec *spec = sink->spec;
    char words[512] = "";
    int status = -1;

    shutdown(sink->fd, SHUT_WR);
    TEMP_FAILURE_RETRY(recv(sink->fd, words, sizeof(words) - 1, 0));
    TEMP_FAILURE_RETRY(waitpid(sink->carrier, &status, 0));
    sink->carrier = 0;
    if (status == 0 && !words[0])
        return 0;

    struct error *said = status == 0 ? &sink->remark : err;
    const char *reason = words[0] ? words : "cordon-sink died";
    if (spec->url)
        error_set(said, EIO, "%s: %s", spec->url, reason);
    else
        error_set(said, EIO, "%s port %u: %s", spec->host, spec->port, reason);
    return status == 0 ? 0 : -EIO;
}

int carrier_flush(struct sink *sink, struct error *err)
{
    bool broken = poll(&(struct pollfd){.fd = sink->fd, .events = POLLIN}, 1, 0) > 0;

    for (size_t at = 0; !broken && at < sink->pending.size;) {
        const ssize_t sent = TEMP_FAILURE_RETRY(
            send(sink->fd, sink->pending.data + at, sink->pending.size - at, MSG_NOSIGNAL));
        broken = sent < 0;
        at += (size_t)sent;
    }
    return broken ? carrier_commit(sink, err) ?: error_set(err, EPIPE, "cordon-sink left early")
                  : 0;
}
