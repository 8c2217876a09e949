/* Finds and reads the Lua files. */
#pragma once

#include "tools/advisor/advisor.h"

/* The paths of the rules to run, the shipped ones first. A rule of the user's takes the place of an
 * earlier one with the same id. The caller frees the array. */
GPtrArray *cb_find_rules(const CbAdviceOptions *options, GError **error);

/* The caller frees these three. */
char *cb_library_read(const CbAdviceOptions *options, GError **error); /* as one source */
/* The file's name without ".lua". */
char *cb_rule_id(const char *path);
/* With plain line ends and no byte-order mark. */
char *cb_rule_read(const char *path, GError **error);
