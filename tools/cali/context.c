#include "tools/cali/context.h"

#include "tools/cali/foreign_names.h"

#include <string.h>

struct CbContexts {
    const CbStore *store;
    CbProfile *profile;
    GArray *roles;    /* CbRole, by attribute index */
    GArray *of_nodes; /* CbContext, by node index */
    /* Early Caliper had no nested attributes. There, the strings that have events are regions. */
    gboolean is_early;
    GHashTable *subjects;
    unsigned n_marked;
};

CbContexts *cb_contexts_new(const CbStore *store, CbProfile *profile)
{
    CbContexts *contexts = g_new0(CbContexts, 1);
    contexts->store = store;
    contexts->profile = profile;
    contexts->roles = g_array_new(FALSE, TRUE, sizeof(CbRole));
    contexts->of_nodes = g_array_new(FALSE, TRUE, sizeof(CbContext));
    contexts->subjects = g_hash_table_new(g_str_hash, g_str_equal);
    return contexts;
}

void cb_contexts_free(CbContexts *contexts)
{
    g_array_unref(contexts->roles);
    g_array_unref(contexts->of_nodes);
    g_hash_table_unref(contexts->subjects);
    g_free(contexts);
}

const CbRole *cb_contexts_roles(const CbContexts *contexts)
{
    return (const CbRole *)contexts->roles->data;
}

static CbKind kind_named(const char *name)
{
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++)
        if (strcmp(name, cb_kind_name(kind)) == 0)
            return kind;
    return CB_KIND_REGION;
}

static void find_event(const char *name, CbRole *role)
{
    static const char *const prefixes[] = {
        [CB_EVENT_BEGIN] = "event.begin#",
        [CB_EVENT_SET] = "event.set#",
        [CB_EVENT_END] = "event.end#",
    };
    for (CbRecordEvent event = CB_EVENT_BEGIN; event <= CB_EVENT_END; event++) {
        if (g_str_has_prefix(name, prefixes[event])) {
            role->event = event;
            role->subject = name + strlen(prefixes[event]);
        }
    }
}

static CbRole find_role(CbContexts *contexts, const CbAttribute *attribute)
{
    const char *name = attribute->name;
    CbRole role = {.field = CB_NO_FIELD, .part = CB_NO_FIELD};
    for (int f = 0; f < CB_N_FIELDS && role.field == CB_NO_FIELD; f++)
        if (attribute->type == cb_fields[f].type && strcmp(name, cb_fields[f].name) == 0)
            role.field = f;

    role.use = cb_attribute_use(attribute, &role.own_name);
    for (int part = 0; part < CB_N_QUANTITY_PARTS && role.use == CB_USE_QUANTITY; part++)
        if (g_str_has_prefix(name, cb_quantity_prefixes[part]) && !cb_type_is_text(attribute->type))
            role.part = part;

    if (attribute->type == CB_TYPE_UINT && cb_metric_find_stored(name))
        role.counter = (CbCounter){g_intern_string(name), cb_metric_find(name), 0};
    find_event(name, &role);
    if (role.subject)
        g_hash_table_add(contexts->subjects, (gpointer)role.subject);
    contexts->is_early |= strcmp(name, "cali.snapshot.event.begin") == 0;

    role.in_origin = g_str_has_prefix(name, CB_ORIGIN_PREFIX);
    role.in_row_origin = g_str_has_prefix(name, CB_ROW_ORIGIN_PREFIX);
    role.in_path = attribute->properties & CB_PROPERTY_NESTED ||
                   (contexts->is_early && attribute->type == CB_TYPE_STRING &&
                    g_hash_table_contains(contexts->subjects, name));
    role.kind = kind_named(role.in_origin       ? name + strlen(CB_ORIGIN_PREFIX)
                           : role.in_row_origin ? name + strlen(CB_ROW_ORIGIN_PREFIX)
                           : role.subject       ? role.subject
                                                : name);
    role.is_thread = strcmp(name, "pthread.id") == 0 || strcmp(name, "omp.thread.id") == 0;
    role.is_result = role.use == CB_USE_NONE && cb_name_is_result(name);
    const gboolean is_derived = strchr(name, '#') && !g_str_has_prefix(name, "iteration#");
    if (!role.in_path && !is_derived && !(attribute->properties & CB_PROPERTY_SKIP_EVENTS))
        role.mark_bit = UINT64_C(1) << contexts->n_marked++ % 64;
    return role;
}

