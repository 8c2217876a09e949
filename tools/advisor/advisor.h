/*
 * Ranked advice on the recordings of one program.
 *
 * runs.h keeps the recordings of the newest build, and sorts them into runs: one execution each,
 * with all its ranks. A rule is a Lua file (rules/, or the user's) that asks a run's records
 * questions in CalQL, and calls advise() with a title, evidence and the share of time at stake.
 * Each rule runs in a sandbox of its own (rules.h), where it sees only the C bindings and the Lua
 * of library/. What the rules said is ranked by that share, and cut. The result is one JSON object,
 * from which the text and the page's advice are printed. docs/advice.md describes it, and the API.
 *
 * This is there only in a build with Lua, which defines CALI_BPF_LUA.
 */
#pragma once

#include "tools/advisor/rules.h"
#include "tools/report/format.h"

#include <jansson.h>

typedef struct CbAdvisor CbAdvisor;

CbAdviceOptions cb_advice_defaults(void);

CbAdvisor *cb_advisor_new(void);
void cb_advisor_free(CbAdvisor *advisor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbAdvisor, cb_advisor_free)

/* Copies the profile. `file` is its name in the advice, and in the commands that this suggests. */
void cb_advisor_add(CbAdvisor *advisor, const CbProfile *profile, const char *file);

/* Lists a file among those that were not used. */
void cb_advisor_set_aside(CbAdvisor *advisor, const char *file, const char *reason);

/*
 * The object that `advise --format json` prints, which the caller frees. A broken rule is listed in
 * it, and is no failure. Each rule runs in a forked child, so call this with no other thread busy.
 */
json_t *cb_advisor_advise(const CbAdvisor *advisor, const CbAdviceOptions *options, GError **error);

/* For people. `advice` is from cb_advisor_advise. Of the options, the width and colour count. */
void cb_advice_print(const json_t *advice, const CbFormatOptions *options, FILE *out);

/* "FILE:LINE: MESSAGE" for one of its "broken_rules". The caller frees it. */
char *cb_broken_rule_text(const json_t *broken);
