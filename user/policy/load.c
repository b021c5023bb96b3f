/* Finds and reads a policy's files. Every file is opened with the caller's rights. */
#include "policy/policy.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/view.h"
#include "policy/rules.h"
#include "policy/schema.h"
#include "protocol/settings.h"
#include "yaml/spelling.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

enum {
    INCLUDE_DEPTH_MAX = 16,
    FILES_MAX = 256,
    ALL_BYTES_MAX = 2 * DOCUMENT_BYTES_MAX,
};

/* One file, open, and the chain of files that led to it. */
struct sheet {
    struct loading *loading;
    const struct sheet *includer;
    struct origin origin; /* the file as a whole */
    struct stat status;
    char base[PATH_MAX]; /* as in struct source */
};

struct loading {
    const struct request *request;
    struct policy *policy;
    char shown_directory[PATH_MAX]; /* of the first file, as it was named */
    bool several;                   /* more than one policy was named */
    size_t file_count;
    size_t byte_count;
};

static int include_file(const struct reading *reading, const char *name,
                        const struct origin *origin, struct error *err);

/* The length of the path up to and with its last slash. */
static int directory_size(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash - path) + 1 : 0;
}

static const char *find_extension(const char *name)
{
    static const char *const extensions[] = {".yaml", ".yml", ".json"};
    const char *dot = strrchr(name, '.');

    for (size_t i = 0; dot && i < ARRAY_SIZE(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return dot;
    return NULL;
}

static bool is_path(const char *name)
{
    return strchr(name, '/') || find_extension(name);
}

static int fail_unknown_name(const struct places *places, const char *name, struct error *err)
{
    cleanup(buffer_free) struct buffer names = {0};
    cleanup(globfree) glob_t found = {0};
    struct suggestion suggestion = {.word = name};
    char pattern[PATH_MAX];

    if (path_format(pattern, "%s/*.yaml", places->presets) == 0)
        glob(pattern, 0, NULL, &found);
    if (path_format(pattern, "%s/policies/*.yaml", places->etc) == 0)
        glob(pattern, GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *known = found.gl_pathv[i] + directory_size(found.gl_pathv[i]);

        known[strlen(known) - strlen(".yaml")] = '\0';
        spelling_consider(&suggestion, known);
        buffer_printf(&names, "%s%s", i ? ", " : "", known);
    }
    if (spelling_is_close(&suggestion))
        return error_set(err, ENOENT,
                         "no policy or preset is named \"%.80s\"; did you mean \"%s\"?", name,
                         suggestion.nearest);
    return error_set(err, ENOENT,
                     "no policy or preset is named \"%.80s\"; write ./%.80s for a file, or choose "
                     "from: %s",
                     name, name, names.size ? names.data : "(none is installed)");
}

/* Where a member may not search the directory, the policy counts as installed and then fails to
 * open, so the member learns nothing of what lies there. */
static bool is_installed(const struct request *request, const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0)
        return true;
    if (errno != EACCES || !caller_is_supervised())
        return false;

    cleanup_close int copy = request->remote ? -EACCES : settings_open(path);
    return copy != -ENOENT;
}

/* An installed policy that the caller cannot see must not give way to the preset of its name, so
 * whether there is one is settled with the process's own rights. `name` has no slash. */
static int find_named(const struct request *request, const char *name, char path[PATH_MAX],
                      struct error *err)
{
    const struct places *places = &request->places;
    struct stat status;

    caller_leave(&request->caller);
    const bool installed = path_format(path, "%s/policies/%s.yaml", places->etc, name) == 0 &&
                           is_installed(request, path);
    const int rc = caller_enter(&request->caller, err);
    if (rc < 0 || installed)
        return rc;
    if (path_format(path, "%s/%s.yaml", places->presets, name) == 0 &&
        (stat(path, &status) == 0 || errno == EACCES))
        return 0;
    return fail_unknown_name(places, name, err);
}

static int check_chain(const struct sheet *sheet, const char *shown, struct error *err)
{
    size_t depth = 0;

    for (const struct sheet *outer = sheet->includer; outer; outer = outer->includer, depth++)
        if (outer->status.st_dev == sheet->status.st_dev &&
            outer->status.st_ino == sheet->status.st_ino)
            return error_set(err, ELOOP, "%.400s includes itself, in a cycle; remove this include",
                             shown);
    if (depth > INCLUDE_DEPTH_MAX)
        return error_set(err, E2BIG, "includes are nested more than %d deep, which is the limit",
                         INCLUDE_DEPTH_MAX);
    if (++sheet->loading->file_count > FILES_MAX)
        return error_set(err, E2BIG, "more than %d files are included, which is the limit",
                         FILES_MAX);
    return 0;
}

/* `real` is free of links, or NULL. */
static bool is_preset(const struct places *places, const char *real)
{
    return real && path_is_within(real, places->presets) &&
           (size_t)directory_size(real) == strlen(places->presets) + 1;
}

static bool find_in_edition(const struct places *places, unsigned edition, const char *file,
                            char path[PATH_MAX])
{
    return path_format(path, "%s/edition-%u/%s", places->presets, edition, file) == 0 &&
           access(path, F_OK) == 0;
}

unsigned policy_count_editions(const struct places *places)
{
    char path[PATH_MAX];
    unsigned count = 0;

    while (find_in_edition(places, count + 1, "", path))
        count++;
    return count;
}

/* Gives the file to read for `path`: the same, unless it is a preset that has changed since the
 * edition asked for. */
static int choose_edition(const struct loading *loading, const char *path, char chosen[PATH_MAX])
{
    const struct places *places = &loading->request->places;
    struct policy *policy = loading->policy;
    cleanup_free char *real = policy->edition ? realpath(path, NULL) : NULL;
    const unsigned last = is_preset(places, real) ? policy_count_editions(places) : 0;

    for (unsigned edition = policy->edition; real && edition <= last; edition++) {
        char *file = real + directory_size(real);

        if (!find_in_edition(places, edition, file, chosen))
            continue;
        file[strcspn(file, ".")] = '\0';
        return strings_contain(&policy->earlier_presets, file)
                   ? 0
                   : strings_add(&policy->earlier_presets, file);
    }
    return path_format(chosen, "%s", path);
}

static int note_file(struct sheet *sheet, const char *path, const char *shown, struct error *err)
{
    struct policy *policy = sheet->loading->policy;
    cleanup_free char *real = S_ISREG(sheet->status.st_mode) ? realpath(path, NULL) : NULL;

    if (strings_add(&policy->shown, shown) < 0 ||
        (real && !strings_contain(&policy->files, real) && strings_add(&policy->files, real) < 0))
        return error_memory(err);
    sheet->origin = (struct origin){
        .file = policy->shown.items[policy->shown.count - 1],
        .preset = is_preset(&sheet->loading->request->places, real),
    };
    return 0;
}

/* Only the first file may be a pipe, and only at its first reading: nothing else must be able to
 * hang a start. */
static int fetch(struct sheet *sheet, const char *path, const char *shown, struct buffer *bytes,
                 struct error *err)
{
    const bool regular = sheet->includer || sheet->loading->policy->edition;
    char failure[PATH_MAX];
    char chosen[PATH_MAX];

    path_format(failure, "cannot read the policy %.400s", shown);
    if (choose_edition(sheet->loading, path, chosen) < 0)
        return error_memory(err);

    cleanup_close int fd = view_open(sheet->loading->request, chosen,
                                     O_RDONLY | (regular ? O_NONBLOCK : 0), 0, failure, err);
    /* The ceiling is loaded with root as the caller, and may be closed to a supervisor.
     * settings_open() then asks the monitor. */
    if (fd == -EACCES && sheet->loading->request->caller.uid == 0)
        fd = settings_open(chosen);
    if (fd < 0)
        return fd;
    if (fstat(fd, &sheet->status) < 0)
        return error_errno(err, "cannot read the policy %.400s", shown);
    if (S_ISDIR(sheet->status.st_mode) || (regular && !S_ISREG(sheet->status.st_mode)))
        return error_set(err, EINVAL, "%.400s is %s; name a policy file", shown,
                         S_ISDIR(sheet->status.st_mode) ? "a directory" : "not a regular file");
    int rc = check_chain(sheet, shown, err);
    if (rc < 0)
        return rc;
    rc = file_read_fd(fd, DOCUMENT_BYTES_MAX, bytes);
    if (rc == -EFBIG || (sheet->loading->byte_count += bytes->size) > ALL_BYTES_MAX)
        return error_set(err, EFBIG,
                         "%.400s is too large; the limit is %d MiB a file, and %d MiB with "
                         "includes",
                         shown, DOCUMENT_BYTES_MAX >> 20, ALL_BYTES_MAX >> 20);
    if (rc < 0)
        return error_code(err, rc, "cannot read the policy %.400s", shown);
    return note_file(sheet, path, shown, err);
}

static int interpret(struct sheet *sheet, struct buffer *bytes, struct error *err)
{
    cleanup(document_free) struct document document = {0};
    struct reading reading = {
        .policy = sheet->loading->policy,
        .base = sheet->base,
        .included = sheet->includer != NULL,
        .include = include_file,
        .context = sheet,
    };
    const int rc = document_parse(&sheet->origin, bytes, &document, err);

    if (rc < 0)
        return rc;
    if (!document.root)
        return policy_fail(&(struct origin){sheet->origin.file, 1, 1, false}, err,
                           "the file is empty; a policy starts with \"version: 1\"");
    return schema_read(&reading, document.root, err);
}

/* Gives the path to open, and the one for messages. Sets the sheet's base. */
static int locate_include(struct sheet *sheet, const char *name, char path[PATH_MAX],
                          char shown[PATH_MAX], struct error *err)
{
    const struct loading *loading = sheet->loading;
    char spelled[PATH_MAX];
    int rc = is_path(name) ? 0 : find_named(loading->request, name, path, err);

    if (rc < 0 || (rc = rules_spell_path(is_path(name) ? name : path, sheet->includer->base,
                                         spelled, err)) < 0)
        return rc;
    if (spelled[0] == '$')
        return error_set(err, EINVAL, "an include cannot start at %.*s; write its path",
                         (int)strcspn(spelled, "/"), spelled);
    if (spelled[0] == '.')
        rc = path_format(path, "%s/%s", loading->policy->directory, spelled + 2)
                 ?: path_format(shown, "%s%s", loading->shown_directory, spelled + 2);
    else
        rc = path_format(path, "%s%s", spelled[0] == '~' ? loading->request->caller.home : "",
                         spelled + (spelled[0] == '~'))
                 ?: path_format(shown, "%s", path);
    if (rc < 0)
        return error_code(err, rc, "%.200s", name);
    return path_format(sheet->base, "%.*s", directory_size(spelled), spelled);
}

static int include_file(const struct reading *reading, const char *name,
                        const struct origin *origin, struct error *err)
{
    const struct sheet *includer = reading->context;
    struct sheet sheet = {.loading = includer->loading, .includer = includer};
    cleanup(buffer_free) struct buffer bytes = {0};
    char path[PATH_MAX];
    char shown[PATH_MAX];
    int rc = locate_include(&sheet, name, path, shown, err);

    if (rc == 0)
        rc = fetch(&sheet, path, shown, &bytes, err);
    return rc < 0 ? policy_blame(origin, rc, err) : interpret(&sheet, &bytes, err);
}

static bool is_stream(const struct sheet *sheet, const char *path)
{
    return !S_ISREG(sheet->status.st_mode) || strcmp(path, "/dev/stdin") == 0 ||
           path_is_within(path, "/dev/fd");
}

static int name_after_file(struct policy *policy, const char *path, struct error *err)
{
    const char *name = path + directory_size(path);
    const char *end = find_extension(name) ?: name + strlen(name);

    free(policy->name);
    policy->name = end > name ? strndup(name, (size_t)(end - name)) : strdup(name);
    return policy->name ? 0 : error_memory(err);
}

/* For one of several policies: its relative paths start at its own directory, as an include's do.
 */
static int place_part(struct sheet *sheet, const char *path, struct error *err)
{
    const char *shown = sheet->origin.file;

    if (is_stream(sheet, path))
        return name_after_file(sheet->loading->policy, "default", err);
    if (path_format(sheet->base, "%s%.*s", shown[0] == '/' ? "" : "./", directory_size(shown),
                    shown) < 0)
        return error_code(err, -ENAMETOOLONG, "%.200s", shown);
    spelling_tidy_path(sheet->base);
    return name_after_file(sheet->loading->policy, path, err);
}

/* Sets the policy's directory, path and default name from the first file's path. For a pipe, it
 * sets only the directory: the request's. */
static int place_policy(struct sheet *sheet, const char *path, struct error *err)
{
    struct loading *loading = sheet->loading;
    struct policy *policy = loading->policy;

    if (is_stream(sheet, path)) {
        policy->directory = strdup(loading->request->directory);
        return policy->directory ? 0 : error_memory(err);
    }
    path_format(loading->shown_directory, "%.*s", directory_size(sheet->origin.file),
                sheet->origin.file);
    policy->directory = strndup(path, (size_t)directory_size(path));
    policy->path = strdup(path);
    return policy->directory && policy->path ? name_after_file(policy, path, err)
                                             : error_memory(err);
}

/* Reads a file that the caller named, which unlike an include may set the name and the mode. */
static int load_named(struct loading *loading, const char *name, struct error *err)
{
    const struct request *request = loading->request;
    cleanup(buffer_free) struct buffer bytes = {0};
    struct sheet sheet = {.loading = loading};
    char path[PATH_MAX];

    if (!name[0])
        return error_set(err, EINVAL, "the policy's name is empty; give a file or a preset");
    /* A name never means a file in the current directory, where a session may have put one. */
    int rc = !is_path(name) ? find_named(request, name, path, err) : 0;
    if (rc < 0)
        return rc;
    if (is_path(name) && path_format(path, "%s%s%s", name[0] == '/' ? "" : request->directory,
                                     name[0] == '/' ? "" : "/", name) < 0)
        return error_code(err, -ENAMETOOLONG, "%.200s", name);
    rc = fetch(&sheet, path, is_path(name) ? name : path, &bytes, err);
    loading->policy->streamed |= rc == 0 && is_stream(&sheet, path);
    rc = rc ?: loading->several ? place_part(&sheet, path, err) : place_policy(&sheet, path, err);
    return rc ?: interpret(&sheet, &bytes, err);
}

static int load_part(struct loading *loading, const char *name, struct buffer *names,
                     struct error *err)
{
    struct policy *policy = loading->policy;
    const int rc = load_named(loading, name, err);

    if (rc < 0)
        return rc;
    if (policy->audit)
        return error_set(err, EINVAL,
                         "%.400s has \"mode: audit\", which would lift the rules of the other "
                         "policies too; remove that line, and give --audit",
                         name);
    if (policy->keep_home && !policy->home_name && !(policy->home_name = strdup(policy->name)))
        return error_memory(err);
    buffer_printf(names, "%s%s", names->size ? "+" : "", policy->name);
    policy->named = policy->has_mode = false;
    free(take_pointer(&policy->description));
    return 0;
}

/* Gives what a file in the request's directory would, if it only included each of `names`. */
static int load_several(struct loading *loading, const struct strings *names, struct error *err)
{
    cleanup(buffer_free) struct buffer joined = {0};
    struct policy *policy = loading->policy;
    int rc = 0;

    loading->several = true;
    policy->directory = strdup(loading->request->directory);
    if (!policy->directory)
        return error_memory(err);
    for (size_t i = 0; rc == 0 && i < names->count; i++)
        rc = load_part(loading, names->items[i], &joined, err);
    if (rc < 0 || joined.failed)
        return rc ?: error_memory(err);
    if (joined.size > POLICY_NAME_BYTES_MAX)
        return error_set(err, E2BIG,
                         "the policies' names have more than %d bytes together, which is the "
                         "limit; include them in one file",
                         POLICY_NAME_BYTES_MAX);
    free(policy->name);
    policy->name = take_pointer(&joined.data);
    return 0;
}

static int load(struct loading *loading, const struct strings *names, struct error *err)
{
    int rc = names->count == 1 ? load_named(loading, names->items[0], err)
                               : load_several(loading, names, err);

    rc = rc ?: schema_allow_brokered(loading->policy, err);
    return rc ?: policy_check_variables(loading->policy, err);
}

static int load_edition(const struct request *request, const struct strings *names,
                        unsigned edition, struct policy **out, struct error *err)
{
    cleanup(policy_freep) struct policy *policy = NULL;
    int rc = policy_new(&policy, err);

    if (rc < 0 || (rc = caller_enter(&request->caller, err)) < 0)
        return rc;
    policy->edition = edition;
    rc = load(&(struct loading){.request = request, .policy = policy}, names, err);
    caller_leave(&request->caller);
    if (rc == 0)
        *out = take_pointer(&policy);
    return rc;
}

int policy_load_edition(const struct request *request, const char *name, unsigned edition,
                        struct policy **out, struct error *err)
{
    return load_edition(request, &(struct strings){(char *[]){(char *)name}, 1}, edition, out, err);
}

int policy_load_all(const struct request *request, const struct strings *names, struct policy **out,
                    struct error *err)
{
    return load_edition(request, names, 0, out, err);
}

int policy_load(const struct request *request, const char *name, struct policy **out,
                struct error *err)
{
    return policy_load_edition(request, name, 0, out, err);
}
