/*
 * The annotation library: what CALI_MARK_BEGIN and its like expand to. It needs only libc.
 *
 * A USDT probe for each mark would cost a trap each. So a mark only writes to memory: it pushes or
 * pops the thread's stack of open regions (inline, <cali-bpf/marks.h>), and if a USDT semaphore
 * says that a profiler is attached, appends a time stamp and a name's address to the thread's ring
 * (marks.c, ring.h). When half the ring is new, the thread executes the one probe, cali:drain
 * (probes.c), and a BPF program reads all those marks at once. Without BPF, the in-process
 * collector is called instead (collector.h). A profiler that attaches late reads the stack to learn
 * what is open. <cali-bpf/abi.h> has the parts of the state that a profiler reads; this file has
 * the rest.
 *
 * thread.c gives each thread its record, and names.c interns names. attributes.c and values.c keep
 * attributes; ends.c and fibers.c deal with ends that do not match the stack. teams.c and origins.c
 * tell whose regions a worker works for. adiak_import.c makes globals of Adiak's values. process.c
 * starts and ends the library, and launch.c waits for the `cali-bpf run` that launched the program.
 *
 * Several modules of a process may each hold a copy of the library. All use the state and the
 * probes of one (copies.c), so these layouts belong to CALI_ABI_VERSION too. Nothing here calls
 * malloc, and no region takes a lock: a mark may interrupt anything, itself included.
 */
#pragma once

#include "usdt/adiak.h"
#include "usdt/arch.h"
#include "usdt/sanitizers.h"

#include <cali-bpf/marks.h>
#include <caliper/common/cali_variant.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#pragma GCC visibility push(hidden)

#define SEMAPHORE_BITS(index) (0xffffULL << 16 * (index))
#define RECORDER_BITS (SEMAPHORE_BITS(CALI_ABI_PRESENT) | SEMAPHORE_BITS(CALI_ABI_SELECTED))
#define TRACER_BITS (SEMAPHORE_BITS(CALI_ABI_BEGIN) | SEMAPHORE_BITS(CALI_ABI_END))
#define USUAL_MASK (SEMAPHORE_BITS(CALI_ABI_SELECTED) | TRACER_BITS)

/* In the semaphore CALI_ABI_SELECTED, above the kernel's count: the in-process collector is on. */
#define COLLECTING 0x4000ULL
#define COLLECTOR_BIT (COLLECTING << 16 * CALI_ABI_SELECTED)

#define NS_PER_SECOND UINT64_C(1000000000)
#define NAME_ROOT_BITS 8
#define RECENT_NAME_BITS 6
#define RECENT_NAMES (1 << RECENT_NAME_BITS)
#define DEEP_NAMES 16
#define MAX_ATTRIBUTES 1024
#define MARKS_BETWEEN_TRAPS (CALI_ABI_RING_SIZE / 2) /* so one that is missed loses nothing */

/* Kinds of names that no recorder sees. */
enum {
    PLANNED_ATTRIBUTE = 0x100, /* one that has metadata, and may be made later */
    USER_DATA
};

/* A node of a trie on the hash's bits. */
struct name {
    struct name *branches[4];
    union {
        struct name *iteration; /* of a loop or its iteration attribute: the iterations' name */
        struct name *metadata;  /* of a PLANNED_ATTRIBUTE */
        struct name *bytes;     /* of the text that stands for user data: its USER_DATA */
    };
    struct cali_abi_name abi;
    char text[8]; /* as long as it needs to be */
};

struct thread {
    struct process *process;
    uint64_t unrecorded;     /* the count in head.position when a recorder last saw the stack */
    uint64_t trap_written;   /* the head.written at which it traps next */
    uint64_t trap_after;     /* the stamp from which the next mark traps */
    uint32_t values_version; /* of the process's values, as the recorders know them */
    uint32_t dropped_values; /* begins that found no room, whose ends are to be dropped too */
    uintptr_t busy_frame;    /* of the mark that set head.busy */
    uint16_t doubts;         /* marks since then that came from no deeper in the stack */
    uint16_t detours;        /* why even a plain mark must take the long way */
    uint32_t n_deep_names;   /* one more than there is room for, if there were more */
    uint64_t deep_names[DEEP_NAMES];      /* those that began past the limit of depth */
    uint64_t generation;                  /* how many threads have had this record; a fork counts */
    struct timer_table *timers;           /* compat/timers.h */
    struct thread_state *collector_state; /* the in-process collector's */
    struct name *recent_names[RECENT_NAMES]; /* run-time ones, by the address of their text */
    struct cali_abi_thread abi;
};

