#include "tools/recipes/sections.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/embedded.h"
#include "tools/cali/reader.h"
#include "tools/cali/schema.h"
#include "tools/cali/writer.h"
#include "tools/query/engine.h"
#include "tools/query/parser.h"
#include "tools/query/printer.h"
#include "tools/recipes/globals.h"
#include "tools/recipes/monitors.h"
#include "tools/recipes/reduced.h"
#include "tools/recipes/snapshots.h"

#include <errno.h>

static const struct {
    CbSources source;
    CbSourceFunc *give;
} sources[] = {
    {CB_FROM_AGGREGATE, cb_snapshots_aggregate},
    {CB_FROM_LOOP_MONITOR, cb_snapshots_monitors},
};

/* ---- Flushes ---- */

CbFlush *cb_flush_new(CbProfile *profile)
{
    return profile ? cb_memdup(&(CbFlush){.profile = profile}, sizeof(CbFlush)) : NULL;
}

CbFlush *cb_flush_copy(const CbFlush *flush)
{
    CbFlush *copy = cb_flush_new(cb_profile_copy(flush->profile));
    copy->has_mpi = flush->has_mpi;
    copy->trace = g_strdup(flush->trace);
    copy->summed = flush->summed ? g_bytes_ref(flush->summed) : NULL;
    copy->traced = flush->traced ? g_hash_table_ref(flush->traced) : NULL;
    copy->context = flush->context ? g_hash_table_ref(flush->context) : NULL;
    return copy;
}

void cb_flush_free(CbFlush *flush)
{
    if (!flush)
        return;
    cb_profile_free(flush->profile);
    cb_profile_free(flush->sum);
    g_free(flush->trace);
    g_bytes_unref(flush->summed);
    g_clear_pointer(&flush->traced, g_hash_table_unref);
    g_clear_pointer(&flush->context, g_hash_table_unref);
    g_clear_pointer(&flush->sections, g_hash_table_unref);
    g_free(flush);
}

static gpointer find_for(GHashTable *table, const CbConfigOutput *output)
{
    return table ? g_hash_table_lookup(table, GUINT_TO_POINTER(output->index)) : NULL;
}

void cb_flush_set_traced(CbFlush *flush, const CbConfigOutput *output, GBytes *partial)
{
    if (!flush->traced)
        flush->traced = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    g_hash_table_insert(flush->traced, GUINT_TO_POINTER(output->index), partial);
}

static GPtrArray *copy_sections(const CbFlush *flush, const CbConfigOutput *output)
{
    const GPtrArray *all =
        output->serial_sections && !flush->has_mpi ? output->serial_sections : output->sections;
    GPtrArray *copies = cb_sections_new();
    for (guint i = 0; i < all->len; i++)
        cb_sections_add_like(copies, all->pdata[i]);
    return copies;
}

GPtrArray *cb_flush_sections(CbFlush *flush, const CbConfigOutput *output)
{
    if (!flush->sections)
        flush->sections =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    if (!find_for(flush->sections, output))
        g_hash_table_insert(flush->sections, GUINT_TO_POINTER(output->index),
                            copy_sections(flush, output));
    return find_for(flush->sections, output);
}

/* ---- One section ---- */

typedef struct {
    const CbOutputSection *section;
    const CbConfigOutput *output;
    const CbFlush *flush;
    CbStore *store;
    CbQuery *local; /* NULL if there is only one query */
    CbQuery *last;
    CbEngine *engine; /* of the last */
    gboolean is_reduced;
} Run;

