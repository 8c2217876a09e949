/*
 * --func: which of a file's functions are meant, and the instructions at which their calls begin
 * and end. We use no uretprobes, which replace return addresses and so break exceptions, longjmp
 * and fibers. Instead a function is decoded, and each way out gets a probe: its returns, those of
 * the functions that it tail-calls, and where a jump's target is unknown, the places that the call
 * returns to.
 */
#include "loader/probes/sites.h"
#include "loader/symbols/cfi.h"
#include "loader/symbols/demangle.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FUNCTION_BYTES (16 << 20)
#define MAX_TAIL_CALLEES 64
#define SCAN_BYTES (1 << 20)

#define NOT_CODE "it holds bytes that are not instructions"
#define NOT_SAFE "a probe on its first or last instruction is not safe"

/* What is kept of a function's instructions. */
typedef struct {
    CbRange range;
    const char *problem;
    GArray *exits;         /* CbInstruction: returns, and jumps that may lead out */
    uint64_t first_target; /* the lowest address in it that it jumps to */
} Body;

static const char *const stub_sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};

typedef struct {
    CbSitePlan *plan;
    CbCfi *cfi; /* NULL until it is needed */
    CbRange stubs[G_N_ELEMENTS(stub_sections)];
    GHashTable *bodies;   /* start -> Body */
    GHashTable *escaping; /* starts of the functions that may jump to unknown code */
    guint planned, refused;
    char *first_refusal;
} FunctionSearch;

static void free_body(gpointer body)
{
    g_array_unref(((Body *)body)->exits);
    g_free(body);
}

static CbCfi *cfi_of(FunctionSearch *search)
{
    if (!search->cfi)
        search->cfi = cb_cfi_new(search->plan->file);
    return search->cfi;
}

/* The function around an address, by the symbols or else .eh_frame. PLT stubs are in none. */
static gboolean function_around(FunctionSearch *search, uint64_t address, CbRange *range)
{
    for (size_t i = 0; i < G_N_ELEMENTS(search->stubs); i++)
        if (cb_range_holds(&search->stubs[i], address))
            return FALSE;
    const GArray *functions = cb_site_plan_symbols(search->plan)->code;
    const guint below = cb_ranges_position(functions, address);
    *range = below ? g_array_index(functions, CbSymbol, below - 1).range : (CbRange){0};
    return cb_range_holds(range, address) || cb_cfi_function_range(cfi_of(search), address, range);
}

/* ---- One function ---- */

static gboolean has_target(const CbInstruction *instruction)
{
    return instruction->flow == CB_FLOW_JUMP || instruction->flow == CB_FLOW_BRANCH;
}

static int compare_with_start(const void *address, const void *element)
{
    const CbInstruction *instruction = element;
    const uint64_t wanted = *(const uint64_t *)address;
    return (wanted > instruction->address + instruction->prefix) - (wanted < instruction->address);
}

/* A probe in the middle of an instruction, or in data, would change the program. So the bytes must
 * decode to the very end, and every jump must agree with where the instructions start. */
static GArray *decode(const CbElfFile *file, const CbRange *range)
{
    const size_t size = range->end - range->start;
    g_autofree uint8_t *code = size <= MAX_FUNCTION_BYTES ? g_malloc(size) : NULL;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(CbInstruction));
    if (!code || !cb_elf_read(file, range->start, code, size, CB_ELF_CODE) ||
        !cb_decode(code, size, range->start, all))
        return NULL;
    for (guint i = 0; i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        if (has_target(at) && cb_range_holds(range, at->target) &&
            !bsearch(&at->target, all->data, all->len, sizeof *at, compare_with_start))
            return NULL;
    }
    return g_steal_pointer(&all);
}

