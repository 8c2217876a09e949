#include "loader/samples/stacks.h"
#include "loader/base/memory.h"

#include <inttypes.h>

/* ---- Unwinding ---- */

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
                                const struct cb_sample *sample, CbCodeAddress **addresses, guint *n)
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
        const CbCodeAddress *pc = addresses[(*n)++] = cb_images_address(images, image, offset);
        const CbUnwindStep step = pc->address
                                      ? cb_cfi_step(pc->image->cfi, pc->address, &cpu, peek, sample)
                                      : CB_STEP_NO_RULE;
        if (step != CB_STEP_CALLER)
            return step;
    }
    return CB_STEP_NO_RULE;
}

CbStack *cb_stack_unwind(CbImages *images, const CbSpace *space, const struct cb_sample *sample)
{
    CbCodeAddress *addresses[CB_KERNEL_FRAMES + CB_MAX_USER_FRAMES];
    const uint64_t *words = (const uint64_t *)(sample + 1);
    guint n = 0;
    for (; n < MIN(sample->kernel_words, CB_KERNEL_FRAMES); n++)
        addresses[n] = cb_images_kernel_address(images, words[n] - (n > 0));
    const CbUnwindStep end = unwind_user(images, space, sample, addresses, &n);
    if (n == 0)
        addresses[n++] = cb_images_kernel_address(images, 0);

    CbStack *stack = g_malloc(sizeof *stack + n * sizeof(CbCodeAddress *));
    *stack = (CbStack){end, n};
    for (guint i = 0; i < n; i++) {
        stack->addresses[i] = addresses[i];
        addresses[i]->image->users++;
    }
    return stack;
}

void cb_stack_free(CbStack *stack)
{
    for (guint i = 0; i < stack->n; i++)
        stack->addresses[i]->image->users--;
    g_free(stack);
}

gboolean cb_stack_is_symbolized(const CbStack *stack)
{
    for (guint i = 0; i < stack->n; i++)
        if (!cb_code_address_lines(stack->addresses[i]))
            return FALSE;
    return TRUE;
}

/* ---- Frames ---- */

struct CbFrames {
    const CbImages *images;
    CbProfile *store; /* has nothing but frames */
    size_t limit;
    const CbFrame *unknown_callers, *overflow;
};

CbFrames *cb_frames_new(const CbImages *images, size_t limit)
{
    CbProfile *store = cb_profile_new();
    const CbFrame unknown_callers = {.function = CB_UNKNOWN_CALLERS, .module = CB_UNKNOWN_CODE};
    const CbFrame overflow = {.function = "(overflow: too many stacks)", .module = CB_UNKNOWN_CODE};
    const CbFrames frames = {images, store, limit, cb_profile_frame(store, NULL, &unknown_callers),
                             cb_profile_frame(store, NULL, &overflow)};
    return cb_memdup(&frames, sizeof frames);
}

void cb_frames_free(CbFrames *frames)
{
    if (frames)
        cb_profile_free(frames->store);
    g_free(frames);
}

/* Even with no symbols, one function's samples stay together and apart from another's. */
static char *name_for_unnamed(const CbCodeAddress *pc)
{
    const char *path = pc->image->origin.path;
    g_autofree char *file =
        *path == '[' ? g_strndup(path + 1, strcspn(path + 1, "]")) : g_path_get_basename(path);
    return pc->start ? g_strdup_printf("[%s+0x%" PRIx64 "]", file, pc->start)
                     : g_strdup_printf("[%s]", file);
}

static const char *function_at(const CbCodeAddress *pc)
{
    return g_array_index(cb_code_address_lines(pc), CbSourceLine, 0).function;
}

