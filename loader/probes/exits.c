#include "loader/probes/exits.h"

#include <stdlib.h>

#define MAX_FUNCTION_BYTES (16 << 20)
#define MAX_TAIL_CALLEES 64
#define SCAN_BYTES (1 << 20)

#define NOT_CODE "it holds bytes that are not instructions"
#define NOT_SAFE "a probe on its first or last instruction is not safe"

/* What is kept of a function's instructions. */
typedef struct {
    CbExtent extent;
    const char *problem;
    GArray *exits;         /* CbInstruction: returns, and jumps that may lead out */
    uint64_t first_target; /* the lowest address in it that it jumps to */
} Body;

struct CbExits {
    CbSitePlan *plan;
    GHashTable *bodies;   /* start -> Body */
    GHashTable *escaping; /* starts of the functions that may jump to unknown code */
};

static void free_body(gpointer body)
{
    g_array_unref(((Body *)body)->exits);
    g_free(body);
}

CbExits *cb_exits_new(CbSitePlan *plan)
{
    CbExits *exits = g_new(CbExits, 1);
    *exits = (CbExits){plan, g_hash_table_new_full(NULL, NULL, NULL, free_body),
                       g_hash_table_new(NULL, NULL)};
    return exits;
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
static GArray *decode(const CbImage *image, const CbExtent *extent)
{
    const size_t size = extent->end - extent->start;
    g_autofree uint8_t *code = size <= MAX_FUNCTION_BYTES ? g_malloc(size) : NULL;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(CbInstruction));
    if (!code || !cb_image_read_code(image, extent->start, code, size) ||
        !cb_decode(code, size, extent->start, all))
        return NULL;
    for (guint i = 0; i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        if (has_target(at) && cb_extent_holds(extent, at->target) &&
            !bsearch(&at->target, all->data, all->len, sizeof *at, compare_with_start))
            return NULL;
    }
    return g_steal_pointer(&all);
}

