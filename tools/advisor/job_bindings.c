/* A run's efficiencies, MPI calls and delays, which no query of its records could give. */
#include "tools/advisor/rules.h"

#include "tools/advisor/runs.h"
#include "tools/analysis/causes.h"
#include "tools/report/cells.h"
#include "tools/report/parallel.h"

#include <lauxlib.h>

/* It holds only objects, numbers and true. */
static void push_json(lua_State *lua, json_t *value)
{
    if (json_is_object(value)) {
        lua_newtable(lua);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            push_json(lua, json_object_iter_value(at));
            lua_setfield(lua, -2, json_object_iter_key(at));
        }
    } else if (json_is_integer(value)) {
        lua_pushinteger(lua, json_integer_value(value));
    } else if (json_is_real(value)) {
        lua_pushnumber(lua, json_real_value(value));
    } else {
        lua_pushboolean(lua, TRUE);
    }
}

static void set_path(lua_State *lua, const char *key, const CbPath *path)
{
    g_autofree char *text = path ? cb_path_to_text(path) : NULL;
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

/* Takes the row. It is left on top, and is in the list below it. */
static void push_row(lua_State *lua, json_t *row, const CbPath *path)
{
    json_object_del(row, "path");
    push_json(lua, row);
    json_decref(row);
    set_path(lua, "path", path);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, -3, (lua_Integer)lua_rawlen(lua, -3) + 1);
}

static const CbView *view_of(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

/* The root is the whole job, and comes first. */
static int efficiencies(lua_State *lua)
{
    const CbView *view = view_of(lua);
    lua_newtable(lua);
    for (guint i = 0; view && i < view->report->tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(view->report->tree, i);
        json_t *row =
            i == 0 || node->level == CB_LEVEL_REGION ? cb_efficiency_json(node->figures) : NULL;
        if (row) {
            push_row(lua, row, node->path);
            lua_pop(lua, 1);
        }
    }
    return 1;
}

static json_t *describe_call(const CbTreeNode *node)
{
    const CbMetrics *own = &node->figures->own;
    json_t *row = json_pack("{so}", "ns", cb_json_uint(own->self_ns));
    if (cb_metrics_has(own, CB_METRIC_COUNT))
        json_object_set_new(row, "count", cb_json_uint(own->count));
    for (uint32_t i = 0; i < own->counters.n; i++) {
        const CbCounter *counter = &own->counters.items[i];
        if (g_strcmp0(counter->metric->json_object, "mpi") == 0)
            json_object_set_new(row, counter->metric->json, cb_json_uint(counter->value));
    }
    return row;
}

static int mpi_calls(lua_State *lua)
{
    const CbView *view = view_of(lua);
    lua_newtable(lua);
    for (guint i = 0; view && i < view->report->tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(view->report->tree, i);
        if (node->level != CB_LEVEL_REGION || !cb_path_is_mpi(node->path) ||
            cb_path_is_mpi_setup(node->path))
            continue;
        push_row(lua, describe_call(node), node->path);
        set_path(lua, "region", node->path->parent);
        lua_pushstring(lua, node->path->name);
        lua_setfield(lua, -2, "name");
        lua_pop(lua, 1);
    }
    return 1;
}

static int delays(lua_State *lua)
{
    const CbView *view = view_of(lua);
    if (!view || !cb_report_knows_delays(view->report))
        return 0;
    const CbDelays *all = cb_report_delays(view->report);
    g_autoptr(GArray) shown = cb_view_delays_of_ranks(view);
    lua_newtable(lua);
    for (guint i = 0; i < shown->len; i++) {
        const CbDelay *delay = &g_array_index(shown, CbDelay, i);
        push_row(lua, cb_delay_json(delay), delay->path);
        lua_pushstring(lua, cb_delay_cause(delay));
        lua_setfield(lua, -2, "cause");
        lua_pop(lua, 1);
    }
    lua_pushnumber(lua, (lua_Number)cb_unexplained_wait_ns(all));
    return 2;
}

void cb_job_bindings_open(lua_State *lua, const struct CbRun *run)
{
    static const luaL_Reg methods[] = {
        {"efficiencies", efficiencies},
        {"mpi_calls", mpi_calls},
        {"delays", delays},
        {NULL, NULL},
    };
    lua_pushlightuserdata(lua, run->view);
    luaL_setfuncs(lua, methods, 1);
}
