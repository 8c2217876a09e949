#include "tools/cali/reader.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "tools/cali/json_reader.h"
#include "tools/cali/schema.h"

#include <inttypes.h>
#include <string.h>

#define SHORT_RECORD 64 /* nodes, and values, that there is always room for */
#define NO_ID UINT64_MAX

typedef struct {
    uint64_t id;
    uint64_t attribute;
    uint64_t parent;
    uint64_t line;
    const char *data;
} NodeLine;

struct CbReader {
    CbLines *lines;
    CbStore *store;
    CbJsonReader *json; /* if the file is JSON, it does all the work */
    CbLine line;
    char *at; /* in the line */

    /* From the file's ids to nodes. Most are small. */
    GPtrArray *dense;
    GHashTable *sparse;
    /* NodeLines by id. Early Caliper wrote some nodes before those that they refer to. */
    GHashTable *deferred;

    gboolean adds_owners;
    const CbNode *owner; /* of the records from here on; or NULL */

    CbRecord record;
    size_t capacity;
    const CbNode **refs;
    CbEntry *entries;
    const char **texts;

    /* Every writer ends with a globals record, which is how a cut between lines shows. */
    gboolean globals_due;
    gboolean seen_globals;
    gboolean complete_due; /* ours has one at its start too, and marks the last */
    gboolean seen_line;
    gboolean truncated;
    gboolean began_anew;
};

static inline void make_room(CbReader *reader, size_t used)
{
    if (used < reader->capacity)
        return;
    reader->capacity = 2 * used + SHORT_RECORD;
    reader->refs = g_renew(const CbNode *, reader->refs, reader->capacity);
    reader->entries = g_renew(CbEntry, reader->entries, reader->capacity);
    reader->texts = g_renew(const char *, reader->texts, reader->capacity);
}

CbReader *cb_reader_open(const char *path, CbStore *store, GError **error)
{
    CbLines *lines = cb_lines_open(path, error);
    return lines ? cb_reader_new(lines, store) : NULL;
}

CbReader *cb_reader_new(CbLines *lines, CbStore *store)
{
    CbReader *reader = g_new0(CbReader, 1);
    reader->lines = lines;
    reader->store = store;
    reader->dense = g_ptr_array_new();
    reader->sparse = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    reader->deferred = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    make_room(reader, 0);
    for (uint32_t i = 0; i < CB_N_BUILTIN_NODES; i++)
        g_ptr_array_add(reader->dense, (gpointer)cb_store_get_node(store, i));
    return reader;
}

void cb_reader_free(CbReader *reader)
{
    if (!reader)
        return;
    cb_json_reader_free(reader->json);
    cb_lines_free(reader->lines);
    g_ptr_array_unref(reader->dense);
    g_hash_table_unref(reader->sparse);
    g_hash_table_unref(reader->deferred);
    g_free(reader->refs);
    g_free(reader->entries);
    g_free(reader->texts);
    g_free(reader);
}

void cb_reader_watch(CbReader *reader, const CbProgress *progress)
{
    cb_lines_watch(reader->lines, progress);
}

void cb_reader_add_owners(CbReader *reader)
{
    reader->adds_owners = TRUE;
}

gboolean cb_reader_began_anew(const CbReader *reader)
{
    return reader->began_anew;
}

gboolean cb_reader_truncated(const CbReader *reader)
{
    return reader->truncated || reader->globals_due || reader->complete_due ||
           cb_lines_cut_short(reader->lines);
}

gboolean cb_reader_fail(const CbReader *reader, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return cb_fail(error, "%s:%" PRIu64 ": %s; the file is damaged, so copy or record it again",
                   cb_lines_name(reader->lines), reader->line.number, what);
}

static gboolean fail_syntax(const CbReader *reader, GError **error)
{
    return cb_reader_fail(reader, error, "the record makes no sense at column %td",
                          reader->at - reader->line.text + 1);
}

