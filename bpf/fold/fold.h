/*
 * One mark: give the time since the last one to the innermost open path, then open or close a path.
 * Part of the fold: see pool.h. The caller holds the thread's lock.
 *
 * Every mark says at which level of the stack it acts, so the fold never drifts from the program:
 * what is still open at that level or above has ended, and an end of what is not open is ignored.
 */
#pragma once

#include "bpf/fold/calls.h"
#include "bpf/fold/quantities.h"
#include "bpf/fold/series.h"
#include "bpf/fold/slices.h"
#include "bpf/fold/trace.h"

/* ---- Time ---- */

INLINE uint64_t ticks_to_ns(uint64_t stamp)
{
    const uint64_t ticks = stamp - CONTROL.counter_base;
    const uint64_t low = ticks & ((1ULL << CB_CLOCK_SHIFT) - 1);
    return (ticks >> CB_CLOCK_SHIFT) * CONTROL.ns_per_tick +
           (low * CONTROL.ns_per_tick >> CB_CLOCK_SHIFT);
}

INLINE uint64_t take(uint64_t *from, uint64_t *pending)
{
    const uint64_t part = smaller(*from, *pending);
    *from -= part;
    *pending -= part;
    return part;
}

/* What a trap may cost afterwards, in caches and branch predictors. */
#define COLD_START_NS 1000

/*
 * Takes out the estimated cost of the traps at the ends of an interval, which nothing could time
 * (see traps.h). A rest that is small beside the estimate is only its error, and goes too.
 */
INLINE void take_traps(struct cb_thread *thread, struct cb_node *top, uint64_t cpu_ns,
                       uint64_t *rest_ns, uint64_t *runqueue_ns)
{
    const uint64_t uncertain_ns = thread->pending_trap_ns + COLD_START_NS;
    uint64_t kept_ns = excess(*rest_ns, thread->pending_trap_ns);
    if (kept_ns < uncertain_ns / 4)
        kept_ns = 0;
    /* A thread waits for a CPU in proportion to its use of one, so part of a wait is ours. */
    const uint64_t wait_ns = kept_ns && cpu_ns ? kept_ns * 1024 / cpu_ns * *runqueue_ns / 1024 : 0;
    const uint64_t ours_ns = *rest_ns - kept_ns + *runqueue_ns - wait_ns;
    thread->overhead_ns += ours_ns;
    thread->probe_overhead_ns += PROBING ? ours_ns : 0;
    thread->pending_trap_ns = 0;
    top->uncertain_ns += uncertain_ns;
    *rest_ns = kept_ns;
    *runqueue_ns = wait_ns;
}

/*
 * Splits the time up to `ns` into blocked, run-queue, overhead and CPU time. Pending time that does
 * not fit stays pending:
 * it came between a mark's stamp and its entry in the ring, and so lies in the next interval.
 */
INLINE void split_time(struct cb_thread *thread, struct cb_node *top, uint64_t ns, uint64_t cost_ns)
{
    uint64_t rest_ns = excess(ns, thread->last_ns);
    thread->last_ns += rest_ns;

    const uint64_t blocked_ns = take(&rest_ns, &thread->pending_blocked_ns);
    uint64_t runqueue_ns = take(&rest_ns, &thread->pending_runqueue_ns);
    const uint64_t cpu_ns = rest_ns;
    thread->overhead_ns += take(&rest_ns, &thread->pending_overhead_ns);
    thread->overhead_ns += take(&rest_ns, &cost_ns);
    if (thread->paused) {
        /* A thread waits for a CPU in proportion to its use of one, so this wait is ours too. */
        thread->overhead_ns += rest_ns + runqueue_ns;
        rest_ns = runqueue_ns = 0;
    } else if (thread->pending_trap_ns) {
        const uint64_t woken_ns = blocked_ns ? runqueue_ns : 0; /* that wait comes of the sleep */
        runqueue_ns -= woken_ns;
        take_traps(thread, top, cpu_ns, &rest_ns, &runqueue_ns);
        runqueue_ns += woken_ns;
    }
    top->blocked_ns += blocked_ns;
    top->runqueue_ns += runqueue_ns;
    top->self_ns += rest_ns + blocked_ns + runqueue_ns;
    thread->clock_ns += rest_ns + blocked_ns + runqueue_ns;
}

