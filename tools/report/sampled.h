/* The samples that a report shows: which tree of costs each subject takes, and its formats. */
#pragma once

#include "tools/analysis/costs.h"
#include "tools/report/format.h"

/* Read its members freely. */
typedef struct {
    const CbView *view;
    const CbFormatOptions *options;
    CbSubject subject; /* CB_SHOW_REGIONS stands for the functions of each region */
    const char *event;
    CbTree *tree;
    uint64_t total; /* the weight of all the samples */
    gboolean with_inclusive;
} CbSampled;

/* NULL, with an error that says why, if there is nothing to show. The subject may differ from the
 * options'. The view and the options must outlive the result. */
CbSampled *cb_sampled_new(const CbView *view, const CbFormatOptions *options, CbSubject subject,
                          GError **error);
void cb_sampled_free(CbSampled *sampled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbSampled, cb_sampled_free)

/* The children at one level that --depth, --min-percent and --top leave; `top` applies where the
 * options give none. Those that it cuts off are summed in `rest`. The caller frees the array. */
typedef struct {
    guint n;
    CbCost costs[CB_N_SAMPLE_COSTS]; /* their self costs */
} CbRest;
GPtrArray *cb_sampled_children(const CbSampled *sampled, const CbTreeNode *parent, CbLevel level,
                               guint top, CbRest *rest);

/* For people: the tables, with a line that says what 100% is. */
void cb_print_sampled(const CbSampled *sampled, FILE *out);
/* Its part for CB_SHOW_SOURCE. */
void cb_print_source(const CbSampled *sampled, FILE *out);

void cb_sampled_csv(const CbSampled *sampled, FILE *out);

/* The members of the report's object that hold samples, each after a comma. */
void cb_sampled_json(const CbView *view, const CbFormatOptions *options, FILE *out);
