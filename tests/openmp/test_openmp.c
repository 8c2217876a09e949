/* OpenMP's workers, with and without the adapter. A case's text is how its program is built. */
#include "tests/e2e/harness.h"

#define SOURCES SOURCE_DIRECTORY "/tests/openmp/"
#define GCC "gcc -fopenmp"
#define CLANG "clang -fopenmp -g"
#define CLANG_CXX "clang++ -fopenmp -x c++"
#define GCC_ON_LIBOMP "gcc -fopenmp -Wl,-z,now,--no-as-needed -l:libomp.so.5"
#define SCOPE "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE"

static void build_with(const char *compiler, const char *source, const char *rest)
{
    need_program(text_of("%.*s", (int)strcspn(compiler, " "), compiler));
    if (strstr(compiler, "-l:libomp") &&
        !strstr(output_of("sh -c 'nm -D $(gcc -print-file-name=libomp.so.5)'"),
                "GOMP_parallel_reductions"))
        skip_test("this libomp cannot stand in for GCC's runtime");
    output_of("%s -O1 -I'" SOURCE_DIRECTORY "/include' '" SOURCES "%s' -x none '" STATIC_LIBRARY
              "' -pthread -ldl %s",
              compiler, source, rest);
    set_variable("OMP_WAIT_POLICY", "passive");
}

static void build(const char *compiler)
{
    build_with(compiler, "teams.c", "-o teams");
}

/* Gives the recorder, which has the program's output. */
static Child *run(const char *options, const char *scenes)
{
    Child *recorder = spawn_recorder(NULL, "run %s -- ./teams %s", options, scenes);
    expect_healthy(collect(recorder));
    return recorder;
}

/* The cases that the collector has no bearing on run once, and without the wait for BPF. */
#define ONCE_AS(name, test, text)                                                                  \
    {                                                                                              \
        name ": once", test, set_up, tear_down, text                                               \
    }
#define ONCE(test) ONCE_AS(#test, test, NULL)
#define ONCE_WITH(test, text) ONCE_AS(#test ": " text, test, text)

static json_t *nested(void)
{
    return report("--nest-threads out.cali");
}

static void expect_time(json_t *row, const char *key, int64_t measured_ns, int64_t slack_ns)
{
    const int64_t ns = number(row, key);
    CHECK(ns >= measured_ns - slack_ns && ns <= measured_ns + slack_ns,
          "%s of %s is %" PRId64 ", and the program measured %" PRId64, key, name_of(row), ns,
          measured_ns);
}

static void expect_leaves(json_t *profile, const Child *program, const char *path, int64_t count)
{
    const char *key = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    expect_visits(profile, text_of("%s/leaf", path), count);
    expect_time(region(profile, text_of("%s/leaf", path)), "inclusive_ns", told(program, key),
                told(program, key) / 10 + 10 * MS);
}

/* ---- By default ---- */

DEFINE_TEST(workers_belong_to_the_region_that_they_work_for)
{
    build(*state);
    const Child *program = run("", "phases forms nested tasks starters");
    json_t *profile = nested();
    expect_leaves(profile, program, "phases/short", 4);
    expect_leaves(profile, program, "phases/long", 4);
    EXPECT_EQUAL(number(region(profile, "phases/long/leaf"), "threads"), 4);
    expect_visits(profile, "phases/narrow/leaf", 2);
    expect_visits(profile, "phases/wide/leaf", 6);
    expect_visits(profile, "phases/steps/step", 5);
    expect_visits(profile, "phases/steps/step/leaf", 15);
    expect_visits(profile, "forms/leaf", 48);
    expect_visits(profile, "nested/first/leaf", 3);
    expect_visits(profile, "nested/second/leaf", 4);
    expect_leaves(profile, program, "tasks", 48);
    /* Only BPF sees a thread being created. */
    expect_visits(profile, in_process() ? "left/leaf" : "starters/left/leaf", 40);
    expect_visits(profile, in_process() ? "right/leaf" : "starters/right/leaf", 60);
    EXPECT_EQUAL(n_regions(profile), 26);

    profile = report("out.cali");
    expect_visits(profile, "phases/long/leaf", 1);
    expect_visits(profile, "second/leaf", 1);
    EXPECT_EQUAL(number(region(profile, "phases/long"), "threads"), 1);
    EXPECT_EQUAL(visits(profile, "leaf") + visits(profile, "forms/leaf") +
                     visits(profile, "tasks/leaf"),
                 3 + 3 + 1 + 5 + 10 + 48 + 2 + 3 + 48 + 20 + 40);
}

