/* Groups, quantities, series and globals survive a file, as a profile or at the end of a trace. */
#include "loader/base/keys.h"
#include "tests/unit/attributes/tracing.h"
#include "tools/cali/decode.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define PICK(rand, array) ((array)[g_rand_int_range(rand, 0, G_N_ELEMENTS(array))])

static const char *const names[] = {
    "solver",
    "iteration#step",
    "count",
    "user.count",
    "region",
    "loop",
    "overflow",
    "region.count",
    "time.duration.ns",
    "mpi.rank",
    "thread.index",
    "cali.attribute.name",
    "cali-bpf.complete",
    "cali-bpf.group",
    "run.host",
    "sum#solver",
    "event.end#region",
    "thread.origin.region",
    "",
    "a,b=c\\\n ",
    "\xff\r",
    "日本語",
};
static const CbType types[] = {CB_TYPE_INT, CB_TYPE_UINT, CB_TYPE_DOUBLE, CB_TYPE_STRING,
                               CB_TYPE_BOOL};

static CbValue random_value(GRand *rand, CbType type)
{
    static const uint64_t numbers[] = {0, 1, 7, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};
    static const double doubles[] = {0, -0.0, 0.1, -1e300, 5e-324, INFINITY};
    if (type == CB_TYPE_STRING)
        return text(PICK(rand, names));
    if (type == CB_TYPE_DOUBLE)
        return (CbValue){.d = PICK(rand, doubles)};
    return (CbValue){.u = type == CB_TYPE_BOOL ? (uint64_t)g_rand_boolean(rand)
                                               : PICK(rand, numbers)};
}

static void fill_row(GRand *rand, CbMetrics *metrics)
{
    metrics->count += g_rand_int(rand);
    metrics->self_ns += g_rand_int(rand);
    for (int n = g_rand_int_range(rand, 0, 12); n > 0; n--) {
        const CbType type = types[g_rand_int_range(rand, 0, 3)];
        long double number = cb_number_of(type, random_value(rand, type));
        number = number == 0 ? 0 : number; /* a sum keeps no sign of zero */
        cb_metrics_add_quantity(metrics, &(CbQuantity){names[g_rand_int_range(rand, 0, 9)], type, 1,
                                                       number, number, number});
    }
    for (int n = g_rand_int_range(rand, -200, 200); n > 0; n--)
        cb_series_add(&metrics->series, (int32_t)g_rand_int(rand), g_rand_int(rand));
}

static CbProfile *random_profile(GRand *rand)
{
    CbProfile *profile = new_profile();
    for (int i = 0; i < 5; i++) {
        const CbType type = PICK(rand, types);
        cb_profile_set_global(profile, PICK(rand, names), type, random_value(rand, type));
    }
    const CbPath *path = NULL;
    for (int t = 1; t <= 2; t++) {
        CbThread *thread = add_thread(profile, "app", 1, t);
        thread->origin = path;
        for (int r = 0; r < 12; r++) {
            const CbPath *parent = g_rand_int_range(rand, 0, 4) ? path : NULL;
            const char *name = PICK(rand, names);
            path = g_rand_boolean(rand)
                       ? cb_profile_attribute_path(profile, parent, PICK(rand, names), name)
                       : cb_profile_path(profile, parent, CB_KIND_REGION, name);
            const CbGroup *group = NULL;
            for (int n = g_rand_int_range(rand, 0, 4); n > 0; n--) {
                const CbType type = PICK(rand, types);
                group = cb_profile_group(profile, group, PICK(rand, names), type,
                                         random_value(rand, type));
                fill_row(rand, cb_profile_group_row(profile, thread, path, group));
            }
            fill_row(rand, cb_profile_row(profile, thread, path));
        }
    }
    return profile;
}

static void dump_value(GString *out, const char *attribute, CbType type, CbValue value)
{
    g_string_append_printf(out, " [%s] %s ", attribute, cb_type_name(type));
    cb_value_append(out, type, value);
}

static void dump_path(GString *out, const CbPath *path)
{
    for (; path; path = path->parent)
        g_string_append_printf(out, " %d[%s][%s]", path->kind, cb_path_attribute(path), path->name);
    g_string_append_c(out, ';');
}

static char *dump_row(const CbRow *row)
{
    const CbMetrics *metrics = &row->metrics;
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%" PRId64 " %d %" PRIu64 " %" PRIu64, row->thread->tid,
                    row->thread->process->has_rank, metrics->count, metrics->self_ns);
    dump_path(out, row->thread->origin);
    dump_path(out, row->path);
    for (const CbGroup *group = row->group; group; group = group->parent)
        dump_value(out, group->attribute, group->type, group->value);
    for (uint32_t i = 0; i < metrics->n_quantities; i++) {
        const CbQuantity *q = &metrics->quantities[i];
        g_string_append_printf(out, " [%s] %d %" PRIu64 " %La %La %La ", q->attribute, q->type,
                               q->count, q->sum, q->min, q->max);
    }
    cb_series_append(out, &metrics->series);
    return g_string_free(out, FALSE);
}