static gboolean parse_value(const CbReader *reader, const CbAttribute *attribute, const char *text,
                            CbValue *value, GError **error)
{
    if (cb_value_parse(attribute->type, text, value))
        return TRUE;
    /* Text never gets here, and white space after a number is no part of it. */
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    return cb_value_parse(attribute->type, trimmed, value) ||
           cb_reader_fail(reader, error, "'%.40s' is no %s, the type of %.80s", text,
                          cb_type_name(attribute->type), attribute->name);
}

/* ---- From a file's ids to the store's nodes ---- */

#define DENSE_IDS (1 << 20)
#define MAX_FORWARD_REFERENCES 64

static inline const CbNode *known_node(const CbReader *reader, uint64_t id)
{
    if (id < reader->dense->len)
        return reader->dense->pdata[id];
    return g_hash_table_lookup(reader->sparse, &id);
}

static gboolean check_attribute(const CbReader *reader, const CbNode *node, uint64_t id,
                                GError **error)
{
    return node->declares ||
           cb_reader_fail(reader, error, "node %" PRIu64 " is not an attribute", id);
}

static const CbNode *find_node(CbReader *reader, uint64_t id, int depth, GError **error);

/* The same chain, of the fields themselves. */
static const CbNode *owner_at(CbStore *store, const CbNode *node)
{
    if (!node || node->depth > CB_FIELD_THREAD_INDEX ||
        !g_str_has_prefix(node->attribute->name, CB_TRACE_OWNER_PREFIX))
        return NULL;
    const CbAttribute *field =
        cb_store_attribute(store, node->attribute->name + strlen(CB_TRACE_OWNER_PREFIX),
                           node->attribute->type, CB_PROPERTIES_QUIET, NULL);
    return cb_store_node(store, owner_at(store, node->parent), field, node->value);
}

static const CbNode *define_node(CbReader *reader, const NodeLine *line, int depth, GError **error)
{
    const CbNode *parent = NULL;
    if (line->parent != NO_ID) {
        parent = find_node(reader, line->parent, depth, error);
        if (!parent)
            return NULL;
    }
    const CbNode *attribute = find_node(reader, line->attribute, depth, error);
    if (!attribute || !check_attribute(reader, attribute, line->attribute, error))
        return NULL;
    /* cali-query blanks the nodes of hidden attributes. */
    CbValue value = {0};
    const gboolean is_blanked = !*line->data && !cb_type_is_text(attribute->declares->type) &&
                                attribute->declares->properties & CB_PROPERTY_HIDDEN;
    if (!is_blanked && !parse_value(reader, attribute->declares, line->data, &value, error))
        return NULL;
    if (parent && parent->depth >= CB_MAX_NODE_DEPTH) {
        cb_reader_fail(reader, error, "nodes are nested more than %d deep", CB_MAX_NODE_DEPTH);
        return NULL;
    }
    const CbNode *node = cb_store_node(reader->store, parent, attribute->declares, value);
    if (!node) {
        cb_reader_fail(reader, error, "attribute %.80s has no type", line->data);
        return NULL;
    }

    if (reader->adds_owners && g_str_has_prefix(node->attribute->name, CB_TRACE_OWNER_PREFIX))
        reader->owner = owner_at(reader->store, node);
    if (node->declares && node->declares->properties & CB_PROPERTY_GLOBAL) {
        reader->globals_due = !reader->seen_globals;
        reader->complete_due |= strcmp(node->declares->name, CB_GLOBAL_FORMAT) == 0;
    }
    const CbNode *earlier = known_node(reader, line->id);
    reader->began_anew |= earlier && earlier != node;
    if (line->id >= DENSE_IDS) {
        g_hash_table_insert(reader->sparse, cb_memdup(&line->id, sizeof line->id), (gpointer)node);
    } else {
        if (line->id >= reader->dense->len)
            g_ptr_array_set_size(reader->dense, (gint)line->id + 1);
        reader->dense->pdata[line->id] = (gpointer)node;
    }
    return node;
}