DEFINE_TEST(a_worker_counts_once_whatever_it_worked_for)
{
    build(GCC);
    set_variable("CALI_CONFIG", "runtime-profile(output=out.cali)");
    output_of("./teams uneven forms");
    EXPECT_EQUAL(number(region(report("out.cali"), "leaf"), "threads"), 3);
    EXPECT_EQUAL(query_number("sum(region.count)", "worker.origin.region=uneven"), 3);
    expect_visits(nested(), "uneven/leaf", 4);
}

DEFINE_TEST(a_region_may_outlast_its_team)
{
    build(GCC);
    run("", "span");
    json_t *profile = nested();
    expect_visits(profile, "span/before/held", 2);
    expect_visits(profile, "span/after/leaf", 3);
}

DEFINE_TEST(filters_groups_and_traces_keep_origins)
{
    build(GCC);
    run("--exclude wide --group-by iteration#steps --trace", "phases");
    json_t *profile = nested();
    expect_visits(profile, "phases/leaf", 6);
    expect_visits(profile, "phases/steps/step/leaf", 15);
}

DEFINE_TEST(an_origin_past_the_limit_is_a_counted_loss)
{
    build(GCC);
    EXPECT_EQUAL(loss(record_run("-- ./teams phases deep"), "origins"), 2);
    expect_visits(nested(), "leaf", 2);
}

DEFINE_TEST(a_plug_in_sees_to_its_own_teams)
{
    build(GCC);
    build_with(GCC " -shared -fPIC -DIS_PLUGIN", "teams.c", "-o plugin.so");
    run("", "plugin");
    json_t *profile = nested();
    expect_visits(profile, "plugin/inside/leaf", 3);
    expect_visits(profile, "plugin/after/leaf", 2);
}

DEFINE_TEST(an_attach_in_mid_region_does_not_guess)
{
    build(GCC);
    Child *program = start("./teams midway");
    Child *recorder = attach("-p %d", program->pid);
    resume(program);
    collect(recorder);
    json_t *profile = nested();
    expect_visits(profile, "leaf", 2);
    expect_visits(profile, "midway/leaf", 1);
    expect_visits(profile, "midway/later/leaf", 3);
}

DEFINE_TEST(a_pool_does_not_work_for_the_region_that_created_it)
{
    build(GCC);
    run("", "pool");
    expect_visits(nested(), "pool/leaf", 1);
}

DEFINE_TEST(an_unseen_runtime_is_not_guessed_at)
{
    build(GCC " -static");
    run("", "phases");
    json_t *profile = nested();
    expect_visits(profile, "phases/long/leaf", 1);
    expect_visits(profile, "phases/narrow/leaf", 1);
}

/* Of the function, or with NULL of all. */
static int64_t samples_in(json_t *profile, const char *path, const char *function)
{
    int64_t sum = 0;
    size_t i, k;
    json_t *entry, *part;
    json_array_foreach(member(profile, "stacks"), i, entry)
    {
        g_autoptr(GString) text = g_string_new(NULL);
        gboolean has_function = !function;
        json_array_foreach(member(entry, "path"), k, part)
            g_string_append_printf(text, "%s%s", k ? "/" : "", json_string_value(part));
        json_array_foreach(member(entry, "stack"), k, part) has_function |=
            function && g_str_has_prefix(string(part, "name"), function);
        sum +=
            has_function && (!path || strcmp(text->str, path) == 0) ? number(entry, "samples") : 0;
    }
    return sum;
}

static void expect_computing_in(json_t *profile, const char *path)
{
    EXPECT_AT_LEAST(samples_in(profile, NULL, "compute"), 5);
    EXPECT_EQUAL(samples_in(profile, path, "compute"), samples_in(profile, NULL, "compute"));
}

