#include "tools/recipes/globals.h"

#include "loader/tables/polling.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/names.h"
#include "tools/cali/schema.h"

#include <caliper/caliper-config.h>

#define UNALIGNED 1024U /* Caliper gives every global this property */

typedef struct {
    CbStore *store;
    GPtrArray *nodes;
    GHashTable *names;
} Globals;

/* The first of a name stays. Each has a node of its own, since a chain has a limit of depth. */
static void add(Globals *globals, const char *name, CbType type, CbValue value,
                const CbDeclaration *declaration)
{
    if (!g_hash_table_add(globals->names, (gpointer)cb_store_intern(globals->store, name)))
        return;
    const CbAttribute *attribute = cb_store_described(
        globals->store, name, type, CB_PROPERTIES_GLOBAL | UNALIGNED, declaration, NULL);
    g_ptr_array_add(globals->nodes,
                    (gpointer)cb_store_node(globals->store, NULL, attribute, value));
}

static void add_text(Globals *globals, const char *name, const char *text)
{
    add(globals, name, CB_TYPE_STRING, (CbValue){.s = text}, NULL);
}

static void add_number(Globals *globals, const char *name, CbType type, uint64_t number)
{
    add(globals, name, type, (CbValue){.u = number}, NULL);
}

/* The user's, whose name must not pass for one that tells a reader how to read the file. */
static void add_given(Globals *globals, const char *name, CbType type, CbValue value,
                      const CbDeclaration *declaration)
{
    const gboolean is_reserved = !*name || g_str_has_prefix(name, CB_GLOBAL_PREFIX) ||
                                 g_str_has_prefix(name, "cali.attribute.");
    g_autofree char *safe = g_strconcat(is_reserved ? "user." : "", name, NULL);
    add(globals, safe, type, value, declaration);
}

static void add_calipers(Globals *globals, const CbProfile *profile, const CbChannelSpec *spec)
{
    add_text(globals, "cali.caliper.version", CALIPER_VERSION);
    add_text(globals, "cali.channel", spec->name);
    /* An interval of `serve` has a start of its own, and an older file has only the seconds. */
    const uint64_t start_s = (uint64_t)cb_profile_time_s(profile, "start");
    const uint64_t start_us = cb_profile_number(profile, "start_us");
    if (start_s) {
        add_number(globals, "starttime.sec", CB_TYPE_UINT, start_s);
        add_number(globals, "starttime.nsec", CB_TYPE_UINT,
                   start_us / G_USEC_PER_SEC == start_s ? start_us % G_USEC_PER_SEC * 1000 : 0);
    }
    const uint64_t n_ranks = cb_profile_number(profile, "world_size");
    if (n_ranks &&
        (cb_spec_has_service(spec, "mpi") || cb_profile_meta(profile, CB_META_REDUCED) ||
         cb_profile_meta(profile, CB_META_RANK_SOURCE) || cb_spec_has_service(spec, "spot")))
        add_number(globals, "mpi.world.size", CB_TYPE_INT, n_ranks);
    const uint64_t hz = cb_profile_number(profile, "sample_hz");
    if (hz && cb_spec_has_service(spec, "sampler"))
        add_number(globals, "sample.frequency", CB_TYPE_INT, hz);
}

/* All but Adiak's values of other categories. Adiak's category 1 stands for all. */
static gboolean is_wanted(const CbDeclaration *declaration, char **categories)
{
    for (size_t i = 0; declaration && i < declaration->n_metadata; i++) {
        const CbMetadata *entry = &declaration->metadata[i];
        if (entry->type != CB_TYPE_INT || !g_str_equal(entry->attribute, CB_ADIAK_CATEGORY))
            continue;
        for (; categories && *categories; categories++) {
            const int64_t category = g_ascii_strtoll(*categories, NULL, 10);
            if (category == 1 || category == entry->value.i)
                return TRUE;
        }
        return FALSE;
    }
    return TRUE;
}

