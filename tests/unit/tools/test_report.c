/* `cali-bpf report`, run as a user runs it, on recordings that the tests make up. */
#include "tests/unit/tools/support.h"

#include "loader/base/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MS UINT64_C(1000000)

static json_t *run_json(const char *arguments)
{
    g_autofree char *command = g_strconcat("report --format json ", arguments, NULL);
    g_autofree char *out = run(command, 0);
    json_t *root = json_loads(out, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(root);
    return root;
}

static char *member(const json_t *object, const char *key)
{
    return json_dumps(json_object_get(object, key), JSON_ENCODE_ANY | JSON_COMPACT);
}

static void assert_csv(const char *arguments, const char *expected)
{
    g_autofree char *command = g_strconcat("report --format csv ", arguments, NULL);
    assert_text(run(command, 0), expected);
}

static void set_waits(CbMetrics *metrics, uint64_t blocked_ns)
{
    set_counter(metrics, CB_METRIC_CPU_NS, metrics->self_ns - blocked_ns);
    set_counter(metrics, CB_METRIC_BLOCKED_NS, blocked_ns);
    set_counter(metrics, CB_METRIC_RUNQUEUE_NS, 0);
}

/* A main thread that is still in its loop, and two workers that it started there. */
static void save_solver(const char *name, const char *program)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "command", program);
    cb_profile_set_number(profile, "duration_ns", 400 * MS);
    const CbThread *thread = add_thread(profile, program, 10, 10);
    CbMetrics *outer = add_row(profile, thread, "main", 0, 100 * MS);
    outer->open = 1;
    set_waits(outer, 100 * MS);

    const CbPath *path = cb_profile_path(profile, make_path(profile, "main"), CB_KIND_LOOP, "step");
    CbMetrics *loop = cb_profile_row(profile, thread, path);
    *loop = (CbMetrics){.count = 1, .threads = 1, .self_ns = 300 * MS, .slowest_iteration = 1};
    cb_stats_add(&loop->visits, 300 * MS);
    cb_stats_add(&loop->iterations, 100 * MS);
    cb_stats_add(&loop->iterations, 200 * MS);
    set_waits(loop, 0);
    set_counter(loop, CB_METRIC_USER_TICKS, 2);
    set_counter(loop, CB_METRIC_SYSTEM_TICKS, 1);

    for (int64_t tid = 11; tid <= 12; tid++) {
        CbThread *worker = add_thread(profile, program, 10, tid);
        worker->origin = path;
        CbMetrics *work = add_row(profile, worker, "work", 1, 300 * MS);
        cb_stats_add(&work->visits, 300 * MS);
        set_waits(work, 75 * MS);
    }
    save_profile(profile, name);
}

static void save_rank(const char *name, int64_t rank, uint64_t solve_ns, int n_threads)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbProcess *process = cb_profile_add_process(
        profile,
        &(CbProcess){.pid = 7, .merged = 1, .program = "app", .has_rank = TRUE, .rank = rank});
    for (int i = 0; i < n_threads; i++) {
        const CbThread *thread =
            cb_profile_add_thread(profile, &(CbThread){process, 7 + i, 1, "app", NULL, 0});
        add_row(profile, thread, "main", 1, 10);
        add_row(profile, thread, "main/solve", 1, solve_ns);
        if (rank == 1500)
            add_row(profile, thread, "main/solve/solve", 1, 5);
    }
    save_profile(profile, name);
}

static void missing_ranks_are_told(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {"r0", "r1"};
    for (int64_t rank = 0; rank < 2; rank++) {
        g_autoptr(CbProfile) profile = new_profile();
        cb_profile_set_number(profile, "world_size", 2);
        const CbProcess *process = cb_profile_add_process(
            profile,
            &(CbProcess){.pid = 7, .merged = 1, .program = "app", .has_rank = TRUE, .rank = rank});
        add_row(profile, cb_profile_add_thread(profile, &(CbThread){process, 7, 1, "app", NULL, 0}),
                "main", 1, 10);
        save_profile(profile, names[rank]);
    }
    assert_says("report r1 >&2", 0, "This is 1 of the job's 2 ranks");
    g_autofree char *whole = run("report r0 r1", 0);
    assert_lacks(whole, "the job's");
}

