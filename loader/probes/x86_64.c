#include "loader/probes/processor.h"

#include <Zydis/Zydis.h>
#include <string.h>
#include <sys/user.h>

#define SAVED(name) ((int16_t)offsetof(struct user_regs_struct, name))
#define OPCODE_CALL 0xe8
#define PREFIX_LOCK 0xf0

__asm__(".pushsection .text\n"
        ".globl cb_probe_dummy, cb_probe_dummy_emulated, cb_probe_dummy_stepped\n"
        ".hidden cb_probe_dummy, cb_probe_dummy_emulated, cb_probe_dummy_stepped\n"
        "cb_probe_dummy:\n"
        "cb_probe_dummy_emulated: nop\n"
        "cb_probe_dummy_stepped: ret\n"
        ".popsection");

int16_t cb_program_counter(void)
{
    return SAVED(rip);
}

/* Of a general register of any width. */
static int16_t offset_of(ZydisRegister part)
{
    static const int16_t offsets[] = {SAVED(rax), SAVED(rcx), SAVED(rdx), SAVED(rbx),
                                      SAVED(rsp), SAVED(rbp), SAVED(rsi), SAVED(rdi),
                                      SAVED(r8),  SAVED(r9),  SAVED(r10), SAVED(r11),
                                      SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15)};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (part == ZYDIS_REGISTER_RIP)
        return SAVED(rip);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return CB_NO_REGISTER;
    return (int16_t)(offsets[whole - ZYDIS_REGISTER_RAX] +
                     (part >= ZYDIS_REGISTER_AH && part <= ZYDIS_REGISTER_BH));
}

/* ---- Instructions ---- */

typedef struct {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    /* Registers, by offset, that hold a switch table's entry, and that plus the table's address. */
    int16_t entry, destination;
} Decoding;

/* They take longer than all the rest, so only when needed. */
static const ZydisDecodedOperand *operands_of(Decoding *at)
{
    ZydisDecoderDecodeOperands(&at->decoder, &at->context, &at->raw, at->operands,
                               ZYDIS_MAX_OPERAND_COUNT);
    return at->operands;
}

static int16_t register_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return CB_NO_REGISTER;
    return offset_of(operand->reg.value);
}

static gboolean moves_stack(Decoding *at)
{
    const ZydisDecodedOperand *operands = operands_of(at);
    for (int i = 0; i < at->raw.operand_count; i++)
        if (register_of(&operands[i]) == SAVED(rsp) &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return TRUE;
    return FALSE;
}

/*
 * Kernels refuse some prefixes, take some AVX opcodes for jumps, and trap again at each round of a
 * repeated instruction. They turn a long nop into a system call, which has overwritten the red zone
 * and which seccomp could see.
 */
static gboolean is_risky(const ZydisDecodedInstruction *raw)
{
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, PREFIX_LOCK};
    for (int i = 0; i < raw->raw.prefix_count; i++)
        if (memchr(refused, raw->raw.prefixes[i].value, sizeof refused))
            return TRUE;
    switch (raw->meta.category) {
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_FLAGOP:
        return TRUE;
    default:
        return raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
               raw->mnemonic == ZYDIS_MNEMONIC_PUSHFQ || raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
               (raw->opcode == 0x90 && raw->length > 1);
    }
}

static CbProbing probing_of(Decoding *at, CbFlow flow)
{
    const ZydisDecodedInstruction *raw = &at->raw;
    if (is_risky(raw))
        return flow == CB_FLOW_ON && !moves_stack(at) ? CB_PROBE_NEXT : CB_PROBE_NEVER;
    const gboolean pushes_register =
        raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (raw->opcode & ~7) == 0x50;
    return pushes_register || raw->mnemonic == ZYDIS_MNEMONIC_NOP || flow == CB_FLOW_CALL ||
                   flow == CB_FLOW_JUMP || flow == CB_FLOW_BRANCH
               ? CB_PROBE_EMULATED
               : CB_PROBE_STEPPED;
}

static CbFlow computed_flow(Decoding *at, struct cb_operand *computed)
{
    const ZydisDecodedOperand *to = operands_of(at);
    *computed = (struct cb_operand){0, register_of(to), CB_NO_REGISTER, .size = sizeof(uint64_t)};
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        computed->in_memory = TRUE;
        computed->base = offset_of(to->mem.base);
        computed->index = offset_of(to->mem.index);
        computed->scale = to->mem.scale;
        computed->displacement =
            to->mem.disp.value + (to->mem.base == ZYDIS_REGISTER_RIP ? at->raw.length : 0);
    }
    return at->raw.attributes & ZYDIS_ATTRIB_HAS_NOTRACK ||
                   (!computed->in_memory && computed->base == at->destination)
               ? CB_FLOW_TABLE
               : CB_FLOW_COMPUTED;
}

/* Position-independent code has: movslq (table,index,4),r; add table,r; jmp *r. */
static void watch_for_table(Decoding *at, CbFlow flow)
{
    if (at->raw.mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        const ZydisDecodedOperand *operands = operands_of(at);
        if (operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY && operands[1].mem.scale == 4)
            at->entry = register_of(operands);
    } else if (at->entry != CB_NO_REGISTER && at->raw.mnemonic == ZYDIS_MNEMONIC_ADD) {
        const ZydisDecodedOperand *operands = operands_of(at);
        if (register_of(&operands[0]) == at->entry || register_of(&operands[1]) == at->entry)
            at->destination = register_of(operands);
    } else if (flow != CB_FLOW_ON ||
               (at->destination != CB_NO_REGISTER && at->raw.operand_count_visible &&
                register_of(operands_of(at)) == at->destination)) {
        at->entry = at->destination = CB_NO_REGISTER;
    }
}

