/* Numbers of Linux's ABI that RHEL 8's headers lack, and that are the same on x86-64 and aarch64.
 * The kernel that a build runs on may be newer than its headers; an older one answers ENOSYS. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define CB_SYS_PIDFD_SEND_SIGNAL 424
#define CB_SYS_PIDFD_OPEN 434
#define CB_SYS_CLONE3 435
#define CB_SYS_CLOSE_RANGE 436
#define CB_SYS_OPENAT2 437

#define CB_STATX_ATTR_MOUNT_ROOT 0x2000

typedef struct {
    uint64_t flags, mode, resolve;
} CbOpenHow;
#define CB_RESOLVE_IN_ROOT 0x10

/* The field remove_on_exec, which is bit 36 of those after read_format. */
static inline void cb_perf_set_remove_on_exec(struct perf_event_attr *attr)
{
    uint8_t *bits = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
    bits[36 / 8] |= 1U << 36 % 8;
}
