#include "collector/call.h"

#include "collector/life.h"
#include "collector/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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
    pthread_mutex_init(&lock, NULL);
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

CbCall cb_call_begin(void)
{
    CbCall call = {.saved_errno = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &call.blocked);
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
    cb_threads_resume();
    cb_call_unlock();
    pthread_setcancelstate(call->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &call->blocked, NULL);
    errno = call->saved_errno;
}
