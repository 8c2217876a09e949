#include "tools/collector/sampling.h"

#include "loader/base/procfs.h"
#include "tools/collector/marks.h"
#include "tools/collector/perf_rings.h"
#include "tools/collector/raw_sample.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL 33             /* glibc's SIGSETXID */
#define INTRODUCTION CB_SLOTS /* in place of a slot, as a timer's value */
#define MOST_INTRODUCTIONS 4096

#define STACK_BYTES (256UL << 10) /* the program's SA_ONSTACK handlers get it too */
#define HANDLER_BYTES 8192
#define USUAL_SIGNAL_FRAME_BYTES 4096UL
#define SIGNAL_FRAME_AUXV 51 /* AT_MINSIGSTKSZ */

/* An event then stops, and is made anew. So its records fit in the ring, and its signals cannot
 * fill the queue of a thread that blocks them by a raw system call: the kernel would send SIGIO. */
#define OVERFLOWS_PER_EVENT 128
#define LEAST_SIGNAL_QUEUE 1024
/* glibc blocks the signal for a moment, as in pthread_create, at whose end so many are placed. */
#define FAULTS_WHILE_BLOCKED 16U

/* Chance explains a shortfall of samples up to both of these. */
#define MISSED_BY_CHANCE 10
#define MISSED_PERCENT_BY_CHANCE 10

typedef struct {
    const struct perf_event_mmap_page *ring; /* or NULL */
    uint64_t tail;
    int overflows_left;
} Event;

typedef struct {
    uint64_t user_ns, system_ns;
} TickTimes;

/* What raises a thread's signal for one slot. */
typedef struct {
    int timer; /* or -1 */
    Event events[CB_SAMPLED_EVENTS];
    TickTimes times;       /* at the timer's last signal */
    uint64_t unsampled_ns; /* of the system time, if it has an event too */
} Trigger;

#define EACH(event, trigger)                                                                       \
    for (Event * (event) = (trigger)->events; (event) < (trigger)->events + CB_SAMPLED_EVENTS;     \
         (event)++)                                                                                \
        if ((event)->ring)

/* The top of a mapping whose rest is the alternate stack. A later thread takes it over. */
typedef struct Sampled {
    struct Sampled *next;
    uint32_t is_taken;
    uint32_t lock;         /* of the next three; the handler only tries it */
    uint32_t tried, armed; /* slots */
    Trigger triggers[CB_SLOTS];
    CbSampleEvent draft;
} Sampled;

static Sampled *all;
static __thread Sampled *own;
static __thread gboolean has_left;

static uint32_t sampling_slots;
static uint64_t started_ns[CB_SLOTS], sampled_ns[CB_SLOTS]; /* of the process's CPU time */
static uint64_t missed[CB_SLOTS]; /* what the arena has been told since the start */
static int introductions[MOST_INTRODUCTIONS], n_introductions;

static CbSelfSampling *sampling_of(uint32_t slot)
{
    return &cb_slots[slot].arena->header->sampling;
}

static void count(uint64_t *counter, uint64_t more)
{
    __atomic_add_fetch(counter, more, __ATOMIC_RELAXED);
}

/* ---- Timers, by the kernel's own calls and ids ---- */

/* A thread's first sample comes at an even chance within a period, or short ones would have none.
 */
static uint64_t phase_of(pid_t tid, uint64_t period_ns)
{
    return ((uint64_t)tid * HASH_MULTIPLIER >> 32) % period_ns;
}

/* Gives -1 on failure. */
static int start_timer(pid_t tid, const CbSelfSampling *how, uint64_t period_ns, int value)
{
    struct sigevent event = {.sigev_value.sival_int = value,
                             .sigev_signo = SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = tid};
    const uint64_t first_ns = phase_of(tid, period_ns) / how->tick_ns * how->tick_ns + 1;
    const struct itimerspec times = {
        {(time_t)(period_ns / NS_PER_SECOND), (long)(period_ns % NS_PER_SECOND)},
        {(time_t)(first_ns / NS_PER_SECOND), (long)(first_ns % NS_PER_SECOND)}};
    int timer;
    if (syscall(SYS_timer_create, cb_thread_clock(tid, how->user_time_only ? USER : ON_CPU), &event,
                &timer) != 0)
        return -1;
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer;
}

