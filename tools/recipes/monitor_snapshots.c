/* The records that Caliper's trace would hold for a channel's monitors. */
#include "loader/base/keys.h"
#include "tools/cali/names.h"
#include "tools/cali/schema.h"
#include "tools/recipes/contexts.h"
#include "tools/recipes/counter_names.h"
#include "tools/recipes/monitors.h"
#include "tools/recipes/sums.h"

#define VALUE (CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE)
#define HEAP "alloc.region.highwatermark"
#define AMOUNT (VALUE | CB_PROPERTY_AGGREGATABLE)

typedef struct {
    const CbProfile *profile;
    const CbChannelSpec *spec;
    CbStore *store;
    CbRecordFunc *take;
    void *data;
    CbMonitor monitor;
    gboolean has_timer, has_memstat, has_allocstats, has_io, has_mpi, has_cpu_times;
    CbRegionContexts *contexts;
    GPtrArray *counters;    /* CbCounterName */
    GHashTable *attributes; /* by the name's pointer */
    GArray *entries;        /* of the record being made */
    CbSums *sums;
    /* Of the thread in hand. */
    const CbThread *thread;
    uint64_t n_snapshots, offset_ns;
    /* Of the snapshot in hand, and its parts. */
    gboolean has_heap;
    uint64_t heap_bytes, allocations;
} Series;

/* `name` must be a literal or interned. */
static void put_value(Series *series, const char *name, CbType type, uint32_t properties,
                      CbValue value)
{
    CbEntry entry = {g_hash_table_lookup(series->attributes, name), value};
    if (!entry.attribute || entry.attribute->type != type) {
        const CbEntry unit = {cb_store_attribute(series->store, "time.unit", CB_TYPE_STRING,
                                                 CB_PROPERTIES_QUIET, NULL),
                              {.s = "nsec"}};
        entry.attribute = cb_store_attribute(series->store, name, type, properties,
                                             g_str_has_suffix(name, ".ns") ? &unit : NULL);
        g_hash_table_insert(series->attributes, (gpointer)name, (gpointer)entry.attribute);
    }
    g_array_append_val(series->entries, entry);
}

static void put_number(Series *series, const CbSnapshot *snapshot, CbSnapshotNumber which,
                       const char *name, CbType type, uint32_t properties)
{
    if (cb_snapshot_has(&snapshot->numbers, which))
        put_value(series, name, type, properties, (CbValue){.u = snapshot->numbers.of[which]});
}

static const CbNode *path_node(const Series *series, const CbPath *path)
{
    return cb_region_contexts_place(series->contexts, NULL, path)->context->node;
}

/* Calls `add` with Caliper's name for each counter that the channel asks for. */
static void each_counter(Series *series, const CbMetrics *sums,
                         void (*add)(void *target, const char *name, uint64_t value), void *target)
{
    const char *const io[] = {CB_ATTRIBUTE(BYTES_READ), CB_ATTRIBUTE(BYTES_WRITTEN)};
    uint64_t value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(io) && series->has_io; i++)
        if (cb_counters_get(&sums->counters, io[i], &value))
            add(target, io[i], value);
    for (guint i = 0; i < series->counters->len; i++) {
        const CbCounterName *name = series->counters->pdata[i];
        if (name->counter && cb_counters_get(&sums->counters, name->counter, &value))
            add(target, name->attribute, value);
    }
}

static void note_heap(Series *series, const CbSnapshot *snapshot)
{
    for (uint32_t i = 0;
         series->has_allocstats && snapshot->sums && i < snapshot->sums->n_quantities; i++) {
        const CbQuantity *quantity = &snapshot->sums->quantities[i];
        if (g_str_equal(quantity->attribute, HEAP)) {
            series->has_heap = TRUE;
            series->heap_bytes =
                MAX(series->heap_bytes, cb_number_value(CB_TYPE_UINT, quantity->max).u);
        }
        series->allocations += g_str_equal(quantity->attribute, "alloc.size") ? quantity->count : 0;
    }
}

/* ---- Parts: the profile of each interval, as the service timeseries has it ---- */

