#include "loader/model/monitor.h"

#include <string.h>
#include <zlib.h>

uint64_t cb_monitor_id(const CbMonitor *monitor)
{
    return crc32(0, (const Bytef *)monitor, sizeof *monitor);
}

gboolean cb_monitor_watches(const CbMonitor *monitor, const char *loop)
{
    for (const char *start = monitor->loops; *start; start += strlen(start) + 1)
        if (strncmp(loop, start, strlen(start)) == 0)
            return TRUE;
    return !*monitor->loops;
}

CbMetrics *cb_snapshot_sums(CbSnapshot *snapshot)
{
    if (!snapshot->sums)
        snapshot->sums = g_new0(CbMetrics, 1);
    return snapshot->sums;
}

void cb_snapshot_clear(CbSnapshot *snapshot)
{
    if (snapshot->sums)
        cb_metrics_clear(snapshot->sums);
    g_clear_pointer(&snapshot->sums, g_free);
}

static void free_snapshot(gpointer snapshot)
{
    cb_snapshot_clear(snapshot);
    g_free(snapshot);
}

void cb_profile_add_snapshot(CbProfile *profile, const CbSnapshot *snapshot)
{
    CbSnapshot *copy = g_new(CbSnapshot, 1);
    *copy = *snapshot;
    copy->sums = NULL;
    if (snapshot->sums)
        cb_metrics_merge(cb_snapshot_sums(copy), snapshot->sums);
    GPtrArray *all = cb_profile_contents(profile)->snapshots;
    g_ptr_array_set_free_func(all, free_snapshot);
    g_ptr_array_add(all, copy);
}
