/* Root's side of the resolver: claims go in, and the calls of the hooks come out as text. */
#include "base/cleanup.h"
#include "policy/flags.h"
#include "resolver/judge.h"
#include "resolver/route.h"
#include "scratch.h"

#include <arpa/nameser.h>

struct bench {
    struct policy *policy;
    struct loop loop;
    struct strings domains;
    struct resolver_hooks hooks;
    struct judge judge;
    struct ruling ruling;
    struct buffer calls;
    struct buffer reports;
    struct error err;
};

static int on_open(void *context, const struct address *address, const struct port_span *span,
                   struct error *err)
{
    char text[INET6_ADDRSTRLEN];

    (void)err;
    buffer_printf(&((struct bench *)context)->calls, "open %s %u-%u%s;",
                  address_format(address, text), span->low, span->high, span->tls ? " tls" : "");
    return 0;
}

static int on_close(void *context, const struct address *address, struct error *err)
{
    char text[INET6_ADDRSTRLEN];

    (void)err;
    buffer_printf(&((struct bench *)context)->calls, "close %s;", address_format(address, text));
    return 0;
}

static int on_report(void *context, const struct lookup *lookup, struct error *err)
{
    static const char *const outcomes[] = {
        [LOOKUP_ANSWERED] = "answered",     [LOOKUP_FAILED] = "failed",
        [LOOKUP_UNDECLARED] = "undeclared", [LOOKUP_DENIED] = "denied",
        [LOOKUP_REFUSED_LOCAL] = "local",   [LOOKUP_REFUSED_PRIVATE] = "private",
    };
    struct buffer *reports = &((struct bench *)context)->reports;
    char text[INET6_ADDRSTRLEN];

    (void)err;
    buffer_printf(reports, "%s %s", lookup->quiet ? "quiet" : outcomes[lookup->outcome],
                  lookup->name);
    buffer_puts(reports, lookup->unenforced ? " unenforced" : "");
    for (size_t i = 0; i < lookup->address_count; i++)
        buffer_printf(reports, " %s", address_format(&lookup->addresses[i], text));
    buffer_puts(reports, ";");
    return 0;
}

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    bench->hooks = (struct resolver_hooks){
        .context = bench, .open = on_open, .close = on_close, .report = on_report};
    if (policy_new(&bench->policy, &bench->err) < 0 || loop_open(&bench->loop, &bench->err) < 0 ||
        strings_add(&bench->domains, "ns.svc.corp") < 0 ||
        strings_add(&bench->domains, "svc.corp") < 0)
        return -1;
    bench->judge =
        (struct judge){.policy = bench->policy, .hooks = &bench->hooks, .logbook = LOGBOOK_NONE};
    bench->judge.guesses = guesses_new(&bench->domains, &bench->loop, &bench->hooks);
    return address_table_new(bench->policy, NULL, &bench->hooks, &bench->judge.addresses,
                             &bench->err);
}

static int tear_down(void **state)
{
    cleanup_free struct bench *bench = *state;

    address_table_freep(&bench->judge.addresses);
    guesses_freep(&bench->judge.guesses);
    policy_freep(&bench->policy);
    loop_close(&bench->loop);
    strings_free(&bench->domains);
    buffer_free(&bench->calls);
    buffer_free(&bench->reports);
    return 0;
}

static void allow(struct bench *bench, const char *rule)
{
    assert_int_equal(policy_add_net(bench->policy, rule, false, "test", &bench->err), 0);
}

static void deny(struct bench *bench, const char *rule)
{
    assert_int_equal(policy_add_net(bench->policy, rule, true, "test", &bench->err), 0);
    assert_int_equal(address_table_review(bench->judge.addresses, &bench->err), 0);
}

static void submit(struct bench *bench, const struct claim *claim)
{
    assert_true(judge_accepts(claim, claim_size(claim)));
    assert_int_equal(
        judge_rule(&bench->judge, &(struct finding){.claim = *claim}, &bench->ruling, &bench->err),
        0);
}

/* `line` is a name and its addresses. */
static void resolve(struct bench *bench, const char *line)
{
    cleanup_free char *copy = strdup(line);
    struct claim claim = {.type = ns_t_a};
    char *rest = copy;

    snprintf(claim.name, sizeof(claim.name), "%s", strsep(&rest, " "));
    while (rest)
        assert_int_equal(address_parse(strsep(&rest, " "), &claim.addresses[claim.address_count++]),
                         0);
    submit(bench, &claim);
}