static void describe(Decoding *at, CbInstruction *instruction)
{
    const ZydisDecodedInstruction *raw = &at->raw;
    const gboolean direct = raw->raw.imm[0].is_relative;
    instruction->size = raw->length;
    instruction->prefix = raw->raw.prefix_count && raw->raw.prefixes[0].value == PREFIX_LOCK;
    if (direct)
        instruction->target = instruction->address + raw->length + raw->raw.imm[0].value.u;
    if (raw->mnemonic == ZYDIS_MNEMONIC_RET)
        instruction->flow = CB_FLOW_RETURN;
    else if (raw->mnemonic == ZYDIS_MNEMONIC_JMP)
        instruction->flow = direct ? CB_FLOW_JUMP : computed_flow(at, &instruction->computed);
    else if (direct)
        instruction->flow = raw->mnemonic == ZYDIS_MNEMONIC_CALL ? CB_FLOW_CALL : CB_FLOW_BRANCH;
    instruction->probing = probing_of(at, instruction->flow);
    watch_for_table(at, instruction->flow);
}

gboolean cb_decode(const uint8_t *code, size_t size, uint64_t address, GArray *instructions)
{
    Decoding at = {.entry = CB_NO_REGISTER, .destination = CB_NO_REGISTER};
    ZydisDecoderInit(&at.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t done = 0; done < size; done += at.raw.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&at.decoder, &at.context, code + done,
                                                      size - done, &at.raw)))
            return FALSE;
        CbInstruction instruction = {.address = address + done};
        describe(&at, &instruction);
        g_array_append_val(instructions, instruction);
    }
    return TRUE;
}

uint64_t cb_call_target(const uint8_t *code, uint64_t address)
{
    int32_t distance;
    if (*code != OPCODE_CALL)
        return 0;
    memcpy(&distance, code + 1, sizeof distance);
    return address + CB_CALL_SIZE + distance;
}

/* ---- Arguments ---- */

gboolean cb_function_argument(int index, struct cb_operand *operand)
{
    static const int16_t offsets[] = {SAVED(rdi), SAVED(rsi), SAVED(rdx),
                                      SAVED(rcx), SAVED(r8),  SAVED(r9)};
    if (index >= (int)G_N_ELEMENTS(offsets))
        return FALSE;
    *operand = (struct cb_operand){0, offsets[index], CB_NO_REGISTER, .size = sizeof(uint64_t)};
    return TRUE;
}

/* Gives its size in bytes; 0 unless it is a general register. */
static uint8_t parse_register(const char *text, int16_t *offset)
{
    for (ZydisRegister at = ZYDIS_REGISTER_AL; *text == '%' && at <= ZYDIS_REGISTER_RIP; at++)
        if (strcmp(ZydisRegisterGetString(at), text + 1) == 0 &&
            (*offset = offset_of(at)) != CB_NO_REGISTER)
            return (uint8_t)(ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, at) / 8);
    return 0;
}

/* A base or an index, which may be left out. */
static gboolean parse_addend(char *text, int16_t *offset)
{
    return !*g_strstrip(text) || parse_register(text, offset) == sizeof(uint64_t);
}

/* A sum of numbers and at most one symbol, such as 40+stats. */
static gboolean parse_sum(const char *text, int64_t *sum, char **symbol)
{
    while (*text) {
        text += *text == '+';
        char *end;
        *sum = (int64_t)((uint64_t)*sum + g_ascii_strtoull(text, &end, 0));
        const size_t length = end == text ? strcspn(text, "+-") : (size_t)(end - text);
        if (end == text && (!length || *symbol || strpbrk(text, "%@[")))
            return FALSE;
        if (end == text)
            *symbol = g_strndup(text, length);
        text += length;
    }
    return TRUE;
}

gboolean cb_parse_operand(const char *text, struct cb_operand *operand, char **symbol)
{
    *operand = (struct cb_operand){0, CB_NO_REGISTER, CB_NO_REGISTER, 1, .size = sizeof(uint64_t)};
    if (*text == '%')
        return (operand->size = parse_register(text, &operand->base)) != 0;
    operand->in_memory = *text != '$';
    g_auto(GStrv) parts = g_strsplit_set(text + !operand->in_memory, "(,)", 5);
    const guint count = g_strv_length(parts);
    if (count == 5)
        operand->scale = (uint8_t)g_ascii_strtoull(parts[3], NULL, 10);
    if (!count || !parse_sum(parts[0], &operand->displacement, symbol) ||
        (count >= 3 && !parse_addend(parts[1], &operand->base)) ||
        (count >= 4 && !parse_addend(parts[2], &operand->index)))
        return FALSE;
    if (!*symbol) /* a bare number is an address here, but a constant in Intel's syntax */
        return operand->base != SAVED(rip) && (count >= 3 || !operand->in_memory);

    /* An absolute address is in a program that cannot move, so its distance does as well. */
    if (operand->base != SAVED(rip) && operand->base != CB_NO_REGISTER) {
        if (operand->index != CB_NO_REGISTER)
            return FALSE;
        operand->index = operand->base;
    }
    operand->base = SAVED(rip);
    return TRUE;
}
