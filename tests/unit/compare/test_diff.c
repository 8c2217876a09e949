/* `cali-bpf diff` on made-up recordings. */
#include "tests/unit/compare/made_up.h"

#define DIFF "\"$0\" diff "

static void save_benchmarks(void)
{
    save_and_free(SOLVER(1012, 987, 1003, 1041, 969, 995, 1022, 1008), "old.cali");
    save_and_free(SOLVER(1050, 1110, 1004, 1093, 1075, 1139, 1021, 1066), "new.cali");
}

static CbProfile *single(const char *path, uint64_t self_ns, CbMetrics **row)
{
    CbProfile *profile = new_profile();
    CbMetrics *metrics = add_row(profile, add_thread(profile, "solver", 1, 1), path, 2, self_ns);
    if (row)
        *row = metrics;
    return profile;
}

static void repeated_runs_are_tested(void **state G_GNUC_UNUSED)
{
    save_benchmarks();
    json_auto_t *diff = run_for_json(DIFF "-f json old.cali new.cali", 0);
    assert_string_equal(text_at(diff, "regions/1/path/1"), "solve");
    json_t *time = json_at(diff, "regions/1/inclusive_ns");
    assert_close(number_at(time, "old"), 1004625);
    assert_close(number_at(time, "new"), 1069750);
    assert_close(number_at(time, "change_percent"), 100 * 65.125 / 1004.625);
    assert_close(number_at(time, "margin_percent"), 100 * 39.24976363744117 / 1004.625);
    assert_close(number_at(time, "p"), 0.004071050828910986);
    assert_close(number_at(time, "adjusted_p"), 4 * 0.004071050828910986);
    assert_close(number_at(time, "significant"), 1);
    assert_close(number_at(diff, "regions/0/inclusive_ns/old"), 2004625);
    assert_close(number_at(diff, "regions/0/self_ns/significant"), 0);
    assert_close(number_at(diff, "command/elapsed_ns/old"), 4004625);
    assert_null(json_at(diff, "failed"));

    g_autofree char *text = run(DIFF "old.cali new.cali", 0);
    assert_contains(text, "`-solve (slower)    1.00 ms  1.07 ms   +6.5%  3.9%  0.016      4\n");
    assert_contains(text, "Welch's t-test, with Holm's correction for 4 tests");
}

static void the_limit_needs_both_size_and_significance(void **state G_GNUC_UNUSED)
{
    save_benchmarks();
    g_autofree char *failed = run(DIFF "--fail-above 6% old.cali new.cali", 1);
    assert_contains(failed, "Failed: significantly slower, by over 6%:\n- main/solve: +6.5%\n");
    g_autofree char *passed = run(DIFF "--fail-above 6.6 old.cali new.cali", 0);
    assert_contains(passed, "Passed");
    g_autofree char *faster = run(DIFF "--fail-above 0 new.cali old.cali", 0);
    assert_contains(faster, "solve (faster)");
    g_autofree char *hidden = run(DIFF "--fail-above 6 --min-percent 60 old.cali new.cali", 0);
    assert_contains(hidden, "Left out by --min-percent: 1 region.");
    save_and_free(SOLVER(500, 3000, 900, 2000), "noisy.cali");
    g_autofree char *noisy = run(DIFF "--fail-above 5 old.cali noisy.cali", 0);
    assert_contains(noisy, "Over the limit, but within the noise: 4 of the times.");
    assert_lacks(passed, "within the noise");

    json_auto_t *diff = run_for_json(DIFF "-f json --fail-above 6 old.cali new.cali", 1);
    assert_true(number_at(diff, "failed") && number_at(diff, "regions/1/failed"));
    assert_false(number_at(diff, "regions/0/failed"));
    assert_says("head -n -4 new.cali >cut.cali; " DIFF "--fail-above 6 old.cali cut.cali", 2,
                "no verdict: a file was cut short");
}

static void single_runs_claim_nothing(void **state G_GNUC_UNUSED)
{
    save_benchmarks();
    save_and_free(single("main/solve", 9000000, NULL), "one.cali");
    g_autofree char *text = run(DIFF "--fail-above 5 old.cali one.cali", 2);
    assert_contains(text, "noise cannot be told from change");
    assert_lacks(text, "slower");
    assert_lacks(text, "Passed");
    assert_says(DIFF "--fail-above 5 one.cali one.cali", 2, "a single run cannot show");
    g_autofree char *json = run(DIFF "-f json old.cali one.cali", 0);
    assert_lacks(json, "\"significant\"");
    assert_lacks(json, "\"p\"");
}

