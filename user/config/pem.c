#include "config/pem.h"

#include <string.h>

#define FIRST_LINE "-----BEGIN CERTIFICATE-----"
#define LAST_LINE  "-----END CERTIFICATE-----"

bool pem_next(const char **cursor, struct pem_block *out)
{
    for (const char *start; (start = strstr(*cursor, FIRST_LINE));) {
        out->text = start + strlen(FIRST_LINE);
        *cursor = strchrnul(out->text, '-');
        out->size = (size_t)(*cursor - out->text);
        if (strncmp(*cursor, LAST_LINE, strlen(LAST_LINE)) == 0) {
            *cursor += strlen(LAST_LINE);
            return true;
        }
    }
    return false;
}

void pem_copy_certificates(const char *text, struct buffer *out)
{
    for (struct pem_block block; pem_next(&text, &block);) {
        buffer_puts(out, FIRST_LINE);
        buffer_add(out, block.text, block.size);
        buffer_puts(out, LAST_LINE "\n");
    }
}