/* Also ends a pause. */
SUBPROGRAM int account_time(uint32_t thread_index, uint64_t ns, uint64_t cost_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *top = thread ? node_at(charged(thread)) : 0;
    if (thread && top) {
        split_time(thread, top, ns, cost_ns);
        thread->paused = 0;
    }
    return 0;
}

/* account_time for a begin or end, with the usual case spelt out. */
INLINE void account_time_to_mark(struct cb_thread *thread, struct cb_node *top, uint64_t ns)
{
    const uint64_t cost_ns = CONTROL.mark_cost_ns;
    if (GROUPS | thread->paused | thread->pending_blocked_ns | thread->pending_runqueue_ns |
        thread->pending_overhead_ns | thread->pending_trap_ns) {
        account_time(thread->index, ns, cost_ns);
        return;
    }
    const uint64_t elapsed_ns = excess(ns, thread->last_ns);
    const uint64_t self_ns = excess(elapsed_ns, cost_ns);
    thread->last_ns += elapsed_ns;
    thread->overhead_ns += elapsed_ns - self_ns;
    thread->clock_ns += self_ns;
    top->self_ns += self_ns;
}

/* ---- Closing ---- */

INLINE void close_top(struct cb_thread *thread, struct cb_node *top)
{
    const uint64_t duration_ns = thread->clock_ns - top->began_ns;
    const uint32_t index = charged(thread);
    struct cb_node *node = GROUPS ? node_at(index) : top;
    if (node && top->partial) {
        node->partial_count++;
    } else if (node) {
        count_visit(thread, node, index, duration_ns, top->iteration);
        if (top->is_iteration)
            count_in_series(thread->index, duration_ns);
    }
    leave_top(thread, top);
}

/* Below each level of marks, and above the last, there may be as many regions of probes. */
#define MAX_FRAMES ((CALI_ABI_MAX_DEPTH + 2) * (CALI_ABI_MAX_DEPTH + 2))

struct unwinding {
    uint32_t thread, level, for_begin;
};

static long unwind_step(uint32_t step, void *context)
{
    const struct unwinding *unwinding = context;
    struct cb_thread *thread = thread_at(unwinding->thread);
    struct cb_node *top = thread ? node_at(thread->top) : 0;
    (void)step;
    if (!thread || !top || top->depth <= unwinding->level)
        return 1;
    /* A frame that we read from the stack while its begin was on the way to the ring. */
    if (unwinding->for_begin && top->partial)
        leave_top(thread, top);
    else
        close_top(thread, top);
    return 0;
}

/* Closes what is open at `level` and above. */
SUBPROGRAM int unwind(uint32_t thread, uint32_t level, uint32_t for_begin)
{
    struct unwinding unwinding = {thread, level, for_begin};
    repeat(MAX_FRAMES, unwind_step, &unwinding);
    return 0;
}

/* ---- Opening ---- */

INLINE void open_child(struct cb_thread *thread, struct cb_node *parent, struct cb_node *child,
                       uint32_t index, uint32_t level, uint32_t is_iteration)
{
    child->began_ns = thread->clock_ns;
    child->iteration = (int64_t)thread->operand;
    child->depth = (uint16_t)(level + 1);
    child->partial = 0;
    child->end_word = 0;
    child->is_iteration = is_iteration != 0;
    forget_ending(child);
    parent->last_child = index;
    parent->guess = child->successor;
    thread->top = index;
    if (GROUPS)
        enter_group(thread->index);
}

/* Opens a child of the top, whatever the guess. Gives its node, or 0. */
SUBPROGRAM uint32_t open_path(uint32_t thread_index, uint32_t level, uint64_t name,
                              uint32_t is_iteration)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *parent = thread ? node_at(thread->top) : 0;
    if (!thread || !parent)
        return 0;
    if (thread->overflow_depth && level >= thread->overflow_depth) {
        thread->lost[CB_LOST_PATHS] += 2;
        return 0;
    }
    thread->overflow_depth = 0;

    uint32_t index = find_child(thread_index, thread->top, name, CB_FAIR_SHARE, CB_ROLE_PATH);
    if (!index) {
        thread->lost[CB_LOST_PATHS] += 2;
        thread->overflow_depth = level + 1;
        index = find_child(thread_index, thread->top, CB_NAME_OVERFLOW, 2 * CB_FAIR_SHARE,
                           CB_ROLE_PATH);
        is_iteration = 0;
    }
    struct cb_node *child = node_at(index);
    if (!index || !child)
        return 0;
    note_successor(parent, index);
    open_child(thread, parent, child, index, level, is_iteration);
    return index;
}

