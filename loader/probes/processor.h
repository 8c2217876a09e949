/* All that probing needs to know of the processor. x86_64.c or aarch64.c has the functions. */
#pragma once

#include "bpf/probe_sites.h"

#include <glib.h>

#if defined(__x86_64__)
#define CB_PUSHED_BY_CALL 8
#define CB_CALL_SIZE 5 /* of a direct one */
#define CB_CODE_ALIGNMENT 1
#else
#define CB_PUSHED_BY_CALL 0
#define CB_CALL_SIZE 4
#define CB_CODE_ALIGNMENT 4
#endif

typedef enum {
    CB_FLOW_ON,
    CB_FLOW_CALL, /* a direct one */
    CB_FLOW_RETURN,
    CB_FLOW_JUMP,
    CB_FLOW_BRANCH,   /* a jump that may not be taken */
    CB_FLOW_TABLE,    /* a switch's */
    CB_FLOW_COMPUTED, /* any other jump through a register or memory */
} CbFlow;

typedef enum {
    CB_PROBE_EMULATED,
    CB_PROBE_STEPPED,
    CB_PROBE_NEXT,  /* some kernel would refuse it or get it wrong; the next sees the same stack */
    CB_PROBE_NEVER, /* the same, with no such way out */
} CbProbing;

typedef struct {
    uint64_t address;
    uint64_t target;            /* of a call, jump or branch */
    struct cb_operand computed; /* relative to this instruction, if to any */
    uint8_t size;
    uint8_t prefix; /* bytes that code may jump over, into the middle of it */
    CbFlow flow;
    CbProbing probing;
} CbInstruction;

/* Appends to an array of CbInstruction. FALSE if some of the bytes are none. */
gboolean cb_decode(const uint8_t *code, size_t size, uint64_t address, GArray *instructions);

/* Where the CB_CALL_SIZE bytes would lead if they were a direct call; else 0. */
uint64_t cb_call_target(const uint8_t *code, uint64_t address);

/* The offset of the program counter in the saved registers. */
int16_t cb_program_counter(void);

/* A function's argument at its entry; FALSE if it is not in a register. */
gboolean cb_function_argument(int index, struct cb_operand *operand);

/* An operand as the assembler takes it. Its size is that of its register, or else of a word. With
 * *symbol set, which the caller frees, the operand lacks that symbol's distance from the probe. */
gboolean cb_parse_operand(const char *text, struct cb_operand *operand, char **symbol);

/* A function of two instructions, for timing probes: an emulated and a stepped one. */
void cb_probe_dummy(void);
extern const char cb_probe_dummy_emulated[], cb_probe_dummy_stepped[];
