/*
 * The fast path folds a run of plain begins and ends on known paths, in one loop that keeps the
 * thread's state in locals and calls nothing: where the kernel guards against speculation, a return
 * costs more than a mark. It stops before any mark that needs more, and leaves exactly what
 * fold_mark would have. Part of the fold: see pool.h.
 */
#pragma once

#include "bpf/fold/fold.h"

#define END_LESS_BEGIN (CALI_ABI_OP_END - CALI_ABI_OP_BEGIN)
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
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* In the kernel a table is an array of chunks. Most programs never leave the first, and a loop
 * that knows that (`near`) saves a lookup for each element. */
#ifdef HAS_FIRST_CHUNKS
#define NODE_AT(index) (near ? first_node_at(index) : node_at(index))
#define BUCKET_AT(index) (near ? first_bucket_at(index) : bucket_at(index))
#else
#define NODE_AT(index) ((void)near, node_at(index))
#define BUCKET_AT(index) ((void)near, bucket_at(index))
#endif

INLINE int may_take_fast_path(const struct cb_thread *thread, uint64_t from)
{
    OPAQUE(from);
    return !(GROUPS | TRACING | PROBING) && CONTROL.ns_per_tick &&
           CALI_ABI_WORD_OP(thread->chunk[from % CB_CHUNK].word) <= CALI_ABI_OP_END &&
           !(thread->operand | thread->overflow_depth | thread->skew_ns | thread->paused |
             thread->past_stop | thread->pending_blocked_ns | thread->pending_runqueue_ns |
             thread->pending_overhead_ns);
}

/* count_visit, for a visit like earlier ones: no record, no new bucket and no overflow. */
INLINE int count_usual_visit(struct cb_node *node, uint64_t duration_ns, int near)
{
    uint64_t value = duration_ns + 1, log;
    OPAQUE(value);
    if (LIKELY(value < 1 << LOG_BITS))
        log = floor_log2_of[value];
    else if (value < 1 << 2 * LOG_BITS)
        log = floor_log2_of[value >> LOG_BITS] + LOG_BITS;
    else
        return 0;
    struct cb_log2_bucket *bucket = BUCKET_AT(node->recent_buckets[(log + 1) % CB_BUCKET_SLOTS]);
    OPAQUE(value);
    OPAQUE(log);
    uint64_t step = (value * CB_BUCKET_STEPS >> log) - CB_BUCKET_STEPS;
    duration_ns = value - 1;
    OPAQUE(step);
    if (UNLIKELY(!bucket || bucket->tag != log + 1 || step >= CB_BUCKET_STEPS))
        return 0;
    const uint32_t count = bucket->counts[step] + 1;
    const uint64_t squares = node->squares_low + duration_ns * duration_ns;
    if (UNLIKELY(count == UINT32_MAX || duration_ns < node->min_ns || duration_ns > node->max_ns ||
                 squares < node->squares_low))
        return 0;
    bucket->counts[step] = count;
    node->squares_low = squares;
    node->sum_ns += duration_ns;
    node->count++;
    return 1;
}

/* Whatever the order of siblings: if the word is a plain begin of a child that the top has had
 * before, makes that the top's guess, ready for the fast path. Gives whether it did. */
SUBPROGRAM int correct_guess(uint32_t parent_index, uint64_t word)
{
    const uint64_t name = CALI_ABI_WORD_NAME(word);
    const uint32_t level = CALI_ABI_WORD_LEVEL(word);
    struct cb_node *parent = node_at(parent_index);
    if (!parent || CALI_ABI_WORD_OP(word) != CALI_ABI_OP_BEGIN || level > CALI_ABI_MAX_DEPTH ||
        level < parent->depth || name <= CB_NAME_OVERFLOW)
        return 0;
    uint32_t *link = &parent->children;
    struct cb_node *child = search_children(&link, name, CB_ROLE_PATH);
    if (!child)
        return 0;
    note_successor(parent, parent->guess = *link);
    child->end_word = word + END_LESS_BEGIN;
    child->iteration = 0;
    child->depth = (uint16_t)(level + 1);
    child->partial = child->is_iteration = 0;
    forget_ending(child);
    return 1;
}

INLINE struct cb_node *guessed_child(const struct cb_node *top, uint64_t word, int near)
{
    struct cb_node *child = NODE_AT(top->guess);
    return LIKELY(child && child->end_word == word + END_LESS_BEGIN && child->depth > top->depth &&
                  child->end_word)
               ? child
               : 0;
}

/* Time counts from a tick at which ticks_to_ns does not round, so that one product converts it. */
struct fast_path_time {
    uint64_t zero, most_ticks, ns_per_tick, cost_ns;
    uint64_t last_ns, clock_ns;
};

/* account_time_to_mark, if the stamp is in order. Doing it again for one mark changes nothing. */
INLINE int account_time_quickly(volatile struct fast_path_time *time, struct cb_node *top,
                                uint64_t stamp, uint64_t *clock_ns)
{
    const uint64_t ticks = stamp - time->zero;
    if (UNLIKELY(ticks > time->most_ticks))
        return 0;
    const uint64_t ns = ticks * time->ns_per_tick >> CB_CLOCK_SHIFT,
                   elapsed_ns = ns - time->last_ns;
    if (UNLIKELY((int64_t)elapsed_ns < 0))
        return 0;
    time->last_ns = ns;
    uint64_t self_ns = elapsed_ns - time->cost_ns, positive = (self_ns >> 63) - 1;
    OPAQUE(positive); /* a branch would be mispredicted */
    self_ns &= positive;
    top->self_ns += self_ns;
    time->clock_ns = *clock_ns = time->clock_ns + self_ns;
    return 1;
}

