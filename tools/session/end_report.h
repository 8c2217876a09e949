/* Our own text report, as detailed-report or a command such as fprof prints it at the end. */
#pragma once

#include "tools/recipes/outputs.h"
#include "tools/session/session.h"

/* `file` is the recording. */
void cb_end_report_append(GString *text, const CbDetails *wanted, const CbProfile *profile,
                          const char *file, CbTerminal terminal);
