#include "loader/tables/monitor_log.h"

#include "loader/tables/nodes.h"

typedef struct {
    CbTables *tables;
    CbTexts *texts;
    const CbCounterList *counters;
    const struct cb_thread *thread;
    CbFindPath *find;
    const void *data;
    CbProfile *profile;
    const CbThread *owner;
    uint64_t ids[CB_MAX_MONITORS];
} LogReading;

static const CbGroup *read_values(const LogReading *reading, const CbLoggedSnapshot *entry)
{
    const struct cali_abi_mark *values = (const struct cali_abi_mark *)(entry + 1);
    const uint32_t process = reading->thread->process;
    const CbGroup *group = NULL;
    for (uint32_t i = entry->n_values; i-- > 0;) {
        const CbName *name = cb_texts_name(reading->texts, process, values[i].word);
        if (!name || name->properties & CB_PROPERTY_HIDDEN)
            continue;
        g_autofree char *attribute = cb_name_attribute(name);
        group = cb_profile_group(reading->profile, group, attribute, name->type,
                                 cb_texts_value(reading->texts, process, name, values[i].stamp));
    }
    return group;
}

/* The node of a path or slice that this one is, or is about. */
static uint32_t find_owner(const struct cb_node *nodes, uint32_t index)
{
    while (nodes[index].role == CB_ROLE_COUNTER || cb_node_is_of_monitor(nodes, index))
        index = nodes[index].parent;
    return index;
}

static void add_growth(const LogReading *reading, const CbLoggedGrowth *logged, CbSnapshot *sum)
{
    const struct cb_node *node = &reading->tables->nodes[logged->node];
    const CbAmounts *growth = &logged->growth;
    CbMetrics metrics = {0};
    if (node->role == CB_ROLE_COUNTER) {
        cb_node_add_counter(reading->counters,
                            &(struct cb_node){.name = node->name, .calls = growth->calls}, 0,
                            &metrics);
    } else if (node->role == CB_ROLE_QUANTITY) {
        const CbName *name = cb_texts_name(reading->texts, reading->thread->process, node->name);
        if (name)
            cb_node_add_quantity(&(struct cb_node){.quantity = growth->quantity}, name->text,
                                 name->type, &metrics);
    } else {
        const struct cb_node like = {.self_ns = growth->self_ns,
                                     .blocked_ns = growth->waits_ns,
                                     .context_switches = growth->context_switches,
                                     .page_faults = growth->page_faults};
        metrics = cb_node_self_metrics(reading->tables, reading->thread, &like);
        cb_node_add_exact_counters(reading->counters, &like, &metrics);
        cb_snapshot_add(&sum->numbers, CB_SNAPSHOT_ENDS, growth->ends);
        if (cb_metrics_has(&metrics, CB_METRIC_CPU_NS))
            cb_snapshot_add(&sum->numbers, CB_SNAPSHOT_CPU_NS, metrics.cpu_ns);
    }
    if (metrics.counters.n)
        cb_counters_merge(&cb_snapshot_sums(sum)->counters, &metrics.counters);
    if (metrics.n_quantities)
        cb_metrics_add_quantity(cb_snapshot_sums(sum), metrics.quantities);
    cb_metrics_clear(&metrics);
}

static CbSnapshot start_snapshot(const LogReading *reading, uint32_t monitor, uint32_t node)
{
    CbSnapshot snapshot = {.thread = reading->owner, .path = reading->find(node, reading->data)};
    cb_snapshot_add(&snapshot.numbers, CB_SNAPSHOT_MONITOR, reading->ids[monitor]);
    return snapshot;
}

static CbSnapshot *part_of(const LogReading *reading, GHashTable *parts, uint32_t monitor,
                           uint32_t node)
{
    const GPtrArray *all = cb_profile_contents(reading->profile)->snapshots;
    CbSnapshot part = start_snapshot(reading, monitor, node);
    if (!g_hash_table_contains(parts, part.path)) {
        cb_snapshot_add(&part.numbers, CB_SNAPSHOT_IS_PART, 1);
        cb_profile_add_snapshot(reading->profile, &part);
        g_hash_table_insert(parts, (gpointer)part.path, all->pdata[all->len - 1]);
    }
    return g_hash_table_lookup(parts, part.path);
}

