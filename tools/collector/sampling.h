/*
 * Threads that sample themselves. Each has a perf event of its own, which for an ordinary user sees
 * only user mode. A POSIX timer on the thread's CPU clock sees the time in the kernel, and where
 * perf events are forbidden all of it, but only at the kernel's ticks. Either sends a signal, whose
 * handler knows the open region exactly, and sends a copy of the stack (raw_sample.h) for the
 * arena's reader to unwind. So a mark has nothing to do for samples, and the program loads no
 * libdw.
 *
 * What keeps the program from noticing:
 *
 * - The signal is raised only while the thread is in user mode, or on its way back there, and so
 *   interrupts no system call. Timers and events end at an exec, and a fork inherits neither.
 * - It is the one that glibc keeps for setuid, and that it lets no program block, wait for, reset
 *   or handle. We pass glibc's own on to its handler.
 * - The handler runs on an alternate stack, which is ours unless the thread has one. A thread whose
 *   own is too small is not sampled, nor is one that confines itself by seccomp.
 * - A perf event holds no descriptor, and only two pages of locked memory (perf_rings.h).
 *
 * Samples that never came, for whatever reason, are found by comparing the weights of those that
 * did with the process's CPU time. All of this is safe in a signal handler.
 */
#pragma once

#include "tools/collector/collector.h"

#pragma GCC visibility push(hidden)

/* For one thread at a time. Nothing happens unless the slot's arena asks for samples. Other threads
 * that are there already join in when they next run. */
void cb_sampling_start(uint32_t slot);
void cb_sampling_stop(uint32_t slot);
/* So far, in those slots, which must stay open meanwhile. A stop does it too. */
void cb_sampling_count_missed(uint32_t slots);
/* In a forked child. */
void cb_sampling_forget(void);

/* For the calling thread, with signals blocked, whenever a slot may be new to it. */
void cb_sampling_join(void);
/* At its end. */
void cb_sampling_leave(void);
/* It is about to confine itself, or all threads, by seccomp. */
void cb_sampling_give_up(gboolean in_all_threads);
/* It is about to set this alternate stack. */
void cb_sampling_check_stack(const stack_t *stack);
/* glibc sets its own handler as it makes a process's second thread. */
void cb_sampling_keep_handler(void);

#pragma GCC visibility pop
