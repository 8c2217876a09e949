#include "loader/tables/texts.h"

#include <errno.h>
#include <string.h>

#define MAX_DEFINED_BYTES (128 << 20)
#define RECEIVES_PER_BUFFER 16 /* enough to empty it of names; a trace may never let up */
#define BYTES_PER_NAME 64      /* beside its text */
#define MAX_DECLARATIONS 8192  /* a process has at most 1,024, but processes keep coming */

typedef struct {
    GHashTable *names;     /* address -> CbName */
    GPtrArray *undeclared; /* those of attributes, whose metadata may come after them */
    char *command;
    pid_t reader; /* a thread to read its memory through */
} ProcessTexts;

struct CbTexts {
    CbTables *tables;

    GHashTable *entries; /* process index -> ProcessTexts */
    CbNameFunc on_name;
    void *data;
    GHashTable *defined; /* name -> CbName */
    size_t defined_bytes;
    CbProfile *declared;
    guint n_declared;
};

static void free_entry(gpointer data)
{
    ProcessTexts *entry = data;
    g_hash_table_unref(entry->names);
    g_ptr_array_unref(entry->undeclared);
    g_free(entry->command);
    g_free(entry);
}

static ProcessTexts *entry_of(CbTexts *texts, uint32_t process)
{
    ProcessTexts *entry = g_hash_table_lookup(texts->entries, GUINT_TO_POINTER(process));
    if (!entry) {
        entry = g_new0(ProcessTexts, 1);
        entry->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        entry->undeclared = g_ptr_array_new();
        entry->reader = (pid_t)texts->tables->processes[process].pid;
        g_hash_table_insert(texts->entries, GUINT_TO_POINTER(process), entry);
    }
    return entry;
}

static const CbName *keep(CbTexts *texts, uint32_t process, uint64_t address, CbName *name)
{
    if (name)
        g_hash_table_insert(entry_of(texts, process)->names, (gpointer)address, name);
    if (name && name->kind == CALI_ABI_ATTRIBUTE)
        g_ptr_array_add(entry_of(texts, process)->undeclared, name);
    if (name && texts->on_name)
        texts->on_name(process, address, name, texts->data);
    return name;
}

void cb_texts_take(CbTexts *texts, const struct cb_event *event)
{
    ProcessTexts *entry = entry_of(texts, event->process);
    const struct cali_abi_name *name = (const struct cali_abi_name *)(event + 1);
    if (event->type == CB_EVENT_COMMAND && !entry->command)
        entry->command = cb_command_line((const char *)(event + 1), event->length);
    /* The kernel read the length twice, and the program may have changed it in between. */
    if (event->type != CB_EVENT_NAME || sizeof *name + name->length != event->length ||
        g_hash_table_contains(entry->names, (gpointer)event->address))
        return;
    keep(texts, event->process, event->address, cb_name_new(name, (const char *)(name + 1)));
    /* A nested attribute from before the recording comes without its metadata. */
    if (name->properties & CB_PROPERTY_NESTED && name->attribute)
        cb_texts_name(texts, event->process, name->attribute);
}

CbTexts *cb_texts_new(CbTables *tables)
{
    CbTexts *texts = g_new(CbTexts, 1);
    *texts = (CbTexts){tables, g_hash_table_new_full(NULL, NULL, NULL, free_entry),
                       .defined = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                       .declared = cb_profile_new()};
    return texts;
}

void cb_texts_watch(CbTexts *texts, CbNameFunc on_name, void *data)
{
    texts->on_name = on_name;
    texts->data = data;
}

void cb_texts_define(CbTexts *texts, uint64_t name, enum cali_abi_kind kind, const char *text)
{
    const struct cali_abi_name header = {.kind = kind, .length = MIN(strlen(text), UINT16_MAX)};
    if (texts->defined_bytes > MAX_DEFINED_BYTES ||
        g_hash_table_contains(texts->defined, (gpointer)name))
        return;
    texts->defined_bytes += BYTES_PER_NAME + header.length;
    g_hash_table_insert(texts->defined, (gpointer)name, cb_name_new(&header, text));
}

void cb_texts_free(CbTexts *texts)
{
    g_hash_table_unref(texts->entries);
    g_hash_table_unref(texts->defined);
    cb_profile_free(texts->declared);
    g_free(texts);
}

/* After an exec the pid is another program's. */
static gboolean still_runs(const CbTexts *texts, uint32_t process)
{
    return cb_state_of(&texts->tables->processes[process].state) == CB_LIVE;
}

/* Finds another thread if the one that we read through has gone. */
static gboolean change_reader(CbTexts *texts, uint32_t process, ProcessTexts *entry)
{
    if (errno != ESRCH)
        return FALSE;
    g_autoptr(CbTarget) target = cb_target_open((pid_t)texts->tables->processes[process].pid);
    if (target)
        entry->reader = target->tid;
    return target != NULL;
}

