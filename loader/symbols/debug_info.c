#include "loader/symbols/debug_info.h"

#include "loader/base/memory.h"
#include "loader/base/paths.h"
#include "loader/symbols/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

#define MAX_NESTING 256

/* libdw's own look-ups need .debug_aranges, which clang leaves out, and read a whole unit for each
 * address. So we index units and functions ourselves. */
typedef struct {
    CbRange range;
    Dwarf_Off entry;
} IndexEntry;

struct CbDebugInfo {
    CbSymbols *symbols;
    GArray *units;         /* IndexEntry; empty without DWARF */
    GHashTable *functions; /* a unit's offset -> IndexEntry of its functions, once asked for */
    Dwarf *dwarf, *supplement;
    Elf *elf, *debug_elf, *supplement_elf;
};

/* ---- The index ---- */

static void add_ranges(GArray *index, Dwarf_Die *entry)
{
    IndexEntry at = {.entry = dwarf_dieoffset(entry)};
    Dwarf_Addr base;
    for (ptrdiff_t i = 0; (i = dwarf_ranges(entry, i, &base, &at.range.start, &at.range.end)) > 0;)
        if (at.range.start > 1) /* where linkers put the code that they discard */
            g_array_append_val(index, at);
}

static void index_units(CbDebugInfo *info)
{
    Dwarf_Die entry;
    for (Dwarf_CU *at = NULL; dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &entry, NULL) == 0;)
        add_ranges(info->units, &entry);
    cb_ranges_sort(info->units);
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

static const GArray *functions_of(CbDebugInfo *info, Dwarf_Die *unit)
{
    GArray *ranges = g_hash_table_lookup(info->functions, (gpointer)dwarf_dieoffset(unit));
    if (!ranges) {
        add_functions(ranges = g_array_new(FALSE, FALSE, sizeof(IndexEntry)), unit, 0);
        cb_ranges_sort(ranges);
        g_hash_table_insert(info->functions, (gpointer)dwarf_dieoffset(unit), ranges);
    }
    return ranges;
}

static gboolean find_entry(const CbDebugInfo *info, const GArray *index, uint64_t address,
                           Dwarf_Die *entry)
{
    const IndexEntry *found = cb_ranges_find(index, address);
    return found && dwarf_offdie(info->dwarf, found->entry, entry);
}

/* ---- Opening ---- */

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
static void release_file(Elf *elf, int fd)
{
    elf_cntl(elf, ELF_C_FDDONE);
    if (fd >= 0)
        close(fd);
}

/* Left to itself, libdw would open whatever path the file names. */
static gboolean open_supplement(CbDebugInfo *info, const CbFileOrigin *origin)
{
    const char *name;
    const void *build_id;
    if (dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &build_id) == 0)
        return TRUE;
    const int fd = cb_debug_supplement_open(info->dwarf, origin);
    if ((info->supplement_elf = cb_elf_open(fd)) &&
        (info->supplement = begin_dwarf(info->supplement_elf)))
        dwarf_setalt(info->dwarf, info->supplement);
    release_file(info->supplement_elf, fd);
    return info->supplement != NULL;
}

