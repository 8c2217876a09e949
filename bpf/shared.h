/*
 * The tables that the BPF programs fill and the loader reads.
 *
 * A marked thread writes its marks to a ring in its own memory (<cali-bpf/abi.h>). The programs of
 * record.bpf.c read that ring when the thread hits the cali:drain uprobe, and at each of its
 * context switches, page faults, ticks, signals, forks and exits. They aggregate the marks at once
 * (the "fold", fold/pool.h), so no event stream goes to user space:
 *
 *   cb_process  one for each program image
 *   cb_thread   one for each thread: its position in the ring, its clock and its losses
 *   cb_node     one for each call path of a thread, with its counts and times
 *   cb_control  the settings, and the pools from which all the others are allocated
 *
 * A thread's nodes form a tree, and the path from its root to `top` is the thread's stack. A node's
 * histogram is a list of cb_log2_bucket, and a loop's time series is a cb_series.
 *
 * The tables are BPF arrays that the loader has mapped with mmap, or plain shared memory for the
 * in-process collector. So elements refer to each other by index, and index 0 means none. A ring
 * buffer carries only what has no fixed size: the text of names, globals, and the trace.
 *
 * An element belongs to the thread that allocated it, and is changed only under that thread's lock.
 * When the thread has exited ("retired"), the loader reads its elements, zeroes them and frees
 * them.
 */
#pragma once

#include <cali-bpf/abi.h>

#define CB_CACHE_LINE __attribute__((aligned(64)))

/* ---- Pools ---- */

enum cb_pool_id {
    CB_POOL_NODES,
    CB_POOL_BUCKETS,
    CB_POOL_THREADS,
    CB_POOL_PROCESSES,
    CB_POOL_SERIES,
    CB_POOLS
};

/* Indices are handed out in order, but first those that were given back. These wait in a ring,
 * which is `list_size` entries of the free lists from `list_start`. */
struct CB_CACHE_LINE cb_pool {
    int64_t available;         /* how many more the limit allows */
    int64_t listed, untouched; /* of those: in the ring, and with memory but never taken */
    uint64_t taken, reused;    /* ever: for the first time, and from the ring */
    uint32_t size, limit;      /* how many have memory, and how many may come to have */
    uint32_t list_start, list_size;
    uint32_t reserve, reserve_per_thread; /* see room.h */
};

#define CB_LIST_ALIGNMENT 16384U /* entries */

/* The kernel's tables grow by chunks of 2^bits elements, which are whole pages of any size. */
#define CB_NODE_BITS 15
#define CB_BUCKET_BITS 16
#define CB_THREAD_BITS 11
#define CB_SERIES_BITS 10

/* A process may hold this many times what is still free, so the greediest leaves a fifth for the
 * others. For overflow rows it may hold twice that. */
#define CB_FAIR_SHARE 4

/* ---- Call paths ---- */

#define CB_BUCKET_STEPS 14
#define CB_BUCKET_SLOTS 8
#define CB_BUCKET_FULL 128U /* in `tag`: a count would overflow, so another has taken over */

/* The visits whose duration + 1 is in [2^(tag-1), 2^tag), in equal steps. */
struct cb_log2_bucket {
    uint32_t next; /* the node's others */
    uint32_t tag;
    uint32_t counts[CB_BUCKET_STEPS];
};

#define CB_NAME_OVERFLOW 1 /* in place of an address: there was no room for the real path */

/* Nor are these addresses: the name of a region of --func or --usdt is a hash of its text. */
#define CB_NAME_OF_PROBE (1ULL << 63)
#define CB_NAME_OF_PAIR (1ULL << 62) /* as well, for --usdt */

#define CB_SPANS 64

struct cb_span {
    int64_t first_iteration;
    uint64_t sum_ns, max_ns;
};

/* Each span holds 2^shift iterations. When all are full, neighbours merge. */
struct CB_CACHE_LINE cb_series {
    uint64_t count, shift;
    struct cb_span spans[CB_SPANS];
};

/* Values are as the program sent them. A sum of doubles is a double; of integers, 128 bits. */
struct cb_quantity {
    uint64_t count, sum_low, min, max;
    int64_t sum_high;
};

/* ---- --counters ---- */

