#include "scratch.h"

#include <sys/resource.h>
#include <sys/stat.h>

static void links_are_removed_and_not_followed(void **state)
{
    const struct scratch *scratch = *state;

    assert_int_equal(file_make_directories(scratch->fd, "tree/a/b", 0700), 0);
    assert_int_equal(file_make_directories(scratch->fd, "tree/c", 0700), 0);
    assert_int_equal(mkdirat(scratch->fd, "outside", 0700), 0);
    assert_int_equal(file_create(scratch->fd, "outside/file", 0600, "x", 1), 0);
    assert_int_equal(symlinkat("../../outside", scratch->fd, "tree/a/link"), 0);
    assert_int_equal(symlinkat("outside", scratch->fd, "link"), 0);
    assert_int_equal(mkfifoat(scratch->fd, "tree/c/fifo", 0600), 0);

    assert_int_equal(tree_remove(scratch->fd, "tree"), 0);
    assert_int_equal(tree_remove(scratch->fd, "link"), 0);
    assert_int_equal(tree_remove(scratch->fd, "missing"), 0);
    assert_int_equal(scratch_count(scratch, "."), 1);
    assert_int_equal(scratch_count(scratch, "outside"), 1);
}

static void depth_is_not_bound_by_paths_or_descriptors(void **state)
{
    const struct scratch *scratch = *state;
    int fd = dup(scratch->fd);
    struct rlimit limit;

    for (int depth = 0; depth < 3000; depth++) {
        assert_int_equal(mkdirat(fd, "deep", 0700), 0);
        const int next = openat(fd, "deep", O_RDONLY | O_CLOEXEC);
        close(fd);
        fd = next;
    }
    close(fd);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, limit.rlim_max}), 0);
    const int rc = tree_remove(scratch->fd, "deep");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(rc, 0);
    assert_int_equal(scratch_count(scratch, "."), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(links_are_removed_and_not_followed),
        scratch_test(depth_is_not_bound_by_paths_or_descriptors),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