/* ---- Attributes ---- */

INLINE void announce_value(const struct cb_thread *thread, uint64_t word, uint64_t value)
{
    announce_name(thread->process, CALI_ABI_WORD_NAME(word));
    if ((CALI_ABI_WORD_LEVEL(word) & CALI_ABI_VALUE_FORM) == CALI_ABI_VALUE_STRING && value)
        announce_name(thread->process, value);
}

/* An attribute's innermost value is now this. Globals are sent only when `fresh`: what another
 * thread once saw may be out of date. */
SUBPROGRAM int note_value(uint32_t thread_index, uint64_t word, uint64_t value, uint32_t fresh)
{
    struct cb_thread *thread = thread_at(thread_index);
    const uint32_t flags = CALI_ABI_WORD_LEVEL(word);
    const uint64_t attribute = CALI_ABI_WORD_NAME(word);
    if (!thread)
        return 0;
    const uint32_t group = GROUPS ? group_of(thread_index, attribute) - 1 : NO_GROUP;
    const int global = fresh && flags & CALI_ABI_VALUE_GLOBAL && flags & CALI_ABI_VALUE_COUNT;
    if (TRACING || global || group < CB_MAX_GROUPS)
        announce_value(thread, word, value);
    if (global)
        announce_global(thread->process, attribute, value, thread->last_ns);
    if (GROUPS && group < CB_MAX_GROUPS) {
        set_group(thread, group + 1, attribute, (flags & CALI_ABI_VALUE_COUNT) != 0, value);
        thread->groups_of_process |= (uint8_t)(((flags & CALI_ABI_VALUE_OF_PROCESS) != 0) << group);
    }
    return 0;
}

INLINE void fold_attribute(struct cb_thread *thread, uint64_t ns, uint64_t word)
{
    const uint32_t op = CALI_ABI_WORD_OP(word), flags = CALI_ABI_WORD_LEVEL(word);
    const int timed = op <= CALI_ABI_OP_SNAPSHOT;
    if (timed) {
        thread->marks++;
        account_time(thread->index, ns, CONTROL.mark_cost_ns);
    }
    if (op == CALI_ABI_OP_FORGET) {
        thread->groups_set &= (uint8_t)~thread->groups_of_process;
        thread->slice = 0;
    } else if (op <= CALI_ABI_OP_POP || op == CALI_ABI_OP_SHOW) {
        note_value(thread->index, word, thread->operand, timed);
    } else if (TRACING && op == CALI_ABI_OP_TRIGGER) {
        announce_value(thread, word, thread->operand);
    }
    if (flags & CALI_ABI_VALUE_AGGREGATABLE && op <= CALI_ABI_OP_TRIGGER && op != CALI_ABI_OP_POP)
        count_quantity(thread->index, charged(thread), CALI_ABI_WORD_NAME(word),
                       flags & CALI_ABI_VALUE_FORM, thread->operand);
    if (TRACING)
        trace(thread->index, word, thread->operand, timed && op != CALI_ABI_OP_TRIGGER);
}

/* ---- The rest ---- */

/* Threads of a process share the slots. Pairs that find none are still in the threads' totals. */
INLINE void note_mismatch(struct cb_thread *thread, uint64_t ended, uint64_t open)
{
    struct cb_process *process = process_at(thread->process);
    const uint64_t key = (ended * HASH_MULTIPLIER + open) | 1;
    thread->mismatched_ends++;
    for (int i = 0; process && i < CB_MISMATCH_SLOTS; i++) {
        struct cb_mismatch *slot = &process->mismatches[i];
        const uint64_t was = __sync_val_compare_and_swap(&slot->key, 0, key);
        if (was && was != key)
            continue;
        if (!was) {
            announce_name(thread->process, ended);
            if (open)
                announce_name(thread->process, open);
            slot->ended = ended;
            slot->open = open;
        }
        __sync_fetch_and_add(&slot->count, 1);
        return;
    }
}

#include "bpf/fold/escapes.h"

