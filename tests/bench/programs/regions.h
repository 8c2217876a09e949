/*
 * A region of the workload is a function. Its marks are ours or Caliper's, and it is inlined; or,
 * for the tools that see only functions, it has no marks and is called.
 */
#pragma once

#ifdef AS_FUNCTIONS
#define REGION __attribute__((noinline, patchable_function_entry(5)))
/* These keep the compiler from merging functions, dropping calls, or making jumps of them. */
#define BEGIN(name) __asm__ volatile("" ::"r"(name))
#define END(name) __asm__ volatile("")
#else
#include <caliper/cali.h>
#define REGION static inline __attribute__((always_inline))
#define BEGIN(name) CALI_MARK_BEGIN(name)
#define END(name) CALI_MARK_END(name)
#endif
