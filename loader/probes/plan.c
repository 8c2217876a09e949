#include "loader/probes/plan.h"

#include "loader/probes/functions.h"
#include "loader/probes/pairs.h"
#include "loader/tables/names.h"
#include "usdt/hash.h"

#define MAX_PROBLEMS 16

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

uint64_t cb_planner_name(CbPlanner *planner, enum cali_abi_kind kind, const char *text,
                         uint64_t of_pair)
{
    const uint64_t name = hash_name(kind, 0, text, strlen(text)) >> 2 | CB_NAME_OF_PROBE | of_pair;
    planner->define(name, kind, text, planner->data);
    return name;
}

gboolean cb_planner_keeps(const CbPlanner *planner, const char *text)
{
    return cb_filter_keeps_text(planner->options, text);
}

const GPtrArray *cb_planner_problems(const CbPlanner *planner)
{
    return planner->problems;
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

static char *miss_of_wish(const CbPlanner *planner, const CbFunctionWish *wish, gboolean at_end)
{
    if (wish->library && !g_hash_table_contains(planner->present, wish->option))
        return at_end ? g_strdup_printf("%s: no such library was loaded; ldd lists a program's",
                                        wish->option)
                      : NULL;
    return g_strdup_printf("%s: no function of the %s matches; it may be inlined, its symbol may "
                           "be stripped (nm -C lists those that are left)%s",
                           wish->option, wish->library ? "library" : "program",
                           wish->library ? "" : ", or it may be in a library (--func LIB:GLOB)");
}

GStrv cb_planner_misses(const CbPlanner *planner, gboolean at_end)
{
    const CbProbeRequest *request = planner->options->probes;
    g_autoptr(GStrvBuilder) misses = g_strv_builder_new();
    for (guint i = 0; i < request->functions->len; i++) {
        const CbFunctionWish *wish = request->functions->pdata[i];
        g_autofree char *miss = miss_of_wish(planner, wish, at_end);
        if (miss && !g_hash_table_contains(planner->found, wish->option))
            g_strv_builder_add(misses, miss);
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
        g_strv_builder_add(misses, miss);
    }
    return g_strv_builder_end(misses);
}

static int compare_sites(gconstpointer one, gconstpointer other)
{
    const CbSite *a = *(CbSite *const *)one, *b = *(CbSite *const *)other;
    return a->begins != b->begins ? a->begins - b->begins
                                  : (a->offset > b->offset) - (a->offset < b->offset);
}

CbPlan *cb_planner_plan(CbPlanner *planner, int fd, const char *path)
{
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    g_autoptr(CbImage) image = binary ? cb_image_open(fd, path) : NULL;
    if (!image)
        return NULL;
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    CbSitePlan sites = {.image = image, .by_address = by_address};
    g_autoptr(CbPlan) plan = g_new(CbPlan, 1);
    plan->functions = cb_plan_functions(planner, &sites, binary, path);
    plan->pairs = cb_plan_pairs(planner, &sites, binary, path);
    plan->twin = sites.twin;
    plan->sites = g_ptr_array_new_with_free_func((GDestroyNotify)cb_site_free);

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
