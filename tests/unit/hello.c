#include "probe/client_hello.h"

#include "base/cleanup.h"

#include <cordon/hello.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct hello parse(const struct buffer *bytes)
{
    struct hello hello = {0};

    while (hello.state < HELLO_NAMED && hello.next < bytes->size)
        hello_feed(&hello, (uint8_t)bytes->data[hello.next]);
    return hello;
}

static struct hello parse_shape(struct hello_shape shape)
{
    cleanup(buffer_free) struct buffer bytes = {0};

    hello_build(&shape, &bytes);
    return parse(&bytes);
}

static void finds_the_name_backwards_in_lower_case(void **state)
{
    const struct hello hello = parse_shape((struct hello_shape){"Api.Test", NULL, 1200, 300});

    (void)state;
    assert_int_equal(hello.state, HELLO_NAMED);
    assert_string_equal(hello.name.reversed, "tset.ipa");
}

static void tells_a_missing_name_from_an_unreadable_one(void **state)
{
    static const char *const bad[] = {"", "a b.test", "a/b.test", "caf\xc3\xa9.test", "*.test"};

    (void)state;
    assert_int_equal(parse_shape((struct hello_shape){0}).state, HELLO_NAMELESS);
    assert_int_equal(parse_shape((struct hello_shape){.before = 9}).state, HELLO_NAMELESS);
    assert_int_equal(parse_shape((struct hello_shape){"a.test", "b.test", 0, 0}).state,
                     HELLO_UNREADABLE);
    assert_int_equal(parse_shape((struct hello_shape){"a.test", NULL, TLS_RECORD_MAX, 0}).state,
                     HELLO_UNREADABLE);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(parse_shape((struct hello_shape){.name = bad[i]}).state, HELLO_UNREADABLE);
}

static void takes_the_longest_name_and_no_longer(void **state)
{
    char name[TLS_NAME_MAX + 2] = "";

    (void)state;
    memset(name, 'a', TLS_NAME_MAX);
    assert_int_equal(parse_shape((struct hello_shape){.name = name}).state, HELLO_NAMED);
    name[TLS_NAME_MAX] = 'a';
    assert_int_equal(parse_shape((struct hello_shape){.name = name}).state, HELLO_UNREADABLE);
}

/* The wall lets a packet pass while the parser wants more, so it must never want a byte past the
 * end of the record, where a server would have all that it needs. */
static void has_decided_by_the_end_of_any_record(void **state)
{
    enum {
        ROUNDS = 20000,
        HEADER = 5
    };
    unsigned short seed[3] = {1, 2, 3};
    unsigned named = 0;

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        cleanup(buffer_free) struct buffer bytes = {0};
        hello_build(&(struct hello_shape){"a.test", NULL, (size_t)nrand48(seed) % 4,
                                          (size_t)nrand48(seed) % 4},
                    &bytes);
        bytes.data[HEADER + (size_t)nrand48(seed) % (bytes.size - HEADER)] =
            (char)(nrand48(seed) % 40);

        const struct hello hello = parse(&bytes);
        assert_true(hello.state >= HELLO_NAMED);
        named += hello.state == HELLO_NAMED;
    }
    assert_in_range(named, 1, ROUNDS - 1);
}

static void has_decided_by_the_end_of_a_hello_that_is_cut_short(void **state)
{
    enum {
        HEADER = 5,
        MESSAGE_HEADER = 4
    };
    cleanup(buffer_free) struct buffer bytes = {0};

    (void)state;
    hello_build(&(struct hello_shape){"a.test", NULL, 3, 3}, &bytes);
    while (--bytes.size >= HEADER + MESSAGE_HEADER) {
        bytes.data[HEADER - 1] = (char)(bytes.size - HEADER);
        bytes.data[HEADER + MESSAGE_HEADER - 1] = (char)(bytes.size - HEADER - MESSAGE_HEADER);
        assert_true(parse(&bytes).state > HELLO_NAMED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_name_backwards_in_lower_case),
        cmocka_unit_test(tells_a_missing_name_from_an_unreadable_one),
        cmocka_unit_test(takes_the_longest_name_and_no_longer),
        cmocka_unit_test(has_decided_by_the_end_of_any_record),
        cmocka_unit_test(has_decided_by_the_end_of_a_hello_that_is_cut_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
