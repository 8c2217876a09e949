/* Sets the kernel programs up for --counters. */
#pragma once

#include "loader/counter_list.h"
#include "tools/profile/profile.h"

struct record_bpf;

/* Sets the list's `missing`. Fails if that leaves nothing to count. */
gboolean cb_counters_survey(CbCounterList *list, GError **error);

/* Before the programs are loaded, and after. The second adds to `links`, or sets errno. */
void cb_counters_configure(const CbCounterList *list, struct record_bpf *bpf);
gboolean cb_counters_attach(const CbCounterList *list, struct record_bpf *bpf, GPtrArray *links);

/* Says in a profile what was counted, how, and what was not. */
void cb_counters_describe(const CbCounterList *list, CbProfile *profile);