static void save_interval(const char *name, const char *id, uint64_t number, uint64_t open)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "serve_id", id);
    cb_profile_set_number(profile, "serve_interval", number);
    cb_profile_set_number(profile, "duration_ns", 100 * MS);
    add_row(profile, add_thread(profile, "app", 7, 7), "main", 1, 10)->open = open;
    save_profile(profile, name);
}

static void intervals_make_one_recording(void **state G_GNUC_UNUSED)
{
    save_interval("a1", "a", 1, 5);
    save_interval("a2", "a", 2, 3);
    save_interval("a3", "a", 3, 0);
    save_interval("b1", "b", 1, 20);
    static const char *const cases[][2] = {
        {"a1", "1,5"},       {"a1 a2", "2,3"},     {"a2 a1", "2,3"},
        {"a1 a3 a2", "3,0"}, {"a1 b1 a2", "3,23"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *arguments = g_strconcat("--columns count,open ", cases[i][0], NULL);
        g_autofree char *expected =
            g_strconcat("path,name,count,open\n\"main\",\"main\",", cases[i][1], "\n", NULL);
        assert_csv(arguments, expected);
    }
    assert_says("report a1 a2 a3 >&2", 0, "300 ms elapsed, ");
    assert_says("report b1 a1 a2 >&2", 0, "200 ms elapsed (the longest)");
}

static void ranks_are_compared(void **state G_GNUC_UNUSED)
{
    save_rank("a.cali", 0, 100, 1);
    save_rank("b.cali", 1500, 300, 1);
    save_rank("c.cali", 2, 20, 1);
    save_rank("d.cali", 2, 40, 2);
    assert_csv("--columns balance ?.cali",
               "path,name,ranks,rank_min_ns,rank_mean_ns,rank_max_ns,slowest_rank\n"
               "\"main\",\"main\",3,110,185,315,1500\n"
               "\"main/solve\",\"solve\",3,100,168,305,1500\n"
               "\"main/solve/solve\",\"solve\",1,5,5,5,1500\n");
    assert_csv("--flat --columns rank_max ?.cali",
               "path,name,rank_max_ns\n\"solve\",\"solve\",305\n\"main\",\"main\",315\n");
    assert_text(run("report -f table ?.cali | grep '^main/solve ' | tr -s ' '", 0),
                "main/solve (5 threads) 5 505 ns 91.0 500 ns 3 100 ns 168 ns 305 ns 1500\n");
    assert_text(run("report -f csv ?.cali | head -1 | grep -o 'overhead.*'", 0),
                "overhead_ns,ranks,rank_min_ns,rank_mean_ns,rank_max_ns,slowest_rank\n");

    json_auto_t *tied = run_json("d.cali c.cali a.cali");
    assert_text(member(json_array_get(json_object_get(tied, "regions"), 1), "slowest_rank"), "0");
    g_autofree char *apart = run("report -f json --by rank ?.cali; report -f csv c.cali d.cali", 0);
    assert_lacks(apart, "slowest_rank");
}

static void a_rank_may_have_many_threads(void **state G_GNUC_UNUSED)
{
    save_rank("a.cali", 0, 100, 1);
    save_rank("b.cali", 1, 1, 1000);
    assert_csv("--columns rank_min,rank_max,slowest_rank ?.cali",
               "path,name,rank_min_ns,rank_max_ns,slowest_rank\n"
               "\"main\",\"main\",110,11000,1\n\"main/solve\",\"solve\",100,1000,1\n");
}

static void the_default_tree(void **state G_GNUC_UNUSED)
{
    save_solver("p.cali", "solver");
    assert_text(run("COLUMNS=72 report p.cali", 0),
                "solver\n"
                "400 ms elapsed, 3 threads\n"
                "100% = 1.00 s in regions, summed over threads\n"
                "\n"
                "Region            Calls  Inclusive     %    Self     CPU    Wait\n"
                "work (2 threads)      2     600 ms  60.0  600 ms  450 ms  150 ms\n"
                "main (open)           0     400 ms  40.0  100 ms       0  100 ms\n"
                "`-step                1     300 ms  30.0  300 ms  300 ms       0\n"
                "\n"
                "Loop       Iterations    Mean     Min     p50     p99     Max  Slowest\n"
                "main/step           2  150 ms  100 ms  100 ms  200 ms  200 ms       #1\n"
                "\n"
                "CPU and waiting are parts of self time. Open visits were still running:\n"
                "their time counts, but they are not calls yet.\n");
}

static void json_has_what_was_measured_and_no_more(void **state G_GNUC_UNUSED)
{
    save_solver("p.cali", "solver");
    json_auto_t *root = run_json("- <p.cali");
    const json_t *regions = json_object_get(root, "regions");
    assert_text(member(root, "meta"), "{\"command\":\"solver\",\"duration_ns\":400000000}");
    assert_text(member(json_object_get(root, "health"), "complete"), "true");
    assert_text(member(json_object_get(root, "health"), "lost_marks"), "0");
    assert_text(json_dumps(json_array_get(regions, 1), JSON_COMPACT),
                "{\"path\":[\"main\"],\"kind\":\"region\",\"attributes\":{},"
                "\"count\":0,\"open\":1,\"threads\":1,"
                "\"inclusive_ns\":400000000,\"percent\":40.0,\"self_ns\":100000000,\"cpu_ns\":0,"
                "\"blocked_ns\":100000000,\"runqueue_ns\":0,\"overhead_ns\":0}");

    const json_t *loop = json_array_get(regions, 2);
    assert_text(member(loop, "path"), "[\"main\",\"step\"]");
    assert_text(member(loop, "p99_ns"), "300000000");
    assert_text(member(loop, "user_ns"), "200000000");
    assert_text(member(loop, "system_ns"), "100000000");
    assert_text(member(loop, "ticks"), "3");
    assert_text(member(loop, "split_approximate"), "true");
    assert_text(member(json_object_get(loop, "iterations"), "mean_ns"), "150000000");
    assert_text(member(json_object_get(loop, "iterations"), "slowest"), "1");
}

static void threads_are_split_nested_sorted_and_cut(void **state G_GNUC_UNUSED)
{
    save_solver("p.cali", "s");
    assert_csv("--by thread --depth 1 --columns percent",
               "path,name,program,pid,tid,thread_name,percent\n"
               "\"main\",\"main\",\"s\",10,10,\"s\",40.0000\n"
               "\"work\",\"work\",\"s\",10,11,\"s\",30.0000\n"
               "\"work\",\"work\",\"s\",10,12,\"s\",30.0000\n");
    assert_csv("--nest-threads --columns threads,percent",
               "path,name,threads,percent\n"
               "\"main\",\"main\",1,100.0000\n"
               "\"main/step\",\"step\",1,90.0000\n"
               "\"main/step/work\",\"work\",2,60.0000\n");
    assert_csv("--sort name --min-percent 40 --columns count",
               "path,name,count\n\"main\",\"main\",0\n\"work\",\"work\",2\n");

    g_autofree char *times = run("report --columns times", 0);
    assert_contains(times, "Wall/call  Incl.user  User/call  Incl.sys  Sys/call");
    assert_contains(times, "400 ms    ~200 ms    ~200 ms   ~100 ms   ~100 ms");
}

static void recursion_is_not_counted_twice(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "f", 1, 1);
    add_row(profile, thread, "f/g", 1, 10);
    add_row(profile, thread, "f/g/f", 2, 100);
    add_row(profile, thread, "h/g", 1, 1000);
    add_row(profile, add_thread(profile, "app", 1, 2), "g", 1, 10000);
    save_profile(profile, "p.cali");
    assert_csv("--flat --columns count,threads,inclusive,self --min-percent 0.5 --sort count",
               "path,name,count,threads,inclusive_ns,self_ns\n"
               "\"f\",\"f\",3,1,111,101\n\"g\",\"g\",3,2,11110,11010\n\"h\",\"h\",0,0,1000,0\n");
}

