/* The formats of a comparison. Each writes to a stream, which the caller checks for errors. */
#pragma once

#include "tools/diff/diff.h"
#include "tools/report/format.h"

void cb_diff_format_text(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_markdown(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_html(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
void cb_diff_format_json(const CbDiff *diff, const CbFormatOptions *options, FILE *out);

/* The path, or what stands for one; safe for a terminal. The caller frees it. */
char *cb_diff_line_name(const CbDiff *diff, const CbDiffLine *line);
