/* Sets the kernel programs up for --counters. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/options.h"

struct record_bpf;

/* Sets the list's `missing`. Fails if that leaves nothing to count. */
gboolean cb_perf_counters_find_missing(CbCounterList *list, GError **error);

/* Before the programs are loaded. */
void cb_perf_counters_configure(const CbCounterList *list, struct record_bpf *bpf);

typedef struct CbPerfCounters CbPerfCounters;

/* After that. NULL, with errno, if it failed. */
CbPerfCounters *cb_perf_counters_attach(const CbCounterList *list, struct record_bpf *bpf);
void cb_perf_counters_free(CbPerfCounters *counters);
/* On a CPU that has come online. */
void cb_perf_counters_reopen(CbPerfCounters *counters, const struct record_bpf *bpf, uint32_t cpu);

/* Says in a profile what was counted, how, and what was not. */
void cb_perf_counters_describe(const CbPerfCounters *counters, CbProfile *profile);
