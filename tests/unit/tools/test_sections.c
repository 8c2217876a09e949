/* Recipes' outputs from profiles: the cross query, the layouts, the files' names and export. */
#include "tests/unit/tools/support.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cali/embedded.h"
#include "tools/recipes/recipes.h"
#include "tools/recipes/sections.h"
#include "tools/session/output/file_names.h"

#include <zlib.h>

#define N_RANKS 75
#define MS UINT64_C(1000000)

/* Rank r works for r + 1 ms, and only every tenth has main/rare. */
static void add_rank(CbProfile *profile, int rank)
{
    const CbThread *thread = add_thread(profile, "app", 100 + rank, 100 + rank);
    CbProcess *process = (CbProcess *)thread->process;
    process->has_rank = TRUE;
    process->rank = rank;
    add_row(profile, thread, "main", 1, 2 * MS);
    add_row(profile, thread, "main/work", 1 + (uint64_t)rank % 4, (uint64_t)(rank + 1) * MS);
    if (rank % 10 == 9)
        add_row(profile, thread, "main/rare", 1, 3 * MS);
}

static CbFlush *flush_of_ranks(int first, int n)
{
    CbFlush *flush = cb_flush_new(new_profile());
    flush->has_mpi = TRUE;
    for (int rank = first; rank < first + n; rank++)
        add_rank(flush->profile, rank);
    return flush;
}

static CbConfig *config_of(const char *recipe)
{
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    CbConfig *config = cb_config_new();
    assert_true(cb_recipes_add(recipes, recipe, config, NULL));
    return config;
}

static CbConfig *config_of_queries(const char *local, const char *cross)
{
    CbChannelSpec *spec = cb_spec_new("default");
    cb_spec_set(spec, CB_SERVICES, "aggregate,event,timer,mpireport");
    cb_spec_set(spec, "CALI_EVENT_ENABLE_SNAPSHOT_INFO", "false");
    cb_spec_set(spec, "CALI_MPIREPORT_LOCAL_CONFIG", local);
    cb_spec_set(spec, "CALI_MPIREPORT_CONFIG", cross);
    CbConfig *config = cb_config_new();
    assert_true(cb_config_add_spec(config, spec, NULL));
    return config;
}

/* Takes the flush. */
static char *print(const CbConfig *config, CbFlush *flush)
{
    GString *text = g_string_new(NULL);
    assert_true(cb_output_print(config->outputs->pdata[0], flush, text, NULL));
    cb_flush_free(flush);
    return g_string_free(text, FALSE);
}

/* A rank with what its children in the binomial tree send it. Keeps the largest message's size. */
static CbFlush *gather(const CbConfigOutput *output, int rank, size_t *largest)
{
    CbFlush *flush = flush_of_ranks(rank, 1);
    CbOutputSection *section = cb_flush_sections(flush, output)->pdata[0];
    for (int step = 1; !(rank & step) && rank + step < N_RANKS; step *= 2) {
        g_autoptr(CbFlush) child = gather(output, rank + step, largest);
        GBytes *partial =
            cb_section_partial(cb_flush_sections(child, output)->pdata[0], output, child);
        *largest = MAX(*largest, g_bytes_get_size(partial));
        g_ptr_array_add(section->partials, partial);
    }
    return flush;
}

static char *print_job(const CbConfig *config)
{
    size_t largest = 0;
    char *text = print(config, gather(config->outputs->pdata[0], 0, &largest));
    assert_text(print(config, flush_of_ranks(0, N_RANKS)), text);
    return text;
}

static void a_report_is_exact_for_many_ranks(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config = config_of("runtime-report");
    assert_text(print_job(config),
                "Path   Min time/rank Avg time/rank Max time/rank Time %     \n"
                "main        0.003000      0.040280      0.077000 100.000000 \n"
                "  work      0.001000      0.038000      0.075000  94.339623 \n"
                "  rare      0.003000      0.003000      0.003000   0.695134 \n");
    size_t largest = 0;
    cb_flush_free(gather(config->outputs->pdata[0], 0, &largest));
    assert_in_range(largest, 1, 2000);
}

