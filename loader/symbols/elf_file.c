#include "loader/symbols/elf_file.h"

#include <dwarf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HAS_EXTENDED_COUNTS(header)                                                                \
    (((header).e_shnum == 0 && (header).e_shoff != 0) || (header).e_phnum == PN_XNUM)

/* libelf makes room for every section as it opens a file, and a sparse one can claim billions. */
Elf *cb_elf_open(int fd)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0 ||
        (header.wide.e_ident[EI_CLASS] == ELFCLASS64 ? HAS_EXTENDED_COUNTS(header.wide)
                                                     : HAS_EXTENDED_COUNTS(header.narrow)))
        return NULL;
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

Elf_Scn *cb_elf_section(Elf *elf, const char *name)
{
    size_t names;
    GElf_Shdr header;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
            return section;
    return NULL;
}

int cb_memory_file(const void *bytes, size_t size)
{
    const int fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

/* Relative to the index, as each entry has them. */
typedef struct {
    int32_t start, description;
} Entry;

/* Linkers write it in one form: this, the address of .eh_frame, a count, and sorted entries. */
CbFrameIndex cb_frame_index_read(Elf *elf, const GElf_Phdr *segment)
{
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint32_t header[3];
    const Elf_Data *data =
        segment->p_offset <= INT64_MAX && segment->p_filesz >= sizeof header
            ? elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE)
            : NULL;
    if (!data || memcmp(data->d_buf, form, sizeof form) != 0)
        return (CbFrameIndex){0};
    memcpy(header, data->d_buf, sizeof header);
    return (CbFrameIndex){(const char *)data->d_buf + sizeof header,
                          MIN(header[2], (data->d_size - sizeof header) / sizeof(Entry)),
                          segment->p_vaddr};
}

gboolean cb_frame_index_find(const CbFrameIndex *index, uint64_t address, uint64_t *start,
                             uint64_t *description)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = (low + high) / 2;
        Entry entry;
        memcpy(&entry, index->entries + middle * sizeof entry, sizeof entry);
        if (index->base + entry.start > address) {
            high = middle;
            continue;
        }
        *start = index->base + entry.start;
        *description = index->base + entry.description;
        low = middle + 1;
    }
    return low > 0;
}
