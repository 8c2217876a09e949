/* A thread's tree of call paths, and the statistics of each. Part of the fold: see pool.h. */
#pragma once

#include "bpf/fold/pool.h"

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
/* Two bits a step, of a hash that differs for all names of one role; then the other roles. */
#define TRIE_DEPTH (32 + CB_ROLE_SLICE + CB_MAX_GROUPS)
#define MAX_BUCKETS 96 /* 64, and those that filled up */

/* ---- Finding a child ---- */

/* Follows the trie from a link. Gives the node, or NULL with the link at which it belongs. */
INLINE struct cb_node *search_children(uint32_t **link, uint64_t name, uint32_t role)
{
    uint64_t bits = name * HASH_MULTIPLIER;
    for (int step = 0; step < TRIE_DEPTH && **link; step++, bits <<= 2) {
        struct cb_node *node = node_at(**link);
        if (!node || (node->name == name && node->role == role))
            return node;
        *link = &node->branches[bits >> 62];
    }
    return 0;
}

INLINE void note_successor(const struct cb_node *parent, uint32_t index)
{
    struct cb_node *before = node_at(parent->last_child);
    if (parent->last_child && before)
        before->successor = index;
}

/* The child of this name. If there is none, `fresh` becomes it. Apart from find_child, whose frame
 * lies on the deepest of the programs' stacks. */
SUBPROGRAM uint32_t link_child(uint32_t parent_index, uint64_t name, uint32_t role, uint32_t fresh)
{
    struct cb_node *parent = node_at(parent_index);
    if (!parent)
        return 0;
    uint32_t *link = &parent->children;
    if (search_children(&link, name, role))
        return *link;
    if (!*link)
        *link = fresh;
    return 0;
}

/* The child of this name, made if need be and if the process is within `share`; else 0. */
SUBPROGRAM uint32_t find_child(uint32_t thread_index, uint32_t parent_index, uint64_t name,
                               uint32_t share, uint32_t role)
{
    const uint32_t known = link_child(parent_index, name, role, 0);
    if (known)
        return known;
    struct cb_thread *thread = thread_at(thread_index);
    const uint32_t index = thread ? pool_take(CB_POOL_NODES, thread->process, share) : 0;
    struct cb_node *node = node_at(index);
    if (!thread || !index || !node)
        return 0;
    node->name = name;
    node->role = (uint8_t)role;
    node->made_ns = role == CB_ROLE_PATH ? thread->clock_ns : 0;
    node->parent = parent_index;
    node->next = thread->nodes;
    link_child(parent_index, name, role, index);
    if (name != CB_NAME_OVERFLOW && !(PROBING && name & CB_NAME_OF_PROBE) &&
        role <= CB_ROLE_QUANTITY)
        announce_name(thread->process, name);
    publish(&thread->nodes, index);
    return index;
}

/* ---- --counters ---- */

/* The counter of this key below a node. The caller has the lock. Gives 0 if there is no room. */
SUBPROGRAM uint32_t find_counter(uint32_t thread_index, uint32_t node, uint64_t key)
{
    struct cb_thread *thread = thread_at(thread_index);
    const uint32_t index = find_child(thread_index, node, key, CB_FAIR_SHARE, CB_ROLE_COUNTER);
    if (thread && !index)
        thread->lost[CB_LOST_COUNTERS]++;
    return index;
}

INLINE void count_events(const struct cb_thread *thread, uint32_t node, uint64_t which,
                         const struct cb_reading *events)
{
    const uint32_t index = find_counter(thread->index, node, CB_COUNTER_KEY(CB_EVENTS, which));
    struct cb_node *counter = node_at(index);
    if (!index || !counter)
        return;
    counter->reading.count += events->count;
    counter->reading.enabled_ns = events->enabled_ns;
    counter->reading.running_ns = events->running_ns;
}

/* ---- Counting a visit ---- */

