/* `cali-bpf export --format perfetto`. Debian has no reader, so this checks the format's rules. */
#include "tests/unit/attributes/tracing.h"
#include "tests/unit/views/examples.h"

#include <malloc.h>
#include <math.h>

#include "tests/old_glibc.h"
#include "tools/export/timeline.h"

#define PERFETTO "$0 export -f perfetto "

static const char *text_of(const json_t *event, const char *key)
{
    const char *value = json_string_value(json_object_get(event, key));
    assert_non_null(value);
    return value;
}

/* Checks the fields that each phase needs, and gives "B:main@1.5 E@3" for one track's events. */
static char *outline(const json_t *root)
{
    GString *line = g_string_new(NULL);
    size_t i = 0;
    int depth = 0;
    double last_us = 0;
    const json_t *event = NULL;
    json_array_foreach(json_object_get(root, "traceEvents"), i, event)
    {
        const char phase = *text_of(event, "ph");
        assert_true(json_is_integer(json_object_get(event, "pid")));
        assert_true(json_is_integer(json_object_get(event, "tid")));
        if (phase == 'M')
            continue;
        const double now_us = json_number_value(json_object_get(event, "ts"));
        assert_true(now_us >= last_us);
        last_us = now_us;
        depth += (phase == 'B') - (phase == 'E');
        assert_true(depth >= 0);
        const json_t *arguments = json_object_get(event, "args");
        const gboolean unseen =
            json_object_get(arguments, "begin_unseen") || json_object_get(arguments, "end_unseen");
        g_string_append_printf(line, "%s%c%s%s%s@%g", line->len ? " " : "", phase,
                               unseen ? "?" : "", phase == 'E' ? "" : ":",
                               phase == 'E' ? "" : text_of(event, "name"), now_us);
    }
    return g_string_free(line, FALSE);
}

static const json_t *event_at(const json_t *root, size_t index, const char *key)
{
    return json_object_get(json_array_get(json_object_get(root, "traceEvents"), index), key);
}

static void save_trace(const char *name, int n_iterations)
{
    Tracing tracing = start_tracing(name);
    trace_example(&tracing, n_iterations);
    g_autoptr(CbProfile) profile = new_profile();
    add_samples(profile, add_thread(profile, "app", 70, 70), "main", CB_SAMPLE_CPU, "f@a.c:1", 1,
                MS);
    stop_tracing(&tracing, profile);
}

static void test_regions_iterations_and_threads(void **state G_GNUC_UNUSED)
{
    save_trace("a.cali", 2);
    json_auto_t *root = run_json(PERFETTO);
    assert_text(outline(root), "B:main@1.5 B:initialization@3 E@4.5 B:mainloop@6 "
                               "B:iteration#mainloop@7.5 E@9 B:iteration#mainloop@10.5 E@12 "
                               "E@13.5 E@15");
    assert_json(event_at(root, 0, "args"), "{'name':'app, rank 3'}");
    assert_json(event_at(root, 1, "args"), "{'name':'worker'}");
    assert_json(event_at(root, 2, "pid"), "70");
    assert_json(event_at(root, 2, "tid"), "71");
    assert_json(event_at(root, 8, "args"), "{'iteration#mainloop':1}");
}

static void test_attributes(void **state G_GNUC_UNUSED)
{
    Tracing tracing = start_tracing("a.cali");
    const CbTraceAttribute *solver =
        cb_trace_sink.attribute(tracing.trace, "solver", CB_TYPE_STRING, 0);
    const CbTraceAttribute *error =
        cb_trace_sink.attribute(tracing.trace, "error", CB_TYPE_DOUBLE, 0);
    const CbTraceAttribute *stage =
        cb_trace_sink.attribute(tracing.trace, "stage", CB_TYPE_INT, NESTED);
    beside(&tracing, CB_TRACE_BEGIN, solver, 0, text("c\"g"));
    beside(&tracing, CB_TRACE_SET, error, 0, (CbValue){.d = INFINITY});
    beside(&tracing, CB_TRACE_SET, error, 0, (CbValue){.d = 0.5});
    on_stack(&tracing, CB_TRACE_SET, stage, 0, integer(1));
    beside(&tracing, CB_TRACE_END, solver, 0, text(NULL));
    on_stack(&tracing, CB_TRACE_SET, stage, 0, integer(2));
    beside(&tracing, CB_TRACE_SNAPSHOT, NULL, 0, text(NULL));
    on_stack(&tracing, CB_TRACE_END, stage, 0, text(NULL));
    stop_tracing(&tracing, NULL);
    json_auto_t *root = run_json(PERFETTO);
    assert_text(outline(root),
                "i:c\"g@1.5 i:error@3 C:error@4.5 B:1@6 E@9 B:2@9 i:snapshot@10.5 E@12");
    assert_json(event_at(root, 4, "args"), "{'value':0.5}");
    assert_json(event_at(root, 5, "cat"), "'stage'");
    assert_json(event_at(root, 5, "args"), "{'error':0.5,'solver':'c\\'g'}");
    assert_json(event_at(root, 7, "args"), "{'error':0.5}");
}

