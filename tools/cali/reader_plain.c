/*
 * The short way through a record. Nearly all of a long file is records of one form: known ids, then
 * attributes, then values with no escape in them. Anything else is left, untouched, to the general
 * code, which also makes the complaints.
 */
#include "tools/cali/reader_parts.h"

#include <string.h>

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

gboolean cb_reader_read_plain(CbReader *reader)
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