static void end_introductions(void)
{
    for (int n = __atomic_exchange_n(&n_introductions, 0, __ATOMIC_RELAXED); n-- > 0;)
        syscall(SYS_timer_delete, introductions[n]);
}

/* Both grow by whole ticks. */
static TickTimes read_tick_times(void)
{
    const uint64_t both_ns = clock_ns(cb_thread_clock(0, USER_AND_SYSTEM));
    const uint64_t user_ns = clock_ns(cb_thread_clock(0, USER));
    return (TickTimes){user_ns, excess(both_ns, user_ns)};
}

/*
 * A signal is late if it had to wait for the end of a long system call, whose time is then this
 * place's. Otherwise it says nothing of where the time before it went, which is left to count as
 * missed. Beside an event, the timer fires at every tick, and only those in the kernel count.
 */
static uint64_t weigh_expiry(Trigger *trigger, const CbSelfSampling *how, const siginfo_t *info)
{
    const gboolean has_event = trigger->events[0].ring != NULL;
    const uint64_t usual_ns = 2 * (has_event ? how->tick_ns : how->timer_ns);
    const TickTimes before = trigger->times;
    trigger->times = read_tick_times();
    const gboolean was_blocked = excess(trigger->times.user_ns, before.user_ns) > usual_ns;
    const uint64_t system_ns = was_blocked ? 0 : excess(trigger->times.system_ns, before.system_ns);
    if (!has_event)
        return MIN(how->timer_ns * (1 + (uint64_t)info->si_overrun), usual_ns + system_ns);
    if (system_ns < how->tick_ns / 2)
        return 0;
    const uint64_t due_ns = trigger->unsampled_ns + system_ns;
    trigger->unsampled_ns = due_ns % how->events[0].sample_period;
    return due_ns - trigger->unsampled_ns;
}

/* ---- Perf events ---- */

static Event open_event(struct perf_event_attr attr, uint64_t period, int overflows)
{
    attr.sample_period = period;
    struct rlimit queue;
    if (!attr.size || cb_perf_refusal() || getrlimit(RLIMIT_SIGPENDING, &queue) != 0 ||
        queue.rlim_cur < LEAST_SIGNAL_QUEUE)
        return (Event){0};
    const int fd = cb_perf_event_open_for(&attr, 0);
    if (fd < 0)
        return (Event){0};
    const struct perf_event_mmap_page *ring = cb_perf_ring_map(fd);
    if (ring && (syscall(SYS_fcntl, fd, F_SETOWN_EX,
                         &(struct f_owner_ex){F_OWNER_TID, cb_own_tid()}) != 0 ||
                 syscall(SYS_fcntl, fd, F_SETSIG, SIGNAL) != 0 ||
                 syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) != 0 ||
                 syscall(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, overflows) != 0))
        cb_perf_ring_close(g_steal_pointer(&ring));
    syscall(SYS_close, fd);
    return (Event){ring, .overflows_left = overflows};
}

/* As a PERF_RECORD_SAMPLE has it. */
typedef struct {
    uint64_t ip, period;
} Overflow;

/* Empties the ring. Gives the number of overflows, and the first of them. */
static uint32_t read_overflows(uint32_t slot, Event *event, Overflow *first)
{
    CbSelfSampling *how = sampling_of(slot);
    const struct perf_event_mmap_page *ring = event->ring;
    const uint64_t *data = (const uint64_t *)ring + ring->data_offset / 8,
                   words = ring->data_size / 8;
    const uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    const gboolean is_overrun = head - event->tail > ring->data_size;
    uint32_t n = is_overrun ? (uint32_t)event->overflows_left : 0;
    for (uint64_t at = event->tail / 8; !is_overrun && at < head / 8;) {
        const struct perf_event_header *record = (const void *)&data[at % words];
        if (record->type == PERF_RECORD_SAMPLE && n++ == 0)
            *first = (Overflow){data[(at + 1) % words], how->events[0].freq
                                                            ? data[(at + 2) % words]
                                                            : how->events[0].sample_period};
        if (record->type == PERF_RECORD_THROTTLE)
            count(&how->throttles, 1);
        at += record->size / 8;
    }
    event->tail = head;
    count(&sampled_ns[slot], n * how->events[0].sample_period);
    event->overflows_left -= (int)n;
    return n;
}