static const CbPath *extend(CbContexts *contexts, const CbPath *parent, const CbRole *role,
                            const CbEntry *entry)
{
    g_autoptr(GString) number = NULL;
    if (!cb_type_is_text(entry->attribute->type)) {
        number = g_string_new(NULL);
        cb_value_append(number, entry->attribute->type, entry->value);
    }
    const char *name = number ? number->str : entry->value.s;
    /* Caliper's MPI calls are the same as ours. */
    if (role->use == CB_USE_PATH || cb_path_is_mpi(&(CbPath){.attribute = role->own_name}))
        return cb_profile_attribute_path(contexts->profile, parent, role->own_name, name);
    return cb_profile_path(contexts->profile, parent, role->kind, name);
}

static inline void add_entry(CbContexts *contexts, CbContext *context, const CbEntry *entry)
{
    const CbRole *role = &cb_contexts_roles(contexts)[entry->attribute->index];
    context->mark_bits |= role->mark_bit;
    context->has_results |= role->is_result;
    if (role->in_path) {
        context->path = extend(contexts, context->path, role, entry);
        context->innermost = entry->attribute;
    } else if (role->in_origin) {
        context->origin = extend(contexts, context->origin, role, entry);
    } else if (role->in_row_origin) {
        context->row_origin = extend(contexts, context->row_origin, role, entry);
    } else if (role->event != CB_EVENT_NONE) {
        context->event = *entry;
    } else if (role->field == CB_FIELD_RANK) {
        context->rank = *entry;
    } else if (role->is_thread) {
        context->thread_number = *entry;
    }
}

static void learn_node(CbContexts *contexts, const CbNode *node)
{
    CbContext context = {0};
    if (node->parent)
        context = g_array_index(contexts->of_nodes, CbContext, node->parent->index);
    add_entry(contexts, &context, &(CbEntry){node->attribute, node->value});
    int field = cb_contexts_roles(contexts)[node->attribute->index].field;
    if (field == CB_FIELD_PROCESS_INDEX)
        context.process = node;
    else if (field == CB_FIELD_THREAD_INDEX)
        context.thread = node;
    else if (field == CB_FIELD_TID)
        context.traced_thread = node;
    g_array_append_val(contexts->of_nodes, context);
}

/* Parents and attributes come before the nodes that need them. */
static void catch_up(CbContexts *contexts)
{
    while (contexts->roles->len < cb_store_n_attributes(contexts->store)) {
        CbRole role =
            find_role(contexts, cb_store_get_attribute(contexts->store, contexts->roles->len));
        g_array_append_val(contexts->roles, role);
    }
    while (contexts->of_nodes->len < cb_store_n_nodes(contexts->store))
        learn_node(contexts, cb_store_get_node(contexts->store, contexts->of_nodes->len));
}

static const CbPath *join(CbProfile *profile, const CbPath *outer, const CbPath *inner)
{
    return outer ? cb_profile_graft(profile, outer, inner) : inner;
}

void cb_contexts_get(CbContexts *contexts, const CbRecord *record, CbContext *context)
{
    if (contexts->of_nodes->len < cb_store_n_nodes(contexts->store))
        catch_up(contexts);

    *context = (CbContext){0};
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbContext *part =
            &g_array_index(contexts->of_nodes, CbContext, record->refs[i]->index);
        if (part->path) {
            context->path = join(contexts->profile, context->path, part->path);
            context->innermost = part->innermost;
        }
        if (part->process) {
            context->process = part->process;
            context->thread = part->thread;
            context->origin = part->origin;
        }
        if (part->row_origin)
            context->row_origin = part->row_origin;
        if (part->traced_thread)
            context->traced_thread = part->traced_thread;
        if (part->event.attribute)
            context->event = part->event;
        if (part->rank.attribute)
            context->rank = part->rank;
        if (part->thread_number.attribute)
            context->thread_number = part->thread_number;
        context->mark_bits |= part->mark_bits;
    }
    for (size_t i = 0; i < record->n_entries; i++)
        add_entry(contexts, context, &record->entries[i]);
}
