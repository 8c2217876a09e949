/* The loader's half of bpf/no_counter.h: threads that may not read the cycle counter. */
#pragma once

#include "loader/attach/kernel.h"

/* Finds out which of the kernel's thread flags says so. */
void cb_no_counter_calibrate(CbKernel *kernel);

/* Has that thread ignore every recorder. */
void cb_no_counter_deafen(const struct cb_no_counter *event);