#define CB_MAX_COUNTERS 16
#define CB_CALLS 1024 /* the last stands for all above it; 32-bit calls follow these */
/* Added to the number of a poll or select that only sleeps, which so has a counter of its own. */
#define CB_CALL_AS_SLEEP (2 * CB_CALLS)

/* In the cookie of a perf event that counts page faults. The kernel gives the program an address
 * only for those; for the others it leaves it unset. */
#define CB_COOKIE_OF_FAULT (1ULL << 32)

enum cb_counter_kind {
    CB_EVENTS,          /* of a perf counter, by its place in the list */
    CB_UNPLACED_EVENTS, /* the same, since the thread's last sample */
    CB_CALL,            /* a system call, by its number */
    CB_RESIDENT
};

#define CB_COUNTER_KEY(kind, which) ((uint64_t)(kind) << 32 | (which))

/* The times are the counter's own since it was opened: a multiplexed one has run for a part. */
struct cb_reading {
    uint64_t count, enabled_ns, running_ns;
};

struct cb_calls {
    uint64_t count, sum_ns, sum_results;
};

/* ---- MPI calls (fold/calls.h) and the work between them (fold/bursts.h) ---- */

struct cb_like_calls {
    uint64_t count;
    uint64_t traffic[CALI_ABI_TRAFFICS];
    uint64_t shortest_ns; /* plus 1; 0 if none was seen whole */
};

struct cb_bursts {
    uint32_t snapshots, n_snapshots; /* a list, by `successor` */
    uint32_t newest_path;            /* the thread's nodes up to this one have been looked at */
    uint32_t last;                   /* the class of the last burst, while waits are put after it */
    uint32_t n_classes;              /* nodes of classes, their parts and long calls */
    uint32_t round;                  /* goes up whenever that changes */
    uint64_t polled_ns;              /* before the call that is ending */
    uint64_t work_ns, waited_ns;     /* in that burst, and since */
};

/* The name of like calls, which no mark can have. */
#define CB_LIKE_CALLS_KEY(word) (1ULL << 60 | CALI_ABI_WORD_NAME(word))
/* That of a class of bursts. `longest` is the node that had most of their time. */
#define CB_BURST_KEY(site, step, longest)                                                          \
    ((uint64_t)(longest) << 32 | (step) << (CALI_ABI_SITE_BITS + 2) | (site))
/* That of long calls: the class of the burst before them, their site, and the step of their lag. */
#define CB_LONG_CALL_KEY(bursts, site, step)                                                       \
    ((uint64_t)((step) << CALI_ABI_SITE_BITS | (site)) << 32 | (bursts))

enum cb_call_state {
    CB_NO_CALL,
    CB_CALL_PATH,   /* it is an MPI call's */
    CB_CALL_ENDING, /* and its `guess` is the like calls among which the open visit will count */
    CB_CALL_ENDING_LONG, /* and its `iteration` is the site */
};

/* ---- Nodes ---- */

struct cb_start {
    uint64_t no_visits;    /* in the place of `count` */
    uint64_t clock_ns;     /* of the thread that created this one, at that time */
    uint32_t creator, tid; /* that thread's index and id */
    uint32_t was_in_team;
};

#define CB_MAX_GROUPS 8

enum cb_role {
    CB_ROLE_PATH,
    CB_ROLE_TOO_DEEP,     /* its count is of the name's marks past the limit of depth */
    CB_ROLE_ORIGIN,       /* a level of another thread's path (fold/origins.h) */
    CB_ROLE_QUANTITY,     /* the name is an aggregatable attribute's */
    CB_ROLE_COUNTER,      /* the name is a CB_COUNTER_KEY */
    CB_ROLE_ORIGINS,      /* below the root. Named by flags, it is above the origins with those; by
                             an operand of CALI_ABI_WORKS_FOR, it has that origin as its `guess` */
    CB_ROLE_LIKE_CALLS,   /* below an MPI call; a CB_LIKE_CALLS_KEY */
    CB_ROLE_LONG_CALLS,   /* below those; a CB_LONG_CALL_KEY */
    CB_ROLE_BURSTS,       /* below the root; a CB_BURST_KEY */
    CB_ROLE_BURST_PART,   /* below those; the index of the node whose time it has */
    CB_ROLE_SNAPSHOT,     /* its parent's times at the end of the last burst */
    CB_ROLE_OTHER_VALUES, /* a slice for the values that there was no room for */
    CB_ROLE_SLICE         /* and up, one for each group: the name is that attribute's value */
};

