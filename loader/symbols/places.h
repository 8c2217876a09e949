/* Source lines and inlined calls, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

/* One level of the source at an address. */
typedef struct {
    char *function; /* NULL if unknown, as may the file be */
    char *file;
    uint32_t line;
} CbPlace;

/* A GArray of CbPlace, which frees their strings. */
GArray *cb_places_new(void);

typedef struct CbUnits CbUnits;

/* `dwarf` stays the caller's. */
CbUnits *cb_units_new(Dwarf *dwarf);
void cb_units_free(CbUnits *units);

/* Appends the function at `address` and then those inlined into it there, if DWARF covers it. */
void cb_units_find(CbUnits *units, uint64_t address, GArray *places);
