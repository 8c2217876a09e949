/*
 * What an annotated program keeps in its memory for a profiler to read. Applications use
 * <caliper/cali.h>, not this.
 *
 * Programs carry this layout compiled in, so it and usdt/state.h only grow, into room that earlier
 * builds leave zero, and a feature bit (below) says what a program has. A loader reads one
 * CALI_ABI_VERSION, and refuses any other.
 *
 * Addresses are integers because the readers live in other address spaces. They trust none of it.
 */
#ifndef CALI_BPF_ABI_H
#define CALI_BPF_ABI_H

#include <stdint.h>

#define CALI_ABI_VERSION 1
#define CALI_ABI_MAGIC 0x6670622d696c6163ULL /* "cali-bpf" */

/* An allocated ELF note of this owner and type holds a cali_abi_note. */
#define CALI_ABI_NOTE_OWNER "cali-bpf"
#define CALI_ABI_NOTE_TYPE 1

struct cali_abi_note {
    uint32_t version;       /* first in every version */
    int32_t process_offset; /* from this field to the module's cali_abi_process */
};

/* ---- Names: equal kind and text is one record, which never moves or goes away ---- */

#define CALI_ABI_MAX_NAME 4096 /* bytes; a longer text is cut, and ends in a hash of the whole */

enum cali_abi_kind {
    CALI_ABI_REGION,
    CALI_ABI_PHASE,
    CALI_ABI_COMM_REGION,
    CALI_ABI_LOOP,
    CALI_ABI_ITERATION, /* the text is the loop's */
    CALI_ABI_TOO_DEEP,
    CALI_ABI_TOO_MANY_NAMES,
    CALI_ABI_NESTED,    /* a value of a nested attribute, as text */
    CALI_ABI_ATTRIBUTE, /* not for frames, nor is the next */
    CALI_ABI_STRING,
    CALI_ABI_KINDS
};

struct cali_abi_name {  /* the text follows, with a NUL */
    uint64_t hash;      /* usdt/hash.h */
    uint64_t attribute; /* of CALI_ABI_NESTED: the attribute; of that: 0, or usdt/metadata.h */
    uint32_t muted;     /* the marks are skipped while this equals the process's mute_token */
    uint16_t kind;
    uint16_t length;
    uint32_t properties; /* of CALI_ABI_ATTRIBUTE, as in <caliper/common/cali_types.h> */
    uint16_t type;
    uint16_t id;
};

/* ---- Marks ---- */

enum cali_abi_op {
    CALI_ABI_OP_NONE,
    CALI_ABI_OP_BEGIN,    /* the frame at `level` is now `name` */
    CALI_ABI_OP_END,      /* the frame at `level` has ended, and any above it */
    CALI_ABI_OP_VALUE,    /* in place of a stamp, the operand of the next mark */
    CALI_ABI_OP_MISMATCH, /* an end of `name` came while the operand (or 0) was innermost */
    CALI_ABI_OP_LOST,     /* a mark, of `name` if any, past the limit of the kind in `level` */
    CALI_ABI_OP_PAUSE,    /* the time from here to the next resume is the profiler's */
    CALI_ABI_OP_RESUME,
    /* Of the attribute `name`. The operand is its innermost value after the op. */
    CALI_ABI_OP_PUSH,
    CALI_ABI_OP_SET,
    CALI_ABI_OP_POP,
    CALI_ABI_OP_TRIGGER,  /* a value for the next snapshot; with a count of 1, only to be summed */
    CALI_ABI_OP_SNAPSHOT, /* no attribute */
    CALI_ABI_OP_FORGET,   /* another thread has changed the process's values, which follow */
    CALI_ABI_OP_SHOW,
    /* `name` is a cali_abi_escape. Or it is a name, whose frame comes back at `level` with its
     * fiber; the operand is then the stamp of its begin, or 0 if that is not known. */
    CALI_ABI_OP_ESCAPE
};

enum cali_abi_escape {
    CALI_ABI_PARKED,  /* the frames from `level` up belong to a fiber that is not running */
    CALI_ABI_STRAYED, /* the same, and their stack is another than that of the frame below. The
                         operand is the level at which they should have begun */
    CALI_ABI_SKIPPED, /* the ends of the frames from `level` up to the operand were skipped */
    CALI_ABI_UNENDED, /* the same, unless the frame at the operand's level does end */
    /* The last frame to begin above that at `level` was not deeper in the program's stack. The
     * operand is CALI_ABI_OUTLIVED_LEVELS() with the flags below. */
    CALI_ABI_OUTLIVED,
    CALI_ABI_ESCAPES = 16
};