static const Body *body_of(FunctionSearch *search, const CbRange *range)
{
    Body *body = g_hash_table_lookup(search->bodies, (gpointer)range->start);
    if (body)
        return body;
    g_autoptr(GArray) all = decode(search->plan->file, range);
    body = g_new(Body, 1);
    *body = (Body){*range, all ? NULL : NOT_CODE, g_array_new(FALSE, FALSE, sizeof(CbInstruction)),
                   UINT64_MAX};
    g_hash_table_insert(search->bodies, (gpointer)range->start, body);
    for (guint i = 0; all && i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        if (has_target(at) && cb_range_holds(range, at->target)) {
            body->first_target = MIN(body->first_target, at->target);
        } else if (has_target(at) || at->flow == CB_FLOW_RETURN ||
                   (at->flow == CB_FLOW_COMPUTED &&
                    !cb_cfi_has_frame(cfi_of(search), at->address, CB_PUSHED_BY_CALL))) {
            g_array_append_vals(body->exits, at, 1);
            if (at->probing == CB_PROBE_NEVER && !has_target(at))
                body->problem = NOT_SAFE;
        }
    }
    return body;
}

/* ---- All its ways out ---- */

typedef struct {
    CbInstruction at;
    uint32_t flag;
    CbRange around; /* of a computed jump, which may only be a switch */
} Exit;

/* Where the stub at `address` finds the function that it stands for, as seen from `from`. */
static struct cb_operand stub_target(const CbElfFile *file, uint64_t address, uint64_t from)
{
    CbInstruction at = {0};
    g_autoptr(GArray) stub = g_array_new(FALSE, FALSE, sizeof at);
    cb_decode_few(file, address, stub);
    for (guint i = 0; i < stub->len && at.flow == CB_FLOW_ON; i++)
        at = g_array_index(stub, CbInstruction, i);
    if (at.flow != CB_FLOW_COMPUTED || at.computed.base != cb_program_counter())
        return (struct cb_operand){0};
    at.computed.displacement += (int64_t)(at.address - from);
    return at.computed;
}

static gboolean add_escape(const CbElfFile *file, const CbInstruction *jump, GArray *found)
{
    Exit exit = {*jump, CB_SITE_ESCAPE, {0}};
    /* A probe on a branch would fire when it is not taken, too. */
    if ((jump->flow == CB_FLOW_BRANCH || jump->probing == CB_PROBE_NEVER) &&
        !cb_probe_point(file, jump->target, &exit.at))
        return FALSE;
    exit.at.computed = stub_target(file, jump->target, exit.at.address);
    g_array_append_val(found, exit);
    return TRUE;
}

static gboolean follow(FunctionSearch *search, const CbInstruction *jump, GPtrArray *bodies)
{
    CbRange range;
    const Body *next =
        function_around(search, jump->target, &range) ? body_of(search, &range) : NULL;
    if (!next || next->problem)
        return FALSE;
    if (g_ptr_array_find(bodies, next, NULL))
        return TRUE;
    if (bodies->len > MAX_TAIL_CALLEES)
        return FALSE;
    g_ptr_array_add(bodies, (gpointer)next);
    return TRUE;
}

static gboolean find_exits(FunctionSearch *search, const Body *first, GArray *found,
                           gboolean *jumps)
{
    g_autoptr(GPtrArray) bodies = g_ptr_array_new();
    g_ptr_array_add(bodies, (gpointer)first);
    for (guint b = 0; b < bodies->len; b++) {
        const Body *body = bodies->pdata[b];
        for (guint i = 0; i < body->exits->len; i++) {
            const CbInstruction *at = &g_array_index(body->exits, CbInstruction, i);
            const gboolean returns = at->flow == CB_FLOW_RETURN;
            const Exit exit = {*at, returns ? CB_SITE_RETURN : CB_SITE_ESCAPE, body->range};
            *jumps |= !returns;
            if (!has_target(at))
                g_array_append_val(found, exit);
            else if (!follow(search, at, bodies) && !add_escape(search->plan->file, at, found))
                return FALSE;
        }
    }
    return TRUE;
}