#define ON_FIBERS 1U
#define ENDED_ELSEWHERE 2U
#define SHARES_REGIONS 4U /* process scope, in any thread but the first */
#define OWES_ORIGIN 8U    /* its origin changed within a region, where recorders ignore that */

#define UPPER_FRAMES (CALI_ABI_MAX_LEVEL + 1 - CALI_ABI_MAX_DEPTH)

/* What few threads need. It follows the record, on a page that most never touch. */
struct thread_tail {
    struct cali_abi_mark late_ends[CALI_ABI_LATE_ENDS]; /* attributes.c */
    uintptr_t thread_pointer;                           /* thread.c */

    /* fibers.c */
    struct fibers *fibers;
    uintptr_t stack_start, stack_size; /* of the thread's own stack */
    uint64_t stack_generation;         /* the record's `generation` when that was found */

    uint64_t nested_written, nested_resumed; /* ring.c: at the last trap of a handler's mark */

    uint32_t n_upper; /* ends.c: the frames past the limit of depth */
    struct {
        uint64_t name, depth;
    } upper[UPPER_FRAMES];

    uint64_t origin; /* origins.c: what it works for, as it last told the recorders */
    const struct thread *first_thread;
    /* teams.c: the level of nesting of the team that it is in, or 0; and of the last that it joined
     * as a worker */
    int team_level, last_team_level;
    uint64_t last_origin;
};

_Static_assert((sizeof(struct thread) + sizeof(struct thread_tail)) / 4096 ==
                   sizeof(struct thread) / 4096,
               "the tail must fit in the record's last page");

/*
 * Alone on its page. The kernel finds a semaphore by file offset in the first writable mapping that
 * covers it, and lld and mold otherwise let two segments share a page of the file.
 */
struct __attribute__((aligned(ARCH_MAX_PAGE_SIZE))) process {
    struct cali_abi_process abi;

    struct thread *(*this_thread)(void);
    void (*probe_drain)(uint64_t thread, uint64_t flags, uint64_t stamp, uint64_t word,
                        uint64_t operand);
    void (*probe_begin)(const char *text, uint64_t kind, int64_t iteration);
    void (*probe_end)(const char *text, uint64_t kind, int64_t iteration);

    bool started;
    bool launched;
    bool timers_on;
    uint64_t mask; /* for new threads */
    uint64_t window_used;
    uint64_t reuse_cursor; /* the thread record to try next */

    /* collector.h */
    const struct collector *collector;
    struct setting *presets, *settings;
    bool lacks_collector, initialized, ignores_environment;

    struct thread *values_editor; /* the lock of abi.values */
    uint32_t dropped_values;
    uint32_t n_attributes;
    struct name **attributes; /* by id */

    uint64_t max_names;
    uint64_t name_budget_used;
    struct segment *segment;
    struct name too_deep, too_many_names;
    struct name *names[1 << NAME_ROOT_BITS];

    struct thread *(*counting_thread)(void); /* this_thread, for a copy that keeps its counts */
    uint32_t n_records;
    bool ending; /* its destructor has run */
    bool may_be_unloaded;
    bool inherited;          /* copies.c: its threads' records are from a copy that was unloaded */
    uint32_t collector_size; /* collector.h */
    bool begun_by_adapter;   /* settings.c: it is initialized, but not by the program */

    const struct team_observer *team_observer; /* teams.h */
    adiak_importer *import_adiak;
};

extern struct process cali_usdt_process;

static inline struct thread *thread_of(struct cali_abi_thread *abi)
{
    return (struct thread *)((char *)abi - offsetof(struct thread, abi));
}

static inline struct thread *thread_at(uint64_t address)
{
    return address ? thread_of((struct cali_abi_thread *)address) : NULL;
}

static inline struct thread_tail *tail_of(const struct thread *thread)
{
    return (struct thread_tail *)(thread + 1);
}

static inline bool has_ended(const struct thread *thread)
{
    return __atomic_load_n(&thread->abi.owner[0], __ATOMIC_ACQUIRE) &
           (FUTEX_OWNER_DIED | (uint64_t)FUTEX_OWNER_DIED << 32);
}

static inline bool has_process_scope(const struct process *process)
{
    return __atomic_load_n(&process->abi.flags, __ATOMIC_RELAXED) & CALI_ABI_PROCESS_SCOPE;
}

static inline uint64_t depth_of(const struct thread *thread)
{
    return thread->abi.head.position & CALI_ABI_DEPTH_MASK;
}

#define EACH_THREAD(each, process)                                                                 \
    for (struct thread * (each) =                                                                  \
             thread_at(__atomic_load_n(&(process)->abi.threads, __ATOMIC_ACQUIRE));                \
         (each); (each) = thread_at((each)->abi.head.next))

