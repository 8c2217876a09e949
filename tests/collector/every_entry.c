/* Goes through each group of the collector's table, and prints what came of it. */
#include <cali-bpf/self_profile.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

int main(void)
{
    cali_ConfigManager manager;
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, "runtime-profile(output=manager.cali)");
    cali_ConfigManager_start(&manager);
    const int started = cali_bpf_regions_start(0);
    CALI_MARK_BEGIN("work");
    CALI_MARK_END("work");
    struct cali_bpf_region_stats stats = {0};
    cali_bpf_self_get("work", CALI_BPF_ALL_THREADS, &stats);
    cali_bpf_self_reset("work", CALI_BPF_ALL_THREADS);
    cali_bpf_regions_stop();
    cali_ConfigManager_flush(&manager);
    cali_ConfigManager_delete(&manager);
    printf("started %d\nvisits %d\n", started, (int)stats.occurrences);
    return 0;
}
