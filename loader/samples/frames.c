#include "loader/samples/frames.h"

#include <inttypes.h>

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
    return g_memdup2(&frames, sizeof frames);
}

void cb_frames_free(CbFrames *frames)
{
    if (frames)
        cb_profile_free(frames->store);
    g_free(frames);
}

/* Even with no symbols, one function's samples stay together and apart from another's. */
static char *name_for_unnamed(const CbCodeAddress *site)
{
    const char *path = site->image->origin.path;
    g_autofree char *file =
        *path == '[' ? g_strndup(path + 1, strcspn(path + 1, "]")) : g_path_get_basename(path);
    return site->start ? g_strdup_printf("[%s+0x%" PRIx64 "]", file, site->start)
                       : g_strdup_printf("[%s]", file);
}

static const char *function_at(const CbCodeAddress *site)
{
    return g_array_index(cb_code_address_lines(site), CbSourceLine, 0).function;
}

/* NULL if the store is closed to one of them. */
static const CbFrame *add_sites(CbFrames *frames, const CbFrame *caller,
                                CbCodeAddress *const *sites, guint n)
{
    while (n-- > 0) {
        const GArray *lines = cb_code_address_lines(sites[n]);
        for (guint i = 0; i < lines->len; i++) {
            const CbSourceLine *level = &g_array_index(lines, CbSourceLine, i);
            g_autofree char *made_up = level->function ? NULL : name_for_unnamed(sites[n]);
            const CbFrame frame = {.function = made_up ? made_up : level->function,
                                   .module = sites[n]->image->origin.path,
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
static gboolean is_our_hook(const CbFrames *frames, const CbCodeAddress *site)
{
    const char *function = function_at(site);
    return cb_images_is_kernel(frames->images, site->image) &&
           (!function || strstr(function, "bpf_") || g_str_has_prefix(function, "__traceiter_"));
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
        const char *function = function_at(stack->sites[i]);
        if (!cb_images_is_kernel(frames->images, stack->sites[i]->image))
            break;
        if (function && g_strv_contains(entries, function))
            return TRUE;
    }
    return FALSE;
}

const CbFrame *cb_frames_add(CbFrames *frames, const CbStack *stack, gboolean off_cpu, CbLoss *loss)
{
    CbCodeAddress *const *sites = stack->sites;
    guint n = stack->n;
    for (; off_cpu && n > 1 && is_our_hook(frames, *sites); n--)
        sites++;
    const gboolean whole = stack->end == CB_STEP_OUTERMOST;
    const size_t used = cb_profile_contents(frames->store)->frames->len;

    cb_profile_close(frames->store, used >= frames->limit);
    const CbFrame *frame = add_sites(frames, whole ? NULL : frames->unknown_callers, sites, n);
    if (!frame) { /* the function itself is worth more room */
        cb_profile_close(frames->store, used >= 2 * frames->limit);
        frame = add_sites(frames, frames->unknown_callers, sites, 1);
        *loss = CB_LOSS_SAMPLE_STACKS;
        return frame ? frame : frames->overflow;
    }
    if (whole)
        *loss = CB_N_LOSSES;
    else if (!sites[0]->address)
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
