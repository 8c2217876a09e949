/* A thread's CPU clocks. Any thread of the process may read them, in a signal handler too. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The kernel measures the first exactly, and the other two by its timer's ticks. */
typedef struct {
    uint64_t cpu_ns, user_ms, system_ms;
} CbCpuTimes;

/* Updates the last reading, or all zeros. It stays as it is if the thread has gone. */
void cb_cpu_times_read(pid_t tid, CbCpuTimes *times);
