/*
 * What Caliper's services add to a trace beyond the marks: the CPU, the process's memory and the
 * stack at each event, calls that read, write, allocate or free, and samples. Only the in-process
 * collector takes them (tools/collector/readings.h).
 *
 * A reading is an entry of the thread's batch, just before the mark that it belongs to. Its word is
 * a CALI_ABI_OP_VALUE, which the fold never traces, with a CbTraceReading for its level. Stacks
 * come earlier through the arena's queue, and wait here for their place among the thread's marks.
 */
#pragma once

#include "loader/model/trace_sink.h"

typedef enum {
    CB_READING_CPU,    /* the NUMA node << 32 | the CPU */
    CB_READING_VMSIZE, /* these three in pages */
    CB_READING_VMRSS,
    CB_READING_VMDATA,
    CB_READING_STACK,   /* its time */
    CB_READING_OFF_CPU, /* nanoseconds, since the last mark */
    CB_READING_BLOCK,   /* the address of the next CB_READING_ALLOC, and its elements' size */
    CB_READING_ELEMENT_BYTES,
    CB_N_READINGS,
    /* Events, with a time of their own. For I/O, the word's name is 1 for a write. */
    CB_READING_IO_BEGIN = CB_N_READINGS, /* the file's device, or 0 if it is no file */
    CB_READING_IO_END,                   /* the bytes */
    CB_READING_ALLOC,                    /* the bytes. The name is a CbAllocator */
    CB_READING_FREE,                     /* the address */
} CbTraceReading;

typedef enum {
    CB_BY_MALLOC,
    CB_BY_CALLOC,
    CB_BY_REALLOC,
    CB_BY_MEMALIGN
} CbAllocator;

/* For CbRecordOptions.readings. */
enum {
    CB_READS_CPU = 1 << 0,
    CB_READS_MEMORY = 1 << 1,
    CB_READS_STACKS = 1 << 2,
    CB_READS_ONE_ORDER = 1 << 3, /* all threads' snapshots arrive in the order of time */
    CB_READS_SAMPLES = 1 << 4,
    CB_READS_ANY_AT_MARKS = (1 << 5) - 1,
    CB_READS_EVENTS = 1 << 5, /* those are for every mark, and not for snapshots alone */
    CB_READS_IO = 1 << 6,
    CB_READS_HEAP = 1 << 7,
};

/* Its texts last for ever. */
typedef struct {
    uint64_t address; /* as linked */
    const char *function, *module, *file;
    uint32_t line;
} CbTracedCall;

typedef struct {
    uint64_t ns;
    uint64_t pc; /* of a sample; 0 for the stack of a mark */
    guint n;
    CbTracedCall calls[]; /* innermost first */
} CbTracedStack;

/* One thread's. Set the first five members, and zero the rest. */
typedef struct {
    const CbTraceSink *sink;
    CbTrace *trace;
    CbTraceThread *thread;
    uint32_t wanted;
    uint64_t period_ns; /* of samples; or 0 */

    uint32_t present; /* a bit for each of the next */
    uint64_t values[CB_N_READINGS];
    GQueue stacks;
    uint64_t unsampled_ns;        /* of its time off the CPU */
    uint64_t offset_ns, clock_ns; /* of the last event */
} CbTraceReadings;

void cb_readings_clear(CbTraceReadings *readings);

/* Takes the stack, whose time counts from the start of the recording. */
void cb_readings_add_stack(CbTraceReadings *readings, CbTracedStack *stack);

/* `when` has the entry's times. */
void cb_readings_add(CbTraceReadings *readings, uint64_t word, uint64_t operand,
                     const CbTraceEvent *when);

/* Before any event with a time: passes on the samples that came before it, and its readings. */
void cb_readings_precede(CbTraceReadings *readings, const CbTraceEvent *event);

/* Passes on the samples that are left, when all the thread's marks so far have been. */
void cb_readings_drain(CbTraceReadings *readings);
