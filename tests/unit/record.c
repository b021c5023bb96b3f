#include "audit/record.h"
#include "audit/describe.h"
#include "audit/line.h"
#include "audit/reader.h"
#include "base/clock.h"
#include "base/text.h"
#include "scratch.h"

#include <signal.h>
#include <sys/resource.h>

#define FIXTURE "tests/fixtures/record-v1"
#define SESSION "3f9c1e0a77b2"

static const struct event denial = {
    .type = EVENT_DNS, .verdict = VERDICT_DENY, .reason = REASON_UNDECLARED, .host = "a.test"};
static const struct record_settings unsealed = {0};
static const struct record_end crash = {.status = -1, .reason = "crash"};

static struct record *create(struct scratch *scratch, int copy)
{
    struct record *record = NULL;

    assert_int_equal(record_create(scratch->fd, SESSION, copy,
                                   &(struct record_start){.policy = "p"}, &record, &scratch->err),
                     0);
    return record;
}

static int collect(void *lines, const struct reader_line *line, struct error *err)
{
    (void)err;
    assert_non_null(line->object);
    assert_int_equal(json_integer_value(json_object_get(line->object, "seq")),
                     json_array_size(lines) + 1);
    return json_array_append(lines, line->object);
}

/* Every line must be sound, and in sequence. */
static json_t *read_back(int directory)
{
    json_t *lines = json_array();
    struct error err;
    off_t offset = 0;

    assert_int_equal(reader_each(directory, &offset, collect, lines, &err), 0);
    return lines;
}

static json_t *last_of(const json_t *lines)
{
    return json_array_get(lines, json_array_size(lines) - 1);
}

