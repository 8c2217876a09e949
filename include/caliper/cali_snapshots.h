/*
 * Caliper's calls to pull a snapshot of the calling thread's attributes. <caliper/cali.h> includes
 * this. Every channel gives the same, with no times. They are safe in a signal handler.
 */
#ifndef CALI_CALI_SNAPSHOTS_H
#define CALI_CALI_SNAPSHOTS_H

#include "common/cali_variant.h"

/* Gives 0 to stop. */
typedef int (*cali_entry_proc_fn)(void *data, cali_id_t id, cali_variant_t value);

// clang-format off
#include "../cali-bpf/api_begin.h"

/* `scope` is of cali_context_scope_t bits. Gives the size that the snapshot needs, and it is whole
 * only if that is at most `size`; 0 for an invalid channel. It means nothing to another process. */
CALI_API_(size_t, cali_channel_pull_snapshot(cali_id_t channel, int scope, size_t size, unsigned char *snapshot), 0)

/* The same as cali_get. */
CALI_API_(cali_variant_t, cali_channel_get(cali_id_t channel, cali_id_t id), cali_make_empty_variant())

/* These go from the outermost value, and add the snapshot's size to *bytes_read if not NULL. */
CALI_API_(void, cali_unpack_snapshot(const unsigned char *snapshot, size_t *bytes_read, cali_entry_proc_fn visit, void *data), )
CALI_API_(void, cali_find_all_in_snapshot(const unsigned char *snapshot, cali_id_t id, size_t *bytes_read, cali_entry_proc_fn visit, void *data), )
/* The innermost value, or an empty variant. */
CALI_API_(cali_variant_t, cali_find_first_in_snapshot(const unsigned char *snapshot, cali_id_t id, size_t *bytes_read), cali_make_empty_variant())

#include "../cali-bpf/api_end.h"
// clang-format on

#endif
