#include "loader/attach/machine.h"

#include "loader/attach/uprobe.h"
#include "loader/base/error.h"
#include "loader/base/perf_events.h"
#include "loader/base/target.h"
#include "loader/tables/clock.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#define INSTRUCTION(opcode, to, from, offset, value)                                               \
    ((struct bpf_insn){(opcode), (to), (from), (offset), (int32_t)(value)})
#define SET(to, value) INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value)
#define SET_WIDE(to, kind, value)                                                                  \
    INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, to, kind, 0, value),                                    \
        INSTRUCTION(0, 0, 0, 0, (uint64_t)(value) >> 32)
#define RETURN_ZERO SET(0, 0), INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

/* Whether there was a descriptor to close. */
static gboolean worked(int fd)
{
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static int load_empty(enum bpf_prog_type type, int attach_type, int btf_id, uint32_t flags)
{
    const struct bpf_insn code[] = {RETURN_ZERO};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .attach_btf_id = btf_id, .prog_flags = flags);
    return bpf_prog_load(type, NULL, "Dual MIT/GPL", code, G_N_ELEMENTS(code), &options);
}

static gboolean try_bpf(void)
{
    return worked(load_empty(BPF_PROG_TYPE_KPROBE, 0, 0, 0));
}

static gboolean try_btf(void)
{
    return worked(open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC));
}

static gboolean try_sleepable_uprobes(void)
{
    return worked(load_empty(BPF_PROG_TYPE_KPROBE, 0, 0, BPF_F_SLEEPABLE));
}

static gboolean try_perf_events(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_PAGE_FAULTS,
                                    .disabled = 1};
    return worked(cb_perf_event_open(&event, sched_getcpu()));
}

static gboolean link_fails_with(int program, pid_t pid, int cause)
{
    const CbUprobeList one = {&(uint64_t){0}, &(uint64_t){0}, NULL, 1};
    return !worked(cb_uprobe_multi_link(program, "/", &one, pid)) && errno == cause;
}

/* A kernel that knows such links gets as far as finding that this is no regular file. The first
 * ones took a pid for that one thread; the mend for that also made them refuse a negative one. */
static gboolean try_uprobe_multi(void)
{
    const int program = load_empty(BPF_PROG_TYPE_KPROBE, CB_ATTACH_UPROBE_MULTI, 0, 0);
    const gboolean known =
        program >= 0 && link_fails_with(program, 0, EBADF) && link_fails_with(program, -1, EINVAL);
    return worked(program) && known;
}

static gpointer do_nothing(gpointer unused)
{
    return unused;
}

/* Has a thread of ours exit, and checks whether the tracepoint could still read our memory. On
 * aarch64 a late one can too, until its CPU runs something else. So the program also reads a second
 * argument, which came with the move to before exit_mm, and cannot be attached without it. */
static gboolean try_exit_tracepoint(void)
{
    const uint64_t secret = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    const int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 8, 1, NULL);
    const struct bpf_insn code[] = {
        INSTRUCTION(BPF_LDX | BPF_MEM | BPF_DW, 0, 1, 8, 0),
        INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, 1, 10, 0, 0),
        INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_K, 1, 0, 0, -8),
        SET(2, 8),
        SET_WIDE(3, 0, (uint64_t)&secret),
        INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_user),
        INSTRUCTION(BPF_LDX | BPF_MEM | BPF_DW, 1, 10, -8, 0),
        SET_WIDE(2, 0, secret),
        INSTRUCTION(BPF_JMP | BPF_JNE | BPF_X, 1, 2, 3, 0),
        SET_WIDE(3, BPF_PSEUDO_MAP_VALUE, (uint32_t)map),
        INSTRUCTION(BPF_STX | BPF_MEM | BPF_DW, 3, 1, 0, 0),
        RETURN_ZERO,
    };
    const int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", code,
                                      G_N_ELEMENTS(code), NULL);
    const int link = bpf_raw_tracepoint_open("sched_process_exit", program);
    const uint32_t key = 0;
    uint64_t found = 0;
    g_thread_join(g_thread_new("probe", do_nothing, NULL));
    bpf_map_lookup_elem(map, &key, &found);
    worked(link);
    worked(program);
    worked(map);
    return found == secret;
}

static gboolean try_exec_tracepoint(void)
{
    /* Not attached: so soon after the last test, that would wait out a grace period. */
    const int id = libbpf_find_vmlinux_btf_id("sched_prepare_exec", BPF_TRACE_RAW_TP);
    return id > 0 && worked(load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, id, 0));
}

