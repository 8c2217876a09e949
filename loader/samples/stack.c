#include "loader/samples/stack.h"

static gboolean peek_into(const uint64_t *words, uint64_t n, uint64_t first, uint64_t address,
                          uint64_t *word)
{
    if (address % 8 || (address - first) / 8 >= n)
        return FALSE;
    *word = words[(address - first) / 8];
    return TRUE;
}

static gboolean peek(uint64_t address, uint64_t *word, const void *data)
{
    const struct cb_sample *sample = data;
    const uint64_t *head = (const uint64_t *)(sample + 1) + sample->kernel_words;
    const uint64_t *records = head + sample->head_words, *tail = records + sample->record_words;
    if (peek_into(head, sample->head_words, sample->registers[CB_REGISTER_SP] & ~UINT64_C(7),
                  address, word))
        return TRUE;
    uint64_t at = sample->first_record;
    for (const uint64_t *record = records; record < tail && at <= address; record += 2) {
        if (peek_into(record, 2, at, address, word))
            return TRUE;
        const uint64_t end = at + 16;
        at = record[0];
        if (record + 2 == tail)
            return peek_into(tail, sample->tail_words, end, address, word);
    }
    return FALSE;
}

static CbUnwindStep unwind_user(CbImages *images, const CbSpace *space,
                                const struct cb_sample *sample, CbCodeAddress **sites, guint *n)
{
    CbRegisters cpu = {sample->registers[CB_REGISTER_PC], .known = UINT64_MAX, .interrupted = TRUE};
    for (int number = 0; number < CB_DWARF_REGISTERS; number++)
        cpu.registers[number] = sample->registers[CB_REGISTER_OF_DWARF(number)];
    if (!cpu.pc)
        return CB_STEP_OUTERMOST;
    for (int depth = 0; depth < CB_MAX_USER_FRAMES; depth++) {
        /* A return address may be the first of another line or function. */
        uint64_t offset;
        CbImage *image = cb_space_find(space, cpu.pc - !cpu.interrupted, &offset);
        if (!image && depth > 0)
            break;
        const CbCodeAddress *site = sites[(*n)++] = cb_images_site(images, image, offset);
        const CbUnwindStep step =
            site->address ? cb_cfi_step(site->image->cfi, site->address, &cpu, peek, sample)
                          : CB_STEP_NO_RULE;
        if (step != CB_STEP_CALLER)
            return step;
    }
    return CB_STEP_NO_RULE;
}

CbStack *cb_stack_unwind(CbImages *images, const CbSpace *space, const struct cb_sample *sample)
{
    CbCodeAddress *sites[CB_KERNEL_FRAMES + CB_MAX_USER_FRAMES];
    const uint64_t *words = (const uint64_t *)(sample + 1);
    guint n = 0;
    for (; n < MIN(sample->kernel_words, CB_KERNEL_FRAMES); n++)
        sites[n] = cb_images_kernel_site(images, words[n] - (n > 0));
    const CbUnwindStep end = unwind_user(images, space, sample, sites, &n);
    if (n == 0)
        sites[n++] = cb_images_kernel_site(images, 0);

    CbStack *stack = g_malloc(sizeof *stack + n * sizeof(CbCodeAddress *));
    *stack = (CbStack){end, n};
    for (guint i = 0; i < n; i++) {
        stack->sites[i] = sites[i];
        sites[i]->image->users++;
    }
    return stack;
}

void cb_stack_free(CbStack *stack)
{
    for (guint i = 0; i < stack->n; i++)
        stack->sites[i]->image->users--;
    g_free(stack);
}

gboolean cb_stack_is_described(const CbStack *stack)
{
    for (guint i = 0; i < stack->n; i++)
        if (!cb_code_address_lines(stack->sites[i]))
            return FALSE;
    return TRUE;
}
