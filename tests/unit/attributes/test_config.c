/* From configuration strings, specs and key files to the specs of channels. */
#include "tests/unit/tools/support.h"
#include "tools/recipes/listings.h"
#include "tools/recipes/recipes.h"
#include "tools/recipes/services.h"
#include "tools/recipes/settings.h"

/* A line for each spec, and one for each of its settings, metadata and unserved names. */
static char *describe(CbConfig *config, GError *error)
{
    GString *out = g_string_new(NULL);
    if (error)
        g_string_printf(out, "error: %s", error->message);
    for (guint i = 0; !error && i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        g_autoptr(GList) keys =
            g_list_sort(g_hash_table_get_keys(spec->settings), (GCompareFunc)g_strcmp0);
        for (const GList *key = keys; key; key = key->next)
            g_string_append_printf(out, "%s: %s=%s\n", spec->name, (char *)key->data,
                                   cb_spec_text(spec, key->data, ""));
        for (guint m = 0; m < spec->metadata->len; m += 2)
            g_string_append_printf(out, "%s: global %s=%s\n", spec->name,
                                   (char *)spec->metadata->pdata[m],
                                   (char *)spec->metadata->pdata[m + 1]);
        for (guint u = 0; u < spec->unserved->len; u++)
            g_string_append_printf(out, "%s: unserved %s\n", spec->name,
                                   (char *)spec->unserved->pdata[u]);
    }
    g_auto(GStrv) warnings = error ? NULL : cb_config_warnings(config);
    for (char **warning = warnings; warning && *warning; warning++)
        g_string_append_printf(out, "warning: %s\n", *warning);
    cb_config_free(config);
    g_clear_error(&error);
    return g_string_free(out, FALSE);
}

static char *load_with(const char *text, char **environment)
{
    GError *error = NULL;
    CbConfig *config = cb_config_load(text, environment, &error);
    return describe(config, error);
}

static char *load(const char *text)
{
    return load_with(text, NULL);
}

static char *add(CbRecipes *recipes, const char *text)
{
    GError *error = NULL;
    CbConfig *config = cb_config_new();
    cb_recipes_add(recipes, text, config, &error);
    return describe(config, error);
}

static void ignore(const char *key)
{
    fail_msg("%s is ignored", key);
}

static void adopt(const CbChannelSpec *all)
{
    assert_string_equal(all->name, "default");
}

static char *settle(char **overrides)
{
    GError *error = NULL;
    CbConfig *config = cb_config_new();
    cb_settings_apply(&(CbSettings){(char *[]){NULL}, overrides, TRUE, adopt, ignore, NULL}, config,
                      config, &error);
    return describe(config, error);
}

/* Takes the text. It has each part, but none of those that begin with "!". */
#define EXPECT_PARTS(text, ...) expect_parts(text, (const char *const[]){__VA_ARGS__, NULL})
static void expect_parts(char *given, const char *const *parts)
{
    g_autofree char *text = given;
    for (; *parts; parts++)
        if (**parts == '!' ? strstr(text, *parts + 1) != NULL : !strstr(text, *parts))
            fail_msg("'%s' does not hold for: %s", *parts, text);
}

static void assert_refused(const char *text, const char *part)
{
    EXPECT_PARTS(load(text), "error: ", part);
}