const CbName *cb_texts_name(CbTexts *texts, uint32_t process, uint64_t address)
{
    if (address & CB_NAME_OF_PROBE)
        return g_hash_table_lookup(texts->defined, (gpointer)address);
    ProcessTexts *entry = entry_of(texts, process);
    const CbName *known = g_hash_table_lookup(entry->names, (gpointer)address);
    if (known || !still_runs(texts, process))
        return known;

    const struct cali_abi_name *own = (const struct cali_abi_name *)address;
    if (texts->tables->is_own && own)
        return keep(texts, process, address, cb_name_new(own, (const char *)(own + 1)));

    errno = 0;
    g_autofree CbName *name = cb_name_read(entry->reader, address);
    if (!name && change_reader(texts, process, entry))
        name = cb_name_read(entry->reader, address);
    return still_runs(texts, process) ? keep(texts, process, address, g_steal_pointer(&name))
                                      : NULL;
}

static void read_names_of(CbTexts *texts, const struct cb_thread *thread)
{
    const struct cb_node *nodes = texts->tables->nodes;
    const uint32_t process = thread->process;
    for (uint32_t at = cb_state_of(&thread->nodes); at; at = nodes[at].next) {
        const struct cb_node *node = &nodes[at];
        const CbName *attribute =
            node->role >= CB_ROLE_SLICE ? cb_texts_name(texts, process, node->attribute) : NULL;
        if (attribute)
            cb_texts_value(texts, process, attribute, node->name);
        else if (node->role <= CB_ROLE_QUANTITY && node->name > CB_NAME_OVERFLOW)
            cb_texts_attribute_of(texts, process, cb_texts_name(texts, process, node->name));
    }
}

void cb_texts_read_unsent(CbTexts *texts)
{
    CbTables *tables = texts->tables;
    __atomic_add_fetch(&tables->control->loader_progress, 1, __ATOMIC_RELAXED);
    if (!__atomic_exchange_n(&tables->control->wants_names, 0, __ATOMIC_SEQ_CST))
        return;
    for (int i = 0; i < RECEIVES_PER_BUFFER && !tables->receive(tables); i++)
        ;
    const uint32_t n_processes = cb_pool_used(tables, CB_POOL_PROCESSES);
    g_autofree uint32_t *asked = g_new(uint32_t, n_processes);
    for (uint32_t i = 0; i < n_processes; i++)
        asked[i] = cb_state_of(&tables->processes[i].names_asked);
    for (uint32_t i = 1; i < cb_pool_used(tables, CB_POOL_THREADS); i++) {
        const struct cb_thread *thread = &tables->threads[i];
        if (cb_state_of(&thread->state) != CB_FREE && thread->process < n_processes &&
            tables->processes[thread->process].names_answered != asked[thread->process])
            read_names_of(texts, thread);
    }
    for (uint32_t i = 1; i < n_processes; i++)
        __atomic_store_n(&tables->processes[i].names_answered, asked[i], __ATOMIC_RELEASE);
}

const char *cb_texts_command(CbTexts *texts, uint32_t process)
{
    ProcessTexts *entry = entry_of(texts, process);
    if (!entry->command && still_runs(texts, process)) {
        g_autoptr(CbTarget) target = cb_target_open((pid_t)texts->tables->processes[process].pid);
        entry->command = target ? cb_proc_command(target->tid) : NULL;
    }
    return entry->command;
}

const CbName *cb_texts_attribute_of(CbTexts *texts, uint32_t process, const CbName *name)
{
    const CbName *attribute = name && name->kind == CALI_ABI_NESTED
                                  ? cb_texts_name(texts, process, name->attribute)
                                  : NULL;
    return attribute && attribute->kind == CALI_ABI_ATTRIBUTE ? attribute : NULL;
}

const CbDeclaration *cb_texts_declaration(CbTexts *texts, uint32_t process, const CbName *attribute)
{
    if (!attribute || attribute->kind != CALI_ABI_ATTRIBUTE)
        return NULL;
    const CbDeclaration *known = cb_profile_declaration(texts->declared, attribute->text);
    if (known ? known->n_metadata || !attribute->attribute : texts->n_declared == MAX_DECLARATIONS)
        return known;
    texts->n_declared += !known;
    const uint64_t metadata = attribute->attribute;
    return cb_name_declare(attribute, metadata ? cb_texts_name(texts, process, metadata) : NULL,
                           texts->declared);
}

static void declare_new(gpointer process, gpointer entry, gpointer texts)
{
    GPtrArray *undeclared = ((ProcessTexts *)entry)->undeclared;
    for (guint i = 0, n = undeclared->len; i < n; i++)
        cb_texts_declaration(texts, GPOINTER_TO_UINT(process), undeclared->pdata[i]);
    g_ptr_array_set_size(undeclared, 0);
}

void cb_texts_declare(CbTexts *texts, CbProfile *profile)
{
    g_hash_table_foreach(texts->entries, declare_new, texts);
    cb_profile_append_declarations(profile, texts->declared);
}

CbValue cb_texts_value(CbTexts *texts, uint32_t process, const CbName *attribute, uint64_t bits)
{
    if (attribute->type == CB_TYPE_STRING)
        return (CbValue){.s = cb_name_label(cb_texts_name(texts, process, bits))};
    return (CbValue){.u = attribute->type == CB_TYPE_BOOL ? bits != 0 : bits};
}

void cb_texts_forget(CbTexts *texts, uint32_t process)
{
    declare_new(GUINT_TO_POINTER(process), entry_of(texts, process), texts);
    g_hash_table_remove(texts->entries, GUINT_TO_POINTER(process));
}
