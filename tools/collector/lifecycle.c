#include "tools/collector/lifecycle.h"

#include "tools/collector/channel.h"
#include "tools/collector/client.h"
#include "tools/collector/created.h"
#include "tools/collector/marks.h"
#include "tools/collector/perf_rings.h"
#include "tools/collector/raw_sample.h"
#include "tools/collector/sampling.h"
#include "tools/collector/settings.h"
#include "tools/collector/spawn.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* glibc keeps the values of so many keys in the thread itself, and allocates for the others. */
#define KEYS_IN_THREAD 32

typedef enum {
    FORKED, /* all that the collector has is still the parent's */
    CHANGING,
    UNSTARTED, /* the channels wait for the child's first mark; most never make one */
    RUNNING
} Stage;

/* On a page that any fork leaves zero in the child, though it may run no handlers. */
static Stage *stage = &(Stage){RUNNING};
static pthread_key_t thread_key;

static void forget_parent(void)
{
    cb_host.pid = getpid();
    cb_host.is_child = TRUE;
    cb_spawn_after_fork();
    const gboolean in_fold = cb_threads_forget();
    cb_channels_forget(in_fold);
    cb_client_join_again(in_fold);
}

static void advance(Stage goal, gboolean starts_channels)
{
    if (__atomic_load_n(stage, __ATOMIC_ACQUIRE) >= goal)
        return;
    CB_SHIELDED;
    /* No pause yet, since the tables are the parent's. A handler may have forked within a fold. */
    CbArena *const interrupted = cb_here.arena;
    cb_here.paused = 1;
    Stage was;
    while ((was = __atomic_exchange_n(stage, CHANGING, __ATOMIC_ACQUIRE)) == CHANGING)
        cb_nap();
    if (was == FORKED)
        forget_parent();
    else
        cb_threads_pause(); /* the time since the fork was the program's */
    if (was != RUNNING && starts_channels)
        cb_channels_restart();
    cb_threads_resume();
    cb_here.arena = interrupted;
    __atomic_store_n(stage, MAX(was, goal), __ATOMIC_RELEASE);
}

CbCallState cb_lifecycle_enter_call(void)
{
    CbCallState call = cb_call_begin();
    advance(RUNNING, TRUE);
    cb_call_lock(&call);
    cb_channels_open_results();
    return call;
}

static __thread gboolean handles_fork;

static void before_fork(void)
{
    if (!(handles_fork = !cb_host_is_out_of_bounds()))
        return;
    cb_threads_before_fork();
    cb_spawn_before_fork();
}

static void in_parent(void)
{
    if (handles_fork)
        cb_threads_after_fork();
}

static void in_child(void)
{
    if (!handles_fork)
        return;
    if (getpid() != cb_host.pid) /* an emulator may not have wiped it */
        *stage = FORKED;
    advance(UNSTARTED, FALSE);
}

static void end_thread(void *unused)
{
    if (cb_host_is_out_of_bounds())
        return;
    CB_IN_A_CALL;
    (void)unused;
    cb_threads_leave(FALSE);
    cb_channels_poll();
}

static void before_first_mark(void)
{
    advance(RUNNING, TRUE);
    if (cb_host.sees_threads_end)
        pthread_setspecific(thread_key, &thread_key);
    cb_sampling_join();
}

/* The last key that needs no allocation. The C library of another dlmopen namespace hands out the
 * same keys, from the first on, for the same room in each thread. */
static void make_key(void)
{
    pthread_key_t keys[KEYS_IN_THREAD + 1];
    int n = 0;
    while (n <= KEYS_IN_THREAD && pthread_key_create(&keys[n], end_thread) == 0 &&
           keys[n++] < KEYS_IN_THREAD)
        ;
    while (n-- > 0) {
        if (cb_host.sees_threads_end || keys[n] >= KEYS_IN_THREAD) {
            pthread_key_delete(keys[n]);
        } else {
            thread_key = keys[n];
            cb_host.sees_threads_end = TRUE;
        }
    }
}

void cb_lifecycle_init(struct process *library)
{
    cb_host.library = library;
    cb_before_first_mark = before_first_mark;
    cb_thread_states_init();
    cb_perf_rings_init();
    cb_raw_samples_init();
    cb_channels_init();
    cb_program_init();
    Stage *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        madvise(page, sizeof *page, MADV_WIPEONFORK);
        *page = RUNNING;
        stage = page;
    }
    cb_host.pid = getpid();
    make_key();
    cb_spawn_init();
    pthread_atfork(before_fork, in_parent, in_child);
}

/* This comes after the program's atexit handlers and destructors, whose marks so count. */
__attribute__((destructor)) static void end_process(void)
{
    if (!cb_host.pid || cb_here.paused) /* never opened, or exit was called from within a call */
        return;
    if (cb_host_is_out_of_bounds())
        return;
    cb_host_import_adiak(ADIAK_AT_EXIT);
    advance(RUNNING, FALSE);
    CB_IN_A_CALL;
    cb_threads_leave(TRUE);
    if (cb_world.is_open) /* without MPI_Finalize */
        cb_channels_leave_job();
    cb_settings_flush_at_exit();
    cb_created_flush_at_exit();
    cb_channels_end();
}
