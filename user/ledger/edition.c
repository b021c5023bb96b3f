#include "ledger/edition.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/word.h"
#include "ledger/ledger.h"
#include "policy/compare/compare.h"

#include <glob.h>
#include <string.h>

/* A ledger entry has had the `path` of its file since the presets first changed. */
enum {
    EDITION_WITHOUT_PATHS = 1
};

struct hunt {
    const struct request *request;
    struct ledger_view ledger; /* only its entries */
    struct strings files;
    struct strings found; /* the digests that were described */
    struct strings *lines;
};

static int compare_with_signed(const struct request *request, const struct policy *policy)
{
    cleanup(signed_policy_free) struct signed_policy signed_policy = {0};
    struct error ignored;

    return signed_policy_read(request, policy, &signed_policy, &ignored);
}

struct policy *edition_find(const struct request *request, const char *name,
                            const struct policy *now)
{
    if (now && compare_with_signed(request, now) != -ESTALE)
        return NULL;
    for (unsigned edition = policy_count_editions(&request->places); edition > 0; edition--) {
        cleanup(policy_freep) struct policy *policy = NULL;
        struct error ignored;

        if (policy_load_edition(request, name, edition, &policy, &ignored) == 0 &&
            policy->earlier_presets.count > 0 && compare_with_signed(request, policy) == 0)
            return take_pointer(&policy);
    }
    return NULL;
}

void edition_recall(const struct request *request, struct policy **policy)
{
    struct policy *as_signed =
        (*policy)->path ? edition_find(request, (*policy)->path, *policy) : NULL;

    if (as_signed) {
        policy_freep(policy);
        *policy = as_signed;
    }
}

static int add_lead(const char *name, const char *digest, const struct strings *presets,
                    struct strings *lines)
{
    cleanup(buffer_free) struct buffer names = {0};

    for (size_t i = 0; i < presets->count; i++)
        buffer_printf(&names, "%s%s", i ? " and " : "", presets->items[i]);
    if (names.failed)
        return -ENOMEM;
    return strings_addf(lines,
                        "the policy %s was signed before an upgrade changed %s. Under "
                        "require_signed it runs as signed (sha256:%.12s). With today's presets:",
                        name, buffer_text(&names), digest);
}

static int add_differences(const struct policy *before, const struct policy *after,
                           struct strings *lines)
{
    cleanup(compare_free) struct comparison comparison = {0};
    struct error ignored;
    int rc = compare_policies(before, after, &comparison, &ignored);

    for (size_t i = 0; rc == 0 && i < comparison.count; i++) {
        const struct difference *item = &comparison.items[i];

        rc = strings_addf(lines, "  %-9s %s: %s", item->wider ? "wider" : "narrower", item->key,
                          item->sentence);
    }
    return rc == 0 && comparison.count == 0 ? strings_add(lines, "  no change in what is allowed")
                                            : rc;
}

static int add_remedy(const char *lead, const char *path, struct strings *lines)
{
    cleanup(buffer_free) struct buffer word = {0};

    word_add(&word, path);
    return word.failed
               ? -ENOMEM
               : strings_addf(lines, "%s with: sudo cordon policy sign %s", lead, word.data);
}

int edition_describe(const struct policy *as_signed, const struct policy *now,
                     struct strings *lines, struct error *err)
{
    char digest[POLICY_DIGEST_SIZE];
    int rc = policy_digest(as_signed, digest, err);

    rc = rc ?: add_lead(as_signed->name, digest, &as_signed->earlier_presets, lines);
    rc = rc ?: add_differences(as_signed, now, lines);
    rc = rc ?: add_remedy("to take these up, sign it again", now->path, lines);
    return rc < 0 ? error_memory(err) : 0;
}

static void hunt_free(struct hunt *hunt)
{
    strings_free(&hunt->files);
    strings_free(&hunt->found);
}

static bool is_wanted(const struct hunt *hunt, const char *digest)
{
    return ledger_is_signed(&hunt->ledger, digest) && !ledger_withdrawal(&hunt->ledger, digest) &&
           !strings_contain(&hunt->found, digest);
}

static int add_signed_in(struct hunt *hunt, const char *directory, const char *below)
{
    cleanup(globfree) glob_t found = {0};
    char pattern[PATH_MAX];
    int rc = 0;

    if (path_format(pattern, "%s%s/*.sig", directory, below) == 0)
        glob(pattern, 0, NULL, &found);
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = strings_addf(&hunt->files, "%.*s", (int)(strlen(found.gl_pathv[i]) - strlen(".sig")),
                          found.gl_pathv[i]);
    return rc;
}

static int list_files(struct hunt *hunt, struct error *err)
{
    const struct request *request = hunt->request;
    const json_t *entry;
    size_t index;
    int rc = caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;
    rc = add_signed_in(hunt, request->places.etc, "/policies");
    rc = rc ?: add_signed_in(hunt, request->places.presets, "");
    rc = rc ?: add_signed_in(hunt, request->directory, "");
    caller_leave(&request->caller);
    json_array_foreach(hunt->ledger.entries, index, entry) {
        const char *path = ledger_text(entry, "path");

        if (rc == 0 && path[0] == '/' && !strings_contain(&hunt->files, path))
            rc = strings_add(&hunt->files, path);
    }
    return rc < 0 ? error_memory(err) : 0;
}