static void resolve_nth(struct bench *bench, const char *name, int n)
{
    char line[300];

    snprintf(line, sizeof(line), "%s 2001:db8::%x", name, n);
    resolve(bench, line);
}

static void expect(struct buffer *log, const char *wanted)
{
    assert_string_equal(buffer_text(log), wanted);
    buffer_free(log);
}

static const char *name_at(struct bench *bench, const char *text)
{
    struct address address;

    assert_int_equal(address_parse(text, &address), 0);
    return address_table_name_of(bench->judge.addresses, &address);
}

static void a_port_is_opened_once(void **state)
{
    struct bench *bench = *state;

    allow(bench, "a.test");
    allow(bench, "b.test:443-444");
    resolve(bench, "a.test 2001:db8::1");
    resolve(bench, "a.test 2001:db8::1");
    expect(&bench->calls, "open 2001:db8::1 443-443 tls;");
    expect(&bench->reports, "answered a.test 2001:db8::1;answered a.test 2001:db8::1;");
    resolve(bench, "b.test 2001:db8::1");
    expect(&bench->calls, "open 2001:db8::1 444-444;");
    assert_string_equal(name_at(bench, "2001:db8::1"), "b.test");
    assert_null(name_at(bench, "2001:db8::2"));
}

static void a_lying_child_opens_nothing(void **state)
{
    struct bench *bench = *state;

    allow(bench, "*.a.test");
    deny(bench, "no.a.test");
    resolve(bench, "b.test 2001:db8::1");
    resolve(bench, "no.a.test 2001:db8::1");
    resolve(bench, "x\\046y.a.test 2001:db8::1");
    resolve(bench, "x..a.test 2001:db8::1");
    assert_false(bench->ruling.keep[0]);
    expect(&bench->calls, "");
    expect(&bench->reports, "undeclared b.test;denied no.a.test;undeclared x\\046y.a.test;"
                            "undeclared x..a.test;");
}

static void malformed_claims_are_refused(void **state)
{
    const struct claim good = {.type = ns_t_a, .address_count = 1, .name = "a.test"};
    struct claim bad[] = {good, good, good, good, good, good, good, good};

    (void)state;
    bad[0].flags = 1 << 7;
    bad[1].flags = CLAIM_FAILED;
    bad[2].type = ns_t_srv;
    bad[3].address_count = ANSWER_MAX_RECORDS + 1;
    bad[4].name[0] = '\0';
    bad[5].name[0] = '\033';
    bad[7].slot = ECHO_SLOTS + 1;
    memset(bad[6].name, 'a', sizeof(bad[6].name));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(judge_accepts(&bad[i], claim_size(&bad[i])));
    for (size_t size = 0; size < sizeof(good) + 2; size++)
        assert_int_equal(judge_accepts(&good, size), size == claim_size(&good));
}

static void guarded_addresses_are_left_out(void **state)
{
    struct bench *bench = *state;

    allow(bench, "*.a.test");
    resolve(bench, "x.a.test 127.0.0.1 2001:db8::1 fd12:3456::9 169.254.169.254");
    assert_memory_equal(bench->ruling.keep, ((const bool[]){false, true, false, false}), 4);
    expect(&bench->calls, "open 2001:db8::1 443-443 tls;");
    expect(&bench->reports, "local x.a.test 127.0.0.1 169.254.169.254;"
                            "private x.a.test fd12:3456::9;answered x.a.test 2001:db8::1;");
    allow(bench, "localhost:8000");
    resolve(bench, "x.a.test 127.0.0.1");
    assert_true(bench->ruling.keep[0]);
    expect(&bench->calls, "");
}

static void the_routes_tell_the_hosts_addresses(void **state)
{
    cleanup_close int fd = route_open();
    struct address address;

    (void)state;
    assert_int_equal(address_parse("127.1.2.3", &address), 0);
    assert_int_equal(route_is_own(fd, &address), 1);
    assert_int_equal(address_parse("203.0.113.77", &address), 0);
    assert_int_equal(route_is_own(fd, &address), 0);
}

