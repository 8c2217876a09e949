/*
 * --group-by. A path's time, counters and visits go to the slice for the attributes' present
 * values: a chain of nodes below the path's, one for each attribute that has a value. Part of the
 * fold: see pool.h.
 */
#pragma once

#include "bpf/fold/tree.h"

SUBPROGRAM uint32_t find_slice(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    uint32_t at = thread->top;
    for (uint32_t slot = 0; slot < CB_MAX_GROUPS && slot < GROUPS && at; slot++) {
        if (!(thread->groups_set >> slot & 1))
            continue;
        at = find_child(thread_index, at, thread->group_values[slot], CB_FAIR_SHARE,
                        CB_ROLE_SLICE + slot);
        struct cb_node *node = node_at(at);
        if (at && node)
            node->attribute = thread->group_attributes[slot];
    }
    if (!at) { /* the path's totals stay right */
        thread->lost[CB_LOST_GROUPS]++;
        at = find_child(thread_index, thread->top, 0, 2 * CB_FAIR_SHARE, CB_ROLE_OTHER_VALUES);
    }
    thread->slice = at ? at : thread->top;
    return thread->slice;
}

/* The node that the thread's time falls to now. */
INLINE uint32_t charged(struct cb_thread *thread)
{
    if (!GROUPS)
        return thread->top;
    return thread->slice ? thread->slice : find_slice(thread->index);
}

#define NO_GROUP 255

/* Which of the groups an attribute, or a loop's iteration, is: from 1, or NO_GROUP; 0 if unknown.
 */
SUBPROGRAM uint32_t group_of(uint32_t thread_index, uint64_t name)
{
    struct cb_thread *thread = thread_at(thread_index);
    uint64_t hash;
    if (!thread || name == CB_NAME_OVERFLOW || (PROBING && name & CB_NAME_OF_PROBE))
        return NO_GROUP;
    if (read_user(&hash, sizeof hash, name + __builtin_offsetof(struct cali_abi_name, hash), 0)) {
        thread->lost[CB_LOST_ATTRIBUTES]++;
        return 0;
    }
    for (uint32_t slot = 0; slot < CB_MAX_GROUPS && slot < GROUPS; slot++)
        if (CONTROL.group_hashes[slot] == hash)
            return slot + 1;
    return NO_GROUP;
}

INLINE void set_group(struct cb_thread *thread, uint64_t group, uint64_t attribute, int has_value,
                      uint64_t value)
{
    uint64_t slot = group - 1;
    __asm__("" : "+r"(slot));
    if (slot >= CB_MAX_GROUPS)
        return;
    thread->group_attributes[slot] = attribute;
    thread->group_values[slot] = value;
    thread->groups_set = (uint8_t)((thread->groups_set & ~(1U << slot)) | (has_value != 0) << slot);
    thread->slice = 0;
}

/* The top has just opened. If it is an iteration to group by, its number is now the value. */
SUBPROGRAM int enter_group(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *top = thread ? node_at(thread->top) : 0;
    if (!thread || !top)
        return 0;
    if (!top->group)
        top->group = (uint8_t)group_of(thread_index, top->name);
    uint64_t slot = top->group - 1U;
    __asm__("" : "+r"(slot));
    if (slot < CB_MAX_GROUPS) { /* the same loop may be open further out */
        top->had_outer = thread->groups_set >> slot & 1;
        top->outer_iteration = thread->group_values[slot];
        set_group(thread, slot + 1, top->name, 1, (uint64_t)top->iteration);
    }
    thread->slice = 0;
    return 0;
}

INLINE void leave_top(struct cb_thread *thread, const struct cb_node *top)
{
    if (GROUPS) {
        set_group(thread, top->group, top->name, top->had_outer, top->outer_iteration);
        thread->slice = 0;
    }
    thread->top = top->parent;
}
