#include "attach/exec_rules.h"
#include "scratch.h"

#define FIXTURE "tests/fixtures/program-rules-v1"

static const struct {
    uint64_t inode;
    uint64_t changed;
    const char *path;
    enum exec_finding finding;
    uint32_t rule;
} cases[] = {
    {11, 1000, "/bin/tool", EXEC_DECLARED, 0},
    {11, 1001, "/bin/tool", EXEC_CHANGED, 0},
    {11, 1000, "/work/no/tool", EXEC_DENIED, 4},
    {12, 1000, "/opt/old", EXEC_DECLARED, 1},
    {12, 1001, "/opt/old", EXEC_CHANGED, 1},
    {99, 1000, "/opt/new", EXEC_CHANGED, 1},
    {99, 1000, "/work/new", EXEC_DECLARED, 2},
    {99, 1000, "/workshop/new", EXEC_UNDECLARED, EXEC_RULE_NONE},
    {13, 1001, "/work/moved", EXEC_DENIED, 3},
    {14, 1000, "/work/ld.so", EXEC_LOADER, EXEC_RULE_NONE},
};

static void assert_is_fixture(const struct exec_rules *rules)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct exec_file file = {7, cases[i].inode, .changed = cases[i].changed, .size = 50};
        const struct exec_ruling ruling = exec_rules_judge(rules, false, &file, cases[i].path);

        assert_int_equal(ruling.finding, cases[i].finding);
        assert_int_equal(ruling.rule, cases[i].rule);
    }
}

static void version_1_is_read_and_written(void **state)
{
    struct scratch *scratch = *state;
    cleanup_close int fixture = open(FIXTURE, O_PATH | O_CLOEXEC);
    cleanup(exec_rules_free) struct exec_rules rules = {0};
    cleanup(exec_rules_free) struct exec_rules again = {0};

    assert_int_equal(exec_rules_load(&rules, fixture, &scratch->err), 0);
    assert_is_fixture(&rules);
    assert_int_equal(exec_rules_store(&rules, scratch->fd, &scratch->err), 0);
    assert_int_equal(exec_rules_load(&again, scratch->fd, &scratch->err), 0);
    assert_is_fixture(&again);
}

static void a_file_that_is_cut_short_is_refused(void **state)
{
    struct scratch *scratch = *state;
    cleanup(exec_rules_free) struct exec_rules rules = {0};

    assert_int_equal(file_create(scratch->fd, "program-files.v1", 0600, "short", 5), 0);
    assert_int_equal(exec_rules_load(&rules, scratch->fd, &scratch->err), -EPROTO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(version_1_is_read_and_written),
        scratch_test(a_file_that_is_cut_short_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
