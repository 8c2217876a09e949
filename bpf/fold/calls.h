/*
 * MPI calls. A call is a region like any other, with entries before its end that give its traffic
 * and its class (<cali-bpf/abi.h>). Like calls, of one path and class, share a node. The shortest
 * of them in the whole job will stand for a call that did not wait. Part of the fold: see pool.h.
 */
#pragma once

#include "bpf/fold/bursts.h"

#define SITE_OF(word) ((uint32_t)CALI_ABI_WORD_NAME(word) % (4U << CALI_ABI_SITE_BITS))
#define MESSAGE_MASK ((1U << CALI_ABI_MESSAGE_BITS) - 1)

INLINE void count_traffic(struct cb_like_calls *like, uint64_t bytes, uint64_t word)
{
    like->traffic[CALI_ABI_BYTES_SENT] += (uint32_t)bytes;
    like->traffic[CALI_ABI_BYTES_RECEIVED] += bytes >> 32;
    like->traffic[CALI_ABI_MESSAGES_SENT] += CALI_ABI_WORD_LEVEL(word) & MESSAGE_MASK;
    like->traffic[CALI_ABI_MESSAGES_RECEIVED] +=
        CALI_ABI_WORD_LEVEL(word) >> CALI_ABI_MESSAGE_BITS & MESSAGE_MASK;
}

INLINE void count_call(struct cb_node *calls, uint64_t duration_ns, int is_whole)
{
    calls->self_ns += duration_ns;
    calls->like.count++;
    if (is_whole && duration_ns < calls->like.shortest_ns - 1)
        calls->like.shortest_ns = duration_ns + 1;
}

/* The call's like calls of this class, which become its guess; or NULL. */
INLINE struct cb_node *find_like_calls(struct cb_thread *thread, struct cb_node *call,
                                       uint64_t class)
{
    struct cb_node *like = node_at(call->guess);
    if (like && like->name == class && !GROUPS)
        return like;
    call->guess =
        find_child(thread->index, charged(thread), class, CB_FAIR_SHARE, CB_ROLE_LIKE_CALLS);
    thread->lost[CB_LOST_COUNTERS] += !call->guess;
    return call->guess ? node_at(call->guess) : 0;
}

/* Gives whether the top is a call that the entry can be of. */
SUBPROGRAM int fold_call_entry(uint32_t thread_index, uint64_t value, uint64_t word)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *call = thread ? node_at(thread->top) : 0;
    const uint32_t level = CALI_ABI_WORD_LEVEL(word), form = level & CALI_ABI_CALL_FORM;
    /* Past the limit of paths, the top stands for any region. */
    if (!thread || !call || !call->depth || thread->overflow_depth || thread->past_stop)
        return 0;
    if (!call->call_state)
        call->call_state = CB_CALL_PATH;
    struct cb_node *slice = GROUPS ? node_at(charged(thread)) : 0;
    if (slice && !slice->call_state)
        slice->call_state = CB_CALL_PATH;
    if (form == CALI_ABI_CALL_BURST) {
        if (level & CALI_ABI_LONG_CALL && call->call_state == CB_CALL_ENDING) {
            call->call_state = CB_CALL_ENDING_LONG;
            call->iteration = SITE_OF(word);
        }
        return 1;
    }
    struct cb_node *like = find_like_calls(thread, call, CB_LIKE_CALLS_KEY(word));
    uint64_t which = level % CALI_ABI_TRAFFICS;
    __asm__("" : "+r"(which));
    if (like && form == CALI_ABI_CALL_AMOUNT && which < CALI_ABI_TRAFFICS) {
        like->like.traffic[which] += value;
    } else if (like) {
        count_traffic(&like->like, value, word);
        call->call_state = CB_CALL_ENDING;
        call->end_word = 0; /* the fast path would not count it there */
    }
    return 1;
}

/* A CALI_ABI_OP_VALUE. The walks are not called from the above, to spare the stack a frame. */
INLINE void fold_value(struct cb_thread *thread, uint64_t value, uint64_t word)
{
    const uint32_t level = CALI_ABI_WORD_LEVEL(word);
    if (!level)
        thread->operand = value;
    else if (!fold_call_entry(thread->index, value, word))
        return;
    else if (level == CALI_ABI_CALL_BURST)
        end_burst(thread->index, SITE_OF(word));
    else if (level == (CALI_ABI_CALL_BURST | CALI_ABI_POLLED))
        end_polling(thread->index, value, SITE_OF(word));
}

/* As a visit opens: the last may have been closed by other means than its own end. */
INLINE void forget_ending(struct cb_node *node)
{
    if (node->call_state >= CB_CALL_ENDING)
        node->call_state = CB_CALL_PATH;
}

/* The top is a call that is ending, and its time has been accounted. */
SUBPROGRAM int end_call(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *call = thread ? node_at(thread->top) : 0;
    struct cb_node *calls = call ? node_at(call->guess) : 0;
    if (!thread || !call || !calls || thread->past_stop)
        return 0;
    const uint64_t duration_ns = thread->clock_ns - call->began_ns;
    const int is_long = call->call_state == CB_CALL_ENDING_LONG;
    call->call_state = CB_CALL_PATH;
    if (calls->role != CB_ROLE_LIKE_CALLS) /* a signal handler has marked since */
        return 0;
    if (is_long)
        calls = node_at(
            find_long_calls(thread_index, call->guess, (uint32_t)call->iteration, duration_ns));
    if (calls)
        count_call(calls, duration_ns, !call->partial);
    return 0;
}
