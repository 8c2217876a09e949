/*
 * Names for blocks of memory. Each call is an event: a recording sums "alloc.total_size" for each
 * region, and a trace has the label, address and sizes. Accesses to the blocks are not sampled.
 */
#ifndef CALI_CALI_DATATRACKER_H
#define CALI_CALI_DATATRACKER_H

#include <stddef.h>
#include <stdlib.h>

// clang-format off
#include "../cali-bpf/api_begin.h"

/* The blocks are never read, so they may be fresh from malloc. */
#if __GNUC__ >= 11 && !defined(CALI_DISABLE)
#define CALI_UNREAD_ __attribute__((access(none, 1)))
#else
#define CALI_UNREAD_
#endif

CALI_UNREAD_ CALI_API_(void, cali_datatracker_track(const void *block, const char *label, size_t size), )
CALI_UNREAD_ CALI_API_(void, cali_datatracker_track_dimensional(const void *block, const char *label, size_t element_size, const size_t *dimensions, size_t n_dimensions), )
CALI_UNREAD_ CALI_API_(void, cali_datatracker_untrack(const void *block), )

#undef CALI_UNREAD_
#include "../cali-bpf/api_end.h"
    // clang-format on

    /* With malloc. NULL if there is no memory. */
    static inline void *cali_datatracker_allocate_dimensional(const char *label,
                                                              size_t element_size,
                                                              const size_t *dimensions,
                                                              size_t n_dimensions)
{
    size_t size = element_size;
    for (size_t i = 0; i < n_dimensions; i++)
        if (__builtin_mul_overflow(size, dimensions[i], &size))
            return NULL;
    void *block = malloc(size);
    if (block)
        cali_datatracker_track_dimensional(block, label, element_size, dimensions, n_dimensions);
    return block;
}

static inline void cali_datatracker_free(void *block)
{
    if (block)
        cali_datatracker_untrack(block);
    free(block);
}

#ifdef CALI_DISABLE
#define CALI_TRACKER_(call) (0 ? cali_absent_##call : (void)0)
#else
#define CALI_TRACKER_(call) call
#endif

#define CALI_DATATRACKER_TRACK(block, size)                                                        \
    CALI_TRACKER_(cali_datatracker_track(block, #block, size))
#define CALI_DATATRACKER_TRACK_DIMENSIONAL(block, element_size, dimensions, n_dimensions)          \
    CALI_TRACKER_(                                                                                 \
        cali_datatracker_track_dimensional(block, #block, element_size, dimensions, n_dimensions))
#define CALI_DATATRACKER_UNTRACK(block) CALI_TRACKER_(cali_datatracker_untrack(block))

#endif
