/* Finds the files that an ELF file's symbols and DWARF were moved to. Only local ones. */
#pragma once

#include "loader/symbols/elf_file.h"

#include <elfutils/libdw.h>
#include <glib.h>

/* Where a file came from. */
typedef struct {
    char *path; /* as its process sees it */
    int root;   /* that process's root directory, or -1 if it is ours */
} CbFileOrigin;

/* Each gives a descriptor, or -1. What is found has the right build id or checksum. */

/* By build id, or by .gnu_debuglink. */
int cb_debug_file_open(Elf *elf, const CbFileOrigin *origin);
/* The part that dwz moved to a file that a package's programs share. */
int cb_debug_supplement_open(Dwarf *dwarf, const CbFileOrigin *origin);
