#include "credential/key.h"
#include "scratch.h"

#include <sys/stat.h>
#include <sys/wait.h>

#define FIXTURE  "tests/fixtures/keys-v1"
#define KEY_PATH "lib/keys/jwt.json"

static void install(struct scratch *scratch, const char *text, mode_t mode)
{
    assert_int_equal(file_make_directories(scratch->fd, "lib/keys", 0700), 0);
    unlinkat(scratch->fd, KEY_PATH, 0);
    assert_int_equal(file_create(scratch->fd, KEY_PATH, mode, text, strlen(text)), 0);
    assert_int_equal(fchmodat(scratch->fd, KEY_PATH, mode, 0), 0);
}

static void the_fixture_gives_its_public_set(void **state)
{
    struct scratch *scratch = *state;
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(json_decrefp) json_t *expected = json_load_file(FIXTURE "/jwks.json", 0, NULL);
    cleanup(json_decrefp) json_t *set = NULL;

    assert_int_equal(file_read(AT_FDCWD, FIXTURE "/jwt.json", SIZE_MAX, &text), 0);
    install(scratch, text.data, 0644);
    assert_int_equal(key_public_set(&scratch->places, &set, &scratch->err), -EPERM);
    assert_has(scratch->err.text, "chmod 600");
    install(scratch, text.data, 0600);
    assert_int_equal(key_public_set(&scratch->places, &set, &scratch->err), 0);
    assert_true(json_equal(set, expected));
}

static void a_damaged_key_is_neither_replaced_nor_quoted(void **state)
{
    static const struct {
        const char *text;
        int rc;
    } cases[] = {
        {"", -EINVAL},
        {"{\"v\":1,\"keys\":[{\"d\":\"SECRET", -EINVAL},
        {"{\"v\":1,\"keys\":[]}", -EINVAL},
        {"{\"v\":1,\"keys\":[{\"kty\":\"EC\",\"crv\":\"P-256\",\"x\":\"\",\"y\":\"\",\"d\":"
         "\"SECRET\"}]}",
         -EINVAL},
        {"{\"v\":2}", -ENOTSUP},
    };
    struct scratch *scratch = *state;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(buffer_free) struct buffer after = {0};
        json_t *set = NULL;

        install(scratch, cases[i].text, 0600);
        assert_int_equal(key_public_set(&scratch->places, &set, &scratch->err), cases[i].rc);
        assert_has(scratch->err.text, KEY_PATH);
        assert_null(strstr(scratch->err.text, "SECRET"));
        assert_int_equal(file_read(scratch->fd, KEY_PATH, SIZE_MAX, &after), 0);
        assert_string_equal(after.data, cases[i].text);
    }
}

static void first_uses_at_once_agree_on_one_key(void **state)
{
    enum {
        RACERS = 20
    };
    struct scratch *scratch = *state;
    cleanup(json_decrefp) json_t *set = NULL;
    char path[PATH_MAX];
    struct stat status;
    int gun[2];

    assert_int_equal(pipe(gun), 0);
    for (int i = 0; i < RACERS; i++) {
        path_format(path, "%s/%d", scratch->path, i);
        if (fork() == 0)
            _exit(close(gun[1]) || read(gun[0], &status, 1) ||
                  key_public_set(&scratch->places, &set, &scratch->err) ||
                  json_dump_file(set, path, 0));
    }
    close(gun[1]);
    while (wait(NULL) > 0)
        continue;
    assert_int_equal(key_public_set(&scratch->places, &set, &scratch->err), 0);
    for (int i = 0; i < RACERS; i++) {
        path_format(path, "%s/%d", scratch->path, i);
        cleanup(json_decrefp) json_t *theirs = json_load_file(path, 0, NULL);
        assert_true(json_equal(set, theirs));
    }
    assert_int_equal(fstatat(scratch->fd, KEY_PATH, &status, 0), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(scratch_count(scratch, "lib/keys"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_fixture_gives_its_public_set),
        scratch_test(a_damaged_key_is_neither_replaced_nor_quoted),
        scratch_test(first_uses_at_once_agree_on_one_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
