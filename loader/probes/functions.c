#include "loader/probes/functions.h"

#include "loader/probes/exits.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <string.h>

/* A symbol, taken apart. */
typedef struct {
    char *plain;      /* without what the compiler and linker added */
    const char *part; /* such as ".part.0" for a piece that was split off; else "" */
} Symbol;

/* FALSE for a function's rarely run part, which is jumped to and not called. */
static gboolean take_apart(const char *name, Symbol *symbol)
{
    static const char *const marks[] = {".part.", "._omp_fn.", ".constprop",  ".isra",
                                        ".llvm.", ".lto_priv", ".localalias", "@"};
    const char *end = name + strlen(name);
    for (size_t i = 0; i < G_N_ELEMENTS(marks) && strpbrk(name, ".@"); i++) {
        const char *mark = strstr(name, marks[i]);
        end = mark && mark < end ? mark : end;
    }
    symbol->plain = g_strndup(name, (size_t)(end - name));
    symbol->part = strstr(end, marks[0]) || strstr(end, marks[1]) ? end : "";
    return !g_str_has_suffix(name, ".cold") && !strstr(name, ".cold.");
}

static char *spell(const Symbol *symbol, int options)
{
    g_autofree char *demangled = cplus_demangle(symbol->plain, DMGL_AUTO | DMGL_ANSI | options);
    return g_strconcat(demangled ? demangled : symbol->plain, symbol->part, NULL);
}

static gboolean matches(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

/* Its name in full, if any of the wishes is for it. They are then added to `granted`. */
static char *wanted_name(const GPtrArray *wishes, const char *name, GPtrArray *granted)
{
    Symbol symbol;
    const gboolean is_called = take_apart(name, &symbol);
    g_autofree char *brief = is_called ? spell(&symbol, 0) : NULL;
    const guint before = granted->len;
    for (guint i = 0; brief && i < wishes->len; i++) {
        const CbFunctionWish *wish = wishes->pdata[i];
        g_autofree char *full = strchr(wish->glob, '(') ? spell(&symbol, DMGL_PARAMS) : NULL;
        if (matches(wish->glob, full ? full : brief) || strcmp(wish->glob, name) == 0)
            g_ptr_array_add(granted, wish->option);
    }
    char *wanted = granted->len > before ? spell(&symbol, DMGL_PARAMS) : NULL;
    g_free(symbol.plain);
    return wanted;
}

/* Of a function's several names, the one that people write. */
static gboolean is_plainer(const char *one, const char *other)
{
    const size_t a = strspn(one, "_"), b = strspn(other, "_");
    return a != b ? a < b : strlen(one) < strlen(other);
}

typedef struct {
    CbPlanner *planner;
    CbExits *exits;
    guint planned, refused;
    char *first_refusal;
} Choice;

static void add(Choice *choice, const CbFunctionSymbol *symbol, const char *name,
                const GPtrArray *granted)
{
    CbPlanner *planner = choice->planner;
    const char *refusal = NULL;
    if (symbol->is_chooser) {
        refusal = "it only chooses one of several versions; name those, with the file's debug "
                  "symbols installed";
    } else if (cb_planner_keeps(planner, name)) {
        refusal = cb_exits_add_function(choice->exits, &symbol->extent,
                                        cb_planner_name(planner, CALI_ABI_REGION, name, 0),
                                        g_string_chunk_insert_const(planner->texts, name));
        choice->planned += !refusal;
    }
    if (refusal && !choice->refused++)
        choice->first_refusal = g_strdup_printf("%s: %s", name, refusal);
    for (guint i = 0; i < granted->len && !refusal; i++)
        g_hash_table_add(planner->found, granted->pdata[i]);
}

static void choose(Choice *choice, CbImage *image, const GPtrArray *wishes, gboolean annotated)
{
    const GArray *symbols = cb_image_functions(image);
    g_autoptr(GPtrArray) granted = g_ptr_array_new();
    g_autofree char *best = NULL;
    const CbFunctionSymbol *chosen = NULL;
    for (guint i = 0; i < symbols->len; i++) {
        const CbFunctionSymbol *symbol = &g_array_index(symbols, CbFunctionSymbol, i);
        /* The first is not called, and the others are the marks. */
        const gboolean skipped = symbol->extent.start == cb_image_entry(image) ||
                                 (annotated && g_str_has_prefix(symbol->name, "cali_"));
        char *name = skipped ? NULL : wanted_name(wishes, symbol->name, granted);
        if (name && (!best || is_plainer(name, best))) {
            g_free(best);
            best = g_steal_pointer(&name);
            chosen = symbol;
        }
        g_free(name);
        if (best && (i + 1 == symbols->len || symbol[1].extent.start != symbol->extent.start)) {
            add(choice, chosen, best, granted);
            g_free(g_steal_pointer(&best));
            g_ptr_array_set_size(granted, 0);
        }
    }
}

guint cb_plan_functions(CbPlanner *planner, CbSitePlan *sites, const CbBinary *binary,
                        const char *path)
{
    const GPtrArray *all = planner->options->probes->functions;
    g_autoptr(GPtrArray) wishes = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        CbFunctionWish *wish = all->pdata[i];
        if (cb_wish_is_for(wish, path, cb_image_is_program(sites->image))) {
            g_ptr_array_add(wishes, wish);
            g_hash_table_add(planner->present, wish->option);
        }
    }
    if (wishes->len && cb_image_is_go(sites->image))
        cb_planner_add_problem(planner,
                               "cannot probe the functions of %s: it is Go, which moves its "
                               "stacks, so calls cannot be followed; use --sample",
                               path);
    if (!all->len || cb_image_is_go(sites->image))
        return 0;

    Choice choice = {planner, cb_exits_new(sites), 0, 0, NULL};
    if (wishes->len)
        choose(&choice, sites->image, wishes, binary->annotated);
    cb_exits_add_landings(choice.exits);
    cb_exits_finish(choice.exits);
    if (choice.refused == 1)
        cb_planner_add_problem(planner, "in %s, cannot probe %s", path, choice.first_refusal);
    else if (choice.refused)
        cb_planner_add_problem(planner, "in %s, cannot probe %u functions, such as %s", path,
                               choice.refused, choice.first_refusal);
    g_free(choice.first_refusal);
    return choice.planned;
}
