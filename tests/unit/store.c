#include "store/store.h"
#include "scratch.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    RACERS = 50
};

static void end_session(struct scratch *scratch, const char *name, char id[SESSION_ID_SIZE])
{
    struct claim claim;

    assert_int_equal(store_create(&scratch->places, name, &claim, &scratch->err), 0);
    assert_int_equal(file_create(claim.kept, "record", 0600, "", 0), 0);
    memcpy(id, claim.id, SESSION_ID_SIZE);
    assert_int_equal(store_finish(&scratch->places, &claim, &scratch->err), 0);
}

static void crash_session(struct scratch *scratch, const char *name, char id[SESSION_ID_SIZE])
{
    struct claim claim;

    assert_int_equal(store_create(&scratch->places, name, &claim, &scratch->err), 0);
    memcpy(id, claim.id, SESSION_ID_SIZE);
    store_release(&claim);
}

static int exit_code_of(pid_t pid)
{
    int status;

    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static bool is_live_to_others(const struct places *places, const char *id)
{
    const pid_t pid = fork();

    if (pid == 0)
        _exit(store_is_live(places, id));
    return exit_code_of(pid) == 1;
}

static int refuse(void *context, struct claim *claim, struct error *err)
{
    (void)claim;
    ++*(int *)context;
    return error_set(err, EIO, "refused");
}

/* Fails if the session was recovered before. */
static int mark_once(void *context, struct claim *claim, struct error *err)
{
    (void)context;
    (void)err;
    usleep(1000);
    return file_create(claim->kept, "recovered", 0600, "", 0);
}

static int agree(void *context, struct claim *claim, struct error *err)
{
    (void)context;
    (void)err;
    return claim->live < 0 || claim->kept < 0 ? -EBADF : 0;
}

static void asking_about_its_own_session_keeps_the_lock(void **state)
{
    struct scratch *scratch = *state;
    struct claim claim;
    struct stat status;
    int calls = 0;

    assert_int_equal(store_create(&scratch->places, "own", &claim, &scratch->err), 0);
    assert_int_equal(fstat(claim.kept, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);

    const size_t descriptors = scratch_count(scratch, "/proc/self/fd");
    assert_true(store_is_live(&scratch->places, claim.id));
    assert_int_equal(scratch_count(scratch, "/proc/self/fd"), descriptors);
    assert_int_equal(store_each_crashed(&scratch->places, refuse, &calls, &scratch->err), 0);
    assert_int_equal(calls, 0);
    assert_int_equal(store_remove(&scratch->places, claim.id, NULL, &scratch->err), -EBUSY);
    assert_true(is_live_to_others(&scratch->places, claim.id));

    assert_int_equal(store_finish(&scratch->places, &claim, &scratch->err), 0);
    assert_false(is_live_to_others(&scratch->places, claim.id));
    assert_int_equal(scratch_count(scratch, "lib/sessions"), 0);
    assert_int_equal(scratch_count(scratch, "lib/names"), 0);
}

static void a_name_finds_the_newest_that_is_left(void **state)
{
    struct scratch *scratch = *state;
    char ids[3][SESSION_ID_SIZE];
    char found[SESSION_ID_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
        end_session(scratch, "job", ids[i]);
    for (size_t i = ARRAY_SIZE(ids); i-- > 0;) {
        assert_int_equal(store_find(&scratch->places, "job", found, &scratch->err), 0);
        assert_string_equal(found, ids[i]);
        assert_int_equal(store_remove(&scratch->places, found, "job", &scratch->err), 0);
    }
    assert_int_equal(store_find(&scratch->places, "job", found, &scratch->err), -ENOENT);
    assert_int_equal(scratch_count(scratch, "lib/names"), 0);
    assert_int_equal(scratch_count(scratch, "lib/trash"), 0);
}

static void a_prefix_must_be_unique(void **state)
{
    static const char *const unknown[] = {"", ".", "..", "../names", "abd", "abc1000000000"};
    struct scratch *scratch = *state;
    char found[SESSION_ID_SIZE];

    assert_int_equal(file_make_directories(scratch->fd, "lib/sessions/abc100000000", 0700), 0);
    assert_int_equal(store_find(&scratch->places, "a", found, &scratch->err), 0);
    for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
        assert_int_equal(store_find(&scratch->places, unknown[i], found, &scratch->err), -ENOENT);
    assert_int_equal(file_make_directories(scratch->fd, "lib/sessions/abc200000000", 0700), 0);
    assert_int_equal(store_find(&scratch->places, "abc", found, &scratch->err), -ENOTUNIQ);
    assert_int_equal(store_find(&scratch->places, "abc2", found, &scratch->err), 0);
    assert_string_equal(found, "abc200000000");
}

static void odd_names_are_refused(void **state)
{
    static const char *const names[] = {
        "",
        "..",
        "a/b",
        "-a",
        "a b",
        "a\n",
        "caf\xc3\xa9",
        "0123456789ab",
        "x1234567890123456789012345678901234567890123456789012345678901234"};
    struct scratch *scratch = *state;
    struct claim claim;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(store_create(&scratch->places, names[i], &claim, &scratch->err), -EINVAL);
    assert_int_equal(scratch_count(scratch, "."), 0);
}

static void a_failed_recovery_is_tried_again(void **state)
{
    struct scratch *scratch = *state;
    char id[SESSION_ID_SIZE];
    int calls = 0;

    crash_session(scratch, "job", id);
    crash_session(scratch, "job", id);
    assert_false(store_is_live(&scratch->places, id));
    assert_int_equal(store_each_crashed(&scratch->places, refuse, &calls, &scratch->err), -EIO);
    assert_int_equal(calls, 2);
    assert_int_equal(store_remove(&scratch->places, id, NULL, &scratch->err), -EBUSY);
    assert_int_equal(store_each_crashed(&scratch->places, mark_once, NULL, &scratch->err), 0);
    assert_int_equal(scratch_count(scratch, "run/sessions"), 0);
    assert_int_equal(scratch_count(scratch, "lib/sessions"), 2);
}

static void one_of_many_gets_a_name(void **state)
{
    struct scratch *scratch = *state;
    int results[2], hold[2];
    pid_t pids[RACERS];
    int winners = 0;

    assert_int_equal(pipe(results) | pipe(hold), 0);
    for (size_t i = 0; i < RACERS; i++) {
        pids[i] = fork();
        if (pids[i] == 0) {
            struct claim claim;
            int rc = store_create(&scratch->places, "job", &claim, &scratch->err);
            close(hold[1]);
            _exit(write(results[1], &rc, sizeof(rc)) < 0 || read(hold[0], &rc, 1) < 0);
        }
    }
    for (size_t i = 0; i < RACERS; i++) {
        int rc;
        assert_int_equal(read(results[0], &rc, sizeof(rc)), sizeof(rc));
        assert_true(rc == 0 || rc == -EEXIST);
        winners += rc == 0;
    }
    close(hold[1]);
    for (size_t i = 0; i < RACERS; i++)
        assert_int_equal(exit_code_of(pids[i]), 0);
    assert_int_equal(winners, 1);
    assert_int_equal(scratch_count(scratch, "lib/sessions"), 1);
}

static void each_crash_is_recovered_once_and_all_wait_for_it(void **state)
{
    struct scratch *scratch = *state;
    char id[SESSION_ID_SIZE];
    pid_t pids[8];

    for (size_t i = 0; i < RACERS; i++)
        crash_session(scratch, NULL, id);
    for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
        pids[i] = fork();
        if (pids[i] == 0)
            _exit(store_each_crashed(&scratch->places, mark_once, NULL, &scratch->err) < 0 ||
                  scratch_count(scratch, "run/sessions") > 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
        assert_int_equal(exit_code_of(pids[i]), 0);
    assert_int_equal(scratch_count(scratch, "lib/sessions"), RACERS);
}

/* Ends only by a kill, or when a step fails or somebody took its live directory away. */
static void churn(struct scratch *scratch, unsigned *rounds)
{
    char name[32];
    struct claim claim;

    snprintf(name, sizeof(name), "job%d", getpid());
    while (store_each_crashed(&scratch->places, agree, NULL, &scratch->err) == 0 &&
           store_create(&scratch->places, name, &claim, &scratch->err) == 0 &&
           file_create(claim.live, "mine", 0600, "", 0) == 0 && usleep(100) == 0 &&
           faccessat(claim.live, "mine", F_OK, 0) == 0 &&
           store_finish(&scratch->places, &claim, &scratch->err) == 0)
        __atomic_add_fetch(rounds, 1, __ATOMIC_RELAXED);
    fprintf(stderr, "%s\n", scratch->err.text);
    _exit(1);
}

static void kills_at_any_moment_leave_nothing(void **state)
{
    struct scratch *scratch = *state;
    unsigned *rounds =
        mmap(NULL, sizeof(*rounds), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pids[8] = {0};
    unsigned seed = 1;
    int survivors = 0;

    for (size_t round = 0; round < 300 + ARRAY_SIZE(pids); round++) {
        pid_t *pid = &pids[round % ARRAY_SIZE(pids)];
        usleep(below(&seed, 2000));
        if (*pid > 0 && (kill(*pid, SIGKILL) < 0 || exit_code_of(*pid) != -SIGKILL))
            survivors++;
        *pid = round < 300 ? fork() : -1;
        if (*pid == 0)
            churn(scratch, rounds);
    }
    assert_int_equal(survivors, 0);
    assert_true(*rounds > 0);
    assert_int_equal(store_each_crashed(&scratch->places, agree, NULL, &scratch->err), 0);
    assert_int_equal(scratch_count(scratch, "run/locks"), 0);
    assert_int_equal(scratch_count(scratch, "run/sessions"), 0);
    assert_int_equal(scratch_count(scratch, "lib/sessions"), 0);
    assert_int_equal(scratch_count(scratch, "lib/names"), 0);
}

static void a_chosen_id_outwaits_a_recoverer_that_came_first(void **state)
{
    struct scratch *scratch = *state;
    struct claim claim;
    char id[SESSION_ID_SIZE];

    crash_session(scratch, NULL, id);

    const pid_t recoverer = fork();
    if (recoverer == 0) {
        usleep(50000);
        _exit(store_each_crashed(&scratch->places, agree, NULL, &scratch->err) < 0);
    }
    assert_int_equal(store_create_as(&scratch->places, id, NULL, &claim, &scratch->err), 0);
    assert_int_equal(exit_code_of(recoverer), 0);
    assert_string_equal(claim.id, id);
    store_release(&claim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(asking_about_its_own_session_keeps_the_lock),
        scratch_test(a_name_finds_the_newest_that_is_left),
        scratch_test(a_prefix_must_be_unique),
        scratch_test(odd_names_are_refused),
        scratch_test(a_failed_recovery_is_tried_again),
        scratch_test(one_of_many_gets_a_name),
        scratch_test(each_crash_is_recovered_once_and_all_wait_for_it),
        scratch_test(a_chosen_id_outwaits_a_recoverer_that_came_first),
        scratch_test(kills_at_any_moment_leave_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
