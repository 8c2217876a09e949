/* What --counters asks for. */
#pragma once

#include "loader/perf/perf_events.h"

#define CB_MOST_COUNTERS 16

typedef struct {
    CbPerfEvent events[CB_MOST_COUNTERS];
    gboolean missing[CB_MOST_COUNTERS]; /* this machine lacks it; the recorder finds out */
    unsigned n_events;
    gboolean syscalls, io, memory;
} CbCounterList;

/* Adds the names of a list with commas between. Repeats are dropped. */
gboolean cb_counter_list_add(CbCounterList *list, const char *names, GError **error);

gboolean cb_counter_list_is_empty(const CbCounterList *list);

/* How the counts of one of its events are got. */
typedef enum {
    CB_SOURCE_NONE,
    CB_SOURCE_FAULTS, /* these two are in every recording */
    CB_SOURCE_SWITCHES,
    CB_SOURCE_EACH,  /* a program runs at each event */
    CB_SOURCE_METER, /* read at context switches, and placed by samples */
} CbCounterSource;

CbCounterSource cb_counter_source(const CbCounterList *list, unsigned event);
