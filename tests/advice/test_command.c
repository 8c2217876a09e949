/* Which recordings are used, the cut-offs, and the command. */
#include "tests/advice/support.h"

#define ADVISE_COMMAND "\"$0\" advise "

/* Blocked for that share of its second. */
static CbProfile *blocked_run(int minute, uint64_t blocked_ms)
{
    CbProfile *profile = new_run(minute);
    add_times(profile, add_thread(profile, "app", 1, 1), "work", 1000 - blocked_ms, blocked_ms, 0);
    return profile;
}

static CbProcess *process_of(const CbProfile *profile)
{
    return cb_profile_contents(profile)->processes->pdata[0];
}

static CbProfile *of_build(CbProfile *profile, const char *build_id, const char *modified)
{
    process_of(profile)->build_id = build_id;
    cb_profile_set_text(profile, "executable", "/opt/app");
    cb_profile_set_text(profile, "executable_modified", modified);
    return profile;
}

static CbProfile *rank_run(int minute, int rank, uint64_t work_ms)
{
    CbProfile *profile = new_run(minute);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_times(profile, thread, "solve", work_ms, 0, 0);
    add_times(profile, thread, "MPI_Allreduce", 1000 - work_ms, 0, 0);
    process_of(profile)->has_rank = TRUE;
    process_of(profile)->rank = rank;
    cb_profile_set_number(profile, "rank", (uint64_t)rank);
    cb_profile_set_number(profile, "world_size", 2);
    return profile;
}

static void save(CbProfile *profile, const char *name)
{
    save_profile(profile, name);
    cb_profile_free(profile);
}

static json_t *json_of(const char *arguments)
{
    g_autofree char *command = g_strconcat(ADVISE_COMMAND "--format json ", arguments, NULL);
    g_autofree char *text = run(command, 0);
    return json_loads(text, 0, NULL);
}

TEST(runs_are_never_added_up)
{
    CbProfile *sampled = new_run(2);
    add_samples(sampled, add_thread(sampled, "app", 1, 1), "work", CB_SAMPLE_CPU, "main/f", 100,
                1000 * MS);
    json_auto_t *advice =
        ADVISE(blocked_run(1, 400), sampled, blocked_run(0, 900), blocked_run(1, 400));
    assert_ranking(advice, "hot-functions 100, blocked 40");
    assert_json_has(entry_of(advice, "advice", "blocked"), "400 ms blocked: 40.0% of 1.00 s");
    assert_json_has(entry_of(advice, "advice", "hot-functions"),
                    "report --lines 1.cali\",\"run\":1");
}

TEST(the_ranks_of_one_job_are_one_run)
{
    json_auto_t *advice = ADVISE(rank_run(0, 0, 1000), rank_run(0, 1, 1000), rank_run(1, 0, 200),
                                 rank_run(1, 1, 1000));
    assert_ranking(advice, "rank-imbalance 40");
    assert_json_has(advice, "solve: rank 1 took 1.00 s, and the mean of 2 is 600 ms.");
    assert_json_has(advice, "report --columns balance 2.cali 3.cali");
    assert_json_has(advice, "cali-bpf fprof -- mpirun -n 2 ./app");

    json_auto_t *apart = ADVISE(rank_run(0, 0, 200), rank_run(30, 1, 1000));
    assert_ranking(apart, "");
    assert_json_has(entry_of(apart, "lacking", "rank-imbalance"), "other ranks");
}

