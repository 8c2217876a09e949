/*
 * The snapshots of the sampler service, with what callpath and symbollookup add to them.
 *
 * Caliper's timer runs in wall time, and interrupts a thread's system calls. Ours runs in CPU time,
 * and interrupts none. But each row has its time off the CPU, so the ticks that would have come
 * then are given too, in a function of their own.
 */
#include "tools/cali/schema.h"
#include "tools/recipes/snapshot_parts.h"

#define PC "cali.sampler.pc"
#define CALLPATH "callpath.address"

typedef struct {
    const CbSnapshotter *maker;
    CbRegionContexts *contexts;
    GHashTable *stacks; /* from a CbFrame to its node */
    double hz;
    gboolean is_summed;
    gboolean has_callpath, has_names;
    gboolean modules, files, functions, lines, locations;
} Sampler;

static const CbNode *add_symbol(const Sampler *sampler, const CbNode *node, const char *prefix,
                                const char *address, CbType type, CbValue value)
{
    g_autofree char *name = g_strconcat(prefix, address, NULL);
    return cb_service_node(sampler->maker, node, name, type, value);
}

static const CbNode *add_symbols(const Sampler *sampler, const CbNode *node, const CbFrame *frame,
                                 const char *address)
{
    const char *file = frame->file ? frame->file : "UNKNOWN";
    g_autofree char *location = g_strdup_printf("%s:%u", file, frame->line);
    if (sampler->modules)
        node = add_symbol(sampler, node, "module#", address, CB_TYPE_STRING,
                          (CbValue){.s = frame->module});
    if (sampler->files)
        node = add_symbol(sampler, node, "source.file#", address, CB_TYPE_STRING,
                          (CbValue){.s = file});
    if (sampler->functions)
        node = add_symbol(sampler, node, "source.function#", address, CB_TYPE_STRING,
                          (CbValue){.s = frame->function});
    if (sampler->lines)
        node = add_symbol(sampler, node, "source.line#", address, CB_TYPE_UINT,
                          (CbValue){.u = frame->line});
    if (sampler->locations)
        node = add_symbol(sampler, node, "sourceloc#", address, CB_TYPE_STRING,
                          (CbValue){.s = location});
    return node;
}

static const CbNode *stack_node(const Sampler *sampler, const CbFrame *frame)
{
    const CbNode *node = frame ? g_hash_table_lookup(sampler->stacks, frame) : NULL;
    if (node || !frame)
        return node;
    node = stack_node(sampler, frame->caller);
    if (sampler->has_names)
        node = cb_service_node(sampler->maker, node, "callpath.regname", CB_TYPE_STRING,
                               (CbValue){.s = frame->function});
    node = add_symbols(sampler, node, frame, CALLPATH);
    g_hash_table_insert(sampler->stacks, (gpointer)frame, (gpointer)node);
    return node;
}

/* The recipes need a record for each sample, since scale_count counts records. */
static void give(const Sampler *sampler, const CbRegionContext *context, const CbGroup *group,
                 const CbFrame *frame, uint64_t count)
{
    const CbSnapshotter *maker = sampler->maker;
    const CbNode *all[] = {
        context->node, cb_group_node(maker->profile, maker->store, maker->thread_node, group, NULL),
        add_symbols(sampler, NULL, frame, PC),
        sampler->has_callpath ? stack_node(sampler, frame) : NULL};
    const CbNode *refs[G_N_ELEMENTS(all)];
    CbEntry entries[2];
    CbRecord record = {CB_RECORD_SNAPSHOT, .refs = refs, .entries = entries};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i])
            refs[record.n_refs++] = all[i];
    if (maker->rank)
        entries[record.n_entries++] = *maker->rank;
    if (sampler->is_summed)
        entries[record.n_entries++] =
            (CbEntry){cb_store_attribute(maker->store, "count", CB_TYPE_UINT,
                                         CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE, NULL),
                      {.u = count}};
    for (uint64_t i = 0; i < (sampler->is_summed ? MIN(count, 1) : count); i++)
        maker->take(&record, maker->data);
}

/* What is left over goes on to the next, as with a timer. */
static uint64_t count_ticks(const Sampler *sampler, uint64_t ns, double *rest)
{
    *rest += (double)ns * sampler->hz / 1e9;
    const uint64_t ticks = (uint64_t)*rest;
    *rest -= (double)ticks;
    return ticks;
}

static void give_waits(const Sampler *sampler, const GPtrArray *rows)
{
    static const CbFrame off_cpu = {.function = "[off CPU]", .module = "[off CPU]"};
    double rest = 0.5;
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        const CbMetrics *metrics = &row->metrics;
        if (!cb_metrics_has(metrics, CB_METRIC_CPU_NS) || metrics->cpu_ns > metrics->self_ns)
            continue;
        give(sampler, cb_region_contexts_place(sampler->contexts, row->origin, row->path)->context,
             row->group, &off_cpu, count_ticks(sampler, metrics->self_ns - metrics->cpu_ns, &rest));
    }
}

void cb_samples_flush(const CbSnapshotter *maker, const GPtrArray *rows, const GPtrArray *samples)
{
    const CbChannelSpec *spec = maker->spec;
    const gboolean looks_up = cb_spec_has_service(spec, "symbollookup");
    g_autoptr(CbRegionContexts) contexts =
        cb_region_contexts_new(maker->profile, rows, maker->filter, TRUE, FALSE, maker->store);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    const Sampler sampler = {
        maker,
        contexts,
        stacks,
        .hz = cb_spec_number(spec, "CALI_SAMPLER_FREQUENCY", 50),
        .is_summed = !cb_spec_flag(spec, "CALI_BPF_EACH_SAMPLE", FALSE),
        .has_callpath = cb_spec_has_service(spec, "callpath"),
        .has_names = cb_spec_flag(spec, "CALI_CALLPATH_USE_NAME", FALSE),
        .modules = looks_up && cb_spec_flag(spec, "CALI_SYMBOLLOOKUP_LOOKUP_MODULE", TRUE),
        .files = looks_up && cb_spec_flag(spec, "CALI_SYMBOLLOOKUP_LOOKUP_FILE", FALSE),
        .functions = looks_up && cb_spec_flag(spec, "CALI_SYMBOLLOOKUP_LOOKUP_FUNCTIONS", TRUE),
        .lines = looks_up && cb_spec_flag(spec, "CALI_SYMBOLLOOKUP_LOOKUP_LINE", FALSE),
        .locations = looks_up && cb_spec_flag(spec, "CALI_SYMBOLLOOKUP_LOOKUP_SOURCELOC", TRUE),
    };
    double rest = 0.5; /* a late timer gives one sample for several ticks */
    for (guint i = 0; i < samples->len; i++) {
        const CbSample *sample = samples->pdata[i];
        if (g_str_equal(sample->event, CB_SAMPLE_CPU))
            give(&sampler, cb_region_contexts_place(contexts, NULL, sample->path)->context,
                 sample->group, sample->stack, count_ticks(&sampler, sample->weight, &rest));
    }
    give_waits(&sampler, rows);
}
