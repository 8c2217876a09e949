#include "loader/attach/features.h"

#include "loader/attach/trials.h"
#include "loader/attach/uprobe.h"
#include "loader/base/perf_events.h"
#include "loader/base/procfs.h"
#include "loader/base/target.h"
#include "loader/tables/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/btf.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static const CbProgramKind uprobe = {.type = BPF_PROG_TYPE_KPROBE};
static const CbProgramKind sleepable = {.type = BPF_PROG_TYPE_KPROBE, .flags = BPF_F_SLEEPABLE};
static const CbProgramKind perf_event = {.type = BPF_PROG_TYPE_PERF_EVENT};
static const CbProgramKind raw_tracepoint = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT};

gboolean cb_feature_is_unwanted(CbFeature feature)
{
    const char *list = g_getenv("CALI_BPF_WITHOUT");
    g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
    return g_strv_contains((const char *const *)names, cb_features[feature].name);
}

/* If there is no such target, no program of this kind loads. */
static CbProgramKind tracing(const char *target, enum bpf_attach_type how)
{
    const int id = libbpf_find_vmlinux_btf_id(target, how);
    return (CbProgramKind){BPF_PROG_TYPE_TRACING, (int)how, MAX(id, 0), 0};
}

/* ---- Access ---- */

/* With errno set. The usual advice is to get privilege, which is wrong for those who have it. */
static gboolean explain_refusal(GString *without, const char *call)
{
    const int cause = errno;
    g_autofree char *text = cb_proc_field(getpid(), "CapEff");
    const gboolean is_admin = text && g_ascii_strtoull(text, NULL, 16) >> CAP_SYS_ADMIN & 1;
    if (is_admin || (cause != EPERM && cause != EACCES))
        g_string_printf(without, "%s fails (%s); %s", call, g_strerror(cause),
                        cause == EMFILE ? "raise the limit of open files (ulimit -n)"
                                        : "the kernel lacks it, or a container, a seccomp filter "
                                          "or a security module forbids it");
    return FALSE;
}

static void call_bpf(void)
{
    syscall(SYS_bpf, BPF_PROG_LOAD, NULL, 0);
}

#define FATAL(call) "a seccomp filter kills whoever calls " call "; have it allow that"

static gboolean try_bpf(GString *without)
{
    if (cb_seccomp_filters(FALSE) && !cb_seccomp_survives(call_bpf)) {
        g_string_assign(without, FATAL("bpf()"));
        return FALSE;
    }
    return cb_trial_worked(cb_trial_load_empty(uprobe)) || explain_refusal(without, "bpf()");
}

/* Containers hide a file by mounting an empty one over it. */
static gboolean try_btf(GString *without G_GNUC_UNUSED)
{
    const int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    uint16_t magic = 0;
    const gboolean is_btf = fd >= 0 && read(fd, &magic, sizeof magic) > 0 && magic == BTF_MAGIC;
    return cb_trial_worked(fd) && is_btf;
}

static int open_event(uint64_t read_format)
{
    const struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof event,
                                          .config = PERF_COUNT_SW_PAGE_FAULTS,
                                          .read_format = read_format,
                                          .disabled = 1};
    return cb_perf_event_open(&event, sched_getcpu());
}

static gboolean try_perf_events(GString *without)
{
    if (cb_perf_try(FALSE) == CB_PERF_FILTERED) {
        g_string_assign(without, FATAL("perf_event_open()"));
        return FALSE;
    }
    return cb_trial_worked(open_event(0)) || explain_refusal(without, "perf_event_open()");
}

static gboolean link_fails_with(int program, pid_t pid, int cause)
{
    const CbUprobeList one = {&(uint64_t){0}, &(uint64_t){0}, NULL, 1};
    return !cb_trial_worked(cb_uprobe_multi_link(program, "/", &one, pid)) && errno == cause;
}

/* A kernel that knows such links gets as far as finding that this is no regular file. The first
 * ones took a pid for that one thread; the mend for that also made them refuse a negative one. */
