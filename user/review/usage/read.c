/* Anyone may have written a gathered directory. No link in it is followed, only regular files are
 * opened, and nothing below a record is entered: that is where a session's own files are kept. */
#include "review/usage/read.h"

#include "audit/line.h"
#include "audit/parts.h"
#include "audit/reader.h"
#include "audit/verify_file.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/timestamp.h"
#include "base/tree.h"
#include "ledger/ledger.h"
#include "store/catalog.h"
#include "store/store.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    DEPTH_MAX = 64,
    KEYS_MAX = 16384,
    KEY_FILE_BYTES_MAX = 1 << 20,
};

/* Keys are read first, since the walk may meet a record before its key. */
enum pass {
    PASS_KEYS,
    PASS_RECORDS,
};

static void add_failure(struct quarter_reading *reading, const char *session, const char *message)
{
    ranking_add(&reading->failures, 1,
                RANKING_CELLS("source", reading->source, "session", session, "message", message));
}

static void take_line(void *context, const json_t *object)
{
    const struct quarter_reading *reading = context;

    quarter_tally_add(reading->tally, object);
}

static void take_verdict(void *context, const struct verify *verify)
{
    struct quarter_reading *reading = context;
    const struct verify_finding *finding = &verify->findings[0];

    if (verify->kind && strcmp(verify->kind->name, "ledger") == 0) {
        reading->ledgers++;
        reading->ledger_failed |= verify->finding_count > 0;
    } else {
        reading->records += quarter_tally_is_first_copy(reading->tally, verify->name);
    }
    if (verify->finding_count && finding->fault == VERIFY_UNKNOWN_KEY)
        add_failure(reading, verify->name,
                    "sealed with an unknown key: a forger's, or that of a machine whose `cordon "
                    "verify --print-key` should be saved among the records as NAME.pub");
    else if (verify->finding_count)
        add_failure(reading, verify->name, finding->text);
}

static void read_stream(struct quarter_reading *reading, int fd, const char *session, bool open)
{
    const struct verify_job job = {
        .keys = &reading->keys,
        .session = session,
        .open = open,
        .report = take_verdict,
        .line = take_line,
        .context = reading,
    };
    struct error why;

    if (verify_file(&job, fd, &why) < 0)
        add_failure(reading, session ?: "", why.text);
}

static int by_name(const void *first, const void *second)
{
    return strverscmp(*(char *const *)first, *(char *const *)second);
}

static void sort(struct strings *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof(*names->items), by_name);
}

static bool is_outside_period(int directory, const struct quarter_options *options)
{
    cleanup(json_decrefp) json_t *first = NULL;
    cleanup(json_decrefp) json_t *last = NULL;
    struct error ignored;
    uint64_t began, ended;

    if (reader_ends(directory, &first, &last, &ignored) < 0 ||
        timestamp_parse(line_text(first, "time"), &began) < 0 ||
        timestamp_parse(line_text(last, "time"), &ended) < 0)
        return false;
    return (options->until && began >= options->until) ||
           (began < options->since && ended < options->since);
}

static void read_own_session(struct quarter_reading *reading, const struct places *places,
                             const char *id)
{
    struct error why;
    cleanup_close int live = catalog_open_live(places, id, &why);
    cleanup_close int kept = store_open_kept(places, id, &why);

    reading->source = id;
    if (kept < 0 && kept != -ENOENT)
        add_failure(reading, id, why.text);
    else if (kept >= 0 && !is_outside_period(kept, reading->tally->options))
        read_stream(reading, kept, id, live >= 0 || store_is_live(places, id));
}

static int read_host(struct quarter_reading *reading, const struct places *places,
                     struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = store_list(places, true, &ids, err);

    sort(&ids);
    for (size_t i = 0; rc == 0 && i < ids.count; i++)
        read_own_session(reading, places, ids.items[i]);
    return rc;
}

static void read_own_ledger(struct quarter_reading *reading, const struct places *places)
{
    cleanup(ledger_release) struct ledger_view ledger = LEDGER_VIEW_NONE;
    struct error why;

    reading->source = "ledger";
    if (ledger_load(places, &ledger, &why) < 0) {
        reading->ledger_failed = true;
        add_failure(reading, "", why.text);
    }
    reading->ledgers += json_array_size(ledger.entries) > 0;
}

static void skip(struct quarter_reading *reading, enum pass pass, const char *why)
{
    if (pass == PASS_RECORDS)
        ranking_add(&reading->skipped, 1, RANKING_CELLS("source", reading->source, "message", why));
}

