/* A file is guarded before it holds anything and named only once it is whole. It is never written
 * again but to empty it, so a reader gets the old token or the new one. */
#include "credential/credential.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "credential/gate.h"
#include "credential/mint.h"
#include "credential/ramfs.h"

#include <fcntl.h>
#include <sys/stat.h>

#define STAGING_NAME ".new"
/* A token counts in whole seconds, so a shorter one could be over before it is renewed. */
#define SHORTEST_TTL (2 * NS_PER_SECOND)

/* One file of a credential. */
struct edition {
    int fd;
    /* Its name. When the last user of a removed name goes, the kernel drops the fanotify mark,
     * although `fd` could still be opened through /proc. */
    int pin;
    ino_t inode;
    uint64_t expires;  /* on clock_wall() */
    uint64_t deadline; /* the same on clock_boot(); 0 once the file is empty */
};

#define EDITION_NONE ((struct edition){.fd = -1, .pin = -1})

struct slot {
    struct credentials *owner;
    const struct credential_spec *spec;
    uint32_t index;
    struct edition current;
    struct edition previous; /* replaced, but perhaps still open in the session */
    uint64_t renewal;        /* on clock_boot(), or 0 */
    struct timer timer;
};

struct credentials {
    struct credential_session session;
    struct credential_hooks hooks;
    struct loop *loop;
    struct ramfs ramfs;
    struct watch gate;
    size_t count;
    struct slot slots[];
};

static int edition_empty(struct edition *edition)
{
    edition->deadline = 0;
    return edition->fd >= 0 && ftruncate(edition->fd, 0) < 0 ? -errno : 0;
}

static void edition_drop(struct edition *edition)
{
    edition_empty(edition);
    closep(&edition->pin);
    closep(&edition->fd);
    *edition = EDITION_NONE;
}

static int report(const struct slot *slot, const char *action, struct error *err)
{
    const struct credential_hooks *hooks = &slot->owner->hooks;
    const struct credential_report line = {
        .name = slot->spec->name, .action = action, .expires = slot->current.expires};

    return hooks->report(hooks->context, &line, err);
}

static uint64_t whole_seconds(uint64_t time)
{
    return time - time % NS_PER_SECOND;
}

/* Sets the times of the order and its edition. Returns when to renew it, or 0. */
static uint64_t plan_life(struct order *order, struct edition *edition)
{
    const uint64_t boot = clock_boot();
    const uint64_t wall = clock_wall();
    const uint64_t limit = order->session->deadline;
    const uint64_t ttl =
        order->spec->ttl < SHORTEST_TTL ? SHORTEST_TTL : whole_seconds(order->spec->ttl);
    const uint64_t last =
        !limit ? UINT64_MAX : whole_seconds(wall + (limit > boot ? limit - boot : 0));

    order->issued = whole_seconds(wall);
    const bool final = last - order->issued <= ttl;
    order->expires = final ? last : order->issued + ttl;
    edition->expires = order->expires;
    edition->deadline = boot + (order->expires > wall ? order->expires - wall : 0);
    return order->spec->renew && !final ? edition->deadline - ttl / 3 : 0;
}

static int make_guarded_file(const struct slot *slot, struct edition *edition, struct error *err)
{
    const struct credentials *owner = slot->owner;
    struct stat status;

    edition->fd = openat(owner->ramfs.writable, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400);
    if (edition->fd < 0 || fchown(edition->fd, owner->session.uid, owner->session.gid) < 0 ||
        fchmod(edition->fd, 0400) < 0 || fstat(edition->fd, &status) < 0)
        return error_errno(err, "cannot make its file");
    edition->inode = status.st_ino;
    if (!owner->hooks.guard)
        return gate_guard(owner->gate.fd, edition->fd, err);
    return owner->hooks.guard(owner->hooks.context, edition->fd, slot->index, edition->deadline,
                              err);
}

static int publish(const struct slot *slot, struct edition *edition, struct error *err)
{
    const int directory = slot->owner->ramfs.writable;

    if (linkat(edition->fd, "", directory, STAGING_NAME, AT_EMPTY_PATH) < 0)
        return error_errno(err, "cannot name its file");
    edition->pin = openat(directory, STAGING_NAME, O_PATH | O_CLOEXEC);
    if (edition->pin < 0 || renameat(directory, STAGING_NAME, directory, slot->spec->name) < 0)
        return error_errno(err, "cannot put its file in place");
    return 0;
}

