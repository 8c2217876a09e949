#include "loader/base/text.h"
#include "tools/analysis/cell.h"
#include "tools/analysis/counters.h"
#include "tools/report/counter_formats.h"

#include <string.h>

/* The member object of this name, made if there is none. */
static json_t *member(json_t *object, const char *name)
{
    g_autofree char *key = cb_text_for_json(name);
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void set_number(json_t *object, const char *name, uint64_t value)
{
    g_autofree char *key = cb_text_for_json(name);
    json_object_set_new(object, key, cb_json_uint(value));
}

static void add_tally(json_t *object, const CbTally *tally)
{
    static const char *const io[][2] = {
        {CB_TALLY_READS, "reads"},
        {CB_TALLY_WRITES, "writes"},
        {CB_TALLY_BYTES_READ, "bytes_read"},
        {CB_TALLY_BYTES_WRITTEN, "bytes_written"},
    };
    const char *name = tally->name;
    if (g_str_has_prefix(name, CB_TALLY_ESTIMATED)) {
        if (tally->value > 0)
            set_number(member(object, "counters_estimated"), name + strlen(CB_TALLY_ESTIMATED),
                       tally->value);
    } else if (g_str_has_prefix(name, CB_TALLY_COUNTER)) {
        set_number(member(object, "counters"), name + strlen(CB_TALLY_COUNTER), tally->value);
    } else if (g_str_equal(name, CB_TALLY_MAX_RSS)) {
        set_number(object, "max_rss_bytes", tally->value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(io); i++)
        if (g_str_equal(name, io[i][0]))
            set_number(member(object, "io"), io[i][1], tally->value);
}

static void add_syscalls(json_t *object, const CbTallies *tallies)
{
    g_autoptr(GArray) calls = cb_syscalls_list(tallies);
    for (guint i = 0; i < calls->len; i++) {
        const CbSyscall *call = &g_array_index(calls, CbSyscall, i);
        json_t *entry = member(object, call->name);
        set_number(entry, "count", call->count);
        if (call->timed)
            set_number(entry, "time_ns", call->time_ns);
    }
}

void cb_json_add_counters(json_t *object, const CbFigures *figures)
{
    const CbTallies *tallies = &figures->own.tallies;
    if (tallies->n == 0)
        return;
    for (uint32_t i = 0; i < tallies->n; i++)
        add_tally(object, &tallies->items[i]);

    uint64_t value = 0;
    if (cb_tallies_get(tallies, CB_TALLY_SYSCALLS, &value))
        add_syscalls(member(object, "syscalls"), tallies);
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++) {
        const double one = ratio->unit == CB_UNIT_SHARE ? 100 : 1;
        if (cb_column_get(ratio, figures, &value))
            json_object_set_new(object, ratio->name, json_real((double)value * one / CB_WHOLE));
    }
}
