/* Call frame information: where even a stripped file's functions lie, and how to unwind them. */
#pragma once

#include "bpf/sample.h"
#include "loader/symbols/elf_file.h"

typedef struct CbCfi CbCfi;

/* The file must outlive it. */
CbCfi *cb_cfi_new(const CbElfFile *file);
void cb_cfi_free(CbCfi *cfi);

/* Of the function at this address. They give 0 or FALSE if .eh_frame does not say. */
uint64_t cb_cfi_function_start(CbCfi *cfi, uint64_t address);
gboolean cb_cfi_function_range(const CbCfi *cfi, uint64_t address, CbRange *range);
/* Whether it has more on the stack here than the bytes that its call pushed. */
gboolean cb_cfi_has_frame(CbCfi *cfi, uint64_t address, uint64_t pushed_by_call);

typedef struct {
    uint64_t pc;
    uint64_t registers[CB_DWARF_REGISTERS];
    uint64_t known;       /* a bit for each */
    gboolean interrupted; /* so pc is the next to run, and not the one after a call */
} CbRegisters;

/* Gives a word of the stack, or FALSE if it was not copied. */
typedef gboolean (*CbPeekFunc)(uint64_t address, uint64_t *word, const void *data);

typedef enum {
    CB_STEP_CALLER,    /* `cpu` is now as it was in the caller */
    CB_STEP_OUTERMOST, /* the code says that it has none */
    CB_STEP_NO_MEMORY,
    CB_STEP_NO_RULE,
} CbUnwindStep;

/* `address` is the frame's as linked. Nothing is guessed: a frame pointer is followed only where
 * the call frame information says that it is one. On aarch64, code that has none is read instead.
 */
CbUnwindStep cb_cfi_step(CbCfi *cfi, uint64_t address, CbRegisters *cpu, CbPeekFunc peek,
                         const void *data);
