#include "base/text_json.h"

#include "base/cleanup.h"
#include "base/text.h"

json_t *text_json(const char *text)
{
    cleanup(buffer_free) struct buffer valid = {0};
    json_t *string = json_string(text);

    if (string)
        return string;
    text_add_utf8(&valid, text);
    return valid.failed ? NULL : json_string(buffer_text(&valid));
}
