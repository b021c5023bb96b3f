/* The journal's reading of what the BPF programs decided. */
#include "walls/journal.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/brokered.h"
#include "protocol/ask.h"

#include <arpa/inet.h>
#include <cordon/rules.h>
#include <string.h>

struct reading {
    struct journal *journal;
    uint64_t boot_to_wall;
    struct error *err;
};

/* An event, and the text that it points to. */
struct line {
    struct event event;
    struct address address;
    char program[sizeof(struct program_path) + 4];
    char name[NAME_KEY_SIZE + 1];
    char protocol[16];
};

static const enum event_reason reasons[] = {
    [CAUSE_UNDECLARED] = REASON_UNDECLARED,
    [CAUSE_RULE] = REASON_DENY_RULE,
    [CAUSE_OWN_LOOPBACK] = REASON_OWN_LOOPBACK,
    [CAUSE_HOST_SERVICE] = REASON_HOST_SERVICE,
    [CAUSE_INBOUND] = REASON_INBOUND,
    [CAUSE_MULTICAST] = REASON_MULTICAST,
    [CAUSE_PACKET] = REASON_PACKET,
    [CAUSE_SOCKET_KIND] = REASON_SOCKET_KIND,
    [CAUSE_TLS_NAME] = REASON_TLS_NAME,
    [CAUSE_TLS_NO_NAME] = REASON_TLS_NO_NAME,
    [CAUSE_TLS_UNREADABLE] = REASON_TLS_UNREADABLE,
    [CAUSE_CHANGED] = REASON_CHANGED,
    [CAUSE_LIBRARY] = REASON_LIBRARY,
    [CAUSE_LOADER] = REASON_LOADER,
    [CAUSE_OUTSIDE_SESSION] = REASON_OUTSIDE_SESSION,
    [CAUSE_EXPIRED] = REASON_EXPIRED,
    [CAUSE_ANY] = REASON_NONE,
    [CAUSE_LISTEN] = REASON_NONE,
    [CAUSE_MEMBER] = REASON_NONE,
    [CAUSE_UNREACHABLE] = REASON_UNREACHABLE,
    [CAUSE_BROKER] = REASON_BROKERED,
    [CAUSE_NAME_SERVER] = REASON_NAME_SERVER,
    [CAUSE_SOURCE_PORT] = REASON_SOURCE_PORT,
    [CAUSE_SOCKET_FAMILY] = REASON_SOCKET_KIND,
};

static void format_program(const struct program_path *path, char *out)
{
    size_t end = path->size <= sizeof(path->components) ? path->size : 0;

    out = stpcpy(out, path->whole || end == 0 ? "" : "...");
    while (end > 0) {
        const char *gap = memrchr(path->components, '\0', end - 1);
        const size_t start = gap ? (size_t)(gap - path->components) + 1 : 0;
        *out++ = '/';
        out = mempcpy(out, path->components + start, end - 1 - start);
        end = start;
    }
    *out = '\0';
}

static void name_program(struct journal *journal, const struct decision *decision,
                         struct line *line)
{
    __auto_type seen = &journal->programs[decision->pid % JOURNAL_PROGRAMS];

    format_program(&decision->program, line->program);
    if (!line->program[0]) {
        line->event.program = seen->pid == decision->pid ? seen->path : NULL;
        return;
    }
    line->event.program = line->program;
    if (seen->pid != decision->pid || !seen->path || strcmp(seen->path, line->program) != 0) {
        free(seen->path);
        seen->path = strdup(line->program);
        seen->pid = decision->pid;
    }
}

int journal_add_by(struct journal *journal, const struct event *event, const struct decision *by,
                   struct error *err)
{
    struct line line;

    line.event = *event;
    if (by) {
        line.event.pid = by->pid;
        line.event.group = (uint32_t)by->cookie;
        name_program(journal, by, &line);
    }
    return journal_add(journal, &line.event, err);
}

static const char *name_protocol(uint16_t protocol, struct line *line)
{
    if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
        return protocol == IPPROTO_TCP ? "tcp" : "udp";
    snprintf(line->protocol, sizeof(line->protocol), "ip-%u", protocol);
    return line->protocol;
}

static const char *name_family(uint16_t family, struct line *line)
{
    if (family == AF_PACKET || family == AF_VSOCK)
        return family == AF_PACKET ? "packet" : "vsock";
    snprintf(line->protocol, sizeof(line->protocol), "family-%u", family);
    return line->protocol;
}

static void read_connect(struct journal *journal, const struct decision *decision, const char *text,
                         struct line *line)
{
    struct event *event = &line->event;

    event->type = EVENT_CONNECT;
    if (decision->cause == CAUSE_SOCKET_FAMILY) {
        event->protocol = name_family(decision->protocol, line);
        return;
    }
    event->protocol = name_protocol(decision->protocol, line);
    if (decision->cause == CAUSE_SOCKET_KIND)
        return;
    memcpy(&line->address, &decision->address, sizeof(line->address));
    event->address = &line->address;
    event->port = ntohs(decision->port);
    if (decision->cause == CAUSE_LISTEN)
        event->rule = "listen";
    if ((decision->flags & DECISION_HAS_RULE) && journal->policy &&
        decision->rule < journal->policy->net_count)
        event->rule = journal->policy->net[decision->rule].text;
    if ((decision->flags & DECISION_HAS_RULE) && decision->rule == RULE_INDEX_PROXY)
        event->reason = REASON_PROXY;
    if (!text) {
        event->host =
            journal->resolver ? resolver_name_of(journal->resolver, event->address) : NULL;
        return;
    }

