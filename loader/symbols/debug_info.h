/* Functions, source lines and inlined calls by address, from one file's symbols and DWARF. */
#pragma once

#include "loader/symbols/debug_file.h"

/* One level of inlining at an address. */
typedef struct {
    char *function; /* NULL if unknown, as may the file be */
    char *file;
    uint32_t line;
} CbSourceLine;

typedef struct CbDebugInfo CbDebugInfo;

/* Can take seconds. The descriptor stays the caller's, and is not needed afterwards. */
CbDebugInfo *cb_debug_info_of_file(int fd, const CbFileOrigin *origin);
CbDebugInfo *cb_debug_info_of_kernel(void);
void cb_debug_info_free(CbDebugInfo *info);

/* The CbSourceLines at an address, outermost first; at least one, of which nothing is known if the
 * address is 0. `start` is that of cb_symbols_name_at. */
GArray *cb_debug_info_lines(CbDebugInfo *info, uint64_t address, uint64_t start);
