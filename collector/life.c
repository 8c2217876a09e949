#include "collector/life.h"

#include "collector/call.h"
#include "collector/channel.h"
#include "collector/guest.h"
#include "collector/settings.h"
#include "collector/threads.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static pid_t pid;
static pthread_key_t thread_key;
static gboolean has_key;
static gboolean channels_wait; /* for a forked child's first mark; most never make one */

static void in_child(void)
{
    const int saved_errno = errno;
    pid = getpid();
    cb_call_reset();
    cb_threads_forget();
    channels_wait = cb_channels_forget();
    if (cb_guest_has_joined()) {
        CB_IN_A_CALL;
        cb_guest_join_again();
    }
    errno = saved_errno;
}

void cb_life_check_for_fork(void)
{
    if (getpid() != pid)
        in_child();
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
    cb_life_check_for_fork();
    if (__atomic_load_n(&channels_wait, __ATOMIC_ACQUIRE)) {
        CB_IN_A_CALL;
        cb_channels_revive();
        __atomic_store_n(&channels_wait, FALSE, __ATOMIC_RELEASE);
    }
    if (has_key)
        pthread_setspecific(thread_key, &thread_key);
}

void cb_life_init(void)
{
    pid = getpid();
    has_key = pthread_key_create(&thread_key, end_thread) == 0;
    pthread_atfork(cb_call_lock, cb_call_unlock, in_child);
}

/* This comes after the program's atexit handlers and destructors, whose marks so count. */
__attribute__((destructor)) static void end_process(void)
{
    if (!pid || cb_threads_is_paused()) /* never opened, or exit was called from within a call */
        return;
    CB_IN_A_CALL;
    cb_threads_leave(TRUE);
    cb_settings_flush_at_exit();
    cb_channels_end();
}
