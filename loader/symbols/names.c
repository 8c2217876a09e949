#include "loader/symbols/names.h"

#include "loader/symbols/debug_file.h"
#include "loader/symbols/ranges.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel gives no sizes, and code that it compiles later lies in the gaps. */
#define MAX_KERNEL_FUNCTION_BYTES 65536

struct CbSymbols {
    GArray *ranges; /* whose values are names in `texts` */
    GStringChunk *texts;
};

static CbSymbols *new_symbols(void)
{
    CbSymbols *symbols = g_new(CbSymbols, 1);
    *symbols = (CbSymbols){cb_ranges_new(), g_string_chunk_new(65536)};
    return symbols;
}

void cb_symbols_free(CbSymbols *symbols)
{
    if (!symbols)
        return;
    g_array_unref(symbols->ranges);
    g_string_chunk_free(symbols->texts);
    g_free(symbols);
}

/* Of several names for one function, callers most likely wrote the exported and plainest. */
static void add(CbSymbols *symbols, const char *name, uint64_t start, uint64_t size,
                gboolean exported)
{
    const size_t length = strcspn(name, "@");
    const size_t oddness = MIN(strspn(name, "_"), 15) << 12 | MIN(length, 4095);
    const CbRange range = {
        start, start + size,
        (uint64_t)g_string_chunk_insert_len(symbols->texts, name, (gssize)length),
        (uint32_t)((exported ? 2U << 16 : 1U << 16) - 1 - oddness)};
    if (length)
        g_array_append_val(symbols->ranges, range);
}

static void add_table(CbSymbols *symbols, Elf *elf, Elf_Scn *section, size_t strings)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol.st_size)))
            add(symbols, name, symbol.st_value, symbol.st_size,
                GELF_ST_BIND(symbol.st_info) != STB_LOCAL);
    }
}

static void add_tables(CbSymbols *symbols, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_table(symbols, elf, section, header.sh_link);
}

/* Fedora and its kin keep a stripped file's symbols in it, as a compressed ELF file. */
static void add_packed_table(CbSymbols *symbols, Elf *elf)
{
    const Elf_Data *data = elf_getdata(cb_elf_section(elf, ".gnu_debugdata"), NULL);
    const int fd = data ? cb_memory_file(data->d_buf, data->d_size) : -1;
    if (fd < 0)
        return;
    Elf *packed = dwelf_elf_begin(fd);
    add_tables(symbols, packed);
    elf_end(packed);
    close(fd);
}

CbSymbols *cb_symbols_of_elf(Elf *elf, Elf *debug)
{
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got"};
    CbSymbols *symbols = new_symbols();
    add_tables(symbols, elf);
    add_tables(symbols, debug);
    add_packed_table(symbols, elf);
    GElf_Shdr header;
    for (size_t i = 0; i < G_N_ELEMENTS(stubs); i++)
        if (gelf_getshdr(cb_elf_section(elf, stubs[i]), &header))
            add(symbols, "[PLT]", header.sh_addr, header.sh_size, FALSE);
    cb_ranges_sort(symbols->ranges);
    return symbols;
}

CbSymbols *cb_symbols_of_kernel(void)
{
    CbSymbols *symbols = new_symbols();
    FILE *list = fopen("/proc/kallsyms", "re");
    for (char line[1024], *rest; list && fgets(line, sizeof line, list);) {
        const uint64_t address = strtoull(line, &rest, 16);
        if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
            continue;
        rest[3 + strcspn(rest + 3, "\t\n")] = '\0';
        add(symbols, rest + 3, address, MIN(MAX_KERNEL_FUNCTION_BYTES, ~address),
            g_ascii_isupper(rest[1]));
    }
    if (list)
        fclose(list);
    cb_ranges_sort(symbols->ranges);
    return symbols;
}

const char *cb_symbols_find(const CbSymbols *symbols, uint64_t address, uint64_t start)
{
    const CbRange *range = cb_ranges_find(symbols->ranges, address);
    if (range)
        return (const char *)range->value;
    const guint above = start ? cb_ranges_position(symbols->ranges, start) : 0;
    range = above ? &g_array_index(symbols->ranges, CbRange, above - 1) : NULL;
    return range && range->start == start && range->end == start ? (const char *)range->value
                                                                 : NULL;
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
    char *demangled = cplus_demangle(plain, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
    return demangled ? demangled : g_steal_pointer(&plain);
}