static void regions_counters_and_run_metadata(void **state G_GNUC_UNUSED)
{
    CbMetrics *row;
    CbProfile *old = single("main", 5000, &row);
    set_counter(row, CB_METRIC_PAGE_FAULTS, 100);
    cb_counters_add(&row->counters, "counter.cache-misses", 400);
    cb_counters_add(&row->counters, "counter.task-clock", 2000);
    cb_counters_add(&row->counters, "syscall.count#read", 30);
    add_row(old, add_thread(old, "solver", 1, 2), "main/before", 1, 700);
    cb_profile_set_text(old, "kernel", "6.1");
    cb_profile_set_text(old, "start", "Monday");
    cb_profile_health(old)->losses[CB_LOSS_RING] = 3;
    save_and_free(old, "old.cali");

    CbProfile *new = single("main", 5000, &row);
    cb_counters_add(&row->counters, "counter.cache-misses", 600);
    cb_counters_add(&row->counters, "counter.task-clock", 4000);
    cb_counters_add(&row->counters, "syscall.count#write", 20);
    add_row(new, add_thread(new, "solver", 1, 2), "main/after", 1, 900);
    cb_profile_set_text(new, "kernel", "6.12");
    cb_profile_set_text(new, "start", "Tuesday");
    cb_profile_set_global(new, "size", CB_TYPE_INT, (CbValue){.i = 64});
    save_and_free(new, "new.cali");

    json_auto_t *diff = run_for_json(DIFF "-f json old.cali new.cali", 0);
    assert_close(number_at(diff, "regions/0/counter.cache-misses/change_percent"), 50);
    assert_close(number_at(diff, "regions/0/syscall.count#read/new"), 0);
    assert_close(number_at(diff, "regions/0/page_faults/old"), 100);
    assert_null(json_at(diff, "regions/0/page_faults/new"));
    assert_string_equal(text_at(diff, "regions/1/presence"), "added");
    assert_null(json_at(diff, "regions/1/inclusive_ns/old"));
    assert_string_equal(text_at(diff, "regions/2/presence"), "gone");

    g_autofree char *text = run(DIFF "old.cali new.cali", 0);
    assert_contains(text, "counter.cache-misses      400      600   +50.0%\n");
    assert_contains(text, "counter.task-clock  2.00 us  4.00 us  +100.0%\n");
    assert_contains(text, "differed\n- kernel: 6.1 -> 6.12\n- global size: (none) -> 64\n\n");
    assert_contains(text, "Old: The recording is incomplete: 3 marks were overwritten");
    assert_lacks(text, "Nothing fired");
}

static void a_huge_time_is_no_gain(void **state G_GNUC_UNUSED)
{
    save_and_free(single("main", 5000, NULL), "old.cali");
    CbProfile *new = single("main", 1000, NULL);
    add_row(new, add_thread(new, "solver", 1, 2), "main/work", 1, UINT64_MAX);
    save_and_free(new, "new.cali");
    json_auto_t *diff = run_for_json(DIFF "-f json old.cali new.cali", 0);
    assert_true(number_at(diff, "regions/0/inclusive_ns/new") > 1e19);
}

static void save_rank(const char *name, uint64_t rank, uint64_t self_ns)
{
    CbProfile *profile = single("main", self_ns, NULL);
    cb_profile_set_number(profile, "rank", rank);
    cb_profile_set_text(profile, "start", "Monday");
    save_and_free(profile, name);
}

static void directories_hold_runs_or_ranks(void **state G_GNUC_UNUSED)
{
    g_free(run("mkdir runs ranks empty; touch runs/notes.txt", 0));
    save_and_free(single("main", 1000, NULL), "runs/a.cali");
    save_and_free(single("main", 1200, NULL), "runs/b.cali.gz");
    save_and_free(single("other", 50, NULL), "runs/c.cali");
    save_rank("ranks/a0.cali", 0, 700);
    save_rank("ranks/a1.cali", 1, 800);
    json_auto_t *diff = run_for_json(DIFF "-f json runs ranks", 0);
    assert_close(number_at(diff, "old/runs"), 3);
    assert_close(number_at(diff, "new/runs"), 1);
    assert_close(number_at(diff, "regions/0/inclusive_ns/old"), 2200.0 / 3);
    assert_close(number_at(diff, "regions/0/inclusive_ns/new"), 1500);

    save_rank("ranks/b0.cali", 0, 900);
    assert_says(DIFF "runs ranks", 1, "rank 1 in only 1 of 2 runs");
    save_rank("ranks/b1.cali", 1, 1000);
    json_auto_t *twice = run_for_json(DIFF "-f json runs ranks", 0);
    assert_close(number_at(twice, "regions/0/inclusive_ns/new"), 1700);
    assert_says("cp ranks/a0.cali runs; " DIFF "runs ranks", 1, "keep one kind");
    assert_says("cp ranks/a0.cali ranks/c.cali; " DIFF "ranks ranks", 1, "the same recording");
    assert_says(DIFF "empty ranks", 1, "holds no .cali");
}

/* As Caliper writes it: no date, and the rank in each record. Three regions take so many ns. */
static void save_calipers(const char *name, int rank, int ns)
{
    g_autoptr(GString) text =
        g_string_new("__rec=node,id=20,attr=10,data=276,parent=3\n"
                     "__rec=node,id=21,attr=8,data=region,parent=20\n"
                     "__rec=node,id=22,attr=10,data=2113,parent=2\n"
                     "__rec=node,id=23,attr=8,data=sum#time.duration.ns,parent=22\n"
                     "__rec=node,id=24,attr=10,data=77,parent=1\n"
                     "__rec=node,id=25,attr=8,data=mpi.rank,parent=24\n");
    for (int id = 30; id < 33; id++)
        g_string_append_printf(text,
                               "__rec=node,id=%d,attr=21,data=r%d\n"
                               "__rec=ctx,ref=%d,attr=23=25,data=%d=%d\n",
                               id, id, id, ns, rank);
    write_file(name, text->str);
}