static void the_least_recently_used_address_makes_room(void **state)
{
    struct bench *bench = *state;

    allow(bench, "a.test:80");
    for (int i = 1; i <= ADDRESS_TABLE_MAX_ADDRESSES; i++)
        resolve_nth(bench, "a.test", i);
    assert_int_equal(bench->ruling.evictions, 0);
    buffer_free(&bench->calls);
    resolve_nth(bench, "a.test", 1);
    assert_non_null(name_at(bench, "2001:db8::2"));
    resolve_nth(bench, "a.test", 0xffff);
    expect(&bench->calls, "close 2001:db8::3;open 2001:db8::ffff 80-80;");
    assert_int_equal(bench->ruling.evictions, 1);
}

static void spans_and_names_are_bounded_too(void **state)
{
    struct bench *bench = *state;
    char text[NAME_PLAIN_SIZE];

    allow(bench, "*.b.test");
    for (int port = 1000; port < 1032; port += 2) {
        snprintf(text, sizeof(text), "a.test:%d", port);
        allow(bench, text);
    }
    for (int i = 0; i < ADDRESS_TABLE_MAX_SPANS / 16 + 5; i++)
        resolve_nth(bench, "a.test", i);
    assert_int_equal(bench->ruling.evictions, 5);

    /* Few enough addresses and spans, but 16 long names for each. */
    for (int i = 0; i < 8000; i++) {
        snprintf(text, sizeof(text), "%060d.%060d.%060d.b.test", i, i, i);
        resolve_nth(bench, text, 0x8000 + i / 16);
    }
    assert_null(name_at(bench, "2001:db8::8000"));
}

static void a_deny_closes_only_what_changed(void **state)
{
    struct bench *bench = *state;

    allow(bench, "*.a.test:80-82");
    resolve(bench, "x.a.test 2001:db8::1 2001:db8::2");
    resolve(bench, "y.a.test 2001:db8::2");
    buffer_free(&bench->calls);
    deny(bench, "x.a.test");
    expect(&bench->calls, "close 2001:db8::1;");
    deny(bench, "y.a.test:81");
    expect(&bench->calls, "close 2001:db8::2;open 2001:db8::2 80-80;open 2001:db8::2 82-82;");
    deny(bench, "other.test");
    expect(&bench->calls, "");
}

static void the_name_that_opened_a_port_is_not_forgotten(void **state)
{
    struct bench *bench = *state;
    char name[32];

    allow(bench, "db.test:5432");
    allow(bench, "*.a.test:80");
    resolve_nth(bench, "db.test", 1);
    for (int i = 0; i < 4 * ADDRESS_TABLE_SPARE_NAMES; i++) {
        snprintf(name, sizeof(name), "n%d.a.test", i);
        resolve_nth(bench, name, 1);
    }
    buffer_free(&bench->calls);
    deny(bench, "*.a.test");
    expect(&bench->calls, "close 2001:db8::1;open 2001:db8::1 5432-5432;");
}

static void one_lookup_is_loud_once(void **state)
{
    static const char *const cases[][4] = {
        {"a.ns.svc.corp", "a.svc.corp", "a", "quiet a.ns.svc.corp;quiet a.svc.corp;undeclared a;"},
        {"b.x", "b.x.ns.svc.corp", "b.x.svc.corp",
         "undeclared b.x;quiet b.x.ns.svc.corp;quiet b.x.svc.corp;"},
        {"c.svc.corp", "c.svc.corp.ns.svc.corp", "c.svc.corp.svc.corp",
         "quiet c.svc.corp.ns.svc.corp;quiet c.svc.corp.svc.corp;undeclared c.svc.corp;"},
        {"d.svc.corp.ns.svc.corp", "d.svc.corp.svc.corp", "d.svc.corp",
         "quiet d.svc.corp.ns.svc.corp;quiet d.svc.corp.svc.corp;undeclared d.svc.corp;"},
        {"db.ns.svc.corp", "db.ns.svc.corp", "db.svc.corp",
         "quiet db.ns.svc.corp;quiet db.ns.svc.corp;answered db.svc.corp;"},
    };
    struct bench *bench = *state;

    allow(bench, "db.svc.corp");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t j = 0; j < 3; j++)
            resolve(bench, cases[i][j]);
        assert_int_equal(guesses_flush(bench->judge.guesses, &bench->err), 0);
        expect(&bench->reports, cases[i][3]);
    }
    submit(bench, &(struct claim){.type = ns_t_ptr, .name = "1.2.0.192.in-addr.arpa"});
    expect(&bench->reports, "quiet 1.2.0.192.in-addr.arpa;");
}

