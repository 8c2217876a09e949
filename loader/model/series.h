/* A loop's iterations in the order of time, in bounded memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CB_MAX_SPANS 64

typedef struct {
    int64_t first_iteration; /* the number of its first */
    uint64_t count, sum_ns, max_ns;
} CbSpan;

/* All zero is empty. Owns `spans`. A loop that is entered again goes on in the same series. */
typedef struct {
    uint64_t width; /* a power of two: a thread's iterations in each span but its last */
    uint32_t n_spans;
    CbSpan *spans;
} CbSeries;

void cb_series_clear(CbSeries *series);

/* Adds the next iteration to one thread's series. */
void cb_series_add(CbSeries *series, int64_t number, uint64_t duration_ns);

/* Lays `from` over `into`: the threads' first iterations share a span, and so on. */
void cb_series_merge(CbSeries *into, const CbSeries *from);

/* Puts one thread's series one after another. Spans are not cut, so their counts may be uneven. */
CbSeries cb_series_join(const CbSeries *parts, size_t n_parts);

/* The text form: the width, then FIRST:COUNT:SUM:MAX for each span, with spaces between. */
void cb_series_append(GString *out, const CbSeries *series);
/* Adds what the text holds to `series`. FALSE if it makes no sense. */
gboolean cb_series_parse(const char *text, CbSeries *series);
