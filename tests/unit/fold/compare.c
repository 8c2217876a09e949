#include "tests/unit/fold/compare.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 64

typedef unsigned __int128 wide;

const struct model_path *path_of(const Program *program, uint32_t node)
{
    if (node == program->thread->root)
        return program->model.root;
    const struct model_path *parent = path_of(program, node_at(node)->parent);
    return parent ? g_hash_table_lookup(parent->children, (void *)node_at(node)->name) : NULL;
}

struct cb_node *child_of(const struct cb_thread *thread, uint32_t parent, uint64_t name)
{
    for (uint32_t at = thread->nodes; at; at = node_at(at)->next)
        if (node_at(at)->parent == parent && node_at(at)->name == name)
            return node_at(at);
    fail_msg("node %u has no child %#" G_GINT64_MODIFIER "x", parent, name);
    abort();
}

uint64_t histogram_total(const struct cb_node *node)
{
    uint64_t total = 0;
    for (uint32_t at = node->buckets; at; at = bucket_at(at)->next)
        for (int step = 0; step < CB_BUCKET_STEPS; step++)
            total += bucket_at(at)->counts[step];
    return total;
}

static void assert_histogram_matches(const struct cb_node *node, const struct model_path *path)
{
    uint32_t wanted[BUCKETS][CB_BUCKET_STEPS] = {0}, found[BUCKETS][CB_BUCKET_STEPS] = {0};
    for (guint i = 0; i < path->visits->len; i++) {
        const uint64_t value = g_array_index(path->visits, struct model_visit, i).duration_ns + 1;
        const int bucket = 63 - __builtin_clzll(value);
        wanted[bucket][(wide)value * CB_BUCKET_STEPS / (1ULL << bucket) - CB_BUCKET_STEPS]++;
    }
    /* Not added up: a second bucket with the same tag would be a waste of the pool. */
    for (uint32_t at = node->buckets; at; at = bucket_at(at)->next) {
        assert_in_range(bucket_at(at)->tag, 1, BUCKETS);
        for (int step = 0; step < CB_BUCKET_STEPS; step++)
            found[bucket_at(at)->tag - 1][step] = bucket_at(at)->counts[step];
    }
    assert_int_equal(memcmp(found, wanted, sizeof wanted), 0);
}

void assert_visits_match(const struct cb_node *node, const struct model_path *path)
{
    assert_int_equal(node->count, path->visits->len);
    assert_int_equal(node->partial_count, path->partial_count);
    if (!path->visits->len)
        return;

    const struct model_visit *visits = (const struct model_visit *)path->visits->data;
    const struct model_visit *slowest = visits;
    uint64_t sum_ns = 0, min_ns = UINT64_MAX;
    wide squares = 0;
    for (const struct model_visit *visit = visits; visit < visits + path->visits->len; visit++) {
        sum_ns += visit->duration_ns;
        squares += (wide)visit->duration_ns * visit->duration_ns;
        min_ns = MIN(min_ns, visit->duration_ns);
        if (visit->duration_ns > slowest->duration_ns)
            slowest = visit;
    }
    assert_int_equal(node->sum_ns, sum_ns);
    assert_int_equal(node->min_ns, min_ns);
    assert_int_equal(node->max_ns, slowest->duration_ns);
    assert_int_equal(node->slowest_iteration, slowest->iteration);
    assert_int_equal(node->squares_low, (uint64_t)squares);
    assert_int_equal(node->squares_high, (uint64_t)(squares >> 64));
}

static uint64_t count_paths(const struct model_path *path)
{
    uint64_t count = 1;
    GHashTableIter iter;
    void *child = NULL;
    g_hash_table_iter_init(&iter, path->children);
    while (g_hash_table_iter_next(&iter, NULL, &child))
        count += count_paths(child);
    return count;
}

static void assert_open_frames_match(const Program *program)
{
    const GArray *stack = program->model.stack;
    uint32_t at = program->thread->top;
    for (guint i = stack->len; i > 0; i--, at = node_at(at)->parent) {
        const struct model_frame *frame = &g_array_index(stack, struct model_frame, i - 1);
        assert_ptr_equal(path_of(program, at), frame->path);
        assert_int_equal(node_at(at)->partial, frame->partial);
        assert_int_equal(program->thread->clock_ns - node_at(at)->began_ns,
                         frame->visit.duration_ns);
    }
    assert_int_equal(at, program->thread->root);
}

void assert_matches_model(const Program *program)
{
    const struct cb_thread *thread = program->thread;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    assert_sound(thread);
    for (uint32_t at = thread->nodes; at; at = node_at(at)->next) {
        const struct cb_node *node = node_at(at);
        const struct model_path *path = path_of(program, at);
        assert_true(path && g_hash_table_add(seen, (void *)path));
        if (!path)
            return;
        assert_int_equal(node->self_ns, path->self_ns);
        assert_int_equal(node->blocked_ns, path->blocked_ns);
        assert_int_equal(node->runqueue_ns, path->runqueue_ns);
        assert_visits_match(node, path);
        assert_histogram_matches(node, path);
    }
    assert_int_equal(g_hash_table_size(seen), count_paths(program->model.root));
    assert_open_frames_match(program);

    assert_int_equal(thread->marks, program->model.marks);
    assert_int_equal(thread->mismatched_ends, program->model.mismatched_ends);
    assert_int_equal(thread->overhead_ns, program->model.overhead_ns);
    for (int cause = 0; cause < CB_LOST_CAUSES; cause++)
        assert_int_equal(thread->lost[cause], program->model.lost[cause]);
}

void assert_sound(const struct cb_thread *thread)
{
    static const struct cb_node no_node;
    static const struct cb_log2_bucket no_bucket;
    assert_memory_equal(node_at(0), &no_node, sizeof no_node);
    assert_memory_equal(bucket_at(0), &no_bucket, sizeof no_bucket);

    /* The list has the newest first, so a parent that is still to come rules out a cycle. */
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    uint64_t self_ns = 0, visits = 0, in_histograms = 0;
    for (uint32_t at = thread->nodes; at; at = node_at(at)->next) {
        const struct cb_node *node = node_at(at);
        assert_true(g_hash_table_add(listed, GUINT_TO_POINTER(at)));
        assert_false(g_hash_table_contains(listed, GUINT_TO_POINTER(node->parent)));
        assert_int_equal(node->parent == 0, at == thread->root);
        if (node->role >= CB_ROLE_LIKE_CALLS && node->role <= CB_ROLE_SNAPSHOT) {
            assert_int_not_equal(at, thread->top); /* these only repeat the paths' times */
            continue;
        }
        if (node->name > CB_NAME_OVERFLOW)
            assert_true(g_hash_table_contains(host.announced, (void *)node->name));
        if (node->role == CB_ROLE_QUANTITY || node->role == CB_ROLE_TOO_DEEP)
            continue;
        assert_true(node->blocked_ns + node->runqueue_ns <= node->self_ns);
        assert_true(node->min_ns <= node->max_ns && node->max_ns <= node->sum_ns);
        assert_true(node->sum_ns <= thread->clock_ns);
        self_ns += node->self_ns;
        visits += node->count;
        in_histograms += histogram_total(node);
    }
    assert_true(g_hash_table_contains(listed, GUINT_TO_POINTER(thread->top)));
    assert_int_equal(self_ns, thread->clock_ns);
    assert_int_equal(in_histograms + thread->lost[CB_LOST_HISTOGRAM], visits);
}
