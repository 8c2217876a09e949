/* A perf event on every CPU that runs a BPF program at each overflow, and what it has missed. */
#pragma once

#include "loader/base/perf_events.h"
#include "loader/model/profile.h"

struct bpf_program;

typedef struct CbOverflows CbOverflows;

/* The event has its period or frequency set. The program's cookie is `number`, plus
 * CB_COOKIE_OF_FAULT for page faults. Gives NULL, with errno, if it failed or no CPU has it. */
CbOverflows *cb_overflows_new(const CbPerfEvent *event, struct bpf_program *program,
                              uint32_t number);
void cb_overflows_free(CbOverflows *overflows);

/* For a CPU that has gone offline or come online. Gives whether it is online. */
gboolean cb_overflows_reopen(CbOverflows *overflows, uint32_t index);

/* The event on a CPU below cb_perf_cpu_limit(); -1 if that is offline or lacks it. */
int cb_overflows_fd(const CbOverflows *overflows, uint32_t cpu);

/* How often the kernel has paused it for overflowing too often. It counts nothing meanwhile. */
uint64_t cb_overflows_throttles(const CbOverflows *overflows);

/* Adds a note and a loss if some CPUs have gone without it. */
void cb_overflows_describe(const CbOverflows *overflows, CbProfile *profile);
