#include "loader/symbols/source.h"

#include "loader/symbols/names.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

struct CbSource {
    CbSymbols *symbols;
    CbUnits *units; /* NULL without DWARF */
    Dwarf *dwarf, *supplement;
    Elf *elf, *debug_elf, *supplement_elf;
};

static gboolean has_dwarf(Elf *elf)
{
    return cb_elf_section(elf, ".debug_info") || cb_elf_section(elf, ".zdebug_info");
}

static gboolean has_endless_string(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return TRUE;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        const gboolean is_table =
            name && strstr(name, "debug") &&
            (g_str_has_suffix(name, "_str") || g_str_has_suffix(name, "_str.dwo"));
        const Elf_Data *data = is_table ? elf_getdata(at, NULL) : NULL;
        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return TRUE;
    }
    return FALSE;
}

/* libdw 0.188 gives out a table's last string even if it has no end. Beginning inflates them. */
static Dwarf *begin_dwarf(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (dwarf && has_endless_string(elf))
        g_clear_pointer(&dwarf, dwarf_end);
    return dwarf;
}

/* libdw has read all that it needs once it has begun. */
static void let_go(Elf *elf, int fd)
{
    elf_cntl(elf, ELF_C_FDDONE);
    if (fd >= 0)
        close(fd);
}

/* Left to itself, libdw would open whatever path the file names. */
static gboolean supply(CbSource *source, const CbOrigin *origin)
{
    const char *name;
    const void *build_id;
    if (dwelf_dwarf_gnu_debugaltlink(source->dwarf, &name, &build_id) == 0)
        return TRUE;
    const int fd = cb_debug_supplement_open(source->dwarf, origin);
    if ((source->supplement_elf = cb_elf_open(fd)) &&
        (source->supplement = begin_dwarf(source->supplement_elf)))
        dwarf_setalt(source->dwarf, source->supplement);
    let_go(source->supplement_elf, fd);
    return source->supplement != NULL;
}

CbSource *cb_source_of_file(int fd, const CbOrigin *origin)
{
    CbSource *source = g_new0(CbSource, 1);
    Elf *elf = source->elf = cb_elf_open(fd);
    const int debug_fd = elf && !has_dwarf(elf) ? cb_debug_file_open(elf, origin) : -1;
    source->debug_elf = cb_elf_open(debug_fd);
    source->symbols = cb_symbols_of_elf(elf, source->debug_elf);

    Elf *described = source->debug_elf ? source->debug_elf : elf;
    if (has_dwarf(described) && (source->dwarf = begin_dwarf(described)) && supply(source, origin))
        source->units = cb_units_new(source->dwarf);
    let_go(source->debug_elf, debug_fd);
    let_go(elf, -1);
    return source;
}

CbSource *cb_source_of_kernel(void)
{
    CbSource *source = g_new0(CbSource, 1);
    source->symbols = cb_symbols_of_kernel();
    return source;
}

void cb_source_free(CbSource *source)
{
    if (!source)
        return;
    cb_symbols_free(source->symbols);
    cb_units_free(source->units);
    dwarf_end(source->dwarf);
    dwarf_end(source->supplement);
    elf_end(source->elf);
    elf_end(source->debug_elf);
    elf_end(source->supplement_elf);
    g_free(source);
}

GArray *cb_source_places(CbSource *source, uint64_t address, uint64_t start)
{
    GArray *places = cb_places_new();
    if (source->units)
        cb_units_find(source->units, address, places);
    g_array_set_size(places, MAX(places->len, 1));

    /* A symbol has the scope and parameters that DWARF's name of a local C++ function lacks. */
    const char *symbol = cb_symbols_find(source->symbols, address, start);
    CbPlace *outermost = &g_array_index(places, CbPlace, 0);
    if (symbol) {
        g_free(outermost->function);
        outermost->function = cb_function_name(symbol);
    }
    return places;
}
