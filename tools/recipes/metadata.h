/* metadata(KEY=VALUE,...) and metadata(file=NAME,keys="A,B.C"). */
#pragma once

#include "tools/recipes/spec.h"

/* `text` is what stood in the parentheses. What is wrong with it costs a warning, not the profile.
 */
void cb_metadata_add(CbChannelSpec *spec, const char *text);
