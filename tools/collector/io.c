#include "tools/collector/io.h"

#include "tools/collector/gauges.h"
#include "tools/collector/marks.h"
#include "tools/collector/readings.h"
#include "tools/collector/threads.h"
#include "usdt/adapters/hooks.h"

#include <aio.h>
#include <stdio.h>
#include <sys/socket.h>

/* glibc's struct _IO_jump_t, which no header declares. */
#define STREAM_TABLE_ENTRIES 21

/* Each takes at most six arguments, all in integer registers. */
typedef long Function(long, long, long, long, long, long);

typedef enum {
    OF_BYTES,
    OF_MESSAGES, /* an int, and the second argument has their lengths */
    OF_REQUEST   /* bytes, which a thread of the C library's has moved for the first argument */
} Result;

// clang-format off
#define READER(name) FUNCTION(name, CB_IO_READ, OF_BYTES)
#define WRITER(name) FUNCTION(name, CB_IO_WRITE, OF_BYTES)
#define COPIER(name) FUNCTION(name, CB_IO_COPY, OF_BYTES)
#define FUNCTIONS                                                                                  \
    READER(_IO_file_read) WRITER(_IO_file_write)                                                   \
    READER(read) READER(__read_chk) READER(readv) READER(pread) READER(pread64)                    \
    READER(__pread_chk) READER(__pread64_chk) READER(preadv) READER(preadv64) READER(preadv2)      \
    READER(preadv64v2) READER(recv) READER(__recv_chk) READER(recvfrom) READER(__recvfrom_chk)     \
    READER(recvmsg) FUNCTION(recvmmsg, CB_IO_READ, OF_MESSAGES)                                    \
    WRITER(write) WRITER(writev) WRITER(pwrite) WRITER(pwrite64) WRITER(pwritev) WRITER(pwritev64) \
    WRITER(pwritev2) WRITER(pwritev64v2) WRITER(send) WRITER(sendto) WRITER(sendmsg)               \
    FUNCTION(sendmmsg, CB_IO_WRITE, OF_MESSAGES)                                                   \
    FUNCTION(aio_return, CB_IO_KINDS, OF_REQUEST) FUNCTION(aio_return64, CB_IO_KINDS, OF_REQUEST)  \
    COPIER(sendfile) COPIER(sendfile64) COPIER(splice) COPIER(copy_file_range)
// clang-format on

enum {
#define FUNCTION(name, kind, result) HOOK_##name,
    FUNCTIONS
#undef FUNCTION
        N_HOOKS
};

static struct hook hooks[N_HOOKS];

static uint64_t bytes_of(Result form, long result, long messages)
{
    if (form != OF_MESSAGES)
        return (uint64_t)MAX(result, 0);
    uint64_t bytes = 0;
    for (int i = 0; i < (int)result; i++)
        bytes += ((const struct mmsghdr *)messages)[i].msg_len;
    return bytes;
}

/* glibc notes the operation in any request, with a higher bit for the 64-bit functions. */
static CbIoKind kind_of_request(long request)
{
    const int operation = ((const struct aiocb *)request)->aio_lio_opcode & 127;
    return operation == LIO_READ ? CB_IO_READ : operation == LIO_WRITE ? CB_IO_WRITE : CB_IO_KINDS;
}

/* 0 unless a recipe asks for the calls' times. */
static uint64_t read_clock(void)
{
    return __atomic_load_n(&cb_gauges_wanted, __ATOMIC_RELAXED) & CB_READ_IO_TIME && cb_own_state()
               ? clock_ns(CLOCK_MONOTONIC)
               : 0;
}

static void count(CbIoKind kind, uint64_t bytes, uint64_t began_ns)
{
    const uint64_t ended_ns = began_ns ? read_clock() : 0;
    struct thread_state *state = cb_own_state();
    if (!state || kind == CB_IO_KINDS)
        return;
    cb_events_add_io(&state->events, kind, bytes);
    if (cb_hold_between_marks(state)) { /* or else the next mark takes it */
        cb_events_charge_io(state);
        if (ended_ns)
            cb_gauges_note_io(state, kind, ended_ns - began_ns);
        cb_release_between_marks(state);
    }
}

static int descriptor_of(int hook, long first)
{
    return hook <= HOOK__IO_file_write ? ((const FILE *)first)->_fileno : (int)first;
}

#define FUNCTION(name, kind, form)                                                                 \
    static long wrap_##name(long a, long b, long c, long d, long e, long f)                        \
    {                                                                                              \
        const gboolean is_traced =                                                                 \
            ((kind) == CB_IO_READ || (kind) == CB_IO_WRITE) &&                                     \
            cb_readings_begin_io(descriptor_of(HOOK_##name, a), (kind) == CB_IO_WRITE);            \
        const uint64_t began_ns = (form) == OF_REQUEST ? 0 : read_clock();                         \
        const long result = ((Function *)hooks[HOOK_##name].next)(a, b, c, d, e, f);               \
        if (is_traced)                                                                             \
            cb_readings_end_io(bytes_of(form, result, b), (kind) == CB_IO_WRITE);                  \
        count((form) == OF_REQUEST ? kind_of_request(a) : (kind), bytes_of(form, result, b),       \
              began_ns);                                                                           \
        return result;                                                                             \
    }
FUNCTIONS
#undef FUNCTION

static struct hook hooks[N_HOOKS] = {
#define FUNCTION(symbol, kind, form) {.name = #symbol, .wrapper = wrap_##symbol},
    FUNCTIONS
#undef FUNCTION
};

/* A stream calls no function of the dynamic linker's, but the entries of a table. */
static void redirect_streams(const char *table_name)
{
    void **table = cali_modules_find(table_name);
    struct module library;
    if (!table || !cali_module_at(table, &library))
        return;
    for (void **entry = table; entry < table + STREAM_TABLE_ENTRIES; entry++)
        for (int i = HOOK__IO_file_read; i <= HOOK__IO_file_write; i++)
            if (*entry && *entry == hooks[i].next)
                cali_module_write(&library, (uintptr_t)entry, (uintptr_t)hooks[i].wrapper);
}

void cb_io_redirect_if_wanted(void)
{
    static gboolean is_redirected;
    if (!__atomic_load_n(&cb_host.counts_io, __ATOMIC_RELAXED) ||
        __atomic_exchange_n(&is_redirected, TRUE, __ATOMIC_RELAXED))
        return;
    CB_SHIELDED;
    cb_threads_pause();
    cali_hooks_install(hooks, N_HOOKS, NULL);
    redirect_streams("_IO_file_jumps");
    redirect_streams("_IO_wfile_jumps");
    cb_threads_resume();
}