static const Body *body_of(CbExits *exits, const CbExtent *extent)
{
    CbImage *image = exits->plan->image;
    Body *body = g_hash_table_lookup(exits->bodies, (gpointer)extent->start);
    if (body)
        return body;
    g_autoptr(GArray) all = decode(image, extent);
    body = g_new(Body, 1);
    *body = (Body){*extent, all ? NULL : NOT_CODE, g_array_new(FALSE, FALSE, sizeof(CbInstruction)),
                   UINT64_MAX};
    g_hash_table_insert(exits->bodies, (gpointer)extent->start, body);
    for (guint i = 0; all && i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        if (has_target(at) && cb_extent_holds(extent, at->target)) {
            body->first_target = MIN(body->first_target, at->target);
        } else if (has_target(at) || at->flow == CB_FLOW_RETURN ||
                   (at->flow == CB_FLOW_COMPUTED && !cb_image_has_frame(image, at->address))) {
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
    CbExtent around; /* of a computed jump, which may only be a switch */
} Exit;

/* Where the stub at `address` finds the function that it stands for, as seen from `from`. */
static struct cb_operand stub_target(const CbImage *image, uint64_t address, uint64_t from)
{
    CbInstruction at = {0};
    for (int i = 0; i < 2 && at.flow == CB_FLOW_ON && cb_probe_point(image, address, &at); i++)
        address = at.address + at.size;
    if (at.flow != CB_FLOW_COMPUTED || at.computed.base != cb_program_counter())
        return (struct cb_operand){0};
    at.computed.displacement += (int64_t)(at.address - from);
    return at.computed;
}

static gboolean add_escape(CbImage *image, const CbInstruction *jump, GArray *found)
{
    Exit exit = {*jump, CB_SITE_ESCAPE, {0}};
    /* A probe on a branch would fire when it is not taken, too. */
    if ((jump->flow == CB_FLOW_BRANCH || jump->probing == CB_PROBE_NEVER) &&
        !cb_probe_point(image, jump->target, &exit.at))
        return FALSE;
    exit.at.computed = stub_target(image, jump->target, exit.at.address);
    g_array_append_val(found, exit);
    return TRUE;
}

static gboolean follow(CbExits *exits, const CbInstruction *jump, GPtrArray *bodies)
{
    CbExtent extent;
    const Body *next =
        cb_image_extent(exits->plan->image, jump->target, &extent) ? body_of(exits, &extent) : NULL;
    if (!next || next->problem)
        return FALSE;
    if (g_ptr_array_find(bodies, next, NULL))
        return TRUE;
    if (bodies->len > MAX_TAIL_CALLEES)
        return FALSE;
    g_ptr_array_add(bodies, (gpointer)next);
    return TRUE;
}

static gboolean find_exits(CbExits *exits, const Body *first, GArray *found, gboolean *jumps)
{
    g_autoptr(GPtrArray) bodies = g_ptr_array_new();
    g_ptr_array_add(bodies, (gpointer)first);
    for (guint b = 0; b < bodies->len; b++) {
        const Body *body = bodies->pdata[b];
        for (guint i = 0; i < body->exits->len; i++) {
            const CbInstruction *at = &g_array_index(body->exits, CbInstruction, i);
            const gboolean returns = at->flow == CB_FLOW_RETURN;
            const Exit exit = {*at, returns ? CB_SITE_RETURN : CB_SITE_ESCAPE, body->extent};
            *jumps |= !returns;
            if (!has_target(at))
                g_array_append_val(found, exit);
            else if (!follow(exits, at, bodies) && !add_escape(exits->plan->image, at, found))
                return FALSE;
        }
    }
    return TRUE;
}

const char *cb_exits_add_function(CbExits *exits, const CbExtent *extent, uint64_t name,
                                  const char *text)
{
    const Body *body = body_of(exits, extent);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Exit));
    CbInstruction entry;
    gboolean jumps = FALSE;
    if (body->problem)
        return body->problem;
    if (!cb_probe_point(exits->plan->image, extent->start, &entry) ||
        !cb_extent_holds(extent, entry.address) || !find_exits(exits, body, found, &jumps))
        return NOT_SAFE;

    CbSite *site = cb_site_probe(exits->plan, &entry,
                                 CB_SITE_ENTRY | (jumps ? CB_SITE_TAIL_CALLS : 0) |
                                     (body->first_target <= entry.address ? CB_SITE_LOOP_HEAD : 0));
    site->site.name = name;
    site->begins = TRUE;
    for (guint i = 0; i < found->len; i++) {
        const Exit *exit = &g_array_index(found, Exit, i);
        site = cb_site_probe(exits->plan, &exit->at, exit->flag);
        if (exit->flag != CB_SITE_ESCAPE)
            continue;
        g_hash_table_add(exits->escaping, (gpointer)extent->start);
        if (!site->function || cb_extent_holds(extent, exit->at.address))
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
static uint64_t add_returns_in_caller(CbExits *exits, uint64_t address)
{
    CbExtent extent;
    if (!cb_image_extent(exits->plan->image, address, &extent))
        return address + CB_CODE_ALIGNMENT;
    g_autoptr(GArray) all = decode(exits->plan->image, &extent);
    for (guint i = 0; all && i + 1 < all->len; i++) {
        const CbInstruction *call = &g_array_index(all, CbInstruction, i);
        CbInstruction point;
        if (call->flow == CB_FLOW_CALL &&
            g_hash_table_contains(exits->escaping, (gpointer)call->target) &&
            cb_probe_point(exits->plan->image, call[1].address, &point) &&
            cb_extent_holds(&extent, point.address)) {
            cb_site_probe(exits->plan, &point, CB_SITE_LANDING);
            cb_site_at(exits->plan, call[1].address)->site.flags |= CB_SITE_LANDING;
        }
    }
    return extent.end;
}

static void search_for_calls(CbExits *exits, const CbExtent *code)
{
    g_autofree uint8_t *bytes = g_malloc(SCAN_BYTES);
    for (uint64_t at = code->start; at + CB_CALL_SIZE <= code->end;) {
        const uint64_t start = at, size = MIN(SCAN_BYTES, code->end - at);
        if (!cb_image_read_code(exits->plan->image, start, bytes, size))
            return;
        while (at + CB_CALL_SIZE <= start + size) {
            const uint64_t target = cb_call_target(bytes + (at - start), at);
            at = target && g_hash_table_contains(exits->escaping, (gpointer)target)
                     ? add_returns_in_caller(exits, at)
                     : at + CB_CODE_ALIGNMENT;
        }
    }
}

void cb_exits_finish(CbExits *exits)
{
    g_autoptr(GArray) code = cb_image_code(exits->plan->image);
    for (guint i = 0; i < code->len && g_hash_table_size(exits->escaping); i++)
        search_for_calls(exits, &g_array_index(code, CbExtent, i));
    g_hash_table_unref(exits->bodies);
    g_hash_table_unref(exits->escaping);
    g_free(exits);
}

/* ---- Leaving many calls at once ---- */

/* Each of these sets the stack pointer, and then returns or jumps through a register. A probe on
 * any other return or jump is only a waste: what it finds below the stack pointer is over too. */
static void add_landings_in(CbExits *exits, const CbExtent *extent, gboolean returns,
                            GArray *callees)
{
    g_autoptr(GArray) all = decode(exits->plan->image, extent);
    for (guint i = 0; all && i < all->len; i++) {
        const CbInstruction *at = &g_array_index(all, CbInstruction, i);
        CbExtent callee;
        if (at->probing == CB_PROBE_NEVER)
            continue;
        if (at->flow == CB_FLOW_COMPUTED)
            cb_site_probe(exits->plan, at, CB_SITE_LANDING);
        else if (at->flow == CB_FLOW_RETURN && returns)
            cb_site_probe(exits->plan, at, CB_SITE_RETURN);
        else if (callees && at->target && !cb_extent_holds(extent, at->target) &&
                 cb_image_extent(exits->plan->image, at->target, &callee))
            g_array_append_val(callees, callee);
    }
}

void cb_exits_add_landings(CbExits *exits)
{
    static const struct {
        const char *name;
        gboolean is_unwinder; /* else the jump is in a function that it calls */
    } leapers[] = {
        {"longjmp", FALSE},
        {"siglongjmp", FALSE},
        {"__longjmp_chk", FALSE},
        {"_Unwind_RaiseException", TRUE},
        {"_Unwind_Resume", TRUE},
        {"_Unwind_Resume_or_Rethrow", TRUE},
        {"_Unwind_ForcedUnwind", TRUE},
        {"__cxa_begin_catch", TRUE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(leapers); i++) {
        const CbFunctionSymbol *symbol = cb_image_function(exits->plan->image, leapers[i].name);
        g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(CbExtent));
        if (symbol && !symbol->is_chooser)
            add_landings_in(exits, &symbol->extent, leapers[i].is_unwinder,
                            leapers[i].is_unwinder ? NULL : callees);
        for (guint c = 0; c < MIN(callees->len, MAX_TAIL_CALLEES); c++)
            add_landings_in(exits, &g_array_index(callees, CbExtent, c), FALSE, NULL);
    }
}
