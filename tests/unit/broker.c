#include "base/cleanup.h"
#include "broker/check.h"
#include "broker/scrub.h"
#include "config/config.h"

#include "scratch.h"

#include <fcntl.h>

static const struct route routes[] = {
    {"model",
     "api.test",
     443,
     "x-model-key",
     "",
     NULL,
     "stand-1",
     {(char *[]){(char *)"POST /v1/messages", (char *)"* /any/**"}, 2}},
    {"repo",
     "api.test",
     443,
     "authorization",
     "Basic ",
     "git",
     "stand-2",
     {(char *[]){(char *)"GET /refs?service=read", (char *)"* /any/**"}, 2}},
    {"other",
     "other.test",
     8443,
     "authorization",
     "Bearer ",
     NULL,
     "stand-3",
     {(char *[]){(char *)"GET /"}, 1}},
    {.host = "api.test", .port = 443, .requests = {(char *[]){(char *)"GET /public/*"}, 1}},
    {.host = "open.test",
     .port = 443,
     .requests = {(char *[]){(char *)"GET /**", (char *)"PUT /up/*"}, 2}},
};
static const struct plan plan = {"certificate", "key", (struct route *)routes, ARRAY_SIZE(routes),
                                 NULL};

static void normalises_escapes(void **state)
{
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/%61%2D%7e/b/", "/a-~/b/"},
        {"/a%3ab%20c", "/a%3Ab%20c"},
        {"/caf%c3%a9", "/caf%C3%A9"},
        {"/@a%2fb", "/@a%2Fb"},
        {"/a..b/.c", "/a..b/.c"},
        {"/a?%2f/../;%zz", "/a?%2f/../;%zz"},
    };
    char out[PATH_TARGET_SIZE];

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_null(path_normalise(cases[i][0], out));
        assert_string_equal(out, cases[i][1]);
    }
}

static void refuses_paths_in_doubt(void **state)
{
    static const char *const cases[] = {
        "",      "a",    "*",       "http://a/", "/.",         "/a/../b", "/%2E%2e", "/..%20/",
        "/...",  "//",   "/a//b",   "/%2f",      "/%5C",       "/a\\b",   "/a;b",    "/%3b",
        "/%25",  "/%3f", "/%23",    "/#",        "/?#",        "/%",      "/%4",     "/%u002e",
        "/%00",  "/%7f", "/a b",    "/\t",       "/\x80",      "/? ",     "/%ff",    "/%c0%af",
        "/..?a", "/%0A", "/a%2f..", "/a%2f%2fb", "/%ef%bc%8f",
    };
    char out[PATH_TARGET_SIZE];
    char longest[PATH_TARGET_SIZE + 1] = "/";

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (!path_normalise(cases[i], out))
            fail_msg("accepted %s", cases[i]);
    memset(longest + 1, 'a', PATH_TARGET_SIZE - 2);
    assert_null(path_normalise(longest, out));
    longest[PATH_TARGET_SIZE - 1] = 'a';
    assert_non_null(path_normalise(longest, out));
}

