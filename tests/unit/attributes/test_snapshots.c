/* The records of Caliper's aggregate service. The counts and slots here are those that Caliper
 * gives for the same marks. */
#include "loader/model/declarations.h"
#include "loader/model/monitor.h"
#include "tests/unit/tools/support.h"
#include "tools/recipes/region_filter.h"
#include "tools/recipes/snapshots.h"

#define TIMED "aggregate,event,timer"
#define PLAIN "CALI_EVENT_ENABLE_SNAPSHOT_INFO=false"

static CbMetrics *visit(CbProfile *profile, const CbThread *thread, const CbPath *path,
                        uint64_t count, uint64_t self_ns)
{
    CbMetrics *metrics = cb_profile_row(profile, thread, path);
    metrics->count = count;
    metrics->self_ns = self_ns;
    return metrics;
}

/* main { setup; loop steps of 4 iterations { solve { MPI_Send; inner } }; phase end { tidy } } */
static CbProfile *example(void)
{
    CbProfile *profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 7, 7);
    const CbPath *top = make_path(profile, "main");
    visit(profile, thread, top, 1, 1);
    visit(profile, thread, make_path(profile, "main/setup"), 1, 2);
    const CbPath *loop = cb_profile_path(profile, top, CB_KIND_LOOP, "steps");
    CbMetrics *steps = visit(profile, thread, loop, 1, 4);
    for (uint64_t ns = 10; ns <= 40; ns += 10)
        cb_stats_add(&steps->iterations, ns);
    const CbPath *solve = cb_profile_path(profile, loop, CB_KIND_REGION, "solve");
    visit(profile, thread, solve, 4, 8);
    visit(profile, thread, cb_profile_attribute_path(profile, solve, "mpi.function", "MPI_Send"), 4,
          16);
    CbMetrics *inner =
        visit(profile, thread, cb_profile_path(profile, solve, CB_KIND_REGION, "inner"), 2, 32);
    cb_stats_add(&inner->visits, 12);
    cb_stats_add(&inner->visits, 20);
    const CbPath *end = cb_profile_path(profile, top, CB_KIND_PHASE, "end");
    visit(profile, thread, end, 1, 64);
    visit(profile, thread, cb_profile_path(profile, end, CB_KIND_REGION, "tidy"), 1, 128);
    cb_profile_set_number(profile, "duration_ns", 255 + 256);
    return profile;
}

/* `settings` has semicolons between. */
static CbChannelSpec *spec_of(const char *services, const char *settings)
{
    CbChannelSpec *spec = cb_spec_new("test");
    cb_spec_set(spec, CB_SERVICES, services);
    g_auto(GStrv) pairs = g_strsplit(settings, ";", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) sides = g_strsplit(*pair, "=", 2);
        cb_spec_set(spec, sides[0], sides[1]);
    }
    return spec;
}

typedef struct {
    GString *text;
    char **columns;
} Listing;

static void list_record(const CbRecord *record, void *data)
{
    const Listing *listing = data;
    const CbNode *leaf = record->n_refs ? record->refs[0] : NULL;
    while (leaf && !(leaf->attribute->properties & CB_PROPERTY_NESTED))
        leaf = leaf->parent;
    g_string_append(listing->text, leaf ? leaf->value.s : "-");
    for (char **column = listing->columns; *column; column++) {
        CbEntry entry;
        g_string_append_c(listing->text, ' ');
        if (cb_record_find(record, *column, &entry))
            cb_value_append(listing->text, entry.attribute->type, entry.value);
        else
            g_string_append_c(listing->text, '-');
    }
    g_string_append_c(listing->text, ';');
}

/* Each record's innermost region, and those columns. */
static char *list(const CbProfile *profile, const char *services, const char *settings,
                  const char *columns)
{
    g_autoptr(CbChannelSpec) spec = spec_of(services, settings);
    g_autoptr(CbStore) store = cb_store_new();
    g_auto(GStrv) names = g_strsplit(columns, ",", -1);
    Listing listing = {g_string_new(NULL), names};
    cb_snapshots_aggregate(profile, NULL, spec, store, list_record, &listing);
    return g_string_free(listing.text, FALSE);
}

#define USUAL "count,sum#region.count,sum#time.duration.ns"

