/*
 * Frames of aarch64 code that has no call frame information. That is common there: the vDSO, PLT
 * stubs and linkers' veneers have none. We follow the code to its return, and see what it does to
 * the stack pointer and where it takes the frame pointer and the link register from.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CB_AARCH64_MAX_WORDS 1024
#define CB_IN_REGISTER INT64_MIN

/* All are offsets from the stack pointer, or CB_IN_REGISTER. */
typedef struct {
    int64_t callers_sp, fp, link;
    int64_t registers; /* for the return from a signal: where x0 to x30, sp and pc lie */
} CbAarch64Frame;

/* For a thread that is about to run code[at], and if it is `interrupted` has not just been returned
 * to. FALSE if no way to a return is understood. */
gboolean cb_aarch64_frame(const uint32_t *code, size_t n_words, size_t at, gboolean interrupted,
                          CbAarch64Frame *frame);
