/* A credential's keys in a policy, and the small readers behind its issuers. */
#include "base/clock.h"
#include "base/timestamp.h"
#include "credential/redact.h"
#include "desk.h"
#include "policy/canonical.h"

#define FIXTURE "tests/fixtures/policy-v1/credentials"
#define STATIC  "issuer: static, from: {env: K}, "
#define VAULT   "issuer: vault, from: {env: K}, "
#define GITHUB  "issuer: github-app, app: 1, installation: 2, from: {env: K}, "

static int read_keys(struct desk *desk, const char *keys)
{
    cleanup(buffer_free) struct buffer text = {0};

    buffer_printf(&text, "env: {pass: SEEN}\ncredentials: {a: {%s}}", keys);
    return desk_read(desk, text.data);
}

static void a_slip_is_named(void **state)
{
    static const char *const cases[][2] = {
        {STATIC, "never enters a session"},
        {STATIC "ttl: 1m, broker: {git: a.test/o/r}", "\"ttl\" means nothing to the issuer static"},
        {"issuer: jwt, audience: b, host: c", "\"host\" means nothing to the format raw"},
        {"issuer: jwt, audience: b, format: netrc", "\"host\" is missing"},
        {"issuer: jwt, audience: b, format: aws", "needs access keys"},
        {"issuer: command, command: [x]", "such as \"from:\""},
        {"issuer: command, from: {command: gh auth token}", "as a list"},
        {"issuer: command, from: {command: [x], env: Y}", "one of file, env and command"},
        {"issuer: command, from: {command: $WORKSPACE/x}", "the session sees the workspace"},
        {"issuer: static, from: {env: SEEN}, broker: {git: a.test/o/r}", "env.pass would hand it"},
        {VAULT "url: 'http://vault.test', path: p", "in the clear"},
        {VAULT "url: 'http://127.0.0.1.test', path: p", "in the clear"},
        {VAULT "url: \"https://u:p\\x40vault.test\", path: p", "cannot be part of an address"},
        {VAULT "url: 'https://vault.test'", "either \"path\""},
        {VAULT "url: 'https://vault.test', policies: []", "either \"path\""},
        {VAULT "url: 'https://vault.test', policies: root", "allows everything"},
        {VAULT "url: 'https://vault.test', path: a/../b", "not a path in Vault"},
        {GITHUB "repositories: [], permissions: {contents: read}", "\"repositories\" is missing"},
        {GITHUB "repositories: r, permissions: {}", "\"permissions\" is missing"},
        {GITHUB "repositories: o/r, permissions: {contents: read}", "name alone"},
        {GITHUB "repositories: r, permissions: {contents: all}", "use read or write or admin"},
        {STATIC "broker: {to: a.test}", "\"requests\" is missing"},
        {STATIC "broker: {to: a.test, requests: []}", "would admit nothing"},
        {STATIC "broker: {to: '*.a.test', requests: GET /}", "one host by its name"},
        {STATIC "broker: {to: 'http://a.test', requests: GET /}", "under TLS"},
        {STATIC "broker: {to: a.test, requests: /v1}", "a method and a path"},
        {STATIC "broker: {to: a.test, requests: GET /a/../b}", "no doubled slash"},
        {STATIC "broker: {to: a.test, requests: GET /a/**/b}", "after the last slash"},
        {STATIC "broker: {to: a.test, requests: GET /, header: Host}", "cannot carry a key"},
        {STATIC "broker: {to: a.test, requests: GET /, env: SEEN}", "sets it too"},
        {STATIC "broker: {git: a.test/o}", "HOST/OWNER/REPO"},
        {STATIC "broker: {git: 'a.test/o/*'}", "not one repository"},
        {STATIC "broker: {git: a.test/o/r, requests: GET /}", "unknown key \"requests\""},
    };
    struct desk *desk = *state;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        desk_assert_refused(desk, read_keys(desk, cases[i][0]), cases[i][1]);
}

