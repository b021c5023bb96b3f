/* Mounts as descriptors, which belong to no namespace until they are attached. Functions that
 * make one return its descriptor. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/types.h>

/* `options` is a NULL-terminated list of "key" and "key=value"; `attributes` are MOUNT_ATTR_*. */
int mount_new(const char *type, const char *const *options, unsigned attributes, struct error *err);
/* A private copy of the mount at `fd`, from there down, with the mounts below it if `recursive`. */
int mount_clone(int fd, bool recursive);
/* A copy of one mount on which no link is followed, and no program or device works. */
int mount_clone_inert(int fd);
/* Sets and clears MOUNT_ATTR_* on a mount, and on those below it if `recursive`. */
int mount_change(int mount, uint64_t set, uint64_t clear, bool recursive);
/* The number of the mount that `fd` is on, or 0. It never waits for the filesystem. */
uint64_t mount_id_of(int fd);
int mount_attach(int mount, int target);
/* Makes `fd` a mount point, which cannot be renamed, and sets and clears MOUNT_ATTR_* from there
 * down. */
int mount_over_itself(int fd, uint64_t set, uint64_t clear);
/* Makes the files of `owner` and `group` on an unattached mount belong to `uid` and `gid`, and
 * the reverse. -EINVAL where the filesystem cannot. */
int mount_swap_owner(int mount, uid_t owner, gid_t group, uid_t uid, gid_t gid);
/* On an unattached mount, maps only the uid `owner`. Every other user's files then have no owner:
 * no capability overrides their modes, and they cannot be changed. -EINVAL where the filesystem
 * cannot map ids. */
int mount_keep_owner(int mount, uid_t owner);
