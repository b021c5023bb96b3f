/* What a policy comes to on a host, with installations made of empty files. */
#include "plan/resolve.h"
#include "desk.h"
#include "policy/flags.h"

#include <sys/socket.h>
#include <sys/un.h>

#define PYENV  "home/.pyenv"
#define PYTHON PYENV "/versions/3.12.1"

static void make_link(struct desk *desk, const char *path, const char *content)
{
    desk_clear(desk, path);
    assert_int_equal(symlinkat(desk_expand(desk, content), desk->scratch->fd, path), 0);
}

static void make_socket(struct desk *desk, const char *path)
{
    cleanup_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    desk_clear(desk, path);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", desk->scratch->path, path);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
}

static void set_variable(struct desk *desk, const char *assignment)
{
    assert_int_equal(strings_add(&desk->environment, desk_expand(desk, assignment)), 0);
    desk->request.environment = desk->environment.items;
}

/* Its programs are called "snake", which no host has. */
static void make_pyenv(struct desk *desk)
{
    desk_put(desk, PYENV "/shims/snake", "#!/usr/bin/env bash\n");
    desk_put(desk, PYENV "/version", "3.12\n");
    desk_put(desk, PYTHON "/bin/snake3.12", "");
    make_link(desk, PYTHON "/bin/snake", "snake3.12");
    desk_put(desk, PYENV "/versions/3.9.0/bin/snake", "");
    desk_put(desk, PYENV "/versions/3.13.0/bin/snake", "");
}

/* One line for each finding, with @/work as the workspace. */
static int resolve(struct desk *desk, const char *text, struct buffer *out)
{
    static const char *const kinds[] = {"read", "write", "tool", "socket", "link"};
    cleanup(resolution_free) struct resolution found = {0};

    desk_clear(desk, "work/none");
    desk_assert_ok(desk, desk_read(desk, text));
    const int rc = resolve_policy(desk->policy, &desk->request, desk_expand(desk, "@/work"), &found,
                                  &desk->err);
    for (size_t i = 0; i < found.program_count; i++)
        if (!resolve_is_system(found.programs[i].path))
            buffer_printf(out, "%s %s%s\n", found.programs[i].deny ? "deny" : "run",
                          found.programs[i].path, found.programs[i].directory ? "/" : "");
    for (size_t i = 0; i < found.exposure_count; i++)
        buffer_printf(out, "%s %s\n", kinds[found.exposures[i].kind], found.exposures[i].path);
    return rc;
}

/* Leaves out the system's own programs, which differ from host to host. */
static void assert_finds(struct desk *desk, const char *text, const char *expected)
{
    cleanup(buffer_free) struct buffer out = {0};

    desk_assert_ok(desk, resolve(desk, text, &out));
    assert_string_equal(buffer_text(&out), desk_expand(desk, expected));
}

static void assert_refuses(struct desk *desk, const char *text, const char *cause)
{
    cleanup(buffer_free) struct buffer out = {0};

    desk_assert_refused(desk, resolve(desk, text, &out), cause);
}

static void assert_path_has(struct desk *desk, const char *text, const char *part)
{
    cleanup(resolution_free) struct resolution found = {0};

    desk_assert_ok(desk, desk_read(desk, text));
    desk_assert_ok(desk, resolve_policy(desk->policy, &desk->request, NULL, &found, &desk->err));
    assert_has(found.search_path, desk_expand(desk, part));
}

static void a_lone_program_brings_itself_and_its_links(void **state)
{
    struct desk *desk = *state;

    desk_put(desk, "home/src/tool-2", "");
    desk_put(desk, "home/.local/bin/other", "");
    desk_put(desk, "home/.local/lib/python3.11/os.py", "");
    make_link(desk, "home/.local/bin/tool", "../../src/tool-2");
    assert_finds(desk, "exec: {allow: [tool, ~/src/tool-2]}",
                 "run @/home/src/tool-2\nlink @/home/.local/bin/tool\ntool @/home/src/tool-2\n");
    assert_finds(desk, "exec: {allow: other}",
                 "run @/home/.local/bin/other\ntool @/home/.local/bin/other\n");
    assert_finds(desk, "exec: {allow: ~/}", "run @/home/\n");
}

