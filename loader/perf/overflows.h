/*
 * A perf event on every CPU that runs a BPF program at each overflow. Page faults, --counters
 * (counters.c) and --sample (loader/samples) are all built on it.
 *
 * Events are opened per CPU, for all tasks, and the program passes over the threads that are not
 * recorded. It returns 0, so perf writes no samples. --counters takes rare software events one by
 * one, with a period of 1. A hardware counter is read at each context switch, which gives a
 * thread's exact total, and is sampled about 1,000 times per second to split that by region.
 *
 * What an event misses is a counted loss: the kernel may throttle it, one kind of core may lack it,
 * and a pinned one may find no counter free. The kernel also ends the events of a CPU that goes
 * offline, as all but one do in a suspend, so they are opened again when it is back.
 */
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
