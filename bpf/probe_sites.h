/* --func and --usdt: what the loader tells the kernel about each probed instruction. */
#pragma once

#include "bpf/shared.h"

/* A probe's cookie is its site's key, and above that an epoch. That is odd for a probe that is
 * placed for everyone, and goes up before and after each such placing. */
#define CB_SITE_OFFSET_BITS 36
#define CB_MAX_PROBED_FILES 16384
#define CB_EPOCH_SHIFT 50
#define CB_MAX_EPOCH 16382
#define CB_FOR_EVERYONE (1ULL << CB_EPOCH_SHIFT)
#define CB_SITE_KEY(file, offset) ((uint64_t)(file) << CB_SITE_OFFSET_BITS | (offset))
#define CB_MAX_ACTIONS 128 /* of one site */
#define CB_ACTION_KEY(site, index) ((site) | (uint64_t)(index) << 56)
#define CB_MAX_SITES 262144

#define CB_NO_REGISTER (-1)

/* base + index * scale + displacement, or what memory holds there. */
struct cb_operand {
    int64_t displacement;
    int16_t base, index; /* offsets in the saved registers */
    uint8_t scale, in_memory;
    uint8_t size, is_signed; /* a size of 0: there is no operand */
};

enum cb_site_flag {
    CB_SITE_LANDING = 1 << 0, /* frames below the stack pointer have ended */
    CB_SITE_ENTRY = 1 << 1,
    CB_SITE_RETURN = 1 << 2,
    CB_SITE_ESCAPE = 1 << 3,     /* a tail call to code whose returns are not probed */
    CB_SITE_LOOP_HEAD = 1 << 4,  /* the function jumps back to its entry */
    CB_SITE_TAIL_CALLS = 1 << 5, /* it may leave by a jump */
    CB_SITE_STEPPED = 1 << 6,    /* the kernel needs a second trap to run the instruction */
};

struct cb_site {
    uint32_t flags, actions;
    uint64_t name; /* of an entry */
    /* Of an escape. The jump stays in its function if it goes at most this far back or on. */
    struct cb_operand target;
    uint32_t back, on;
    uint64_t cut_short; /* calls that had to be ended here */
    /* Code that runs slower while this probe is enabled, and how far from it that starts. */
    int64_t slowed_distance;
    uint64_t slowed_bytes;
};

#define CB_NAME_PARTS 3
#define CB_MAX_PART 1024 /* bytes of an argument's text that are shown */

enum cb_action_op {
    CB_ACTION_BEGIN,
    CB_ACTION_END,
    CB_ACTION_END_ALL
};

struct cb_action {
    uint32_t op, pair;
    uint64_t name; /* with parts, where their hash starts */
    struct cb_operand match, parts[CB_NAME_PARTS];
};

/* The names of the rows that take what is past a limit. CB_NAME_OF_PAIR may be added. */
#define CB_PROBE_TOO_DEEP (CB_NAME_OF_PROBE | 1)
#define CB_PROBE_NO_ROOM (CB_NAME_OF_PROBE | 2)

/* The address of CB_EVENT_FORK is the child's pid, and that of CB_EVENT_BYSTANDER a file. The first
 * has the parent's pid in place of a process, and adds CB_SHARES_MEMORY after a vfork.
 * CB_EVENT_NAME_TEXT and CB_EVENT_NAME_NUMBER have this in place of a process. */
#define CB_SHARES_MEMORY (1ULL << 32)
#define CB_PART_ID(pair, part) ((pair)*CB_NAME_PARTS + (part))

struct cb_name_number {
    struct cb_event header; /* its length is 1 if the value is signed */
    uint64_t value;
};
