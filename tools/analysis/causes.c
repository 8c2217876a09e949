#include "tools/analysis/causes.h"

#include "loader/base/keys.h"

#include <inttypes.h>

void cb_delay_add(CbDelay *into, const CbDelay *from)
{
    into->caused_wait_ns += from->caused_wait_ns;
    into->cpu_ns += from->cpu_ns;
    into->blocked_ns += from->blocked_ns;
    into->runqueue_ns += from->runqueue_ns;
}

static void free_region(gpointer data)
{
    g_array_unref(((CbRegionDelays *)data)->ranks);
    g_free(data);
}

static const CbPath *shown_path(const CbView *view, const CbPath *path)
{
    if (path && view->report->flat)
        return cb_report_name(view->report, path);
    while (path && view->options.depth > 0 && path->depth > view->options.depth)
        path = path->parent;
    return path;
}

static int by_rank(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbDelay *)left)->rank, ((const CbDelay *)right)->rank);
}

static int greatest_first(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbDelay *)right)->caused_wait_ns,
                      ((const CbDelay *)left)->caused_wait_ns);
}

static int greatest_region_first(gconstpointer left, gconstpointer right)
{
    return greatest_first(&(*(CbRegionDelays *const *)left)->sum,
                          &(*(CbRegionDelays *const *)right)->sum);
}

static void merge_ranks(GArray *ranks)
{
    g_array_sort(ranks, by_rank);
    CbDelay *delays = (CbDelay *)ranks->data;
    guint last = 0;
    for (guint i = 1; i < ranks->len; i++) {
        if (delays[i].rank == delays[last].rank)
            cb_delay_add(&delays[last], &delays[i]);
        else
            delays[++last] = delays[i];
    }
    g_array_set_size(ranks, last + 1);
    g_array_sort(ranks, greatest_first);
}

GPtrArray *cb_view_delays(const CbView *view)
{
    const GArray *all = cb_report_delays(view->report)->delays;
    GPtrArray *regions = g_ptr_array_new_with_free_func(free_region);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        CbDelay delay = g_array_index(all, CbDelay, i);
        /* Whether the main thread slept or spun there says nothing of the threads it waited for. */
        if (cb_path_is_openmp_wait(delay.path))
            delay.cpu_ns = delay.blocked_ns = delay.runqueue_ns = 0;
        delay.path = shown_path(view, delay.path);
        CbRegionDelays *region = g_hash_table_lookup(by_path, delay.path);
        if (!region) {
            region = g_new(CbRegionDelays, 1);
            *region = (CbRegionDelays){{.path = delay.path}, g_array_new(0, 0, sizeof(CbDelay))};
            g_hash_table_insert(by_path, (gpointer)delay.path, region);
            g_ptr_array_add(regions, region);
        }
        cb_delay_add(&region->sum, &delay);
        g_array_append_val(region->ranks, delay);
    }
    for (guint i = 0; i < regions->len; i++)
        merge_ranks(((CbRegionDelays *)regions->pdata[i])->ranks);
    g_ptr_array_sort(regions, greatest_region_first);
    return regions;
}

GArray *cb_view_delays_of_ranks(const CbView *view)
{
    g_autoptr(GPtrArray) regions = cb_view_delays(view);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(CbDelay));
    for (guint i = 0; i < regions->len; i++) {
        const GArray *ranks = ((const CbRegionDelays *)regions->pdata[i])->ranks;
        g_array_append_vals(all, ranks->data, ranks->len);
    }
    g_array_sort(all, greatest_first);
    return all;
}

uint64_t cb_unexplained_wait_ns(const CbDelays *delays)
{
    uint64_t left_ns = delays->wait_ns;
    for (guint i = 0; i < delays->delays->len; i++)
        left_ns -= MIN(g_array_index(delays->delays, CbDelay, i).caused_wait_ns, left_ns);
    return left_ns;
}

const char *cb_delay_cause(const CbDelay *delay)
{
    const uint64_t most_ns = MAX(delay->cpu_ns, MAX(delay->blocked_ns, delay->runqueue_ns));
    if (cb_path_is_openmp_wait(delay->path))
        return "waiting for its threads";
    return most_ns == 0                   ? NULL
           : most_ns == delay->cpu_ns     ? "computing"
           : most_ns == delay->blocked_ns ? "blocked"
                                          : "waiting for a CPU";
}

char *cb_delay_rank_text(const CbDelay *delay)
{
    return delay->rank < 0 ? g_strdup("unnamed ranks")
                           : g_strdup_printf("rank %" PRId64, delay->rank);
}