static void recipes_and_their_options(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(load("thread-trace"), "pthread", ",trace");
    EXPECT_PARTS(load("runtime-report"), "CALI_REPORT_FILENAME=stderr\n",
                 "CALI_REPORT_APPEND=true\n", "global opts:order_as_visited=true\n",
                 "FORMAT tree()");
    EXPECT_PARTS(load(" runtime-report ( max_column_width = 9 , print.metadata=TRUE) , "
                      "event-trace(output=\"a,b.cali\"),"),
                 "tree(column-width=9,print-globals)", "CALI_RECORDER_FILENAME=a,b.cali\n");
    EXPECT_PARTS(load("runtime-report,spot(output=s.cali),output=stdout"),
                 "runtime-report: CALI_REPORT_FILENAME=stdout\n", "SPOT_FILENAME=s.cali\n");
    EXPECT_PARTS(load("spot(exclude_regions=match(\"f(x)\",\"a,b\"),include_regions(a,b))"),
                 "EXCLUDE_REGIONS=match(\"f(x)\",\"a,b\")\n", "INCLUDE_REGIONS=a,b\n");
    EXPECT_PARTS(load("spot(time.variance,region.count=0)"), "opts:region.count=0\n",
                 "SPOT_OPTIONS=time.variance,node.order,time.exclusive\n");
    EXPECT_PARTS(load("runtime-report(local_query=\"select sum(x) as \\\"X y\\\"\")"),
                 " select sum(x) as \"X y\" ");
    EXPECT_PARTS(load("spot(output=a\\  ,metadata(c='d'))"), "FILENAME=a \n", "global c='d'\n");
}

static void profiles_have_calipers_names(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(load("hatchet-region-profile"),
                 "runtime-profile: CALI_REPORT_FILENAME=region_profile.cali\n", "FORMAT cali");
    EXPECT_PARTS(load("runtime-profile(output=c,output.format=hatchet)"), "FILENAME=c.cali\n");
    EXPECT_PARTS(load("runtime-profile(output=a.json,output.format=json-split)"),
                 "FILENAME=a.json\n", "FORMAT json-split");
}

static void what_is_not_served_is_named_and_left_out(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(load("spot(cuda.gputime,rocm.gputime=false),profile.cuda"),
                 "spot: unserved cuda.gputime\nspot: unserved profile.cuda\n",
                 "warning: spot goes without cuda.gputime, profile.cuda, which", "!cupti",
                 "SPOT_OPTIONS=node.order,");
    EXPECT_PARTS(load("nvtx,runtime-report"), "nvtx: unserved nvtx\n", "!runtime-report: unserved");
    EXPECT_PARTS(settle((char *[]){"CALI_SERVICES_ENABLE=event,trace,cupti,recorder",
                                   "CALI_CUPTI_CALLBACK_DOMAINS=sync", NULL}),
                 "default: unserved cupti\n");
    write_file("f", "CALI_SERVICES_ENABLE=libpfm,trace,recorder\nCALI_LIBPFM_SAMPLE_PERIOD=9\n");
    EXPECT_PARTS(load("f"), "default: unserved libpfm's samples\n");
}

static void mistakes_are_refused_by_name(void **state G_GNUC_UNUSED)
{
    assert_refused("spot,profile.mpu",
                   "Unknown config or parameter: profile.mpu; did you mean 'profile.mpi'?");
    assert_refused("event-trace(summary)", "Unknown option: summary");
    assert_refused("runtime-profile(output.format=xml)", "Invalid output format \"xml\"");
    assert_refused("runtime-report(calc.inclusive=maybe)",
                   "Invalid value \"maybe\" for calc.inclusive");
    assert_refused("runtime-report(max_column_width=wide)", "it takes a number");
    assert_refused("runtime-report(output)", "needs a value");
    assert_refused("runtime-report(output=)", "Expected value after \"output=\"");
    assert_refused("runtime-report(output=\"x)", "not closed");
    assert_refused("runtime-report(", "not closed");
    assert_refused("runtime-report(output='x')", "use plain double quotes");
    assert_refused("runtime-report(exclude_regions=match(a, “b”))", "use plain double quotes");
    assert_refused("runtime-report()x", "column 17");
    assert_refused("runtime-report)", "runtime-report)");
    assert_refused("load(none.json),spot", "Could not open file none.json");
    assert_refused("", "no recipe");
}