static gboolean try_uprobe_multi(GString *lacks G_GNUC_UNUSED)
{
    const int program = cb_trial_load_empty(
        (CbProgramKind){BPF_PROG_TYPE_KPROBE, .attach_type = CB_ATTACH_UPROBE_MULTI});
    const gboolean known =
        program >= 0 && link_fails_with(program, 0, EBADF) && link_fails_with(program, -1, EINVAL);
    return cb_trial_worked(program) && known;
}

static gboolean try_uprobes(GString *without)
{
    if ((!cb_feature_is_unwanted(CB_FEATURE_UPROBE_MULTI) && try_uprobe_multi(NULL)) ||
        cb_uprobe_try_perf_event())
        return TRUE;
    if (errno == EPERM || errno == EACCES)
        g_string_assign(without, "there is no privilege to place uprobes; run with sudo, or add "
                                 "CAP_SYS_ADMIN");
    return FALSE;
}

/* ---- What every recording needs ---- */

static gboolean try_sleepable_uprobes(GString *lacks)
{
    return cb_trial_worked(cb_trial_load_empty(sleepable)) &&
           cb_trial_helpers(lacks, sleepable,
                            CB_HELPERS(CB_HELPER(copy_from_user), CB_HELPER(copy_from_user_task)));
}

static gboolean try_programs(GString *lacks)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);
    const int raw = cb_trial_load_empty(raw_tracepoint);
    if (cb_trial_note(lacks, raw >= 0, "raw_tp programs"))
        cb_trial_note(lacks, bpf_prog_test_run_opts(raw, &run) == 0, "BPF_PROG_TEST_RUN");
    cb_trial_worked(raw);
    cb_trial_note(lacks, cb_trial_worked(cb_trial_load_empty(perf_event)), "perf_event programs");
    cb_trial_note(lacks,
                  cb_trial_worked(cb_trial_load_empty(tracing("sched_switch", BPF_TRACE_RAW_TP))),
                  "tp_btf programs");
    return !lacks->len;
}

/* Gives the map. Before a kernel lets a sleepable program use one, it looks at its type. */
static int try_map(GString *lacks, const char *name, enum bpf_map_type type, uint32_t flags,
                   int inner, CbProgramKind user)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags, .inner_map_fd = inner);
    const uint32_t size = type == BPF_MAP_TYPE_RINGBUF ? 0 : 4;
    const int map = bpf_map_create(type, NULL, size, size, size ? 1 : getpagesize(), &options);
    const struct bpf_insn code[] = {CB_SET_WIDE(1, BPF_PSEUDO_MAP_FD, (uint32_t)map),
                                    CB_RETURN_ZERO};
    cb_trial_note(lacks, map >= 0 && cb_trial_worked(cb_trial_load(user, code, G_N_ELEMENTS(code))),
                  name);
    return map;
}

static gboolean try_maps(GString *lacks)
{
    const CbProgramKind trap = cb_trial_worked(cb_trial_load_empty(sleepable)) ? sleepable : uprobe;
    const int chunk =
        try_map(lacks, "mmapable arrays", BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, 0, trap);
    cb_trial_worked(try_map(lacks, "arrays of maps", BPF_MAP_TYPE_ARRAY_OF_MAPS, 0, chunk, trap));
    cb_trial_worked(chunk);
    cb_trial_worked(try_map(lacks, "hash maps", BPF_MAP_TYPE_HASH, 0, 0, trap));
    cb_trial_worked(try_map(lacks, "ring buffers", BPF_MAP_TYPE_RINGBUF, 0, 0, trap));
    cb_trial_worked(try_map(lacks, "per-CPU arrays", BPF_MAP_TYPE_PERCPU_ARRAY, 0, 0, uprobe));
    cb_trial_worked(
        try_map(lacks, "perf event arrays", BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, 0, uprobe));
    return !lacks->len;
}

/* Those of options are here too if a program that is always loaded has the call, since older
 * verifiers check every global function, reached or not. Tracing programs share one set. */