static void programs_are_never_silently_blended(void **state G_GNUC_UNUSED)
{
    save_solver("a.cali", "one");
    save_solver("b.cali.gz", "two");
    g_autofree char *tree = run("report a.cali b.cali.gz", 0);
    assert_contains(tree, "Program one: 1.00 s\n");
    assert_contains(tree, "Program two: 1.00 s\n");
    assert_says("report --format csv a.cali b.cali.gz", 0, "2 different programs are merged");

    json_auto_t *root = run_json("a.cali b.cali.gz");
    assert_text(member(root, "meta"), "{\"duration_ns\":400000000}");
    assert_text(member(json_array_get(json_object_get(root, "regions"), 0), "count"), "4");
}

static void a_counter_that_some_files_lack_is_absent(void **state G_GNUC_UNUSED)
{
    save_solver("a.cali", "solver");
    g_autoptr(CbProfile) profile = new_profile();
    add_row(profile, add_thread(profile, "solver", 1, 1), "work", 1, 5);
    save_profile(profile, "b.cali");
    assert_csv("--depth 1 --columns cpu a.cali b.cali",
               "path,name,cpu_ns\n\"work\",\"work\",\n\"main\",\"main\",0\n");
}

static void names_stay_text(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    const char *names[] = {"", "=1+\"2\",3", "a/b\n\033[2J", "é\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        cb_profile_row(profile, thread, cb_profile_path(profile, NULL, CB_KIND_REGION, names[i]));
    save_profile(profile, "p.cali");

    assert_csv("--columns count",
               "path,name,count\n\"\",\"\",0\n"
               "\"'=1+\"\"2\"\",3\",\"'=1+\"\"2\"\",3\",0\n"
               "\"a\\/b\\n\\x1b[2J\",\"a/b\\n\\x1b[2J\",0\n\"é\\xff\",\"é\\xff\",0\n");
    g_autofree char *tree = run("report --columns count", 0);
    assert_contains(tree, "\"\"                0\n=1+\"2\",3          0\n"
                          "a/b\\n\\x1b[2J      0\né\\xff             0\n");
    json_auto_t *root = run_json("");
    const json_t *region = json_array_get(json_object_get(root, "regions"), 2);
    assert_string_equal(json_string_value(json_array_get(json_object_get(region, "path"), 0)),
                        names[2]);
}

static void long_and_deep_paths_fit_and_keep_their_numbers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    const CbPath *path = NULL;
    for (int depth = 0; depth < 1024; depth++) {
        path = cb_profile_path(profile, path, CB_KIND_REGION,
                               "日本::a_rather_long_template<with, several, arguments>::call");
        CbMetrics *metrics = cb_profile_row(profile, thread, path);
        *metrics = (CbMetrics){.count = 123456789, .open = 1, .threads = 1, .self_ns = MS};
        set_waits(metrics, 0);
    }
    save_profile(profile, "p.cali");

    for (size_t width = 60; width <= 200; width += 20) {
        g_autofree char *command = g_strdup_printf("COLUMNS=%zu report", width);
        g_autofree char *out = run(command, 0);
        g_auto(GStrv) lines = g_strsplit(out, "\n", -1);
        int n_rows = 0;
        for (char **line = lines; *line; line++) {
            assert_in_range(cb_text_width(*line), 0, width);
            n_rows += strstr(*line, " 123,456,789 ") != NULL;
        }
        assert_int_equal(n_rows, 1024);
        assert_contains(out, "[1024] ");
    }
}

