/* The kernel's ClientHello parser. */
#include <cordon/hello.h>

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int holds_name(const uint8_t *data, const struct hello *hello)
{
    const size_t size = hello->name_size < NAME_KEY_SIZE ? hello->name_size : NAME_KEY_SIZE;

    for (size_t last = size - 1; last < hello->end; last++) {
        size_t same = 0;
        while (same < size && tolower(data[last - same]) == hello->name.reversed[same])
            same++;
        if (same == size)
            return 1;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hello hello = {0};

    while (hello.state < HELLO_NAMED && hello.next < size) {
        const uint32_t before = hello.next;
        hello_feed(&hello, data[before]);
        /* It moves on, and never waits for what lies past the record. */
        if (hello.next <= before ||
            (hello.state < HELLO_NAMED && hello.end && hello.next >= hello.end))
            abort();
    }
    if (hello.state == HELLO_NAMED &&
        (hello.next != hello.end || (hello.end <= size && !holds_name(data, &hello))))
        abort();
    return 0;
}
