#include "loader/tables/readout.h"

#include "loader/model/main_program.h"
#include "loader/tables/clock.h"
#include "loader/tables/run_metadata.h"

/* The program waits for this, and it gives the counter's rate to some ten parts in a million. */
#define CALIBRATION_NS 3000000
#define LEAD_TICKS (1ULL << 40)

static void on_name(uint32_t process, uint64_t address, const CbName *name, void *data)
{
    (void)process;
    (void)address;
    (void)name;
    (void)data;
}

/* All of it that has not been peeked at. */
static void take_batch(CbReadout *readout, const struct cb_batch *batch)
{
    const gpointer thread = GUINT_TO_POINTER(batch->header.address);
    const struct cb_batch *seen = g_hash_table_lookup(readout->peeked, thread);
    if (seen && seen->count <= batch->count &&
        memcmp(seen->marks, batch->marks, seen->count * sizeof *seen->marks) == 0) {
        struct cb_batch rest = {batch->header, .count = batch->count - seen->count};
        memcpy(rest.marks, batch->marks + seen->count, rest.count * sizeof *rest.marks);
        cb_tracer_take(readout->tracer, &rest);
    } else {
        cb_tracer_take(readout->tracer, batch);
    }
    if (seen)
        g_hash_table_remove(readout->peeked, thread);
}

static gboolean is_between_marks(const struct cb_thread *thread)
{
    return cb_state_of(&thread->state) == CB_LIVE && !cb_state_of(&thread->lock);
}

void cb_readout_peek_at_batches(CbReadout *readout)
{
    const CbTables *tables = &readout->arena.tables;
    for (uint32_t i = 1, used = cb_arena_used(&readout->arena, CB_POOL_THREADS); i < used; i++) {
        const struct cb_thread *thread = &tables->threads[i];
        const uint64_t marks = thread->marks, sent = thread->batches_sent;
        if (!tables->batches || !is_between_marks(thread) || !tables->batches[i].count)
            continue;
        cb_arena_receive(&readout->arena);
        struct cb_batch batch = tables->batches[i];
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (!is_between_marks(thread) || thread->marks != marks || thread->batches_sent != sent)
            continue;
        batch.header.address = i;
        take_batch(readout, &batch);
        g_hash_table_insert(readout->peeked, GUINT_TO_POINTER(i), g_memdup2(&batch, sizeof batch));
    }
}

static void on_event(const struct cb_event *event, void *data)
{
    CbReadout *readout = data;
    if (event->type == CB_EVENT_TRACE)
        take_batch(readout, (const struct cb_batch *)event);
    else if (event->type == CB_EVENT_GLOBAL)
        cb_latest_take(readout->globals, (const struct cb_global *)event);
    else
        cb_texts_take(readout->texts, event);
}

static gboolean receive(void *readout)
{
    cb_arena_receive(&((CbReadout *)readout)->arena);
    return TRUE;
}

static const char *build_id_of(uint64_t process, void *readout)
{
    const char *id = ((CbReadout *)readout)->arena.programs[process].build_id;
    return *id ? id : NULL;
}

void cb_readout_start(CbReadout *readout, const CbClockReading *began)
{
    CbTables *tables = &readout->arena.tables;
    if (began) {
        cb_clock_calibrate(tables, *began, CALIBRATION_NS);
        /* The mark that starts a recording, or is under way then, has its stamp from before. */
        tables->control->counter_base -= MIN(began->ticks, LEAD_TICKS);
        cb_clock_align(tables);
    }
    tables->control->start_ns = cb_clock_now_ns(tables);
    __atomic_store_n(&tables->control->on, 1, __ATOMIC_SEQ_CST);
}

void cb_readout_open(CbReadout *self, const CbRecordOptions *options, pid_t pid, const char *mode)
{
    CbTables *tables = &self->arena.tables;
    tables->receive = receive;
    tables->build_id = build_id_of;
    tables->receiver = self;
    self->options = options;
    self->peeked = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    self->circumstances = cb_profile_new();
    self->texts = cb_texts_new(tables, on_name, NULL);
    self->globals = cb_latest_new(self->texts, self->circumstances);
    self->tracer = cb_tracer_new(tables, self->texts, options);
    self->harvest = cb_harvest_new(tables, self->texts, self->tracer, options);
    __atomic_store_n(&tables->send, on_event, __ATOMIC_RELEASE);

    cb_note_run_metadata(self->circumstances, pid);
    cb_note_start(self->circumstances, cb_clock_now_ns(tables) - tables->control->start_ns);
    cb_note_options(self->circumstances, options);
    cb_profile_set_text(self->circumstances, "collector", "in-process");
    cb_profile_set_text(self->circumstances, "mode", mode);
}

void cb_readout_clear(CbReadout *readout)
{
    g_clear_pointer(&readout->harvest, cb_harvest_free);
    g_clear_pointer(&readout->tracer, cb_tracer_free);
    g_clear_pointer(&readout->peeked, g_hash_table_unref);
    g_clear_pointer(&readout->globals, cb_latest_free);
    g_clear_pointer(&readout->texts, cb_texts_free);
    g_clear_pointer(&readout->circumstances, cb_profile_free);
    cb_arena_clear(&readout->arena);
}

CbReadout *cb_readout_new(const CbRecordOptions *options, int fd, pid_t pid, gboolean counter,
                          GError **error)
{
    const CbClockReading began = cb_clock_read();
    g_autofree CbReadout *self = g_new0(CbReadout, 1);
    if (!cb_arena_create(&self->arena, options, fd, error))
        return NULL;
    cb_readout_start(self, counter ? &began : NULL);
    cb_readout_open(self, options, pid, "run");
    return g_steal_pointer(&self);
}

void cb_readout_free(CbReadout *readout)
{
    if (readout)
        cb_readout_clear(readout);
    g_free(readout);
}

static void note_executable(const CbArena *arena, CbProfile *profile)
{
    const CbProcess *process = cb_profile_main_process(profile);
    for (uint32_t i = cb_arena_used(arena, CB_POOL_PROCESSES); process && i-- > 1;) {
        const CbArenaProgram *program = &arena->programs[i];
        if (*program->path && g_strcmp0(program->build_id, process->build_id) == 0) {
            cb_note_executable(profile, program->path, program->modified_s);
            return;
        }
    }
}

CbProfile *cb_readout_profile(CbReadout *readout, uint64_t now_ns, gboolean complete)
{
    const struct cb_control *control = readout->arena.tables.control;
    CbProfile *profile = cb_harvest_profile(readout->harvest, now_ns);
    cb_profile_append_summary(profile, readout->circumstances);
    cb_profile_set_number(profile, "duration_ns", now_ns - control->start_ns);
    note_executable(&readout->arena, profile);
    cb_note_outcome(profile, readout->options);

    CbHealth *health = cb_profile_health(profile);
    health->complete = complete;
    health->losses[CB_LOSS_ATTRIBUTES] += control->lost_globals;
    health->losses[CB_LOSS_UNACCOUNTED] +=
        (uint64_t)MAX(__atomic_load_n(&readout->arena.header->unaccounted, __ATOMIC_RELAXED), 0);
    health->losses[CB_LOSS_THREADS] += control->lost_threads;
    health->losses[CB_LOSS_THREAD_MARKS] += (uint64_t)MAX((int64_t)control->lost_thread_marks, 0);
    return profile;
}