static void run_clear(Run *run)
{
    cb_engine_free(run->engine);
    cb_query_free(run->local);
    cb_query_free(run->last);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static CbQuery *parse(const char *text, gboolean is_of_job, GError **error)
{
    CbQuery *query = cb_query_parse(text ? text : "", "a recipe's query", NULL, error);
    if (query) {
        query->in_calipers_layout = TRUE;
        query->always_groups = is_of_job;
        query->format = query->format ? query->format : &cb_table_printer;
        query->reverses_ties = query->format == &cb_tree_printer;
    }
    return query;
}

CbQuery *cb_section_first_query(const CbOutputSection *section)
{
    return parse(section->local_query, section->cross_query != NULL, NULL);
}

static gboolean parse_queries(Run *run, GError **error)
{
    const char *local = run->section->local_query, *cross = run->section->cross_query;
    if ((cross && !(run->local = parse(local, TRUE, error))) ||
        !(run->last = parse(cross ? cross : local, cross != NULL, error)))
        return FALSE;
    run->is_reduced = cross && run->section->sources == CB_FROM_AGGREGATE && run->flush &&
                      cb_profile_is_reduced(run->flush->profile);
    if (run->is_reduced)
        cb_reduced_prune(run->flush->profile, run->last, NULL);
    return TRUE;
}

static void add_snapshot(const CbRecord *record, void *engine)
{
    if (record->kind == CB_RECORD_SNAPSHOT)
        cb_engine_add(engine, record);
}

static void add_dumped(const CbRecord *record, void *engine)
{
    if (record->kind == CB_RECORD_SNAPSHOT)
        cb_engine_merge(engine, record);
}

/* Takes the lines. */
static gboolean read_records(CbLines *lines, CbStore *store, CbRecordFunc *take, void *data,
                             GError **error)
{
    if (!lines)
        return FALSE;
    g_autoptr(CbReader) reader = cb_reader_new(lines, store);
    GError *failure = NULL;
    for (const CbRecord *record; (record = cb_reader_next(reader, &failure));)
        take(record, data);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

static gboolean merge_partial(const Run *run, CbEngine *engine, GBytes *partial, GError **error)
{
    gsize size = 0;
    const char *text = g_bytes_get_data(partial, &size);
    return size == 0 || read_records(cb_lines_of_text("a rank's rows", text, size), run->store,
                                     add_dumped, engine, error);
}

static gboolean add_trace(const Run *run, CbEngine *engine, GError **error)
{
    const CbFlush *flush = run->flush;
    return flush->summed ? merge_partial(run, engine, flush->summed, error)
                         : !flush->trace || read_records(cb_lines_open(flush->trace, error),
                                                         run->store, add_snapshot, engine, error);
}

/* Those of the section's sources but the trace. */
static void give_records(const Run *run, const CbProcess *process, CbRecordFunc *take, void *data)
{
    const CbOutputSection *section = run->section;
    for (size_t s = 0; s < G_N_ELEMENTS(sources); s++)
        if (section->sources & sources[s].source)
            sources[s].give(run->flush->profile, process,
                            section->spec ? section->spec : run->output->spec, run->store, take,
                            data);
}

/* `processes` may be NULL for all. `take` gets the rows of the local query, if there is one. */
static gboolean add_rank(const Run *run, const GPtrArray *processes, CbRecordFunc *take, void *data,
                         GError **error)
{
    const CbOutputSection *section = run->section;
    g_autoptr(CbEngine) local =
        run->local ? cb_engine_new(run->local, run->store, take, data) : NULL;
    CbEngine *first = local ? local : run->engine;
    for (guint p = 0; p < (processes ? processes->len : 1); p++)
        give_records(run, processes ? processes->pdata[p] : NULL, add_snapshot, first);
    if (section->sources & CB_FROM_TRACE && !add_trace(run, first, error))
        return FALSE;
    if (local)
        cb_engine_finish(local);
    return TRUE;
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    const CbProcess *a = *(const CbProcess *const *)left, *b = *(const CbProcess *const *)right;
    return a->has_rank != b->has_rank ? b->has_rank - a->has_rank
           : a->has_rank              ? CB_COMPARE(a->rank, b->rank)
                                      : 0;
}

/* By rank. Sums of ranks are left out, and so are those with no rank and no regions, such as the
 * launcher. */
static GPtrArray *list_processes(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GHashTable) marked = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (row->path)
            g_hash_table_add(marked, (gpointer)row->thread->process);
    }
    GPtrArray *processes = g_ptr_array_new();
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        if (process->n_ranks)
            continue;
        if (process->has_rank || g_hash_table_contains(marked, process))
            g_ptr_array_add(processes, process);
    }
    g_ptr_array_sort(processes, compare_ranks);
    return processes;
}