static size_t count_lines(const struct buffer *text)
{
    size_t count = 0;

    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

static void writes_what_the_fixture_holds(void **state)
{
    struct scratch *scratch = *state;
    cleanup_close int fixture = open(FIXTURE, O_RDONLY | O_CLOEXEC);
    cleanup(json_decrefp) json_t *expected = read_back(fixture);
    cleanup(strings_free) struct strings argv = {0};
    cleanup(strings_free) struct strings labels = {0};
    cleanup(record_freep) struct record *record = NULL;
    const uint64_t ten = UINT64_C(1767607200) * NS_PER_SECOND;
    struct address peer, warehouse;

    assert_int_equal(strings_add(&argv, "python3") | strings_add(&argv, "the report.py") |
                         strings_add(&labels, "team=data") |
                         address_parse("2001:db8:bad::9", &peer) |
                         address_parse("10.20.0.5", &warehouse),
                     0);
    const struct record_start start = {
        .name = "report",
        .policy = "data-analysis",
        .policy_sha256 = line_text(json_array_get(expected, 0), "policy_sha256"),
        .engine = "landlock",
        .user = "analyst",
        .uid = 1000,
        .command = argv.items,
        .labels = &labels,
        .workspace = "/srv/task",
    };
    const struct event events[] = {
        {EVENT_CREDENTIAL, ten + NS_PER_MS, .name = "warehouse", .action = "issue",
         .expires = ten + 600 * NS_PER_SECOND},
        {EVENT_EXEC, ten + 2 * NS_PER_MS, VERDICT_ALLOW, .rule = "python3", .pid = 4242,
         .path = "/usr/bin/python3.11", .argv = &argv},
        {EVENT_DNS, ten + 100 * NS_PER_MS, VERDICT_ALLOW, .rule = "warehouse.internal:5432",
         .host = "warehouse.internal", .query = "A", .addresses = &warehouse, .address_count = 1},
        {EVENT_CONNECT, ten + 123456789, VERDICT_DENY, REASON_UNDECLARED, .pid = 4242,
         .program = "/usr/bin/python3.11", .protocol = "tcp", .address = &peer, .port = 443,
         .count = 3},
        {EVENT_LOST, ten + 200 * NS_PER_MS, .count = 7},
    };
    assert_int_equal(record_create(scratch->fd, SESSION, -1, &start, &record, &scratch->err), 0);
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        assert_int_equal(record_add(record, &events[i], &scratch->err), 0);
    assert_int_equal(record_finish(record, &(struct record_end){.reason = "exit"}, &scratch->err),
                     0);

    cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
    assert_string_equal(line_text(json_array_get(lines, 0), "mode"), "enforce");
    json_object_del(json_array_get(lines, 0), "mode"); /* newer than the fixture */
    for (size_t i = 0; i < json_array_size(lines); i++)
        assert_int_equal(json_object_del(json_array_get(lines, i), "hash"), 0);
    json_t *const both[] = {lines, expected};
    for (size_t i = 0; i < ARRAY_SIZE(both); i++)
        assert_int_equal(json_object_del(json_array_get(both[i], 0), "node") |
                             json_object_del(json_array_get(both[i], 0), "time") |
                             json_object_del(last_of(both[i]), "time"),
                         0);
    assert_true(json_equal(lines, expected));
}

static void any_bytes_make_one_line_of_json_and_of_text(void **state)
{
    enum {
        EVENTS = 2000
    };
    struct scratch *scratch = *state;
    cleanup(record_freep) struct record *record = create(scratch, -1);
    cleanup(buffer_free) struct buffer raw = {0};
    unsigned seed = 2;
    char text[40];

    for (size_t i = 0; i < EVENTS; i++) {
        awkward_text(&seed, text, sizeof(text));
        const struct event event = {EVENT_EXEC, .path = text, .program = text, .rule = text};
        assert_int_equal(record_add(record, &event, &scratch->err), 0);
    }
    assert_int_equal(record_flush(record, &scratch->err), 0);
    assert_int_equal(file_read(scratch->fd, RECORD_FILE, SIZE_MAX, &raw), 0);
    for (size_t i = 0; i < raw.size; i++)
        assert_true(raw.data[i] == '\n' || (raw.data[i] >= ' ' && !(raw.data[i] & 0x80)));

    cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
    assert_int_equal(json_array_size(lines), EVENTS + 1);
    seed = 2;
    for (size_t i = 1; i <= EVENTS; i++) {
        cleanup(buffer_free) struct buffer path = {0};
        cleanup(buffer_free) struct buffer shown = {0};
        cleanup(buffer_free) struct buffer printable = {0};

        text_add_utf8(&path, awkward_text(&seed, text, sizeof(text)));
        assert_string_equal(line_text(json_array_get(lines, i), "path"), path.data);
        describe_line(&shown, json_array_get(lines, i));
        shown.data[shown.size - 1] = '\0';
        text_add_printable(&printable, shown.data);
        assert_string_equal(shown.data, printable.data);
    }
}

static void resumes_after_a_cut_at_any_byte(void **state)
{
    struct scratch *scratch = *state;
    cleanup(buffer_free) struct buffer whole = {0};

    assert_int_equal(file_read(AT_FDCWD, FIXTURE "/" RECORD_FILE, SIZE_MAX, &whole), 0);
    for (size_t size = 0; size <= whole.size; size++) {
        cleanup(record_freep) struct record *record = NULL;
        const size_t kept = count_lines(&(struct buffer){.data = whole.data, .size = size});
        const bool torn = size > 0 && whole.data[size - 1] != '\n';

        unlinkat(scratch->fd, RECORD_FILE, 0);
        assert_int_equal(file_create(scratch->fd, RECORD_FILE, 0600, whole.data, size), 0);
        const int rc = record_resume(scratch->fd, SESSION, &unsealed, &record, &scratch->err);
        assert_int_equal(rc, kept == 0 ? -ENOENT : size == whole.size ? -EALREADY : 0);
        if (rc < 0)
            continue;
        assert_int_equal(record_add(record, &denial, &scratch->err), 0);
        assert_int_equal(record_finish(record, &crash, &scratch->err), 0);

        cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
        int connects, lookups, lost;
        assert_int_equal(json_array_size(lines), kept + torn + 2);
        assert_null(json_object_get(last_of(lines), "status"));
        assert_int_equal(json_unpack(last_of(lines), "{s{s{si} s{si} si}}", "totals", "connect",
                                     "deny", &connects, "dns", "deny", &lookups, "lost", &lost),
                         0);
        assert_int_equal(connects, kept >= 5 ? 3 : 0);
        assert_int_equal(lookups, 1);
        assert_int_equal(lost, (kept >= 6 ? 7 : 0) + torn);
    }
}

static void the_ends_are_found_past_long_and_unfinished_lines(void **state)
{
    struct scratch *scratch = *state;
    cleanup(record_freep) struct record *record = create(scratch, -1);
    cleanup(json_decrefp) json_t *first = NULL;
    cleanup(json_decrefp) json_t *last = NULL;
    cleanup_close int fd = openat(scratch->fd, RECORD_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
    char path[20000] = "";

    memset(path, 'x', sizeof(path) - 1);
    assert_int_equal(record_add(record, &(struct event){EVENT_EXEC, .path = path}, &scratch->err),
                     0);
    assert_int_equal(record_flush(record, &scratch->err), 0);
    assert_int_equal(file_write_all(fd, path, 5000), 0);
    assert_int_equal(reader_ends(scratch->fd, &first, &last, &scratch->err), 0);
    assert_true(line_is(first, "session.start"));
    assert_string_equal(line_text(last, "path"), path);
}

static void a_later_version_is_refused(void **state)
{
    struct scratch *scratch = *state;
    struct record *record = NULL;

    assert_int_equal(file_create(scratch->fd, RECORD_FILE, 0600, "{\"v\":2}\n", 8), 0);
    assert_int_equal(record_resume(scratch->fd, SESSION, &unsealed, &record, &scratch->err),
                     -ENOTSUP);
    assert_has(scratch->err.text, "newer cordon");
}

static void a_failed_write_is_an_error_and_tears_nothing(void **state)
{
    struct scratch *scratch = *state;
    cleanup(record_freep) struct record *record = create(scratch, -1);
    struct rlimit limit;

    for (int i = 0; i < 20; i++)
        assert_int_equal(record_add(record, &denial, &scratch->err), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max}), 0);
    const int rc = record_flush(record, &scratch->err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(rc, -EFBIG);
    assert_int_equal(record_finish(record, &crash, &scratch->err), 0);

    cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
    assert_int_equal(json_array_size(lines), 22);
}

/* Returns how many lines the copy lost of `count` events, a start and an end. */
static uint64_t flood(struct scratch *scratch, int copy, size_t count)
{
    cleanup(record_freep) struct record *record = create(scratch, copy);

    for (size_t i = 0; i < count; i++)
        assert_int_equal(record_add(record, &denial, &scratch->err), 0);
    assert_int_equal(record_finish(record, &crash, &scratch->err), 0);

    cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
    assert_int_equal(json_array_size(lines), count + 2);
    assert_int_equal(unlinkat(scratch->fd, RECORD_FILE, 0), 0);
    return record_copy_lost(record);
}

static void a_stalled_closed_or_full_copy_costs_only_its_own_lines(void **state)
{
    struct scratch *scratch = *state;
    cleanup(buffer_free) struct buffer copied = {0};
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    const uint64_t lost = flood(scratch, ends[1], 10000);
    assert_int_equal(file_read_fd(ends[0], SIZE_MAX, &copied), 0);
    close(ends[0]);
    assert_true(lost > 0);
    assert_int_equal(count_lines(&copied) + lost, 10002);
    assert_int_equal(copied.data[copied.size - 1], '\n');

    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_int_equal(flood(scratch, ends[1], 10), 12);
    assert_int_equal(flood(scratch, open("/dev/full", O_WRONLY | O_CLOEXEC), 10), 12);
}

static void a_slow_copy_catches_up_through_the_loop(void **state)
{
    struct scratch *scratch = *state;
    cleanup(loop_close) struct loop loop;
    cleanup(buffer_free) struct buffer copied = {0};
    cleanup(buffer_free) struct buffer recorded = {0};
    int ends[2];

    assert_int_equal(loop_open(&loop, &scratch->err), 0);
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    cleanup(record_freep) struct record *record = create(scratch, ends[1]);
    record_use_loop(record, &loop);
    for (size_t i = 0; i < 3000; i++)
        assert_int_equal(record_add(record, &denial, &scratch->err), 0);
    assert_int_equal(record_flush(record, &scratch->err), 0);
    assert_int_equal(file_read(scratch->fd, RECORD_FILE, SIZE_MAX, &recorded), 0);
    while (file_read_fd(ends[0], SIZE_MAX, &copied) == -EAGAIN && copied.size < recorded.size)
        assert_int_equal(loop_turn(&loop, &scratch->err), 0);
    close(ends[0]);
    assert_string_equal(copied.data, recorded.data);
}

static void a_container_keeps_its_identity_and_totals_when_resumed(void **state)
{
    struct scratch *scratch = *state;
    const struct record_container container = {
        .cgroup = "/pods/1", .id = "c0ffee", .image = "a\"\n\xff", .pod = "agent-0"};
    const struct record_start start = {.audit = true, .container = &container};
    cleanup(record_freep) struct record *record = NULL;
    struct event unenforced = denial;
    struct error *err = &scratch->err;

    unenforced.unenforced = true;
    assert_int_equal(record_create(scratch->fd, SESSION, -1, &start, &record, err), 0);
    assert_int_equal(record_add(record, &unenforced, err) ?: record_flush(record, err), 0);
    record_freep(&record);
    assert_int_equal(record_resume(scratch->fd, SESSION, &unsealed, &record, err), 0);
    assert_int_equal(record_note_resumed(record, NULL, err), 0);
    assert_int_equal(record_add(record, &denial, err) ?: record_finish(record, &crash, err), 0);

    cleanup(json_decrefp) json_t *lines = read_back(scratch->fd);
    assert_int_equal(json_array_size(lines), 5);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        assert_string_not_equal(line_text(line, "node"), "");
        assert_string_equal(line_text(line, "container"), "c0ffee");
        assert_string_equal(line_text(line, "image"), "a\"\n\\xff");
        assert_string_equal(line_text(line, "pod"), "agent-0");
        assert_null(json_object_get(line, "namespace"));
        assert_int_equal(line_is_unenforced(line), i == 1);
        assert_int_equal(line_is(line, "session.resume"), i == 2);
    }

    const json_t *dns = json_object_get(json_object_get(last_of(lines), "totals"), "dns");
    assert_int_equal(json_integer_value(json_object_get(dns, "deny")), 2);
    assert_int_equal(json_integer_value(json_object_get(dns, "unenforced")), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(writes_what_the_fixture_holds),
        scratch_test(any_bytes_make_one_line_of_json_and_of_text),
        scratch_test(resumes_after_a_cut_at_any_byte),
        scratch_test(the_ends_are_found_past_long_and_unfinished_lines),
        scratch_test(a_container_keeps_its_identity_and_totals_when_resumed),
        scratch_test(a_later_version_is_refused),
        scratch_test(a_failed_write_is_an_error_and_tears_nothing),
        scratch_test(a_stalled_closed_or_full_copy_costs_only_its_own_lines),
        scratch_test(a_slow_copy_catches_up_through_the_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
