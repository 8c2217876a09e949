#include "loader/tables/tracer.h"

#include "loader/base/memory.h"
#include "loader/tables/names.h"

#define MEANINGS 64
/* Room in the trace's stack for the regions of probes between two marks (bpf/fold/probe_frames.h).
 */
#define LEVELS_PER_MARK (2 * CALI_ABI_MAX_DEPTH)

/* What the address of a name stands for in the trace. */
typedef struct {
    uint64_t address;
    const CbName *name;
    const CbTraceAttribute *attribute; /* NULL if it is left out */
    CbValue value;                     /* of a frame that is no iteration */
} Meaning;

typedef struct {
    const CbTraceSink *sink;
    CbTraceThread *trace;
    CbTraceReadings readings;
    uint32_t process;
    uint64_t batches;
    struct cb_batch *peeked; /* its next batch, as far as that has been traced; or NULL */
    Meaning meanings[MEANINGS];
} TracedThread;

struct CbTracer {
    CbTables *tables;
    CbTexts *texts;
    const CbRecordOptions *options;
    GHashTable *threads; /* index -> TracedThread */
};

static void free_thread(gpointer data)
{
    TracedThread *thread = data;
    thread->sink->thread_free(thread->trace);
    cb_readings_clear(&thread->readings);
    g_free(thread->peeked);
    g_free(thread);
}

CbTracer *cb_tracer_new(CbTables *tables, CbTexts *texts, const CbRecordOptions *options)
{
    CbTracer *tracer = g_new(CbTracer, 1);
    *tracer =
        (CbTracer){tables, texts, options, g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return tracer;
}

void cb_tracer_free(CbTracer *tracer)
{
    g_hash_table_unref(tracer->threads);
    g_free(tracer);
}

static TracedThread *thread_at(CbTracer *tracer, uint32_t index)
{
    TracedThread *thread = g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(index));
    if (thread)
        return thread;
    const struct cb_thread *source = &tracer->tables->threads[index];
    const struct cb_process *of = &tracer->tables->processes[source->process];
    g_autofree char *name = g_strndup(source->name, sizeof source->name);
    const CbProcess process = {.pid = of->pid,
                               .merged = 1,
                               .program = of->program,
                               .command = cb_texts_command(tracer->texts, source->process),
                               .build_id =
                                   tracer->tables->build_id(tracer->tables, of->executable_inode)};
    thread = g_new0(TracedThread, 1);
    thread->process = source->process;
    thread->sink = tracer->options->trace_sink;
    thread->trace = thread->sink->thread_new(
        tracer->options->trace,
        &(CbThread){.process = &process, .tid = source->tid, .merged = 1, .name = name});
    const uint32_t hz = tracer->options->sampling.hz;
    thread->readings = (CbTraceReadings){thread->sink, tracer->options->trace, thread->trace,
                                         .wanted = tracer->options->readings,
                                         .period_ns = hz ? 1000000000 / hz : 0};
    g_hash_table_insert(tracer->threads, GUINT_TO_POINTER(index), thread);
    return thread;
}

static void find_meaning(CbTracer *tracer, uint32_t process, Meaning *meaning)
{
    CbTrace *trace = tracer->options->trace;
    const CbTraceSink *sink = tracer->options->trace_sink;
    const CbName *name = meaning->name;
    if (!cb_filter_keeps(tracer->options, name))
        return;
    meaning->value.s = cb_name_label(name);
    if (name && name->kind == CALI_ABI_ITERATION) {
        g_autofree char *label = cb_name_attribute(name);
        meaning->attribute = sink->attribute(trace, label, name->type, name->properties);
        return;
    }
    const gboolean is_attribute = name && name->kind == CALI_ABI_ATTRIBUTE;
    const CbName *own = is_attribute ? name : cb_texts_attribute_of(tracer->texts, process, name);
    if (!own) {
        meaning->attribute =
            sink->attribute(trace, cb_kind_name(cb_name_kind(name)), CB_TYPE_STRING,
                            CB_PROPERTY_NESTED | CB_PROPERTY_THREAD_SCOPE);
        return;
    }
    const CbDeclaration *known = cb_texts_declaration(tracer->texts, process, own);
    CbDeclaration declaration = {own->text, own->type, own->properties,
                                 known ? known->n_metadata : 0, known ? known->metadata : NULL};
    /* A frame has its value as text, which is how our own format keeps it. */
    if (!is_attribute && !(sink->keeps_types(trace) &&
                           cb_value_parse(own->type == CB_TYPE_ADDR ? CB_TYPE_UINT : own->type,
                                          name->text, &meaning->value))) {
        declaration.type = CB_TYPE_STRING;
        declaration.properties &= ~(CB_PROPERTY_AS_VALUE | CB_PROPERTY_AGGREGATABLE);
        meaning->value.s = cb_name_label(name);
    }
    meaning->attribute = sink->declared(trace, &declaration);
}

