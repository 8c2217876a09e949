#include "loader/tables/mpi_nodes.h"

G_STATIC_ASSERT(CB_METRIC_MPI_MESSAGES_RECEIVED - CB_METRIC_MPI_BYTES_SENT ==
                CALI_ABI_MESSAGES_RECEIVED);
G_STATIC_ASSERT((int)CB_MPI_FRUITLESS == (int)CALI_ABI_FRUITLESS);

typedef struct {
    const struct cb_node *nodes;
    CbFindRow *find;
    void *data;
    GHashTable *times; /* CbMetrics -> its new CbMpiTime, which are merged all at once */
} MpiReading;

static void add_time(MpiReading *reading, CbMetrics *metrics, const CbMpiTime *time)
{
    GArray *times = g_hash_table_lookup(reading->times, metrics);
    if (!times)
        g_hash_table_insert(reading->times, metrics,
                            times = g_array_new(FALSE, FALSE, sizeof *time));
    g_array_append_vals(times, time, 1);
}

/* The node's key, with what names its longest path on every rank in place of an index. */
static uint64_t name_bursts(const MpiReading *reading, uint32_t index)
{
    const uint64_t key = reading->nodes[index].name;
    const CbPath *path = NULL;
    uint32_t hash = 0;
    if (key >> 32)
        reading->find((uint32_t)(key >> 32), &path, reading->data);
    for (; path; path = path->parent)
        hash = hash * 31 + g_str_hash(path->name);
    return (uint64_t)hash << 32 | (uint32_t)key;
}

static uint64_t bytes_of_class(uint64_t class)
{
    const uint64_t step = CALI_ABI_CLASS_SIZE(class), steps = 1 << CALI_ABI_SIZE_STEP_BITS;
    return ((steps + step % steps) << MIN(step / steps, 56) >> CALI_ABI_SIZE_STEP_BITS) - 1;
}

static void read_calls(MpiReading *reading, const struct cb_node *node)
{
    const gboolean are_long = node->role == CB_ROLE_LONG_CALLS;
    const struct cb_node *like = are_long ? &reading->nodes[node->parent] : node;
    const CbPath *path = NULL;
    CbMetrics *metrics = reading->find(like->parent, &path, reading->data);
    if (!cb_path_is_mpi(path)) /* it is left out */
        return;
    for (int which = 0; which < CALI_ABI_TRAFFICS && !are_long; which++)
        cb_metrics_add(metrics, CB_METRIC_MPI_BYTES_SENT + which, NULL, node->like.traffic[which]);
    const CbMpiTime calls = {.kind = CALI_ABI_CLASS_KIND(like->name),
                             .bursts = are_long ? name_bursts(reading, (uint32_t)node->name) : 0,
                             .bytes = bytes_of_class(like->name),
                             .who = CALI_ABI_CLASS_WHO(like->name),
                             .lag = are_long ? node->name >> 32 : 0,
                             .count = node->like.count,
                             .sum_ns = node->self_ns,
                             .shortest_ns = node->like.shortest_ns,
                             .lag_ns = node->lag_ns,
                             .polled_ns = are_long ? node->polled_ns : 0};
    if (calls.kind != CALI_ABI_LOCAL && calls.count > 0)
        add_time(reading, metrics, &calls);
}

static void read_part(MpiReading *reading, const struct cb_node *node)
{
    const CbPath *path = NULL;
    CbMetrics *metrics = reading->find((uint32_t)node->name, &path, reading->data);
    const CbMpiTime work = {.kind = CB_MPI_WORK,
                            .bursts = name_bursts(reading, node->parent),
                            .sum_ns = node->self_ns,
                            .blocked_ns = node->blocked_ns,
                            .runqueue_ns = node->runqueue_ns};
    if (!cb_path_is_mpi(path))
        add_time(reading, metrics, &work);
}

static void read_bursts(MpiReading *reading, uint32_t index, const struct cb_node *node)
{
    const CbPath *path = NULL;
    const CbMpiTime bursts = {.kind = CB_MPI_BURSTS,
                              .bursts = name_bursts(reading, index),
                              .count = node->count,
                              .sum_ns = node->self_ns};
    if (bursts.count > 0)
        add_time(reading, reading->find(node->parent, &path, reading->data), &bursts);
}

static void merge_times(gpointer metrics, gpointer list, gpointer data G_GNUC_UNUSED)
{
    const GArray *times = list;
    cb_mpi_times_add(&((CbMetrics *)metrics)->mpi, (const CbMpiTime *)times->data, times->len);
}

void cb_mpi_nodes_read(const CbTables *tables, const GArray *indices, CbFindRow *find, void *data)
{
    g_autoptr(GHashTable) times =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    MpiReading reading = {tables->nodes, find, data, times};
    for (guint i = 0; i < indices->len; i++) {
        const uint32_t index = g_array_index(indices, uint32_t, i);
        const struct cb_node node = tables->nodes[index];
        if (node.role == CB_ROLE_LIKE_CALLS || node.role == CB_ROLE_LONG_CALLS)
            read_calls(&reading, &node);
        else if (node.role == CB_ROLE_BURST_PART)
            read_part(&reading, &node);
        else if (node.role == CB_ROLE_BURSTS)
            read_bursts(&reading, index, &node);
    }
    g_hash_table_foreach(times, merge_times, NULL);
}
