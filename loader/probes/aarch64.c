#include "loader/probes/processor.h"

#include <string.h>

#define SAVED(number) ((int16_t)((number) * sizeof(uint64_t)))
#define STACK_POINTER 31
#define PROGRAM_COUNTER 32
#define ARGUMENT_REGISTERS 8
#define STUB_SIZE 16
#define NOP 0xd503201f

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl cb_probe_dummy, cb_probe_dummy_emulated, cb_probe_dummy_stepped\n"
        ".hidden cb_probe_dummy, cb_probe_dummy_emulated, cb_probe_dummy_stepped\n"
        "cb_probe_dummy:\n"
        "cb_probe_dummy_stepped: mov x9, x9\n"
        "cb_probe_dummy_emulated: ret\n"
        ".popsection");

int16_t cb_program_counter(void)
{
    return SAVED(PROGRAM_COUNTER);
}

/* ---- Instructions ---- */

/* The address that a field of so many bits, from bit `low`, leads to. */
static uint64_t target_of(uint32_t word, uint64_t address, int low, int bits)
{
    return address + (uint64_t)((int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits)) * 4;
}

static void describe(uint32_t word, CbInstruction *instruction)
{
    const uint64_t address = instruction->address;
    instruction->probing = CB_PROBE_EMULATED;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction->flow = word >> 31 ? CB_FLOW_CALL : CB_FLOW_JUMP;
        instruction->target = target_of(word, address, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        instruction->flow = CB_FLOW_BRANCH; /* b.cond, cbz, cbnz */
        instruction->target = target_of(word, address, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        instruction->flow = CB_FLOW_BRANCH;
        instruction->target = target_of(word, address, 5, 14);
    } else if ((word & 0xfffffc1f) == 0xd65f0000) {
        instruction->flow = CB_FLOW_RETURN;
    } else if ((word & 0xfffffc1f) == 0xd61f0000) { /* br */
        instruction->flow = CB_FLOW_COMPUTED;
        instruction->computed =
            (struct cb_operand){0, SAVED(word >> 5 & 31), CB_NO_REGISTER, .size = sizeof(uint64_t)};
    } else if ((word & 0xfe1ff800) == 0xd61f0800) { /* the same with authentication */
        instruction->flow = word & 1U << 21 ? CB_FLOW_ON : CB_FLOW_RETURN;
        instruction->probing = CB_PROBE_NEVER;
    } else if ((word & 0x3f000000) == 0x08000000) { /* exclusive loads and stores */
        instruction->probing = CB_PROBE_NEVER;
    } else if ((word & 0xfe000000) == 0xd4000000 && word != NOP) { /* hints, system instructions */
        instruction->probing = CB_PROBE_NEXT;
    } else {
        instruction->probing = CB_PROBE_STEPPED;
    }
}

/* A PLT stub is adrp x16; ldr x17, [x16, #n]; add x16; br x17. Gives its jump the slot in the GOT,
 * which unlike the register can be read before the stub has run. */
static void describe_stub(const uint8_t *code, CbInstruction *jump)
{
    uint32_t words[STUB_SIZE / sizeof(uint32_t)];
    memcpy(words, code, sizeof words);
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211 ||
        (words[2] & 0xffc003ff) != 0x91000210 || words[3] != 0xd61f0220)
        return;
    const uint64_t first = jump->address + jump->size - STUB_SIZE;
    const uint64_t page = (first >> 12) + target_of(words[0], 0, 5, 19) + (words[0] >> 29 & 3);
    const uint64_t slot = (page << 12) + (words[1] >> 10 & 0xfff) * sizeof(uint64_t);
    jump->computed = (struct cb_operand){(int64_t)(slot - jump->address), SAVED(PROGRAM_COUNTER),
                                         CB_NO_REGISTER, .in_memory = TRUE, .size = sizeof slot};
}

gboolean cb_decode(const uint8_t *code, size_t size, uint64_t address, GArray *instructions)
{
    uint32_t word;
    gboolean loads_itself = FALSE, points_into_itself = FALSE, has_switch = FALSE;
    for (size_t done = 0; done + sizeof word <= size; done += sizeof word) {
        CbInstruction instruction = {.address = address + done, .size = sizeof word};
        memcpy(&word, code + done, sizeof word);
        describe(word, &instruction);
        if (done + sizeof word >= STUB_SIZE)
            describe_stub(code + done + sizeof word - STUB_SIZE, &instruction);
        g_array_append_val(instructions, instruction);
        const uint64_t named = target_of(word, done, 5, 19);
        loads_itself |= (word & 0x3b000000) == 0x18000000 && named < size; /* ldr of a literal */
        points_into_itself |= (word & 0x9f000000) == 0x10000000 && named && named < size; /* adr */
        has_switch |= instruction.flow == CB_FLOW_COMPUTED;
    }
    /* Nearly any word decodes, so data is known only by the code that refers to it. */
    return size % sizeof word == 0 && !loads_itself && (!points_into_itself || has_switch);
}

uint64_t cb_call_target(const uint8_t *code, uint64_t address)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return (word & 0xfc000000) == 0x94000000 ? target_of(word, address, 0, 26) : 0;
}

/* ---- Arguments ---- */

gboolean cb_function_argument(int index, struct cb_operand *operand)
{
    *operand = (struct cb_operand){0, SAVED(index), CB_NO_REGISTER, .size = sizeof(uint64_t)};
    return index < ARGUMENT_REGISTERS;
}

/* A register, or a number to add. */
static gboolean parse_term(const char *text, int16_t *offset, int64_t *displacement)
{
    guint64 number = STACK_POINTER;
    if (strcmp(text, "xzr") == 0 || strcmp(text, "wzr") == 0)
        return TRUE;
    if (strcmp(text, "sp") != 0 &&
        ((*text != 'x' && *text != 'w') ||
         !g_ascii_string_to_unsigned(text + 1, 10, 0, STACK_POINTER - 1, &number, NULL)))
        return g_ascii_string_to_signed(text + (*text == '#'), 10, INT64_MIN, INT64_MAX,
                                        displacement, NULL);
    *offset = SAVED(number);
    return TRUE;
}

gboolean cb_parse_operand(const char *text, struct cb_operand *operand, char **symbol)
{
    (void)symbol;
    *operand = (struct cb_operand){0,
                                   CB_NO_REGISTER,
                                   CB_NO_REGISTER,
                                   1,
                                   .in_memory = *text == '[',
                                   .size = *text == 'w' ? sizeof(uint32_t) : sizeof(uint64_t)};
    if (!operand->in_memory)
        return parse_term(text, &operand->base, &operand->displacement);
    g_auto(GStrv) terms = g_strsplit_set(text + 1, ",]", -1);
    const guint count = g_strv_length(terms);
    return (count == 2 || count == 3) &&
           parse_term(g_strstrip(terms[0]), &operand->base, &operand->displacement) &&
           (count == 2 ||
            parse_term(g_strstrip(terms[1]), &operand->index, &operand->displacement));
}
