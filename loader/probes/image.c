#include "loader/probes/image.h"

#include "loader/probes/processor.h"
#include "loader/symbols/debug_file.h"
#include "usdt/arch.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 64

struct CbImage {
    int fd, debug_fd;
    Elf *elf, *debug;
    char *path;
    GArray *segments; /* GElf_Phdr, of type PT_LOAD */
    GArray *stubs;    /* CbExtent */
    uint64_t entry, init;
    gboolean is_program, is_static, is_go;
    GElf_Phdr unread_index; /* .eh_frame_hdr */

    /* Read when first needed. */
    GArray *functions;
    GHashTable *by_name;   /* name -> CbFunctionSymbol */
    GHashTable *variables; /* name -> address */
    Dwarf_CFI *frames;
    /* Apart: libdw may read the whole file, and libelf then leaks the sections read before. */
    Elf *frames_elf;
    CbFrameIndex index;
};

static Elf *open_elf(int fd)
{
    Elf *elf = cb_elf_open(fd);
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    if (header && header->e_machine == ARCH_ELF_MACHINE && header->e_phnum <= MAX_SEGMENTS)
        return elf;
    elf_end(elf);
    return NULL;
}

static Elf_Data *segment_data(const CbImage *image, const GElf_Phdr *segment, Elf_Type type)
{
    return segment->p_offset > INT64_MAX || !segment->p_filesz
               ? NULL
               : elf_getdata_rawchunk(image->elf, (int64_t)segment->p_offset, segment->p_filesz,
                                      type);
}

/* The C library has an interpreter too, and a static program may be position-independent. */
static gboolean is_movable_program(const CbImage *image, const GElf_Phdr *dynamic,
                                   gboolean interpreted)
{
    Elf_Data *data = segment_data(image, dynamic, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
            return TRUE;
        interpreted &= entry.d_tag != DT_SONAME;
    }
    return interpreted;
}

static void read_segments(CbImage *image, const GElf_Ehdr *header)
{
    struct stat status = {0};
    GElf_Phdr segment, dynamic = {0};
    gboolean interpreted = FALSE;
    fstat(image->fd, &status);
    const uint64_t size = (uint64_t)status.st_size;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset ||
            segment.p_vaddr > INT64_MAX)
            continue;
        if (segment.p_type == PT_LOAD)
            g_array_append_val(image->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->unread_index = segment;
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
        interpreted |= segment.p_type == PT_INTERP;
    }
    image->is_program =
        header->e_type == ET_EXEC || is_movable_program(image, &dynamic, interpreted);
    image->is_static = image->is_program && !interpreted;
}

static void read_sections(CbImage *image)
{
    static const char *const go[] = {".go.buildinfo", ".note.go.buildid", ".gopclntab", NULL};
    static const char *const stubs[] = {".plt", ".plt.got", ".plt.sec", ".iplt", NULL};
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(image->elf, &names);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);) {
        const char *name = elf_strptr(image->elf, names, header.sh_name);
        const CbExtent extent = {header.sh_addr, header.sh_addr + header.sh_size};
        if (g_strcmp0(name, ".init") == 0)
            image->init = header.sh_addr;
        image->is_go |= name && g_strv_contains(go, name);
        if (name && g_strv_contains(stubs, name) && image->stubs->len < MAX_SEGMENTS)
            g_array_append_val(image->stubs, extent);
    }
}

CbImage *cb_image_open(int fd, const char *path)
{
    Elf *elf = open_elf(fd);
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header)) {
        elf_end(elf);
        return NULL;
    }
    CbImage *image = g_new(CbImage, 1);
    *image = (CbImage){fd,
                       -1,
                       elf,
                       .path = g_strdup(path),
                       .segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr)),
                       .stubs = g_array_new(FALSE, FALSE, sizeof(CbExtent)),
                       .entry = header.e_entry};
    read_segments(image, &header);
    read_sections(image);
    return image;
}

