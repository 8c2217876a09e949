/*
 * A recording as one HTML page that needs no server and no network.
 *
 * The page is a fixed script and style (assets/), and one JSON object that the script draws.
 * page.h writes that frame, for `diff` too. For a recording, html.c reads the files into a report
 * and the advisor, and writes the run's metadata, the warnings and the advice. nodes.c writes the
 * tree of calls (analysis/calls.h) with every node's numbers, job.c a parallel job's delays, and
 * slices.c a trace's timeline.
 *
 * The columns come from the view that a text report prints; the script sums only for its graphs.
 * Users' text is only ever in the JSON, and a content security policy allows no other script.
 */
#pragma once

#include "tools/export/export.h"
#include "tools/html/page.h"

#define CB_MAX_PAGE_SLICES 50000
#define CB_MAX_PAGE_TRACKS 256

CbExportWrite cb_export_html;

/* The report must have kept its threads. */
void cb_page_write_calls(const CbCallTree *calls, CbPage *page);

/* Nothing without MPI calls or OpenMP's regions. */
void cb_page_write_job(const CbView *view, CbPage *page);

/* Reads the job's files once more, and writes the longest slices of those that are traces, in
 * memory that does not grow with events. What is left out is told on the page. */
void cb_page_write_timeline(const CbExport *job, CbPage *page);