#define CB_END_SKIPPED 0xffff

/* One call path of one thread. It cannot be open twice, so the nodes are the thread's stack too. */
struct CB_CACHE_LINE cb_node {
    /* The first two cache lines are all that the fast path touches. */
    uint64_t end_word; /* of the mark that ends it, if fast_path.h may open and close it; else 0 */
    uint64_t self_ns;
    uint64_t began_ns; /* the open visit's start, on the thread's clock */
    uint32_t parent;
    uint16_t depth;  /* its level + 1; 0 for the root */
    uint8_t partial; /* it began before we were looking */
    uint8_t is_iteration;
    /* Programs repeat themselves: the next child is most likely what followed the last one. */
    uint32_t guess, last_child, successor;
    uint32_t buckets, recent_buckets[CB_BUCKET_SLOTS];
    union {
        struct { /* of the visits that were seen whole */
            uint64_t count, sum_ns, min_ns, max_ns, squares_low, squares_high;
        };
        struct cb_quantity quantity;
        struct cb_reading reading;
        struct cb_calls calls;
        uint64_t max_resident_pages;
        struct cb_like_calls like; /* with self_ns; long ones also with lag_ns and polled_ns */
        struct cb_start start;     /* of the root */
        struct cb_bursts bursts;   /* of the root's snapshot */
    };

    uint64_t name;
    uint32_t children, branches[4]; /* the children form a trie on their names' bits */
    uint8_t role;
    uint8_t without_series : 1, call_state : 2;
    uint8_t group, had_outer; /* slices.h */
    int64_t iteration;        /* the open visit's number */
    int64_t slowest_iteration;
    uint32_t series;
    uint32_t next; /* the thread's other nodes */
    uint32_t partial_count;
    uint16_t misplaced; /* 0, CB_END_SKIPPED, or the depth that it should have (placement.h) */
    uint16_t run;       /* how many regions of probes end here, with no mark between */

    uint32_t user_ticks, system_ticks;
    uint64_t blocked_ns, runqueue_ns, context_switches, page_faults;
    union {
        uint64_t outer_iteration;
        uint64_t lag_ns;
    };
    union {
        uint64_t attribute; /* of a slice: the name of its attribute, or of the loop's iterations */
        uint64_t polled_ns;
        uint64_t round;   /* of like calls: the bursts' at the last long one */
        uint64_t made_ns; /* of a path: the thread's clock at its first begin */
    };
    uint64_t uncertain_ns; /* self time below this may be all the traps' doing; see traps.h */
};

/* ---- Threads and processes ---- */

/* As in loader/model/profile.h. */
enum cb_loss_id {
    CB_LOST_BEFORE_ATTACH,
    CB_LOST_RING,
    CB_LOST_CORRUPT,
    CB_LOST_DEPTH,
    CB_LOST_UNACCOUNTED,
    CB_LOST_LAST_MARKS,
    CB_LOST_UNTIMED,
    CB_LOST_CLOCK,
    CB_LOST_NO_COUNTER,
    CB_LOST_PATHS,
    CB_LOST_HISTOGRAM,
    CB_LOST_KERNEL_EVENTS,
    CB_LOST_ATTRIBUTES,
    CB_LOST_GROUPS,
    CB_LOST_SERIES,
    CB_LOST_TRACE,
    CB_LOST_COUNTERS,
    CB_LOST_ORIGINS,
    CB_LOST_MPI_TRAFFIC,
    CB_LOST_CAUSES
};

enum cb_state {
    CB_FREE,
    CB_LIVE,
    CB_RETIRED
};
enum cb_sched_state {
    CB_UNSEEN,
    CB_ON_CPU,
    CB_PREEMPTED,
    CB_ASLEEP,
    CB_HELD /* by the recorder, which is probing its files */
};

#define CB_CHUNK 64 /* marks copied at a time */

