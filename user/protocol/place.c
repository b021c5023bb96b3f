#include "protocol/place.h"

#include "protocol/ask.h"

int place_ask_entry(enum layout_kind kind, const char *path, const char *text, struct error *err)
{
    const uint32_t number = kind;

    return monitor_ask(OP_ADD_ENTRY, &(struct ask){ASK_DATA(number), ASK_TEXTS(path, text)}, err);
}

int place_ask_copy(const char *path, int fd, const char *text, struct error *err)
{
    const uint32_t kind = LAYOUT_FILE;

    return monitor_ask(OP_ADD_ENTRY,
                       &(struct ask){ASK_DATA(kind), ASK_TEXTS(path, text), ASK_FDS(fd)}, err);
}

int place_ask_entries(struct strings *paths, struct buffer *kinds, struct error *err)
{
    cleanup(strings_free) struct strings texts = {0};
    const int rc =
        monitor_ask(OP_LIST_ENTRIES, &(struct ask){.answers = kinds, .answer_texts = &texts}, err);

    for (size_t i = 0; i < texts.count; i += 2)
        if (strings_add(paths, texts.items[i]) < 0)
            return error_memory(err);
    return rc;
}
