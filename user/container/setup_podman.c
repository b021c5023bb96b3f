/* Podman gets the runtime `cordon`, from a file that is cordon's alone. It has no daemon. */
#include "container/setup.h"

#include "base/cleanup.h"
#include "container/find_client.h"

static int strip(const char *text, struct buffer *out, struct error *err)
{
    (void)out;
    (void)err;
    return text[0] != '\0';
}

static int add(struct setup *setup, struct error *err)
{
    cleanup(buffer_free) struct buffer version = {0};

    buffer_printf(&setup->after,
                  "# Written by `cordon runtime install podman`.\n"
                  "[engine.runtimes]\n"
                  "cordon = [\"%s\"]\n",
                  setup->wrapper);
    return client_ask(setup->request, (const char *[]){"podman", "--version", NULL}, &version, err);
}

static int activate(struct setup *setup, const char *text, struct error *err)
{
    const char *const argv[] = {
        "podman", "--runtime", "cordon", "info", "--format", "{{.Host.OCIRuntime.Path}}", NULL};
    cleanup(buffer_free) struct buffer path = {0};

    return *text ? client_ask(setup->request, argv, &path, err) : 0;
}

const struct setup_engine setup_podman = {
    .name = "podman",
    .path = "/etc/containers/containers.conf.d/50-cordon.conf",
    .usage = "start a container with: podman --runtime cordon run --annotation "
             "cordon.policy=POLICY IMAGE",
    .strip = strip,
    .add = add,
    .activate = activate,
};