static gboolean try_helpers(GString *lacks)
{
    return cb_trial_helpers(
        lacks, uprobe,
        CB_HELPERS(CB_HELPER(map_lookup_elem), CB_HELPER(map_update_elem),
                   CB_HELPER(map_delete_elem), CB_HELPER(ktime_get_ns),
                   CB_HELPER(get_smp_processor_id), CB_HELPER(get_current_comm),
                   CB_HELPER(get_current_task_btf), CB_HELPER(get_current_ancestor_cgroup_id),
                   CB_HELPER(task_pt_regs), CB_HELPER(perf_event_read), CB_HELPER(probe_read_user),
                   CB_HELPER(probe_read_kernel), CB_HELPER(probe_read_kernel_str),
                   CB_HELPER(ringbuf_output), CB_HELPER(ringbuf_reserve), CB_HELPER(ringbuf_submit),
                   CB_HELPER(ringbuf_discard), CB_HELPER(ringbuf_query)));
}

static gboolean try_loop(GString *lacks)
{
    return cb_trial_helpers(lacks, uprobe, CB_HELPERS(CB_HELPER(loop)));
}

#define ON_STACK(operation) CB_INSTRUCTION(BPF_STX | BPF_ATOMIC | BPF_DW, 10, 1, -8, operation)

static gboolean try_atomics(GString *lacks G_GNUC_UNUSED)
{
    const struct bpf_insn code[] = {
        CB_INSTRUCTION(BPF_ST | BPF_MEM | BPF_DW, 10, 0, -8, 0),
        CB_SET(0, 0),
        CB_SET(1, 0),
        ON_STACK(BPF_ADD | BPF_FETCH),
        ON_STACK(BPF_AND | BPF_FETCH),
        ON_STACK(BPF_OR | BPF_FETCH),
        ON_STACK(BPF_XCHG),
        ON_STACK(BPF_CMPXCHG),
        CB_RETURN_ZERO,
    };
    return cb_trial_worked(cb_trial_load(uprobe, code, G_N_ELEMENTS(code)));
}

/* A kernel that has links to perf events gets as far as finding that there is no such event. */
static gboolean try_cookies(GString *lacks)
{
    const int program = cb_trial_load_empty(perf_event);
    const gboolean links = program >= 0 &&
                           !cb_trial_worked(bpf_link_create(program, -1, BPF_PERF_EVENT, NULL)) &&
                           errno == EBADF;
    cb_trial_worked(program);
    cb_trial_note(lacks, links, "BPF links to perf events");
    return cb_trial_helpers(lacks, perf_event, CB_HELPERS(CB_HELPER(get_attach_cookie))) && links;
}

static gboolean try_tracepoints(GString *lacks)
{
    return cb_trial_tracepoints(lacks, "sched_switch sched_process_fork sched_process_exec "
                                       "sched_process_exit signal_deliver hrtimer_expire_exit "
                                       "cpuhp_exit");
}

/* For a while prev_state came second, and a backport may have it there. */
static gboolean try_switch_state(GString *lacks G_GNUC_UNUSED)
{
    return cb_trial_tracepoint_takes("sched_switch", "ippi");
}

/* Without task_struct.sched_info.run_delay there is only no run-queue time. */
static gboolean try_fields(GString *lacks)
{
    return cb_trial_fields(
        lacks, "task_struct.pid task_struct.tgid task_struct.flags task_struct.in_execve "
               "task_struct.utime task_struct.stime task_struct.start_time "
               "task_struct.mm task_struct.real_parent "
               "task_struct.group_leader task_struct.thread_pid task_struct.signal "
               "task_struct.thread_info.flags task_struct.utask uprobe_task.active_uprobe "
               "pid.level pid.numbers.nr pid.numbers.ns signal_struct.group_exit_code "
               "signal_struct.live.counter signal_struct.flags mm_struct.exe_file "
               "mm_struct.arg_start mm_struct.arg_end file.f_path.dentry file.f_inode inode.i_ino "
               "dentry.d_name.name");
}

static gboolean try_lost_records(GString *lacks G_GNUC_UNUSED)
{
    return cb_trial_worked(open_event(PERF_FORMAT_LOST));
}

static gboolean try_pidfd(GString *lacks G_GNUC_UNUSED)
{
    return cb_trial_worked((int)syscall(SYS_pidfd_open, getpid(), 0));
}

/* ---- What options need ---- */

