/* The side of the commands that change a live session. */
#include "walls/control_client.h"

#include "base/cleanup.h"
#include "protocol/ask.h"
#include "store/store.h"
#include "walls/control_request.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    REPLY_WAIT_MS = 10000
};

bool control_is_serving(const struct places *places, const char *id)
{
    return store_state(places, id).serving;
}

/*
 * Waits for the reply on `sent`, and closes it. `sent` may be a negative errno. `doubt` completes
 * the message if no reply comes.
 */
static int hear(int sent, const char *id, const char *doubt, struct error *err)
{
    cleanup_close int fd = sent;
    struct control_reply reply;

    if (fd < 0 && fd != -ETIMEDOUT)
        return fd;
    if (fd < 0 || poll(&(struct pollfd){fd, POLLIN, 0}, 1, REPLY_WAIT_MS) <= 0 ||
        recv(fd, &reply, sizeof(reply), 0) != sizeof(reply))
        return error_set(err, ETIMEDOUT, "session %s does not answer, so %s; is it stopped?", id,
                         doubt);
    error_set(err, 0, "%.*s", (int)sizeof(reply.error.text) - 1, reply.error.text);
    return reply.rc;
}

int control_grant(const struct request *request, const char *id, const struct grant_order *order,
                  struct error *err)
{
    const int fd =
        monitor_has_line()
            ? monitor_ask_fd(OP_CHANGE_SESSION, &(struct ask){ASK_DATA(*order), ASK_TEXTS(id)}, err)
            : control_request_send(&request->places, id, request->caller.name, CONTROL_GRANT, order,
                                   err);

    return hear(fd, id,
                order->kind == GRANT_DENY_NET ? "the rule may not hold yet"
                                              : "the rule may come into force only when it does",
                err);
}

int control_detach(const struct request *request, const char *id, struct error *err)
{
    const int fd = control_request_send(&request->places, id, request->caller.name, CONTROL_DETACH,
                                        &(struct grant_order){0}, err);

    return hear(fd, id, "its walls may still stand", err);
}

void control_decline(const struct request *request, const char *id,
                     const struct grant_order *offered)
{
    struct grant_order order = *offered;
    struct error ignored;

    order.kind = GRANT_DECLINE_NET;
    if (offered->kind == GRANT_ALLOW_NET)
        control_grant(request, id, &order, &ignored);
}
