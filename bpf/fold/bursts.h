/*
 * A burst is a thread's work between two MPI calls that may wait. A rank makes others wait by a
 * burst that is longer than theirs, so bursts are summed in classes by their length, each class
 * with the time that every region had in it. A long call is filed under the class of the burst
 * before it. From those sums alone, tools/analysis/delays.h finds who was late and why.
 *
 * Marks do nothing for this. At a burst's end, each path's times are compared with a snapshot from
 * the last. Part of the fold: see pool.h.
 */
#pragma once

#include "bpf/fold/slices.h"

/* Long bursts are few, so they can have the finer classes in which a small delay stands out. */
#define BURST_STEP_BITS 5
#define COARSE_BURST_NS (1 << 21)
#define COARSE_STEPS 4
#define LAG_STEP_BITS 2
#define SHORT_BURST_NS 50000 /* all shorter ones are one class */
#define LEAST_PART 256       /* a path with less than this part of a burst is left out of it */
/* A burst that is shorter than this for each path joins the next, to bound the snapshots' cost. */
#define BURST_NS_PER_PATH 4000
#define BURST_SHARE 1 /* of the pool of nodes: paths come first */
#define MAX_WALK (1U << 23)

INLINE uint32_t step_of(uint64_t ns, uint32_t bits)
{
    ns = smaller(ns, 1ULL << 56) | 1;
    const uint32_t log = floor_log2(ns) & 63;
    return (uint32_t)CALI_ABI_STEP(ns, log, bits);
}

INLINE uint32_t bursts_of(const struct cb_thread *thread)
{
    return find_child(thread->index, thread->root, 0, BURST_SHARE, CB_ROLE_SNAPSHOT);
}

/* The more classes there are, the longer an event must be to get a new one: 1 ms at 2,800, and
 * 0.1 s at 28,000. So memory stays flat, and a rare long delay still stands out. */
INLINE uint32_t find_class(uint32_t thread_index, struct cb_bursts *bursts, uint32_t parent,
                           uint64_t key, uint32_t role, uint64_t ns)
{
    const uint32_t known = link_child(parent, key, role, 0);
    if (known || ns < (uint64_t)bursts->n_classes * bursts->n_classes / 8)
        return known;
    bursts->n_classes++;
    return find_child(thread_index, parent, key, BURST_SHARE, role);
}

struct burst_walk {
    uint32_t thread, state, at, found, adds_sleeps;
};

static long add_snapshot_step(uint32_t step, void *context)
{
    struct burst_walk *walk = context;
    const struct cb_node *node = node_at(walk->at);
    struct cb_node *state = node_at(walk->state);
    const uint32_t index = walk->at;
    (void)step;
    if (!node || !state || !index || index == state->bursts.newest_path)
        return 1;
    walk->at = node->next;
    if (node->role != CB_ROLE_PATH && node->role < CB_ROLE_OTHER_VALUES)
        return 0;
    const uint32_t made = find_child(walk->thread, index, 0, BURST_SHARE, CB_ROLE_SNAPSHOT);
    struct cb_node *snapshot = node_at(made);
    if (made && snapshot) {
        snapshot->successor = state->bursts.snapshots;
        state->bursts.snapshots = made;
        state->bursts.n_snapshots++;
    }
    return 0;
}

/* Sums the burst's work, and finds the path that had most of it. */
static long measure_step(uint32_t step, void *context)
{
    struct burst_walk *walk = context;
    const struct cb_node *snapshot = node_at(walk->at);
    const struct cb_node *path = snapshot ? node_at(snapshot->parent) : 0;
    struct cb_node *state = node_at(walk->state);
    (void)step;
    if (!walk->at || !snapshot || !path || !state)
        return 1;
    const uint64_t ns = path->call_state ? 0 : path->self_ns - snapshot->self_ns;
    state->bursts.work_ns += ns;
    if (ns > state->bursts.waited_ns) { /* which is free until the burst has ended */
        state->bursts.waited_ns = ns;
        walk->found = snapshot->parent;
    }
    walk->at = snapshot->successor;
    return 0;
}

/* Adds each path's time to the class that was found, if any, and takes the new snapshot. */
static long share_step(uint32_t step, void *context)
{
    struct burst_walk *walk = context;
    struct cb_node *snapshot = node_at(walk->at);
    const struct cb_node *path = snapshot ? node_at(snapshot->parent) : 0;
    struct cb_node *state = node_at(walk->state);
    (void)step;
    if (!walk->at || !snapshot || !path || !state)
        return 1;
    walk->at = snapshot->successor;
    if (path->self_ns == snapshot->self_ns)
        return 0;
    if (walk->adds_sleeps && !path->call_state)
        state->bursts.polled_ns += excess(path->blocked_ns + path->runqueue_ns,
                                          snapshot->blocked_ns + snapshot->runqueue_ns);
    if (walk->found && !path->call_state &&
        path->self_ns - snapshot->self_ns >=
            smaller(state->bursts.work_ns / LEAST_PART, state->bursts.waited_ns)) {
        const uint32_t index = find_child(walk->thread, walk->found, snapshot->parent, BURST_SHARE,
                                          CB_ROLE_BURST_PART);
        struct cb_node *part = node_at(index);
        if (index && part) {
            state->bursts.n_classes += !part->self_ns;
            part->self_ns += path->self_ns - snapshot->self_ns;
            part->blocked_ns += excess(path->blocked_ns, snapshot->blocked_ns);
            part->runqueue_ns += excess(path->runqueue_ns, snapshot->runqueue_ns);
        }
    }
    snapshot->self_ns = path->self_ns;
    snapshot->blocked_ns = path->blocked_ns;
    snapshot->runqueue_ns = path->runqueue_ns;
    return 0;
}

