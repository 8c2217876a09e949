#include "loader/symbols/places.h"

#include "loader/symbols/names.h"
#include "loader/symbols/ranges.h"

#include <dwarf.h>

#define MAX_NESTING 256

/* libdw's own look-ups need .debug_aranges, which clang leaves out, and read a whole unit for each
 * address. The values of these ranges are the offsets of entries. */
struct CbUnits {
    Dwarf *dwarf;
    GArray *ranges;
    GHashTable *functions; /* a unit's offset -> its ranges, once asked for */
};

static void clear_place(gpointer data)
{
    CbPlace *place = data;
    g_free(place->function);
    g_free(place->file);
}

GArray *cb_places_new(void)
{
    GArray *places = g_array_new(FALSE, TRUE, sizeof(CbPlace));
    g_array_set_clear_func(places, clear_place);
    return places;
}

static void add_ranges(GArray *ranges, Dwarf_Die *entry)
{
    CbRange range = {.value = dwarf_dieoffset(entry)};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &range.start, &range.end)) > 0;)
        if (range.start > 1) /* where linkers put the code that they discard */
            g_array_append_val(ranges, range);
}

CbUnits *cb_units_new(Dwarf *dwarf)
{
    CbUnits *units = g_new(CbUnits, 1);
    *units = (CbUnits){dwarf, cb_ranges_new(),
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        add_ranges(units->ranges, &entry);
    cb_ranges_sort(units->ranges);
    return units;
}

void cb_units_free(CbUnits *units)
{
    if (!units)
        return;
    g_array_unref(units->ranges);
    g_hash_table_unref(units->functions);
    g_free(units);
}

/* Functions lie in namespaces, modules, local classes and other functions. */
static void add_functions(GArray *ranges, Dwarf_Die *parent, int depth)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(parent, &entry); !end && depth < MAX_NESTING;
         end = dwarf_siblingof(&entry, &entry)) {
        if (dwarf_tag(&entry) == DW_TAG_subprogram)
            add_ranges(ranges, &entry);
        if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine)
            add_functions(ranges, &entry, depth + 1);
    }
}

static const GArray *functions_of(CbUnits *units, Dwarf_Die *unit)
{
    GArray *ranges = g_hash_table_lookup(units->functions, (gpointer)dwarf_dieoffset(unit));
    if (!ranges) {
        add_functions(ranges = cb_ranges_new(), unit, 0);
        cb_ranges_sort(ranges);
        g_hash_table_insert(units->functions, (gpointer)dwarf_dieoffset(unit), ranges);
    }
    return ranges;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static gboolean number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static char *name_of(Dwarf_Die *function)
{
    const char *symbol = text_of(function, DW_AT_linkage_name);
    symbol = symbol ? symbol : text_of(function, DW_AT_MIPS_linkage_name);
    symbol = symbol ? symbol : text_of(function, DW_AT_name);
    return symbol ? cb_function_name(symbol) : NULL;
}

static void set_source(GArray *places, Dwarf_Die *unit, const char *file, Dwarf_Word line)
{
    CbPlace *place = &g_array_index(places, CbPlace, places->len - 1);
    const char *directory = text_of(unit, DW_AT_comp_dir);
    if (!file || !line || line > INT32_MAX)
        return;
    place->line = (uint32_t)line;
    /* A reproducible build has a relative directory, which libdw may have put in front already. */
    place->file = directory && g_path_is_absolute(directory)
                      ? g_canonicalize_filename(file, directory)
                      : g_strdup(file);
}

/* Moves `scope` to its child that holds the address. */
static gboolean descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(scope, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        const int tag = dwarf_tag(&entry);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&entry, address) > 0) {
            *scope = entry;
            return TRUE;
        }
    }
    return FALSE;
}

/* To the user a mark is a macro and at most a call, whose insides would pass for the program's. */
static gboolean is_part_of_mark(Dwarf_Die *inlined, const GArray *callers)
{
    const char *file = dwarf_decl_file(inlined);
    const char *outermost = g_array_index(callers, CbPlace, 0).function;
    return (file && g_str_has_suffix(file, "cali-bpf/marks.h")) ||
           (outermost && g_str_has_prefix(outermost, "cali_usdt_"));
}

/* FALSE if it stopped at a mark, and so has given the last place its line. */
static gboolean add_inlined(GArray *places, Dwarf_Die *unit, Dwarf_Die scope, uint64_t address)
{
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    for (int depth = 0; depth < MAX_NESTING && descend(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Word file, line;
        if (number_of(&scope, DW_AT_call_file, &file) && number_of(&scope, DW_AT_call_line, &line))
            set_source(places, unit, dwarf_filesrc(files, file, NULL, NULL), line);
        if (is_part_of_mark(&scope, places))
            return FALSE;
        const CbPlace callee = {.function = name_of(&scope)};
        g_array_append_val(places, callee);
    }
    return TRUE;
}

void cb_units_find(CbUnits *units, uint64_t address, GArray *places)
{
    Dwarf_Die unit, function;
    const CbRange *range = cb_ranges_find(units->ranges, address);
    if (!range || !dwarf_offdie(units->dwarf, range->value, &unit))
        return;
    range = cb_ranges_find(functions_of(units, &unit), address);
    const gboolean known = range && dwarf_offdie(units->dwarf, range->value, &function);
    const CbPlace outermost = {.function = known ? name_of(&function) : NULL};
    g_array_append_val(places, outermost);
    if (known && !add_inlined(places, &unit, function, address))
        return;

    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        set_source(places, &unit, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}
