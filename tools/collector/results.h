/* What turns a configuration's arena into profiles and files: in its writer, or else in the process
 * itself. */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/reader.h"
#include "tools/session/config.h"
#include "tools/session/session.h"

typedef struct CbOutputs CbOutputs;

/* Whose results they are. */
typedef struct {
    const char *directory; /* the program's at the start */
    pid_t pid;
    gboolean is_child;
    const CbTerminal *streams; /* as for cb_end_reports_print */
    gboolean is_job;           /* the job's, and not this rank's */
} CbResultsOwner;

/* In an MPI job, some of a configuration's outputs are the job's (job.h), and the rest each rank's
 * own. This says which to write. */
typedef enum {
    CB_PART_OWN = 1 << 0,
    CB_PART_JOB_FILES = 1 << 1,
    CB_PART_JOB_STREAMS = 1 << 2,
    CB_PART_JOB = CB_PART_JOB_FILES | CB_PART_JOB_STREAMS,
    CB_PART_MEANWHILE = CB_PART_OWN | CB_PART_JOB_FILES, /* those under the rank's own names */
    CB_PART_ALL = CB_PART_OWN | CB_PART_JOB,
} CbOutputPart;

/* Those of CB_PART_JOB that it has. */
CbOutputPart cb_job_parts(const CbConfig *config);

typedef struct {
    CbArena arena;
    CbTableReader reader;
    CbRecordOptions options;
    CbOutputs *outputs; /* NULL until opened */
    CbProfile *taken;
    uint64_t harvested_retirements;
    CbOutputPart part; /* all, once opened */
    gboolean written;
    uint64_t written_marks;
} CbResults;

/* The options borrow from `config`. Their trace only says that there will be one. */
gboolean cb_results_plan(CbRecordOptions *options, const CbConfig *config, GError **error);
void cb_results_clear_plan(CbRecordOptions *options);

/* The arena must have been started, and `options` planned. */
gboolean cb_results_open(CbResults *results, const CbConfig *config, const CbResultsOwner *owner,
                         GError **error);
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

/* The names of the rank's own files that stand in for the job's, each with its NUL. */
void cb_results_list_stand_ins(const CbResults *results, GString *names);

/* For a profile that is no arena's. `config` must outlive them. */
CbOutputs *cb_outputs_open(const CbConfig *config, const CbResultsOwner *owner, GError **error);
void cb_outputs_free(CbOutputs *outputs);
gboolean cb_outputs_write(CbOutputs *outputs, CbProfile *profile, CbOutputPart part, int verbosity,
                          GError **error);
gboolean cb_outputs_have_written(const CbOutputs *outputs, const char *name);

/* Only the files, and without a word: a failure is told when the program asks for them. */
gboolean cb_outputs_have_files(const CbOutputs *outputs);
void cb_outputs_write_checkpoint(CbOutputs *outputs, CbProfile *profile, CbOutputPart part);

/* In the program, before a write: what it has printed comes before a report. */
void cb_outputs_flush_stdout(const CbConfig *config);
