/* The table of named timers. Names come last, so that none can push a number out of its column. */
#include "usdt/compat/compat.h"
#include "usdt/compat/timers.h"
#include "usdt/sanitizers.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENDED_THREADS UINT32_MAX /* in place of a tid */

struct row {
    const struct name *name;
    uint32_t tid;
    uint64_t mistakes;
    struct cali_bpf_region_stats stats;
};

struct rows {
    struct row *at;
    size_t count, capacity;
    bool incomplete;
};

static void copy_table(struct timer_table *table, void *data)
{
    struct rows *rows = data;
    const size_t needed = rows->count + 2 * table->count;
    if (needed > rows->capacity) {
        struct row *more = realloc(rows->at, 2 * needed * sizeof *more);
        rows->incomplete |= !more;
        if (!more)
            return;
        rows->at = more;
        rows->capacity = 2 * needed;
    }
    for (const struct timer *p = table->slots; p && p < table->slots + table->capacity; p++) {
        if (p->own.occurrences)
            rows->at[rows->count++] = (struct row){p->name, table->tid, 0, p->own};
        if (p->earlier.occurrences || p->mistakes)
            rows->at[rows->count++] = (struct row){p->name, ENDED_THREADS, p->mistakes, p->earlier};
    }
}

static int compare_rows(const void *one, const void *other)
{
    const struct row *a = one, *b = other;
    return a->name != b->name ? strcmp(a->name->text, b->name->text)
                              : (a->tid > b->tid) - (a->tid < b->tid);
}

/* Gives how many rows are left when those of a timer's ended threads are one. */
static size_t sort_rows(struct row *rows, size_t count)
{
    size_t kept = 0;
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_rows(&rows[kept - 1], &rows[i]) == 0) {
            add_stats(&rows[kept - 1].stats, &rows[i].stats);
            rows[kept - 1].mistakes += rows[i].mistakes;
        } else {
            rows[kept++] = rows[i];
        }
    }
    return kept;
}

/* In whole numbers, since the program's locale may have another decimal point. */
static void print_seconds(FILE *out, uint64_t ns)
{
    fprintf(out, " %5" PRIu64 ".%09" PRIu64, ns / NS_PER_SECOND, ns % NS_PER_SECOND);
}

static void print_numbers(FILE *out, const struct cali_bpf_region_stats *stats, size_t n_times)
{
    const uint64_t times_ns[] = {stats->wall_ns, stats->user_ns, stats->system_ns};
    fprintf(out, "%10" PRIu64, stats->occurrences);
    for (size_t i = 0; i < n_times; i++) {
        print_seconds(out, times_ns[i]);
        if (stats->occurrences)
            print_seconds(out, times_ns[i] / stats->occurrences);
        else
            fprintf(out, " %15s", "-");
    }
}

static void print_timer(FILE *out, const struct row *rows, size_t count, size_t n_times)
{
    struct row sum = {0};
    size_t n_threads = 0;
    for (size_t i = 0; i < count; i++) {
        add_stats(&sum.stats, &rows[i].stats);
        sum.mistakes += rows[i].mistakes;
        n_threads += rows[i].stats.occurrences > 0;
    }
    char name[ESCAPED_SIZE(CALI_ABI_MAX_NAME)];
    print_numbers(out, &sum.stats, n_times);
    fprintf(out, "  %s", cali_usdt_escape(rows->name->text, name, sizeof name));
    if (sum.mistakes)
        fprintf(out, "  (refused starts and ends: %" PRIu64 ")", sum.mistakes);
    fputc('\n', out);

    for (size_t i = 0; i < n_threads && n_threads > 1; i++) {
        print_numbers(out, &rows[i].stats, n_times);
        if (rows[i].tid == ENDED_THREADS)
            fputs("    earlier threads\n", out);
        else
            fprintf(out, "    thread %" PRIu32 "\n", rows[i].tid);
    }
}

static int print_report(FILE *out, size_t n_times)
{
    HIDDEN_FROM_SANITIZERS;
    static const char *const headings[] = {"Wall (s)", "Wall avg",   "User (s)",
                                           "User avg", "System (s)", "System avg"};
    struct rows rows = {0};
    if (!out)
        return cali_usdt_self_fail(EINVAL, NULL, "the report's stream is NULL");
    cali_usdt_each_table(copy_table, &rows);
    if (rows.incomplete) {
        free(rows.at);
        return cali_usdt_self_fail(ENOMEM, NULL, "no memory for the report");
    }
    const size_t count = sort_rows(rows.at, rows.count);

    flockfile(out);
    fprintf(out, "%10s", "Count");
    for (size_t i = 0; i < 2 * n_times; i++)
        fprintf(out, " %15s", headings[i]);
    fputs("  Timer\n", out);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && rows.at[next].name == rows.at[first].name)
            next++;
        print_timer(out, &rows.at[first], next - first, n_times);
    }
    if (count == 0)
        fputs("No timer has run: one must start after cali_bpf_self_activate, and end.\n", out);
    const int code = fflush(out) != 0 ? errno : ferror(out) ? EIO : 0;
    funlockfile(out);
    free(rows.at);
    return code ? cali_usdt_self_fail(code, NULL, "the report could not be written") : 0;
}

int cali_bpf_self_print(FILE *out)
{
    return print_report(out, 3);
}

int cali_bpf_self_print_wall(FILE *out)
{
    return print_report(out, 1);
}