/* A short call's entry, if the call's end follows it: fold_call_entry and end_call. That end is
 * left to the caller. */
INLINE int count_call_quickly(volatile struct fast_path_time *time, struct cb_node *call,
                              uint32_t index, const struct cali_abi_mark *entry, int near)
{
    const uint64_t class = CB_LIKE_CALLS_KEY(entry->word);
    uint64_t clock_ns;
    if (UNLIKELY((entry->word & CALI_ABI_WORD(15, CALI_ABI_CALL_FORM, 0)) !=
                     CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL, 0) ||
                 entry[1].word != call->end_word || !call->end_word))
        return 0;
    struct cb_node *like = NODE_AT(call->guess);
    if (UNLIKELY(!like || like->name != class)) {
        call->guess = link_child(index, class, CB_ROLE_LIKE_CALLS, 0);
        if (!call->guess || !(like = NODE_AT(call->guess)))
            return 0;
    }
    if (UNLIKELY(!account_time_quickly(time, call, entry[1].stamp, &clock_ns)))
        return 0;
    count_traffic(&like->like, entry->stamp, entry->word);
    count_call(like, clock_ns - call->began_ns, 1);
    return 1;
}

/* Folds the thread's chunk from one place up to another. Gives the first place that it left. */
INLINE uint32_t fast_path(uint32_t thread_index, uint64_t from, uint64_t to, uint64_t now_ns,
                          int near)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *top = thread ? NODE_AT(thread->top) : 0;
    if (!thread || !top || from >= CB_CHUNK || to > CB_CHUNK)
        return (uint32_t)from;
    const uint64_t first = thread->chunk[from].stamp;
    const uint64_t zero = first - (first - CONTROL.counter_base) % (1 << CB_CLOCK_SHIFT);
    const uint64_t zero_ns = ticks_to_ns(zero);
    const uint64_t limit_ns = smaller(now_ns + CLOCK_SLACK_NS, CONTROL.stop_ns);
    if (zero_ns > limit_ns)
        return (uint32_t)from;
    volatile struct fast_path_time time = {
        .zero = zero,
        .most_ticks =
            (smaller(limit_ns - zero_ns, UINT32_MAX) << CB_CLOCK_SHIFT) / CONTROL.ns_per_tick,
        .ns_per_tick = CONTROL.ns_per_tick,
        .cost_ns = CONTROL.mark_cost_ns,
        .last_ns = thread->last_ns - zero_ns,
        .clock_ns = thread->clock_ns,
    };

    uint64_t at = from;
    while (at < to) {
        OPAQUE(at);
        if (UNLIKELY(at >= CB_CHUNK)) /* Linux 6.1 learns a bound only from a constant */
            break;
        const struct cali_abi_mark *mark = &thread->chunk[at];
        const uint64_t word = mark->word;
        struct cb_node *ending = top;
        uint64_t clock_ns;
        if (word == top->end_word) {
            if (UNLIKELY(!word || !(top = NODE_AT(top->parent))))
                break;
        } else {
            struct cb_node *child = guessed_child(top, word, near);
            if (UNLIKELY(!child) && CALI_ABI_WORD_OP(word) == CALI_ABI_OP_VALUE) {
                if (at >= CB_CHUNK - 1 || at + 1 >= to ||
                    !count_call_quickly(&time, top, thread->top, mark, near))
                    break;
                thread->marks--; /* it is no mark */
                at++;
                continue;
            }
            if (UNLIKELY(!child) &&
                (!correct_guess(thread->top, word) || !(child = NODE_AT(top->guess))))
                break;
            if (UNLIKELY(!account_time_quickly(&time, top, mark->stamp, &clock_ns)))
                break;
            child->began_ns = clock_ns;
            thread->top = top->last_child = top->guess;
            top->guess = child->successor;
            /* Most hot regions are leaves, and this spares finding the parent again. */
            if (++at >= to || (++mark)->word != child->end_word) {
                top = child;
                continue;
            }
            ending = child;
        }
        if (UNLIKELY(!account_time_quickly(&time, ending, mark->stamp, &clock_ns) ||
                     !count_usual_visit(ending, clock_ns - ending->began_ns, near)))
            break;
        thread->top = ending->parent;
        at++;
    }
    time.last_ns += zero_ns;
    thread->overhead_ns += time.last_ns - thread->last_ns - (time.clock_ns - thread->clock_ns);
    thread->last_ns = time.last_ns;
    thread->clock_ns = time.clock_ns;
    thread->marks += at - from;
    return (uint32_t)at;
}

SUBPROGRAM uint32_t fold_fast_path(uint32_t thread, uint64_t from, uint64_t to, uint64_t now_ns)
{
    return fast_path(thread, from, to, now_ns, 0);
}

SUBPROGRAM uint32_t fold_near_fast_path(uint32_t thread, uint64_t from, uint64_t to,
                                        uint64_t now_ns)
{
    return fast_path(thread, from, to, now_ns, 1);
}

/* Traps fold nearly all marks, so the other programs spare the verifier a second copy of the loop.
 */
INLINE uint32_t fold_best_fast_path(uint32_t thread, uint64_t from, uint64_t to, uint64_t now_ns,
                                    int in_trap)
{
    return in_trap && PEEK(CONTROL.pools[CB_POOL_NODES].taken) < 1 << CB_NODE_BITS &&
                   PEEK(CONTROL.pools[CB_POOL_BUCKETS].taken) < 1 << CB_BUCKET_BITS
               ? fold_near_fast_path(thread, from, to, now_ns)
               : fold_fast_path(thread, from, to, now_ns);
}
