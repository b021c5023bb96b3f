#include "attach/exec_rules.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/replace.h"
#include "plan/search.h"

#include <fts.h>
#include <string.h>

/* Arrays of the two structs, as they are in memory. Another layout needs another name. */
#define FILES_NAME       "program-files.v1"
#define DIRECTORIES_NAME "program-directories.v1"

enum {
    KEY_SIZE = offsetof(struct exec_file, rule),
    BELOW_MAX = 1000000,
    STORED_BYTES_MAX = 256 << 20,
};

struct exec_file exec_file_of(const struct stat *status, enum exec_role role, uint32_t rule)
{
    const uint64_t changed =
        (uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_ctim.tv_nsec;

    return (struct exec_file){status->st_dev, status->st_ino, role,
                              rule,           changed,        (uint64_t)status->st_size};
}

bool exec_file_is_same(const struct exec_file *a, const struct exec_file *b)
{
    return a->device == b->device && a->inode == b->inode && a->changed == b->changed &&
           a->size == b->size;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, KEY_SIZE);
}

static size_t count_files(const struct exec_rules *rules)
{
    return rules->files.size / sizeof(struct exec_file);
}

void exec_rules_remove(struct exec_rules *rules, const struct exec_file *file)
{
    struct exec_file *files = (void *)rules->files.data;

    for (size_t i = count_files(rules); i-- > 0;)
        if (compare_keys(&files[i], file) == 0) {
            rules->files.size -= sizeof(*file);
            memmove(&files[i], &files[i + 1], (count_files(rules) - i) * sizeof(*file));
        }
}

void exec_rules_put(struct exec_rules *rules, struct exec_file file)
{
    exec_rules_remove(rules, &file);
    buffer_add(&rules->files, &file, sizeof(file));
}

/* In the reader. It enters no other mount, but for a deny rule. */
static int list_below(void *context, struct buffer *out, struct error *err)
{
    struct exec_directory *directory = context;
    const bool deny = directory->role == EXEC_ROLE_DENIED;
    FTS *walk = fts_open((char *[]){directory->path, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | (deny ? 0 : FTS_XDEV), NULL);
    size_t count = 0;

    if (!walk)
        return error_errno(err, "cannot list the target's %.400s", directory->path);
    for (const FTSENT *entry; count <= BELOW_MAX && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F || !(deny || search_is_program(entry->fts_statp)))
            continue;

        const struct exec_file file = exec_file_of(entry->fts_statp, 0, 0);
        buffer_add(out, &file, sizeof(file));
        count++;
    }
    fts_close(walk);
    if (count > BELOW_MAX)
        return error_set(err, E2BIG, "more than %d programs lie below %.400s, which is the limit",
                         BELOW_MAX, directory->path);
    return 0;
}

int exec_rules_add_directory(struct exec_rules *rules, const struct apart_files *view,
                             const char *path, enum exec_role role, uint32_t rule,
                             struct error *err)
{
    cleanup(buffer_free) struct buffer below = {0};
    struct exec_directory directory = {role, rule, ""};

    path_format(directory.path, "%s", path);
    buffer_add(&rules->directories, &directory, sizeof(directory));

    const int rc =
        role == EXEC_ROLE_NAMED ? 0 : apart_run(view, list_below, &directory, &below, err);
    struct exec_file *files = (void *)below.data;
    for (size_t i = 0; rc >= 0 && i < below.size / sizeof(*files); i++) {
        files[i].role = role;
        files[i].rule = rule;
        buffer_add(&rules->files, &files[i], sizeof(*files));
    }
    return rc < 0 ? rc : 0;
}

static const struct exec_file *find_file(const struct exec_rules *rules, struct exec_file key,
                                         enum exec_role role)
{
    key.role = role;
    return rules->files.data
               ? bsearch(&key, rules->files.data, count_files(rules), sizeof(key), compare_keys)
               : NULL;
}

