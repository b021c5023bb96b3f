#include "policy/quantity.h"
#include "base/clock.h"
#include "scratch.h"

typedef int parser(const char *text, uint64_t *value, struct error *err);

static void reads_what_people_write(void **state)
{
    static const struct {
        parser *parse;
        const char *text;
        uint64_t value;
    } cases[] = {
        {quantity_parse_duration, "0", 0},
        {quantity_parse_duration, "500ms", 500 * NS_PER_MS},
        {quantity_parse_duration, "1.5h", 5400 * NS_PER_SECOND},
        {quantity_parse_duration, "1H 30M", 5400 * NS_PER_SECOND},
        {quantity_parse_duration, "10 minutes", 600 * NS_PER_SECOND},
        {quantity_parse_duration, "1w2d", 86400 * NS_PER_SECOND * 9},
        {quantity_parse_size, "1.5G", UINT64_C(3) << 29},
        {quantity_parse_size, "512 mb", 512 << 20},
        {quantity_parse_size, "2TiB", UINT64_C(2) << 40},
        {quantity_parse_size, "4096", 4096},
        {quantity_parse_cpus, ".25", 250},
        {quantity_parse_cpus, "500m", 500},
        {quantity_parse_count, "512", 512},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t value = 1;

        if (cases[i].parse(cases[i].text, &value, &err) < 0)
            fail_msg("%s", err.text);
        assert_int_equal(value, cases[i].value);
    }
}

static void refuses_what_is_in_doubt(void **state)
{
    static const struct {
        parser *parse;
        const char *text;
        int code;
    } cases[] = {
        {quantity_parse_duration, "", EINVAL},
        {quantity_parse_duration, "30", EINVAL},
        {quantity_parse_duration, "1h30", EINVAL},
        {quantity_parse_duration, "-1h", EINVAL},
        {quantity_parse_duration, "1:30", EINVAL},
        {quantity_parse_duration, "1 month", EINVAL},
        {quantity_parse_duration, "99999w", ERANGE},
        {quantity_parse_duration, "7000w7000w", ERANGE},
        {quantity_parse_size, "1,5G", EINVAL},
        {quantity_parse_size, "1G512M", EINVAL},
        {quantity_parse_size, "18446744073709551617", ERANGE},
        {quantity_parse_count, "010", EINVAL},
        {quantity_parse_count, "1.000", EINVAL},
    };
    struct error err;
    uint64_t value;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(cases[i].parse(cases[i].text, &value, &err), -cases[i].code);
        assert_has(err.text, cases[i].text);
    }
}

static void what_is_printed_reads_back(void **state)
{
    static const uint64_t factors[] = {1, 1000, 1024, 1 << 20, NS_PER_SECOND, 3600 * NS_PER_SECOND};
    char text[QUANTITY_TEXT_SIZE];
    unsigned seed = 1;
    struct error err;

    (void)state;
    for (int i = 0; i < 2000; i++) {
        const uint64_t value = below(&seed, 100000) * factors[below(&seed, ARRAY_SIZE(factors))];
        uint64_t back[3] = {1, 1, 1};

        quantity_parse_duration(quantity_format_duration(value, text), &back[0], &err);
        quantity_parse_size(quantity_format_size(value, text), &back[1], &err);
        quantity_parse_cpus(quantity_format_cpus(value, text), &back[2], &err);
        for (size_t k = 0; k < ARRAY_SIZE(back); k++)
            assert_int_equal(back[k], value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_people_write),
        cmocka_unit_test(refuses_what_is_in_doubt),
        cmocka_unit_test(what_is_printed_reads_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
