#include "tools/analysis/mpi_job.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

#include <math.h>

/* Where every call may have waited, as when one sender is always late, the shortest says nothing.
 * No network of a cluster is slower than this. */
#define SLOWEST_LATENCY_NS 20000.0
#define SLOWEST_NS_PER_BYTE 1.0

struct CbLikeCalls {
    uint64_t kind, bytes, ranks;
    /* Of a collective. Else it tells a Wait or Test, whose transfer may be over before it begins,
     * from a call that blocks. */
    const char *function;
    uint64_t shortest_ns;
    double rest_ns;
    const CbMpiRank *last_rank;
    double n_ranks; /* that made such calls */
};

/* The like calls of one node. One with no `like` only says that the node is a call. */
typedef struct {
    CbTreeNode *node;
    const CbLikeCalls *like;
    uint64_t count, sum_ns;
} NodeCalls;

static const char completes[] = "completes";

static guint hash_like(gconstpointer key)
{
    const CbLikeCalls *like = key;
    return CB_HASH(like->kind, like->bytes, like->ranks, (uintptr_t)like->function);
}

static gboolean equal_likes(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(CbLikeCalls, shortest_ns)) == 0;
}

static guint hash_sum(gconstpointer key)
{
    const NodeCalls *calls = key;
    return CB_HASH((uintptr_t)calls->node, (uintptr_t)calls->like);
}

static gboolean equal_sums(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(NodeCalls, count)) == 0;
}

static void free_bursts(gpointer bursts)
{
    g_array_unref(((CbBursts *)bursts)->parts);
    g_free(bursts);
}

static void free_rank(gpointer data)
{
    CbMpiRank *rank = data;
    g_hash_table_unref(rank->bursts);
    g_array_unref(rank->long_calls);
    g_free(rank);
}

CbMpiJob *cb_mpi_job_new(void)
{
    const CbMpiJob job = {.ranks =
                              g_hash_table_new_full(g_int64_hash, g_int64_equal, free_rank, NULL),
                          .likes = g_hash_table_new_full(hash_like, equal_likes, g_free, NULL),
                          .sums = g_hash_table_new_full(hash_sum, equal_sums, g_free, NULL)};
    return cb_memdup(&job, sizeof job);
}

void cb_mpi_job_free(CbMpiJob *job)
{
    g_hash_table_unref(job->ranks);
    g_hash_table_unref(job->likes);
    g_hash_table_unref(job->sums);
    g_free(job);
}

static void *find_or_add(GHashTable *set, const void *key, size_t size)
{
    void *item = g_hash_table_lookup(set, key);
    if (!item)
        g_hash_table_add(set, item = cb_memdup(key, size));
    return item;
}

static CbMpiRank *find_rank(CbMpiJob *job, const CbProcess *process)
{
    const CbMpiRank key = {.rank = process->has_rank ? MAX(process->rank, -1) : -1, .n_ranks = 1};
    CbMpiRank *rank = find_or_add(job->ranks, &key, sizeof key);
    rank->n_ranks = MAX(rank->n_ranks, (double)process->n_ranks);
    if (!rank->bursts) {
        rank->bursts = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_bursts, NULL);
        rank->long_calls = g_array_new(FALSE, FALSE, sizeof(CbLongCalls));
    }
    return rank;
}

static CbBursts *find_bursts(CbMpiRank *rank, uint64_t key)
{
    CbBursts *bursts = find_or_add(rank->bursts, &(CbBursts){key, .rank = rank}, sizeof *bursts);
    if (!bursts->parts)
        bursts->parts = g_array_new(FALSE, FALSE, sizeof(CbBurstPart));
    return bursts;
}

static void add_calls(CbMpiJob *job, CbMpiRank *rank, const CbMpiTime *calls, CbTreeNode *node)
{
    const char *name = node->path->name;
    const gboolean is_collective = calls->kind == CB_MPI_COLLECTIVE;
    const gboolean is_completion =
        g_str_has_prefix(name, "MPI_Wait") || g_str_has_prefix(name, "MPI_Test");
    const CbLikeCalls key = {calls->kind, calls->bytes, is_collective ? calls->who : 0,
                             is_collective   ? name
                             : is_completion ? completes
                                             : NULL,
                             .shortest_ns = UINT64_MAX};
    CbLikeCalls *like = find_or_add(job->likes, &key, sizeof key);
    like->shortest_ns = MIN(like->shortest_ns, calls->shortest_ns - 1);
    like->n_ranks += like->last_rank == rank ? 0 : rank->n_ranks;
    like->last_rank = rank;

    NodeCalls *sum = find_or_add(job->sums, &(NodeCalls){node, .like = like}, sizeof *sum);
    sum->count += calls->count;
    sum->sum_ns += calls->sum_ns;
    job->polled_ns += (double)calls->polled_ns;
    job->fruitless_ns += calls->kind == CB_MPI_FRUITLESS ? (double)calls->sum_ns : 0;
    if (!calls->bursts || !calls->count || job->only_waits)
        return;
    const CbLongCalls long_calls = {like,
                                    find_bursts(rank, calls->bursts),
                                    is_collective ? 0 : (uint32_t)calls->who,
                                    (uint32_t)calls->lag,
                                    (float)calls->count,
                                    (float)calls->sum_ns + (float)calls->polled_ns,
                                    (float)calls->lag_ns};
    g_array_append_val(rank->long_calls, long_calls);
}

