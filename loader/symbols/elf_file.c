#include "loader/symbols/elf_file.h"

#include "usdt/arch.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Ranges seldom nest, and then only a few deep: the entry points of a routine, say. */
#define MAX_NESTED 16
/* Linkers write a handful, and each look-up goes through them all. */
#define MAX_LOADS 256

#define HAS_EXTENDED_COUNTS(header)                                                                \
    (((header).e_shnum == 0 && (header).e_shoff != 0) || (header).e_phnum == PN_XNUM)

/* ---- Ranges ---- */

static int compare_starts(gconstpointer left, gconstpointer right)
{
    const CbRange *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void cb_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_starts);
}

static const CbRange *range_at(const GArray *ranges, size_t index)
{
    return (const void *)(ranges->data + index * g_array_get_element_size((GArray *)ranges));
}

guint cb_ranges_position(const GArray *ranges, uint64_t address)
{
    guint low = 0;
    for (guint high = ranges->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (range_at(ranges, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const void *cb_ranges_find(const GArray *ranges, uint64_t address)
{
    const guint above = cb_ranges_position(ranges, address);
    for (guint i = above; i > 0 && above - i < MAX_NESTED; i--)
        if (address < range_at(ranges, i - 1)->end)
            return range_at(ranges, i - 1);
    return NULL;
}

/* ---- Sections ---- */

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

CbRange cb_elf_section_range(Elf *elf, const char *name)
{
    GElf_Shdr header = {0};
    gelf_getshdr(cb_elf_section(elf, name), &header);
    return (CbRange){header.sh_addr, header.sh_addr + header.sh_size};
}

int cb_memory_file(const void *bytes, size_t size)
{
    const int fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

/* ---- Segments ---- */

CbElfFile *cb_elf_file_new(int fd)
{
    CbElfFile *file = g_new(CbElfFile, 1);
    *file = (CbElfFile){fd, cb_elf_open(fd), .loads = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr))};
    struct stat status;
    if (!gelf_getehdr(file->elf, &file->header) || fstat(fd, &status) != 0)
        return file;
    const uint64_t size = (uint64_t)status.st_size;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset ||
            segment.p_vaddr > INT64_MAX)
            continue;
        if (segment.p_type == PT_LOAD && file->loads->len < MAX_LOADS)
            g_array_append_val(file->loads, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            file->frame_index = segment;
        else if (segment.p_type == PT_DYNAMIC)
            file->dynamic = segment;
        file->has_interpreter |= segment.p_type == PT_INTERP;
    }
    return file;
}

void cb_elf_file_free(CbElfFile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    g_array_unref(file->loads);
    g_free(file);
}

gboolean cb_elf_is_native(const CbElfFile *file)
{
    return gelf_getclass(file->elf) == ELFCLASS64 && file->header.e_machine == ARCH_ELF_MACHINE;
}

/* The C library has an interpreter too, and a static program may be position-independent. */
gboolean cb_elf_is_program(const CbElfFile *file)
{
    if (file->header.e_type == ET_EXEC)
        return TRUE;
    Elf_Data *data = cb_elf_chunk(file, file->dynamic.p_offset, file->dynamic.p_filesz, ELF_T_DYN);
    gboolean has_soname = FALSE;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
            return TRUE;
        has_soname |= entry.d_tag == DT_SONAME;
    }
    return file->has_interpreter && !has_soname;
}

gboolean cb_elf_is_go(const CbElfFile *file)
{
    return cb_elf_section(file->elf, ".go.buildinfo") ||
           cb_elf_section(file->elf, ".note.go.buildid") || cb_elf_section(file->elf, ".gopclntab");
}

uint64_t cb_elf_offset(const CbElfFile *file, uint64_t address, uint64_t size, CbElfContent kind)
{
    for (guint i = 0; i < file->loads->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->loads, GElf_Phdr, i);
        const uint64_t into = address - segment->p_vaddr;
        if ((kind == CB_ELF_ANY || (segment->p_flags & (PF_W | PF_X)) == kind) &&
            into < segment->p_filesz && size <= segment->p_filesz - into)
            return segment->p_offset + into;
    }
    return 0;
}

gboolean cb_elf_read(const CbElfFile *file, uint64_t address, void *to, size_t size,
                     CbElfContent kind)
{
    const uint64_t offset = cb_elf_offset(file, address, size, kind);
    return offset && pread(file->fd, to, size, (off_t)offset) == (ssize_t)size;
}

uint64_t cb_elf_code_address(const CbElfFile *file, uint64_t offset)
{
    for (guint i = 0; i < file->loads->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->loads, GElf_Phdr, i);
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz)
            return segment->p_vaddr + offset - segment->p_offset;
    }
    return 0;
}

Elf_Data *cb_elf_chunk(const CbElfFile *file, uint64_t offset, uint64_t size, Elf_Type type)
{
    return offset <= INT64_MAX && size
               ? elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type)
               : NULL;
}
