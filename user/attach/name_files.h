/*
 * Follows a container's resolv.conf and hosts as its engine changes them. Docker 28 writes both
 * after the runtime's hooks have run, and any engine does when a container joins another network.
 *
 * The workload may write them too, and must not choose its name server or what a name opens. The
 * engine mounts each file into the container, so the two are told apart by the mount through which
 * they write. Once a file was open for writing in a container, it is followed no more.
 */
#pragma once

#include "walls/walls.h"

struct name_files;

/* For root, once the walls have a resolver. `*out` stays NULL if there is nothing to follow. */
int name_files_follow(struct walls *walls, struct name_files **out, struct error *err);
void name_files_freep(struct name_files **files);
