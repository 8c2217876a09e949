#include "loader/symbols/cfi.h"

#include "loader/symbols/elf_file.h"
#include "loader/symbols/ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

#define MAX_OPERANDS 16
#define ENTRY_STUB_BYTES 64

struct CbCfi {
    Elf *elf;
    GArray *segments; /* ranges of offsets, whose values are their addresses */
    Dwarf_CFI *exceptions;
    Dwarf *dwarf; /* only if it has .debug_frame, and that was needed */
    gboolean lacks_debug_frame;
    CbFrameIndex index;
};

/* ---- The file ---- */

CbCfi *cb_cfi_new(int fd)
{
    CbCfi *cfi = g_new(CbCfi, 1);
    *cfi = (CbCfi){.elf = cb_elf_open(fd), .segments = cb_ranges_new(), .lacks_debug_frame = TRUE};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(cfi->elf, i, &segment); i++) {
        const CbRange range = {segment.p_offset, segment.p_offset + segment.p_filesz,
                               segment.p_vaddr, 0};
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            g_array_append_val(cfi->segments, range);
        if (segment.p_type == PT_GNU_EH_FRAME && !cfi->index.entries)
            cfi->index = cb_frame_index_read(cfi->elf, &segment);
    }
    cb_ranges_sort(cfi->segments);
    if (gelf_getclass(cfi->elf) == ELFCLASS64) { /* other code numbers its registers otherwise */
        cfi->exceptions = dwarf_getcfi_elf(cfi->elf);
        cfi->lacks_debug_frame = !cb_elf_section(cfi->elf, ".debug_frame");
    }
    return cfi;
}

void cb_cfi_free(CbCfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->exceptions);
    dwarf_end(cfi->dwarf);
    elf_end(cfi->elf);
    g_array_unref(cfi->segments);
    g_free(cfi);
}

gboolean cb_cfi_address(const CbCfi *cfi, uint64_t offset, uint64_t *address)
{
    const CbRange *segment = cb_ranges_find(cfi->segments, offset);
    if (segment)
        *address = segment->value + offset - segment->start;
    return segment != NULL;
}

static Dwarf_Frame *rules_at(CbCfi *cfi, uint64_t address)
{
    Dwarf_Frame *rules = NULL;
    if (dwarf_cfi_addrframe(cfi->exceptions, address, &rules) == 0)
        return rules;
    if (!cfi->dwarf && !cfi->lacks_debug_frame)
        cfi->lacks_debug_frame = !(cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL));
    return dwarf_cfi_addrframe(dwarf_getcfi(cfi->dwarf), address, &rules) == 0 ? rules : NULL;
}

uint64_t cb_cfi_function_start(CbCfi *cfi, uint64_t address)
{
    Dwarf_Frame *rules = NULL;
    if (dwarf_cfi_addrframe(cfi->exceptions, address, &rules) != 0)
        return 0;
    free(rules);
    uint64_t start = 0, description;
    cb_frame_index_find(&cfi->index, address, &start, &description);
    return start;
}

/* ---- Expressions ---- */

typedef struct {
    const CbCpu *cpu;
    CbPeekFunc peek;
    const void *data;
    uint64_t cfa;
    CbStep failure;
} Machine;

static gboolean load(Machine *machine, uint64_t address, uint64_t *word)
{
    if (machine->peek(address, word, machine->data))
        return TRUE;
    machine->failure = CB_STEP_NO_MEMORY;
    return FALSE;
}

static gboolean from_register(Machine *machine, uint64_t number, uint64_t offset, uint64_t *value)
{
    if (number >= CB_DWARF_REGISTERS)
        return FALSE;
    *value = machine->cpu->registers[number] + offset;
    if (machine->cpu->known >> number & 1)
        return TRUE;
    machine->failure = CB_STEP_NO_MEMORY; /* it was saved where we cannot see */
    return FALSE;
}

static gboolean is_operand(Machine *machine, const Dwarf_Op *op, uint64_t *value)
{
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return from_register(machine, op->atom - DW_OP_breg0, op->number, value);
    if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
        return from_register(machine, op->number, op->atom == DW_OP_bregx ? op->number2 : 0, value);
    const gboolean literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;
    *value = literal                            ? (uint64_t)op->atom - DW_OP_lit0
             : op->atom == DW_OP_call_frame_cfa ? machine->cfa
                                                : op->number;
    return literal || op->atom == DW_OP_call_frame_cfa ||
           (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

static gboolean combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return TRUE;
    case DW_OP_minus:
        *left -= right;
        return TRUE;
    case DW_OP_mul:
        *left *= right;
        return TRUE;
    case DW_OP_and:
        *left &= right;
        return TRUE;
    case DW_OP_shl:
        *left <<= right & 63;
        return TRUE;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return TRUE;
    default:
        return FALSE;
    }
}

