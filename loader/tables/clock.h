/* The recording's clock: the cycle counter that marks are stamped with, scaled to nanoseconds. */
#pragma once

#include "loader/tables/tables.h"

typedef struct {
    uint64_t ticks, ns;
} CbClockReading;

/* Whether the cycle counter is steady. Without it, leave the clock uncalibrated. */
gboolean cb_clock_has_counter(void);

/* Take one before the slow work of loading; the counter's rate is measured from then. */
CbClockReading cb_clock_read(void);
void cb_clock_calibrate(CbTables *tables, CbClockReading since, uint64_t least_ns);

/* Keeps the kernel programs' idea of now in step with the counter, which NTP does not steer. */
void cb_clock_align(CbTables *tables);

uint64_t cb_clock_now_ns(const CbTables *tables);
