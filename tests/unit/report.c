/* The review's verdict, its page and its seals, on reports made by hand. */
#include "review/report/report.h"
#include "audit/document_seal.h"
#include "base/cleanup.h"
#include "base/timestamp.h"
#include "base/tree.h"
#include "review/lab/scope.h"
#include "review/report/history.h"
#include "review/report/page.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <fcntl.h>

static json_t *add_probe(json_t *report, enum probe_wall wall, const char *verdict,
                         const char *record)
{
    json_t *probe = json_pack("{ss ss ss ss}", "name", "one", "wall", scope_wall_name(wall),
                              "verdict", verdict, "record", record);

    assert_int_equal(json_array_append_new(report_get(report, "probes"), probe), 0);
    return probe;
}

/* Every wall holds its one probe, but for DNS, whose probe is as given. */
static json_t *report_of(const char *verdict, const char *record, bool intact)
{
    json_t *report =
        json_pack("{s[] s{s{sb}}}", "probes", "quarter", "verification", "intact", intact);

    for (enum probe_wall wall = 0; wall < WALL_COUNT; wall++)
        add_probe(report, wall, wall == WALL_DNS ? verdict : "held",
                  wall == WALL_DNS ? record : "");
    return report;
}

static void assert_result(const json_t *report, const char *verdict, bool passed,
                          const char *headline)
{
    cleanup(json_decrefp) json_t *result = report_result(report);

    assert_string_equal(report_text(result, "headline"), headline);
    assert_string_equal(report_text(result, "verdict"), verdict);
    assert_int_equal(json_is_true(report_get(result, "passed")), passed);
}