static gboolean add_sums_of_ranks(const Run *run, GError **error)
{
    const GPtrArray *all = cb_profile_contents(run->flush->profile)->processes;
    for (guint i = 0; i < all->len; i++) {
        if (!((const CbProcess *)all->pdata[i])->n_ranks)
            continue;
        CbDealer *dealer =
            cb_dealer_new(run->flush->profile, all->pdata[i], add_snapshot, run->engine);
        add_rank(run, &(GPtrArray){&all->pdata[i], 1}, cb_dealer_add, dealer, NULL);
        if (!cb_dealer_finish(dealer, error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    const Run *run;
    CbLookup rank;
    GTree *engines; /* of the local query, by rank from 1 */
} RankSorter;

static void add_to_rank(const CbRecord *record, void *data)
{
    RankSorter *sorter = data;
    const Run *run = sorter->run;
    const CbDatum rank = cb_lookup_value(&sorter->rank, record);
    gpointer key = GSIZE_TO_POINTER(cb_datum_is_number(rank) ? rank.value.u + 1 : 0);
    if (record->kind == CB_RECORD_SNAPSHOT && !g_tree_lookup(sorter->engines, key))
        g_tree_insert(sorter->engines, key,
                      cb_engine_new(run->local, run->store, add_snapshot, run->engine));
    add_snapshot(record, g_tree_lookup(sorter->engines, key));
}

static int compare_keys(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    return CB_COMPARE(GPOINTER_TO_SIZE(left), GPOINTER_TO_SIZE(right));
}

static gboolean finish_rank(gpointer key G_GNUC_UNUSED, gpointer engine,
                            gpointer data G_GNUC_UNUSED)
{
    cb_engine_finish(engine);
    return FALSE;
}

/* The command's trace of a launcher has several ranks, and each has its local query. */
static gboolean add_traced_ranks(const Run *run, const GPtrArray *processes, GError **error)
{
    g_autoptr(GTree) engines =
        g_tree_new_full(compare_keys, NULL, NULL, (GDestroyNotify)cb_engine_free);
    RankSorter sorter = {run, cb_lookup_new(run->store, "mpi.rank"), engines};
    for (guint p = 0; p < processes->len; p++)
        give_records(run, processes->pdata[p], add_to_rank, &sorter);
    const gboolean ok = read_records(cb_lines_open(run->flush->trace, error), run->store,
                                     add_to_rank, &sorter, error);
    g_tree_foreach(engines, finish_rank, NULL);
    cb_lookup_clear(&sorter.rank);
    return ok;
}

static gboolean add_own(const Run *run, GError **error)
{
    GBytes *traced = find_for(run->flush->traced, run->output);
    if (run->section->sources & CB_FROM_TRACE && traced)
        return merge_partial(run, run->engine, traced, error);
    g_autoptr(GPtrArray) all = list_processes(run->flush->profile);
    if (run->local && run->section->sources & CB_FROM_TRACE && run->flush->trace && all->len > 1 &&
        compare_ranks(&all->pdata[0], &all->pdata[all->len - 1]) != 0)
        return add_traced_ranks(run, all, error);
    const gboolean has_ranks =
        all->len ? ((const CbProcess *)all->pdata[0])->has_rank : run->is_reduced;
    if (!run->local || run->section->sources & CB_FROM_TRACE || !has_ranks)
        return add_rank(run, NULL, add_snapshot, run->engine, error);
    g_autoptr(GPtrArray) rank = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        g_ptr_array_add(rank, all->pdata[i]);
        if (i + 1 < all->len && compare_ranks(&all->pdata[i], &all->pdata[i + 1]) == 0)
            continue;
        if (!add_rank(run, rank, add_snapshot, run->engine, error))
            return FALSE;
        g_ptr_array_set_size(rank, 0);
    }
    return !run->is_reduced || add_sums_of_ranks(run, error);
}

/* The queries are parsed. Leaves the engine to be finished or dumped. */
static gboolean feed(Run *run, CbRecordFunc *sink, void *data, GError **error)
{
    run->engine = cb_engine_new(run->last, run->store, sink, data);
    gboolean ok = !run->flush || add_own(run, error);
    for (guint i = 0; ok && i < run->section->partials->len; i++)
        ok = merge_partial(run, run->engine, run->section->partials->pdata[i], error);
    return ok;
}

static void write_record(const CbRecord *record, void *writer)
{
    cb_writer_add(writer, record);
}

GBytes *cb_section_partial(const CbOutputSection *section, const CbConfigOutput *output,
                           const CbFlush *flush)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_auto(Run) run = {section, output, flush, .store = store};
    g_autoptr(GString) text = g_string_new(NULL);
    CbWriter *writer = cb_writer_new_text(text, 0);
    const gboolean ok = parse_queries(&run, NULL) && feed(&run, write_record, writer, NULL);
    if (ok)
        cb_engine_dump(run.engine);
    cb_writer_finish(writer, NULL);
    return ok ? g_string_free_to_bytes(g_steal_pointer(&text)) : NULL;
}

typedef struct {
    const Run *run;
    GPtrArray *sections;
} Following;

static void follow_row(const CbRecord *row, void *data)
{
    const Following *following = data;
    following->run->section->follow(following->run->output, row, following->sections);
}

/* A failure is told when the section is printed. */
static void follow(const CbFlush *flush, const CbConfigOutput *output, GPtrArray *sections,
                   guint index)
{
    if (!((const CbOutputSection *)sections->pdata[index])->follow)
        return;
    g_autoptr(CbStore) store = cb_store_new();
    g_auto(Run) run = {sections->pdata[index], output, flush, .store = store};
    Following following = {&run, sections};
    if (parse_queries(&run, NULL) && feed(&run, follow_row, &following, NULL))
        cb_engine_finish(run.engine);
}

void cb_flush_follow(CbFlush *flush, const CbConfigOutput *output, guint index)
{
    follow(flush, output, cb_flush_sections(flush, output), index);
}

/* ---- Globals ---- */

typedef struct {
    CbStore *store;
    GPtrArray *refs;
} Globals;

static void keep_globals(const CbRecord *record, void *data)
{
    const Globals *globals = data;
    for (size_t i = 0; i < record->n_refs; i++)
        g_ptr_array_add(globals->refs, (gpointer)record->refs[i]);
    for (size_t i = 0; i < record->n_entries; i++)
        g_ptr_array_add(globals->refs,
                        (gpointer)cb_store_node(globals->store, NULL, record->entries[i].attribute,
                                                record->entries[i].value));
}

/* As in Caliper they are rank 0's, but the losses and notes are those of the whole job. */
static GPtrArray *list_globals(const CbFlush *flush, const CbChannelSpec *spec, CbStore *store)
{
    g_autoptr(CbProfile) of_job = flush->sum ? cb_profile_new() : NULL;
    if (of_job) {
        cb_profile_append_summary(of_job, flush->profile);
        const CbContents *sum = cb_profile_contents(flush->sum);
        *cb_profile_health(of_job) = sum->health;
        for (guint i = 0; i < sum->notes->len; i++)
            cb_profile_add_note(of_job, sum->notes->pdata[i]);
    }
    Globals globals = {store, g_ptr_array_new()};
    cb_snapshots_globals(of_job ? of_job : flush->profile, spec, store, keep_globals, &globals);
    return globals.refs;
}

static CbRecord record_of(const GPtrArray *globals)
{
    return (CbRecord){CB_RECORD_GLOBALS, globals->len, (const CbNode *const *)globals->pdata, 0,
                      NULL};
}

char *cb_flush_value(const CbFlush *flush, const CbChannelSpec *spec, const char *attribute)
{
    const char *current = flush->context ? g_hash_table_lookup(flush->context, attribute) : NULL;
    if (current)
        return g_strdup(current);
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(GPtrArray) refs = list_globals(flush, spec, store);
    const CbRecord globals = record_of(refs);
    g_autoptr(GPtrArray) processes = list_processes(flush->profile);
    const CbProcess *first = processes->len ? processes->pdata[0] : NULL;
    CbEntry entry;
    if (!cb_record_find(&globals, attribute, &entry))
        return g_str_equal(attribute, "mpi.rank")
                   ? g_strdup_printf("%" G_GINT64_FORMAT,
                                     first && first->has_rank ? first->rank : 0)
                   : NULL;
    GString *text = g_string_new(NULL);
    cb_datum_append(text, cb_datum_of(entry.attribute, entry.value));
    return g_string_free(text, FALSE);
}

/* ---- Printing ---- */

static gboolean print_section(Run *run, const CbRecord *globals, FILE *out, GError **error)
{
    if (!parse_queries(run, error))
        return FALSE;
    fputs(run->section->title ? run->section->title : "", out);
    g_autoptr(CbPrinter) printer = cb_printer_new(run->last, run->store, out, "the report");
    if (!feed(run, cb_printer_add, printer, error))
        return FALSE;
    cb_engine_finish(run->engine);
    return cb_printer_finish(printer, globals, error);
}

static gboolean print_text(const Run *like, const GPtrArray *sections, GString *text,
                           GError **error)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return cb_fail(error, "cannot make the report: %s", g_strerror(errno));
    g_autoptr(GPtrArray) refs = list_globals(like->flush, like->output->spec, like->store);
    const CbRecord globals = record_of(refs);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < sections->len; i++) {
        g_auto(Run) run = *like;
        run.section = sections->pdata[i];
        ok = run.section->is_silent || print_section(&run, &globals, out, error);
    }
    fclose(out);
    g_string_append_len(text, bytes, (gssize)size);
    return ok;
}