/* Gives NULL, or why the function cannot be probed. `text` must outlive the plan. */
static const char *add_entry_and_exits(FunctionSearch *search, const CbRange *range, uint64_t name,
                                       const char *text)
{
    const Body *body = body_of(search, range);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Exit));
    CbInstruction entry;
    gboolean jumps = FALSE;
    if (body->problem)
        return body->problem;
    if (!cb_probe_point(search->plan->file, range->start, &entry) ||
        !cb_range_holds(range, entry.address) || !find_exits(search, body, found, &jumps))
        return NOT_SAFE;

    CbSite *site = cb_site_probe(search->plan, &entry,
                                 CB_SITE_ENTRY | (jumps ? CB_SITE_TAIL_CALLS : 0) |
                                     (body->first_target <= entry.address ? CB_SITE_LOOP_HEAD : 0));
    site->site.name = name;
    site->begins = TRUE;
    for (guint i = 0; i < found->len; i++) {
        const Exit *exit = &g_array_index(found, Exit, i);
        site = cb_site_probe(search->plan, &exit->at, exit->flag);
        if (exit->flag != CB_SITE_ESCAPE)
            continue;
        g_hash_table_add(search->escaping, (gpointer)range->start);
        if (!site->function || cb_range_holds(range, exit->at.address))
            site->function = text;
        site->site.target = exit->at.computed;
        if (exit->around.end) {
            site->site.back = (uint32_t)(exit->at.address - exit->around.start);
            site->site.on = (uint32_t)(exit->around.end - exit->at.address);
        }
    }
    return NULL;
}

/* ---- The places that calls return to ---- */

/* Gives the address to search on from. The bytes at `address` only look like a call so far. */
static uint64_t add_returns_in_caller(FunctionSearch *search, uint64_t address)
{
    CbRange range;
    if (!function_around(search, address, &range))
        return address + CB_CODE_ALIGNMENT;
    g_autoptr(GArray) all = decode(search->plan->file, &range);
    for (guint i = 0; all && i + 1 < all->len; i++) {
        const CbInstruction *call = &g_array_index(all, CbInstruction, i);
        CbInstruction point;
        if (call->flow == CB_FLOW_CALL &&
            g_hash_table_contains(search->escaping, (gpointer)call->target) &&
            cb_probe_point(search->plan->file, call[1].address, &point) &&
            cb_range_holds(&range, point.address)) {
            cb_site_probe(search->plan, &point, CB_SITE_LANDING);
            cb_site_at(search->plan, call[1].address)->site.flags |= CB_SITE_LANDING;
        }
    }
    return range.end;
}

static void search_for_calls(FunctionSearch *search, const CbRange *code)
{
    g_autofree uint8_t *bytes = g_malloc(SCAN_BYTES);
    for (uint64_t at = code->start; at + CB_CALL_SIZE <= code->end;) {
        const uint64_t start = at, size = MIN(SCAN_BYTES, code->end - at);
        if (!cb_elf_read(search->plan->file, start, bytes, size, CB_ELF_CODE))
            return;
        while (at + CB_CALL_SIZE <= start + size) {
            const uint64_t target = cb_call_target(bytes + (at - start), at);
            at = target && g_hash_table_contains(search->escaping, (gpointer)target)
                     ? add_returns_in_caller(search, at)
                     : at + CB_CODE_ALIGNMENT;
        }
    }
}

static void add_return_addresses(FunctionSearch *search)
{
    const GArray *loads = search->plan->file->loads;
    for (guint i = 0; i < loads->len && g_hash_table_size(search->escaping); i++) {
        const GElf_Phdr *segment = &g_array_index(loads, GElf_Phdr, i);
        /* An offset of 0 stands for none, and is the ELF header's anyway. */
        const CbRange code = {segment->p_vaddr + (segment->p_offset ? 0 : sizeof(Elf64_Ehdr)),
                              segment->p_vaddr + segment->p_filesz};
        if ((segment->p_flags & (PF_W | PF_X)) == CB_ELF_CODE)
            search_for_calls(search, &code);
    }
}

/* ---- longjmp and exceptions, which end many calls at once ---- */

/* Each of these sets the stack pointer, and then returns or jumps through a register. A probe on
 * any other return or jump is only a waste: what it finds below the stack pointer is over too. */
