/* The records that events become, and the file that holds them. */
#include "tests/unit/attributes/tracing.h"
#include "tools/cali/reader.h"

#include <signal.h>
#include <sys/resource.h>

static void dump_entry(GString *out, const CbAttribute *attribute, CbValue value, const char *hide)
{
    if (g_regex_match_simple(hide, attribute->name, 0, 0))
        return;
    g_string_append_printf(out, "%s=", attribute->name);
    cb_value_append(out, attribute->type, value);
    g_string_append_c(out, ' ');
}

static void dump_node(GString *out, const CbNode *node, const char *hide)
{
    if (node) {
        dump_node(out, node->parent, hide);
        dump_entry(out, node->attribute, node->value, hide);
    }
}

#define IDENTITY "^(process|p?thread|mpi)\\."
#define MEASURES IDENTITY "|^time\\.|^region\\.count"

/* A line for each record that has `wanted`, without the attributes that match `hide`. */
static char *dump(const char *path, const char *wanted, const char *hide)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(CbReader) reader = cb_reader_open(path, store, &error);
    assert_non_null(reader);
    GString *out = g_string_new(NULL);
    for (const CbRecord *record; (record = cb_reader_next(reader, &error));) {
        CbEntry entry;
        if (record->kind != CB_RECORD_SNAPSHOT ||
            (wanted && !cb_record_find(record, wanted, &entry)))
            continue;
        for (size_t i = 0; i < record->n_refs; i++)
            dump_node(out, record->refs[i], hide);
        for (size_t i = 0; i < record->n_entries; i++)
            dump_entry(out, record->entries[i].attribute, record->entries[i].value, hide);
        g_string_append_c(out, '\n');
    }
    assert_null(error);
    return g_string_free(out, FALSE);
}

static void ends_have_their_context_and_times(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_row(profile, add_thread(profile, "app", 70, 70), "main", 1, 5);
    const char *const paths[] = {"t.cali", "t.cali.gz"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        Tracing t = start_tracing(paths[i]);
        trace_example(&t, 2);
        stop_tracing(&t, profile);
        assert_text(
            dump(paths[i], "time.inclusive.duration", IDENTITY "|\\.ns$|count"),
            "region=main region=initialization event.end#region=initialization "
            "time.inclusive.duration=1.5 \n"
            "region=main loop=mainloop iteration#mainloop=0 event.end#iteration#mainloop=0 "
            "time.inclusive.duration=1.5 \n"
            "region=main loop=mainloop iteration#mainloop=1 event.end#iteration#mainloop=1 "
            "time.inclusive.duration=1.5 \n"
            "region=main loop=mainloop event.end#loop=mainloop time.inclusive.duration=7.5 \n"
            "region=main event.end#region=main time.inclusive.duration=13.5 \n");
    }
    assert_text(dump("t.cali", "event.end#loop", "^$"),
                "region=main loop=mainloop event.end#loop=mainloop process.program=app mpi.rank=3 "
                "process.id=70 thread.name=worker thread.id=71 pthread.id=71 time.offset.ns=13500 "
                "time.duration.ns=1500 region.count=1 time.inclusive.duration.ns=7500 "
                "time.inclusive.duration=7.5 \n");
    /* The profile's rows are no records. */
    assert_text(dump("t.cali", "count", "^$"), "");
}

static void values_are_stacked_set_and_shown(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    const CbTraceAttribute *solver =
        cb_trace_sink.attribute(t.trace, "solver", CB_TYPE_STRING, CB_PROPERTY_THREAD_SCOPE);
    const CbTraceAttribute *size =
        cb_trace_sink.attribute(t.trace, "size", CB_TYPE_INT, CB_PROPERTY_PROCESS_SCOPE);
    beside(&t, CB_TRACE_SHOW, size, 0, integer(INT64_MIN));
    beside(&t, CB_TRACE_SET, solver, 0, text("a,=\\\n "));
    beside(&t, CB_TRACE_SET, solver, 0, text("cg"));
    beside(&t, CB_TRACE_BEGIN, solver, 1, text("inner"));
    beside(&t, CB_TRACE_BEGIN, size, 1, integer(2));
    beside(&t, CB_TRACE_END, size, 1, text(NULL));
    beside(&t, CB_TRACE_END, size, 5, text(NULL));
    beside(&t, CB_TRACE_SNAPSHOT, NULL, 0, text(NULL));
    beside(&t, CB_TRACE_FORGET_PROCESS, NULL, 0, text(NULL));
    beside(&t, CB_TRACE_END, solver, 0, text(NULL));
    beside(&t, CB_TRACE_TRIGGER, size, 0, integer(9));
    beside(&t, CB_TRACE_SNAPSHOT, NULL, 0, text(NULL));
    beside(&t, CB_TRACE_SNAPSHOT, NULL, 0, text(NULL));
    stop_tracing(&t, NULL);
    assert_text(dump("t.cali", NULL, MEASURES),
                "event.set#solver=a,=\\\n  size=-9223372036854775808 \n"
                "solver=a,=\\\n  event.set#solver=cg size=-9223372036854775808 \n"
                "solver=cg event.begin#solver=inner size=-9223372036854775808 \n"
                "solver=cg solver=inner size=-9223372036854775808 event.begin#size=2 \n"
                "solver=cg solver=inner size=2 event.end#size=2 \n"
                "solver=cg solver=inner size=-9223372036854775808 \n"
                "solver=cg event.end#solver=cg \n"
                "size=9 \n"
                "\n");
}

