/* System calls, by the numbers that the kernel programs give them (CB_CALLS in bpf/shared.h). */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "read"; "syscall_470" for one newer than this build, and "syscall32_3" for a 32-bit one. */
char *cb_syscall_name(uint32_t call);

typedef enum {
    CB_READS = 1,
    CB_WRITES = 2,
} CbTransfer;

/* CbTransfer bits; 0 for a call that moves no data. */
unsigned cb_syscall_transfer(uint32_t call);

/* Of poll and select: which argument, from 1, is their number of descriptors. Otherwise 0. */
uint8_t cb_syscall_descriptors_argument(uint32_t call);

/* Whether a probe makes it, and not the program. */
gboolean cb_syscall_is_of_probes(uint32_t call);