static void a_shim_is_the_version_that_pyenv_would_choose(void **state)
{
    static const char chosen[] = "run @/" PYTHON "/bin/snake3.12\ntool @/" PYTHON "\n";
    struct desk *desk = *state;

    make_pyenv(desk);
    assert_finds(desk, "exec: {allow: snake}", chosen);
    set_variable(desk, "PATH=relative::@/" PYENV "/shims/");
    assert_finds(desk, "exec: {allow: snake}", chosen);
    assert_finds(desk, "exec: {allow: ~/.pyenv/shims/snake}", chosen);
    desk_put(desk, "secret/bin/snake", "");
    desk_put(desk, ".python-version", "# 3.13\n../../../secret\r\n3.9.0\r\n");
    assert_finds(desk, "exec: {allow: snake}",
                 "run @/" PYENV "/versions/3.9.0/bin/snake\ntool @/" PYENV "/versions/3.9.0\n");
}

static void nvm_gives_its_default_and_a_script_its_interpreter(void **state)
{
    static const char *const lines[] = {
        "#!/usr/bin/env knot\n",
        "#! /usr/bin/env -S knot --flag \n",
        "#!/usr/bin/env -iS -u A B='c d' \"knot\" e",
        "#!@/home/.nvm/versions/node/v9.1.0/bin/knot --flag\n",
    };
    struct desk *desk = *state;

    desk_put(desk, "home/.nvm/versions/node/v9.1.0/bin/knot", "");
    desk_put(desk, "home/.nvm/versions/node/v20.0.0/bin/knot", "");
    desk_put(desk, "home/.nvm/alias/default", "9\n");
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        desk_put(desk, "work/cli", lines[i]);
        assert_finds(desk, "exec: {allow: $WORKSPACE/cli}",
                     "run @/work/cli\nrun @/home/.nvm/versions/node/v9.1.0/bin/knot\n"
                     "tool @/home/.nvm/versions/node/v9.1.0\n");
    }
    desk_put(desk, "home/.nvm/alias/default", "lts/*\n");
    assert_path_has(desk, "exec: {allow: knot}", "/v20.0.0/bin");
    desk_put(desk, "work/cli", "#!/usr/bin/env knot\r\n");
    assert_refuses(desk, "exec: {allow: work/cli}", "CRLF");
    desk_put(desk, "work/cli", "#!@/work/cli\n");
    assert_finds(desk, "exec: {allow: work/cli}", "run @/work/cli\n");
}

static void a_venv_brings_its_base(void **state)
{
    struct desk *desk = *state;

    make_pyenv(desk);
    desk_put(desk, "home/venv/pyvenv.cfg", "home = @/" PYTHON "/bin\n");
    desk_put(desk, "home/venv/bin/copy", "");
    make_link(desk, "home/venv/bin/snake", "@/" PYTHON "/bin/snake");
    make_link(desk, "work/.venv/bin/snake", "@/" PYTHON "/bin/snake");
    assert_finds(desk, "exec: {allow: ~/venv/bin/snake}",
                 "run @/" PYTHON "/bin/snake3.12\ntool @/" PYTHON "\ntool @/home/venv\n");
    assert_finds(desk, "exec: {allow: ~/venv/bin/copy}",
                 "run @/home/venv/bin/copy\ntool @/" PYTHON "\ntool @/home/venv\n");
    assert_finds(desk, "exec: {allow: $WORKSPACE/.venv/bin/snake}",
                 "run @/" PYTHON "/bin/snake3.12\ntool @/" PYTHON "\n");
}

