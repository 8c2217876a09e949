/* Picks the faster of two ways to sort, from its own measurements. Usage: adapt [LENGTH] */
#include <cali-bpf/self_profile.h>

#include <stdio.h>
#include <stdlib.h>

#define BATCHES 100
#define TRIALS 5 /* of each way */

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void library_sort(int *values, size_t length)
{
    qsort(values, length, sizeof *values, compare);
}

/* The better one for a few values. */
static void insertion_sort(int *values, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        const int value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

static const struct {
    const char *name;
    void (*sort)(int *values, size_t length);
} ways[] = {{"insertion sort", insertion_sort}, {"qsort", library_sort}};

/* CPU time, which a busy machine does not stretch. */
static double mean_seconds(const char *name)
{
    struct cali_bpf_region_stats stats;
    cali_bpf_self_get(name, CALI_BPF_THIS_THREAD, &stats);
    return (double)(stats.user_ns + stats.system_ns) / (double)stats.occurrences /
           (double)cali_bpf_self_ticks_per_second();
}

int main(int argc, char **argv)
{
    const size_t length = argc > 1 ? strtoul(argv[1], NULL, 10) : 4000;
    int *values = calloc(length, sizeof *values);
    if (!values)
        return 1;

    cali_bpf_self_activate();
    int way = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        if (batch < 2 * TRIALS)
            way = batch % 2;
        else if (batch == 2 * TRIALS)
            way = mean_seconds(ways[1].name) < mean_seconds(ways[0].name);

        for (size_t i = 0; i < length; i++)
            values[i] = rand();
        cali_bpf_self_start(ways[way].name);
        ways[way].sort(values, length);
        cali_bpf_self_end(ways[way].name);
    }
    cali_bpf_self_print(stdout);
    printf("Chose %s for %zu values\n", ways[way].name, length);
    free(values);
    return 0;
}
