/* A recording's options, from the words that `cali-bpf attach` takes. */
#pragma once

#include "tools/session/targets.h"

gboolean cb_parse_words(const char *const *words, CbTargets *targets, GError **error);
