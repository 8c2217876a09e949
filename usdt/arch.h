/* Everything that depends on the processor, for the annotation library and the loader. */
#pragma once

#include <cali-bpf/abi.h>
#include <elf.h>
#include <stdint.h>

/* The variable's offset from the thread pointer, and the descriptor. The linker may have put the
 * offset in its place. */
struct arch_descriptor {
    intptr_t offset;
    const intptr_t *words;
};

#if defined(__x86_64__)

#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_MAX_PAGE_SIZE 4096
#define ARCH_DRAIN_ALIGNMENT 512 /* keeps cali:drain and its spare sites within a page */
#define ARCH_NOP_BYTES "\x90"
/* The second, 10-byte nop is one that new kernels can turn into a call. Never the 5-byte one:
 * Linux 6.18 to 7.2 turn that into a call that overwrites the red zone. */
#define ARCH_PROBE_SITE "nop\n.byte 0x66,0x2e,0x0f,0x1f,0x84,0,0,0,0,0\n"
/* Where the calling convention has them, and so where libbpf's PT_REGS_PARM looks. */
#define ARCH_ARGUMENTS "8@%rdi 8@%rsi 8@%rdx 8@%rcx 8@%r8"
#define ARCH_CALL_TARGET "endbr64\n"
/* The body of a function that calls a variable's TLS descriptor, and gives an arch_descriptor.
 * Older versions of lld demand the call right after the lea, so the descriptor's address is read
 * from the instruction, unless the linker has made it a mov. */
#define ARCH_CALL_DESCRIPTOR(variable)                                                             \
    "push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %rbx, 0\n"                               \
    "1: lea " variable "@tlsdesc(%rip), %rax\n2: call *" variable "@tlscall(%rax)\n"               \
    "mov %rax, %rdx\ncmpb $0x8d, 1b+1(%rip)\njne 3f\n"                                             \
    "movslq 2b-4(%rip), %rdx\nlea 2b(%rip), %rbx\nadd %rbx, %rdx\n"                                \
    "3: pop %rbx\n.cfi_adjust_cfa_offset -8\n.cfi_restore %rbx\nret\n"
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

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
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
#define ARCH_DRAIN_ALIGNMENT 2048
#define ARCH_NOP_BYTES "\x1f\x20\x03\xd5"
#define ARCH_PROBE_SITE "nop\n"
#define ARCH_ARGUMENTS "8@x0 8@x1 8@x2 8@x3 8@x4"
#define ARCH_CALL_TARGET "hint 34\n"
/* mold may replace the call with a load. The link register tells whether it was made. */
#define ARCH_CALL_DESCRIPTOR(variable)                                                             \
    "mov x3, x30\n.cfi_register x30, x3\nmov x30, 0\nadrp x0, :tlsdesc:" variable "\n"             \
    "ldr x1, [x0, :tlsdesc_lo12:" variable "]\nadd x0, x0, :tlsdesc_lo12:" variable "\n"           \
    "mov x2, x0\n.tlsdesccall " variable "\nblr x1\ncmp x30, 0\ncsel x1, x0, x2, eq\nret x3\n"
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

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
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
