/* The machine under the benchmark. */
#pragma once

#include <glib.h>

/* Two calls of clock_gettime: the least that timing a region in the usual way can cost. */
double machine_unit_ns(void);
/* Keeps a thread, or with 0 the caller, on the last of the benchmark's CPUs: CPUs differ in speed
 * from moment to moment, so what is compared must use the same one. */
void machine_pin(GPid thread);
void machine_unpin(void);
/* Hardware, kernel and unit, which the caller frees. */
char *machine_describe(void);