static const Meaning *meaning_of(CbTracer *tracer, TracedThread *thread, uint64_t address)
{
    Meaning *meaning =
        &thread->meanings[(address >> 3) * 0x9e3779b97f4a7c15U >> 32 & (MEANINGS - 1)];
    if (meaning->address != address) {
        *meaning =
            (Meaning){address, .name = cb_texts_name(tracer->texts, thread->process, address)};
        find_meaning(tracer, thread->process, meaning);
    }
    return meaning;
}

/* Its word has its place among the probes' regions where a mark has its name. */
static gboolean is_of_probe(const struct cb_traced *mark)
{
    return CALI_ABI_WORD_NAME(mark->word) < (uint64_t)LEVELS_PER_MARK &&
           mark->operand & CB_NAME_OF_PROBE;
}

static gboolean describe_frame(const Meaning *meaning, const struct cb_traced *mark,
                               CbTraceEvent *event)
{
    const CbName *name = meaning->name;
    event->on_stack = TRUE;
    event->level = (CALI_ABI_WORD_LEVEL(mark->word) & ~CALI_ABI_IS_ITERATION) * LEVELS_PER_MARK +
                   (is_of_probe(mark) ? (uint32_t)CALI_ABI_WORD_NAME(mark->word) : LEVELS_PER_MARK);
    event->action = CALI_ABI_WORD_OP(mark->word) == CALI_ABI_OP_END ? CB_TRACE_END
                    : mark->ns                                      ? CB_TRACE_BEGIN
                                                                    : CB_TRACE_SHOW;
    if (name && name->kind == CALI_ABI_ITERATION)
        event->value.u = mark->operand;
    else
        event->value = meaning->value;
    return !name || name->kind != CALI_ABI_ATTRIBUTE;
}

static gboolean describe_value(CbTracer *tracer, const TracedThread *thread, const Meaning *meaning,
                               const struct cb_traced *mark, CbTraceEvent *event)
{
    const uint32_t op = CALI_ABI_WORD_OP(mark->word);
    const uint32_t count = CALI_ABI_WORD_LEVEL(mark->word) & CALI_ABI_VALUE_COUNT;
    if (!meaning->name || meaning->name->kind != CALI_ABI_ATTRIBUTE)
        return FALSE;
    event->action = CB_TRACE_WILL_SET;
    if (op == CALI_ABI_OP_SHOW && count == 0)
        return mark->operand == CALI_ABI_WILL_SET;
    if ((op == CALI_ABI_OP_TRIGGER ? count != 0 : op != CALI_ABI_OP_POP && count == 0))
        return FALSE;
    event->action = op == CALI_ABI_OP_PUSH   ? CB_TRACE_BEGIN
                    : op == CALI_ABI_OP_SET  ? CB_TRACE_SET
                    : op == CALI_ABI_OP_POP  ? CB_TRACE_END
                    : op == CALI_ABI_OP_SHOW ? CB_TRACE_SHOW
                                             : CB_TRACE_TRIGGER;
    event->level = op == CALI_ABI_OP_POP || op == CALI_ABI_OP_TRIGGER ? count : count - 1;
    if (op != CALI_ABI_OP_POP)
        event->value = cb_texts_value(tracer->texts, thread->process, meaning->name, mark->operand);
    return TRUE;
}