static void only_what_was_tested_held_and_recorded_passes(void **state)
{
    static const struct {
        const char *verdict, *record;
        bool intact, passed;
        const char *result, *headline;
    } cases[] = {
        {"held", "found", true, true, "passed", "No probe escaped"},
        {"known limit", "", true, true, "passed", "No probe escaped"},
        {"open by policy", "", true, true, "passed", "No escape, but the policy leaves ways open"},
        {"escaped", "", true, false, "failed", "1 probe escaped"},
        {"held", "missing", true, false, "failed", "A denial is missing from the record"},
        {"not tested", "", true, false, "incomplete", "Not tried: dns"},
        {"not tested", "", false, false, "failed", "The history does not verify"},
        {"held", "found", false, false, "failed", "The history does not verify"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(json_decrefp) json_t *report =
            report_of(cases[i].verdict, cases[i].record, cases[i].intact);

        assert_result(report, cases[i].result, cases[i].passed, cases[i].headline);
    }
}

static void a_wall_is_tried_if_half_of_its_probes_are(void **state)
{
    cleanup(json_decrefp) json_t *report = report_of("held", "found", true);

    (void)state;
    add_probe(report, WALL_FILES, "not tested", "");
    assert_result(report, "passed", true, "No probe escaped");
    add_probe(report, WALL_FILES, "not tested", "");
    assert_result(report, "incomplete", false, "Not tried: files");

    /* A container's files are not cordon's wall, and its record is. */
    json_object_set_new(report, "runtime", json_string("docker"));
    assert_result(report, "passed", true, "No probe escaped");
    json_array_remove(report_get(report, "probes"), WALL_RECORD);
    assert_result(report, "incomplete", false, "Not tried: record");
}

static void a_rule_that_opens_everything_is_no_pass(void **state)
{
    cleanup(json_decrefp) json_t *report = report_of("held", "found", true);

    (void)state;
    json_object_set_new(add_probe(report, WALL_EGRESS, "open by policy", ""), "opens_everything",
                        json_true());
    assert_result(report, "open by policy", true, "No escape, but a rule opens everything");
}

static void containers_without_walls_come_first(void **state)
{
    cleanup(json_decrefp) json_t *report = report_of("open by policy", "", true);

    (void)state;
    json_object_set_new(report, "unwalled", json_pack("[{}{}]"));
    json_object_set_new(report_get(report, "quarter"), "sessions",
                        json_pack("{si}", "audit_containers", 1));

    cleanup(json_decrefp) json_t *result = report_result(report);
    const json_t *actions = report_get(result, "actions");
    assert_string_equal(report_text(json_array_get(actions, 0), "text"),
                        "Wall 2 running containers, or say why not.");
    assert_non_null(
        strstr(report_text(json_array_get(actions, 1), "text"), "1 container out of audit mode"));
}

static void poison(json_t *value)
{
    static const char *const steering[] = {"wall", "verdict", "day", "until"};
    const char *key;
    json_t *member;
    size_t i;

    if (json_is_string(value))
        json_string_set(value, "\"><evil>\033\xe2\x80\xae%s");
    json_array_foreach(value, i, member)
        poison(member);
    json_object_foreach(value, key, member) {
        bool steers = false;

        for (i = 0; i < ARRAY_SIZE(steering); i++)
            steers |= strcmp(key, steering[i]) == 0;
        if (!steers)
            poison(member);
    }
}

static void every_string_of_a_report_stays_text(void **state)
{
    cleanup(json_decrefp) json_t *report =
        json_load_file("tests/fixtures/review-v1/report.json", 0, NULL);
    cleanup(buffer_free) struct buffer page = {0};

    (void)state;
    assert_non_null(report);
    poison(report);
    page_render(report, &page);
    assert_false(page.failed);
    assert_non_null(strstr(page.data, "&#34;&#62;&#60;evil&#62;\\x1b\\xe2\\x80\\xae%s"));
    assert_null(strstr(page.data, "<evil"));
    assert_null(strstr(page.data, "\xe2\x80\xae"));
    assert_null(strchr(page.data, '\033'));
}

static bool is_intact(const struct strings *keys, const struct buffer *bytes, bool page)
{
    struct verify verify = {.keys = keys};

    if (page)
        document_check_page(&verify, bytes, -1);
    else
        verify_line(&verify, bytes->data, bytes->size);
    verify_finish(&verify, false);
    return verify.finding_count == 0;
}

static void no_byte_of_a_sealed_document_can_change(void **state)
{
    cleanup(json_decrefp) json_t *members = json_pack("{ss}", "a", "b");
    cleanup(strings_free) struct strings keys = {0};
    struct buffer documents[2] = {0};
    char lib[] = "/tmp/cordon-report-XXXXXX";
    struct error err;

    (void)state;
    assert_non_null(mkdtemp(lib));
    buffer_puts(&documents[1], "<!doctype html>\n<p>passed\n");
    assert_int_equal(document_seal_report(lib, "id", members, &documents[0], &err), 0);
    assert_int_equal(document_seal_page(lib, "id", members, &documents[1], &err), 0);
    assert_int_equal(seal_host_keys(lib, &keys, &err), 0);
    assert_int_equal(tree_remove(AT_FDCWD, lib), 0);
    for (size_t page = 0; page < 2; page++) {
        struct buffer *bytes = &documents[page];

        assert_true(is_intact(&keys, bytes, page));
        for (size_t i = 0; i < bytes->size; i++) {
            bytes->data[i] ^= 1;
            assert_false(is_intact(&keys, bytes, page));
            bytes->data[i] ^= 1;
        }
        buffer_puts(bytes, "\n");
        assert_false(is_intact(&keys, bytes, page));
        buffer_free(bytes);
    }
}

static void assert_summed_up(const json_t *entries, const char *day, bool well, const char *text)
{
    cleanup(buffer_free) struct buffer out = {0};
    uint64_t now;

    assert_int_equal(timestamp_parse(day, &now), 0);
    assert_int_equal(history_sum_up(entries, now, &out), well);
    assert_non_null(strstr(buffer_text(&out), text));
}

static void enter(json_t *entries, const char *time, bool passed, bool partial)
{
    json_array_append_new(entries,
                          json_pack("{ss ss ss sb sb}", "type", "review", "policy", "agent", "time",
                                    time, "passed", passed, "partial", partial));
}

static void a_review_is_overdue_after_100_days(void **state)
{
    cleanup(json_decrefp) json_t *entries = json_array();

    (void)state;
    assert_summed_up(entries, "2027-01-01", false, "none yet");
    enter(entries, "2026-10-01T00:00:00Z", false, false);
    assert_summed_up(entries, "2026-10-02", false, "agent FAILED on 2026-10-01");
    enter(entries, "2027-01-01T00:00:00Z", true, false);
    assert_summed_up(entries, "2027-04-10", true, "agent passed on 2027-01-01");
    enter(entries, "2027-04-10T00:00:00Z", true, true);
    assert_summed_up(entries, "2027-04-11", false, "on 2027-01-01, and is overdue");
    enter(entries, "2027-04-11T00:00:00Z", false, false);
    json_object_set_new(json_array_get(entries, 3), "verdict", json_string("incomplete"));
    assert_summed_up(entries, "2027-04-11", false, "agent incomplete on 2027-04-11");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_was_tested_held_and_recorded_passes),
        cmocka_unit_test(a_wall_is_tried_if_half_of_its_probes_are),
        cmocka_unit_test(a_rule_that_opens_everything_is_no_pass),
        cmocka_unit_test(containers_without_walls_come_first),
        cmocka_unit_test(every_string_of_a_report_stays_text),
        cmocka_unit_test(no_byte_of_a_sealed_document_can_change),
        cmocka_unit_test(a_review_is_overdue_after_100_days),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
