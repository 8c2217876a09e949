#include "tools/cali/names.h"

#include "tools/cali/schema.h"
#include "tools/cali/spreads.h"

#include <string.h>

#define ESCAPE "user."

struct CbNames {
    GHashTable *given;    /* from a use, type and name to the name in the file */
    GHashTable *taken[2]; /* quantities are apart, since their names get a prefix */
};

CbNames *cb_names_new(void)
{
    CbNames *names = g_new(CbNames, 1);
    names->given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    names->taken[0] = g_hash_table_new(g_str_hash, g_str_equal);
    names->taken[1] = g_hash_table_new(g_str_hash, g_str_equal);
    return names;
}

void cb_names_free(CbNames *names)
{
    g_hash_table_unref(names->taken[0]);
    g_hash_table_unref(names->taken[1]);
    g_hash_table_unref(names->given);
    g_free(names);
}

static gboolean is_reserved(const char *name)
{
    static const char *const prefixes[] = {
        CB_GLOBAL_PREFIX,
        CB_GLOBAL_META_PREFIX,
        CB_ORIGIN_PREFIX,
        "cali.attribute.",
        "cali.event.",
        "cali.snapshot.",
        "event.begin#",
        "event.set#",
        "event.end#",
        "sum#",
        "min#",
        "max#",
        "count#",
        "rest#",
        "scsum#",
        "scale#",
        "iscale#",
        "inclusive#",
        CB_ROW_ORIGIN_PREFIX,
        CB_SPREAD_PREFIX,
    };
    /* These mean something to Caliper's readers, or to ours in Caliper's files. */
    static const char *const others[] = {
        "",
        "path",
        "time.unit",
        "attribute.unit",
        "attribute.alias",
        "time.offset",
        "time.offset.ns",
        "time.duration",
        "time.inclusive.duration",
        "rc.count",
        "pthread.id",
        "class.iteration",
        "omp.thread.id",
        "cupti.host.duration",
        "rocm.host.duration",
        NULL,
    };
    gboolean reserved = g_strv_contains(others, name) || cb_metric_find_stored(name);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        reserved |= g_str_has_prefix(name, prefixes[i]);
    for (int f = 0; f < CB_N_FIELDS; f++)
        reserved |= strcmp(name, cb_fields[f].name) == 0;
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++)
        reserved |= strcmp(name, cb_kind_name(kind)) == 0;
    return reserved;
}

const char *cb_names_claim(CbNames *names, const char *name, CbUse use, CbType type)
{
    /* A global is also context beside the path: both are one attribute of the program's. */
    use = use == CB_USE_GLOBAL ? CB_USE_GROUP : use;
    g_autofree char *key = g_strdup_printf("%d %d %s", use, type, name);
    const char *known = g_hash_table_lookup(names->given, key);
    if (known)
        return known;

    GHashTable *taken = names->taken[use == CB_USE_QUANTITY];
    GString *candidate = g_string_new(name);
    while (is_reserved(candidate->str) || g_hash_table_contains(taken, candidate->str))
        g_string_prepend(candidate, ESCAPE);
    char *given = g_string_free(candidate, FALSE);
    g_hash_table_add(taken, given);
    g_hash_table_insert(names->given, g_steal_pointer(&key), given);
    return given;
}

const char *cb_use_marker(CbUse use)
{
    static const char *const markers[] = {
        [CB_USE_PATH] = "cali-bpf.nested",
        [CB_USE_GROUP] = "cali-bpf.group",
        [CB_USE_GLOBAL] = "cali-bpf.global",
        [CB_USE_QUANTITY] = "cali-bpf.quantity",
    };
    return markers[use];
}

/* Such metadata says what an attribute is in a file, and so is not the program's to give. */
static gboolean is_structural(const char *name)
{
    return g_str_has_prefix(name, "cali.attribute.") || g_str_has_prefix(name, CB_GLOBAL_PREFIX);
}