typedef struct {
    CbWriter *writer;
    const CbNode *channel; /* or NULL */
} Labeller;

static void write_labelled(const CbRecord *row, void *data)
{
    const Labeller *labeller = data;
    g_autofree const CbNode **refs = g_new(const CbNode *, row->n_refs + 1);
    CbRecord labelled = *row;
    for (size_t i = 0; i < row->n_refs; i++)
        refs[i] = row->refs[i];
    if (labeller->channel)
        refs[labelled.n_refs++] = labeller->channel;
    labelled.refs = refs;
    cb_writer_add(labeller->writer, &labelled);
}

static char *list_metrics(const CbQuery *query)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < query->aggregations->len; i++)
        g_string_append_printf(list, "%s%s", i ? "," : "",
                               g_array_index(query->aggregations, CbQueryCall, i).result);
    return g_string_free(list, FALSE);
}

static gboolean write_section(Run *run, CbWriter *writer, GHashTable *metrics, GError **error)
{
    const CbOutputSection *section = run->section;
    Labeller labeller = {writer, NULL};
    if (section->channel)
        labeller.channel =
            cb_store_node(run->store, NULL,
                          cb_store_attribute(run->store, "spot.channel", CB_TYPE_STRING,
                                             CB_PROPERTY_SKIP_EVENTS, NULL),
                          (CbValue){.s = section->channel});
    if (!parse_queries(run, error) || !feed(run, write_labelled, &labeller, error))
        return FALSE;
    cb_engine_finish(run->engine);
    if (section->metrics_global)
        g_hash_table_insert(metrics, section->metrics_global, list_metrics(run->last));
    return TRUE;
}

