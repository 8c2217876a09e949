/*
 * What breaks the rule that marks nest and that time goes forward: skipped ends, fibers, the limit
 * of depth, and a cycle counter that jumps. The counts stay exact, and a visit whose time is not
 * known gets none. Part of the fold: fold.h includes it.
 */
#pragma once

#include "bpf/fold/origins.h"

/* ---- Visits without a time ---- */

struct untiming {
    uint32_t thread, at;
    uint32_t first, last; /* levels */
    uint32_t cause;
};

static long untime_step(uint32_t step, void *context)
{
    struct untiming *walk = context;
    struct cb_thread *thread = thread_at(walk->thread);
    struct cb_node *node = node_at(walk->at);
    (void)step;
    if (!thread || !node || node->depth <= walk->first)
        return 1;
    if (node->depth <= walk->last + 1 && walk->cause == CB_LOST_CLOCK) {
        thread->lost[CB_LOST_CLOCK] += !node->partial;
        node->partial = 1;
    } else if (node->depth <= walk->last + 1 && !node->run) {
        thread->lost[CB_LOST_UNTIMED] += !node->partial || node->misplaced != CB_END_SKIPPED;
        node->partial = 1;
        node->misplaced = CB_END_SKIPPED;
        thread->has_misplaced = 1;
    }
    node->end_word = 0; /* the fast path would time it */
    walk->at = node->parent;
    return 0;
}

/* The open visits from one level up to another. */
SUBPROGRAM int untime(uint32_t thread_index, uint32_t first, uint32_t last, uint32_t cause)
{
    const struct cb_thread *thread = thread_at(thread_index);
    struct untiming walk = {thread_index, thread ? thread->top : 0, first, last, cause};
    repeat(MAX_FRAMES, untime_step, &walk);
    return 0;
}

/* ---- The cycle counter ---- */

/* Our clock may be this far from the kernel's before a stamp is not believed. */
#define CLOCK_SLACK_NS 10000000
#define CENTURY_NS (1ULL << 61)

INLINE int is_plausible(const struct cb_thread *thread, uint64_t ns, uint64_t now_ns)
{
    return ns <= smaller(now_ns + CLOCK_SLACK_NS, CENTURY_NS) &&
           ns + CLOCK_SLACK_NS >= thread->last_ns;
}

/* The time of a stamp that is not plausible. From then on the thread's stamps are taken as going on
 * from its last, until the loader has moved counter_base and they are plausible as they are. */
SUBPROGRAM uint64_t ns_after_jump(uint32_t thread_index, uint64_t stamp, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread || !CONTROL.ns_per_tick)
        return now_ns;
    const uint64_t raw_ns = ticks_to_ns(stamp), ns = raw_ns + thread->skew_ns;
    /* One mark can be late: a signal handler came between its stamp and its entry in the ring. */
    if (ns < thread->last_ns && (stamp == thread->late_stamp ||
                                 thread->read - thread->late_at > 2 || !thread->late_stamp)) {
        thread->late_stamp = stamp;
        thread->late_at = thread->read;
        return ns;
    }
    untime(thread_index, 0, CALI_ABI_MAX_LEVEL, CB_LOST_CLOCK);
    thread->late_stamp = 0;
    thread->skew_ns = is_plausible(thread, raw_ns, now_ns) ? 0 : thread->last_ns - raw_ns;
    return raw_ns + thread->skew_ns;
}

/* ---- The limit of depth ---- */

/* By name, below the frame that stands for them: marks that are left out anyway are no loss. */
SUBPROGRAM int count_too_deep(uint32_t thread_index, uint64_t name, uint32_t marks, uint32_t begins)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    const uint32_t index = name > CB_NAME_OVERFLOW ? find_child(thread_index, thread->top, name,
                                                                CB_FAIR_SHARE, CB_ROLE_TOO_DEEP)
                                                   : 0;
    struct cb_node *node = node_at(index);
    if (index && node) {
        node->count += marks;
        node->partial_count += begins;
    } else {
        thread->lost[CB_LOST_DEPTH] += marks;
    }
    return 0;
}

/* ---- Fibers and skipped ends ---- */

struct parking {
    uint32_t thread, level;
    uint32_t misplaced;
};

static long park_step(uint32_t step, void *context)
{
    const struct parking *parking = context;
    struct cb_thread *thread = thread_at(parking->thread);
    struct cb_node *top = thread ? node_at(thread->top) : 0;
    (void)step;
    if (!thread || !top || top->depth <= parking->level)
        return 1;
    if (parking->misplaced && top->depth == parking->level + 1 && !top->run) {
        top->misplaced = (uint16_t)parking->misplaced;
        thread->has_misplaced = 1;
    }
    leave_top(thread, top);
    return 0;
}

struct level_search {
    uint32_t at, level;
};

static long level_step(uint32_t step, void *context)
{
    struct level_search *search = context;
    const struct cb_node *node = node_at(search->at);
    (void)step;
    if (!node || node->depth <= search->level + 1)
        return 1;
    search->at = node->parent;
    return 0;
}

