#include "tools/advisor/rules.h"

#include "loader/base/text.h"
#include "tools/cali/record.h"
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
    cb_bindings_open_runs(lua, runs);
}