static char *run_on_terminal(const char *environment)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    assert_int_equal(unlockpt(master), 0);
    assert_int_equal(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_col = 60}), 0);
    g_autofree char *command = g_strdup_printf("%s report >%s", environment, ptsname(master));
    g_free(run(command, 0));
    GString *out = g_string_new(NULL);
    char buffer[512];
    for (ssize_t got; (got = read(master, buffer, sizeof buffer)) > 0;)
        g_string_append_len(out, buffer, got);
    close(master);
    return g_string_free(out, FALSE);
}

static void a_terminal_gives_its_width_and_gets_colour(void **state G_GNUC_UNUSED)
{
    save_solver("p.cali", "solver");
    g_autofree char *coloured = run_on_terminal("");
    g_autofree char *plain = run_on_terminal("NO_COLOR=1");
    assert_contains(coloured, "\033[1msolver");
    assert_lacks(plain, "\033");
    g_autofree char *of_rank = run_on_terminal("OMPI_COMM_WORLD_RANK=0");
    assert_lacks(of_rank, "\033");
    assert_contains(plain, " CPU%\r\n");
}

static void the_newest_recording_is_taken_and_named(void **state G_GNUC_UNUSED)
{
    assert_says("report", 1, "there is no recording in this directory");
    save_solver("a.cali.gz", "new");
    save_solver("b.cali", "old");
    assert_int_equal(utimensat(AT_FDCWD, "b.cali", (struct timespec[2]){0}, 0), 0);
    assert_int_equal(mkdir("c.cali", 0700), 0);
    assert_says("report", 0, "cali-bpf: reading a.cali.gz");
}

