/* The self-profile's macros, which are there only with CALI_BPF_SELF_PROFILE. */
#include <cali-bpf/self_profile.h>

int main(void)
{
    static const char *const names[] = {"first", "second"};
    struct cali_bpf_region_stats stats = {0, 0, 0, 0, 0};
    int evaluated = 0;

    CALI_BPF_SELF_ACTIVATE();
    CALI_BPF_SELF_START(names[evaluated++]);
    CALI_BPF_SELF_START_NESTED("first", 2);
    CALI_BPF_SELF_END("first");
    CALI_BPF_SELF_END("first");
    const int result = CALI_BPF_SELF_GET("first", CALI_BPF_ALL_THREADS, &stats);
    printf("evaluated %d, active %d, found %d, count %d\n", evaluated, CALI_BPF_SELF_IS_ACTIVE(),
           result == 0, (int)stats.occurrences);
    CALI_BPF_SELF_PRINT(stdout);
    CALI_BPF_SELF_RESET("first", CALI_BPF_THIS_THREAD);
    CALI_BPF_SELF_DEACTIVATE();
    CALI_BPF_SELF_PRINT_WALL(stdout);
    return 0;
}
