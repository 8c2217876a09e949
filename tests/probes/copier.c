/* Puts a copy of one function's page in its place, as programs do to have code in huge pages. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline, aligned(65536))) void copied(void)
{
    sink++;
}

int main(int argc, char **argv)
{
    const size_t size = (size_t)getpagesize();
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    copied();
    memcpy(copy, (const void *)copied, size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)copied) == MAP_FAILED)
        return 1;
    if (argc > 1 && strcmp(argv[1], "pause") == 0) {
        puts("paused");
        fflush(stdout);
        getchar();
    } else if (argc > 1) {
#ifdef __x86_64__
        __asm__ volatile("int3");
#else
        __builtin_trap();
#endif
    }
    copied();
    copied();
    return sink != 3;
}
