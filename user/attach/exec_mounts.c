#include "attach/exec_mounts.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "protocol/ask.h"
#include "walls/injected.h"
#include "walls/mount_table.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LIST_BYTES_MAX = 64 << 20,
    PAUSE_MS = 5, /* a runtime makes a dozen mounts in a row */
    RETRY_MS = 200,
    PIVOT_TRIES = 15, /* RETRY_MS apart */
};

/* The kernel starts no file of these, whatever the mount's flags. */
static const char *const barren_types[] = {"proc",   "sysfs",  "cgroup", "cgroup2",
                                           "mqueue", "devpts", "nsfs"};

static bool can_hold_programs(const struct mount_row *row)
{
    for (size_t i = 0; i < ARRAY_SIZE(barren_types); i++)
        if (strcmp(row->type, barren_types[i]) == 0)
            return false;
    return !row->noexec;
}

static const struct mount_row *parent_of(const struct mount_table *table,
                                         const struct mount_row *row)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].id == row->parent && &table->rows[i] != row)
            return &table->rows[i];
    return NULL;
}

/* Whether a mount other than its ancestors lies on the way to it. */
static bool is_hidden(const struct mount_table *table, const struct mount_row *row)
{
    size_t on_the_way = 0;
    size_t lineage = 0;

    for (size_t i = 0; i < table->count; i++)
        on_the_way += path_is_within(row->point, table->rows[i].point);
    for (; row && lineage < table->count; row = parent_of(table, row))
        lineage++;
    return on_the_way > lineage;
}

/* A runtime's pivot_root() leaves the old root on top of the new one, until it unmounts it. */
static bool has_covered_root(const struct mount_table *table)
{
    size_t roots = 0;

    for (size_t i = 0; i < table->count; i++)
        roots += strcmp(table->rows[i].point, "/") == 0;
    return roots > 1;
}

/* `results` gets an int32_t for each mount that can hold programs. */
static int ask_for_marks(int gate, const struct mount_table *table, struct buffer *results,
                         struct error *err)
{
    cleanup(buffer_free) struct buffer ids = {0};
    cleanup(strings_free) struct strings points = {0};

    for (size_t i = 0; i < table->count; i++) {
        const uint64_t id = table->rows[i].id;

        if (!can_hold_programs(&table->rows[i]))
            continue;
        buffer_add(&ids, &id, sizeof(id));
        if (ids.failed || strings_add(&points, table->rows[i].point) < 0)
            return error_memory(err);
    }
    return monitor_ask(OP_MARK_MOUNTS,
                       &(struct ask){.data = ids.data,
                                     .size = ids.size,
                                     ASK_LIST(points),
                                     ASK_FDS(gate),
                                     .answers = results},
                       err);
}

static int mark_all(struct exec_mounts *mounts, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(buffer_free) struct buffer answer = {0};
    cleanup(mount_table_free) struct mount_table table = {0};
    int rc = lseek(mounts->list.fd, 0, SEEK_SET) < 0 ? -errno : 0;

    rc = rc ?: file_read_fd(mounts->list.fd, LIST_BYTES_MAX, &text);
    rc = rc ?: mount_table_parse(&text, &table);
    mounts->covered = has_covered_root(&table);
    if (rc < 0)
        return error_code(err, rc, "cannot list the target's mounts");
    rc = ask_for_marks(mounts->gate, &table, &answer, err);

    const int32_t *results = (const void *)answer.data;
    const size_t count = answer.size / sizeof(*results);
    for (size_t i = 0, next = 0; rc == 0 && i < table.count && next < count; i++) {
        const struct mount_row *row = &table.rows[i];
        const int result = can_hold_programs(row) ? results[next++] : 0;

        if (result < 0 && !is_hidden(&table, row))
            return error_code(err, result, "cannot watch the programs on the target's mount %.400s",
                              row->point);
    }
    return rc;
}

static int listen_again(void *context, struct error *err);

static int on_change(void *context, uint32_t events, struct error *err)
{
    struct exec_mounts *mounts = context;
    struct walls *walls = mounts->walls;
    struct error why;

    (void)events;
    mounts->failing = mark_all(mounts, &why) < 0;
    loop_watch(&walls->loop, &mounts->list, 0);
    loop_schedule(&walls->loop, &mounts->pause,
                  clock_boot() + (mounts->failing ? RETRY_MS : PAUSE_MS) * NS_PER_MS);
    if (!mounts->failing) {
        mounts->told = false;
        mounts->excused = 0;
        return 0;
    }
    if (mounts->told || (mounts->covered && mounts->excused++ < PIVOT_TRIES))
        return 0;
    mounts->told = true;
    return journal_add(&walls->journal,
                       &(struct event){.type = EVENT_LOST, .count = 1, .message = why.text}, err);
}

/* The kernel reports a change only once, and adding the list to epoll uses that report up. So after
 * a pause the mounts are marked again without asking. */
static int listen_again(void *context, struct error *err)
{
    struct exec_mounts *mounts = context;
    struct error ignored;
    const int rc = loop_watch(&mounts->walls->loop, &mounts->list, EPOLLPRI);

    if (rc < 0)
        return error_code(err, rc, "cannot watch the target's mounts");
    return mounts->failing || mark_all(mounts, &ignored) < 0 ? on_change(mounts, 0, err) : 0;
}

/* The list is then that of the site's root, even if a runtime has yet to make it the root. */
static int open_list(const struct site *site)
{
    cleanup(visit_end) struct visit visit;
    const int rc = visit_begin(site, &visit);
    cleanup_close int self = rc ?: file_open(AT_FDCWD, "/proc/self", O_PATH, 0);

    if (self < 0)
        return self;
    if (fchdir(site->root) < 0 || chroot(".") < 0)
        return -errno;
    return file_open(self, "mountinfo", O_RDONLY, 0);
}

bool exec_mounts_are_own(const struct site *site)
{
    struct stat theirs, hosts;

    return site->own_mounts && fstat(site->mounts, &theirs) == 0 &&
           (stat("/proc/1/ns/mnt", &hosts) < 0 || theirs.st_ino != hosts.st_ino);
}

int exec_mounts_open(struct exec_mounts *mounts, struct walls *walls, int gate, struct error *err)
{
    *mounts = (struct exec_mounts){
        .walls = walls,
        .gate = gate,
        .list = {on_change, mounts, open_list(walls->site), 0},
        .pause = {.due = listen_again, .context = mounts},
    };

    const int rc =
        mounts->list.fd < 0 ? mounts->list.fd : loop_watch(&walls->loop, &mounts->list, EPOLLPRI);
    return rc < 0 ? error_code(err, rc, "cannot watch the target's mounts") : mark_all(mounts, err);
}

void exec_mounts_close(struct exec_mounts *mounts)
{
    if (!mounts->walls)
        return;
    loop_watch(&mounts->walls->loop, &mounts->list, 0);
    loop_schedule(&mounts->walls->loop, &mounts->pause, 0);
    closep(&mounts->list.fd);
}