static void counts_follow_from_visits_and_iterations(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    assert_text(list(profile, TIMED, PLAIN, USUAL ",aggregate.slot"),
                "- 1 - 256 0;main 4 1 1 1;setup 1 1 2 2;steps 13 5 4 3;solve 10 4 8 4;"
                "MPI_Send 4 4 16 5;inner 2 2 32 6;end 2 1 64 7;tidy 1 1 128 8;");
    g_autofree char *ranges =
        list(profile, TIMED, PLAIN, "min#time.duration.ns,max#time.duration.ns");
    assert_contains(ranges, "solve - -;MPI_Send - -;inner 12 20;");
    g_autofree char *untimed = list(profile, "aggregate,event", PLAIN, USUAL);
    assert_contains(untimed, "main 4 1 -;");
}

static void events_have_records_of_their_own(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    g_autofree char *text =
        list(profile, TIMED, "CALI_TIMER_INCLUSIVE_DURATION=true",
             "event.begin#region,event.end#region,count,max#time.inclusive.duration.ns");
    assert_contains(text, "- main - 1 -;main setup - 1 -;setup - setup 1 -;main - - 1 -;"
                          "steps - - 8 40;steps solve - 4 -;");
    assert_contains(text, "solve inner - 2 -;inner - inner 2 20;solve - solve 4 -;");
}

static void filters_keep_paths_and_pass_time_to_the_next_snapshot(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"CALI_EVENT_INCLUDE_REGIONS=inner", "steps 8 4 263;solve 2 - 24;inner 2 2 32;"},
        {"CALI_EVENT_INCLUDE_REGIONS=regex(\"t.d(y|x)\",set)",
         "steps 8 4 319;end 1 - 64;tidy 1 1 128;"},
        {"CALI_EVENT_EXCLUDE_REGIONS=startswith(s,MPI_),match(main,inner)",
         "steps 8 4 318;main 1 - 1;end 2 1 64;tidy 1 1 128;"},
        {"CALI_EVENT_REGION_LEVEL=phase", "main 1 - 319;end 1 1 192;"},
        {"CALI_EVENT_INCLUDE_BRANCHES=end", "main 1 - 319;end 2 1 64;tidy 1 1 128;"},
        {"CALI_EVENT_TRIGGER=mpi.function", "solve 4 - 303;MPI_Send 4 4 16;"},
        {"CALI_MPI_WHITELIST=MPI_Recv;CALI_EVENT_INCLUDE_BRANCHES=solve",
         "steps 4 - 263;solve 6 4 24;inner 2 2 32;"},
    };
    g_autoptr(CbProfile) profile = example();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *settings = g_strconcat(PLAIN ";", cases[i][0], NULL);
        assert_text(list(profile, TIMED, settings, USUAL), cases[i][1]);
    }
}

static void a_programs_start_and_end_go_to_no_region(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    const char *rows = "main 1 - 63;end 1 1 192;";
    assert_text(
        list(profile, TIMED, PLAIN ";CALI_EVENT_REGION_LEVEL=4;" CB_STARTS_ITSELF "=true", USUAL),
        rows);
    cb_profile_set_text(profile, "mode", "run");
    assert_text(list(profile, TIMED, PLAIN ";CALI_EVENT_REGION_LEVEL=4", USUAL), rows);
    visit(profile, cb_profile_contents(profile)->threads->pdata[0],
          cb_profile_attribute_path(profile, NULL, "mpi.function", "MPI_Init"), 1, 200);
    g_autofree char *all = list(profile, TIMED, PLAIN, USUAL);
    assert_lacks(all, "MPI_Init");
}

static void no_record_is_of_no_snapshot(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    const CbThread *thread = cb_profile_contents(profile)->threads->pdata[0];
    visit(profile, thread, cb_profile_attribute_path(profile, NULL, "mpi.function", "MPI_Init"), 1,
          200);
    assert_text(list(profile, TIMED,
                     PLAIN ";CALI_EVENT_TRIGGER=mpi.function;" CB_STARTS_ITSELF "=true", USUAL),
                "solve 4 - 103;MPI_Send 4 4 16;");

    g_autoptr(CbProfile) grouped = new_profile();
    thread = add_thread(grouped, "app", 7, 7);
    const CbPath *loop = cb_profile_path(grouped, NULL, CB_KIND_LOOP, "steps");
    cb_profile_row(grouped, thread, loop); /* that of its series */
    CbMetrics *metrics = cb_profile_group_row(
        grouped, thread, loop,
        cb_profile_group(grouped, NULL, "size", CB_TYPE_INT, (CbValue){.i = 3}));
    metrics->count = 1;
    metrics->self_ns = 5;
    assert_text(list(grouped, TIMED, PLAIN, USUAL ",size"), "- 1 - - 3;steps 1 1 5 3;");
}