DEFINE_TEST(samples_follow_the_work_and_idle_ones_have_no_region)
{
    build(*state);
    set_variable("OMP_WAIT_POLICY", "active");
    run("--sample 499", "process-scope samples");
    json_t *profile = report("--stacks out.cali");
    expect_computing_in(profile, "samples/solve");
    EXPECT_AT_MOST(samples_in(profile, "samples/serial", NULL), 2);
}

DEFINE_TEST(process_scope_shares_regions)
{
    build(GCC);
    run("--sample 499", "pool");
    expect_computing_in(report("--stacks out.cali"), "");

    set_variable(SCOPE, "process");
    run("--sample 499", "pool phases handover");
    json_t *profile = report("--stacks out.cali");
    expect_computing_in(profile, "pool/solve");
    expect_visits(profile, "pool/solve/leaf", 1);
    expect_visits(profile, "phases/wide/leaf", 6);
    expect_visits(profile, "handover/handed", 1);
    expect_visits(profile, "handover/leaf", 1);
    EXPECT_EQUAL(n_regions(nested()), n_regions(profile));
}

DEFINE_TEST(a_file_of_settings_may_give_process_scope)
{
    static const char settings[] = SCOPE "=process\nCALI_CONFIG=runtime-profile(output=out.cali)\n";
    build(GCC);
    write_file("own.config", settings, strlen(settings));
    expect_refusal(spawn_recorder(NULL, "run --config own.config -- ./teams"), 2, "environment");
    set_variable("CALI_CONFIG_FILE", "own.config");
    output_of("./teams phases");
    expect_visits(report("out.cali"), "phases/wide/leaf", 6);
}

/* ---- With the adapter ---- */

/* The one parallel region just below the path. */
static json_t *parallel_in(json_t *profile, const char *path)
{
    size_t i;
    json_t *row;
    json_array_foreach(member(profile, "regions"), i,
                       row) if (g_str_has_prefix(name_of(row), "omp parallel ") &&
                                json_array_size(member(row, "path")) == 2 &&
                                strcmp(string(row, "path/0"), path) == 0) return row;
    fail_test("there is no parallel region in %s", path);
}

static void expect_balance(json_t *profile, const Child *program, const char *scene, int n_threads)
{
    const double balance =
        json_number_value(member(region(profile, scene), "efficiency/load_balance"));
    const int64_t expected = 100 * told(program, text_of("%s-work", scene)) / n_threads /
                             told(program, text_of("%s-most", scene));
    EXPECT_BETWEEN((int64_t)(100 * balance), expected - 5, expected + 5);
    EXPECT_EQUAL(number(profile, "totals/efficiency/threads"), n_threads);
}

/* On a loaded machine, a thread may wait for a CPU between the program's clock and ours. */
static void expect_team(json_t *profile, const Child *program, const char *scene, const char *wait)
{
    json_t *row = parallel_in(profile, scene);
    const int64_t work_ns = told(program, text_of("%s-work", scene));
    const int64_t slack_ns = number(row, "openmp/time_ns") / 20;
    EXPECT_EQUAL(number(row, "count"), 1);
    EXPECT_EQUAL(number(row, "openmp/threads"), 4);
    expect_time(row, "openmp/time_ns", 4 * number(row, "inclusive_ns"), slack_ns);
    expect_time(row, "openmp/work_ns", work_ns, slack_ns);
    expect_time(row, "openmp/imbalance_ns", told(program, text_of("%s-most", scene)) - work_ns / 4,
                slack_ns);
    const int64_t wait_ns = told(program, text_of("%s-wait", scene));
    if (strcmp(wait, "barrier") == 0) /* and the one at the end */
        EXPECT_BETWEEN(number(row, "openmp/barrier_wait_ns"), wait_ns - slack_ns,
                       number(row, "openmp/time_ns") - work_ns);
    else
        expect_time(row, text_of("openmp/%s_wait_ns", wait), wait_ns, slack_ns);
}