/* The operations that realigned stacks, signal frames and PLT stubs are described with. */
static gboolean evaluate(Machine *machine, const Dwarf_Op *ops, size_t n_ops, uint64_t *result)
{
    uint64_t stack[MAX_OPERANDS] = {0};
    size_t n = 0;
    for (size_t i = 0; i < n_ops; i++) {
        const Dwarf_Op *op = &ops[i];
        if (n < MAX_OPERANDS && is_operand(machine, op, &stack[n]))
            n++;
        else if (n > 0 && op->atom == DW_OP_plus_uconst)
            stack[n - 1] += op->number;
        else if (n > 0 && op->atom == DW_OP_drop)
            n--;
        else if (n > 1 && combine(op->atom, &stack[n - 2], stack[n - 1]))
            n -= 1;
        else if (n == 0 || op->atom != DW_OP_deref || !load(machine, stack[n - 1], &stack[n - 1]))
            return FALSE;
    }
    *result = n ? stack[n - 1] : 0;
    return n > 0;
}

/* ---- A step ---- */

static gboolean restore(Machine *machine, Dwarf_Frame *rules, unsigned number, uint64_t *value)
{
    Dwarf_Op room[3], *ops;
    size_t n;
    if (dwarf_frame_register(rules, (int)number, room, &ops, &n) != 0)
        return FALSE;
    if (n == 0)
        return from_register(machine, number, 0, value);
    if (ops[n - 1].atom == DW_OP_stack_value || ops[n - 1].atom == DW_OP_regx)
        return evaluate(machine, ops, n - (ops[n - 1].atom == DW_OP_stack_value), value);
    uint64_t address;
    if (!evaluate(machine, ops, n, &address))
        return FALSE;
    /* Compilers do not bother to say that an epilogue has popped it. */
    if (machine->cpu->interrupted && address < machine->cpu->registers[CB_DWARF_SP])
        return from_register(machine, number, 0, value);
    return load(machine, address, value);
}

static CbStep follow(Dwarf_Frame *rules, Machine *machine, CbCpu *caller)
{
    bool signal = false;
    Dwarf_Op room[3], *ops;
    size_t n;
    const int link = dwarf_frame_info(rules, NULL, NULL, &signal);
    if (link < 0 || dwarf_frame_register(rules, link, room, &ops, &n) != 0)
        return CB_STEP_NO_RULE;
    if (n == 0 && ops)
        return CB_STEP_OUTERMOST;
    if (dwarf_frame_cfa(rules, &ops, &n) != 0 || !evaluate(machine, ops, n, &machine->cfa) ||
        !restore(machine, rules, (unsigned)link, &caller->pc))
        return machine->failure;

    for (unsigned number = 0; number < CB_DWARF_REGISTERS; number++)
        if (restore(machine, rules, number, &caller->registers[number]))
            caller->known |= UINT64_C(1) << number;
    caller->registers[CB_DWARF_SP] = machine->cfa;
    caller->known |= UINT64_C(1) << CB_DWARF_SP;
    caller->pc &= CB_CODE_ADDRESS_MASK;
    caller->interrupted = signal;
    /* Only a leaf that was interrupted can have no frame, and only a handler another stack. */
    const uint64_t sp = machine->cpu->registers[CB_DWARF_SP];
    const gboolean outwards =
        signal || machine->cfa > sp ||
        (machine->cfa == sp && machine->cpu->interrupted && caller->pc != machine->cpu->pc);
    return outwards && caller->pc ? CB_STEP_CALLER : CB_STEP_NO_RULE;
}

/* A dynamic linker's first instructions are often the only ones of it that have no rules. */
static gboolean is_entry_stub(CbCfi *cfi, uint64_t address)
{
    GElf_Ehdr header;
    return cfi->exceptions && cfi->index.count && gelf_getehdr(cfi->elf, &header) &&
           address - header.e_entry < ENTRY_STUB_BYTES &&
           !cb_cfi_function_start(cfi, header.e_entry);
}

CbStep cb_cfi_step(CbCfi *cfi, uint64_t address, CbCpu *cpu, CbPeekFunc peek, const void *data)
{
    Dwarf_Frame *rules = rules_at(cfi, address);
    if (!rules)
        return is_entry_stub(cfi, address) ? CB_STEP_OUTERMOST : CB_STEP_NO_RULE;
    Machine machine = {cpu, peek, data, 0, CB_STEP_NO_RULE};
    CbCpu caller = {0};
    const CbStep step = follow(rules, &machine, &caller);
    free(rules);
    *cpu = caller;
    return step;
}
