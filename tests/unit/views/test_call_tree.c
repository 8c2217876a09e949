/* The tree's sums agree with counting by hand, and its depth costs no stack. */
#include "tests/unit/views/examples.h"

#include "loader/base/keys.h"
#include "tools/analysis/tree.h"

#define N_NODES 200
#define N_SEEDS 20
#define DEPTH 200000

static gboolean is_below(const CbTreeNode *node, const CbTreeNode *above)
{
    while (node && node != above)
        node = node->parent;
    return node != NULL;
}

static CbTree *make_random(CbProfile *profile, GRand *random)
{
    CbTree *tree = cb_tree_new(1, FALSE);
    while (tree->nodes->len < N_NODES) {
        const CbPath *path = NULL;
        const uint32_t depth = (uint32_t)g_rand_int_range(random, 1, 7);
        while (!path || path->depth < depth) {
            const char name[] = {(char)g_rand_int_range(random, 'a', 'e'), '\0'};
            path = cb_profile_path(profile, path, CB_KIND_REGION, name);
        }
        CbTreeNode *node = cb_tree_region(tree, tree->root, path);
        assert_ptr_equal(node->path, path);
        assert_ptr_equal(node->parent->path, path->parent);
        node->costs[0].self += (uint64_t)g_rand_int_range(random, 1, 1000);
    }
    return tree;
}

static CbTree *flatten(CbProfile *profile, CbTree *tree)
{
    CbTree *names = cb_tree_new(1, FALSE);
    tree->root->flat = names->root;
    for (guint i = 1; i < tree->nodes->len; i++) {
        CbTreeNode *node = cb_tree_node(tree, i);
        node->flat =
            cb_tree_region(names, names->root, cb_profile_path_like(profile, NULL, node->path));
    }
    cb_tree_flatten(tree, names);
    return names;
}

static void test_a_name_counts_once_under_recursion(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= N_SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(CbProfile) profile = cb_profile_new();
        g_autoptr(CbTree) tree = make_random(profile, random);
        cb_tree_sum(tree);
        g_autoptr(CbTree) names = flatten(profile, tree);
        for (const CbTreeNode *name = names->root; name; name = cb_tree_next(name, names->root)) {
            CbCost expected = {0};
            for (guint i = 0; i < tree->nodes->len; i++) {
                const CbTreeNode *node = cb_tree_node(tree, i);
                const uint64_t self = node->costs[0].self;
                const CbTreeNode *above = node;
                while (above && above->flat != name)
                    above = above->parent;
                expected.self += above == node ? self : 0;
                expected.inclusive += above ? self : 0;
            }
            assert_memory_equal(name->costs, &expected, sizeof expected);
        }
    }
}

static void test_each_rank_is_summed_alone(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(CbProfile) profile = cb_profile_new();
    g_autoptr(CbTree) tree = make_random(profile, random);
    for (int rank = 0; rank < N_SEEDS; rank++) {
        g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(CbNodeTime));
        for (uint64_t ns = 1; ns <= 30; ns++) {
            const guint index = (guint)g_rand_int_range(random, 1, N_NODES);
            g_array_append_vals(times, &(CbNodeTime){cb_tree_node(tree, index), ns}, 1);
        }
        g_autoptr(GPtrArray) reached = cb_tree_sum_times(tree, times);
        guint n_reached = 0;
        for (guint i = 0; i < tree->nodes->len; i++) {
            const CbTreeNode *node = cb_tree_node(tree, i);
            uint64_t expected_ns = 0;
            for (guint t = 0; t < times->len; t++) {
                const CbNodeTime *time = &g_array_index(times, CbNodeTime, t);
                expected_ns += is_below(time->node, node) ? time->self_ns : 0;
            }
            n_reached += expected_ns > 0;
            assert_int_equal(g_ptr_array_find(reached, node, NULL) ? node->costs[0].inclusive : 0,
                             expected_ns);
        }
        assert_int_equal(reached->len, n_reached);
    }
}

static int costliest_first(const CbTreeNode *a, const CbTreeNode *b, const void *data G_GNUC_UNUSED)
{
    return CB_COMPARE(b->costs[0].inclusive, a->costs[0].inclusive);
}

/* Each level has a leaf beside the next level, which sorts before it. */
static void test_any_depth(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = cb_profile_new();
    g_autoptr(CbTree) tree = cb_tree_new(1, FALSE);
    const CbPath *path = NULL;
    for (int i = 0; i < DEPTH; i++) {
        cb_tree_region(tree, tree->root, cb_profile_path(profile, path, CB_KIND_REGION, "leaf"));
        path = cb_profile_path(profile, path, CB_KIND_REGION, "r");
    }
    cb_tree_region(tree, tree->root, path)->costs[0].self = 7;
    cb_tree_sum(tree);
    cb_tree_sort(tree, costliest_first, NULL);
    g_autoptr(CbTree) names = flatten(profile, tree);
    assert_int_equal(names->nodes->len, 3);
    assert_int_equal(tree->root->first_child->flat->costs[0].inclusive, 7);

    guint n = 0;
    for (const CbTreeNode *node = tree->root; (node = cb_tree_next(node, tree->root)); n++)
        assert_int_equal(node->path->depth, n < DEPTH ? n + 1 : 2 * DEPTH - n);
    assert_int_equal(n, 2 * DEPTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_name_counts_once_under_recursion),
        cmocka_unit_test(test_each_rank_is_summed_alone),
        cmocka_unit_test(test_any_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