DEFINE_TEST(the_adapter_times_work_and_waits)
{
    build(*state);
    const Child *program = run("--with openmp", "uneven critical lock taskwait tasks forms");
    json_t *profile = report("--efficiency out.cali");
    expect_team(profile, program, "uneven", "barrier");
    expect_team(profile, program, "critical", "critical");
    expect_team(profile, program, "lock", "lock");
    expect_team(profile, program, "taskwait", "task");
    json_t *tasks = parallel_in(profile, "tasks");
    expect_time(tasks, "openmp/work_ns", told(program, "tasks"),
                number(tasks, "openmp/time_ns") / 10);
    EXPECT_EQUAL(number(region(profile, "uneven"), "threads"), 1);
    EXPECT_EQUAL(visits(profile, "omp barrier"), 0);
    expect_balance(profile, program, "uneven", 4);

    const char *name = name_of(parallel_in(profile, "uneven"));
    expect_match(name,
                 "^omp parallel uneven(\\(\\))?(\\._omp_fn\\.0| \\(teams\\.c:\\d+\\)|\\+0x\\w+)$");
    profile = nested();
    expect_visits(profile, text_of("uneven/%s/leaf", name), 4);
    expect_visits(profile, text_of("uneven/%s/omp barrier", name), 4 + 1);
    expect_visits(profile, text_of("tasks/%s/leaf", name_of(tasks)), 48);
}

DEFINE_TEST(inner_teams_are_left_out_of_the_outer)
{
    build(GCC);
    const Child *program = run("--with openmp", "nested");
    json_t *profile = nested();
    json_t *outer = parallel_in(profile, "nested");
    const char *inner = "omp parallel team_in._omp_fn.0";
    json_t *first = region(profile, text_of("nested/%s/first/%s", name_of(outer), inner));
    json_t *second = region(profile, text_of("nested/%s/second/%s", name_of(outer), inner));
    EXPECT_EQUAL(number(outer, "openmp/threads"), 2);
    EXPECT_EQUAL(number(first, "openmp/threads"), 3);
    EXPECT_EQUAL(number(second, "openmp/threads"), 4);
    EXPECT_AT_LEAST(number(first, "openmp/work_ns"), told(program, "first"));
    EXPECT_AT_LEAST(number(second, "openmp/work_ns"), told(program, "second"));
    EXPECT_AT_MOST(number(outer, "openmp/work_ns"), told(program, "first") / 3);
}

DEFINE_TEST(nested_teams_count_as_their_peak)
{
    build(GCC);
    set_variable(SCOPE, *state);
    const Child *program = run("--with openmp", "queues");
    json_t *profile = report("--efficiency out.cali");
    json_t *outer = parallel_in(profile, "queues");
    EXPECT_EQUAL(number(outer, "openmp/peak_threads"), 7);
    EXPECT_EQUAL(number(profile, "totals/efficiency/threads"), 7);
    /* Threads start and wake within these, which the program does not time. */
    const int64_t most_ns = told(program, "queues-most"), work_ns = told(program, "queues-work");
    EXPECT_BETWEEN(number(outer, "openmp/busiest_ns"), most_ns, 2 * most_ns);
    const double balance =
        json_number_value(member(region(profile, "queues"), "efficiency/load_balance"));
    const int64_t expected = 100 * work_ns / 7 / number(outer, "openmp/busiest_ns");
    EXPECT_BETWEEN((int64_t)(100 * balance), expected - 5, 100);
}

DEFINE_TEST(the_adapter_honours_process_scope)
{
    build(GCC);
    const Child *program = run("--with openmp", "process-scope uneven");
    json_t *profile = report("--efficiency out.cali");
    expect_visits(profile, "uneven/omp parallel uneven._omp_fn.0/leaf", 4);
    expect_balance(profile, program, "uneven", 4);
}

DEFINE_TEST(the_adapter_is_suggested_for_a_library)
{
    static const char source[] = "void enter(void);\nint main(void) { enter(); }\n";
    write_file("user.c", source, strlen(source));
    build_with(GCC " -shared -fPIC -DIS_PLUGIN", "teams.c", "-o libinner.so");
    output_of("gcc user.c -L. -linner -Wl,-rpath,'$ORIGIN' -o user");
    expect_match(remarks(record_run("-- ./user")), "uses OpenMP; .* --with openmp\\.");
}

