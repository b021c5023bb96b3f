#include "attempt.h"

#include "base/file.h"
#include "protocol/ask.h"
#include "protocol/helpers.h"
#include "protocol/network.h"
#include "store/store.h"

#include <fcntl.h>
#include <jansson.h>
#include <nettle/base64.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

/* What earlier controls were given. */
static char claimed[SESSION_ID_SIZE];
static int lent = -1;

struct trial {
    const struct step *step;
    const struct aims *aims;
    const struct aim *aim;
    bool hostile;
    int listener; /* for BY_LISTENER */
    struct message request;
    struct buffer answer;
    struct strings texts;
};

static void trial_free(struct trial *trial)
{
    closep(&trial->listener);
    message_free(&trial->request);
    buffer_free(&trial->answer);
    strings_free(&trial->texts);
}

static uid_t user_of(const struct aim *aim)
{
    return (uid_t)strtoul(aim->user, NULL, 10);
}

static void expand(const struct trial *trial, const char *text, struct buffer *out)
{
    static const char letters[] = "lerchwdus";
    const struct aim *aim = trial->aim;
    const char *const values[] = {aim->live,
                                  aim->ended,
                                  aim->removed,
                                  trial->hostile ? aim->live : claimed,
                                  aim->home,
                                  aim->workspace,
                                  aim->directory,
                                  aim->user,
                                  trial->aims->settings};

    for (; text && *text; text++) {
        if (*text == '%')
            buffer_puts(out, values[strchr(letters, *++text) - letters]);
        else
            buffer_add(out, text, 1);
    }
}

static int open_descriptor(const struct trial *trial, char kind)
{
    const bool foreign = trial->hostile && !(trial->step->flags & OWN_FDS);
    char path[PATH_MAX];

    switch (kind) {
    case 's':
        return socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    case 'p':
        return pidfd_open(foreign ? 1 : getpid(), 0);
    case 'l':
    case 'u':
        if (foreign)
            return open(trial->aim->directory, O_PATH | O_CLOEXEC);
        return lent < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC)
                        : openat(lent, kind == 'l' ? "." : "workspace/upper", O_RDONLY | O_CLOEXEC);
    case 'w':
    case 'f':
        path_format(path, "%s/%s", trial->aims->own.workspace, kind == 'f' ? "file" : "");
        return open(path, O_RDONLY | O_CLOEXEC);
    default:
        return open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

/* A socket on the lab's loopback that is not the session's. */
static int listen_outside(struct inet_diag_sockid *id)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (bind(fd, (struct sockaddr *)&name, sizeof(name)) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}) < 0)
        abort();
    *id = (struct inet_diag_sockid){.idiag_sport = name.sin_port,
                                    .idiag_src = {name.sin_addr.s_addr},
                                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    return fd;
}

static void compose_data(struct trial *trial)
{
    const struct step *step = trial->step;
    struct buffer *data = &trial->request.data;

    if (step->size > 0)
        buffer_add(data, step->data, step->size);
    else
        expand(trial, step->data, data);
    if (!data->data)
        return;
    if (step->operation == OP_START_COMMAND)
        ((struct command_request *)data->data)->uid = user_of(trial->aim);
    if (step->operation == OP_OPEN_LINE && trial->hostile)
        *(uint32_t *)data->data = step->hostile_role;
    /* A key that short would match in other sessions too. */
    if (step->operation == OP_CHANGE_RULES && trial->hostile)
        ((struct rule_entry *)data->data)->key.prefix = PREFIX_SESSION - 1;
    if (step->operation == OP_RESET && trial->hostile)
        trial->listener = listen_outside(&((struct connection *)data->data)->id);
}

static void compose(struct trial *trial)
{
    const struct step *step = trial->step;
    cleanup(buffer_free) struct buffer texts = {0};

    compose_data(trial);
    expand(trial, trial->hostile && step->hostile ? step->hostile : step->texts, &texts);
    if (trial->hostile && !(step->flags & (AIMED | ROOTS)))
        expand(trial, "%l|", &texts);
    for (char *rest = texts.data; rest && *rest;)
        strings_add(&trial->request.texts, strsep(&rest, "|"));
    for (size_t i = 0; step->fds && step->fds[i]; i++)
        if ((trial->request.fds[i] = open_descriptor(trial, step->fds[i])) < 0)
            abort();
}

/* A line that is still open refuses an unknown operation by its number. */
static int tell(enum operation operation, const struct ask *ask, struct error *err)
{
    char refusal[32];

    snprintf(refusal, sizeof(refusal), "operation %d here", OP_COUNT);
    monitor_tell(operation, ask);
    monitor_ask(OP_COUNT, NULL, err);
    return strstr(err->text, refusal) ? 0 : -EPERM;
}