/* Each of Benchpark's modes, and strings of other applications' scripts. */
static void what_people_write_is_accepted(void **state G_GNUC_UNUSED)
{
    static const char *const texts[] = {
        "spot(output=a.cali, ,profile.mpi,time.exclusive),",
        "spot(output=a.cali,profile.cuda,cuda.gputime,profile.hip,rocm.gputime)",
        "spot(output=a.cali, topdown-counters.all,topdown-counters.toplevel)",
        "spot(output=a.cali, \n    topdown.all, topdown.toplevel)",
        "spot(output=a.cali),runtime-report(calc.inclusive,region.count,max_column_width=60)",
        "runtime-report,rocm-activity-report",
        "cuda-activity-report,show_kernels,cuda.memcpy",
        "hatchet-region-profile,umpire.totals,profile.kokkos,use.mpi=false",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        EXPECT_PARTS(load(texts[i]), "!error: ", ": CALI_SERVICES_ENABLE=aggregate,");
}

/* Each option with each recipe that took it in 0.1.0. */
static void the_released_options_are_accepted(void **state G_GNUC_UNUSED)
{
#define ANY "output=o,group_by=k,cpu_times,async_events"
#define OF_REGIONS ANY ",include_regions=a,exclude_regions=b,time.inclusive"
    static const char *const texts[] = {
        "runtime-report(" OF_REGIONS ",region.stats,calc.inclusive,time.exclusive,region.count,"
        "loop.stats,order_by_time,print.metadata,aggregate_across_ranks=false)",
        "loop-report(" ANY ",target_loops=a,summary,timeseries)",
        "runtime-profile(" OF_REGIONS ",output.format=cali,region.stats,region.count,loop.stats,"
        "use.mpi=false)",
        "event-trace(" OF_REGIONS ",event.timestamps)",
        "thread-trace(" OF_REGIONS ",event.timestamps)",
        "serial-trace(" OF_REGIONS ",event.timestamps)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        EXPECT_PARTS(load(texts[i]), "!error: ", "!warning: ");
    EXPECT_PARTS(
        settle((char *[]){"CALI_CONFIG=thread-trace", "CALI_RECORDER_FILENAME=a.cali", NULL}),
        "thread-trace: CALI_RECORDER_FILENAME=a.cali\n");
}

static void names_stay_text_in_queries(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(load("spot(group_by=\"iteration#main loop,where,\")"),
                 "GROUP BY \"iteration#main loop\",\"where\"");
    EXPECT_PARTS(settle((char *[]){"CALI_CONFIG=runtime-report",
                                   "CALI_AGGREGATE_KEY=a b,\"c,\\\"d\\\\\"", NULL}),
                 "GROUP BY \"a b\",\"c,\\\"d\\\\\"");
}

static void recipes_that_sample_share_the_highest_rate(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbConfig) config = cb_config_load(
        "sample-profile(sample.frequency=900),sample-report(sample.frequency=10)", NULL, NULL);
    assert_int_equal(config->sample_hz, 900);
}

static void topics_are_listed(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(cb_listing_of("configs", NULL), "\n spot  ", "\n hatchet-region-profile ");
    EXPECT_PARTS(cb_listing_of("services", NULL), "\n recorder ", "CrayPAT (left out)\n");
    EXPECT_PARTS(cb_listing_of("spot", NULL), "\n   outdir ", "GPUs (left out)\n", "!max_column");
    EXPECT_PARTS(cb_listing_of("report", NULL), "\n  CALI_REPORT_FILENAME=stdout\n");
    EXPECT_PARTS(cb_listing_of("sampler", NULL), "!CALI_BPF_");
    assert_null(cb_listing_of("nonsense", NULL));
}

static void defaults_and_extras(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    cb_recipes_set_default(recipes, NULL, "output", "all");
    cb_recipes_set_default(recipes, "hatchet-region-profile", "output", "one");
    EXPECT_PARTS(
        add(recipes, "mpi-report,runtime-profile,runtime-report(output=own),time.variance"),
        "mpi-report: global opts:output=all\n", "runtime-profile: global opts:output=one\n",
        "runtime-report: global opts:output=own\n");
    EXPECT_PARTS(add(recipes, "spot"), "variance(");

    g_autoptr(GPtrArray) extras = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) found = cb_recipes_parse(recipes, "size=3,spot,bare,f(a,b)", extras, NULL);
    assert_int_equal(found->len, 1);
    g_ptr_array_add(extras, NULL);
    assert_text(g_strjoinv("|", (char **)extras->pdata), "size|3|bare||f|a,b");
}