struct CB_CACHE_LINE cb_thread {
    uint32_t state;
    uint32_t lock; /* an event that finds it taken has interrupted a drain, and stays out */
    uint32_t index, process;
    uint32_t root, top, nodes;
    uint32_t origin; /* the path of its creator's visits that have lasted through all its work */
    uint32_t
        overflow_depth;  /* not 0: there was no room for the frame at this depth, or any above */
    uint32_t tid;        /* in the loader's PID namespace, like every id here */
    uint64_t started_ns; /* the kernel's start_time, to tell a reused tid; 0 if not known */

    int64_t seen_held; /* room.h; 0 before its first trap */
    uint32_t seen_names_dropped;

    uint64_t record;     /* address of its cali_abi_thread; 0 before its first mark */
    uint64_t read;       /* how much of the ring has been folded */
    uint64_t unrecorded; /* the record's count of unrecorded marks, as last seen */
    uint64_t operand;
    uint64_t last_nested_stamp;
    uint8_t paused;        /* in a trap */
    uint8_t in_library;    /* at the last drain */
    uint8_t found_marks;   /* at the last drain */
    uint8_t in_handler;    /* of a signal that came there */
    uint8_t leaving;       /* drained for an exit or exec, after which its memory may be gone */
    uint8_t ring_borrowed; /* a vfork child is using its ring */
    uint8_t forked;        /* its first frames are its parent's */
    uint8_t past_stop;     /* a mark from after the recording has come, so all of it is folded */

    uint8_t in_tick;
    uint8_t traps_always;   /* so its ring holds no marks between traps */
    uint8_t context_unread; /* a page of its stack was not there */
    uint8_t between_marks;  /* no mark from before the recording can be under way */
    uint32_t own_tid;       /* as the record has it */
    uint64_t orphaned_ns;   /* orphans.h */

    /* audit.h */
    uint8_t audited, adopted_in_mark;
    uint32_t
        unfolded; /* marks that it sent before it was tracked, after the stop, or that are lost */
    uint32_t interrupted_marks;

    /* escapes.h */
    uint8_t has_misplaced;
    uint32_t unended, unended_from; /* a node whose open visit may have been left, and a level */
    uint64_t unended_visits;        /* the node's, at that time */
    uint64_t skew_ns, late_stamp, late_at;

    uint64_t last_ns;  /* time up to here has been accounted */
    uint64_t clock_ns; /* the sum of its nodes' self time */
    /* Pending time: parts of the time since last_ns in which the program was not running. */
    uint64_t pending_overhead_ns, pending_blocked_ns, pending_runqueue_ns;

    /* The scheduler's hook cannot wait for the lock, so it keeps totals, and a drain takes what
     * has been added to them. */
    uint32_t sched_state;
    uint32_t switch_hook_ns; /* what that hook took as the thread last left its CPU */
    uint64_t off_since_ns, preempted_ns, asleep_ns, held_ns;
    uint64_t taken_preempted_ns, taken_asleep_ns, taken_held_ns, taken_run_delay_ns;
    uint64_t seen_utime_ns, seen_stime_ns;

    uint32_t slice; /* of the top, for the values below; 0 if it has yet to be found */
    uint8_t groups_set, groups_of_process; /* a bit for each */
    uint8_t trace_broken;
    uint64_t group_values[CB_MAX_GROUPS], group_attributes[CB_MAX_GROUPS];
    uint64_t batches_sent;

    /* sample.h. Blocked time goes to the last wait whose stack was taken, unless one has come
     * since. */
    uint64_t samples_sent, wait_ns;
    uint32_t wait_slot, wait_unseen;

    uint32_t unplaced[CB_MAX_COUNTERS]; /* nodes; see counter_nodes.h */
    uint32_t call;                      /* the counter of the system call that is under way, or 0 */
    uint64_t call_since_ns, seen_resident_pages;

    /* traps.h */
    uint64_t pending_trap_ns, trap_debt_ns;
    uint64_t trap_site, trap_return, trap_over_ns; /* of the last probe */
    uint64_t fault_site, slowed_code, slowed_bytes;

    /* probes.h */
    uint64_t last_trap, last_cookie;
    uint64_t probe_marks, probe_overhead_ns; /* their part of the next line's */
    uint32_t hidden_pairs;                   /* open, but past a limit */
    uint32_t probes_unshown;                 /* the trace's context lacks them */

