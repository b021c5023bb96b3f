/* The file has a block for each thing that a pointer leads to. One walk over the spec serves both
 * sides: it appends the blocks when writing, and points the pointers at them when reading. */
#include "sandbox/spec_file.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "sandbox/channel.h"

#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

struct walk {
    struct buffer *out; /* NULL when reading */
    struct buffer *fds;
    const int *next_fd;
    char *next; /* the next block to read */
};

/* `pointer` is the address of a pointer to `size` bytes, or to NULL. */
static void pass(struct walk *walk, const void *pointer, size_t size)
{
    static const char padding[alignof(max_align_t)];
    void **target = (void **)pointer;
    const size_t padded = roundup(size, sizeof(padding));

    if (!*target)
        return;
    if (walk->out) {
        buffer_add(walk->out, *target, size);
        buffer_add(walk->out, padding, padded - size);
    } else {
        *target = walk->next;
        walk->next += padded;
    }
}

static void pass_text(struct walk *walk, const void *pointer)
{
    const char *text = *(const char *const *)pointer;

    if (text)
        pass(walk, pointer, strlen(walk->out ? text : walk->next) + 1);
}

/* For a list that ends with NULL. */
static void pass_texts(struct walk *walk, char *const *const *pointer)
{
    char *const *list = walk->out ? *pointer : (char *const *)(void *)walk->next;
    size_t count = 0;

    if (!*pointer)
        return;
    while (list[count])
        count++;
    pass(walk, pointer, (count + 1) * sizeof(*list));
    for (size_t i = 0; i < count; i++)
        pass_text(walk, &list[i]);
}

static void pass_fds(struct walk *walk, const int *fds, size_t count)
{
    for (int *fd = (int *)fds; fd < fds + count; fd++) {
        if (*fd >= 0 && walk->out)
            buffer_add(walk->fds, fd, sizeof(*fd));
        else if (*fd >= 0)
            *fd = walk->next_fd ? *walk->next_fd++ : -1;
    }
}

static void pass_resolution(struct walk *walk, const struct resolution *const *pointer)
{
    pass(walk, pointer, sizeof(**pointer));

    const struct resolution *all = *pointer;
    pass(walk, &all->programs, all->program_count * sizeof(*all->programs));
    for (size_t i = 0; i < all->program_count; i++)
        pass_text(walk, &all->programs[i].path);
    pass(walk, &all->exposures, all->exposure_count * sizeof(*all->exposures));
    for (size_t i = 0; i < all->exposure_count; i++) {
        pass_text(walk, &all->exposures[i].path);
        pass_text(walk, &all->exposures[i].source);
    }
}

static void pass_layout(struct walk *walk, const struct layout *layout)
{
    pass(walk, &layout->entries, layout->count * sizeof(*layout->entries));
    for (size_t i = 0; i < layout->count; i++) {
        pass_text(walk, &layout->entries[i].path);
        pass_text(walk, &layout->entries[i].text);
        pass_fds(walk, &layout->entries[i].fd, 1);
    }
}

static void pass_served(struct walk *walk, const struct caller *const *pointer)
{
    pass(walk, pointer, sizeof(**pointer));
    if (!*pointer)
        return;
    pass(walk, &(*pointer)->groups, (*pointer)->group_count * sizeof(gid_t));
    pass_text(walk, &(*pointer)->name);
    pass_text(walk, &(*pointer)->home);
}

static void pass_spec(struct walk *walk, const struct sandbox_spec *const *pointer)
{
    pass(walk, pointer, sizeof(**pointer));

    const struct sandbox_spec *spec = *pointer;
    pass_resolution(walk, &spec->resolution);
    pass_layout(walk, &spec->layout);
    pass_served(walk, &spec->served);
    pass(walk, &spec->user.groups, spec->user.group_count * sizeof(gid_t));
    pass_text(walk, &spec->user.name);
    pass_text(walk, &spec->user.home);
    pass_text(walk, &spec->resolver_options);
    pass_text(walk, &spec->stage);
    pass_text(walk, &spec->scratch_path);
    pass_texts(walk, &spec->argv);
    pass_texts(walk, &spec->environment);
    pass_text(walk, &spec->search_path);
    pass_text(walk, &spec->directory);
    pass(walk, &spec->limits, RLIM_NLIMITS * sizeof(*spec->limits));
    pass_fds(walk, &spec->scratch, 1);
    pass_fds(walk, &spec->credentials, 1);
    pass_fds(walk, spec->stdio, ARRAY_SIZE(spec->stdio));
    pass_fds(walk, &spec->group, spec->argv ? 0 : 1);
}

/* It begins the file, so that a cordon-init of another build refuses what it would misread. Raise
 * the first number when a member changes its meaning. */
static const uint32_t layout_of_build[] = {1,
                                           sizeof(struct sandbox_spec),
                                           sizeof(struct resolution),
                                           sizeof(struct program),
                                           sizeof(struct exposure),
                                           sizeof(struct layout_entry),
                                           sizeof(struct caller),
                                           RLIM_NLIMITS};

int spec_file_send(int channel, const struct sandbox_spec *spec, const int *hold, size_t hold_count)
{
    cleanup(wipe_buffer) struct buffer bytes = {0};
    cleanup(buffer_free) struct buffer fds = {0};
    struct walk walk = {.out = &bytes, .fds = &fds};

    buffer_add(&bytes, layout_of_build, sizeof(layout_of_build));
    pass_spec(&walk, &spec);
    pass_fds(&walk, hold, hold_count);

    const size_t count = fds.size / sizeof(int);
    cleanup_close int file =
        bytes.failed || fds.failed ? -ENOMEM : file_in_memory(bytes.data, bytes.size);
    int rc = file < 0
                 ? file
                 : channel_send(channel,
                                &(struct sandbox_news){SANDBOX_SPEC, (int)count, {file, -1}, {""}});
    for (size_t at = 0; rc == 0 && at < count; at += FDS_MAX) {
        const int *some = (const int *)fds.data + at;
        const size_t number = MIN(count - at, FDS_MAX);

        rc = fds_send(channel, some, number * sizeof(int), some, number);
    }
    return rc;
}

/* The file is read and not mapped, or it would keep the variables that a process wipes. */
int spec_file_read(int file, const int *fds, const struct sandbox_spec **out, struct error *err)
{
    const off_t size = lseek(file, 0, SEEK_END);
    char *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (bytes == MAP_FAILED || pread(file, bytes, (size_t)size, 0) != size)
        return error_errno(err, "cannot read what the session is to be built from");
    if (memcmp(bytes, layout_of_build, sizeof(layout_of_build)) != 0)
        return error_set(err, EPROTO, INIT_PROGRAM " is of another version than cordon-monitor");
    *out = (const void *)bytes;
    pass_spec(&(struct walk){.next_fd = fds, .next = bytes + sizeof(layout_of_build)}, out);
    return 0;
}
