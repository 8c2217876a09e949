/*
 * The reduction of a job's ranks, simulated with the code that the ranks run. Each rank has a clock
 * of its own, which counts its CPU time and waits for its children, so the result is the time of a
 * job with a core for each rank. The network is left out.
 */
#include "tests/bench/cases/cases.h"
#include "tests/bench/inputs.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/old_glibc.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"

#include <malloc.h>
#include <time.h>

#define N_REGIONS 200

typedef struct {
    int n_ranks;
    uint64_t total_ns;
    size_t message_bytes, heap_bytes; /* the most of any rank */
} Job;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static size_t heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Gives what the rank sends up, and when. A step holds the message, both profiles and their sum. */
static GString *run_rank(Job *job, int rank, double *clock_ms)
{
    const size_t others_bytes = heap_bytes();
    g_autoptr(CbProfile) sum = make_rank(rank, N_REGIONS, &job->total_ns);
    cb_reduce_begin(sum, rank, (uint64_t)job->n_ranks);
    *clock_ms = 0;
    for (int step = 1; !(rank & step) && rank + step < job->n_ranks; step *= 2) {
        double sent_ms;
        g_autoptr(GString) message = run_rank(job, rank + step, &sent_ms);
        const double before_ms = cpu_ms();
        CbProfile *part = cb_profile_parse("a rank", message->str, message->len, NULL);
        const size_t inputs_bytes = heap_bytes() - others_bytes;
        sum = cb_reduce(sum, part);
        *clock_ms = MAX(*clock_ms, sent_ms) + cpu_ms() - before_ms;
        job->heap_bytes = MAX(job->heap_bytes, inputs_bytes + heap_bytes() - others_bytes);
    }
    const double before_ms = cpu_ms();
    GString *text = g_string_new(NULL);
    CbWriter *writer = cb_writer_new_text(text, 0);
    cb_profile_write(sum, writer);
    cb_writer_finish(writer, NULL);
    *clock_ms += cpu_ms() - before_ms;
    job->message_bytes = MAX(job->message_bytes, text->len);
    return text;
}

static void check(const Job *job, const GString *text)
{
    g_autoptr(CbProfile) sum = cb_profile_parse("the job", text->str, text->len, NULL);
    const GPtrArray *rows = cb_profile_contents(sum)->rows;
    uint64_t total_ns = 0;
    for (guint i = 0; i < rows->len; i++)
        total_ns += ((const CbRow *)rows->pdata[i])->metrics.self_ns;
    if (total_ns != job->total_ns ||
        cb_profile_number(sum, CB_META_REDUCED) != (uint64_t)job->n_ranks)
        die("the sum of %d ranks is wrong", job->n_ranks);
}

void case_reduction(void)
{
    static const int sizes[] = {16, 64, 256, 1024, 4096, 10000};
    for (size_t i = 0; i < (quick ? 3 : G_N_ELEMENTS(sizes)); i++) {
        Job job = {.n_ranks = sizes[i]};
        double clock_ms;
        g_autoptr(GString) text = run_rank(&job, 0, &clock_ms);
        check(&job, text);
        g_autofree char *label = g_strdup_printf("reducing %d ranks of 200 regions", sizes[i]);
        table_print(&(Row){.label = label, .unit = "ms", .ours = figure_once(clock_ms)},
                    "%.1f MB, sends %.1f", (double)job.heap_bytes / 1e6,
                    (double)job.message_bytes / 1e6);
    }
}
