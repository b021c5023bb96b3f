/* With no key to trust, no input ends up sealed, and none passes as a whole stream. */
#include "audit/verify_file.h"
#include "base/cleanup.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_failure(void *context, const struct verify *verify)
{
    (void)context;
    if (verify->sealed || !verify->finding_count || !verify->findings[0].text[0])
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(verify_shipped_free) struct verify_shipped shipped = {0};
    cleanup_close int fd = memfd_create("input", MFD_CLOEXEC);
    struct verify_job job = {.keys = &(struct strings){0}, .report = expect_failure};
    struct error err;

    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    if (verify_file_read_seals(fd, &shipped, &err) == 0)
        job.shipped = &shipped;
    lseek(fd, 0, SEEK_SET);
    verify_file(&job, fd, &err);
    return 0;
}
