/* The kernel gives each user, root too, 128 inotify and 128 fanotify instances. A host may have
 * more sessions than that, and its engine and its init need some of root's as well. */
#pragma once

/* For root: calls `make` under an id that no other process has, so that the instance counts against
 * that id. `make` returns a descriptor, or -1 with errno set. Returns that or a negative errno. */
int uncounted_open(int (*make)(void));
