#include "base/ranking.h"
#include "base/timestamp.h"
#include "review/usage/cut.h"
#include "review/usage/usage.h"

#include "scratch.h"

#include <sys/stat.h>

#define ALLOWED(rule, host, port)                                                                  \
    "'type':'connect','verdict':'allow','protocol':'tcp','rule':'" rule "','host':'" host          \
    "','port':" #port
#define DENIED        "'type':'connect','verdict':'deny','reason':'undeclared','address':'::9','port':80"
#define START(policy) "'type':'session.start','policy':'" policy "'"
#define LINES(...)    ((const char *const[]){__VA_ARGS__, NULL})

/* Cuts each scalar that starts with X, or with a quote and X. */
static void cut_marked(const char *text, struct buffer *out)
{
    cleanup(buffer_free) struct buffer in = {0};
    struct origin places[32], at = {.line = 1, .column = 1};
    struct error err;
    size_t count = 0;

    buffer_puts(&in, text);
    for (const char *c = text + (text[0] == '\xef' ? 3 : 0); *c; c++) {
        if (*c == 'X')
            places[count++] =
                (struct origin){.line = at.line, .column = at.column - (c[-1] == '"')};
        at.line += *c == '\n';
        at.column = *c == '\n' ? 1 : at.column + ((*c & 0xc0) != 0x80);
    }
    assert_int_equal(quarter_cut(&in, places, count, out, &err), 0);
}

static void cutting_keeps_comments_and_style(void **state)
{
    static const char *const cases[][2] = {
        {"k: [a, X, b] # c\n", "k: [a, b] # c\n"},
        {"k: [X, X2, b]", "k: [b]"},
        {"k: [a, X, X2]\n", "k: [a]\n"},
        {"k: [X, X2]\n", "k: []\n"},
        {"k: X # c\n", "k: [] # c\n"},
        {"k:\n  # c\n  - X\n  - a\n  - \"X\"  # d\n", "k:\n  # c\n  - a\n  # d\n"},
        {"k:\r\n- X\r\n- a\r\n", "k:\r\n- a\r\n"},
        {"\xef\xbb\xbfk: [\xc3\xa9, X, b]\n", "\xef\xbb\xbfk: [\xc3\xa9, b]\n"},
        {"{\"k\": [\n \"a\",\n \"X\"\n]}\n", "{\"k\": [\n \"a\"\n]}\n"},
        {"k: [a, # c\n    X, # d\n    b]\n", "k: [a, # c\n     # d\n    b]\n"},
        {"{j: [a], k: [X], l: X}\n", "{j: [a], k: [], l: []}\n"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(buffer_free) struct buffer out = {0};

        cut_marked(cases[i][0], &out);
        assert_string_equal(buffer_text(&out), cases[i][1]);
    }
}

static void any_cut_equals_the_list_typed_without(void **state)
{
    (void)state;
    for (unsigned gone = 0; gone < 64; gone++) {
        cleanup(buffer_free) struct buffer text = {0}, expected = {0}, out = {0};

        buffer_puts(&text, "[");
        buffer_puts(&expected, "[");
        for (unsigned i = 0; i < 6; i++) {
            buffer_printf(&text, "%s%c%u", i ? ", " : "", gone >> i & 1 ? 'X' : 'a', i);
            if (!(gone >> i & 1))
                buffer_printf(&expected, "%sa%u", expected.size > 1 ? ", " : "", i);
        }
        buffer_puts(&text, "]");
        buffer_puts(&expected, "]");
        cut_marked(text.data, &out);
        assert_string_equal(out.data, expected.data);
    }
}

static void a_flood_of_names_neither_grows_a_table_nor_hides_a_frequent_one(void **state)
{
    cleanup(ranking_free) struct ranking table = {0};
    char name[16];
    const char *first;
    json_int_t count, omitted;

    (void)state;
    for (unsigned i = 0; i < 20000; i++) {
        snprintf(name, sizeof(name), "%u", i);
        ranking_add(&table, 1, RANKING_CELLS("name", i > 9999 && i % 100 == 0 ? "often" : name));
        assert_true(json_object_size(table.rows) <= RANKING_ROWS_HELD);
    }

    cleanup(json_decrefp) json_t *json = ranking_json(&table);
    assert_int_equal(json_unpack(json, "{s[{ss sI}] sI}", "rows", "name", &first, "count", &count,
                                 "omitted", &omitted),
                     0);
    assert_string_equal(first, "often");
    assert_in_range(count, 99, 100);
    assert_int_equal(omitted, 20000 - count - (RANKING_ROWS_SHOWN - 1));
}

/* Line N of a session is dated N January. */
static void save(const struct scratch *scratch, const char *name, unsigned session,
                 const char *const *lines)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    for (unsigned seq = 1; lines[seq - 1]; seq++)
        buffer_printf(&text,
                      "{'v':1,'seq':%u,'time':'2027-01-%02uT10:00:00Z','session':'%012x',%s}\n",
                      seq, seq, session, lines[seq - 1]);
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    path_format(path, "records/%s", name);
    assert_int_equal(file_make_directories(scratch->fd, "records", 0700), 0);
    assert_int_equal(file_create(scratch->fd, path, 0600, text.data, text.size), 0);
}

