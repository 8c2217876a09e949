/* Where an ELF file's code is loaded, and how to get from a frame of it to its caller's. */
#pragma once

#include "bpf/sample.h"

#include <glib.h>

typedef struct CbCfi CbCfi;

/* The descriptor stays the caller's, and open. The file may hold anything. */
CbCfi *cb_cfi_new(int fd);
void cb_cfi_free(CbCfi *cfi);

/* The address, as linked, of an offset in the file. FALSE if no code lies there. */
gboolean cb_cfi_address(const CbCfi *cfi, uint64_t offset, uint64_t *address);
/* Where the function at this address begins, which even a stripped file knows; or 0. */
uint64_t cb_cfi_function_start(CbCfi *cfi, uint64_t address);

typedef struct {
    uint64_t pc;
    uint64_t registers[CB_DWARF_REGISTERS];
    uint64_t known;       /* a bit for each */
    gboolean interrupted; /* so pc is the next to run, and not the one after a call */
} CbCpu;

/* Gives a word of the stack, or FALSE if it was not copied. */
typedef gboolean (*CbPeekFunc)(uint64_t address, uint64_t *word, const void *data);

typedef enum {
    CB_STEP_CALLER,    /* `cpu` is now as it was in the caller */
    CB_STEP_OUTERMOST, /* the code says that it has none */
    CB_STEP_NO_MEMORY,
    CB_STEP_NO_RULE,
} CbStep;

/* `address` is the frame's as linked. Nothing is guessed: a frame pointer is followed only where
 * the call frame information says that it is one. */
CbStep cb_cfi_step(CbCfi *cfi, uint64_t address, CbCpu *cpu, CbPeekFunc peek, const void *data);
