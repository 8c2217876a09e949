/*
 * Compares two sets of runs by call path, and tells change from noise.
 *
 * side.h adds up each side's files into one value for each run, region and measure. The regions of
 * both sides are then matched by their names in one tree (analysis/tree.h). Where both sides have
 * repeated runs, each measure of each region gets a t-test of the means (statistics.h). With many
 * regions some would pass it by chance, so Holm's correction is applied to each measure's tests
 * together. --fail-above fails only on a time that is both significant and over the limit.
 *
 * docs/benchmarking.md has the method.
 */
#pragma once

#include "tools/diff/side.h"
#include "tools/report/format.h"

/* The chance that any region of two equal sides is called changed, for each measure. */
#define CB_SIGNIFICANCE 0.05

typedef enum {
    CB_VERDICT_UNTESTED, /* a side has a single run, or did not measure it */
    CB_VERDICT_UNCLEAR,  /* no significant change */
    CB_VERDICT_HIGHER,
    CB_VERDICT_LOWER,
} CbVerdict;

/* One measure of one line. A number that is not known is NAN. */
typedef struct {
    const char *measure;
    double old_mean, new_mean; /* of a run */
    double percent;            /* NAN also if it grew from 0 */
    double margin_percent;     /* half the 95% confidence interval of the difference, of old_mean */
    double p, adjusted_p;      /* before and after the correction for the number of lines */
    CbVerdict verdict;
} CbChange;

typedef enum {
    CB_IN_BOTH,
    CB_ADDED,
    CB_GONE,
} CbPresence;

typedef struct CbDiffLine {
    const struct CbDiffLine *parent; /* NULL for an outermost region */
    const CbPath *path;              /* NULL for the command and the total */
    CbPresence presence;
    /* The first is always the time: elapsed for the command, and otherwise inclusive. The other
     * measures follow, where at least one side has them. */
    guint n_changes;
    CbChange *changes;
} CbDiffLine;

/* An item of run metadata, or a global of the program, in which the sides differ. */
typedef struct {
    char *key;
    char *old_text, *new_text; /* NULL where a side lacks it */
    gboolean is_global;
} CbDifference;

typedef struct {
    double min_percent; /* regions below this share of the time on both sides are left out */
    gboolean has_limit;
    double limit_percent; /* --fail-above */
} CbDiffOptions;

/* Read its members freely; they are the diff's. Texts are raw bytes unless said otherwise. */
typedef struct {
    const CbSide *old_side, *new_side;
    CbDiffOptions options;
    gboolean tested;        /* both sides have repeated runs */
    CbDiffLine *command;    /* NULL unless both sides are benchmarks */
    CbDiffLine *total;      /* all regions together; NULL if neither side has any */
    GPtrArray *regions;     /* CbDiffLine, each before its children, the longest siblings first */
    guint n_hidden;         /* by min_percent */
    guint n_tested;         /* lines whose time was tested */
    GPtrArray *failures;    /* CbDiffLine: significantly slower, and by more than the limit */
    GPtrArray *differences; /* CbDifference */
    GStrv warnings;         /* what a reader must know to trust it; safe for a terminal */
    CbProfile *paths;       /* owns the lines' paths */
} CbDiff;

/* Both sides are finished, and must outlive the diff. */
CbDiff *cb_diff_new(const CbSide *old_side, const CbSide *new_side, const CbDiffOptions *options);
void cb_diff_free(CbDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbDiff, cb_diff_free)

/* NULL if neither side measured it. */
const CbChange *cb_diff_change(const CbDiffLine *line, const char *measure);

/* NULL if `failures` is a verdict. Otherwise the reason why there is none, and what to do. */
const char *cb_diff_why_unjudged(const CbDiff *diff);

/* Each writes to a stream, which the caller checks for errors. */
void cb_diff_format_text(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_markdown(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_html(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_json(const CbDiff *diff, const CbFormatOptions *options, FILE *out);

/* The path, or what stands for one; safe for a terminal. The caller frees it. */
char *cb_diff_line_name(const CbDiff *diff, const CbDiffLine *line);
