#include "tools/analysis/blame.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

#include <stdlib.h>

/* Of one part. */
typedef struct {
    double wait_ns;
    double base_ns[CB_N_STATES]; /* what it was compared with, times the wait */
} Blame;

typedef struct {
    guint part; /* the number of parts, for the time that none has */
    double ns;
} Excess;

CbCause *cb_cause_new(uint64_t key, const CbMpiRank *rank)
{
    CbCause *cause = g_new(CbCause, 1);
    *cause = (CbCause){key, rank, cause, rank ? NULL : g_ptr_array_new(),
                       .parts = g_array_new(FALSE, FALSE, sizeof(CbBurstPart))};
    return cause;
}

void cb_cause_free(CbCause *cause)
{
    g_clear_pointer(&cause->members, g_ptr_array_unref);
    g_clear_pointer(&cause->blame, g_array_unref);
    g_array_unref(cause->parts);
    g_free(cause);
}

void cb_cause_add(CbCause *cause, const CbBursts *bursts)
{
    cause->count += bursts->count;
    cause->work_ns += bursts->work_ns;
    g_array_append_vals(cause->parts, bursts->parts->data, bursts->parts->len);
}

static guint place_of(const CbPath *path)
{
    return path ? path->index + 1 : 0;
}

static int compare_parts(const void *a, const void *b)
{
    return CB_COMPARE(place_of(((const CbBurstPart *)a)->path),
                      place_of(((const CbBurstPart *)b)->path));
}

void cb_cause_finish(CbCause *cause)
{
    const double count = MAX(cause->count, 1);
    g_array_sort(cause->parts, compare_parts);
    CbBurstPart *parts = (CbBurstPart *)cause->parts->data;
    guint n = 0;
    for (guint first = 0, end = 0; first < cause->parts->len; first = end, n++) {
        double ns[CB_N_STATES] = {0};
        for (; end < cause->parts->len && parts[end].path == parts[first].path; end++)
            for (int state = 0; state < CB_N_STATES; state++)
                ns[state] += parts[end].ns[state] / count;
        parts[n] = (CbBurstPart){parts[first].path, {(float)ns[0], (float)ns[1], (float)ns[2]}};
    }
    g_array_set_size(cause->parts, n);
    cause->work_ns /= count;
}

CbBurstPart cb_cause_part(const CbCause *cause, const CbPath *path)
{
    const CbBurstPart none = {.path = path};
    const CbBurstPart *part =
        cause && cause->parts->len > 0
            ? bsearch(&none, cause->parts->data, cause->parts->len, sizeof none, compare_parts)
            : NULL;
    return part ? *part : none;
}

double cb_cause_overlap(const CbCause *cause, const CbCause *waiter)
{
    double common_ns = 0, all_ns = 0;
    for (guint i = 0; i < waiter->parts->len; i++) {
        const CbBurstPart *part = &g_array_index(waiter->parts, CbBurstPart, i);
        const CbBurstPart other = cb_cause_part(cause, part->path);
        common_ns += MIN(cb_part_ns(part), cb_part_ns(&other));
        all_ns += cb_part_ns(part);
    }
    return all_ns > 0 ? common_ns / all_ns : 0;
}

/* The time in regions that were too small to be kept. */
static double rest_ns(const CbCause *cause)
{
    double ns = cause ? cause->work_ns : 0;
    for (guint i = 0; cause && i < cause->parts->len; i++)
        ns -= cb_part_ns(&g_array_index(cause->parts, CbBurstPart, i));
    return ns;
}

static int compare_excesses(gconstpointer a, gconstpointer b)
{
    return CB_COMPARE(((const Excess *)b)->ns, ((const Excess *)a)->ns);
}

void cb_cause_blame(CbCause *cause, const CbCause *base, double excess_ns, double wait_ns)
{
    const guint n = cause->parts->len;
    const CbBurstPart *parts = (const CbBurstPart *)cause->parts->data;
    g_autoptr(GArray) excesses = g_array_sized_new(FALSE, FALSE, sizeof(Excess), n + 1);
    g_array_append_vals(excesses, &(Excess){n, rest_ns(cause) - rest_ns(base)}, 1);
    for (guint i = 0; i < n; i++) {
        const CbBurstPart other = cb_cause_part(base, parts[i].path);
        g_array_append_vals(excesses, &(Excess){i, cb_part_ns(&parts[i]) - cb_part_ns(&other)}, 1);
    }
    g_array_sort(excesses, compare_excesses);
    if (!cause->blame)
        cause->blame = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Blame)), n);

    double left_ns = excess_ns;
    for (guint i = 0; i <= n; i++) {
        const Excess *excess = &g_array_index(excesses, Excess, i);
        const double taken_ns = MIN(excess->ns, left_ns);
        if (taken_ns <= 0)
            break;
        left_ns -= taken_ns;
        if (excess->part == n)
            continue;
        Blame *blame = &g_array_index(cause->blame, Blame, excess->part);
        const CbBurstPart other = cb_cause_part(base, parts[excess->part].path);
        const double share_ns = wait_ns * taken_ns / excess_ns;
        blame->wait_ns += share_ns;
        for (int state = 0; state < CB_N_STATES; state++)
            blame->base_ns[state] += share_ns * other.ns[state];
    }
}