static void without_a_trigger_only_pushed_snapshots_count(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    cb_metrics_add_quantity(cb_profile_row(profile, cb_profile_contents(profile)->threads->pdata[0],
                                           make_path(profile, "main/setup")),
                            &(CbQuantity){CB_PUSHED_SNAPSHOTS, CB_TYPE_UINT, 3, 3, 1, 1});
    assert_text(list(profile, "aggregate", PLAIN, "count,sum#region.count"), "setup 3 -;");
}

static void a_branch_has_the_threads_that_work_for_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_thread(profile, "app", 7, 7);
    const CbThread *worker = add_thread(profile, "app", 7, 8);
    for (uint64_t count = 1; count <= 2; count++)
        cb_profile_row_like(
            profile, &(CbRow){worker, make_path(profile, "body"),
                              .origin = make_path(profile, count == 1 ? "setup" : "solve/sweep")})
            ->count = count;
    assert_text(list(profile, "aggregate,event", PLAIN ";CALI_EVENT_INCLUDE_BRANCHES=solve",
                     "count,sum#region.count"),
                "- 2 -;body 2 2;");
}

static void names_do_not_filter_numbers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_declare(
        profile,
        &(CbDeclaration){.name = "level", .type = CB_TYPE_INT, .properties = CB_PROPERTY_NESTED});
    visit(profile, add_thread(profile, "app", 7, 7),
          cb_profile_attribute_path(profile, NULL, "level", "3"), 2, 1);
    assert_text(list(profile, TIMED, PLAIN ";CALI_EVENT_INCLUDE_REGIONS=solve", "count"),
                "- 2;3 2;");
}

static void wrong_filters_are_refused(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"CALI_EVENT_INCLUDE_REGIONS=regex(\"a)|(b\")", "regex(a)|(b)"},
        {"CALI_EVENT_EXCLUDE_REGIONS=endswith(a)", "cannot be chosen with 'endswith'"},
        {"CALI_EVENT_REGION_LEVEL=8", "0 to 7 or phase"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CbChannelSpec) spec = spec_of(TIMED, cases[i][0]);
        GError *error = NULL;
        assert_null(cb_region_filter_new(spec, &error));
        assert_fails_with(&error, cases[i][1]);
    }
}

static void our_own_report_loses_no_time_to_a_filter(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = example();
    g_autoptr(CbChannelSpec) all = spec_of(TIMED, "");
    assert_null(cb_profile_filter(profile, all));
    g_autoptr(CbChannelSpec) some = spec_of(TIMED, "CALI_EVENT_EXCLUDE_REGIONS=steps,solve");
    g_autoptr(CbProfile) filtered = cb_profile_filter(profile, some);
    const CbMetrics *top = &find_row(filtered, "main")->metrics;
    assert_int_equal(top->self_ns, 1 + 4 + 8);
    assert_int_equal(top->count, 1);
    assert_int_equal(top->iterations.count, 0);
    assert_int_equal(find_row(filtered, "main/inner")->metrics.count, 2);
}

static void a_worker_has_no_loop_around_its_iterations(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    visit(profile, add_thread(profile, "app", 7, 7), make_path(profile, "main"), 1, 5);
    const CbThread *worker = add_thread(profile, "app", 7, 8);
    const CbPath *loop = cb_profile_path(profile, NULL, CB_KIND_LOOP, "steps");
    cb_stats_add(&visit(profile, worker, loop, 0, 3)->iterations, 9);
    visit(profile, worker, cb_profile_path(profile, loop, CB_KIND_REGION, "body"), 1, 6);
    assert_text(list(profile, TIMED ",pthread", PLAIN, USUAL ",loop,pthread.is_master"),
                "- 3 1 3 - false;body 1 1 6 - false;- 1 - - - true;main 1 1 5 - true;");
}

static void an_async_event_is_beside_the_path(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 7, 7);
    const CbPath *top = make_path(profile, "main");
    visit(profile, thread, top, 1, 5);
    cb_metrics_add_quantity(
        visit(profile, thread, cb_profile_attribute_path(profile, top, "async.end", "wait"), 2, 1),
        &(CbQuantity){"event.duration.ns", CB_TYPE_UINT, 2, 31, 10, 21});
    const char *columns = USUAL ",async.end,avg#event.duration.ns";
    assert_text(list(profile, TIMED, PLAIN, columns), "- 1 - - - -;main 1 1 6 - -;");
    assert_text(list(profile, TIMED ",async_event", PLAIN, columns),
                "- 1 - - - -;main 1 1 6 - -;main 2 - - wait 15;");
}

