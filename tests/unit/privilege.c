#include "scratch.h"

#include "container/inspect_parts.h"

#include <linux/capability.h>

#define BIT(capability) (UINT64_C(1) << (capability))

static const struct privilege_holder root = {.host_root = true, .own_network = true};

/* Whether there was a finding; if so, its sentence is in `err`. */
static bool refused(int rc, struct strings *findings, struct error *err)
{
    assert_int_equal(rc, 0);
    rc = privilege_refuse(findings, err);
    strings_free(findings);
    return rc == -EPERM;
}

static bool holder_refused(struct privilege_holder holder, struct error *err)
{
    struct strings findings = {0};

    return refused(privilege_judge_holder(&holder, &findings), &findings, err);
}

static bool mount_refused(struct scratch *scratch, const struct privilege_holder *holder,
                          struct privilege_mount mount)
{
    struct strings findings = {0};

    mount.destination = "/there";
    return refused(privilege_judge_mount(holder, &mount, &scratch->places, &findings), &findings,
                   &scratch->err);
}

static bool device_refused(char type, int64_t major, int64_t minor)
{
    struct strings findings = {0};
    struct error err;

    return refused(privilege_judge_device(type, major, minor, "it", &findings), &findings, &err);
}

static void the_defaults_of_docker_pass_and_each_harmful_capability_is_named(void **state)
{
    static const char *const harmful[] = {"SYS_ADMIN",       "NET_ADMIN",  "BPF",
                                          "SYS_MODULE",      "SYS_RAWIO",  "SYS_TIME",
                                          "DAC_READ_SEARCH", "SYS_PTRACE", "PERFMON"};
    const uint64_t defaults = 0xa80425fb;
    struct error *err = &((struct scratch *)*state)->err;

    assert_false(holder_refused((struct privilege_holder){.capabilities = defaults}, err));
    for (size_t i = 0; i < ARRAY_SIZE(harmful); i++) {
        const uint64_t more = defaults | BIT(privilege_capability(harmful[i]) & 63);
        assert_true(holder_refused((struct privilege_holder){.capabilities = more}, err));
        assert_has(err->text, harmful[i]);
        assert_has(err->text, "--cap-add");
    }
    assert_true(holder_refused((struct privilege_holder){.capabilities = BIT(63)}, err));
    assert_has(err->text, "capability 63");
    assert_true(holder_refused((struct privilege_holder){.capabilities = UINT64_MAX}, err));
    assert_has(err->text, "gain CAP_SYS_ADMIN, ");
    assert_int_equal(privilege_capability("cap_net_raw"), CAP_NET_RAW);
    assert_int_equal(privilege_capability("CAP_"), -ENOENT);
}

static void a_user_namespace_excuses_only_what_it_makes_powerless(void **state)
{
    struct error *err = &((struct scratch *)*state)->err;
    struct privilege_holder holder = {.own_users = true};

    holder.capabilities = BIT(CAP_SYS_MODULE) | BIT(CAP_BPF) | BIT(CAP_NET_ADMIN);
    assert_false(holder_refused(holder, err));
    holder.own_network = true;
    assert_true(holder_refused(holder, err));
    holder.capabilities = BIT(CAP_SYS_ADMIN);
    assert_true(holder_refused(holder, err));
}

static void kernel_filesystems_must_be_read_only_or_narrowed(void **state)
{
    static const char *const types[] = {"proc", "sysfs", "cgroup", "cgroup2", "debugfs"};

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        struct privilege_mount mount = {.type = types[i]};
        assert_int_equal(mount_refused(*state, &root, mount), strcmp(types[i], "cgroup2") == 0);
        mount.writable = true;
        assert_true(mount_refused(*state, &root, mount));
        mount.narrowed = true;
        assert_false(mount_refused(*state, &root, mount));
    }
    assert_true(mount_refused(*state, &root, (struct privilege_mount){.type = "bpf"}));
    assert_true(mount_refused(*state, &root, (struct privilege_mount){.source = "/proc"}));
    assert_false(
        mount_refused(*state, &root, (struct privilege_mount){.type = "tmpfs", .writable = true}));
}