static void add_landings_in(FunctionSearch *search, const CbRange *range, gboolean returns,
                            GArray *callees)
{
    g_autoptr(GArray) all = decode(search->plan->file, range);
    for (guint i = 0; all && i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        CbRange callee;
        if (at->probing == CB_PROBE_NEVER)
            continue;
        if (at->flow == CB_FLOW_COMPUTED)
            cb_site_probe(search->plan, at, CB_SITE_LANDING);
        else if (at->flow == CB_FLOW_RETURN && returns)
            cb_site_probe(search->plan, at, CB_SITE_RETURN);
        else if (callees && at->target && !cb_range_holds(range, at->target) &&
                 function_around(search, at->target, &callee))
            g_array_append_val(callees, callee);
    }
}

static void add_landings(FunctionSearch *search)
{
    static const struct {
        const char *name;
        gboolean is_unwinder; /* else the jump is in a function that it calls */
    } jumpers[] = {
        {"longjmp", FALSE},
        {"siglongjmp", FALSE},
        {"__longjmp_chk", FALSE},
        {"_Unwind_RaiseException", TRUE},
        {"_Unwind_Resume", TRUE},
        {"_Unwind_Resume_or_Rethrow", TRUE},
        {"_Unwind_ForcedUnwind", TRUE},
        {"__cxa_begin_catch", TRUE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(jumpers); i++) {
        const CbSymbol *symbol =
            cb_symbols_function(cb_site_plan_symbols(search->plan), jumpers[i].name);
        g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(CbRange));
        if (symbol && !symbol->is_ifunc)
            add_landings_in(search, &symbol->range, jumpers[i].is_unwinder,
                            jumpers[i].is_unwinder ? NULL : callees);
        for (guint c = 0; c < MIN(callees->len, MAX_TAIL_CALLEES); c++)
            add_landings_in(search, &g_array_index(callees, CbRange, c), FALSE, NULL);
    }
}

/* ---- Choosing the functions ---- */

/* A symbol's name, split at the suffixes that compilers add. */
typedef struct {
    char *plain;      /* without what the compiler and linker added */
    const char *part; /* such as ".part.0" for a part that was split off; else "" */
} SplitName;

/* FALSE for a function's rarely run part, which is jumped to and not called. */
static gboolean split_symbol(const char *name, SplitName *symbol)
{
    static const char *const suffixes[] = {".part.", "._omp_fn.", ".constprop",  ".isra",
                                           ".llvm.", ".lto_priv", ".localalias", "@"};
    const char *end = name + strlen(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes) && strpbrk(name, ".@"); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        end = suffix && suffix < end ? suffix : end;
    }
    symbol->plain = g_strndup(name, (size_t)(end - name));
    symbol->part = strstr(end, suffixes[0]) || strstr(end, suffixes[1]) ? end : "";
    return !g_str_has_suffix(name, ".cold") && !strstr(name, ".cold.");
}

static char *demangle(const SplitName *symbol, gboolean with_parameters)
{
    g_autofree char *demangled = cb_demangle(symbol->plain, with_parameters);
    return g_strconcat(demangled, symbol->part, NULL);
}

