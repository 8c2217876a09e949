/* Records running programs into a file, for every subcommand that does. */
#pragma once

#include "tools/session/targets.h"

/* Gives the exit status. */
int cb_attach(const CbTargets *targets, GError **error);