/* The earlier edition is read first, since only that refuses to wait on a FIFO. */
static int survey_file(struct hunt *hunt, const char *path, struct error *err)
{
    cleanup(policy_freep) struct policy *as_signed = edition_find(hunt->request, path, NULL);
    cleanup(policy_freep) struct policy *now = NULL;
    char digest[POLICY_DIGEST_SIZE];
    struct error fault;

    if (!as_signed || policy_digest(as_signed, digest, &fault) < 0 || !is_wanted(hunt, digest))
        return 0;
    if (strings_add(&hunt->found, digest) < 0)
        return error_memory(err);
    if (policy_load(hunt->request, path, &now, &fault) == 0)
        return compare_with_signed(hunt->request, now) == 0
                   ? 0
                   : edition_describe(as_signed, now, hunt->lines, err);
    if (add_lead(as_signed->name, digest, &as_signed->earlier_presets, hunt->lines) < 0 ||
        strings_addf(hunt->lines, "  %s", fault.text) < 0 ||
        add_remedy("mend that, then sign it again", path, hunt->lines) < 0)
        return error_memory(err);
    return 0;
}

static bool is_listed(const json_t *form, const char *section, const char *key, const char *text)
{
    const json_t *item;
    size_t index;

    json_array_foreach(json_object_get(json_object_get(form, section), key), index, item)
        if (strcmp(json_string_value(json_object_get(item, "to") ?: item) ?: "", text) == 0)
            return true;
    return false;
}

/* A signed text does not name its includes, but it has all their programs and destinations. */
static bool holds_preset(const json_t *form, const struct policy *preset)
{
    bool held = true;

    for (size_t i = 0; held && i < preset->exec_allow.count; i++)
        held = is_listed(form, "exec", "if_installed", preset->exec_allow.items[i].text);
    for (size_t i = 0; held && i < preset->net_count; i++)
        held =
            is_listed(form, "network", preset->net[i].deny ? "deny" : "allow", preset->net[i].text);
    return held;
}

/* For an entry whose file was not found: what the preset at `path` does differently. */
static int survey_preset(struct hunt *hunt, const json_t *entry, const char *path,
                         struct error *err)
{
    cleanup(json_decrefp) json_t *fields = json_loads(ledger_text(entry, "text"), 0, NULL);
    cleanup(policy_freep) struct policy *earlier = NULL;
    cleanup(policy_freep) struct policy *now = NULL;
    const char *name = ledger_text(entry, "policy");
    char file[PATH_MAX];
    int rc = policy_load_edition(hunt->request, path, EDITION_WITHOUT_PATHS, &earlier, err);

    rc = rc ?: policy_load(hunt->request, path, &now, err);
    if (rc != 0 || !strings_contain(&earlier->earlier_presets, now->name) ||
        !holds_preset(json_object_get(fields, "policy"), earlier))
        return rc;
    rc =
        add_lead(name, ledger_text(entry, "policy_sha256"), &earlier->earlier_presets, hunt->lines);
    rc = rc ?: add_differences(earlier, now, hunt->lines);
    rc = rc ?: path_format(file, "./%s.yaml", name);
    rc =
        rc
            ?: add_remedy("the ledger does not say where its file lies; in that directory, sign it "
                          "again by the file's name, as",
                          file, hunt->lines);
    return rc < 0 ? error_memory(err) : 0;
}

static bool is_newest_of_name(const json_t *entries, size_t index)
{
    const char *name = ledger_text(json_array_get(entries, index), "policy");

    for (const json_t *later; (later = json_array_get(entries, ++index));)
        if (strcmp(ledger_text(later, "type"), "sign") == 0 &&
            strcmp(ledger_text(later, "policy"), name) == 0)
            return false;
    return true;
}

static int survey_entries(struct hunt *hunt, struct error *err)
{
    cleanup(globfree) glob_t presets = {0};
    char pattern[PATH_MAX];
    const json_t *entry;
    size_t index;
    int rc = 0;

    if (path_format(pattern, "%s/*.yaml", hunt->request->places.presets) == 0)
        glob(pattern, 0, NULL, &presets);
    json_array_foreach(hunt->ledger.entries, index, entry) {
        if (strcmp(ledger_text(entry, "type"), "sign") != 0 || json_object_get(entry, "path") ||
            !is_wanted(hunt, ledger_text(entry, "policy_sha256")) ||
            !is_newest_of_name(hunt->ledger.entries, index))
            continue;
        for (size_t i = 0; rc == 0 && i < presets.gl_pathc; i++)
            rc = survey_preset(hunt, entry, presets.gl_pathv[i], err);
    }
    return rc;
}

int edition_survey(const struct request *request, json_t *entries, struct strings *lines,
                   struct error *err)
{
    cleanup(hunt_free) struct hunt hunt = {
        .request = request, .ledger = {.entries = entries}, .lines = lines};
    int rc = json_array_size(entries) ? list_files(&hunt, err) : 0;

    for (size_t i = 0; rc == 0 && i < hunt.files.count; i++)
        rc = survey_file(&hunt, hunt.files.items[i], err);
    /* A member may not learn what a policy holds unless it can read the file. */
    return rc < 0 || request->remote ? rc : survey_entries(&hunt, err);
}