SUBPROGRAM int fold_rare_mark(uint32_t thread_index, uint64_t ns, uint64_t word)
{
    struct cb_thread *thread = thread_at(thread_index);
    const uint32_t op = CALI_ABI_WORD_OP(word);
    if (!thread)
        return 0;
    if (op == CALI_ABI_OP_PAUSE || op == CALI_ABI_OP_RESUME) {
        if (CONTROL.ns_per_tick) {
            account_time(thread_index, ns, 0);
            thread->paused = op == CALI_ABI_OP_PAUSE;
        }
    } else if (op == CALI_ABI_OP_MISMATCH) {
        note_mismatch(thread, CALI_ABI_WORD_NAME(word), thread->operand);
    } else if (op == CALI_ABI_OP_LOST) {
        thread->unfolded++;
        if (word == CALI_ABI_WORD(CALI_ABI_OP_LOST, CALI_ABI_ATTRIBUTE, CALI_ABI_LOST_TRAFFIC))
            thread->lost[CB_LOST_MPI_TRAFFIC]++;
        else if (CALI_ABI_WORD_LEVEL(word) == CALI_ABI_ATTRIBUTE)
            thread->lost[CB_LOST_ATTRIBUTES]++;
        else
            count_too_deep(thread_index, CALI_ABI_WORD_NAME(word), 1,
                           !(CALI_ABI_WORD_LEVEL(word) & CALI_ABI_IS_END));
    } else if (op == CALI_ABI_OP_ESCAPE) {
        fold_escape(thread, ns, word);
    } else if (op >= CALI_ABI_OP_PUSH && op <= CALI_ABI_OP_SHOW) {
        fold_attribute(thread, ns, word);
    } else {
        thread->lost[CB_LOST_CORRUPT]++;
    }
    return 0;
}

INLINE void end_mark_under_probes(struct cb_thread *thread, uint32_t level); /* probe_frames.h */

INLINE void fold_mark(struct cb_thread *thread, uint64_t stamp, uint64_t word, uint64_t now_ns)
{
    const uint32_t op = CALI_ABI_WORD_OP(word);
    const uint32_t level = CALI_ABI_WORD_LEVEL(word) & ~CALI_ABI_IS_ITERATION;
    const uint32_t is_iteration = CALI_ABI_WORD_LEVEL(word) & CALI_ABI_IS_ITERATION;
    const uint64_t name = CALI_ABI_WORD_NAME(word);
    struct cb_node *top = node_at(thread->top);
    if (op == CALI_ABI_OP_VALUE) {
        fold_value(thread, stamp, word);
        return;
    }
    uint64_t ns = CONTROL.ns_per_tick ? ticks_to_ns(stamp) + thread->skew_ns : now_ns;
    const int sound =
        top && op != CALI_ABI_OP_NONE && (level <= CALI_ABI_MAX_LEVEL || op > CALI_ABI_OP_END);
    if (__builtin_expect(!is_plausible(thread, ns, now_ns), 0) && sound)
        ns = ns_after_jump(thread->index, stamp, now_ns);
    if (!top || !sound) {
        thread->lost[CB_LOST_CORRUPT]++;
    } else if (ns > CONTROL.stop_ns) {
        thread->past_stop = 1;
        thread->unfolded += CALI_ABI_IS_MARK(op);
    } else if (op == CALI_ABI_OP_BEGIN && name > CB_NAME_OVERFLOW) {
        thread->marks++;
        account_time_to_mark(thread, top, ns);
        if (TRACING)
            trace(thread->index, word, thread->operand, 1);
        const uint32_t guess = top->guess;
        struct cb_node *child = node_at(guess);
        if (child && child->name == name && top->depth <= level && !thread->overflow_depth) {
            open_child(thread, top, child, guess, level, is_iteration);
        } else {
            if (top->depth > level)
                unwind(thread->index, level, 1);
            open_path(thread->index, level, name, is_iteration);
        }
        if (level >= CALI_ABI_MAX_DEPTH && thread->operand)
            count_too_deep(thread->index, thread->operand, 0, 1);
    } else if (op == CALI_ABI_OP_END) {
        thread->marks++;
        account_time_to_mark(thread, top, ns);
        if (TRACING)
            trace(thread->index, word, 0, 1);
        if (level < thread->overflow_depth)
            thread->overflow_depth = 0;
        if (top->call_state >= CB_CALL_ENDING)
            end_call(thread->index);
        if (PROBING && top->run)
            end_mark_under_probes(thread, level);
        else if (top->depth == level + 1)
            close_top(thread, top);
        else if (top->depth > level)
            unwind(thread->index, level, 0);
    } else {
        fold_rare_mark(thread->index, ns, word);
    }
    thread->operand = 0;
}
