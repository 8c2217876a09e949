#include "tools/cali/foreign_rows.h"
#include "loader/base/memory.h"

static guint hash_thread(gconstpointer data)
{
    const CbForeignThreadKey *key = data;
    return (guint)((key->number + (uint64_t)key->rank * 4099) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_threads(gconstpointer left, gconstpointer right)
{
    const CbForeignThreadKey *a = left;
    const CbForeignThreadKey *b = right;
    return a->has_rank == b->has_rank && a->rank == b->rank && a->number == b->number &&
           a->traced == b->traced;
}

static void free_spans(gpointer data)
{
    cb_pairing_clear(data);
    g_free(data);
}

static void free_row(gpointer data)
{
    CbForeignEvents *events = ((CbForeignRow *)data)->events;
    for (int kind = 0; events && kind < CB_N_KINDS; kind++)
        if (events->begun[kind])
            g_hash_table_unref(events->begun[kind]);
    if (events)
        cb_pairing_clear(&events->iterations);
    g_free(events);
    g_free(data);
}

static void free_thread(gpointer data)
{
    CbForeignThread *thread = data;
    g_hash_table_unref(thread->rows);
    g_free(thread);
}

CbForeignRows *cb_foreign_rows_new(CbProfile *profile)
{
    const CbForeignRows rows = {
        profile,
        .all = g_ptr_array_new_with_free_func(free_row),
        .threads = g_hash_table_new_full(hash_thread, equal_threads, NULL, free_thread),
        .processes = g_hash_table_new(g_int64_hash, g_int64_equal),
        .traced_processes = g_hash_table_new(NULL, NULL),
        .missing = g_ptr_array_new(),
    };
    return cb_memdup(&rows, sizeof rows);
}

void cb_foreign_rows_free(CbForeignRows *rows)
{
    g_ptr_array_unref(rows->all);
    g_hash_table_unref(rows->threads);
    g_hash_table_unref(rows->processes);
    g_hash_table_unref(rows->traced_processes);
    g_ptr_array_unref(rows->missing);
    g_free(rows);
}

static const CbProcess *find_process(CbForeignRows *rows, const CbForeignThreadKey *key)
{
    CbProcess *process =
        key->has_rank ? g_hash_table_lookup(rows->processes, &key->rank) : rows->unranked;
    if (process)
        return process;
    process = cb_profile_add_process(rows->profile,
                                     &(CbProcess){.has_rank = key->has_rank, .rank = key->rank});
    if (key->has_rank)
        g_hash_table_insert(rows->processes, &process->rank, process);
    else
        rows->unranked = process;
    return process;
}

static const CbThread *add_thread(CbForeignRows *rows, const CbForeignThreadKey *key)
{
    const CbNode *pid = cb_node_field(key->traced, CB_FIELD_PID);
    if (!pid)
        return cb_profile_add_thread(rows->profile, &(CbThread){.process = find_process(rows, key),
                                                                .tid = (int64_t)key->number});

    const CbNode *program = cb_node_field(pid, CB_FIELD_PROGRAM);
    const CbNode *name = cb_node_field(key->traced, CB_FIELD_THREAD_NAME);
    CbProcess *process = g_hash_table_lookup(rows->traced_processes, pid);
    if (!process) {
        const CbProcess described = {.pid = pid->value.i,
                                     .merged = 1,
                                     .program = program ? program->value.s : NULL,
                                     .has_rank = key->has_rank,
                                     .rank = key->rank};
        process = cb_profile_add_process(rows->profile, &described);
        g_hash_table_insert(rows->traced_processes, (gpointer)pid, process);
    }
    const CbThread described = {.process = process,
                                .tid = key->traced->value.i,
                                .merged = 1,
                                .name = name ? name->value.s : NULL};
    return cb_profile_add_thread(rows->profile, &described);
}

CbForeignThread *cb_foreign_thread(CbForeignRows *rows, const CbContext *context)
{
    const CbEntry *number = &context->thread_number;
    CbForeignThreadKey key = {
        .has_rank = context->rank.attribute != NULL,
        .rank = context->rank.value.i,
        .number = number->attribute ? cb_value_to_uint(number->attribute->type, number->value) : 0,
        .traced = context->traced_thread,
    };
    if (rows->current && equal_threads(&key, &rows->current->key))
        return rows->current;

    CbForeignThread *thread = g_hash_table_lookup(rows->threads, &key);
    if (!thread) {
        thread = g_new0(CbForeignThread, 1);
        thread->key = key;
        thread->rows = g_hash_table_new(NULL, NULL);
        thread->thread = add_thread(rows, &key);
        g_hash_table_insert(rows->threads, &thread->key, thread);
    }
    rows->current = thread;
    return thread;
}

static CbForeignRow *add_row(CbForeignRows *rows, CbForeignThread *thread, CbForeignRow *parent,
                             const CbPath *path)
{
    CbForeignRow *row = g_new(CbForeignRow, 1);
    *row = (CbForeignRow){parent, path,
                          .metrics = cb_profile_row(rows->profile, thread->thread, path)};
    g_hash_table_insert(thread->rows, (gpointer)path, row);
    g_ptr_array_add(rows->all, row);
    return row;
}

CbForeignRow *cb_foreign_row(CbForeignRows *rows, CbForeignThread *thread, const CbPath *path)
{
    GPtrArray *missing = rows->missing;
    CbForeignRow *row = NULL;
    for (; !(row = g_hash_table_lookup(thread->rows, path)) && path; path = path->parent)
        g_ptr_array_add(missing, (gpointer)path);
    if (!row)
        row = add_row(rows, thread, NULL, NULL);
    while (missing->len > 0)
        row = add_row(rows, thread, row, g_ptr_array_remove_index(missing, missing->len - 1));
    return row;
}

CbForeignEvents *cb_foreign_events(CbForeignRow *row)
{
    if (!row->events) {
        row->events = g_new0(CbForeignEvents, 1);
        row->events->iterations.keeps_series = TRUE;
    }
    return row->events;
}

CbPairing *cb_foreign_spans(CbForeignRow *row, CbKind kind, const char *name)
{
    GHashTable **begun = &cb_foreign_events(row)->begun[kind];
    if (!*begun)
        *begun = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_spans);
    CbPairing *spans = g_hash_table_lookup(*begun, name);
    if (!spans) {
        spans = g_new0(CbPairing, 1);
        g_hash_table_insert(*begun, g_strdup(name), spans);
    }
    return spans;
}
