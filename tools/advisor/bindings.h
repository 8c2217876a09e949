/*
 * The part of the rules' API that is written in C. It runs only in a rule's own process, where what
 * a Lua error leaves unfreed counts against the rule's limit and goes when the rule ends.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <lua.h>

/* What a rule has said so far. */
typedef struct {
    json_t *advice;
    json_t *lacking;
    size_t text_bytes;
} CbOutcome;

/* Sets the globals. The runs (CbRun) and the outcome must outlive the state. */
void cb_bindings_open(lua_State *lua, const GPtrArray *runs, CbOutcome *outcome);

/* Sets `runs` alone (run_tables.c). */
void cb_bindings_open_runs(lua_State *lua, const GPtrArray *runs);