static void add_to_sum(void *sum, const char *name, uint64_t value)
{
    cb_sum_add_number(sum, name, value, CB_PART_OF_SUM | CB_PART_OF_AVG);
}

static void add_part(Series *series, const CbSnapshot *part)
{
    const uint64_t *numbers = part->numbers.of;
    if (!numbers[CB_SNAPSHOT_EVENTS] && !numbers[CB_SNAPSHOT_DURATION_NS]) /* it has just begun */
        return;
    CbSum *sum = cb_sums_at(series->sums, path_node(series, part->path), NULL,
                            part->path ? part->path->index + 1 : 0);
    sum->count += numbers[CB_SNAPSHOT_EVENTS];
    if (numbers[CB_SNAPSHOT_ENDS])
        cb_sum_add(sum,
                   &(CbQuantity){"region.count", CB_TYPE_UINT, numbers[CB_SNAPSHOT_ENDS],
                                 numbers[CB_SNAPSHOT_ENDS], 1, 1},
                   CB_PARTS_OF_ALL);
    add_to_sum(sum, "time.duration.ns", numbers[CB_SNAPSHOT_DURATION_NS]);
    note_heap(series, part);
    if (part->sums)
        each_counter(series, part->sums, add_to_sum, sum);
    for (uint32_t i = 0; part->sums && i < part->sums->n_quantities; i++)
        cb_sum_add(sum, &part->sums->quantities[i], CB_PARTS_OF_ALL);
}

static void take_part(const CbRecord *record, void *data)
{
    Series *series = data;
    const guint n_shared = series->entries->len;
    CbRecord whole = *record;
    g_array_append_vals(series->entries, record->entries, (guint)record->n_entries);
    whole.n_entries = series->entries->len;
    whole.entries = (const CbEntry *)series->entries->data;
    series->take(&whole, series->data);
    g_array_set_size(series->entries, n_shared);
}

static void flush_parts(Series *series, const CbSnapshot *snapshot)
{
    const uint64_t *numbers = snapshot->numbers.of;
    const double duration_s = 1e-9 * (double)(numbers[CB_SNAPSHOT_OFFSET_NS] - series->offset_ns);
    put_value(series, "timeseries.starttime", CB_TYPE_DOUBLE, VALUE,
              (CbValue){.d = 1e-6 * (double)numbers[CB_SNAPSHOT_TIME_US] - duration_s});
    put_value(series, "timeseries.snapshot", CB_TYPE_UINT, VALUE,
              (CbValue){.u = series->n_snapshots++});
    cb_sums_flush(series->sums, NULL, take_part, series);
    put_value(series, "timeseries.duration", CB_TYPE_DOUBLE, AMOUNT, (CbValue){.d = duration_s});
    series->offset_ns = numbers[CB_SNAPSHOT_OFFSET_NS];
}

/* ---- Snapshots ---- */

static void add_to_record(void *series, const char *name, uint64_t value)
{
    put_value(series, name, CB_TYPE_UINT, AMOUNT, (CbValue){.u = value});
}

static void put_quantity(Series *series, const CbQuantity *quantity)
{
    static const char *const prefixes[] = {"min#", "max#", "sum#", "avg#"};
    const long double numbers[] = {quantity->min, quantity->max, quantity->sum,
                                   quantity->sum / quantity->count};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        g_autofree char *name = g_strconcat(prefixes[i], quantity->attribute, NULL);
        put_value(series, cb_store_intern(series->store, name), quantity->type, VALUE,
                  cb_number_value(quantity->type, numbers[i]));
    }
}

