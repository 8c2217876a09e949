#include "loader/symbols/source.h"

#include "loader/symbols/names.h"

#include <elfutils/libdwelf.h>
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
        (source->supplement = dwarf_begin_elf(source->supplement_elf, DWARF_C_READ, NULL)))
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
    if (has_dwarf(described) && (source->dwarf = dwarf_begin_elf(described, DWARF_C_READ, NULL)) &&
        supply(source, origin))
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
