#include "tools/advisor/rules.h"

#include "loader/base/text.h"
#include "tools/advisor/runs.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/record.h"
#include "tools/cali/schema.h"
#include "tools/query/check.h"
#include "tools/query/engine.h"
#include "tools/query/layout.h"
#include "tools/query/parser.h"
#include "tools/report/cells.h"

#include <lauxlib.h>
#include <math.h>
#include <string.h>

#define MAX_TEXT_KIB 1024
#define BYTES_PER_TEXT 32 /* so that empty ones count too */

/* ---- What a rule says ---- */

static CbOutcome *outcome_of(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

/* Pops the value. */
static json_t *take_text(lua_State *lua, const char *what)
{
    size_t length = 0;
    const char *text = lua_type(lua, -1) == LUA_TSTRING ? lua_tolstring(lua, -1, &length) : NULL;
    if (!text)
        luaL_error(lua, "'%s' must be text, not %s", what, luaL_typename(lua, -1));
    if ((outcome_of(lua)->text_bytes += length + BYTES_PER_TEXT) > (size_t)MAX_TEXT_KIB << 10)
        luaL_error(lua, "its advice is longer than %d KiB", MAX_TEXT_KIB);
    json_t *copy = cb_json_text(text);
    lua_pop(lua, 1);
    return copy;
}

static void copy_text(lua_State *lua, json_t *piece, const char *field, gboolean required)
{
    if (lua_getfield(lua, 1, field) != LUA_TNIL || required)
        json_object_set_new(piece, field, take_text(lua, field));
}

/* One text stands for a list of one. */
static void copy_list(lua_State *lua, json_t *piece, const char *field)
{
    json_t *list = json_array();
    json_object_set_new(piece, field, list);
    const int type = lua_getfield(lua, 1, field);
    if (type != LUA_TTABLE && type != LUA_TNIL)
        json_array_append_new(list, take_text(lua, field));
    for (lua_Integer i = 1; type == LUA_TTABLE && lua_rawgeti(lua, -1, i) != LUA_TNIL; i++)
        json_array_append_new(list, take_text(lua, field));
}

static void check_fields(lua_State *lua)
{
    static const char *const fields[] = {"index",     "class", "title",   "evidence", "regions",
                                         "functions", "try",   "command", "run",      NULL};
    luaL_checktype(lua, 1, LUA_TTABLE);
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 1))
        if (lua_type(lua, -2) != LUA_TSTRING || !g_strv_contains(fields, lua_tostring(lua, -2)))
            luaL_error(lua, "advice has no field '%s'", luaL_tolstring(lua, -2, NULL));
}

static double check_index(lua_State *lua)
{
    const double index = lua_getfield(lua, 1, "index") == LUA_TNUMBER ? lua_tonumber(lua, -1) : NAN;
    if (!(index >= 0 && index <= 100))
        luaL_error(lua, "'index' must be a number from 0 to 100, not %s",
                   luaL_tolstring(lua, -1, NULL));
    return round(10 * index) / 10;
}

static void copy_run(lua_State *lua, json_t *piece)
{
    if (lua_getfield(lua, 1, "run") == LUA_TNIL)
        return;
    if (!lua_istable(lua, -1) || lua_getfield(lua, -1, "number") != LUA_TNUMBER)
        luaL_error(lua, "'run' must be one of runs");
    json_object_set_new(piece, "run", json_integer(lua_tointeger(lua, -1)));
}

static int advise(lua_State *lua)
{
    static const char *const classes[] = {"general", "cpu", "memory", "io", "system", NULL};
    check_fields(lua);
    luaL_checkstack(lua, 2 * LUA_MINSTACK, NULL);
    json_t *piece = json_pack("{sf}", "index", check_index(lua));
    copy_text(lua, piece, "class", TRUE);
    const char *class = json_string_value(json_object_get(piece, "class"));
    if (!g_strv_contains(classes, class))
        luaL_error(lua, "'class' must be general, cpu, memory, io or system, not '%s'", class);
    copy_text(lua, piece, "title", TRUE);
    copy_list(lua, piece, "evidence");
    copy_list(lua, piece, "regions");
    copy_list(lua, piece, "functions");
    copy_text(lua, piece, "try", FALSE);
    copy_text(lua, piece, "command", FALSE);
    copy_run(lua, piece);
    json_array_append_new(outcome_of(lua)->advice, piece);
    return 0;
}