/* NULL if the store is closed to one of them. */
static const CbFrame *add_addresses(CbFrames *frames, const CbFrame *caller,
                                    CbCodeAddress *const *addresses, guint n)
{
    while (n-- > 0) {
        const GArray *lines = cb_code_address_lines(addresses[n]);
        for (guint i = 0; i < lines->len; i++) {
            const CbSourceLine *level = &g_array_index(lines, CbSourceLine, i);
            g_autofree char *made_up = level->function ? NULL : name_for_unnamed(addresses[n]);
            const CbFrame frame = {.function = made_up ? made_up : level->function,
                                   .module = addresses[n]->image->origin.path,
                                   .file = level->file,
                                   .line = level->line,
                                   .inlined = i > 0};
            /* A kernel that hides its symbols is one frame. */
            if (caller && g_strcmp0(made_up, CB_KERNEL_MODULE) == 0 &&
                g_str_equal(caller->function, CB_KERNEL_MODULE))
                continue;
            if (!(caller = cb_profile_frame(frames->store, caller, &frame)))
                return NULL;
        }
    }
    return caller;
}

/* The stack of a wait is taken from inside our own program. */
static gboolean is_our_hook(const CbFrames *frames, const CbCodeAddress *pc)
{
    const char *function = function_at(pc);
    return cb_images_is_kernel(frames->images, pc->image) &&
           (!function || strstr(function, "bpf_") || g_str_has_prefix(function, "__traceiter_"));
}

gboolean cb_frames_have_mangled(const CbFrames *frames)
{
    const GPtrArray *all = cb_profile_contents(frames->store)->frames;
    for (guint i = 0; i < all->len; i++) {
        const char *function = ((const CbFrame *)all->pdata[i])->function;
        if (g_str_has_prefix(function, "_Z") || g_str_has_prefix(function, "_RN"))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_frames_are_of_trap(const CbFrames *frames, const CbStack *stack)
{
    static const char *const entries[] = {"uprobe_notify_resume",
                                          "asm_exc_int3",
                                          "asm_exc_debug",
                                          "el0_dbg",
                                          "el0_brk64",
                                          "el0_softstp",
                                          NULL};
    for (guint i = 0; i < stack->n; i++) {
        const char *function = function_at(stack->addresses[i]);
        if (!cb_images_is_kernel(frames->images, stack->addresses[i]->image))
            break;
        if (function && g_strv_contains(entries, function))
            return TRUE;
    }
    return FALSE;
}

const CbFrame *cb_frames_add(CbFrames *frames, const CbStack *stack, gboolean off_cpu, CbLoss *loss)
{
    CbCodeAddress *const *addresses = stack->addresses;
    guint n = stack->n;
    for (; off_cpu && n > 1 && is_our_hook(frames, *addresses); n--)
        addresses++;
    const gboolean whole = stack->end == CB_STEP_OUTERMOST;
    const size_t used = cb_profile_contents(frames->store)->frames->len;

    cb_profile_close(frames->store, used >= frames->limit);
    const CbFrame *frame =
        add_addresses(frames, whole ? NULL : frames->unknown_callers, addresses, n);
    if (!frame) { /* the function itself is worth more room */
        cb_profile_close(frames->store, used >= 2 * frames->limit);
        frame = add_addresses(frames, frames->unknown_callers, addresses, 1);
        *loss = CB_LOSS_SAMPLE_STACKS;
        return frame ? frame : frames->overflow;
    }
    if (whole)
        *loss = CB_N_LOSSES;
    else if (!addresses[0]->address)
        *loss = CB_LOSS_SAMPLE_CODE;
    else
        *loss = stack->end == CB_STEP_NO_MEMORY ? CB_LOSS_SAMPLE_CALLERS : CB_LOSS_SAMPLE_UNWIND;
    return frame;
}

const CbFrame *cb_frame_copy(CbProfile *profile, const CbFrame *frame, GHashTable *copies)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    const CbFrame *copy = NULL;
    for (; frame && !(copy = g_hash_table_lookup(copies, frame)); frame = frame->caller)
        g_ptr_array_add(missing, (gpointer)frame);
    for (guint i = missing->len; i-- > 0;) {
        copy = cb_profile_frame(profile, copy, missing->pdata[i]);
        g_hash_table_insert(copies, missing->pdata[i], (gpointer)copy);
    }
    return copy;
}