static void gaps_and_drops_leave_no_false_times(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    on_stack(&t, CB_TRACE_BEGIN, t.region, 0, text("lost"));
    cb_trace_sink.add(t.thread, &(CbTraceEvent){.action = CB_TRACE_FORGET_ALL});
    on_stack(&t, CB_TRACE_SHOW, t.region, 1, text("shown"));
    on_stack(&t, CB_TRACE_SHOW, t.iteration, 4, integer(7));
    on_stack(&t, CB_TRACE_BEGIN, t.region, 3, text("late"));
    on_stack(&t, CB_TRACE_END, t.region, 2, text(NULL));
    on_stack(&t, CB_TRACE_END, t.region, 1, text(NULL));
    stop_tracing(&t, NULL);
    assert_text(dump("t.cali", NULL, IDENTITY "|offset"),
                "event.begin#region=lost \n"
                "region=shown event.begin#region=late \n"
                "region=shown event.end#region=shown time.duration.ns=3000 region.count=1 \n");
}

static void properties_and_our_own_names_are_heeded(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    beside(&t, CB_TRACE_SET,
           cb_trace_sink.attribute(t.trace, "secret", CB_TYPE_INT, CB_PROPERTY_HIDDEN), 0,
           integer(1));
    beside(&t, CB_TRACE_SET,
           cb_trace_sink.attribute(t.trace, "quiet", CB_TYPE_STRING,
                                   CB_PROPERTY_SKIP_EVENTS | CB_PROPERTY_AS_VALUE),
           0, text("a=b"));
    beside(&t, CB_TRACE_SET, cb_trace_sink.attribute(t.trace, "time.duration.ns", CB_TYPE_UINT, 0),
           0, integer(5));
    beside(&t, CB_TRACE_SET,
           cb_trace_sink.attribute(t.trace, "time.duration.ns", CB_TYPE_DOUBLE, 0), 0,
           (CbValue){.d = -0x1p-1022});
    stop_tracing(&t, NULL);
    assert_text(dump("t.cali", NULL, MEASURES),
                "quiet=a=b event.set#user.time.duration.ns=5 \n"
                "quiet=a=b user.time.duration.ns=5 "
                "event.set#user.user.time.duration.ns=-2.2250738585072014e-308 \n");
}

static void names_outlast_the_cache(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    on_stack(&t, CB_TRACE_BEGIN, t.loop, 0, text("outer"));
    for (int i = 0; i < 3000; i++) {
        g_autofree char *name = g_strdup_printf("%03000d", i);
        on_stack(&t, CB_TRACE_SET, t.region, 1, text(name));
    }
    on_stack(&t, CB_TRACE_END, t.loop, 0, text(NULL));
    stop_tracing(&t, NULL);
    assert_text(dump("t.cali", "event.end#loop", MEASURES), "loop=outer event.end#loop=outer \n");
}

/* A kill can end a write only between pages. */
static void every_page_ends_with_a_line(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    trace_example(&t, 30000);
    stop_tracing(&t, NULL);
    g_autofree char *bytes = read_file("t.cali");
    const size_t size = strlen(bytes);
    assert_true(size > 3 << 20);
    for (size_t end = 4096; end <= size; end += 4096)
        assert_int_equal(bytes[end - 1], '\n');
}

static void a_full_disk_keeps_the_good_part(void **state G_GNUC_UNUSED)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    g_autoptr(CbProfile) profile = new_profile();
    g_autoptr(GError) error = NULL;
    Tracing t = start_tracing("t.cali");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50001, usual.rlim_max});
    trace_example(&t, 30000);
    gboolean finished = cb_trace_finish(t.trace, profile, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(finished);
    assert_fails_with(&error, "cannot write t.cali: File too large");
    cb_trace_sink.thread_free(t.thread);
    cb_trace_free(t.trace);
    cb_output_free(t.output);

    g_autofree char *bytes = read_file("t.cali");
    assert_in_range(strlen(bytes), 49800, 50001);
    assert_true(g_str_has_suffix(bytes, "\n"));
    assert_text(dump("t.cali", "event.begin#loop", MEASURES),
                "region=main event.begin#loop=mainloop \n");
}

static void an_old_file_stays_until_the_trace_is_published(void **state G_GNUC_UNUSED)
{
    write_file("t.cali", "old");
    g_autoptr(CbOutput) output = cb_output_open("t.cali", (uid_t)-1, (gid_t)-1, NULL);
    cb_trace_free(cb_trace_open(output, NULL, NULL));
    assert_text(read_file("t.cali"), "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(ends_have_their_context_and_times),
        SCRATCH_TEST(values_are_stacked_set_and_shown),
        SCRATCH_TEST(gaps_and_drops_leave_no_false_times),
        SCRATCH_TEST(properties_and_our_own_names_are_heeded),
        SCRATCH_TEST(names_outlast_the_cache),
        SCRATCH_TEST(every_page_ends_with_a_line),
        SCRATCH_TEST(a_full_disk_keeps_the_good_part),
        SCRATCH_TEST(an_old_file_stays_until_the_trace_is_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
