#include "tool/reply.h"

#include "audit/notice.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    NOTE_SIZE = 2048,
    DENIALS_SHOWN = 20,
};

__attribute__((format(printf, 2, 0))) static void add_note(struct buffer *text, const char *format,
                                                           va_list arguments)
{
    const bool mid_line = text->size > 0 && text->data[text->size - 1] != '\n';
    char note[NOTE_SIZE];

    vsnprintf(note, sizeof(note), format, arguments);
    buffer_printf(text, "%s[cordon: %s]\n", mid_line ? "\n" : "", note);
}

void reply_note(struct reply *reply, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_note(&reply->text, format, arguments);
    va_end(arguments);
}

int reply_fail(struct reply *reply, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_note(&reply->text, format, arguments);
    va_end(arguments);
    reply->is_error = true;
    return 0;
}

void reply_denials(struct reply *reply, const struct strings *denials)
{
    for (size_t i = 0; i < denials->count && i < DENIALS_SHOWN; i++)
        reply_note(reply, "%s", denials->items[i]);
    if (denials->count > DENIALS_SHOWN)
        reply_note(reply, "further denials are not shown");
    if (denials->count > 0)
        reply_note(reply, NOTICE_ADVICE_FOR_MODEL);
}

void reply_free(struct reply *reply)
{
    buffer_free(&reply->text);
}