void cb_image_free(CbImage *image)
{
    if (!image)
        return;
    if (image->functions) {
        g_array_unref(image->functions);
        g_hash_table_unref(image->by_name);
        g_hash_table_unref(image->variables);
    }
    dwarf_cfi_end(image->frames);
    elf_end(image->frames_elf);
    elf_end(image->elf);
    elf_end(image->debug);
    if (image->debug_fd >= 0)
        close(image->debug_fd);
    g_array_unref(image->segments);
    g_array_unref(image->stubs);
    g_free(image->path);
    g_free(image);
}

gboolean cb_image_is_program(const CbImage *image)
{
    return image->is_program;
}

gboolean cb_image_is_static(const CbImage *image)
{
    return image->is_static;
}

gboolean cb_image_is_go(const CbImage *image)
{
    return image->is_go;
}

uint64_t cb_image_entry(const CbImage *image)
{
    return image->entry;
}

uint64_t cb_image_start_up(const CbImage *image)
{
    return image->init ? image->init : image->entry;
}

/* ---- Bytes ---- */

static uint64_t offset_with(const CbImage *image, uint64_t address, uint64_t size, uint32_t mask,
                            uint32_t flags)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        const uint64_t into = address - segment->p_vaddr;
        if ((segment->p_flags & mask) == flags && into < segment->p_filesz &&
            size <= segment->p_filesz - into)
            return segment->p_offset + into;
    }
    return 0;
}

uint64_t cb_image_offset(const CbImage *image, uint64_t address, uint64_t size, gboolean code)
{
    return offset_with(image, address, size, PF_W | PF_X, code ? PF_X : PF_W);
}

gboolean cb_image_maps_twice(const CbImage *image, uint64_t address)
{
    const uint64_t page_size = (uint64_t)getpagesize();
    const uint64_t page = cb_image_offset(image, address, 1, FALSE) / page_size;
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        if (segment->p_flags & PF_W && segment->p_vaddr + segment->p_filesz <= address &&
            segment->p_offset / page_size <= page &&
            page * page_size < segment->p_offset + segment->p_filesz)
            return TRUE;
    }
    return FALSE;
}

static gboolean read_at(const CbImage *image, uint64_t offset, void *to, size_t size)
{
    return offset && pread(image->fd, to, size, (off_t)offset) == (ssize_t)size;
}

gboolean cb_image_read_code(const CbImage *image, uint64_t address, void *to, size_t size)
{
    return read_at(image, cb_image_offset(image, address, size, TRUE), to, size);
}

GArray *cb_image_code(const CbImage *image)
{
    GArray *code = g_array_new(FALSE, FALSE, sizeof(CbExtent));
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        /* An offset of 0 stands for none, and is the ELF header's anyway. */
        const CbExtent extent = {segment->p_vaddr + (segment->p_offset ? 0 : sizeof(Elf64_Ehdr)),
                                 segment->p_vaddr + segment->p_filesz};
        if ((segment->p_flags & (PF_W | PF_X)) == PF_X && extent.start < extent.end)
            g_array_append_val(code, extent);
    }
    return code;
}

/* ---- Symbols ---- */

static void add_symbol(CbImage *image, const GElf_Sym *symbol, const char *name)
{
    const int type = GELF_ST_TYPE(symbol->st_info);
    gpointer known;
    if (type == STT_OBJECT) {
        const gboolean clash = g_hash_table_lookup_extended(image->variables, name, NULL, &known) &&
                               known != (gpointer)symbol->st_value;
        g_hash_table_insert(image->variables, (gpointer)name,
                            clash ? NULL : (gpointer)symbol->st_value);
    } else if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size &&
               cb_image_offset(image, symbol->st_value, symbol->st_size, TRUE)) {
        const CbFunctionSymbol function = {
            name, {symbol->st_value, symbol->st_value + symbol->st_size}, type == STT_GNU_IFUNC};
        g_array_append_val(image->functions, function);
    }
}

/* The first table of this type. Gives whether there is one. */
static gboolean read_table(CbImage *image, Elf *elf, uint32_t type)
{
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        Elf_Data *data = header.sh_type == type ? elf_getdata(at, NULL) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && *name && symbol.st_shndx != SHN_UNDEF)
                add_symbol(image, &symbol, name);
        }
        if (data)
            return TRUE;
    }
    return FALSE;
}