static void metadata_is_typed_or_read(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(load("spot(metadata(a=1,b=\"x, y\")),metadata(c=3)"),
                 "global a=1\nspot: global b=x, y\nspot: global c=3\n", "!opts:metadata");
    write_file(
        "m.json",
        "\xef\xbb\xbf{\"a\": {\"b\": 1, \"c\": {\"d\": \"\\u00e9\\ud83d\\ude00\\r\\u0000\"}},\r\n"
        " \"list\": [1, 2], \"no\": false}\r\n");
    EXPECT_PARTS(load("spot,metadata(file=m.json)"), "global a.b=1\n", "global a.c.d=é😀\r\n",
                 "global list=[1, 2]\n", "global no=false\n");
    EXPECT_PARTS(load("spot,metadata(file=m.json,keys=\"a.c,no,gone\")"),
                 "global a.c.d=", "global no=", "!a.b",
                 "warning: the metadata in m.json has no key gone");
    EXPECT_PARTS(load("spot,metadata(file=none.json)"),
                 "warning: metadata is left out: ", "none.json");
}

/* As applications write them: with a comma too many, a bare word, and a text over two lines. */
#define OWN_OPTIONS                                                                                \
    "{\"name\": \"size\", \"type\": bool, \"category\": \"metric\", \"inherit\": \"base\","        \
    " \"query\": [{\"level\": \"local\", \"group by\": [\"k\", \"l\"], \"select\": "               \
    "[{\"expr\": \"any(max#Size)\", \"as\": \"The size\", \"unit\": \"m\"}, \"k\",],},],},"        \
    "{\"name\": \"base\", \"category\": \"metric\", \"inherit\": [\"size\"], "                     \
    "\"config\": {\"CALI_X\": \"<{}>\"}, \"query\": {\"cross\": \"select\n max(y{})\"}}"
#define OWN_RECIPE                                                                                 \
    "{\"name\": \"mine\", \"alias\": [\"ours\"], \"services\": [\"event\", \"trace\", "            \
    "\"recorder\"], \"categories\": [\"output\"], \"config\": {\"CALI_Y\": 1}, \"defaults\": "     \
    "{\"deep\": true}, \"options\": [{\"name\": \"deep\", \"type\": \"bool\", \"services\": "      \
    "[\"timer\"]}]}"

static void a_programs_own_specs(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    CbCatalog *catalog = cb_recipes_catalog(recipes);
    assert_true(cb_catalog_add_options(catalog, OWN_OPTIONS, NULL));
    assert_non_null(cb_catalog_add_recipe(catalog, OWN_RECIPE, NULL));
    EXPECT_PARTS(add(recipes, "spot(size,base=2)"), "CALI_X=<2>\n", "select\n max(y2)",
                 "group by k , l select any(max#Size) as \"The size\" unit \"m\" , k");
    EXPECT_PARTS(add(recipes, "ours(output=o.cali)"), "mine: CALI_RECORDER_FILENAME=o.cali\n",
                 "CALI_Y=1\n", "=event,trace,recorder,timer\n");
    EXPECT_PARTS(add(recipes, "mine(size)"), "Unknown option: size");
    EXPECT_PARTS(cb_catalog_document(catalog, "mine"), "\n  Options:\n   deep   \n   output Where");
    assert_null(cb_catalog_add_recipe(catalog, OWN_RECIPE, NULL));
    assert_refused("mine(deep)", "Unknown config or parameter: mine");
}

