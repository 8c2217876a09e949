/*
 * The cali:select probes that this recorder has placed. They never fire: the kernel raises their
 * semaphore in the probed process, which turns its marks on, and a fork inherits it. The semaphore
 * counts the probed sites, and marks are muted only while that is 1. So each recorder takes a site
 * of its own, from a row of nops.
 */
#pragma once

#include "loader/attach/uprobe.h"

typedef struct CbSelections CbSelections;

CbSelections *cb_selections_new(void);
void cb_selections_free(CbSelections *selections);

/* FALSE if all sites were taken, so that ours may be another recorder's too. */
gboolean cb_selections_are_exclusive(const CbSelections *selections);

/* Probes our site among those that begin at `first`'s offset, as cb_uprobe_place does. `module`
 * only tells files apart. FALSE, with errno, if it failed. */
gboolean cb_selections_add(CbSelections *selections, gconstpointer module, CbUprobe first,
                           const CbTarget *only);
void cb_selections_drop(CbSelections *selections, gconstpointer module);

/*
 * Selections pile up as processes come and go, but removing one takes it from every forked child
 * that only inherited it. So they are removed together, once all who are in scope have been
 * selected afresh: start a renewal, select, and end it a moment later, when no fork is under way.
 */
guint cb_selections_count(const CbSelections *selections);
void cb_selections_start_renewal(CbSelections *selections);
void cb_selections_end_renewal(CbSelections *selections);
