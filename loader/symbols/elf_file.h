/* What the readers of ELF files share. A file may have been written by anyone. */
#pragma once

#include <gelf.h>
#include <glib.h>

/* NULL unless it is ELF, with as few sections and segments as a linked file has. Reads by pread as
 * parts are needed: a mapping would kill us if the file were cut short. */
Elf *cb_elf_open(int fd);

/* NULL unless it is there, with contents. */
Elf_Scn *cb_elf_section(Elf *elf, const char *name);

/* A file with these contents, which is gone when it is closed; or -1. */
int cb_memory_file(const void *bytes, size_t size);

/* The table in .eh_frame_hdr, by which even a stripped file knows where its functions start. All
 * zero is an empty one. It lasts as long as its Elf. */
typedef struct {
    const char *entries;
    size_t count;
    uint64_t base;
} CbFrameIndex;

/* `segment` is of type PT_GNU_EH_FRAME. */
CbFrameIndex cb_frame_index_read(Elf *elf, const GElf_Phdr *segment);

/* The last function that starts at or below `address`, and the address of its entry in .eh_frame.
 * FALSE if there is none. */
gboolean cb_frame_index_find(const CbFrameIndex *index, uint64_t address, uint64_t *start,
                             uint64_t *description);
