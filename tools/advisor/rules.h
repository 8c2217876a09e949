/* How a rule is found and run. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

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

/* ---- The Lua files (rule_files.c) ---- */

/* The paths of the rules to run, the shipped ones first. A rule of the user's takes the place of an
 * earlier one with the same id. The caller frees the array. */
GPtrArray *cb_find_rules(const CbAdviceOptions *options, GError **error);

/* The caller frees these three. */
char *cb_library_read(const CbAdviceOptions *options, GError **error); /* as one source */
/* The file's name without ".lua". */
char *cb_rule_id(const char *path);
/* With plain line ends and no byte-order mark. */
char *cb_rule_read(const char *path, GError **error);

/* ---- The sandbox (sandbox.c) ---- */

/*
 * Runs one rule in a Lua that can reach nothing outside, within limits. Lua counts instructions and
 * memory only for its own code, and can only raise errors that a rule may catch. So the rule gets a
 * forked process, which a timer watches even inside C functions, and which ends at a limit.
 *
 * `library` and `rule` are Lua source. Gives an object with the arrays "advice" and "lacking", or
 * NULL with *line set to the rule's line, which is 0 if it is not known. */
json_t *cb_sandbox_run(const char *library, const char *rule, const GPtrArray *runs,
                       const CbRuleLimits *limits, int *line, GError **error);

/* ---- What a rule sees (bindings.c, job_bindings.c) ---- */

/*
 * The part of the rules' API that is written in C. It runs only in a rule's own process, where what
 * a Lua error leaves unfreed counts against the rule's limit and goes when the rule ends.
 */

struct lua_State;
struct CbRun;

/* What a rule has said so far. */
typedef struct {
    json_t *advice;
    json_t *lacking;
    size_t text_bytes;
} CbOutcome;

/* Sets the globals. The runs (CbRun) and the outcome must outlive the state. */
void cb_bindings_open(struct lua_State *lua, const GPtrArray *runs, CbOutcome *outcome);

/* Gives the run's table, which is on top, its methods on parallel jobs. */
void cb_job_bindings_open(struct lua_State *lua, const struct CbRun *run);