/* Those that we have caused ourselves. Their signals will find nothing.
 */
static void skip_overflows(void)
{
    EACH_SLOT (slot, own->armed)
        EACH (event, &own->triggers[slot])
            read_overflows(slot, event, &(Overflow){0});
}

/* ---- A thread's triggers ---- */

static gboolean try_hold(Sampled *sampled)
{
    return !__atomic_exchange_n(&sampled->lock, 1, __ATOMIC_SEQ_CST);
}

/* Whoever has it waits for nothing but an arena's queue, and for that only briefly. */
static void hold(Sampled *sampled)
{
    while (!try_hold(sampled))
        cb_nap();
}

static void release(Sampled *sampled)
{
    __atomic_store_n(&sampled->lock, 0, __ATOMIC_RELEASE);
}

static void disarm(Sampled *sampled, uint32_t slots)
{
    EACH_SLOT (slot, sampled->armed & slots) {
        Trigger *trigger = &sampled->triggers[slot];
        if (trigger->timer >= 0)
            syscall(SYS_timer_delete, trigger->timer);
        EACH (event, trigger)
            cb_perf_ring_close(g_steal_pointer(&event->ring));
    }
    sampled->armed &= ~slots;
}

/* With no event, as for want of locked memory, the timer samples all the CPU time. */
static gboolean arm(uint32_t slot)
{
    const CbSelfSampling *how = sampling_of(slot);
    Trigger *trigger = &own->triggers[slot];
    const uint64_t period = how->events[0].sample_period;
    const uint64_t phase_ns = how->timer_ns && period ? phase_of(cb_own_tid(), period) : 0;
    *trigger = (Trigger){-1, .times = read_tick_times(), .unsampled_ns = phase_ns};
    gboolean has_events = period != 0;
    for (int i = 0; i < CB_SAMPLED_EVENTS && how->events[i].size; i++) {
        trigger->events[i] =
            open_event(how->events[i], period - phase_ns, phase_ns ? 1 : OVERFLOWS_PER_EVENT);
        has_events &= trigger->events[i].ring != NULL;
    }
    if (how->timer_ns && !(has_events && how->user_time_only))
        trigger->timer = start_timer(cb_own_tid(), how,
                                     has_events ? how->tick_ns / 2 : how->timer_ns, (int)slot);
    own->armed |= 1U << slot;
    if (!has_events && trigger->timer < 0)
        disarm(own, 1U << slot);
    return (own->armed >> slot & 1) != 0;
}

/* The new event comes first, or the kernel would take its hooks out and put them in again. */
static void renew_event(uint32_t slot, Event *event)
{
    CbSelfSampling *how = sampling_of(slot);
    const struct perf_event_attr *attr = &how->events[event - own->triggers[slot].events];
    const Event fresh = open_event(*attr, attr->sample_period, OVERFLOWS_PER_EVENT);
    if (fresh.ring) {
        cb_perf_ring_close(event->ring);
        *event = fresh;
        return;
    }
    disarm(own, 1U << slot);
    if (!arm(slot))
        count(&how->unsampled_threads, 1);
}

/* ---- The handler ---- */

