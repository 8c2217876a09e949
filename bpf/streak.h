/*
 * The fold's short cut: a streak of plain begins and ends on known paths, in one loop that keeps
 * the thread's state to itself and calls nothing. Where the kernel guards against speculation, a
 * return costs more than a mark. The streak stops before any mark that needs more, and leaves
 * exactly what fold_mark would have. Part of the fold: see pool.h.
 */
#pragma once

#include "bpf/fold.h"

#define TRIE_STEPS_IN_A_STREAK 4
#define LOG_BITS 11

#define X2(n) n, n
#define X4(n) X2(n), X2(n)
#define X16(n) X4(n), X4(n), X4(n), X4(n)
#define X64(n) X16(n), X16(n), X16(n), X16(n)
#define X256(n) X64(n), X64(n), X64(n), X64(n)
static const uint8_t floor_log2_of[1 << LOG_BITS] = {
    0,      0,      X2(1),   X4(2),   X4(3),   X4(3),    X16(4),   X16(5),   X16(5),  X64(6),
    X64(7), X64(7), X256(8), X256(9), X256(9), X256(10), X256(10), X256(10), X256(10)};

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OPAQUE(variable) __asm__("" : "+r"(variable))

INLINE int may_streak(const struct cb_thread *thread, uint64_t from)
{
    OPAQUE(from);
    return !(GROUPS | TRACING | PROBING) && CONTROL.ns_a_tick &&
           CALI_ABI_WORD_OP(thread->chunk[from % CB_CHUNK].word) <= CALI_ABI_OP_END &&
           !(thread->operand | thread->blind_depth | thread->paused | thread->owed_blocked_ns |
             thread->owed_runqueue_ns | thread->owed_overhead_ns);
}

/* count_visit, if the histogram has the place ready. Then this is not the node's first visit. */
INLINE int count_visit_quickly(struct cb_node *node, uint64_t duration_ns)
{
    uint64_t value = duration_ns + 1, log;
    OPAQUE(value);
    if (value < 1 << LOG_BITS)
        log = floor_log2_of[value];
    else if (value < 1 << 2 * LOG_BITS)
        log = floor_log2_of[value >> LOG_BITS] + LOG_BITS;
    else
        return 0;
    uint64_t step = (value * CB_OCTAVE_STEPS >> log) - CB_OCTAVE_STEPS;
    struct cb_octave *octave = octave_at(node->recent_octaves[(log + 1) % CB_OCTAVE_SLOTS]);
    OPAQUE(step);
    if (UNLIKELY(!octave || octave->tag != log + 1 || step >= CB_OCTAVE_STEPS ||
                 octave->counts[step] == UINT32_MAX - 1))
        return 0;
    octave->counts[step]++;
    add_visit(node, duration_ns, node->iteration);
    return 1;
}

/* The child that a begin opens, if the parent has had it before and it is near; else NULL. */
INLINE struct cb_node *known_child(struct cb_node *parent, uint64_t name, uint32_t *index)
{
    struct cb_node *child = node_at(*index = parent->guess);
    if (LIKELY(child && child->name == name))
        return child;

    uint64_t bits = name * HASH_MULTIPLIER;
    *index = parent->children;
#pragma GCC unroll 4
    for (int step = 0; step < TRIE_STEPS_IN_A_STREAK; step++, bits <<= 2) {
        if (!(child = node_at(*index)))
            return 0;
        if (child->name == name)
            break;
        *index = child->branches[bits >> 62];
    }
    struct cb_node *before = node_at(parent->last_child);
    if (child->name != name || child->role != CB_ROLE_PATH || !before)
        return 0;
    if (parent->last_child)
        before->successor = *index;
    return child;
}

/* Folds the thread's chunk from one place up to another. Gives the first place that it left. */
SUBPROGRAM uint32_t fold_streak(uint32_t thread_index, uint64_t from, uint64_t to,
                                uint64_t limit_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *top = thread ? node_at(thread->top) : 0;
    if (!thread || !top || from >= CB_CHUNK || to > CB_CHUNK)
        return (uint32_t)from;

    /* Time counts from a tick at which ticks_to_ns does not round, so one product converts it. */
    const uint64_t ns_a_tick = CONTROL.ns_a_tick, cost_ns = CONTROL.mark_cost_ns;
    const uint64_t zero =
        thread->chunk[from].stamp -
        (thread->chunk[from].stamp - CONTROL.counter_base) % (1 << CB_CLOCK_SHIFT);
    const uint64_t zero_ns = ticks_to_ns(zero);
    if (zero_ns > limit_ns)
        return (uint32_t)from;
    const uint64_t most_ticks =
        (smaller(limit_ns - zero_ns, UINT32_MAX) << CB_CLOCK_SHIFT) / ns_a_tick;

    uint64_t last_ns = thread->last_ns - zero_ns, clock_ns = thread->clock_ns, at = from;
    for (; at < to; at++) {
        OPAQUE(at);
        const uint64_t ticks = thread->chunk[at].stamp - zero, word = thread->chunk[at].word;
        const uint64_t ns = ticks * ns_a_tick >> CB_CLOCK_SHIFT;
        int64_t self_ns = (int64_t)(ns - last_ns);
        if (UNLIKELY(ticks > most_ticks || self_ns < 0))
            break;
        self_ns -= (int64_t)cost_ns;
        int64_t sign = self_ns >> 63;
        OPAQUE(sign); /* a branch would be mispredicted */
        self_ns &= ~sign;

        const uint32_t level = CALI_ABI_WORD_LEVEL(word);
        struct cb_node *next;
        uint32_t index;
        if (CALI_ABI_WORD_OP(word) == CALI_ABI_OP_BEGIN) {
            const uint64_t name = CALI_ABI_WORD_NAME(word);
            if (UNLIKELY(level > CALI_ABI_MAX_DEPTH || top->depth > level ||
                         name <= CB_NAME_OVERFLOW || !(next = known_child(top, name, &index))))
                break;
            next->began_ns = clock_ns + (uint64_t)self_ns;
            next->iteration = 0;
            next->depth = (uint16_t)(level + 1);
            next->partial = next->is_iteration = 0;
            top->last_child = index;
            top->guess = next->successor;
        } else {
            if (UNLIKELY(CALI_ABI_WORD_OP(word) != CALI_ABI_OP_END || top->depth != level + 1 ||
                         top->partial | top->is_iteration ||
                         !(next = node_at(index = top->parent)) ||
                         !count_visit_quickly(top, clock_ns + (uint64_t)self_ns - top->began_ns)))
                break;
        }
        top->self_ns += (uint64_t)self_ns;
        clock_ns += (uint64_t)self_ns;
        last_ns = ns;
        thread->top = index;
        top = next;
    }
    thread->overhead_ns += last_ns + zero_ns - thread->last_ns - (clock_ns - thread->clock_ns);
    thread->last_ns = last_ns + zero_ns;
    thread->clock_ns = clock_ns;
    thread->marks += at - from;
    return (uint32_t)at;
}
