/* The first byte is the size of the pieces that the frames come in. What is passed on is whole
 * frames without the key, so a second pass changes nothing. */
#include "broker/frames.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(scrub_free) struct scrub scrub = {0};
    cleanup(frames_free) struct frames first = {0};
    cleanup(frames_free) struct frames second = {0};
    cleanup(buffer_free) struct buffer out = {0};
    cleanup(buffer_free) struct buffer again = {0};
    int rc = scrub_add(&scrub, "secret");

    for (size_t at = 1; rc == 0 && at < size; at += data[0] + 1U)
        rc = frames_feed(&first, &scrub, (const char *)data + at, MIN(data[0] + 1U, size - at),
                         &out);
    if (frames_feed(&second, &scrub, buffer_text(&out), out.size, &again) < 0 ||
        again.size != out.size || memcmp(buffer_text(&again), buffer_text(&out), out.size) != 0)
        abort();
    return 0;
}
