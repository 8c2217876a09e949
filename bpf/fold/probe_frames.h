/*
 * Regions that come from --func and --usdt, among the marked ones. Part of the fold: see pool.h.
 *
 * Such a node has its parent's depth, so the levels of the program's own stack keep their meaning.
 * Unlike marks, these regions need not nest: a function may begin a region and return. What is
 * still open above a region that ends moves down to that region's parent, and goes on there.
 */
#pragma once

#include "bpf/fold/fold.h"

INLINE void trace_frame(const struct cb_thread *thread, const struct cb_node *node, uint32_t op,
                        uint32_t is_record)
{
    if (TRACING && node->name & CB_NAME_OF_PROBE)
        trace(thread->index, CALI_ABI_WORD(op, node->depth, node->run), node->name, is_record);
    else if (TRACING)
        trace(thread->index, CALI_ABI_WORD(op, node->depth - 1U, node->name),
              (uint64_t)node->iteration, is_record);
}

/* Opens the child `index` of the top. Only a mark has a `depth`. */
INLINE struct cb_node *open_frame(struct cb_thread *thread, uint32_t index, uint32_t depth,
                                  int64_t iteration, uint32_t is_iteration)
{
    struct cb_node *parent = node_at(thread->top), *child = node_at(index);
    if (!index || !parent || !child)
        return 0;
    const uint64_t next_operand = thread->operand;
    if (child->name & CB_NAME_OF_PROBE) {
        depth = parent->depth;
        child->run = (uint16_t)(parent->run + 1);
    }
    thread->operand = (uint64_t)iteration;
    open_child(thread, parent, child, index, depth - 1, is_iteration);
    thread->operand = next_operand;
    return child;
}

/* The open nodes from `at` to `last`. Each is the last child of the one before. */
struct frame_walk {
    uint32_t thread, at, last;
    uint32_t inherited; /* they are another thread's */
};

static long reopen_step(uint32_t step, void *context)
{
    struct frame_walk *walk = context;
    struct cb_thread *thread = thread_at(walk->thread);
    const struct cb_node *old = node_at(walk->at);
    (void)step;
    if (!thread || !old || !walk->at)
        return 1;
    walk->at = walk->at == walk->last ? 0 : old->last_child;
    const uint32_t index =
        find_child(walk->thread, thread->top, old->name, CB_FAIR_SHARE, CB_ROLE_PATH);
    struct cb_node *node = open_frame(thread, index, old->depth, old->iteration, old->is_iteration);
    if (!node) {
        thread->lost[CB_LOST_PATHS]++;
        return 1;
    }
    node->partial = old->partial || walk->inherited;
    if (!walk->inherited) {
        node->began_ns = old->began_ns;
        trace_frame(thread, node, CALI_ABI_OP_BEGIN, 0);
    }
    return 0;
}

static long leave_step(uint32_t step, void *context)
{
    const struct frame_walk *walk = context;
    struct cb_thread *thread = thread_at(walk->thread);
    const struct cb_node *top = thread ? node_at(thread->top) : 0;
    (void)step;
    if (!thread || !top || thread->top == walk->at || thread->top == thread->root)
        return 1;
    leave_top(thread, top);
    return 0;
}

/* Gives the top that it has left. */
SUBPROGRAM uint32_t close_frame(uint32_t thread_index, uint32_t index)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *node = node_at(index);
    if (!thread || !node)
        return index;
    struct frame_walk walk = {thread_index, index, thread->top, 0};
    if (walk.last != index)
        repeat(MAX_FRAMES, leave_step, &walk);
    close_top(thread, node);
    return walk.last;
}

SUBPROGRAM int reopen_above(uint32_t thread_index, uint32_t index, uint32_t last)
{
    const struct cb_node *node = node_at(index);
    struct frame_walk walk = {thread_index, node ? node->last_child : 0, last, 0};
    if (last != index)
        repeat(MAX_FRAMES, reopen_step, &walk);
    return 0;
}

/* Ends the visit of an open node, which need not be the top. In two parts, whose stack frames
 * together would pass the 512 bytes that a program has. */
INLINE void end_frame(uint32_t thread_index, uint32_t index)
{
    reopen_above(thread_index, index, close_frame(thread_index, index));
}

static long past_probes_step(uint32_t step, void *context)
{
    struct frame_walk *walk = context;
    const struct cb_node *node = node_at(walk->at);
    (void)step;
    if (!node || !(walk->last ? node->depth != 0 : node->run != 0))
        return 1;
    walk->at = node->parent;
    return 0;
}

/* The innermost open mark, or the root; or if `outside_marks`, the innermost node outside all. */
SUBPROGRAM uint32_t frame_below(uint32_t top, uint32_t outside_marks)
{
    struct frame_walk walk = {.at = top, .last = outside_marks};
    repeat(MAX_FRAMES, past_probes_step, &walk);
    return walk.at;
}

INLINE void end_mark_under_probes(struct cb_thread *thread, uint32_t level)
{
    const uint32_t index = frame_below(thread->top, 0);
    const struct cb_node *mark = node_at(index);
    if (mark && mark->depth == level + 1)
        end_frame(thread->index, index);
    else if (mark && mark->depth > level)
        unwind(thread->index, level, 0);
}
