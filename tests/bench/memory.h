#pragma once

#include <glib.h>

typedef struct {
    double own_mb; /* resident, less the maps that it has mapped */
    double bpf_mb; /* what the kernel has allocated for its maps and programs */
} Memory;

Memory memory_of(GPid pid);
