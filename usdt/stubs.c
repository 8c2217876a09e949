#include "usdt/stubs.h"

#include "usdt/arch.h"

#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)

_Static_assert(offsetof(struct stub_call, result) == 64 && sizeof(struct stub_call) == 88,
               "the code below fills it in");

// clang-format off
#define FUNCTION(name, body)                                                                       \
    ".pushsection .text\n.balign 16\n.globl " name "\n.hidden " name "\n"                          \
    ".type " name ", %function\n" name ": .cfi_startproc\n" body                                   \
    ".cfi_endproc\n.size " name ", .-" name "\n.popsection\n"

/* Each runs `code` with its own number in .Lstub. */
#define STUBS(code)                                                                                \
    ".set .Lstub, 0\n.rept " TEXT(N_STUBS) "\n" ARCH_CALL_TARGET code                              \
    ".balign " TEXT(STUB_SIZE) "\n.set .Lstub, .Lstub + 1\n.endr\n"

#ifdef __x86_64__

__asm__(FUNCTION("cali_usdt_stubs",
    STUBS("mov $.Lstub, %r11d\njmp 1f\n")
    "1: sub $88, %rsp\n.cfi_adjust_cfa_offset 88\n"
    "mov %rdi, (%rsp)\nmov %rsi, 8(%rsp)\nmov %rdx, 16(%rsp)\nmov %rcx, 24(%rsp)\n"
    "mov %r8, 32(%rsp)\nmov %r9, 40(%rsp)\n"
    "mov %rax, 64(%rsp)\n" /* a variadic function reads it */
    "lea 96(%rsp), %rax\nmov %rax, 72(%rsp)\nmov 88(%rsp), %rax\nmov %rax, 80(%rsp)\n"
    "mov %r11d, %edi\nmov %rsp, %rsi\ncall cali_usdt_handle_stub\nmov %rax, %r11\n"
    "mov (%rsp), %rdi\nmov 8(%rsp), %rsi\nmov 16(%rsp), %rdx\nmov 24(%rsp), %rcx\n"
    "mov 32(%rsp), %r8\nmov 40(%rsp), %r9\nmov 64(%rsp), %rax\n"
    "add $88, %rsp\n.cfi_adjust_cfa_offset -88\n"
    "test %r11, %r11\njz 2f\njmp *%r11\n2: ret\n"));

__asm__(FUNCTION("cali_usdt_call",
    ARCH_CALL_TARGET
    "push %rbp\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %rbp, 0\n"
    "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
    "mov %rdi, %r11\nmov %rsi, %r10\ninc %rdx\nand $-2, %rdx\n" /* keeps the stack aligned */
    "1: cmp $6, %rdx\njbe 2f\ndec %rdx\npushq (%r10,%rdx,8)\njmp 1b\n"
    "2: mov (%r10), %rdi\nmov 8(%r10), %rsi\nmov 16(%r10), %rdx\nmov 24(%r10), %rcx\n"
    "mov 32(%r10), %r8\nmov 40(%r10), %r9\nxor %eax, %eax\ncall *%r11\n"
    "leave\n.cfi_def_cfa %rsp, 8\n.cfi_restore %rbp\nret\n"));

#else

__asm__(FUNCTION("cali_usdt_stubs",
    STUBS("mov w9, .Lstub\nb 1f\n")
    "1: stp x29, x30, [sp, -112]!\n.cfi_adjust_cfa_offset 112\n"
    ".cfi_rel_offset x29, 0\n.cfi_rel_offset x30, 8\nmov x29, sp\n"
    "stp x0, x1, [sp, 16]\nstp x2, x3, [sp, 32]\nstp x4, x5, [sp, 48]\nstp x6, x7, [sp, 64]\n"
    "add x10, sp, 112\nstp x10, x30, [sp, 88]\n"
    "mov w0, w9\nadd x1, sp, 16\nbl cali_usdt_handle_stub\nmov x16, x0\n"
    "ldp x0, x1, [sp, 16]\nldp x2, x3, [sp, 32]\nldp x4, x5, [sp, 48]\nldp x6, x7, [sp, 64]\n"
    "ldr x9, [sp, 80]\n"
    "ldp x29, x30, [sp], 112\n.cfi_adjust_cfa_offset -112\n.cfi_restore x29\n.cfi_restore x30\n"
    "cbz x16, 2f\nbr x16\n2: mov x0, x9\nret\n"));

__asm__(FUNCTION("cali_usdt_call",
    ARCH_CALL_TARGET
    "stp x29, x30, [sp, -16]!\n.cfi_adjust_cfa_offset 16\n"
    ".cfi_rel_offset x29, 0\n.cfi_rel_offset x30, 8\nmov x29, sp\n.cfi_def_cfa_register x29\n"
    "mov x16, x0\nmov x9, x1\nadd x2, x2, 1\nand x2, x2, -2\n"
    "1: cmp x2, 8\nb.ls 2f\nsub x2, x2, 2\nadd x10, x9, x2, lsl 3\n"
    "ldp x10, x11, [x10]\nstp x10, x11, [sp, -16]!\nb 1b\n"
    "2: ldp x0, x1, [x9]\nldp x2, x3, [x9, 16]\nldp x4, x5, [x9, 32]\nldp x6, x7, [x9, 48]\n"
    "blr x16\nmov sp, x29\nldp x29, x30, [sp], 16\n"
    ".cfi_def_cfa sp, 0\n.cfi_restore x29\n.cfi_restore x30\nret\n"));

#endif
// clang-format on