static void specs_are_loaded_in_each_form(void **state G_GNUC_UNUSED)
{
    write_file("one.json", OWN_RECIPE);
    write_file("list.json", "[" OWN_RECIPE ", {\"name\": \"other\"}]");
    write_file("both.json", "{\"options\": [" OWN_OPTIONS "], \"configs\": [" OWN_RECIPE "]}");
    write_file("options.json", "{\"options\": [" OWN_OPTIONS "]}");
    EXPECT_PARTS(load("load(one.json,options.json),mine,spot(size)"), "mine: CALI_Y",
                 "any(max#Size)");
    EXPECT_PARTS(load("load(\"list.json\"),other,mine"), "mine: CALI_Y");
    EXPECT_PARTS(load("load(both.json),mine,spot,size"), "mine: CALI_Y", "any(max#Size)");

    static const char *const faults[][2] = {
        {"{\"name\": \"a\",\n \"services\" [\"b\"]}",
         "f.json: parse error at line 2, column 13: expected a colon"},
        {"{\"name\": \"a}", "column 10: expected this string to be closed"},
        {"[{\"name\": \"a\"}", "expected a comma or ]"},
        {"", "expected a value"},
        {"{\"services\": []}", "'name' missing"},
        {"{\"name\": \"a\", \"config\": [1]}", "\"config\" takes an object"},
        {"{\"options\": [{\"name\": \"a\", \"query\": [{}]}]}", "\"level\" is missing"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        write_file("f.json", faults[i][0]);
        assert_refused("load(f.json),spot", faults[i][1]);
    }
    g_autofree char *deep = g_strnfill(100000, '[');
    write_file("f.json", deep);
    assert_refused("load(f.json),spot", "64 levels");
    g_autoptr(GString) wide = g_string_new("{name: a, services: [");
    for (int i = 0; i <= 1000; i++)
        g_string_append(wide, "timer,");
    write_file("f.json", g_string_append(wide, "]}")->str);
    assert_refused("load(f.json),spot", "over 1000 entries");
}

static void expect_sound(const char *recipe, const char *option)
{
    g_autofree char *text = g_strdup_printf("%s(%s)", recipe, option);
    g_autoptr(GError) error = NULL;
    g_autoptr(CbConfig) config = cb_config_load(text, NULL, &error);
    if (!config)
        fail_msg("%s: %s", text, error->message);
    g_autofree char *packed = cb_config_pack(config);
    CbConfig *unpacked = cb_config_unpack(packed);
    assert_non_null(unpacked);
    g_autofree char *expected = describe(g_steal_pointer(&config), NULL);
    assert_text(describe(unpacked, NULL), expected);
}

/* With each of its flags, a recipe gives sound queries, and the same again in the writer. */
static void every_built_in_recipe_is_sound(void **state G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) recipes = cb_catalog_recipe_names(NULL);
    for (guint r = 0; r < recipes->len; r++) {
        const CbJson *recipe = cb_catalog_recipe(NULL, recipes->pdata[r]);
        g_autoptr(GPtrArray) names = cb_catalog_option_names(NULL, recipe);
        expect_sound(recipes->pdata[r], "");
        for (guint i = 0; i < names->len; i++) {
            const CbJson *option = cb_catalog_option(NULL, recipe, names->pdata[i]);
            assert_non_null(cb_json_get(option, "description", NULL));
            CB_JSON_EACH_ITEM(service, cb_json_member(option, "services"))
            {
                assert_non_null(cb_service_find(service->text));
            }
            if (g_str_equal(cb_json_get(option, "type", ""), "bool"))
                expect_sound(recipes->pdata[r], names->pdata[i]);
        }
    }
}