static void git_stands_for_one_repository(void **state)
{
    static const char *const fetch[] = {
        "GET /o/r/info/refs?service=git-upload-pack", "POST /o/r/git-upload-pack",
        "GET /o/r.git/info/refs?service=git-upload-pack", "POST /o/r.git/git-upload-pack"};
    struct desk *desk = *state;

    desk_assert_ok(desk, read_keys(desk, STATIC "broker: {git: 'https://A.test:8443/o/r.git/'}"));
    const struct broker_spec *broker = &desk->policy->credentials[0].broker;
    assert_string_equal(broker->git, "a.test:8443/o/r");
    assert_string_equal(desk->policy->net[0].text, "tls://a.test:8443");
    assert_int_equal(broker->requests.count, ARRAY_SIZE(fetch));
    for (size_t i = 0; i < ARRAY_SIZE(fetch); i++)
        assert_string_equal(broker->requests.items[i].text, fetch[i]);
    assert_string_equal(broker->requests.items[0].query, "service=git-upload-pack");

    desk_assert_ok(desk, read_keys(desk, STATIC "broker: {git: a.test/o/r, push: true}"));
    assert_int_equal(desk->policy->credentials[0].broker.requests.count, 2 * ARRAY_SIZE(fetch));
}

static void every_key_keeps_its_digest_and_reads_back(void **state)
{
    cleanup(buffer_free) struct buffer sum = {0};
    cleanup(buffer_free) struct buffer text = {0};
    struct desk *desk = *state;
    char digest[POLICY_DIGEST_SIZE];

    assert_int_equal(file_read(AT_FDCWD, FIXTURE ".sha256", POLICY_DIGEST_SIZE, &sum), 0);
    assert_int_equal(file_read(AT_FDCWD, FIXTURE ".yaml", 1 << 16, &text), 0);
    for (int round = 0; round < 2; round++) {
        desk_put_bytes(desk, "p.yaml", text.data, text.size);
        desk_assert_ok(desk, desk_load(desk, "p.yaml"));
        desk_assert_ok(desk, policy_digest(desk->policy, digest, &desk->err));
        assert_memory_equal(digest, sum.data, POLICY_DIGEST_SIZE - 1);
        buffer_free(&text);
        desk_assert_ok(desk, canonical_yaml(desk->policy, &text, &desk->err));
    }
}

static void times_are_read_in_any_zone(void **state)
{
    static const char *const same[] = {"2030-01-31T12:00:00Z", "2030-01-31t12:00:00.999z",
                                       "2030-01-31 13:30:00+01:30", "2030-01-31T07:00:00-0500"};
    static const char *const bad[] = {"",
                                      "2030-01-31",
                                      "2030-01-31T12:00:00",
                                      "1896091200",
                                      "2030-13-01T00:00:00Z",
                                      "2030-01-31T12:00:00Z!",
                                      "2030-01-31T12:00Z",
                                      "2030-02-30T12:00:00Z"};
    char text[TIMESTAMP_SIZE];
    uint64_t time;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
        assert_int_equal(timestamp_parse_expiry(same[i], &time), 0);
        assert_string_equal(timestamp_format(time, text), same[0]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(timestamp_parse_expiry(bad[i], &time), -EINVAL);
    assert_int_equal(timestamp_parse_expiry("9999-12-31T23:59:59Z", &time), 0);
    assert_true(time > clock_wall());
    assert_int_equal(timestamp_parse_expiry("0001-01-01T00:00:00Z", &time), 0);
    assert_int_equal(time, NS_PER_SECOND);
}

static void a_reason_keeps_only_plain_words(void **state)
{
    static const char *const cases[][2] = {
        {"2 errors occurred:\n\t* permission denied\n", " 2 errors occurred: * permission denied"},
        {"unsupported_grant_type", " unsupported_grant_type"},
        {"bad token ghs_16C7e42F here", " bad token ... here"},
        {"at postgres://u:pw@db/x \x1b[2J", " at ..."},
        {"\"correct horse\" is wrong", " ... is wrong"},
        {"abcdefghijklmnopqrstuvwxyz", " ..."},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(buffer_free) struct buffer out = {0};

        redact_add(&out, cases[i][0], (const char *const[]){"", "correct horse", NULL});
        assert_string_equal(out.data, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(a_slip_is_named),
        desk_test(git_stands_for_one_repository),
        desk_test(every_key_keeps_its_digest_and_reads_back),
        cmocka_unit_test(times_are_read_in_any_zone),
        cmocka_unit_test(a_reason_keeps_only_plain_words),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
