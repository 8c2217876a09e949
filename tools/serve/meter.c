#include "tools/serve/serve.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/totals.h"
#include "tools/analysis/tree.h"

#include <string.h>

#define TOO_MANY_REGIONS "(overflow: too many regions)"
#define TOO_MANY_PROGRAMS "(overflow: too many programs)"
/* A program may hold this many times what is still free, so one that invents names leaves a fifth
 * for the others. */
#define FAIR_SHARE 4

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

/* ---- Other people's text as labels ---- */

#define KEPT_BYTES 240 /* at each end */

/* Takes the UTF-8 text. */
static char *shorten(char *text)
{
    const size_t length = strlen(text);
    if (length <= CB_MAX_LABEL_BYTES)
        return text;
    g_autofree char *whole = text;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    const char *head_end = g_utf8_find_prev_char(whole, whole + KEPT_BYTES + 1);
    const char *tail = g_utf8_find_next_char(whole + length - KEPT_BYTES - 1, NULL);
    return g_strdup_printf("%.*s...%.16s...%s", (int)(head_end - whole), whole, hash, tail);
}

/* Control characters are legal in a label, but whoever runs curl would get them raw. They are
 * spelt as bytes that are not UTF-8 are. */
static char *as_utf8(const char *bytes)
{
    g_autofree char *valid = cb_text_for_json(bytes);
    GString *text = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        if (!g_unichar_iscntrl(c) || c == '\n' || c == '\t')
            g_string_append_unichar(text, c);
        else
            for (const char *byte = at; byte < g_utf8_next_char(at); byte++)
                g_string_append_printf(text, "\xef\xbf\xbd%02X", (guchar)*byte);
    }
    return g_string_free(text, FALSE);
}

char *cb_label_value(const char *bytes)
{
    return shorten(as_utf8(bytes));
}

char *cb_label_path(const char *parent, const char *name)
{
    g_autofree char *valid = as_utf8(name);
    GString *path = g_string_new(valid);
    cb_text_replace(path, "\\", "\\\\");
    cb_text_replace(path, "/", "\\/");
    if (parent)
        g_string_prepend(g_string_prepend_c(path, '/'), parent);
    return shorten(g_string_free(path, FALSE));
}

void cb_label_append(GString *labels, const char *name, const char *value)
{
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(labels, '"');
}

/* For --group-by: "group_solver". */
static char *label_of_attribute(const char *attribute)
{
    return g_strcanon(g_strconcat("group_", attribute, NULL),
                      G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

gboolean cb_labels_check_attributes(char **attributes, GError **error)
{
    for (char **one = attributes; one && *one; one++) {
        g_autofree char *label = label_of_attribute(*one);
        for (char **other = one + 1; *other; other++) {
            g_autofree char *rival = label_of_attribute(*other);
            if (g_str_equal(label, rival))
                return cb_fail_usage(error, "--group-by %s and %s would both be the label %s", *one,
                                     *other, label);
        }
    }
    return TRUE;
}

/* ---- Totals ---- */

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
    g_autofree char *name = label_of_attribute(group->attribute);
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

/* Where a node's gain goes. */
typedef struct {
    char *path; /* as a label's value */
    CbRegionTotals *totals;
} Target;

static Target find_target(CbMeter *meter, const CbTreeNode *node, const Target *parent)
{
    const char *program = node->top->parent->key;
    Target target = {cb_label_path(parent->path, node->path->name), NULL};
    g_autofree char *labels = labels_of(program, target.path, node->path->name, node->top->values);
    const gboolean overflows =
        !g_hash_table_contains(meter->by_labels, labels) && !take_room(meter, program);
    target.totals = overflows ? overflow_of(meter, program) : totals_for(meter, labels);
    meter->n_overflowed += overflows;
    return target;
}

static void clear_target(gpointer target)
{
    g_free(((Target *)target)->path);
}

/* The tree's sections are keyed by the programs' names. */
static void add_gain(CbMeter *meter, const GPtrArray *rows)
{
    g_autoptr(CbTree) tree = cb_tree_new(1, FALSE);
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(Target));
    g_array_set_clear_func(targets, clear_target);
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (!row->path)
            continue;
        const char *program = row->thread->process->program ? row->thread->process->program : "";
        CbTreeNode *node = cb_tree_child(tree, tree->root, CB_LEVEL_SECTION, program);
        node =
            cb_tree_region(tree, cb_tree_child(tree, node, CB_LEVEL_VALUES, row->group), row->path);
        while (targets->len < tree->nodes->len) {
            const CbTreeNode *next = cb_tree_node(tree, targets->len);
            Target target = {0};
            if (next->level == CB_LEVEL_REGION)
                target =
                    find_target(meter, next, &g_array_index(targets, Target, next->parent->index));
            g_array_append_val(targets, target);
        }
        node->costs[0].self = row->metrics.self_ns;
        cb_metrics_merge(&g_array_index(targets, Target, node->index).totals->own, &row->metrics);
    }
    cb_tree_sum(tree);
    /* A parent and its child may share an overflow row, which must have their time once. */
    for (guint i = 1; i < targets->len; i++) {
        const CbTreeNode *node = cb_tree_node(tree, i);
        CbRegionTotals *totals = g_array_index(targets, Target, i).totals;
        if (totals && totals != g_array_index(targets, Target, node->parent->index).totals)
            totals->inclusive_ns += node->costs[0].inclusive;
    }
}

void cb_meter_update(CbMeter *meter, const CbProfile *snapshot)
{
    CbProfile *now = cb_totals_of(snapshot, NULL);
    g_autoptr(CbProfile) gain = cb_totals_gain(meter->reached, now, TRUE);
    cb_profile_free(meter->reached);
    meter->reached = now;
    meter->health = *cb_profile_health(now);
    meter->n_overflowed = 0;
    for (guint i = 0; i < meter->regions->len; i++)
        ((CbRegionTotals *)meter->regions->pdata[i])->own.open = 0;
    add_gain(meter, cb_profile_contents(gain)->rows);
}