static void put_readings(Series *series, const CbSnapshot *snapshot)
{
    if (series->has_memstat) {
        put_number(series, snapshot, CB_SNAPSHOT_VIRTUAL_PAGES, "memstat.vmsize", CB_TYPE_UINT,
                   AMOUNT);
        put_number(series, snapshot, CB_SNAPSHOT_RESIDENT_PAGES, "memstat.vmrss", CB_TYPE_UINT,
                   AMOUNT);
        put_number(series, snapshot, CB_SNAPSHOT_DATA_PAGES, "memstat.data", CB_TYPE_UINT, AMOUNT);
    }
    note_heap(series, snapshot);
    if (series->has_heap) {
        add_to_record(series, HEAP, series->heap_bytes);
        add_to_record(series, "alloc.count", series->allocations);
    }
    series->heap_bytes = series->allocations = series->has_heap = 0;
    if (series->has_timer) {
        put_number(series, snapshot, CB_SNAPSHOT_OFFSET_NS, "time.offset.ns", CB_TYPE_UINT, VALUE);
        put_number(series, snapshot, CB_SNAPSHOT_DURATION_NS, "time.duration.ns", CB_TYPE_UINT,
                   AMOUNT);
    }
    if (series->has_cpu_times)
        put_number(series, snapshot, CB_SNAPSHOT_CPU_NS, "sum#time.cpu.ns", CB_TYPE_UINT, VALUE);
    put_number(series, snapshot, CB_SNAPSHOT_ENDS, "region.count", CB_TYPE_UINT, AMOUNT);
    if (snapshot->sums)
        each_counter(series, snapshot->sums, add_to_record, series);
    for (uint32_t i = 0; snapshot->sums && i < snapshot->sums->n_quantities; i++)
        put_quantity(series, &snapshot->sums->quantities[i]);
}

/* Puts those that Caliper stores as values, and gives the others' node. */
static const CbNode *put_values(Series *series, const CbGroup *values)
{
    if (!values)
        return NULL;
    const CbNode *node = put_values(series, values->parent);
    const CbDeclaration *declared = cb_profile_declaration(series->profile, values->attribute);
    const gboolean is_iteration = g_str_has_prefix(values->attribute, "iteration#");
    const uint32_t properties =
        declared ? declared->properties
                 : CB_PROPERTY_THREAD_SCOPE | (is_iteration ? CB_PROPERTY_AS_VALUE : 0);
    const CbEntry iteration = {cb_store_attribute(series->store, "class.iteration", CB_TYPE_BOOL,
                                                  CB_PROPERTIES_QUIET, NULL),
                               {.u = 1}};
    const CbEntry entry = {cb_store_described(series->store, values->attribute, values->type,
                                              properties, declared,
                                              is_iteration ? &iteration : NULL),
                           values->value};
    if (!(properties & CB_PROPERTY_AS_VALUE))
        return cb_store_node(series->store, node, entry.attribute, entry.value);
    g_array_append_val(series->entries, entry);
    return node;
}

static void add_snapshot(Series *series, const CbSnapshot *snapshot)
{
    const CbProcess *process = snapshot->thread->process;
    if (snapshot->thread != series->thread)
        series->n_snapshots = series->offset_ns = 0;
    series->thread = snapshot->thread;
    if (cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_IS_PART)) {
        add_part(series, snapshot);
        return;
    }
    g_array_set_size(series->entries, 0);
    if (process->has_rank && series->has_mpi)
        put_value(series, "mpi.rank", CB_TYPE_INT,
                  CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS | CB_PROPERTY_AS_VALUE,
                  (CbValue){.i = process->rank});
    put_number(series, snapshot, CB_SNAPSHOT_ITERATIONS, "loop.iterations", CB_TYPE_INT, AMOUNT);
    put_number(series, snapshot, CB_SNAPSHOT_START_ITERATION, "loop.start_iteration", CB_TYPE_INT,
               VALUE);
    if (cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_TIME_US))
        flush_parts(series, snapshot);
    put_number(series, snapshot, CB_SNAPSHOT_EVENTS, "count", CB_TYPE_UINT, VALUE);
    put_readings(series, snapshot);
    const CbNode *refs[] = {path_node(series, snapshot->path),
                            put_values(series, snapshot->values)};
    series->take(&(CbRecord){CB_RECORD_SNAPSHOT, (size_t)(!!refs[0] + !!refs[1]), refs + !refs[0],
                             series->entries->len, (const CbEntry *)series->entries->data},
                 series->data);
}

/* ---- Spans, in place of snapshots ---- */

