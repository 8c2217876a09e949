/* Finds the files that an ELF file's symbols and DWARF were moved to. Only local ones. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

/* Where a file came from. */
typedef struct {
    char *path; /* as its process sees it */
    int root;   /* that process's root directory, or -1 if it is ours */
} CbOrigin;

/* Reads by pread as parts are needed: a mapping would kill us if the file were cut short. */
Elf *cb_elf_open(int fd);
/* NULL unless it is there, with contents. */
Elf_Scn *cb_elf_section(Elf *elf, const char *name);

/* Each gives a descriptor, or -1. What is found has the right build id or checksum. */

/* By build id, or by .gnu_debuglink. */
int cb_debug_file_open(Elf *elf, const CbOrigin *origin);
/* The part that dwz moved to a file that a package's programs share. */
int cb_debug_supplement_open(Dwarf *dwarf, const CbOrigin *origin);

/* A file with these contents, which is gone when it is closed. */
int cb_memory_file(const void *bytes, size_t size);