static int lacks(lua_State *lua)
{
    lua_settop(lua, 2);
    json_t *command = lua_isnil(lua, 2) ? NULL : take_text(lua, "command");
    lua_settop(lua, 1);
    json_t *needs = take_text(lua, "needs");
    json_array_append_new(outcome_of(lua)->lacking,
                          json_pack("{so so*}", "needs", needs, "command", command));
    return 0;
}

/* ---- Text ---- */

/* Takes the text. */
static int give_text(lua_State *lua, char *text)
{
    lua_pushstring(lua, text);
    g_free(text);
    return 1;
}

static uint64_t check_amount(lua_State *lua)
{
    const double amount = luaL_checknumber(lua, 1);
    luaL_argcheck(lua, amount >= 0, 1, "not a number from 0 up");
    return cb_value_to_uint(CB_TYPE_DOUBLE, (CbValue){.d = amount});
}

static int format_duration(lua_State *lua)
{
    return give_text(lua, cb_format_duration(check_amount(lua)));
}

static int format_count(lua_State *lua)
{
    if (lua_isnoneornil(lua, 2))
        return give_text(lua, cb_format_count(check_amount(lua)));
    return give_text(lua, cb_format_count_of(check_amount(lua), luaL_checkstring(lua, 2),
                                             luaL_checkstring(lua, 3)));
}

/* A word that a terminal would not show as it is gets the $'...' form. */
static int shell_word(lua_State *lua)
{
    const char *word = luaL_checkstring(lua, 1);
    g_autofree char *shown = cb_text_for_terminal(word);
    if (g_regex_match_simple("\\A[-A-Za-z0-9_./:,=+@%]+\\z", shown, 0, 0))
        return give_text(lua, g_strdup(word));
    if (g_str_equal(shown, word))
        return give_text(lua, g_shell_quote(word));
    GString *escaped = g_string_new("$'");
    for (const char *at = word; *at; at++) {
        if (g_ascii_isprint(*at) && !strchr("'\\", *at))
            g_string_append_c(escaped, *at);
        else
            g_string_append_printf(escaped, "\\%03o", (unsigned char)*at);
    }
    return give_text(lua, g_string_free(g_string_append_c(escaped, '\''), FALSE));
}

/* ---- Each run as a Lua table ---- */

static void push_datum(lua_State *lua, CbDatum datum)
{
    if (!datum.present)
        lua_pushnil(lua);
    else if (cb_type_is_text(datum.type))
        lua_pushstring(lua, datum.value.s);
    else if (datum.type == CB_TYPE_BOOL)
        lua_pushboolean(lua, datum.value.u != 0);
    else if (datum.type == CB_TYPE_INT || (datum.type != CB_TYPE_DOUBLE && datum.value.i >= 0))
        lua_pushinteger(lua, datum.value.i);
    else
        lua_pushnumber(lua, cb_datum_to_double(datum));
}

/* These four set a member of the table on top. */