static int compare_functions(gconstpointer one, gconstpointer other)
{
    const CbFunctionSymbol *a = one, *b = other;
    return (a->extent.start > b->extent.start) - (a->extent.start < b->extent.start);
}

const GArray *cb_image_functions(CbImage *image)
{
    if (image->functions)
        return image->functions;
    image->functions = g_array_new(FALSE, FALSE, sizeof(CbFunctionSymbol));
    image->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    image->variables = g_hash_table_new(g_str_hash, g_str_equal);
    read_table(image, image->elf, SHT_DYNSYM);
    if (!read_table(image, image->elf, SHT_SYMTAB)) {
        image->debug_fd = cb_debug_file_open(image->elf, &(CbOrigin){image->path, -1});
        if ((image->debug = open_elf(image->debug_fd)))
            read_table(image, image->debug, SHT_SYMTAB);
    }
    g_array_sort(image->functions, compare_functions);
    for (guint i = 0; i < image->functions->len; i++) {
        CbFunctionSymbol *function = &g_array_index(image->functions, CbFunctionSymbol, i);
        g_hash_table_insert(image->by_name, (gpointer)function->name, function);
    }
    return image->functions;
}

const CbFunctionSymbol *cb_image_function(CbImage *image, const char *name)
{
    cb_image_functions(image);
    return g_hash_table_lookup(image->by_name, name);
}

gboolean cb_image_imports(const CbImage *image, const char *const *names)
{
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);) {
        Elf_Data *data = header.sh_type == SHT_DYNSYM ? elf_getdata(at, NULL) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);
            if (name && symbol.st_shndx == SHN_UNDEF && g_strv_contains(names, name))
                return TRUE;
        }
        if (data)
            break;
    }
    return FALSE;
}

uint64_t cb_image_variable(CbImage *image, const char *name)
{
    cb_image_functions(image);
    return (uint64_t)g_hash_table_lookup(image->variables, name);
}

/* ---- Unwinding tables ---- */

/* libdw tells the rules at an address, but not where their function starts and ends. */
static gboolean indexed_extent(CbImage *image, uint64_t address, CbExtent *extent)
{
    if (image->unread_index.p_filesz)
        image->index = cb_frame_index_read(image->elf, &image->unread_index);
    image->unread_index.p_filesz = 0;
    uint64_t at;
    if (!cb_frame_index_find(&image->index, address, &extent->start, &at))
        return FALSE;
    struct {
        int32_t length, common, start;
        uint32_t size;
    } entry;
    if (!read_at(image, offset_with(image, at, sizeof entry, 0, 0), &entry, sizeof entry) ||
        at + offsetof(__typeof__(entry), start) + entry.start != extent->start)
        return FALSE;
    extent->end = extent->start + entry.size;
    return cb_extent_holds(extent, address);
}

gboolean cb_image_extent(CbImage *image, uint64_t address, CbExtent *extent)
{
    for (guint i = 0; i < image->stubs->len; i++)
        if (cb_extent_holds(&g_array_index(image->stubs, CbExtent, i), address))
            return FALSE;
    const GArray *functions = cb_image_functions(image);
    guint low = 0, high = functions->len;
    while (high - low > 1) {
        const guint middle = low + (high - low) / 2;
        *(g_array_index(functions, CbFunctionSymbol, middle).extent.start <= address ? &low
                                                                                     : &high) =
            middle;
    }
    *extent = high ? g_array_index(functions, CbFunctionSymbol, low).extent : (CbExtent){0};
    return cb_extent_holds(extent, address) || indexed_extent(image, address, extent);
}

gboolean cb_image_has_frame(CbImage *image, uint64_t address)
{
    if (!image->frames_elf && (image->frames_elf = open_elf(image->fd)))
        image->frames = dwarf_getcfi_elf(image->frames_elf);
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *rule;
    size_t length;
    const gboolean has_frame =
        image->frames && dwarf_cfi_addrframe(image->frames, address, &frame) == 0 &&
        dwarf_frame_cfa(frame, &rule, &length) == 0 && length > 0 &&
        !(length == 1 && rule->atom == DW_OP_bregx && rule->number == CB_DWARF_STACK_POINTER &&
          rule->number2 == CB_PUSHED_BY_CALL);
    free(frame);
    return has_frame;
}
