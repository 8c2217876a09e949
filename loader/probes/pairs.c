/* --usdt: the probes or functions of a file that begin and end regions, and their arguments. */
#include "loader/base/error.h"
#include "loader/probes/sites.h"
#include "usdt/arch.h"

#include <string.h>
#include <unistd.h>

/* One place at which a region begins or ends. */
typedef struct {
    CbInstruction at;
    const CbProbe *probe; /* NULL at a function's entry */
    const char *label;
    uint64_t semaphore_offset;
    struct cb_action action;
} Point;

typedef struct {
    CbSitePlan *sites;
    const CbPair *pair;
    uint32_t index;
} PairSearch;

/* ---- Arguments ---- */

/* Spaces or commas set them apart, but an operand may have both within its brackets. */
static char *argument_text(const char *arguments, int wanted)
{
    for (int index = 0; *(arguments += strspn(arguments, " \t,")); index++) {
        size_t length = strcspn(arguments, " \t,[(");
        if (arguments[length] == '[' || arguments[length] == '(')
            length += strcspn(arguments + length, "])");
        length += strcspn(arguments + length, " \t,");
        if (index == wanted)
            return g_strndup(arguments, length);
        arguments += length;
    }
    return NULL;
}

/* SIZE@OPERAND, where a negative size means signed. A probe in assembly may have the operand alone,
 * and one of floating point has an f before the @. */
static gboolean parse_argument(const char *text, struct cb_operand *operand, char **symbol)
{
    const char *size = text + (*text == '-');
    const gboolean has_size = *size && strchr("1248", *size) && size[1] == '@';
    if (!cb_parse_operand(has_size ? size + 2 : text, operand, symbol))
        return FALSE;
    if (has_size) {
        operand->size = (uint8_t)(*size - '0');
        operand->is_signed = *text == '-';
    }
    return TRUE;
}

static gboolean read_argument(CbSitePlan *sites, const Point *point, int index,
                              struct cb_operand *operand, GError **error)
{
    if (!point->probe)
        return cb_function_argument(index, operand) ||
               cb_fail(error, "arg%d of %s is not passed in a register", index, point->label);
    g_autofree char *text = argument_text(point->probe->arguments, index);
    if (!text)
        return cb_fail(error, "%s has no arg%d; the first is arg0", point->label, index);
    g_autofree char *symbol = NULL;
    if (!parse_argument(text, operand, &symbol))
        return cb_fail(error, "arg%d of %s is %s, which is no integer or pointer that can be read",
                       index, point->label, text);
    const uint64_t address =
        symbol ? cb_symbols_variable(cb_site_plan_symbols(sites), symbol) : point->at.address;
    operand->displacement =
        (int64_t)((uint64_t)operand->displacement + address - point->at.address);
    return address || cb_fail(error, "arg%d of %s is %s, and that symbol is stripped or not unique",
                              index, point->label, text);
}

/* ---- Points ---- */

static gboolean add_point(const PairSearch *search, Point *point, GArray *points, GError **error)
{
    const CbPair *pair = search->pair;
    struct cb_action *action = &point->action;
    action->pair = search->index;
    if (pair->match != CB_NO_ARGUMENT && action->op != CB_ACTION_END_ALL &&
        !read_argument(search->sites, point, pair->match, &action->match, error))
        return FALSE;
    for (guint i = 0; action->op == CB_ACTION_BEGIN && i < pair->n_parts; i++)
        if (!read_argument(search->sites, point, pair->parts[i], &action->parts[i], error))
            return FALSE;
    g_array_append_vals(points, point, 1);
    return TRUE;
}

/* DTrace writes a hyphen for two underscores. */
static gboolean is_same_name(const char *wanted, const char *name)
{
    for (; *wanted; wanted++) {
        if (*wanted == '-' && g_str_has_prefix(name, "__"))
            name += 2;
        else if (*wanted != *name++)
            return FALSE;
    }
    return !*name;
}

/* Whether the file's page that holds this data is mapped for an earlier writable segment too, as
 * lld and mold have it. */
static gboolean is_mapped_twice(const CbElfFile *file, uint64_t address)
{
    const uint64_t page_size = (uint64_t)getpagesize();
    const uint64_t page = cb_elf_offset(file, address, 1, CB_ELF_DATA) / page_size;
    for (guint i = 0; i < file->loads->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->loads, GElf_Phdr, i);
        if (segment->p_flags & PF_W && segment->p_vaddr + segment->p_filesz <= address &&
            segment->p_offset / page_size <= page &&
            page * page_size < segment->p_offset + segment->p_filesz)
            return TRUE;
    }
    return FALSE;
}