/* BPF has no such instruction, and branches here would be mispredicted. */
INLINE uint32_t floor_log2(uint64_t value)
{
#ifdef COUNTS_LEADING_ZEROS
    return 63 - (uint32_t)__builtin_clzll(value | 1);
#else
    uint64_t log = 0;
#pragma GCC unroll 6
    for (int bits = 32; bits > 0; bits /= 2) {
        uint64_t negated = -(value >> bits);
        __asm__("" : "+r"(negated)); /* or the compiler finds the branch again */
        const uint64_t shift = (uint64_t)((int64_t)negated >> 63) & bits;
        value >>= shift;
        log += shift;
    }
    return (uint32_t)log;
#endif
}

struct bucket_search {
    uint32_t tag, at;
};

static long bucket_step(uint32_t step, void *context)
{
    struct bucket_search *search = context;
    const struct cb_log2_bucket *bucket = bucket_at(search->at);
    (void)step;
    if (!search->at || !bucket || bucket->tag == search->tag)
        return 1;
    search->at = bucket->next;
    return 0;
}

/* Nodes get buckets as they need them: most of the 64 are never used. */
SUBPROGRAM uint32_t find_bucket(uint32_t thread_index, uint32_t node_index, uint32_t tag)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *node = node_at(node_index);
    if (!thread || !node)
        return 0;
    struct bucket_search search = {.tag = tag, .at = node->buckets};
    repeat(MAX_BUCKETS, bucket_step, &search);
    uint32_t index = search.at;
    if (!index) {
        index = pool_take(CB_POOL_BUCKETS, thread->process, CB_FAIR_SHARE);
        struct cb_log2_bucket *bucket = bucket_at(index);
        if (!index || !bucket)
            return 0;
        bucket->tag = tag;
        bucket->next = node->buckets;
        publish(&node->buckets, index);
    }
    node->recent_buckets[tag % CB_BUCKET_SLOTS] = index;
    return index;
}

INLINE void count_in_histogram(struct cb_thread *thread, struct cb_node *node, uint32_t node_index,
                               uint64_t duration_ns)
{
    const uint32_t log = floor_log2(duration_ns + 1) & 63;
    struct cb_log2_bucket *bucket = bucket_at(node->recent_buckets[(log + 1) % CB_BUCKET_SLOTS]);
    if (!bucket || bucket->tag != log + 1)
        bucket = bucket_at(find_bucket(thread->index, node_index, log + 1));

    uint64_t step = (duration_ns + 1 - (1ULL << log)) * CB_BUCKET_STEPS >> log;
    __asm__("" : "+r"(step)); /* the verifier must see the bound on this very register */
    if (!bucket || bucket->tag != log + 1 || step >= CB_BUCKET_STEPS)
        thread->lost[CB_LOST_HISTOGRAM]++;
    else if (++bucket->counts[step] == UINT32_MAX)
        bucket->tag |= CB_BUCKET_FULL;
}

/* In 128 bits, so that the deviation of long, steady visits does not drown in rounding. */
INLINE void add_square(struct cb_node *node, uint64_t value)
{
    const uint64_t square = value * value;
    node->squares_low += square;
    if (node->squares_low < square)
        node->squares_high++;
    if (value >> 32) {
        const uint64_t high = value >> 32, low = value & UINT32_MAX;
        node->squares_high += high * high + ((high * low + (low * low >> 33)) >> 31);
    }
}

INLINE void count_visit(struct cb_thread *thread, struct cb_node *node, uint32_t node_index,
                        uint64_t duration_ns, int64_t iteration)
{
    if (duration_ns < node->min_ns || !node->count)
        node->min_ns = duration_ns;
    if (duration_ns > node->max_ns || !node->count) {
        node->max_ns = duration_ns;
        node->slowest_iteration = iteration;
    }
    node->sum_ns += duration_ns;
    add_square(node, duration_ns);
    count_in_histogram(thread, node, node_index, duration_ns);
    node->count++;
}