static void the_files_of_the_host_are_kept_from_whoever_acts_as_root(void **state)
{
    struct scratch *scratch = *state;
    struct privilege_holder user = {0};
    struct privilege_mount mount = {.source = "/etc"};

    assert_false(mount_refused(scratch, &root, mount));
    mount.writable = true;
    assert_true(mount_refused(scratch, &root, mount));
    assert_has(scratch->err.text, "/etc mounted at /there");
    assert_false(mount_refused(scratch, &user, mount));
    user.capabilities = BIT(CAP_DAC_OVERRIDE);
    assert_true(mount_refused(scratch, &user, mount));
    mount.source = "/etc/cron.d";
    assert_true(mount_refused(scratch, &root, mount));
    mount.source = "/etcetera";
    assert_false(mount_refused(scratch, &root, mount));
    mount.source = "/var/lib/docker/volumes/data/_data";
    assert_false(mount_refused(scratch, &root, mount));
}

static void the_state_of_cordon_is_not_even_for_reading(void **state)
{
    struct scratch *scratch = *state;
    struct privilege_mount mount = {.source = scratch->path};

    assert_true(mount_refused(scratch, &root, mount)); /* before it exists, too */
    assert_int_equal(mkdirat(scratch->fd, "lib", 0700), 0);
    assert_true(mount_refused(scratch, &root, mount));
    assert_has(scratch->err.text, "cordon's keys");
}

static void an_engine_socket_counts_for_whoever_may_connect(void **state)
{
    struct scratch *scratch = *state;
    struct caller ids = {.uid = getuid() + 1, .gid = getegid() + 1};
    const struct privilege_holder user = {.ids = &ids};
    char path[PATH_MAX];
    const struct privilege_mount mount = {.source = path};

    path_format(path, "%s/docker.sock", scratch->path);
    assert_int_equal(mknod(path, S_IFSOCK, 0) || chmod(path, 0660), 0);
    assert_true(mount_refused(scratch, &root, mount));
    assert_false(mount_refused(scratch, &user, mount));
    ids.gid = getegid();
    assert_true(mount_refused(scratch, &user, mount));
    assert_has(scratch->err.text, path);
}

static void disks_and_memory_are_harmful_devices(void **state)
{
    (void)state;
    assert_true(device_refused('b', 8, 0));
    assert_true(device_refused('a', -1, -1));
    assert_true(device_refused('c', 1, 1));
    assert_true(device_refused('c', 1, -1));
    assert_true(device_refused('c', -1, 3));
    assert_false(device_refused('c', 1, 3));
    assert_false(device_refused('c', 136, -1));
}

/* By the path alone: no cgroup is opened. */
static void the_host_a_login_and_cordon_are_no_targets(void **state)
{
    static const char *const rows[][2] = {
        {"/", "whole host"},
        {"/init.scope", "init"},
        {"/system.slice", "many services"},
        {"/kubepods/burstable", "many services"},
        {"/user.slice/user-1000.slice/user@1000.service", "login"},
        {"/cordon/0123456789ab", "cordon's own"},
    };
    struct error *err = &((struct scratch *)*state)->err;
    struct cgroup_group group = {.path = "/system.slice/cordon-unit-test.service"};

    assert_int_equal(inspect_scope(&group, err), 0);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        path_format(group.path, "%s", rows[i][0]);
        assert_int_equal(inspect_scope(&group, err), -EPERM);
        assert_has(err->text, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_defaults_of_docker_pass_and_each_harmful_capability_is_named),
        scratch_test(a_user_namespace_excuses_only_what_it_makes_powerless),
        scratch_test(kernel_filesystems_must_be_read_only_or_narrowed),
        scratch_test(the_files_of_the_host_are_kept_from_whoever_acts_as_root),
        scratch_test(the_state_of_cordon_is_not_even_for_reading),
        scratch_test(an_engine_socket_counts_for_whoever_may_connect),
        scratch_test(the_host_a_login_and_cordon_are_no_targets),
        cmocka_unit_test(disks_and_memory_are_harmful_devices),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
