/* Everything that depends on the processor, for the annotation library and the loader. */
#pragma once

#include <cali-bpf/abi.h>
#include <elf.h>
#include <stdint.h>

#if defined(__x86_64__)

#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_MAX_PAGE_SIZE 4096
#define ARCH_NOP_BYTES "\x90"
#define ARCH_JUMP "jmp"
/* The second, 10-byte nop is one that new kernels can turn into a call. Never the 5-byte one:
 * Linux 6.18 to 7.2 turn that into a call that overwrites the red zone. */
#define ARCH_PROBE_SITE "nop\n.byte 0x66,0x2e,0x0f,0x1f,0x84,0,0,0,0,0\n"
/* Where the calling convention has them, and so where libbpf's PT_REGS_PARM looks. */
#define ARCH_ARG1 "rdi"
#define ARCH_ARG2 "rsi"
#define ARCH_ARG3 "rdx"
#define ARCH_ARG4 "rcx"
#define ARCH_ARG5 "r8"
/* The kernel lists this clock source only while it finds the counter steady on all CPUs. */
#define ARCH_COUNTER_CLOCKSOURCE "tsc"

static inline uint64_t arch_counter(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uintptr_t arch_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%rsp, %0" : "=r"(pointer));
    return pointer;
}

/* Roughly a tenth of a second. */
static inline uint64_t arch_counter_moment(void)
{
    return 1U << 28;
}

/* A system call that the recorder leaves out of the profile. Gives a negative errno on failure. */
static inline long arch_own_call(long number, long a, long b, long c, long d, long e)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;
    register uint64_t r9 __asm__("r9") = CALI_ABI_OWN_CALL;
    __asm__ volatile("add %%rsp, %1; syscall; xor %1, %1"
                     : "+a"(number), "+&r"(r9)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory", "cc");
    return number;
}

#elif defined(__aarch64__)

#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_MAX_PAGE_SIZE 65536
#define ARCH_NOP_BYTES "\x1f\x20\x03\xd5"
#define ARCH_JUMP "b"
#define ARCH_PROBE_SITE "nop\n"
#define ARCH_ARG1 "x0"
#define ARCH_ARG2 "x1"
#define ARCH_ARG3 "x2"
#define ARCH_ARG4 "x3"
#define ARCH_ARG5 "x4"
#define ARCH_COUNTER_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t arch_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uintptr_t arch_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %0, sp" : "=r"(pointer));
    return pointer;
}

static inline uint64_t arch_counter_moment(void)
{
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return hertz / 8;
}

static inline long arch_own_call(long number, long a, long b, long c, long d, long e)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register uint64_t x5 __asm__("x5") = CALI_ABI_OWN_CALL;
    __asm__ volatile("add %1, sp, %1; svc 0; mov %1, 0"
                     : "+r"(x0), "+&r"(x5)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
                     : "memory");
    return x0;
}

#else
#error "cali-bpf supports x86-64 and aarch64"
#endif

#define ARCH_NOP_SIZE (sizeof(ARCH_NOP_BYTES) - 1)