/* One for each path, oldest first. The log has the newest node first. */
static void add_parts(const LogReading *reading, const CbLoggedSnapshot *entry,
                      const CbLoggedGrowth *growths)
{
    const struct cb_node *nodes = reading->tables->nodes;
    g_autoptr(GHashTable) parts = g_hash_table_new(NULL, NULL);
    for (uint32_t i = entry->n_growths; i-- > 0;) {
        const CbAmounts *growth = &growths[i].growth;
        uint32_t node = find_owner(nodes, (uint32_t)growths[i].node);
        CbSnapshot *part = part_of(reading, parts, entry->monitor, node);
        add_growth(reading, &growths[i], part);
        if (node != growths[i].node)
            continue;
        cb_snapshot_add(&part->numbers, CB_SNAPSHOT_DURATION_NS, growth->self_ns);
        cb_snapshot_add(&part->numbers, CB_SNAPSHOT_EVENTS, growth->ends);
        while (nodes[node].role >= CB_ROLE_OTHER_VALUES)
            node = nodes[node].parent;
        if (growth->begins)
            cb_snapshot_add(&part_of(reading, parts, entry->monitor, nodes[node].parent)->numbers,
                            CB_SNAPSHOT_EVENTS, growth->begins);
    }
}

static void read_entry(const LogReading *reading, const CbLoggedSnapshot *entry)
{
    const CbLoggedGrowth *growths =
        (const CbLoggedGrowth *)((const struct cali_abi_mark *)(entry + 1) + entry->n_values);
    const gboolean has_parts =
        (reading->tables->monitors->each[entry->monitor].flags & CB_MONITOR_PARTS) != 0;
    if (has_parts)
        add_parts(reading, entry, growths);
    CbSnapshot snapshot = start_snapshot(reading, entry->monitor, entry->node);
    snapshot.values = read_values(reading, entry);
    snapshot.numbers = entry->numbers;
    cb_snapshot_add(&snapshot.numbers, CB_SNAPSHOT_MONITOR, reading->ids[entry->monitor]);
    for (uint32_t i = 0; i < entry->n_growths && !has_parts; i++)
        add_growth(reading, &growths[i], &snapshot);
    cb_profile_add_snapshot(reading->profile, &snapshot);
    cb_snapshot_clear(&snapshot);
}

static void read_rests(const LogReading *reading)
{
    const struct cb_node *nodes = reading->tables->nodes;
    for (uint32_t at = reading->thread->nodes; at; at = nodes[at].next) {
        const uint64_t place = nodes[at].name >> 8;
        const uint64_t monitor = nodes[at].name - CB_KEY_OF_REST(0, place);
        if (nodes[at].role != CB_ROLE_SNAPSHOT || monitor >= CB_MAX_MONITORS ||
            place > CB_REST_PLACES)
            continue;
        CbSnapshot rest = start_snapshot(reading, (uint32_t)monitor, nodes[at].parent);
        cb_snapshot_add(&rest.numbers, CB_SNAPSHOT_EVENTS, nodes[at].count);
        cb_snapshot_add(&rest.numbers, CB_SNAPSHOT_DURATION_NS, nodes[at].self_ns);
        if (reading->tables->monitors->each[monitor].flags & CB_MONITOR_LOOPS)
            cb_snapshot_add(&rest.numbers, CB_SNAPSHOT_ITERATIONS, nodes[at].sum_ns);
        if (place)
            cb_snapshot_add(&rest.numbers, CB_SNAPSHOT_START_ITERATION, place - 1);
        cb_profile_add_snapshot(reading->profile, &rest);
    }
}

void cb_monitor_log_read(CbTables *tables, CbTexts *texts, const CbCounterList *counters,
                         const struct cb_thread *thread, uint64_t last, CbFindPath *find,
                         const void *data, CbProfile *profile, const CbThread *owner)
{
    LogReading reading = {tables, texts, counters, thread, find, data, profile, owner, {0}};
    for (uint32_t i = 0; i < tables->monitors->n; i++)
        reading.ids[i] = cb_monitor_id(&tables->monitors->each[i]);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    while (last) {
        CbLoggedSnapshot *entry = (CbLoggedSnapshot *)(tables->monitor_log + last - 1);
        g_ptr_array_add(entries, entry);
        last = entry->previous;
    }
    for (guint i = entries->len; i-- > 0;)
        read_entry(&reading, entries->pdata[i]);
    const uint64_t merged = tables->monitored[thread->index].merged;
    if (merged)
        read_rests(&reading);
    cb_profile_health(profile)->losses[CB_LOSS_SNAPSHOTS] += merged;
}
