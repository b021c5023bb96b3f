#include "walls/rule_entries.h"

#include "protocol/ask.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

enum {
    BATCH = 16384 /* entries in one request, which then stays below MESSAGE_BYTES_MAX */
};

static struct rule_key key_for(enum rule_table table, const struct address *subject)
{
    struct rule_key key = {.prefix = PREFIX_PORT, .table = table};

    if (subject)
        memcpy(&key.subject, subject, sizeof(key.subject));
    return key;
}

static void add(struct rule_entries *entries, enum entry_action action, struct rule_key key,
                uint32_t number)
{
    buffer_add(&entries->items, &(struct rule_entry){action, number, key},
               sizeof(struct rule_entry));
}

/* A range of ports is the few aligned blocks that make it up. */
static void add_blocks(struct rule_entries *entries, enum entry_action action, struct rule_key key,
                       uint32_t low, uint32_t high, uint32_t number)
{
    while (low <= high) {
        unsigned bits = low ? (unsigned)__builtin_ctz(low) : 16;
        while (low + (1U << bits) - 1 > high)
            bits--;
        key.port = htons((uint16_t)low);
        key.prefix = PREFIX_PORT - bits;
        add(entries, action, key, number);
        low += 1U << bits;
    }
}

/* For the network or the name that was added last. */
static void add_ports(struct rule_entries *entries, enum entry_action action,
                      const struct net_rule *rule, uint32_t index)
{
    const struct destination *to = &rule->destination;
    struct rule_key key = key_for(TABLE_PORTS, NULL);

    key.effect = rule->deny ? EFFECT_DENY : EFFECT_ALLOW;
    key.protocol = IPPROTO_TCP;
    if (to->protocols & PROTOCOL_TCP)
        add_blocks(entries, action, key, to->port_low, to->port_high, index);
    key.protocol = IPPROTO_UDP;
    if (to->protocols & PROTOCOL_UDP)
        add_blocks(entries, action, key, to->port_low, to->port_high, index);
}

static void add_network(struct rule_entries *entries, const struct address *address,
                        unsigned prefix, uint32_t index)
{
    const bool v4 = address_is_v4(address);
    struct rule_key key = key_for(v4 ? TABLE_NETWORK_V4 : TABLE_NETWORK_V6, address);

    key.prefix = PREFIX_TABLE + prefix;
    add(entries, ENTRY_NETWORK, key, 2 * index + v4);
}

static void add_name(struct rule_entries *entries, const struct destination *to, uint32_t number)
{
    char reversed[NAME_KEY_SIZE + 1] = "";
    size_t size = 0;

    for (size_t left = strlen(to->name); left > 0 && size < NAME_KEY_SIZE;)
        reversed[size++] = to->name[--left];
    if (size < NAME_KEY_SIZE)
        reversed[size++] = to->kind == DESTINATION_WILDCARD ? '.' : '\0';
    add(entries, ENTRY_NAME, (struct rule_key){.prefix = PREFIX_SESSION + 8 * (uint32_t)size},
        number);
    entries->items.failed |= strings_add(&entries->names, reversed) < 0;
}

static void add_rule(struct rule_entries *entries, enum entry_action action,
                     const struct net_rule *rule, uint32_t index)
{
    static const struct address v4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
    static const struct address v6 = {{[15] = 1}};
    const struct destination *to = &rule->destination;

    switch (to->kind) {
    case DESTINATION_NAME:
    case DESTINATION_WILDCARD:
        add_name(entries, to, 2 * index);
        break;
    case DESTINATION_NETWORK:
        add_network(entries, &to->network, to->prefix, index);
        break;
    case DESTINATION_LOCALHOST:
        add_network(entries, &v4, 128, index);
        add_ports(entries, action, rule, index);
        add_network(entries, &v6, 128, index);
        break;
    case DESTINATION_UNIX:
        return;
    }
    add_ports(entries, action, rule, index);
}

