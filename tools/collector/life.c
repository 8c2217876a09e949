#include "tools/collector/life.h"

#include "tools/collector/call.h"
#include "tools/collector/channel.h"
#include "tools/collector/guest.h"
#include "tools/collector/launch.h"
#include "tools/collector/sender.h"
#include "tools/collector/settings.h"
#include "tools/collector/threads.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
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
static pid_t pid;
static pthread_key_t thread_key;
static gboolean has_key;

static void forget_parent(void)
{
    pid = getpid();
    cb_call_reset();
    cb_launch_after_fork();
    const gboolean in_fold = cb_threads_forget();
    cb_channels_forget(in_fold);
    cb_guest_join_again(in_fold);
}

static void advance(Stage goal, gboolean starts_channels)
{
    if (__atomic_load_n(stage, __ATOMIC_ACQUIRE) >= goal)
        return;
    CB_SHIELDED;
    void *const interrupted = cb_threads_step_aside();
    Stage was;
    while ((was = __atomic_exchange_n(stage, CHANGING, __ATOMIC_ACQUIRE)) == CHANGING)
        cb_nap();
    if (was == FORKED)
        forget_parent();
    else
        cb_threads_pause(); /* the time since the fork was the program's */
    if (was != RUNNING && starts_channels)
        cb_channels_revive();
    cb_threads_step_back(interrupted);
    __atomic_store_n(stage, MAX(was, goal), __ATOMIC_RELEASE);
}

void cb_life_catch_up(void)
{
    advance(RUNNING, TRUE);
}

static void before_fork(void)
{
    cb_call_lock_for_fork();
    cb_launch_before_fork();
    cb_threads_before_fork();
}

static void in_parent(void)
{
    cb_threads_after_fork();
    cb_call_unlock_after_fork();
}

static void in_child(void)
{
    if (getpid() != pid) /* an emulator may not have wiped it */
        *stage = FORKED;
    advance(UNSTARTED, FALSE);
}

pid_t cb_life_pid(void)
{
    return pid;
}

pid_t cb_life_tid(void)
{
    clockid_t clock; /* the C library's note of the thread's id is in there: see cpu_times.c */
    return getpid() == pid || pthread_getcpuclockid(pthread_self(), &clock) != 0 ? gettid()
                                                                                 : ~(clock >> 3);
}

static void end_thread(void *unused)
{
    CB_IN_A_CALL;
    (void)unused;
    cb_threads_leave(FALSE);
    cb_channels_tidy();
}

void cb_life_thread_marks(void)
{
    cb_life_catch_up();
    if (has_key)
        pthread_setspecific(thread_key, &thread_key);
}

gboolean cb_life_sees_threads_end(void)
{
    return has_key;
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
        if (has_key || keys[n] >= KEYS_IN_THREAD) {
            pthread_key_delete(keys[n]);
        } else {
            thread_key = keys[n];
            has_key = TRUE;
        }
    }
}

void cb_life_init(void)
{
    Stage *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        madvise(page, sizeof *page, MADV_WIPEONFORK);
        *page = RUNNING;
        stage = page;
    }
    pid = getpid();
    make_key();
    cb_launch_init();
    pthread_atfork(before_fork, in_parent, in_child);
}

/* This comes after the program's atexit handlers and destructors, whose marks so count. */
__attribute__((destructor)) static void end_process(void)
{
    if (!pid || cb_threads_is_paused()) /* never opened, or exit was called from within a call */
        return;
    advance(RUNNING, FALSE);
    CB_IN_A_CALL;
    cb_threads_leave(TRUE);
    cb_settings_flush_at_exit();
    cb_channels_end();
}
