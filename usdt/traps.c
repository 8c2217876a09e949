/*
 * The kernel turns a probe into a breakpoint in every process that maps the file, and handles it
 * only at its place in that mapping. A process that executes a copy of it dies of SIGTRAP. Two
 * kinds of program make such copies, and both are dealt with before the first mark:
 *
 * Emulators, such as valgrind, qemu-user and Pin, run all code from a cache of their own. Under
 * one, no probe is executed at all.
 *
 * Some programs move their code to huge pages. So cali:drain is executed in a second mapping of its
 * page, which is no part of what they copy.
 */
#include "usdt/state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGER_THAN_A_FUNCTION 4096

static long open_own(const char *path)
{
    return arch_own_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
}

/* The file ends in the address from which the processor made the system call that reads it. */
static __attribute__((noinline, flatten)) bool is_emulated(void)
{
    char call[256] = "";
    const long fd = open_own("/proc/thread-self/syscall");
    if (fd < 0)
        return false;
    arch_own_call(SYS_read, fd, (long)call, sizeof call - 1, 0, 0);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    const char *address = strrchr(call, ' ');
    return address && strtoull(address, NULL, 16) - (uintptr_t)is_emulated > LONGER_THAN_A_FUNCTION;
}

#ifdef cali_usdt_shared_EXPORTS
#define IS_NEVER_UNLOADED true
#else
#define IS_NEVER_UNLOADED false
#endif

/* A plug-in cannot take the page away when it goes, so it maps one only if it is probed now. */
void cali_usdt_map_drain_again(struct process *process)
{
    const uintptr_t drain = (uintptr_t)cali_usdt_probe_drain, page_size = (uintptr_t)getpagesize();
    const char *file;
    const long offset = cali_usdt_locate(drain, &file);
    if (offset < 0 || process->abi.flags & CALI_ABI_EMULATED ||
        (*file && !IS_NEVER_UNLOADED && !process->abi.semaphores[CALI_ABI_PRESENT]))
        return;
    const long fd = open_own(*file ? file : "/proc/self/exe");
    if (fd < 0)
        return;
    /* That is another file if the program was started as an argument of the dynamic loader. */
    char sites[CALI_ABI_SELECT_SITES * ARCH_NOP_SIZE] = "";
    bool ours = arch_own_call(SYS_pread64, fd, (long)sites, sizeof sites,
                              offset + ARCH_MAX_PAGE_SIZE, 0) == sizeof sites;
    for (size_t i = 0; ours && i < sizeof sites; i++)
        ours = sites[i] == ARCH_NOP_BYTES[i % ARCH_NOP_SIZE];
    const uintptr_t within = drain % page_size;
    char *page = ours ? mmap(NULL, page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, (int)fd,
                             offset - (long)within)
                      : MAP_FAILED;
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    if (page == MAP_FAILED)
        return;
    process->probe_drain = (__typeof__(process->probe_drain))(page + within);
    cali_usdt_leave_page(page);
}

static void tell_recorders(void)
{
    const long fd = arch_own_call(SYS_memfd_create, (long)CALI_ABI_EMULATED_FILE, 0, 0, 0, 0);
    void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, (int)fd, 0);
    if (page != MAP_FAILED)
        munmap(page, 1);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
}

static void no_probe(void)
{
}

void cali_usdt_check_for_emulator(struct process *process)
{
    if (!is_emulated())
        return;
    process->abi.flags |= CALI_ABI_EMULATED;
    process->mask = COLLECTOR_BIT;
    tell_recorders();
    process->probe_drain = (__typeof__(process->probe_drain))no_probe;
    process->probe_begin = process->probe_end = (__typeof__(process->probe_end))no_probe;
}