static gboolean print_cali(const Run *like, const GPtrArray *sections, uint64_t unused_ids,
                           GString *text, GError **error)
{
    const CbConfigOutput *output = like->output;
    CbStore *store = like->store;
    CbWriter *writer = cb_writer_new_text(text, unused_ids);
    if (output->embeds_profile)
        cb_writer_add_node(
            writer, cb_embed_profile(store, CB_EMBEDDED_FOR_ROWS, (uint64_t)g_get_real_time(),
                                     like->flush->sum ? like->flush->sum : like->flush->profile));
    g_autoptr(GHashTable) metrics = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < sections->len; i++) {
        g_auto(Run) run = *like;
        run.section = sections->pdata[i];
        ok = run.section->is_silent || write_section(&run, writer, metrics, error);
    }
    g_autoptr(GPtrArray) refs = list_globals(like->flush, output->spec, store);
    for (guint i = 0; i < output->globals->len; i++) {
        const CbGlobal *global = &g_array_index(output->globals, CbGlobal, i);
        const char *listed = g_hash_table_lookup(metrics, global->attribute);
        const CbAttribute *attribute =
            cb_store_attribute(store, global->attribute, global->type, CB_PROPERTY_GLOBAL, NULL);
        g_ptr_array_add(refs,
                        (gpointer)cb_store_node(store, NULL, attribute,
                                                listed ? (CbValue){.s = listed} : global->value));
    }
    const CbRecord globals = record_of(refs);
    cb_writer_add(writer, &globals);
    cb_writer_finish(writer, NULL);
    return ok;
}

gboolean cb_output_print_from(const CbConfigOutput *output, const CbFlush *flush,
                              uint64_t unused_ids, GString *text, GError **error)
{
    GPtrArray *gathered = find_for(flush->sections, output);
    g_autoptr(GPtrArray) sections =
        gathered ? g_ptr_array_ref(gathered) : copy_sections(flush, output);
    for (guint i = 0; !gathered && i < sections->len; i++)
        follow(flush, output, sections, i);
    g_autoptr(CbStore) store = cb_store_new();
    const Run like = {.output = output, .flush = flush, .store = store};
    return output->kind == CB_OUTPUT_CALI ? print_cali(&like, sections, unused_ids, text, error)
                                          : print_text(&like, sections, text, error);
}

gboolean cb_output_print(const CbConfigOutput *output, const CbFlush *flush, GString *text,
                         GError **error)
{
    return cb_output_print_from(output, flush, CB_STAMP_IDS, text, error);
}
