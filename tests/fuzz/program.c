/* The reader of the start of a container's program. Only an ELF file may earn a loader. */
#include "attach/exec_sequel.h"
#include "base/file.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int fd = file_in_memory(data, size);

    if (fd < 0)
        abort();
    if (exec_sequel_of(fd) == SEQUEL_LOADER &&
        (size < SELFMAG || memcmp(data, ELFMAG, SELFMAG) != 0))
        abort();
    close(fd);
    return 0;
}
