/* Recipes and key files. */
#include "tests/unit/tools/support.h"
#include "tools/session/config.h"

static void append_list(GString *out, const char *label, const GPtrArray *items)
{
    for (guint i = 0; i < items->len; i++)
        g_string_append_printf(out, "%s%s ", label, (const char *)items->pdata[i]);
}

static char *load_with(const char *text, char **environment)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbConfig) config = cb_config_load(text, environment, &error);
    if (!config)
        return g_strconcat("error: ", error->message, NULL);
    GString *out = g_string_new(config->trace ? "trace " : "");
    if (config->output)
        g_string_append_printf(out, ">%s ", config->output);
    append_list(out, "+", config->include);
    append_list(out, "-", config->exclude);
    append_list(out, "by:", config->group_by);
    for (guint i = 0; i < config->reports->len; i++) {
        const CbConfigReport *report = config->reports->pdata[i];
        g_autofree char *loops = report->loops ? g_strjoinv("|", report->loops) : g_strdup("");
        g_string_append_printf(out, "report%s%s%s%s>%s ", report->stats ? ":stats" : "",
                               report->loop_summary ? ":summary" : "",
                               report->loop_series ? ":series" : "", loops, report->output);
    }
    return g_strchomp(g_string_free(out, FALSE));
}

static char *load(const char *text)
{
    return load_with(text, NULL);
}

static void assert_refused(const char *text, const char *part)
{
    g_autofree char *result = load(text);
    assert_contains(result, "error: ");
    assert_contains(result, part);
}

static void recipes_and_their_options(void **state G_GNUC_UNUSED)
{
    assert_text(load("thread-trace"), "trace");
    assert_text(load("serial-trace"), "trace");
    assert_text(load("runtime-report"), "report>stderr");
    assert_text(load("runtime-report(output=stdout,calc.inclusive)"), "report>stdout");
    assert_text(load(" runtime-report ( region.stats = TRUE ) , "
                     "event-trace(output=\"a,b-%mpi.rank%.cali\"),"),
                "trace >a,b-%r.cali report:stats>stderr");
    assert_text(load("runtime-report,loop-report(output=l.txt,summary=false,target_loops=\"a,b "
                     "c\"),output=stdout"),
                "report>stdout report:seriesa|b c>l.txt");
    assert_text(load("runtime-profile(include_regions=\"v[0],startswith(MPI_,x)\",exclude_regions="
                     "match(a*),group_by=solver,use.mpi=false)"),
                "+v\\[0] +MPI_* +x* -a\\* by:solver");
    assert_text(load("runtime-profile(exclude_regions=match(\"f(x)\",\"a,b\",\"'c'\"))"),
                "-f(x) -a,b -'c'");
}

static void what_is_lacking_is_refused_by_name(void **state G_GNUC_UNUSED)
{
    assert_refused("spot", "'spot'");
    assert_refused("spot(output=x)", "'spot'");
    assert_refused("runtime-report,profile.cuda", "'profile.cuda'");
    assert_refused("runtime-report(papi.topdown.all)", "no option 'papi.topdown.all'");
    assert_refused("event-trace(summary)", "no option 'summary'");
    assert_refused("event-trace(aggregate_across_ranks)", "no option 'aggregate_across_ranks'");
    assert_refused("runtime-profile(output.format=hatchet)", "output.format=hatchet");
    assert_refused("runtime-profile(include_regions=regex(a.*))", "'regex'");
    assert_refused("runtime-profile(output=stdout)", "cannot go to stdout");
    assert_refused("runtime-profile(output=a),event-trace(output=b)", "both a and b");
    assert_refused("runtime-report(calc.inclusive=maybe)", "true or false");
    assert_refused("runtime-report(output)", "needs a value");
    assert_refused("runtime-report(output=\"x)", "not closed");
    assert_refused("runtime-report(", "not closed");
    assert_refused("runtime-report(output='x')", "use plain double quotes");
    assert_refused("runtime-report(exclude_regions=match(a, “b”))", "use plain double quotes");
    assert_refused("runtime-report()x", "column 17");
    assert_refused("runtime-report)", "runtime-report)");
    assert_refused("", "no recipe");
}

