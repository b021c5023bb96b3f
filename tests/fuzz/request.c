/* The input is lines: a method, a target, then names and values in turn. Whatever is allowed stays
 * below the rule's directory, is in its final form, and has no byte that could end a line. */
#include "base/cleanup.h"
#include "broker/check.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_sound(const struct head *head, const char *target)
{
    static const char *const never[] = {"/../",     "/./", "//",  "%2E", "/..%2F", "%2F../",
                                        "%2F..%2F", "%5C", "%25", "\\",  ";"};
    char again[PATH_TARGET_SIZE];

    if (path_normalise(target, again) || strcmp(again, target) != 0 || strpbrk(target, " \r\n") ||
        strncmp(target, "/v1/", 4) != 0 || strpbrk(head->method, " \r\n"))
        return false;
    again[strcspn(again, "?")] = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(never); i++)
        if (strcasestr(again, never[i]))
            return false;
    for (size_t i = 0; i < head->header_count; i++)
        if (strpbrk(head->headers[i].name, ": \r") || strchr(head->headers[i].value, '\r'))
            return false;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *rules[] = {(char *)"POST /v1/*/*.json", (char *)"* /v1/files/**"};
    struct route route = {"api", "api.test", 443, "x-key", "Key ", NULL, "stand", {rules, 2}};
    const struct plan plan = {.routes = &route, .route_count = 1};
    cleanup_free char *text = strndup((const char *)data, size);
    char *rest = text;
    struct head head = {.server_name = "api.test"};
    struct finding finding;

    head.method = strsep(&rest, "\n") ?: "";
    head.target = strsep(&rest, "\n") ?: "";
    for (; rest && head.header_count < WIRE_HEADERS_MAX; head.header_count++) {
        head.headers[head.header_count].name = strsep(&rest, "\n");
        head.headers[head.header_count].value = strsep(&rest, "\n") ?: "";
    }
    check_request(&plan, &head, &finding);
    if (finding.refusal ? !finding.why : !is_sound(&head, finding.target))
        abort();
    return 0;
}
