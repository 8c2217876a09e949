#include "tools/collector/every_thread.h"

#include "tools/collector/marks.h"
#include "tools/collector/perf_rings.h"
#include "tools/collector/raw_sample.h"
#include "tools/collector/sampling.h"
#include "tools/collector/threads.h"
#include "usdt/adapters/hooks.h"

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define ENDING_STACK_BYTES 8192

/* These may start a thread of the C library's own. Their arguments are in integer registers. */
// clang-format off
#define STARTERS                                                                                   \
    STARTER(aio_read) STARTER(aio_read64) STARTER(aio_write) STARTER(aio_write64)                  \
    STARTER(aio_fsync) STARTER(aio_fsync64) STARTER(lio_listio) STARTER(lio_listio64)              \
    STARTER(timer_create) STARTER(mq_notify) STARTER(getaddrinfo_a)
// clang-format on

enum {
    HOOK_pthread_create,
    HOOK_thrd_create,
    HOOK_sigaltstack,
    HOOK_dlclose,
    HOOK_prctl,
    HOOK_syscall,
    HOOK__exit,
    HOOK_execve,
    HOOK_execv,
    HOOK_execvp,
#define STARTER(name) HOOK_##name,
    STARTERS
#undef STARTER
        N_HOOKS
};

static struct hook hooks[N_HOOKS];
static gboolean is_confined; /* unlike cb_host's, also in a child of vfork */

#define NEXT(function) ((__typeof__(function) *)hooks[HOOK_##function].next)

typedef struct {
    void *(*routine)(void *argument);
    void *argument;
} Start;

/* Ends in a tail call, and so is on no sample's stack. */
static void *start_thread(void *data)
{
    const Start start = *(Start *)data;
    free(data);
    if (active_slots() & __atomic_load_n(&cb_every_thread_slots, __ATOMIC_RELAXED) &&
        !cb_host_is_out_of_bounds() && !cb_is_sandboxed())
        cb_marks_enter();
    return start.routine(start.argument);
}

static int after_new_thread(int result)
{
    if (!cb_host_is_out_of_bounds())
        cb_sampling_keep_handler();
    return result;
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*routine)(void *), void *argument)
{
    Start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (Start){routine, argument};
    const int failure = NEXT(pthread_create)(thread, attributes, start_thread, start);
    if (failure)
        free(start);
    return after_new_thread(failure);
}

/* Its routine gives an int, which start_thread passes on in the same register. */
static int create_c11_thread(thrd_t *thread, void *routine, void *argument)
{
    Start *start = malloc(sizeof *start);
    if (!start)
        return thrd_nomem;
    *start = (Start){routine, argument};
    const int result = NEXT(thrd_create)(thread, (thrd_start_t)(void *)start_thread, start);
    if (result != thrd_success)
        free(start);
    return after_new_thread(result);
}

