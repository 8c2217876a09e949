/*
 * What a recording of one thread should say, worked out the slow way and with none of the fold's
 * code: it is told how each stretch of time was really spent, and keeps every visit.
 */
#pragma once

#include "bpf/shared.h"

#include <glib.h>

struct model_visit {
    uint64_t duration_ns;
    int64_t iteration;
};

struct model_path {
    GHashTable *children; /* by name */
    GArray *visits;       /* those seen whole */
    uint64_t partial_count;
    uint64_t self_ns, blocked_ns, runqueue_ns;
};

struct model_frame {
    struct model_path *path;
    struct model_visit visit;
    uint32_t level;
    gboolean partial;
};

struct model {
    struct model_path *root;
    GArray *stack;
    uint64_t marks, mismatched_ends, overhead_ns;
    uint64_t lost[CB_LOST_CAUSES];
};

void model_init(struct model *model);
void model_clear(struct model *model);

void model_spend(struct model *model, uint64_t cpu_ns, uint64_t blocked_ns, uint64_t runqueue_ns);
void model_begin(struct model *model, uint32_t level, uint64_t name, int64_t iteration);
void model_end(struct model *model, uint32_t level);
/* These frames are open, and when they began is not known. */
void model_find_stack(struct model *model, const struct cali_abi_frame *frames, uint32_t depth);
struct model_path *model_top(const struct model *model);