static gboolean is_watched(const CbMonitor *monitor, const CbPath *path)
{
    return path->kind == CB_KIND_LOOP && cb_monitor_watches(monitor, path->name);
}

/* The loop whose spans the row is to give, or NULL. No monitor sees the iterations that a worker
 * makes of another thread's loop. */
static const CbPath *loop_of_spans(const CbMonitor *monitor, const CbRow *row,
                                   GHashTable *monitored)
{
    const gboolean is_workers = !row->metrics.count && !row->metrics.open;
    const CbPath *loop = row->metrics.series.n_spans ? row->path : NULL;
    if (!loop || !is_watched(monitor, loop) ||
        (g_hash_table_contains(monitored, row->thread->process) &&
         (!is_workers || g_hash_table_contains(monitored, row->thread))))
        return NULL;
    for (const CbPath *at = is_workers ? row->origin : NULL; at && loop == row->path;
         at = at->parent)
        if (at->kind == CB_KIND_LOOP && g_str_equal(at->name, loop->name))
            loop = at;
    for (const CbPath *outer = loop->parent; outer; outer = outer->parent)
        if (is_watched(monitor, outer))
            return NULL;
    return loop;
}

/* If they do not, a span may hold both the end of a loop and its next start. */
static gboolean numbers_go_on(const CbSeries *spans)
{
    for (uint32_t i = 1; i < spans->n_spans; i++)
        if ((__int128)spans->spans[i].first_iteration - spans->spans[i - 1].first_iteration <
            spans->width)
            return FALSE;
    return TRUE;
}

static void add_spans(Series *series, const CbRow *row, const CbPath *loop)
{
    const CbMetrics *metrics = &row->metrics;
    const CbMonitor *monitor = &series->monitor;
    const CbSeries *spans = &metrics->series;
    const uint64_t entries = metrics->count + metrics->open; /* 0 if they are in other rows */
    const gboolean is_entered_once = entries && entries <= MAX(row->thread->merged, 1);
    const gboolean has_starts = is_entered_once || spans->width == 1 || numbers_go_on(spans);
    /* The time of a worker's iterations is in that of the loop already. */
    const gboolean is_timed = !metrics->iterations.untimed && !(row->origin && loop != row->path);
    CbSnapshot block = {row->thread, loop, NULL, {0}, NULL};
    uint64_t steps = 0, sum_ns = 0;
    for (const CbSpan *span = spans->spans; span < spans->spans + spans->n_spans; span++) {
        if (has_starts && span->first_iteration >= 0 &&
            !cb_snapshot_has(&block.numbers, CB_SNAPSHOT_START_ITERATION))
            cb_snapshot_add(&block.numbers, CB_SNAPSHOT_START_ITERATION,
                            (uint64_t)span->first_iteration);
        cb_snapshot_add(&block.numbers, CB_SNAPSHOT_ITERATIONS, span->count);
        if (is_timed)
            cb_snapshot_add(&block.numbers, CB_SNAPSHOT_DURATION_NS, span->sum_ns);
        sum_ns += span->sum_ns;
        steps += spans->width;
        const gboolean is_last =
            span + 1 == spans->spans + spans->n_spans ||
            (!is_entered_once && span[1].first_iteration <= span->first_iteration);
        if (is_last || (monitor->iterations && steps >= monitor->iterations) ||
            (monitor->ns && block.numbers.of[CB_SNAPSHOT_DURATION_NS] > monitor->ns)) {
            add_snapshot(series, &block);
            block.numbers = (CbSnapshotNumbers){0};
            steps = 0;
        }
    }
    if (metrics->open || metrics->visits.sum_ns <= sum_ns)
        return;
    cb_snapshot_add(&block.numbers, CB_SNAPSHOT_ITERATIONS, 0);
    cb_snapshot_add(&block.numbers, CB_SNAPSHOT_DURATION_NS, metrics->visits.sum_ns - sum_ns);
    add_snapshot(series, &block);
}

/* ---- Profiles ---- */

/* The processes and threads that have snapshots of the monitor. With a `series`, it gets those of
 * `only`, or of all. */
