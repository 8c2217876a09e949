#include "loader/attach/kernel.h"

#include "loader/attach/growth.h"
#include "loader/attach/machine.h"
#include "loader/base/error.h"
#include "loader/perf/counters.h"
#include "loader/perf/overflows.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "record.skel.h"

#define CPUS_PER_TEXT_BYTES 32
#define FLAG_TRIES 64

static void (*log_to)(const char *format, va_list arguments);

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (log_to && level != LIBBPF_DEBUG)
        log_to(format, arguments);
    return 0;
}

/* Threads on many CPUs fill the ring buffer with names faster than we empty it. */
static uint32_t text_bytes(void)
{
    const gulong parts = (gulong)sysconf(_SC_NPROCESSORS_ONLN) / CPUS_PER_TEXT_BYTES;
    return CB_TEXT_BYTES << (parts ? g_bit_storage(parts) : 0);
}

static void configure(CbKernel *kernel, const CbRecordOptions *options,
                      const struct cb_pool pools[CB_POOLS])
{
    struct record_bpf *bpf = kernel->skeleton;
    kernel->tables.control = &bpf->bss->control;
    const uint32_t threads = pools[CB_POOL_THREADS].limit;
    bpf_map__set_max_entries(bpf->maps.free_lists,
                             cb_pools_start(&kernel->tables, options, pools) / 2);
    bpf_map__set_max_entries(bpf->maps.announced, CB_ANNOUNCED_SIZE);
    bpf_map__set_max_entries(bpf->maps.member_of_pid, options->has_members ? CB_MAX_PIDS / 8 : 1);
    bpf_map__set_max_entries(bpf->maps.thread_of_tid, threads);
    bpf_map__set_max_entries(bpf->maps.process_of_pid, threads);
    bpf_map__set_max_entries(bpf->maps.events,
                             options->trace ? options->trace_buffer_mb << 20 : text_bytes());
    bpf->rodata->tracing = options->trace != NULL;
    bpf->rodata->every_thread = options->every_thread;
    bpf->rodata->groups = kernel->tables.groups;
    cb_perf_counters_configure(&options->counters, bpf);

    const gboolean exit_seen = cb_has(CB_FEATURE_EXIT_TRACEPOINT);
    const gboolean exec_seen = cb_has(CB_FEATURE_EXEC_TRACEPOINT);
    bpf->bss->control.exit_tracepoint_is_early = exit_seen;
    const gboolean fentry = !(exit_seen && exec_seen) && cb_has(CB_FEATURE_FENTRY);
    bpf_program__set_autoload(bpf->progs.before_exit, !exit_seen && fentry);

    bpf_program__set_autoload(bpf->progs.before_exec_fentry, !exec_seen && fentry);
    bpf_program__set_autoload(bpf->progs.before_system_call, !(exit_seen && exec_seen) && !fentry);

    const gboolean multi = cb_has(CB_FEATURE_UPROBE_MULTI);
    bpf_program__set_autoload(bpf->progs.on_nothing_multi, multi);
    if (multi) {
        bpf_program__set_expected_attach_type(bpf->progs.on_trap, CB_ATTACH_UPROBE_MULTI);
        bpf_program__set_expected_attach_type(bpf->progs.on_nothing_multi, CB_ATTACH_UPROBE_MULTI);
    }
}

