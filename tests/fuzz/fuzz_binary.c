/* The ELF note reader. Whatever it accepts must be safe to hand to the kernel as probes. */
#include "loader/symbols/binary.h"
#include "usdt/arch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void require_bytes(const uint8_t *file, size_t size, uint64_t offset, const void *bytes,
                          size_t count)
{
    if (offset > size || count > size - offset || memcmp(file + offset, bytes, count) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *file, size_t size)
{
    const int fd = memfd_create("input", 0);
    if (write(fd, file, size) != (ssize_t)size)
        abort();
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    close(fd);
    if (!binary || !binary->annotated || binary->problem)
        return 0;

    const CbMarkSites *sites = &binary->sites;
    const uint64_t nops[] = {sites->drain, sites->direct, sites->mute, sites->select,
                             sites->select + (CALI_ABI_SELECT_SITES - 1) * ARCH_NOP_SIZE};
    for (size_t i = 0; i < G_N_ELEMENTS(nops); i++)
        require_bytes(file, size, nops[i], ARCH_NOP_BYTES, ARCH_NOP_SIZE);
    const uint64_t magic = CALI_ABI_MAGIC;
    require_bytes(file, size, sites->process + offsetof(struct cali_abi_process, magic), &magic,
                  sizeof magic);
    return 0;
}