static const CbNode *find_node(CbReader *reader, uint64_t id, int depth, GError **error)
{
    const CbNode *node = known_node(reader, id);
    if (node)
        return node;

    g_autofree NodeLine *line =
        depth < MAX_FORWARD_REFERENCES ? g_hash_table_lookup(reader->deferred, &id) : NULL;
    if (!line || !g_hash_table_steal(reader->deferred, &id)) {
        cb_reader_fail(reader, error, "node %" PRIu64 " is used but not defined", id);
        return NULL;
    }
    uint64_t current_line = reader->line.number;
    reader->line.number = line->line;
    node = define_node(reader, line, depth + 1, error);
    reader->line.number = current_line;
    return node;
}

static void defer_node(CbReader *reader, const NodeLine *line)
{
    size_t size = strlen(line->data) + 1;
    NodeLine *copy = g_malloc(sizeof *copy + size);
    *copy = *line;
    copy->data = memcpy(copy + 1, line->data, size);
    g_hash_table_replace(reader->deferred, &copy->id, copy);
}

static int compare_lines(gconstpointer left, gconstpointer right)
{
    uint64_t a = ((const NodeLine *)left)->line;
    uint64_t b = ((const NodeLine *)right)->line;
    return (a > b) - (a < b);
}

/* A node that refers to unknown ones waits until it is used, or until define_deferred. */
static gboolean add_node(CbReader *reader, const NodeLine *line, GError **error)
{
    if (line->id < CB_N_BUILTIN_NODES)
        return TRUE;
    if (known_node(reader, line->attribute) &&
        (line->parent == NO_ID || known_node(reader, line->parent)))
        return define_node(reader, line, 0, error) != NULL;
    defer_node(reader, line);
    return TRUE;
}

static const CbNode *find_used_node(CbReader *reader, uint64_t id, gboolean must_be_attribute,
                                    GError **error)
{
    const CbNode *node = find_node(reader, id, 0, error);
    return node && (!must_be_attribute || check_attribute(reader, node, id, error)) ? node : NULL;
}

static void define_deferred(CbReader *reader, GError **error)
{
    g_autoptr(GList) lines = g_list_sort(g_hash_table_get_values(reader->deferred), compare_lines);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const GList *item = lines; item; item = item->next)
        g_array_append_val(ids, ((NodeLine *)item->data)->id);
    for (guint i = 0; i < ids->len; i++)
        if (!find_node(reader, g_array_index(ids, uint64_t, i), 0, error))
            return;
}

/* ---- The fast path ---- */

/*
 * Nearly all of a long file is records of one form: known ids, then
 * attributes, then values with no escape in them. Anything else is left, untouched, to the general
 * code, which also makes the complaints.
 */

/* Up to 19 digits, which cannot overflow. */
static inline char *scan_short_number(char *at, uint64_t *number)
{
    const char *start = at;
    uint64_t sum = 0;
    for (unsigned digit; (digit = (guchar)*at - (unsigned)'0') < 10; at++)
        sum = sum * 10 + digit;
    *number = sum;
    return at > start && at - start <= 19 ? at : NULL;
}

/* `at` is on the '=' before the first id. */
static inline char *scan_known_ids(const CbReader *reader, char *at, const CbNode **nodes,
                                   size_t *n_nodes)
{
    const CbNode *const *dense = (const CbNode *const *)reader->dense->pdata;
    uint64_t n_dense = reader->dense->len;
    size_t n = 0;
    do {
        uint64_t id = 0;
        at = scan_short_number(at + 1, &id);
        if (!at || id >= n_dense || !dense[id] || n == SHORT_RECORD)
            return NULL;
        nodes[n++] = dense[id];
    } while (*at == '=');
    *n_nodes = n;
    return at;
}