#define PROFILES                                                                                   \
    "# Shared by all.\nCALI_RECORDER_FILENAME=all.cali\n\n"                                        \
    "# [steps]\nCALI_SERVICES_ENABLE=event:trace:timestamp:recorder\nCALI_RECORDER_FILENAME = "    \
    "\"my steps.cali\"\n\n"                                                                        \
    "[solvers]\nCALI_CONFIG=runtime-report(output=\"a b\")\nCALI_AGGREGATE_KEY=path,solver\n"
#define STEPS "default: CALI_RECORDER_FILENAME=my steps.cali\n", "=event:trace:", "!runtime-report"
#define SOLVERS                                                                                    \
    "runtime-report: CALI_REPORT_FILENAME=a b\n", "GROUP_BY=path,solver\n",                        \
        "default: CALI_RECORDER_FILENAME=all.cali\n"

static void a_profile_is_chosen(void **state G_GNUC_UNUSED)
{
    write_file("mine", PROFILES);
    EXPECT_PARTS(load("mine:steps"), STEPS);
    EXPECT_PARTS(load("mine:solvers"), SOLVERS);
    EXPECT_PARTS(load("mine:thread-trace"), "pthread,trace", "FILENAME=all.cali\n");
    EXPECT_PARTS(load("mine:runtime-profile"), "runtime-profile: CALI_REPORT_FILENAME=all.cali\n");
    EXPECT_PARTS(load_with("mine", (char *[]){"CALI_CONFIG_PROFILE=steps", NULL}), STEPS);
    EXPECT_PARTS(load_with("steps", (char *[]){"CALI_CONFIG_FILE=mine", NULL}), STEPS);
    assert_refused("mine", "the profiles steps, solvers");
    assert_refused("mine:other", "no profile 'other'");
    assert_refused("steps", "no recipe or file 'steps'");

    write_file("caliper.config", "CALI_CONFIG_PROFILE=solvers\n" PROFILES);
    EXPECT_PARTS(load("steps"), STEPS);
    EXPECT_PARTS(load("caliper.config"), SOLVERS);
}

static void recipes_and_services_are_separate_channels(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(settle((char *[]){"CALI_CONFIG=runtime-report", "CALI_REPORT_FILENAME=mine.txt",
                                   "CALI_SERVICES_ENABLE=event,aggregate,report",
                                   "CALI_EVENT_EXCLUDE_REGIONS=halo", NULL}),
                 "runtime-report: CALI_REPORT_FILENAME=stderr\n",
                 "!runtime-report: CALI_EVENT_EXCLUDE", "default: CALI_REPORT_FILENAME=mine.txt\n",
                 "default: CALI_EVENT_EXCLUDE_REGIONS=halo\n");
}

static void profiles_and_files_may_be_lists(void **state G_GNUC_UNUSED)
{
    write_file("a", "# [first]\nCALI_RECORDER_FILENAME=first.cali\nCALI_EVENT_TRIGGER=loop\n");
    write_file("b", "# [second]\nCALI_RECORDER_FILENAME=second.cali\n");
    EXPECT_PARTS(settle((char *[]){"CALI_CONFIG_FILE=a,none,b",
                                   "CALI_CONFIG_PROFILE=serial-trace,first,second", NULL}),
                 "INCLUSIVE_DURATION=true\n", "TRIGGER=loop\n", "FILENAME=second.cali\n");
    static const char *const names[] = {"event-trace", "flat-function-profile", "runtime-report",
                                        "mpi-runtime-report", "mpi-msg-trace"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *setting = g_strconcat("CALI_CONFIG_PROFILE=", names[i], NULL);
        EXPECT_PARTS(settle((char *[]){setting, NULL}), "default: CALI_SERVICES_ENABLE=event,",
                     "!warning");
    }
}

static void services_without_a_trigger_are_warned_of(void **state G_GNUC_UNUSED)
{
    EXPECT_PARTS(settle((char *[]){"CALI_SERVICES_ENABLE=trace,recorder", NULL}),
                 "warning: ", "add event");
    EXPECT_PARTS(settle((char *[]){"CALI_SERVICES_ENABLE=trace,recorder",
                                   "CALI_CHANNEL_CONFIG_CHECK=false", NULL}),
                 "!warning");
}

