#include "tests/unit/attributes/tracing.h"

Tracing start_tracing(const char *path)
{
    Tracing tracing = {.output = cb_output_open(path, (uid_t)-1, (gid_t)-1, NULL)};
    assert_non_null(tracing.output);
    CbTrace *trace = tracing.trace = cb_trace_open(tracing.output, NULL, NULL);
    assert_non_null(trace);
    assert_true(cb_output_publish(tracing.output, NULL));
    tracing.region = cb_trace_sink.attribute(trace, "region", CB_TYPE_STRING, NESTED);
    tracing.loop = cb_trace_sink.attribute(trace, "loop", CB_TYPE_STRING, NESTED);
    tracing.iteration = cb_trace_sink.attribute(trace, "iteration#mainloop", CB_TYPE_INT,
                                                CB_PROPERTY_AS_VALUE | CB_PROPERTY_THREAD_SCOPE);
    const CbProcess process = {
        .pid = 70, .merged = 1, .program = "app", .has_rank = TRUE, .rank = 3};
    tracing.thread = cb_trace_sink.thread_new(
        trace, &(CbThread){.process = &process, .tid = 71, .name = "worker"});
    return tracing;
}

void stop_tracing(Tracing *tracing, const CbProfile *profile)
{
    assert_true(profile ? cb_trace_finish(tracing->trace, profile, NULL)
                        : cb_trace_flush(tracing->trace, NULL));
    cb_trace_sink.thread_free(tracing->thread);
    cb_trace_free(tracing->trace);
    cb_output_free(tracing->output);
}

static void add(Tracing *tracing, CbTraceEvent *event)
{
    tracing->now_ns += STEP_NS;
    event->offset_ns = event->clock_ns = tracing->now_ns;
    cb_trace_sink.add(tracing->thread, event);
}

void on_stack(Tracing *tracing, CbTraceAction action, const CbTraceAttribute *attribute,
              uint32_t level, CbValue value)
{
    add(tracing, &(CbTraceEvent){action, attribute, value, TRUE, level, 0, 0});
}

void beside(Tracing *tracing, CbTraceAction action, const CbTraceAttribute *attribute,
            uint32_t level, CbValue value)
{
    add(tracing, &(CbTraceEvent){action, attribute, value, FALSE, level, 0, 0});
}

void trace_example(Tracing *tracing, int n_iterations)
{
    on_stack(tracing, CB_TRACE_BEGIN, tracing->region, 0, text("main"));
    on_stack(tracing, CB_TRACE_BEGIN, tracing->region, 1, text("initialization"));
    on_stack(tracing, CB_TRACE_END, tracing->region, 1, text(NULL));
    on_stack(tracing, CB_TRACE_BEGIN, tracing->loop, 1, text("mainloop"));
    for (int i = 0; i < n_iterations; i++) {
        on_stack(tracing, CB_TRACE_BEGIN, tracing->iteration, 2, integer(i));
        on_stack(tracing, CB_TRACE_END, tracing->iteration, 2, text(NULL));
    }
    on_stack(tracing, CB_TRACE_END, tracing->loop, 1, text(NULL));
    on_stack(tracing, CB_TRACE_END, tracing->region, 0, text(NULL));
}