/* The lowest level that is at least as deep as that frame, and the lowest that counts as left. */
#define CALI_ABI_OUTLIVED_LEVELS(as_deep, left) ((as_deep) << 16 | (left))
#define CALI_ABI_BY_CALLER 4096U  /* it was less deep */
#define CALI_ABI_IS_ENDING 8192U  /* an outer end is about to end them; else the process ends */
#define CALI_ABI_BY_CALLEE 16384U /* it was deeper after all, so only the paths can tell */

/*
 * CALI_ABI_SKIPPED at this level, which no frame has, says whose regions the thread works for from
 * now on. A reader that does not know that comes to no harm. The operand is 0 for nobody's, one of
 * the next two, or a CALI_ABI_STRING with the flags below added. Its text is the addresses of those
 * regions' names, outermost first.
 */
#define CALI_ABI_WORKS_FOR 4095U
#define CALI_ABI_UNKNOWN_TASK 1U     /* no change; but it has made a task that will not say */
#define CALI_ABI_UNKNOWN_ORIGIN 2U   /* they are past a limit */
#define CALI_ABI_IN_TEAM 1U          /* as a worker of an OpenMP team */
#define CALI_ABI_IN_PROCESS_SCOPE 2U /* they count as its own */
#define CALI_ABI_ORIGIN_FLAGS 3U

/* The other ops are asides, which the program did not ask for. */
#define CALI_ABI_IS_MARK(op) (0x1f26U >> (op)&1)

#define CALI_ABI_IS_ITERATION 2048U /* beside the level of a begin */
#define CALI_ABI_IS_END 2048U       /* beside the kind of a mark that is too deep */

/* `word` is name << 16 | level << 4 | op. Linux maps nothing above 48 bits unless asked to. */
struct cali_abi_mark {
    uint64_t stamp; /* the cycle counter */
    uint64_t word;
};

#define CALI_ABI_WORD(op, level, name) ((uint64_t)(name) << 16 | (uint64_t)(level) << 4 | (op))
#define CALI_ABI_WORD_OP(word) ((uint32_t)(word)&15U)
#define CALI_ABI_WORD_LEVEL(word) ((uint32_t)(word) >> 4 & 4095U)
#define CALI_ABI_WORD_NAME(word) ((word) >> 16)

/* ---- MPI calls ---- */

/* A CALI_ABI_OP_VALUE with one of these in its level is no operand. It tells of the call that is on
 * top of the stack, just before its end. A reader that takes it for an operand comes to no harm. */
#define CALI_ABI_CALL_FORM 3072U /* mask */
/* The name is a CALI_ABI_CALL_CLASS. The stamp has the bytes sent, and above them those received;
 * the rest of the level has the messages likewise. */
#define CALI_ABI_CALL 1024U
/* The same, but the stamp is one more amount: the cali_abi_traffic in the rest of the level. */
#define CALI_ABI_CALL_AMOUNT 2048U
/* A burst of work ended with this call's begin. The name is the call's site, and above that a level
 * from 0 to 3 for how long the call took beside the burst. With CALI_ABI_LONG_CALL it says instead
 * that the call was long, and above the site what has come since the last burst or long call. */
#define CALI_ABI_CALL_BURST 3072U
#define CALI_ABI_LONG_CALL 1U
/* Or that the call ends a loop of polls. The stamp is the ticks for which that waited; with a name
 * of 1, its sleeps are still to be added. */
#define CALI_ABI_POLLED 2U
#define CALI_ABI_SINCE_SEND 1U
#define CALI_ABI_SINCE_COLLECTIVE 2U

/* As the name of a CALI_ABI_OP_LOST of CALI_ABI_ATTRIBUTE: some of a call's traffic is not known.
 */
#define CALI_ABI_LOST_TRAFFIC 1U

#define CALI_ABI_MESSAGE_BITS 5
#define CALI_ABI_SITE_BITS 16 /* a hash: the low 7 of the function, and the rest of its caller */

enum cali_abi_traffic {
    CALI_ABI_BYTES_SENT,
    CALI_ABI_BYTES_RECEIVED,
    CALI_ABI_MESSAGES_SENT,
    CALI_ABI_MESSAGES_RECEIVED,
    CALI_ABI_TRAFFICS
};

enum cali_abi_call_kind {
    CALI_ABI_LOCAL,          /* never waits for another rank */
    CALI_ABI_POINT_TO_POINT, /* may wait for a peer */
    CALI_ABI_COLLECTIVE,     /* may wait for a group */
    CALI_ABI_FRUITLESS       /* a poll that found nothing */
};

/* `size` is a step on a scale of bytes (CALI_ABI_STEP). `who` is a collective's number of ranks;
 * else 0, or one more than the peer's rank in MPI_COMM_WORLD. */
#define CALI_ABI_CALL_CLASS(kind, size, who)                                                       \
    ((uint64_t)(uint32_t)(who) << 16 | (uint64_t)(size) << 2 | (kind))