/* ---- From classes to ranks ---- */

static guint hash_delay(gconstpointer key)
{
    const CbDelay *delay = key;
    return CB_HASH((uintptr_t)delay->rank, (uintptr_t)delay->path);
}

static gboolean equal_delays(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(CbDelay, caused_wait_ns)) == 0;
}

GHashTable *cb_blame_new(void)
{
    return g_hash_table_new_full(hash_delay, equal_delays, g_free, NULL);
}

/* Files may hold any number. */
static uint64_t to_ns(double ns)
{
    return ns > 0 ? (uint64_t)MIN(ns, 0x1p62) : 0;
}

void cb_blame_add(GHashTable *blame, const CbMpiRank *rank, const CbPath *path, double wait_ns,
                  const double *excess_ns)
{
    const CbDelay key = {rank->rank, .path = path};
    if (to_ns(wait_ns) == 0)
        return;
    CbDelay *delay = g_hash_table_lookup(blame, &key);
    if (!delay)
        g_hash_table_add(blame, delay = cb_memdup(&key, sizeof key));
    delay->caused_wait_ns += to_ns(wait_ns);
    double all_ns = 0;
    for (int state = 0; state < CB_N_STATES; state++)
        all_ns += MAX(excess_ns[state], 0);
    if (rank->lacks_states || all_ns <= 0)
        return;
    const uint64_t blocked_ns = to_ns(wait_ns * (excess_ns[CB_BLOCKED] / all_ns));
    const uint64_t runqueue_ns =
        MIN(to_ns(wait_ns * (excess_ns[CB_IN_RUNQUEUE] / all_ns)), to_ns(wait_ns) - blocked_ns);
    delay->blocked_ns += blocked_ns;
    delay->runqueue_ns += runqueue_ns;
    delay->cpu_ns += to_ns(wait_ns) - blocked_ns - runqueue_ns;
}

/* Fills `excess_ns` by state, and gives the member's weight among those that share the blame. */
static double weigh_member(const CbCause *member, const CbPath *path, const Blame *blame,
                           double *excess_ns)
{
    const CbBurstPart part = cb_cause_part(member, path);
    double all_ns = 0;
    for (int state = 0; state < CB_N_STATES; state++)
        all_ns += excess_ns[state] = part.ns[state] - blame->base_ns[state] / blame->wait_ns;
    return member->late * MAX(all_ns, 0);
}

static void share_out(GHashTable *delays, const CbCause *cause, const CbCause *const *members,
                      guint n_members, double scale)
{
    for (guint i = 0; cause->blame && i < cause->blame->len; i++) {
        const Blame *blame = &g_array_index(cause->blame, Blame, i);
        const CbPath *path = g_array_index(cause->parts, CbBurstPart, i).path;
        double excess_ns[CB_N_STATES], weights = 0;
        for (guint m = 0; blame->wait_ns > 0 && m < n_members; m++)
            weights += weigh_member(members[m], path, blame, excess_ns);
        for (guint m = 0; weights > 0 && m < n_members; m++) {
            const double share = weigh_member(members[m], path, blame, excess_ns) / weights;
            cb_blame_add(delays, members[m]->rank, path, blame->wait_ns * scale * share, excess_ns);
        }
    }
}

void cb_blame_add_sum(GHashTable *blame, const CbCause *sum)
{
    const CbCause *const *members = (const CbCause *const *)sum->members->pdata;
    if (sum->caused_ns <= 0)
        return;
    const double scale = 1 + sum->passed_on / sum->delayed;
    share_out(blame, sum, members, sum->members->len, scale);
    for (guint m = 0; m < sum->members->len; m++)
        share_out(blame, members[m], &members[m], 1, scale);
}