static void what_a_session_planted_exposes_nothing(void **state)
{
    struct desk *desk = *state;

    desk_put(desk, "secret/key", "");
    make_link(desk, "work/file", "@/secret/key");
    make_link(desk, "work/directory", "../secret");
    make_link(desk, "out/directory", "../secret");
    desk_put(desk, "work/script", "#!@/secret/key\n");
    assert_refuses(desk, "files: {read: work/file}", "the link @/work/file lies where a session");
    assert_refuses(desk, "files: {write: [out, out/directory]}", "the link @/out/directory");
    assert_refuses(desk, "exec: {allow: $WORKSPACE/directory/}", "the link @/work/directory");
    assert_refuses(desk, "exec: {allow: $WORKSPACE/file}", "leads to @/secret/key");
    assert_refuses(desk, "exec: {allow: $WORKSPACE/script}", "leads to @/secret/key");
    set_variable(desk, "PATH=@/work/directory");
    assert_refuses(desk, "exec: {if_installed: key}", "leads to @/secret/key");
    assert_finds(desk, "exec: {allow: [$WORKSPACE/file, secret/key]}",
                 "run @/secret/key\ntool @/secret/key\n");

    desk_put(desk, "work/venv/pyvenv.cfg", "home = @/secret\n");
    desk_put(desk, "work/venv/bin/copy", "");
    assert_finds(desk, "exec: {allow: work/venv/bin/copy}", "run @/work/venv/bin/copy\n");

    /* Nor can it dress the directory above a writable one up as a Python. */
    desk_put(desk, "app/lib/python3/os.py", "");
    desk_put(desk, "app/start", "");
    assert_finds(desk, "exec: {allow: app/start}", "run @/app/start\ntool @/app\n");
    assert_finds(desk, "exec: {allow: app/start}\nfiles: {write: app/lib}",
                 "run @/app/start\nwrite @/app/lib\ntool @/app/start\n");

    /* A venv that such a link merely passes through stays out. */
    desk_put(desk, "private/pyvenv.cfg", "");
    make_link(desk, "private/bin/sh", "/bin/sh");
    make_link(desk, "work/sh", "@/private/bin/sh");
    assert_finds(desk, "exec: {allow: work/sh}", "link @/private/bin/sh\n");
}

static void paths_are_exposed_where_they_really_are(void **state)
{
    struct desk *desk = *state;

    desk_put(desk, "home/dots/config", "");
    desk_put(desk, "data/in/a", "");
    desk_put(desk, "data/out/kept/b", "");
    desk_put(desk, "work/c", "");
    make_link(desk, "home/.config", "dots/config");
    assert_finds(desk, "files: {read: [~/.config, /usr/share, work/c]}",
                 "link @/home/.config\nread @/home/dots/config\n");
    assert_finds(desk, "files: {read: [data/out/kept, data/in, data, data/out], write: data/out}",
                 "read @/data\nwrite @/data/out\nread @/data/out/kept\n");
    assert_refuses(desk, "files: {write: work/c}", "files.workspace: direct");
    assert_refuses(desk, "files: {read: gone}", "p.yaml:2:15: @/gone does not exist");
}

static void some_places_are_never_exposed(void **state)
{
    struct desk *desk = *state;

    desk_put(desk, "state/lib/keys/key", "");
    make_link(desk, "innocent", "state/lib/keys");
    assert_refuses(desk, "files: {read: /}", "whole host");
    assert_refuses(desk, "files: {read: /proc/self/status}", "/proc");
    assert_refuses(desk, "files: {write: /sys/fs}", "/sys");
    assert_refuses(desk, "files: {read: /dev/null}", "/dev");
    assert_refuses(desk, "files: {read: /run}", "/run/credentials");
    assert_refuses(desk, "files: {read: state}", "own state");
    assert_refuses(desk, "files: {read: innocent}", "own state");
    assert_refuses(desk, "exec: {allow: state/lib/keys/key}", "own state");
    assert_refuses(desk, "exec: {allow: /}", "whole host");
}

static void a_denied_socket_is_not_exposed(void **state)
{
    struct desk *desk = *state;

    make_socket(desk, "sockets/db");
    make_link(desk, "alias", "sockets");
    assert_finds(desk, "network: {allow: 'unix:@/alias/db'}",
                 "link @/alias\nsocket @/sockets/db\n");
    assert_finds(desk, "network: {allow: 'unix:@/alias/db', deny: 'unix:@/sockets/db'}", "");
    assert_refuses(desk, "network: {deny: 'unix:@/alias/db'}\nfiles: {read: sockets}",
                   "cannot be enforced");
    assert_refuses(desk, "network: {allow: 'unix:@/sockets'}", "not a socket");
    assert_refuses(desk, "files: {read: sockets/db}", "unix:PATH");
}

