#include "tools/collector/call.h"

#include "tools/collector/channel.h"
#include "tools/collector/life.h"
#include "tools/collector/sender.h"
#include "tools/collector/threads.h"
#include "usdt/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FORK_NAPS 5000 /* about half a second */

/* A fork holds it while the program's own fork handlers run, which may flush or mark. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static __thread unsigned forks_with_lock;

/* The thread that is in a call may be waiting for a lock that the forking one holds: its
 * allocator's, say, taken by an earlier fork handler or by the code that a signal interrupted. */
void cb_call_lock_for_fork(void)
{
    CB_SHIELDED;
    forks_with_lock <<= 1;
    for (int naps = 0; naps < FORK_NAPS && !(forks_with_lock & 1); naps++) {
        if (pthread_mutex_trylock(&lock) == 0)
            forks_with_lock |= 1;
        else
            cb_nap();
    }
}

void cb_call_unlock_after_fork(void)
{
    CB_SHIELDED;
    if (forks_with_lock & 1)
        pthread_mutex_unlock(&lock);
    forks_with_lock >>= 1;
}

void cb_call_reset(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    forks_with_lock = 0;
}

/* The user's characters, and C's numbers, whatever the program has set. */
static locale_t our_locale(void)
{
    static locale_t locale;
    if (!locale && !getauxval(AT_SECURE))
        locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        locale = newlocale(LC_ALL_MASK, "C", NULL);
    return locale;
}

/* A write of ours to a closed pipe, or past `ulimit -f`, fails without ending the program. */
static void drop_own_signals(const CbShield *shield)
{
    static const int of_writes[] = {SIGPIPE, SIGXFSZ};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(of_writes); i++) {
        if (!sigismember(&pending, of_writes[i]) || sigismember(&shield->pending, of_writes[i]))
            continue;
        sigset_t one;
        siginfo_t sent;
        sigemptyset(&one);
        sigaddset(&one, of_writes[i]);
        if (sigtimedwait(&one, &sent, &(struct timespec){0}) > 0 && sent.si_pid != getpid())
            kill(getpid(), of_writes[i]);
    }
}

CbShield cb_shield_begin(void)
{
    CbShield shield = {.saved_errno = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &shield.blocked);
    sigpending(&shield.pending);
    prctl(PR_GET_TSC, &shield.counter_mode);
    if (shield.counter_mode == PR_TSC_SIGSEGV)
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    hide_from_sanitizers();
    return shield;
}

void cb_shield_end(CbShield *shield)
{
    drop_own_signals(shield);
    show_to_sanitizers(NULL);
    if (shield->counter_mode == PR_TSC_SIGSEGV)
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    pthread_setcancelstate(shield->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shield->blocked, NULL);
    errno = shield->saved_errno;
}

void cb_say_plainly(const char *line)
{
    CB_SHIELDED;
    (void)!write(STDERR_FILENO, line, strlen(line));
}

CbCall cb_call_begin(void)
{
    CbCall call = {.shield = cb_shield_begin()};
    fegetenv(&call.floating_point);
    fesetenv(FE_DFL_ENV);
    cb_life_catch_up();
    pthread_mutex_lock(&lock);
    cb_threads_pause();
    call.locale = uselocale(our_locale());
    cb_channels_open_results();
    return call;
}

void cb_call_end(CbCall *call)
{
    uselocale(call->locale);
    fesetenv(&call->floating_point);
    cb_threads_resume();
    pthread_mutex_unlock(&lock);
    cb_shield_end(&call->shield);
}