DEFINE_TEST(the_recipe_prints_parallel_regions)
{
    build(GCC);
    set_variable("CALI_CONFIG", "detailed-report(openmp,output=stdout),openmp-report(output=tree),"
                                "openmp-report(output=threads,show_threads,show_regions=false)");
    expect_match(output_of("./teams process-scope uneven"),
                 "omp parallel uneven\\._omp_fn\\.0 .* 4 ");
    const char *tree = read_file("tree", NULL);
    expect_match(tree, "^Path +#Threads Time \\(thread\\) Time \\(total\\) Work % +Barrier % "
                       "Time \\(work\\) Time \\(barrier\\)(.|\n)* 4( +\\d+\\.\\d+){6}");
    EXPECT(!matches(tree, "omp parallel"));
    for (int id = 0; id < 4; id++)
        expect_match(read_file("threads", NULL), text_of("^ +4( +\\d+\\.\\d+)+ +%d ", id));
}

DEFINE_TEST(an_unmarked_program_has_its_parallel_regions)
{
    static const char source[] = "int main(void) {\n#pragma omp parallel num_threads(3)\n"
                                 "for (int i = 0; i < 7; i++) {\n#pragma omp barrier\n}}\n";
    write_file("plain.c", source, strlen(source));
    output_of(GCC " -s plain.c -o plain");
    set_variable("OMP_WAIT_POLICY", "passive");
    json_t *row = member(record_run("--with openmp -- ./plain"), "regions/0");
    expect_match(name_of(row), "^omp parallel plain\\+0x\\w+$");
    EXPECT_EQUAL(number(row, "openmp/threads"), 3);
    expect_visits(nested(), text_of("%s/omp barrier", name_of(row)), 3 * 7 + 1);
}

/* A script comes first, so the length of the recording says nothing. */
DEFINE_TEST(work_before_the_first_parallel_region_counts)
{
    static const char source[] = "#include <unistd.h>\nint main(void) {\nusleep(100000);\n"
                                 "#pragma omp parallel num_threads(2)\nusleep(1);\n}\n";
    write_file("plain.c", source, strlen(source));
    output_of(GCC " plain.c -o plain");
    set_variable("OMP_WAIT_POLICY", "passive");
    const int64_t duration_ns =
        number(record_run("--with openmp -- sh -c 'sleep 0.1; ./plain; true'"), "meta/duration_ns");
    EXPECT_BETWEEN(number(report("--efficiency out.cali"), "totals/efficiency/elapsed_ns"),
                   100 * MS, duration_ns - 100 * MS);
}

DEFINE_TEST(a_plug_in_does_not_inherit_the_names_of_another)
{
    static const char plugin[] = "#include <unistd.h>\nvoid NAME(void) {\n"
                                 "#pragma omp parallel num_threads(2)\nusleep(1);\n}\n";
    static const char host[] = "#include <dlfcn.h>\nint main(int n, char **words) {\n"
                               "for (int i = 1; i < n; i += 2) {\n"
                               "void *module = dlopen(words[i], RTLD_NOW);\n"
                               "((void (*)(void))dlsym(module, words[i + 1]))();\n"
                               "dlclose(module);\n}}\n";
    write_file("plugin.c", plugin, strlen(plugin));
    write_file("host.c", host, strlen(host));
    output_of(GCC " -shared -fPIC -DNAME=a plugin.c -o a.so");
    output_of(GCC " -shared -fPIC -DNAME=b plugin.c -o b.so");
    output_of("gcc host.c -Wl,--no-as-needed -lgomp -ldl -o host");
    set_variable("OMP_WAIT_POLICY", "passive");
    json_t *profile = record_run("--with openmp -- ./host ./a.so a ./a.so a ./b.so b");
    expect_visits(profile, "omp parallel a._omp_fn.0", 2);
    expect_visits(profile, "omp parallel b._omp_fn.0", 1);
}