static void set_text(lua_State *lua, const char *key, const char *text)
{
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

static void set_number(lua_State *lua, const char *key, uint64_t number)
{
    push_datum(lua, cb_datum_uint(number));
    lua_setfield(lua, -2, key);
}

static void set_flag(lua_State *lua, const char *key, gboolean flag)
{
    lua_pushboolean(lua, flag);
    lua_setfield(lua, -2, key);
}

static void append(lua_State *lua)
{
    lua_rawseti(lua, -2, (lua_Integer)lua_rawlen(lua, -2) + 1);
}

/* ---- Queries ---- */

typedef struct {
    lua_State *lua;
    CbLayout *layout;
} Answer;

static void add_row(const CbRecord *record, void *data)
{
    const Answer *answer = data;
    if (record->kind != CB_RECORD_SNAPSHOT || !cb_layout_load(answer->layout, record))
        return;
    const GPtrArray *columns = answer->layout->columns;
    lua_createtable(answer->lua, 0, answer->layout->star ? 0 : (int)columns->len);
    for (guint c = 0; c < columns->len; c++) {
        const CbQueryColumn *column = columns->pdata[c];
        push_datum(answer->lua, cb_layout_datum(answer->layout, column));
        lua_setfield(answer->lua, -2, column->title);
    }
    append(answer->lua);
}

/* Pushes the rows, or else a message. What `query` only warns of would give a rule wrong figures.
 */
static gboolean push_answer(lua_State *lua, const CbRun *run, const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbQuery) query = cb_query_parse(text, "the query", NULL, &error);
    g_auto(GStrv) warnings = query ? cb_query_check(query, run->store) : NULL;
    if (!query || warnings[0]) {
        lua_pushstring(lua, query ? warnings[0] : error->message);
        return FALSE;
    }
    g_autoptr(CbLayout) layout =
        cb_layout_new(run->store, CB_LAYOUT_JOIN_PATH * cb_query_selects_all(query));
    Answer answer = {lua, layout};
    cb_layout_select(layout, query);
    g_autoptr(CbEngine) engine = cb_engine_new(query, run->store, add_row, &answer);
    lua_newtable(lua);
    for (guint i = 0; i < run->records->len; i++)
        cb_engine_add(engine, run->records->pdata[i]);
    cb_engine_finish(engine);
    return TRUE;
}

static int query(lua_State *lua)
{
    if (!lua_istable(lua, 1) || lua_type(lua, 2) != LUA_TSTRING)
        return luaL_error(lua, "a query is made as run:query(TEXT)");
    return push_answer(lua, lua_touserdata(lua, lua_upvalueindex(1)), lua_tostring(lua, 2))
               ? 1
               : lua_error(lua);
}

/* ---- Descriptions ---- */

static void set_meta(lua_State *lua, const CbProfile *profile)
{
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    lua_newtable(lua);
    for (guint i = 0; i < all->len; i++) {
        const CbMeta *meta = all->pdata[i];
        if (meta->text)
            set_text(lua, meta->key, meta->text);
        else
            set_number(lua, meta->key, meta->number);
    }
    lua_setfield(lua, -2, "meta");
}

static void set_globals(lua_State *lua, const CbProfile *profile)
{
    const GPtrArray *all = cb_profile_contents(profile)->globals;
    lua_newtable(lua);
    for (guint i = 0; i < all->len; i++) {
        const CbGlobal *global = all->pdata[i];
        push_datum(lua, (CbDatum){TRUE, global->type, global->value});
        lua_setfield(lua, -2, global->attribute);
    }
    lua_setfield(lua, -2, "globals");
}

static void set_recordings(lua_State *lua, const CbRun *run)
{
    lua_newtable(lua);
    for (guint i = 0; i < run->recordings->len; i++) {
        const CbRecorded *recorded = run->recordings->pdata[i];
        lua_newtable(lua);
        set_text(lua, "file", recorded->file);
        set_meta(lua, recorded->profile);
        append(lua);
    }
    lua_setfield(lua, -2, "recordings");
}

/* As words, so that a command in a file never reaches the user's shell unquoted. */
static void set_words(lua_State *lua, const CbRun *run, const char *key, const char *meta_key)
{
    const char *command = cb_recorded_text(run->recordings->pdata[0], meta_key);
    g_auto(GStrv) words = NULL;
    if (!command || !g_shell_parse_argv(command, NULL, &words, NULL))
        return;
    lua_newtable(lua);
    for (char **word = words; *word; word++) {
        lua_pushstring(lua, *word);
        append(lua);
    }
    lua_setfield(lua, -2, key);
}

