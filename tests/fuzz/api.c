/* The readers of `cordon api`. The first byte chooses one, and the second the size of the pieces
 * that a form comes in. A form must read the same in any pieces. tests/fuzz/wire.c has HTTP itself.
 */
#include "api/message.h"
#include "api/multipart.h"
#include "api/narrowing.h"
#include "api/query.h"
#include "base/cleanup.h"
#include "policy/flags.h"

#include <string.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int on_begin(void *parts, const char *name, struct error *err)
{
    (void)err;
    buffer_printf(parts, "<%s>", name ?: "");
    return 0;
}

static int on_data(void *parts, const char *bytes, size_t size, struct error *err)
{
    (void)err;
    buffer_add(parts, bytes, size);
    return 0;
}

static int on_end(void *parts, struct error *err)
{
    return on_data(parts, "</>", strlen("</>"), err);
}

/* Returns whether the form is whole. */
static bool read_form(const struct buffer *body, size_t piece, struct buffer *parts)
{
    cleanup(multipart_free) struct multipart form = {0};
    struct error err;
    int rc = multipart_open(&form, "multipart/form-data; boundary=b",
                            &(struct multipart_hooks){on_begin, on_data, on_end, parts}, &err);

    for (size_t at = 0; rc == 0 && at < body->size; at += piece)
        rc = multipart_feed(&form, body->data + at, MIN(piece, body->size - at), &err);
    return rc == 0 && form.stage == MULTIPART_DONE;
}

static void check_form(const struct buffer *body, size_t piece)
{
    cleanup(buffer_free) struct buffer first = {0};
    cleanup(buffer_free) struct buffer second = {0};

    if (read_form(body, body->size, &first) && read_form(body, piece, &second) &&
        (first.size != second.size ||
         memcmp(buffer_text(&first), buffer_text(&second), first.size) != 0))
        abort();
}

static void check_message(const struct buffer *body, bool enveloped)
{
    cleanup(json_decrefp) json_t *message = NULL;
    cleanup(strings_free) struct strings words = {0};
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup(policy_freep) struct policy *policy = NULL;
    struct error err;

    if (api_message_parse(body, enveloped, &message, &err) < 0)
        return;
    api_message_to_bytes(json_object_get(message, "stdin"), &bytes, &err);
    api_add_words(&words, json_object_get(message, "args"), "args", &err);
    api_add_pairs(&words, json_object_get(message, "envs"), "envs", &err);
    if (policy_new(&policy, &err) < 0 || policy_add_net(policy, "*.a.test", false, "", &err) < 0 ||
        policy_add_net(policy, "10.0.0.0/8:22", false, "", &err) < 0)
        abort();
    narrowing_read(message, policy, &words, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(buffer_free) struct buffer body = {0};

    if (size < 2)
        return 0;
    buffer_add(&body, data + 2, size - 2);
    if (data[0] % 4 == 0) {
        json_decref(api_query_parse(buffer_text(&body)));
        free(api_query_header_parameter(buffer_text(&body), "filename"));
    } else if (data[0] % 4 == 1) {
        check_form(&body, data[1] + 1U);
    } else {
        check_message(&body, data[0] % 4 == 3);
    }
    return 0;
}
