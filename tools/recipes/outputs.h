/*
 * What a configuration writes, as plain data. An output is a file or stream, and mostly a list of
 * sections. As in Caliper, each section is two queries:
 *
 *   one rank's records --local query--> rows --cross query, over all ranks--> rows --> printer
 *
 * sections.h runs them. The services in serve_outputs.c make them from a channel's settings.
 */
#pragma once

#include "tools/cali/record.h"
#include "tools/recipes/spec.h"

#include "loader/model/profile.h"

/* The records that one of Caliper's services would flush for a process (NULL: all of them). */
typedef void CbSourceFunc(const CbProfile *profile, const CbProcess *process,
                          const CbChannelSpec *spec, CbStore *store, CbRecordFunc *take,
                          void *data);

typedef enum {
    CB_FROM_AGGREGATE = 1 << 0,
    CB_FROM_LOOP_MONITOR = 1 << 1,
    CB_FROM_TRACE = 1 << 2,
} CbSources;

typedef struct CbConfigOutput CbConfigOutput;

/* Runs on rank 0 for each row of a section, and may append sections that depend on it. */
typedef void CbSectionFollow(const CbConfigOutput *output, const CbRecord *row,
                             GPtrArray *sections);

/* It owns its strings. Any may be NULL. */
typedef struct {
    CbSources sources;
    const CbChannelSpec *spec; /* for the sources; NULL: the output's */
    char *local_query;         /* NULL: every record */
    char *cross_query;         /* NULL: none, and the local query has the FORMAT */
    char *title;               /* printed before it, as it is, unless the output is .cali */
    char *channel;             /* each row gets it as spot.channel */
    char *metrics_global;      /* a global that lists the names of its aggregations */
    gboolean is_silent;        /* its rows are only for `follow` */
    CbSectionFollow *follow;
    GPtrArray *partials; /* GBytes, of the other ranks (sections.h) */
} CbOutputSection;

/* Appends one to a list from cb_sections_new, with copies of the queries. */
CbOutputSection *cb_sections_add(GPtrArray *sections, CbSources sources, const char *local_query,
                                 const char *cross_query);
/* The same for a copy of another, without its partials. */
CbOutputSection *cb_sections_add_like(GPtrArray *sections, const CbOutputSection *like);
GPtrArray *cb_sections_new(void);

/* What our own text report is to show. */
typedef struct {
    gboolean stats; /* with the shortest, mean and longest visit */
    gboolean io_rates;
    /* A loop report has one or both of these. */
    gboolean loop_summary;
    gboolean loop_series;
    char **loops;    /* the names of those to show; NULL: all */
    guint32 subject; /* a CbSubject */
} CbDetails;

typedef enum {
    CB_OUTPUT_TEXT,     /* each section in its query's format, or else as a table */
    CB_OUTPUT_CALI,     /* all sections, and then the globals, as one .cali stream */
    CB_OUTPUT_DETAILED, /* our own text report */
    CB_OUTPUT_TRACE,    /* the trace's file itself */
} CbOutputKind;

struct CbConfigOutput {
    CbOutputKind kind;
    guint index; /* among its configuration's */
    const CbChannelSpec *spec;
    char *name;                /* a stream's, or a pattern (file_names.h); NULL: the default one */
    char *directory;           /* for a file's name, or NULL */
    gboolean has_recipes_name; /* the user gave none, so a flush that clears begins another file */
    gboolean append;
    gboolean across_ranks;   /* an MPI job has one for all its ranks */
    gboolean at_finalize;    /* MPI_Finalize writes it, even with no flush */
    gboolean embeds_profile; /* beside Caliper's rows (tools/cali/embedded.h) */
    gboolean is_recording;   /* a plain profile or trace, for which the command has its own */
    GPtrArray *sections;     /* CbOutputSection */
    GPtrArray
        *serial_sections; /* or NULL: in their place, where it turns out that there is no MPI */
    GArray *globals;      /* CbGlobal: a .cali stream's own, beside the channel's */
    CbDetails details;
};

/* Appends one to a list that frees with cb_config_output_free. An empty name is none. */
CbConfigOutput *cb_config_output_new(GPtrArray *outputs, const CbChannelSpec *spec,
                                     CbOutputKind kind, const char *name);
void cb_config_output_free(gpointer output);

/* Adds or replaces one of its globals. One that is a section's metrics_global gets that list. */
void cb_config_output_set_global(CbConfigOutput *output, const char *name, const char *text);

gboolean cb_config_output_reads_trace(const CbConfigOutput *output);
/* Whether rank 0 needs the job's profile for it, beside the rows of its sections. */
static inline gboolean cb_config_output_needs_profile(const CbConfigOutput *output)
{
    return output->embeds_profile || output->kind == CB_OUTPUT_DETAILED;
}
