/*
 * Reading programs and libraries: for the marks' probes, for --func and --usdt, and for samples.
 *
 *   elf_file.c    headers, segments and bytes; turns addresses into file offsets, and back
 *   binary.c      the notes: USDT probes, the build id, and the annotation library's sites
 *   symbols.c     the symbol tables, and /proc/kallsyms
 *   cfi.c         .eh_frame and .debug_frame: the bounds of functions, and one step of unwinding
 *   debug_info.c  DWARF: source lines and inlined calls
 *   debug_file.c  finds separate debug files, inside the process's container too
 *
 * We usually run as root, and anyone may have written a file, or may truncate it while we read. So
 * no file is mapped, and an offset is checked against the segments before a probe is put there.
 * Addresses are as linked. libelf's and libdw's handles are not thread-safe, so each of these
 * objects belongs to one thread.
 */
#pragma once

#include "loader/symbols/elf_file.h"

typedef struct {
    CbRange range;
    const char *name;  /* mangled, and with any @VERSION */
    uint32_t rank;     /* of several names for one function, a sample gets the highest */
    gboolean is_ifunc; /* the resolver, which only picks the code that calls go to */
} CbSymbol;

typedef struct {
    GArray *code; /* CbSymbol, by address */

    /* Private. */
    GStringChunk *names;
    const CbElfFile *probed; /* NULL if it is for samples, which need neither of the next two */
    GHashTable *functions;   /* name -> CbSymbol */
    GHashTable *variables;   /* name -> address */
} CbSymbols;

void cb_symbols_free(CbSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbSymbols, cb_symbols_free)

/* ---- For samples: whatever may name an address ---- */

/* Those of an ELF file and of its debug file, which may be NULL. Both may then be closed. */
CbSymbols *cb_symbols_for_samples(Elf *elf, Elf *debug);
/* The running kernel's. There are none if it hides their addresses from us. */
CbSymbols *cb_symbols_of_kernel(void);

/* The cb_function_name of the symbol that holds `address`; or else of one with no size at `start`,
 * where the code's call frame information begins (0 if it has none); or NULL. Never just the
 * nearest. */
char *cb_symbols_name_at(const CbSymbols *symbols, uint64_t address, uint64_t start);

/* Demangled, and without the suffixes of a compiler's clones and split-off parts. The caller frees
 * it. */
char *cb_function_name(const char *symbol);

/* ---- For probes: variables, and the functions that lie wholly in the file's code ---- */

/* The path is for finding a separate debug file. */
CbSymbols *cb_symbols_for_probes(const CbElfFile *file, const char *path);
/* NULL if there is none. */
const CbSymbol *cb_symbols_function(const CbSymbols *symbols, const char *name);
/* The address; 0 if there is none, or several. */
uint64_t cb_symbols_variable(const CbSymbols *symbols, const char *name);

/* Whether the file takes one of these from another. The list ends in NULL. */
gboolean cb_elf_imports(Elf *elf, const char *const *names);
