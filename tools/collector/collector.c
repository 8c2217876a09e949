#include "tools/collector/collector.h"

#include "loader/base/procfs.h"
#include "tools/session/session.h"
#include "usdt/collector.h"
#include "usdt/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAP_NS 50000

CbHost cb_host = {.verbosity = 1};
__thread CbCallingThread cb_here __attribute__((tls_model("initial-exec")));

gboolean cb_host_is_out_of_bounds(void)
{
    return __atomic_load_n(&cb_host.is_confined, __ATOMIC_RELAXED) &&
           !__atomic_load_n(&cb_host.library->initialized, __ATOMIC_RELAXED);
}

pid_t cb_host_tid(void)
{
    clockid_t clock; /* the C library's note of the thread's id is in there: see thread_state.c */
    return getpid() == cb_host.pid || pthread_getcpuclockid(pthread_self(), &clock) != 0
               ? cb_own_tid()
               : ~(clock >> 3);
}

void cb_mask_signals(const uint64_t *mask, uint64_t *before)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, before, sizeof *mask);
}

void cb_nap(void)
{
    const struct timespec nap = {.tv_nsec = NAP_NS};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
}

/* ---- The shield ---- */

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
    prctl(PR_GET_TSC, &shield.counter_mode, 0, 0, 0);
    if (shield.counter_mode == PR_TSC_SIGSEGV)
        prctl(PR_SET_TSC, PR_TSC_ENABLE, 0, 0, 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    hide_from_sanitizers();
    return shield;
}

void cb_shield_end(CbShield *shield)
{
    drop_own_signals(shield);
    show_to_sanitizers(NULL);
    if (shield->counter_mode == PR_TSC_SIGSEGV)
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0);
    pthread_setcancelstate(shield->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shield->blocked, NULL);
    errno = shield->saved_errno;
}

void cb_say_plainly(const char *line)
{
    CB_SHIELDED;
    cb_log_write(line);
}

/* ---- Settings ---- */

/* The list is newest first, so what is there already stays. */
static char **add_list(char **settings, const struct setting *setting)
{
    for (; setting; setting = setting->next)
        if (!strchr(setting->key, '='))
            settings = g_environ_setenv(settings, setting->key, setting->value, FALSE);
    return settings;
}

char **cb_host_presets(void)
{
    return add_list(g_new0(char *, 1), cb_host.library->presets);
}

static char **add_environment(char **settings)
{
    for (char **at = environ; !getauxval(AT_SECURE) && at && *at; at++) {
        g_auto(GStrv) pair = g_strsplit(*at, "=", 2);
        if (g_str_has_prefix(*at, "CALI_") && !g_str_has_prefix(*at, "CALI_BPF_") && pair[1] &&
            *pair[1])
            settings = g_environ_setenv(settings, pair[0], pair[1], FALSE);
    }
    return settings;
}

char **cb_host_environment(void)
{
    return add_environment(g_new0(char *, 1));
}

char **cb_host_overrides(void)
{
    char **settings = add_list(g_new0(char *, 1), cb_host.library->settings);
    return cb_host.library->ignores_environment ? settings : add_environment(settings);
}

char *cb_host_setting(const char *key)
{
    g_auto(GStrv) settings = add_list(cb_host_overrides(), cb_host.library->presets);
    return g_strdup(g_environ_getenv(settings, key));
}

int cb_host_verbosity(void)
{
    return cb_host.verbosity;
}

void cb_host_import_adiak(enum adiak_moment moment)
{
    if (cb_host.library->import_adiak && !cb_here.paused)
        cb_host.library->import_adiak(moment, NULL);
}
