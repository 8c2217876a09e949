#include "loader/symbols/symbols.h"

#include "loader/base/memory.h"
#include "loader/symbols/debug_file.h"
#include "loader/symbols/demangle.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel gives no sizes, and code that it compiles later lies in the gaps. */
#define MAX_KERNEL_FUNCTION_BYTES 65536

static CbSymbols *new_symbols(const CbElfFile *probed)
{
    const CbSymbols symbols = {
        g_array_new(FALSE, FALSE, sizeof(CbSymbol)), g_string_chunk_new(65536), probed,
        g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)};
    return cb_memdup(&symbols, sizeof symbols);
}

void cb_symbols_free(CbSymbols *symbols)
{
    if (!symbols)
        return;
    g_array_unref(symbols->code);
    g_hash_table_unref(symbols->functions);
    g_hash_table_unref(symbols->variables);
    g_string_chunk_free(symbols->names);
    g_free(symbols);
}

/* ---- Reading ---- */

/* Of several names for one function, callers most likely wrote the exported and plainest. */
static void add_code(CbSymbols *symbols, const char *name, CbRange range, gboolean exported,
                     gboolean is_ifunc)
{
    const size_t length = strcspn(name, "@");
    const size_t oddness = MIN(strspn(name, "_"), 15) << 12 | MIN(length, 4095);
    const CbSymbol symbol = {range, name,
                             (uint32_t)((exported ? 2U << 16 : 1U << 16) - 1 - oddness), is_ifunc};
    if (length)
        g_array_append_val(symbols->code, symbol);
}

static void add_symbol(CbSymbols *symbols, const GElf_Sym *symbol, const char *name)
{
    const int type = GELF_ST_TYPE(symbol->st_info);
    const gboolean is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    const uint64_t start = symbol->st_value, size = symbol->st_size;
    gpointer known;
    if (symbols->probed && type == STT_OBJECT) {
        const gboolean clash =
            g_hash_table_lookup_extended(symbols->variables, name, NULL, &known) &&
            known != (gpointer)start;
        g_hash_table_insert(symbols->variables, (gpointer)name, clash ? NULL : (gpointer)start);
    } else if (symbols->probed
                   ? is_function && size && cb_elf_offset(symbols->probed, start, size, CB_ELF_CODE)
                   : is_function || (type == STT_NOTYPE && size)) {
        add_code(symbols, name, (CbRange){start, start + size},
                 GELF_ST_BIND(symbol->st_info) != STB_LOCAL, type == STT_GNU_IFUNC);
    }
}

/* The first table of this type, as a file has no more; or NULL. */
static Elf_Data *find_table(Elf *elf, uint32_t type, size_t *strings)
{
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        *strings = header.sh_link;
        if (header.sh_type == type)
            return elf_getdata(at, NULL);
    }
    return NULL;
}

static void add_tables(CbSymbols *symbols, Elf *elf)
{
    static const uint32_t types[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t t = 0, strings = 0; t < G_N_ELEMENTS(types); t++) {
        Elf_Data *table = find_table(elf, types[t], &strings);
        Elf_Scn *section = table ? elf_getscn(elf, strings) : NULL;
        elf_compress(section, 0, 0); /* inflates it, if it is compressed */
        const Elf_Data *text = elf_getdata(section, NULL);
        if (!text || !text->d_buf)
            continue;
        /* Whole: names may overlap, so a copy of each could take the square of the file's size. */
        const char *names =
            g_string_chunk_insert_len(symbols->names, text->d_buf, (gssize)text->d_size);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++)
            if (symbol.st_name < text->d_size && names[symbol.st_name] &&
                symbol.st_shndx != SHN_UNDEF)
                add_symbol(symbols, &symbol, names + symbol.st_name);
    }
}

static void add_file(CbSymbols *symbols, Elf *elf, Elf *debug)
{
    add_tables(symbols, elf);
    add_tables(symbols, debug);
    /* MiniDebugInfo: Fedora and its kin keep a stripped file's symbols here, as compressed ELF. */
    const Elf_Data *data = elf_getdata(cb_elf_section(elf, ".gnu_debugdata"), NULL);
    const int fd = data ? cb_memory_file(data->d_buf, data->d_size) : -1;
    if (fd < 0)
        return;
    Elf *packed = dwelf_elf_begin(fd);
    add_tables(symbols, packed);
    elf_end(packed);
    close(fd);
}

/* ---- For samples ---- */

