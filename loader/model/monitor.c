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

void cb_profile_add_snapshot(CbProfile *profile, const CbSnapshot *snapshot)
{
    CbSnapshot *copy = g_new(CbSnapshot, 1);
    *copy = *snapshot;
    copy->counters = (CbCounters){0};
    cb_counters_merge(&copy->counters, &snapshot->counters);
    g_ptr_array_add(cb_profile_contents(profile)->snapshots, copy);
}

void cb_snapshot_free(gpointer snapshot)
{
    cb_counters_clear(&((CbSnapshot *)snapshot)->counters);
    g_free(snapshot);
}