static void only_what_is_required_must_exist(void **state)
{
    struct desk *desk = *state;

    assert_finds(desk, "exec: {if_installed: [no-such, $WORKSPACE/out], deny: [no-such, /no/such]}",
                 "");
    assert_refuses(desk, "exec: {allow: no-such}", "p.yaml:2:15: no program \"no-such\"");
    assert_refuses(desk, "exec: {allow: $WORKSPACE/out}", "declare its directory");
    assert_finds(desk, "exec: {allow: $WORKSPACE/out/}", "run @/work/out/\n");
    assert_refuses(desk, "exec: {allow: ./work}", "end it with \"/\"");
    desk_put(desk, "work/data", "");
    assert_int_equal(fchmodat(desk->scratch->fd, "work/data", 0644, 0), 0);
    assert_refuses(desk, "exec: {allow: work/data}", "chmod +x");
    assert_path_has(desk, "exec: {allow: $WORKSPACE/out/}", "/usr/bin");
}

static void a_name_finds_the_declared_program(void **state)
{
    struct desk *desk = *state;

    desk_put(desk, "a/one", "");
    desk_put(desk, "a/two", "");
    desk_put(desk, "b/two", "");
    desk_put(desk, "c/sh", "");
    desk_put(desk, "c/three", "");
    set_variable(desk, "PATH=@/a:@/b:/usr/bin");
    assert_path_has(desk, "exec: {allow: [a/one, b/two]}", "@/b:@/a:");
    assert_path_has(desk, "exec: {allow: [c/sh], if_installed: sh}", "@/c:/usr/bin");
    assert_path_has(desk, "exec: {allow: [c/three, sh]}", "/usr/bin:@/c");
    assert_finds(desk, "exec: {allow: $WORKSPACE/, deny: two}",
                 "run @/work/\ndeny @/a/two\ndeny @/b/two\n");
    assert_finds(desk, "exec: {allow: two}\nenv: {set: {PATH: '@/b'}}",
                 "run @/b/two\ntool @/b/two\n");
    assert_refuses(desk, "exec: {allow: one}\nenv: {set: {PATH: '@/b'}}", "PATH of env.set");
}

static void a_relative_path_starts_where_it_was_written(void **state)
{
    cleanup(resolution_free) struct resolution found = {0};
    struct desk *desk = *state;

    desk_put(desk, "a/p.yaml", "version: 1\ninclude: b/q.yaml\nexec: {allow: ./tool}");
    desk_put(desk, "a/b/q.yaml", "version: 1\nexec: {allow: ./tool}");
    desk_put(desk, "a/b/tool", "");
    desk_put(desk, "a/tool", "");
    desk_put(desk, "tool", "");
    desk_assert_ok(desk, desk_load(desk, "a/p.yaml"));
    desk_assert_ok(desk, policy_add_exec(desk->policy, "./tool", "--allow-exec", &desk->err));
    desk_assert_ok(desk, resolve_policy(desk->policy, &desk->request, NULL, &found, &desk->err));
    assert_int_equal(found.program_count, 3);
    assert_string_equal(found.programs[0].path, desk_expand(desk, "@/a/b/tool"));
    assert_string_equal(found.programs[1].path, desk_expand(desk, "@/a/tool"));
    assert_string_equal(found.programs[2].path, desk_expand(desk, "@/tool"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(a_lone_program_brings_itself_and_its_links),
        desk_test(a_shim_is_the_version_that_pyenv_would_choose),
        desk_test(nvm_gives_its_default_and_a_script_its_interpreter),
        desk_test(a_venv_brings_its_base),
        desk_test(what_a_session_planted_exposes_nothing),
        desk_test(paths_are_exposed_where_they_really_are),
        desk_test(some_places_are_never_exposed),
        desk_test(a_denied_socket_is_not_exposed),
        desk_test(only_what_is_required_must_exist),
        desk_test(a_name_finds_the_declared_program),
        desk_test(a_relative_path_starts_where_it_was_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
