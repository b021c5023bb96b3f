#include "policy/destination.h"
#include "scratch.h"

static void assert_canonical(const char *text, enum destination_use use, const char *expected)
{
    cleanup(destination_free) struct destination to = {0};
    cleanup(buffer_free) struct buffer canonical = {0};
    struct error err;

    if (destination_parse(text, use, &to, &err) < 0)
        fail_msg("%s", err.text);
    destination_format(&to, use, &canonical);
    assert_string_equal(canonical.data, expected);
}

static void each_meaning_has_one_spelling(void **state)
{
    /* as typed, as an allow, as a deny */
    static const char *const cases[][3] = {
        {" API.Example.COM. ", "api.example.com", "api.example.com"},
        {"api.example.com:443", "api.example.com", "api.example.com:443"},
        {"HTTPS://api.example.com/", "api.example.com", "tcp://api.example.com:443"},
        {"https://api.example.com:8443", "tls://api.example.com:8443",
         "tcp://api.example.com:8443"},
        {"http://example.com", "example.com:80", "tcp://example.com:80"},
        {"tls://example.com", "example.com", "tcp://example.com"},
        {"*.Example.com:*", "*.example.com:*", "*.example.com"},
        {"udp://ntp.example:123-123", "udp://ntp.example:123", "udp://ntp.example:123"},
        {"_ldap._tcp.example:389", "_ldap._tcp.example:389", "_ldap._tcp.example:389"},
        {"*.BÜCHER.example", "*.xn--bcher-kva.example", "*.xn--bcher-kva.example"},
        {"straße.example", "xn--strae-oqa.example", "xn--strae-oqa.example"},
        {"10.0.0.1/32", "10.0.0.1:443", "10.0.0.1"},
        {"https://10.0.0.1/", "10.0.0.1:443", "tcp://10.0.0.1:443"},
        {"tcp://10.0.0.0/8:1-80", "10.0.0.0/8:1-80", "tcp://10.0.0.0/8:1-80"},
        {"[::ffff:10.0.0.0/104]:80", "10.0.0.0/8:80", "10.0.0.0/8:80"},
        {"2001:DB8:0::/32", "[2001:db8::/32]:443", "[2001:db8::/32]"},
        {"2001:db8::1", "[2001:db8::1]:443", "[2001:db8::1]"},
        {"[::/0]:*", "[::/0]:*", "[::/0]"},
        {"http://LocalHost.:3000/", "localhost:3000", "tcp://localhost:3000"},
        {"unix:///run//a/./B.sock", "unix:/run/a/B.sock", "unix:/run/a/B.sock"},
        {"unix:80", "unix:80", "unix:80"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_canonical(cases[i][0], DESTINATION_TO_ALLOW, cases[i][1]);
        assert_canonical(cases[i][0], DESTINATION_TO_DENY, cases[i][2]);
    }
    assert_canonical("localhost", DESTINATION_TO_DENY, "localhost");
    assert_canonical("https://a.example/v1?q=1", DESTINATION_TO_ASK, "a.example:443");
}

static void a_refusal_names_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "name is missing"},
        {"https://example.com/v1", "cannot have a path"},
        {"github.com/acme", "cannot have a path"},
        {"https://10.0.0.0/8", "cannot have a path"},
        {"10.0.0.1/8", "write 10.0.0.0/8 for the network, or 10.0.0.1 for"},
        {"10.0.0.0/33", "from 0 to 32"},
        {"10.0.0.0/255.0.0.0", "number of bits"},
        {"010.0.0.1", "octal"},
        {"127.1", "four decimal numbers"},
        {"0x7f000001", "four decimal numbers"},
        {"1.2.3.256", "four decimal numbers"},
        {"１.２.３.４", "four decimal numbers"},
        {"0.0.0.0", "add /0"},
        {"2001:db8::1:443", "could be a port"},
        {"[2001:db8::]/32", "[ADDRESS/BITS]:PORT"},
        {"[fe80::1%eth0]:80", "zone"},
        {"example.com:0", "not a port"},
        {"example.com:65536", "not a port"},
        {"example.com:https", "not a port"},
        {"example.com:90-80", "write 80-90"},
        {"example.com 443", "no space"},
        {"a.example,b.example", "as a list"},
        {"a.example#why", "comment"},
        {"*", "needs a domain"},
        {"api-*.example.com", "whole first label"},
        {".example.com", "empty label"},
        {"a\\.b.example", "cannot hold"},
        {"“example.com”", "curly quote"},
        {"example.com\xe2\x80\x8b", "invisible"},
        {"\xff.example", "international"},
        {"ftp://example.com", "unknown scheme"},
        {"udp://example.com", "add :PORT"},
        {"tls://10.0.0.1", "use tcp://"},
        {"localhost", "needs the port"},
        {"unix:a.sock", "absolute"},
        {"unix:@abstract", "abstract"},
        {"/run/a.sock", "unix:/PATH"},
    };
    struct destination to;
    struct error err;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (destination_parse(cases[i][0], DESTINATION_TO_ALLOW, &to, &err) == 0)
            fail_msg("\"%s\" was accepted", cases[i][0]);
        assert_has(err.text, cases[i][1]);
    }
}

static void a_password_is_not_repeated(void **state)
{
    struct destination to;
    struct error err;

    (void)state;
    assert_int_equal(
        destination_parse("https://me:hunter2@db.example", DESTINATION_TO_ALLOW, &to, &err),
        -EINVAL);
    assert_has(err.text, "@db.example");
    assert_null(strstr(err.text, "hunter2"));
}

static void names_stop_at_the_limits_of_dns(void **state)
{
    struct destination to;
    struct error err;
    char name[256] = "";

    (void)state;
    memset(name, 'a', 253);
    name[63] = name[127] = name[191] = '.';
    assert_canonical(name, DESTINATION_TO_ALLOW, name);
    name[253] = 'a';
    assert_int_equal(destination_parse(name, DESTINATION_TO_ALLOW, &to, &err), -EINVAL);
    assert_has(err.text, "at most 253");
    name[63] = 'a';
    name[64] = '\0';
    assert_int_equal(destination_parse(name, DESTINATION_TO_ALLOW, &to, &err), -EINVAL);
    assert_has(err.text, "at most 63");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_meaning_has_one_spelling),
        cmocka_unit_test(a_refusal_names_the_cause),
        cmocka_unit_test(a_password_is_not_repeated),
        cmocka_unit_test(names_stop_at_the_limits_of_dns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
