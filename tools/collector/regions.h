/* <cali-bpf/region_stats.h>. Each makes its own call. */
#pragma once

#include <cali-bpf/region_stats.h>

int cb_regions_start(unsigned flags);
int cb_regions_stop(void);
int cb_regions_get(const char *name, int threads, struct cali_bpf_region_stats *stats);
int cb_regions_each(cali_bpf_path_fn visit, void *data);
/* Later results of cb_regions_get leave out all so far. Nothing else does. */
void cb_regions_reset(const char *name, int threads);