static void set_attributes(lua_State *lua, const CbRun *run)
{
    g_autoptr(GList) names = g_hash_table_get_keys(run->attributes);
    lua_newtable(lua);
    for (const GList *name = names; name; name = name->next)
        set_flag(lua, name->data, TRUE);
    lua_setfield(lua, -2, "attributes");
}

/* A query may name what any recording can have, whether or not this one does. The encoder has
 * declared all but the counters. */
static void declare_counters(CbStore *store)
{
    for (CbMetricId id = CB_N_FIXED_METRICS; id < CB_N_METRICS; id++)
        if (!cb_metric_table[id].label && !cb_metric_table[id].total_of)
            cb_counter_declare(store, cb_metric_table[id].attribute, &cb_metric_table[id]);
}

static void set_losses(lua_State *lua, const CbProfile *summary)
{
    const CbHealth *health = &cb_profile_contents(summary)->health;
    lua_newtable(lua);
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        if (health->losses[loss] == 0)
            continue;
        g_autofree char *remark = cb_loss_warning(summary, loss);
        lua_newtable(lua);
        set_text(lua, "cause", cb_loss_name(loss));
        set_number(lua, "count", health->losses[loss]);
        set_text(lua, "remark", remark);
        append(lua);
    }
    lua_setfield(lua, -2, "losses");
}

static void set_health(lua_State *lua, const CbProfile *summary)
{
    const CbContents *contents = cb_profile_contents(summary);
    const CbHealth *health = &contents->health;
    lua_newtable(lua);
    set_flag(lua, "complete", cb_health_is_complete(health));
    set_flag(lua, "checkpoint", cb_health_is_checkpoint(health));
    if (!health->uncounted) {
        set_number(lua, "marks", health->marks);
        set_number(lua, "lost_marks", cb_health_lost_marks(health));
        set_number(lua, "mismatched_ends", health->mismatched_ends);
        set_number(lua, "overhead_ns", health->overhead_ns);
    }
    set_losses(lua, summary);
    lua_newtable(lua);
    for (guint i = 0; i < contents->mismatches->len; i++) {
        const CbMismatch *mismatch = contents->mismatches->pdata[i];
        lua_newtable(lua);
        set_text(lua, "ended", mismatch->ended);
        set_text(lua, "open", mismatch->open);
        set_number(lua, "count", mismatch->count);
        append(lua);
    }
    lua_setfield(lua, -2, "mismatches");
    lua_setfield(lua, -2, "health");
}

static void open_runs(lua_State *lua, const GPtrArray *runs)
{
    lua_newtable(lua);
    for (guint i = 0; i < runs->len; i++) {
        CbRun *run = runs->pdata[i];
        lua_newtable(lua);
        set_number(lua, "number", i + 1);
        set_meta(lua, run->summary);
        set_globals(lua, run->summary);
        set_health(lua, run->summary);
        set_recordings(lua, run);
        set_words(lua, run, "arguments", "command");
        set_words(lua, run, "region_options", "region_options");
        set_attributes(lua, run);
        declare_counters(run->store);
        lua_pushlightuserdata(lua, run);
        lua_pushcclosure(lua, query, 1);
        lua_setfield(lua, -2, "query");
        cb_job_bindings_open(lua, run);
        append(lua);
    }
    lua_setglobal(lua, "runs");
}

void cb_bindings_open(lua_State *lua, const GPtrArray *runs, CbOutcome *outcome)
{
    static const luaL_Reg functions[] = {
        {"advise", advise},
        {"lacks", lacks},
        {"format_duration", format_duration},
        {"format_count", format_count},
        {"shell_word", shell_word},
        {NULL, NULL},
    };
    lua_pushglobaltable(lua);
    lua_pushlightuserdata(lua, outcome);
    luaL_setfuncs(lua, functions, 1);
    lua_pop(lua, 1);
    open_runs(lua, runs);
}
