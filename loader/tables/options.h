/* What to record, and how. The caller keeps the strings alive for as long as the recording. */
#pragma once

#include "loader/base/perf_events.h"
#include "loader/model/monitor.h"
#include "loader/model/trace_sink.h"

#include <glib.h>
#include <stdarg.h>
#include <stdint.h>

/* That is: from the variable, or else in proportion to the machine's memory. */
#define CB_DEFAULT_MAX_PATHS 0
#define CB_DEFAULT_MAX_THREADS 0
#define CB_MAX_PATHS_VARIABLE "CALI_BPF_MAX_PATHS"
#define CB_MAX_THREADS_VARIABLE "CALI_BPF_MAX_THREADS"
#define CB_MOST_PATHS 100000000
#define CB_MOST_THREADS 1000000
#define CB_DEFAULT_TRACE_BUFFER_MB 64
#define CB_MAX_GROUP_BY 8

/* What --counters asks for. */
#define CB_MOST_COUNTERS 16

typedef struct {
    CbPerfEvent events[CB_MOST_COUNTERS];
    gboolean missing[CB_MOST_COUNTERS]; /* this machine lacks it; the recorder finds out */
    unsigned n_events;
    gboolean syscalls, io, memory;
    gboolean user_only; /* the kernel's share may not be counted; the recorder finds out */
    uint32_t rate_hz;   /* cb_counter_rate_hz; the same */
} CbCounterList;

/* Adds the names of a list with commas between. Repeats are dropped. */
gboolean cb_counter_list_add(CbCounterList *list, const char *names, GError **error);

gboolean cb_counter_list_is_empty(const CbCounterList *list);

/* How the counts of one of its events are got. */
typedef enum {
    CB_SOURCE_NONE,
    CB_SOURCE_FAULTS, /* these two are in every recording */
    CB_SOURCE_SWITCHES,
    CB_SOURCE_CPU_TIME, /* for a clock whose samples would miss the time in the kernel */
    CB_SOURCE_EACH,     /* a program runs at each event */
    CB_SOURCE_METER,    /* read at context switches, and placed by samples */
} CbCounterSource;

CbCounterSource cb_counter_source(const CbCounterList *list, unsigned event);

/* Of its events with these sources, a bit for each; NULL if there is none. */
char *cb_counter_list_names(const CbCounterList *list, unsigned sources, const char *between);

/* Sets the list's `missing`, `user_only` and `rate_hz`. Fails if that leaves nothing to count. */
gboolean cb_counter_list_find_missing(CbCounterList *list, gboolean in_process, GError **error);

/* How often a metered event is sampled. */
uint32_t cb_counter_rate_hz(void);

/* Says in a profile what was counted, how, and what was not. `rest` ends the sentence on what came
 * after a thread's last sample. */
void cb_counter_list_describe(const CbCounterList *list, uint32_t hz, const char *rest,
                              CbProfile *profile);

/* Nothing is sampled if all is zero. */
typedef struct {
    char *event;         /* perf's name; NULL for CPU time */
    uint32_t hz, period; /* samples per second, or events per sample: one of the two */
    gboolean dwarf;      /* unwind with call frame information instead of frame pointers */
    gboolean off_cpu;    /* also the stack of every wait */
} CbSampling;

static inline gboolean cb_sampling_is_on(const CbSampling *sampling)
{
    return sampling->hz || sampling->period || sampling->off_cpu;
}

typedef struct {
    /* One of these four. */
    GArray *pids; /* pid_t */
    const char *cgroup;
    gboolean all;
    gboolean has_members; /* nothing of its own, but see cb_recorder_join */
    uint8_t member;       /* which sets this */

    /* The pid is a child of ours that has yet to call exec, and that hands this name down
     * (attach/handshake.h). */
    const char *handshake_name;
    const char *command; /* what it is going to run */
    gboolean is_rank;    /* of a parallel job, which likely leaves no CPU free for us */

    /* Every thread in scope is recorded, with marks or none, and has a row with no path for what it
     * does outside every region. */
    gboolean every_thread;
    gboolean in_process; /* by the in-process collector, which needs that name */
    int tables;          /* and its memory file (attach/handshake.h) */
    gboolean cpu_times;  /* it measures user and system time too; BPF always does */
    gboolean sum_ended;  /* no thread or process that ends keeps rows of its own */
    gboolean monotonic;  /* no count moves to another program or path between snapshots */
    gboolean no_children;
    gboolean direct;
    char **include, **exclude; /* globs, or NULL */
    uint32_t max_paths, max_threads;
    char **group_by;               /* at most CB_MAX_GROUP_BY names, without repeats; or NULL */
    CbTrace *trace;                /* NULL unless tracing; the caller's */
    const CbTraceSink *trace_sink; /* the functions that write to it */
    uint32_t trace_buffer_mb;      /* a power of two from 8 to 1024 */
    uint32_t readings;             /* for a trace of the in-process collector: see readings.h */
    uint32_t skipped_calls;        /* the innermost of a mark's stack */
    CbSampling sampling;           /* needs every_thread */
    CbCounterList counters;        /* and so do these */
    struct CbProbeRequest *probes; /* and --func and --usdt; or NULL */
    const CbMonitors *monitors;    /* or NULL. Only the in-process collector runs them */

    /* Called for each new process, while /proc is still likely to show it; may be NULL. */
    void (*on_process)(pid_t pid, pid_t parent, void *data);
    void *on_process_data;
    /* Gets libbpf's and the verifier's messages; may be NULL. */
    void (*log)(const char *format, va_list arguments);
} CbRecordOptions;

static inline void cb_report_process(const CbRecordOptions *options, pid_t pid, pid_t parent)
{
    if (options->on_process)
        options->on_process(pid, parent, options->on_process_data);
}

/* Whether a region of this name passes --include and --exclude. */
gboolean cb_filter_keeps_text(const CbRecordOptions *options, const char *text);
/* By --exclude alone. */
gboolean cb_filter_excludes(const CbRecordOptions *options, const char *text);