static GHashTable *find_snapshots(const CbProfile *profile, const CbMonitor *monitor,
                                  const CbProcess *only, Series *series)
{
    const GPtrArray *snapshots = cb_profile_contents(profile)->snapshots;
    const uint64_t id = cb_monitor_id(monitor);
    GHashTable *owners = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < snapshots->len; i++) {
        const CbSnapshot *snapshot = snapshots->pdata[i];
        if (snapshot->numbers.of[CB_SNAPSHOT_MONITOR] != id ||
            (only && snapshot->thread->process != only))
            continue;
        g_hash_table_add(owners, (gpointer)snapshot->thread);
        g_hash_table_add(owners, (gpointer)snapshot->thread->process);
        if (series)
            add_snapshot(series, snapshot);
    }
    return owners;
}

static void add_monitor(Series *series, const CbProcess *only, CbMonitorFlags kind)
{
    if (!cb_spec_monitor(series->spec, kind, &series->monitor))
        return;
    g_autoptr(GHashTable) monitored =
        find_snapshots(series->profile, &series->monitor, only, series);
    const GPtrArray *rows = cb_profile_contents(series->profile)->rows;
    for (guint i = 0; i < rows->len && kind == CB_MONITOR_LOOPS; i++) {
        const CbRow *row = rows->pdata[i];
        const CbPath *loop = loop_of_spans(&series->monitor, row, monitored);
        if (loop && (!only || row->thread->process == only))
            add_spans(series, row, loop);
    }
}

void cb_snapshots_monitors(const CbProfile *profile, const CbProcess *process,
                           const CbChannelSpec *spec, CbStore *store, CbRecordFunc *take,
                           void *data)
{
    g_autoptr(CbRegionFilter) filter = cb_region_filter_new(spec, NULL);
    g_autoptr(GPtrArray) no_rows = g_ptr_array_new();
    g_autoptr(CbRegionContexts) contexts =
        cb_region_contexts_new(profile, no_rows, filter, FALSE, FALSE, store);
    g_autoptr(GPtrArray) counters = cb_counter_names(spec);
    g_autoptr(GHashTable) attributes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    g_autoptr(CbSums) sums = cb_sums_new(store);
    Series series = {
        profile,
        spec,
        store,
        take,
        data,
        .has_timer = cb_spec_has_service(spec, "timer") || cb_spec_has_service(spec, "timestamp"),
        .has_memstat = cb_spec_has_service(spec, "memstat"),
        .has_allocstats = cb_spec_has_service(spec, "allocstats"),
        .has_cpu_times = cb_spec_has_service(spec, "cpu_times"),
        .has_io = cb_spec_has_service(spec, "io"),
        .has_mpi = cb_spec_has_service(spec, "mpi") || cb_spec_has_service(spec, "mpireport"),
        .contexts = contexts,
        .counters = counters,
        .attributes = attributes,
        .entries = entries,
        .sums = sums};
    add_monitor(&series, process, CB_MONITOR_LOOPS);
    add_monitor(&series, process, CB_MONITOR_REGIONS);
}

const char *cb_monitors_shortfall(const CbProfile *profile, const CbChannelSpec *spec)
{
    CbMonitor monitor;
    if (cb_spec_has_service(spec, "region_monitor") &&
        g_strcmp0(cb_profile_text(profile, "collector"), "in-process") != 0)
        return "region_monitor has no records: it needs the in-process collector.";
    if (!cb_spec_monitor(spec, CB_MONITOR_LOOPS, &monitor))
        return NULL;
    g_autoptr(GHashTable) monitored = find_snapshots(profile, &monitor, NULL, NULL);
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (!g_hash_table_contains(monitored, row->thread->process) &&
            loop_of_spans(&monitor, row, monitored))
            return "The time series is made of the up to 64 spans that a recording has of each "
                   "loop: blocks end where spans do, and have only iterations and their times. "
                   "CALI_CONFIG, or `run --collector in-process --config`, gives the exact "
                   "intervals.";
    }
    return NULL;
}