static inline struct name *name_at(uint64_t address)
{
    return (struct name *)(address - offsetof(struct name, abi));
}

static inline uint64_t address_of(const struct name *name)
{
    return (uint64_t)&name->abi;
}

/* For what the library times itself. Marks use the cycle counter. */
static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0}; /* if the clock is that of a thread that has gone */
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* ring.c: whether a signal handler has left the library for good, by longjmp. */
bool cali_usdt_was_abandoned(struct thread *thread, uintptr_t frame);

/* For a thread that is known not to be there. */
static inline void enter_library_afresh(struct thread *thread)
{
    thread->busy_frame = arch_stack_pointer();
    thread->doubts = 0;
    thread->abi.head.busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* While a thread is in the library, its page faults are not the program's, and a signal handler's
 * marks keep out of the ring. Gives whether it was there already, for leave_library. */
static inline uint32_t enter_library(struct thread *thread)
{
    if (thread->abi.head.busy && !cali_usdt_was_abandoned(thread, arch_stack_pointer()))
        return 1;
    enter_library_afresh(thread);
    return 0;
}

static inline void leave_library(struct thread *thread, uint32_t was_busy)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    /* The kernel orders a thread's end before its heir, but the sanitizer does not see that. */
    __atomic_store_n(&thread->abi.head.busy, was_busy,
                     IS_CHECKED ? __ATOMIC_RELEASE : __ATOMIC_RELAXED);
}

/* process.c: the state that this process's copies of the library share. */
struct process *cali_usdt_find_process(void);

/* copies.c. Finding that state keeps its module loaded. If it is to be our own, it takes over what
 * an earlier copy left. */
struct process *cali_usdt_join_copies(void);
void cali_usdt_leave_copies(void);
/* The file offset of an address in this linker namespace, and that file, which is "" for the main
 * program; or -1. */
long cali_usdt_locate(uintptr_t address, const char **file);
/* Unmaps the page that an earlier copy left this way, now that it has surely gone. */
void cali_usdt_leave_page(void *page);

/* traps.c: these make the process's probes safe to execute. */
void cali_usdt_check_for_emulator(struct process *process);
void cali_usdt_map_drain_again(struct process *process);

/* thread.c: the calling thread's record in cali_usdt_process; NULL if there is no memory. */
struct thread *cali_usdt_this_thread(void);
struct thread *cali_usdt_uncounted_thread(void);
struct thread *cali_usdt_known_thread(void); /* or NULL if it has yet to mark */
void cali_usdt_place_self(void);
void cali_usdt_threads_after_fork(void);

/* This copy's note of the calling thread's record. */
static inline void set_self(struct thread *thread)
{
    if (cali_usdt_self_offset)
        *(struct cali_abi_thread *volatile *)(arch_thread_pointer() + cali_usdt_self_offset) =
            &thread->abi;
}

/* names.c. Gives too_many_names past the limit, which spares literals: there are only so many. */
struct name *cali_usdt_intern(struct thread *thread, unsigned kind, const char *text, bool literal);

/* The same for any name: `like` has all of its header but the hash and the length. Attributes get
 * an id, and count as literals. Looking up gives NULL for a name that is new. */
struct name *cali_usdt_intern_like(struct thread *thread, const struct cali_abi_name *like,
                                   const char *text, size_t length);
struct name *cali_usdt_look_up(struct process *process, unsigned kind, const char *text);

/* marks.c. The calling thread, or NULL; and one mark that leaves the stack as it is. */
struct thread *cali_usdt_thread(void);
void cali_usdt_mark(struct thread *thread, enum cali_abi_op op, uint64_t level, uint64_t name,
                    uint64_t operand);
/* One that changes the depth by `step`. */
void cali_usdt_step(struct thread *thread, int64_t step, enum cali_abi_op op, uint64_t level,
                    uint64_t name, uint64_t operand);

/* ends.c: a begin past the limit of depth, and an end that may not be the top frame's. */
void cali_usdt_go_deeper(struct thread *thread, uint64_t name);
void cali_usdt_pop_mismatched(struct thread *thread, uint64_t name);
uint64_t cali_usdt_innermost_loop(struct thread *thread); /* a name to end it by */
/* Tells the recorders of open frames whose ends seem to have been skipped. */
void cali_usdt_tell_unended(struct thread *thread, bool is_ending);

/* Not if the frame's word holds a number. */
static inline bool has_stack_pointer(uint64_t name)
{
    const struct cali_abi_name *abi = &name_at(name)->abi;
    return abi->kind <= CALI_ABI_LOOP ||
           (abi->kind == CALI_ABI_NESTED && name_at(abi->attribute)->abi.type == CALI_TYPE_STRING);
}