static void every_kind_of_accumulator_merges(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config = config_of_queries(
        "SELECT sum(region.count), "
        "sum(time.duration.ns) WHERE region=work GROUP BY path,mpi.rank",
        "SELECT count() AS n, avg(sum#region.count) AS a, variance(sum#time.duration.ns) AS v, "
        "any(mpi.rank) AS first, inclusive_max(mpi.rank) AS last WHERE mpi.rank>0 GROUP BY path "
        "FORMAT tree");
    assert_text(print_job(config), "Path   n    a    v                      first last \n"
                                   "main                                            74 \n"
                                   "  work   74    2 456250000000000.000000     1   74 \n");
}

static void rows_pass_where_nothing_is_aggregated(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config =
        config_of_queries("SELECT sum(region.count) WHERE region=rare GROUP BY mpi.rank",
                          "SELECT mpi.rank WHERE mpi.rank>40 ORDER BY mpi.rank DESC FORMAT expand");
    assert_text(print_job(config), "mpi.rank=69\nmpi.rank=59\nmpi.rank=49\n");
}

static void long_text_is_cut_as_in_caliper_but_no_number_is(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config = config_of("runtime-report(max_column_width=7)");
    CbFlush *flush = cb_flush_new(new_profile());
    const CbThread *thread = add_thread(flush->profile, "app", 1, 1);
    add_row(flush->profile, thread, "l\xc3\xa4ngerer/inner/c/d/e", 1, 1000 * MS);
    assert_text(print(config, flush), "Path    Ti~~E)   Ti~~I)   Ti~~E)     Ti~~I)     \n"
                                      "l\xc3\xa4~~er           1.000000            100.000000 \n"
                                      "  inner          1.000000            100.000000 \n"
                                      "    c            1.000000            100.000000 \n"
                                      "      d          1.000000            100.000000 \n"
                                      "     .. 1.000000 1.000000 100.000000 100.000000 \n");
}

static void json_split_has_ranks_as_numbers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config =
        config_of("runtime-profile(output.format=json-split,node.order=false)");
    g_autofree char *text = print_job(config);
    assert_contains(text, "\"columns\": [\"mpi.rank\", \"time\", \"path\"]");
    assert_contains(text, "[ 74, 0.075000, 1 ]");
    g_autoptr(CbFlush) flush = flush_of_ranks(7, 1);
    save_profile(flush->profile, "own.cali");
    assert_says("query -q 'SELECT mpi.rank,count() GROUP BY mpi.rank FORMAT json-split' own.cali "
                "| grep -F '[ 7, ' >&2",
                0, "[ 7, ");
}

/* ---- The embedded profile ---- */

static void a_recipes_file_reads_as_its_exact_profile(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config = config_of("spot");
    for (int rank = 0; rank < 2; rank++) {
        g_autofree char *text = print(config, flush_of_ranks(rank, 1));
        write_file(rank ? "b.cali" : "a.cali", text);
    }
    g_autoptr(CbProfile) one = load_profile("b.cali");
    assert_int_equal(cb_profile_contents(one)->rows->len, 2);
    assert_int_equal(find_row(one, "main/work")->metrics.self_ns, 2 * MS);
    assert_int_equal(find_row(one, "main/work")->thread->tid, 101);
    assert_text(run("query -e -q 'SELECT region,max#inclusive#sum#time.duration AS t' b.cali", 0),
                "region=main,t=0.004000\nregion=main/work,t=0.002000\n");

    assert_text(
        run("$0 export -f cali b.cali | query -e -q 'SELECT thread.id WHERE region=work' -", 0),
        "thread.id=101\n");

    g_free(run("cat a.cali b.cali >both.cali; query b.cali -o rows.cali", 0));
    g_autoptr(CbProfile) both = load_profile("both.cali");
    assert_int_equal(cb_profile_contents(both)->rows->len, 4);
    g_autoptr(CbProfile) rows = load_profile("rows.cali");
    assert_false(cb_profile_health(rows)->truncated);
    assert_says("sed 's/data=eA/data=AA/' b.cali | report -", 1, "exact profile cannot be read");
}

