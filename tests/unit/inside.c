/* A policy's programs and a resolver's files, in a scratch directory that stands for a container.
 */
#include "plan/inside.h"
#include "attach/target_programs.h"
#include "desk.h"
#include "resolver/short_name.h"

static void link_to(struct desk *desk, const char *content, const char *path)
{
    desk_clear(desk, path);
    assert_int_equal(symlinkat(desk_expand(desk, content), desk->scratch->fd, path), 0);
}

static struct site site_of(struct desk *desk)
{
    struct site site = SITE_NONE;

    desk_clear(desk, "root/none");
    site.root = openat(desk->scratch->fd, "root", O_PATH | O_CLOEXEC);
    return site;
}

/* A line for each program, socket and note. */
static int survey(struct desk *desk, const char *text, const char **out)
{
    cleanup(site_close) struct site site = site_of(desk);
    cleanup(resolution_free) struct resolution found = {0};
    cleanup(strings_free) struct strings notes = {0};
    cleanup(buffer_free) struct buffer lines = {0};

    desk_assert_ok(desk, desk_read(desk, text));

    cleanup_close int home = open("/", O_PATH | O_CLOEXEC);
    cleanup_close int here = open(".", O_PATH | O_CLOEXEC);
    assert_int_equal(fchdir(site.root) ?: chroot("."), 0);

    const int rc = inside_resolve(desk->policy, &desk->request, "/app/bin:relative", &found, &notes,
                                  &desk->err);
    assert_int_equal(fchdir(home) ?: chroot(".") ?: fchdir(here), 0);
    assert_int_equal(access(desk->scratch->path, F_OK), 0);
    for (const struct program *p = found.programs; p && p < found.programs + found.program_count;
         p++)
        buffer_printf(&lines, "%s %s%s\n", p->deny ? "deny" : "run", p->path,
                      p->writable ? " writable" : "");
    for (size_t i = 0; i < found.exposure_count; i++)
        buffer_printf(&lines, "socket %s\n", found.exposures[i].source);
    for (size_t i = 0; i < notes.count; i++)
        buffer_printf(&lines, "%s\n", notes.items[i]);
    *out = desk_expand(desk, buffer_text(&lines));
    return rc;
}

static const char *findings(struct desk *desk, const char *text)
{
    const char *lines = NULL;

    desk_assert_ok(desk, survey(desk, text, &lines));
    return lines;
}

static void assert_fails(struct desk *desk, const char *text, const char *cause)
{
    const char *lines = NULL;

    desk_assert_refused(desk, survey(desk, text, &lines), cause);
}

static void need_chroot(void)
{
    if (chroot("/") == 0)
        return;
    print_message("chroot() needs root\n");
    skip();
}

static void programs_are_the_containers(void **state)
{
    struct desk *desk = *state;

    need_chroot();
    desk_put(desk, "root/app/bin/tool", "#!/usr/bin/env snake\n");
    desk_put(desk, "root/bin/tool", "");
    desk_put(desk, "root/usr/bin/env", "");
    desk_put(desk, "root/opt/snake3", "");
    link_to(desk, "/opt/snake3", "root/usr/bin/snake");
    assert_string_equal(findings(desk, "exec: {allow: [tool], if_installed: [sh]}"),
                        "run /app/bin/tool\nrun /usr/bin/env\nrun /opt/snake3\n");
    assert_string_equal(findings(desk, "exec: {deny: [tool]}"),
                        "deny /app/bin/tool\ndeny /bin/tool\n");
    assert_fails(desk, "exec: {allow: [sh]}", "no program \"sh\" is on the target's PATH");
}

static void no_link_leads_out_of_the_root(void **state)
{
    struct desk *desk = *state;

    need_chroot();
    desk_put(desk, "outside", "");
    link_to(desk, "@/outside", "root/bin/absolute");
    link_to(desk, "../../outside", "root/bin/climbing");
    assert_fails(desk, "exec: {allow: [/bin/absolute]}", "does not exist");
    assert_fails(desk, "exec: {allow: [/bin/climbing]}", "does not exist");
    desk_put(desk, "root/outside", "");
    assert_string_equal(findings(desk, "exec: {allow: [climbing]}"), "run /outside\n");
}

static void only_files_write_thaws_a_directory(void **state)
{
    struct desk *desk = *state;

    need_chroot();
    desk_put(desk, "root/usr/bin/a", "");
    desk_put(desk, "root/work/out/b", "");
    link_to(desk, "/usr/bin", "root/work/stray");
    assert_string_equal(
        findings(desk, "exec: {allow: [/usr/bin/, /work/out/]}\nfiles: {write: [/work]}"),
        "run /usr/bin\nrun /work/out writable\n");
    assert_fails(desk, "exec: {allow: [/work/stray/]}\nfiles: {write: [/work]}", "leads out");
}