    const size_t size = strnlen(text, NAME_KEY_SIZE);
    for (size_t i = 0; i < size; i++)
        line->name[i] = text[size - 1 - i];
    line->name[size] = '\0';
    event->host = line->name;
    if (journal->policy && brokered_has(journal->policy, event->host, event->port)) {
        event->reason = REASON_BROKERED;
        event->rule = NULL;
    }
}

static void read_exec(const struct journal *journal, const struct decision *decision,
                      const char *text, struct event *event)
{
    const struct resolution *resolution = journal->resolution;

    event->type = EVENT_EXEC;
    event->path = text;
    if (decision->cause == CAUSE_ANY)
        event->rule = "any";
    if ((decision->flags & DECISION_HAS_RULE) && resolution &&
        decision->rule < resolution->program_count)
        event->rule = resolution->programs[decision->rule].rule->text;
    /* The first command is started by cordon itself, whose path means nothing in the session. */
    if (!journal->started)
        event->program = NULL;
}

static void read_unix(const struct journal *journal, const struct decision *decision,
                      const char *text, struct line *line)
{
    const struct resolution *resolution = journal->resolution;

    line->event.type = EVENT_CONNECT;
    line->event.protocol = "unix";
    line->event.path = text;
    if ((decision->flags & DECISION_HAS_RULE) && resolution &&
        decision->rule < resolution->exposure_count) {
        line->event.path = resolution->exposures[decision->rule].path;
        snprintf(line->name, sizeof(line->name), "unix:%.200s", line->event.path);
        line->event.rule = line->name;
    }
}

static void read_secret(const struct journal *journal, const struct decision *decision,
                        struct event *event)
{
    event->type = EVENT_CREDENTIAL;
    event->action = "read";
    if (decision->rule < journal->credential_names.count)
        event->name = journal->credential_names.items[decision->rule];
}

/* Makes a client whose TLS name was refused fail at once. The wall does not depend on this. */
static void reset_connection(const struct journal *journal, const struct decision *decision)
{
    struct connection connection = {
        .id = {.idiag_sport = decision->local_port,
               .idiag_dport = decision->port,
               .idiag_if = decision->interface,
               .idiag_cookie = {(uint32_t)decision->cookie, (uint32_t)(decision->cookie >> 32)}},
        .family = AF_INET6,
    };
    struct error ignored;

    memcpy(&connection.peer, &decision->address, sizeof(connection.peer));
    if ((decision->flags & DECISION_RELAYED) && journal->tunnels) {
        connection.peer = address_from_v4(&(in_addr_t){htonl(INADDR_LOOPBACK)});
        connection.id.idiag_dport = htons(tunnels_port(journal->tunnels));
    }
    /* The kernel looks up mapped addresses as IPv4. */
    if (address_is_v4(&connection.peer)) {
        connection.family = AF_INET;
        connection.id.idiag_src[0] = decision->local_address.words[3];
        memcpy(connection.id.idiag_dst, &connection.peer.bytes[ADDRESS_V4_PREFIX / 8],
               sizeof(in_addr_t));
    } else {
        memcpy(connection.id.idiag_src, &decision->local_address, sizeof(connection.id.idiag_src));
        memcpy(connection.id.idiag_dst, &decision->address, sizeof(connection.id.idiag_dst));
    }
    monitor_ask(OP_RESET, &(struct ask){ASK_DATA(connection)}, &ignored);
}

static bool is_still_held(struct journal *journal, const struct decision *decision)
{
    struct address address;

    memcpy(&address, &decision->address, sizeof(address));
    return (decision->flags & DECISION_HELD) && journal->resolver &&
           holds_connection(&journal->holds, resolver_name_of(journal->resolver, &address),
                            &address, ntohs(decision->port));
}

static int read_decision(void *context, const struct decision *decision, const char *text,
                         uint64_t count)
{
    const struct reading *reading = context;
    struct journal *journal = reading->journal;
    const bool allowed = decision->flags & DECISION_ALLOWED;
    const bool held = is_still_held(journal, decision);
    /* A held connection reports each of its tries, with the socket. */
    const bool given_up =
        !held && (decision->flags & DECISION_HELD) && (decision->flags & DECISION_REPEAT);
    struct line line;

    if ((decision->flags & DECISION_RESET) || given_up)
        reset_connection(journal, decision);
    if (decision->cause >= ARRAY_SIZE(reasons))
        return 0;
    line.event = (struct event){
        .time = decision->time + reading->boot_to_wall,
        .verdict = allowed ? VERDICT_ALLOW : VERDICT_DENY,
        .reason = allowed && decision->cause == CAUSE_RULE ? REASON_NONE : reasons[decision->cause],
        .pid = decision->pid,
        .group = decision->flags & DECISION_BY_PROCESS ? (uint32_t)decision->cookie : 0,
        .count = count,
        .held = held,
        .unenforced = !allowed && (decision->flags & DECISION_UNENFORCED),
    };
    name_program(journal, decision, &line);
    if (decision->flags & DECISION_REPEAT)
        return 0;
    switch ((enum decision_kind)decision->kind) {
    case DECISION_CONNECT:
        read_connect(journal, decision, text, &line);
        break;
    case DECISION_EXEC:
        read_exec(journal, decision, text, &line.event);
        journal->started = true;
        break;
    case DECISION_UNIX:
        read_unix(journal, decision, text, &line);
        break;
    case DECISION_SECRET:
        read_secret(journal, decision, &line.event);
        break;
    }
    return journal_add(journal, &line.event, reading->err);
}

int journal_drain(struct journal *journal, struct error *err)
{
    struct reading reading = {journal, clock_wall() - clock_boot(), err};
    uint64_t lost;
    const int taken = ring_drain(journal->ring, read_decision, &reading, &lost, err);

    if (lost == 0)
        return taken;
    return journal_add(journal, &(struct event){.type = EVENT_LOST, .count = lost}, err) ?: taken;
}
