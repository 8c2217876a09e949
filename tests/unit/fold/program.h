/*
 * A pretended thread with a clock of its own. What it does goes to the fold as the library and the
 * kernel's hooks would send it, and to the model as what really happened.
 */
#pragma once

#include "tests/unit/fold/host.h"
#include "tests/unit/fold/model.h"

/* Names are addresses of records. */
#define NAME(number) (0x7f0000001000ULL + 16ULL * (number))

typedef struct {
    struct cali_abi_thread record;
    struct cb_thread *thread; /* NULL until program_attach */
    struct model model;
    uint64_t now_ns, run_delay_ns;
    uint64_t cpu_ns, blocked_ns, runqueue_ns; /* since the last mark */
    gboolean paused;
} Program;

Program *program_new(void);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* Starts to record it, as a thread of a new process. */
void program_attach(Program *program);
uint32_t program_depth(const Program *program);

/* Marks. program_end ends `levels` frames with one. */
void program_begin(Program *program, uint64_t name, int64_t iteration);
void program_end(Program *program, uint32_t levels);
void program_mismatch(Program *program, uint64_t ended, uint64_t open);
void program_too_deep(Program *program);

/* Only the stack moves, as for a muted name. */
void program_push(Program *program, uint64_t name);
void program_pop(Program *program);

/* Time. A sleep ends with `woken_ns` of waiting for a CPU. */
void program_run(Program *program, uint64_t ns);
void program_sleep(Program *program, uint64_t ns, uint64_t woken_ns);
void program_be_preempted(Program *program, uint64_t ns);
/* A kernel event, which drains the ring and takes this long. */
void program_event(Program *program, uint64_t ns);
/* The two ends of a trap. */
void program_pause(Program *program);
void program_resume(Program *program);

/* Drains, and gives out the time since the last mark. */
void program_finish(Program *program);

/* For tests that write a ring of their own. These tell the model nothing. */
uint64_t stamp_of(uint64_t ns);
void program_put(Program *program, uint64_t stamp, uint64_t word);
int program_drain(Program *program);
