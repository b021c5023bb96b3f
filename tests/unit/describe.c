#include "audit/describe.h"
#include "audit/ocsf.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "base/timestamp.h"
#include "scratch.h"

enum {
    ROUNDS = 3000,
    HEAD_WIDTH = 57,
};

/* Of what is not ASCII here, only the last may be shown as it is. */
static const char *const pieces[] = {
    "\n",
    "\r",
    "\t",
    "\b",
    "\033[2J",
    "\033]0;",
    "\a",
    "\177",
    "\302\233",
    "\302\205",
    "\377",
    "\302\240",
    "\302\255",
    "\330\234",
    "\327\220",
    "\314\201",
    "\312\274",
    "\342\200\213",
    "\342\200\215",
    "\342\200\231",
    "\342\200\250",
    "\342\200\256\342\200\254",
    "\342\201\240",
    "\342\201\246\342\201\251",
    "\343\205\244",
    "\357\273\277",
    "\363\240\201\201",
    "'",
    "\\",
    "$'",
    " ",
    " reason=x",
    "=",
    "(",
    " )",
    "a",
    "/",
    "\303\251",
};

static json_t *hostile_name(unsigned *seed)
{
    cleanup(buffer_free) struct buffer name = {0};

    for (int left = rand_r(seed) % 5; left > 0; left--)
        buffer_puts(&name, pieces[(size_t)rand_r(seed) % ARRAY_SIZE(pieces)]);
    return text_json(buffer_text(&name));
}

/* Without a seed every name is "a". */
static json_t *line_of(const char *type, unsigned *seed)
{
    static const char *const keys[] = {"path",    "host",    "program", "rule",  "name", "method",
                                       "address", "message", "pod",     "image", "argv", "command"};
    json_t *line = json_pack("{ss ss ss ss}", "time", "2026-01-05T10:00:00.000001Z", "session",
                             "3f9c1e0a77b2", "type", type, "reason", "undeclared");

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        json_t *name = seed ? hostile_name(seed) : json_string("a");
        json_object_set_new(line, keys[i],
                            i < ARRAY_SIZE(keys) - 2 ? name : json_pack("[o]", name));
    }
    return line;
}

/* The line as a reader who heeds quotes sees it: each word and each quoted run becomes one "w". */
static void add_shape(struct buffer *shape, const char *text)
{
    bool quoted = false;

    for (; *text; text++) {
        quoted ^= *text == '\'';
        if (!quoted && strchr(" =()\n", *text))
            buffer_add(shape, text, 1);
        else if (shape->size == 0 || shape->data[shape->size - 1] != 'w')
            buffer_puts(shape, "w");
    }
    assert_false(quoted);
}

static void assert_one_tame_line(const struct buffer *text, char highest)
{
    assert_int_equal(text->data[text->size - 1], '\n');
    for (const char *next = text->data; next[1]; next++)
        if (strncmp(next, "\303\251", 2) == 0)
            next++;
        else
            assert_true(*next >= ' ' && *next <= highest);
}

static void names_forge_no_line_or_column(void **state)
{
    static const char *const types[] = {"connect",    "dns",           "exec",          "http",
                                        "credential", "session.start", "session.resume"};
    unsigned seed = 7;

    (void)state;
    for (size_t i = 0; i < ROUNDS; i++) {
        cleanup(json_decrefp) json_t *line = line_of(types[i % ARRAY_SIZE(types)], &seed);
        cleanup(json_decrefp) json_t *plain = line_of(types[i % ARRAY_SIZE(types)], NULL);
        cleanup(buffer_free) struct buffer shown = {0}, model = {0}, coloured = {0}, event = {0};
        cleanup(buffer_free) struct buffer shape = {0}, model_shape = {0};

        describe_line(&shown, line);
        describe_line(&model, plain);
        assert_one_tame_line(&shown, '~');
        add_shape(&shape, shown.data);
        add_shape(&model_shape, model.data);
        assert_string_equal(shape.data, model_shape.data);
        assert_true(shown.data[HEAD_WIDTH] == ' ' && shown.data[HEAD_WIDTH + 1] != ' ');

        describe_line_coloured(&coloured, line);
        assert_string_equal(strrchr(coloured.data, '\033') + strlen("\033[0m"),
                            shown.data + HEAD_WIDTH);
        assert_int_equal(ocsf_add(&event, line, line, "host\377"), 0);
        assert_one_tame_line(&event, '\177'); /* JSON leaves DEL, which terminals ignore */
    }
}

static void reads_times_as_people_write_them(void **state)
{
    static const char *const ten_o_clock[] = {
        "2026-01-05T10:00:00Z",    "2026-01-05t10:00:00.000z",  "2026-01-05 10:00",
        "2026-01-05 10:00:00 UTC", "2026-01-05T11:30:00+01:30", "2026-01-04T23:00:00-1100"};
    static const char *const wrong[] = {"",
                                        "26-01-05",
                                        "2026-02-30",
                                        "2026-01-05T",
                                        "2026-01-05x",
                                        "2026-01-05T24:00",
                                        "10:00",
                                        "2026-01-05T10:00:00 CET"};
    const uint64_t expected = 1767607200 * NS_PER_SECOND;
    uint64_t time;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(ten_o_clock); i++) {
        assert_int_equal(timestamp_parse(ten_o_clock[i], &time), 0);
        assert_int_equal(time, expected);
    }
    assert_int_equal(timestamp_parse("2026-01-05T10:00:00.0250000009Z", &time), 0);
    assert_int_equal(time, expected + 25 * NS_PER_MS);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(timestamp_parse(wrong[i], &time), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_forge_no_line_or_column),
        cmocka_unit_test(reads_times_as_people_write_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
