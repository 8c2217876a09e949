/*
 * Ranked advice on the recordings of one program. runs.h picks the recordings, sandbox.h runs each
 * rule, and bindings.h and library/ are what a rule sees. docs/advice.md describes the result.
 * The library is there only in a build with Lua, which defines CALI_BPF_LUA.
 */
#pragma once

#include "loader/model/profile.h"

#include <jansson.h>

typedef struct CbAdvisor CbAdvisor;

/* What one rule may use. */
typedef struct {
    uint64_t instructions;
    uint64_t memory_bytes;
    uint64_t cpu_ns;
} CbRuleLimits;

typedef struct {
    double min_index;
    uint32_t min_count;
    uint32_t max_count;
    const char *const *rules; /* the user's files and directories, up to a NULL; may be NULL */
    gboolean no_default_rules;
    const char *data_directory; /* with library/ and rules/; NULL: this executable's */
    CbRuleLimits limits;        /* for an empty recording; each record adds to them */
} CbAdviceOptions;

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