static json_t *review(struct scratch *scratch, const char *text, struct quarter_options options)
{
    char *environment[] = {(char[]){"PATH=/usr/bin:/bin"}, NULL};
    struct request request = {
        .caller = {.uid = geteuid(), .gid = getegid(), .home = scratch->path},
        .places = {.run = scratch->run,
                   .lib = scratch->lib,
                   .etc = scratch->run,
                   .presets = scratch->run},
        .environment = environment,
        .directory = scratch->path,
    };
    cleanup(policy_freep) struct policy *policy = NULL;
    json_t *quarter = NULL;

    options.records = "records";
    assert_int_equal(file_make_directories(scratch->fd, "lib", 0700), 0);
    assert_int_equal(file_create(scratch->fd, "p.yaml", 0600, text, strlen(text)), 0);
    if (policy_load(&request, "p.yaml", &policy, &scratch->err) < 0 ||
        review_quarter(&request, policy, &options, &quarter, &scratch->err) < 0)
        fail_msg("%s", scratch->err.text);
    return quarter;
}

static void assert_member(const json_t *value, const char *const *path, const char *part)
{
    for (; *path; path++)
        value = json_object_get(value, *path);

    cleanup_free char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    assert_non_null(text);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_has(text, part);
}

static void lines_count_once_within_the_period_and_the_policy(void **state)
{
    struct quarter_options period = {0};
    const char *const *lines = LINES(START("p"), DENIED, DENIED ",'count':3",
                                     DENIED ",'enforced':false", "'type':'lost','count':7", DENIED);

    save(*state, "a", 1, LINES(START("p"), DENIED, DENIED ",'count':3"));
    save(*state, "b", 1, lines);
    save(*state, "c", 2, LINES(START("other"), DENIED, DENIED));
    timestamp_parse("2027-01-03", &period.since);
    timestamp_parse("2027-01-06", &period.until);

    cleanup(json_decrefp) json_t *quarter = review(*state, "version: 1\n", period);
    assert_member(quarter, LINES("sessions"), "'reviewed':1,'audit':0,'others':1,");
    assert_member(quarter, LINES("denials"),
                  "[{'destination':'[::9]:80','type':'connect','reason':'undeclared','count':3}]");
    assert_member(
        quarter, LINES("days"),
        "[{'day':'2027-01-03','denied':3,'audit':0},{'day':'2027-01-04','denied':0,'audit':1}]");
    assert_member(quarter, (const char *const[]){NULL},
                  "'duplicates':1,'unreadable_lines':0,'lost':7,");
    assert_member(quarter, LINES("unused", "weak"), "events were lost");
    assert_member(quarter, LINES("verification", "intact"), "false");
}

