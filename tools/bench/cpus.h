/* Sets of CPUs, and what was going on on them. */
#pragma once

#include <glib.h>
#include <sched.h>
#include <stdint.h>

#define CB_MAX_CPUS 8192

typedef struct {
    cpu_set_t bits[CB_MAX_CPUS / CPU_SETSIZE];
} CbCpus;

static inline gboolean cb_cpus_have(const CbCpus *cpus, size_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof *cpus, cpus->bits);
}

/* Those that the calling thread may use. */
CbCpus cb_cpus_own(void);
/* Pins the calling thread. */
gboolean cb_cpus_take(const CbCpus *cpus);
/* Moves it to the rest of its CPUs, if there are any. */
void cb_cpus_leave(const CbCpus *cpus);

/* From a list such as "0-3,8". */
gboolean cb_cpus_parse(const char *list, CbCpus *cpus, GError **error);
/* Fails if a thread cannot be pinned to each of them. */
gboolean cb_cpus_check(const CbCpus *cpus, GError **error);
/* The caller frees the list. */
char *cb_cpus_to_text(const CbCpus *cpus);
guint cb_cpus_count(const CbCpus *cpus);

/* For how long they have been at work, or taken by a hypervisor, by the text of /proc/stat. */
uint64_t cb_cpus_busy_ns(const CbCpus *cpus, const char *stat);

/* How long this CPU takes for a fixed chain of arithmetic, which follows its clock speed. */
uint64_t cb_cpu_pace_ns(void);

/* The clock that times a command, and the smallest step that it is seen to take. */
uint64_t cb_bench_now_ns(void);
uint64_t cb_bench_resolution_ns(void);