/* Directories were added backwards, so the last is the policy's first. */
static const struct exec_directory *find_directory(const struct exec_rules *rules, const char *path,
                                                   enum exec_role role)
{
    const struct exec_directory *directories = (const void *)rules->directories.data;

    for (size_t i = rules->directories.size / sizeof(*directories); i-- > 0;)
        if (directories[i].role == role && path_is_within(path, directories[i].path))
            return &directories[i];
    return NULL;
}

bool exec_rules_is_loader(const struct exec_rules *rules, const struct exec_file *file)
{
    const struct exec_file *loader = find_file(rules, *file, EXEC_ROLE_LOADER);

    return loader && exec_file_is_same(loader, file);
}

struct exec_ruling exec_rules_judge(const struct exec_rules *rules, bool any,
                                    const struct exec_file *file, const char *path)
{
    const struct exec_file *denied = find_file(rules, *file, EXEC_ROLE_DENIED);
    const struct exec_file *named = find_file(rules, *file, EXEC_ROLE_NAMED);
    const struct exec_file *below = find_file(rules, *file, EXEC_ROLE_BELOW);
    const struct exec_directory *directory = find_directory(rules, path, EXEC_ROLE_DENIED);

    if (denied || directory)
        return (struct exec_ruling){EXEC_DENIED, denied ? denied->rule : directory->rule};
    if (named && exec_file_is_same(named, file))
        return (struct exec_ruling){EXEC_DECLARED, named->rule};
    /* It would start whatever file it is given, and only its own exec is seen. */
    if (find_file(rules, *file, EXEC_ROLE_LOADER))
        return (struct exec_ruling){EXEC_LOADER, EXEC_RULE_NONE};
    if (below && exec_file_is_same(below, file))
        return (struct exec_ruling){EXEC_DECLARED, below->rule};
    directory = find_directory(rules, path, EXEC_ROLE_NAMED);
    if (directory || any)
        return (struct exec_ruling){EXEC_DECLARED, directory ? directory->rule : EXEC_RULE_NONE};
    directory = find_directory(rules, path, EXEC_ROLE_BELOW);
    if (named || directory)
        return (struct exec_ruling){EXEC_CHANGED, named ? named->rule : directory->rule};
    return (struct exec_ruling){EXEC_UNDECLARED, EXEC_RULE_NONE};
}

static int store(int own, const char *name, const struct buffer *bytes)
{
    return bytes->failed ? -ENOMEM
                         : replace_bytes(own, name, 0600, buffer_text(bytes), bytes->size);
}

int exec_rules_store(struct exec_rules *rules, int own, struct error *err)
{
    if (rules->files.data)
        qsort(rules->files.data, count_files(rules), sizeof(struct exec_file), compare_keys);

    const int rc =
        store(own, DIRECTORIES_NAME, &rules->directories) ?: store(own, FILES_NAME, &rules->files);
    return rc < 0 ? error_code(err, rc, "cannot store the program rules for a later keeper") : 0;
}

static int load(int own, const char *name, size_t item_size, struct buffer *out)
{
    cleanup_close int fd = file_open_regular(own, name);
    const int rc = fd < 0 ? fd : file_read_fd(fd, STORED_BYTES_MAX, out);

    return rc ?: out->size % item_size ? -EPROTO : 0;
}

int exec_rules_load(struct exec_rules *rules, int own, struct error *err)
{
    int rc = load(own, FILES_NAME, sizeof(struct exec_file), &rules->files);

    rc = rc ?: load(own, DIRECTORIES_NAME, sizeof(struct exec_directory), &rules->directories);

    struct exec_directory *directories = (void *)rules->directories.data;
    for (size_t i = 0; i < rules->directories.size / sizeof(*directories); i++)
        directories[i].path[PATH_MAX - 1] = '\0';
    return rc < 0 ? error_code(err, rc, "cannot read the stored program rules") : 0;
}

void exec_rules_free(struct exec_rules *rules)
{
    buffer_free(&rules->files);
    buffer_free(&rules->directories);
}
