#include "tools/analysis/attributes.h"
#include "tools/analysis/view.h"
#include "tools/library/library.h"

#include <string.h>

#define GROUP_PREFIX "group."

typedef struct {
    const CbTreeNode *line;
    const CbIdentity *identity;
    size_t parent;
} TableRow;

/* Made on demand: the paths of a deep tree are far larger than the tree. */
typedef struct {
    GMutex lock;
    GStringChunk *chunk;
} Texts;

struct cali_bpf_table {
    CbReport *report;
    CbView *view;
    GArray *rows;
    Texts *texts;
};

static int copy_options(const struct cali_bpf_table_options *given,
                        struct cali_bpf_table_options *options)
{
    if (given->size < sizeof given->size)
        return cb_library_fail(EINVAL, "set the options' size to their sizeof");
    for (size_t i = sizeof *options; i < given->size; i++)
        if (((const char *)given)[i])
            return cb_library_fail(E2BIG, "these options need a later libcali-bpf than %s",
                                   CALI_BPF_VERSION);
    memcpy(options, given, MIN(given->size, sizeof *options));
    return 0;
}

static gboolean find_grouping(const char *name, CbGrouping *by)
{
    static const char *const names[] = {[CB_BY_PROGRAM] = "program",
                                        [CB_BY_RANK] = "rank",
                                        [CB_BY_PROCESS] = "process",
                                        [CB_BY_THREAD] = "thread"};
    for (*by = CB_BY_NOTHING; *by <= CB_BY_THREAD; ++*by)
        if (g_strcmp0(name, names[*by]) == 0)
            return TRUE;
    return FALSE;
}

static GArray *list_rows(const CbView *view)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(TableRow));
    g_autoptr(GHashTable) index_of = g_hash_table_new(NULL, NULL);
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        for (guint i = 0; i < section->lines->len; i++) {
            CbTreeNode *line = section->lines->pdata[i];
            const TableRow row = {line, &section->identity,
                                  GPOINTER_TO_SIZE(g_hash_table_lookup(index_of, line->parent))};
            g_hash_table_insert(index_of, line, GSIZE_TO_POINTER(rows->len));
            g_array_append_val(rows, row);
        }
    }
    return rows;
}

int cali_bpf_table_new(const cali_bpf_profile *profile, const struct cali_bpf_table_options *given,
                       cali_bpf_table **table)
{
    *table = NULL;
    struct cali_bpf_table_options options = {0};
    const int failure = given ? copy_options(given, &options) : 0;
    if (failure)
        return failure;
    CbGrouping by;
    if (!find_grouping(options.by, &by))
        return cb_library_fail(EINVAL, "a table is by thread, process, program or rank, not '%s'",
                               options.by);
    const char *sort = options.sort ? options.sort : "inclusive_ns";
    const CbViewOptions view_options = {.sort = cb_column_find(sort),
                                        .reach = options.sort ? CB_SORT_ROOTS : CB_SORT_SIBLINGS};
    if (!view_options.sort && !g_str_equal(sort, "name"))
        return cb_library_fail(EINVAL, "there is no column '%s' to sort by", sort);

    cali_bpf_table *made = *table = g_new(cali_bpf_table, 1);
    made->report = cb_report_new(by, options.flat != 0, FALSE);
    cb_report_add(made->report, profile->profile, "");
    made->view = cb_view_new(made->report, &view_options);
    made->rows = list_rows(made->view);
    made->texts = g_new(Texts, 1);
    g_mutex_init(&made->texts->lock);
    made->texts->chunk = g_string_chunk_new(4096);
    return 0;
}

void cali_bpf_table_free(cali_bpf_table *table)
{
    if (!table)
        return;
    g_string_chunk_free(table->texts->chunk);
    g_mutex_clear(&table->texts->lock);
    g_free(table->texts);
    g_array_unref(table->rows);
    cb_view_free(table->view);
    cb_report_free(table->report);
    g_free(table);
}

size_t cali_bpf_table_rows(const cali_bpf_table *table)
{
    return table->rows->len;
}

static int no_row(const cali_bpf_table *table, size_t index)
{
    return cb_library_fail(ERANGE, "there is no row %zu in a table of %u", index, table->rows->len);
}

static int no_value(size_t index, const char *column)
{
    return cb_library_fail(ENODATA, "row %zu has no value for '%s'", index, column);
}

int cali_bpf_table_number(const cali_bpf_table *table, size_t index, const char *column,
                          uint64_t *value)
{
    if (index >= table->rows->len)
        return no_row(table, index);
    const TableRow *row = &g_array_index(table->rows, TableRow, index);
    const CbIdentity *identity = row->identity;
    const struct {
        const char *name;
        gboolean known;
        uint64_t value;
    } own[] = {
        {"depth", TRUE, row->line->path->depth},
        {"parent", row->line->path->parent != NULL, row->parent},
        {"pid", identity->pid != 0, (uint64_t)identity->pid},
        {"tid", identity->tid != 0, (uint64_t)identity->tid},
        {"rank", identity->has_rank, (uint64_t)identity->rank},
    };
    size_t at = 0;
    while (at < G_N_ELEMENTS(own) && !g_str_equal(column, own[at].name))
        at++;

    uint64_t found = 0;
    gboolean known;
    if (at < G_N_ELEMENTS(own)) {
        found = own[at].value;
        known = own[at].known;
    } else if (cb_metric_find(column)) {
        known = cb_counters_get(&row->line->figures->own.counters, column, &found);
    } else if (cb_column_find(column)) {
        known = cb_column_get(cb_column_find(column), row->line->figures, &found);
    } else {
        return cb_library_fail(ENOENT, "there is no column of numbers '%s'", column);
    }
    if (!known)
        return no_value(index, column);
    *value = found;
    return 0;
}

/* Takes the text. */
static const char *keep(Texts *texts, char *text)
{
    g_mutex_lock(&texts->lock);
    const char *kept = g_string_chunk_insert_const(texts->chunk, text);
    g_mutex_unlock(&texts->lock);
    g_free(text);
    return kept;
}

int cali_bpf_table_text(const cali_bpf_table *table, size_t index, const char *column,
                        const char **text)
{
    *text = NULL;
    if (index >= table->rows->len)
        return no_row(table, index);
    const TableRow *row = &g_array_index(table->rows, TableRow, index);
    if (g_str_equal(column, "name")) {
        *text = row->line->path->name;
    } else if (g_str_equal(column, "path")) {
        *text = keep(table->texts, cb_path_to_text(row->line->path));
    } else if (g_str_equal(column, "kind")) {
        *text = cb_kind_name(row->line->path->kind);
    } else if (g_str_equal(column, "program")) {
        *text = row->identity->program;
    } else if (g_str_has_prefix(column, GROUP_PREFIX)) {
        const CbGroup *group =
            cb_group_find(cb_line_values(row->line), column + strlen(GROUP_PREFIX));
        *text = group ? keep(table->texts, cb_value_to_text(group->type, group->value)) : NULL;
    } else {
        return cb_library_fail(ENOENT, "there is no column of texts '%s'", column);
    }
    return *text ? 0 : no_value(index, column);
}
