#include "tools/collector/trace_thread.h"

#include "loader/base/error.h"
#include "loader/base/target.h"
#include "tools/collector/call.h"
#include "tools/collector/channel.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define STACK_BYTES (1 << 20)
#define PAUSE_US 4000
#define ROUNDS_PER_LOOK 64

static gboolean running;

/* A program may end by pthread_exit in every thread, and must not then be kept alive by us. */
static gboolean is_last_thread(void)
{
    g_autofree char *state = cb_proc_field(getpid(), "State");
    g_autofree char *threads = cb_proc_field(getpid(), "Threads");
    return state && state[0] == 'Z' && g_strcmp0(threads, "2") == 0;
}

static gboolean work(unsigned round)
{
    CB_IN_A_CALL;
    running = cb_channels_tidy() > 0 && (round % ROUNDS_PER_LOOK || !is_last_thread());
    return running;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cali-bpf-trace");
    for (unsigned round = 1; work(round); round++)
        g_usleep(PAUSE_US);
    return unused;
}

/* It inherits the call's mask, and so takes none of the program's signals. */
gboolean cb_trace_thread_start(GError **error)
{
    if (running)
        return TRUE;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(&thread, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    if (failure == EINVAL) /* the program's thread-local variables do not fit */
        failure = pthread_create(&thread, NULL, run, NULL);
    if (failure)
        return cb_fail(error, "cannot start a thread for the trace: %s; check `ulimit -a`",
                       g_strerror(failure));
    pthread_detach(thread);
    running = TRUE;
    return TRUE;
}

void cb_trace_thread_forget(void)
{
    running = FALSE;
}