#define CALI_ABI_CLASS_KIND(class) ((uint32_t)(class) & 3)
#define CALI_ABI_CLASS_SIZE(class) ((uint32_t)(class) >> 2 & 255)
#define CALI_ABI_CLASS_WHO(class) ((uint32_t)((class) >> 16))

/* A logarithmic scale with 2^bits steps to a doubling. `log` is that of `value`, rounded down. */
#define CALI_ABI_STEP(value, log, bits)                                                            \
    (((log) << (bits)) + ((value) << (bits) >> (log)) - (1U << (bits)))
#define CALI_ABI_SIZE_STEP_BITS 2 /* of the bytes + 1 */

/* ---- The values of attributes that are not nested ---- */

#define CALI_ABI_MAX_VALUES 127

/* What an attribute's op has in place of a level. */
#define CALI_ABI_VALUE_COUNT 127U /* mask: how many values the attribute has after the op */
#define CALI_ABI_VALUE_FORM 384U  /* mask: one of the next four */
#define CALI_ABI_VALUE_UNSIGNED 0U
#define CALI_ABI_VALUE_SIGNED 128U
#define CALI_ABI_VALUE_DOUBLE 256U
#define CALI_ABI_VALUE_STRING 384U /* the address of a name */
#define CALI_ABI_VALUE_AGGREGATABLE 512U
#define CALI_ABI_VALUE_GLOBAL 1024U
#define CALI_ABI_VALUE_OF_PROCESS 2048U

/* The operand of a CALI_ABI_OP_SHOW with no values: the end, if any, and the begin of that nested
 * attribute which follow are one set. */
#define CALI_ABI_WILL_SET 1U

/* Oldest first. Each entry is a CALI_ABI_OP_SHOW, with its value in place of the stamp. */
struct cali_abi_values {
    uint32_t count;
    uint32_t version; /* odd while it is being changed */
    struct cali_abi_mark entries[CALI_ABI_MAX_VALUES];
};

/* ---- The process ---- */

/*
 * The semaphores, by index. The kernel counts one up for each probe placed that names it, and down
 * again when the probe goes, however its owner ends. The first four are tested as one word.
 */
#define CALI_ABI_PRESENT 0  /* cali:drain: a recorder knows this file, for some process */
#define CALI_ABI_SELECTED 1 /* cali:select: the number of recorders of this process */
#define CALI_ABI_BEGIN 2    /* cali:begin, for other tracers */
#define CALI_ABI_END 3      /* cali:end */
#define CALI_ABI_DIRECT 4   /* cali:direct: trap at every mark */
#define CALI_ABI_MUTING 5   /* cali:mute: a recorder has set mute_token */
#define CALI_ABI_SEMAPHORES 8

/* cali:select is this many nops in a row. Each recorder takes its own, so that one leaving does
 * not take the probe away from the forked children of another's target. */
#define CALI_ABI_SELECT_SITES 256

#define CALI_ABI_NO_TOKEN 2 /* mute_token at first, which no name has: a recorder's is odd */

/*
 * cali_abi_process.flags. Features are set in the file, so that a loader knows them before it
 * places a probe. A reader may ignore those of the lower half. One of the upper half changes what
 * the marks mean, so a reader that does not know it must refuse the program. A copy of the library
 * uses a feature only if the copy whose state it shares has it too.
 */
#define CALI_ABI_FEATURE_DEFERS 1U /* this copy of the library joins any that started earlier */
#define CALI_ABI_EMULATED 2U       /* set at run time: a copy of its code runs, and hits no probe */
#define CALI_ABI_PROCESS_SCOPE 4U  /* likewise: all threads share the first one's regions */
#define CALI_ABI_FEATURES CALI_ABI_FEATURE_DEFERS /* all that this header describes */
#define CALI_ABI_REQUIRED_FEATURES 0xffff0000U
#define CALI_ABI_UNKNOWN_FEATURES(flags)                                                           \
    ((flags) & ~(CALI_ABI_FEATURES | CALI_ABI_EMULATED | CALI_ABI_PROCESS_SCOPE))

/* Such a process maps a memory file of this name as code, for a recorder to notice. */
#define CALI_ABI_EMULATED_FILE "cali-bpf-emulated"

/* cali:drain has a page to itself, which the program may map again (usdt/traps.c). So many bytes
 * after it come spare sites of cali:select, for a program that has no other page of the file. */
#define CALI_ABI_SPARE_SELECT 16

struct cali_abi_process {
    uint16_t semaphores[CALI_ABI_SEMAPHORES];
    uint64_t magic;
    uint64_t threads;    /* the first cali_abi_thread; those of ended threads stay listed */
    uint32_t mute_token; /* with a name's `muted`, all that a recorder ever writes */
    uint32_t flags;
    struct cali_abi_values values;
};

