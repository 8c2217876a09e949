/*
 * A profile: what one recording measured, as plain data with no tie to BPF or to a file format. The
 * recorder fills one from its tables, tools/cali turns one into records and back, and every report
 * starts from one.
 *
 * A row has the numbers (metrics.h) of one thread, one call path of marked regions, and one group,
 * which is the values that the --group-by attributes had. Rows hold self values only, so they add
 * up in any order; inclusive times are left to the analysis tree. A sample is like a row with a
 * stack of frames beside its path, and a count and a weight for its numbers, as in perf.
 *
 * Paths, groups, frames and strings are interned: within one profile, equal means the same pointer,
 * and a path's index serves for arrays beside it. The profile owns everything that these functions
 * return, and never removes or moves any of it.
 *
 * The rest describes the whole run, and is called its summary: run metadata by key, the program's
 * globals, notes for the reader, and the health (health.h), which counts what was lost. A profile
 * may also hold the runs of a benchmark (benchmark.h), or be an interval of `serve` (intervals.h).
 */
#pragma once

#include "loader/model/health.h"
#include "loader/model/metrics.h"
#include "loader/model/spread.h"
#include "loader/model/usage.h"

typedef struct CbProfile CbProfile;

/* Which of Caliper's nested attributes a region is a value of. */
typedef enum {
    CB_KIND_REGION,
    CB_KIND_PHASE,
    CB_KIND_COMM_REGION,
    CB_KIND_LOOP,
    CB_KIND_OVERFLOW,  /* a labelled row that takes the time of what went past a limit */
    CB_KIND_ATTRIBUTE, /* a value of a nested attribute of the program's own */
} CbKind;

/* Interned: equal paths of one profile are one pointer. NULL is the empty path. */
typedef struct CbPath {
    const struct CbPath *parent;
    CbKind kind;
    const char *name;      /* any bytes but NUL; may be empty, need not be UTF-8 */
    uint32_t index;        /* counts the profile's paths from 0; a parent's is the smaller */
    uint32_t depth;        /* 1 for an outermost region */
    const char *attribute; /* its name for CB_KIND_ATTRIBUTE, and otherwise NULL */
} CbPath;

/* The values that the --group-by attributes had, last attribute first; one with no value is left
 * out. Interned, like paths. NULL is no value at all. */
typedef struct CbGroup {
    const struct CbGroup *parent;
    const char *attribute; /* such as "solver" or "iteration#timestep" */
    CbType type;
    CbValue value;
} CbGroup;

typedef struct {
    const char *attribute;
    CbType type;
    CbValue value;
} CbGlobal;

/* One program image: a process that calls exec is two of these with one pid. */
typedef struct {
    int64_t pid;         /* 0 if this stands for several short-lived processes of `program` */
    uint64_t merged;     /* how many processes it stands for; 1 unless pid is 0 */
    const char *program; /* the executable's base name */
    const char *command; /* NULL if the process ended before it could be read */
    const char *build_id;
    gboolean has_rank;
    int64_t rank; /* its number in a parallel job */
    /* If not 0, it is the sum of so many ranks. It then has no rank or pid, but has spreads. */
    uint64_t n_ranks;
    uint64_t run; /* from 1 in a benchmark (benchmark.h), and otherwise 0 */
    /* How many of `merged` are a process that another image counts, from before or after an exec.
     * Older files do not say. */
    gboolean has_continued;
    uint64_t continued;
} CbProcess;

typedef struct {
    const CbProcess *process;
    int64_t tid;     /* 0 if this stands for several short-lived threads */
    uint64_t merged; /* how many threads it stands for; 1 unless tid is 0 */
    const char *name;
    const CbPath *origin; /* what was open in the thread that started this one, and stayed open
                             while it worked */
    uint64_t continued;   /* as for a process */
} CbThread;

/* Caliper's name for the attribute, such as "comm.region". */
const char *cb_kind_name(CbKind kind);
/* The same, or the name of the program's own attribute. */
const char *cb_path_attribute(const CbPath *path);

/* The regions of the OpenMP adapter. `path` may be NULL. */
gboolean cb_path_is_openmp_parallel(const CbPath *path);
gboolean cb_path_is_openmp_wait(const CbPath *path);

/* Whether it is an MPI call's, by Caliper's name for those. */
static inline gboolean cb_path_is_mpi(const CbPath *path)
{
    return path && g_strcmp0(path->attribute, "mpi.function") == 0;
}

CbProfile *cb_profile_new(void);
void cb_profile_free(CbProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbProfile, cb_profile_free)

const CbPath *cb_profile_path(CbProfile *profile, const CbPath *parent, CbKind kind,
                              const char *name);

const CbPath *cb_profile_attribute_path(CbProfile *profile, const CbPath *parent,
                                        const char *attribute, const char *name);
/* The last name of `like`, which may be another profile's, below `parent`. */
const CbPath *cb_profile_path_like(CbProfile *profile, const CbPath *parent, const CbPath *like);

