/* churn SEED COUNT [links]: makes seeded random changes below the current directory. It never lists
 * a directory and ignores failures, so the same seed does the same to any two equal trees. With
 * `links` it makes hard links too. */
#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static unsigned below(unsigned *seed, size_t bound)
{
    return (unsigned)rand_r(seed) % (unsigned)bound;
}

/* Few names, so that changes keep running into each other. */
static void pick_path(unsigned *seed, char out[PATH_MAX])
{
    static const char *const odd[] = {"a b", "-\"q\\", "n\nl\t", "\xff\x1b[31m", "é%41", "a.b"};
    char *end = out;

    for (unsigned depth = 1 + below(seed, 3); depth > 0; depth--) {
        const char plain[] = {(char)('a' + below(seed, 3)), '\0'};
        end = stpcpy(end, below(seed, 5) ? plain : odd[below(seed, ARRAY_SIZE(odd))]);
        end = stpcpy(end, depth > 1 ? "/" : "");
    }
}

static void write_some(unsigned *seed, const char *path, int flags)
{
    static const char *const lines[] = {"one\n",  "two\r\n", "\n",    "-- x\n",
                                        "++ y\n", "end",     "\xfe\n"};
    const unsigned kind = below(seed, 8);
    cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags, 0644);

    if (kind == 0)
        lseek(fd, below(seed, 20000), SEEK_SET);
    for (unsigned left = below(seed, 30); left > 0; left--) {
        const char *line = lines[below(seed, ARRAY_SIZE(lines))];
        file_write_all(fd, line, strlen(line) + (kind == 1));
    }
}

static void set_mode(unsigned *seed, const char *path)
{
    static const mode_t modes[] = {0755, 0700, 0750, 0555, 0644, 0600, 0444};
    const mode_t mode = modes[below(seed, ARRAY_SIZE(modes))];
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISLNK(status.st_mode))
        chmod(path, mode | (S_ISDIR(status.st_mode) ? S_IXUSR : 0));
}

static int change(unsigned *seed, bool links)
{
    /* They dangle: `git apply` cannot always replace a link to a directory with a directory. */
    static const char *const targets[] = {"../nowhere", "/no where", "nowhere", "no\nwhere/\xff"};
    char path[PATH_MAX], other[PATH_MAX];

    pick_path(seed, path);
    pick_path(seed, other);
    switch (below(seed, 16)) {
    case 0 ... 2:
        write_some(seed, path, O_TRUNC);
        return 0;
    case 3:
        write_some(seed, path, below(seed, 2) ? O_APPEND : 0);
        return 0;
    case 4 ... 7:
        return mkdir(path, 0755);
    case 8 ... 10:
        return rename(path, other);
    case 11:
        return remove(path);
    case 12:
        return below(seed, 4) ? unlink(path)
                              : renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE);
    case 13:
        return below(seed, 2) ? symlink(targets[below(seed, ARRAY_SIZE(targets))], path)
                              : truncate(path, below(seed, 9000));
    case 14:
        set_mode(seed, path);
        return 0;
    default:
        return links ? link(path, other) : rmdir(path);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;

    unsigned seed = (unsigned)strtoul(argv[1], NULL, 10);
    umask(022);
    for (unsigned long left = strtoul(argv[2], NULL, 10); left > 0; left--)
        change(&seed, argc > 3);
    return 0;
}
