#include "attach/exec_sequel.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

enum {
    SEGMENTS_BYTES_MAX = 65536 /* the kernel's own limit */
};

/* In both classes of ELF, a segment's header starts with its type. */
static enum exec_sequel read_segments(int fd, uint64_t offset, size_t count, size_t size)
{
    static char table[SEGMENTS_BYTES_MAX];
    const size_t bytes = count * size;
    uint32_t type;

    if (bytes > sizeof(table) || offset > INT64_MAX ||
        pread(fd, table, bytes, (off_t)offset) != (ssize_t)bytes)
        return SEQUEL_NONE;
    for (size_t at = 0; at < bytes; at += size) {
        memcpy(&type, table + at, sizeof(type));
        if (type == PT_INTERP)
            return SEQUEL_LOADER;
    }
    return SEQUEL_NONE;
}

enum exec_sequel exec_sequel_of(int fd)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } header = {0};
    const unsigned char *magic = header.wide.e_ident;

    if (pread(fd, &header, sizeof(header), 0) < 0)
        return SEQUEL_NONE;
    if (memcmp(magic, "#!", 2) == 0)
        return SEQUEL_INTERPRETER;
    if (memcmp(magic, ELFMAG, SELFMAG) != 0)
        return SEQUEL_NONE;
    /* The kernel goes by the size of a segment's header, and not by the class that the file claims.
     */
    if (header.wide.e_phentsize == sizeof(Elf64_Phdr))
        return read_segments(fd, header.wide.e_phoff, header.wide.e_phnum, sizeof(Elf64_Phdr));
    if (header.narrow.e_phentsize == sizeof(Elf32_Phdr))
        return read_segments(fd, header.narrow.e_phoff, header.narrow.e_phnum, sizeof(Elf32_Phdr));
    return SEQUEL_NONE;
}