static void the_rest_of_a_teams_waits_are_its_workers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *first = add_thread(profile, "app", 7, 7),
                   *worker = add_thread(profile, "app", 7, 8);
    const CbPath *top = make_path(profile, "main");
    const CbPath *team = cb_profile_attribute_path(profile, top, "omp.parallel", "omp parallel f");
    visit(profile, first, top, 1, 5);
    CbMetrics *metrics = visit(profile, first, team, 1, 70);
    cb_metrics_add(metrics, CB_METRIC_OMP_THREADS, NULL, 2);
    cb_metrics_add(metrics, CB_METRIC_OMP_BARRIER_NS, NULL, 30 + 60);
    visit(profile, first, cb_profile_attribute_path(profile, team, "omp.sync", "omp barrier"), 1,
          30);
    cb_profile_row_like(profile, &(CbRow){.thread = worker, .origin = team})->self_ns = 40;
    g_autofree char *text =
        list(profile, TIMED ",ompt", PLAIN,
             "omp.thread.type,omp.num.threads,omp.work,omp.sync,sum#time.duration.ns");
    assert_text(g_steal_pointer(&text),
                "main worker 2 - barrier_implicit_parallel 60;main worker 2 parallel - 40;"
                "- initial - - - -;main initial - - - 5;main initial 2 parallel - 70;"
                "main initial 2 - barrier 30;");
}

static void samples_are_ticks_of_wall_time(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 7, 7);
    const CbPath *top = make_path(profile, "main");
    cb_metrics_add(visit(profile, thread, top, 1, 50000000), CB_METRIC_CPU_NS, NULL, 20000000);
    const CbFrame *outer = cb_profile_frame(profile, NULL, &(CbFrame){.function = "start"});
    const CbFrame *stack =
        cb_profile_frame(profile, outer, &(CbFrame){.function = "f", .file = "f.c", .line = 3});
    cb_profile_add_sample(profile,
                          &(CbSample){thread, top, NULL, stack, CB_SAMPLE_CPU, 1, 20000000});
    const char *services = "sampler,aggregate,symbollookup,callpath";
    assert_text(list(profile, services, "CALI_SAMPLER_FREQUENCY=100",
                     "count,sourceloc#cali.sampler.pc,source.function#callpath.address"),
                "main 2 f.c:3 f;main 3 UNKNOWN:0 [off CPU];");
    assert_text(list(profile, services, "CALI_SAMPLER_FREQUENCY=100;CALI_BPF_EACH_SAMPLE=true", ""),
                "main;main;main;main;main;");
}

static void counters_have_papis_names(void **state G_GNUC_UNUSED)
{
    const char *settings = PLAIN ";CALI_PAPI_COUNTERS=PAPI_TOT_CYC, PAPI_DP_OPS,perf::PAGE-FAULTS";
    g_autoptr(CbProfile) profile = new_profile();
    CbMetrics *metrics = add_row(profile, add_thread(profile, "app", 7, 7), "main", 1, 5);
    cb_metrics_add(metrics, CB_METRIC_EVENTS, "cycles:u", 900);
    cb_metrics_add(metrics, CB_METRIC_EVENTS, "page-faults", 3);
    assert_text(list(profile, TIMED ",papi", settings,
                     "sum#papi.PAPI_TOT_CYC,sum#papi.PAPI_DP_OPS,sum#papi.perf::PAGE-FAULTS"),
                "- - - -;main 900 - 3;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_follow_from_visits_and_iterations),
        cmocka_unit_test(events_have_records_of_their_own),
        cmocka_unit_test(filters_keep_paths_and_pass_time_to_the_next_snapshot),
        cmocka_unit_test(a_programs_start_and_end_go_to_no_region),
        cmocka_unit_test(no_record_is_of_no_snapshot),
        cmocka_unit_test(without_a_trigger_only_pushed_snapshots_count),
        cmocka_unit_test(a_branch_has_the_threads_that_work_for_it),
        cmocka_unit_test(names_do_not_filter_numbers),
        cmocka_unit_test(wrong_filters_are_refused),
        cmocka_unit_test(our_own_report_loses_no_time_to_a_filter),
        cmocka_unit_test(a_worker_has_no_loop_around_its_iterations),
        cmocka_unit_test(an_async_event_is_beside_the_path),
        cmocka_unit_test(the_rest_of_a_teams_waits_are_its_workers),
        cmocka_unit_test(samples_are_ticks_of_wall_time),
        cmocka_unit_test(counters_have_papis_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
