/*
 * Runs an output's sections (outputs.h) with the query engine, and prints them.
 *
 * In a job, each rank runs the local query on its own records and feeds the cross query. What that
 * holds then is a *partial*: its groups with their accumulators, as .cali text. Partials merge in
 * any order to what one engine would have made of all rows, and are as large as the result. Whoever
 * moves them (tools/collector/job.h, or a reader of the ranks' files) does this:
 *
 *   for each of cb_flush_sections(), which grows meanwhile:
 *       put the other ranks' cb_section_partial() into its `partials`
 *       cb_flush_follow()
 *   cb_output_print()
 */
#pragma once

#include "tools/query/query.h"
#include "tools/recipes/outputs.h"

/* All that outputs are made from. It owns its members, and all but the first may be NULL. */
typedef struct {
    CbProfile *profile; /* one rank's, or that of several, each of which then has its local query */
    gboolean has_mpi;
    char *trace;         /* the name of its trace's file */
    GBytes *summed;      /* in place of that: the groups of its running query */
    GHashTable *traced;  /* in place of that: by an output's index, its first section's partial */
    GHashTable *context; /* by attribute: the values that the flushing thread had, as text */
    /* On rank 0 of a job. */
    CbProfile *sum;       /* of all ranks; only their summaries, if no output needs more */
    GHashTable *sections; /* by an output's index */
} CbFlush;

/* Takes the profile. NULL for NULL. */
CbFlush *cb_flush_new(CbProfile *profile);
/* With no sum and no sections. */
CbFlush *cb_flush_copy(const CbFlush *flush);
void cb_flush_free(CbFlush *flush);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbFlush, cb_flush_free)

/* Takes the partial. */
void cb_flush_set_traced(CbFlush *flush, const CbConfigOutput *output, GBytes *partial);

/* The flush's own copy of the output's sections. */
GPtrArray *cb_flush_sections(CbFlush *flush, const CbConfigOutput *output);
/* Appends those that follow from the one at `index`, whose partials are all there. */
void cb_flush_follow(CbFlush *flush, const CbConfigOutput *output, guint index);

/* The one that takes its records; NULL if it is faulty. The caller frees it. */
CbQuery *cb_section_first_query(const CbOutputSection *section);

/* Of this rank's rows and the section's partials. A rank that only passes those on has neither an
 * output nor a flush. NULL if one of them cannot be read. */
GBytes *cb_section_partial(const CbOutputSection *section, const CbConfigOutput *output,
                           const CbFlush *flush);

/* Appends an output of the kind CB_OUTPUT_TEXT or CB_OUTPUT_CALI. */
gboolean cb_output_print(const CbConfigOutput *output, const CbFlush *flush, GString *text,
                         GError **error);

/* The same, and a .cali stream leaves so many ids unused: at least CB_STAMP_IDS. */
gboolean cb_output_print_from(const CbConfigOutput *output, const CbFlush *flush,
                              uint64_t unused_ids, GString *text, GError **error);

/* Appends what the query makes of the records that the spec's buffers hold. */
gboolean cb_spec_report(const CbChannelSpec *spec, const char *query, const CbFlush *flush,
                        GString *text, GError **error);

/* The value of an attribute for a file's name, or NULL. The caller frees it. */
char *cb_flush_value(const CbFlush *flush, const CbChannelSpec *spec, const char *attribute);
