#include "loader/perf/counters.h"

#include "bpf/shared.h"
#include "loader/perf/overflows.h"
#include "loader/tables/syscalls.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "record.skel.h"

struct CbPerfCounters {
    CbCounterList list;
    uint32_t hz;                           /* of the metered events' samples */
    CbOverflows *events[CB_MOST_COUNTERS]; /* NULL for one that needs no perf event of its own */
};

void cb_perf_counters_configure(const CbCounterList *list, struct record_bpf *bpf)
{
    const uint32_t cpus = cb_perf_cpu_limit();
    gboolean hooked = FALSE;
    for (unsigned i = 0; i < list->n_events; i++) {
        hooked |= cb_counter_source(list, i) >= CB_SOURCE_EACH;
        bpf->rodata->metered |= (uint32_t)(cb_counter_source(list, i) == CB_SOURCE_METER) << i;
    }
    bpf->rodata->cpus = cpus;
    bpf_map__set_max_entries(bpf->maps.perf_counters, hooked ? list->n_events * cpus : 1);
    bpf_program__set_autoload(bpf->progs.on_count, hooked);

    for (uint32_t call = 0; call < 2 * CB_CALLS; call++)
        if ((list->syscalls || cb_syscall_transfer(call)) && !cb_syscall_is_of_probes(call))
            bpf->rodata->wanted_calls[call / 64] |= UINT64_C(1) << call % 64;
    for (uint32_t call = 0; call < CB_CALLS; call++)
        bpf->rodata->descriptors_argument[call] = cb_syscall_descriptors_argument(call);
    bpf_program__set_autoload(bpf->progs.on_call, list->syscalls || list->io);
    bpf_program__set_autoload(bpf->progs.on_return, list->syscalls || list->io);

    bpf->rodata->measures_memory = list->memory;
    bpf_program__set_autoload(bpf->progs.on_resident, list->memory);
}

static gboolean show_to_programs(const CbPerfCounters *counters, unsigned counter,
                                 const struct record_bpf *bpf, uint32_t cpu)
{
    const int fd = cb_overflows_fd(counters->events[counter], cpu);
    const uint32_t slot = counter * bpf->rodata->cpus + cpu;
    return fd < 0 ||
           bpf_map_update_elem(bpf_map__fd(bpf->maps.perf_counters), &slot, &fd, BPF_ANY) == 0;
}

static gboolean hook(CbPerfCounters *counters, unsigned counter, struct record_bpf *bpf)
{
    CbPerfEvent event = counters->list.events[counter];
    event.attr.freq = cb_counter_source(&counters->list, counter) == CB_SOURCE_METER;
    event.attr.sample_period = event.attr.freq ? counters->hz : 1;
    if (!(counters->events[counter] = cb_overflows_new(&event, bpf->progs.on_count, counter)))
        return FALSE;
    for (uint32_t cpu = 0; cpu < bpf->rodata->cpus; cpu++)
        if (!show_to_programs(counters, counter, bpf, cpu))
            return FALSE;
    return TRUE;
}

CbPerfCounters *cb_perf_counters_attach(const CbCounterList *list, struct record_bpf *bpf)
{
    CbPerfCounters *counters = g_new(CbPerfCounters, 1);
    *counters = (CbPerfCounters){*list, .hz = cb_counter_rate_hz()};
    for (unsigned i = 0; i < list->n_events; i++) {
        if (cb_counter_source(list, i) >= CB_SOURCE_EACH && !hook(counters, i, bpf)) {
            const int cause = errno;
            cb_perf_counters_free(counters);
            errno = cause;
            return NULL;
        }
    }
    return counters;
}

void cb_perf_counters_reopen(CbPerfCounters *counters, const struct record_bpf *bpf, uint32_t cpu)
{
    for (unsigned i = 0; i < counters->list.n_events; i++)
        if (counters->events[i] && cb_overflows_reopen(counters->events[i], cpu))
            show_to_programs(counters, i, bpf, cpu);
}

void cb_perf_counters_free(CbPerfCounters *counters)
{
    for (unsigned i = 0; counters && i < counters->list.n_events; i++)
        cb_overflows_free(counters->events[i]);
    g_free(counters);
}

static void describe_misses(const CbOverflows *event, const char *name, CbProfile *profile)
{
    cb_overflows_describe(event, profile);
    const uint64_t throttles = cb_overflows_throttles(event);
    cb_profile_health(profile)->losses[CB_LOSS_PERF_EVENTS] += throttles;
    if (throttles > 0)
        cb_profile_add_notef(
            profile,
            "The kernel paused %s for interrupting too often, so its counts are too small; "
            "the limit is in " CB_PERF_MAX_RATE_FILE ".",
            name);
}

void cb_perf_counters_describe(const CbPerfCounters *counters, CbProfile *profile)
{
    const CbCounterList *list = &counters->list;
    cb_counter_list_describe(list, counters->hz, "is in no region", profile);
    for (unsigned i = 0; i < list->n_events; i++)
        if (counters->events[i])
            describe_misses(counters->events[i], list->events[i].name, profile);
}

gboolean cb_perf_counters_find_missing(CbCounterList *list, GError **error)
{
    return cb_counter_list_find_missing(list, FALSE, error);
}
