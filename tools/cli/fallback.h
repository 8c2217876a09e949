/* Choosing the collector for a command: BPF if that works, and else the in-process one. */
#pragma once

#include "tools/session/record_options.h"

/* Records with the collector that `arguments` demand, and gives the exit status. If that is a
 * fallback, `no_bpf` has the reason, for cb_say_fallback. It may fail with CB_ERROR_NO_BPF only
 * if it can be called again. */
typedef int (*CbAttemptFunc)(CbRecordArguments *arguments, const GError *no_bpf, void *data,
                             GError **error);

/* Calls `record` once, or twice if the BPF programs do not load or attach. */
int cb_record_with_fallback(CbRecordArguments *arguments, CbAttemptFunc record, void *data,
                            GError **error);

/* One line, unless `no_bpf` is NULL. */
void cb_say_fallback(const GError *no_bpf);
