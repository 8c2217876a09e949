/* Events of the kernel's perf subsystem, by the names that `perf list` gives them. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

typedef struct {
    char name[48]; /* perf's first name for it, with any modifier: "faults" is "page-faults" */
    struct perf_event_attr attr; /* its size, type, config and exclude_ bits; the rest is 0 */
} CbPerfEvent;

/* Takes a generic hardware, cache or software event or a raw code (r01c2), and then ":u" or ":k"
 * for one mode alone. Any other name is a usage error. */
gboolean cb_perf_event_parse(const char *name, CbPerfEvent *event, GError **error);

/* Whether it comes seldom enough for a program to be run at each one. */
gboolean cb_perf_event_is_discrete(const CbPerfEvent *event);

/* Whether this machine can count it, and interrupt on its overflow. */
gboolean cb_perf_event_exists(const CbPerfEvent *event);