static char *dump(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < contents->rows->len; i++)
        g_ptr_array_add(rows, dump_row(contents->rows->pdata[i]));
    g_ptr_array_sort(rows, cb_compare_texts);
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%d %d %u\n", contents->health.complete, contents->health.truncated,
                    contents->meta->len);
    for (guint i = 0; i < rows->len; i++)
        g_string_append_printf(out, "%s\n", (char *)rows->pdata[i]);
    for (guint i = 0; i < contents->globals->len; i++) {
        const CbGlobal *global = contents->globals->pdata[i];
        dump_value(out, global->attribute, global->type, global->value);
    }
    return g_string_free(out, FALSE);
}

static void nothing_is_lost(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(CbProfile) profile = random_profile(rand);
        g_autofree char *expected = dump(profile);
        const char *path = seed % 4 < 2 ? "p.cali" : "p.cali.gz";
        if (seed % 2) {
            Tracing t = start_tracing(path);
            trace_example(&t, 3);
            stop_tracing(&t, profile);
        } else {
            save_profile(profile, path);
        }
        g_autoptr(CbProfile) read = load_profile(path);
        assert_text(dump(read), expected);
    }
}

static void an_unfinished_trace_gives_its_events(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) meta = new_profile();
    cb_profile_set_text(meta, "host", "node7");
    Tracing t = start_tracing("t.cali");
    cb_trace_describe(t.trace, meta);
    trace_example(&t, 1000);
    const CbTraceAttribute *stage =
        cb_trace_sink.attribute(t.trace, "count", CB_TYPE_STRING, NESTED);
    on_stack(&t, CB_TRACE_BEGIN, stage, 0, text("first"));
    on_stack(&t, CB_TRACE_SET, stage, 0, text("second"));
    on_stack(&t, CB_TRACE_BEGIN, t.region, 1, text("inner"));
    stop_tracing(&t, NULL);

    g_autoptr(CbProfile) profile = load_profile("t.cali");
    assert_false(cb_profile_health(profile)->complete);
    assert_string_equal(cb_profile_meta(profile, "host")->text, "node7");
    const CbRow *loop = find_row(profile, "main/mainloop");
    assert_int_equal(loop->thread->tid, 71);
    assert_int_equal(loop->thread->process->pid, 70);
    assert_int_equal(loop->thread->process->rank, 3);
    assert_string_equal(loop->thread->process->program, "app");
    assert_int_equal(loop->metrics.self_ns, 2001 * STEP_NS);
    assert_int_equal(loop->metrics.series.n_spans, 63);
    assert_memory_equal(&loop->metrics.series.spans[62], (&(CbSpan){992, 8, 8 * STEP_NS, STEP_NS}),
                        sizeof(CbSpan));
    assert_string_equal(find_row(profile, "first")->path->attribute, "count");
    assert_int_equal(find_row(profile, "first")->metrics.count, 1);
    assert_int_equal(find_row(profile, "second")->metrics.open, 1);
}

static void a_trace_cut_anywhere_is_incomplete(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) exact = new_profile();
    add_row(exact, add_thread(exact, "app", 70, 70), "main", 99, 5);
    Tracing t = start_tracing("t.cali");
    trace_example(&t, 2);
    stop_tracing(&t, exact);
    g_autofree char *whole = read_file("t.cali");
    g_autofree char *twice = g_strconcat(whole, whole, NULL);
    write_file("twice.cali", twice);
    g_autoptr(CbProfile) joined = load_profile("twice.cali");
    assert_int_equal(cb_profile_contents(joined)->rows->len, 2);
    assert_int_equal(find_row(joined, "main")->metrics.count, 99);

    for (off_t size = (off_t)strlen(whole) - 2; size > 10; size -= 7) {
        assert_int_equal(truncate("t.cali", size), 0);
        g_autoptr(CbProfile) cut = load_profile("t.cali");
        assert_false(cb_profile_health(cut)->complete);
    }
}

/* Caliper writes the newest piece of its buffer first. */
static void a_series_is_in_the_order_of_time(void **state G_GNUC_UNUSED)
{
    Tracing t = start_tracing("t.cali");
    for (int64_t piece = 2; piece >= 0; piece--) {
        cb_trace_sink.add(t.thread, &(CbTraceEvent){.action = CB_TRACE_FORGET_ALL});
        t.now_ns = (uint64_t)piece * 1000 * STEP_NS;
        on_stack(&t, CB_TRACE_SHOW, t.loop, 0, text("mainloop"));
        for (int64_t i = piece * 100; i < piece * 100 + 100; i++) {
            on_stack(&t, CB_TRACE_BEGIN, t.iteration, 1, integer(i));
            on_stack(&t, CB_TRACE_END, t.iteration, 1, text(NULL));
        }
    }
    stop_tracing(&t, NULL);
    g_autoptr(CbProfile) profile = load_profile("t.cali");
    const CbSeries *series = &find_row(profile, "mainloop")->metrics.series;
    uint64_t next = 0;
    for (uint32_t i = 0; i < series->n_spans; i++) {
        assert_int_equal(series->spans[i].first_iteration, next);
        next += series->spans[i].count;
    }
    assert_int_equal(next, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(nothing_is_lost),
        SCRATCH_TEST(an_unfinished_trace_gives_its_events),
        SCRATCH_TEST(a_trace_cut_anywhere_is_incomplete),
        SCRATCH_TEST(a_series_is_in_the_order_of_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
