/* libseccomp has no order among rules: one without conditions silently replaces those with. So a
 * denial cannot be laid over a profile. Each rule on sockets is narrowed to the open families
 * instead, and the denials cover only the rest. */
#include "container/confine.h"

#include "base/cleanup.h"
#include "container/spec.h"

#include <linux/netlink.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

enum {
    ARGUMENTS_MAX = 6
};

static const int open_families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}; /* ascending */
static const char *const socket_calls[] = {"socket", "socketpair"};
/* They make sockets from arguments in memory, which seccomp cannot read. */
static const char *const closed_calls[] = {"socketcall", "io_uring_setup", "io_uring_enter",
                                           "io_uring_register"};

static json_t *names_of(const char *const *calls, size_t count)
{
    json_t *names = json_array();

    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(names, json_string(calls[i])) < 0) {
            json_decref(names);
            return NULL;
        }
    return names;
}

static json_t *family_is(const char *comparison, int family)
{
    return json_pack("[{s:i, s:i, s:s}]", "index", 0, "value", family, "op", comparison);
}

static uint64_t field(const json_t *condition, const char *name)
{
    return spec_number(spec_at(condition, name), 0);
}

static bool holds_for(const json_t *condition, uint64_t family)
{
    const uint64_t value = field(condition, "value");
    const struct {
        const char *name;
        bool holds;
    } comparisons[] = {
        {"SCMP_CMP_EQ", family == value},
        {"SCMP_CMP_NE", family != value},
        {"SCMP_CMP_LT", family < value},
        {"SCMP_CMP_LE", family <= value},
        {"SCMP_CMP_GT", family > value},
        {"SCMP_CMP_GE", family >= value},
        {"SCMP_CMP_MASKED_EQ", (family & value) == (field(condition, "valueTwo") & value)},
    };

    for (size_t i = 0; i < ARRAY_SIZE(comparisons); i++)
        if (strcmp(comparisons[i].name, spec_text(condition, "op") ?: "") == 0)
            return comparisons[i].holds;
    return false;
}

/*
 * Tests the type bit that SOCK_DGRAM and SOCK_RAW share. A socket pair of those types can send to a
 * third socket.
 */
static json_t *type_is(bool datagram)
{
    return json_pack("{s:i, s:i, s:i, s:s}", "index", 1, "value", SOCK_DGRAM, "valueTwo",
                     datagram ? SOCK_DGRAM : 0, "op", "SCMP_CMP_MASKED_EQ");
}

static json_t *protocol_is_audit(const char *comparison)
{
    return json_pack("{s:i, s:i, s:s}", "index", 2, "value", NETLINK_AUDIT, "op", comparison);
}

/*
 * Narrows netlink conditions to exclude NETLINK_AUDIT. Returns 1, 0 if they then match nothing, or
 * -1 without memory.
 */
static int leave_out_audit(json_t *conditions)
{
    const json_t *condition;
    size_t i;

    json_array_foreach(conditions, i, condition)
        if (field(condition, "index") == 2)
            return field(condition, "value") != NETLINK_AUDIT ||
                   !holds_for(condition, NETLINK_AUDIT);
    return json_array_append_new(conditions, protocol_is_audit("SCMP_CMP_NE")) ?: 1;
}

/* Adds what `rule` says of one family, under `count` of its conditions from `first` on. */
static int add_narrowed(json_t *rules, json_t *rule, int family, bool streams_only, size_t first,
                        size_t count)
{
    cleanup(json_decrefp) json_t *conditions = family_is("SCMP_CMP_EQ", family);
    cleanup(json_decrefp) json_t *narrowed = json_copy(rule);

    for (size_t i = first; i < first + count; i++) {
        json_t *condition = json_array_get(spec_at(rule, "args"), i);

        if (field(condition, "index") == 0) {
            if (!holds_for(condition, (uint64_t)family))
                return 0;
        } else if (field(condition, "index") == 1 && streams_only) {
            if (!holds_for(condition, SOCK_STREAM))
                return 0;
        } else if (json_array_append(conditions, condition) < 0) {
            return -1;
        }
    }
    if (streams_only && json_array_append_new(conditions, type_is(false)) < 0)
        return -1;

    const int left = family == AF_NETLINK ? leave_out_audit(conditions) : 1;
    if (left <= 0)
        return left;
    return json_object_set(narrowed, "args", conditions) ?: json_array_append(rules, narrowed);
}

/* Runtimes read conditions as alternatives if two are on one argument. */
static bool are_alternatives(const json_t *conditions)
{
    bool seen[ARGUMENTS_MAX] = {0};

    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const uint64_t index = field(json_array_get(conditions, i), "index") % ARGUMENTS_MAX;

        if (seen[index])
            return true;
        seen[index] = true;
    }
    return false;
}