static gboolean check_probe(CbSitePlan *sites, Point *point, GError **error)
{
    const CbElfFile *file = sites->file;
    const CbProbe *probe = point->probe;
    char code[ARCH_NOP_SIZE];
    if (!cb_elf_read(file, probe->address, code, sizeof code, CB_ELF_CODE) ||
        memcmp(code, ARCH_NOP_BYTES, sizeof code) != 0)
        return cb_fail(error, "the probe %s is not on a plain nop", probe->name);
    point->at = (CbInstruction){.address = probe->address, .probing = CB_PROBE_EMULATED};
    point->semaphore_offset = cb_elf_offset(file, probe->semaphore, sizeof(uint16_t), CB_ELF_DATA);
    if (point->semaphore_offset && is_mapped_twice(file, probe->semaphore))
        sites->aliased = (CbAliasedSemaphore){point->semaphore_offset,
                                              cb_elf_offset(file, probe->address, 1, CB_ELF_CODE),
                                              probe->semaphore - probe->address};
    return !probe->semaphore ||
           (point->semaphore_offset && probe->semaphore % sizeof(uint16_t) == 0) ||
           cb_fail(error, "the semaphore of %s is not in the file's writable data", probe->name);
}

/* The linker leaves the notes of code that it dropped, with no address. */
static gboolean is_provided(const PairSearch *search, const CbProbe *probe)
{
    return g_strcmp0(probe->provider, search->pair->provider) == 0 &&
           cb_elf_offset(search->sites->file, probe->address, 1, CB_ELF_CODE);
}

