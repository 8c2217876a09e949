/*
 * What a uprobe's trap costs outside our program: the way into the kernel, the emulation or single
 * step of the instruction, and the way back.
 *
 * A thread stamps both ends of its own trap at cali:drain, so that one is taken out exactly.
 * Nothing can time the others: those of --func and --usdt, of a mark on a machine with no cycle
 * counter, and of other tracers. For ours the loader measures an estimate, which becomes pending
 * here and is taken out by the fold. Each path sums in `uncertain_ns` the time that errors of the
 * estimates could explain, and the loader gives no time for a path that has less
 * (loader/model/untimed.h).
 */
#pragma once

#include "bpf/charge.h"

/* A tick that was not the program's spoils a time of up to this many ticks. */
#define TICKS_SPOILT 5
/* Code that a probe slows (cb_site) spends most of the added time in what it calls. */
#define TICKS_SPOILT_BY_SLOWED_CODE 20
#define USUAL_TICK_NS 4000000
#define LONGEST_TICK_NS 10000000
/* So many more ticks may fall in our own traps than they should, by chance. */
#define TICKS_BY_CHANCE 4
#define INTERRUPT_LATENCY_NS 10000
#define LONGEST_INSTRUCTION 16

uint64_t trap_ns[2]; /* the estimates: [1] if the instruction is stepped */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct uprobe_task {
    struct uprobe *active_uprobe;
};

struct uprobes_state {
    struct xol_area *xol_area;
};

struct mm_struct___probed {
    struct uprobes_state uprobes_state;
};

struct task_struct___probed {
    struct uprobe_task *utask;
};

#pragma clang attribute pop

INLINE void add_trap_cost(struct cb_thread *thread, uint64_t cost_ns)
{
    if (!thread->paused)
        thread->pending_trap_ns += cost_ns;
    thread->trap_debt_ns = excess(thread->trap_debt_ns, 2 * cost_ns);
}

/* Half of a plain trap is the way into the kernel, and so lies before our program. */
INLINE uint64_t way_in_ns(void)
{
    return trap_ns[0] / 2;
}

INLINE uint64_t way_out_ns(bool stepped)
{
    return (stepped ? trap_ns[1] : trap_ns[0]) - way_in_ns();
}

/* At a process's first single step, the kernel maps the page on which those are taken. */
#define FIRST_STEP_NS 100000

INLINE bool has_stepped_before(void)
{
    struct mm_struct___probed *mm = (void *)bpf_get_current_task_btf()->mm;
    return BPF_CORE_READ(mm, uprobes_state.xol_area) != NULL;
}

INLINE uint64_t user_register(uint32_t index)
{
    const uint64_t *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t value = 0;
    bpf_probe_read_kernel(&value, sizeof value, &registers[index]);
    return value;
}

/* Whether an interrupt has found the current task in anybody's trap, or was held up by one. */
SUBPROGRAM int is_in_trap(uint32_t thread_index, uint32_t in_kernel)
{
    struct task_struct___probed *task = (void *)bpf_get_current_task_btf();
    const struct cb_thread *thread = thread_at(thread_index);
    if (!thread || !BPF_CORE_READ(task, utask)) /* it has never met a probe */
        return 0;
    if (BPF_CORE_READ(task, utask, active_uprobe))
        return 1;
    if ((int32_t)user_register(CB_REGISTER_SYSCALL) != -1)
        return 0;
    const uint64_t pc = user_register(CB_REGISTER_PC);
    if (in_kernel && pc == thread->fault_site) /* whatever the bytes around it look like */
        return 0;
    if (our_time_ns() < thread->trap_over_ns &&
        (in_kernel || pc - thread->trap_site < LONGEST_INSTRUCTION || pc == thread->trap_return))
        return 1;
    CB_BREAKPOINT_TYPE code[2] = {0}; /* the kernel may have moved past it yet, or not */
    if (in_kernel)
        read_user(code, sizeof code, pc - sizeof code[0], 0);
    return code[0] == CB_BREAKPOINT || code[1] == CB_BREAKPOINT;
}

INLINE bool is_sample_of_trap(const struct cb_thread *thread, struct bpf_perf_event_data *event)
{
    return is_in_trap(thread->index, (int64_t)PT_REGS_IP(&event->regs) < 0);
}

/*
 * Books a scheduler's tick. More of them in traps than our estimates explain are another tracer's
 * doing, or traps have become dearer. The caller holds the lock.
 */
SUBPROGRAM int count_tick(uint32_t thread_index, uint32_t index, uint64_t user_ns,
                          uint64_t system_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *node = node_at(index);
    const uint64_t tick_ns = smaller(user_ns + system_ns, LONGEST_TICK_NS);
    if (!thread || !node)
        return 0;
    if (!is_in_trap(thread_index, system_ns != 0)) {
        node->user_ticks += user_ns != 0;
        node->system_ticks += system_ns != 0;
        if (PROBING && user_register(CB_REGISTER_PC) - thread->slowed_code < thread->slowed_bytes)
            node->uncertain_ns += TICKS_SPOILT_BY_SLOWED_CODE * tick_ns;
    } else if (thread->trap_debt_ns < TICKS_BY_CHANCE * tick_ns) {
        thread->trap_debt_ns += tick_ns;
    } else {
        node->uncertain_ns += TICKS_SPOILT * tick_ns;
    }
    return 0;
}