/* ---- Threads ---- */

#define CALI_ABI_MAX_DEPTH 1024 /* past it, one frame stands for many (usdt/ends.c) */
#define CALI_ABI_MAX_LEVEL 1055 /* of a mark. The stack shows none above CALI_ABI_MAX_DEPTH */
#define CALI_ABI_RING_SIZE 4096 /* marks; the thread traps when it has written half */

/* cali_abi_head.position: the depth, and above it the number of marks made with nobody listening.
 * One store moves both, so a recorder can tell exactly how many it missed. */
#define CALI_ABI_DEPTH_BITS 24
#define CALI_ABI_UNRECORDED (1ULL << CALI_ABI_DEPTH_BITS)
#define CALI_ABI_DEPTH_MASK (CALI_ABI_UNRECORDED - 1)

struct cali_abi_head {
    uint64_t position;
    uint64_t semaphores; /* address of the word to test, and so of the cali_abi_process */
    uint64_t mask;       /* the part of that word that this thread tests */
    uint64_t written;    /* marks put in the ring, ever */
    uint64_t self;       /* this record's address */
    uint64_t next;
    uint32_t tid;  /* in the thread's own PID namespace */
    uint32_t busy; /* the thread is inside the library */
};

struct cali_abi_frame {
    uint64_t name;
    /* Its number; for CALI_ABI_NESTED, the value; else the stack pointer at a recorded begin. */
    int64_t iteration;
};

/* A recorder checks its count against the thread's own, which is written - asides + trapped, modulo
 * 2^32. */
struct cali_abi_counts {
    uint32_t asides;  /* entries of the ring that are no marks, or are an earlier thread's */
    uint32_t trapped; /* marks that came by the trap's arguments */
    uint64_t unseen;  /* marks of the record's earlier threads that never trapped */
};

/* Flags in `unseen`, of the present thread. */
#define CALI_ABI_HAS_TRAPPED (1ULL << 63)
#define CALI_ABI_KEEPS_COUNTS (1ULL << 62) /* every copy of the library that it has used does */
#define CALI_ABI_HAS_LATE_ENDS (1ULL << 61)
#define CALI_ABI_UNSEEN_MASK (CALI_ABI_HAS_LATE_ENDS - 1)

struct cali_abi_thread {
    struct cali_abi_head head;
    /* A robust mutex that the thread holds for life. When it ends, the kernel sets
     * FUTEX_OWNER_DIED in one of the first two 32-bit words, whichever the C library uses. */
    uint64_t owner[6];
    struct cali_abi_counts counts;
    struct cali_abi_frame stack[CALI_ABI_MAX_DEPTH + 1];
    struct cali_abi_mark ring[CALI_ABI_RING_SIZE];
    struct cali_abi_values values;
};

/* After the record, with CALI_ABI_HAS_LATE_ENDS: so many marks, each in the slot of its level
 * modulo that. They are ends that other threads made of its frames, and that it has yet to send. */
#define CALI_ABI_LATE_ENDS 16

/*
 * The arguments of cali:drain are (thread, flags, stamp, word, operand). The last three are zero,
 * unless a signal handler interrupted a mark: its own marks go there, to follow the ring's.
 */
#define CALI_ABI_WANTS_SELECTING 1U /* flag: its start-up window is running out */
#define CALI_ABI_FIRST_TRAP 2U      /* flag: the first after unrecorded marks; it starts a pause */
#define CALI_ABI_OPENS_WINDOW 4U    /* flag: the first of that window (usdt/process.c) */
#define CALI_ABI_NOT_SELECTED 8U    /* flag: a new thread is about to mark with nobody listening */
#define CALI_ABI_TRAPS_ALWAYS 16U   /* flag: the process is ending, and each later mark will trap */
#define CALI_ABI_FOR_ENDED 32U      /* flag: `stamp` is the record of a thread that has ended */
#define CALI_ABI_CLOSES_WINDOW 64U  /* flag: the thread's last in the start-up window */
/* With a handler's mark: the ticks since its last one's trap was over, or 0, shifted by this. */
#define CALI_ABI_SINCE_TRAP_SHIFT 8

/* Names the abstract socket of a `cali-bpf run` that started this process. The name ends in
 * a hyphen and the value that CALI_ABI_FILTERS_FIELD has in the recorder's /proc/PID/status. */
#define CALI_ABI_FILTERS_FIELD "Seccomp_filters"
#define CALI_ABI_RECORDER_VARIABLE "CALI_BPF_RECORDER"

/* A system call whose sixth argument is the stack pointer plus this is the profiler's own. A signal
 * handler inherits the register, but not the stack pointer. */
#define CALI_ABI_OWN_CALL 0x63616c692d627066ULL

#endif
