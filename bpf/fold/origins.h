/*
 * A thread's origin is another thread's path that it works for. It is known in three ways:
 *
 *   - A worker of an OpenMP team says so as it joins and leaves the team (usdt/teams.h).
 *   - With process scope, every thread works for the open regions of the first that marked.
 *   - A thread works for the visit during which it was created, as long as that lasts.
 *
 * For the first two, the origin is a chain of nodes that stands in for the thread's root. They have
 * a depth of 0, so the thread's own marks open below them as ever, and whatever is charged to the
 * top is charged to the origin. Part of the fold: escapes.h includes it.
 */
#pragma once

struct origin_walk {
    uint64_t name_at;
    uint32_t thread, at;
    uint32_t stride; /* bytes from one name to the next */
};

static long origin_step(uint32_t step, void *context)
{
    struct origin_walk *walk = context;
    uint64_t name;
    (void)step;
    walk->at =
        !walk->at || read_user(&name, sizeof name, walk->name_at, 0) || name <= CB_NAME_OVERFLOW
            ? 0
            : find_child(walk->thread, walk->at, name, CB_FAIR_SHARE, CB_ROLE_ORIGIN);
    walk->name_at += walk->stride;
    return !walk->at;
}

/* The end of the chain for so many names in the program's memory, or 0. */
INLINE uint32_t find_origin(struct cb_thread *thread, uint32_t flags, uint64_t first,
                            uint32_t stride, uint32_t count)
{
    struct origin_walk walk = {first, thread->index, 0, stride};
    walk.at = find_child(thread->index, thread->root, flags, CB_FAIR_SHARE, CB_ROLE_ORIGINS);
    repeat(count, origin_step, &walk);
    thread->lost[CB_LOST_ORIGINS] += !walk.at;
    return walk.at;
}

/* A CALI_ABI_WORKS_FOR. Regions that are open stay where they began. */
SUBPROGRAM int work_for(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    const struct cb_node *top = thread ? node_at(thread->top) : 0;
    if (!thread || !top)
        return 0;
    thread->lost[CB_LOST_ORIGINS] += thread->operand && thread->operand <= CALI_ABI_UNKNOWN_ORIGIN;
    if (top->depth || top->run || thread->operand == CALI_ABI_UNKNOWN_TASK)
        return 0;
    thread->top = thread->root;
    thread->slice = thread->origin = 0;
    struct cb_node *root = node_at(thread->root);
    if (!root || thread->operand <= CALI_ABI_UNKNOWN_ORIGIN)
        return 0;
    root->start.was_in_team |= thread->operand & CALI_ABI_IN_TEAM;
    root->last_child = 0; /* so that hand_down_frames finds nothing open */
    const uint32_t index =
        find_child(thread_index, thread->root, thread->operand, CB_FAIR_SHARE, CB_ROLE_ORIGINS);
    struct cb_node *known = node_at(index);
    if (!index || !known) {
        thread->lost[CB_LOST_ORIGINS]++;
        return 0;
    }
    if (!known->guess) {
        const uint64_t names = thread->operand & ~(uint64_t)CALI_ABI_ORIGIN_FLAGS;
        uint16_t length;
        if (read_user(&length, sizeof length,
                      names + __builtin_offsetof(struct cali_abi_name, length), 0)) {
            thread->lost[CB_LOST_ORIGINS]++;
            return 0;
        }
        known->guess = find_origin(thread, thread->operand & CALI_ABI_ORIGIN_FLAGS,
                                   names + sizeof(struct cali_abi_name), sizeof(uint64_t),
                                   length / sizeof(uint64_t));
    }
    if (known->guess)
        thread->top = known->guess;
    return 0;
}

/* The node for a sample that fell to `index`. With process scope, one outside the thread's own
 * regions goes to the process's, unless the thread is a team's worker with nothing to do. */
SUBPROGRAM uint32_t sampled_node(uint32_t thread_index, uint32_t index)
{
    struct cb_thread *thread = thread_at(thread_index);
    const struct cb_node *top = thread ? node_at(thread->top) : 0;
    const struct cb_node *root = thread ? node_at(thread->root) : 0;
    const struct cb_process *process = thread ? process_at(thread->process) : 0;
    struct cali_abi_head head;
    uint32_t flags;
    if (!thread || !top || !root || !process || top->depth || top->run || root->start.was_in_team ||
        !process->first_record || process->first_record == thread->record ||
        read_user(&head, sizeof head, process->first_record, 0) ||
        read_user(&flags, sizeof flags,
                  head.semaphores + __builtin_offsetof(struct cali_abi_process, flags), 0) ||
        !(flags & CALI_ABI_PROCESS_SCOPE))
        return index;
    const uint32_t found =
        find_origin(thread, CALI_ABI_IN_PROCESS_SCOPE,
                    process->first_record + __builtin_offsetof(struct cali_abi_thread, stack),
                    sizeof(struct cali_abi_frame),
                    (uint32_t)smaller(head.position & CALI_ABI_DEPTH_MASK, CALI_ABI_MAX_DEPTH));
    thread->origin = 0;
    return found ? found : thread->root;
}

/* ---- The visit during which a thread was created ---- */

/* The new thread's top is a copy of its creator's path, unless that did not fit. */
INLINE void note_creator(struct cb_thread *thread, const struct cb_thread *creator, int is_whole)
{
    struct cb_node *root = node_at(thread->root);
    thread->origin = is_whole ? thread->top : 0;
    if (root)
        root->start = (struct cb_start){
            .creator = creator->index, .tid = creator->tid, .clock_ns = creator->clock_ns};
    thread->lost[CB_LOST_PATHS] = 0;
    thread->top = thread->root;
    thread->slice = thread->groups_set = 0;
}

struct visit_search {
    uint64_t clock_ns;
    uint32_t theirs, ours;
};

/* Goes out to the creator's innermost visit that is as old as the thread, and then cuts the origin
 * down to that. */
static long visit_step(uint32_t step, void *context)
{
    struct visit_search *search = context;
    const struct cb_node *theirs = node_at(search->theirs), *ours = node_at(search->ours);
    (void)step;
    if (!theirs || !ours || !search->ours)
        return 1;
    if (theirs->began_ns > search->clock_ns)
        search->theirs = theirs->parent;
    else if (ours->depth > theirs->depth ||
             (ours->depth == theirs->depth && ours->run > theirs->run))
        search->ours = ours->parent;
    else
        return 1;
    return 0;
}

/* The thread has just been at work. If the visit has ended by now, the thread is of a pool, and may
 * be working for any region within the visits that have not. When the process `is_ending`, its
 * threads go in any order, and so a creator's end does not end its visits. */
SUBPROGRAM int cut_origin(uint32_t thread_index, uint32_t is_ending)
{
    struct cb_thread *thread = thread_at(thread_index);
    const struct cb_node *root = thread ? node_at(thread->root) : 0;
    const struct cb_thread *creator = root ? thread_at(root->start.creator) : 0;
    if (!thread || !root || !creator)
        return 0;
    struct visit_search search = {root->start.clock_ns, creator->top, thread->origin};
    const int is_there = creator->state != CB_FREE && creator->tid == root->start.tid;
    if (is_ending && !is_there)
        return 0;
    if (!is_there || (creator->state != CB_LIVE && !is_ending))
        search.ours = 0;
    repeat(MAX_FRAMES, visit_step, &search);
    thread->origin = search.ours == thread->root ? 0 : search.ours;
    return 0;
}
