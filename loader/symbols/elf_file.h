/* An ELF file's headers and bytes. Addresses are as linked, and offsets are in the file. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
} CbRange;

static inline gboolean cb_range_holds(const CbRange *range, uint64_t address)
{
    return address >= range->start && address < range->end;
}

/* These take a GArray whose elements each begin with a CbRange. Equal starts keep their order. */
void cb_ranges_sort(GArray *ranges);
/* How many start at or below `address`. */
guint cb_ranges_position(const GArray *ranges, uint64_t address);
/* The innermost element that holds `address`, or NULL. */
const void *cb_ranges_find(const GArray *ranges, uint64_t address);

/* NULL unless it is ELF, with as few sections and segments as a linked file has. Reads by pread as
 * parts are needed: a mapping would kill us if the file were cut short. */
Elf *cb_elf_open(int fd);
/* NULL unless it is there, with contents. */
Elf_Scn *cb_elf_section(Elf *elf, const char *name);
/* Empty unless it is there, with contents. */
CbRange cb_elf_section_range(Elf *elf, const char *name);

/* A file with these contents, which is gone when it is closed; or -1. */
int cb_memory_file(const void *bytes, size_t size);

/* A program or library. Segments that reach beyond the file are left out, and the fields of a file
 * that is not ELF stay empty. */
typedef struct {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    GArray *loads;                  /* GElf_Phdr, of type PT_LOAD */
    GElf_Phdr dynamic, frame_index; /* PT_DYNAMIC and PT_GNU_EH_FRAME, or zero */
    gboolean has_interpreter;
} CbElfFile;

/* Never NULL. The descriptor stays the caller's, and must outlive it. */
CbElfFile *cb_elf_file_new(int fd);
void cb_elf_file_free(CbElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbElfFile, cb_elf_file_free)

gboolean cb_elf_is_native(const CbElfFile *file); /* 64-bit, and for this processor */
gboolean cb_elf_is_program(const CbElfFile *file);
gboolean cb_elf_is_go(const CbElfFile *file);

typedef enum {
    CB_ELF_ANY = 0,
    CB_ELF_CODE = PF_X, /* and not writable */
    CB_ELF_DATA = PF_W, /* and not executable */
} CbElfContent;

/* 0 unless all `size` bytes are in one segment of that kind. */
uint64_t cb_elf_offset(const CbElfFile *file, uint64_t address, uint64_t size, CbElfContent kind);
gboolean cb_elf_read(const CbElfFile *file, uint64_t address, void *to, size_t size,
                     CbElfContent kind);
/* 0 unless the offset is in an executable segment. */
uint64_t cb_elf_code_address(const CbElfFile *file, uint64_t offset);
/* Lasts as long as the file. NULL if the bytes are not all there. */
Elf_Data *cb_elf_chunk(const CbElfFile *file, uint64_t offset, uint64_t size, Elf_Type type);