static inline gboolean is_at(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* Text is given its NUL only when the whole record has proved plain. */
static inline char *scan_plain_value(char *at, CbEntry *entry)
{
    CbType type = entry->attribute->type;
    if (type == CB_TYPE_UINT)
        return scan_short_number(at, &entry->value.u);
    char *end = at + strcspn(at, "=,\\");
    char separator = *end;
    *end = '\0';
    gboolean valid = cb_value_parse(type, at, &entry->value);
    *end = separator;
    return valid ? end : NULL;
}

/* Whether it read the rest of the line into the record. If not, the line is as it was. */
static gboolean read_plain(CbReader *reader)
{
    char *at = reader->at;
    char *end = reader->line.text + reader->line.length;
    const CbNode *attributes[SHORT_RECORD];
    size_t n_refs = 0;
    size_t n_entries = 0;
    if (is_at(at, end, ",ref="))
        at = scan_known_ids(reader, at + strlen(",ref"), reader->refs, &n_refs);
    if (at && is_at(at, end, ",attr=")) {
        at = scan_known_ids(reader, at + strlen(",attr"), attributes, &n_entries);
        at = at && is_at(at, end, ",data=") ? at + strlen(",data") : NULL;
    }
    char *text_ends[SHORT_RECORD];
    size_t n_texts = 0;
    CbEntry *entries = reader->entries;
    for (size_t i = 0; at && i < n_entries; i++) {
        entries[i].attribute = attributes[i]->declares;
        at = *at == '=' && entries[i].attribute ? scan_plain_value(at + 1, &entries[i]) : NULL;
        if (at && cb_type_is_text(entries[i].attribute->type))
            text_ends[n_texts++] = at;
    }
    if (!at || at != end)
        return FALSE;
    for (size_t i = 0; i < n_texts; i++)
        *text_ends[i] = '\0';
    reader->record = (CbRecord){CB_RECORD_SNAPSHOT, n_refs, reader->refs, n_entries, entries};
    return TRUE;
}

/* ---- The syntax of a line: key=value=value,key=value ---- */

static inline gboolean take(CbReader *reader, const char *word)
{
    size_t length = strlen(word);
    size_t left = (size_t)(reader->line.text + reader->line.length - reader->at);
    if (left < length || memcmp(reader->at, word, length) != 0)
        return FALSE;
    reader->at += length;
    return TRUE;
}

static inline gboolean take_id(CbReader *reader, uint64_t *id)
{
    const char *end = cb_scan_uint(reader->at, id);
    if (end)
        reader->at += end - reader->at;
    return end != NULL;
}

/* Unescapes a value in place, and returns the separator after it, which its NUL may replace. */
static inline char take_text(CbReader *reader)
{
    char *from = reader->at;
    char *to = from;
    while (*from != ',' && *from != '=' && *from != '\0') {
        if (*from != '\\') {
            *to++ = *from++;
        } else if (from[1] == '\0') {
            break;
        } else if (strncmp(from, "\\\\\\x", 4) == 0 && g_ascii_isxdigit(from[4]) &&
                   g_ascii_isxdigit(from[5])) {
            *to++ = (char)(g_ascii_xdigit_value(from[4]) << 4 | g_ascii_xdigit_value(from[5]));
            from += 6;
        } else {
            *to++ = (char)(from[1] == 'n' ? '\n' : from[1]);
            from += 2;
        }
    }
    char separator = *from;
    *to = '\0';
    reader->at = from + (separator != '\0');
    return separator;
}

static inline char take_separator(CbReader *reader)
{
    while (*reader->at == ' ' || *reader->at == '\t')
        reader->at++;
    return (char)(*reader->at ? *reader->at++ : '\0');
}

static gboolean check_line_end(const CbReader *reader, char separator, GError **error)
{
    return (separator == '\0' && reader->at == reader->line.text + reader->line.length) ||
           fail_syntax(reader, error);
}

static gboolean read_node(CbReader *reader, GError **error)
{
    NodeLine line = {NO_ID, NO_ID, NO_ID, reader->line.number, ""};
    char separator = ',';
    while (separator == ',') {
        if (take(reader, "data=")) {
            line.data = reader->at;
            separator = take_text(reader);
            continue;
        }
        uint64_t *id = take(reader, "id=")       ? &line.id
                       : take(reader, "attr=")   ? &line.attribute
                       : take(reader, "parent=") ? &line.parent
                                                 : NULL;
        if (!id || !take_id(reader, id))
            return fail_syntax(reader, error);
        separator = take_separator(reader);
    }
    if (!check_line_end(reader, separator, error))
        return FALSE;
    if (line.id == NO_ID || line.attribute == NO_ID)
        return cb_reader_fail(reader, error, "the node has no id or no attr");
    return add_node(reader, &line, error);
}

/* Reads the ids after "ref=" or "attr=". */
static inline gboolean read_ids(CbReader *reader, gboolean attributes, size_t *n, char *separator,
                                GError **error)
{
    do {
        uint64_t id = 0;
        if (!take_id(reader, &id))
            return fail_syntax(reader, error);
        const CbNode *node = find_used_node(reader, id, attributes, error);
        if (!node)
            return FALSE;
        make_room(reader, *n);
        if (attributes)
            reader->entries[(*n)++].attribute = node->declares;
        else
            reader->refs[(*n)++] = node;
        *separator = take_separator(reader);
    } while (*separator == '=');
    return TRUE;
}

static gboolean read_record(CbReader *reader, CbRecordKind kind, GError **error)
{
    size_t n_refs = 0;
    size_t n_attributes = 0;
    size_t n_texts = 0;
    char separator = take_separator(reader);
    while (separator == ',') {
        gboolean attributes = take(reader, "attr=");
        if (attributes || take(reader, "ref=")) {
            if (!read_ids(reader, attributes, attributes ? &n_attributes : &n_refs, &separator,
                          error))
                return FALSE;
        } else if (take(reader, "data=")) {
            do {
                make_room(reader, n_texts);
                reader->texts[n_texts++] = reader->at;
                separator = take_text(reader);
            } while (separator == '=');
        } else {
            return fail_syntax(reader, error);
        }
    }
    if (!check_line_end(reader, separator, error))
        return FALSE;
    if (n_attributes != n_texts)
        return cb_reader_fail(reader, error, "the record has %zu attributes and %zu values",
                              n_attributes, n_texts);

    size_t n_entries = 0;
    for (size_t i = 0; i < n_texts; i++) {
        const CbAttribute *attribute = reader->entries[i].attribute;
        /* Caliper writes nothing for a number that it does not have. */
        if (*reader->texts[i] == '\0' && !cb_type_is_text(attribute->type))
            continue;
        CbEntry *entry = &reader->entries[n_entries++];
        entry->attribute = attribute;
        if (!parse_value(reader, attribute, reader->texts[i], &entry->value, error))
            return FALSE;
    }
    reader->record = (CbRecord){kind, n_refs, reader->refs, n_entries, reader->entries};
    return TRUE;
}

static gboolean check_globals(CbReader *reader, GError **error)
{
    CbEntry format = {0};
    CbEntry complete = {0};
    gboolean is_ours = cb_record_find(&reader->record, CB_GLOBAL_FORMAT, &format);
    uint64_t version = is_ours ? cb_value_to_uint(format.attribute->type, format.value) : 0;
    if (version > CB_FORMAT_VERSION)
        return cb_fail(error,
                       "%s is in format %" PRIu64 ", and this cali-bpf reads up to format %d; "
                       "use a newer cali-bpf",
                       cb_lines_name(reader->lines), version, CB_FORMAT_VERSION);

    if (cb_record_find(&reader->record, CB_GLOBAL_COMPLETE, &complete))
        reader->complete_due = FALSE;
    reader->globals_due = FALSE;
    reader->seen_globals = TRUE;
    return TRUE;
}

/* Returns whether the line was a record for the caller, as opposed to a node or a fault. */
static gboolean read_line(CbReader *reader, GError **error)
{
    if (take(reader, "__rec=ctx"))
        return read_plain(reader) || read_record(reader, CB_RECORD_SNAPSHOT, error);
    if (take(reader, "__rec=globals"))
        return read_record(reader, CB_RECORD_GLOBALS, error);
    if (take(reader, "__rec=node,"))
        read_node(reader, error);
    else
        cb_reader_fail(reader, error, "the line is not a record");
    return FALSE;
}

/* Editors and mailers add blanks. We write none there, and Caliper's readers drop them too. */
static void trim_end(CbLine *line)
{
    size_t length = line->length;
    while (length > 0 && g_ascii_isspace(line->text[length - 1]))
        length--;
    size_t n_escapes = 0;
    while (length < line->length && n_escapes < length &&
           line->text[length - 1 - n_escapes] == '\\')
        n_escapes++;
    line->length = length + n_escapes % 2;
    line->text[line->length] = '\0';
}

static gboolean next_line(CbReader *reader, GError **error)
{
    do {
        if (!cb_lines_next(reader->lines, &reader->line, error))
            return FALSE;
        trim_end(&reader->line);
        reader->at = reader->line.text;
        while (*reader->at == ' ' || *reader->at == '\t')
            reader->at++;
    } while (reader->at == reader->line.text + reader->line.length);

    if (!reader->seen_line && !g_str_has_prefix(reader->at, "__rec="))
        return cb_fail(error,
                       "%s is not a profile; give a .cali file that `cali-bpf attach`, "
                       "`cali-bpf run` or Caliper wrote, or Caliper's JSON",
                       cb_lines_name(reader->lines));
    if (!reader->seen_line && strstr(reader->at, "\r__rec="))
        return cb_fail(error, "%s ends its lines with CR alone; convert them to LF",
                       cb_lines_name(reader->lines));
    reader->seen_line = TRUE;
    return TRUE;
}

gboolean cb_reader_is_json(CbReader *reader)
{
    if (reader->seen_line)
        return reader->json != NULL;
    const char first = cb_lines_peek(reader->lines);
    return first == '{' || first == '[';
}

static inline void add_owner(CbReader *reader)
{
    CbRecord *record = &reader->record;
    if (record->kind == CB_RECORD_GLOBALS)
        reader->owner = NULL;
    if (!reader->owner)
        return;
    make_room(reader, record->n_refs);
    reader->refs[record->n_refs++] = reader->owner;
    record->refs = reader->refs;
    record->entries = reader->entries;
}

const CbRecord *cb_reader_next(CbReader *reader, GError **error)
{
    if (!reader->seen_line && cb_reader_is_json(reader)) {
        reader->seen_line = TRUE;
        reader->json = cb_json_reader_new(reader->lines, reader->store, error);
        if (!reader->json)
            return NULL;
    }
    if (reader->json)
        return cb_json_reader_next(reader->json);

    GError *failure = NULL;
    reader->began_anew = FALSE;
    while (!failure && next_line(reader, &failure)) {
        gboolean is_record = read_line(reader, &failure);
        if (is_record && reader->record.kind == CB_RECORD_GLOBALS && !check_globals(reader, error))
            return NULL;
        /* A last line without a newline is whole, unless something says that more was to come. */
        if (!reader->line.terminated && (!is_record || cb_reader_truncated(reader))) {
            g_clear_error(&failure);
            reader->truncated = TRUE;
        } else if (is_record) {
            add_owner(reader);
            return &reader->record;
        }
    }
    if (failure)
        g_propagate_error(error, failure);
    else if (!reader->seen_line)
        cb_fail(error, "%s is empty; record it again", cb_lines_name(reader->lines));
    else if (!cb_reader_truncated(reader))
        define_deferred(reader, error);
    return NULL;
}