/* Where the program's stack was at a frame's begin; 0 if that is not known. */
static inline uintptr_t stack_pointer_of(const struct cali_abi_frame *frame)
{
    return has_stack_pointer(frame->name) ? (uintptr_t)frame->iteration : 0;
}

/* An attribute's end names the attribute, if its frame is not known. */
static inline bool is_ended_by(uint64_t frame_name, uint64_t name)
{
    return frame_name == name || name_at(frame_name)->abi.attribute == name;
}

/* fibers.c. An end this near to its begin is on the same stack. */
#define NEAR_BYTES 2048UL

/* Whether a frame may be another fiber's, for all its name. */
static inline __attribute__((always_inline)) bool is_far(const struct cali_abi_frame *frame)
{
    return __builtin_expect(arch_stack_pointer() - frame->iteration + NEAR_BYTES > 2 * NEAR_BYTES,
                            0) &&
           stack_pointer_of(frame);
}

/* Before a mark with this stack pointer: gives the thread the frames of the fiber that runs.
 * `ended` is the name of an end, and else 0. */
void cali_usdt_follow_fiber(struct thread *thread, uintptr_t pointer, uint64_t ended);
void cali_usdt_forget_fibers(struct thread *thread);

/* origins.c: what a thread that works for this one would tell the recorders, and telling it. */
uint64_t cali_usdt_origin_for(struct thread *thread, uint64_t flags);
void cali_usdt_work_for(struct thread *thread, uint64_t origin);
/* With process scope, before an outermost region: it works for what the first thread has open. */
void cali_usdt_share_regions(struct thread *thread);

/* teams.c: from the constructor. */
void cali_usdt_watch_teams(void);

/* attributes.c. `op` is CALI_ABI_OP_PUSH, _SET or _POP. The last needs no value. */
void cali_usdt_update(enum cali_abi_op op, cali_id_t id, cali_variant_t value);

/* NULL for an id that is no attribute's. `thread` may be NULL. */
struct name *cali_usdt_attribute(const struct thread *thread, cali_id_t id);
/* False if the value is not one of the attribute's. */
bool cali_usdt_to_bits(struct thread *thread, const struct name *attribute, cali_variant_t value,
                       uint64_t *bits);
/* CALI_INV_ID for a frame that a limit left nameless. */
cali_id_t cali_usdt_attribute_of_frame(const struct name *name);
/* A string's bits are the address of its name. */
cali_variant_t cali_usdt_from_bits(const struct name *attribute, uint64_t bits);
/* Ends the frames that another thread has asked it to. */
void cali_usdt_take_ends(struct thread *thread);
/* With process scope: ends another thread's innermost region, if that has this name. */
bool cali_usdt_end_elsewhere(struct thread *thread, uint64_t name);

/* values.c: the values of the attributes that are not nested. CALI_ABI_OP_SHOW is a push that
 * is no event. */
void cali_usdt_change_value(struct thread *thread, enum cali_abi_op op,
                            const struct name *attribute, uint64_t value);
bool cali_usdt_get_value(struct thread *thread, const struct name *attribute, uint64_t *value);
uint64_t cali_usdt_value_flags(const struct name *attribute);

/* Gives how many of the process's values it copied, or -1 if they are being changed. */
static inline int cali_usdt_copy_values(const struct cali_abi_values *values,
                                        struct cali_abi_mark *copy, uint32_t *version)
{
    const uint32_t before = __atomic_load_n(&values->version, __ATOMIC_ACQUIRE);
    const uint32_t count = __atomic_load_n(&values->count, __ATOMIC_RELAXED);
    glimpse(copy, values->entries, count * sizeof *copy);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (before & 1 || __atomic_load_n(&values->version, __ATOMIC_RELAXED) != before)
        return -1;
    *version = before;
    return (int)count;
}

static inline void drop_update(struct thread *thread)
{
    cali_usdt_mark(thread, CALI_ABI_OP_LOST, CALI_ABI_ATTRIBUTE, 0, 0);
}

/* process.c: counts marks against the start-up window, and gives cali:drain's flags. */
uint64_t cali_usdt_use_window(struct thread *thread, uint64_t marks);

/* probes.c */
void cali_usdt_probe_drain(uint64_t thread, uint64_t flags, uint64_t stamp, uint64_t word,
                           uint64_t operand);
void cali_usdt_probe_begin(const char *text, uint64_t kind, int64_t iteration);
void cali_usdt_probe_end(const char *text, uint64_t kind, int64_t iteration);

#pragma GCC visibility pop
