#include "loader/model/mpi_times.h"

#include "loader/base/keys.h"
#include "loader/model/value.h"

#include <stdlib.h>
#include <string.h>

#define N_NUMBERS (sizeof(CbMpiTime) / sizeof(uint64_t))

void cb_mpi_times_clear(CbMpiTimes *times)
{
    g_free(times->items);
    *times = (CbMpiTimes){0};
}

static int compare_keys(const void *left, const void *right)
{
    const CbMpiTime *a = left, *b = right;
    size_t at = 0;
    while (at + 1 < G_N_ELEMENTS(a->key) && a->key[at] == b->key[at])
        at++;
    return CB_COMPARE(a->key[at], b->key[at]);
}

static void merge(CbMpiTime *into, const CbMpiTime *from)
{
    into->count += from->count;
    into->sum_ns += from->sum_ns;
    into->polled_ns += from->polled_ns;
    if (into->kind == CB_MPI_WORK) {
        into->blocked_ns += from->blocked_ns;
        into->runqueue_ns += from->runqueue_ns;
    } else {
        into->shortest_ns = MIN(into->shortest_ns - 1, from->shortest_ns - 1) + 1;
        into->lag_ns += from->lag_ns;
    }
}

static void sort_and_merge(CbMpiTimes *times)
{
    uint32_t last = 0;
    qsort(times->items, times->n, sizeof *times->items, compare_keys);
    for (uint32_t i = 1; i < times->n; i++) {
        if (compare_keys(&times->items[last], &times->items[i]) == 0)
            merge(&times->items[last], &times->items[i]);
        else
            times->items[++last] = times->items[i];
    }
    times->n = last + 1;
}

void cb_mpi_times_add(CbMpiTimes *times, const CbMpiTime *items, uint32_t n)
{
    if (n == 0)
        return;
    times->items = g_renew(CbMpiTime, times->items, (size_t)times->n + n);
    memcpy(times->items + times->n, items, n * sizeof *items);
    times->n += n;
    sort_and_merge(times);
}

void cb_mpi_times_forget_peers(CbMpiTimes *times)
{
    for (uint32_t i = 0; i < times->n; i++)
        if (times->items[i].kind == CB_MPI_POINT_TO_POINT)
            times->items[i].who = 0;
    if (times->n > 0)
        sort_and_merge(times);
}

void cb_mpi_times_append(GString *out, const CbMpiTimes *times)
{
    for (uint32_t i = 0; i < times->n; i++) {
        uint64_t numbers[N_NUMBERS];
        memcpy(numbers, &times->items[i], sizeof numbers);
        for (size_t at = 0; at < N_NUMBERS; at++) {
            if (i > 0 || at > 0)
                g_string_append_c(out, at > 0 ? ':' : ' ');
            cb_value_append(out, CB_TYPE_UINT, (CbValue){.u = numbers[at]});
        }
    }
}

gboolean cb_mpi_times_parse(const char *text, CbMpiTimes *times)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(CbMpiTime));
    while (*(text += strspn(text, " \t"))) {
        uint64_t numbers[N_NUMBERS];
        for (size_t at = 0; at < N_NUMBERS; at++)
            if ((at > 0 && *text++ != ':') || !(text = cb_scan_uint(text, &numbers[at])))
                return FALSE;
        if (numbers[0] < CB_MPI_POINT_TO_POINT || numbers[0] > CB_MPI_BURSTS)
            return FALSE;
        g_array_append_vals(items, numbers, 1);
    }
    cb_mpi_times_add(times, (const CbMpiTime *)items->data, items->len);
    return TRUE;
}