static gboolean matches(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

/* Its name in full, if any of the patterns matches it. Their options are then added to `matched`.
 */
static char *wanted_name(const GPtrArray *patterns, const char *name, GPtrArray *matched)
{
    SplitName symbol;
    const gboolean is_called = split_symbol(name, &symbol);
    g_autofree char *brief = is_called ? demangle(&symbol, FALSE) : NULL;
    const guint before = matched->len;
    for (guint i = 0; brief && i < patterns->len; i++) {
        const CbFunctionPattern *pattern = patterns->pdata[i];
        g_autofree char *full = strchr(pattern->glob, '(') ? demangle(&symbol, TRUE) : NULL;
        if (matches(pattern->glob, full ? full : brief) || strcmp(pattern->glob, name) == 0)
            g_ptr_array_add(matched, pattern->option);
    }
    char *wanted = matched->len > before ? demangle(&symbol, TRUE) : NULL;
    g_free(symbol.plain);
    return wanted;
}

/* Of a function's several names, the one that people write. */
static gboolean is_plainer(const char *one, const char *other)
{
    const size_t a = strspn(one, "_"), b = strspn(other, "_");
    return a != b ? a < b : strlen(one) < strlen(other);
}

static void add_function(FunctionSearch *search, const CbSymbol *symbol, const char *name,
                         const GPtrArray *matched)
{
    CbPlanner *planner = search->plan->planner;
    const char *refusal = NULL;
    if (symbol->is_ifunc) {
        refusal = "it only chooses one of several versions; name those, with the file's debug "
                  "symbols installed";
    } else if (cb_filter_keeps_text(planner->options, name)) {
        refusal = add_entry_and_exits(search, &symbol->range,
                                      cb_planner_name(planner, CALI_ABI_REGION, name, 0),
                                      g_string_chunk_insert_const(planner->texts, name));
        search->planned += !refusal;
    }
    if (refusal && !search->refused++)
        search->first_refusal = g_strdup_printf("%s: %s", name, refusal);
    for (guint i = 0; i < matched->len && !refusal; i++)
        g_hash_table_add(planner->found, matched->pdata[i]);
}

static void add_matching(FunctionSearch *search, const GPtrArray *patterns)
{
    CbSitePlan *plan = search->plan;
    const GArray *symbols = cb_site_plan_symbols(plan)->code;
    g_autoptr(GPtrArray) matched = g_ptr_array_new();
    g_autofree char *best = NULL;
    const CbSymbol *chosen = NULL;
    for (guint i = 0; i < symbols->len; i++) {
        const CbSymbol *symbol = &g_array_index(symbols, CbSymbol, i);
        /* The entry point is never called, and the others are the annotation library's. */
        const gboolean skipped =
            symbol->range.start == plan->file->header.e_entry ||
            (plan->binary->annotated && g_str_has_prefix(symbol->name, "cali_"));
        char *name = skipped ? NULL : wanted_name(patterns, symbol->name, matched);
        if (name && (!best || is_plainer(name, best))) {
            g_free(best);
            best = g_steal_pointer(&name);
            chosen = symbol;
        }
        g_free(name);
        if (best && (i + 1 == symbols->len || symbol[1].range.start != symbol->range.start)) {
            add_function(search, chosen, best, matched);
            g_free(g_steal_pointer(&best));
            g_ptr_array_set_size(matched, 0);
        }
    }
}

guint cb_plan_functions(CbSitePlan *sites)
{
    CbPlanner *planner = sites->planner;
    const char *path = sites->path;
    const gboolean is_program = cb_elf_is_program(sites->file), is_go = cb_elf_is_go(sites->file);
    const GPtrArray *all = planner->options->probes->functions;
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        CbFunctionPattern *pattern = all->pdata[i];
        if (cb_pattern_is_for_file(pattern, path, is_program)) {
            g_ptr_array_add(patterns, pattern);
            g_hash_table_add(planner->present, pattern->option);
        }
    }
    if (patterns->len && is_go)
        cb_planner_add_problem(planner,
                               "cannot probe the functions of %s: it is Go, which moves its "
                               "stacks, so calls cannot be followed; use --sample",
                               path);
    if (!all->len || is_go)
        return 0;

    g_autoptr(GHashTable) bodies = g_hash_table_new_full(NULL, NULL, NULL, free_body);
    g_autoptr(GHashTable) escaping = g_hash_table_new(NULL, NULL);
    FunctionSearch search = {sites, .bodies = bodies, .escaping = escaping};
    for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++)
        search.stubs[i] = cb_elf_section_range(sites->file->elf, stub_sections[i]);
    if (patterns->len)
        add_matching(&search, patterns);
    add_landings(&search);
    add_return_addresses(&search);
    cb_cfi_free(search.cfi);
    if (search.refused == 1)
        cb_planner_add_problem(planner, "in %s, cannot probe %s", path, search.first_refusal);
    else if (search.refused)
        cb_planner_add_problem(planner, "in %s, cannot probe %u functions, such as %s", path,
                               search.refused, search.first_refusal);
    g_free(search.first_refusal);
    return search.planned;
}
