#include "store/catalog.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "store/lock.h"
#include "store/name.h"
#include "store/owner.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

static int open_shown(const struct places *places, const char *base, const char *id,
                      struct error *err)
{
    char path[PATH_MAX];
    const int fd = !catalog_shows(places, id)
                       ? -ENOENT
                       : path_format(path, "%s/sessions/%s", base, id)
                             ?: file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);

    return fd < 0 ? error_code(err, fd, "%s/sessions/%.100s", base, id) : fd;
}

int catalog_open_kept(const struct places *places, const char *id, struct error *err)
{
    return open_shown(places, places->lib, id, err);
}

int catalog_open_live(const struct places *places, const char *id, struct error *err)
{
    return open_shown(places, places->run, id, err);
}

void catalog_make_readable(int kept)
{
    cleanup(strings_free) struct strings names = {0};
    struct stat status;

    if (fstat(kept, &status) < 0 || (status.st_mode & S_IWGRP) || tree_list(kept, ".", &names) < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch("@(record.*|policy-*|cursor.*)", names.items[i], FNM_EXTMATCH) == 0 &&
            file_is_owners(kept, names.items[i]) && fchmodat(kept, names.items[i], 0644, 0) < 0)
            return; /* the reader then says what it cannot open */
    if (!(status.st_mode & S_IXOTH))
        fchmod(kept, 0755);
}

int catalog_open_sessions(const struct places *places, struct error *err)
{
    return store_open_users_area(places->lib, places->tenant, "sessions", true, err);
}

static int open_list(const struct places *places, bool ended_too, struct error *err)
{
    if (!ended_too && !places->tenant)
        return store_open_area(places->run, "locks", false, err);
    return store_open_users_area(ended_too ? places->lib : places->run, places->tenant, "sessions",
                                 false, err);
}

int catalog_list(const struct places *places, bool ended_too, struct strings *ids,
                 struct error *err)
{
    cleanup_close int area = open_list(places, ended_too, err);
    cleanup(strings_free) struct strings names = {0};

    if (area < 0)
        return area == -ENOENT ? 0 : area;
    int rc = tree_list(area, ".", &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        if (catalog_shows(places, names.items[i]))
            rc = strings_add(ids, names.items[i]);
    return rc < 0 ? error_code(err, rc, "cannot list the sessions") : 0;
}

int catalog_find(const struct places *places, uid_t user, const char *text,
                 char id[SESSION_ID_SIZE])
{
    const struct places users = store_view(places, places->tenant ?: user);

    if (store_is_id(text) && catalog_has(places, text)) {
        memmove(id, text, SESSION_ID_SIZE);
        return 0;
    }
    /* The name of places->own is in its owner's index, and the owner need not be the tenant. */
    if (places->own && !user) {
        const struct places owners = store_view(places, catalog_owner(places, places->own));

        if (store_name_find(&owners, text, id) == 0 && strcmp(id, places->own) == 0)
            return 0;
    }
    return places->tenant && user ? -ENOENT : store_name_find(&users, text, id);
}

/* Also clears what an interrupted removal left. */
static int empty_trash(const struct places *places, int trash)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(trash, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        store_owner_unlist(places->lib, store_owner_at(trash, names.items[i]), names.items[i]);
        rc = tree_remove(trash, names.items[i]);
    }
    return rc;
}

int catalog_check_ended(const struct places *places, const char *id, struct error *err)
{
    const int holder = catalog_holder(places, id);

    if (!catalog_shows(places, id))
        return error_code(err, -ENOENT, "%s/sessions/%.100s", places->lib, id);
    if (holder == HOLDER_SUPERVISOR)
        return error_set(err, EBUSY, "session %s is running; end it first", id);
    if (holder >= 0)
        return error_set(err, EBUSY,
                         "session %s cannot be removed until what it left is cleared away", id);
    return holder == -ENOENT ? 0 : error_code(err, holder, "%s/locks/%s", places->run, id);
}

int catalog_remove(const struct places *places, const char *id, const char *name, struct error *err)
{
    const struct places owners = store_view(places, catalog_owner(places, id));
    int rc = catalog_check_ended(places, id, err);

    if (rc < 0)
        return rc;

    cleanup_close int sessions = store_open_area(places->lib, "sessions", true, err);
    /* Each user has its own: a member can write in its changes, and so keep them from going. */
    cleanup_close int trash =
        sessions < 0 ? sessions
                     : store_open_users_area(places->lib, owners.tenant, "trash", true, err);
    /* On a full disk the trash cannot be made, yet that is when sessions must be removable. */
    if (trash < 0 && sessions >= 0 && tree_remove(sessions, id) == 0) {
        store_owner_unlist(places->lib, owners.tenant, id);
        return 0;
    }
    if (trash < 0)
        return trash;
    /* Moved first, so that nobody finds half of a session's changes and applies them. */
    if (lock_take(trash) < 0 || (renameat(sessions, id, trash, id) < 0 && errno != ENOENT))
        return error_errno(err, "cannot remove %s/sessions/%s", places->lib, id);
    if (name)
        store_name_tidy(&owners, name);
    rc = empty_trash(places, trash);
    return rc < 0 ? error_code(err, rc, "cannot empty the trash in %s", places->lib) : 0;
}