static void add_programs(Globals *globals, const CbProfile *profile, const CbChannelSpec *spec)
{
    static const char key[] = "CALI_ADIAK_IMPORT_CATEGORIES";
    g_auto(GStrv) categories = !cb_spec_has_service(spec, "adiak_import") ? NULL
                               : cb_spec_text(spec, key, NULL)            ? cb_spec_list(spec, key)
                                                               : g_strsplit("2,3", ",", 0);
    const GPtrArray *all = cb_profile_contents(profile)->globals;
    for (guint i = 0; i < all->len; i++) {
        const CbGlobal *global = all->pdata[i];
        const CbDeclaration *declaration = cb_profile_declaration(profile, global->attribute);
        if (is_wanted(declaration, categories) &&
            !(declaration && declaration->properties & CB_PROPERTY_HIDDEN))
            add_given(globals, global->attribute, global->type, global->value, declaration);
    }
}

GStrv cb_recipe_warnings(const CbProfile *profile, const CbChannelSpec *spec)
{
    static const char *const of_waits[] = {CB_NOTE_NO_WAITS, CB_NOTE_RUN_QUEUE, CB_NOTE_FAULTS,
                                           CB_NOTE_BLOCKED};
    if (cb_spec_has_service(spec, "cpu_times"))
        return cb_health_warnings(profile);
    g_autoptr(CbProfile) summary = cb_profile_new();
    cb_profile_append_summary(summary, profile);
    GPtrArray *notes = cb_profile_contents(summary)->notes;
    for (size_t kind = 0; kind < G_N_ELEMENTS(of_waits); kind++)
        for (guint i = notes->len; i-- > 0;)
            if (g_str_has_prefix(notes->pdata[i], of_waits[kind]))
                g_ptr_array_remove_index(notes, i);
    return cb_health_warnings(summary);
}

static void add_shortcomings(Globals *globals, const CbProfile *profile, const CbChannelSpec *spec)
{
    const CbHealth *health = &cb_profile_contents(profile)->health;
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        g_autofree char *name = g_strconcat(CB_GLOBAL_LOSS_PREFIX, cb_loss_name(loss), NULL);
        if (health->losses[loss])
            add_number(globals, name, CB_TYPE_UINT, health->losses[loss]);
    }
    if (health->mismatched_ends)
        add_number(globals, CB_GLOBAL_MISMATCHED_ENDS, CB_TYPE_UINT, health->mismatched_ends);
    if (cb_health_is_checkpoint(health))
        add_number(globals, CB_GLOBAL_COMPLETE, CB_TYPE_BOOL, FALSE);

    /* A reader makes its own sentences of those, so the note has only the rest. */
    g_autoptr(CbProfile) rest = cb_profile_new();
    *cb_profile_health(rest) = (CbHealth){.complete = TRUE, .truncated = health->truncated};
    const GPtrArray *notes = cb_profile_contents(profile)->notes;
    for (guint i = 0; i < notes->len; i++)
        cb_profile_add_note(rest, notes->pdata[i]);
    g_auto(GStrv) warnings = cb_recipe_warnings(rest, spec);
    g_autofree char *note = g_strjoinv(" ", warnings);
    if (*note)
        add_text(globals, CB_GLOBAL_NOTE, note);
    g_autoptr(GString) unserved = g_string_new(NULL);
    for (guint i = 0; i < spec->unserved->len; i++)
        g_string_append_printf(unserved, "%s%s", i ? "," : "", (char *)spec->unserved->pdata[i]);
    if (unserved->len)
        add_text(globals, CB_GLOBAL_UNSERVED, unserved->str);
}

void cb_snapshots_globals(const CbProfile *profile, const CbChannelSpec *spec, CbStore *store,
                          CbRecordFunc *take, void *data)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    Globals globals = {store, nodes, names};
    add_calipers(&globals, profile, spec);
    for (guint i = 0; i < spec->metadata->len; i += 2)
        add_given(&globals, spec->metadata->pdata[i], CB_TYPE_STRING,
                  (CbValue){.s = spec->metadata->pdata[i + 1]}, NULL);
    add_programs(&globals, profile, spec);
    add_shortcomings(&globals, profile, spec);
    take(&(CbRecord){CB_RECORD_GLOBALS, nodes->len, (const CbNode *const *)nodes->pdata, 0, NULL},
         data);
}
