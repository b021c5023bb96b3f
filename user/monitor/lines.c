#include "monitor/lines.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "base/wire_news.h"
#include "monitor/held.h"
#include "monitor/peer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum {
    LINES_MAX = 256,
    HELLO_SECONDS = 5,
};

struct line {
    struct watch watch;
    enum role role;
    void (*gone)(void); /* set for the one on which a member said hello */
};

static struct {
    struct asker asker;
    operation_finder *find;
    struct loop loop;
    struct timer patience;
    struct line *current; /* whose request is being served */
    size_t count;
    int staying;
    bool used[OP_COUNT];
    bool given_up[OP_COUNT];
} lines;

static void drop(struct line *line)
{
    loop_watch(&lines.loop, &line->watch, 0);
    if (line->gone)
        line->gone();
    if (line->role == ROLE_SUPERVISOR)
        held_abandon();
    close(line->watch.fd);
    free(line);
    lines.count--;
}

/* Root's supervisor sees every user's sessions, but only until its own session runs. From then on
 * it reads untrusted input. */
static struct asker asker_on(const struct line *line)
{
    struct asker asker = lines.asker;

    asker.role = line->role;
    asker.gave_up_root = held_gave_up_root();
    if (held_phase() != PHASE_NONE)
        asker.places.own = held_claim()->id;
    if (!asker.places.tenant && (asker.member || held_phase() >= PHASE_RUNNING))
        asker.places.tenant = (uid_t)-1;
    return asker;
}

/* Returns whether to keep the line. A peer that does not read its replies loses its line. */
static bool serve(struct line *line, struct message *request)
{
    cleanup(message_free) struct message reply = MESSAGE_EMPTY;
    const struct operation_row *row = lines.find(request->code);
    const struct asker asker = asker_on(line);
    struct error err = {""};

    lines.current = line;
    if (row && lines.given_up[request->code])
        row = NULL;

    const int result = operation_serve(row, held_phase(), &lines.used[row ? request->code : 0],
                                       &asker, request, &reply, &err);
    if (row && row->silent) {
        if (result < 0)
            wire_refuse(line->watch.fd, &err);
        return result >= 0;
    }
    if (result < 0) {
        message_free(&reply);
        strings_add(&reply.texts, err.text);
    }
    reply.code = result;
    return message_send(line->watch.fd, &reply) == 0;
}

static int on_request(void *context, uint32_t events, struct error *err)
{
    cleanup(message_free) struct message request = MESSAGE_EMPTY;
    struct line *line = context;
    const int rc = message_receive(line->watch.fd, &request, err);

    (void)events;
    if (rc == -EPROTO)
        wire_refuse(line->watch.fd, err);
    if (rc != -EAGAIN && (rc < 0 || !serve(line, &request)))
        drop(line);
    return 0;
}

static int on_silence(void *context, struct error *err)
{
    const struct line *line = context;

    error_set(err, ETIMEDOUT, "the request did not reach the service within %d s", HELLO_SECONDS);
    wire_refuse(line->watch.fd, err);
    return -ETIMEDOUT;
}

int lines_open(const struct asker *asker, operation_finder *find, struct error *err)
{
    lines.asker = *asker;
    lines.find = find;
    return loop_open(&lines.loop, err);
}

int lines_add(int fd, enum role role, struct error *err)
{
    cleanup_free struct line *line = lines.count < LINES_MAX ? malloc(sizeof(*line)) : NULL;

    if (line)
        *line = (struct line){{on_request, line, fd, 0}, role, NULL};
    if (!line || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        loop_watch(&lines.loop, &line->watch, EPOLLIN) < 0) {
        close(fd);
        return error_set(err, EMFILE, "the monitor cannot take another line");
    }
    if (role == ROLE_STRANGER) {
        lines.patience = (struct timer){.due = on_silence, .context = line};
        loop_schedule(&lines.loop, &lines.patience, clock_boot() + HELLO_SECONDS * NS_PER_SECOND);
    }
    take_pointer(&line);
    lines.count++;
    return 0;
}

int lines_make(enum role role, struct error *err)
{
    cleanup_close int other = -1;
    int own;

    if (socket_pair(0, &own, &other) < 0)
        return error_errno(err, "cannot make a line to the monitor");
    return lines_add(own, role, err) ?: take_fd(&other);
}

struct loop *lines_loop(void)
{
    return &lines.loop;
}

void lines_stay(int change)
{
    lines.staying += change;
}

int lines_serve(struct error *err)
{
    int rc = 0;

    while (rc == 0 && (lines.count > 0 || lines.staying > 0))
        rc = loop_turn(&lines.loop, err);
    return rc;
}

int lines_current(void)
{
    return lines.current->watch.fd;
}

void lines_admit_client(void (*gone)(void))
{
    lines.current->role = ROLE_CLIENT;
    lines.current->gone = gone;
    loop_schedule(&lines.loop, &lines.patience, 0);
}

int lines_act_for(const struct operation_call *call, struct error *err)
{
    const struct caller_ids *ids = call->data;
    struct caller *caller = &lines.asker.caller;

    *caller = (struct caller){.uid = ids->uid, .gid = ids->gid};
    lines.asker.places.sudoer = ids->uid;
    return caller_look_up(caller, NULL, ids->uid != 0, err);
}

int lines_narrow(const struct operation_call *call, struct error *err)
{
    const struct narrowing *narrowing = call->data;

    for (size_t i = 0; i < OP_COUNT; i++)
        lines.given_up[i] = !narrowing->kept[i];
    lines.current->role |= ROLE_CLIENT;
    if (!call->texts[0][0])
        return 0;
    lines.asker.places.tenant = (uid_t)-1;
    lines.asker.places.own = strdup(call->texts[0]);
    return lines.asker.places.own ? 0 : error_memory(err);
}

int lines_open_line(const struct operation_call *call, struct error *err)
{
    const uint32_t role = *(const uint32_t *)call->data;
    const bool allowed = call->asker->role & ROLE_CLIENT
                             ? role == ROLE_CLIENT
                             : role == ROLE_ISSUER || role == ROLE_TRACKER;

    if (!allowed)
        return error_set(err, EPERM, "the monitor makes no line with that role");
    return message_give(call->reply, lines_make(role, err));
}