const CbGroup *cb_profile_group(CbProfile *profile, const CbGroup *parent, const char *attribute,
                                CbType type, CbValue value);
/* This profile's group with the values of another's. */
const CbGroup *cb_profile_group_like(CbProfile *profile, const CbGroup *like);

/* Each call adds one more, copying the strings. The caller may go on changing `merged`. */
CbProcess *cb_profile_add_process(CbProfile *profile, const CbProcess *process);
CbThread *cb_profile_add_thread(CbProfile *profile, const CbThread *thread);

/* The row of this thread and path; made, all zero, if there is none. */
CbMetrics *cb_profile_row(CbProfile *profile, const CbThread *thread, const CbPath *path);

/* cb_profile_row is this with a NULL group. Self time and counters belong to the values at that
 * time, a visit to the values at its end, and open visits and series to the NULL group. */
CbMetrics *cb_profile_group_row(CbProfile *profile, const CbThread *thread, const CbPath *path,
                                const CbGroup *group);

/* A global attribute of the program (cali_set_global_*). A later value replaces an earlier. */
void cb_profile_set_global(CbProfile *profile, const char *attribute, CbType type, CbValue value);

/* While a profile is closed, asking for a group that it lacks gives NULL, and so does asking for a
 * path that it lacks, unless that is an overflow row's. */
void cb_profile_close(CbProfile *profile, gboolean closed);
size_t cb_profile_n_keys(const CbProfile *profile); /* its paths and groups */

CbHealth *cb_profile_health(CbProfile *profile);

/* Counts ends of `ended` that came while `open` (NULL: nothing) was the innermost region.
 * Adds to the health's mismatched_ends; equal pairs are kept once, and the first 64 only. */
void cb_profile_add_mismatch(CbProfile *profile, const char *ended, const char *open,
                             uint64_t count);

/* A sentence from the recorder that a report repeats under its table. Equal ones are kept once. */
void cb_profile_add_note(CbProfile *profile, const char *note);
G_GNUC_PRINTF(2, 3) void cb_profile_add_notef(CbProfile *profile, const char *format, ...);

/* Run metadata, under its names in the JSON report's "meta". */
void cb_profile_set_text(CbProfile *profile, const char *key, const char *value);
void cb_profile_set_number(CbProfile *profile, const char *key, uint64_t value);
void cb_profile_unset_meta(CbProfile *profile, const char *key);
/* Keeps only the first so many notes, and globals. Gives whether there were more. */
gboolean cb_profile_limit_summary(CbProfile *profile, guint n_notes, guint n_globals);

/* A hash of the launcher's name for a parallel job. */
#define CB_META_JOB "job"
/* When a rank's process started, and when its recording was taken, since 1970. */
#define CB_META_RANK_START "rank_start_us"
#define CB_META_RANK_END "rank_end_us"
/* "mpi" if the rank is MPI's own, and not from the launcher's variables. */
#define CB_META_RANK_SOURCE "rank_source"
/* How many ranks were reduced into this profile in the program (tools/analysis/reduce.h). */
#define CB_META_REDUCED "reduced_ranks"

/* Adds a copy of everything in `from` to `into`. Its threads and processes stay apart. */
void cb_profile_append(CbProfile *into, const CbProfile *from);
/* The same, without the processes that `keep` turns down. */
void cb_profile_append_some(CbProfile *into, const CbProfile *from,
                            gboolean (*keep)(const CbProcess *process, const void *data),
                            const void *data);
/* Only the rows, samples, snapshots and spreads. `owners` goes from each thread and process whose
 * data is wanted to the one of `into` that gets it; several may go to one. */
void cb_profile_append_data(CbProfile *into, const CbProfile *from, GHashTable *owners);

/* Gives `into` all the paths of `from`, and lists them by their index there. The caller frees the
 * list. */
const CbPath **cb_profile_copy_paths(CbProfile *into, const CbProfile *from);

static inline const CbPath *cb_path_copy(const CbPath *const *copies, const CbPath *path)
{
    return path ? copies[path->index] : NULL;
}

/* ---- Sampled stacks ---- */

#define CB_SAMPLE_CPU "cpu-clock"   /* the weight is CPU time in nanoseconds */
#define CB_SAMPLE_OFF_CPU "off-cpu" /* and here the time blocked; the count is of waits */

/* One level of a stack. Interned: equal stacks of one profile are one pointer. */
typedef struct CbFrame {
    const struct CbFrame *caller; /* NULL for the outermost that was seen */
    const char *function;         /* demangled; never NULL */
    const char *module;           /* the path of its executable or library, or "[kernel]" */
    const char *file;             /* NULL if unknown */
    uint32_t line;                /* where it was, or made its call; 0 if unknown */
    gboolean inlined;             /* into its caller */
    uint32_t index; /* counts the profile's frames from 0; a caller's is the smaller */
    uint32_t depth; /* 1 for the outermost */
} CbFrame;

#define CB_KERNEL_MODULE "[kernel]"
/* The outermost function of a stack that could not be followed to its end. It is any number of
 * frames, and no caller of the next. */