static size_t bytes_of(const struct bpf_map *map)
{
    return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *share(const struct bpf_map *map)
{
    void *memory =
        mmap(NULL, bytes_of(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static gboolean share_maps(CbKernel *kernel, const CbRecordOptions *options)
{
    const struct record_bpf *bpf = kernel->skeleton;
    kernel->tables.control = &bpf->bss->control;
    kernel->thread_of_tid = bpf_map__fd(bpf->maps.thread_of_tid);
    kernel->process_of_pid = bpf_map__fd(bpf->maps.process_of_pid);
    kernel->left_out = bpf_map__fd(bpf->maps.left_out);
    kernel->events = bpf_map__fd(bpf->maps.events);
    return (kernel->tables.free_lists = share(bpf->maps.free_lists)) &&
           (!options->has_members || (kernel->member_of_pid = share(bpf->maps.member_of_pid))) &&
           cb_growth_start(kernel->growth);
}

/* The software event, since only x86 has a tracepoint for page faults. */
static gboolean hook_faults(CbKernel *kernel)
{
    CbPerfEvent event;
    cb_perf_event_parse("page-faults", &event, NULL);
    event.attr.sample_period = 1;
    kernel->faults = cb_overflows_new(&event, kernel->skeleton->progs.on_fault, 0);
    return kernel->faults != NULL;
}

static gboolean hook_leaving(CbKernel *kernel, const char *tracepoint)
{
    struct bpf_link *link =
        bpf_program__attach_raw_tracepoint(kernel->skeleton->progs.before_leaving, tracepoint);
    if (link)
        g_ptr_array_add(kernel->links, link);
    return link != NULL;
}

static void destroy_link(gpointer link)
{
    bpf_link__destroy(link);
}

static gboolean fail_to(const char *action, GError **error)
{
    const int cause = errno;
    char reason[128];
    libbpf_strerror(cause, reason, sizeof reason); /* it has codes of its own */
    cb_fail(error, "cannot %s: %s; %s", action, reason,
            cause == EMFILE ? "raise the limit of open files (ulimit -n)"
            : cause == ENOMEM
                ? "lower --max-paths or --max-threads, or raise the memory limit"
                : "`cali-bpf doctor` shows what this kernel allows, and --verbose its reason");
    if (cause != EMFILE && cause != ENFILE && cause != ENOMEM) /* or the trials would fail too */
        cb_blame_features(error);
    return FALSE;
}

/* Finds the thread flag that forbids reading the cycle counter (bpf/no_counter.h). Its number
 * differs between kernels, so we set it on ourselves, with signals blocked: a handler may read the
 * clock. Others come and go by themselves, such as that for SVE, so we try until one is left. */
static void find_no_counter_flag(CbKernel *kernel)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    uint64_t flags = UINT64_MAX;
    for (int i = 0; i < FLAG_TRIES && flags & (flags - 1); i++) {
        cb_kernel_ktime_ns(kernel);
        flags &= ~kernel->tables.control->asker_flags;
        const gboolean forbidden = prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0;
        cb_kernel_ktime_ns(kernel);
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
        flags &= forbidden ? kernel->tables.control->asker_flags : 0;
    }
    kernel->tables.control->no_counter_flag = flags;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static gboolean start(CbKernel *kernel, const CbRecordOptions *options,
                      CbConfigureFunc configure_more, GError **error)
{
    struct record_bpf *bpf = kernel->skeleton = record_bpf__open();
    if (!bpf)
        return fail_to("open the BPF programs", error);
    struct cb_pool pools[CB_POOLS];
    if (!cb_pools_plan(&kernel->tables, options, pools, error))
        return FALSE;
    cb_growth_plan(options, pools);
    configure(kernel, options, pools);
    configure_more(options, bpf);
    if (!(kernel->growth = cb_growth_new(&kernel->tables, bpf, options->trace != NULL)))
        return fail_to("create the kernel's tables", error);
    if (record_bpf__load(bpf))
        return fail_to("load the BPF programs", error);
    if (!share_maps(kernel, options))
        return fail_to("map the kernel's tables", error);

    const gboolean multi = cb_has(CB_FEATURE_UPROBE_MULTI);
    kernel->trap.perf_program = bpf_program__fd(bpf->progs.on_trap);
    kernel->trap.multi_program = multi ? kernel->trap.perf_program : -1;
    kernel->hold.perf_program = bpf_program__fd(bpf->progs.on_nothing);
    kernel->hold.multi_program = multi ? bpf_program__fd(bpf->progs.on_nothing_multi) : -1;

    kernel->tables.control->scope = options->all      ? CB_SCOPE_ALL
                                    : options->cgroup ? CB_SCOPE_CGROUP
                                                      : CB_SCOPE_PIDS;
    kernel->tables.control->follow_children = !options->no_children;
    kernel->tables.control->stop_ns = INT64_MAX;
    if (!cb_kernel_ktime_ns(kernel) || !kernel->tables.control->pid_namespace)
        return fail_to("run a BPF program", error);
    find_no_counter_flag(kernel);
    /* A tracepoint runs its programs in the order of attaching, and on_exit must come second. */
    if (!hook_leaving(kernel, "signal_deliver") ||
        (cb_has(CB_FEATURE_EXIT_TRACEPOINT) && !hook_leaving(kernel, "sched_process_exit")) ||
        (cb_has(CB_FEATURE_EXEC_TRACEPOINT) && !hook_leaving(kernel, "sched_prepare_exec")) ||
        record_bpf__attach(bpf) || !hook_faults(kernel) ||
        !(kernel->counters = cb_perf_counters_attach(&options->counters, bpf)))
        return fail_to("attach the BPF programs", error);
    return TRUE;
}

static uint64_t ktime_ns(const CbTables *tables)
{
    return cb_kernel_ktime_ns((const CbKernel *)tables);
}

/* For the loader's own fold, as it adopts and finishes threads. */
static void grow(CbTables *tables)
{
    cb_growth_grow(((CbKernel *)tables)->growth);
}

CbKernel *cb_kernel_load(const CbRecordOptions *options, CbConfigureFunc configure_more,
                         GError **error)
{
    log_to = options->log;
    libbpf_set_print(log_libbpf);
    CbKernel *kernel = g_new0(CbKernel, 1);
    kernel->tables.ktime_ns = ktime_ns;
    kernel->tables.grow = grow;
    kernel->links = g_ptr_array_new_with_free_func(destroy_link);
    if (start(kernel, options, configure_more, error))
        return kernel;
    cb_kernel_free(kernel);
    return NULL;
}

void cb_kernel_free(CbKernel *kernel)
{
    if (!kernel)
        return;
    cb_perf_counters_free(kernel->counters);
    cb_overflows_free(kernel->faults);
    g_ptr_array_unref(kernel->links);
    cb_growth_free(kernel->growth);
    cb_pools_clear(&kernel->tables);
    if (kernel->tables.free_lists)
        munmap(kernel->tables.free_lists, bytes_of(kernel->skeleton->maps.free_lists));
    if (kernel->member_of_pid)
        munmap(kernel->member_of_pid, CB_MAX_PIDS);
    record_bpf__destroy(kernel->skeleton);
    g_free(kernel);
}

uint64_t cb_kernel_ktime_ns(const CbKernel *kernel)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (bpf_prog_test_run_opts(bpf_program__fd(kernel->skeleton->progs.ask_kernel), &run))
        return 0;
    return kernel->skeleton->bss->asked_ktime_ns;
}

/* How often the kernel skipped one of our programs because it was already running on that CPU. */
static uint64_t skipped_events(const CbKernel *kernel)
{
    uint64_t skipped = 0;
    struct bpf_program *program;
    bpf_object__for_each_program(program, kernel->skeleton->obj)
    {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        /* A skipped timer is a sample less, not a loss. */
        if (program != kernel->skeleton->progs.on_timer && bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
            skipped += info.recursion_misses;
    }
    return skipped;
}

void cb_kernel_describe(const CbKernel *kernel, CbProfile *profile)
{
    cb_overflows_describe(kernel->faults, profile);
    cb_perf_counters_describe(kernel->counters, profile);
    cb_growth_describe(kernel->growth, profile);
    cb_profile_health(profile)->losses[CB_LOSS_KERNEL_EVENTS] += skipped_events(kernel);
}

gboolean cb_kernel_is_followed(const CbKernel *kernel, pid_t pid)
{
    const struct cb_control *control = kernel->tables.control;
    return pid > 0 && pid < CB_MAX_PIDS && control->followed[pid / 64] >> pid % 64 & 1 &&
           !control->members[cb_kernel_member_of(kernel, pid)].stopped;
}

void cb_kernel_follow(CbKernel *kernel, pid_t pid)
{
    __atomic_or_fetch(&kernel->tables.control->followed[pid % CB_MAX_PIDS / 64], 1ULL << pid % 64,
                      __ATOMIC_SEQ_CST);
}
