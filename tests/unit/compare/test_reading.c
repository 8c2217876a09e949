/* What the reading commands make of groups, samples, intervals and untidy files. */
#include "loader/model/profile.h"
#include "tests/unit/compare/made_up.h"

#define MS UINT64_C(1000000)

static void add_step(CbProfile *profile, const CbThread *thread, const char *path, int64_t step,
                     uint64_t count, uint64_t self_ns)
{
    const CbGroup *group =
        cb_profile_group(profile, NULL, "step", CB_TYPE_INT, (CbValue){.i = step});
    CbMetrics *row = cb_profile_group_row(profile, thread, make_path(profile, path), group);
    row->count = count;
    row->self_ns = self_ns;
}

static void assert_counts(const char *options, const char *expected)
{
    g_autofree char *command = g_strdup_printf(
        "report -f csv --columns count %s x.cali | sed '1d; s/.*,//' | xargs printf '%%s '",
        options);
    assert_text(run(command, 0), expected);
}

static void a_sort_orders_groups_and_sections(void **state G_GNUC_UNUSED)
{
    CbProfile *profile = new_profile();
    const CbThread *first = add_thread(profile, "app", 1, 1);
    add_step(profile, first, "a", 1, 1, 10);
    add_step(profile, first, "a", 2, 2, 50);
    add_step(profile, first, "a/in", 2, 3, 5);
    add_step(profile, first, "b", 2, 4, 1);
    add_step(profile, add_thread(profile, "app", 2, 2), "a", 3, 5, 90);
    save_and_free(profile, "x.cali");

    assert_counts("", "1 2 3 4 5 ");
    assert_counts("--sort inclusive", "5 2 3 1 4 ");
    assert_counts("--sort count", "5 4 2 3 1 ");
    assert_counts("--sort name", "1 2 3 5 4 ");
    assert_counts("--sort self --flat", "5 2 1 3 4 ");
    assert_counts("--by thread", "1 2 3 4 5 ");
    assert_counts("--by thread --sort inclusive", "5 2 3 1 4 ");
    assert_counts("--by process --sort count", "5 4 2 3 1 ");
}

static void a_diff_knows_of_samples(void **state G_GNUC_UNUSED)
{
    CbProfile *profile = new_profile();
    cb_profile_set_text(profile, "sample_event", "cpu-clock");
    cb_profile_add_sample(
        profile, &(CbSample){.thread = add_thread(profile, "app", 1, 1),
                             .event = "cpu-clock",
                             .stack = cb_profile_frame(
                                 profile, NULL, &(CbFrame){.function = "main", .module = "app"}),
                             .count = 600,
                             .weight = 600 * MS});
    save_and_free(profile, "x.cali");
    g_autofree char *text = run("\"$0\" diff x.cali x.cali", 0);
    assert_contains(text, "New: It has 600 samples");
    assert_lacks(text, "No sample");
}

static void save_interval(const char *name, uint64_t number, uint64_t open)
{
    CbProfile *profile = new_profile();
    g_autofree char *start = g_strdup_printf("2026-03-01T10:00:0%d+00:00", (int)number);
    cb_profile_set_text(profile, "start", start);
    cb_profile_set_text(profile, "serve_id", "one");
    cb_profile_set_number(profile, "serve_interval", number);
    cb_profile_set_number(profile, "duration_ns", 100 * MS);
    add_row(profile, add_thread(profile, "app", 7, 7), "main", 1, number * 30 * MS)->open = open;
    save_and_free(profile, name);
}

static void intervals_are_one_recording_to_every_command(void **state G_GNUC_UNUSED)
{
    save_interval("1", 1, 5);
    save_interval("2", 2, 4);
    save_interval("3", 3, 2);
    write_file(
        "sums.lua",
        "advise{index = 50, class = 'general', title = ('%d run, %d ns, %.0f calls, %.0f open')"
        ":format(#runs, runs[1].meta.duration_ns, runs[1]:sum('region.count'),"
        " runs[1]:sum('region.open'))}");
    static const char *const orders[] = {"1 2 3", "3 1 2", "joined"};
    g_free(run("cat 2 1 3 >joined", 0));
    assert_says("report joined >&2", 0, "from 2026-03-01T10:00:01");
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        g_autofree char *command = g_strdup_printf(
            "set -- %s; report -f csv --columns count,open $@; report $@; "
            "query -e -q 'SELECT sum(region.count) AS n, sum(region.open) AS open' $@; "
            "\"$0\" advise --no-default-rules --rules sums.lua $@",
            orders[i]);
        g_autofree char *text = run(command, 0);
        assert_contains(text, "\"main\",3,2\n");
        assert_contains(text, "300 ms elapsed");
        assert_contains(text, "n=3,open=2\n");
        assert_contains(text, "1 run, 300000000 ns, 3 calls, 2 open");
    }
}

static void blanks_at_the_ends_of_lines_join_no_name(void **state G_GNUC_UNUSED)
{
    CbProfile *profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "plain", 1, 30);
    add_row(profile, thread, "spaced ", 2, 20);
    add_row(profile, thread, "spaced /tab\t", 3, 1);
    add_row(profile, thread, "slash\\", 4, 10);
    save_and_free(profile, "x.cali");
    g_autofree char *clean = run("report -f json <x.cali -", 0);
    assert_contains(clean, "[\"spaced \", \"tab\\t\"]");
    assert_text(run("sed 's/$/  /' x.cali | report -f json -", 0), clean);
    assert_text(run("sed 's/$/ \\t\\r/' x.cali | report -f json -", 0), clean);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_sort_orders_groups_and_sections),
        SCRATCH_TEST(a_diff_knows_of_samples),
        SCRATCH_TEST(intervals_are_one_recording_to_every_command),
        SCRATCH_TEST(blanks_at_the_ends_of_lines_join_no_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