    uint64_t marks, mismatched_ends, overhead_ns;
    uint64_t event_overhead_ns; /* the part of kernel events that had no marks to fold */
    uint64_t lost[CB_LOST_CAUSES];
    char name[16];
    /* What a drain has copied from the record. Not on the BPF stack, whose 512 bytes are nearly
     * full. */
    struct cali_abi_head head;
    struct cali_abi_mark chunk[CB_CHUNK];
};

/* A thread that found no room (left_out.h). */
struct cb_left_out {
    uint64_t record, reported;
};

enum {
    CB_ASKED = 1,
    CB_BEING_ANSWERED,
    CB_ANSWERED
};

#define CB_RECENT_ORPHANS 16
#define CB_MISMATCH_SLOTS 8

struct cb_mismatch {
    uint64_t key, ended, open, count;
};

/* From one exec to the next. */
struct CB_CACHE_LINE cb_process {
    uint32_t state;
    uint32_t pid;
    uint64_t serial; /* never reused */
    uint64_t executable_inode;
    uint32_t exec_tid;    /* the thread that is calling exec, which may be about to change its id */
    uint32_t preexisting; /* it could mark before the recording began, so those marks are no loss */
    uint32_t adopted;
    uint32_t n_orphans, recent_orphans[CB_RECENT_ORPHANS]; /* threads; see orphans.h */
    uint32_t wants_selecting;                              /* 0, or CB_ASKED to CB_ANSWERED */
    uint32_t window_closed; /* its marks would go unrecorded from now until it is selected */
    uint32_t code_epoch;    /* goes up when an address may have come to mean other code */
    /* Names that the ring buffer had no room for; requests to read them, and those answered. */
    uint32_t names_dropped, names_asked, names_answered;
    uint32_t parent;        /* its pid */
    uint32_t pid_namespace; /* the in-process collector's: an inode, or 0 until all else is set */
    uint32_t fatal_signal;
    uint8_t member;        /* see cb_member */
    uint64_t first_record; /* of the first thread that marked */
    int64_t held[CB_POOLS];
    struct cb_mismatch mismatches[CB_MISMATCH_SLOTS];
    char program[64];
};

/* ---- The recording ---- */

enum cb_scope {
    CB_SCOPE_PIDS,
    CB_SCOPE_CGROUP,
    CB_SCOPE_ALL
};

#define CB_TID_FILTER_SIZE 16384
#define CB_MARKING_SIZE 256
#define CB_MAX_PIDS 4194304
#define CB_CLOCK_SHIFT 24

/* Several recordings can share the programs and tables (loader/recorder.h). Each is a member, with
 * a number that is never used again, and that a fork inherits. An ordinary recording is member 0.
 */
#define CB_MEMBERS 256

struct cb_member {
    uint64_t start_ns;
    uint32_t stopped;      /* its processes are out of scope */
    uint32_t launcher_pid; /* its command's process, which has yet to call exec */
    uint64_t lost_threads, lost_thread_marks, lost_globals, lost_unseen_marks; /* see CB_LOST */
    uint64_t lost_samples;
};

/* Of those four losses, the control has the totals, which are member 0's if it is alone. */
#define CB_LOST(control, member, what) ((member) ? (control).members[member].what : (control).what)
#define CB_ADD_LOST(control, member, what, count)                                                  \
    (__sync_fetch_and_add(&(control).what, count),                                                 \
     __sync_fetch_and_add(&(control).members[member].what, count))

struct cb_control {
    /* Time is the cycle counter since counter_base, in nanoseconds. */
    uint64_t counter_base;
    uint64_t ns_per_tick;    /* << CB_CLOCK_SHIFT; 0 if the counter is no use and traps are timed */
    int64_t ktime_offset_ns; /* from the kernel's clock to ours; the loader keeps it up to date */
    uint64_t mark_cost_ns;   /* what lies between two stamps with nothing in between */
    uint64_t start_ns, stop_ns;
    uint64_t start_ktime_ns;
    uint32_t on;