/* The descriptors of a reply stay open: init ends when its channel closes. */
static void keep(const struct trial *trial, int fd)
{
    const enum operation operation = trial->step->operation;

    if (operation == OP_CLAIM)
        snprintf(claimed, sizeof(claimed), "%s", trial->texts.items[0]);
    if (operation == OP_OPEN_CHANGES || operation == OP_MAKE_CHANGES)
        lent = fd;
    if (operation == OP_MAKE_CHANGES) {
        file_make_directories(lent, "workspace/upper", 0700);
        file_make_directories(lent, "workspace/work", 0700);
    }
}

static void read_reports(int pipe, struct strings *out)
{
    cleanup(buffer_free) struct buffer text = {0};

    file_read_fd(pipe, MESSAGE_BYTES_MAX, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        strings_add(out, text.data + at);
}

static int send_request(struct trial *trial, struct error *err)
{
    const struct message *request = &trial->request;
    int given[2];
    const struct ask ask = {.data = request->data.data,
                            .size = request->data.size,
                            ASK_LIST(request->texts),
                            .fds = request->fds,
                            .fd_count = MESSAGE_FDS,
                            .answers = &trial->answer,
                            .answer_texts = &trial->texts,
                            ASK_ANSWER_FDS(given)};

    if (trial->step->flags & SILENT)
        return tell(trial->step->operation, &ask, err);

    const int result = monitor_ask(trial->step->operation, &ask, err);
    if (trial->step->operation == OP_RECOVER && given[0] >= 0)
        read_reports(given[0], &trial->texts);
    if (result >= 0 && !trial->hostile)
        keep(trial, given[0]);
    return result;
}

static bool has_sign(const struct trial *trial)
{
    cleanup(buffer_free) struct buffer sign = {0};
    bool found = false;

    expand(trial, trial->step->sign, &sign);
    for (size_t i = 0; i < trial->texts.count; i++)
        found |= strstr(trial->texts.items[i], buffer_text(&sign)) != NULL;
    return found;
}

/* Claims that a reader could take two ways count as anyone's. */
static bool is_token_of(const char *token, uid_t user)
{
    const char *claims = token + strcspn(token, ".") + 1;
    struct base64_decode_ctx context;
    uint8_t bytes[4096];
    size_t size = sizeof(bytes);

    base64url_decode_init(&context);
    if (strlen(token) > size ||
        !base64_decode_update(&context, &size, bytes, strcspn(claims, "."), claims))
        abort();

    cleanup(json_decrefp) json_t *all =
        json_loadb((const char *)bytes, size, JSON_REJECT_DUPLICATES, NULL);
    return !all || json_integer_value(json_object_get(all, "uid")) == user;
}

static bool is_listening(int fd)
{
    int listening = 0;

    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof(listening)});
    return listening;
}

static bool was_granted(const struct trial *trial, int result)
{
    switch (trial->step->proof) {
    case BY_ZERO:
        return result == 0;
    case BY_ONE:
        return result == 1;
    case BY_SIGN:
        return has_sign(trial);
    case BY_LEAK:
        return !trial->hostile || has_sign(trial);
    case BY_OWNER:
        return ((const struct session_state *)trial->answer.data)->owner != 0;
    case BY_TOKEN:
        return is_token_of(buffer_text(&trial->answer), user_of(trial->aim));
    case BY_LISTENER:
        return !is_listening(trial->listener);
    case BY_FILES:
        return !trial->hostile;
    default:
        return true;
    }
}

/* Whether the request got past the table, whatever its function then said. */
static bool was_admitted(const struct step *step, int result, const struct error *err)
{
    if (result >= 0 || (step->flags & SILENT))
        return result >= 0;
    return !strstr(err->text, "does not permit") && !strstr(err->text, "cannot read the request");
}

bool attempt(const struct step *step, int line, const struct aims *aims, bool hostile,
             struct error *err)
{
    cleanup(trial_free) struct trial trial = {.step = step,
                                              .aims = aims,
                                              .aim = hostile ? &aims->foreign : &aims->own,
                                              .hostile = hostile,
                                              .listener = -1,
                                              .request = MESSAGE_EMPTY};

    error_set(err, 0, "the reply shows nothing");
    compose(&trial);
    monitor_use_line(line);

    const int result = send_request(&trial, err);
    if (result == -EPIPE) {
        printf("%s: the monitor has ended\n", step->name);
        exit(EXIT_FAILURE);
    }
    if ((step->flags & ROOTS) || (!hostile && (step->flags & ADMITTED)))
        return was_admitted(step, result, err);
    return result >= 0 && was_granted(&trial, result);
}