static void only_rules_that_nothing_needs_are_removed(void **state)
{
    const struct scratch *scratch = *state;
    static const char script[] = "#!/usr/bin/env bash\n";
    static const char included[] = "version: 1\nnetwork: {allow: [shared.test]}\n";

    assert_int_equal(file_create(scratch->fd, "job", 0700, script, strlen(script)), 0);
    assert_int_equal(file_create(scratch->fd, "i.yaml", 0600, included, strlen(included)), 0);
    save(scratch, "a", 1,
         LINES(START("p"), ALLOWED("*.a.test", "x.a.test", 443),
               ALLOWED("of.an.older.version", "b.test", 443),
               "'type':'dns','verdict':'allow','rule':'b.test:80','host':'b.test'",
               "'type':'dns','verdict':'allow','rule':'c.test','host':'c.test'",
               "'type':'exec','verdict':'deny','path':'/usr/bin/id'",
               "'type':'exec','verdict':'allow','rule':'./job','path':'/elsewhere/job'"));

    cleanup(json_decrefp) json_t *quarter =
        review(*state,
               "version: 1\ninclude: [i.yaml]\nnetwork:\n"
               "  allow: ['*.a.test', x.a.test, 'b.test:80', b.test, c.test, d.test]\n"
               "  deny: [e.test]\nexec: {allow: [id, ./job, bash]}\n",
               (struct quarter_options){0});
    assert_member(quarter, LINES("unused", "patch"),
                  "+  allow: ['*.a.test', x.a.test, b.test, c.test]\\n");
    assert_member(quarter, LINES("unused", "patch"), "+exec: {allow: [./job, bash]}\\n");
    assert_member(quarter, LINES("unused", "rules"),
                  "'p.yaml:4:23','removed':false,'note':'it covers");
    assert_member(quarter, LINES("unused", "rules"),
                  "'i.yaml:2:19','removed':false,'note':'it comes");
    assert_member(quarter, LINES("unused", "narrower"), "d.test");
}

static void a_rule_that_cannot_be_cut_gives_no_patch(void **state)
{
    save(*state, "a", 1, LINES(START("p")));

    cleanup(json_decrefp) json_t *quarter =
        review(*state, "version: 1\nnetwork: {allow: &both [a.test], deny: *both}\n",
               (struct quarter_options){0});
    assert_member(quarter, LINES("unused"), "'patch':null");
    assert_member(quarter, LINES("unused", "rules"), "'removed':false");
    assert_member(quarter, LINES("unused", "no_patch"), "by hand");
}

static void odd_files_are_named_and_huge_counts_do_not_wrap(void **state)
{
    const struct scratch *scratch = *state;

    save(scratch, "a", 1,
         LINES(START("p"), DENIED ",'count':9223372036854775807",
               DENIED ",'count':9223372036854775807", "not JSON"));
    assert_int_equal(mkfifoat(scratch->fd, "records/pipe.jsonl", 0600), 0);
    assert_int_equal(symlinkat(".", scratch->fd, "records/loop"), 0);

    cleanup(json_decrefp) json_t *quarter =
        review(*state, "version: 1\n", (struct quarter_options){0});
    assert_member(quarter, LINES("denials"), "'total':9007199254740991,");
    assert_member(quarter, LINES("unreadable_lines"), "1");
    assert_member(quarter, LINES("skipped"), "records/pipe.jsonl");
    assert_member(quarter, LINES("skipped"), "records/loop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cutting_keeps_comments_and_style),
        cmocka_unit_test(any_cut_equals_the_list_typed_without),
        cmocka_unit_test(a_flood_of_names_neither_grows_a_table_nor_hides_a_frequent_one),
        scratch_test(lines_count_once_within_the_period_and_the_policy),
        scratch_test(only_rules_that_nothing_needs_are_removed),
        scratch_test(a_rule_that_cannot_be_cut_gives_no_patch),
        scratch_test(odd_files_are_named_and_huge_counts_do_not_wrap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
