/* Which collector records the command of `run`. */
#pragma once

#include "tools/session/record_options.h"

/* Sets record.in_process if that is asked for, or if BPF is not to be had and was not demanded, and
 * then gets ready for it: call this before the command's process is made. */
gboolean cb_choose_collector(CbRecordArguments *arguments, GError **error);
