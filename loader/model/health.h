/* How whole a recording is. Whatever the profiler cannot record, it counts by cause (losses.def).
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
#define LOSS(id, ...) CB_LOSS_##id,
#include "loader/model/losses.def"
    CB_N_LOSSES
} CbLoss;

typedef enum {
    CB_LACKS_DATA,   /* programs, events, samples or updates: some count is short */
    CB_LACKS_MARKS,  /* the same, and the loss is part of lost_marks */
    CB_LACKS_DETAIL, /* everything is counted, but some of it is less exactly attributed */
} CbLack;

typedef struct {
    const char *name; /* such as "before_attach" */
    CbLack lack;
    const char *one, *many, *cause_and_cure;
} CbLossInfo;

extern const CbLossInfo cb_loss_table[CB_N_LOSSES];

static inline const char *cb_loss_name(CbLoss loss)
{
    return cb_loss_table[loss].name;
}

typedef struct {
    gboolean complete; /* FALSE in a checkpoint */
    uint64_t marks;    /* begins and ends recorded */
    uint64_t mismatched_ends;
    uint64_t overhead_ns;
    uint64_t losses[CB_N_LOSSES];
    gboolean uncounted; /* from another tool, which counts none of the four above */
    gboolean truncated; /* read from a file whose end is missing */
} CbHealth;

/* What users are told as "complete": it is no checkpoint, no file was cut short, and no loss leaves
 * a count short. CbHealth's own `complete` only says that the recording has ended. */
gboolean cb_health_is_complete(const CbHealth *health);
gboolean cb_health_is_checkpoint(const CbHealth *health);
/* Complete, with no loss of any kind and no mismatched end. */
gboolean cb_health_is_sound(const CbHealth *health);

/* The sum of the losses whose unit is marks. */
uint64_t cb_health_lost_marks(const CbHealth *health);

/* The first loss that leaves a count short, or CB_N_LOSSES. */
CbLoss cb_health_first_shortfall(const CbHealth *health);