/* As rt_sigaction has it. glibc's sigaction refuses the signal. */
typedef struct {
    void (*handler)(int signal, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} Action;

static void (*libc_handler)(int signal, siginfo_t *info, void *context);

#if defined(__x86_64__)
#define RESTORER_FLAG 0x04000000
#define RESTORER cb_return_from_signal
void cb_return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(
    ".pushsection .text\nnop\n.globl cb_return_from_signal\n.hidden cb_return_from_signal\n"
    "cb_return_from_signal: mov $" G_STRINGIFY(SYS_rt_sigreturn) ", %rax\nsyscall\n.popsection");
#else
#define RESTORER_FLAG 0
#define RESTORER NULL
#endif

static void serve_event(uint32_t slot, Event *event, const CbInterruption *interruption)
{
    CbSelfSampling *how = sampling_of(slot);
    Overflow first = {0};
    const uint32_t overflows = read_overflows(slot, event, &first);
    const gboolean is_fault = !how->timer_ns && how->events[0].type == PERF_TYPE_SOFTWARE;
    /* As with BPF, the page faults of a mark are not the program's. */
    if (overflows && !interruption->is_of_collector &&
        !(is_fault && cb_here.thread && cb_here.thread->abi.head.busy)) {
        /* Either the later ones are this handler's doing, or the signal was blocked. */
        const uint32_t due = first.ip == cb_interrupted_at(interruption) ? 1 : overflows;
        const gboolean is_late = due > (is_fault ? FAULTS_WHILE_BLOCKED : 1);
        count(&how->dropped, is_late ? due : 0);
        for (uint32_t i = 0; !is_late && i < due; i++)
            cb_raw_sample_send(interruption, slot, first.period, &own->draft);
    }
    if (event->overflows_left <= 0)
        renew_event(slot, event);
}

static void serve_triggers(const siginfo_t *info, const ucontext_t *context)
{
    const CbInterruption interruption = cb_interruption_begin(context);
    EACH_SLOT (slot, own->armed) {
        Trigger *trigger = &own->triggers[slot];
        const uint64_t weight = info->si_code == SI_TIMER && info->si_value.sival_int == (int)slot
                                    ? weigh_expiry(trigger, sampling_of(slot), info)
                                    : 0;
        count(&sampled_ns[slot], weight);
        if (weight && !interruption.is_of_collector)
            cb_raw_sample_send(&interruption, slot, weight, &own->draft);
        EACH (event, trigger)
            serve_event(slot, event, &interruption);
    }
    cb_interruption_end(&interruption);
    skip_overflows();
}

/* The return from a handler puts back the alternate stack that its context names. */
static void introduce_self(int timer, ucontext_t *context)
{
    if (!cb_marks_enter())
        return;
    syscall(SYS_timer_delete, timer);
    if (context->uc_stack.ss_flags & SS_DISABLE)
        syscall(SYS_sigaltstack, NULL, &context->uc_stack);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER && info->si_code != POLL_IN && info->si_code != POLL_HUP) {
        if ((uintptr_t)libc_handler > (uintptr_t)SIG_IGN)
            libc_handler(signal, info, context);
        return;
    }
    const int saved_errno = errno;
    int counter = PR_TSC_ENABLE;
    prctl(PR_GET_TSC, &counter, 0, 0, 0);
    hide_from_sanitizers();
    if (counter != PR_TSC_ENABLE) {
        /* No clock can be read. */
    } else if (info->si_code == SI_TIMER && info->si_value.sival_int == INTRODUCTION) {
        if (!cb_here.paused && !cb_here.slow)
            introduce_self(info->si_timerid, context);
    } else if (own && try_hold(own)) {
        serve_triggers(info, context);
        release(own);
    }
    show_to_sanitizers(NULL);
    errno = saved_errno;
}

/* The program before an exec may have blocked it by a raw system call. Our first shield would let
 * it through, and it would end this one. */
__attribute__((constructor)) static void drop_inherited_signals(void)
{
    const uint64_t signal = 1UL << (SIGNAL - 1);
    uint64_t pending = 0;
    arch_own_call(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0, 0);
    while (pending & signal && arch_own_call(SYS_rt_sigtimedwait, (long)&signal, 0,
                                             (long)&(struct timespec){0}, sizeof signal, 0) > 0)
        ;
}

