/* The readers of sampled code: its call frame information, symbols and DWARF. */
#include "loader/symbols/cfi.h"
#include "loader/symbols/source.h"

#include <stdlib.h>
#include <unistd.h>

#define OFFSETS 256
#define STACK 0x7000

static gboolean peek(uint64_t address, uint64_t *word, const void *unused G_GNUC_UNUSED)
{
    *word = address + 64;
    return address - STACK < 4096;
}

static void sample(CbCfi *cfi, CbSource *source, uint64_t address)
{
    CbCpu cpu = {address, .known = UINT64_MAX, .interrupted = address % 2 != 0};
    for (int number = 0; number < CB_DWARF_REGISTERS; number++)
        cpu.registers[number] = STACK;
    const CbStep step = cb_cfi_step(cfi, address, &cpu, peek, NULL);
    const uint64_t start = cb_cfi_function_start(cfi, address);
    g_autoptr(GArray) places = cb_source_places(source, address, start);
    if ((step == CB_STEP_CALLER && !cpu.pc) || start > address || places->len == 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *file, size_t size)
{
    const int fd = cb_memory_file(file, size);
    CbCfi *cfi = cb_cfi_new(fd);
    CbSource *source = cb_source_of_file(fd, &(CbOrigin){"/nonexistent/input", -1});
    for (uint64_t offset = 0, address; offset < size; offset += size / OFFSETS + 1)
        if (cb_cfi_address(cfi, offset, &address))
            sample(cfi, source, address);
    cb_source_free(source);
    cb_cfi_free(cfi);
    close(fd);
    return 0;
}