static void test_late_start_dropped_events_and_no_end(void **state G_GNUC_UNUSED)
{
    Tracing tracing = start_tracing("a.cali");
    on_stack(&tracing, CB_TRACE_SHOW, tracing.region, 0, text("main"));
    on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, 1, text("a"));
    on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, 2, text("b"));
    cb_trace_sink.add(tracing.thread, &(CbTraceEvent){.action = CB_TRACE_FORGET_ALL});
    on_stack(&tracing, CB_TRACE_SHOW, tracing.region, 0, text("main"));
    on_stack(&tracing, CB_TRACE_SHOW, tracing.region, 1, text("a"));
    on_stack(&tracing, CB_TRACE_END, tracing.region, 1, text(NULL));
    on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, 1, text("hang"));
    stop_tracing(&tracing, NULL);
    json_auto_t *root = run_json(PERFETTO);
    assert_text(outline(root), "B?:main@3 B:a@3 B:b@4.5 E?@4.5 E?@4.5 E?@4.5 "
                               "B?:main@9 B?:a@9 E@9 B:hang@10.5");
    assert_says(PERFETTO, 0, "1 gap where events were dropped");
}

static void test_no_slice_is_deeper_than_perfetto_goes(void **state G_GNUC_UNUSED)
{
    Tracing tracing = start_tracing("a.cali");
    for (uint32_t level = 0; level < 514; level++)
        on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, level, text("a"));
    for (uint32_t level = 514; level-- > 0;)
        on_stack(&tracing, CB_TRACE_END, tracing.region, level, text(NULL));
    stop_tracing(&tracing, NULL);
    json_auto_t *root = run_json(PERFETTO);
    g_autofree char *events = outline(root);
    assert_contains(events, " B:a@766.5 B:a@768 E@775.5 E@777 ");
    assert_int_equal(json_array_size(json_object_get(root, "traceEvents")), 2 + 2 * 512);
    assert_says(PERFETTO, 0, "leaves out 2 slices below the 512 levels");
}

static void test_equal_numbers_in_two_files_stay_apart(void **state G_GNUC_UNUSED)
{
    save_trace("a.cali", 0);
    json_auto_t *root = run_json(PERFETTO "a.cali a.cali");
    assert_json(event_at(root, 8, "args"), "{'name':'app (70), rank 3'}");
    assert_int_not_equal(json_integer_value(event_at(root, 10, "pid")), 70);
    assert_int_not_equal(json_integer_value(event_at(root, 10, "tid")), 71);
}

static void test_a_profile_has_no_timeline(void **state G_GNUC_UNUSED)
{
    for (Contents contents = WITH_REGIONS; contents <= WITH_BOTH; contents++) {
        save_example("a.cali", contents);
        assert_text(run(PERFETTO, 1), "");
        assert_says(PERFETTO, 1, "a.cali is not a trace");
    }
}

typedef struct {
    size_t n_slices, early_bytes, late_bytes;
} Heap;

static void skip_track(const CbTrack *track G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

static void watch_heap(const CbSlice *slice G_GNUC_UNUSED, void *data)
{
    Heap *heap = data;
    if (++heap->n_slices % 1000 != 0)
        return;
    const struct mallinfo2 now = mallinfo2();
    heap->late_bytes = now.uordblks + now.hblkhd;
    heap->early_bytes = heap->n_slices == 1000 ? heap->late_bytes : heap->early_bytes;
}

static void test_memory_does_not_grow_with_events(void **state G_GNUC_UNUSED)
{
    save_trace("a.cali", 50000);
    Heap heap = {0};
    g_autoptr(CbTimeline) timeline =
        cb_timeline_new(&(CbTimelineSink){skip_track, watch_heap, &heap});
    gboolean truncated = FALSE;
    assert_true(cb_timeline_read("a.cali", NULL, &truncated, timeline, NULL));
    assert_int_equal(heap.n_slices, 2 * (50000 + 3));
    assert_in_range(heap.late_bytes, 0, heap.early_bytes + heap.n_slices);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_regions_iterations_and_threads),
        SCRATCH_TEST(test_attributes),
        SCRATCH_TEST(test_late_start_dropped_events_and_no_end),
        SCRATCH_TEST(test_no_slice_is_deeper_than_perfetto_goes),
        SCRATCH_TEST(test_equal_numbers_in_two_files_stay_apart),
        SCRATCH_TEST(test_a_profile_has_no_timeline),
        SCRATCH_TEST(test_memory_does_not_grow_with_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