static void surprising_rules_are_noted(void **state)
{
    struct desk *desk = *state;
    const int top = desk->scratch->fd;

    need_chroot();
    desk_put(desk, "root/bin/busybox", "");
    assert_int_equal(linkat(top, "root/bin/busybox", top, "root/bin/ls", 0), 0);
    link_to(desk, "busybox", "root/bin/wget");
    assert_int_equal(mknodat(top, "root/db.sock", S_IFSOCK | 0600, 0), 0);
    assert_has(findings(desk, "exec: {allow: [ls]}"), "the rule \"ls\" allows them all");
    assert_has(findings(desk, "exec: {allow: [ls], deny: [wget]}"), "\"wget\" denies them all");
    assert_has(findings(desk, "exec: {allow: [$WORKSPACE/]}"), "$WORKSPACE/ does nothing");
    assert_string_equal(
        findings(desk, "network: {allow: ['unix:/db.sock', 'unix:/late']}"),
        "socket /db.sock\nthe rule unix:/late opens nothing: no socket is there now\n");
    assert_string_equal(
        findings(desk, "network: {allow: ['unix:/db.sock'], deny: ['unix:/db.sock']}"), "");
    assert_fails(desk, "exec: {deny: [~/tool]}", "has no meaning in a container");
}

static void rules_are_recalled_from_the_policy_alone(void **state)
{
    struct desk *desk = *state;
    cleanup(resolution_free) struct resolution rules = {0};

    desk_assert_ok(desk, desk_read(desk, "exec: {allow: [a, b], deny: [c]}\n"
                                         "network: {allow: [x.test, 'unix:/s']}"));
    desk_assert_ok(desk, target_programs_recall(desk->policy, &rules, &desk->err));
    assert_int_equal(rules.program_count, 3);
    assert_string_equal(rules.programs[2].rule->text, "c");
    assert_string_equal(rules.exposures[0].path, "/s");
}

static int look(struct desk *desk, const struct site *site, struct view *view)
{
    view_free(view);
    return view_capture(site, desk->scratch->fd, view, &desk->err);
}

static void the_files_of_names_are_read_once(void **state)
{
    struct desk *desk = *state;
    cleanup(site_close) struct site site = site_of(desk);
    cleanup(view_free) struct view view = {0};

    desk_put(desk, "root/run/resolv.conf", "nameserver 10.0.0.1\r\nsearch one.test\r\n");
    link_to(desk, "/run/resolv.conf", "root/etc/resolv.conf");
    for (int round = 0; round < 2; round++) {
        desk_assert_ok(desk, look(desk, &site, &view));
        assert_string_equal(view.search.domains.items[0], "one.test");
        assert_int_equal(view.search.server_count, 1);
        assert_null(view_open_hosts(&view));
        desk_put(desk, "root/run/resolv.conf", "search two.test\n");
        desk_put(desk, "root/etc/hosts", "10.0.0.2 db\n");
    }
}

static void an_odd_hosts_file_is_refused(void **state)
{
    struct desk *desk = *state;
    cleanup(site_close) struct site site = site_of(desk);
    cleanup(view_free) struct view view = {0};

    desk_put(desk, "root/etc/hosts", "");
    assert_int_equal(truncate(desk_expand(desk, "@/root/etc/hosts"), VIEW_MAX_FILE_SIZE + 1), 0);
    desk_assert_refused(desk, look(desk, &site, &view), "/etc/hosts is larger than 1 MiB");
    desk_clear(desk, "root/etc/hosts");
    assert_int_equal(mkfifoat(site.root, "etc/hosts", 0600), 0);
    desk_assert_refused(desk, look(desk, &site, &view), "/etc/hosts is not an ordinary file");
}

static void short_names_are_exact_rules_under_a_search_domain(void **state)
{
    static const char *const meanings[][2] = {
        {"db.ns.svc", "db"}, {"db.prod.svc", "db.prod"}, {"db", "db"},
        {"db.other", NULL},  {"x.db.svc", NULL},         {"a.wild.test.svc", NULL},
        {"db.svc", NULL},    {"gone.svc", NULL},         {"d.svc", NULL},
    };
    static const char *const orders[][2] = {{"db", "db.ns.svc db "},
                                            {"db.prod", "db.prod db.prod.ns.svc db.prod.svc "}};
    struct desk *desk = *state;
    cleanup(site_close) struct site site = site_of(desk);
    cleanup(view_free) struct view view = {0};
    char name[NAME_PLAIN_SIZE];

    desk_put(desk, "root/etc/resolv.conf", "search ns.svc svc\noptions ndots:5\n");
    desk_assert_ok(desk, look(desk, &site, &view));
    desk_assert_ok(desk, desk_read(desk, "network: {allow: ['db:1', 'db.prod:1', 'gone:1', "
                                         "'*.wild.test'], deny: [db.svc, gone]}"));
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
        assert_string_equal(short_name_of(desk->policy, &view, meanings[i][0]) ?: "none",
                            meanings[i][1] ?: "none");
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        cleanup(buffer_free) struct buffer tried = {0};

        for (size_t at = 0; short_name_next(desk->policy, &view, orders[i][0], &at, name);)
            buffer_printf(&tried, "%s ", name);
        assert_string_equal(buffer_text(&tried), orders[i][1]);
    }
    view.site = NULL;
    assert_null(short_name_of(desk->policy, &view, "db.ns.svc"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(rules_are_recalled_from_the_policy_alone),
        desk_test(the_files_of_names_are_read_once),
        desk_test(an_odd_hosts_file_is_refused),
        desk_test(short_names_are_exact_rules_under_a_search_domain),
        desk_test(programs_are_the_containers),
        desk_test(no_link_leads_out_of_the_root),
        desk_test(only_files_write_thaws_a_directory),
        desk_test(surprising_rules_are_noted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
