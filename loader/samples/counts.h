/* Each thread's samples until it is harvested: those that were sent, and the kernel's repeats. */
#pragma once

#include "bpf/sample.h"
#include "loader/model/profile.h"
#include "loader/tables/rows.h"

typedef struct CbCounts CbCounts;

/* `event` is the name of the samples that are not waits. */
CbCounts *cb_counts_new(struct cb_sample_slot *slots, const char *event);
void cb_counts_free(CbCounts *counts);

/* In the order in which they were sent. `was_sent` is FALSE for one that we took ourselves.
 * With no `stack`, the sample and its repeats are left out. */
void cb_counts_take(CbCounts *counts, const struct cb_sample *sample, const CbFrame *stack,
                    CbLoss loss, gboolean was_sent);
gboolean cb_counts_has_all(const CbCounts *counts, const struct cb_thread *thread);

/* Adds the samples of the rows' thread to the rows' profile. */
void cb_counts_add(const CbCounts *counts, const CbRows *rows, const CbThread *owner);
/* Frees a retired thread's slots. */
void cb_counts_forget(CbCounts *counts, uint32_t thread);
