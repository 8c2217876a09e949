/*
 * What the kernel programs and the loader share about samples.
 *
 * A stack is sent the first time that it is seen, and is given a slot in which the kernel counts
 * its repeats. Only the thread that owns a slot changes it, until the loader frees it once that
 * thread has retired. A stack that finds no slot is sent each time, so a full table loses nothing.
 */
#pragma once

#include <stdint.h>

/* ---- The processor: registers as the kernel saves them, and as DWARF numbers them ---- */

#if defined(__x86_64__)
#define CB_REGISTERS 21
#define CB_REGISTER_PC 16
#define CB_REGISTER_SP 19
#define CB_REGISTER_FP 4
#define CB_REGISTER_ARG1 14
#define CB_REGISTER_ARG2 13
#define CB_REGISTER_ARG6 8
#define CB_REGISTER_LINK CB_REGISTER_PC /* there is none */
#define CB_REGISTER_SYSCALL 15          /* its number, or -1 outside one */
#define CB_BREAKPOINT_TYPE uint8_t
#define CB_BREAKPOINT 0xcc
#define CB_DWARF_REGISTERS 17
#define CB_DWARF_SP 7
#define CB_REGISTER_OF_DWARF(number)                                                               \
    ((const uint8_t[]){10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}[number])
#define CB_CODE_ADDRESS_MASK ((1ULL << 56) - 1)
#define CB_CODE_IS_SIGNED 0
#define CB_THREAD_POINTER_FIELDS unsigned long fsbase
#define CB_THREAD_POINTER(task) ((task)->thread.fsbase)
#elif defined(__aarch64__)
#define CB_REGISTERS 34
#define CB_REGISTER_PC 32
#define CB_REGISTER_SP 31
#define CB_REGISTER_FP 29
#define CB_REGISTER_ARG1 0
#define CB_REGISTER_ARG2 1
#define CB_REGISTER_ARG6 5
#define CB_REGISTER_LINK 30
#define CB_REGISTER_SYSCALL 35
#define CB_BREAKPOINT_TYPE uint32_t
#define CB_BREAKPOINT 0xd42000a0
#define CB_DWARF_REGISTERS 32
#define CB_DWARF_SP 31
#define CB_REGISTER_OF_DWARF(number) (number)
#define CB_CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#define CB_CODE_IS_SIGNED 1 /* pointer authentication uses the bits above */
#define CB_THREAD_POINTER_FIELDS                                                                   \
    struct {                                                                                       \
        unsigned long tp_value;                                                                    \
    } uw
#define CB_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#endif

/* ---- Samples ---- */

#define CB_SAMPLE_SLOTS 65536
#define CB_SLOTS_PER_THREAD 1024

struct cb_sample_slot {
    uint64_t thread;
    uint64_t key;
    uint64_t count, weight; /* since the stack was sent */
};

#define CB_KERNEL_FRAMES 127
#define CB_FRAME_RECORDS 256
#define CB_SHORT_COPY_BYTES 512
#define CB_LONG_COPY_BYTES 65536
#define CB_SAMPLE_WORDS                                                                            \
    (CB_KERNEL_FRAMES + (CB_LONG_COPY_BYTES + CB_SHORT_COPY_BYTES) / 8 + 2 * CB_FRAME_RECORDS)

/*
 * Followed by words: the kernel's return addresses; the head, a copy from the stack pointer on;
 * the frame records, each a saved frame pointer and a return address; and the tail, a copy of what
 * follows the last record. The records may be no such thing. They are only pieces of memory to the
 * loader, which unwinds by call frame information.
 */
struct cb_sample {
    uint64_t ktime_ns, key, weight;
    uint64_t evicted_count, evicted_weight; /* of the stack that had the slot before */
    uint64_t last_wait_ns;                  /* of the thread's last wait, if that had no slot */
    uint32_t thread, node;
    uint32_t slot; /* 0 for none */
    uint32_t off_cpu;
    uint32_t kernel_words, head_words, record_words, tail_words;
    uint64_t first_record;
    uint64_t registers[CB_REGISTERS]; /* of user mode; the PC is 0 if it has none */
};