static void faults_have_a_message_and_a_status(void **state G_GNUC_UNUSED)
{
    save_solver("p.cali", "solver");
    write_file("notes.txt", "hello\n");
    assert_says("report notes.txt", 1, "cali-bpf: notes.txt is not a profile");
    assert_says("report -- -\033", 1, "cannot read -\\x1b: No such file");
    assert_says("head -n 60 p.cali | report -", 0, "warning: standard input is truncated");
    assert_says("report >/dev/full", 1, "cannot write to standard output");
    assert_says("report --frob", 2, "unknown option --frob; see `cali-bpf report --help`");
    assert_says("report --format xml", 2, "--format takes tree, table, csv or json, not 'xml'");
    assert_says("report --by host", 2, "--by takes");
    assert_says("report --columns self,size", 2, "there is no column 'size'");
    assert_says("report --sort size", 2, "there is no column 'size'");
    assert_says("report --depth 0", 2, "--depth takes");
    assert_says("report --min-percent 0,5", 2, "--min-percent takes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_default_tree),
        SCRATCH_TEST(intervals_make_one_recording),
        SCRATCH_TEST(missing_ranks_are_told),
        SCRATCH_TEST(ranks_are_compared),
        SCRATCH_TEST(a_rank_may_have_many_threads),
        SCRATCH_TEST(json_has_what_was_measured_and_no_more),
        SCRATCH_TEST(threads_are_split_nested_sorted_and_cut),
        SCRATCH_TEST(recursion_is_not_counted_twice),
        SCRATCH_TEST(programs_are_never_silently_blended),
        SCRATCH_TEST(a_counter_that_some_files_lack_is_absent),
        SCRATCH_TEST(names_stay_text),
        SCRATCH_TEST(long_and_deep_paths_fit_and_keep_their_numbers),
        SCRATCH_TEST(a_terminal_gives_its_width_and_gets_colour),
        SCRATCH_TEST(the_newest_recording_is_taken_and_named),
        SCRATCH_TEST(faults_have_a_message_and_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