static CbDebugInfo *new_info(void)
{
    const CbDebugInfo info = {
        .units = g_array_new(FALSE, FALSE, sizeof(IndexEntry)),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return cb_memdup(&info, sizeof info);
}

CbDebugInfo *cb_debug_info_of_file(int fd, const CbFileOrigin *origin)
{
    CbDebugInfo *info = new_info();
    Elf *elf = info->elf = cb_elf_open(fd);
    const int debug_fd = elf && !has_dwarf(elf) ? cb_debug_file_open(elf, origin) : -1;
    info->debug_elf = cb_elf_open(debug_fd);
    info->symbols = cb_symbols_for_samples(elf, info->debug_elf);

    Elf *described = info->debug_elf ? info->debug_elf : elf;
    if (has_dwarf(described) && (info->dwarf = begin_dwarf(described)) &&
        open_supplement(info, origin))
        index_units(info);
    release_file(info->debug_elf, debug_fd);
    release_file(elf, -1);
    return info;
}

CbDebugInfo *cb_debug_info_of_kernel(void)
{
    CbDebugInfo *info = new_info();
    info->symbols = cb_symbols_of_kernel();
    return info;
}

void cb_debug_info_free(CbDebugInfo *info)
{
    if (!info)
        return;
    cb_symbols_free(info->symbols);
    g_array_unref(info->units);
    g_hash_table_unref(info->functions);
    dwarf_end(info->dwarf);
    dwarf_end(info->supplement);
    elf_end(info->elf);
    elf_end(info->debug_elf);
    elf_end(info->supplement_elf);
    g_free(info);
}

/* ---- Looking up ---- */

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

static void set_source(GArray *lines, Dwarf_Die *unit, const char *file, Dwarf_Word line)
{
    CbSourceLine *level = &g_array_index(lines, CbSourceLine, lines->len - 1);
    const char *directory = text_of(unit, DW_AT_comp_dir);
    if (!file || !line || line > INT32_MAX)
        return;
    level->line = (uint32_t)line;
    /* A reproducible build has a relative directory, which libdw may have put in front already. */
    level->file = directory && g_path_is_absolute(directory) ? cb_absolute_path(file, directory)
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

/* To the user a mark is one macro, so the functions that it inlines are not shown as frames. */
static gboolean is_part_of_mark(Dwarf_Die *inlined, const GArray *callers)
{
    const char *file = dwarf_decl_file(inlined);
    const char *outermost = g_array_index(callers, CbSourceLine, 0).function;
    return (file && g_str_has_suffix(file, "cali-bpf/marks.h")) ||
           (outermost && g_str_has_prefix(outermost, "cali_usdt_"));
}

/* FALSE if it stopped at a mark, and so has given the last level its line. */
static gboolean add_inlined(GArray *lines, Dwarf_Die *unit, Dwarf_Die scope, uint64_t address)
{
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    for (int depth = 0; depth < MAX_NESTING && descend(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Word file, line;
        if (number_of(&scope, DW_AT_call_file, &file) && number_of(&scope, DW_AT_call_line, &line))
            set_source(lines, unit, dwarf_filesrc(files, file, NULL, NULL), line);
        if (is_part_of_mark(&scope, lines))
            return FALSE;
        const CbSourceLine callee = {.function = name_of(&scope)};
        g_array_append_val(lines, callee);
    }
    return TRUE;
}

static void add_dwarf_lines(CbDebugInfo *info, uint64_t address, GArray *lines)
{
    Dwarf_Die unit, function;
    if (!find_entry(info, info->units, address, &unit))
        return;
    const gboolean known = find_entry(info, functions_of(info, &unit), address, &function);
    const CbSourceLine outermost = {.function = known ? name_of(&function) : NULL};
    g_array_append_val(lines, outermost);
    if (known && !add_inlined(lines, &unit, function, address))
        return;

    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        set_source(lines, &unit, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}

static void clear_line(gpointer data)
{
    CbSourceLine *level = data;
    g_free(level->function);
    g_free(level->file);
}

GArray *cb_debug_info_lines(CbDebugInfo *info, uint64_t address, uint64_t start)
{
    GArray *lines = g_array_new(FALSE, TRUE, sizeof(CbSourceLine));
    g_array_set_clear_func(lines, clear_line);
    add_dwarf_lines(info, address, lines);
    g_array_set_size(lines, MAX(lines->len, 1));

    /* A symbol has the scope and parameters that DWARF's name of a local C++ function lacks. */
    char *name = address ? cb_symbols_name_at(info->symbols, address, start) : NULL;
    CbSourceLine *outermost = &g_array_index(lines, CbSourceLine, 0);
    if (name) {
        g_free(outermost->function);
        outermost->function = name;
    }
    return lines;
}