TEST(the_newest_build_is_the_focus)
{
    CbProfile *other = blocked_run(0, 800);
    process_of(other)->program = "solver";
    save(other, "other.cali");
    save(of_build(blocked_run(1, 200), "bb", "2026-03-01T09:30:00+00:00"), "new.cali.gz");
    save(of_build(blocked_run(2, 900), "aa", "2026-03-01T10:00:00+01:00"), "old.cali");
    save(new_run(3), "empty.cali");
    write_file("damaged.cali", "nonsense\n");
    json_auto_t *advice = json_of("");
    assert_ranking(advice, "blocked 20");
    g_autofree char *text = run(ADVISE_COMMAND, 0);
    assert_true(g_str_has_prefix(text, "Focus\n  Executable  /opt/app\n"
                                       "  Modified    2026-03-01T09:30:00+00:00\n"
                                       "  Processor   8 CPUs, allowed: CPU 0-3\n"));
    assert_contains(text, "run 1   new.cali.gz, 2026-03-01T10:01:00+00:00, 1.00 s\n");
    assert_contains(text, "old.cali: another build, modified 2026-03-01T10:00:00+01:00\n");
    assert_contains(text, "other.cali: another program, solver\n");
    assert_contains(text, "empty.cali: nothing was recorded\n");
    assert_contains(text, "  damaged.cali: ");
    assert_contains(text, "sleeping.lua");
    assert_contains(
        text, " 20.0  Blocked, for a cause that was not measured [general, blocked, run 1]\n");
    assert_true(g_str_has_suffix(text, "minimum index 5, minimum count 5, maximum count 15.\n"));

    json_auto_t *named = json_of("old.cali");
    assert_ranking(named, "blocked 90");
    assert_says(ADVISE_COMMAND "damaged.cali old.cali", 1, "damaged.cali");
}

TEST(cut_offs_limit_the_list)
{
    save(blocked_run(0, 0), "run.cali");
    write_file("r.lua", "for _, index in ipairs { 1, 30, 2, 20, 3, 10, 4 } do "
                        "advise { index = index, class = 'cpu', title = 't' } end");
    static const char *const cases[][3] = {
        {"", "r 30, r 20, r 10, r 4, r 3", "\"hidden\":2"},
        {"--min-count 0", "r 30, r 20, r 10", "\"min_count\":0"},
        {"--min-count 1 --min-index 20", "r 30, r 20", "\"min_index\":20"},
        {"--max-count 1", "r 30", "\"hidden\":6"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *arguments = g_strconcat("--rules r.lua ", cases[i][0], NULL);
        json_auto_t *advice = json_of(arguments);
        assert_ranking(advice, cases[i][1]);
        assert_json_has(json_object_get(advice, "cutoffs"), cases[i][2]);
    }
}

TEST(users_rules_join_or_replace_the_shipped)
{
    save(blocked_run(0, 500), "run.cali");
    write_file("blocked.lua", "");
    write_file("bad.lua", "\nerror('\\27[2J')");
    json_auto_t *advice = json_of("--rules blocked.lua");
    assert_ranking(advice, "");
    g_autofree char *text = run(ADVISE_COMMAND "--rules bad.lua", 1);
    assert_contains(text, "Broken rules\n  bad.lua:2: \\x1b[2J\n");
    assert_contains(text, " 50.0  Blocked");
    assert_text(read_file("err"), "cali-bpf: broken rule: bad.lua:2: \\x1b[2J\n");
}

TEST(a_recordings_notes_are_told_once)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = rank_run(0, rank, 500);
        cb_profile_add_note(profile, "The machine is noisy.");
        save(profile, rank ? "1.cali" : "0.cali");
    }
    assert_text(run(ADVISE_COMMAND "| grep noisy", 0), "          The machine is noisy.\n");
}

TEST(the_manuals_rule_works)
{
    CbProfile *profile = blocked_run(0, 0);
    add_times(profile, add_thread(profile, "app", 2, 2), "main/checkpoint/write", 250, 0, 0);
    save(profile, "run.cali");
    g_free(run(
        "sed -n '/^```lua/,/^```$/{/```/!p}' " ADVICE_DIRECTORY "/../../docs/advice.md >c.lua", 0));
    json_auto_t *advice = json_of("--no-default-rules --rules c.lua");
    assert_ranking(advice, "c 20");
}