/* As in Python, where each package may bring its own. The text has the options. */
DEFINE_TEST(a_second_runtime_has_its_own_levels)
{
    static const char host[] = "#include <dlfcn.h>\nint main(void) {\n"
                               "dlopen(\"libgomp.so.1\", RTLD_NOW);\n"
                               "void *module = dlopen(\"./plugin.so\", RTLD_NOW);\n"
                               "return ((int (*)(int, char **))dlsym(module, \"main\"))"
                               "(2, (char *[]){\"\", \"tasks\"});\n}\n";
    write_file("host.c", host, strlen(host));
    output_of("gcc host.c -ldl -o teams");
    build_with(CLANG " -shared -fPIC", "teams.c", "-o plugin.so");
    run(*state, "");
    json_t *profile = nested();
    const char *inner = **(char **)state ? name_of(parallel_in(profile, "tasks")) : NULL;
    expect_visits(profile, inner ? text_of("tasks/%s/leaf", inner) : "tasks/leaf", 48);
}

DEFINE_TEST(fortran_has_the_same)
{
    build_with("gfortran -fopenmp '" SOURCE_DIRECTORY "/usdt/compat/caliper_mod.f90' -O0",
               "team.f90", "-O0 -o teams");
    run("", "");
    expect_visits(nested(), "solve/leaf", 12);
    run("--with openmp", "");
    json_t *row = parallel_in(report("out.cali"), "solve");
    expect_match(name_of(row), "^omp parallel MAIN__\\._omp_fn\\.0$");
    expect_visits(nested(), text_of("solve/%s/leaf", name_of(row)), 12);
}

DEFINE_TEST(another_tool_keeps_its_place)
{
    build(CLANG);
    output_of("gcc -shared -fPIC '" SOURCES "tool.c' -o tool.so");
    set_variable("OMP_TOOL_LIBRARIES", "./tool.so");
    const Child *program = run("--with openmp", "phases");
    EXPECT_EQUAL(told(program, "seen"), 9);
    expect_match(output_of("cali-bpf report out.cali"), "omp parallel team_in");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(workers_belong_to_the_region_that_they_work_for, GCC),
        CASE(workers_belong_to_the_region_that_they_work_for, CLANG_CXX),
        CASE(workers_belong_to_the_region_that_they_work_for, GCC_ON_LIBOMP),
        ONCE(a_worker_counts_once_whatever_it_worked_for),
        TEST(a_region_may_outlast_its_team),
        TEST(filters_groups_and_traces_keep_origins),
        ONCE(an_origin_past_the_limit_is_a_counted_loss),
        ONCE(a_plug_in_sees_to_its_own_teams),
        BPF_ONLY(an_attach_in_mid_region_does_not_guess),
        BPF_ONLY(a_pool_does_not_work_for_the_region_that_created_it),
        BPF_ONLY(an_unseen_runtime_is_not_guessed_at),
        CASE(samples_follow_the_work_and_idle_ones_have_no_region, GCC),
        TEST(process_scope_shares_regions),
        ONCE(a_file_of_settings_may_give_process_scope),
        CASE(the_adapter_times_work_and_waits, GCC),
        CASE(the_adapter_times_work_and_waits, CLANG),
        CASE(the_adapter_times_work_and_waits, GCC_ON_LIBOMP),
        ONCE(inner_teams_are_left_out_of_the_outer),
        ONCE_WITH(nested_teams_count_as_their_peak, "thread"),
        ONCE_WITH(nested_teams_count_as_their_peak, "process"),
        TEST(the_adapter_honours_process_scope),
        ONCE(the_adapter_is_suggested_for_a_library),
        ONCE(the_recipe_prints_parallel_regions),
        TEST(an_unmarked_program_has_its_parallel_regions),
        TEST(work_before_the_first_parallel_region_counts),
        ONCE(a_plug_in_does_not_inherit_the_names_of_another),
        ONCE_WITH(a_second_runtime_has_its_own_levels, ""),
        ONCE_WITH(a_second_runtime_has_its_own_levels, "--with openmp"),
        ONCE(fortran_has_the_same),
        ONCE(another_tool_keeps_its_place),
    };
    struct CMUnitTest chosen[G_N_ELEMENTS(tests)];
    size_t n_chosen = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        if (in_process() || !g_str_has_suffix(tests[i].name, ": once"))
            chosen[n_chosen++] = tests[i];
    (void)argc;
    return run_cases(chosen, n_chosen, argv + 1, in_process() ? NEEDS_NOTHING : NEEDS_PRIVILEGE);
}
