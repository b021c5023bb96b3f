/* A proxy's reply to CONNECT, and the proxy's settings as a helper gets them. */
#include "config/proxy.h"
#include "base/cleanup.h"
#include "proxy/reply.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* However the reply is cut into packets, it ends at the same byte. */
static void check_reply(const char *bytes, size_t size)
{
    unsigned status = 0;
    unsigned again = 0;
    const int used = reply_parse(bytes, size, &status);

    if (used <= 0)
        return;
    if ((size_t)used > size || bytes[used - 1] != '\n' || status < 200 || status > 999 ||
        reply_parse(bytes, (size_t)used, &again) != used || again != status ||
        reply_parse(bytes, (size_t)used - 1, &again) != 0 ||
        reply_parse(bytes, (size_t)used / 2, &again) != 0)
        abort();
}

/* What was read once is packed as a text that reads the same. */
static void check_settings(const char *text)
{
    cleanup(proxy_free) struct proxy first = {0};
    cleanup(proxy_free) struct proxy second = {0};
    cleanup(proxy_wipe) struct buffer packed = {0};
    cleanup(strings_free) struct strings variables = {0};
    struct error err;

    proxy_find_variables((char *[]){(char *)text, NULL}, &variables);
    if (proxy_unpack(text, &first, &err) < 0 || !first.host)
        return;
    proxy_serves(&first, text);
    proxy_withholds(&first, text);
    free(take_pointer(&first.user));
    if (proxy_pack(&first, &packed, &err) < 0 || proxy_unpack(packed.data, &second, &err) < 0 ||
        strcmp(first.host, second.host) != 0 || first.port != second.port ||
        first.exception_count != second.exception_count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_free char *text = strndup((const char *)data, size);

    check_reply((const char *)data, size);
    if (text)
        check_settings(text);
    return 0;
}
