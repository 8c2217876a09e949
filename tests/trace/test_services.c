/* A channel's trace has the records that Caliper's services would make. The expected ones are
 * Caliper 2.15's for the same program. */
#include "tests/e2e/harness.h"

static Child *play(const char *scene, const char *services, const char *settings)
{
    Child *child =
        spawn(NULL, "env CALI_SERVICES_ENABLE=%s CALI_RECORDER_FILENAME=out.cali %s " TRACED " %s",
              services, settings, scene);
    expect_exit(child, 0);
    return child;
}

static int compare_texts(gconstpointer left, gconstpointer right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A line for each record, with its entries sorted, but for those that match `hidden`. */
static const char *records(const char *where, const char *hidden)
{
    g_auto(GStrv) lines =
        g_strsplit(output_of("cali-bpf query -q '%s FORMAT expand' out.cali", where), "\n", -1);
    GString *text = g_string_new(NULL);
    for (char **line = lines; *line && line[1]; line++) {
        g_auto(GStrv) entries = g_strsplit(*line, ",", -1);
        qsort(entries, g_strv_length(entries), sizeof *entries, compare_texts);
        for (char **entry = entries; *entry; entry++)
            if (!g_str_has_prefix(*entry, "cali.caliper.version=") && !matches(*entry, hidden))
                g_string_append_printf(text, "%s ", *entry);
        g_string_append_c(text, '\n');
    }
    return keep(g_string_free(text, FALSE), g_free);
}

#define NOTHING "^$"
#define TRACE "trace,recorder"

DEFINE_TEST(records_have_only_what_the_services_add)
{
    play("values", "event," TRACE, "");
    assert_string_equal(records("", NOTHING),
                        "event.begin#count=1 size=8 \n"
                        "count=1 event.begin#count=2 size=8 \n"
                        "count=1/2 event.begin#depth=10 size=8 \n"
                        "count=1/2 depth=10 event.set#depth=20 size=8 \n"
                        "count=1/2 depth=20 size=8 \n"
                        "count=1/2 depth=20 event.end#depth=20 region.count=1 size=8 \n"
                        "count=1/2 event.end#count=2 region.count=1 size=8 \n"
                        "count=1 event.end#count=1 region.count=1 size=8 \n");
    const char *declared = output_of("cali-bpf query --list-attributes -e out.cali");
    expect_match(declared, "name=depth,.*prop=276,.*type=int.*unit=m|unit=m.*name=depth");
    expect_match(output_of("cali-bpf query -G -e out.cali"), "cali.channel=default");
    expect_visits(report("out.cali"), "20", 1);

    play("values", TRACE, "");
    assert_string_equal(records("", NOTHING), "count=1/2 depth=20 size=8 \n");
}

DEFINE_TEST(settings_choose_the_events)
{
    static const char *const cases[][2] = {
        {"CALI_EVENT_EXCLUDE_REGIONS=main,solve",
         "event.begin#region=step phase=solve region=main \n"
         "event.end#region=step phase=solve region=main/step \n"},
        {"CALI_EVENT_REGION_LEVEL=phase",
         "event.begin#phase=solve region=main \nevent.end#phase=solve phase=solve region=main \n"},
        {"CALI_EVENT_TRIGGER=phase CALI_EVENT_ENABLE_SNAPSHOT_INFO=false",
         "region=main \nphase=solve region=main \n"},
        {"CALI_EVENT_INCLUDE_BRANCHES=solve CALI_EVENT_ENABLE_SNAPSHOT_INFO=false",
         "region=main \nphase=solve region=main \nphase=solve region=main/step \n"
         "phase=solve region=main \n"},
        {"CALI_CALIPER_ATTRIBUTE_PROPERTIES=region=skip_events:hidden",
         "event.begin#phase=solve \nevent.end#phase=solve phase=solve \n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        play("regions", "event," TRACE, cases[i][0]);
        assert_string_equal(records("", "^region.count"), cases[i][1]);
        expect_visits(report("out.cali"), "main/solve/step", 1);
    }
}

DEFINE_TEST(times_go_to_the_next_record)
{
    play("regions", "event,timer," TRACE,
         "CALI_TIMER_INCLUSIVE_DURATION=true CALI_EVENT_INCLUDE_REGIONS=main");
    EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 2);
    EXPECT_EQUAL(query_number("sum(time.inclusive.duration.ns)", "region"),
                 query_number("sum(time.duration.ns)", "region"));
    EXPECT_EQUAL(query_number("sum(time.duration.ns)", "region"),
                 number(region(report("out.cali"), "main"), "inclusive_ns"));
}

DEFINE_TEST(threads_are_in_records_only_with_their_service)
{
    play("threads", "event,pthread," TRACE, "");
    assert_string_equal(
        records("SELECT pthread.is_master,region,count() GROUP BY pthread.is_master,region WHERE "
                "pthread.id,region ORDER BY region",
                NOTHING),
        "count=1 pthread.is_master=true region=main \n"
        "count=2 pthread.is_master=false region=work \n");
    EXPECT_EQUAL(query_number("count()", "event.set#pthread.id"), 2);

    play("threads", "event,timer," TRACE, "");
    assert_string_equal(records("SELECT *,count() WHERE region=work", NOTHING),
                        "count=2 event.end#region=work region=work \n");
    /* Our own readers still tell them apart, also without the exact profile. */
    g_auto(GStrv) parts = g_regex_split_simple("^.*data=cali-bpf\\.profile",
                                               read_file("out.cali", NULL), G_REGEX_MULTILINE, 0);
    EXPECT_AT_LEAST(g_strv_length(parts), 2);
    write_file("cut.cali", parts[0], strlen(parts[0]));
    json_t *cut = report("--by thread cut.cali");
    EXPECT_EQUAL(n_regions(cut), 3);
    EXPECT_EQUAL(visits(cut, "work"), 2);
}

DEFINE_TEST(blocks_are_followed_across_threads)
{
    play("blocks", "alloc," TRACE,
         "CALI_ALLOC_RESOLVE_ADDRESSES=true CALI_ALLOC_RECORD_HIGHWATERMARK=true");
    assert_string_equal(
        records("", "^(at|alloc.address)="),
        "alloc.region.highwatermark=0 alloc.total_size=336 alloc.uid=1 mem.alloc=grid \n"
        "alloc.index#at=41 alloc.label#at=grid alloc.region.highwatermark=336 alloc.uid#at=1 \n"
        "alloc.region.highwatermark=336 \n"
        "alloc.region.highwatermark=336 alloc.total_size=-336 alloc.uid=1 mem.free=grid \n");
    play("blocks", TRACE, "");
    assert_string_equal(records("", "^at="), "\n\n");
}

DEFINE_TEST(sysalloc_tracks_the_heap)
{
    play("heap", "alloc,sysalloc," TRACE, "");
    assert_string_equal(
        records("WHERE region", "^(alloc.(address|uid)|region)="),
        "alloc.total_size=42 mem.alloc=calloc \nalloc.total_size=-42 mem.free=calloc \n"
        "alloc.total_size=100 mem.alloc=realloc \nalloc.total_size=-100 mem.free=realloc \n");
}

DEFINE_TEST(cpu_and_memory_are_read_at_each_event)
{
    const Child *child = play("machine", "event,cpuinfo,memstat," TRACE, "");
    EXPECT_EQUAL(query_number("count()", text_of("cpuinfo.cpu=%" PRId64, told(child, "cpu"))), 4);
    EXPECT_BETWEEN(query_number("sum(memstat.vmsize)", "event.end#region=map") -
                       query_number("sum(memstat.vmsize)", "event.begin#region=map"),
                   told(child, "pages"), told(child, "pages") * 11 / 10);
}

DEFINE_TEST(reads_are_events)
{
    play("io", "event,io," TRACE, "");
    assert_string_equal(
        records("WHERE io.mount.point", "^region.count"),
        "event.begin#io.region=read io.filesystem=proc io.mount.point=/proc region=load \n"
        "io.bytes.read=16 io.filesystem=proc io.mount.point=/proc io.region=read region=load \n"
        "event.end#io.region=read io.filesystem=proc io.mount.point=/proc io.region=read "
        "region=load \n");
}

DEFINE_TEST(a_call_within_a_mark_is_counted_with_its_cause)
{
    const char *said = play("interrupted", "event,io," TRACE, "")->err.text->str;
    expect_match(said, "2 events of I/O or of the heap are missing: a signal handler");
    EXPECT(!matches(said, "disk"));

    Child *child = spawn(NULL, "env CALI_CONFIG=runtime-report,alloc.stats " TRACED " interrupted");
    expect_exit(child, 0);
    expect_match(child->err.text->str, "1 event of I/O or of the heap is missing");
}

DEFINE_TEST(samples_and_events_have_stacks)
{
    play("burn", "event,timer,sampler,callpath,symbollookup," TRACE,
         "CALI_SAMPLER_FREQUENCY=250 CALI_CALLPATH_USE_NAME=true");
    expect_match(records("WHERE NOT cali.sampler.pc", NOTHING),
                 "\\A(.*callpath.regname=\\S*/main/burn .*\n){4}\\z");
    EXPECT_AT_LEAST(query_number("count()", "region=burn,source.function#cali.sampler.pc=burn"), 5);
    EXPECT_EQUAL(query_number("sum(time.duration.ns)", "region=burn"),
                 number(region(report("out.cali"), "burn"), "inclusive_ns"));
    const int64_t ticks = number(region(report("out.cali"), "nap"), "inclusive_ns") / (4 * MS);
    EXPECT_BETWEEN(query_number("count()", "region=nap,cali.sampler.pc"), ticks - 2, ticks + 3);
}

/* Several blocks of lines go through the query, and none to a file. */
DEFINE_TEST(report_adds_events_up_as_they_come)
{
    Child *child = spawn(
        NULL,
        "env CALI_SERVICES_ENABLE=event,trace,report CALI_REPORT_CONFIG='SELECT count(),"
        "max(iteration#steps) WHERE event.end#iteration#steps GROUP BY loop FORMAT expand' " TRACED
        " steps");
    expect_exit(child, 0);
    expect_match(child->out.text->str, "\\A.*count=30000,max#iteration#steps=29999\n"
                                       ".*count=60000,max#iteration#steps=29999\n\\z");
}

DEFINE_TEST(validator_names_mistakes)
{
    const char *said = play("mistakes", "validator", "")->err.text->str;
    expect_match(said, "validator: incorrect nesting: second was ended within first.*\n"
                       ".*validator: Regions not closed: attempt=3\n"
                       ".*validator: Regions not closed: region=outer/inner\n"
                       ".*validator: Annotation nesting errors found\n");
    expect_match(play("regions", "validator", "")->err.text->str,
                 "\\A.*validator: No annotation nesting errors found\n\\z");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(records_have_only_what_the_services_add),
        TEST(settings_choose_the_events),
        TEST(times_go_to_the_next_record),
        TEST(threads_are_in_records_only_with_their_service),
        TEST(blocks_are_followed_across_threads),
        TEST(sysalloc_tracks_the_heap),
        TEST(cpu_and_memory_are_read_at_each_event),
        TEST(reads_are_events),
        TEST(a_call_within_a_mark_is_counted_with_its_cause),
        TEST(samples_and_events_have_stacks),
        TEST(report_adds_events_up_as_they_come),
        TEST(validator_names_mistakes),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
