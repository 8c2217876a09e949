#include "tools/serve/meter.h"

#include "tools/analysis/attributes.h"
#include "tools/analysis/totals.h"
#include "tools/serve/labels.h"

#define TOO_MANY_REGIONS "(overflow: too many regions)"
#define TOO_MANY_PROGRAMS "(overflow: too many programs)"
/* A program may hold this many times what is still free, so one that invents names leaves a fifth
 * for the others. */
#define FAIR_SHARE 4

/* A path of one program and group, during one update. */
typedef struct Place {
    struct Place *parent;
    CbRegionTotals *totals;
    char *path;
    gboolean overflowed;
    uint64_t inclusive_ns;
} Place;

typedef struct {
    CbMeter *meter;
    GHashTable *places; /* by a CbRow's thread, path and group */
    GPtrArray *order;   /* parents first */
} Update;

static void free_totals(gpointer data)
{
    CbRegionTotals *totals = data;
    cb_metrics_clear(&totals->own);
    g_free(totals->labels);
    g_free(totals);
}

CbMeter *cb_meter_new(guint max_regions)
{
    CbMeter *meter = g_new0(CbMeter, 1);
    meter->regions = g_ptr_array_new_with_free_func(free_totals);
    meter->max_regions = max_regions;
    meter->by_labels = g_hash_table_new(g_str_hash, g_str_equal);
    meter->held_by_program = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return meter;
}

void cb_meter_free(CbMeter *meter)
{
    cb_profile_free(meter->reached);
    g_hash_table_unref(meter->held_by_program);
    g_hash_table_unref(meter->by_labels);
    g_ptr_array_unref(meter->regions);
    g_free(meter);
}

static void append_text(GString *labels, const char *name, const char *bytes)
{
    g_autofree char *value = cb_label_value(bytes);
    cb_label_append(labels, name, value);
}

static void append_group(GString *labels, const CbGroup *group)
{
    if (!group)
        return;
    append_group(labels, group->parent);
    g_autofree char *name = cb_label_of_attribute(group->attribute);
    g_autofree char *value = cb_value_to_text(group->type, group->value);
    if (*value) /* to Prometheus, an empty label is no label */
        append_text(labels, name, value);
}

static char *labels_of(const char *program, const char *path, const char *name,
                       const CbGroup *group)
{
    GString *labels = g_string_new(NULL);
    append_text(labels, "program", program);
    cb_label_append(labels, "path", path);
    append_text(labels, "region", name);
    append_group(labels, group);
    return g_string_free(labels, FALSE);
}

static CbRegionTotals *totals_for(CbMeter *meter, const char *labels)
{
    CbRegionTotals *totals = g_hash_table_lookup(meter->by_labels, labels);
    if (!totals) {
        totals = g_new0(CbRegionTotals, 1);
        totals->labels = g_strdup(labels);
        g_hash_table_insert(meter->by_labels, totals->labels, totals);
        g_ptr_array_add(meter->regions, totals);
    }
    return totals;
}

static gboolean take_room(CbMeter *meter, const char *program)
{
    const guint held = GPOINTER_TO_UINT(g_hash_table_lookup(meter->held_by_program, program));
    if (held >= (meter->max_regions - meter->held) * FAIR_SHARE)
        return FALSE;
    g_hash_table_insert(meter->held_by_program, g_strdup(program), GUINT_TO_POINTER(held + 1));
    meter->held++;
    return TRUE;
}

static CbRegionTotals *overflow_of(CbMeter *meter, const char *program)
{
    const gboolean known = g_hash_table_contains(meter->held_by_program, program);
    g_autofree char *labels =
        labels_of(known ? program : TOO_MANY_PROGRAMS, TOO_MANY_REGIONS, TOO_MANY_REGIONS, NULL);
    return totals_for(meter, labels);
}

static Place *new_place(Update *update, const CbRow *row, const CbPath *path, Place *parent)
{
    CbMeter *meter = update->meter;
    const char *program = row->thread->process->program ? row->thread->process->program : "";
    Place *place = g_new0(Place, 1);
    place->parent = parent;
    place->path = cb_label_path(parent ? parent->path : NULL, path->name);
    g_autofree char *labels = labels_of(program, place->path, path->name, row->group);
    place->overflowed =
        !g_hash_table_contains(meter->by_labels, labels) && !take_room(meter, program);
    place->totals = place->overflowed ? overflow_of(meter, program) : totals_for(meter, labels);
    meter->n_overflowed += place->overflowed;
    g_ptr_array_add(update->order, place);
    return place;
}

/* Paths are no deeper than the fold allows. */
static Place *place_of(Update *update, const CbRow *row, const CbPath *path)
{
    if (!path)
        return NULL;
    g_autofree char *key =
        g_strdup_printf("%p %p %p", (void *)row->thread, (void *)path, (void *)row->group);
    Place *place = g_hash_table_lookup(update->places, key);
    if (!place) {
        place = new_place(update, row, path, place_of(update, row, path->parent));
        g_hash_table_insert(update->places, g_steal_pointer(&key), place);
    }
    return place;
}

static void free_place(gpointer place)
{
    g_free(((Place *)place)->path);
    g_free(place);
}

void cb_meter_update(CbMeter *meter, const CbProfile *look)
{
    CbProfile *now = cb_totals_of(look, NULL);
    g_autoptr(CbProfile) gain = cb_totals_gain(meter->reached, now, TRUE);
    cb_profile_free(meter->reached);
    meter->reached = now;
    meter->health = *cb_profile_health(now);
    meter->n_overflowed = 0;
    for (guint i = 0; i < meter->regions->len; i++)
        ((CbRegionTotals *)meter->regions->pdata[i])->own.open = 0;

    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) order = g_ptr_array_new_with_free_func(free_place);
    Update update = {meter, places, order};
    const GPtrArray *rows = cb_profile_contents(gain)->rows;
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        Place *place = place_of(&update, row, row->path);
        if (place) {
            cb_metrics_merge(&place->totals->own, &row->metrics);
            place->inclusive_ns = row->metrics.self_ns;
        }
    }
    for (guint i = order->len; i-- > 0;) {
        const Place *place = order->pdata[i];
        if (place->parent)
            place->parent->inclusive_ns += place->inclusive_ns;
        if (!place->parent || place->parent->totals != place->totals)
            place->totals->inclusive_ns += place->inclusive_ns;
    }
}