static void save_spot(const char *name, uint64_t start_us, int rank)
{
    g_autoptr(CbConfig) config = config_of("spot");
    CbFlush *flush = flush_of_ranks(rank, 1);
    cb_profile_set_number(flush->profile, "start_us", start_us);
    cb_profile_health(flush->profile)->losses[CB_LOSS_ATTRIBUTES] = 3;
    g_autofree char *text = print(config, flush);
    write_file(name, text);
}

static void joined_files_count_each_recording_once(void **state G_GNUC_UNUSED)
{
    save_spot("a.cali", 1, 0);
    save_spot("again.cali", 1, 0);
    save_spot("b.cali", 1, 1);
    g_free(run("cat a.cali b.cali again.cali >all.cali; head -n -1 a.cali | cat - b.cali >cut.cali",
               0));
    g_autoptr(CbProfile) all = load_profile("all.cali");
    assert_int_equal(cb_profile_contents(all)->processes->len, 2);
    g_autoptr(CbProfile) cut = load_profile("cut.cali");
    assert_int_equal(cb_profile_contents(cut)->processes->len, 2);

    /* The second has no exact profile, like one of Caliper's. */
    g_free(run("query b.cali -o rows.cali; head -n -1 a.cali | cat - rows.cali >mixed.cali", 0));
    g_autoptr(CbProfile) mixed = load_profile("mixed.cali");
    assert_int_equal(cb_profile_contents(mixed)->processes->len, 2);
}

static void a_rewritten_file_tells_of_a_loss_once(void **state G_GNUC_UNUSED)
{
    save_spot("a.cali", 1, 0);
    assert_text(run("query a.cali | report - | grep -o '3 attribute updates'", 0),
                "3 attribute updates\n");
}

static void an_embedded_profile_inflates_within_bounds(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = cb_profile_new();
    g_autofree char *note = g_strnfill(8 << 20, 'x');
    cb_profile_add_note(profile, note);
    g_autoptr(CbStore) store = cb_store_new();
    const CbNode *last = cb_embed_profile(store, CB_EMBEDDED_FOR_ROWS, 0, profile);
    g_autoptr(GString) text = cb_embedded_text(last);
    assert_non_null(text);

    g_autofree guchar *bomb = g_malloc(text->len);
    uLongf size = text->len;
    assert_int_equal(compress2(bomb, &size, (const Bytef *)text->str, text->len, 1), Z_OK);
    g_autofree char *packed = g_base64_encode(bomb, size);
    assert_null(
        cb_embedded_text(cb_store_node(store, NULL, last->attribute, (CbValue){.s = packed})));
}

/* ---- export ---- */

#define TIMES                                                                                      \
    "query -e -q 'SELECT region, min#inclusive#sum#time.duration AS min, "                         \
    "avg#inclusive#sum#time.duration AS avg, max#inclusive#sum#time.duration AS max, "             \
    "sum#sum#rc.count AS calls, avg#scale#sum#time.duration.ns AS self WHERE region'"
#define JOB_TIMES                                                                                  \
    "region=main,min=0.003000,avg=0.040280,max=0.077000,calls=75,self=0.002000\n"                  \
    "region=main/work,min=0.001000,avg=0.038000,max=0.075000,calls=186,self=0.038000\n"            \
    "region=main/rare,min=0.003000,avg=0.003000,max=0.003000,calls=7,self=0.003000\n"

