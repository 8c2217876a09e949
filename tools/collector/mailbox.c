#include "tools/collector/mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void cb_mailbox_post(CbMailbox *mailbox, CbWriterRequest request)
{
    __atomic_store_n(&mailbox->request, request, __ATOMIC_RELEASE);
    syscall(SYS_futex, &mailbox->request, FUTEX_WAKE, 1);
}

CbWriterRequest cb_mailbox_wait(CbMailbox *mailbox, CbWriterRequest seen, int timeout_ms)
{
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    syscall(SYS_futex, &mailbox->request, FUTEX_WAIT, seen, &timeout);
    return __atomic_load_n(&mailbox->request, __ATOMIC_ACQUIRE);
}
