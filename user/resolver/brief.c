/* The data is a struct head, a struct flat_rule for each rule, and a target's hosts file. The texts
 * are each rule's name, each brokered host, and the search domains. */
#include "resolver/brief.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "policy/brokered.h"
#include "protocol/message.h"

#include <string.h>

struct head {
    uint32_t audit;
    uint32_t has_target;
    uint32_t proxied;
    uint32_t rule_count;
    uint32_t brokered_count;
    uint32_t ndots;
    uint32_t server_count;
    struct address servers[SEARCH_MAX_SERVERS];
    struct address broker;
    uint16_t brokered_ports[BROKERED_HOSTS_MAX];
};

/* The resolver needs only the rules that name a host. */
struct flat_rule {
    uint16_t port_low;
    uint16_t port_high;
    uint8_t wildcard;
    uint8_t protocols;
    uint8_t tls;
    uint8_t deny;
};

static int pack_policy(const struct policy *policy, struct head *head, struct message *message)
{
    struct brokered_hosts brokered;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;
        const struct flat_rule rule = {to->port_low,  to->port_high, to->kind != DESTINATION_NAME,
                                       to->protocols, to->tls,       policy->net[i].deny};

        if (to->kind != DESTINATION_NAME && to->kind != DESTINATION_WILDCARD)
            continue;
        head->rule_count++;
        buffer_add(&message->data, &rule, sizeof(rule));
        rc = strings_add(&message->texts, to->name);
    }
    brokered_list(policy, &brokered);
    for (size_t i = 0; rc == 0 && i < brokered.count; i++) {
        head->brokered_ports[head->brokered_count++] = brokered.items[i].port;
        rc = strings_add(&message->texts, brokered.items[i].name);
    }
    return rc;
}

int brief_send(int channel, const struct brief *brief, struct error *err)
{
    cleanup(message_free) struct message message = MESSAGE_EMPTY;
    const struct view *view = brief->view;
    struct head head = {.audit = brief->policy->audit,
                        .has_target = view->site != NULL,
                        .proxied = brief->proxied,
                        .ndots = view->search.ndots,
                        .server_count = (uint32_t)view->search.server_count,
                        .broker = brief->broker};

    memcpy(head.servers, view->search.servers, sizeof(head.servers));
    buffer_add(&message.data, &head, sizeof(head));

    int rc = pack_policy(brief->policy, &head, &message);
    for (size_t i = 0; rc == 0 && i < view->search.domains.count; i++)
        rc = strings_add(&message.texts, view->search.domains.items[i]);
    buffer_add(&message.data, buffer_text(&view->hosts), view->hosts.size);
    if (rc < 0 || message.data.failed)
        return error_memory(err);
    memcpy(message.data.data, &head, sizeof(head));
    for (size_t i = 0; rc == 0 && i <= LISTENER_COUNT; i++)
        rc = message_lend(&message, i, i < LISTENER_COUNT ? brief->listeners[i] : brief->echoes,
                          err);
    rc = rc ?: message_lend(&message, LISTENER_COUNT + 1, brief->backlog, err);
    rc = rc ?: message_send(channel, &message);
    return rc < 0 ? error_code(err, rc, "cannot start the session's resolver") : 0;
}

static bool is_sound(const struct message *message)
{
    const struct head *head = (const void *)message->data.data;

    return message->data.size >= sizeof(*head) && head->server_count <= SEARCH_MAX_SERVERS &&
           head->brokered_count <= BROKERED_HOSTS_MAX &&
           head->rule_count <= (message->data.size - sizeof(*head)) / sizeof(struct flat_rule) &&
           (size_t)head->rule_count + head->brokered_count <= message->texts.count;
}

static int unpack_policy(const struct head *head, char **texts, struct policy *policy)
{
    const struct flat_rule *rules = (const void *)(head + 1);

    policy->audit = head->audit != 0;
    policy->net = calloc((size_t)head->rule_count + 1, sizeof(*policy->net));
    policy->credentials = calloc((size_t)head->brokered_count + 1, sizeof(*policy->credentials));
    if (!policy->net || !policy->credentials)
        return -ENOMEM;
    for (const struct flat_rule *rule = rules; rule < ARRAY_END(rules, head->rule_count); rule++)
        policy->net[policy->net_count++] = (struct net_rule){
            .destination = {.kind = rule->wildcard ? DESTINATION_WILDCARD : DESTINATION_NAME,
                            .protocols = rule->protocols,
                            .tls = rule->tls != 0,
                            .name = *texts++,
                            .port_low = rule->port_low,
                            .port_high = rule->port_high},
            .deny = rule->deny != 0};
    for (size_t i = 0; i < head->brokered_count; i++)
        policy->credentials[policy->credential_count++].broker =
            (struct broker_spec){.host = *texts++, .port = head->brokered_ports[i]};
    return 0;
}

static void unpack_view(const struct message *message, struct view *view)
{
    static const struct site target = {.root = -1, .mounts = -1, .network = -1};
    const struct head *head = (const void *)message->data.data;
    const size_t texts = (size_t)head->rule_count + head->brokered_count;
    const size_t bytes = sizeof(*head) + head->rule_count * sizeof(struct flat_rule);

    view->site = head->has_target ? &target : NULL;
    view->hosts =
        (struct buffer){.data = message->data.data + bytes, .size = message->data.size - bytes};
    if (texts < message->texts.count)
        view->search.domains =
            (struct strings){message->texts.items + texts, message->texts.count - texts};
    view->search.ndots = head->ndots;
    view->search.server_count = head->server_count;
    memcpy(view->search.servers, head->servers, sizeof(head->servers));
}

int brief_receive(int channel, struct brief *out, struct error *err)
{
    static struct message message;
    static struct policy policy;
    static struct view view;

    message = MESSAGE_EMPTY;

    const int rc = message_receive(channel, &message, err);
    if (rc < 0 || !is_sound(&message))
        return error_code(err, rc ?: -EPROTO, "cannot read the supervisor's brief");

    const struct head *head = (const void *)message.data.data;
    if (unpack_policy(head, message.texts.items, &policy) < 0)
        return error_memory(err);
    unpack_view(&message, &view);
    *out = (struct brief){&policy,
                          &view,
                          head->broker,
                          {0},
                          message.fds[LISTENER_COUNT],
                          message.fds[LISTENER_COUNT + 1],
                          head->proxied != 0};
    memcpy(out->listeners, message.fds, sizeof(out->listeners));
    return 0;
}
