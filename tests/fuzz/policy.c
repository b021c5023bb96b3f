/* Whatever reads as a policy is shown as YAML that reads back to the same digest, and whatever
 * does not is refused with a message that names the file. No file is opened. */
#include "base/cleanup.h"
#include "policy/canonical.h"
#include "policy/match.h"
#include "policy/schema.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int refuse_include(const struct reading *reading, const char *name,
                          const struct origin *origin, struct error *err)
{
    (void)reading;
    return policy_fail(origin, err, "no %s here", name);
}

static bool read_policy(struct buffer *bytes, struct policy **policy, struct error *err)
{
    static const struct origin file = {.file = "fuzz.yaml"};
    cleanup(document_free) struct document document = {0};

    if (policy_new(policy, err) < 0)
        abort();
    struct reading reading = {.policy = *policy, .base = "", .include = refuse_include};
    const int rc = document_parse(&file, bytes, &document, err)
                       ?: (document.root ? schema_read(&reading, document.root, err) : 1);
    if (rc < 0 && strncmp(err->text, "fuzz.yaml:", strlen("fuzz.yaml:")) != 0)
        abort();
    return rc == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup(buffer_free) struct buffer shown = {0};
    cleanup(policy_freep) struct policy *first = NULL;
    cleanup(policy_freep) struct policy *second = NULL;
    char digests[2][POLICY_DIGEST_SIZE];
    struct error err;

    buffer_add(&bytes, data, size);
    if (!read_policy(&bytes, &first, &err))
        return 0;
    match_lookup(first, "a.files.example");
    if (canonical_yaml(first, &shown, &err) < 0 || !read_policy(&shown, &second, &err) ||
        policy_digest(first, digests[0], &err) < 0 || policy_digest(second, digests[1], &err) < 0 ||
        strcmp(digests[0], digests[1]) != 0)
        abort();
    return 0;
}