INLINE void note_unended(struct cb_thread *thread, uint32_t first, uint32_t last)
{
    struct level_search search = {thread->top, last};
    repeat(MAX_FRAMES, level_step, &search);
    const struct cb_node *node = node_at(search.at);
    thread->unended = node ? search.at : 0;
    thread->unended_visits = node ? node->count + node->partial_count : 0;
    thread->unended_from = first;
}

/* So many visits show that a function has gone on with other work, where its stack cannot. */
#define LONG_RUN_OF_VISITS 16

/* Goes down the open frames, to the lowest whose name has begun again above `top` and has ended. */
struct twin_search {
    uint32_t top, at, first, found;
    uint32_t may_recurse; /* then it takes a long run, in a region that has never recursed before */
};

static long twin_step(uint32_t step, void *context)
{
    struct twin_search *search = context;
    const struct cb_node *top = node_at(search->top), *node = node_at(search->at);
    (void)step;
    if (!top || !node || node->depth <= search->first)
        return 1;
    const uint32_t index = link_child(search->top, node->name, CB_ROLE_PATH, 0);
    const struct cb_node *twin = index ? node_at(index) : 0;
    if (twin && twin->count && twin->began_ns >= top->began_ns && !node->run &&
        (!search->may_recurse ||
         (node->count && twin->count >= LONG_RUN_OF_VISITS && twin->made_ns >= top->began_ns)))
        search->found = node->depth;
    search->at = node->parent;
    return 0;
}

/* Finds out whether the program went on with other regions after it had left open ones. */
SUBPROGRAM int note_outlived(uint32_t thread_index, uint32_t level, uint32_t operand)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct level_search frame = {thread ? thread->top : 0, level};
    repeat(MAX_FRAMES, level_step, &frame);
    const struct cb_node *node = node_at(frame.at);
    const struct cb_node *child = node ? node_at(node->last_child) : 0;
    if (!thread || !node || !child || node->depth != level + 1 || !child->name ||
        child->began_ns < node->began_ns)
        return 0;
    struct twin_search twins = {frame.at, frame.at, operand >> 16, 0, operand & CALI_ABI_BY_CALLEE};
    repeat(MAX_FRAMES, twin_step, &twins);
    const uint32_t left = operand % CALI_ABI_BY_CALLER;
    const uint32_t first = twins.found ? twins.found - 1 : left;
    if (operand & CALI_ABI_IS_ENDING) {
        if (twins.found || operand & CALI_ABI_BY_CALLER ||
            (!twins.may_recurse && child->count >= LONG_RUN_OF_VISITS))
            untime(thread_index, first, level, CB_LOST_UNTIMED);
    } else if (twins.found) { /* beside what the library has just said, if anything */
        const struct cb_node *known = thread->unended ? node_at(thread->unended) : 0;
        const int joins = known && known->count + known->partial_count == thread->unended_visits;
        note_unended(thread, joins ? (uint32_t)smaller(first, thread->unended_from) : first,
                     known && joins && known->depth > level ? known->depth - 1U : level);
    }
    return 0;
}

/* A parked visit goes on. It has lasted since its begin, whatever ran meanwhile. */
INLINE void resume_frame(struct cb_thread *thread, uint64_t ns, uint32_t level, uint64_t name)
{
    const uint64_t began_ns = ticks_to_ns(thread->operand) + thread->skew_ns;
    const int timed = thread->operand && CONTROL.ns_per_tick && began_ns <= ns;
    thread->operand = 0;
    const uint32_t index = open_path(thread->index, level, name, 0);
    struct cb_node *node = node_at(index);
    if (!index || !node)
        return;
    node->began_ns -= timed ? ns - began_ns : 0;
    node->partial = !timed;
    if (TRACING)
        trace(thread->index, CALI_ABI_WORD(CALI_ABI_OP_BEGIN, level, name), 0, 0);
}

INLINE void fold_escape(struct cb_thread *thread, uint64_t ns, uint64_t word)
{
    const uint32_t level = CALI_ABI_WORD_LEVEL(word), operand = (uint32_t)thread->operand;
    const uint64_t what = CALI_ABI_WORD_NAME(word);
    account_time(thread->index, ns, 0);
    if (what == CALI_ABI_PARKED || what == CALI_ABI_STRAYED) {
        struct parking parking = {thread->index, level, what == CALI_ABI_STRAYED ? operand + 1 : 0};
        repeat(MAX_FRAMES, park_step, &parking);
        if (level < thread->overflow_depth)
            thread->overflow_depth = 0;
        if (TRACING)
            trace(thread->index, CALI_ABI_WORD(CALI_ABI_OP_ESCAPE, level, 0), 0, 0);
    } else if (what == CALI_ABI_SKIPPED && level == CALI_ABI_WORKS_FOR) {
        work_for(thread->index);
    } else if (what == CALI_ABI_SKIPPED) {
        untime(thread->index, level, operand, CB_LOST_UNTIMED);
    } else if (what == CALI_ABI_OUTLIVED) {
        note_outlived(thread->index, level, operand);
    } else if (what == CALI_ABI_UNENDED) {
        note_unended(thread, level, operand);
    } else if (what >= CALI_ABI_ESCAPES && level < CALI_ABI_MAX_DEPTH) {
        resume_frame(thread, ns, level, what);
    } else {
        thread->lost[CB_LOST_CORRUPT]++;
    }
}