static void read_keys(struct quarter_reading *reading, int fd)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct error why;
    const int rc = file_read_fd(fd, KEY_FILE_BYTES_MAX, &text);

    if (rc < 0)
        error_code(&why, rc, "cannot read the key");
    else if (reading->keys.count >= KEYS_MAX)
        error_set(&why, E2BIG, "more than %d keys, which is the limit", KEYS_MAX);
    else if (seal_parse_keys(reading->source, &text, &reading->keys, &why) == 0)
        return;
    skip(reading, PASS_RECORDS, why.text);
}

/* A saved record may have any name. One that is named like a record must be one. */
static bool is_record(int fd, const char *name)
{
    char start[64] = "";

    if (strstr(name, ".jsonl"))
        return true;

    cleanup_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    gzFile file = copy < 0 ? NULL : gzdopen(copy, "r");
    if (!file)
        return true;
    take_fd(&copy);
    gzread(file, start, sizeof(start) - 1);
    gzclose(file);
    return lseek(fd, 0, SEEK_SET) < 0 || (strstr(start, "{\"v\":") && strstr(start, "\"seq\":"));
}

static mode_t type_of(int directory, const char *name)
{
    struct stat status;

    /* Opening it as a file then gives the reason. */
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return S_IFREG;
    return status.st_mode & S_IFMT;
}

static void read_file(struct quarter_reading *reading, enum pass pass, int directory,
                      const char *name)
{
    const bool key = fnmatch("*.pub", name, 0) == 0;

    if (key != (pass == PASS_KEYS))
        return;

    cleanup_close int fd =
        file_open(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        add_failure(reading, "", strerror(-fd));
    else if (key)
        read_keys(reading, fd);
    else if (is_record(fd, name))
        read_stream(reading, fd, NULL, false);
    else
        skip(reading, pass, "not a record; save one with `cordon events --format json`");
}

static bool is_part(const char *name)
{
    return fnmatch("record.*jsonl*", name, 0) == 0;
}

static void read_parts(struct quarter_reading *reading, int directory, const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        if (type_of(directory, names->items[i]) != S_IFREG &&
            fnmatch("*.json*", names->items[i], 0) == 0) {
            add_failure(reading, "", "a part of the record is not a regular file");
            return;
        }
    }
    read_stream(reading, directory, NULL, false);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it */
static void walk(struct quarter_reading *reading, enum pass pass, int parent, const char *name,
                 unsigned depth)
{
    cleanup_close int directory =
        file_open(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    cleanup(strings_free) struct strings names = {0};
    const char *const path = reading->source;
    struct parts parts = {0};
    const int rc = directory < 0
                       ? directory
                       : (tree_list(directory, ".", &names) ?: parts_survey(directory, 0, &parts));

    if (rc < 0 || depth > DEPTH_MAX) {
        if (pass == PASS_RECORDS)
            add_failure(reading, "", rc < 0 ? strerror(-rc) : "more than 64 directories deep");
        return;
    }
    sort(&names);
    if (parts.last.end && pass == PASS_RECORDS)
        read_parts(reading, directory, &names);

    const bool has_record = parts.last.end || strings_contain(&names, RECORD_FILE);
    for (size_t i = 0; i < names.count; i++) {
        const char *entry = names.items[i];
        const mode_t type = type_of(directory, entry);
        char below[PATH_MAX];

        if (is_part(entry) ? parts.last.end > 0 : has_record && store_is_id(name))
            continue;
        reading->source = path_format(below, "%s/%s", path, entry) < 0 ? entry : below;
        if (type == S_IFREG)
            read_file(reading, pass, directory, entry);
        else if (type != S_IFDIR)
            skip(reading, pass, "a link or a special file");
        else if (has_record)
            skip(reading, pass, "a directory beside record.jsonl may hold a session's own files");
        else
            walk(reading, pass, directory, entry, depth + 1);
        reading->source = path;
    }
}

static int read_gathered(struct quarter_reading *reading, const struct request *request,
                         const char *path, struct error *err)
{
    cleanup_close int top = request_open(request, path, O_RDONLY | O_DIRECTORY, 0, err);
    const int rc = top < 0 ? top : caller_enter(&request->caller, err);

    if (rc < 0)
        return error_wrap(err, rc, "--records");
    reading->source = path;
    walk(reading, PASS_KEYS, top, ".", 0);
    walk(reading, PASS_RECORDS, top, ".", 0);
    caller_leave(&request->caller);
    return 0;
}

int quarter_read(struct quarter_reading *reading, const struct request *request, struct error *err)
{
    const char *gathered = reading->tally->options->records;
    const int rc = seal_host_keys(request->places.lib, &reading->keys, err);

    if (rc < 0)
        return rc;
    read_own_ledger(reading, &request->places);
    return gathered ? read_gathered(reading, request, gathered, err)
                    : read_host(reading, &request->places, err);
}

void quarter_read_free(struct quarter_reading *reading)
{
    strings_free(&reading->keys);
    ranking_free(&reading->failures);
    ranking_free(&reading->skipped);
}
