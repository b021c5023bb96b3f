#include "base/helper.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>

int helper_open(const char *name, struct error *err)
{
    static const char *const places[] = {"", "../libexec/cordon/"};
    char self[PATH_MAX] = "";
    char path[PATH_MAX];
    int fd = -ENOENT;

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 || !strchr(self, '/'))
        return error_set(err, ENOENT, "cannot find cordon's own executable");
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; fd == -ENOENT && i < ARRAY_SIZE(places); i++)
        fd = path_format(path, "%s/%s%s", self, places[i], name)
                 ?: file_open(AT_FDCWD, path, O_RDONLY, 0);
    return fd < 0 ? error_code(err, fd, "cannot open %s, which belongs in %s", name, self) : fd;
}
