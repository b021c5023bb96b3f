/* A home is a plain directory, so nothing has to be saved when a session ends or is killed. Starts
 * and removals take turns by a lock on its entry. Each live session also locks one byte of
 * home.json, at an offset that is a hash of its mount points. */
#include "monitor/kept_home.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/mount.h"
#include "base/tree.h"
#include "monitor/held.h"
#include "monitor/place.h"
#include "protocol/workspace.h"
#include "store/home_entry.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <nettle/base16.h>
#include <string.h>
#include <sys/stat.h>

#define NEW_NOTE HOME_NOTE ".new"
#define TURN     "turn" /* supervisors lock it while they make their mount points */

/* How every note of this version begins. The rest is for people, and for `cordon home list`. */
#define NOTE_START "{\"version\":1,"

static int files = -1; /* of the held session's home */

static int make_id(uid_t uid, const char *policy, const char *workspace, char id[HOME_ID_SIZE])
{
    cleanup(buffer_free) struct buffer text = {0};
    uint8_t sum[HOME_ID_BYTES];

    buffer_printf(&text, "%u:%zu:%s:%s", uid, strlen(policy), policy, workspace);
    digest_bytes(buffer_text(&text), text.size, sum, sizeof(sum));
    base16_encode_update(id, sizeof(sum), sum);
    id[HOME_ID_SIZE - 1] = '\0';
    return text.failed ? -ENOMEM : 0;
}

static int write_note(int entry, const char *note)
{
    cleanup_close int fd = openat(entry, NEW_NOTE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const int rc = fd < 0 ? -errno : file_write_all(fd, note, strlen(note));

    return rc == 0 && (fsync(fd) < 0 || renameat(entry, NEW_NOTE, entry, HOME_NOTE) < 0) ? -errno
                                                                                         : rc;
}

/* Returns the descriptor. */
static int open_note(int entry, const char *id, struct error *err)
{
    cleanup_close int fd = file_open(entry, HOME_NOTE, O_RDONLY, RESOLVE_NO_SYMLINKS);
    char start[sizeof(NOTE_START)] = "";

    if (fd < 0)
        return error_code(err, fd, "cannot read " HOME_NOTE " of the kept home %s", id);
    if (read(fd, start, strlen(NOTE_START)) < 0 || strcmp(start, NOTE_START) != 0)
        return error_set(err, EINVAL,
                         "the kept home %s is damaged, or of a later version of cordon; upgrade, "
                         "or discard it with `cordon home rm %s`",
                         id, id);
    return take_fd(&fd);
}

/* `points` is the supervisor's hash of its mount points. A false one harms only its user's
 * sessions. */
static int join(int note, uint64_t points, struct error *err)
{
    const struct flock mine = {.l_type = F_RDLCK, .l_start = (off_t)(points >> 2) + 1, .l_len = 1};

    if (home_entry_is_locked(note, 0, mine.l_start) ||
        home_entry_is_locked(note, mine.l_start + 1, 0))
        return error_set(err, EBUSY,
                         "a running session has this kept home with other paths mounted in it; "
                         "end that session, or give this policy another name");
    if (fcntl(note, F_OFD_SETLK, &mine) < 0 || futimens(note, NULL) < 0)
        return error_errno(err, "cannot lock the kept home");
    return 0;
}

static int lend_files(int entry, int reply[HOME_FDS], struct error *err)
{
    files = file_make_directories(entry, HOME_FILES, 0700)
                ?: file_open(entry, HOME_FILES, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (files < 0 || fchown(files, held_user()->uid, held_user()->gid) < 0 ||
        fchmod(files, 0700) < 0 || (reply[HOME_FD_FILES] = mount_clone_inert(files)) < 0 ||
        (reply[HOME_FD_TURN] = openat(entry, TURN, O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return error_errno(err, "cannot open the kept home");
    return 0;
}

int kept_home_open(const struct operation_call *call, struct error *err)
{
    const struct places *places = &call->asker->places;
    const char *text = call->texts[2];
    char id[HOME_ID_SIZE];
    int rc = make_id(call->asker->caller.uid, call->texts[0], call->texts[1], id);

    if (rc < 0 || !place_layout() || strlen(text) > 4 * (size_t)PATH_MAX)
        return error_set(err, EPROTO, "the monitor cannot keep that home");

    cleanup_close int entry = home_entry_open(places, id, true, err);
    if (entry < 0)
        return entry;
    if (faccessat(entry, HOME_NOTE, F_OK, 0) < 0 && errno == ENOENT &&
        (rc = write_note(entry, text)) < 0)
        return error_code(err, rc, "cannot make a kept home in %s", places->lib);

    cleanup_close int note = open_note(entry, id, err);
    rc = note < 0 ? note : join(note, *(const uint64_t *)call->data, err);
    rc = rc ?: place_hold(take_fd(&note), err);
    return rc ?: lend_files(entry, call->reply->fds, err);
}

/* Earlier sessions chose what lies there, so no link is followed. */
int kept_home_mount(const struct operation_call *call, struct error *err)
{
    const unsigned flags = LAYOUT_KEPT | LAYOUT_WRITABLE | LAYOUT_THROUGH;
    const char *path = call->texts[0];
    const int rc = place_check_entry(path, err);

    if (rc < 0)
        return rc;

    cleanup_close int fd = file_open(files, *call->texts[1] ? call->texts[1] : ".", O_PATH,
                                     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    const int mount = fd < 0 ? fd : mount_clone(fd, false);
    if (mount < 0)
        return error_code(err, mount, "cannot mount %s from the kept home", path);

    /* A whole home takes the place of the empty one, below all else at that path. */
    struct layout *layout = place_layout();
    for (size_t i = 0; i < layout->count; i++) {
        struct layout_entry *entry = &layout->entries[i];

        if (entry->kind == LAYOUT_SCRATCH && strcmp(entry->text, "home") == 0 &&
            strcmp(entry->path, path) == 0) {
            *entry = (struct layout_entry){LAYOUT_TREE, flags, entry->path, entry->text, mount};
            return 0;
        }
    }
    return layout_add(layout, LAYOUT_TREE, path, NULL, mount, flags, err);
}

int kept_home_check(const struct operation_call *call, struct error *err)
{
    const struct measure_request *request = call->data;
    struct tree_measure written = {.limit = request->limit, .since = request->since};

    if (files < 0)
        return error_set(err, ENOENT, "the session has no kept home");
    tree_measure(files, ".", &written);
    return written.sum > written.limit;
}
