/* The nearest things in older versions of glibc to two functions that tests call. */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline pid_t _Fork(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}
#endif