static int issue(struct slot *slot, const char *action, struct error *err)
{
    cleanup(edition_drop) struct edition edition = EDITION_NONE;
    struct order order = {.session = &slot->owner->session, .spec = slot->spec};
    const uint64_t renewal = plan_life(&order, &edition);
    int rc = make_guarded_file(slot, &edition, err);

    if (rc == 0)
        rc = mint_into(edition.fd, &order, err);
    if (rc == 0)
        rc = publish(slot, &edition, err);
    if (rc < 0)
        return error_wrap(err, rc, "cannot %s the credential %s", action, slot->spec->name);

    edition_drop(&slot->previous);
    slot->previous = slot->current;
    slot->current = edition;
    slot->renewal = renewal;
    edition = EDITION_NONE;
    return report(slot, action, err);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

static void schedule(struct slot *slot)
{
    loop_schedule(slot->owner->loop, &slot->timer,
                  earlier(slot->renewal, earlier(slot->current.deadline, slot->previous.deadline)));
}

static bool is_due(uint64_t deadline)
{
    return deadline && deadline <= clock_boot();
}

static int on_due(void *context, struct error *err)
{
    struct slot *slot = context;
    int rc = 0;

    if (is_due(slot->renewal)) {
        rc = issue(slot, "renew", err);
    } else if (is_due(slot->current.deadline)) {
        rc = edition_empty(&slot->current);
        rc = rc < 0 ? error_code(err, rc, "cannot empty the credential %s", slot->spec->name)
                    : report(slot, "expire", err);
    }
    if (rc == 0 && is_due(slot->previous.deadline) && edition_empty(&slot->previous) < 0)
        rc = error_errno(err, "cannot empty the credential %s", slot->spec->name);
    if (rc == 0)
        schedule(slot);
    return rc;
}

static const char *program_of(pid_t pid, char out[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    const ssize_t size = readlink(link, out, PATH_MAX - 1);
    if (size < 0)
        return NULL;
    out[size] = '\0';
    return out;
}

/* The read is reported before it is allowed, so none goes unrecorded. */
static int judge(void *context, ino_t inode, pid_t pid, struct error *err)
{
    const struct credentials *credentials = context;
    const struct credential_hooks *hooks = &credentials->hooks;
    char program[PATH_MAX];
    struct credential_report line = {
        .action = "read", .pid = (uint32_t)pid, .program = program_of(pid, program)};
    uint64_t deadline = 0; /* a file that is in no slot any more has long expired */

    for (size_t i = 0; i < credentials->count; i++) {
        const struct slot *slot = &credentials->slots[i];
        const struct edition *edition =
            slot->current.inode == inode ? &slot->current : &slot->previous;
        if (edition->fd >= 0 && edition->inode == inode) {
            line.name = slot->spec->name;
            deadline = edition->deadline;
        }
    }
    const bool member = hooks->is_member(hooks->context, pid);
    line.expired = member && deadline <= clock_boot();
    line.refused = !member || line.expired;

    const int rc = hooks->report(hooks->context, &line, err);
    return rc < 0 ? rc : !line.refused;
}

static int on_open(void *context, uint32_t events, struct error *err)
{
    struct credentials *credentials = context;

    (void)events;
    return gate_answer(credentials->gate.fd, judge, credentials, err);
}

static int open_gate(struct credentials *credentials, struct error *err)
{
    const int gate = gate_open(err);

    if (gate < 0)
        return gate;
    credentials->gate.fd = gate;
    const int rc = loop_watch(credentials->loop, &credentials->gate, EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot watch the credentials") : 0;
}

static int add_slot(struct credentials *credentials, struct error *err)
{
    const uint32_t index = (uint32_t)credentials->count++;
    struct slot *slot = &credentials->slots[index];

    *slot = (struct slot){
        .owner = credentials,
        .spec = &credentials->session.policy->credentials[index],
        .index = index,
        .current = EDITION_NONE,
        .previous = EDITION_NONE,
        .timer = {.due = on_due, .context = slot},
    };
    const int rc = issue(slot, "issue", err);
    if (rc == 0)
        schedule(slot);
    return rc;
}

int credentials_open(const struct credential_session *session, struct loop *loop,
                     const struct credential_hooks *hooks, struct credentials **out,
                     struct error *err)
{
    const size_t count = session->policy->credential_count;
    cleanup(credentials_freep) struct credentials *credentials =
        calloc(1, sizeof(*credentials) + count * sizeof(struct slot));
    struct error ignored;

    if (!credentials)
        return error_memory(err);
    credentials->session = *session;
    credentials->hooks = *hooks;
    credentials->loop = loop;
    credentials->gate = (struct watch){.ready = on_open, .context = credentials, .fd = -1};

    int rc = ramfs_open(&credentials->ramfs, err);
    if (rc == 0 && count > 0 && !hooks->guard)
        rc = open_gate(credentials, err);
    while (rc == 0 && credentials->count < count)
        rc = add_slot(credentials, err);
    if (rc < 0) {
        credentials_revoke(credentials, &ignored);
        return rc;
    }
    *out = take_pointer(&credentials);
    return 0;
}

int credentials_mount(const struct credentials *credentials)
{
    return credentials->ramfs.read_only;
}

int credentials_guard(const struct credentials *credentials)
{
    return credentials->gate.fd;
}

bool credentials_has(const struct credentials *credentials, uint32_t index)
{
    return credentials->slots[index].current.fd >= 0;
}

static void withdraw(struct slot *slot)
{
    loop_schedule(slot->owner->loop, &slot->timer, 0);
    if (slot->current.fd >= 0)
        unlinkat(slot->owner->ramfs.writable, slot->spec->name, 0);
    edition_drop(&slot->previous);
    edition_drop(&slot->current);
}

int credentials_revoke(struct credentials *credentials, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; i < credentials->count; i++) {
        struct slot *slot = &credentials->slots[i];
        const bool issued = slot->current.fd >= 0;
        withdraw(slot);
        if (issued && rc == 0)
            rc = report(slot, "revoke", err);
    }
    return rc;
}

void credentials_freep(struct credentials **credentials)
{
    struct credentials *self = take_pointer(credentials);

    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        if (self->slots[i].current.fd >= 0)
            withdraw(&self->slots[i]);
    /* The group goes last: closing it allows what waits, and is slow while marks are alive. */
    ramfs_close(&self->ramfs);
    loop_watch(self->loop, &self->gate, 0);
    closep(&self->gate.fd);
    free(self);
}
