/* Nothing else of /etc is shown, since any file there may hold a password. Where one file of a
 * directory may, the others are listed by name. A file is copied, which costs less than a mount. */
#include "run/etc_needed.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

enum {
    COPY_BYTES_MAX = 256 << 10
};

/* A session that may run the system's programs at large gets every row. */
static const struct need {
    const char *pattern;         /* below /etc, for glob(3) */
    const char *const *programs; /* those that bring it when they are declared alone, or NULL */
    const char *text;            /* in place of the file's own, or NULL */
} needs[] = {
    {"fonts", .programs = RESOLVE_NAMES("fc-match", "fc-list", "chromium", "chrome",
                                        "google-chrome", "firefox", "java", "dot", "convert",
                                        "magick", "soffice", "pdftoppm", "ffmpeg")},
    {"chromium.d", .programs = RESOLVE_NAMES("chromium")},
    {"maven/{m2.conf,toolchains.xml,logging/simplelogger.properties}",
     .programs = RESOLVE_NAMES("mvn")},
    {"maven/settings.xml", .programs = RESOLVE_NAMES("mvn"), .text = "<settings/>\n"},
    {"nginx/{mime.types,fastcgi.conf,fastcgi_params,proxy_params,uwsgi_params}",
     .programs = RESOLVE_NAMES("nginx")},
    {"ImageMagick-{6,7}", .programs = RESOLVE_NAMES("convert", "magick", "identify")},
    {"{groff,manpath.config}", .programs = RESOLVE_NAMES("man", "groff")},
    {"{xml,sgml}", .programs = RESOLVE_NAMES("xmllint", "xsltproc")},
    {"{texmf,papersize}", .programs = RESOLVE_NAMES("pdflatex", "xelatex", "lualatex")},
    {"R/{Makeconf,Renviron,ldpaths,repositories}", .programs = RESOLVE_NAMES("R", "Rscript")},
    {"dotnet/install_location", .programs = RESOLVE_NAMES("dotnet")},
    {"fpc.cfg", .programs = RESOLVE_NAMES("fpc")},
    {"gnucobol", .programs = RESOLVE_NAMES("cobc")},
    {"clang", .programs = RESOLVE_NAMES("clang", "clang++")},
    {.pattern = "{shells,inputrc,timezone,debian_version,lsb-release,redhat-release}"},
};

/* The policy's own files.etc and files.read have the last word. */
static bool is_settled(const struct walls *walls, const char *path)
{
    const struct strings *own = &walls->policy->etc;
    const char *name = path + strlen("/etc/");
    const size_t size = strcspn(name, "/");

    for (size_t i = 0; i < own->count; i++)
        if (strncmp(own->items[i], name, size) == 0 && own->items[i][size] == '/')
            return true;
    return resolve_is_visible(&walls->resolution, walls->workspace, path);
}

static int add_path(struct walls *walls, const char *path, const char *text, struct strings *trees)
{
    cleanup(buffer_free) struct buffer copy = {0};
    struct stat status;

    if (is_settled(walls, path) || lstat(path, &status) < 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        return (status.st_mode & S_IROTH) && (status.st_mode & S_IXOTH) ? strings_add(trees, path)
                                                                        : 0;
    if (!text && (stat(path, &status) < 0 || !(status.st_mode & S_IROTH) ||
                  resolve_read_setting(&walls->resolution, walls->workspace, path, COPY_BYTES_MAX,
                                       &copy) < 0))
        return 0;
    return resolve_add_substitute(&walls->resolution, path, text ?: buffer_text(&copy));
}

static int add_need(struct walls *walls, const struct need *need, struct strings *trees)
{
    cleanup(globfree) glob_t found = {0};
    char pattern[PATH_MAX];
    int rc = path_format(pattern, "/etc/%s", need->pattern);

    if (rc < 0 || glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE)
        return -ENOMEM;
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = add_path(walls, found.gl_pathv[i], need->text, trees);
    return rc;
}

int etc_find_needed(struct walls *walls, struct strings *trees)
{
    const bool all = resolve_runs_system(walls->policy, &walls->resolution);
    int rc = 0;

    for (const struct need *need = needs; rc == 0 && need < needs + ARRAY_SIZE(needs); need++)
        if (all || resolve_runs_one_of(&walls->resolution, need->programs))
            rc = add_need(walls, need, trees);
    return rc;
}
