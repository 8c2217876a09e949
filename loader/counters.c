#include "loader/counters.h"

#include "bpf/shared.h"
#include "loader/syscalls.h"
#include "tools/profile/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record.skel.h"

/* A prime, so that it keeps step with no timer of the program's. */
#define SAMPLES_A_SECOND 997

static char *names_of(const CbCounterList *list, unsigned sources, const char *between)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (unsigned i = 0; i < list->n_events; i++)
        if (sources >> cb_counter_source(list, i) & 1)
            g_strv_builder_add(names, list->events[i].name);
    g_auto(GStrv) words = g_strv_builder_end(names);
    return *words ? g_strjoinv(between, words) : NULL;
}

gboolean cb_counters_survey(CbCounterList *list, GError **error)
{
    gboolean any = !list->n_events || list->syscalls || list->io || list->memory;
    for (unsigned i = 0; i < list->n_events; i++) {
        list->missing[i] = !cb_perf_event_exists(&list->events[i]);
        any |= !list->missing[i];
    }
    g_autofree char *missing = names_of(list, 1U << CB_SOURCE_NONE, ", ");
    return any || cb_fail(error,
                          "this machine has no counter for %s; many virtual machines have none in "
                          "hardware, but software events such as task-clock and page-faults work",
                          missing);
}

void cb_counters_configure(const CbCounterList *list, struct record_bpf *bpf)
{
    const uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();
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
    bpf_program__set_autoload(bpf->progs.on_call, list->syscalls || list->io);
    bpf_program__set_autoload(bpf->progs.on_return, list->syscalls || list->io);

    bpf->rodata->measures_memory = list->memory;
    bpf_program__set_autoload(bpf->progs.on_resident, list->memory);
}

/* One for each CPU, not for each thread: a thread may start at any time, and in any number. */
static gboolean hook(const CbCounterList *list, unsigned counter, struct record_bpf *bpf,
                     GPtrArray *links)
{
    struct perf_event_attr event = list->events[counter].attr;
    event.disabled = 1;
    event.freq = cb_counter_source(list, counter) == CB_SOURCE_METER;
    event.sample_period = event.freq ? SAMPLES_A_SECOND : 1;
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = counter);
    for (uint32_t cpu = 0; cpu < bpf->rodata->cpus; cpu++) {
        const int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 && (errno == ENODEV || errno == ENOENT))
            continue; /* offline, or a core of another kind */
        const uint32_t slot = counter * bpf->rodata->cpus + cpu;
        struct bpf_link *link =
            fd < 0 || bpf_map_update_elem(bpf_map__fd(bpf->maps.perf_counters), &slot, &fd, BPF_ANY)
                ? NULL
                : bpf_program__attach_perf_event_opts(bpf->progs.on_count, fd, &options);
        if (!link) {
            const int cause = errno;
            close(fd);
            errno = cause;
            return FALSE;
        }
        g_ptr_array_add(links, link);
    }
    return TRUE;
}

gboolean cb_counters_attach(const CbCounterList *list, struct record_bpf *bpf, GPtrArray *links)
{
    for (unsigned i = 0; i < list->n_events; i++)
        if (cb_counter_source(list, i) >= CB_SOURCE_EACH && !hook(list, i, bpf, links))
            return FALSE;
    return TRUE;
}

static gboolean is_in_any_row(const CbProfile *profile, const char *tally)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    uint64_t value;
    for (guint i = 0; i < rows->len; i++)
        if (cb_tallies_get(&((const CbRow *)rows->pdata[i])->metrics.tallies, tally, &value))
            return TRUE;
    return FALSE;
}

G_GNUC_PRINTF(2, 3) static void add_note(CbProfile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cb_profile_add_note(profile, note);
}

void cb_counters_describe(const CbCounterList *list, CbProfile *profile)
{
    if (cb_counter_list_is_empty(list))
        return;
    g_autofree char *events = names_of(list, ~(1U << CB_SOURCE_NONE), " ");
    g_autofree char *all = g_strconcat(events ? events : "", list->syscalls ? " syscalls" : "",
                                       list->io ? " io" : "", list->memory ? " memory" : "", NULL);
    g_autofree char *missing = names_of(list, 1U << CB_SOURCE_NONE, " ");
    g_autofree char *metered = names_of(list, 1U << CB_SOURCE_METER, ", ");
    cb_profile_set_text(profile, "counters", g_strchug(all));
    cb_profile_set_text(profile, "counters_missing", missing);
    if (metered)
        add_note(profile,
                 "For %s the totals are counted, and are shared out among the regions by about "
                 "1,000 samples a second. What came after a thread's last sample is in no region.",
                 metered);
    for (unsigned i = 0; i < list->n_events; i++) {
        g_autofree char *tally = g_strconcat(CB_TALLY_COUNTER, list->events[i].name, NULL);
        if (cb_counter_source(list, i) == CB_SOURCE_METER && !is_in_any_row(profile, tally))
            add_note(profile,
                     "%s counted nothing: the event did not come, or other users of the "
                     "processor's counters left no room for it.",
                     list->events[i].name);
    }
    if (list->memory && !is_in_any_row(profile, CB_TALLY_MAX_RSS))
        add_note(profile,
                 "Resident memory was not measured: no thread faulted, slept or ran long.");
}