static gboolean find_probes(const PairSearch *search, const char *name, uint32_t op, GArray *points,
                            GError **error)
{
    for (guint i = 0; i < search->sites->binary->probes->len; i++) {
        const CbProbe *probe = search->sites->binary->probes->pdata[i];
        Point point = {.probe = probe, .label = probe->name, .action.op = op};
        if (!is_provided(search, probe))
            continue;
        g_hash_table_add(search->sites->planner->present, search->pair->option);
        if (is_same_name(name, probe->name) && (!check_probe(search->sites, &point, error) ||
                                                !add_point(search, &point, points, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean find_function(const PairSearch *search, const char *name, uint32_t op,
                              GArray *points, GError **error)
{
    /* A program with our own marks has Caliper's functions too, and is recorded without probes. */
    const CbSymbol *symbol = search->sites->binary->annotated && strstr(name, "cali")
                                 ? NULL
                                 : cb_symbols_function(cb_site_plan_symbols(search->sites), name);
    Point point = {.label = name, .action.op = op};
    if (!symbol)
        return TRUE;
    /* An instruction that has to be passed over might change the arguments. */
    if (symbol->is_ifunc || cb_elf_is_go(search->sites->file) ||
        !cb_probe_point(search->sites->file, symbol->range.start, &point.at) ||
        point.at.address != symbol->range.start)
        return cb_fail(error, "a probe on the first instruction of %s is not safe", name);
    return add_point(search, &point, points, error);
}

static gboolean find_points(const PairSearch *search, char **names, uint32_t op, GArray *points,
                            GError **error)
{
    for (; names && *names; names++)
        if (!(search->pair->provider ? find_probes : find_function)(search, *names, op, points,
                                                                    error))
            return FALSE;
    return TRUE;
}

/* ---- Actions ---- */

/* A site's ends come before its begins, and the ends of later pairs, which lie inside, first. */
static void add_action(CbSitePlan *sites, const Point *point, const struct cb_action *action)
{
    CbSite *site = cb_site_probe(sites, &point->at, 0);
    if (!site->actions)
        site->actions = g_array_new(FALSE, FALSE, sizeof(struct cb_action));
    for (guint i = 0; i < site->actions->len; i++) { /* two names may be one function */
        const struct cb_action *other = &g_array_index(site->actions, struct cb_action, i);
        if (other->op == action->op && other->pair == action->pair)
            return;
    }
    site->begins |= action->op == CB_ACTION_BEGIN;
    site->semaphore_offset = MAX(site->semaphore_offset, point->semaphore_offset);
    g_array_insert_vals(site->actions, action->op == CB_ACTION_BEGIN ? site->actions->len : 0,
                        action, 1);
    site->site.actions = site->actions->len;
}

/* A semaphore goes up with any probe that names it, so this one goes in code that runs only once.
 */
static gboolean enable(const PairSearch *search, GError **error)
{
    const CbElfFile *file = search->sites->file;
    Point point = {0};
    for (guint i = 0; i < search->sites->binary->probes->len && !point.probe; i++) {
        const CbProbe *probe = search->sites->binary->probes->pdata[i];
        if (is_provided(search, probe) && is_same_name(search->pair->enable, probe->name))
            point.probe = probe;
    }
    if (!point.probe)
        return TRUE;
    if (!check_probe(search->sites, &point, error))
        return FALSE;
    const uint64_t init = cb_elf_section_range(file->elf, ".init").start;
    CbInstruction at = {.address = init ? init : file->header.e_entry};
    while (at.flow == CB_FLOW_ON && cb_probe_point(file, at.address + at.size, &at)) {
        CbSite *site = cb_site_probe(search->sites, &at, 0);
        if (!site->semaphore_offset || site->semaphore_offset == point.semaphore_offset) {
            site->semaphore_offset = point.semaphore_offset;
            return TRUE;
        }
    }
    return cb_fail(error, "there is no place for a probe that enables %s", point.probe->name);
}

static void note_slowed_code(const PairSearch *search, const Point *point)
{
    const char *name = search->pair->slows;
    const CbSymbol *slowed =
        name ? cb_symbols_function(cb_site_plan_symbols(search->sites), name) : NULL;
    struct cb_site *site = &cb_site_at(search->sites, point->at.address)->site;
    if (slowed) {
        site->slowed_distance = (int64_t)(slowed->range.start - point->at.address);
        site->slowed_bytes = slowed->range.end - slowed->range.start;
    }
}

static gboolean has_room(const CbSitePlan *sites, const GArray *points, GError **error)
{
    for (guint i = 0; i < points->len; i++) {
        const Point *point = &g_array_index(points, Point, i);
        const CbSite *site = g_hash_table_lookup(sites->by_address, (gpointer)point->at.address);
        if (site && site->site.actions + CB_ACTION_END_ALL >= CB_MAX_ACTIONS)
            return cb_fail(error, "too many regions begin or end at %s", point->label);
    }
    return TRUE;
}

static gboolean plan_pair(const PairSearch *search, GError **error)
{
    const CbPair *pair = search->pair;
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(Point));
    if (!find_points(search, pair->begins, CB_ACTION_BEGIN, points, error))
        return FALSE;
    const guint begins = points->len;
    if (!begins || !find_points(search, pair->ends, CB_ACTION_END, points, error) ||
        points->len == begins ||
        !find_points(search, pair->aborts, CB_ACTION_END_ALL, points, error) ||
        !has_room(search->sites, points, error))
        return FALSE;
    g_hash_table_add(search->sites->planner->found, pair->option);
    const char *fixed = pair->n_parts ? NULL : pair->text[0] ? pair->text[0] : pair->title;
    if (fixed ? !cb_filter_keeps_text(search->sites->planner->options, fixed)
              : cb_filter_excludes(search->sites->planner->options, pair->title))
        return FALSE;
    if (pair->enable && !enable(search, error))
        return FALSE;

    const uint64_t name =
        fixed ? cb_planner_name(search->sites->planner, pair->kind, fixed, CB_NAME_OF_PAIR)
              : search->index + 1;
    const struct cb_action end_all = {.op = CB_ACTION_END_ALL, .pair = search->index};
    for (guint i = 0; i < points->len; i++) {
        Point *point = &g_array_index(points, Point, i);
        point->action.name = name;
        if (i < begins && pair->never_nests)
            add_action(search->sites, point, &end_all);
        add_action(search->sites, point, &point->action);
        note_slowed_code(search, point);
    }
    return TRUE;
}

guint cb_plan_pairs(CbSitePlan *sites)
{
    CbPlanner *planner = sites->planner;
    const GPtrArray *pairs = planner->options->probes->pairs;
    guint planned = 0;
    for (guint i = 0; i < pairs->len; i++) {
        const PairSearch search = {sites, pairs->pdata[i], i};
        g_autoptr(GError) error = NULL;
        planned += plan_pair(&search, &error);
        if (error)
            cb_planner_add_problem(planner, "%s: in %s, %s", search.pair->option, sites->path,
                                   error->message);
    }
    return planned;
}