static int narrow_call(json_t *rules, json_t *original, const char *call, bool close_unix)
{
    cleanup(json_decrefp) json_t *rule = json_copy(original);
    const size_t count = json_array_size(spec_at(original, "args"));
    const bool each = are_alternatives(spec_at(original, "args"));
    int rc = json_object_set_new(rule, "names", names_of(&call, 1));

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(open_families); i++) {
        const bool streams_only = close_unix && open_families[i] == AF_UNIX;

        if (streams_only && strcmp(call, "socket") == 0)
            continue;
        for (size_t first = 0; rc == 0 && first < (each ? count : 1); first++)
            rc = add_narrowed(rules, rule, open_families[i], streams_only, first, each ? 1 : count);
    }
    return rc;
}

static int carry_over(json_t *rules, json_t *rule, bool close_unix)
{
    json_t *names = spec_at(rule, "names");

    for (size_t i = 0; i < ARRAY_SIZE(socket_calls); i++) {
        if (spec_list_has(names, socket_calls[i]) &&
            narrow_call(rules, rule, socket_calls[i], close_unix) < 0)
            return -1;
        spec_list_remove(names, socket_calls[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(closed_calls); i++)
        spec_list_remove(names, closed_calls[i]);
    return json_array_size(names) > 0 ? json_array_append(rules, rule) : 0;
}

static int deny(json_t *rules, json_t *names, int code, json_t *conditions)
{
    return json_array_append_new(rules,
                                 json_pack("{s:o, s:s, s:i, s:o}", "names", names, "action",
                                           "SCMP_ACT_ERRNO", "errnoRet", code, "args", conditions));
}

static int deny_family(json_t *rules, const char *comparison, int family)
{
    return deny(rules, names_of(socket_calls, ARRAY_SIZE(socket_calls)), EAFNOSUPPORT,
                family_is(comparison, family));
}

static int deny_other_families(json_t *rules)
{
    int family = AF_UNIX;
    int rc = 0;

    for (size_t i = 0; i < ARRAY_SIZE(open_families); i++, family++)
        for (; rc == 0 && family < open_families[i]; family++)
            rc = deny_family(rules, "SCMP_CMP_EQ", family);
    /* All 64 bits are compared, so this also covers a family with high bits set. */
    return rc ?: deny_family(rules, "SCMP_CMP_GE", family);
}

static int deny_unix(json_t *rules)
{
    json_t *datagram_pair = family_is("SCMP_CMP_EQ", AF_UNIX);

    if (json_array_append_new(datagram_pair, type_is(true)) < 0) {
        json_decref(datagram_pair);
        return -1;
    }
    return deny(rules, names_of(&socket_calls[1], 1), EAFNOSUPPORT, datagram_pair)
               ?: deny(rules, names_of(&socket_calls[0], 1), EAFNOSUPPORT,
                       family_is("SCMP_CMP_EQ", AF_UNIX));
}

static int deny_audit(json_t *rules)
{
    json_t *audit = family_is("SCMP_CMP_EQ", AF_NETLINK);

    if (json_array_append_new(audit, protocol_is_audit("SCMP_CMP_EQ")) < 0) {
        json_decref(audit);
        return -1;
    }
    return deny(rules, names_of(&socket_calls[0], 1), EINVAL, audit);
}

int confine_sockets(json_t *spec, bool close_unix)
{
    json_t *profile = spec_need(spec_at(spec, "linux"), "seccomp",
                                json_pack("{s:s}", "defaultAction", "SCMP_ACT_ALLOW"));
    const json_t *before = spec_at(profile, "syscalls");
    cleanup(json_decrefp) json_t *rules = json_array();
    /* libseccomp turns a rule that allows socket() into one for socketcall() too. The denial that
     * overrides it must differ from the default action, or the runtime drops it as redundant. */
    const int code = field(profile, "defaultErrnoRet") == ENOSYS ? EPERM : ENOSYS;
    int rc = deny(rules, names_of(closed_calls, ARRAY_SIZE(closed_calls)), code, json_array());

    /*
     * The cgroup hook for setsockopt() misses 32-bit calls. With no list of architectures, seccomp
     * kills whatever makes one.
     */
    json_object_del(profile, "architectures");
    for (size_t i = 0; rc == 0 && i < json_array_size(before); i++)
        rc = carry_over(rules, json_array_get(before, i), close_unix);
    if (rc == 0 && close_unix)
        rc = deny_unix(rules);
    rc = rc ?: deny_audit(rules);
    rc = rc ?: deny_other_families(rules) ?: json_object_set(profile, "syscalls", rules);
    return rc < 0 ? -ENOMEM : 0;
}

/* Tests the bits `mask` of a call's flags. */
static json_t *flags_are(uint64_t mask, uint64_t value)
{
    return json_pack("{s:i, s:I, s:I, s:s}", "index", 0, "value", (json_int_t)mask, "valueTwo",
                     (json_int_t)value, "op", "SCMP_CMP_MASKED_EQ");
}

/* Returns a condition on a call's flags without CLONE_NEWUSER, or NULL if nothing is left of it. */
static json_t *without_new_user(json_t *condition)
{
    const char *comparison = spec_text(condition, "op") ?: "";
    const uint64_t value = field(condition, "value");
    const uint64_t masked = field(condition, "valueTwo");

    if (strcmp(comparison, "SCMP_CMP_MASKED_EQ") == 0 && !(masked & CLONE_NEWUSER))
        return flags_are(value | CLONE_NEWUSER, masked);
    return strcmp(comparison, "SCMP_CMP_EQ") == 0 && !(value & CLONE_NEWUSER)
               ? json_incref(condition)
               : NULL;
}

/* Adds what `rule` says of `call` without CLONE_NEWUSER. */
static int narrow_flags(json_t *rules, json_t *rule, const char *call)
{
    cleanup(json_decrefp) json_t *narrowed = json_deep_copy(rule);
    json_t *conditions = spec_need(narrowed, "args", json_array());
    bool tested = false;

    for (size_t i = 0; i < json_array_size(conditions); i++) {
        json_t *condition = json_array_get(conditions, i);

        if (field(condition, "index") != 0)
            continue;
        tested = true;
        if (json_array_set_new(conditions, i, without_new_user(condition)) < 0)
            return 0;
    }
    if (!tested && json_array_append_new(conditions, flags_are(CLONE_NEWUSER, 0)) < 0)
        return -1;
    return json_object_set_new(narrowed, "names", names_of(&call, 1))
               ?: json_array_append(rules, narrowed);
}

static bool is_denial(const json_t *rule)
{
    const char *action = spec_text(rule, "action") ?: "";

    return strstr(action, "_ERRNO") || strstr(action, "_KILL") || strstr(action, "_TRAP");
}

static int deny_once(json_t *rules, json_t *names, int code, json_t *conditions)
{
    const int rc = deny(rules, names, code, conditions);
    const size_t last = json_array_size(rules) - 1;

    for (size_t i = 0; rc == 0 && i < last; i++)
        if (json_equal(json_array_get(rules, i), json_array_get(rules, last)))
            return json_array_remove(rules, last);
    return rc;
}

int confine_programs(json_t *spec, bool close_memfd)
{
    static const char *const flagged[] = {"clone", "unshare"};
    /* Programs fall back from both. seccomp cannot read the flags of clone3(). */
    static const char *const absent[] = {"clone3", "memfd_create"};
    const size_t absent_count = close_memfd ? 2 : 1;
    json_t *profile = spec_at(spec, "linux.seccomp");
    const json_t *before = spec_at(profile, "syscalls");
    cleanup(json_decrefp) json_t *rules = json_array();
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < json_array_size(before); i++) {
        json_t *rule = json_array_get(before, i);
        json_t *names = spec_at(rule, "names");

        for (size_t k = 0; rc == 0 && !is_denial(rule) && k < ARRAY_SIZE(flagged); k++) {
            rc = spec_list_has(names, flagged[k]) ? narrow_flags(rules, rule, flagged[k]) : 0;
            spec_list_remove(names, flagged[k]);
        }
        for (size_t k = 0; k < absent_count; k++)
            spec_list_remove(names, absent[k]);
        rc = rc ?: json_array_size(names) > 0 ? json_array_append(rules, rule) : 0;
    }
    rc = rc ?: deny(rules, names_of(absent, absent_count), ENOSYS, json_array());
    rc = rc
             ?: deny_once(rules, names_of(flagged, ARRAY_SIZE(flagged)), EPERM,
                          json_pack("[o]", flags_are(CLONE_NEWUSER, CLONE_NEWUSER)));
    return (rc ?: json_object_set(profile, "syscalls", rules)) < 0 ? -ENOMEM : 0;
}

int confine_devices(json_t *spec)
{
    json_t *resources = spec_need(spec_at(spec, "linux"), "resources", json_object());
    json_t *rules = spec_need(resources, "devices", json_array());
    cleanup(json_decrefp) json_t *none = json_pack("{s:b, s:s}", "allow", false, "access", "rwm");

    if (json_equal(json_array_get(rules, 0), none))
        return 0;
    return json_array_insert(rules, 0, none) < 0 ? -ENOMEM : 0;
}

void confine_capabilities(json_t *process)
{
    const char *name;
    json_t *set;

    json_object_foreach(spec_at(process, "capabilities"), name, set) {
        spec_list_remove(set, "CAP_NET_RAW");
        spec_list_remove(set, "NET_RAW");
        spec_list_remove(set, "CAP_AUDIT_WRITE");
        spec_list_remove(set, "AUDIT_WRITE");
    }
}