static void matches_patterns(void **state)
{
    static const struct {
        const char *pattern;
        const char *target;
        bool matches;
    } cases[] = {
        {"/a", "/a", true},          {"/a", "/a?b/c", true},      {"/a", "/a/", false},
        {"/a", "/ab", false},        {"/a", "/A", false},         {"/a/*", "/a/b", true},
        {"/a/*", "/a/", false},      {"/a/*", "/a/?b", false},    {"/a/*", "/a/b/c", false},
        {"/*/c", "/b/c", true},      {"/*/c", "/a/b/c", false},   {"/*/c", "/b?/c", false},
        {"/*.gz", "/a.gz.gz", true}, {"/*.gz", "/a.gz/b", false}, {"/a*", "/a", true},
        {"/a/**", "/a/b/c", true},   {"/a/**", "/a/", false},     {"/**", "/", true},
        {"/a/**", "/ab", false},     {"/a/**", "/a", false},      {"/*/b/**", "/a/c/b/", false},
        {"/a?b=1", "/a?b=1", true},  {"/a?b=1", "/a", false},     {"/a?b=1", "/a?b=1&b=2", false},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (path_matches(cases[i].pattern, cases[i].target) != cases[i].matches)
            fail_msg("%s against %s", cases[i].target, cases[i].pattern);
}

static void judges_requests(void **state)
{
    static const struct {
        const char *method;
        const char *target;
        const char *host;
        struct header header;
        enum refusal refusal;
        int route;
    } cases[] = {
        {"POST", "/v1/messages", "API.test.:443", {"X-Model-Key", "stand-1"}, REFUSAL_NONE, 0},
        {"GET", "/refs?service=read", "api.test", {"Accept", "*/*"}, REFUSAL_NONE, 1},
        {"PUT", "/any/a", "api.test", {"Authorization", "token stand-2"}, REFUSAL_NONE, 1},
        {"PUT", "/any/a", "api.test", {"Authorization", "basic dTpzdGFuZC0y"}, REFUSAL_NONE, 1},
        {"POST", "/v1/messages", "api.test", {"Authorization", "stand-2"}, REFUSAL_UNDECLARED, 1},
        {"POS", "/v1/messages", "api.test", {"Accept", ""}, REFUSAL_UNDECLARED, 0},
        {"POSTS", "/v1/messages", "api.test", {"Accept", ""}, REFUSAL_UNDECLARED, 0},
        {"GET", "/any/a", "api.test", {"Authorization", "stand-3"}, REFUSAL_CREDENTIAL, -1},
        {"GET", "/any/a", "api.test", {"x_model_key", "mine"}, REFUSAL_CREDENTIAL, -1},
        {"GET", "/public/a", "api.test", {"Cookie", "mine"}, REFUSAL_NONE, 3},
        {"GET", "/public/a%2fb", "api.test", {"Accept", ""}, REFUSAL_NONE, 3},
        {"GET", "/public%2fa", "api.test", {"Accept", ""}, REFUSAL_UNDECLARED, 0},
        {"GET", "/public/..%2fa", "api.test", {"Accept", ""}, REFUSAL_PATH, 0},
        {"GET", "/public/a", "api.test", {"Upgrade", "WebSocket"}, REFUSAL_NONE, 3},
        {"GET", "/refs?service=read", "api.test", {"Upgrade", "websocket"}, REFUSAL_UNDECLARED, 0},
        {"GET", "/any/a?API%5fkey=1", "api.test", {"Accept", ""}, REFUSAL_CREDENTIAL, -1},
        {"GET", "/any/a?a;.method=PUT", "api.test", {"Accept", ""}, REFUSAL_OVERRIDE, -1},
        {"GET", "/any/a?+_method=PUT", "api.test", {"Accept", ""}, REFUSAL_OVERRIDE, -1},
        {"GET", "/any/a?%20_method%00=PUT", "api.test", {"Accept", ""}, REFUSAL_OVERRIDE, -1},
        {"GET", "/any/a?access+token=1", "api.test", {"Accept", ""}, REFUSAL_CREDENTIAL, -1},
        {"GET", "/any/a?_methods=1", "api.test", {"Accept", ""}, REFUSAL_NONE, 0},
        {"GET", "/", "other.test:8443", {"Accept", ""}, REFUSAL_HOST, -1},
        {"GET", "/any/a", "api.test.example", {"Accept", ""}, REFUSAL_HOST, -1},
        {"TRACE", "/any/a", "api.test", {"Accept", ""}, REFUSAL_METHOD, -1},
        {"PUT", "/any/a", "api.test", {"Content-Length", "+1"}, REFUSAL_MALFORMED, -1},
        {"PUT", "/any/a", "api.test", {"Accept", "a\rb"}, REFUSAL_MALFORMED, -1},
        {"PUT", "/any/a", "api.test", {"", "a"}, REFUSAL_MALFORMED, -1},
    };
    struct finding finding;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct head head = {"api.test",
                                  cases[i].method,
                                  cases[i].target,
                                  {{"Host", cases[i].host}, cases[i].header},
                                  2};

        check_request(&plan, &head, &finding);
        if (finding.refusal != cases[i].refusal || finding.route != cases[i].route)
            fail_msg("case %zu: refusal %d, route %d", i, finding.refusal, finding.route);
    }
}

