/* A running container's privileges cannot be changed, so the mend is a new start with the engine's
 * defaults. Where even those leave a way open, the start goes through the wrapper, which closes it.
 */
#include "container/mend.h"

#include "attach/engine.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text_json.h"
#include "base/word.h"

#include <string.h>

#define SERVICE_SETTINGS                                                                           \
    "[Service]\\nDynamicUser=yes\\nNoNewPrivileges=yes\\nCapabilityBoundingSet=\\n"                \
    "AmbientCapabilities=\\nPrivateMounts=yes\\nPrivateDevices=yes\\n"

struct mend {
    const struct request *request;
    const struct strings *policies;
    struct buffer *command;
};

/* Appends `format`, with each % replaced by the next of `words` as one shell word. */
static void add(struct mend *mend, const char *format, const char *const *words)
{
    for (; *format; format++)
        if (*format == '%')
            word_add(mend->command, *words++);
        else
            buffer_add(mend->command, format, 1);
}

#define ADD(mend, format, ...) add(mend, format, (const char *const[]){__VA_ARGS__})

/* The wrapper takes only an installed policy. Returns the name of one with the same rules. */
static const char *install_policy(struct mend *mend, const char *name)
{
    const char *first = mend->policies->items[0];
    const char *etc = mend->request->places.etc;
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    path_format(path, "%s/policies/%s.yaml", etc, first);
    if (mend->policies->count == 1 && !strchr(first, '/') && access(path, F_OK) == 0)
        return first;
    for (size_t i = 0; i < mend->policies->count; i++) {
        const char *given = mend->policies->items[i];
        cleanup_free char *file = strpbrk(given, "/.") ? realpath(given, NULL) : NULL;
        cleanup(json_decrefp) json_t *word = text_json(file ?: given);
        cleanup_free char *quoted = json_dumps(word, JSON_ENCODE_ANY);

        buffer_printf(&text, "%s%s", i ? ", " : "{version: 1, include: [", quoted ?: "");
    }
    buffer_puts(&text, "]}");
    path_format(path, "%s/policies/%s.yaml", etc, name);
    ADD(mend, "echo % | sudo install -D -b -m 644 /dev/stdin % && ", buffer_text(&text), path);
    return name;
}

static void attach_again(struct mend *mend)
{
    buffer_puts(mend->command, "sudo cordon attach");
    for (size_t i = 0; i < mend->policies->count; i++)
        ADD(mend, " -p %", mend->policies->items[i]);
}

static void start_wrapped(struct mend *mend, const char *engine, const char *name,
                          const char *image)
{
    char own[NAME_MAX];

    snprintf(own, sizeof(own), "walled-%.40s", name);

    const char *policy = install_policy(mend, own);
    char wrapper[PATH_MAX] = "cordon-runtime", setting[PATH_MAX];
    cleanup_free char *self = realpath("/proc/self/exe", NULL);

    if (self)
        path_format(wrapper, "%s-runtime", self);
    if (strcmp(engine, "docker") == 0) {
        path_format(setting, "cordon-%s", policy);
        ADD(mend, "sudo cordon runtime install docker && sudo docker run -d --runtime % %", setting,
            image);
        return;
    }
    path_format(setting, "cordon.policy=%s", policy);
    if (strcmp(engine, "podman") == 0)
        ADD(mend,
            "sudo cordon runtime install podman && sudo podman --runtime cordon run -d "
            "--annotation % %",
            setting, image);
    else
        ADD(mend, "sudo ctr run -d --runc-binary % --annotation % % %-walled", wrapper, setting,
            image, name);
}

static void start_plain(struct mend *mend, const char *engine, const char *name, const char *image)
{
    const bool ctr = strcmp(engine, "containerd") == 0;

    if (ctr)
        ADD(mend, "sudo ctr run -d % %-walled && ", image, name);
    attach_again(mend);
    if (ctr)
        ADD(mend, " %-walled", name);
    else
        ADD(mend, " \"%:$(sudo % run -d %)\"", engine, engine, image);
}

static void restrict_service(struct mend *mend, const char *unit)
{
    char file[PATH_MAX];

    path_format(file, "/etc/systemd/system/%s.d/cordon.conf", unit);
    ADD(mend,
        "printf '" SERVICE_SETTINGS "' | sudo install -D -m 644 /dev/stdin % && "
        "sudo systemctl daemon-reload && sudo systemctl restart %",
        file, unit);
}

const char *mend_advise(const struct request *request, const struct strings *policies,
                        const struct found *found, const struct inspection *inspection,
                        struct buffer *command)
{
    struct mend mend = {request, policies, command};
    const char *unit = strrchr(found->group.path, '/') + 1;
    const char *suffix = strrchr(unit, '.');
    const bool open = inspection->unconfined.count > 0;

    if (found->engine && found->image) {
        (open ? start_wrapped : start_plain)(&mend, found->engine, found->name ?: found->id,
                                             found->image);
        return "this mends them all, by starting it anew; add its ports, volumes and command:";
    }
    if (!suffix || strcmp(suffix, ".service") != 0) {
        const char *policy = install_policy(&mend, "walled");

        ADD(&mend, "sudo cordon runtime --policy % run --bundle DIRECTORY NAME", policy);
        return "this mends them all, for a bundle with an engine's default privileges:";
    }
    if (inspection->findings.count == 0)
        return "to mend them all, " TARGET_ENGINE_REMEDY;
    restrict_service(&mend, unit);
    return open ? "for the ways round the walls, " TARGET_ENGINE_REMEDY "; this mends the rest:"
                : "this mends them all:";
}
