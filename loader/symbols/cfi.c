#include "loader/symbols/cfi.h"

#include "loader/symbols/aarch64_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_OPERANDS 16
#define ENTRY_STUB_BYTES 64

/* A row of the table in .eh_frame_hdr. Both are relative to that section. */
typedef struct {
    int32_t start, fde;
} IndexRow;

struct CbCfi {
    const CbElfFile *file;
    Elf *elf; /* apart: libdw may read the whole file, and libelf then leaks the sections it had */
    Dwarf_CFI *exceptions;
    Dwarf *dwarf; /* only if it has .debug_frame, and that was needed */
    gboolean lacks_debug_frame;
    const char *index; /* IndexRow, perhaps unaligned */
    size_t index_rows;
};

/* ---- The file ---- */

/* Linkers write it in one form: this, the address of .eh_frame, a count, and sorted rows. */
static void read_index(CbCfi *cfi)
{
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint32_t header[3];
    const GElf_Phdr *segment = &cfi->file->frame_index;
    const Elf_Data *data =
        cb_elf_chunk(cfi->file, segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < sizeof header || memcmp(data->d_buf, form, sizeof form) != 0)
        return;
    memcpy(header, data->d_buf, sizeof header);
    cfi->index = (const char *)data->d_buf + sizeof header;
    cfi->index_rows = MIN(header[2], (data->d_size - sizeof header) / sizeof(IndexRow));
}

CbCfi *cb_cfi_new(const CbElfFile *file)
{
    CbCfi *cfi = g_new(CbCfi, 1);
    *cfi = (CbCfi){file, cb_elf_open(file->fd), .lacks_debug_frame = TRUE};
    read_index(cfi);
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
    g_free(cfi);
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

/* ---- Functions: libdw tells the rules at an address, but not where their function lies ---- */

/* The start of the last function at or below `address`, or 0; and the address of its FDE. */
static uint64_t search_index(const CbCfi *cfi, uint64_t address, uint64_t *fde)
{
    const uint64_t base = cfi->file->frame_index.p_vaddr;
    uint64_t start = 0;
    for (size_t low = 0, high = cfi->index_rows; low < high;) {
        const size_t middle = (low + high) / 2;
        IndexRow row;
        memcpy(&row, cfi->index + middle * sizeof row, sizeof row);
        if (base + row.start > address) {
            high = middle;
            continue;
        }
        start = base + row.start;
        *fde = base + row.fde;
        low = middle + 1;
    }
    return start;
}

uint64_t cb_cfi_function_start(CbCfi *cfi, uint64_t address)
{
    Dwarf_Frame *rules = NULL;
    if (dwarf_cfi_addrframe(cfi->exceptions, address, &rules) != 0)
        return 0;
    free(rules);
    uint64_t fde;
    return search_index(cfi, address, &fde);
}

gboolean cb_cfi_function_range(const CbCfi *cfi, uint64_t address, CbRange *range)
{
    struct {
        int32_t length, cie, start;
        uint32_t size;
    } fde;
    uint64_t at = 0;
    range->start = search_index(cfi, address, &at);
    if (!range->start || !cb_elf_read(cfi->file, at, &fde, sizeof fde, CB_ELF_ANY) ||
        at + offsetof(__typeof__(fde), start) + fde.start != range->start)
        return FALSE;
    range->end = range->start + fde.size;
    return cb_range_holds(range, address);
}

gboolean cb_cfi_has_frame(CbCfi *cfi, uint64_t address, uint64_t pushed_by_call)
{
    Dwarf_Frame *rules = NULL;
    Dwarf_Op *cfa;
    size_t length;
    const gboolean has_frame = dwarf_cfi_addrframe(cfi->exceptions, address, &rules) == 0 &&
                               dwarf_frame_cfa(rules, &cfa, &length) == 0 && length > 0 &&
                               !(length == 1 && cfa->atom == DW_OP_bregx &&
                                 cfa->number == CB_DWARF_SP && cfa->number2 == pushed_by_call);
    free(rules);
    return has_frame;
}

/* ---- Expressions ---- */

typedef struct {
    const CbRegisters *cpu;
    CbPeekFunc peek;
    const void *data;
    uint64_t cfa;
    CbUnwindStep failure;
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

static CbUnwindStep follow(Dwarf_Frame *rules, Machine *machine, CbRegisters *caller)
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
    const uint64_t entry = cfi->file->header.e_entry;
    return cfi->exceptions && cfi->index_rows && address - entry < ENTRY_STUB_BYTES &&
           !cb_cfi_function_start(cfi, entry);
}

#ifdef __aarch64__

static CbUnwindStep step_without_rules(const CbElfFile *file, uint64_t address, Machine *machine,
                                       CbRegisters *caller)
{
    const CbRegisters *cpu = machine->cpu;
    const uint64_t sp = cpu->registers[CB_DWARF_SP];
    uint32_t code[CB_AARCH64_MAX_WORDS];
    const uint64_t offset =
        cb_elf_offset(file, address + !cpu->interrupted, sizeof *code, CB_ELF_CODE);
    const uint64_t before = MIN(offset, sizeof code / 2);
    const ssize_t size = offset ? pread(file->fd, code, sizeof code, (off_t)(offset - before)) : 0;
    CbAarch64Frame frame;
    if (size <= 0 || file->header.e_machine != EM_AARCH64 ||
        !cb_aarch64_frame(code, (size_t)size / sizeof *code, before / sizeof *code,
                          cpu->interrupted, &frame))
        return CB_STEP_NO_RULE;

    if (frame.registers != CB_IN_REGISTER) {
        *caller = (CbRegisters){.known = UINT64_MAX, .interrupted = TRUE};
        for (size_t i = 0; i <= CB_REGISTER_PC; i++)
            if (!load(machine, sp + frame.registers + i * sizeof sp,
                      i == CB_REGISTER_PC ? &caller->pc : &caller->registers[i]))
                return machine->failure;
        return CB_STEP_CALLER;
    }
    if (!(frame.link == CB_IN_REGISTER ? from_register(machine, CB_REGISTER_LINK, 0, &caller->pc)
                                       : load(machine, sp + frame.link, &caller->pc)))
        return machine->failure;
    uint64_t *fp = &caller->registers[CB_REGISTER_FP];
    const gboolean has_fp = frame.fp == CB_IN_REGISTER
                                ? from_register(machine, CB_REGISTER_FP, 0, fp)
                                : load(machine, sp + frame.fp, fp);
    caller->registers[CB_DWARF_SP] = sp + frame.callers_sp;
    caller->known = UINT64_C(1) << CB_DWARF_SP | (uint64_t)has_fp << CB_REGISTER_FP;
    caller->pc &= CB_CODE_ADDRESS_MASK;
    return caller->pc && (frame.callers_sp || cpu->interrupted) ? CB_STEP_CALLER : CB_STEP_NO_RULE;
}

#else
#define step_without_rules(file, address, machine, caller) CB_STEP_NO_RULE
#endif

CbUnwindStep cb_cfi_step(CbCfi *cfi, uint64_t address, CbRegisters *cpu, CbPeekFunc peek,
                         const void *data)
{
    Dwarf_Frame *rules = rules_at(cfi, address);
    if (!rules && is_entry_stub(cfi, address))
        return CB_STEP_OUTERMOST;
    Machine machine = {cpu, peek, data, 0, CB_STEP_NO_RULE};
    CbRegisters caller = {0};
    const CbUnwindStep step = rules ? follow(rules, &machine, &caller)
                                    : step_without_rules(cfi->file, address, &machine, &caller);
    free(rules);
    *cpu = caller;
    return step;
}