static void a_held_report_comes_out_by_itself(void **state)
{
    struct bench *bench = *state;

    for (int i = 0; i <= GUESSES_MAX_HELD; i++) {
        expect(&bench->reports, "");
        resolve(bench, "a.svc.corp");
    }
    expect(&bench->reports, "undeclared a.svc.corp;");
    assert_int_equal(loop_turn(&bench->loop, &bench->err), 0);
    expect(&bench->reports, "undeclared a.svc.corp;");
}

static void audit_mode_keeps_every_address_and_opens_no_more(void **state)
{
    struct bench *bench = *state;
    struct address address;

    bench->policy->audit = true;
    allow(bench, "*.wild.test:80");
    resolve(bench, "other.test 198.51.100.1");
    assert_true(bench->ruling.keep[0]);
    resolve(bench, "a.wild.test 10.0.0.1");
    assert_true(bench->ruling.keep[0]);
    deny(bench, "unrelated.test");
    assert_string_equal(buffer_text(&bench->calls), "");
    assert_string_equal(buffer_text(&bench->reports),
                        "undeclared other.test unenforced 198.51.100.1;"
                        "private a.wild.test unenforced 10.0.0.1;");
    assert_int_equal(address_parse("10.0.0.1", &address), 0);
    assert_string_equal(address_table_name_of(bench->judge.addresses, &address), "a.wild.test");
}

static void a_logbook_is_judged_again_and_stays_small(void **state)
{
    struct bench *bench = *state;
    struct logbook *logbook = &bench->judge.logbook;
    cleanup(buffer_free) struct buffer text = {0};
    struct scratch *scratch = NULL;

    assert_int_equal(scratch_setup((void **)&scratch), 0);
    assert_int_equal(file_read(AT_FDCWD, "tests/fixtures/opened-v1/opened-v1", 4096, &text), 0);
    assert_int_equal(file_create(scratch->fd, LOGBOOK_FILE, 0600, text.data, text.size), 0);
    assert_int_equal(logbook_open(scratch->fd, logbook), 0);
    bench->judge.view.site = &SITE_NONE;
    allow(bench, "api.test:80");
    assert_int_equal(judge_recall(&bench->judge, &bench->err), 0);
    assert_string_equal(buffer_text(&bench->calls),
                        "close 198.51.100.10;open 198.51.100.10 80-80;close 2001:db8:1::10;"
                        "open 2001:db8:1::10 80-80;close 198.51.100.20;");

    logbook->size = LOGBOOK_MAX_SIZE + 1;
    resolve(bench, "api.test 198.51.100.11 198.51.100.10");
    buffer_free(&text);
    assert_int_equal(file_read(scratch->fd, LOGBOOK_FILE, 4096, &text), 0);
    assert_string_equal(
        text.data, "198.51.100.10 api.test\n2001:db8:1::10 api.test\n198.51.100.11 api.test\n");
    logbook_close(logbook);
    assert_int_equal(scratch_teardown((void **)&scratch), 0);
}

#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(a_port_is_opened_once),
        BENCH_TEST(a_lying_child_opens_nothing),
        cmocka_unit_test(malformed_claims_are_refused),
        BENCH_TEST(guarded_addresses_are_left_out),
        cmocka_unit_test(the_routes_tell_the_hosts_addresses),
        BENCH_TEST(the_least_recently_used_address_makes_room),
        BENCH_TEST(spans_and_names_are_bounded_too),
        BENCH_TEST(a_deny_closes_only_what_changed),
        BENCH_TEST(the_name_that_opened_a_port_is_not_forgotten),
        BENCH_TEST(audit_mode_keeps_every_address_and_opens_no_more),
        BENCH_TEST(a_logbook_is_judged_again_and_stays_small),
        BENCH_TEST(one_lookup_is_loud_once),
        BENCH_TEST(a_held_report_comes_out_by_itself),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
