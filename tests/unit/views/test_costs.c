/* On random stacks full of recursion, reports and call graphs agree with counting by hand. */
#include "tests/unit/views/examples.h"

#include "tools/analysis/costs.h"
#include "tools/export/export.h"
#include "tools/export/graph.h"

#define N_FUNCTIONS 5
#define N_SEEDS 30

typedef struct {
    uint64_t self[N_FUNCTIONS];
    uint64_t inclusive[N_FUNCTIONS];
} Expected;

static Expected save_random(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    Expected expected = {0};
    for (int i = 0; i < 40; i++) {
        g_autoptr(GString) stack = g_string_new(NULL);
        const uint64_t weight = (uint64_t)g_rand_int_range(random, 1, 1000);
        unsigned seen = 0;
        int function = 0;
        for (int depth = g_rand_int_range(random, 1, 8); depth > 0; depth--) {
            function = g_rand_int_range(random, 0, N_FUNCTIONS);
            expected.inclusive[function] += seen & 1U << function ? 0 : weight;
            seen |= 1U << function;
            g_string_append_printf(stack, "|%c@a.c:%d", 'a' + function,
                                   g_rand_int_range(random, 1, 3));
        }
        expected.self[function] += weight;
        add_samples(profile, thread, g_rand_boolean(random) ? "r/s/r" : NULL, CB_SAMPLE_CPU,
                    stack->str + 1, 1, weight);
    }
    save_profile(profile, "a.cali");
    return expected;
}

static gboolean read_one(char **paths, gboolean show_progress G_GNUC_UNUSED, CbExportRead *read,
                         void *data, GError **error)
{
    gboolean truncated = FALSE;
    return read(paths[0], NULL, &truncated, data, error);
}

static void check_report(const CbReport *report, const Expected *expected)
{
    const CbCostQuery query = {.event = CB_SAMPLE_CPU,
                               .levels = (const CbLevel[]){CB_LEVEL_FUNCTION, CB_LEVEL_ROOT},
                               .with_inclusive = TRUE};
    g_autoptr(CbTree) tree = cb_costs_new(report, &query);
    assert_int_equal(tree->nodes->len, 1 + N_FUNCTIONS);
    for (const CbTreeNode *node = tree->root->first_child; node; node = node->next_sibling) {
        const int function = *node->frame->function - 'a';
        assert_int_equal(node->costs[CB_COST_WEIGHT].self, expected->self[function]);
        assert_int_equal(node->costs[CB_COST_WEIGHT].inclusive, expected->inclusive[function]);
    }
}

/* Readers find inclusive cost by adding up the calls into a function. */
static void check_graph(const CbCallTree *calls, const Expected *expected)
{
    g_autoptr(GPtrArray) vertices = cb_graph_new(calls);
    Expected found = {0};
    for (guint i = 0; i < vertices->len; i++) {
        const CbVertex *vertex = vertices->pdata[i];
        for (guint e = 0; e < vertex->edges->len; e++) {
            const CbEdge *edge = vertex->edges->pdata[e];
            const CbTreeNode *symbol = (edge->callee ? edge->callee : vertex)->symbol;
            if (symbol->level == CB_LEVEL_FUNCTION)
                (edge->callee ? found.inclusive : found.self)[*cb_call_name(symbol) - 'a'] +=
                    edge->costs[0];
        }
    }
    assert_memory_equal(&found, expected, sizeof found);
}

static void test_random_stacks(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= N_SEEDS; seed++) {
        const Expected expected = save_random(seed);
        g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
        const CbExport job = {
            .paths = (char *[]){"a.cali", NULL}, .read_each = read_one, .warnings = warnings};
        g_auto(CbExportInput) input = {0};
        assert_true(cb_export_read(&job, CB_CALLS_BY_LINE, &input, NULL));
        check_report(input.report, &expected);
        check_graph(input.calls, &expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_random_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
