#include "loader/model/tallies.h"

#include <string.h>

gboolean cb_is_tally_name(const char *name)
{
    static const char *const prefixes[] = {CB_TALLY_COUNTER,    CB_TALLY_SYSCALL_COUNT,
                                           CB_TALLY_SYSCALL_NS, CB_TALLY_SLEEP_COUNT,
                                           CB_TALLY_SLEEP_NS,   CB_TALLY_BENCH};
    static const char *const names[] = {CB_TALLY_READS,      CB_TALLY_WRITES,
                                        CB_TALLY_BYTES_READ, CB_TALLY_BYTES_WRITTEN,
                                        CB_TALLY_MAX_RSS,    NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return TRUE;
    return g_strv_contains(names, name);
}

gboolean cb_is_syscall_time(const char *name)
{
    return g_str_has_prefix(name, CB_TALLY_SYSCALL_NS) || g_str_has_prefix(name, CB_TALLY_SLEEP_NS);
}

/* Of the first tally whose name is not before `name`. */
static uint32_t position_of(const CbTallies *tallies, const char *name)
{
    uint32_t low = 0, high = tallies->n;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (strcmp(tallies->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static gboolean is_at(const CbTallies *tallies, uint32_t at, const char *name)
{
    return at < tallies->n && strcmp(tallies->items[at].name, name) == 0;
}

void cb_tallies_add(CbTallies *tallies, const char *name, uint64_t value)
{
    const uint32_t at = position_of(tallies, name);
    if (is_at(tallies, at, name)) {
        uint64_t *known = &tallies->items[at].value;
        *known = strcmp(name, CB_TALLY_MAX_RSS) == 0 ? MAX(*known, value) : *known + value;
        return;
    }
    tallies->items = g_renew(CbTally, tallies->items, tallies->n + 1);
    CbTally *place = &tallies->items[at];
    memmove(place + 1, place, (tallies->n++ - at) * sizeof *place);
    *place = (CbTally){g_intern_string(name), value};
}

void cb_tallies_merge(CbTallies *into, const CbTallies *from)
{
    for (uint32_t i = 0; i < from->n; i++)
        cb_tallies_add(into, from->items[i].name, from->items[i].value);
}

gboolean cb_tallies_get(const CbTallies *tallies, const char *name, uint64_t *value)
{
    const uint32_t at = position_of(tallies, name);
    if (!is_at(tallies, at, name))
        return FALSE;
    *value = tallies->items[at].value;
    return TRUE;
}

void cb_tallies_clear(CbTallies *tallies)
{
    g_free(tallies->items);
    *tallies = (CbTallies){0};
}
