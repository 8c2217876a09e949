#include "loader/readout.h"

#include "loader/circumstances.h"
#include "loader/clock.h"
#include "tools/profile/main_program.h"

/* The program waits for this, and it gives the counter's rate to some ten parts in a million. */
#define CALIBRATION_NS 3000000

static void on_name(uint32_t process, uint64_t address, const CbName *name, void *data)
{
    (void)process;
    (void)address;
    (void)name;
    (void)data;
}

static void on_event(const struct cb_event *event, void *data)
{
    CbReadout *readout = data;
    if (event->type == CB_EVENT_TRACE)
        cb_tracer_take(readout->tracer, (const struct cb_batch *)event);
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

CbReadout *cb_readout_new(const CbRecordOptions *options, int fd, pid_t pid, gboolean counter,
                          GError **error)
{
    const CbClockReading began = cb_clock_read();
    CbReadout *self = g_new0(CbReadout, 1);
    CbKernel *tables = &self->arena.tables;
    if (!cb_arena_create(&self->arena, options, fd, error)) {
        g_free(self);
        return NULL;
    }
    tables->send = on_event;
    tables->receive = receive;
    tables->build_id = build_id_of;
    tables->receiver = self;
    self->options = options;
    self->circumstances = cb_profile_new();
    self->texts = cb_texts_new(tables, on_name, NULL);
    self->globals = cb_latest_new(self->texts, self->circumstances);
    self->tracer = cb_tracer_new(tables, self->texts, options);
    self->harvest = cb_harvest_new(tables, self->texts, self->tracer, options);

    cb_note_circumstances(self->circumstances, pid);
    cb_note_options(self->circumstances, options);
    cb_profile_set_text(self->circumstances, "collector", "in-process");
    cb_profile_set_text(self->circumstances, "mode", fd < 0 ? "self" : "run");
    if (counter)
        cb_clock_calibrate(tables, began, CALIBRATION_NS);
    tables->control->start_ns = cb_clock_now_ns(tables);
    __atomic_store_n(&tables->control->on, 1, __ATOMIC_SEQ_CST);
    return self;
}

void cb_readout_free(CbReadout *readout)
{
    if (!readout)
        return;
    cb_harvest_free(readout->harvest);
    cb_tracer_free(readout->tracer);
    cb_latest_free(readout->globals);
    cb_texts_free(readout->texts);
    cb_profile_free(readout->circumstances);
    cb_arena_clear(&readout->arena);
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
    health->losses[CB_LOSS_THREADS] += control->lost_threads;
    return profile;
}
