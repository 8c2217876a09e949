/* The names of functions, from symbol tables. */
#pragma once

#include <libelf.h>
#include <stdint.h>

typedef struct CbSymbols CbSymbols;

/* Those of an ELF file and of its debug file, which may be NULL. Both may then be closed. */
CbSymbols *cb_symbols_of_elf(Elf *elf, Elf *debug);
/* The running kernel's. There are none if it hides their addresses from us. */
CbSymbols *cb_symbols_of_kernel(void);
void cb_symbols_free(CbSymbols *symbols);

/* The symbol whose extent holds `address`; or else one with no size at `start`, where the code's
 * call frame information begins (0 if it has none); or NULL. Never just the nearest. */
const char *cb_symbols_find(const CbSymbols *symbols, uint64_t address, uint64_t start);

/* Demangled, and without what tells a compiler's copies and parts of one function apart. The
 * caller frees it. */
char *cb_function_name(const char *symbol);
