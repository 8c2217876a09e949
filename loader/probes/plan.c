#include "loader/probes/plan.h"
#include "loader/base/lists.h"

CbPlanner *cb_planner_new(const CbRecordOptions *options, CbDefineFunc define, void *data)
{
    CbPlanner *planner = g_new(CbPlanner, 1);
    *planner = (CbPlanner){options,
                           define,
                           data,
                           g_ptr_array_new_with_free_func(g_free),
                           g_string_chunk_new(4096),
                           g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new(g_str_hash, g_str_equal)};
    return planner;
}

void cb_planner_free(CbPlanner *planner)
{
    if (!planner)
        return;
    g_ptr_array_unref(planner->problems);
    g_string_chunk_free(planner->texts);
    g_hash_table_unref(planner->found);
    g_hash_table_unref(planner->present);
    g_free(planner);
}

static char *miss_of_pattern(const CbPlanner *planner, const CbFunctionPattern *pattern,
                             gboolean at_end)
{
    if (pattern->library && !g_hash_table_contains(planner->present, pattern->option))
        return at_end ? g_strdup_printf("%s: no such library was loaded; ldd lists a program's",
                                        pattern->option)
                      : NULL;
    return g_strdup_printf("%s: no function of the %s matches; it may be inlined, its symbol may "
                           "be stripped (nm -C lists those that are left)%s",
                           pattern->option, pattern->library ? "library" : "program",
                           pattern->library ? "" : ", or it may be in a library (--func LIB:GLOB)");
}

GStrv cb_planner_misses(const CbPlanner *planner, gboolean at_end)
{
    const CbProbeRequest *request = planner->options->probes;
    g_autoptr(GPtrArray) misses = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < request->functions->len; i++) {
        const CbFunctionPattern *pattern = request->functions->pdata[i];
        g_autofree char *miss = miss_of_pattern(planner, pattern, at_end);
        if (miss && !g_hash_table_contains(planner->found, pattern->option))
            g_ptr_array_add(misses, g_strdup(miss));
    }
    const char *last = "";
    for (guint i = 0; i < request->pairs->len; i++) {
        const CbPair *pair = request->pairs->pdata[i];
        if (g_str_equal(last, pair->option) || g_hash_table_contains(planner->found, pair->option))
            continue;
        last = pair->option;
        g_autofree char *miss =
            g_strdup_printf("%s: neither the program nor any of its libraries has %s", pair->option,
                            !pair->provider ? "those functions"
                            : g_hash_table_contains(planner->present, pair->option)
                                ? "both of those probes; readelf -n lists a file's"
                                : "probes of that provider; readelf -n lists a file's");
        g_ptr_array_add(misses, g_strdup(miss));
    }
    return cb_take_strv(misses);
}

static int compare_sites(gconstpointer one, gconstpointer other)
{
    const CbSite *a = *(CbSite *const *)one, *b = *(CbSite *const *)other;
    return a->begins != b->begins ? a->begins - b->begins
                                  : (a->offset > b->offset) - (a->offset < b->offset);
}

static void free_site(gpointer data)
{
    CbSite *site = data;
    if (site->actions)
        g_array_unref(site->actions);
    g_free(site);
}

CbPlan *cb_planner_plan(CbPlanner *planner, int fd, const char *path)
{
    g_autoptr(CbElfFile) file = cb_elf_file_new(fd);
    g_autoptr(CbBinary) binary = cb_elf_is_native(file) ? cb_binary_read(fd) : NULL;
    if (!binary)
        return NULL;
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    CbSitePlan sites = {planner, path, file, binary, .by_address = by_address};
    g_autoptr(CbPlan) plan = g_new(CbPlan, 1);
    plan->functions = cb_plan_functions(&sites);
    plan->pairs = cb_plan_pairs(&sites);
    plan->aliased = sites.aliased;
    plan->sites = g_ptr_array_new_with_free_func(free_site);
    cb_symbols_free(sites.symbols);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, by_address);
    for (gpointer site; g_hash_table_iter_next(&iterator, NULL, &site);)
        g_ptr_array_add(plan->sites, site);
    g_ptr_array_sort(plan->sites, compare_sites);
    return plan->sites->len ? g_steal_pointer(&plan) : NULL;
}

void cb_plan_free(CbPlan *plan)
{
    if (plan)
        g_ptr_array_unref(plan->sites);
    g_free(plan);
}

gboolean cb_plan_is_displaced(const CbPlan *plan, const CbTarget *target, uint64_t inode)
{
    g_autoptr(GPtrArray) code = g_ptr_array_new();
    gboolean loaded = FALSE;
    for (guint i = 0; i < target->mappings->len; i++) {
        CbMapping *part = &g_array_index(target->mappings, CbMapping, i);
        loaded |= part->inode == inode && part->offset && part->writable;
        if (part->inode == inode && part->executable)
            g_ptr_array_add(code, part);
    }
    for (guint s = 0; loaded && s < plan->sites->len; s++) {
        const CbSite *site = plan->sites->pdata[s];
        gboolean mapped = FALSE;
        for (guint i = 0; i < code->len; i++) {
            const CbMapping *part = code->pdata[i];
            mapped |= site->offset - part->offset < part->end - part->start;
        }
        if (!mapped)
            return TRUE;
    }
    return FALSE;
}

guint cb_traits_of(int fd, const char *path)
{
    static const char *const forks[] = {"fork",   "__fork",  "_Fork", "clone",
                                        "daemon", "forkpty", "vfork", NULL};
    static const char *const vforks[] = {"vfork", NULL};
    g_autoptr(CbElfFile) file = cb_elf_file_new(fd);
    if (!cb_elf_is_native(file))
        return 0;
    if (!file->has_interpreter && cb_elf_is_program(file)) {
        g_autoptr(CbSymbols) symbols = cb_symbols_for_probes(file, path);
        const gboolean may_fork = !symbols->code->len || cb_symbols_function(symbols, "fork");
        return CB_TRAIT_STATIC | CB_TRAIT_RUNS_AFTER_VFORK | (may_fork ? CB_TRAIT_FORKS : 0);
    }
    g_autofree char *name = g_path_get_basename(path);
    return (cb_elf_imports(file->elf, forks) ? CB_TRAIT_FORKS : 0) |
           (cb_elf_imports(file->elf, vforks) || g_str_has_prefix(name, "libc.so")
                ? CB_TRAIT_RUNS_AFTER_VFORK
                : 0);
}
