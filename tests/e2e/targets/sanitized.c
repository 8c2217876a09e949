/* Free of races and of uninitialized reads, with every kind of mark. Built with a sanitizer by the
 * tests. With an argument it has one race of its own, which the marks must not hide. */
#include <cali-bpf/async_event.h>
#include <cali-bpf/self_profile.h>
#include <caliper/cali.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int racy;

/* Leaves the stack below uninitialized, as far as MemorySanitizer knows. */
static __attribute__((noinline)) void soil_stack(void)
{
    char junk[32768];
    __asm__ volatile("" : : "r"(junk) : "memory");
}

static void *work(void *number)
{
    char name[32];
    snprintf(name, sizeof name, "task %ld", (long)number % 7);
    soil_stack();
    CALI_MARK_FUNCTION_BEGIN;
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int i = 0; i < 10; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        CALI_WRAP_STATEMENT(name, soil_stack());
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
    const cali_id_t shared =
        cali_create_attribute("shared", CALI_TYPE_STRING, CALI_ATTR_SCOPE_PROCESS);
    const cali_id_t level = cali_create_attribute("level", CALI_TYPE_INT, CALI_ATTR_NESTED);
    cali_begin_string(shared, name);
    cali_begin_int(level, 3);
    cali_begin_string_byname("solver", name);
    cali_set_double_byname("residual", 0.5);
    soil_stack();
    cali_begin_int(cali_make_loop_iteration_attribute("sweep"), 1);
    cali_end_byname("iteration#sweep");
    const int is_right = strcmp(cali_get_current_region_or(""), "3") == 0 &&
                         cali_variant_to_int(cali_get(level), NULL) == 3;
    cali_end_byname("solver");
    cali_end(level);
    cali_end(shared);

    struct cali_bpf_async_event event;
    struct cali_bpf_region_stats stats;
    soil_stack();
    cali_bpf_async_end(cali_bpf_async_begin(&event, name));
    soil_stack();
    cali_bpf_self_start(name);
    soil_stack();
    cali_bpf_self_end(name);
    soil_stack();
    if (!is_right || !event.name || cali_bpf_self_get(name, CALI_BPF_ALL_THREADS, &stats) ||
        stats.occurrences == 0)
        _exit(1);
    CALI_MARK_FUNCTION_END;
    return NULL;
}

static void *race(void *unused)
{
    racy++;
    return work(unused);
}

static void *race_later(void *unused)
{
    usleep(100000);
    work(unused);
    racy++;
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    cali_bpf_self_activate();
    pthread_t threads[4];
    for (long round = 0; round < 10; round++) {
        for (long i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, work, (void *)(round + i));
        for (long i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; argc > 1 && i < 2; i++)
        pthread_create(&threads[i], NULL, i ? race_later : race, NULL);
    for (int i = 0; argc > 1 && i < 2; i++)
        pthread_join(threads[i], NULL);
    soil_stack();
    return cali_bpf_self_print(stdout);
}