#ifdef __x86_64__
#define THREAD_POINTER "task_struct.thread.fsbase"
#define COMPAT_FLAGS "task_struct.thread_info.status"
#else
#define THREAD_POINTER "task_struct.thread.uw.tp_value"
#define COMPAT_FLAGS "task_struct.thread_info.flags"
#endif

static gboolean try_stacks(GString *lacks)
{
    cb_trial_helpers(lacks, perf_event, CB_HELPERS(CB_HELPER(get_stack)));
    cb_trial_fields(
        lacks, "mm_struct.start_code mm_struct.start_stack mm_struct.mmap_base " THREAD_POINTER);
    return !lacks->len;
}

static gboolean try_task_iterator(GString *lacks)
{
    const CbProgramKind iterator = tracing("task", BPF_TRACE_ITER);
    return cb_trial_worked(cb_trial_load_empty(iterator)) &&
           cb_trial_helpers(lacks, iterator,
                            CB_HELPERS(CB_HELPER(get_task_stack), CB_HELPER(seq_write)));
}

static gboolean try_counter_values(GString *lacks)
{
    return cb_trial_helpers(lacks, perf_event, CB_HELPERS(CB_HELPER(perf_prog_read_value)));
}

static gboolean try_syscall_hooks(GString *lacks)
{
    cb_trial_tracepoints(lacks, "sys_enter sys_exit");
    cb_trial_fields(lacks, COMPAT_FLAGS);
    return !lacks->len;
}

/* Both layouts have this path. With neither, the programs would load and measure nothing. */
static gboolean try_resident_size(GString *lacks)
{
    cb_trial_tracepoints(lacks, "rss_stat");
    cb_trial_fields(lacks, "mm_struct.rss_stat.count");
    return !lacks->len;
}

static gboolean try_function_probes(GString *lacks)
{
    cb_trial_worked(try_map(lacks, "BPF_F_NO_PREALLOC in sleepable programs", BPF_MAP_TYPE_HASH,
                            BPF_F_NO_PREALLOC, 0, sleepable));
    cb_trial_helpers(lacks, uprobe, CB_HELPERS(CB_HELPER(probe_read_user_str)));
    cb_trial_fields(lacks, "mm_struct.uprobes_state.xol_area task_struct.sas_ss_sp "
                           "task_struct.sas_ss_size");
    return !lacks->len;
}

/* ---- What we can do without ---- */

static gpointer do_nothing(gpointer unused)
{
    return unused;
}

/* Into register 1, from the address in register 3; 0 if that fails. */
#define READ_WORD(helper)                                                                          \
    CB_INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, 1, 10, 0, 0),                                      \
        CB_INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_K, 1, 0, 0, -8), CB_SET(2, 8),                    \
        CB_CALL_HELPER(helper), CB_INSTRUCTION(BPF_LDX | BPF_MEM | BPF_DW, 1, 10, -8, 0)

/* Has a thread of ours exit, and checks whether the tracepoint could still read our memory. The
 * thread must also still have its mm: some kernels read through the page tables that it has left.
 */
static gboolean try_exit_tracepoint(GString *lacks G_GNUC_UNUSED)
{
    const uint64_t secret = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    const int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 8, 1, NULL);
    const struct bpf_insn code[] = {
        CB_INSTRUCTION(BPF_LDX | BPF_MEM | BPF_DW, 3, 1, 0, 0),
        CB_INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_K, 3, 0, 0,
                       cb_trial_field_offset("task_struct.mm")),
        READ_WORD(BPF_FUNC_probe_read_kernel),
        CB_INSTRUCTION(BPF_JMP | BPF_JNE | BPF_K, 1, 0, 2, 0),
        CB_RETURN_ZERO,
        CB_SET_WIDE(3, 0, (uint64_t)&secret),
        READ_WORD(BPF_FUNC_probe_read_user),
        CB_SET_WIDE(2, 0, secret),
        CB_INSTRUCTION(BPF_JMP | BPF_JNE | BPF_X, 1, 2, 3, 0),
        CB_SET_WIDE(3, BPF_PSEUDO_MAP_VALUE, (uint32_t)map),
        CB_INSTRUCTION(BPF_STX | BPF_MEM | BPF_DW, 3, 1, 0, 0),
        CB_RETURN_ZERO,
    };
    const int program = cb_trial_load(raw_tracepoint, code, G_N_ELEMENTS(code));
    const int link = bpf_raw_tracepoint_open("sched_process_exit", program);
    const uint32_t key = 0;
    uint64_t found = 0;
    g_thread_join(g_thread_new("probe", do_nothing, NULL));
    bpf_map_lookup_elem(map, &key, &found);
    cb_trial_worked(link);
    cb_trial_worked(program);
    cb_trial_worked(map);
    return found == secret;
}

