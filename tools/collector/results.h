/* What turns a configuration's arena into profiles and files: in its writer, or else in the process
 * itself. */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/reader.h"
#include "tools/collector/mailbox.h"
#include "tools/recipes/running_query.h"
#include "tools/session/destinations.h"
#include "tools/session/output/ranks.h"

typedef struct {
    CbArena arena;
    CbTableReader reader;
    CbRecordOptions options;
    const CbConfig *config; /* NULL until opened, as are the next two */
    CbDestinations *destinations;
    CbRanks *ranks;
    /* Only a trace keeps descriptors open, which the program could close or run short of. Its file
     * is a scratch file unless it has a fixed name. */
    CbRunningQuery *running_query; /* or NULL */
    CbOutput *trace_output;
    gboolean trace_has_name, trace_is_described, trace_has_totals;
    CbProfile *taken;
    char context[CB_CONTEXT_BYTES]; /* of what was taken */
    uint64_t harvested_retirements;
    CbOutputPart part; /* all, once opened */
    gboolean written;
    uint64_t written_marks;
} CbResults;

/* The options borrow from `config`. Their trace only says that there will be one. */
gboolean cb_results_plan(CbRecordOptions *options, const CbConfig *config, GError **error);
void cb_results_clear_plan(CbRecordOptions *options);

/* The arena must have been started, and `options` planned. Of the owner, it needs the directory,
 * the pid, is_child and the streams. */
gboolean cb_results_open(CbResults *results, const CbConfig *config, CbOwner owner, GError **error);
void cb_results_clear(CbResults *results);

/* Whether so many threads have ended since this last said so. */
gboolean cb_results_threads_ended(CbResults *results, uint64_t threads);
/* Moves what waits in the queue on, and frees the room of threads that have ended. */
void cb_results_poll(CbResults *results);

/* Sets `taken` to a profile of all so far, and gives its marks. With a `now_ns` of 0, each thread
 * ends where it has been brought up to, and the profile is complete. */
uint64_t cb_results_take(CbResults *results, uint64_t now_ns, uint64_t duration_ns);
/* Writes and prints `taken`. */
gboolean cb_results_write(CbResults *results, int verbosity, GError **error);

/* A trace's file has its name from the first write on, and goes on growing. This gives it `taken`
 * as its totals, if it has grown. */
void cb_results_complete_trace(CbResults *results, int verbosity);
/* The validator service's lines, once the last profile has been taken. The caller frees them. */
char *cb_results_validate(CbResults *results, int verbosity);

/* Writes the job's reports from an earlier profile, as this rank's own. */
gboolean cb_results_write_unreported(CbResults *results, CbProfile *profile, GError **error);

/* Only the files, and without a word: a failure is told when the program asks for them. */
gboolean cb_results_have_files(const CbResults *results);
void cb_results_write_checkpoint(CbResults *results);

/* Sets `part`, and appends the names of the rank's own files that stand in for the job's, each with
 * its NUL. */
void cb_results_set_part(CbResults *results, CbOutputPart part, GString *names);

/* Appends what a query makes of `taken`, with the records of the spec at that index. */
gboolean cb_results_report(CbResults *results, guint spec, const char *query, GString *text,
                           GError **error);
/* The partial of an output that reads the trace, by its index; NULL if that fails. */
GBytes *cb_results_traced(CbResults *results, guint output);

/* A context as CbFlush has it. */
GHashTable *cb_context_parse(const char *context);

/* In the program, before a write: what it has printed comes before a report. */
void cb_outputs_flush_stdout(const CbConfig *config);
