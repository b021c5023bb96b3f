/* Whatever a line of a record holds, its text is one line that is safe for a terminal. */
#include "audit/describe.h"
#include "audit/line.h"
#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(json_decrefp) json_t *line =
        json_loadb((const char *)data, size, JSON_DISABLE_EOF_CHECK, NULL);
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(buffer_free) struct buffer printable = {0};
    struct tally tally = {0};

    line_recount(&tally, line);
    buffer_free(&tally.identity);
    describe_line(&text, line);
    text.data[text.size - 1] = '\0';
    text_add_printable(&printable, text.data);
    if (strcmp(printable.data, text.data) != 0)
        abort();
    return 0;
}