static gboolean try_exec_tracepoint(GString *lacks G_GNUC_UNUSED)
{
    /* Not attached: so soon after the last test, that would wait out a grace period. */
    return cb_trial_worked(cb_trial_load_empty(tracing("sched_prepare_exec", BPF_TRACE_RAW_TP)));
}

static gboolean try_fentry(GString *lacks G_GNUC_UNUSED)
{
    const int program = cb_trial_load_empty(tracing("do_exit", BPF_TRACE_FENTRY));
    const gboolean attached =
        program >= 0 && cb_trial_worked(bpf_raw_tracepoint_open(NULL, program));
    return cb_trial_worked(program) && attached;
}

static gboolean try_map_files(GString *lacks G_GNUC_UNUSED)
{
    g_autoptr(CbTarget) self = cb_target_open(getpid());
    if (!self || !self->mappings->len)
        return FALSE;
    const CbMapping *first = &g_array_index(self->mappings, CbMapping, 0);
    g_autofree char *path =
        g_strdup_printf("/proc/self/map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
    return cb_trial_worked(open(path, O_PATH | O_CLOEXEC));
}

static gboolean try_cycle_counter(GString *lacks G_GNUC_UNUSED)
{
    return cb_clock_has_counter();
}

#define BPF CB_GIVEN(BPF)
#define BTF CB_GIVEN(BTF)
#define PERF CB_GIVEN(PERF_EVENTS)

// clang-format off
const CbFeatureInfo cb_features[CB_N_FEATURES] = {
    [CB_FEATURE_BPF] = {"bpf", CB_ACCESS, 0, try_bpf, "loading BPF programs",
        "there is no privilege to load BPF programs; run with sudo, or with CAP_BPF, CAP_PERFMON "
        "and CAP_SYS_PTRACE"},
    [CB_FEATURE_BTF] = {"btf", CB_ACCESS, 0, try_btf, "the kernel's type information",
        "this kernel has no BTF (/sys/kernel/btf/vmlinux); mount /sys, or boot a kernel built with "
        "CONFIG_DEBUG_INFO_BTF=y"},
    [CB_FEATURE_PERF_EVENTS] = {"perf-events", CB_ACCESS, 0, try_perf_events,
        "page faults, and noticing new programs",
        "there is no privilege to open perf events; run with sudo, or with CAP_PERFMON and "
        "kernel.perf_event_paranoid at 2 or less"},
    [CB_FEATURE_UPROBES] = {"uprobes", CB_ACCESS, BPF | PERF, try_uprobes, "reaching the marks",
        "this kernel has no uprobes; mount /sys, or boot a kernel built with "
        "CONFIG_UPROBE_EVENTS=y"},

    [CB_FEATURE_SLEEPABLE_UPROBES] = {"sleepable-uprobes", CB_REQUIRED, BPF, try_sleepable_uprobes,
        "reading marks without loss", "BPF_F_SLEEPABLE for uprobe programs"},
    [CB_FEATURE_PROGRAMS] = {"bpf-programs", CB_LOAD_PROVES, BPF | BTF, try_programs,
        "hooks on tracepoints and perf events", "raw_tp, tp_btf and perf_event programs"},
    [CB_FEATURE_MAPS] = {"bpf-maps", CB_LOAD_PROVES, BPF, try_maps,
        "the tables of call paths", "ring buffers, mmapable arrays and arrays of maps"},
    [CB_FEATURE_HELPERS] = {"bpf-helpers", CB_LOAD_PROVES, BPF, try_helpers,
        "reading tasks and their memory", "the helpers of tracing programs"},
    [CB_FEATURE_LOOP] = {"bpf-loop", CB_LOAD_PROVES, BPF, try_loop,
        "many marks in one trap", "bpf_loop"},
    [CB_FEATURE_ATOMICS] = {"bpf-atomics", CB_LOAD_PROVES, BPF, try_atomics,
        "tables that threads share", "atomic fetch and exchange instructions"},
    [CB_FEATURE_COOKIES] = {"bpf-cookies", CB_LOAD_PROVES, BPF, try_cookies,
        "telling events and probes apart", "BPF cookies"},
    [CB_FEATURE_TRACEPOINTS] = {"tracepoints", CB_LOAD_PROVES, BTF, try_tracepoints,
        "switches, ticks, signals, forks and exits", "the scheduler's tracepoints"},
    [CB_FEATURE_SWITCH_STATE] = {"switch-state", CB_LOAD_PROVES, BTF, try_switch_state,
        "telling sleep from preemption", "prev_state as the fourth argument of sched_switch"},
    [CB_FEATURE_FIELDS] = {"kernel-fields", CB_LOAD_PROVES, BTF, try_fields,
        "what the programs read of a task", "the fields of task_struct"},
    [CB_FEATURE_LOST_RECORDS] = {"lost-records", CB_REQUIRED, PERF, try_lost_records,
        "knowing that no new program was missed", "PERF_FORMAT_LOST"},
    [CB_FEATURE_PIDFD] = {"pidfd", CB_REQUIRED, 0, try_pidfd,
        "noticing the end of a process", "pidfd_open"},

    [CB_FEATURE_STACKS] = {"stacks", CB_FOR_OPTIONS, BPF | BTF, try_stacks,
        "--sample and --off-cpu", "bpf_get_stack"},
    [CB_FEATURE_TASK_ITERATOR] = {"task-iterator", CB_FOR_OPTIONS, BPF | BTF, try_task_iterator,
        "--off-cpu", "BPF task iterators"},
    [CB_FEATURE_COUNTER_VALUES] = {"counter-values", CB_FOR_OPTIONS, BPF, try_counter_values,
        "--counters with perf's events", "bpf_perf_prog_read_value"},
    [CB_FEATURE_SYSCALL_HOOKS] = {"syscall-hooks", CB_FOR_OPTIONS, BTF, try_syscall_hooks,
        "--counters syscalls and io", "the tracepoints sys_enter and sys_exit"},
    [CB_FEATURE_RESIDENT_SIZE] = {"resident-size", CB_FOR_OPTIONS, BTF, try_resident_size,
        "--counters memory", "the tracepoint rss_stat"},
    [CB_FEATURE_FUNCTION_PROBES] = {"function-probes", CB_FOR_OPTIONS, BPF | BTF, try_function_probes,
        "--func and --usdt", "BPF_F_NO_PREALLOC in sleepable programs"},

    [CB_FEATURE_UPROBE_MULTI] = {"uprobe-multi", CB_OPTIONAL, BPF, try_uprobe_multi,
        "quick attaching and detaching",
        "probes are perf events: each takes about 0.1 s to detach, and may need CAP_SYS_ADMIN"},
    [CB_FEATURE_CYCLE_COUNTER] = {"cycle-counter", CB_OPTIONAL, 0, try_cycle_counter,
        "marks that share a trap",
        "every mark traps and is timed by the kernel, and part of each trap stays in the regions"},
    [CB_FEATURE_EXIT_TRACEPOINT] = {"exit-tracepoint", CB_OPTIONAL, BPF | BTF, try_exit_tracepoint,
        "the last marks before an exit", "fentry is used for that"},
    [CB_FEATURE_EXEC_TRACEPOINT] = {"exec-tracepoint", CB_OPTIONAL, BPF | BTF, try_exec_tracepoint,
        "the last marks before an exec", "fentry is used for that"},
    [CB_FEATURE_FENTRY] = {"fentry", CB_OPTIONAL, BPF | BTF, try_fentry,
        "standing in for those two",
        "if one of them is missing too, every system call is hooked while recording"},
    [CB_FEATURE_MAP_FILES] = {"map-files", CB_OPTIONAL, 0, try_map_files,
        "libraries that have been deleted",
        "they are not found; that needs CAP_CHECKPOINT_RESTORE"},
};
// clang-format on