static void calipers_ranks_and_copies_are_no_runs(void **state G_GNUC_UNUSED)
{
    g_free(run("mkdir old new", 0));
    save_calipers("old/a0.cali", 0, 1000);
    save_calipers("old/a1.cali", 1, 1000);
    save_calipers("new/a0.cali", 0, 2000);
    save_calipers("new/a1.cali", 1, 2010);
    json_auto_t *once = run_for_json(DIFF "-f json --fail-above 5 old new", 2);
    assert_close(number_at(once, "old/runs"), 1);
    assert_close(number_at(once, "total/inclusive_ns/new"), 3 * 4010);

    save_calipers("old/b0.cali", 0, 1001);
    save_calipers("old/b1.cali", 1, 1002);
    save_calipers("new/b0.cali", 0, 2001);
    save_calipers("new/b1.cali", 1, 2012);
    json_auto_t *twice = run_for_json(DIFF "-f json --fail-above 5 old new", 1);
    assert_close(number_at(twice, "old/runs"), 2);
    assert_says("gzip -k old/a0.cali old/a1.cali; " DIFF "old new", 1, "the same recording");
}

static void a_checkpoint_passes_no_limit(void **state G_GNUC_UNUSED)
{
    save_benchmarks();
    CbProfile *partial = SOLVER(500, 510, 490);
    cb_profile_health(partial)->complete = FALSE;
    save_and_free(partial, "partial.cali");
    assert_says(DIFF "--fail-above 5 old.cali partial.cali", 2, "is a checkpoint");
}

static void time_outside_the_regions_is_apart(void **state G_GNUC_UNUSED)
{
    CbProfile *profile = single("main", 1000, NULL);
    CbMetrics *outside = cb_profile_row(profile, add_thread(profile, "solver", 1, 2), NULL);
    outside->self_ns = 5000;
    set_counter(outside, CB_METRIC_PAGE_FAULTS, 70);
    save_and_free(profile, "all.cali");
    save_and_free(single("main", 1000, NULL), "marked.cali");

    json_auto_t *both = run_for_json(DIFF "-f json all.cali all.cali", 0);
    assert_string_equal(text_at(both, "regions/0/path/0"), "(outside regions)");
    assert_close(number_at(both, "regions/0/page_faults/new"), 70);
    assert_null(json_at(both, "regions/0/count"));
    json_auto_t *one = run_for_json(DIFF "-f json all.cali marked.cali", 0);
    assert_close(number_at(one, "total/inclusive_ns/change_percent"), 0);
    assert_int_equal(json_array_size(json_at(one, "regions")), 1);
}

static void names_stay_text(void **state G_GNUC_UNUSED)
{
    save_and_free(single("a|<b>*c*\n\033[2J@x", 1000, NULL), "a.cali");
    g_autofree char *markdown = run(DIFF "-f markdown a.cali a.cali", 0);
    assert_contains(
        markdown,
        "| Region | Old | New | Change | Calls |\n"
        "| --- | ---: | ---: | ---: | ---: |\n"
        "| a\\|\\<b\\>\\*c\\*\\\\n\\\\x1b\\[2J@&#8288;x | 1.00 us | 1.00 us | 0% | 2 |\n");
    g_autofree char *text = run(DIFF "a.cali a.cali; " DIFF "-f json a.cali a.cali", 0);
    assert_lacks(text, "\033");
}

static void wrong_usage(void **state G_GNUC_UNUSED)
{
    assert_says(DIFF "a.cali", 2, "two recordings");
    assert_says(DIFF "- -", 2, "only one side");
    assert_says(DIFF "-f xml a b", 2, "or html, not 'xml'");
    assert_says(DIFF "--fail-above -1 a b", 2, "takes a percentage");
    assert_says(DIFF "--fail-above nan a b", 2, "takes a percentage");
    assert_says(DIFF "absent.cali b", 1, "absent.cali");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(repeated_runs_are_tested),
        SCRATCH_TEST(the_limit_needs_both_size_and_significance),
        SCRATCH_TEST(single_runs_claim_nothing),
        SCRATCH_TEST(regions_counters_and_run_metadata),
        SCRATCH_TEST(a_huge_time_is_no_gain),
        SCRATCH_TEST(directories_hold_runs_or_ranks),
        SCRATCH_TEST(calipers_ranks_and_copies_are_no_runs),
        SCRATCH_TEST(a_checkpoint_passes_no_limit),
        SCRATCH_TEST(time_outside_the_regions_is_apart),
        SCRATCH_TEST(names_stay_text),
        SCRATCH_TEST(wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