void cb_mpi_job_add(CbMpiJob *job, const CbRow *row, CbTreeNode *node)
{
    const CbMpiTimes *times = &row->metrics.mpi;
    CbMpiRank *rank = times->n > 0 ? find_rank(job, row->thread->process) : NULL;
    if (node &&
        cb_counters_get(&row->metrics.counters, CB_ATTRIBUTE(MPI_BYTES_SENT), &(uint64_t){0}))
        find_or_add(job->sums, &(NodeCalls){node, .like = NULL}, sizeof(NodeCalls));
    for (const CbMpiTime *time = times->items; rank && time < times->items + times->n; time++) {
        if (time->kind >= CB_MPI_WORK && job->only_waits)
            continue;
        if (time->kind == CB_MPI_BURSTS) {
            CbBursts *bursts = find_bursts(rank, time->bursts);
            bursts->count += (double)time->count;
            bursts->work_ns += (double)time->sum_ns;
        } else if (time->kind == CB_MPI_WORK) {
            const uint64_t blocked_ns = MIN(time->blocked_ns, time->sum_ns);
            const uint64_t runqueue_ns = MIN(time->runqueue_ns, time->sum_ns - blocked_ns);
            const CbBurstPart part = {node ? node->path : NULL,
                                      {(float)(time->sum_ns - blocked_ns - runqueue_ns),
                                       (float)blocked_ns, (float)runqueue_ns}};
            g_array_append_val(find_bursts(rank, time->bursts)->parts, part);
            rank->lacks_states |=
                row->metrics.self_ns > 0 && !cb_metrics_has(&row->metrics, CB_METRIC_BLOCKED_NS);
        } else if (node) {
            add_calls(job, rank, time, node);
        }
    }
}

static void estimate_rest(gpointer key, gpointer value G_GNUC_UNUSED, gpointer likes)
{
    CbLikeCalls *like = key;
    const double most_ns = SLOWEST_LATENCY_NS * log2((double)MAX(like->ranks, 2)) +
                           SLOWEST_NS_PER_BYTE * (double)like->bytes;
    double shortest_ns = (double)like->shortest_ns;
    if (like->kind == CB_MPI_POINT_TO_POINT && shortest_ns > most_ns) {
        const CbLikeCalls *other = g_hash_table_lookup(
            likes,
            &(CbLikeCalls){like->kind, like->bytes, .function = like->function ? NULL : completes});
        shortest_ns = other ? (double)other->shortest_ns : shortest_ns;
    }
    /* One of a collective's ranks is the last to come. */
    const gboolean has_last = like->kind == CB_MPI_COLLECTIVE && like->ranks > 0 &&
                              like->n_ranks >= (double)like->ranks &&
                              like->shortest_ns < UINT64_MAX;
    like->rest_ns = like->kind == CB_MPI_FRUITLESS ? 0
                    : has_last                     ? shortest_ns
                                                   : MIN(shortest_ns, most_ns);
}

static void add_wait(gpointer key, gpointer value G_GNUC_UNUSED, gpointer data)
{
    const NodeCalls *calls = key;
    const long double rest_ns = calls->like ? (long double)calls->like->rest_ns * calls->count : 0;
    const gboolean is_alone = !calls->like || calls->like->ranks == 1;
    const uint64_t wait_ns =
        is_alone || rest_ns > calls->sum_ns ? 0 : calls->sum_ns - (uint64_t)rest_ns;
    cb_metrics_add(&calls->node->figures->own, CB_METRIC_MPI_WAIT_NS, NULL, wait_ns);
    ((CbMpiJob *)data)->wait_ns += wait_ns;
}

void cb_mpi_job_estimate_waits(CbMpiJob *job)
{
    /* With no classes, as in an interval of `serve`, waits are unknown and not 0. */
    if (job->has_waits || g_hash_table_size(job->likes) == 0)
        return;
    job->has_waits = TRUE;
    g_hash_table_foreach(job->likes, estimate_rest, job->likes);
    g_hash_table_foreach(job->sums, add_wait, job);
}

gboolean cb_like_calls_are_collective(const CbLikeCalls *like)
{
    return like->kind == CB_MPI_COLLECTIVE;
}

double cb_like_calls_rest_ns(const CbLikeCalls *like)
{
    return like->ranks == 1 ? INFINITY : like->rest_ns;
}
