#include "scratch.h"

#include "audit/verify_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SESSION "3f9c1e0a77b2"
#define OTHER   "aaaaaaaaaaaa"

enum {
    LINES = 12,
    SEAL_EVERY = 5,
    ROUNDS = 400,
};

/* A record of `session`, or with NULL a ledger. Its writer crashes before line `crash`. */
static void write_stream(struct scratch *scratch, const char *session, unsigned crash,
                         struct strings *lines)
{
    struct chain chain = {0};

    for (unsigned seq = 1; seq <= LINES; seq++) {
        cleanup(buffer_free) struct buffer line = {0};
        const bool sealed = !session || seq == LINES || seq % SEAL_EVERY == 0;

        if (seq == crash)
            chain_resume(&chain, lines->items[seq - 2], strlen(lines->items[seq - 2]));
        buffer_printf(&line, "{\"v\":1,\"seq\":%u,", seq);
        if (session)
            buffer_printf(&line, "\"session\":\"%s\",", session);
        buffer_printf(&line, "\"type\":\"%s\",\"port\":%u}\n",
                      !session       ? "sign"
                      : seq == LINES ? "session.end"
                      : sealed       ? "seal"
                                     : "connect",
                      443 + crash);
        assert_int_equal(sealed ? chain_seal(&chain, scratch->lib, &line, 0, &scratch->err)
                                : chain_add(&chain, &line, 0),
                         0);
        strings_add(lines, line.data);
    }
}

struct outcome {
    struct verify last;
    uint64_t findings;
    unsigned streams;
};

static void keep(void *context, const struct verify *verify)
{
    struct outcome *outcome = context;

    outcome->last = *verify;
    outcome->findings += verify->finding_count;
    outcome->streams++;
}

static struct outcome check(struct scratch *scratch, const struct buffer *text,
                            const struct verify_shipped *shipped)
{
    cleanup(strings_free) struct strings keys = {0};
    cleanup_close int fd = memfd_create("stream", MFD_CLOEXEC);
    struct outcome outcome = {0};
    const struct verify_job job = {&keys, shipped, .report = keep, .context = &outcome};

    assert_int_equal(seal_host_keys(scratch->lib, &keys, &scratch->err), 0);
    assert_int_equal(pwrite(fd, buffer_text(text), text->size, 0), text->size);
    outcome.findings += verify_file(&job, fd, &scratch->err) == -EINVAL;
    return outcome;
}

/* `order` names lines from 'a'. A capital is that line of `others`. */
static void arrange(struct buffer *out, const char *order, const struct strings *lines,
                    const struct strings *others)
{
    for (; *order; order++)
        buffer_puts(out, *order >= 'a' ? lines->items[*order - 'a'] : others->items[*order - 'A']);
}

static void assert_only(const struct outcome *outcome, const char *what, uint64_t first,
                        uint64_t last)
{
    assert_int_equal(outcome->findings, 1);
    assert_string_equal(outcome->last.findings[0].what, what);
    assert_int_equal(outcome->last.findings[0].first, first);
    assert_int_equal(outcome->last.findings[0].last, last);
}

static void each_change_is_named_with_its_line(void **state)
{
    static const struct {
        const char *order, *what;
        uint64_t first, last;
    } cases[] = {
        {"abdefghijkl", "removed", 3, 3},    {"defghijkl", "removed", 1, 3},
        {"abcdefghijl", "removed", 11, 11},  {"abdcefghijkl", "reordered", 4, 4},
        {"abdefghcijkl", "reordered", 3, 3}, {"abhcdefgijkl", "reordered", 8, 8},
        {"abccdefghijkl", "inserted", 4, 4}, {"abcdefghijklc", "inserted", 13, 13},
        {"abCdefghijkl", "foreign", 3, 3},   {"abGcdefghijkl", "foreign", 3, 3},
        {"abcdefghij", "cut-off", 11, 11},
    };
    cleanup(strings_free) struct strings lines = {0};
    cleanup(strings_free) struct strings others = {0};

    write_stream(*state, SESSION, 0, &lines);
    write_stream(*state, OTHER, 0, &others);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(buffer_free) struct buffer text = {0};
        arrange(&text, cases[i].order, &lines, &others);
        const struct outcome outcome = check(*state, &text, NULL);
        assert_only(&outcome, cases[i].what, cases[i].first, cases[i].last);
    }

    cleanup(buffer_free) struct buffer both = {0};
    arrange(&both, "abAcBCDdefghijklEFGHIJKL", &lines, &others);
    const struct outcome outcome = check(*state, &both, NULL);
    assert_int_equal(outcome.findings, 0);
    assert_int_equal(outcome.streams, 2);
}

/* What anyone can do without the key. */
static void hash_again(struct buffer *text)
{
    char hash[CHAIN_HASH_LENGTH + 1] = "";

    for (char *line = text->data, *end; (end = strchr(line, '\n')); line = end + 1) {
        const struct chain_link link = chain_parse(line, (size_t)(end + 1 - line));
        if (!link.hash)
            continue;
        chain_hash(hash, line, link.hashed, hash);
        memcpy(line + (link.hash - line), hash, CHAIN_HASH_LENGTH);
    }
}

