/*
 * The time of every region name over all threads, between a start and a stop: what Caliper's
 * RegionProfile is made of, in C++ and Fortran. It needs the in-process collector. Use a profile
 * from one thread at a time. NULL is a profile that measures nothing.
 */
#ifndef CALI_BPF_REGION_PROFILE_H
#define CALI_BPF_REGION_PROFILE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

struct cali_bpf_region_profile;

// clang-format off
#include "api_begin.h"

CALI_API_(struct cali_bpf_region_profile *, cali_bpf_region_profile_new(void), NULL)
CALI_API_(void, cali_bpf_region_profile_free(struct cali_bpf_region_profile *profile), )

/* Times add up over any number of starts and stops. A start gives 0 or a negative errno. */
CALI_API_(int, cali_bpf_region_profile_start(struct cali_bpf_region_profile *profile), -ENOSYS)
CALI_API_(void, cali_bpf_region_profile_stop(struct cali_bpf_region_profile *profile), )
CALI_API_(void, cali_bpf_region_profile_clear(struct cali_bpf_region_profile *profile), )

/* Works out the times so far, for the calls below. Unless `attribute` is "", only the regions of
 * that kind count. */
CALI_API_(void, cali_bpf_region_profile_fetch(struct cali_bpf_region_profile *profile, bool inclusive, const char *attribute), )
/* The names that have time, by number from 0, then NULL. */
CALI_API_(const char *, cali_bpf_region_profile_name(const struct cali_bpf_region_profile *profile, size_t index), NULL)
/* The time of one name, in any region, and between the starts and the stops. */
CALI_API_(double, cali_bpf_region_profile_seconds(const struct cali_bpf_region_profile *profile, const char *name), 0)
CALI_API_(double, cali_bpf_region_profile_total_seconds(const struct cali_bpf_region_profile *profile), 0)
CALI_API_(double, cali_bpf_region_profile_elapsed_seconds(const struct cali_bpf_region_profile *profile), 0)

#include "api_end.h"
// clang-format on

#endif
