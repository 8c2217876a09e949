#include "collector/call.h"

#include "collector/life.h"
#include "collector/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

/* A fork holds it while the program's own fork handlers run, which may flush or mark. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void cb_call_lock(void)
{
    pthread_mutex_lock(&lock);
}

void cb_call_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void cb_call_reset(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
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
static void drop_own_signals(const CbCall *call)
{
    static const int of_writes[] = {SIGPIPE, SIGXFSZ};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(of_writes); i++) {
        if (!sigismember(&pending, of_writes[i]) || sigismember(&call->pending, of_writes[i]))
            continue;
        sigset_t one;
        siginfo_t sent;
        sigemptyset(&one);
        sigaddset(&one, of_writes[i]);
        if (sigtimedwait(&one, &sent, &(struct timespec){0}) > 0 && sent.si_pid != getpid())
            kill(getpid(), of_writes[i]);
    }
}

CbCall cb_call_begin(void)
{
    CbCall call = {.saved_errno = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &call.blocked);
    sigpending(&call.pending);
    fegetenv(&call.floating_point);
    fesetenv(FE_DFL_ENV);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    cb_life_check_for_fork();
    cb_call_lock();
    cb_threads_pause();
    call.locale = uselocale(our_locale());
    return call;
}

void cb_call_end(CbCall *call)
{
    uselocale(call->locale);
    drop_own_signals(call);
    fesetenv(&call->floating_point);
    cb_threads_resume();
    cb_call_unlock();
    pthread_setcancelstate(call->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &call->blocked, NULL);
    errno = call->saved_errno;
}
