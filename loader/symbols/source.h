/* What the symbols and DWARF of one ELF file say of its code. Opening one can take seconds. */
#pragma once

#include "loader/symbols/debug_file.h"
#include "loader/symbols/places.h"

typedef struct CbSource CbSource;

/* The descriptor stays the caller's, and is not needed afterwards. The file may hold anything. */
CbSource *cb_source_of_file(int fd, const CbOrigin *origin);
CbSource *cb_source_of_kernel(void);
void cb_source_free(CbSource *source);

/* The CbPlaces at an address as linked, outermost first; at least one. `start` is that of
 * cb_symbols_find. */
GArray *cb_source_places(CbSource *source, uint64_t address, uint64_t start);