TEST(rules_can_query_each_metric_of_the_table)
{
    CbProfile *profile = new_run(0);
    add_every_metric(add_row(profile, add_thread(profile, "app", 1, 1), "main", 0, 0));
    save(profile, "run.cali");
    g_autoptr(GString) rule = g_string_new(
        "local function check(name, value)\n"
        "  local rows = runs[1]:query('SELECT sum(\"' .. name .. '\") AS x GROUP BY path')\n"
        "  assert(runs[1].attributes[name] and rows[1].x == value, name)\n"
        "end\n"
        "assert(not runs[1].attributes['sample.count'])\n");
    for (CbMetricId id = 0; id < CB_N_METRICS; id++)
        if (!cb_metric_table[id].total_of && !cb_metric_table[id].is_estimate)
            g_string_append_printf(rule, "check('%s', %" G_GUINT64_FORMAT ")\n", example_name(id),
                                   example_value(id));
    write_file("each.lua", g_string_append(rule, "return lacks('nothing: all checked')\n")->str);
    json_auto_t *advice = json_of("--no-default-rules --rules each.lua");
    assert_json_has(advice, "nothing: all checked");
}

/* Their names and starts interleave, so only the jobs' names tell which rank goes where. */
TEST(jobs_that_overlap_are_runs_apart)
{
    CbProfile *parts[] = {rank_run(0, 0, 200), rank_run(0, 0, 1000), rank_run(0, 1, 1000),
                          rank_run(0, 1, 200), NULL};
    for (int i = 0; i < 4; i++)
        cb_profile_set_text(parts[i], "job", i == 0 || i == 3 ? "short" : "long");
    json_auto_t *advice = advise_on(parts);
    assert_ranking(advice, "");
    assert_null(entry_of(advice, "lacking", "rank-imbalance"));
}

TEST(names_stay_text)
{
    CbProfile *profile = new_run(0);
    CbMetrics *row = add_row(profile, add_thread(profile, "app", 1, 1), "\033[2J*'\xff", 1000, MS);
    row->overhead_ns = 99 * MS;
    save(profile, "-a b.cali");
    g_autofree char *text = run(ADVISE_COMMAND, 0);
    assert_lacks(text, "\033");
    assert_contains(text,
                    "More: cali-bpf run --exclude $'\\033\\134[2J\\134*\\047\\377' -- ./app\n");
}

TEST(wrong_usage_is_refused)
{
    assert_says(ADVISE_COMMAND, 1, "there is no recording in this directory");
    write_file("damaged.cali", "nonsense\n");
    assert_says(ADVISE_COMMAND, 1, "damaged.cali");
    save(blocked_run(0, 0), "run.cali");
    assert_says(ADVISE_COMMAND "--rules missing", 1, "cannot read the rules in missing");
    assert_says(ADVISE_COMMAND "--rules .", 1, "there is no rule in .");
    assert_says(ADVISE_COMMAND "--no-default-rules", 2, "leaves no rule");
    assert_says(ADVISE_COMMAND "--format csv", 2, "takes text or json");
    assert_says(ADVISE_COMMAND "--min-index nan", 2, "from 0 to 100");
    assert_says(ADVISE_COMMAND "--min-count -1", 2, "from 0 up");
    assert_says(ADVISE_COMMAND "--max-count 0", 2, "from 1 up");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(runs_are_never_added_up),
        SCRATCH_TEST(the_ranks_of_one_job_are_one_run),
        SCRATCH_TEST(the_newest_build_is_the_focus),
        SCRATCH_TEST(cut_offs_limit_the_list),
        SCRATCH_TEST(users_rules_join_or_replace_the_shipped),
        SCRATCH_TEST(a_recordings_notes_are_told_once),
        SCRATCH_TEST(the_manuals_rule_works),
        SCRATCH_TEST(rules_can_query_each_metric_of_the_table),
        SCRATCH_TEST(jobs_that_overlap_are_runs_apart),
        SCRATCH_TEST(names_stay_text),
        SCRATCH_TEST(wrong_usage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