static void save_job(void)
{
    CbReduction reduction = {0};
    for (int rank = 0; rank < N_RANKS; rank++) {
        g_autoptr(CbFlush) flush = flush_of_ranks(rank, 1);
        g_autofree char *name = g_strdup_printf("r%d.cali", rank);
        cb_profile_set_number(flush->profile, "world_size", N_RANKS);
        cb_profile_set_number(flush->profile, "rank", (uint64_t)rank);
        save_profile(flush->profile, name);
        cb_reduce_begin(flush->profile, rank, N_RANKS);
        cb_reduction_add(&reduction, g_steal_pointer(&flush->profile));
    }
    g_autoptr(CbProfile) sum = cb_reduction_finish(&reduction);
    save_profile(sum, "job.cali");
}

static void export_converts_a_job_whole_or_reduced(void **state G_GNUC_UNUSED)
{
    save_job();
    assert_text(run("$0 export -f spot -o spot.cali r*.cali && " TIMES " spot.cali", 0), JOB_TIMES);
    assert_text(read_file("err"), "");
    assert_text(run("query -G -e -q 'SELECT spot.format.version,spot.channels' spot.cali", 0),
                "spot.format.version=2,spot.channels=regionprofile\n");

    assert_text(run("$0 export -f spot -o spot.cali job.cali && " TIMES " spot.cali", 0),
                JOB_TIMES);
    g_autofree char *said = read_file("err");
    assert_contains(said, "Max time/rank (exc)");
    assert_says("query -e spot.cali | grep -c max#scale#", 1, "");

    assert_says("$0 export -f spot r1.cali r2.cali", 0, "2 of the job's 75 ranks");
    assert_says("cp r1.cali again.cali; $0 export -f spot r1.cali again.cali", 1,
                "both have rank 1");
    assert_says("$0 export -f spot --options nonsense r1.cali", 2, "nonsense");
}

/* ---- Names ---- */

static char *value_of(const char *attribute, void *data G_GNUC_UNUSED)
{
    return g_str_equal(attribute, "dir")    ? g_strdup("../a/%r")
           : g_str_equal(attribute, "up")   ? g_strdup("..")
           : g_str_equal(attribute, "none") ? g_strdup("")
                                            : g_strdup_printf("<%s>", attribute);
}

static void attributes_and_codes_share_a_name(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"b%problem%.cali", "b<problem>.cali"},
        {"%problem%results", "<problem>results"},
        {"%p_size%-%r", "<p_size>-3"},
        {"n%p%.cali", "n<p>.cali"},
        {"%a%%b%", "<a><b>"},
        {"%r.%size%.cali", "3.<size>.cali"},
        {"%r%size%", "3<size>"},
        {"%r-%p.cali", "3-77.cali"},
        {"%r_run_%p", "3_run_77"},
        {"%r%p", "377"},
        {"%run/%p", "3un/77"},
        {"100%%-%r", "100%-3"},
        {"100%.txt", "100%.txt"},
        {"%dir%/x", ".._a_%r/x"},
        {"%up%/x", "__/x"},
        {"%none%/x", "./x"},
        {"%a\n\033b%", "<a__b>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *filled = cb_name_fill(cases[i][0], value_of, NULL);
        assert_text(cb_rank_file_name(filled, (CbRank){.rank = 3}, 77, FALSE), cases[i][1]);
    }
    assert_false(cb_name_is_per_process("%problem%-%hostname%-%ranks%"));
    assert_true(cb_name_is_per_process("%problem%-%h"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_is_exact_for_many_ranks),
        cmocka_unit_test(every_kind_of_accumulator_merges),
        cmocka_unit_test(rows_pass_where_nothing_is_aggregated),
        cmocka_unit_test(long_text_is_cut_as_in_caliper_but_no_number_is),
        SCRATCH_TEST(json_split_has_ranks_as_numbers),
        SCRATCH_TEST(a_recipes_file_reads_as_its_exact_profile),
        SCRATCH_TEST(joined_files_count_each_recording_once),
        SCRATCH_TEST(a_rewritten_file_tells_of_a_loss_once),
        cmocka_unit_test(an_embedded_profile_inflates_within_bounds),
        SCRATCH_TEST(export_converts_a_job_whole_or_reduced),
        cmocka_unit_test(attributes_and_codes_share_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