static void an_edit_is_placed_even_when_hashed_again(void **state)
{
    cleanup(strings_free) struct strings lines = {0};
    cleanup(buffer_free) struct buffer text = {0};

    write_stream(*state, SESSION, 0, &lines);
    *strstr(lines.items[6], "443") = '5';
    arrange(&text, "abcdefghijkl", &lines, &lines);
    struct outcome outcome = check(*state, &text, NULL);
    assert_only(&outcome, "edited", 7, 7);

    hash_again(&text);
    outcome = check(*state, &text, NULL);
    assert_only(&outcome, "rewritten", 6, LINES);
}

static void alter(unsigned *seed, const struct strings *lines, struct buffer *out)
{
    char order[LINES + 2] = "abcdefghijkl";
    const unsigned how = below(seed, 7), a = below(seed, LINES), b = below(seed, LINES);
    const char moved = order[a];

    if (how <= 1)
        memmove(order + a, order + a + 1, LINES - a);
    if (how == 1 || how == 2) {
        memmove(order + b + 1, order + b, strlen(order + b) + 1);
        order[b] = moved;
    }
    arrange(out, order, lines, lines);

    const unsigned at = below(seed, (unsigned)out->size);
    if (how == 3)
        out->data[at] = (char)(out->data[at] ^ (1 << below(seed, 8)));
    else if (how == 4)
        out->data[at] = (char)(' ' + below(seed, 95));
    else if (how == 5)
        memmove(out->data + at, out->data + at + 1, out->size-- - at);
    else if (how == 6)
        out->data[out->size = at] = '\0';
    if (below(seed, 2))
        hash_again(out);
}

static void alter_at_random(struct scratch *scratch, const char *session)
{
    cleanup(verify_shipped_free) struct verify_shipped shipped = {0};
    cleanup(strings_free) struct strings lines = {0};
    cleanup(buffer_free) struct buffer whole = {0};
    unsigned seed = 7, altered = 0;

    write_stream(scratch, session, 0, &lines);
    arrange(&whole, "abcdefghijkl", &lines, &lines);
    for (unsigned round = 0; round < ROUNDS; round++) {
        cleanup(buffer_free) struct buffer text = {0};

        alter(&seed, &lines, &text);
        const bool prefix = text.size <= whole.size && !memcmp(text.data, whole.data, text.size);
        const bool same = prefix && text.size == whole.size;
        /* A ledger has no end, so only a shipped seal shows that its last entries are gone. */
        if (!session && !shipped.count)
            verify_shipped_add(&shipped, lines.items[LINES - 1], strlen(lines.items[LINES - 1]));
        if ((check(scratch, &text, !session && prefix ? &shipped : NULL).findings == 0) != same)
            fail_msg("round %u:\n%s", round, text.data);
        altered += !same;
    }
    assert_true(altered > ROUNDS * 3 / 4);
}

static void any_change_to_a_record_is_noticed(void **state)
{
    alter_at_random(*state, SESSION);
}

static void any_change_to_a_ledger_is_noticed(void **state)
{
    alter_at_random(*state, NULL);
}

static void lines_sealed_after_a_crash_are_named(void **state)
{
    cleanup(strings_free) struct strings lines = {0};
    cleanup(buffer_free) struct buffer text = {0};

    write_stream(*state, SESSION, 9, &lines);
    arrange(&text, "abcdefghijkl", &lines, &lines);
    const struct outcome outcome = check(*state, &text, NULL);
    assert_int_equal(outcome.findings, 0);
    assert_int_equal(outcome.last.late_first, 6);
    assert_int_equal(outcome.last.late_last, 10);
}

static void shipped_seals_answer_whoever_has_the_key(void **state)
{
    cleanup(verify_shipped_free) struct verify_shipped shipped = {0};
    cleanup(strings_free) struct strings lines = {0};
    cleanup(strings_free) struct strings forged = {0};
    cleanup(buffer_free) struct buffer text = {0};

    write_stream(*state, SESSION, 0, &lines);
    write_stream(*state, SESSION, LINES + 1, &forged);
    assert_int_equal(verify_shipped_add(&shipped, lines.items[4], strlen(lines.items[4])), 0);
    arrange(&text, "abcdefghijkl", &forged, &forged);
    assert_int_equal(check(*state, &text, NULL).findings, 0);

    const struct outcome outcome = check(*state, &text, &shipped);
    assert_only(&outcome, "contradicted", 1, 5);
}

static void racing_starts_make_one_key(void **state)
{
    cleanup(strings_free) struct strings keys = {0};
    struct scratch *scratch = *state;
    struct stat file;
    int status;

    for (int i = 0; i < 8; i++)
        if (fork() == 0)
            _exit(seal_prepare(scratch->lib, &scratch->err) < 0);
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
    assert_int_equal(seal_host_keys(scratch->lib, &keys, &scratch->err), 0);
    assert_int_equal(keys.count, 1);
    assert_int_equal(fstatat(scratch->fd, "lib/" SEAL_KEY_FILE, &file, 0), 0);
    assert_int_equal(file.st_mode & 0777, 0600);

    assert_int_equal(fchmodat(scratch->fd, "lib/" SEAL_KEY_FILE, 0644, 0), 0);
    assert_int_equal(seal_prepare(scratch->lib, &scratch->err), -EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_change_is_named_with_its_line),
        scratch_test(an_edit_is_placed_even_when_hashed_again),
        scratch_test(any_change_to_a_record_is_noticed),
        scratch_test(any_change_to_a_ledger_is_noticed),
        scratch_test(lines_sealed_after_a_crash_are_named),
        scratch_test(shipped_seals_answer_whoever_has_the_key),
        scratch_test(racing_starts_make_one_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