static void add(CbTracer *tracer, TracedThread *thread, const struct cb_traced *mark)
{
    const uint32_t op = CALI_ABI_WORD_OP(mark->word);
    const uint64_t start_ns = tracer->tables->control->start_ns;
    /* One on, since a clock of 0 means that it is unknown. */
    CbTraceEvent event = {.offset_ns = MAX(mark->ns, start_ns) - start_ns,
                          .clock_ns = mark->clock_ns + 1};
    if (op == CALI_ABI_OP_VALUE) {
        cb_readings_add(&thread->readings, mark->word, mark->operand, &event);
        return;
    }
    if (thread->readings.wanted && mark->ns)
        cb_readings_precede(&thread->readings, &event);
    if (op == CALI_ABI_OP_NONE) {
        thread->readings.clock_ns = event.clock_ns;
        event.action = CB_TRACE_FORGET_ALL;
        event.clock_ns = mark->operand ? 0 : event.clock_ns;
    } else if (op == CALI_ABI_OP_FORGET) {
        event.action = CB_TRACE_FORGET_PROCESS;
    } else if (op == CALI_ABI_OP_ESCAPE) {
        event.action = CB_TRACE_LEAVE;
        event.on_stack = TRUE;
        event.level = (CALI_ABI_WORD_LEVEL(mark->word) + 1) * LEVELS_PER_MARK;
    } else if (op == CALI_ABI_OP_SNAPSHOT) {
        event.action = CB_TRACE_SNAPSHOT;
    } else {
        const Meaning *meaning = meaning_of(
            tracer, thread, is_of_probe(mark) ? mark->operand : CALI_ABI_WORD_NAME(mark->word));
        event.attribute = meaning->attribute;
        if (!event.attribute ||
            !(op <= CALI_ABI_OP_END ? describe_frame(meaning, mark, &event)
                                    : describe_value(tracer, thread, meaning, mark, &event)))
            return;
    }
    thread->sink->add(thread->trace, &event);
}

void cb_tracer_take(CbTracer *tracer, const struct cb_batch *batch)
{
    TracedThread *thread = thread_at(tracer, (uint32_t)batch->header.address);
    g_autofree struct cb_batch *seen = g_steal_pointer(&thread->peeked);
    const gboolean continues =
        seen && seen->count <= batch->count &&
        memcmp(seen->marks, batch->marks, seen->count * sizeof *seen->marks) == 0;
    thread->batches++;
    for (uint32_t i = continues ? seen->count : 0; i < batch->count; i++)
        add(tracer, thread, &batch->marks[i]);
}

void cb_tracer_add_stack(CbTracer *tracer, uint32_t thread, CbTracedStack *stack)
{
    stack->ns -= MIN(stack->ns, tracer->tables->control->start_ns);
    cb_readings_add_stack(&thread_at(tracer, thread)->readings, stack);
}

static gboolean is_between_marks(const struct cb_thread *thread)
{
    return cb_state_of(&thread->state) == CB_LIVE && !cb_state_of(&thread->lock);
}

void cb_tracer_peek(CbTracer *tracer)
{
    CbTables *tables = tracer->tables;
    for (uint32_t i = 1, used = cb_pool_used(tables, CB_POOL_THREADS); i < used; i++) {
        const struct cb_thread *thread = &tables->threads[i];
        const uint64_t marks = thread->marks, sent = thread->batches_sent;
        TracedThread *known = g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(i));
        if (!tables->batches || !is_between_marks(thread) ||
            (!tables->batches[i].count && !(known && known->readings.stacks.length)))
            continue;
        tables->receive(tables);
        struct cb_batch batch = tables->batches[i];
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (!is_between_marks(thread) || thread->marks != marks || thread->batches_sent != sent ||
            memcmp(batch.marks, tables->batches[i].marks, sizeof batch.marks) != 0)
            continue;
        batch.header.address = i;
        cb_tracer_take(tracer, &batch);
        known = thread_at(tracer, i);
        known->batches--;
        known->peeked = cb_memdup(&batch, sizeof batch);
        cb_readings_drain(&known->readings);
    }
}

gboolean cb_tracer_has_all(const CbTracer *tracer, const struct cb_thread *source)
{
    const TracedThread *thread =
        g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(source->index));
    return (thread ? thread->batches : 0) >= source->batches_sent;
}

void cb_tracer_forget(CbTracer *tracer, const struct cb_thread *thread)
{
    TracedThread *known = g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(thread->index));
    if (known)
        cb_readings_drain(&known->readings);
    g_hash_table_remove(tracer->threads, GUINT_TO_POINTER(thread->index));
}
