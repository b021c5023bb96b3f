#include "cli/unwalled.h"

#include "attach/target.h"
#include "audit/line.h"
#include "audit/metrics.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "cli/verbs.h"
#include "container/find.h"

#include <string.h>

#define ROW "%-10s  %-12.12s  %-24s  %s"

struct census {
    struct walled_list walled;
    json_t *containers;
    struct strings failures;
};

static void census_free(struct census *census)
{
    walled_list_free(&census->walled);
    json_decref(census->containers);
    strings_free(&census->failures);
}

/* Saves a question to the engine for each container that has a random id and walls. */
static bool may_be_bare(void *context, const char *id)
{
    const struct walled_list *walled = &((const struct census *)context)->walled;

    for (size_t i = 0; find_is_random_id(id) && i < walled->count; i++)
        if (strstr(basename(walled->items[i].cgroup), id))
            return false;
    return true;
}

static int count(void *context, const struct found *found)
{
    struct census *census = context;
    char path[PATH_MAX];

    /* The walls may be on a cgroup below the container's own, in which its runtime put it. */
    if (cgroup_path_of(found->pid, path) < 0)
        return 0;
    for (size_t i = 0; i < census->walled.count; i++)
        if (path_is_within(path, census->walled.items[i].cgroup))
            return 0;

    json_t *row = json_pack("{ss ss ss* ss* ss* ss* ss}", "engine", found->engine, "container_id",
                            found->id, "container", found->name, "image", found->image, "pod",
                            found->pod, "namespace", found->namespace, "cgroup", found->group.path);
    return json_array_append_new(census->containers, row) < 0 ? -ENOMEM : 0;
}

static int take_census(const struct request *request, struct census *census, struct error *err)
{
    const struct container_visitor visitor = {census, may_be_bare, count};

    census->containers = json_array();
    return target_list_walled(&request->places, &census->walled, err)
               ?: find_each_running(request, &visitor, &census->failures, err);
}

static void print_row(const json_t *row)
{
    cleanup(buffer_free) struct buffer name = {0};

    if (*line_text(row, "pod"))
        buffer_printf(&name, "%s/%s/", line_text(row, "namespace"), line_text(row, "pod"));
    buffer_puts(&name, line_text(row, "container"));
    cli_print(ROW, line_text(row, "engine"), line_text(row, "container_id"), buffer_text(&name),
              *line_text(row, "image") ? line_text(row, "image") : "-");
}

int unwalled_print(const struct request *request, bool json)
{
    cleanup(census_free) struct census census = {0};
    cleanup(buffer_free) struct buffer text = {0};
    struct error err;

    if (geteuid() != 0) {
        cli_say("`cordon ps --unwalled` asks the container engines, so it needs root; use sudo");
        return EXIT_USAGE;
    }
    if (cli_need_root(request, &verb_ps, &err) < 0 || take_census(request, &census, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (!json)
        cli_print(ROW, "ENGINE", "CONTAINER", "NAME", "IMAGE");
    for (size_t i = 0; i < json_array_size(census.containers); i++) {
        const json_t *row = json_array_get(census.containers, i);

        if (!json)
            print_row(row);
        buffer_puts(&text, i ? "," : "");
        if (line_dump(&text, row) < 0) {
            error_memory(&err);
            return cli_fail(&err, EXIT_USAGE);
        }
    }
    if (json)
        printf("[%s]\n", buffer_text(&text));
    cli_say_each(&census.failures);
    return census.failures.count ? EXIT_FINDING : EXIT_OK;
}

int unwalled_list(const struct request *request, json_t **out, struct error *err)
{
    cleanup(census_free) struct census census = {0};
    const int rc = take_census(request, &census, err);

    cli_say_each(&census.failures);
    *out = json_incref(census.containers);
    return rc;
}

int unwalled_add_metrics(const struct request *request, struct buffer *text, struct error *err)
{
    cleanup(census_free) struct census census = {0};
    const int rc = take_census(request, &census, err);

    if (rc < 0)
        return rc;
    cli_say_each(&census.failures);
    metrics_declare(text, "unwalled_containers", "Running containers that have no walls.");
    buffer_printf(text, "cordon_unwalled_containers %zu\n", json_array_size(census.containers));
    metrics_declare(text, "engine_failures", "Questions that a container engine did not answer.");
    buffer_printf(text, "cordon_engine_failures %zu\n", census.failures.count);
    return text->failed ? error_memory(err) : 0;
}
