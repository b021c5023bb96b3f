#include "walls/control.h"

#include "base/cleanup.h"
#include "protocol/ask.h"
#include "walls/ceiling.h"
#include "walls/control_request.h"

#include <signal.h>
#include <sys/socket.h>

enum {
    SERVER_WAIT_SECONDS = 1
};

static int set_patience(int fd, time_t seconds)
{
    const struct timeval wait = {.tv_sec = seconds};

    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait))
               ?: setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
}

void control_answer(int client, int rc, const struct error *err)
{
    struct control_reply reply = {.rc = rc};

    if (rc != 0)
        reply.error = *err;
    if (client >= 0)
        send(client, &reply, sizeof(reply), MSG_NOSIGNAL);
}

static int refuse(int client, int code, const char *why)
{
    struct error err;

    control_answer(client, error_set(&err, code, "%s", why), &err);
    return 0;
}

static int serve_kill(struct walls *walls, const char *user, int client, struct error *err)
{
    if (walls->site)
        return refuse(client, EINVAL,
                      "cordon did not start it; stop it as it was started, or use `cordon detach`");
    if (strings_addf(&walls->result->errors, "%s ended the session with `cordon stop`", user) < 0)
        return error_memory(err);
    walls_end(walls, (struct outcome){ENDING_SIGNAL, SIGKILL});
    control_answer(client, 0, err);
    return 0;
}

static int serve_grant(struct control *control, const struct control_request *request, int *client,
                       struct error *err)
{
    struct grant_answer answer = {0};

    if (request->order.kind == GRANT_KILL)
        return serve_kill(control->grants.walls, request->user, *client, err);

    const int rc = grants_serve(&control->grants, &request->order, request->user, &answer, err);
    control_answer(*client, rc ?: answer.rc, rc ? err : &answer.text);
    return rc;
}

static int serve_detach(struct control *control, const struct control_request *request, int *client,
                        struct error *err)
{
    (void)request;
    (void)err;
    if (!control->grants.walls->site)
        return refuse(*client, EINVAL,
                      "`cordon run` started this session, so its walls end only with its command");
    control->detacher = take_fd(client);
    control->grants.walls->over = true;
    return 0;
}

/* Each answers the client, or takes it to answer later. */
static int (*const servers[])(struct control *control, const struct control_request *request,
                              int *client, struct error *err) = {
    [CONTROL_DETACH] = serve_detach,
    [CONTROL_GRANT] = serve_grant,
};

static int on_client(void *context, uint32_t events, struct error *err)
{
    struct control *control = context;
    cleanup_close int client = accept4(control->socket.fd, NULL, NULL, SOCK_CLOEXEC);
    struct control_request request = {0};

    (void)events;
    if (client < 0 || set_patience(client, SERVER_WAIT_SECONDS) < 0 ||
        recv(client, &request, sizeof(request), 0) <= 0)
        return 0;
    request.user[sizeof(request.user) - 1] = '\0';
    if (request.version != CONTROL_VERSION || request.kind >= ARRAY_SIZE(servers) ||
        !servers[request.kind])
        return refuse(client, EPROTO, "the session was started by another version of cordon");
    return servers[request.kind](control, &request, &client, err);
}

void control_init(struct control *control, struct walls *walls)
{
    *control = (struct control){{.walls = walls}, -1, {on_client, control, -1, 0}};
}

int control_open(struct control *control, struct error *err)
{
    const uint32_t which = SOCKET_CONTROL;

    control->socket.fd = monitor_ask_fd(OP_LISTEN, &(struct ask){ASK_DATA(which)}, err);
    if (control->socket.fd < 0)
        return control->socket.fd;

    const int rc = loop_watch(&control->grants.walls->loop, &control->socket, EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot watch the session's control socket") : 0;
}

void control_free(struct control *control)
{
    grants_free(&control->grants);
    closep(&control->socket.fd);
    closep(&control->detacher);
}