#define PROFILES                                                                                   \
    "# Shared by all.\nCALI_RECORDER_FILENAME=all.cali\n\n"                                        \
    "# [steps]\nCALI_SERVICES_ENABLE=event:trace:timestamp:recorder\nCALI_RECORDER_FILENAME = "    \
    "\"my steps.cali\"\n\n"                                                                        \
    "[solvers]\nCALI_CONFIG=runtime-report(output=\"a b\")\nCALI_AGGREGATE_KEY=path,solver\n"

static void a_profile_is_chosen(void **state G_GNUC_UNUSED)
{
    write_file("mine", PROFILES);
    assert_text(load("mine:steps"), "trace >my steps.cali");
    assert_text(load("mine:solvers"), ">all.cali by:solver report>a b");
    assert_text(load("mine:thread-trace"), "trace >all.cali");
    assert_text(load_with("mine", (char *[]){"CALI_CONFIG_PROFILE=steps", NULL}),
                "trace >my steps.cali");
    assert_text(load_with("steps", (char *[]){"CALI_CONFIG_FILE=mine", NULL}),
                "trace >my steps.cali");
    assert_refused("mine", "the profiles steps, solvers");
    assert_refused("mine:other", "no profile 'other'");
    assert_refused("steps", "no recipe or file 'steps'");

    write_file("caliper.config", "CALI_CONFIG_PROFILE=solvers\n" PROFILES);
    assert_text(load("steps"), "trace >my steps.cali");
    assert_text(load("caliper.config"), ">all.cali by:solver report>a b");
}

static void untidy_files_read_like_clean_ones(void **state G_GNUC_UNUSED)
{
    write_file("f", "\xef\xbb\xbf# [only]\r\n\r\n \t\r\nCALI_SERVICES_ENABLE=event, "
                    "report\r\nCALI_REPORT_FILENAME=r.txt");
    assert_text(load("f"), "report>r.txt");
    write_file("f", "CALI_AGGREGATE_KEY=iteration#step,\"a #b\"  # checked\n");
    assert_text(load("f"), "by:iteration#step by:a #b");
    write_file(
        "f",
        "# [a] the usual\nCALI_AGGREGATE_KEY=it's\n# [b] in detail\nCALI_CONFIG=event-trace\n");
    assert_text(load("f:a"), "by:it's");
    assert_text(load("f:b"), "trace");
}

static void faults_in_files_have_their_line(void **state G_GNUC_UNUSED)
{
    write_file("f", "\nCALI_SERVICES_ENABLE=event,papi\n");
    assert_refused("f", "f:2: cali-bpf has no service 'papi'");
    write_file("f", "CALI_SAMPLER_FREQUENCY=10\n");
    assert_refused("f", "f:1: cali-bpf has no setting 'CALI_SAMPLER_FREQUENCY'");
    write_file("f", "# [a]\nruntime-report\n");
    assert_refused("f", "f:2: expected KEY=VALUE");
    write_file("f", "# [a]\rCALI_CONFIG=event-trace\r");
    assert_refused("f", "CR alone");
    write_file("f", "CALI_EVENT_EXCLUDE_REGIONS='halo'\n");
    assert_refused("f", "f:1: use plain double quotes");
    write_file("f", "CALI_RECORDER_FILENAME='a.cali'\n");
    assert_refused("f", "f:1: use plain double quotes");
    write_file("f", "");
    assert_refused("f", "no settings");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(recipes_and_their_options),
        SCRATCH_TEST(what_is_lacking_is_refused_by_name),
        SCRATCH_TEST(a_profile_is_chosen),
        SCRATCH_TEST(untidy_files_read_like_clean_ones),
        SCRATCH_TEST(faults_in_files_have_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