static gboolean try_fentry(void)
{
    const int exit_id = libbpf_find_vmlinux_btf_id("do_exit", BPF_TRACE_FENTRY);
    const int program =
        exit_id > 0 ? load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, exit_id, 0) : -1;
    const gboolean attached = program >= 0 && worked(bpf_raw_tracepoint_open(NULL, program));
    return worked(program) && attached;
}

static gboolean try_map_files(void)
{
    g_autoptr(CbTarget) self = cb_target_open(getpid());
    if (!self || !self->mappings->len)
        return FALSE;
    const CbMapping *first = &g_array_index(self->mappings, CbMapping, 0);
    g_autofree char *path =
        g_strdup_printf("/proc/self/map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
    return worked(open(path, O_PATH | O_CLOEXEC));
}

const CbFeatureInfo cb_features[CB_N_FEATURES] = {
    [CB_FEATURE_BPF] = {"bpf", TRUE, "loading BPF programs",
                        "there is no privilege to load BPF programs; run with sudo, or with "
                        "CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE",
                        try_bpf, FALSE},
    [CB_FEATURE_BTF] = {"btf", TRUE, "the kernel's type information",
                        "this kernel has no BTF (/sys/kernel/btf/vmlinux); mount /sys, or boot a "
                        "kernel built with CONFIG_DEBUG_INFO_BTF=y",
                        try_btf, FALSE},
    [CB_FEATURE_SLEEPABLE_UPROBES] = {"sleepable-uprobes", TRUE, "reading marks without loss",
                                      "this kernel has no sleepable uprobes; boot Linux 6.1 or "
                                      "later, built with CONFIG_UPROBE_EVENTS=y",
                                      try_sleepable_uprobes, TRUE},
    [CB_FEATURE_PERF_EVENTS] = {"perf-events", TRUE, "page faults, and noticing new programs",
                                "there is no privilege to open perf events; run with sudo, or "
                                "with CAP_PERFMON and kernel.perf_event_paranoid at 2 or less",
                                try_perf_events, FALSE},
    [CB_FEATURE_UPROBE_MULTI] = {"uprobe-multi", FALSE, "quick attaching and detaching",
                                 "probes are perf events: each takes about 0.1 s to detach, and "
                                 "may need CAP_SYS_ADMIN",
                                 try_uprobe_multi, TRUE},
    [CB_FEATURE_CYCLE_COUNTER] = {"cycle-counter", FALSE, "marks that share a trap",
                                  "every mark traps and is timed by the kernel, and part of each "
                                  "trap stays in the regions",
                                  cb_clock_has_counter, FALSE},
    [CB_FEATURE_EXIT_TRACEPOINT] = {"exit-tracepoint", FALSE, "the last marks before an exit",
                                    "fentry is used for that", try_exit_tracepoint, TRUE},
    [CB_FEATURE_EXEC_TRACEPOINT] = {"exec-tracepoint", FALSE, "the last marks before an exec",
                                    "fentry is used for that", try_exec_tracepoint, TRUE},
    [CB_FEATURE_FENTRY] = {"fentry", FALSE, "standing in for those two",
                           "if one of them is missing too, every system call is hooked while "
                           "recording",
                           try_fentry, TRUE},
    [CB_FEATURE_MAP_FILES] = {"map-files", FALSE, "libraries that have been deleted",
                              "they are not found; that needs CAP_CHECKPOINT_RESTORE",
                              try_map_files, FALSE},
};

gboolean cb_has(CbFeature feature)
{
    static enum {
        UNTRIED,
        MISSING,
        PRESENT
    } results[CB_N_FEATURES];
    if (results[feature] == UNTRIED) {
        const libbpf_print_fn_t print = libbpf_set_print(NULL); /* a failure is an answer */
        const char *list = g_getenv("CALI_BPF_WITHOUT");
        g_auto(GStrv) without = g_strsplit(list ? list : "", ",", -1);
        results[feature] =
            !g_strv_contains((const char *const *)without, cb_features[feature].name) &&
                    cb_features[feature].try()
                ? PRESENT
                : MISSING;
        libbpf_set_print(print);
    }
    return results[feature] == PRESENT;
}

gboolean cb_require_features(GError **error)
{
    for (CbFeature feature = 0; feature < CB_N_FEATURES; feature++)
        if (cb_features[feature].required && !cb_has(feature))
            return cb_fail(error, "%s", cb_features[feature].without);
    return TRUE;
}
