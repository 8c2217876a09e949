/* Functions that a probe could harm. It prints what they work out. */
#include <stdio.h>

int odd_locked(int *counter), odd_vector(void), odd_padded(void), odd_with_data(void),
    odd_branch_out(const char *text);

#define FUNCTION(name, code)                                                                       \
    __asm__(".text\n.balign 4\n.globl " #name "\n.type " #name ",@function\n" #name ":\n" code     \
            "\n"                                                                                   \
            ".size " #name ",.-" #name)

#if defined(__x86_64__)
FUNCTION(odd_locked, "lock incl (%rdi); mov (%rdi),%eax; ret");
/* The opcode of vpor is that of a short jump. It never runs: a processor may lack it. */
FUNCTION(odd_vector, "vpor %xmm0,%xmm1,%xmm2; mov $2,%eax; ret");
FUNCTION(odd_padded, ".byte 0x0f,0x1f,0x44,0,0; mov $3,%eax; ret");
/* The data looks like a return, and then like the start of an instruction that hides the label. */
FUNCTION(odd_with_data, "jmp 1f; 2: .byte 0xc3,0xb8; 1: movzbl 2b(%rip),%eax; ret");
FUNCTION(odd_branch_out, "test %rdi,%rdi; jne puts@PLT; mov $5,%eax; ret");
#else
FUNCTION(odd_locked, "mov x3,x0; 1: ldxr w0,[x3]; add w0,w0,1; stxr w2,w0,[x3]; cbnz w2,1b; ret");
FUNCTION(odd_padded, "hint 34; mov w0,3; ret");
/* The data looks like a return. */
FUNCTION(odd_with_data, "adr x0,1f; ldrb w0,[x0]; add w0,w0,3; ret; 1: .word 0xd65f03c0");
FUNCTION(with_literal, "ldr w0,1f; ret; 1: .word 0xd65f03c0");
FUNCTION(odd_branch_out, "cbz x0,1f; b puts; 1: mov w0,5; ret");
#endif

int main(void)
{
    int counter = 0;
    odd_branch_out("taken");
    printf("%d %d %d %d\n", odd_locked(&counter), odd_padded(), odd_with_data(),
           odd_branch_out(NULL));
    return 0;
}