/* Gives new paths their snapshots. Gives false if it is too soon for a walk. */
INLINE int start_walk(const struct cb_thread *thread, struct cb_node *state,
                      struct burst_walk *walk)
{
    if (thread->clock_ns - state->began_ns <
        (uint64_t)state->bursts.n_snapshots * BURST_NS_PER_PATH)
        return 0;
    state->began_ns = thread->clock_ns;
    repeat(MAX_WALK, add_snapshot_step, walk);
    state->bursts.newest_path = thread->nodes;
    return 1;
}

/* What a thread does between polls is no part of its next burst. */
SUBPROGRAM int end_polling(uint32_t thread_index, uint64_t ticks, uint32_t adds_sleeps)
{
    const struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    struct burst_walk walk = {thread_index, bursts_of(thread), thread->nodes, 0, adds_sleeps};
    struct cb_node *state = node_at(walk.state);
    if (!walk.state || !state)
        return 0;
    state->bursts.polled_ns = (ticks >> 8) * CONTROL.ns_per_tick >> (CB_CLOCK_SHIFT - 8);
    if (!start_walk(thread, state, &walk))
        return 0;
    walk.at = state->bursts.snapshots;
    repeat(MAX_WALK, share_step, &walk);
    return 0;
}

/* The first only takes the snapshots: nothing is known of how it began. */
SUBPROGRAM int end_burst(uint32_t thread_index, uint32_t site)
{
    const struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    struct burst_walk walk = {thread_index, bursts_of(thread), thread->nodes, 0, 0};
    struct cb_node *state = node_at(walk.state);
    if (!walk.state || !state)
        return 0;
    const int is_first = !state->bursts.newest_path;
    if (!start_walk(thread, state, &walk))
        return 0;
    state->bursts.work_ns = state->bursts.waited_ns = 0;
    walk.at = is_first ? 0 : state->bursts.snapshots;
    repeat(MAX_WALK, measure_step, &walk);
    if (walk.found) {
        const uint64_t ns = SHORT_BURST_NS + excess(state->bursts.work_ns, SHORT_BURST_NS);
        const uint32_t step =
            step_of(ns, BURST_STEP_BITS) | (ns < COARSE_BURST_NS ? COARSE_STEPS - 1 : 0);
        const uint64_t key = CB_BURST_KEY(site, step, walk.found);
        walk.found = find_class(thread_index, &state->bursts, thread->root, key, CB_ROLE_BURSTS,
                                state->bursts.work_ns);
        state->bursts.last = walk.found;
        if (!walk.found) /* with no count, this one only keeps the paths' sums whole */
            walk.found = find_child(thread_index, thread->root, 0, BURST_SHARE, CB_ROLE_BURSTS);
    } else {
        state->bursts.last = 0;
    }
    struct cb_node *class = node_at(state->bursts.last);
    if (state->bursts.last && class) {
        class->count++;
        class->self_ns += state->bursts.work_ns;
    }
    walk.at = state->bursts.snapshots;
    repeat(MAX_WALK, share_step, &walk);
    state->bursts.waited_ns = state->bursts.polled_ns = 0;
    state->bursts.round++;
    return 0;
}

/*
 * The node for a long call among these like calls; or theirs, if there is no room. Its lag is the
 * time in long calls since the burst. But it starts a new round, with no work before it, after a
 * collective; and after waits that were not slight, if the rank has sent since or the same calls
 * wait again.
 */
SUBPROGRAM uint32_t find_long_calls(uint32_t thread_index, uint32_t like, uint32_t site,
                                    uint64_t ns)
{
    const struct cb_thread *thread = thread_at(thread_index);
    const uint32_t index = thread ? bursts_of(thread) : 0;
    struct cb_node *state = node_at(index), *all = node_at(like);
    if (!thread || !index || !state || !all)
        return like;
    struct cb_bursts *bursts = &state->bursts;
    const uint64_t polled_ns = bursts->polled_ns;
    bursts->polled_ns = 0;
    ns += polled_ns;
    const uint32_t since = site >> CALI_ABI_SITE_BITS;
    site %= 1U << CALI_ABI_SITE_BITS;
    if (!bursts->last || since & CALI_ABI_SINCE_COLLECTIVE ||
        ((since || all->round == bursts->round) && bursts->waited_ns > bursts->work_ns / 8)) {
        bursts->last = find_class(thread_index, bursts, thread->root, CB_BURST_KEY(site, 1, 0),
                                  CB_ROLE_BURSTS, ns);
        bursts->work_ns = bursts->waited_ns = 0;
        bursts->round++;
    }
    all->round = bursts->round;
    bursts->waited_ns += ns;
    const uint64_t key =
        CB_LONG_CALL_KEY(bursts->last, site, step_of(bursts->waited_ns, LAG_STEP_BITS));
    const uint32_t found =
        bursts->last ? find_class(thread_index, bursts, like, key, CB_ROLE_LONG_CALLS, ns) : 0;
    struct cb_node *calls = node_at(found);
    if (!found || !calls)
        return like;
    calls->lag_ns += bursts->waited_ns;
    calls->polled_ns += polled_ns;
    return found;
}