static void untidy_files_read_like_clean_ones(void **state G_GNUC_UNUSED)
{
    write_file("f", "\xef\xbb\xbf# [only]\r\n\r\n \t\r\nCALI_SERVICES_ENABLE=event, "
                    "report\r\nCALI_REPORT_FILENAME=r.txt");
    EXPECT_PARTS(load("f"), "=event, report,", "FILENAME=r.txt\n", "!unserved");
    write_file("f", "CALI_AGGREGATE_KEY=iteration#step,\"a #b\"  # checked\n");
    EXPECT_PARTS(load("f"), "KEY=iteration#step,\"a #b\"\n");
    write_file(
        "f",
        "# [a] the usual\nCALI_AGGREGATE_KEY=it's\n# [b] in detail\nCALI_CONFIG=event-trace\n");
    EXPECT_PARTS(load("f:a"), "KEY=it's\n", "!event-trace");
    EXPECT_PARTS(load("f:b"), "event-trace: ", "!it's");
}

static void faults_in_files_have_their_line(void **state G_GNUC_UNUSED)
{
    write_file("f", "\nCALI_CONFIG=spit\n");
    assert_refused("f", "f:2: CALI_CONFIG: error: Unknown config or parameter: spit");
    write_file("f", "CALI_SAMPLER_FREQUENZY=10\n");
    assert_refused("f", "f:1: cali-bpf has no setting 'CALI_SAMPLER_FREQUENZY'");
    write_file("f", "CALI_SERVICES_ENABLE=report\nCALI_REPORT_APPEND=sure\n");
    assert_refused("f", "f:2: Invalid value \"sure\" for CALI_REPORT_APPEND");
    write_file("f", "# [a]\nruntime-report\n");
    assert_refused("f", "f:2: expected KEY=VALUE");
    write_file("f", "# [a]\rCALI_CONFIG=event-trace\r");
    assert_refused("f", "CR alone");
    write_file("f", "CALI_EVENT_EXCLUDE_REGIONS='halo'\n");
    assert_refused("f", "f:1: CALI_EVENT_EXCLUDE_REGIONS: use plain double quotes");
    write_file("f", "CALI_RECORDER_FILENAME='a.cali'\n");
    assert_refused("f", "f:1: CALI_RECORDER_FILENAME: use plain double quotes");
    write_file("f", "");
    assert_refused("f", "no settings");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(recipes_and_their_options),
        SCRATCH_TEST(profiles_have_calipers_names),
        SCRATCH_TEST(what_is_not_served_is_named_and_left_out),
        SCRATCH_TEST(mistakes_are_refused_by_name),
        SCRATCH_TEST(what_people_write_is_accepted),
        SCRATCH_TEST(the_released_options_are_accepted),
        SCRATCH_TEST(names_stay_text_in_queries),
        SCRATCH_TEST(recipes_that_sample_share_the_highest_rate),
        SCRATCH_TEST(topics_are_listed),
        SCRATCH_TEST(defaults_and_extras),
        SCRATCH_TEST(metadata_is_typed_or_read),
        SCRATCH_TEST(a_programs_own_specs),
        SCRATCH_TEST(specs_are_loaded_in_each_form),
        SCRATCH_TEST(every_built_in_recipe_is_sound),
        SCRATCH_TEST(a_profile_is_chosen),
        SCRATCH_TEST(recipes_and_services_are_separate_channels),
        SCRATCH_TEST(profiles_and_files_may_be_lists),
        SCRATCH_TEST(services_without_a_trigger_are_warned_of),
        SCRATCH_TEST(untidy_files_read_like_clean_ones),
        SCRATCH_TEST(faults_in_files_have_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
