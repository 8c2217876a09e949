/* The readers of sampled code: its call frame information, symbols and DWARF. */
#include "loader/symbols/cfi.h"
#include "loader/symbols/debug_info.h"

#include <stdlib.h>
#include <unistd.h>

#define OFFSETS 256
#define STACK 0x7000

static gboolean peek(uint64_t address, uint64_t *word, const void *unused G_GNUC_UNUSED)
{
    *word = address + 64;
    return address - STACK < 4096;
}

static void sample(CbCfi *cfi, CbDebugInfo *source, uint64_t address)
{
    CbRegisters cpu = {address, .known = UINT64_MAX, .interrupted = address % 2 != 0};
    for (int number = 0; number < CB_DWARF_REGISTERS; number++)
        cpu.registers[number] = STACK;
    const CbUnwindStep step = cb_cfi_step(cfi, address, &cpu, peek, NULL);
    const uint64_t start = cb_cfi_function_start(cfi, address);
    g_autoptr(GArray) places = cb_debug_info_lines(source, address, start);
    if ((step == CB_STEP_CALLER && !cpu.pc) || start > address || places->len == 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *file, size_t size)
{
    const int fd = cb_memory_file(file, size);
    CbElfFile *elf = cb_elf_file_new(fd);
    CbCfi *cfi = cb_cfi_new(elf);
    CbDebugInfo *source = cb_debug_info_of_file(fd, &(CbFileOrigin){"/nonexistent/input", -1});
    for (uint64_t offset = 0, address; offset < size; offset += size / OFFSETS + 1)
        if ((address = cb_elf_code_address(elf, offset)))
            sample(cfi, source, address);
    cb_debug_info_free(source);
    cb_cfi_free(cfi);
    cb_elf_file_free(elf);
    close(fd);
    return 0;
}