#define STARTER(name)                                                                              \
    static int start_by_##name(long a, long b, long c, long d)                                     \
    {                                                                                              \
        return after_new_thread(                                                                   \
            ((int (*)(long, long, long, long))hooks[HOOK_##name].next)(a, b, c, d));               \
    }
STARTERS
#undef STARTER

static int set_signal_stack(const stack_t *stack, stack_t *old)
{
    if (stack)
        cb_sampling_check_stack(stack);
    return NEXT(sigaltstack)(stack, old);
}

static int unload(void *module)
{
    cb_raw_samples_note_unload();
    const int result = NEXT(dlclose)(module);
    cb_raw_samples_note_unload();
    return result;
}

/* A seccomp filter may forbid even the return from a signal handler. Libraries try whether the
 * kernel has filters by passing none. */
static gboolean confines(gboolean is_strict, gboolean is_filter, long filter)
{
    return is_strict || (is_filter && filter);
}

static void before_confinement(gboolean of_all_threads)
{
    __atomic_store_n(&is_confined, TRUE, __ATOMIC_RELAXED);
    if (cb_host_is_out_of_bounds() || getpid() != cb_host.pid) /* as in a child of vfork */
        return;
    cb_sampling_give_up(of_all_threads);
    __atomic_store_n(&cb_host.is_confined, TRUE, __ATOMIC_RELAXED);
}

static int control_process(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP && confines(a == SECCOMP_MODE_STRICT, a == SECCOMP_MODE_FILTER, b))
        before_confinement(FALSE);
    return NEXT(prctl)(option, a, b, c, d);
}

static long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp &&
        confines(a == SECCOMP_SET_MODE_STRICT && !b, a == SECCOMP_SET_MODE_FILTER, c))
        before_confinement((b & SECCOMP_FILTER_FLAG_TSYNC) != 0);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

/* As it may be in a handler of crashes. */
static gboolean is_short_of_stack(void)
{
    stack_t stack = {0};
    arch_own_call(SYS_sigaltstack, 0, (long)&stack, 0, 0, 0);
    return stack.ss_flags & SS_ONSTACK &&
           (char *)__builtin_frame_address(0) - (char *)stack.ss_sp < ENDING_STACK_BYTES;
}

/* Shells end so, and with no mark, nothing else would ever take their events. */
static void note_ending(gboolean ends)
{
    struct thread_state *state = cb_own_state();
    /* A child of vfork has the state of its parent, which goes on. */
    if (!state || __atomic_load_n(&is_confined, __ATOMIC_RELAXED) || getpid() != cb_host.pid ||
        is_short_of_stack())
        return;
    CB_SHIELDED;
    if (!cb_hold_between_marks(state))
        return;
    cb_bring_up_to_now(cb_here.thread, state);
    cb_events_settle(cb_here.thread, state);
    cb_sampling_count_missed(state->folding);
    EACH_SLOT (slot, state->folding) {
        const struct cb_thread *thread = enter_slot(state, slot);
        cb_here.arena->watches[thread->index].is_ending = ends;
    }
    cb_release_between_marks(state);
}

static void end_at_once(int status)
{
    note_ending(TRUE);
    NEXT(_exit)(status);
}

#define WRAP_EXEC(function)                                                                        \
    static int replace_by_##function(const char *file, char *const *words, char *const *variables) \
    {                                                                                              \
        note_ending(TRUE);                                                                         \
        const int result =                                                                         \
            ((__typeof__(execve) *)hooks[HOOK_##function].next)(file, words, variables);           \
        note_ending(FALSE);                                                                        \
        return result;                                                                             \
    }
WRAP_EXEC(execve)
WRAP_EXEC(execv)
WRAP_EXEC(execvp)

static struct hook hooks[N_HOOKS] = {
    [HOOK_pthread_create] = {.name = "pthread_create", .wrapper = create_thread},
    [HOOK_thrd_create] = {.name = "thrd_create", .wrapper = create_c11_thread},
    [HOOK_sigaltstack] = {.name = "sigaltstack", .wrapper = set_signal_stack},
    [HOOK_dlclose] = {.name = "dlclose", .wrapper = unload},
    [HOOK_prctl] = {.name = "prctl", .wrapper = control_process},
    [HOOK_syscall] = {.name = "syscall", .wrapper = call_kernel},
    [HOOK__exit] = {.name = "_exit", .wrapper = end_at_once},
    [HOOK_execve] = {.name = "execve", .wrapper = replace_by_execve},
    [HOOK_execv] = {.name = "execv", .wrapper = replace_by_execv},
    [HOOK_execvp] = {.name = "execvp", .wrapper = replace_by_execvp},
#define STARTER(symbol) [HOOK_##symbol] = {.name = #symbol, .wrapper = start_by_##symbol},
    STARTERS
#undef STARTER
};

void cb_every_thread_hook(void)
{
    static gboolean is_hooked;
    if (!__atomic_load_n(&cb_every_thread_slots, __ATOMIC_RELAXED) ||
        __atomic_exchange_n(&is_hooked, TRUE, __ATOMIC_RELAXED))
        return;
    CB_SHIELDED;
    cb_threads_pause();
    cali_hooks_install(hooks, N_HOOKS, NULL);
    cb_threads_resume();
}
