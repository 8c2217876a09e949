#include "loader/base/error.h"
#include "tools/cali/reader_parts.h"
#include "tools/cali/schema.h"

#include <inttypes.h>
#include <string.h>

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

gboolean cb_reader_parse_value(const CbReader *reader, const CbAttribute *attribute,
                               const char *text, CbValue *value, GError **error)
{
    if (cb_value_parse(attribute->type, text, value))
        return TRUE;
    /* Text never gets here, and white space after a number is no part of it. */
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    return cb_value_parse(attribute->type, trimmed, value) ||
           cb_reader_fail(reader, error, "'%.40s' is no %s, the type of %.80s", text,
                          cb_type_name(attribute->type), attribute->name);
}

/* The syntax of a line: key=value=value,key=value. */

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
    return cb_reader_add_node(reader, &line, error);
}

/* Reads the ids after "ref=" or "attr=". */
static inline gboolean read_ids(CbReader *reader, gboolean attributes, size_t *n, char *separator,
                                GError **error)
{
    do {
        uint64_t id = 0;
        if (!take_id(reader, &id))
            return fail_syntax(reader, error);
        const CbNode *node = cb_reader_find_node(reader, id, attributes, error);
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
        if (!cb_reader_parse_value(reader, attribute, reader->texts[i], &entry->value, error))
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
        return cb_reader_read_plain(reader) || read_record(reader, CB_RECORD_SNAPSHOT, error);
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
                       "`cali-bpf run` or Caliper wrote",
                       cb_lines_name(reader->lines));
    if (!reader->seen_line && strstr(reader->at, "\r__rec="))
        return cb_fail(error, "%s ends its lines with CR alone; convert them to LF",
                       cb_lines_name(reader->lines));
    reader->seen_line = TRUE;
    return TRUE;
}

const CbRecord *cb_reader_next(CbReader *reader, GError **error)
{
    GError *failure = NULL;
    while (!failure && next_line(reader, &failure)) {
        gboolean is_record = read_line(reader, &failure);
        if (is_record && reader->record.kind == CB_RECORD_GLOBALS && !check_globals(reader, error))
            return NULL;
        /* A last line without a newline is whole, unless something says that more was to come. */
        if (!reader->line.terminated && (!is_record || cb_reader_truncated(reader))) {
            g_clear_error(&failure);
            reader->truncated = TRUE;
        } else if (is_record) {
            return &reader->record;
        }
    }
    if (failure)
        g_propagate_error(error, failure);
    else if (!reader->seen_line)
        cb_fail(error, "%s is empty; record it again", cb_lines_name(reader->lines));
    else if (!cb_reader_truncated(reader))
        cb_reader_define_deferred(reader, error);
    return NULL;
}
