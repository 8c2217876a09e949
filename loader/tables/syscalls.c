#include "loader/tables/syscalls.h"

#include "bpf/shared.h"

#include <sys/syscall.h>

static const char *const names[CB_CALLS] = {
#define CALL(name) [__NR_##name] = #name,
#include "syscall_names.inc"
#undef CALL
};

char *cb_syscall_name(uint32_t call)
{
    if (call >= CB_CALLS)
        return g_strdup_printf("syscall32_%u", call - CB_CALLS);
    if (call == CB_CALLS - 1)
        return g_strdup("invalid");
    return names[call] ? g_strdup(names[call]) : g_strdup_printf("syscall_%u", call);
}

unsigned cb_syscall_transfer(uint32_t call)
{
    switch (call) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return CB_READS;
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return CB_WRITES;
    case SYS_sendfile:
    case SYS_splice:
    case SYS_copy_file_range:
        return CB_READS | CB_WRITES;
    default:
        return 0;
    }
}

uint8_t cb_syscall_descriptors_argument(uint32_t call)
{
    const char *name = call < CB_CALLS ? names[call] : NULL; /* aarch64 has no poll or select */
    if (!g_strcmp0(name, "select") || !g_strcmp0(name, "pselect6"))
        return 1;
    return !g_strcmp0(name, "poll") || !g_strcmp0(name, "ppoll") ? 2 : 0;
}

gboolean cb_syscall_is_of_probes(uint32_t call)
{
    return call == 335 ||
           call == 336; /* x86-64's uretprobe and uprobe; others have no such numbers */
}
