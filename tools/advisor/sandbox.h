/*
 * Runs one rule in a Lua that can reach nothing outside, within limits. Lua counts instructions and
 * memory only for its own code, and can only raise errors that a rule may catch. So the rule gets a
 * forked process, which a timer watches even inside C functions, and which ends at a limit.
 */
#pragma once

#include "tools/advisor/advisor.h"

/* `library` and `rule` are Lua source. Gives an object with the arrays "advice" and "lacking", or
 * NULL with *line set to the rule's line, which is 0 if it is not known. */
json_t *cb_sandbox_run(const char *library, const char *rule, const GPtrArray *runs,
                       const CbRuleLimits *limits, int *line, GError **error);
