#include "loader/probes/sites.h"

#include "usdt/hash.h"

#define MAX_PROBLEMS 16
#define MAX_SKIPPED_BYTES 4096

uint64_t cb_planner_name(CbPlanner *planner, enum cali_abi_kind kind, const char *text,
                         uint64_t of_pair)
{
    const uint64_t name = hash_name(kind, 0, text, strlen(text)) >> 2 | CB_NAME_OF_PROBE | of_pair;
    planner->define(name, kind, text, planner->data);
    return name;
}

void cb_planner_add_problem(CbPlanner *planner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (planner->problems->len < MAX_PROBLEMS &&
        !g_ptr_array_find_with_equal_func(planner->problems, problem, g_str_equal, NULL))
        g_ptr_array_add(planner->problems, g_steal_pointer(&problem));
}

const CbSymbols *cb_site_plan_symbols(CbSitePlan *plan)
{
    if (!plan->symbols)
        plan->symbols = cb_symbols_for_probes(plan->file, plan->path);
    return plan->symbols;
}

void cb_decode_few(const CbElfFile *file, uint64_t address, GArray *instructions)
{
    uint8_t code[24];
    size_t size = sizeof code;
    while (size && !cb_elf_offset(file, address, size, CB_ELF_CODE))
        size--;
    g_array_set_size(instructions, 0);
    if (cb_elf_read(file, address, code, size, CB_ELF_CODE))
        cb_decode(code, size, address, instructions);
}

gboolean cb_probe_point(const CbElfFile *file, uint64_t address, CbInstruction *point)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(CbInstruction));
    for (const uint64_t start = address; address - start < MAX_SKIPPED_BYTES;
         address += point->size) {
        cb_decode_few(file, address, found);
        if (!found->len)
            return FALSE;
        *point = g_array_index(found, CbInstruction, 0);
        if (point->probing != CB_PROBE_NEXT)
            return point->probing != CB_PROBE_NEVER;
    }
    return FALSE;
}

CbSite *cb_site_at(CbSitePlan *plan, uint64_t address)
{
    CbSite *site = g_hash_table_lookup(plan->by_address, (gpointer)address);
    if (!site) {
        site = g_new0(CbSite, 1);
        site->offset = cb_elf_offset(plan->file, address, 1, CB_ELF_CODE);
        g_hash_table_insert(plan->by_address, (gpointer)address, site);
    }
    return site;
}

CbSite *cb_site_probe(CbSitePlan *plan, const CbInstruction *instruction, uint32_t flags)
{
    CbSite *site = cb_site_at(plan, instruction->address);
    site->probed = TRUE;
    site->site.flags |= flags | (instruction->probing == CB_PROBE_STEPPED ? CB_SITE_STEPPED : 0);
    return site;
}
