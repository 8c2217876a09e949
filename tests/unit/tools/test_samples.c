/* Samples and named counters, through a file and through a query. */
#include "loader/model/profile.h"
#include "tests/unit/tools/support.h"

static const char *pick(GRand *random, const char *const *choices, int n)
{
    return choices[g_rand_int_range(random, 0, n)];
}

static const CbFrame *random_stack(CbProfile *profile, GRand *random)
{
    static const char *const names[] = {"main", "a,b=c\\", "f<int>(\n)", ""};
    static const char *const files[] = {NULL, "a.c", "b c.h"};
    const CbFrame *stack = NULL;
    for (int depth = g_rand_int_range(random, 1, 6); depth > 0; depth--)
        stack = cb_profile_frame(profile, stack,
                                 &(CbFrame){.function = pick(random, names, 4),
                                            .module = pick(random, names, 4),
                                            .file = pick(random, files, 3),
                                            .line = (uint32_t)g_rand_int_range(random, 0, 3),
                                            .inlined = g_rand_boolean(random)});
    return stack;
}

static char *describe(const CbProfile *profile)
{
    const GPtrArray *samples = cb_profile_contents(profile)->samples;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < samples->len; i++) {
        const CbSample *sample = samples->pdata[i];
        g_string_append_printf(text, "%d %s %s %s %u %u:", (int)sample->thread->tid,
                               sample->path ? sample->path->name : "-",
                               sample->group ? sample->group->value.s : "-", sample->event,
                               (unsigned)sample->count, (unsigned)sample->weight);
        for (const CbFrame *frame = sample->stack; frame; frame = frame->caller)
            g_string_append_printf(text, " [%s|%s|%s|%u|%d]", frame->function, frame->module,
                                   frame->file ? frame->file : "?", frame->line, frame->inlined);
    }
    return g_string_free(text, FALSE);
}

static void samples_survive_a_file_and_a_merge(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *threads[] = {add_thread(profile, "app", 7, 7),
                                 add_thread(profile, "app", 7, 8)};
    const CbPath *paths[] = {NULL, make_path(profile, "main"), make_path(profile, "main/solve")};
    const CbGroup *groups[] = {
        NULL, cb_profile_group(profile, NULL, "solver", CB_TYPE_STRING, (CbValue){.s = "cg"})};
    for (int i = 0; i < 2000; i++)
        cb_profile_add_sample(profile, &(CbSample){threads[i % 2], paths[i % 3], groups[i % 5 == 0],
                                                   random_stack(profile, random),
                                                   i % 7 ? CB_SAMPLE_CPU : CB_SAMPLE_OFF_CPU, 1,
                                                   (uint64_t)i});
    save_profile(profile, "a.cali");
    g_autoptr(CbProfile) read = load_profile("a.cali");
    g_autoptr(CbProfile) merged = cb_profile_new();
    cb_profile_append(merged, read);
    g_autofree char *expected = describe(profile);
    assert_text(describe(merged), expected);
    assert_int_equal(cb_profile_contents(read)->rows->len, 0);
    assert_text(run("query -q 'SELECT sum(sample.count),count() GROUP BY mpi.rank FORMAT expand' "
                    "a.cali",
                    0),
                "sum#sample.count=2000,count=0\n");
}

static void counters_add_up_but_for_the_high_water_mark(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    CbMetrics *row = add_row(profile, add_thread(profile, "app", 7, 7), "main", 1, 100);
    for (uint64_t value = 5; value > 3; value--) {
        cb_counters_add(&row->counters, CB_ATTRIBUTE(MAX_RSS), value);
        cb_counters_add(&row->counters, "counter.cache-misses", value);
        cb_counters_add(&row->counters, "syscall.count#read", 0);
    }
    save_profile(profile, "a.cali");
    g_autoptr(CbProfile) read = load_profile("a.cali");
    const CbCounters *counters = &find_row(read, "main")->metrics.counters;
    uint64_t value = 0;
    assert_int_equal(counters->n, 3);
    assert_true(cb_counters_get(counters, CB_ATTRIBUTE(MAX_RSS), &value) && value == 5);
    assert_true(cb_counters_get(counters, "syscall.count#read", &value) && value == 0);
    assert_false(cb_counters_get(counters, "counter.cycles", &value));
    assert_text(run("query -q 'SELECT sum(counter.cache-misses) FORMAT expand' a.cali", 0),
                "sum#counter.cache-misses=9\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(samples_survive_a_file_and_a_merge),
        SCRATCH_TEST(counters_add_up_but_for_the_high_water_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
