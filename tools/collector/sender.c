#include "tools/collector/sender.h"

#include "tools/collector/threads.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAP_NS 50000
#define MEMO_BITS 14
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
#define PATIENCE_US 5000000

/* The names that were sent last, two to a bucket. A collision only sends one again. */
static uint32_t memo_epoch;
static uint64_t memo[1 << MEMO_BITS][2];

void cb_mask_signals(const uint64_t *mask, uint64_t *before)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, before, sizeof *mask);
}

void cb_nap(void)
{
    const struct timespec nap = {.tv_nsec = NAP_NS};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
}

gboolean cb_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                 size_t tail_size)
{
    CbArenaHeader *header = arena->header;
    uint64_t received = UINT64_MAX;
    gint64 since_us = 0;
    if (!header) /* a handler has forked during a fold, and this is the child */
        return FALSE;
    while (!cb_arena_send(arena, head, head_size, tail, tail_size)) {
        const uint64_t now_received = __atomic_load_n(&header->received, __ATOMIC_RELAXED);
        if (now_received != received)
            since_us = g_get_monotonic_time();
        received = now_received;
        /* A reader that has been stopped or killed holds the program up once. */
        if (g_get_monotonic_time() - since_us > PATIENCE_US)
            __atomic_store_n(&header->stalled, received + 1, __ATOMIC_RELAXED);
        if (__atomic_load_n(&header->stalled, __ATOMIC_RELAXED) == received + 1 ||
            !header->control.on ||
            (arena->tables.is_own && !__atomic_load_n(&arena->tables.send, __ATOMIC_ACQUIRE)))
            return FALSE;
        if (arena->tables.is_own && cb_threads_is_paused())
            cb_arena_receive(arena); /* we are in the reader's way */
        else
            cb_nap();
    }
    return TRUE;
}

static uint64_t key_of(const CbArena *arena, uint64_t address)
{
    const uint64_t epoch = __atomic_load_n(&memo_epoch, __ATOMIC_RELAXED);
    return ((epoch * HASH_FACTOR + (uint64_t)arena) * HASH_FACTOR + address) * HASH_FACTOR;
}

static uint64_t *memo_of(uint64_t key)
{
    return memo[key >> (64 - MEMO_BITS)];
}

gboolean cb_name_is_news(const CbArena *arena, uint64_t address)
{
    const uint64_t key = key_of(arena, address);
    return __atomic_load_n(memo_of(key), __ATOMIC_ACQUIRE) != key &&
           __atomic_load_n(memo_of(key) + 1, __ATOMIC_ACQUIRE) != key;
}

static void remember(uint64_t key)
{
    const uint64_t older = __atomic_exchange_n(memo_of(key), key, __ATOMIC_ACQ_REL);
    if (older != key)
        __atomic_store_n(memo_of(key) + 1, older, __ATOMIC_RELEASE);
}

static void send_one(CbArena *arena, uint32_t process, uint64_t address)
{
    const struct cali_abi_name *name = (const struct cali_abi_name *)address;
    const struct cb_event event = {CB_EVENT_NAME, sizeof *name + name->length, process,
                                   arena->tables.processes[process].serial, address};
    if (name->length <= CALI_ABI_MAX_NAME &&
        cb_send(arena, &event, sizeof event, name, event.length))
        remember(key_of(arena, address));
}

void cb_send_name(CbArena *arena, uint32_t process, uint64_t address)
{
    const uint64_t attribute = ((const struct cali_abi_name *)address)->attribute;
    if (attribute && cb_name_is_news(arena, attribute))
        send_one(arena, process, attribute);
    send_one(arena, process, address);
}

void cb_forget_sent_names(void)
{
    __atomic_add_fetch(&memo_epoch, 1, __ATOMIC_RELAXED);
}