const CbAttribute *cb_store_described(CbStore *store, const char *name, CbType type,
                                      uint32_t properties, const CbDeclaration *declaration,
                                      const CbEntry *extra)
{
    if (!declaration)
        return cb_store_attribute(store, name, type, properties, extra);
    g_autofree CbEntry *entries = g_new(CbEntry, declaration->n_metadata + 1);
    size_t n = 0;
    for (size_t i = 0; i < declaration->n_metadata; i++) {
        const CbMetadata *entry = &declaration->metadata[i];
        if (!is_structural(entry->attribute))
            entries[n++] = (CbEntry){
                cb_store_attribute(store, entry->attribute, entry->type, entry->properties, NULL),
                entry->value};
    }
    if (extra)
        entries[n++] = *extra;
    properties |= declaration->properties & CB_PROPERTY_LEVEL_MASK;
    return cb_store_declare(store, name, type, properties, entries, n);
}

const CbAttribute *cb_store_marked_attribute(CbStore *store, const char *file_name, CbType type,
                                             uint32_t properties, CbUse use, const char *name,
                                             const CbProfile *profile)
{
    const CbAttribute *marker =
        cb_store_attribute(store, cb_use_marker(use), CB_TYPE_STRING, CB_PROPERTIES_HIDDEN, NULL);
    return cb_store_described(store, file_name, type, properties,
                              cb_profile_declaration(profile, name),
                              &(CbEntry){marker, {.s = name}});
}

void cb_attribute_declare(const CbAttribute *attribute, CbProfile *profile)
{
    g_autofree CbMetadata *room = g_new(CbMetadata, attribute->node->depth);
    CbMetadata *first = room + attribute->node->depth;
    CbDeclaration declaration = {.type = attribute->type, .properties = attribute->properties};
    for (const CbNode *node = attribute->node; node; node = node->parent) {
        const CbAttribute *of = node->attribute;
        if (is_structural(of->name))
            continue;
        *--first = (CbMetadata){of->name, of->type, of->properties, node->value};
        declaration.n_metadata++;
    }
    declaration.metadata = first;
    cb_attribute_use(attribute, &declaration.name);
    if (declaration.n_metadata || CB_PROPERTY_LEVEL(attribute->properties))
        cb_profile_declare(profile, &declaration);
}

/* cali-query blanks the markers, which are hidden. An empty name has none here either. */
static const char *name_in_file(const CbAttribute *attribute, CbUse use)
{
    static const char *const origins[] = {CB_ORIGIN_PREFIX, CB_ROW_ORIGIN_PREFIX};
    const char *name = attribute->name;
    if (use == CB_USE_QUANTITY && strchr(name, '#'))
        name = strchr(name, '#') + 1;
    for (size_t i = 0; use == CB_USE_PATH && i < G_N_ELEMENTS(origins); i++)
        name += g_str_has_prefix(name, origins[i]) ? strlen(origins[i]) : 0;
    while (g_str_has_prefix(name, "user."))
        name += strlen("user.");
    return name;
}

CbUse cb_attribute_use(const CbAttribute *attribute, const char **name)
{
    for (CbUse use = CB_USE_PATH; use <= CB_USE_QUANTITY; use++) {
        const CbNode *marker = cb_node_find(attribute->node, cb_use_marker(use));
        if (marker && marker->attribute->type == CB_TYPE_STRING) {
            *name = *marker->value.s ? marker->value.s : name_in_file(attribute, use);
            return use;
        }
    }
    *name = attribute->name;
    return CB_USE_NONE;
}

void cb_store_declare_marked(const CbStore *store, CbProfile *profile)
{
    const char *name;
    for (uint32_t i = 0; i < cb_store_n_attributes(store); i++)
        if (cb_attribute_use(cb_store_get_attribute(store, i), &name) != CB_USE_NONE)
            cb_attribute_declare(cb_store_get_attribute(store, i), profile);
}
