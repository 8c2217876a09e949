/* Compiles the fold into a file that runs it on behalf of another thread. Set `here` first. */
#pragma once

#include "loader/tables/texts.h"

#include <string.h>

typedef struct cali_abi_mark CbRingCopy[CALI_ABI_RING_SIZE];

/* Keep it small: the in-process collector, which is loaded late, has little room for it. */
static _Thread_local struct {
    CbTables *tables;
    CbTexts *texts;
    pid_t tid;
    /* While a thread is being finished, its ring is read from a copy. */
    uint64_t copied_ring;
    CbRingCopy *ring;
} here;

#define TABLES (*here.tables)
#define PROBING 1
#include "loader/tables/host_platform.h"

static long read_user(void *to, uint32_t size, uint64_t address, int may_sleep)
{
    (void)may_sleep;
    if (!here.copied_ring || address - here.copied_ring > sizeof *here.ring - size)
        return !cb_read_memory(here.tid, to, size, address);
    memcpy(to, (const char *)here.ring + (address - here.copied_ring), size);
    return 0;
}

static void announce_name(uint32_t process, uint64_t address)
{
    cb_texts_attribute_of(here.texts, process, cb_texts_name(here.texts, process, address));
}

static void announce_global(uint32_t process, uint64_t attribute, uint64_t value, uint64_t ns)
{
    const struct cb_global event = {{CB_EVENT_GLOBAL, 0, process, 0, attribute}, ns, value};
    here.tables->send(&event.header, here.tables->receiver);
}

static int send_batch(const struct cb_batch *batch)
{
    here.tables->send(&batch->header, here.tables->receiver);
    return 1;
}

#include "bpf/fold/drain.h"

INLINE void collect_time_until(struct cb_thread *thread, uint64_t now_ns)
{
    if (thread->sched_state == CB_UNSEEN) { /* so it has been as it is now all along */
        g_autofree char *state = cb_proc_field((pid_t)thread->tid, "State");
        if (state && state[0] == 'R')
            thread->sched_state = CB_ON_CPU;
    }
    back_on_cpu(thread, now_ns);
    collect_off_cpu_time(thread, thread->taken_run_delay_ns);
}