CbSymbols *cb_symbols_for_samples(Elf *elf, Elf *debug)
{
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got"};
    CbSymbols *symbols = new_symbols(NULL);
    add_file(symbols, elf, debug);
    for (size_t i = 0; i < G_N_ELEMENTS(stubs); i++)
        add_code(symbols, "[PLT]", cb_elf_section_range(elf, stubs[i]), FALSE, FALSE);
    cb_ranges_sort(symbols->code);
    return symbols;
}

CbSymbols *cb_symbols_of_kernel(void)
{
    CbSymbols *symbols = new_symbols(NULL);
    FILE *list = fopen("/proc/kallsyms", "re");
    for (char line[1024], *rest; list && fgets(line, sizeof line, list);) {
        const uint64_t address = strtoull(line, &rest, 16);
        if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
            continue;
        rest[3 + strcspn(rest + 3, "\t\n")] = '\0';
        add_code(symbols, g_string_chunk_insert(symbols->names, rest + 3),
                 (CbRange){address, address + MIN(MAX_KERNEL_FUNCTION_BYTES, ~address)},
                 g_ascii_isupper(rest[1]), FALSE);
    }
    if (list)
        fclose(list);
    cb_ranges_sort(symbols->code);
    return symbols;
}

/* The highest in rank of those that begin at `start` and end no sooner than `end`; or NULL. */
static const CbSymbol *best_alias(const CbSymbols *symbols, uint64_t start, uint64_t end)
{
    const CbSymbol *best = NULL;
    for (guint i = cb_ranges_position(symbols->code, start); i-- > 0;) {
        const CbSymbol *alias = &g_array_index(symbols->code, CbSymbol, i);
        if (alias->range.start != start)
            break;
        if (alias->range.end >= end && (!best || alias->rank > best->rank))
            best = alias;
    }
    return best;
}

char *cb_symbols_name_at(const CbSymbols *symbols, uint64_t address, uint64_t start)
{
    const CbSymbol *holder = cb_ranges_find(symbols->code, address);
    const CbSymbol *best = holder  ? best_alias(symbols, holder->range.start, address + 1)
                           : start ? best_alias(symbols, start, start)
                                   : NULL;
    if (!best || (!holder && best->range.end != start))
        return NULL;
    g_autofree char *unversioned = g_strndup(best->name, strcspn(best->name, "@"));
    return cb_function_name(unversioned);
}

char *cb_function_name(const char *symbol)
{
    static const char *const suffixes[] = {".cold",      ".part.",     ".isra.",      ".llvm.",
                                           ".constprop", ".lto_priv.", ".localalias", ".__uniq."};
    g_autofree char *plain = g_strdup(symbol);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *at = strstr(plain, suffixes[i]);
        if (at && at != plain && !g_ascii_isalpha(at[strlen(suffixes[i])])) /* not Go's x.coldest */
            *at = '\0';
    }
    return cb_demangle(plain, TRUE);
}

/* ---- For probes ---- */

CbSymbols *cb_symbols_for_probes(const CbElfFile *file, const char *path)
{
    CbSymbols *symbols = new_symbols(file);
    const int debug_fd = cb_elf_section(file->elf, ".symtab")
                             ? -1
                             : cb_debug_file_open(file->elf, &(CbFileOrigin){(char *)path, -1});
    Elf *debug = cb_elf_open(debug_fd);
    add_file(symbols, file->elf, debug);
    elf_end(debug);
    if (debug_fd >= 0)
        close(debug_fd);
    cb_ranges_sort(symbols->code);
    for (guint i = 0; i < symbols->code->len; i++) {
        CbSymbol *function = &g_array_index(symbols->code, CbSymbol, i);
        g_hash_table_insert(symbols->functions, (gpointer)function->name, function);
    }
    return symbols;
}

const CbSymbol *cb_symbols_function(const CbSymbols *symbols, const char *name)
{
    return g_hash_table_lookup(symbols->functions, name);
}

uint64_t cb_symbols_variable(const CbSymbols *symbols, const char *name)
{
    return (uint64_t)g_hash_table_lookup(symbols->variables, name);
}

gboolean cb_elf_imports(Elf *elf, const char *const *names)
{
    size_t strings = 0;
    Elf_Data *table = find_table(elf, SHT_DYNSYM, &strings);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (name && symbol.st_shndx == SHN_UNDEF && g_strv_contains(names, name))
            return TRUE;
    }
    return FALSE;
}