static void add_port(struct rule_entries *entries, enum rule_table table, uint16_t port,
                     uint32_t number)
{
    struct rule_key key = key_for(table, NULL);

    key.protocol = IPPROTO_TCP;
    add_blocks(entries, ENTRY_PUT, key, port, port, number);
}

/* The name is denied as a TLS server name, or the address of another declared name that shares its
 * servers would be a way round the broker. */
static void add_brokered(struct rule_entries *entries, struct net_rule direct, uint32_t index)
{
    direct.destination.kind = DESTINATION_NAME;
    direct.destination.protocols = PROTOCOL_TCP;
    direct.destination.port_high = direct.destination.port_low;
    direct.deny = true;
    if (index == UINT32_MAX)
        entries->failure = -EINVAL;
    add_port(entries, TABLE_BROKER, direct.destination.port_low, 0);
    /* The name has a rule of its own, and so a number, which it keeps. */
    add_name(entries, &direct.destination, UINT32_MAX);
    add_ports(entries, ENTRY_PUT, &direct, index);
}

static void add_direct(struct rule_entries *entries, const struct destination *to)
{
    struct rule_key key = key_for(TABLE_DIRECT, &to->network);

    key.prefix = PREFIX_TABLE + to->prefix;
    add(entries, ENTRY_PUT, key, 0);
}

void rule_entries_add(struct rule_entries *entries, enum rule_action action,
                      const struct net_rule *rule, uint32_t index)
{
    switch (action) {
    case RULE_PUT:
        add_rule(entries, ENTRY_PUT, rule, index);
        break;
    case RULE_DROP:
        add_rule(entries, ENTRY_DROP, rule, index);
        break;
    case RULE_LISTEN:
        add_port(entries, TABLE_LISTEN, rule->destination.port_low, index);
        break;
    case RULE_BROKER:
        add_brokered(entries, *rule, index);
        break;
    case RULE_DIRECT:
        add_direct(entries, &rule->destination);
        break;
    }
}

void rule_entries_add_deadline(struct rule_entries *entries, uint32_t index, uint32_t deadline)
{
    struct rule_key key = key_for(TABLE_DEADLINES, NULL);

    key.subject.words[0] = index;
    add(entries, ENTRY_PUT, key, deadline);
}

void rule_entries_open_address(struct rule_entries *entries, const struct address *address,
                               const struct port_span *span)
{
    struct rule_key key = key_for(TABLE_RESOLVED, address);

    add(entries, ENTRY_PUT, key, span->rule); /* marks it as answered */
    key.protocol = (uint8_t)span->protocol;
    key.effect = span->tls ? EFFECT_ALLOW_TLS : EFFECT_ALLOW;
    add_blocks(entries, ENTRY_PUT, key, span->low, span->high, span->rule);
}

void rule_entries_close_address(struct rule_entries *entries, const struct address *address)
{
    add(entries, ENTRY_CLEAR, key_for(TABLE_RESOLVED, address), 0);
}

int rule_entries_send(const struct rule_entries *entries, struct error *err)
{
    const struct rule_entry *items = (const struct rule_entry *)entries->items.data;
    const char *const *names = (const char *const *)entries->names.items;
    size_t left = entries->items.size / sizeof(*items);
    int rc = entries->items.failed ? -ENOMEM : entries->failure;

    if (rc < 0)
        return error_code(err, rc, "cannot load the session's network rules");
    while (rc == 0 && left > 0) {
        const size_t count = MIN(left, BATCH);
        struct ask ask = {.data = items, .size = count * sizeof(*items), .texts = names};

        for (size_t i = 0; i < count; i++, items++, left--)
            if (items->action == ENTRY_NAME) {
                ask.text_count++;
                names++;
            }
        rc = monitor_ask(OP_CHANGE_RULES, &ask, err);
    }
    return rc;
}

void rule_entries_free(struct rule_entries *entries)
{
    buffer_free(&entries->items);
    strings_free(&entries->names);
}
