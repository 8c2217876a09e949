#include "tools/cli/signals.h"

#include "tools/cli/cli.h"

#include <signal.h>
#include <sys/signalfd.h>

static const int wanted[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR1, SIGUSR2, SIGALRM};
static sigset_t held, mask_before;
static gboolean holding;

void cb_signals_hold(void)
{
    if (holding)
        return;
    holding = TRUE;
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        struct sigaction action;
        sigaction(wanted[i], NULL, &action);
        if (wanted[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&held, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &held, &mask_before);
}

void cb_signals_release(void)
{
    if (holding)
        sigprocmask(SIG_SETMASK, &mask_before, NULL);
    holding = FALSE;
}

int cb_signals_open(void)
{
    cb_signals_hold();
    /* A lost terminal or a file size limit is an error to handle, not the end of the recording. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
}

gboolean cb_signal_asks_to_stop(int signal_number)
{
    return signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGHUP ||
           signal_number == SIGQUIT;
}

int cb_signals_check_start(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        if (cb_signal_asks_to_stop(wanted[i]) && sigismember(&pending, wanted[i])) {
            cb_say("interrupted before the recording began; nothing was written");
            return CB_STATUS_SIGNALLED + wanted[i];
        }
    }
    return 0;
}