static void sends_a_path_as_it_came_only_where_all_are_allowed(void **state)
{
    struct head head = {"open.test", "GET", "/a;b//%7e%25", {{"Host", "open.test"}}, 1};
    struct finding finding;

    (void)state;
    check_request(&plan, &head, &finding);
    assert_int_equal(finding.refusal, REFUSAL_NONE);
    assert_string_equal(finding.target, head.target);
    assert_false(finding.masked);
    head.method = "PUT";
    head.target = "/up/a;b";
    check_request(&plan, &head, &finding);
    assert_int_equal(finding.refusal, REFUSAL_PATH);
}

static void masks_a_key_however_it_is_split(void **state)
{
    static const char text[] = "abab!ab!c \"ab!c\"ab!cab!c,ab!\n\n";
    static const char masked[] = "abab!**** \"****\"********,ab!\n\n";
    cleanup(scrub_free) struct scrub scrub = {0};
    unsigned seed = 1;

    (void)state;
    assert_int_equal(scrub_add(&scrub, "ab!c"), 0);
    for (int round = 0; round < 1000; round++) {
        cleanup(buffer_free) struct buffer held = {0};
        cleanup(buffer_free) struct buffer out = {0};

        for (size_t at = 0, size; at < strlen(text); at += size) {
            size = strnlen(text + at, 1 + below(&seed, 6));
            buffer_add(&held, text + at, size);

            const size_t ready = held.size - scrub_apply(&scrub, held.data, held.size);
            buffer_add(&out, held.data, ready);
            buffer_consume(&held, ready);
        }
        assert_string_equal(buffer_text(&out), masked);
    }
}

static void a_delay_says_nothing_of_the_key(void **state)
{
    cleanup(scrub_free) struct scrub scrub = {0};
    char right[] = "\"sec";
    char wrong[] = "\"sex";

    (void)state;
    assert_int_equal(scrub_add(&scrub, "secret"), 0);
    assert_int_equal(scrub_apply(&scrub, right, 4), 3);
    assert_int_equal(scrub_apply(&scrub, wrong, 4), 3);
}

static void a_plan_reads_back(void **state)
{
    cleanup(plan_free) struct plan back = {0};
    struct error err;
    cleanup_close int fd = plan_pack(&plan, &err);

    (void)state;
    assert_int_equal(plan_read(fd, &back, &err), 0);
    assert_int_equal(back.route_count, ARRAY_SIZE(routes));
    assert_false(route_has_key(&back.routes[3]));
    assert_null(back.routes[0].user);
    assert_string_equal(back.routes[1].user, "git");
    assert_string_equal(back.routes[1].requests.items[1], "* /any/**");
    assert_int_equal(back.routes[2].port, 8443);
}

static void reads_the_stored_config(void **state)
{
    cleanup(config_free) struct config config = {0};
    cleanup(buffer_free) struct buffer roots = {0};
    struct error err;

    (void)state;
    assert_int_equal(config_load(&(struct places){.etc = (char *)"tests"}, &config, &err), 0);
    assert_int_equal(config.ca_files.count, 0);
    assert_int_equal(
        config_load(&(struct places){.etc = (char *)"tests/fixtures/config-v1"}, &config, &err), 0);
    assert_int_equal(config.ca_files.count, 2);
    assert_string_equal(config.ca_files.items[1], "/etc/corp/ca.pem");
    assert_true(config_read_roots(&config, &roots, &err) < 0);
    assert_has(err.text, "cannot read tests/fixtures/config-v1/team.pem");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normalises_escapes),
        cmocka_unit_test(refuses_paths_in_doubt),
        cmocka_unit_test(matches_patterns),
        cmocka_unit_test(judges_requests),
        cmocka_unit_test(sends_a_path_as_it_came_only_where_all_are_allowed),
        cmocka_unit_test(masks_a_key_however_it_is_split),
        cmocka_unit_test(a_delay_says_nothing_of_the_key),
        cmocka_unit_test(a_plan_reads_back),
        cmocka_unit_test(reads_the_stored_config),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