void cb_sampling_keep_handler(void)
{
    const Action ours = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG, RESTORER,
                         UINT64_MAX};
    Action now = {0};
    if (!__atomic_load_n(&sampling_slots, __ATOMIC_SEQ_CST) ||
        arch_own_call(SYS_rt_sigaction, SIGNAL, 0, (long)&now, sizeof now.mask, 0) != 0 ||
        now.handler == on_signal)
        return;
    __atomic_store_n(&libc_handler, now.handler, __ATOMIC_SEQ_CST);
    arch_own_call(SYS_rt_sigaction, SIGNAL, (long)&ours, (long)&now, sizeof now.mask, 0);
    if (now.handler != on_signal) /* glibc's may have come in between */
        __atomic_store_n(&libc_handler, now.handler, __ATOMIC_SEQ_CST);
}

/* ---- Threads ---- */

static Sampled *take_sampled(void)
{
    for (Sampled *each = __atomic_load_n(&all, __ATOMIC_ACQUIRE); each; each = each->next)
        if (!__atomic_exchange_n(&each->is_taken, 1, __ATOMIC_ACQUIRE))
            return each;
    const size_t guard = (size_t)getpagesize(), size = guard + STACK_BYTES + sizeof(Sampled);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    munlock(memory, size);
    mprotect(memory, guard, PROT_NONE);
    Sampled *fresh = (Sampled *)(memory + guard + STACK_BYTES);
    fresh->is_taken = 1;
    fresh->next = __atomic_load_n(&all, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&all, &fresh->next, fresh, TRUE, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        ;
    return fresh;
}

/* Our signal may come while the program's handler runs there. */
static gboolean is_too_small(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size <
               2 * MAX(getauxval(SIGNAL_FRAME_AUXV), USUAL_SIGNAL_FRAME_BYTES) + HANDLER_BYTES;
}

static gboolean provide_stack(void)
{
    stack_t stack;
    syscall(SYS_sigaltstack, NULL, &stack);
    if (stack.ss_flags & SS_DISABLE)
        syscall(SYS_sigaltstack, &(stack_t){(char *)own - STACK_BYTES, .ss_size = STACK_BYTES},
                NULL);
    return !is_too_small(&stack);
}

void cb_sampling_join(void)
{
    if (has_left ||
        !(__atomic_load_n(&sampling_slots, __ATOMIC_SEQ_CST) & ~(own ? own->tried : 0)) ||
        (!own && !(own = take_sampled())))
        return;
    const gboolean may = !cb_is_sandboxed() && provide_stack();
    if (may)
        cb_sampling_keep_handler();
    hold(own);
    EACH_SLOT (slot, __atomic_load_n(&sampling_slots, __ATOMIC_SEQ_CST) & ~own->tried) {
        own->tried |= 1U << slot;
        if (!may || !arm(slot))
            count(&sampling_of(slot)->unsampled_threads, 1);
    }
    skip_overflows();
    release(own);
}

void cb_sampling_give_up(gboolean in_all_threads)
{
    if (!(in_all_threads || (own && own->armed)) || getpid() != cb_host.pid)
        return;
    CB_SHIELDED;
    if (in_all_threads)
        end_introductions();
    for (Sampled *each = __atomic_load_n(&all, __ATOMIC_SEQ_CST); each; each = each->next) {
        if (each != own && !in_all_threads)
            continue;
        hold(each);
        EACH_SLOT (slot, each->armed)
            count(&sampling_of(slot)->unsampled_threads, 1);
        disarm(each, UINT32_MAX);
        release(each);
    }
}

void cb_sampling_check_stack(const stack_t *stack)
{
    if (is_too_small(stack))
        cb_sampling_give_up(FALSE);
}

void cb_sampling_leave(void)
{
    has_left = TRUE;
    if (!own || cb_is_sandboxed())
        return;
    hold(own);
    disarm(own, UINT32_MAX);
    own->tried = 0;
    release(own);
    stack_t stack;
    syscall(SYS_sigaltstack, NULL, &stack);
    if (stack.ss_sp != (char *)own - STACK_BYTES ||
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        __atomic_store_n(&((Sampled *)g_steal_pointer(&own))->is_taken, 0, __ATOMIC_RELEASE);
}

/* ---- Slots ---- */

/* Only a thread itself can set its stack and its place in the arena, so the others get a timer that
 * has them do that. One that never ran still has its timer from the last time. */
static void introduce_others(const CbSelfSampling *how)
{
    end_introductions();
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/self/task",
                                  O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0, 0);
    char entries[1024] __attribute__((aligned(8))) = "";
    for (long n; fd >= 0 && (n = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < n; at += ((const struct dirent64 *)(entries + at))->d_reclen) {
            const pid_t tid =
                (pid_t)strtol(entries + at + offsetof(struct dirent64, d_name), NULL, 10);
            const int timer =
                tid && tid != cb_own_tid() ? start_timer(tid, how, how->tick_ns, INTRODUCTION) : -1;
            if (timer >= 0 && n_introductions < MOST_INTRODUCTIONS)
                introductions[n_introductions++] = timer;
        }
    }
    if (fd >= 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
}

static uint64_t process_ns(const CbSelfSampling *how)
{
    /* As a thread's, less the bit that says so. */
    return clock_ns(cb_thread_clock(0, how->user_time_only ? USER : ON_CPU) & ~USER_AND_SYSTEM);
}

static void count_missed(uint32_t slot)
{
    CbSelfSampling *how = sampling_of(slot);
    const uint64_t period_ns = how->events[0].size ? how->events[0].sample_period : how->timer_ns;
    const uint64_t used_ns = process_ns(how) - started_ns[slot];
    const uint64_t missed_ns =
        excess(used_ns, __atomic_load_n(&sampled_ns[slot], __ATOMIC_RELAXED));
    const gboolean is_beyond_chance = how->timer_ns &&
                                      missed_ns > MISSED_BY_CHANCE * how->timer_ns &&
                                      missed_ns > used_ns / 100 * MISSED_PERCENT_BY_CHANCE;
    const uint64_t now = is_beyond_chance ? missed_ns / period_ns : 0;
    count(&how->missed, now - __atomic_exchange_n(&missed[slot], now, __ATOMIC_RELAXED));
}

void cb_sampling_count_missed(uint32_t slots)
{
    EACH_SLOT (slot, slots & __atomic_load_n(&sampling_slots, __ATOMIC_SEQ_CST))
        if (getpid() == cb_host.pid) /* a child of vfork has a clock of its own */
            count_missed(slot);
}

void cb_sampling_start(uint32_t slot)
{
    const CbSelfSampling *how = sampling_of(slot);
    if (!how->tick_ns)
        return;
    cb_raw_samples_start(slot);
    started_ns[slot] = process_ns(how);
    sampled_ns[slot] = missed[slot] = 0;
    __atomic_or_fetch(&sampling_slots, 1U << slot, __ATOMIC_SEQ_CST);
    cb_sampling_join();
    if (!cb_is_sandboxed()) {
        cb_sampling_keep_handler();
        introduce_others(how);
    }
}

void cb_sampling_stop(uint32_t slot)
{
    if (!(__atomic_fetch_and(&sampling_slots, ~(1U << slot), __ATOMIC_SEQ_CST) >> slot & 1))
        return;
    const gboolean may = !cb_is_sandboxed();
    for (Sampled *each = __atomic_load_n(&all, __ATOMIC_SEQ_CST); each; each = each->next) {
        hold(each);
        disarm(each, (uint32_t)may << slot);
        each->armed &= ~(1U << slot);
        each->tried &= ~(1U << slot);
        release(each);
    }
    count_missed(slot);
}

void cb_sampling_forget(void)
{
    sampling_slots = 0;
    n_introductions = 0;
    if ((all = own)) {
        own->next = NULL;
        own->lock = own->tried = own->armed = 0;
    }
}