#define CB_UNKNOWN_CALLERS "[unknown callers]"

typedef struct {
    const CbThread *thread;
    const CbPath *path;   /* NULL outside every region */
    const CbGroup *group; /* NULL if none */
    const CbFrame *stack; /* the innermost frame; never NULL */
    const char *event;    /* CB_SAMPLE_CPU, CB_SAMPLE_OFF_CPU, or a counter's name in perf */
    uint64_t count;
    uint64_t weight; /* how much of the event these samples stand for */
} CbSample;

/* A frame like `frame`, whose caller, index and depth are ignored, below `caller`. NULL if
 * the profile is closed and lacks it. */
const CbFrame *cb_profile_frame(CbProfile *profile, const CbFrame *caller, const CbFrame *frame);

/* As cb_profile_copy_paths. */
const CbFrame **cb_profile_copy_frames(CbProfile *into, const CbProfile *from);

/* Adds to the sample with the same thread, path, group, stack and event, which are this profile's.
 */
void cb_profile_add_sample(CbProfile *profile, const CbSample *sample);

/* ---- Ranks that were merged ---- */

/* What the rows of a process with n_ranks cannot tell. The spreads of a process are to be trusted
 * only if the one with no path counts all its ranks. */
typedef struct {
    const CbProcess *process;
    const CbPath *path; /* NULL for the whole of each rank */
    const CbGroup *group;
    uint64_t by_name; /* 1: it is of all paths that end in this one's name, as in a flat report */
    CbRankSpread inclusive;
    CbTimeUsage usage;
} CbSpread;

/* Adds to the spread with the same process, path, group and by_name. Those are this profile's. */
void cb_profile_add_spread(CbProfile *profile, const CbSpread *spread);

/* ---- Reading: everything is listed in the order in which it was added ---- */

typedef struct {
    const CbThread *thread;
    const CbPath *path; /* NULL for what happened outside every region */
    CbMetrics metrics;
    const CbGroup *group;
    /* Of a worker of an OpenMP team: the path that it worked for, below which `path` belongs. Of
     * rows that differ only in this, the first alone counts the thread in `threads`. */
    const CbPath *origin;
} CbRow;

/* A worker's time outside its own regions, which is shown only below its origin. */
static inline gboolean cb_row_is_only_for_nesting(const CbRow *row)
{
    return row->origin && !row->path && row->metrics.counters.n == 0;
}

/* The row with the thread, path, group and origin of `like`, which are this profile's. */
CbMetrics *cb_profile_row_like(CbProfile *profile, const CbRow *like);

typedef struct {
    const char *ended;
    const char *open; /* NULL if nothing was */
    uint64_t count;
} CbMismatch;

typedef struct {
    const char *key;
    const char *text; /* NULL if the value is `number` */
    uint64_t number;
} CbMeta;

typedef struct {
    GPtrArray *paths;      /* CbPath */
    GPtrArray *processes;  /* CbProcess */
    GPtrArray *threads;    /* CbThread */
    GPtrArray *rows;       /* CbRow */
    GPtrArray *mismatches; /* CbMismatch */
    GPtrArray *notes;      /* char */
    GPtrArray *meta;       /* CbMeta */
    GPtrArray *globals;    /* CbGlobal */
    GPtrArray *frames;     /* CbFrame */
    GPtrArray *samples;    /* CbSample */
    GPtrArray *snapshots;  /* CbSnapshot (monitor.h) */
    GPtrArray *spreads;    /* CbSpread */
    CbHealth health;
} CbContents;

/* A view to read from. It follows later changes to the profile. */
const CbContents *cb_profile_contents(const CbProfile *profile);

/* The names of `path`, which may be another profile's, below `parent`. */
const CbPath *cb_profile_graft(CbProfile *profile, const CbPath *parent, const CbPath *path);

/* The path and its ancestors, outermost first. The caller frees the array. */
GPtrArray *cb_path_levels(const CbPath *path);

/* NULL if the key was not set. */
const CbMeta *cb_profile_meta(const CbProfile *profile, const char *key);
/* NULL, and 0, also if it has a value of the other kind. */
const char *cb_profile_text(const CbProfile *profile, const char *key);
uint64_t cb_profile_number(const CbProfile *profile, const char *key);
/* A text in ISO 8601, in whole seconds since 1970; 0 if there is none. */
int64_t cb_profile_time_s(const CbProfile *profile, const char *key);
const CbGlobal *cb_profile_global(const CbProfile *profile, const char *attribute);

/* The part of cb_profile_append that concerns the whole run: health, mismatches, notes and the
 * meta keys and globals that `into` lacks. The sum is complete if both are, or if `into` held
 * nothing yet. */
void cb_profile_append_summary(CbProfile *into, const CbProfile *from);

/* The program that a recording is about, when shells and launchers are in it too: a process of the
 * build with the most time in regions, or else on a CPU. NULL if there is none. */
const CbProcess *cb_profile_main_process(const CbProfile *profile);