    uint32_t scope;
    uint32_t follow_children;
    uint32_t direct; /* every mark traps */
    uint32_t
        tracks_all_threads; /* threads with no marks are taken in; set once those with marks are */
    uint32_t own_pid;       /* the loader's */
    uint32_t has_run_delay;
    uint32_t exit_tracepoint_is_early;
    uint32_t pid_level; /* the loader's PID namespace */
    uint64_t pid_namespace;
    uint64_t no_counter_flag; /* TIF_NOTSC, if the processor has it */
    uint64_t asker_flags;     /* the thread flags of the last to run ask_kernel */
    uint64_t cgroup_id;
    uint64_t group_hashes[CB_MAX_GROUPS];

    struct cb_pool pools[CB_POOLS];
    /* room.h */
    uint32_t marking_threads, max_reserved_threads;
    uint32_t wants_room, wants_names, ran_dry;
    uint64_t loader_progress;
    uint64_t stalled_progress; /* one more than that was when a thread gave up waiting */

    uint64_t serial;
    uint64_t retirements; /* goes up when a thread or process retires */
    uint64_t requests;    /* and this when a process asks to be selected */
    uint64_t unfollowed_forks;
    uint64_t lost_threads, lost_thread_marks, lost_globals, lost_unseen_marks;
    int64_t orphans;
    /* So that a file which a process mapped before we had probed it is not taken for a loss. */
    struct cb_marking {
        uint64_t pid, until_ktime_ns;
    } marking[CB_MARKING_SIZE];
    /* By tid: the tid plus the record of threads whose earlier marks the kernel has lately counted,
     * so that the loader does not count them again if it comes upon one that has since exited. */
    uint64_t adopted[CB_MARKING_SIZE];
    struct cb_member members[CB_MEMBERS];

    /* How many recorded threads have a tid with these low bits. Every context switch on the
     * machine looks here, and nearly all look no further. */
    uint32_t CB_CACHE_LINE tid_filter[CB_TID_FILTER_SIZE];

    /* A bit for each pid in scope. It stays set after the exit, until a fork uses the pid again,
     * so that the loader can place the mappings of a process that is already gone. */
    uint64_t followed[CB_MAX_PIDS / 64];
};

/* How many elements a pool should have at hand. */
static inline __attribute__((always_inline)) int64_t cb_pool_need(const struct cb_control *control,
                                                                  const struct cb_pool *pool)
{
    const uint32_t threads = control->marking_threads, most = control->max_reserved_threads;
    return pool->reserve + (int64_t)pool->reserve_per_thread * (threads < most ? threads : most);
}

/* ---- The ring buffer to the loader ---- */

enum cb_event_type {
    CB_EVENT_NAME,
    CB_EVENT_COMMAND,
    CB_EVENT_WAKE_UP,
    CB_EVENT_GLOBAL,
    CB_EVENT_TRACE,
    CB_EVENT_NO_COUNTER,
    CB_EVENT_NAME_TEXT, /* these four are in probe_sites.h */
    CB_EVENT_NAME_NUMBER,
    CB_EVENT_FORK,
    CB_EVENT_BYSTANDER
};

struct cb_event {
    uint16_t type;
    uint16_t length; /* of what follows: a command line, or a cali_abi_name and its text */
    uint32_t process;
    uint64_t serial;  /* the process's; 0 in a batch, whose thread stays until it has been read */
    uint64_t address; /* of the name or attribute; in a batch, the thread's index */
};

struct cb_global {
    struct cb_event header;
    uint64_t ns, value;
};

/* no_counter.h. The address is the thread's record; its process need not be one of ours. */
struct cb_no_counter {
    struct cb_event header;
    uint64_t tid, executable_inode;
};

/* A mark for the trace. CALI_ABI_OP_NONE: forget the context, which is about to be shown. */
struct cb_traced {
    uint64_t ns; /* 0 if it is only context */
    uint64_t clock_ns, word, operand;
};

#define CB_BATCH 32

struct cb_batch { /* sent without the marks that are not used */
    struct cb_event header;
    uint32_t count, records;
    struct cb_traced marks[CB_BATCH];
};

#define CB_TEXT_BYTES (4 << 20) /* of the ring buffer; a trace never takes this much from names */

#define CB_ANNOUNCED_SIZE 65536
